//! Progress reports of an evaluation.

/// The progress of one pass over the queries. The first report of a pass has a `completed_count` of
/// 0, and the last has `query_count`.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// The name of the engine or variant that is being evaluated.
    pub label: &'a str,
    /// The number of queries that have been scored or skipped.
    pub completed_count: usize,
    /// The number of queries in the pass.
    pub query_count: usize,
}

/// Runs `pass`, and forwards the counts that it reports to `on_progress`.
pub(crate) fn track_progress<T>(
    label: &str,
    query_count: usize,
    on_progress: &mut dyn FnMut(Progress),
    pass: impl FnOnce(&mut dyn FnMut(usize)) -> T,
) -> T {
    let mut report =
        |completed_count| on_progress(Progress { label, completed_count, query_count });
    report(0);
    let result = pass(&mut report);
    report(query_count);
    result
}
