//! The pretrained model that fine-tuning starts from.

use std::path::PathBuf;

use crate::config::Precision;
use crate::device::LmDevice;
use crate::error::Result;
use crate::files::{CONFIG, TOKENIZER};
use crate::source::ModelSource;
use crate::t5::{T5, T5Config};
use crate::tokenizer::Tokenizer;
use crate::weights::Weights;

/// A validated T5 checkpoint on disk, in Hugging Face's format.
///
/// ```
/// use cob_lm::BaseModel;
///
/// let name = "google/flan-t5-small";
/// # let name = "../../fixtures/tiny-t5";
/// let base = BaseModel::fetch(name)?;
/// assert!(base.tokenizer().encode("find A")?.len() > 1);
/// assert!(BaseModel::fetch("./no/such/directory").unwrap_err().is_bad_input());
/// # Ok::<(), cob_lm::LmError>(())
/// ```
#[derive(Debug)]
pub struct BaseModel {
    pub(crate) config: T5Config,
    pub(crate) tokenizer: Tokenizer,
    /// One safetensors file, or all shards.
    pub(crate) weight_paths: Vec<PathBuf>,
}

impl BaseModel {
    /// Opens the directory `name` if there is one, and otherwise the model of that name on the
    /// Hugging Face Hub, which is downloaded once into the Hub's usual cache. The weights are
    /// `model.safetensors`, or the shards that `model.safetensors.index.json` lists.
    ///
    /// It honours `HF_HOME`, `HF_HUB_CACHE`, `HF_ENDPOINT`, `HF_HUB_OFFLINE`, `HF_TOKEN` and the
    /// token file of `hf auth login`.
    ///
    /// # Errors
    ///
    /// Fails if the model does not exist, cannot be downloaded, is not a valid T5 checkpoint, or
    /// does not fit in memory.
    pub fn fetch(name: &str) -> Result<Self> {
        let source = ModelSource::open(name)?;
        // The config is read first, so that an unsupported model's weights are not downloaded.
        let config = T5Config::read_file(&source.fetch_file(CONFIG)?)?;
        let tokenizer = Tokenizer::read_file(&source.fetch_file(TOKENIZER)?, &config)?;
        let base = Self { config, tokenizer, weight_paths: source.fetch_weights()? };
        base.load_t5(LmDevice::Cpu)?;
        Ok(base)
    }

    /// Returns the model's tokenizer.
    pub fn tokenizer(&self) -> &Tokenizer {
        &self.tokenizer
    }

    /// Returns the total size of the weight files in bytes.
    pub fn weight_bytes(&self) -> u64 {
        self.weight_paths.iter().flat_map(std::fs::metadata).map(|metadata| metadata.len()).sum()
    }

    /// Loads the pretrained text-to-text model in f32.
    ///
    /// # Errors
    ///
    /// Fails if `device` is unavailable, or the weights cannot be read or do not fit in memory.
    pub fn load_t5(&self, device: LmDevice) -> Result<T5> {
        self.load_t5_with_precision(device, Precision::F32)
    }

    /// Loads the pretrained text-to-text model, with its matrix products in `precision`.
    ///
    /// # Errors
    ///
    /// Fails if `device` is unavailable, or the weights cannot be read or do not fit in memory.
    pub fn load_t5_with_precision(&self, device: LmDevice, precision: Precision) -> Result<T5> {
        let weights = Weights::read_shards(&self.weight_paths, device.to_torch()?)?;
        T5::load(&mut weights.with_precision(precision), &self.config)
    }
}
