//! The loss of a batch and its gradient.

use cob_compute::{Device, IndexLists, Matrix, Result, SampledSoftmax};

use super::batch::Batch;
use super::embedding::Embedding;
use crate::config::Recipe;

pub(super) struct Objective {
    /// The cross-entropy of each example's tails.
    pub losses: Matrix,
    /// The gradients for the batch's rows of the two tables.
    pub d_entities: Matrix,
    pub d_hops: Matrix,
}

/// Differentiates the sum of the tail cross-entropy, the hop cross-entropy and the N3 penalty.
pub(super) fn compute_objective(
    device: &Device,
    embedding: &Embedding,
    batch: &Batch,
    recipe: Recipe,
) -> Result<Objective> {
    let entities = device.gather_rows(&embedding.entities, &batch.entities.rows)?;
    let hops = device.gather_rows(&embedding.hops, &batch.hops.rows)?;
    let heads = entities.select_rows(&batch.head_indices);
    let example_hops = hops.select_rows(&batch.hop_indices);
    let all_rows: Vec<u32> = (0..batch.head_indices.len() as u32).collect();

    // The score of a triple is (head ∘ hop) · tail.
    let queries = device.complex_product(heads, example_hops, false)?;
    let softmax = SampledSoftmax {
        offsets: &batch.entities.offsets,
        targets: &batch.tail_indices,
        exempt_columns: &batch.head_indices,
        weights: &vec![1.0; all_rows.len()],
    };
    let SoftmaxLoss { losses, d_inputs: d_queries, d_classes: mut d_entities } =
        compute_softmax_loss(device, &queries, &entities, softmax)?;
    let mut d_heads =
        device.complex_product(d_queries.select_rows(&all_rows), example_hops, true)?;

    let mut d_hops = if recipe.relation_weight > 0.0 {
        // The same score is (tail ∘ conjugate head) · hop.
        let tails = entities.select_rows(&batch.sampled_tail_indices);
        let pairs = device.complex_product(tails, heads, true)?;
        let targets: IndexLists = batch.hop_indices.iter().map(|&hop| [hop]).collect();
        let weights: Vec<_> =
            batch.tail_counts.iter().map(|count| count * recipe.relation_weight).collect();
        let softmax = SampledSoftmax {
            offsets: &batch.hops.offsets,
            targets: &targets,
            exempt_columns: &batch.hop_indices,
            weights: &weights,
        };
        let SoftmaxLoss { d_inputs: d_pairs, d_classes: d_hops, .. } =
            compute_softmax_loss(device, &pairs, &hops, softmax)?;
        let d_tails = device.complex_product(d_pairs.select_rows(&all_rows), heads, false)?;
        device.scatter_add(&mut d_entities, &batch.sampled_tail_indices, &d_tails)?;
        let d_pair_heads = device.complex_product(tails, d_pairs.select_rows(&all_rows), true)?;
        device.scatter_add(&mut d_heads, &all_rows, &d_pair_heads)?;
        d_hops
    } else {
        device.zeros(hops.rows(), hops.cols())?
    };
    device.scatter_add(&mut d_entities, &batch.head_indices, &d_heads)?;
    let d_example_hops = device.complex_product(d_queries.select_rows(&all_rows), heads, true)?;
    device.scatter_add(&mut d_hops, &batch.hop_indices, &d_example_hops)?;

    let tables = [(&mut d_entities, &entities, &batch.entities), (&mut d_hops, &hops, &batch.hops)];
    for (gradient, values, sample) in tables {
        let weights: Vec<_> =
            sample.edge_counts.iter().map(|count| 3.0 * recipe.penalty * count).collect();
        device.add_cubic_gradient(gradient, values, &weights)?;
    }
    Ok(Objective { losses, d_entities, d_hops })
}

struct SoftmaxLoss {
    losses: Matrix,
    d_inputs: Matrix,
    d_classes: Matrix,
}

/// Returns the cross-entropy of the logits `inputs · classesᵀ`, and its gradients.
fn compute_softmax_loss(
    device: &Device,
    inputs: &Matrix,
    classes: &Matrix,
    softmax: SampledSoftmax,
) -> Result<SoftmaxLoss> {
    let mut logits = device.multiply_matrices(inputs.as_operand(), classes.transposed())?;
    // This replaces the logits by their gradient.
    let losses = device.softmax_loss(&mut logits, softmax)?;
    Ok(SoftmaxLoss {
        losses,
        d_inputs: device.multiply_matrices(logits.as_operand(), classes.as_operand())?,
        d_classes: device.multiply_matrices(logits.transposed(), inputs.as_operand())?,
    })
}

#[cfg(test)]
mod tests {
    use cob_kg::Dataset;

    use super::*;
    use crate::complex::batch::BatchSampler;
    use crate::complex::trainer::ComplexTrainer;

    const RANK: usize = 3;

    /// Computes the objective in `f64`, from the batch's rows of the two tables.
    fn compute_reference_loss(
        entities: &[f64],
        hops: &[f64],
        batch: &Batch,
        recipe: Recipe,
    ) -> f64 {
        let get_complex = |table: &[f64], row: u32, k| {
            (table[row as usize * 2 * RANK + k], table[row as usize * 2 * RANK + RANK + k])
        };
        let score = |head, hop, tail| {
            let term = |k| {
                let (a, b) = get_complex(entities, head, k);
                let (c, d) = get_complex(hops, hop, k);
                let (e, f) = get_complex(entities, tail, k);
                (a * c - b * d) * e + (a * d + b * c) * f
            };
            (0..RANK).map(term).sum::<f64>()
        };
        let cross_entropy =
            |score: &dyn Fn(u32) -> f64, offsets: &[f32], targets: &[u32], exempt| {
                let terms = (0..).zip(offsets).map(|(column, &offset)| {
                    let is_exempt = column == exempt || targets.contains(&column);
                    (score(column) + if is_exempt { 0.0 } else { f64::from(offset) }).exp()
                });
                let normaliser = terms.sum::<f64>().ln();
                targets.iter().map(|&target| normaliser - score(target)).sum::<f64>()
            };
        let mut loss = 0.0;
        for (row, (&head, &hop)) in batch.head_indices.iter().zip(&batch.hop_indices).enumerate() {
            let score_tail = |tail| score(head, hop, tail);
            loss += cross_entropy(
                &score_tail,
                &batch.entities.offsets,
                batch.tail_indices.row(row),
                head,
            );
            let score_hop = |hop| score(head, hop, batch.sampled_tail_indices[row]);
            let hop_loss = cross_entropy(&score_hop, &batch.hops.offsets, &[hop], hop);
            loss += f64::from(recipe.relation_weight * batch.tail_counts[row]) * hop_loss;
        }
        for (table, sample) in [(entities, &batch.entities), (hops, &batch.hops)] {
            for (row, &count) in (0..).zip(&sample.edge_counts) {
                let cubes =
                    (0..RANK).map(|k| get_complex(table, row, k)).map(|(x, y)| x.hypot(y).powi(3));
                loss += f64::from(recipe.penalty * count) * cubes.sum::<f64>();
            }
        }
        loss
    }

    #[test]
    fn the_gradient_matches_finite_differences() -> crate::error::Result<()> {
        let names: Vec<_> = (0..40).map(|index| index.to_string()).collect();
        let triples = (0..90).map(|i| (&*names[i * i % 7], &*names[i % 3], &*names[i * 11 % 40]));
        let graph = Dataset::from_triples(triples).observed();
        let device = Device::auto();
        let recipe = Recipe { penalty: 0.3, relation_weight: 0.7 };
        let batch = BatchSampler::new(&graph, 9, 0).sample_batch(&graph, 0);
        let embedding = ComplexTrainer::new(&device, &graph, RANK, recipe, 0)?.embedding;
        let objective = compute_objective(&device, &embedding, &batch, recipe)?;

        let read_rows = |table, rows| {
            Result::Ok(
                device.gather_rows(table, rows)?.values()?.iter().map(|&x| x.into()).collect(),
            )
        };
        let mut tables: [Vec<f64>; 2] = [
            read_rows(&embedding.entities, &batch.entities.rows)?,
            read_rows(&embedding.hops, &batch.hops.rows)?,
        ];
        for (table, gradient) in [objective.d_entities, objective.d_hops].iter().enumerate() {
            for (index, &actual) in gradient.values()?.iter().enumerate() {
                let [above, below, _] = [1e-6, -2e-6, 1e-6].map(|step| {
                    tables[table][index] += step;
                    compute_reference_loss(&tables[0], &tables[1], &batch, recipe)
                });
                let expected = (above - below) / 2e-6;
                assert!(
                    (f64::from(actual) - expected).abs() < 1e-4,
                    "table {table}, index {index}: expected {expected}, found {actual}"
                );
            }
        }
        Ok(())
    }
}
