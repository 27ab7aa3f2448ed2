//! Explanations from the link engine's chains of known and predicted triples.

use cob_kg::{Query, Triple, Vocabulary};
use cob_link::{EdgeEvidence, LinkEngine, Support};

use super::triples::{describe_edge, format_atom};
use crate::error::Result;
use crate::reason::{Evidence, Reason};
use crate::reply::Reply;

/// Explains the predicted answers of `reply`, and its known answers that score below 1. Their box
/// distances are kept.
pub(crate) fn explain_with_links(
    link: &LinkEngine,
    query: &Query,
    vocabulary: &Vocabulary,
    reply: &mut Reply,
) -> Result<()> {
    let uncertain = reply.known.iter_mut().filter(|answer| answer.score < 1.0);
    let answers: Vec<_> = uncertain.chain(&mut reply.predicted).collect();
    let ids: Vec<_> = answers.iter().map(|answer| answer.id).collect();
    for (answer, chain) in answers.into_iter().zip(link.explain(query, &ids)?) {
        let mut reasons = describe_chain(chain, vocabulary);
        let previous = answer.because.take().into_iter().flatten();
        reasons.extend(previous.filter(|reason| matches!(reason, Reason::Box { .. })));
        answer.because = Some(reasons);
    }
    Ok(())
}

fn describe_chain(chain: Vec<Support>, vocabulary: &Vocabulary) -> Vec<Reason> {
    let describe_step = |support| match support {
        Support::Known(triple) => describe_edge(triple, vocabulary),
        Support::Predicted { triple, probability, grounds } => Reason::Predicted {
            head: vocabulary.entity_key(triple.head).into(),
            relation: vocabulary.relation_name(triple.relation).into(),
            tail: vocabulary.entity_value(triple.tail).into(),
            text: format_atom(triple, vocabulary),
            probability,
            evidence: grounds
                .into_iter()
                .map(|ground| describe_evidence(ground, vocabulary))
                .collect(),
        },
        Support::Negation { entity, probability, chain } => Reason::Negation {
            entity: vocabulary.entity_value(entity).into(),
            text: format!(
                "the negated part does not hold for {}",
                vocabulary.format_name(vocabulary.entity_name(entity))
            ),
            probability,
            unless: describe_chain(chain, vocabulary),
        },
    };
    chain.into_iter().map(describe_step).collect()
}

fn describe_evidence(ground: EdgeEvidence, vocabulary: &Vocabulary) -> Evidence {
    let format_atoms =
        |facts: &[Triple]| facts.iter().map(|&fact| format_atom(fact, vocabulary)).collect();
    match ground {
        EdgeEvidence::Rule { rule, facts } => Evidence::Rule {
            text: rule.to_text(vocabulary),
            confidence: rule.confidence(),
            facts: format_atoms(&facts),
        },
        EdgeEvidence::ConstantRule(rule) => Evidence::Rule {
            text: rule.to_text(vocabulary),
            confidence: rule.confidence(),
            facts: format_atoms(&[rule.fact]),
        },
        EdgeEvidence::Similar { entity, others } => {
            let (others, facts): (Vec<_>, Vec<_>) = others.into_iter().unzip();
            let entities =
                others.into_iter().map(|other| vocabulary.entity_name(other).into()).collect();
            Evidence::Similar {
                like: vocabulary.entity_name(entity).into(),
                entities,
                facts: format_atoms(&facts),
            }
        }
    }
}
