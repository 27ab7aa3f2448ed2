//! Batches of variable-length sequences, concatenated without padding.

use tch::{Device, Tensor};

use crate::error::Result;
use crate::tensor_ops::upload_values;

/// The additive mask for a logit. Unlike negative infinity, it never produces a NaN.
pub(crate) const MASKED: f32 = -1e9;

/// The layout of a batch of sequences.
///
/// A *packed* tensor has one row for each real token, so the linear layers, which dominate the
/// cost, process no padding. Only attention needs the *padded* shape,
/// `[sequence_count, max_length, width]`.
pub(crate) struct Packing {
    pub sequence_count: i64,
    pub max_length: i64,
    pub lengths: Vec<i64>,
    /// `[sequence_count, 1, max_length]`: 0 at a token, and [`MASKED`] at padding.
    pub mask: Tensor,
    /// The packed index of each padded position. Padding repeats the last token of its sequence.
    packed_indices: Tensor,
    /// The padded index of each packed row.
    padded_indices: Tensor,
}

/// A packed tensor with its layout.
#[derive(Clone, Copy)]
pub(crate) struct PackedBatch<'a> {
    pub rows: &'a Tensor,
    pub packing: &'a Packing,
}

impl Packing {
    /// All `lengths` must be positive.
    pub fn new(lengths: &[usize], device: Device) -> Result<Self> {
        let max_length = lengths.iter().copied().max().unwrap_or(0);
        let mut mask = Vec::new();
        let mut packed_indices = Vec::new();
        let mut padded_indices = Vec::new();
        for &length in lengths {
            for position in 0..max_length {
                if position < length {
                    padded_indices.push(packed_indices.len() as i64);
                }
                mask.push(if position < length { 0.0 } else { MASKED });
                packed_indices.push(padded_indices.len() as i64 - 1);
            }
        }
        let sequence_count = lengths.len() as i64;
        let max_length = max_length as i64;
        Ok(Self {
            sequence_count,
            max_length,
            lengths: lengths.iter().map(|&length| length as i64).collect(),
            mask: upload_values(&mask, &[sequence_count, 1, max_length], device)?,
            packed_indices: upload_values(&packed_indices, &[-1], device)?,
            padded_indices: upload_values(&padded_indices, &[-1], device)?,
        })
    }

    pub fn with_rows<'a>(&'a self, rows: &'a Tensor) -> PackedBatch<'a> {
        PackedBatch { rows, packing: self }
    }

    pub fn pad_rows(&self, packed: &Tensor) -> Result<Tensor> {
        let rows = packed.f_index_select(0, &self.packed_indices)?;
        Ok(rows.f_view([self.sequence_count, self.max_length, -1])?)
    }

    pub fn pack_rows(&self, padded: &Tensor) -> Result<Tensor> {
        let rows = padded.f_reshape([self.sequence_count * self.max_length, -1])?;
        Ok(rows.f_index_select(0, &self.padded_indices)?)
    }
}
