//! What a training or a save changes in the model that its directory already holds.

use crate::kind::EngineKind;

/// The difference between a saved model and the model that replaces it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Difference {
    /// The number of triples that only the new model has.
    pub added_triple_count: usize,
    /// The number of triples that only the saved model has. A known triple also counts if the new
    /// model has it only in its validation or test split.
    pub removed_triple_count: usize,
    /// The number of entities that stay but lose their display names.
    pub removed_name_count: usize,
    /// The engines that only the saved model has. Derived engines, such as the blend, are not listed.
    pub removed_engines: Vec<EngineKind>,
}

impl Difference {
    /// Lists what is removed, as in `3 triples and the lm engine`, or returns `None` if nothing is.
    pub fn describe_removals(&self) -> Option<String> {
        let counts =
            [(self.removed_triple_count, "triple"), (self.removed_name_count, "display name")];
        let counts = counts
            .into_iter()
            .filter(|&(count, _)| count > 0)
            .map(|(count, noun)| format!("{count} {noun}{}", if count == 1 { "" } else { "s" }));
        let engines = self.removed_engines.iter().map(|kind| format!("the {kind} engine"));
        let mut items: Vec<_> = counts.chain(engines).collect();
        let last = items.pop()?;
        Some(if items.is_empty() { last } else { format!("{} and {last}", items.join(", ")) })
    }
}
