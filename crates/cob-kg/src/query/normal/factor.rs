//! From prime implicants to a compact formula.
//!
//! Engines treat the parts of a query as independent, so a repeated atom would count twice. If a
//! function can be written with each variable once, factoring finds that formula.

use super::implicants::{Cube, Formula, split_literals};

/// Returns a formula for the disjunction of `cubes`, none of which absorbs another.
pub(super) fn factor_cubes(cubes: &[Cube]) -> Formula {
    match cubes {
        [] => return Formula::Or(Vec::new()),
        [cube] => return Formula::from_cube(*cube),
        _ => {}
    }
    let literals = cubes.iter().fold(0, |literals, cube| literals | cube);
    let find_cooccurring = |literal: Cube| {
        cubes.iter().filter(|&cube| cube & literal != 0).fold(0, |found, cube| found | cube)
    };

    let branch = find_component(literals.isolate_lowest_one(), find_cooccurring);
    if branch != literals {
        return split_union(cubes, branch);
    }

    // The literals of different factors all occur together in some cube.
    let mut remaining = literals;
    while let Some(literal) = split_literals(remaining).next() {
        let factor = find_component(literal, |literal| literals & !find_cooccurring(literal));
        let [inside, outside] = [factor, !factor].map(|mask| restrict_cubes(cubes, mask));
        if factor != literals && inside.len() * outside.len() == cubes.len() {
            return Formula::And(vec![factor_cubes(&inside), factor_cubes(&outside)]);
        }
        remaining &= !factor;
    }

    let count_cubes = |literal: &Cube| cubes.iter().filter(|&cube| cube & literal != 0).count();
    split_union(cubes, split_literals(literals).max_by_key(count_cubes).unwrap_or(literals))
}

/// Factors the cubes that have one of `literals` separately from the others.
fn split_union(cubes: &[Cube], literals: Cube) -> Formula {
    let (with, without): (Vec<Cube>, Vec<Cube>) =
        cubes.iter().partition(|&cube| cube & literals != 0);
    Formula::Or(vec![factor_cubes(&with), factor_cubes(&without)])
}

/// Returns the literals that are reachable from `start`.
fn find_component(start: Cube, find_neighbors: impl Fn(Cube) -> Cube) -> Cube {
    let mut component = start;
    let mut visited = 0;
    while let Some(literal) = split_literals(component & !visited).next() {
        visited |= literal;
        component |= find_neighbors(literal);
    }
    component
}

/// Returns the distinct parts of `cubes` within `mask`.
fn restrict_cubes(cubes: &[Cube], mask: Cube) -> Vec<Cube> {
    let mut parts: Vec<_> = cubes.iter().map(|cube| cube & mask).collect();
    parts.sort_unstable();
    parts.dedup();
    parts
}
