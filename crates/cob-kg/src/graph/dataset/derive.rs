//! Materialization of rule-derived triples in a dataset.

use std::sync::Arc;

use super::Dataset;
use super::id_mapping::IdMapping;
use super::split::Split;
use crate::graph::ids::Triple;
use crate::graph::sort::sort_distinct;
use crate::graph::unicode::normalize_nfc;
use crate::graph::vocabulary::Vocabulary;

impl Dataset {
    /// Adds to each split the triples that `derive` infers from that split and the earlier ones.
    /// `derive` returns the head key, the relation and the tail key of each new triple.
    ///
    /// No training triple is therefore derived from a held-out triple, and a triple that is derived
    /// from one is held out too. Only the observed graph can introduce entities and relations.
    ///
    /// # Errors
    /// Returns the error of `derive`.
    pub fn add_derived<E>(
        &mut self,
        mut derive: impl FnMut(&Arc<Vocabulary>, &[Triple]) -> Result<Vec<(String, String, String)>, E>,
    ) -> Result<(), E> {
        let mut derived: [Vec<[String; 3]>; 3] = Default::default();
        for split in Split::ALL.into_iter().filter(|&split| !self.triples(split).is_empty()) {
            let premises = self.splits[..=split as usize].concat();
            let normalize = |names: (_, _, _)| {
                <[String; 3]>::from(names).map(|name| normalize_nfc(name.into()).into_owned())
            };
            derived[split as usize] =
                derive(&self.vocabulary, &premises)?.into_iter().map(normalize).collect();
        }
        fn borrow_keys(names: &[String; 3]) -> [&str; 3] {
            names.each_ref().map(String::as_str)
        }
        let mut vocabulary = (*self.vocabulary).clone();
        let observed = &derived[usize::from(self.held_back)];
        let mut observed_triples: Vec<Triple> =
            observed.iter().map(|names| vocabulary.intern_triple(borrow_keys(names))).collect();

        let mut splits = std::mem::take(&mut self.splits);
        observed_triples.extend(&splits[Split::Valid as usize]);
        observed_triples.sort_unstable();
        for (index, (split, derived)) in splits.iter_mut().zip(&derived).enumerate() {
            let triples =
                derived.iter().filter_map(|names| vocabulary.find_triple(borrow_keys(names)));
            // With negation, the training split alone can derive a triple that the observed graph
            // does not.
            split.extend(
                triples
                    .filter(|triple| index > 0 || observed_triples.binary_search(triple).is_ok()),
            );
        }
        *self = Self { held_back: self.held_back, ..Self::new(vocabulary, splits, self.dropped) };
        Ok(())
    }

    /// [`subsample_train`](Self::subsample_train) for a dataset that [`add_derived`](Self::add_derived) made from
    /// `base`. A derived triple stays if and only if it follows from the triples of `base` that
    /// stay, so none reveals a removed triple.
    ///
    /// # Errors
    /// Returns the error of `derive`.
    pub fn subsample_train_with_rules<E>(
        &self,
        fraction: f64,
        base: &Self,
        derive: impl FnOnce(&Arc<Vocabulary>, &[Triple]) -> Result<Vec<(String, String, String)>, E>,
    ) -> Result<Self, E> {
        let mut subsampled = self.subsample_train(fraction);
        let mapping = IdMapping::between(self, base);
        let train = &mut subsampled.splits[Split::Train as usize];
        train.retain(|triple| mapping.was_in(triple, base.triples(Split::Train)));
        let derived = derive(&self.vocabulary, train)?.into_iter().filter_map(|names| {
            let names = <[String; 3]>::from(names).map(|name| normalize_nfc(name.into()));
            self.vocabulary.find_triple(names.each_ref().map(|name| &**name))
        });
        train.extend(derived.filter(|t| self.triples(Split::Train).binary_search(t).is_ok()));
        sort_distinct(train);
        Ok(subsampled)
    }
}
