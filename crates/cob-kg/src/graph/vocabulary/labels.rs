//! The view of an RDF graph that includes its `rdfs:label` triples.
//!
//! Engines see only the entities, relations and splits of a [`Dataset`](crate::Dataset), which
//! exclude labels. The view appends the label relation and the terms that occur only in label
//! triples, so every id of the dataset means the same in the view.

use oxrdf::vocab::rdfs;

use super::metadata::RdfMetadata;
use super::{Indexes, LabelledGraph, Vocabulary};
use crate::graph::ids::{EntityId, RelationId};
use crate::graph::iri;

impl LabelledGraph {
    fn new(base: &Vocabulary, metadata: &RdfMetadata) -> Self {
        let mut vocabulary = Vocabulary { indexes: Indexes::default(), ..base.clone() };
        let add_triple = |[subject, label]: [&str; 2]| {
            vocabulary.intern_triple([subject, rdfs::LABEL.as_str(), label])
        };
        let mut triples: Vec<_> = metadata.iter_labels().map(add_triple).collect();
        triples.sort_unstable();
        triples.dedup();
        vocabulary.aliases.attributes.push(RelationId(base.relation_count() as u32));

        // An appended subject must not make the name of an entity of `base` ambiguous.
        let names = metadata.choose_display_names();
        let get_name = |entity| {
            let name = *names.get(vocabulary.entity_key(entity))?;
            base.find_named_resources(name).is_empty().then(|| (entity, name.into()))
        };
        let appended = (base.entity_count() as u32..vocabulary.entity_count() as u32).map(EntityId);
        let appended_names: Vec<_> = appended.filter_map(get_name).collect();
        vocabulary.set_display_names(appended_names);
        Self { vocabulary: vocabulary.into(), triples }
    }
}

impl Vocabulary {
    /// Returns the metadata if it has label triples that this vocabulary does not cover.
    pub(crate) fn get_separate_labels(&self) -> Option<&RdfMetadata> {
        let is_covered = || self.relation_by_name(rdfs::LABEL.as_str()).is_some();
        self.rdf_metadata().filter(|metadata| metadata.has_labels() && !is_covered())
    }

    pub(crate) fn get_labelled_graph(&self) -> Option<&LabelledGraph> {
        let metadata = self.get_separate_labels()?;
        Some(self.indexes.labelled.get_or_init(|| LabelledGraph::new(self, metadata).into()))
    }

    /// The vocabulary of [`Dataset::with_labels`](crate::Dataset::with_labels). It is built on
    /// first use.
    pub fn with_labels(&self) -> &Self {
        self.get_labelled_graph().map_or(self, |graph| &graph.vocabulary)
    }

    /// Returns true if a label triple has `term`.
    #[cfg(feature = "sparql")]
    pub(crate) fn has_label_term(&self, term: oxrdf::TermRef) -> bool {
        self.rdf_metadata()
            .is_some_and(|found| found.has_label_term(&crate::graph::term::encode_term(term)))
    }

    /// Returns true if the relation `name` is `rdfs:label` and only
    /// [`with_labels`](Self::with_labels) has it.
    pub(crate) fn is_label_relation(&self, name: &str) -> bool {
        let label = rdfs::LABEL.as_str();
        self.get_separate_labels().is_some()
            && (name == label
                || self.expand_prefix(name).is_some_and(|iri| iri == label)
                || iri::local_name(label) == Some(name) && self.find_relation(name) == Ok(None))
    }
}
