//! The intersection operator, equations 5 to 7, and its gradient.

use cob_compute::{Activation, Boxes, Device, Linear, LinearGradient, Matrix};

use crate::error::Result;

const PARAMETER_NAMES: [&str; 8] = [
    "attention.hidden.weight",
    "attention.hidden.bias",
    "attention.output.weight",
    "attention.output.bias",
    "deep_sets.hidden.weight",
    "deep_sets.hidden.bias",
    "deep_sets.output.weight",
    "deep_sets.output.bias",
];

/// The parameters, or the gradients, of the attention network over centres and of the DeepSets
/// network over offsets: a weight and a bias for each layer, in the order of `PARAMETER_NAMES`.
#[derive(Debug)]
pub(crate) struct IntersectionNetworks(pub Vec<Matrix>);

#[derive(Clone, Copy)]
enum Layer {
    AttentionHidden,
    AttentionOutput,
    SetsHidden,
    SetsOutput,
}

/// The activations of the forward pass that the backward pass needs.
pub(crate) struct Activations {
    branches: Boxes,
    groups: Vec<u32>,
    attention: Matrix,
    logits: Matrix,
    members: Matrix,
    pooled: Matrix,
    gates: Matrix,
}

impl IntersectionNetworks {
    /// Creates each parameter by calling `create_matrix` with its name and shape.
    pub fn from_fn(
        dim: usize,
        hidden: usize,
        mut create_matrix: impl FnMut(&str, (usize, usize)) -> Result<Matrix>,
    ) -> Result<Self> {
        let shapes = [(dim, hidden), (1, hidden), (hidden, dim), (1, dim)];
        let matrices = PARAMETER_NAMES.iter().zip(shapes.into_iter().cycle());
        Ok(Self(matrices.map(|(name, shape)| create_matrix(name, shape)).collect::<Result<_>>()?))
    }

    pub fn zeros_like(&self, device: &Device) -> Result<Self> {
        let (dim, hidden) = self.0[0].shape();
        Self::from_fn(dim, hidden, |_, (rows, cols)| Ok(device.zeros(rows, cols)?))
    }

    pub fn named_parameters(&self) -> impl Iterator<Item = (&'static str, &Matrix)> {
        PARAMETER_NAMES.into_iter().zip(&self.0)
    }

    fn linear_layer(&self, layer: Layer) -> Linear<'_> {
        let activation = match layer {
            Layer::AttentionHidden | Layer::SetsHidden => Activation::Relu,
            Layer::AttentionOutput | Layer::SetsOutput => Activation::Identity,
        };
        let [weight, bias] = &self.0.as_chunks().0[layer as usize];
        Linear { weight, bias, activation }
    }

    fn layer_gradient(&mut self, layer: Layer) -> LinearGradient<'_> {
        let [weight, bias] = &mut self.0.as_chunks_mut().0[layer as usize];
        LinearGradient { weight, bias }
    }

    /// Intersects each group of `branches` into one box. `groups` holds the group boundaries.
    pub fn intersect(
        &self,
        device: &Device,
        branches: Boxes,
        groups: Vec<u32>,
    ) -> Result<(Boxes, Activations)> {
        let attention =
            self.linear_layer(Layer::AttentionHidden).forward(device, &branches.centres)?;
        let logits = self.linear_layer(Layer::AttentionOutput).forward(device, &attention)?;
        let members = self.linear_layer(Layer::SetsHidden).forward(device, &branches.offsets)?;
        let pooled = device.group_mean(&members, &groups)?;
        let gates = self.linear_layer(Layer::SetsOutput).forward(device, &pooled)?;
        let merged = device.intersect_boxes(&branches, &logits, &gates, &groups)?;
        Ok((merged, Activations { branches, groups, attention, logits, members, pooled, gates }))
    }

    /// Returns the gradient of the branches, and adds the gradient of the parameters to
    /// `d_networks`.
    pub fn backpropagate(
        &self,
        device: &Device,
        saved: Activations,
        d_merged: &Boxes,
        d_networks: &mut Self,
    ) -> Result<Boxes> {
        let Activations { branches, groups, attention, logits, members, pooled, gates } = saved;
        let mut gradients =
            device.intersect_boxes_backward(&branches, &logits, &gates, &groups, d_merged)?;
        let mut backward_layer = |layer, input, output, d_output, d_input: &mut Matrix| {
            self.linear_layer(layer).backward(
                device,
                input,
                output,
                d_output,
                d_input,
                d_networks.layer_gradient(layer),
            )
        };

        let mut d_attention = device.zeros(attention.rows(), attention.cols())?;
        backward_layer(
            Layer::AttentionOutput,
            &attention,
            &logits,
            gradients.logits,
            &mut d_attention,
        )?;

        backward_layer(
            Layer::AttentionHidden,
            &branches.centres,
            &attention,
            d_attention,
            &mut gradients.branches.centres,
        )?;

        let mut d_pooled = device.zeros(pooled.rows(), pooled.cols())?;
        backward_layer(Layer::SetsOutput, &pooled, &gates, gradients.gates, &mut d_pooled)?;
        let d_members = device.group_mean_backward(&d_pooled, &groups)?;
        backward_layer(
            Layer::SetsHidden,
            &branches.offsets,
            &members,
            d_members,
            &mut gradients.branches.offsets,
        )?;
        Ok(gradients.branches)
    }
}
