//! The keys and names of entities and relations, and lookup by name.

pub(crate) mod aliases;
pub(crate) mod error;
pub(crate) mod labels;
pub(crate) mod literals;
pub(crate) mod metadata;
pub(crate) mod migration;
pub(crate) mod prefixes;

use std::borrow::Cow;
use std::fmt;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use self::aliases::Aliases;
use self::error::{NameError, report_unknown_name};
use self::metadata::RdfMetadata;
use super::ids::{EntityId, Hop, RelationId, Triple};
use super::interner::StringInterner;
use super::unicode::normalize_nfc;

/// The entities and relations of a graph. An entity has a unique *key*, which is its id in the
/// graph's file, and may have a *display name*. The methods that take an id panic if it is out of
/// range. The serde form omits the [`Aliases`] and the [`RdfMetadata`], which are stored
/// separately.
///
/// ```
/// let dataset = cob_kg::Dataset::from_triples([("chile", "capital", "santiago")]);
/// let vocabulary = dataset.vocabulary();
/// assert_eq!(vocabulary.entity_name(vocabulary.entity("chile")?), "chile");
/// let error = vocabulary.entity("chlie").unwrap_err();
/// assert_eq!(error.to_string(), r#"unknown entity "chlie"; did you mean "chile"?"#);
/// # Ok::<(), cob_kg::NameError>(())
/// ```
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Vocabulary {
    pub(crate) entities: StringInterner,
    pub(crate) relations: StringInterner,
    /// Whether the index of a [`Hop`] is also its name, as in the BetaE layout.
    pub(crate) numbered_hops: bool,
    /// Display names by id. The entry of an entity without one is empty or absent.
    names: Vec<Box<str>>,
    #[serde(skip)]
    pub(crate) aliases: Aliases,
    /// Present if and only if the keys encode RDF terms.
    #[serde(skip)]
    pub(crate) rdf: Option<Arc<RdfMetadata>>,
    #[serde(skip)]
    indexes: Indexes,
}

/// The vocabulary extended by the label triples, and those triples.
pub(crate) struct LabelledGraph {
    pub vocabulary: Arc<Vocabulary>,
    /// The label triples, sorted and distinct.
    pub triples: Vec<Triple>,
}

/// Data that is derived from a vocabulary on first use.
#[derive(Clone, Default)]
struct Indexes {
    by_name: OnceLock<Vec<EntityId>>,
    by_local_name: OnceLock<Vec<EntityId>>,
    by_literal_value: OnceLock<Vec<EntityId>>,
    by_integer_value: OnceLock<foldhash::HashMap<i64, EntityId>>,
    labelled: OnceLock<Arc<LabelledGraph>>,
}

impl Vocabulary {
    /// The number of entities.
    pub fn entity_count(&self) -> usize {
        self.entities.len()
    }

    /// The number of relations, excluding inverses.
    pub fn relation_count(&self) -> usize {
        self.relations.len()
    }

    /// The entity's id as the graph's file spells it. The key of an RDF literal includes its quotes
    /// and its language or datatype, as in `"Gift"@de`, except for an integer such as `42`.
    pub fn entity_key(&self, entity: EntityId) -> &str {
        &self.entities[entity.index()]
    }

    /// The entity's display name, or its [`entity_value`](Self::entity_value) if it has none.
    pub fn entity_name(&self, entity: EntityId) -> &str {
        self.display_name(entity).unwrap_or_else(|| self.entity_value(entity))
    }

    /// The name that an RDF label or a names file gives the entity, if any.
    pub fn display_name(&self, entity: EntityId) -> Option<&str> {
        self.names.get(entity.index()).map(|name| &**name).filter(|name| !name.is_empty())
    }

    /// The relation's name.
    pub fn relation_name(&self, relation: RelationId) -> &str {
        &self.relations[relation.index()]
    }

    /// Returns the entity with the key `name`, or else the only one with that display name. In an
    /// RDF graph, `prefix:name` is a key too, and the fallbacks are the local name of an IRI and
    /// then the value of a literal.
    ///
    /// # Errors
    /// Returns an error if `name` is unknown or ambiguous.
    pub fn entity(&self, name: &str) -> Result<EntityId, NameError> {
        let name = &*normalize_nfc(name.into());
        let Some(entity) = self.find_entity(name)? else {
            let names = self.names.iter().map(|name| &**name);
            let keys = self.entities.iter().map(|key| self.format_key_like(name, key));
            return Err(report_unknown_name("entity", name, names.map(Cow::Borrowed).chain(keys)));
        };
        // A number can be one entity's key and another's display name, such as a film's title.
        if !self.names.is_empty()
            && name.bytes().all(|byte| byte.is_ascii_digit())
            && let Some(&other) = self.entities_named(name).iter().find(|&&e| e != entity)
        {
            let display_name = self.entity_name(entity);
            let key = self.entity_key(other);
            tracing::warn!(
                "{name} is taken as the id of {display_name:?}; the entity named {name:?} has the id {key}"
            );
        }
        Ok(entity)
    }

    /// As [`entity`](Self::entity), but `name` must be in NFC, and an unknown name gives `None`
    /// without a search for suggestions.
    ///
    /// # Errors
    /// Returns [`NameError::Ambiguous`] if several entities have the name.
    pub fn find_entity(&self, name: &str) -> Result<Option<EntityId>, NameError> {
        if let Some(entity) = self.entity_by_any_key(name) {
            return Ok(Some(entity));
        }
        let candidates = match self.find_named_resources(name) {
            [] => self.find_literals(name),
            resources => resources,
        };
        self.require_unique(name, candidates, |entity| self.entity_key(entity))
    }

    /// Returns the entities with the display name `name`, or else those with that local name.
    pub(crate) fn find_named_resources(&self, name: &str) -> &[EntityId] {
        match self.entities_named(name) {
            [] => self.entities_with_local_name(name),
            named => named,
        }
    }

    /// The hop from the first argument of an atom `name(S, O)` to its second. That is the forward
    /// hop of the relation, except that the BetaE layout's odd relation ids lead backward.
    ///
    /// # Errors
    /// Returns an error if `name` is unknown or ambiguous.
    pub fn hop(&self, name: &str) -> Result<Hop, NameError> {
        let name = &*normalize_nfc(name.into());
        if let Some(relation) = self.find_relation(name)? {
            return Ok(Hop::forward(relation));
        }
        match name.parse() {
            Ok(index) if self.numbered_hops && index < 2 * self.relation_count() => {
                Ok(Hop::from_index(index))
            }
            _ => {
                let known = self.relations.iter().map(|key| self.format_key_like(name, key));
                Err(report_unknown_name("relation", name, known))
            }
        }
    }

    /// Returns the relation called `name`, which must be in NFC. In an RDF graph, that may also be
    /// `prefix:name` or the local name of an IRI.
    ///
    /// # Errors
    /// Returns [`NameError::Ambiguous`] if several relations have the local name.
    pub fn find_relation(&self, name: &str) -> Result<Option<RelationId>, NameError> {
        let expanded = || self.relation_by_name(&self.expand_prefix(name)?);
        match self.relation_by_name(name).or_else(expanded) {
            None => self.require_unique(name, &self.relations_with_local_name(name), |r| {
                self.relation_name(r)
            }),
            found => Ok(found),
        }
    }

    /// Returns the only element of `found`, `None` if it is empty, or an error if it has several.
    pub(crate) fn require_unique<'a, T: Copy>(
        &self,
        name: &str,
        found: &[T],
        key: impl Fn(T) -> &'a str,
    ) -> Result<Option<T>, NameError> {
        if found.len() < 2 {
            return Ok(found.first().copied());
        }
        let keys =
            found.iter().map(|&candidate| self.abbreviate_key(key(candidate)).into()).collect();
        Err(NameError::Ambiguous { name: name.into(), keys })
    }

    /// The entity with exactly this key.
    pub fn entity_by_key(&self, key: &str) -> Option<EntityId> {
        self.entities.find_id(key).map(EntityId)
    }

    /// The relation with exactly this name.
    pub fn relation_by_name(&self, name: &str) -> Option<RelationId> {
        self.relations.find_id(name).map(RelationId)
    }

    /// The entities whose [`entity_name`](Self::entity_name) is `name`, in order. RDF
    /// literals are excluded.
    pub fn entities_named(&self, name: &str) -> &[EntityId] {
        if self.names.is_empty() && self.entity_by_key(name).is_none() {
            return &[];
        }
        let get_name =
            |entity| self.entity_literal(entity).is_none().then(|| self.entity_name(entity));
        self.search_index(&self.indexes.by_name, get_name, name)
    }

    /// Returns the entities for which `name_of` gives `name`. `sorted` caches all entities in the
    /// order of `name_of`.
    fn search_index<'a>(
        &self,
        sorted: &'a OnceLock<Vec<EntityId>>,
        name_of: impl Fn(EntityId) -> Option<&'a str>,
        name: &str,
    ) -> &'a [EntityId] {
        let sorted = sorted.get_or_init(|| {
            let all = (0..self.entity_count() as u32).map(EntityId);
            let mut named: Vec<_> = all.filter_map(|e| Some((name_of(e)?, e))).collect();
            named.sort_unstable();
            named.into_iter().map(|(_, entity)| entity).collect()
        });
        let rest = &sorted[sorted.partition_point(|&e| name_of(e) < Some(name))..];
        &rest[..rest.partition_point(|&e| name_of(e) == Some(name))]
    }

    /// Returns the triple with these head, relation and tail `keys`, if all of them are known.
    pub(crate) fn find_triple(&self, [head, relation, tail]: [&str; 3]) -> Option<Triple> {
        Some(Triple {
            head: self.entity_by_key(head)?,
            relation: self.relation_by_name(relation)?,
            tail: self.entity_by_key(tail)?,
        })
    }

    /// Returns the triple with these head, relation and tail `keys`, and interns those that are
    /// new.
    pub(crate) fn intern_triple(&mut self, [head, relation, tail]: [&str; 3]) -> Triple {
        self.clear_indexes();
        Triple {
            head: EntityId(self.entities.intern(head)),
            relation: RelationId(self.relations.intern(relation)),
            tail: EntityId(self.entities.intern(tail)),
        }
    }

    pub(crate) fn set_display_names(
        &mut self,
        names: impl IntoIterator<Item = (EntityId, Box<str>)>,
    ) {
        self.clear_indexes();
        self.names.resize(self.entity_count(), Box::default());
        for (entity, name) in names {
            self.names[entity.index()] = name;
        }
    }

    /// The metadata of a graph that was read from RDF. Models of formats 1 to 3 have none.
    pub fn rdf_metadata(&self) -> Option<&RdfMetadata> {
        self.rdf.as_deref()
    }

    /// Discards the derived indexes, which is required after any change to the keys or names.
    pub(crate) fn clear_indexes(&mut self) {
        self.indexes = Indexes::default();
    }

    /// Returns true if both vocabularies assign the same ids to the same keys.
    pub(crate) fn has_same_ids(&self, other: &Self) -> bool {
        self.entities == other.entities
            && self.relations == other.relations
            && self.numbered_hops == other.numbered_hops
    }
}

impl PartialEq for Vocabulary {
    fn eq(&self, other: &Self) -> bool {
        self.has_same_ids(other)
            && self.names == other.names
            && self.aliases == other.aliases
            && self.rdf == other.rdf
    }
}

impl fmt::Debug for Vocabulary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Vocabulary")
            .field("entities", &self.entity_count())
            .field("relations", &self.relation_count())
            .finish()
    }
}
