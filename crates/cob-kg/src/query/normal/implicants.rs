//! The prime implicants of a Boolean formula, within a bounded number of steps.

/// The maximum number of variables in a formula.
pub(crate) const MAX_VARIABLES: usize = 64;
/// The steps that all attempts to minimize parts of one query may take together.
const QUERY_STEPS: usize = 2_000_000;
/// The steps that one attempt may take.
const ATTEMPT_STEPS: usize = 500_000;
/// The steps that creating a cube or a tree node counts as. Comparing two cubes is one step.
pub(crate) const ALLOCATION_STEPS: usize = 16;

/// The remaining steps. A function that takes a budget returns `None` when it is exhausted.
pub(crate) struct Budget(usize);

impl Budget {
    pub fn for_query() -> Self {
        Self(QUERY_STEPS)
    }

    pub fn count_steps(&mut self, steps: usize) -> Option<()> {
        self.0 = self.0.saturating_sub(steps);
        (self.0 > 0).then_some(())
    }

    /// Runs `operation` with a part of the budget, so that its failure leaves steps for a fallback.
    pub fn run_attempt<T>(&mut self, operation: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let granted = self.0.min(ATTEMPT_STEPS);
        let mut part = Self(granted);
        let result = operation(&mut part);
        self.0 -= granted - part.0;
        result
    }
}

/// A conjunction of literals. Bit `i` is variable `i`, and bit `64 + i` is its negation.
pub(super) type Cube = u128;

pub(crate) fn make_literal(variable: usize, is_negated: bool) -> Cube {
    1 << (variable + MAX_VARIABLES * usize::from(is_negated))
}

/// Negates each literal of `cube`.
pub(super) fn invert_literals(cube: Cube) -> Cube {
    cube.rotate_left(MAX_VARIABLES as u32)
}

/// Returns each literal of `cube` as a cube.
pub(super) fn split_literals(cube: Cube) -> impl Iterator<Item = Cube> {
    let nonempty = |cube: Cube| (cube != 0).then_some(cube);
    std::iter::successors(nonempty(cube), move |rest| nonempty(rest & (rest - 1)))
        .map(Cube::isolate_lowest_one)
}

/// A Boolean formula in negation normal form. An empty `And` is true, and an empty `Or` false.
pub(crate) enum Formula {
    Literal(Cube),
    And(Vec<Formula>),
    Or(Vec<Formula>),
}

impl Formula {
    pub fn from_cube(cube: Cube) -> Self {
        Self::And(split_literals(cube).map(Self::Literal).collect())
    }

    /// Converts the formula to another tree. `convert_literal` takes a variable and whether it is
    /// negated, and `convert_group` takes the parts of a group and whether it is a union.
    pub fn convert<T>(
        &self,
        convert_literal: &impl Fn(usize, bool) -> T,
        convert_group: &impl Fn(Vec<T>, bool) -> T,
    ) -> T {
        match self {
            Self::Literal(literal) => {
                let bit = literal.trailing_zeros() as usize;
                convert_literal(bit % MAX_VARIABLES, bit >= MAX_VARIABLES)
            }
            Self::And(parts) | Self::Or(parts) => {
                let parts = parts.iter().map(|part| part.convert(convert_literal, convert_group));
                convert_group(parts.collect(), matches!(self, Self::Or(_)))
            }
        }
    }

    /// Returns the sorted prime implicants, given the pairs of literals that cannot both hold.
    /// `conflicts` must include every pair that follows from the others.
    pub fn find_prime_implicants(
        &self,
        conflicts: &[Cube],
        budget: &mut Budget,
    ) -> Option<Vec<Cube>> {
        let mut cubes = self.expand_cubes(budget)?;
        // A conflict never holds, so adding it as a cube changes only which consensus terms exist.
        for &conflict in conflicts {
            insert_cube(&mut cubes, conflict, budget)?;
        }
        add_consensus_terms(&mut cubes, budget)?;

        // Of the remaining cubes, keep the satisfiable ones that imply no other.
        cubes.sort_unstable();
        budget.count_steps(cubes.len() * (conflicts.len() + cubes.len()))?;
        let add_consequences = |&cube: &Cube| {
            let touched = conflicts.iter().filter(|&conflict| conflict & cube != 0);
            touched.fold(cube, |closure, conflict| match conflict & !cube {
                0 => Cube::MAX,
                other => closure | invert_literals(other),
            })
        };
        let closures: Vec<Cube> = cubes.iter().map(add_consequences).collect();
        let is_prime = |&index: &usize| {
            let closure = closures[index];
            let is_weaker = |(other_index, &other): (usize, &Cube)| {
                other & !closure == 0 && (other != closure || other_index < index)
            };
            is_satisfiable(closure) && !closures.iter().enumerate().any(is_weaker)
        };
        Some((0..cubes.len()).filter(is_prime).map(|index| cubes[index]).collect())
    }

    /// Returns the disjunctive normal form, without absorbed cubes.
    fn expand_cubes(&self, budget: &mut Budget) -> Option<Vec<Cube>> {
        match self {
            Self::Literal(literal) => Some(vec![*literal]),
            Self::Or(parts) => parts.iter().try_fold(Vec::new(), |mut cubes, part| {
                for cube in part.expand_cubes(budget)? {
                    insert_cube(&mut cubes, cube, budget)?;
                }
                Some(cubes)
            }),
            Self::And(parts) => parts.iter().try_fold(vec![0], |cubes, part| {
                let mut products = Vec::new();
                for right in part.expand_cubes(budget)? {
                    for left in &cubes {
                        insert_cube(&mut products, left | right, budget)?;
                    }
                }
                Some(products)
            }),
        }
    }
}

fn is_satisfiable(cube: Cube) -> bool {
    cube & invert_literals(cube) == 0
}

/// Adds `cube` to the disjunction `cubes`, and applies absorption.
fn insert_cube(cubes: &mut Vec<Cube>, cube: Cube, budget: &mut Budget) -> Option<()> {
    budget.count_steps(1 + cubes.len())?;
    if is_satisfiable(cube) && cubes.iter().all(|other| other & !cube != 0) {
        cubes.retain(|other| cube & !other != 0);
        cubes.push(cube);
    }
    Some(())
}

/// Tison's method: one round of consensus on each variable yields every prime implicant.
fn add_consensus_terms(cubes: &mut Vec<Cube>, budget: &mut Budget) -> Option<()> {
    let literals = cubes.iter().fold(0, |literals, cube| literals | cube);
    for positive in split_literals(literals & (literals >> MAX_VARIABLES)) {
        let [with_positive, with_negative] = [positive, invert_literals(positive)].map(|literal| {
            let containing = cubes.iter().filter(|&cube| cube & literal != 0);
            containing.map(|cube| cube & !literal).collect::<Vec<_>>()
        });
        for left in &with_positive {
            for right in &with_negative {
                insert_cube(cubes, left | right, budget)?;
            }
        }
    }
    Some(())
}
