//! Detection of a relation column that holds something else: weights, flags or entities.

use super::sample::{has_digit, is_integer, strip_ordinal};
use crate::graph::ids::{EntityId, Triple};
use crate::graph::vocabulary::Vocabulary;
use crate::io::table::columns::{is_boolean, is_numeric};
use crate::io::table::headings::{Heading, has_any_word};
use crate::io::table::layout::Layout;

/// The fewest relations for which it is evidence that most of them are also entities.
const MIN_RELATIONS_FOR_OVERLAP: usize = 3;
/// The same for integers, which relations and entities often have in common.
const MIN_INTEGER_RELATIONS_FOR_OVERLAP: usize = 50;
/// The fewest relations for which their spelling is evidence.
const MIN_RELATIONS_FOR_SPELLING: usize = 5;
/// The fewest relations for which their number alone is evidence.
const MIN_RELATIONS_FOR_COUNT: usize = 10;
/// The same against the head column. It is higher because a description of a few entities has few
/// heads and many relations.
const MIN_RELATIONS_FOR_HEAD_COUNT: usize = 500;
/// Relations that are spelled like entities are rejected below this mean number of triples each.
const MIN_TRIPLES_PER_RELATION: usize = 10;

/// Rejects a relation column whose values do not look like relations. Returns a warning if the
/// evidence is inconclusive.
pub(super) fn check_relations(
    layout: &Layout,
    triples: &[Triple],
    vocabulary: &Vocabulary,
) -> Result<Option<String>, String> {
    let Some(column) = layout.columns.relation.filter(|_| !triples.is_empty()) else {
        return Ok(None);
    };
    let graph =
        TableGraph { triples, vocabulary, relations: vocabulary.relations.iter().collect() };
    let heading = layout.heading(column);
    let has_known_heading = layout.has_relation_heading;
    let [head, relation, tail] = [layout.columns.head, column, layout.columns.tail].map(|c| c + 1);
    let suggest_order = |head: usize, other: usize, tail: usize| {
        format!("if column {other} holds the relations, give --columns {head},{other},{tail}")
    };
    let suggest_name = |head: usize, tail: usize| {
        format!("if no column holds relations, give --relation NAME --columns {head},{tail}")
    };
    let mut is_conclusive = true;
    let hint = if !has_known_heading && graph.has_weights_as_tails() {
        suggest_name(head, relation)
    } else if !has_known_heading && graph.has_relations_at(End::Tail) {
        is_conclusive =
            !graph.has_proper_names_as_tails() || graph.shares_relation_names(End::Head);
        format!("{}; {}", suggest_order(head, tail, relation), suggest_name(head, relation))
    } else if !has_known_heading && graph.has_relations_at(End::Head) {
        suggest_order(relation, head, tail)
    } else if graph.has_attributes_as_relations(heading, has_known_heading) {
        suggest_name(head, tail)
    } else if !has_known_heading && graph.has_entities_as_relations(layout.has_header()) {
        is_conclusive = triples.len() < MIN_TRIPLES_PER_RELATION * graph.relations.len();
        format!("{} or --columns {head},{tail}", suggest_name(head, relation))
    } else {
        return Ok(None);
    };
    let cause = format!(
        "{} is read as the relation, but its values ({} distinct, such as {:?}) do not look like \
         relations; {hint}; if it does hold relations, give --columns {head},{relation},{tail}",
        layout.describe_column(column),
        graph.relations.len(),
        graph.relations[0]
    );
    if is_conclusive { Err(cause) } else { Ok(Some(cause)) }
}

#[derive(Clone, Copy, PartialEq)]
enum End {
    Head,
    Tail,
}

/// The triples of a table, as its columns were read.
struct TableGraph<'a> {
    triples: &'a [Triple],
    vocabulary: &'a Vocabulary,
    relations: Vec<&'a str>,
}

impl<'a> TableGraph<'a> {
    /// Iterates lazily over the distinct names at `end`, so that a caller can stop early.
    fn distinct_names(&self, end: End) -> impl Iterator<Item = &'a str> {
        let vocabulary = self.vocabulary;
        let mut is_seen = vec![false; vocabulary.entity_count()];
        let entities =
            self.triples.iter().map(move |t| if end == End::Head { t.head } else { t.tail });
        entities
            .filter(move |entity: &EntityId| !std::mem::replace(&mut is_seen[entity.index()], true))
            .map(|entity| vocabulary.entity_key(entity))
    }

    /// Returns true if `predicate` holds for more than half of the relation names.
    fn most_relations(&self, predicate: impl Fn(&str) -> bool) -> bool {
        2 * self.relations.iter().filter(|name| predicate(name)).count() > self.relations.len()
    }

    /// Returns true if the relation column and the column at `end` draw on one set of names, and
    /// the third column does not.
    fn shares_relation_names(&self, end: End) -> bool {
        let relation_count = self.relations.len();
        let min_relations = match self.most_relations(is_integer) {
            true => MIN_INTEGER_RELATIONS_FOR_OVERLAP,
            false => MIN_RELATIONS_FOR_OVERLAP,
        };
        if relation_count < min_relations {
            return false;
        }
        let max_names = 2 * relation_count;
        let names: foldhash::HashSet<_> = self.distinct_names(end).take(max_names + 1).collect();
        if names.len() > max_names || !self.most_relations(|name| names.contains(name)) {
            return false;
        }
        let others: Vec<_> = self.distinct_names(end.opposite()).collect();
        10 * others.iter().filter(|name| names.contains(*name)).count() <= others.len()
    }

    /// Returns true if the relation column looks like a third column of entities, as under
    /// `child,father,mother`: its names are numbered like the heads or, below a header, they
    /// rarely repeat.
    fn has_entities_as_relations(&self, has_header: bool) -> bool {
        let relation_count = self.relations.len();
        if relation_count < MIN_RELATIONS_FOR_SPELLING {
            return false;
        }
        let head_stem = strip_ordinal(self.vocabulary.entity_key(self.triples[0].head));
        let is_mostly_distinct = |count: usize| 2 * count > self.triples.len();
        head_stem.is_some() && self.most_relations(|name| strip_ordinal(name) == head_stem)
            || has_header
                && relation_count >= MIN_RELATIONS_FOR_COUNT
                && is_mostly_distinct(relation_count)
                && is_mostly_distinct(self.distinct_names(End::Head).count())
    }

    /// Returns true if the tails are capitalized like `France` or `USA`, and most relations are not.
    fn has_proper_names_as_tails(&self) -> bool {
        let is_title_case = |name: &str| {
            let word = name.split(' ').next().unwrap_or_default();
            word.chars().count() > 1 && word.chars().skip(1).all(char::is_lowercase)
        };
        let is_capitalized = |name: &str| name.starts_with(char::is_uppercase);
        self.most_relations(|name| name.starts_with(char::is_lowercase))
            && self
                .distinct_names(End::Tail)
                .all(|name| is_capitalized(name) && !is_compound_word(name))
            && self.distinct_names(End::Tail).any(is_title_case)
    }

    /// Returns true for an edge list whose third column is a weight or a timestamp.
    fn has_weights_as_tails(&self) -> bool {
        let is_fraction = |name: &str| is_numeric(name) && !is_integer(name);
        let has_entities_as_relations = self.shares_relation_names(End::Head)
            || self.relations.len() >= MIN_RELATIONS_FOR_SPELLING
                && self.most_relations(|name| has_digit(name) && !is_numeric(name))
            || self.relations.iter().all(|name| is_integer(name))
                && self.vocabulary.entities.iter().any(is_fraction);
        has_entities_as_relations && self.distinct_names(End::Tail).all(is_numeric)
    }

    /// Returns true if the column at `end` looks more like relations than the relation column.
    fn has_relations_at(&self, end: End) -> bool {
        let relation_count = self.relations.len();
        let names: Vec<_> = self.distinct_names(end).take(relation_count).collect();
        if names.len() == relation_count {
            return false;
        }
        let is_value = |name: &&str| is_boolean(name) || is_numeric(name);
        if names.iter().all(is_value) && !self.most_relations(is_numeric) {
            return false;
        }
        let has_relation_spelling = relation_count >= MIN_RELATIONS_FOR_SPELLING
            && (self.most_relations(has_digit) && !names.iter().any(|name| has_digit(name))
                || end == End::Tail
                    && names.iter().all(|name| is_compound_word(name))
                    && !self.relations.iter().any(|name| is_compound_word(name)));
        let min_relations = match end {
            End::Head => MIN_RELATIONS_FOR_HEAD_COUNT,
            End::Tail => MIN_RELATIONS_FOR_COUNT,
        };
        let min_names = 2 * names.len();
        let has_relation_count = relation_count >= min_names.max(min_relations)
            && self.distinct_names(end.opposite()).take(min_names).count() == min_names;
        has_relation_spelling || has_relation_count || self.shares_relation_names(end.opposite())
    }

    /// Returns true if the relation column holds an attribute of the edges: a weight, a date, a
    /// Boolean or a direction.
    fn has_attributes_as_relations(&self, heading: &str, has_known_heading: bool) -> bool {
        let relations = &self.relations;
        let is_direction = |name: &&str| ["Directed", "Undirected", "undirected"].contains(name);
        let is_type_column =
            has_any_word(heading, &["type"]) && !Heading::parse(heading).is_reserved;
        if relations.iter().all(|name| is_boolean(name))
            || is_type_column
                && relations.iter().any(is_direction)
                && relations.iter().all(|name| name.to_lowercase().ends_with("directed"))
        {
            return true;
        }
        if !self.most_relations(is_numeric) {
            return false;
        }
        // Integers are relation ids, unless the heading or their magnitude suggests weights.
        let has_large_values = || {
            let ids = relations.iter().filter_map(|name| name.parse::<usize>().ok());
            relations.len() >= MIN_RELATIONS_FOR_OVERLAP
                && ids.min().is_some_and(|min_id| min_id > 2 * relations.len())
                && !self.vocabulary.entities.iter().all(is_integer)
        };
        let is_sign = |name: &str| ["-1", "+1"].contains(&name);
        relations.iter().any(|name| is_numeric(name) && !is_integer(name) && !is_sign(name))
            || !has_known_heading && has_any_word(heading, &["weight", "score", "count", "rating"])
            || !has_any_word(heading, &["relation", "predicate"]) && has_large_values()
    }
}

impl End {
    fn opposite(self) -> Self {
        if self == Self::Head { Self::Tail } else { Self::Head }
    }
}

/// Returns true for a name such as `born_in`, `bornIn` or `BORN_IN`.
fn is_compound_word(name: &str) -> bool {
    let is_lowercase_first = name.starts_with(char::is_lowercase);
    name.contains('_') && (is_lowercase_first || !name.contains(char::is_lowercase))
        || is_lowercase_first && name.contains(char::is_uppercase)
}
