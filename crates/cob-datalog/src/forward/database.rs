//! The relations of forward chaining: the program's, and after them those of the current query.

use std::borrow::Cow;

use crate::program::{Program, Query};
use crate::rule::Atom;
use crate::store::{Relation, Rows, TupleSet};

pub(super) struct Database<'p> {
    pub relations: Vec<Relation<'p>>,
    /// The membership set of each relation, which is built on the first test or insertion.
    pub sets: Vec<Option<TupleSet>>,
    statistics: Vec<RelationStatistics>,
    byte_count: usize,
}

/// The cached statistics of a relation.
#[derive(Default)]
struct RelationStatistics {
    /// The exclusive upper bound of its values.
    value_bound: usize,
    /// Its memory when it was last measured.
    byte_count: usize,
    /// For each column, the probability that two random rows have the same value in it.
    selectivities: Box<[f32]>,
    /// The row count at which `selectivities` were sampled.
    sampled_row_count: usize,
}

impl<'p> Database<'p> {
    pub fn new(program: &'p Program) -> Self {
        let mut database =
            Self { relations: vec![], sets: vec![], statistics: vec![], byte_count: 0 };
        let bound = Query::empty(program).get_value_bound();
        for definition in &program.definitions {
            database.push_relation(Cow::Borrowed(&definition.facts), bound);
        }
        database
    }

    pub fn push_relation(&mut self, rows: Cow<'p, Rows>, bound: usize) {
        self.relations.push(Relation::new(rows));
        self.sets.push(None);
        self.statistics
            .push(RelationStatistics { value_bound: bound, ..RelationStatistics::default() });
    }

    pub fn truncate(&mut self, len: usize) {
        self.relations.truncate(len);
        self.sets.truncate(len);
        self.byte_count -=
            self.statistics.drain(len..).map(|statistics| statistics.byte_count).sum::<usize>();
    }

    pub fn ensure_set(&mut self, relation: usize) {
        if self.sets[relation].is_none() {
            let set = TupleSet::from_rows(
                &self.relations[relation].rows,
                self.statistics[relation].value_bound,
            );
            self.sets[relation] = Some(set);
            self.update_byte_count(relation);
        }
    }

    /// Estimates the number of tuples that match `atom` when the variables marked in `bound` have
    /// values.
    pub fn estimate_fan_out(&mut self, atom: &Atom, bound: &[bool]) -> f32 {
        let rows = &self.relations[atom.predicate as usize].rows;
        let RelationStatistics { selectivities, sampled_row_count, .. } =
            &mut self.statistics[atom.predicate as usize];
        if rows.len() > 2 * *sampled_row_count {
            *selectivities =
                (0..rows.arity()).map(|column| rows.estimate_selectivity(column)).collect();
            *sampled_row_count = rows.len();
        }
        let columns =
            atom.terms.iter().zip(&*selectivities).filter(|(term, _)| term.is_bound(bound));
        rows.len() as f32 * columns.map(|(_, selectivity)| selectivity).product::<f32>()
    }

    /// Updates the total byte count after `relation` has changed.
    pub fn update_byte_count(&mut self, relation: usize) {
        let set = self.sets[relation].as_ref().map_or(0, TupleSet::byte_count);
        let byte_count = self.relations[relation].byte_count() + set;
        self.byte_count = self.byte_count + byte_count
            - std::mem::replace(&mut self.statistics[relation].byte_count, byte_count);
    }

    pub fn byte_count(&self) -> usize {
        self.byte_count
    }
}
