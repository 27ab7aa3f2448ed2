//! A synthetic graph of any size, with hubs and with structure that an engine can learn.
//!
//! Entities form groups of 100. A group determines the class and the location of its members, and
//! the groups that they link to. Classes, locations, relations and cited entities follow Zipf's
//! law, so at any size the largest hub has an edge from about a quarter of all entities.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// The number of triples that have each entity as their head.
pub const TRIPLES_PER_ENTITY: u64 = 10;
const GROUP_SIZE: u64 = 100;
const CLASS_COUNT: u64 = 20;
/// The number of inter-group relations for each of the three slots that use them.
const RELATIONS_PER_SLOT: u64 = 16;
/// A prime above every entity count, so that modular multiplication by it permutes the entities.
const PERMUTATION_PRIME: u64 = 2_654_435_761;

/// A generator of exactly `entity_count` entities, each with [`TRIPLES_PER_ENTITY`] distinct
/// triples.
#[derive(Clone, Copy)]
pub struct HubGraph {
    entity_count: u64,
    seed: u64,
}

impl HubGraph {
    pub fn new(entity_count: u64, seed: u64) -> Result<Self> {
        ensure!(
            (GROUP_SIZE..=100_000_000).contains(&entity_count)
                && entity_count.is_multiple_of(GROUP_SIZE),
            "the entity count is {entity_count}, but must be a multiple of {GROUP_SIZE} from {GROUP_SIZE} to 100000000"
        );
        Ok(Self { entity_count, seed })
    }

    /// Writes the triples to `path` as TSV. The triples of one entity are not adjacent.
    pub fn save(self, path: &Path) -> Result<()> {
        let write = || self.write_triples(&mut BufWriter::new(File::create(path)?));
        write().with_context(|| format!("cannot write {}", path.display()))
    }

    fn write_triples(self, out: &mut impl Write) -> io::Result<()> {
        let key = |entity: u64| entity * PERMUTATION_PRIME % self.entity_count + 1;
        for slot in 0..TRIPLES_PER_ENTITY {
            for head in (0..self.entity_count)
                .map(|line| (line + slot) * PERMUTATION_PRIME % self.entity_count)
            {
                let (relation, tail) = self.generate_edge(head, slot);
                writeln!(out, "Q{}\tP{relation}\tQ{}", key(head), key(tail))?;
            }
        }
        out.flush()
    }

    /// Returns the relation and the tail of triple number `slot` of `head`.
    fn generate_edge(self, head: u64, slot: u64) -> (u64, u64) {
        let group_count = self.entity_count / GROUP_SIZE;
        let group = head / GROUP_SIZE;
        let member = head % GROUP_SIZE;
        let random_word = |purpose| self.hash_words([head, slot, purpose]);
        // As noise, one triple in ten is generated as if its head were in a random group.
        let template_group =
            if random_word(0) % 10 == 0 { random_word(1) % group_count } else { group };
        let location = || {
            CLASS_COUNT
                + sample_zipf(self.hash_words([template_group, 0, 1]), group_count.div_ceil(10))
        };
        let step = 1 + self.hash_words([group, 0, 2]) % (GROUP_SIZE / 2 - 1);
        match slot {
            0 => (1, sample_zipf(self.hash_words([template_group, 0, 3]), CLASS_COUNT)),
            // Two relations that mostly agree.
            1 => (2, location()),
            2 => (3, location()),
            // A symmetric relation.
            3 => (4, group * GROUP_SIZE + (member + step) % GROUP_SIZE),
            4 => (4, group * GROUP_SIZE + (member + GROUP_SIZE - step) % GROUP_SIZE),
            5 => (5, template_group * GROUP_SIZE + sample_zipf(random_word(2), 4)),
            // Only popularity predicts this one.
            6 => (6, sample_zipf(random_word(2), self.entity_count)),
            _ => {
                let relation =
                    slot + 3 * sample_zipf(self.hash_words([group, slot, 4]), RELATIONS_PER_SLOT);
                let partner = self.hash_words([template_group, relation, 5]) % group_count;
                (relation, partner * GROUP_SIZE + sample_zipf(random_word(2), GROUP_SIZE))
            }
        }
    }

    /// Hashes the seed and `words` with SplitMix64's finalizer.
    fn hash_words(self, words: [u64; 3]) -> u64 {
        let mix = |state: u64, word: u64| {
            let z = (state ^ word).wrapping_add(0x9e37_79b9_7f4a_7c15);
            let z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
            let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
            z ^ z >> 31
        };
        words.into_iter().fold(mix(0, self.seed), mix)
    }
}

/// Maps `random` to a number `k` below `count`, with probability roughly proportional to `1 / (k +
/// 1)`.
fn sample_zipf(random: u64, count: u64) -> u64 {
    let uniform = (random >> 11) as f64 / (1_u64 << 53) as f64;
    (((count + 1) as f64).powf(uniform) as u64 - 1).min(count - 1)
}

#[cfg(test)]
mod tests {
    use std::collections::{HashMap, HashSet};

    use super::*;

    fn generate_tsv(seed: u64) -> String {
        let mut bytes = Vec::new();
        HubGraph::new(5000, seed).unwrap().write_triples(&mut bytes).unwrap();
        String::from_utf8(bytes).unwrap()
    }

    #[test]
    fn graph_has_exact_counts_and_a_hub() {
        let text = generate_tsv(0);
        assert_eq!(text.lines().collect::<HashSet<_>>().len(), 50_000);
        let mut degrees = HashMap::<_, usize>::new();
        for entity in text.split_whitespace().filter(|name| name.starts_with('Q')) {
            *degrees.entry(entity).or_default() += 1;
        }
        assert_eq!(degrees.len(), 5000);
        assert!(degrees.values().any(|&degree| degree > 1000));
    }

    #[test]
    fn graph_is_determined_by_the_seed() {
        assert!(generate_tsv(1) == generate_tsv(1) && generate_tsv(1) != generate_tsv(2));
    }
}
