//! Ranks, best entities and metrics.

use cob_kg::{
    Case, Engine, EngineError, EntityId, Protocol, Query, Shape, Split, Unsupported,
    compute_filtered_ranks, evaluate, select_top_entities,
};
use ndarray::Array2;
use proptest::prelude::*;

use crate::common::{random_dataset, seeded_config};

/// Gives every query the same scores, in column-major order.
struct FixedScores(Vec<f32>);

impl Engine for FixedScores {
    fn accepts(&self, query: &Query) -> Result<(), Unsupported> {
        if *query == Query::Any { Err(Unsupported::FreeLeaf) } else { Ok(()) }
    }

    fn score(&self, queries: &[&Query]) -> Result<Array2<f32>, EngineError> {
        Ok(Array2::from_shape_fn((self.0.len(), queries.len()), |(e, _)| self.0[e]).reversed_axes())
    }
}

fn build_case(shape: &str, query: Query, easy: &[u32], hard: &[u32]) -> Case {
    let ids = |ids: &[u32]| ids.iter().copied().map(EntityId).collect();
    Case { shape: shape.into(), query, easy: ids(easy), hard: ids(hard) }
}

#[test]
fn metrics_average_answers_then_queries_then_shapes() {
    let anchor = || Query::Entity(EntityId(0));
    let cases = [
        build_case("2in", Query::Not(Box::new(anchor())), &[], &[4]), // rank 5
        build_case("2p", anchor(), &[0], &[1]),                       // rank 1.5
        build_case("1p", anchor(), &[], &[0, 4]),                     // ranks 1 and 4
        build_case("1p", anchor(), &[1, 2], &[3]),                    // rank 2
        build_case("1p", anchor(), &[1], &[]),
        build_case("1p", Query::Any, &[], &[1]),
    ];
    let mut done = 0;
    let report =
        evaluate(&FixedScores(vec![9.0, 5.0, 5.0, 2.0, 1.0]), &cases, &mut |n| done = n).unwrap();
    assert_eq!((done, report.skipped), (6, 2));
    assert_eq!(Vec::from_iter(report.shapes.keys()), ["1p", "2p", "2in"]);
    let expected = r#"{"queries":2,"mrr":0.5625,"hits1":0.25,"hits3":0.75,"hits10":1.0}"#;
    assert_eq!(serde_json::to_string(&report.shapes["1p"]).unwrap(), expected);
    assert_eq!(report.positive.unwrap().mrr, (0.5625 + 1.0 / 1.5) / 2.0);
    assert_eq!(report.negation.unwrap().mrr, 0.2);
}

#[test]
fn the_exact_engine_is_perfect_only_with_the_held_out_edges() {
    let mut dataset = random_dataset(300, 3000, 6);
    dataset.hold_back_validation();
    let cases = Protocol::new(&dataset, Split::Valid).sample(&Shape::ALL, Some(10), 0);
    let report = |split| evaluate(&dataset.graph(split), &cases, &mut |_| {}).unwrap();
    assert!(report(Split::Valid).shapes.values().all(|shape| shape.mrr == 1.0));
    assert_eq!(report(Split::Train).positive.unwrap().hits1, 0.0);
}

#[test]
fn top_k_excludes_known_entities_and_breaks_ties_by_id() {
    let engine = FixedScores(vec![1.0, f32::NAN, 3.0, -0.0, 0.0, 7.0]);
    let top = engine.top(&[&Query::Any; 2], &[&[EntityId(5)], &[]], 3).unwrap();
    let ids: Vec<Vec<_>> = top.iter().map(|row| row.iter().map(|(e, _)| e.0).collect()).collect();
    assert_eq!(ids, [[2, 0, 3], [5, 2, 0]]);
    assert_eq!(select_top_entities(&engine.0, &[], usize::MAX).len(), 5);
    assert_eq!(select_top_entities(&engine.0, &[], 0), []);
}

proptest! {
    #![proptest_config(seeded_config(300))]

    #[test]
    fn ranks_match_a_naive_count(entities in prop::collection::vec(
        (
            prop_oneof![
                4 => (-150..150).prop_map(|score| score as f32),
                1 => prop::sample::select(&[f32::NAN, -f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 0.0, -0.0][..]),
            ],
            0..3,
        ),
        0..600,
    )) {
        let scores: Vec<_> = entities.iter().map(|entity| entity.0).collect();
        let with_role = |role| Vec::from_iter((0..scores.len() as u32).filter(|&e| entities[e as usize].1 == role));
        let negatives = with_role(0); let hard = with_role(2);
        let rank = |&answer: &u32| {
            let own = scores[answer as usize];
            let ahead = |&negative: &u32| match scores[negative as usize] {
                other if own.is_nan() || other > own => 1.0,
                other if other == own => 0.5,
                _ => 0.0,
            };
            1.0 + negatives.iter().map(ahead).sum::<f32>()
        };
        let ranks = compute_filtered_ranks(&scores, &build_case("other", Query::Any, &with_role(1), &hard));
        prop_assert_eq!(ranks, Vec::from_iter(hard.iter().map(rank)));
    }
}
