//! RDF literals as constants. Each term of a graph is a distinct constant, so joins use its
//! identity. Ordering comparisons and arithmetic use its value.

use std::borrow::Cow;

use cob_kg::{EntityId, Vocabulary};

use super::query::Query;
use crate::constant::Constant;
use crate::term::Value;

/// Returns the constant of `entity`. Of several literals with one integer value, such as `7` and
/// `"7"^^xsd:int`, only the one that [`Vocabulary::find_integer`] gives is that integer.
pub(super) fn get_entity_constant(vocabulary: &Vocabulary, entity: EntityId) -> Constant {
    match vocabulary.integer_value(entity) {
        Some(integer) if vocabulary.find_integer(integer) == Some(entity) => {
            Constant::Integer(integer)
        }
        _ => Constant::from_entity_key(vocabulary.entity_key(entity)),
    }
}

impl Query<'_> {
    /// Returns the value of `constant`, without quotes, if it is the id of an RDF literal.
    pub fn get_literal_value<'c>(&self, constant: &'c Constant) -> Option<&'c str> {
        let Constant::Symbol(key) = constant else { return None };
        Some(self.program.vocabulary.as_ref()?.decode_literal(key)?.value())
    }

    /// Returns the integer value of a symbol that is a numeric RDF literal.
    #[cold]
    pub(super) fn get_literal_integer(&self, value: Value) -> Option<i64> {
        let vocabulary = self.program.vocabulary.as_ref()?;
        let is_entity = (value as usize) < vocabulary.entity_count();
        is_entity.then(|| vocabulary.integer_value(EntityId(value)))?
    }

    /// Returns the constant by which `value` is ordered.
    pub(super) fn get_ordering_key(&self, value: Value) -> Cow<'_, Constant> {
        let constant = self.get_constant(value);
        match self.get_literal_value(&constant) {
            Some(text) => Cow::Owned(Constant::from_entity_key(text)),
            None => constant,
        }
    }
}
