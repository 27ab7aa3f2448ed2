//! A fine-tuned model, and its storage.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use cob_box::BoxModel;
use cob_kg::Graph;

use crate::base::BaseModel;
use crate::box_features::BoxFeatures;
use crate::config::{Form, LmConfig};
use crate::device::LmDevice;
use crate::error::{LmError, Result};
use crate::files::{CONFIG, METADATA, TOKENIZER, WEIGHTS, write_json};
use crate::metadata::Metadata;
use crate::prior::Prior;
use crate::rank::{Calibration, NameEmbeddings, Ranker};
use crate::t5::T5Config;
use crate::tensor_file::write_tensors;
use crate::text::Seq2SeqModel;
use crate::tokenizer::Tokenizer;
use crate::weights::{Parameter, Weights};

/// The network for each [`Form`].
pub(crate) enum Network {
    Tokens(Box<Ranker>),
    Text(Box<Seq2SeqModel>),
}

/// A fine-tuned COB-LM. Call [`engine`](Self::engine) to answer queries with it.
///
/// ```
/// # use std::sync::Arc;
/// # use cob_lm::boxes::{BoxConfig, BoxTrainer, compute::Device};
/// # use cob_lm::kg::{Dataset, Engine, Query};
/// # use cob_lm::{BaseModel, LmConfig, LmDevice, LmTrainer};
/// # let triples = [("Peru", "borders", "Chile"), ("Chile", "capital", "Santiago")];
/// # let graph = Arc::new(Dataset::from_triples(triples).observed());
/// # let boxes = BoxTrainer::new(graph.clone(), BoxConfig::default(), &Device::cpu())?;
/// # let boxes = Arc::new(boxes.into_model());
/// # let base = BaseModel::fetch("../../fixtures/tiny-t5")?;
/// # let config = LmConfig::default();
/// use cob_lm::LmModel;
///
/// let mut trainer = LmTrainer::new(graph, boxes.clone(), &base, config, LmDevice::Cpu)?;
/// trainer.step(0.0)?;
/// let directory = tempfile::tempdir()?;
/// trainer.finish(&[])?.save(directory.path())?;
///
/// let model = LmModel::load(directory.path(), boxes, LmDevice::Cpu)?;
/// assert_eq!(model.updates(), 1);
/// # Ok::<(), cob_lm::kg::EngineError>(())
/// ```
pub struct LmModel {
    pub(crate) metadata: Metadata,
    pub(crate) network: Network,
    pub(crate) features: BoxFeatures,
    pub(crate) prior: Option<Prior>,
    /// All tensors of `network` that are saved.
    pub(crate) parameters: Vec<Parameter>,
    t5_config: T5Config,
    tokenizer: Tokenizer,
}

#[allow(unsafe_code)]
// SAFETY: only the tensors are not `Sync`, since tch can change them through `&`. Through `&self`
// they are only read, and libtorch allows that from several threads.
unsafe impl Sync for LmModel {}

impl fmt::Debug for LmModel {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("LmModel").field("metadata", &self.metadata).finish_non_exhaustive()
    }
}

impl LmModel {
    /// Creates an untrained model from `base` and newly initialised layers.
    pub(crate) fn from_base(
        base: &BaseModel,
        graph: &Graph,
        boxes: Arc<BoxModel>,
        config: LmConfig,
        device: LmDevice,
    ) -> Result<Self> {
        config.validate()?;
        let max_names = if config.form == Form::Tokens { config.names } else { 0 };
        let names = NameEmbeddings::encode_names(base, graph, max_names, device, config.precision)?;
        let device = device.to_torch()?;
        let features = BoxFeatures::new(boxes, device)?;
        features.validate_graph(graph)?;
        let mut weights =
            Weights::read_shards(&base.weight_paths, device)?.with_init_seed(config.seed);
        if let Some(names) = names {
            names.insert_into(&mut weights)?;
        }
        let metadata = Metadata::new(config, features.fingerprint);
        Self::from_parts(metadata, weights, base.config.clone(), base.tokenizer.clone(), features)
    }

    /// Loads a `directory` that [`save`](Self::save) or [`LmTrainer::save`](crate::LmTrainer::save)
    /// wrote. `boxes` must be the box model that it was trained with.
    ///
    /// # Errors
    ///
    /// Returns [`LmError::File`] if a file is missing or damaged, or `boxes` is another box model.
    /// Also fails if `device` is unavailable or the model does not fit in memory.
    pub fn load(directory: &Path, boxes: Arc<BoxModel>, device: LmDevice) -> Result<Self> {
        let device = device.to_torch()?;
        let metadata_path = directory.join(METADATA);
        let metadata = Metadata::read_file(&metadata_path)?;
        let features = BoxFeatures::new(boxes, device)?;
        if metadata.box_fingerprint != features.fingerprint {
            let reason = "the language model was trained with other boxes; train it again";
            return Err(LmError::from_file_error(&metadata_path, reason));
        }
        let t5_config = T5Config::read_file(&directory.join(CONFIG))?;
        let tokenizer = Tokenizer::read_file(&directory.join(TOKENIZER), &t5_config)?;
        let weights = Weights::read_file(&directory.join(WEIGHTS), device)?;
        Self::from_parts(metadata, weights, t5_config, tokenizer, features)
    }

    fn from_parts(
        metadata: Metadata,
        weights: Weights,
        t5_config: T5Config,
        tokenizer: Tokenizer,
        features: BoxFeatures,
    ) -> Result<Self> {
        let config = &metadata.config;
        let mut weights = weights.with_precision(config.precision);
        let network = match config.form {
            Form::Tokens => Network::Tokens(
                Ranker::load(&mut weights, &t5_config, &tokenizer, &features, config)?.into(),
            ),
            Form::Text => Network::Text(
                Seq2SeqModel::load(&mut weights, &t5_config, &tokenizer, &features, config)?.into(),
            ),
        };
        let uses_box_prior = config.has_prior() && !metadata.has_external_prior;
        let prior = uses_box_prior.then(|| features.boxes.clone() as Prior);
        let parameters = weights.parameters;
        Ok(Self { metadata, network, features, prior, parameters, t5_config, tokenizer })
    }

    /// Writes four files into `directory`, and creates it if necessary. The box model and the prior
    /// are not saved, and the base model is no longer needed.
    ///
    /// # Errors
    ///
    /// Returns [`LmError::Write`] if `directory` or a file cannot be written.
    pub fn save(&self, directory: &Path) -> Result<()> {
        std::fs::create_dir_all(directory)
            .map_err(|error| LmError::from_write_error(directory, error))?;
        write_json(&directory.join(METADATA), &self.metadata)?;
        write_json(&directory.join(CONFIG), &self.t5_config)?;
        self.tokenizer.write_file(&directory.join(TOKENIZER))?;
        let tensors: Vec<_> = self.parameters.iter().map(|p| (p.name.clone(), &p.value)).collect();
        write_tensors(&directory.join(WEIGHTS), &tensors)
    }

    /// Sets the engine that the model corrects, instead of its box model. `prior` is not saved, so
    /// set it again after loading. It is ignored unless [`LmConfig::has_prior`] is true.
    pub fn with_prior(mut self, prior: Prior) -> Self {
        self.prior = self.config().has_prior().then_some(prior);
        self
    }

    /// Returns true if the model was trained to correct an engine other than its box model, and so
    /// needs [`with_prior`](Self::with_prior) before it can score queries.
    pub fn needs_prior(&self) -> bool {
        self.metadata.has_external_prior
    }

    /// Returns the settings that the model was trained with.
    pub fn config(&self) -> &LmConfig {
        &self.metadata.config
    }

    /// Returns the number of optimiser steps for which the model was trained.
    pub fn updates(&self) -> u64 {
        self.metadata.step_count
    }

    /// Returns the calibration that was fitted to validation queries.
    pub fn calibration(&self) -> Calibration {
        self.metadata.calibration
    }
}
