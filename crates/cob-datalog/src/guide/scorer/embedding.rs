//! Atom embeddings, trained so that atoms that unify are close together.

use cob_compute::{Device, HostMlp, IndexLists, InputKind, MlpInput, MlpTrainer};
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::alphabet::Alphabet;
use super::config::EmbeddingConfig;
use super::triplets::{self, Triplet};
use crate::error::{Error, Result};
use crate::program::Program;
use crate::random::Random;
use crate::strategy::Strategy;

pub(in crate::guide) const DIMENSIONS: usize = 50;
const HIDDEN_WIDTHS: [usize; 2] = [256, 128];
const MARGIN: f32 = 1.0;
const BATCH_SIZE: usize = 256;
const INPUT_LEARNING_RATE: f32 = 0.01;
const DENSE_LEARNING_RATE: f32 = 0.001;

/// A network that maps an atom to a 50-dimensional vector. It depends only on the names of
/// predicates and constants, so programs with the same names can share it.
///
/// ```
/// use cob_compute::Device;
/// use cob_datalog::{Embedding, EmbeddingConfig, Guide, GuideConfig, Lessons, Program, Strategy};
///
/// let program = Program::parse("parent(ann, bob).  child(X, Y) :- parent(Y, X).")?;
/// let device = Device::cpu();
/// let config = EmbeddingConfig { triplets: 200, epochs: 1, ..EmbeddingConfig::default() };
/// let embedding = Embedding::train(&[&program], &config, 0, &device)?;
/// let guide_config = GuideConfig::default();
/// let guide = Guide::train_scorer(embedding, &program, Lessons::default(), &guide_config, &device)?;
/// assert_eq!(guide.strategy(), Strategy::New);
/// # Ok::<(), cob_datalog::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Embedding {
    pub(in crate::guide) alphabet: Alphabet,
    pub(in crate::guide) network: HostMlp,
    /// [`Strategy::Previous`] if it has none of the improvements, and else [`Strategy::New`].
    pub(in crate::guide) strategy: Strategy,
}

impl Embedding {
    /// Trains an embedding with the triplet loss, on random atoms over the names in `programs`.
    ///
    /// # Errors
    ///
    /// Returns [`Error::Request`] if `config.repeated` is outside 0 to 1 or `config.hardest_every`
    /// is 0, and [`Error::Compute`] if `device` fails.
    pub fn train(
        programs: &[&Program],
        config: &EmbeddingConfig,
        seed: u64,
        device: &Device,
    ) -> Result<Self> {
        if !(0.0..=1.0).contains(&config.repeated) {
            let message = format!("`repeated` is {}, but must be between 0 and 1", config.repeated);
            return Err(Error::Request(message));
        }
        if config.hardest_every == Some(0) {
            return Err(Error::Request("`hardest_every` is 0, but must be at least 1".into()));
        }
        let alphabet = Alphabet::from_programs(programs);
        let random = &mut Random::seed_from_u64(seed);
        let triplets = triplets::sample_triplets(&alphabet, config, random);
        let widths = [alphabet.input_count(), HIDDEN_WIDTHS[0], HIDDEN_WIDTHS[1], DIMENSIONS];
        let mut trainer =
            MlpTrainer::new(device, &widths, InputKind::Sparse, || random.random_range(-1.0..1.0))?;
        let batch = |chunk: &[&Triplet]| {
            chunk
                .iter()
                .copied()
                .flatten()
                .map(|atom| alphabet.list_features(atom))
                .collect::<IndexLists>()
        };
        let all_triplets: Vec<_> = triplets.iter().collect();
        let mut active_triplets = all_triplets.clone();
        for epoch in 0..config.epochs {
            if config.hardest_every.is_some_and(|interval| epoch > 0 && epoch % interval == 0) {
                let mut losses = Vec::new();
                for chunk in all_triplets.chunks(BATCH_SIZE) {
                    let outputs =
                        trainer.mlp().predict_batch(device, MlpInput::Sparse(&batch(chunk)))?;
                    let vectors = outputs.values()?;
                    losses.extend(
                        vectors
                            .chunks(3 * DIMENSIONS)
                            .map(|vectors| measure_triplet(vectors).margin_violation()),
                    );
                }
                let mut ranked: Vec<_> =
                    losses.into_iter().zip(all_triplets.iter().copied()).collect();
                ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
                active_triplets = ranked[..all_triplets.len().div_ceil(2)]
                    .iter()
                    .map(|&(_, triplet)| triplet)
                    .collect();
            }
            active_triplets.shuffle(random);
            for chunk in active_triplets.chunks(BATCH_SIZE) {
                trainer.train_batch(
                    MlpInput::Sparse(&batch(chunk)),
                    INPUT_LEARNING_RATE,
                    DENSE_LEARNING_RATE,
                    |vectors, gradient| {
                        let triplets =
                            vectors.chunks(3 * DIMENSIONS).zip(gradient.chunks_mut(3 * DIMENSIONS));
                        triplets.for_each(|(vectors, gradient)| {
                            compute_triplet_gradient(vectors, gradient);
                        });
                    },
                )?;
            }
        }
        let is_new = config.repeated > 0.0 || config.mutation || config.hardest_every.is_some();
        let strategy = if is_new { Strategy::New } else { Strategy::Previous };
        Ok(Self { network: trainer.mlp().to_host()?, alphabet, strategy })
    }
}

/// The distances from the anchor of a triplet to its other two atoms.
struct TripletDistances {
    positive: f32,
    negative: f32,
}

impl TripletDistances {
    /// Returns `‖a − p‖ − ‖a − n‖ + margin`, which is the triplet loss where it is positive.
    fn margin_violation(&self) -> f32 {
        self.positive - self.negative + MARGIN
    }
}

/// `vectors` holds the concatenated embeddings of the anchor, the positive and the negative.
fn measure_triplet(vectors: &[f32]) -> TripletDistances {
    let distance = |other: usize| {
        let pairs = vectors[..DIMENSIONS].iter().zip(&vectors[other * DIMENSIONS..]);
        pairs.map(|(a, b)| (a - b) * (a - b)).sum::<f32>().sqrt().max(1e-6)
    };
    TripletDistances { positive: distance(1), negative: distance(2) }
}

fn compute_triplet_gradient(vectors: &[f32], gradient: &mut [f32]) {
    let distances = measure_triplet(vectors);
    for anchor in 0..if distances.margin_violation() > 0.0 { DIMENSIONS } else { 0 } {
        let positive = anchor + DIMENSIONS;
        let negative = anchor + 2 * DIMENSIONS;
        gradient[positive] = (vectors[positive] - vectors[anchor]) / distances.positive;
        gradient[negative] = (vectors[anchor] - vectors[negative]) / distances.negative;
        gradient[anchor] = -gradient[positive] - gradient[negative];
    }
}

#[cfg(test)]
mod tests {
    use cob_compute::MlpScratch;

    use super::*;
    use crate::generate::{self, ProgramConfig};

    #[test]
    fn the_gradient_agrees_with_finite_differences() {
        let mut random = Random::seed_from_u64(1);
        let vectors: Vec<f32> =
            (0..3 * DIMENSIONS).map(|_| random.random_range(-0.2..0.2)).collect();
        let mut gradient = vec![0.0; vectors.len()];
        compute_triplet_gradient(&vectors, &mut gradient);
        for (index, expected) in gradient.into_iter().enumerate() {
            let compute_shifted_loss = |offset: f32| {
                let mut vectors = vectors.clone();
                vectors[index] += offset;
                measure_triplet(&vectors).margin_violation()
            };
            assert!(
                ((compute_shifted_loss(0.01) - compute_shifted_loss(-0.01)) / 0.02 - expected)
                    .abs()
                    < 1e-3
            );
        }
    }

    #[test]
    fn unifying_atoms_are_closer_in_unseen_triplets() {
        let text = generate::program(&ProgramConfig::of_size(30), 0).unwrap();
        let config = EmbeddingConfig {
            triplets: 5000,
            epochs: 4,
            hardest_every: Some(3),
            ..Default::default()
        };
        let embedding =
            Embedding::train(&[&Program::parse(&text).unwrap()], &config, 0, &Device::cpu());
        let Embedding { alphabet, network, .. } = embedding.unwrap();
        let unseen = triplets::sample_triplets(
            &alphabet,
            &EmbeddingConfig { triplets: 500, ..config },
            &mut Random::seed_from_u64(9),
        );
        let vector = |atom: &Vec<u32>| {
            network
                .forward_sparse(
                    &Vec::from_iter(alphabet.list_features(atom)),
                    &mut MlpScratch::default(),
                )
                .to_vec()
        };
        let is_correct = |triplet: &&Triplet| {
            measure_triplet(&triplet.each_ref().map(vector).concat()).margin_violation() < MARGIN
        };
        let correct_count = unseen.iter().filter(is_correct).count();
        assert!(correct_count > 400, "{correct_count} of 500");
    }
}
