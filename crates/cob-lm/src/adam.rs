//! Adam on flat buffers. Unlike tch's optimiser, it can save and restore its state.

use std::path::Path;

use tch::{Kind, Tensor};

use crate::config::LmConfig;
use crate::error::Result;
use crate::tensor_file::write_tensors;
use crate::weights::{Parameter, Role, Weights};

const BETA1: f64 = 0.9;
const BETA2: f64 = 0.99;
const EPSILON: f64 = 1e-8;

/// Parameters that are views of one flat buffer, so that one kernel updates them all.
struct ParameterGroup {
    names: Vec<String>,
    /// The tensors that the forward pass uses, in the order of `names`.
    tensors: Vec<Tensor>,
    learning_rate: f64,
    values: Tensor,
    /// The buffer of bf16 copies, if the forward pass uses those instead of `values`.
    bf16_copies: Option<Tensor>,
    first_moment: Tensor,
    second_moment: Tensor,
}

impl ParameterGroup {
    fn new(parameters: &[&Parameter], learning_rate: f64) -> Result<Self> {
        let values = move_to_flat_buffer(parameters.iter().map(|parameter| &parameter.value))?;
        let tensors = parameters.iter().map(|parameter| parameter.active_tensor());
        let uses_bf16 = parameters[0].bf16_copy.is_some();
        let bf16_copies = uses_bf16.then(|| move_to_flat_buffer(tensors.clone())).transpose()?;
        let enable_gradient = |tensor: &Tensor| Ok(tensor.f_set_requires_grad(true)?);
        Ok(Self {
            names: parameters.iter().map(|parameter| parameter.name.clone()).collect(),
            tensors: tensors.map(enable_gradient).collect::<Result<_>>()?,
            learning_rate,
            first_moment: values.f_zeros_like()?,
            second_moment: values.f_zeros_like()?,
            values,
            bf16_copies,
        })
    }
}

/// Concatenates `tensors` into one buffer, and turns each of them into a view of it.
fn move_to_flat_buffer<'a>(tensors: impl Iterator<Item = &'a Tensor> + Clone) -> Result<Tensor> {
    let flattened = tensors.clone().map(|tensor| Ok(tensor.f_detach()?.f_reshape([-1])?));
    let buffer = Tensor::f_cat(&flattened.collect::<Result<Vec<_>>>()?, 0)?;
    for (tensor, view) in tensors.clone().zip(split_into_views(&buffer, tensors)?) {
        tensor.shallow_clone().f_set_data(&view)?;
    }
    Ok(buffer)
}

/// Returns consecutive views of `buffer` with the shapes of `tensors`.
fn split_into_views<'a>(
    buffer: &Tensor,
    tensors: impl Iterator<Item = &'a Tensor>,
) -> Result<Vec<Tensor>> {
    let mut end = 0;
    let next_view = |tensor: &Tensor| {
        let length = tensor.numel() as i64;
        end += length;
        Ok(buffer.f_narrow(0, end - length, length)?.f_view(&tensor.size()[..])?)
    };
    tensors.map(next_view).collect()
}

pub(crate) struct Adam {
    groups: Vec<ParameterGroup>,
}

/// One flat gradient for each parameter group.
#[derive(Default)]
pub(crate) struct Gradient(Vec<Tensor>);

impl Adam {
    /// Enables gradients for exactly the `parameters` whose learning rate is positive.
    ///
    /// With `merge_groups`, parameters with the same role and precision form one group, which saves
    /// thousands of kernel launches on a GPU. A CPU is faster with one parameter in each group,
    /// because a parameter fits in its cache.
    pub fn new(parameters: &[Parameter], config: &LmConfig, merge_groups: bool) -> Result<Self> {
        let get_rate = |parameter: &Parameter| match parameter.role {
            Role::Frozen => 0.0,
            Role::Pretrained => config.rate,
            Role::New => config.new_rate,
        };
        let get_key = |parameter: &Parameter| (parameter.role, parameter.bf16_copy.is_some());
        let mut trainable: Vec<_> = parameters.iter().filter(|p| get_rate(p) > 0.0).collect();
        trainable.sort_by_key(|parameter| get_key(parameter));
        let groups = trainable
            .chunk_by(|a, b| merge_groups && get_key(a) == get_key(b))
            .map(|group| ParameterGroup::new(group, get_rate(group[0])));
        Ok(Self { groups: groups.collect::<Result<_>>()? })
    }

    pub fn has_trainable_parameters(&self) -> bool {
        !self.groups.is_empty()
    }

    /// Adds the gradient of `loss` to `sum`.
    pub fn accumulate_gradient(&self, loss: &Tensor, sum: &mut Gradient) -> Result<()> {
        let tensors: Vec<_> = self.groups.iter().flat_map(|group| &group.tensors).collect();
        let mut gradients = Tensor::f_run_backward(&[loss], &tensors, false, false)?.into_iter();
        for (index, group) in self.groups.iter().enumerate() {
            let flattened = group.tensors.iter().zip(&mut gradients).map(|(tensor, gradient)| {
                let gradient = if gradient.defined() { gradient } else { tensor.f_zeros_like()? };
                Ok(gradient.f_reshape([-1])?)
            });
            let gradient = match &flattened.collect::<Result<Vec<_>>>()?[..] {
                [single] => single.f_contiguous()?,
                multiple => Tensor::f_cat(multiple, 0)?,
            };
            match sum.0.get_mut(index) {
                Some(sum) => _ = sum.f_add_(&gradient)?,
                None => sum.0.push(gradient.f_to_kind(Kind::Float)?),
            }
        }
        Ok(())
    }

    /// Applies optimiser step number `step`, counted from 1, with the peak learning rates
    /// multiplied by `lr_scale`.
    pub fn apply_gradient(&mut self, gradient: Gradient, step: u64, lr_scale: f64) -> Result<()> {
        let bias_correction = |beta: f64| 1.0 - beta.powf(step as f64);
        let scale = lr_scale * bias_correction(BETA2).sqrt() / bias_correction(BETA1);
        let _no_gradients = tch::no_grad_guard();
        // Each gradient's memory is reused as a scratch buffer.
        for (group, mut buffer) in self.groups.iter_mut().zip(gradient.0).filter(|_| scale > 0.0) {
            _ = group.first_moment.f_lerp_(&buffer, 1.0 - BETA1)?;
            _ = group.second_moment.f_lerp_(&buffer.f_square_()?, 1.0 - BETA2)?;
            _ = group
                .second_moment
                .f_sqrt_out(&buffer)?
                .f_add_scalar_(EPSILON)?
                .f_mul_scalar_(-1.0 / (group.learning_rate * scale))?;
            _ = group.values.f_addcdiv_(&group.first_moment, &buffer)?;
            if let Some(bf16_copies) = &mut group.bf16_copies {
                bf16_copies.f_copy_(&group.values)?;
            }
        }
        Ok(())
    }

    /// Returns the moments of each parameter, so that a checkpoint is independent of the grouping.
    fn list_moments(&self) -> Result<Vec<(String, Tensor)>> {
        let mut moments = Vec::new();
        for ParameterGroup { names, tensors, first_moment, second_moment, .. } in &self.groups {
            for (prefix, buffer) in [("mean", first_moment), ("square", second_moment)] {
                let names = names.iter().map(|name| format!("{prefix}.{name}"));
                moments.extend(names.zip(split_into_views(buffer, tensors.iter())?));
            }
        }
        Ok(moments)
    }

    pub fn save_state(&self, path: &Path) -> Result<()> {
        write_tensors(path, &self.list_moments()?)
    }

    pub fn load_state(&mut self, path: &Path) -> Result<()> {
        let mut saved = Weights::read_file(path, tch::Device::Cpu)?;
        for (name, mut moment) in self.list_moments()? {
            moment.f_copy_(&saved.take_tensor(&name, &moment.size())?)?;
        }
        Ok(())
    }
}
