//! The result of a query.

use cob_kg::{EntityId, LiteralType, Vocabulary};
use serde::Serialize;

use crate::kind::EngineKind;
use crate::reason::{Reason, StepBox};

/// The answers to a query.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Reply {
    /// The query as it was asked.
    pub query: String,
    /// The engine that predicted.
    pub engine: EngineKind,
    /// The answer variables, if there are several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub variables: Vec<String>,
    /// Every answer that the graph proves, best first.
    pub known: Vec<Answer>,
    /// The highest-scoring other entities, best first.
    pub predicted: Vec<Answer>,
    /// The chain of boxes, if an engine with boxes explained the reply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steps: Option<Vec<StepBox>>,
    /// The prompt, if the language model explained the reply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
}

impl Reply {
    /// Removes the predicted answers that score less than `min_score`.
    pub fn cut(mut self, min_score: f64) -> Self {
        self.predicted.retain(|answer| answer.score >= min_score);
        self
    }
}

/// A known or predicted answer to a query.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Answer {
    /// Its id in the model. A term that only labels have is in [`Vocabulary::with_labels`] alone.
    #[serde(skip)]
    pub id: EntityId,
    /// Its id in the graph's file, or the value of an RDF literal.
    pub entity: String,
    /// Its display name.
    pub name: String,
    /// Its datatype and language, if it is an RDF literal.
    #[serde(flatten)]
    pub literal: Option<LiteralType>,
    /// From 0 to 1. For the link engine and the blend it is a probability; for the others it only
    /// orders the answers. A known answer scores 1 unless it rests on a negation, which
    /// is discounted by [`Propagation::doubt`](cob_link::Propagation::doubt).
    pub score: f64,
    /// The value of each of [`Reply::variables`]. The fields above are those of the first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub bindings: Vec<Binding>,
    /// The explanation, if one was requested.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub because: Option<Vec<Reason>>,
}

/// The value of one of several answer variables.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Binding {
    /// Its id in the model. A term that only labels have is in [`Vocabulary::with_labels`] alone.
    #[serde(skip)]
    pub id: EntityId,
    /// Its id in the graph's file, or the value of an RDF literal.
    pub entity: String,
    /// Its display name.
    pub name: String,
    /// Its datatype and language, if it is an RDF literal.
    #[serde(flatten)]
    pub literal: Option<LiteralType>,
}

impl Answer {
    pub(crate) fn new(id: EntityId, score: f64, vocabulary: &Vocabulary) -> Self {
        let Binding { id, entity, name, literal } = Binding::new(id, vocabulary);
        Self { id, entity, name, literal, score, bindings: Vec::new(), because: None }
    }
}

impl Binding {
    pub(crate) fn new(id: EntityId, vocabulary: &Vocabulary) -> Self {
        let vocabulary = if id.index() < vocabulary.entity_count() {
            vocabulary
        } else {
            vocabulary.with_labels()
        };
        Self {
            id,
            entity: vocabulary.entity_value(id).into(),
            name: vocabulary.entity_name(id).into(),
            literal: vocabulary.entity_literal(id).map(Into::into),
        }
    }
}
