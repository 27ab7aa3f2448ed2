//! Saving and loading in the safetensors format. A checkpoint is a model file that also holds the
//! optimiser state.

use std::path::Path;
use std::sync::Arc;

use cob_compute::{Device, Matrix, Optimiser, TensorReader, TensorWriter};
use cob_kg::Graph;
use serde::{Deserialize, Serialize};

use crate::config::BoxConfig;
use crate::error::{Result, check_size};
use crate::intersection::IntersectionNetworks;
use crate::model::{BoxModel, ScoringParameters};
use crate::trainer::BoxTrainer;

/// The only key in a file's metadata. Its value is a [`Header`] as JSON.
const METADATA_KEY: &str = "cob-box";
const ENTITY_TENSOR: &str = "points";
const RELATION_TENSOR: &str = "moves";

#[derive(Serialize, Deserialize)]
struct Header {
    #[serde(flatten)]
    scoring: ScoringParameters,
    #[serde(skip_serializing_if = "Option::is_none")]
    training: Option<TrainingState>,
}

#[derive(Serialize, Deserialize)]
struct TrainingState {
    config: BoxConfig,
    updates: u64,
    #[serde(rename = "pace")]
    lr_scale: Option<f32>,
}

impl BoxModel {
    /// Writes the model to the file `path`.
    ///
    /// # Errors
    ///
    /// Returns [`Write`](crate::BoxError::Write) if the file cannot be written, and
    /// [`Compute`](crate::BoxError::Compute) if the device fails.
    ///
    /// ```
    /// use cob_box::{BoxConfig, BoxModel, compute::Device};
    ///
    /// let directory = tempfile::tempdir()?;
    /// let path = directory.path().join("boxes.safetensors");
    /// BoxModel::random(10, 2, &BoxConfig::default(), &Device::cpu())?.save(&path)?;
    /// assert_eq!(BoxModel::load(&path, &Device::cpu())?.entity_count(), 10);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn save(&self, path: &Path) -> Result<()> {
        Ok(self.to_tensor_writer()?.write_file(
            path,
            METADATA_KEY,
            &Header { scoring: self.scoring, training: None },
        )?)
    }

    /// Loads a model file, or the model in a checkpoint, onto `device`.
    ///
    /// # Errors
    ///
    /// Returns [`Read`](crate::BoxError::Read) if the file is missing or invalid, and
    /// [`Compute`](crate::BoxError::Compute) if the device fails.
    pub fn load(path: &Path, device: &Device) -> Result<Self> {
        let (mut file, Header { scoring, .. }) =
            TensorReader::open_with_header(path, METADATA_KEY)?;
        Self::read_tensors(&mut file, scoring, device)
    }

    fn read_tensors(
        file: &mut TensorReader,
        scoring: ScoringParameters,
        device: &Device,
    ) -> Result<Self> {
        let (entity_count, dim) = file.get_shape(ENTITY_TENSOR)?;
        let (hop_count, _) = file.get_shape(RELATION_TENSOR)?;
        let (_, hidden) = file.get_shape("attention.hidden.bias")?;
        let mut matrix = |name: &str, shape| Ok(file.read_matrix(name, shape, device)?);
        Ok(Self {
            device: device.clone(),
            scoring,
            entity_table: matrix(ENTITY_TENSOR, (entity_count, dim))?,
            relation_table: matrix(RELATION_TENSOR, (hop_count, 3 * dim))?,
            networks: IntersectionNetworks::from_fn(dim, hidden, matrix)?,
        })
    }

    fn named_parameters(&self) -> impl Iterator<Item = (&'static str, &Matrix)> {
        [(ENTITY_TENSOR, &self.entity_table), (RELATION_TENSOR, &self.relation_table)]
            .into_iter()
            .chain(self.networks.named_parameters())
    }

    fn to_tensor_writer(&self) -> Result<TensorWriter<'_>> {
        let mut tensors = TensorWriter::default();
        self.named_parameters().try_for_each(|(name, matrix)| tensors.add_matrix(name, matrix))?;
        Ok(tensors)
    }
}

impl BoxTrainer {
    /// Writes a checkpoint to `path`: the model, the settings and the optimiser state.
    ///
    /// # Errors
    ///
    /// Returns [`Write`](crate::BoxError::Write) if the file cannot be written, and
    /// [`Compute`](crate::BoxError::Compute) if the device fails.
    pub fn save(&self, path: &Path) -> Result<()> {
        let mut tensors = self.model.to_tensor_writer()?;
        for ((name, _), optimiser) in self.model.named_parameters().zip(&self.optimisers) {
            let (Optimiser::Adam { squares, .. } | Optimiser::Rmsprop { squares, .. }) = optimiser;
            tensors.add_matrix(format!("{name}.squares"), squares)?;
            match optimiser {
                Optimiser::Adam { means, .. } => {
                    tensors.add_matrix(format!("{name}.means"), means)?;
                }
                Optimiser::Rmsprop { last, .. } => {
                    tensors.add_integers(format!("{name}.last"), last);
                }
            }
        }
        let training = Some(TrainingState {
            config: self.config.clone(),
            updates: self.updates,
            lr_scale: Some(self.lr_scale),
        });
        Ok(tensors.write_file(
            path,
            METADATA_KEY,
            &Header { scoring: self.model.scoring, training },
        )?)
    }

    /// Restores a trainer from a checkpoint of `graph`. Training continues exactly as if it had not
    /// been interrupted.
    ///
    /// # Errors
    ///
    /// Returns [`Read`](crate::BoxError::Read) if `path` is not a valid checkpoint,
    /// [`Setting`](crate::BoxError::Setting) if its settings are out of range, and
    /// [`Size`](crate::BoxError::Size) if its sizes do not match `graph`.
    pub fn resume(path: &Path, graph: Arc<Graph>, device: &Device) -> Result<Self> {
        let (mut file, Header { scoring, training }) =
            TensorReader::open_with_header(path, METADATA_KEY)?;
        let TrainingState { config, updates, lr_scale } =
            training.ok_or_else(|| file.invalid_file_error("it is not a checkpoint"))?;
        config.validate()?;
        let model = BoxModel::read_tensors(&mut file, scoring, device)?;
        check_size("entities", graph.entity_count(), model.entity_count())?;
        check_size("hops", graph.hop_count(), model.hop_count())?;

        let mut trainer = Self::from_model(model, graph, config)?;
        trainer.updates = updates;
        trainer.lr_scale = lr_scale.unwrap_or(1.0);
        for ((name, _), optimiser) in trainer.model.named_parameters().zip(&mut trainer.optimisers)
        {
            let (Optimiser::Adam { squares, .. } | Optimiser::Rmsprop { squares, .. }) = optimiser;
            *squares = file.read_matrix(&format!("{name}.squares"), squares.shape(), device)?;
            match optimiser {
                Optimiser::Adam { means, .. } => {
                    *means = file.read_matrix(&format!("{name}.means"), means.shape(), device)?;
                }
                Optimiser::Rmsprop { last, .. } => {
                    let saved = file.read_integers(&format!("{name}.last"))?;
                    check_size("rows of the optimiser", last.len(), saved.len())?;
                    *last = saved;
                }
            }
        }
        Ok(trainer)
    }
}
