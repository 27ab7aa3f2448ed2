//! The 14 query shapes of the BetaE benchmark.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use super::tree::Query;
use crate::graph::ids::{EntityId, Hop};

/// The structure of a query without its ids. In the names, `p` is a projection, `i` an
/// intersection, `u` a union and `n` a negation.
///
/// ```
/// use cob_kg::{EntityId, Hop, Query, Shape};
///
/// let hop = Hop::from_index(0);
/// let query = Query::Entity(EntityId(0)).project(hop).project(hop);
/// assert_eq!(Shape::of(&query), "2p".parse().ok());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Shape {
    /// One hop.
    P1,
    /// A path of two hops.
    P2,
    /// A path of three hops.
    P3,
    /// The intersection of two single hops.
    I2,
    /// The intersection of three single hops.
    I3,
    /// The intersection of a `2p` and a `1p`.
    Pi,
    /// A hop from a `2i`.
    Ip,
    /// The union of two single hops.
    U2,
    /// A hop from a `2u`.
    Up,
    /// The intersection of a `1p` and a negated `1p`.
    In2,
    /// The intersection of a `2i` and a negated `1p`.
    In3,
    /// A hop from a `2in`.
    Inp,
    /// The intersection of a `2p` and a negated `1p`.
    Pin,
    /// The intersection of a `1p` and a negated `2p`.
    Pni,
}

const NAMES: [&str; 14] =
    ["1p", "2p", "3p", "2i", "3i", "pi", "ip", "2u", "up", "2in", "3in", "inp", "pin", "pni"];

/// Each shape as a query whose ids are all zero.
static TEMPLATES: LazyLock<[Query; 14]> = LazyLock::new(|| {
    let hop = |from: Query| from.project(Hop::from_index(0));
    let not = |inner| Query::Not(Box::new(inner));
    let p1 = || hop(Query::Entity(EntityId(0)));
    Shape::ALL.map(|shape| match shape {
        Shape::P1 => p1(),
        Shape::P2 => hop(p1()),
        Shape::P3 => hop(hop(p1())),
        Shape::I2 => Query::And(vec![p1(), p1()]),
        Shape::I3 => Query::And(vec![p1(), p1(), p1()]),
        Shape::Pi => Query::And(vec![hop(p1()), p1()]),
        Shape::Ip => hop(Query::And(vec![p1(), p1()])),
        Shape::U2 => Query::Or(vec![p1(), p1()]),
        Shape::Up => hop(Query::Or(vec![p1(), p1()])),
        Shape::In2 => Query::And(vec![p1(), not(p1())]),
        Shape::In3 => Query::And(vec![p1(), p1(), not(p1())]),
        Shape::Inp => hop(Query::And(vec![p1(), not(p1())])),
        Shape::Pin => Query::And(vec![hop(p1()), not(p1())]),
        Shape::Pni => Query::And(vec![not(hop(p1())), p1()]),
    })
});

/// The error for a string that is not the name of a [`Shape`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown shape {:?}; the shapes are {}", .0, NAMES.join(", "))]
pub struct UnknownShape(String);

impl Shape {
    /// Every shape, in the order of reports.
    pub const ALL: [Self; 14] = {
        use Shape::*;
        [P1, P2, P3, I2, I3, Pi, Ip, U2, Up, In2, In3, Inp, Pin, Pni]
    };
    /// The shapes without negation.
    pub const POSITIVE: [Self; 9] = *Self::ALL.first_chunk().expect("there are 14 shapes");
    /// The shapes that boxes are trained on.
    pub const TRAINING: [Self; 5] = *Self::ALL.first_chunk().expect("there are 14 shapes");

    /// Whether the shape has a negation.
    pub fn has_negation(self) -> bool {
        self.template().has_negation()
    }

    /// Returns the shape of `query`, ignoring the order of its branches.
    pub fn of(query: &Query) -> Option<Self> {
        Self::ALL.into_iter().find(|shape| has_same_structure(shape.template(), query))
    }

    /// The name of the shape of `query`, or `other`.
    pub fn get_shape_name(query: &Query) -> &'static str {
        Self::of(query).map_or("other", |shape| NAMES[shape as usize])
    }

    pub(crate) fn template(self) -> &'static Query {
        &TEMPLATES[self as usize]
    }
}

/// Returns true if the trees are equal except for their ids and the order of their branches.
fn has_same_structure(template: &Query, query: &Query) -> bool {
    let expected = template.children();
    let actual = query.children();
    let count = |part, parts: &[Query]| {
        parts.iter().filter(|other| has_same_structure(part, other)).count()
    };
    std::mem::discriminant(template) == std::mem::discriminant(query)
        && expected.len() == actual.len()
        && match (expected, actual) {
            ([expected], [actual]) => has_same_structure(expected, actual),
            _ => expected.iter().all(|part| count(part, expected) == count(part, actual)),
        }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(NAMES[*self as usize])
    }
}

impl FromStr for Shape {
    type Err = UnknownShape;

    fn from_str(name: &str) -> Result<Self, UnknownShape> {
        let index = NAMES.iter().position(|known| known.eq_ignore_ascii_case(name.trim()));
        index.map(|index| Self::ALL[index]).ok_or_else(|| UnknownShape(name.into()))
    }
}
