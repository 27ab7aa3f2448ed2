//! Disjunctive normal form.

use super::tree::{Query, Unsupported};
use crate::limits;

impl Query {
    /// Returns the disjunctive normal form: queries without unions, whose union is this query. A
    /// negated union becomes an intersection of negations.
    ///
    /// ```
    /// use cob_kg::{EntityId, Hop, Query};
    ///
    /// let [a, b] = [0, 1].map(|id| Query::Entity(EntityId(id)));
    /// let hop = Hop::from_index(0);
    /// let query = Query::Or(vec![a.clone(), b.clone()]).project(hop);
    /// assert_eq!(query.to_dnf()?, [a.project(hop), b.project(hop)]);
    /// # Ok::<(), cob_kg::Unsupported>(())
    /// ```
    ///
    /// # Errors
    /// Returns an error, before building anything, if the result would exceed
    /// [`limits::DNF_BRANCHES`] or [`limits::DNF_NODES`].
    pub fn to_dnf(&self) -> Result<Vec<Self>, Unsupported> {
        self.measure_dnf()?;
        Ok(self.expand_branches())
    }

    /// Returns the number of branches of the normal form, and their total number of nodes.
    fn measure_dnf(&self) -> Result<(usize, usize), Unsupported> {
        let check_size = |branches, nodes| {
            if branches > limits::DNF_BRANCHES {
                Err(Unsupported::TooManyBranches { limit: limits::DNF_BRANCHES })
            } else if nodes > limits::DNF_NODES {
                Err(Unsupported::TooLarge { limit: limits::DNF_NODES })
            } else {
                Ok((branches, nodes))
            }
        };
        let start = if matches!(self, Self::Or(_)) { (0, 0) } else { (1, 1) };
        self.children().iter().try_fold(start, |(branches, nodes), child| {
            let (child_branches, child_nodes) = child.measure_dnf()?;
            match self {
                Self::Or(_) => check_size(branches + child_branches, nodes + child_nodes),
                Self::Not(_) => check_size(1, nodes + child_branches + child_nodes),
                _ => check_size(
                    branches * child_branches,
                    nodes * child_branches + child_nodes * branches,
                ),
            }
        })
    }

    fn expand_branches(&self) -> Vec<Self> {
        match self {
            Self::Entity(_) | Self::Any => vec![self.clone()],
            Self::Project(hop, from) => {
                from.expand_branches().into_iter().map(|branch| branch.project(*hop)).collect()
            }
            Self::Or(parts) => parts.iter().flat_map(Self::expand_branches).collect(),
            Self::Not(inner) => {
                let negated =
                    inner.expand_branches().into_iter().map(|branch| Self::Not(Box::new(branch)));
                vec![Self::and(negated)]
            }
            Self::And(parts) => {
                let choices: Vec<_> = parts.iter().map(Self::expand_branches).collect();
                let count: usize = choices.iter().map(Vec::len).product();
                // A branch's index, in mixed radix, picks one choice for each part.
                let branch = |index: usize| {
                    let mut stride = count;
                    let picks = choices.iter().map(|choice| {
                        stride /= choice.len();
                        choice[index / stride % choice.len()].clone()
                    });
                    Self::And(picks.collect())
                };
                (0..count).map(branch).collect()
            }
        }
    }
}
