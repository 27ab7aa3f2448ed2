//! Top-k selection in linear time.

use std::cmp::Ordering;

/// Keeps the `k` items that sort first under `compare`, in unspecified order.
///
/// ```
/// let mut items = vec![5, 1, 4, 2];
/// cob_kg::select_top_k_by(&mut items, 2, Ord::cmp);
/// items.sort();
/// assert_eq!(items, [1, 2]);
/// ```
pub fn select_top_k_by<T>(items: &mut Vec<T>, k: usize, compare: impl FnMut(&T, &T) -> Ordering) {
    if k < items.len() {
        items.select_nth_unstable_by(k, compare);
        items.truncate(k);
    }
}

/// Keeps the `k` pairs with the highest scores, in descending order of score. The smaller item wins
/// a tie.
///
/// ```
/// let mut scored = vec![(0.5, 'c'), (0.1, 'a'), (0.9, 'd'), (0.5, 'b')];
/// cob_kg::retain_top_k(&mut scored, 2);
/// assert_eq!(scored, [(0.9, 'd'), (0.5, 'b')]);
/// ```
pub fn retain_top_k<T: Ord>(scored: &mut Vec<(f32, T)>, k: usize) {
    let compare = |a: &(f32, T), b: &(f32, T)| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1));
    select_top_k_by(scored, k, compare);
    scored.sort_unstable_by(compare);
}
