//! Errors for unknown and ambiguous names, with suggestions.

use std::borrow::Cow;

/// A name that does not identify exactly one entity or relation.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum NameError {
    /// No entity or relation has this name.
    #[error("unknown {kind} {name:?}{}", format_suggestions(nearest))]
    Unknown {
        /// `entity` or `relation`.
        kind: &'static str,
        /// The name as given.
        name: String,
        /// The most similar names, best first.
        nearest: Vec<String>,
    },
    /// Several entities have this display name, or the IRIs of several entities or relations end
    /// in it.
    #[error("{name:?} is ambiguous; use one of these {} ids: {}", keys.len(), format_names(keys))]
    Ambiguous {
        /// The name as given.
        name: String,
        /// The keys of the candidates.
        keys: Vec<String>,
    },
}

fn format_suggestions(nearest: &[String]) -> String {
    match nearest {
        [] => String::new(),
        [name] => format!("; did you mean {name:?}?"),
        _ => format!("; the nearest are {}", format_names(nearest)),
    }
}

fn format_names(names: &[String]) -> String {
    const MAX_LISTED_NAMES: usize = 20;
    let mut shown: Vec<_> =
        names.iter().take(MAX_LISTED_NAMES).map(|name| format!("{name:?}")).collect();
    if names.len() > MAX_LISTED_NAMES {
        shown.push(format!("and {} more", names.len() - MAX_LISTED_NAMES));
    }
    shown.join(", ")
}

/// Returns the error for a `name` that is not in `known`, with up to three similar names.
pub(super) fn report_unknown_name<'a>(
    kind: &'static str,
    name: &str,
    known: impl Iterator<Item = Cow<'a, str>>,
) -> NameError {
    // The cost of comparing two names is the product of their lengths.
    let normalize = |text: &str| text.chars().take(200).collect::<String>().to_lowercase();
    let target = normalize(name);
    let similarity = |candidate: &str| {
        let candidate = normalize(candidate);
        let shorter = target.len().min(candidate.len());
        let length_ratio = shorter as f64 / target.len().max(candidate.len()) as f64;
        if target.len() >= 3 && candidate.contains(&target) {
            0.6 + 0.4 * length_ratio
        } else if length_ratio < 0.4 {
            0.0
        } else {
            strsim::normalized_damerau_levenshtein(&target, &candidate)
        }
    };
    let mut similar: Vec<_> = known
        .map(|candidate| (similarity(&candidate), candidate))
        .filter(|&(score, _)| score >= 0.4)
        .collect();
    similar.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
    similar.dedup();
    let min_score = similar.first().map_or(0.0, |best| best.0 - 0.1);
    let nearest = similar.iter().take(3).filter(|(score, _)| *score >= min_score);
    NameError::Unknown {
        kind,
        name: name.chars().take(200).collect(),
        nearest: nearest.map(|(_, name)| name.to_string()).collect(),
    }
}
