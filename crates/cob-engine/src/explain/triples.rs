//! Known triples in explanations.

use cob_kg::{Triple, Vocabulary};

use crate::reason::Reason;

pub(super) fn format_atom(
    Triple { head, relation, tail }: Triple,
    vocabulary: &Vocabulary,
) -> String {
    let [from, to] =
        [head, tail].map(|entity| vocabulary.format_name(vocabulary.entity_name(entity)));
    format!("{}({from}, {to})", vocabulary.format_relation(relation))
}

pub(crate) fn describe_edge(triple: Triple, vocabulary: &Vocabulary) -> Reason {
    Reason::Edge {
        head: vocabulary.entity_key(triple.head).into(),
        relation: vocabulary.relation_name(triple.relation).into(),
        tail: vocabulary.entity_value(triple.tail).into(),
        text: format_atom(triple, vocabulary),
    }
}
