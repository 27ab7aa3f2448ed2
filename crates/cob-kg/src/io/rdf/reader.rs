//! RDF in any syntax. Named graphs are merged, and `rdfs:label` triples are kept out of the splits.

use std::borrow::Cow;
use std::collections::BTreeMap;

use foldhash::HashMap;
use oxrdf::vocab::rdfs;
use oxrdf::{Quad, Term, TermRef};

use super::syntax::RdfSyntax;
use crate::graph::ids::{EntityId, RelationId, Triple};
use crate::graph::unicode::normalize_nfc;
use crate::graph::vocabulary::Vocabulary;
use crate::graph::vocabulary::metadata::RdfMetadata;
use crate::graph::{iri, term};
use crate::io::blocks::BlockReader;
use crate::io::error::ReadError;
use crate::io::options::ReadOptions;
use crate::io::table::layout::Layout;

/// Reads the files of one graph, and accumulates what they declare besides edges.
pub(crate) struct RdfReader<'a> {
    options: &'a ReadOptions,
    metadata: RdfMetadata,
    prefixes: BTreeMap<String, String>,
    /// Deterministic ordinals for the blank nodes that the parser labels at random.
    anonymous_ordinals: HashMap<u128, u128>,
}

impl<'a> RdfReader<'a> {
    pub fn new(options: &'a ReadOptions) -> Self {
        Self {
            options,
            metadata: RdfMetadata::new(options.language.as_deref().unwrap_or("en")),
            prefixes: BTreeMap::new(),
            anonymous_ordinals: HashMap::default(),
        }
    }

    /// Calls `visit` with the subject, predicate and object keys of each triple that is no label.
    /// Returns the layout of SPARQL results, which are a table.
    pub fn read_triples(
        &mut self,
        blocks: BlockReader,
        syntax: RdfSyntax,
        mut visit: impl FnMut([&str; 3]),
    ) -> Result<Option<Layout>, ReadError> {
        let options = self.options;
        let add_quad = |quad: Quad| self.add_quad(&quad, &mut visit);
        let header = read_quads(blocks, syntax, options, add_quad)?;
        for (prefix, namespace) in header.prefixes {
            let namespace = normalize_nfc(iri::strip_base(&namespace).into());
            self.prefixes.entry(prefix).or_insert_with(|| namespace.into());
        }
        Ok(header.layout)
    }

    pub fn has_labels(&self) -> bool {
        self.metadata.has_labels()
    }

    fn add_quad(&mut self, quad: &Quad, visit: &mut impl FnMut([&str; 3])) {
        let subject = self.encode_term(quad.subject.as_ref().into());
        let predicate = self.encode_term(quad.predicate.as_ref().into());
        let object = self.encode_term(quad.object.as_ref());
        if let Term::Literal(literal) = &quad.object {
            self.metadata.add_literal_type(&predicate, literal.as_ref());
        }
        if quad.predicate == rdfs::LABEL {
            self.metadata.add_label(&subject, &object);
        } else {
            visit([&subject, &predicate, &object]);
        }
    }

    fn encode_term<'t>(&mut self, term: TermRef<'t>) -> Cow<'t, str> {
        match term {
            TermRef::BlankNode(node) if let Some(id) = term::get_generated_id(node) => {
                let next_ordinal = self.anonymous_ordinals.len() as u128 + 1;
                let ordinal = self.anonymous_ordinals.entry(id).or_insert(next_ordinal);
                term::encode_anonymous(*ordinal).into()
            }
            _ => term::encode_term(term),
        }
    }

    /// Gives `vocabulary`, which numbers `triples`, the display names, prefixes and metadata.
    pub fn finish(mut self, vocabulary: &mut Vocabulary, triples: &[Triple]) {
        let mut is_attribute = vec![true; vocabulary.relation_count()];
        for triple in triples {
            let object_key = vocabulary.entity_key(triple.tail);
            let only_literals = &mut is_attribute[triple.relation.index()];
            *only_literals = *only_literals && term::decode_literal(object_key).is_some();
        }
        let relations = (0..vocabulary.relation_count() as u32).map(RelationId);
        vocabulary.aliases.attributes = relations.filter(|id| is_attribute[id.index()]).collect();

        let labels = self.metadata.choose_display_names();
        let get_name = |id| Some((id, (*labels.get(vocabulary.entity_key(id))?).into()));
        let entities = (0..vocabulary.entity_count() as u32).map(EntityId);
        let names: Vec<_> = entities.filter_map(get_name).collect();
        if !names.is_empty() {
            vocabulary.set_display_names(names);
        }
        for (prefix, namespace) in iri::WELL_KNOWN_PREFIXES {
            self.prefixes.entry(prefix.into()).or_insert_with(|| namespace.into());
        }
        vocabulary.aliases.prefixes = self.prefixes;
        vocabulary.rdf = Some(self.metadata.into());
    }
}

/// What a file declares besides its quads.
struct FileHeader {
    /// The prefixes with their namespaces.
    prefixes: Vec<(String, String)>,
    /// The layout of SPARQL results.
    layout: Option<Layout>,
}

/// Calls `visit` with each quad of a file.
#[cfg(feature = "rdf")]
fn read_quads(
    blocks: BlockReader,
    syntax: RdfSyntax,
    options: &ReadOptions,
    visit: impl FnMut(Quad),
) -> Result<FileHeader, ReadError> {
    use oxrdfio::{JsonLdProfileSet, RdfFormat};

    let format = match syntax {
        RdfSyntax::RdfXml => RdfFormat::RdfXml,
        RdfSyntax::JsonLd => RdfFormat::JsonLd { profile: JsonLdProfileSet::empty() },
        RdfSyntax::NQuads => RdfFormat::NQuads,
        RdfSyntax::N3 => RdfFormat::N3,
        RdfSyntax::TriG => RdfFormat::TriG,
        RdfSyntax::ResultsTsv => {
            let layout = super::results::read_results(blocks, options, visit)?;
            return Ok(FileHeader { prefixes: Vec::new(), layout });
        }
    };
    let prefixes = super::document::read_document(blocks, format, visit)?;
    Ok(FileHeader { prefixes, layout: None })
}

#[cfg(not(feature = "rdf"))]
fn read_quads(
    blocks: BlockReader,
    _syntax: RdfSyntax,
    _options: &ReadOptions,
    _visit: impl FnMut(Quad),
) -> Result<FileHeader, ReadError> {
    Err(ReadError::missing_feature(&blocks.path, "rdf"))
}
