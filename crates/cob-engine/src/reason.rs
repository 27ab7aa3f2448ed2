//! The data of an explanation.

use serde::Serialize;

/// One step of an answer's explanation.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
#[non_exhaustive]
pub enum Reason {
    /// A triple of the graph that is part of the answer's proof, or of the best path to it.
    Edge {
        /// The head's id in the graph's file.
        head: String,
        /// The relation's name.
        relation: String,
        /// The tail's id in the graph's file.
        tail: String,
        /// The triple as an atom, with display names.
        text: String,
    },
    /// A triple that the graph may be missing, on the best path to the answer.
    #[non_exhaustive]
    Predicted {
        /// The head's id in the graph's file.
        head: String,
        /// The relation's name.
        relation: String,
        /// The tail's id in the graph's file.
        tail: String,
        /// The triple as an atom, with display names.
        text: String,
        /// The probability that it is missing.
        probability: f32,
        /// The evidence for it.
        evidence: Vec<Evidence>,
    },
    /// A negated part of the query, which missing triples could make true.
    #[non_exhaustive]
    Negation {
        /// The id of the entity that the part must not hold for.
        entity: String,
        /// A sentence that states the condition.
        text: String,
        /// The probability that the negated part holds.
        probability: f32,
        /// The most probable chain of triples that would satisfy it, unless that is very improbable.
        unless: Vec<Reason>,
    },
    /// The answer's position relative to the nearest box of the query's last step.
    Box {
        /// The index of that box in [`Reply::steps`](crate::Reply::steps).
        index: usize,
        /// The distance that scores the answer.
        distance: f32,
        /// The part of it that is outside the box.
        outside: f32,
    },
}

/// The evidence for a predicted edge.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
#[non_exhaustive]
pub enum Evidence {
    /// A mined rule, with or without constants.
    #[non_exhaustive]
    Rule {
        /// The rule in Datalog.
        text: String,
        /// The fraction of the body's matches in the graph for which the head holds.
        confidence: f32,
        /// The known triples that match its body here, as atoms.
        facts: Vec<String>,
    },
    /// Entities similar to one endpoint of the edge have the same edge.
    #[non_exhaustive]
    Similar {
        /// The display name of that endpoint.
        like: String,
        /// The display names of the similar entities, most similar first.
        entities: Vec<String>,
        /// Their known triples, as atoms.
        facts: Vec<String>,
    },
}

/// A box of the chain.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct StepBox {
    /// The step's number, from 1. A step at or after a union has a box for each branch.
    pub step: usize,
    /// The step, with its result written as `?`. Earlier steps are `S1`, `S2` and so on.
    pub text: String,
    /// The box's mean offset.
    pub size: f32,
    /// The entities nearest to the box.
    pub nearest: Vec<Neighbour>,
}

/// An entity near a box.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Neighbour {
    /// Its id in the graph's file.
    pub entity: String,
    /// Its display name.
    pub name: String,
    /// Its distance to the box.
    pub distance: f32,
}
