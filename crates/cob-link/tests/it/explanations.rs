//! Mined rules and explanations.

use std::collections::BTreeSet;

use cob_kg::{Engine, EntityId, Protocol, Shape, Split, Triple, logit_to_probability};
use cob_link::{EdgeEvidence, Rule, Support};

use crate::common::{COUNTRIES, GRAPH, MODEL, create_engine, parse_query};

#[test]
fn mined_rule_counts_match_a_naive_join() {
    assert!(MODEL.rules().len() > 50);
    for rule @ &Rule { head, first, second, .. } in MODEL.rules() {
        // Mining samples the intermediate entities if there are more than 64.
        if second.is_some() && GRAPH.rows(first).any(|(_, middles)| middles.len() > 64) {
            continue;
        }
        let mut pairs = BTreeSet::new();
        for (x, middles) in GRAPH.rows(first) {
            for &z in middles {
                let ends = second.map_or(vec![z], |second| GRAPH.neighbours(z, second).to_vec());
                pairs.extend(ends.into_iter().filter(|&y| y != x).map(|y| (x, y)));
            }
        }
        let support = pairs.iter().filter(|&&(x, y)| GRAPH.contains(head.triple(x, y))).count();
        let pca_matches =
            pairs.iter().filter(|&&(x, _)| !GRAPH.neighbours(x, head).is_empty()).count();
        let actual = [rule.support, rule.matches, rule.pca_matches].map(|count| count as usize);
        assert_eq!(actual, [support, pairs.len(), pca_matches], "{rule:?}");
    }
}

#[test]
fn a_symmetry_is_mined_and_explains_the_edge_that_it_predicts() {
    let vocabulary = COUNTRIES.vocabulary();
    let andorra = vocabulary.entity("andorra").unwrap();
    let chain = create_engine()
        .explain(&parse_query("answer(X) :- borders(spain, X)."), &[andorra])
        .unwrap();
    let [Support::Predicted { triple, probability, grounds }] = &chain[0][..] else { panic!() };
    let EdgeEvidence::Rule { rule, facts } = &grounds[0] else { panic!("{grounds:?}") };
    assert_eq!(rule.to_text(vocabulary), "borders(X, Y) :- borders(Y, X).");
    assert_eq!(facts[..], [Triple { head: triple.tail, tail: triple.head, ..*triple }]);
    assert!(
        (probability - create_engine().predict_probability(*triple).unwrap()).abs() < 1e-5
            && *probability > 0.5
    );
}

/// Checks each step of `chain` against the graph, appends its edges to `edges`, and returns the
/// product of the probabilities.
fn check_chain(chain: &[Support], edges: &mut Vec<Triple>) -> f64 {
    let check_step = |support: &Support| match support {
        Support::Known(triple) => {
            assert!(GRAPH.contains(*triple));
            edges.push(*triple);
            1.0
        }
        Support::Predicted { triple, probability, grounds } => {
            assert!(!GRAPH.contains(*triple) && (0.0..1.0).contains(probability));
            let facts = grounds.iter().flat_map(|ground| match ground {
                EdgeEvidence::Rule { facts, .. } => facts.clone(),
                EdgeEvidence::ConstantRule(pattern) => vec![pattern.fact],
                EdgeEvidence::Similar { others, .. } => {
                    others.iter().map(|&(_, fact)| fact).collect()
                }
            });
            assert!(facts.into_iter().all(|fact| GRAPH.contains(fact)));
            edges.push(*triple);
            f64::from(*probability)
        }
        Support::Negation { probability, chain, .. } => {
            check_chain(chain, &mut Vec::new());
            (1.0 - f64::from(*probability)).powf(MODEL.propagation().doubt.into())
        }
    };
    chain.iter().map(check_step).product()
}

#[test]
fn chains_end_at_their_answers_and_explain_most_of_the_total_score() {
    let engine = create_engine();
    let mut explained_sum = 0.0;
    let mut score_sum = 0.0;
    for case in Protocol::new(&COUNTRIES, Split::Valid).sample(&Shape::ALL, Some(10), 0) {
        let best = engine.top(&[&case.query], &[&case.easy], 3).unwrap().remove(0);
        let answers: Vec<EntityId> = best.iter().map(|&(answer, _)| answer).collect();
        for (chain, (answer, logit)) in
            engine.explain(&case.query, &answers).unwrap().iter().zip(best)
        {
            let mut edges = Vec::new();
            explained_sum += check_chain(chain, &mut edges);
            score_sum += logit_to_probability(logit);
            assert!(edges.last().is_some_and(|last| [last.head, last.tail].contains(&answer)));
        }
    }
    assert!(
        explained_sum > 0.7 * score_sum && explained_sum < 1.01 * score_sum,
        "{explained_sum} of {score_sum}"
    );
}

#[test]
fn a_free_variable_is_explained_by_a_predicted_edge_of_the_answer() {
    let engine = create_engine();
    let query = parse_query("answer(X) :- capital(X, _).");
    let (best, _) = engine.top(&[&query], &[&GRAPH.answers(&query)], 1).unwrap()[0][0];
    let chain = engine.explain(&query, &[best]).unwrap().remove(0);
    assert!(matches!(chain[..], [Support::Predicted { triple, .. }] if triple.head == best));
}
