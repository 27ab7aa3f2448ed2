//! The data of an RDF graph that is neither a training triple nor a prefix.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use oxrdf::LiteralRef;
use serde::{Deserialize, Serialize};

use crate::graph::error::InvalidDataset;
use crate::graph::interner::StringInterner;
use crate::graph::term::{decode_literal, get_literal_type};

/// The `rdfs:label` triples of an RDF graph, and the literal types of its relations. Code that
/// stores a [`Dataset`](crate::Dataset) also stores
/// [`Vocabulary::rdf_metadata`](crate::Vocabulary::rdf_metadata), and restores it with
/// [`Dataset::set_rdf_metadata`](crate::Dataset::set_rdf_metadata). It refers to terms by key, so
/// it does not depend on entity ids.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RdfMetadata {
    /// The preferred language of display names, in lower case.
    pub(crate) language: String,
    /// The keys of the subjects and objects of the label triples.
    label_terms: StringInterner,
    /// The subject and object of each label triple as indexes into `label_terms`, in file order.
    label_pairs: Vec<[u32; 2]>,
    /// By relation key, the languages and datatypes of its literal objects.
    literal_types: BTreeMap<String, BTreeSet<String>>,
}

impl RdfMetadata {
    pub(crate) fn new(language: &str) -> Self {
        Self { language: language.to_ascii_lowercase(), ..Self::default() }
    }

    /// Checks that every label triple refers to terms in `label_terms`.
    pub(crate) fn check_term_indices(&self) -> Result<(), InvalidDataset> {
        let term_count = self.label_terms.len();
        match self.label_pairs.as_flattened().iter().find(|&&index| index as usize >= term_count) {
            Some(&index) => Err(InvalidDataset::LabelTermOutOfRange { index, term_count }),
            None => Ok(()),
        }
    }

    pub(crate) fn add_label(&mut self, subject_key: &str, label_key: &str) {
        self.label_pairs.push([subject_key, label_key].map(|key| self.label_terms.intern(key)));
    }

    /// Records that `relation_key` has an object of the same type as `literal`.
    pub(crate) fn add_literal_type(&mut self, relation_key: &str, literal: LiteralRef) {
        if !self.has_literal_type(relation_key, literal) {
            let types = self.literal_types.entry(relation_key.into()).or_default();
            types.insert(get_literal_type(literal).into());
        }
    }

    pub(super) fn has_literal_type(&self, relation_key: &str, literal: LiteralRef) -> bool {
        let types = self.literal_types.get(relation_key);
        types.is_some_and(|types| types.contains(get_literal_type(literal)))
    }

    pub(super) fn has_literal_objects(&self, relation_key: &str) -> bool {
        self.literal_types.contains_key(relation_key)
    }

    pub(crate) fn has_labels(&self) -> bool {
        !self.label_pairs.is_empty()
    }

    /// Iterates over the subject key and the object key of each label triple.
    pub(crate) fn iter_labels(&self) -> impl Iterator<Item = [&str; 2]> {
        self.label_pairs.iter().map(|pair| pair.map(|index| &self.label_terms[index as usize]))
    }

    /// Returns true if a label triple has the term `key`.
    #[cfg(feature = "sparql")]
    pub(super) fn has_label_term(&self, key: &str) -> bool {
        self.label_terms.find_id(key).is_some()
    }

    /// Returns the keys of the subjects that have the label `label_key`.
    #[cfg(feature = "sparql")]
    pub(crate) fn find_label_subjects(&self, label_key: &str) -> Vec<&str> {
        let Some(label) = self.label_terms.find_id(label_key) else { return Vec::new() };
        let pairs = self.label_pairs.iter().filter(|pair| pair[1] == label);
        pairs.map(|pair| &self.label_terms[pair[0] as usize]).collect()
    }

    /// Returns the display name of each labelled subject, by key: its first label among those in
    /// the most preferred language.
    pub(crate) fn choose_display_names(&self) -> foldhash::HashMap<&str, &str> {
        let mut best = foldhash::HashMap::<&str, (u8, &str)>::default();
        for [subject, label] in self.iter_labels() {
            let Some(label) = decode_literal(label) else { continue };
            let rank = self.rank_language(label.language());
            let name = label.value().trim();
            if !name.is_empty() && best.get(subject).is_none_or(|&(best_rank, _)| rank < best_rank)
            {
                best.insert(subject, (rank, name));
            }
        }
        best.into_iter().map(|(subject, (_, name))| (subject, name)).collect()
    }

    /// Returns the preference rank of a label's language tag; 0 is the best.
    fn rank_language(&self, tag: Option<&str>) -> u8 {
        match tag {
            Some(tag) if tag == self.language => 0,
            Some(tag) if tag.split('-').next() == self.language.split('-').next() => 1,
            None | Some("mul") => 2,
            Some("en") => 3,
            Some(_) => 4,
        }
    }
}

impl fmt::Debug for RdfMetadata {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RdfMetadata")
            .field("language", &self.language)
            .field("label_count", &self.label_pairs.len())
            .finish_non_exhaustive()
    }
}
