//! Programs over a graph, whose triples are facts and whose entities are constants.

use std::sync::Arc;

use cob_kg::{EntityId, RelationId, Triple, Vocabulary};

use super::compile::{Definition, Program};
use super::literals::get_entity_constant;
use super::symbols::Predicate;
use crate::constant::Constant;
use crate::error::{Error, Result};
use crate::store::Rows;

impl Program {
    /// Compiles the program's text against a graph. Each triple becomes a fact `relation(head,
    /// tail)`, and a name in the program or in a query resolves to an entity by its id or its
    /// display name. An entity whose id is `12` is the integer 12, and comparisons order ids such
    /// as `1.5` by their numeric value.
    ///
    /// ```
    /// use cob_datalog::{Options, Program, Prover};
    /// use cob_kg::{Dataset, Split};
    ///
    /// let graph = Dataset::from_triples([("ann", "parent", "bob"), ("bob", "parent", "eve")]);
    /// let program = Program::parse("grandparent(X, Z) :- parent(X, Y), parent(Y, Z).")?
    ///     .over(graph.vocabulary(), graph.triples(Split::Train))?;
    /// let query = program.query("grandparent(ann, eve)")?;
    /// assert_eq!(Prover::new(&program, Options::default()).prove(&query)?.len(), 1);
    /// # Ok::<(), cob_datalog::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Returns [`Error::Clause`] if a name is ambiguous or a singleton variable is named like an
    /// entity, and [`Error::Request`] if a triple has an id outside `vocabulary`.
    pub fn over(&self, vocabulary: &Arc<Vocabulary>, triples: &[Triple]) -> Result<Self> {
        let mut program = Self {
            text: self.text.clone(),
            path: self.path.clone(),
            vocabulary: Some(vocabulary.clone()),
            ..Self::default()
        };
        // Entities and relations keep their vocabulary ids.
        let entity_count = vocabulary.entity_count();
        let relation_count = vocabulary.relation_count();
        let entity = |id| get_entity_constant(vocabulary, EntityId(id));
        let relation =
            |id| Predicate { name: vocabulary.relation_name(RelationId(id)).into(), arity: 2 };
        program.symbols.constants.extend((0..entity_count as u32).map(entity));
        program.symbols.predicates.extend((0..relation_count as u32).map(relation));
        program.definitions =
            vec![Definition { facts: Rows::new(2), ..Definition::default() }; relation_count];
        for &Triple { head, relation, tail } in triples {
            if relation.index() >= relation_count || head.max(tail).index() >= entity_count {
                return Err(Error::Request(format!(
                    "the triple of ids ({}, {}, {}) is out of range: the vocabulary has {entity_count} entities and {relation_count} relations",
                    head.0, relation.0, tail.0
                )));
            }
            program.definitions[relation.index()].facts.push([head.0, tail.0]);
        }
        program.compile()
    }

    /// Returns the display name of the entity `constant`, if it has one that differs from its id.
    pub fn display_name(&self, constant: &Constant) -> Option<&str> {
        let vocabulary = self.vocabulary.as_ref()?;
        let entity = vocabulary.entity_by_key(&constant.text())?;
        vocabulary.display_name(entity).filter(|&name| name != vocabulary.entity_key(entity))
    }
}
