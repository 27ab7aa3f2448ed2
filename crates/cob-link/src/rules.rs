//! Horn rules, with the counts that determine their confidence.

use cob_kg::syntax::quote_name;
use cob_kg::{EntityId, Hop, Triple, Vocabulary};

/// A pseudocount that is added to a rule's matches, so that a rule with few has a low confidence.
pub(crate) const CONFIDENCE_SMOOTHING: f32 = 5.0;

/// A mined rule: `head(X, Y) :- first(X, Y)`, or `head(X, Y) :- first(X, Z), second(Z, Y)`.
///
/// ```
#[doc = include_str!("doctest_setup.txt")]
/// # let model = train_model()?;
/// let rule = model.rules()[0];
/// assert_eq!(rule.to_text(vocabulary), "married(X, Y) :- married(Y, X).");
/// assert_eq!(rule.confidence(), rule.support as f32 / (rule.matches + 5) as f32);
/// # Ok::<(), LinkError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Rule {
    /// The hop that the rule predicts, from X to Y.
    pub head: Hop,
    /// The body's first hop, from X.
    pub first: Hop,
    /// The body's second hop, to Y, if it has two atoms.
    pub second: Option<Hop>,
    /// The number of pairs (X, Y) for which both the body and the head hold.
    pub support: u32,
    /// The number of pairs for which the body holds.
    pub matches: u32,
    /// The number of matches whose X has at least one edge of `head`.
    pub pca_matches: u32,
}

impl Rule {
    /// Returns the smoothed fraction of matches in which the head holds: `support / (matches + 5)`.
    pub fn confidence(&self) -> f32 {
        compute_confidence(self.support, self.matches)
    }

    /// Returns the confidence under the partial completeness assumption (PCA):
    /// `support / (pca_matches + 5)`.
    pub fn pca_confidence(&self) -> f32 {
        compute_confidence(self.support, self.pca_matches)
    }

    /// Formats the rule as a Datalog clause.
    ///
    /// # Panics
    /// Panics if `vocabulary` does not contain a relation of the rule.
    pub fn to_text(&self, vocabulary: &Vocabulary) -> String {
        let atom = |hop, from, to| format_atom(hop, from, to, vocabulary);
        let mut body = match self.second {
            None => atom(self.first, "X", "Y"),
            Some(second) => format!("{}, {}", atom(self.first, "X", "Z"), atom(second, "Z", "Y")),
        };
        // Rules are mined on distinct X and Y. Only a symmetry derives nothing new if they are equal.
        if self.second.is_some() || self.first != self.head.inverse() {
            body += ", X != Y";
        }
        format!("{} :- {body}.", atom(self.head, "X", "Y"))
    }
}

/// A rule with constants, such as `genre(X, horror) :- directed(craven, X)`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct ConstantRule {
    /// The predicted hop from X, and the constant that it reaches.
    pub head: (Hop, EntityId),
    /// The known hop from X, and the constant that it reaches.
    pub body: (Hop, EntityId),
    /// The number of entities for which both the body and the head hold.
    pub support: u32,
    /// The number of entities for which the body holds.
    pub matches: u32,
    /// The known triple that matches the body for the explained edge.
    pub fact: Triple,
}

impl ConstantRule {
    /// Returns the smoothed fraction of matches in which the head holds: `support / (matches + 5)`.
    pub fn confidence(&self) -> f32 {
        compute_confidence(self.support, self.matches)
    }

    /// Formats the rule as a Datalog clause, with the entities' display names.
    ///
    /// # Panics
    /// Panics if `vocabulary` does not contain an entity or a relation of the rule.
    pub fn to_text(&self, vocabulary: &Vocabulary) -> String {
        let [head, body] = [self.head, self.body].map(|(hop, constant)| {
            format_atom(hop, "X", &quote_name(vocabulary.entity_name(constant)), vocabulary)
        });
        format!("{head} :- {body}.")
    }
}

#[inline]
fn compute_confidence(support: u32, matches: u32) -> f32 {
    support as f32 / (matches as f32 + CONFIDENCE_SMOOTHING)
}

/// Formats the atom in which `hop` leads from the term `from` to the term `to`.
fn format_atom(hop: Hop, from: &str, to: &str, vocabulary: &Vocabulary) -> String {
    let (head, tail) = if hop.is_backward() { (to, from) } else { (from, to) };
    format!("{}({head}, {tail})", vocabulary.format_relation(hop.relation()))
}

/// Returns the rules whose `key` equals `hop`. `rules` must be sorted by `key`.
#[inline]
pub(crate) fn find_rules_by_key(rules: &[Rule], key: impl Fn(&Rule) -> Hop, hop: Hop) -> &[Rule] {
    let rules = &rules[rules.partition_point(|rule| key(rule) < hop)..];
    &rules[..rules.partition_point(|rule| key(rule) == hop)]
}
