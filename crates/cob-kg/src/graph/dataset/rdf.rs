//! The aliases, label triples and RDF metadata of a dataset.

use std::borrow::Cow;
use std::sync::Arc;

use super::Dataset;
use super::split::Split;
use crate::graph::error::InvalidDataset;
use crate::graph::ids::EntityId;
use crate::graph::interner::StringInterner;
use crate::graph::vocabulary::aliases::Aliases;
use crate::graph::vocabulary::metadata::RdfMetadata;

impl Dataset {
    /// Restores the [`Vocabulary::aliases`](crate::Vocabulary::aliases), which the serde form of a
    /// dataset omits.
    pub fn set_aliases(&mut self, aliases: Aliases) {
        let vocabulary = Arc::make_mut(&mut self.vocabulary);
        vocabulary.aliases = aliases;
        vocabulary.clear_indexes();
    }

    /// Restores the [`Vocabulary::rdf_metadata`](crate::Vocabulary::rdf_metadata), which the serde
    /// form of a dataset omits.
    ///
    /// # Errors
    /// Returns [`InvalidDataset::LabelTermOutOfRange`] if a label triple refers to a term that
    /// `metadata` lacks.
    pub fn set_rdf_metadata(&mut self, metadata: RdfMetadata) -> Result<(), InvalidDataset> {
        metadata.check_term_indices()?;
        let vocabulary = Arc::make_mut(&mut self.vocabulary);
        vocabulary.rdf = Some(metadata.into());
        vocabulary.clear_indexes();
        Ok(())
    }

    /// This dataset with its `rdfs:label` triples added to the training split, for exact queries.
    /// Existing ids are unchanged. It is not meant for training.
    pub fn with_labels(&self) -> Cow<'_, Self> {
        let Some(labelled) = self.vocabulary.get_labelled_graph() else {
            return Cow::Borrowed(self);
        };
        let mut dataset = self.clone();
        dataset.vocabulary = labelled.vocabulary.clone();
        // The label relation has the greatest id, so the split stays sorted.
        dataset.splits[Split::Train as usize].extend(&labelled.triples);
        Cow::Owned(dataset)
    }

    /// Takes the prefixes and the RDF metadata of `later`, which has the same triples but perhaps
    /// other entity ids. The ids of this dataset are kept, and get the keys that `later` has.
    pub fn inherit_prefixes(&mut self, later: &Self) {
        let source = later.vocabulary();
        let vocabulary = Arc::make_mut(&mut self.vocabulary);
        vocabulary.aliases.prefixes.extend(source.aliases.prefixes.clone());
        vocabulary.clear_indexes();
        if source.rdf.is_none() {
            return;
        }
        let mut keys: Vec<&str> = vocabulary.entities.iter().collect();
        for entity in (0..source.entity_count() as u32).map(EntityId) {
            if let Some(predecessor) = vocabulary.find_predecessor(source, entity) {
                keys[predecessor.index()] = source.entity_key(entity);
            }
        }
        let keys: StringInterner = keys.into_iter().collect();
        if keys.len() == vocabulary.entity_count() && keys.len() == source.entity_count() {
            vocabulary.entities = keys;
            vocabulary.rdf = source.rdf.clone();
        }
    }
}
