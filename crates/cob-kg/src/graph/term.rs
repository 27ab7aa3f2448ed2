//! The lossless encoding of RDF terms as entity keys.
//!
//! | Term | Key |
//! |---|---|
//! | IRI | See [`iri::encode_key`] |
//! | Blank node | `_:label`, or `_:[1]` for an anonymous one |
//! | `xsd:integer` in canonical form that fits 64 bits | Its digits, so that Datalog reads an integer |
//! | Any other literal | `"value"`, `"value"@language` or `"value"^^<datatype>`, with the value unescaped |

use std::borrow::Cow;

use oxrdf::vocab::xsd;
use oxrdf::{BlankNode, BlankNodeRef, LiteralRef, NamedNode, NamedNodeRef, Term, TermRef};

use super::iri::{self, is_canonical_integer};
use super::unicode::normalize_nfc;

/// Set in the numeric id of each anonymous blank node that [`decode_term`] returns.
const ANONYMOUS_BIT: u128 = 1 << 127;

/// Returns the numeric id of a blank node whose label a parser generated at random.
pub(crate) fn get_generated_id(node: BlankNodeRef) -> Option<u128> {
    node.unique_id().filter(|id| id >> 64 != 0)
}

/// Returns the key of the anonymous blank node with this ordinal.
pub(crate) fn encode_anonymous(ordinal: u128) -> String {
    format!("_:[{ordinal}]")
}

/// Returns the key of `term`, in Unicode normalization form C.
pub(crate) fn encode_term(term: TermRef<'_>) -> Cow<'_, str> {
    normalize_nfc(match term {
        TermRef::NamedNode(node) => iri::encode_key(node.as_str()),
        TermRef::BlankNode(node) => match get_generated_id(node) {
            Some(id) => encode_anonymous(id ^ ANONYMOUS_BIT).into(),
            None => node.to_string().into(),
        },
        TermRef::Literal(literal) => {
            let value = literal.value();
            match literal.language() {
                Some(language) => format!("\"{value}\"@{language}").into(),
                None if literal.datatype() == xsd::STRING => format!("\"{value}\"").into(),
                None if literal.datatype() == xsd::INTEGER && is_canonical_integer(value) => {
                    value.into()
                }
                None => format!("\"{value}\"^^{}", literal.datatype()).into(),
            }
        }
    })
}

/// Returns the literal that `key` encodes, or `None` for an IRI or a blank node.
pub(crate) fn decode_literal(key: &str) -> Option<LiteralRef<'_>> {
    let Some(quoted) = key.strip_prefix('"') else {
        return is_canonical_integer(key).then(|| LiteralRef::new_typed_literal(key, xsd::INTEGER));
    };
    // Neither a language tag nor an IRI contains a quote, so the last one ends the value.
    let (value, suffix) = quoted.rsplit_once('"')?;
    if suffix.is_empty() {
        Some(LiteralRef::new_simple_literal(value))
    } else if let Some(language) = suffix.strip_prefix('@') {
        Some(LiteralRef::new_language_tagged_literal_unchecked(value, language))
    } else {
        let datatype = suffix.strip_circumfix("^^<", '>')?;
        Some(LiteralRef::new_typed_literal(value, NamedNodeRef::new_unchecked(datatype)))
    }
}

/// The inverse of [`encode_term`].
pub(crate) fn decode_term(key: &str) -> Term {
    if let Some(literal) = decode_literal(key) {
        return literal.into_owned().into();
    }
    let Some(label) = key.strip_prefix("_:") else {
        return NamedNode::new_unchecked(iri::decode_key(key)).into();
    };
    match label.strip_circumfix('[', ']').and_then(|digits| digits.parse::<u128>().ok()) {
        Some(ordinal) => BlankNode::new_from_unique_id(ordinal ^ ANONYMOUS_BIT).into(),
        None => BlankNode::new_unchecked(label).into(),
    }
}

/// Returns what distinguishes literals that have the same value: the language, or else the
/// datatype.
pub(crate) fn get_literal_type(literal: LiteralRef<'_>) -> &str {
    literal.language().unwrap_or_else(|| literal.datatype().as_str())
}
