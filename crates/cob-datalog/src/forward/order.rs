//! Greedy join ordering.

use crate::rule::{Atom, Literal};

/// Returns the positions of the literals of `body` in join order, starting with `first` if it is
/// given. Tests come as early as possible. Atoms with a bound variable or a constant come next, by
/// ascending `estimate_fan_out` for the variables bound at that point.
///
/// `is_ready` returns whether a literal can come next, given the bound variables and the order so
/// far.
pub(super) fn order_literals(
    body: &[Literal],
    first: Option<usize>,
    mut bound: Vec<bool>,
    mut estimate_fan_out: impl FnMut(&Atom, &[bool]) -> f32,
    is_ready: impl Fn(&Literal, &[bool], &[usize]) -> bool,
) -> Vec<usize> {
    let mut pending: Vec<_> = (0..body.len()).collect();
    let mut order = Vec::with_capacity(body.len());
    loop {
        let mut cost = |literal: &Literal| match literal {
            Literal::Compare(..) => (0, 0.0),
            Literal::Not(_) => (2, 0.0),
            // After the tests, which may guard it.
            Literal::Compute(_) => (2, 1.0),
            Literal::Atom(atom) => {
                let free_count = atom.terms.iter().filter(|term| !term.is_bound(&bound)).count();
                let priority = match free_count {
                    0 => 1,
                    _ if free_count < atom.terms.len() => 3,
                    _ => 4,
                };
                (priority, if pending.len() > 1 { estimate_fan_out(atom, &bound) } else { 0.0 })
            }
        };
        let ready = pending.iter().filter(|&&position| is_ready(&body[position], &bound, &order));
        let best = || {
            let costs = ready.map(|&position| (cost(&body[position]), position));
            costs
                .min_by(|(a, _), (b, _)| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)))
                .map(|(_, position)| position)
        };
        // A safe body always has a literal that is ready.
        let Some(next) = first.filter(|_| order.is_empty()).or_else(best) else { return order };
        pending.retain(|&position| position != next);
        body[next].for_each_variable(|variable| bound[variable] = true);
        order.push(next);
    }
}

/// Returns the work of [`order_literals`], in the units of a [`Budget`](crate::limits::Budget).
pub(super) fn estimate_ordering_work(body: &[Literal]) -> usize {
    body.len() * body.len()
}
