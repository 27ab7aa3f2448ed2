//! The safetensors format of models and checkpoints. A checkpoint loads as an uncalibrated model.

use std::path::Path;
use std::sync::Arc;

use cob_compute::{Device, TensorReader, TensorWriter};
use cob_kg::{Graph, Hop};
use serde::{Deserialize, Serialize};

use crate::complex::embedding::Embedding;
use crate::complex::trainer::ComplexTrainer;
use crate::config::{LinkConfig, Recipe};
use crate::edge::candidates::CANDIDATE_FEATURE_COUNT;
use crate::edge::domain::ROW_FEATURE_COUNT;
use crate::error::Result;
use crate::held_out::HeldOut;
use crate::model::{LinkModel, ModelSettings};
use crate::network::mlp::{CalibrationMlp, PARAMETER_NAMES};
use crate::rules::Rule;
use crate::similarity::{SIMILAR_COUNT, SimilarityIndex};
use crate::trainer::{LinkTrainer, Progress};

/// The only key of a file's metadata. Its value is a [`Header`] in JSON.
const HEADER_KEY: &str = "cob-link";
/// The prefixes of the two MLPs' tensor names.
const MISSING_EDGE_MLP_PREFIX: &str = "rows";
const CALIBRATOR_MLP_PREFIX: &str = "edges";
/// The encoding of the second hop of a rule with one atom.
const NO_HOP: u32 = u32::MAX;

#[derive(Serialize, Deserialize)]
struct Header {
    settings: ModelSettings,
    /// Present in a checkpoint only.
    #[serde(skip_serializing_if = "Option::is_none")]
    training: Option<TrainingState>,
}

#[derive(Serialize, Deserialize)]
struct TrainingState {
    config: LinkConfig,
    progress: Progress,
    /// The recipe of each embedding in the file.
    recipes: Vec<Recipe>,
}

fn write_embedding<'a>(
    embedding: &'a Embedding,
    index: usize,
    writer: &mut TensorWriter<'a>,
) -> Result<()> {
    writer.add_matrix(format!("entities.{index}"), &embedding.entities)?;
    Ok(writer.add_matrix(format!("hops.{index}"), &embedding.hops)?)
}

fn read_embedding(index: usize, reader: &mut TensorReader, device: &Device) -> Result<Embedding> {
    let entities_name = format!("entities.{index}");
    let hops_name = format!("hops.{index}");
    let (entity_count, width) = reader.get_shape(&entities_name)?;
    let (hop_count, _) = reader.get_shape(&hops_name)?;
    Ok(Embedding {
        entities: reader.read_matrix(&entities_name, (entity_count, width), device)?,
        hops: reader.read_matrix(&hops_name, (hop_count, width), device)?,
    })
}

fn encode_rule(rule: &Rule) -> [u32; 6] {
    let encode_hop = |hop: Hop| hop.index() as u32;
    let second = rule.second.map_or(NO_HOP, encode_hop);
    [
        encode_hop(rule.head),
        encode_hop(rule.first),
        second,
        rule.support,
        rule.matches,
        rule.pca_matches,
    ]
}

/// Returns `None` if a hop index is `hop_count` or more.
fn decode_rule(encoded: [u32; 6], hop_count: usize) -> Option<Rule> {
    let [head, first, second, support, matches, pca_matches] = encoded;
    let decode_hop =
        |index: u32| ((index as usize) < hop_count).then(|| Hop::from_index(index as usize));
    let second = if second == NO_HOP { None } else { Some(decode_hop(second)?) };
    Some(Rule {
        head: decode_hop(head)?,
        first: decode_hop(first)?,
        second,
        support,
        matches,
        pca_matches,
    })
}

impl LinkModel {
    /// Writes the model to the file at `path`.
    ///
    /// ```
    #[doc = include_str!("doctest_setup.txt")]
    /// # let model = train_model()?;
    /// # let directory = tempfile::tempdir()?;
    /// let path = directory.path().join("link.safetensors");
    /// model.save(&path)?;
    /// assert_eq!(LinkModel::load(&path)?.rules(), model.rules());
    /// # Ok::<(), cob_link::kg::EngineError>(())
    /// ```
    ///
    /// # Errors
    /// Fails if the file cannot be written.
    pub fn save(&self, path: &Path) -> Result<()> {
        let rules: Vec<u32> = self.rules.iter().flat_map(encode_rule).collect();
        let mut writer = TensorWriter::default();
        write_embedding(&self.embedding, 0, &mut writer)?;
        writer.add_integers("rules", &rules);
        writer.add_integers("similar.others", &self.similarity.entities);
        writer.add_integers("similar.weights", &self.similarity.weights);
        for (prefix, mlp) in [
            (MISSING_EDGE_MLP_PREFIX, &self.missing_edge_mlp),
            (CALIBRATOR_MLP_PREFIX, &self.calibrator_mlp),
        ] {
            for (name, matrix) in PARAMETER_NAMES.iter().zip(mlp.iter_parameters()) {
                writer.add_matrix(format!("{prefix}.{name}"), matrix)?;
            }
        }
        Ok(writer.write_file(
            path,
            HEADER_KEY,
            &Header { settings: self.settings, training: None },
        )?)
    }

    /// Reads a model from `path`. A checkpoint gives its embedding as an uncalibrated model.
    ///
    /// # Errors
    /// Fails if the file cannot be read, is malformed, or has a setting that is out of range.
    pub fn load(path: &Path) -> Result<Self> {
        let (mut reader, Header { settings, training }) =
            TensorReader::open_with_header(path, HEADER_KEY)?;
        settings.propagation.validate()?;
        let embedding = read_embedding(0, &mut reader, &Device::cpu())?;
        let entity_count = embedding.entities.rows();
        let hop_count = embedding.hops.rows();
        let mut model = Self::from_embedding(Arc::new(embedding), settings)?;
        if training.is_some() {
            return Ok(model);
        }

        let encoded = reader.read_integers("rules")?;
        let rules: Option<Arc<[Rule]>> =
            encoded.as_chunks().0.iter().map(|&rule| decode_rule(rule, hop_count)).collect();
        model.rules = rules.filter(|rules| rules.is_sorted()).ok_or_else(|| {
            reader.invalid_file_error(format!(
                "the tensor `rules` must be sorted, with hop indices below {hop_count}"
            ))
        })?;

        let entities = reader.read_huge_page_buffer("similar.others")?;
        let weights = reader.read_huge_page_buffer("similar.weights")?;
        let full_length = entity_count * SIMILAR_COUNT;
        if entities.len() != weights.len()
            || ![0, full_length].contains(&entities.len())
            || entities.iter().copied().fold(0, u32::max) as usize >= entity_count
        {
            let message = format!(
                "the tensors `similar.others` and `similar.weights` must both have 0 or \
                 {full_length} values, with entity ids below {entity_count}"
            );
            return Err(reader.invalid_file_error(message).into());
        }
        model.similarity = Arc::new(SimilarityIndex { entities, weights });

        let mut read_mlp = |prefix: &str, feature_count| {
            CalibrationMlp::from_fn(hop_count, feature_count, |index, rows, cols| {
                let name = format!("{prefix}.{}", PARAMETER_NAMES[index]);
                reader.read_matrix(&name, (rows, cols), &model.cpu)
            })
        };
        model.missing_edge_mlp = Arc::new(read_mlp(MISSING_EDGE_MLP_PREFIX, ROW_FEATURE_COUNT)?);
        model.calibrator_mlp = Arc::new(read_mlp(CALIBRATOR_MLP_PREFIX, CANDIDATE_FEATURE_COUNT)?);
        Ok(model)
    }
}

impl LinkTrainer {
    /// Writes a checkpoint with the embeddings, the settings and the optimiser's state to `path`.
    ///
    /// # Errors
    /// Fails if the file cannot be written or the device fails.
    pub fn save(&self, path: &Path) -> Result<()> {
        let mut writer = TensorWriter::default();
        for (index, trainer) in self.complex_trainers.iter().enumerate() {
            write_embedding(&trainer.embedding, index, &mut writer)?;
            writer.add_matrix(format!("entities.{index}.squares"), &trainer.entity_accumulators)?;
            writer.add_matrix(format!("hops.{index}.squares"), &trainer.hop_accumulators)?;
        }
        let recipes = self.complex_trainers.iter().map(|trainer| trainer.recipe).collect();
        let training =
            TrainingState { config: self.config.clone(), progress: self.progress, recipes };
        let header = Header { settings: self.model_settings(), training: Some(training) };
        Ok(writer.write_file(path, HEADER_KEY, &header)?)
    }

    /// Restores a trainer from a checkpoint of the same graph. It continues exactly as the saved
    /// trainer would have.
    ///
    /// ```
    #[doc = include_str!("doctest_setup.txt")]
    /// # let directory = tempfile::tempdir()?;
    /// # let config = LinkConfig::default();
    /// # let mut trainer = LinkTrainer::new(graph.clone(), held_out.clone(), config, &Device::cpu())?;
    /// let path = directory.path().join("checkpoint.safetensors");
    /// trainer.step(0.0)?;
    /// trainer.save(&path)?;
    ///
    /// let mut resumed = LinkTrainer::resume(&path, graph, held_out, &Device::cpu())?;
    /// trainer.step(0.1)?;
    /// resumed.step(0.1)?;
    /// assert_eq!(resumed.loss()?, trainer.loss()?);
    /// # Ok::<(), cob_link::kg::EngineError>(())
    /// ```
    ///
    /// # Errors
    /// Fails if the file cannot be read or is not a checkpoint of `graph`, and for the reasons of
    /// [`new`](Self::new).
    pub fn resume(
        path: &Path,
        graph: Arc<Graph>,
        held_out: HeldOut,
        device: &Device,
    ) -> Result<Self> {
        let (mut reader, Header { training, .. }) =
            TensorReader::open_with_header(path, HEADER_KEY)?;
        let training = training.filter(|training| !training.recipes.is_empty());
        let TrainingState { config, progress, recipes } =
            training.ok_or_else(|| reader.invalid_file_error("it is not a checkpoint"))?;
        let mut trainer = Self::without_embeddings(graph, held_out, config, device)?;
        trainer.progress = progress;
        for (index, recipe) in recipes.into_iter().enumerate() {
            let embedding = read_embedding(index, &mut reader, device)?;
            embedding.check_graph(&trainer.graph)?;
            let mut read_accumulators = |table, row_count| {
                reader.read_matrix(&format!("{table}.{index}.squares"), (row_count, 1), device)
            };
            trainer.complex_trainers.push(ComplexTrainer {
                recipe,
                entity_accumulators: read_accumulators("entities", embedding.entities.rows())?,
                hop_accumulators: read_accumulators("hops", embedding.hops.rows())?,
                embedding: Arc::new(embedding),
            });
        }
        Ok(trainer)
    }
}
