//! The parameters of a model, loaded from safetensors files with their shapes checked, or
//! initialised.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use tch::{Device, Kind, Tensor};

use crate::config::Precision;
use crate::error::{LmError, Result};
use crate::files::SHARD_INDEX;
use crate::tensor_file::read_tensors;
use crate::tensor_ops::upload_values;

/// The learning rate that applies to a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Role {
    /// The parameter is not trained.
    Frozen,
    /// The parameter is trained at T5's learning rate.
    Pretrained,
    /// The parameter is trained at the learning rate of the layers that COB-LM adds.
    New,
}

/// A tensor that a layer uses, with its name in the weights file.
pub(crate) struct Parameter {
    pub name: String,
    pub value: Tensor,
    /// The bf16 copy that the layer uses instead of `value`, in mixed precision.
    pub bf16_copy: Option<Tensor>,
    pub role: Role,
}

impl Parameter {
    /// Returns the tensor that the forward pass uses.
    pub fn active_tensor(&self) -> &Tensor {
        self.bf16_copy.as_ref().unwrap_or(&self.value)
    }
}

/// The initialiser of a new parameter.
#[derive(Clone, Copy)]
pub(crate) enum Init {
    Zero,
    /// Uniform, with variance `1 / fan_in`, which preserves the scale of a linear layer's input.
    Uniform,
    /// Uniform, with variance `1 / (3 * fan_in)`.
    SmallUniform,
}

/// The tensors from which layers load. It registers each loaded tensor in `parameters`, and only
/// those are trained and saved.
pub(crate) struct Weights {
    /// The file that error messages name.
    path: PathBuf,
    stored: HashMap<String, Tensor>,
    /// The generator for new parameters, if the file is a base model. libtorch's own generator is
    /// global to the process, and so would not be reproducible.
    init_rng: Option<Xoshiro256PlusPlus>,
    /// Whether T5's matrices are used in bf16.
    uses_bf16: bool,
    pub device: Device,
    pub parameters: Vec<Parameter>,
}

impl Weights {
    pub fn read_file(path: &Path, device: Device) -> Result<Self> {
        Self::read_shards(&[path.into()], device)
    }

    /// Reads the tensors of all `paths`, of which there must be at least one.
    pub fn read_shards(paths: &[PathBuf], device: Device) -> Result<Self> {
        let mut stored = HashMap::new();
        for path in paths {
            stored.extend(read_tensors(path)?);
        }
        Ok(Self {
            path: match paths {
                [path] => path.clone(),
                _ => paths[0].with_file_name(SHARD_INDEX),
            },
            stored,
            init_rng: None,
            uses_bf16: false,
            device,
            parameters: Vec::new(),
        })
    }

    /// Initialises new parameters from `seed`, instead of reading them.
    pub fn with_init_seed(self, seed: u64) -> Self {
        Self { init_rng: Some(Xoshiro256PlusPlus::seed_from_u64(seed)), ..self }
    }

    pub fn with_precision(self, precision: Precision) -> Self {
        Self { uses_bf16: crate::device::uses_bf16(self.device, precision), ..self }
    }

    /// Adds `tensor` to the tensors that were read from the file.
    pub fn insert_tensor(&mut self, name: &str, tensor: Tensor) {
        self.stored.insert(name.into(), tensor);
    }

    pub fn contains_tensor(&self, name: &str) -> bool {
        self.stored.contains_key(name)
    }

    /// Removes a stored tensor and returns it in f32 on the device, without registering it.
    pub fn take_tensor(&mut self, name: &str, shape: &[i64]) -> Result<Tensor> {
        let create_error =
            |reason| LmError::from_file_error(&self.path, format!("the tensor {name} {reason}"));
        let tensor = self.stored.remove(name).ok_or_else(|| create_error("is missing".into()))?;
        if tensor.size() != shape {
            return Err(create_error(format!("has shape {:?}, not {shape:?}", tensor.size())));
        }
        if !tensor.f_is_floating_point()? {
            return Err(create_error("holds integers; quantised models are not supported".into()));
        }
        Ok(tensor.f_to_device_(self.device, Kind::Float, false, false)?)
    }

    /// Loads a trainable parameter of T5.
    pub fn load_pretrained(&mut self, name: &str, shape: &[i64]) -> Result<Tensor> {
        let value = self.take_tensor(name, shape)?;
        Ok(self.register_parameter(name, value, Role::Pretrained))
    }

    /// Loads a trainable matrix of T5, in the precision of its matrix products.
    pub fn load_pretrained_matrix(&mut self, name: &str, shape: [i64; 2]) -> Result<Tensor> {
        let value = self.take_tensor(name, &shape)?;
        let bf16_copy = self.uses_bf16.then(|| value.f_to_kind(Kind::BFloat16)).transpose()?;
        let parameter = Parameter { name: name.into(), value, bf16_copy, role: Role::Pretrained };
        Ok(self.parameters.push_mut(parameter).active_tensor().shallow_clone())
    }

    /// Loads a tensor that is not trained.
    pub fn load_frozen(&mut self, name: &str, shape: &[i64]) -> Result<Tensor> {
        let value = self.take_tensor(name, shape)?;
        Ok(self.register_parameter(name, value, Role::Frozen))
    }

    /// Loads a matrix that COB-LM adds to T5, or initialises it if the file is a base model.
    pub fn load_or_init(&mut self, name: &str, shape: [i64; 2], init: Init) -> Result<Tensor> {
        let value = match (&mut self.init_rng, init) {
            (None, _) => self.take_tensor(name, &shape)?,
            (Some(_), Init::Zero) => Tensor::f_zeros(shape, (Kind::Float, self.device))?,
            (Some(rng), _) => {
                let variance_factor = if matches!(init, Init::SmallUniform) { 1.0 } else { 3.0 };
                let bound = (variance_factor / shape[1] as f32).sqrt();
                let values: Vec<f32> =
                    (0..shape[0] * shape[1]).map(|_| rng.random_range(-bound..bound)).collect();
                upload_values(&values, &shape, self.device)?
            }
        };
        Ok(self.register_parameter(name, value, Role::New))
    }

    /// Loads a tensor that is not trained, or computes it with `derive` if the file is a base
    /// model.
    pub fn load_or_derive(
        &mut self,
        name: &str,
        shape: &[i64],
        derive: impl FnOnce(&mut Self) -> Result<Tensor>,
    ) -> Result<Tensor> {
        let value =
            if self.init_rng.is_some() { derive(self)? } else { self.take_tensor(name, shape)? };
        Ok(self.register_parameter(name, value, Role::Frozen))
    }

    fn register_parameter(&mut self, name: &str, value: Tensor, role: Role) -> Tensor {
        let parameter = Parameter { name: name.into(), value, bf16_copy: None, role };
        self.parameters.push_mut(parameter).value.shallow_clone()
    }
}
