//! A query as a sequence of operations, each of which uses the results of earlier ones.

use super::tree::Query;
use crate::graph::ids::{EntityId, Hop};

/// An operand of a [`Step`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    /// An anchor.
    Entity(EntityId),
    /// Every entity.
    Any,
    /// The result of the earlier step with this index.
    Step(usize),
}

/// One operation of a query.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// The projection of the operand by the hop.
    Project(Hop, Operand),
    /// The intersection.
    And(Vec<Operand>),
    /// The union.
    Or(Vec<Operand>),
    /// The complement.
    Not(Operand),
}

impl Query {
    /// Returns the operations in post-order, so the last one gives the answers. A leaf is not a
    /// step, so a query that is only a leaf gives an `And` of that one operand.
    ///
    /// ```
    /// use cob_kg::{EntityId, Hop, Operand, Query, Step};
    ///
    /// let hop = Hop::from_index(0);
    /// let steps = Query::Entity(EntityId(7)).project(hop).project(hop).steps();
    /// let first = Step::Project(hop, Operand::Entity(EntityId(7)));
    /// assert_eq!(steps, [first, Step::Project(hop, Operand::Step(0))]);
    /// ```
    pub fn steps(&self) -> Vec<Step> {
        let mut steps = Vec::new();
        let answer = self.push_steps(&mut steps);
        if steps.is_empty() {
            steps.push(Step::And(vec![answer]));
        }
        steps
    }

    /// The query that each of the [`steps`](Self::steps) answers.
    pub fn sub_queries(&self) -> Vec<&Self> {
        let steps = self.children().iter().filter(|child| !child.children().is_empty());
        steps.flat_map(Self::sub_queries).chain([self]).collect()
    }

    fn push_steps(&self, steps: &mut Vec<Step>) -> Operand {
        let step = match self {
            Self::Entity(entity) => return Operand::Entity(*entity),
            Self::Any => return Operand::Any,
            Self::Project(hop, from) => Step::Project(*hop, from.push_steps(steps)),
            Self::And(parts) => Step::And(parts.iter().map(|q| q.push_steps(steps)).collect()),
            Self::Or(parts) => Step::Or(parts.iter().map(|q| q.push_steps(steps)).collect()),
            Self::Not(inner) => Step::Not(inner.push_steps(steps)),
        };
        steps.push(step);
        Operand::Step(steps.len() - 1)
    }
}
