//! Accuracy, calibration, settings and cancellation of training.

use std::sync::Arc;

use cob_compute::Device;
use cob_kg::{Calibration, Engine, Protocol, Query, Shape, Split, collect_predictions, evaluate};
use cob_link::{Features, LinkConfig, LinkEngine, LinkError, LinkModel, LinkTrainer, Recipe};

use crate::common::{
    COUNTRIES, GRAPH, MODEL, build_dataset, create_engine, create_trainer, get_held_out,
    parse_query, train_model,
};

fn compute_test_mrr(model: LinkModel) -> f64 {
    let cases = Protocol::new(&COUNTRIES, Split::Test).sample(&Shape::POSITIVE, Some(60), 0);
    let engine = LinkEngine::new(Arc::new(model), GRAPH.clone()).unwrap();
    evaluate(&engine, &cases, &mut |_| {}).unwrap().positive.unwrap().mrr
}

#[test]
fn each_feature_group_improves_mrr_and_all_together_are_best() {
    let none = Features {
        embeddings: false,
        rules: false,
        direct_links: false,
        neighbours: false,
        constants: false,
    };
    let refit_mrr = |features| {
        compute_test_mrr(
            MODEL.refit((&GRAPH, &get_held_out(&COUNTRIES)), features, 0, None).unwrap(),
        )
    };
    let baseline_mrr = refit_mrr(none);
    let full_mrr = compute_test_mrr((**MODEL).clone());
    assert!(full_mrr > 0.65, "{full_mrr}");
    for features in [
        Features { embeddings: true, ..none },
        Features { rules: true, ..none },
        Features { direct_links: true, ..none },
        Features { neighbours: true, ..none },
        Features { constants: true, ..none },
    ] {
        let mrr = refit_mrr(features);
        let expected = baseline_mrr + 0.05..full_mrr;
        assert!(expected.contains(&mrr), "{features:?}: {mrr} is not in {expected:?}");
    }
}

#[test]
fn scores_are_calibrated_on_the_test_split() {
    let cases = Protocol::against_train(&COUNTRIES, Split::Test).sample_any(&[Shape::P1], 1000, 0);
    let Calibration { bins, error } =
        Calibration::from_predictions(&collect_predictions(&create_engine(), &cases).unwrap())
            .unwrap();
    assert!(error < 0.01, "{bins:?}");
    let large_bins: Vec<_> = bins.iter().filter(|bin| bin.prediction_count >= 30).collect();
    assert!(
        large_bins.iter().all(|bin| (bin.mean_score - bin.positive_rate).abs() < 0.2),
        "{bins:?}"
    );
    assert!(large_bins.iter().any(|bin| bin.positive_rate > 0.4), "{bins:?}");
}

#[test]
fn the_recipe_search_selects_the_better_penalty() {
    let [excessive, moderate] =
        [1.0, 0.015].map(|penalty| Recipe { penalty, relation_weight: 0.0 });
    for recipes in [vec![excessive, moderate], vec![moderate, excessive]] {
        let mut trainer =
            create_trainer(&COUNTRIES, LinkConfig { recipes, ..LinkConfig::default() });
        trainer.run(1000).unwrap();
        assert_eq!(trainer.into_uncalibrated().unwrap().recipe(), moderate);
    }
}

#[test]
fn the_rank_grows_with_the_update_count_unless_it_is_set() {
    let train_rank = |rank, update_count| {
        let mut trainer = create_trainer(&COUNTRIES, LinkConfig { rank, ..LinkConfig::default() });
        trainer.run(update_count).unwrap();
        trainer.into_uncalibrated().unwrap().rank()
    };
    assert!(train_rank(None, 50) < train_rank(None, 1500));
    assert_eq!([2, 50].map(|update_count| train_rank(Some(5), update_count)), [5; 2]);
}

#[test]
fn graphs_of_fifty_triples_and_of_one_triple_train() {
    let family = |i: usize| {
        [
            [format!("child{i}"), "parent".into(), format!("adult{i}")],
            [format!("adult{i}"), "lives_in".into(), format!("town{}", i % 5)],
            [format!("child{i}"), "lives_in".into(), format!("town{}", i % 5)],
        ]
    };
    let mut small = build_dataset((0..17).flat_map(family).take(50));
    small.hold_back_validation();
    let engine = LinkEngine::new(train_model(&small, 500).into(), small.observed().into()).unwrap();
    let query = Query::parse("answer(X) :- lives_in(child16, X).", small.vocabulary()).unwrap();
    let (best, _) = engine.top(&[&query], &[&[]], 1).unwrap()[0][0];
    assert_eq!(small.vocabulary().entity_name(best), "town1");

    let singleton = build_dataset([["a", "r", "a"].map(String::from)]);
    let engine =
        LinkEngine::new(train_model(&singleton, 3).into(), singleton.observed().into()).unwrap();
    let query = Query::parse("answer(X) :- r(a, Y), r(Y, X).", singleton.vocabulary()).unwrap();
    assert_eq!(engine.score(&[&query]).unwrap()[[0, 0]], f32::INFINITY);
}

/// Mining every path through this hub would take 10¹⁰ steps, and the test would not end.
#[test]
fn mining_ranking_and_explaining_terminate_on_a_large_hub() {
    let spoke = |i: usize| {
        [
            [format!("e{i}"), "in".into(), "hub".into()],
            [format!("e{i}"), "twin".into(), format!("e{}", i ^ 1)],
        ]
    };
    let mut star = build_dataset((0..100_000).flat_map(spoke));
    star.hold_back_validation();
    let graph = Arc::new(star.graph(Split::Train));
    let config = LinkConfig { rank: Some(4), ..LinkConfig::default() };
    // Without held-out edges, mining runs in full and calibration is skipped.
    let mut trainer =
        LinkTrainer::new(graph.clone(), Vec::new().into(), config, &Device::cpu()).unwrap();
    trainer.run(2).unwrap();
    let model = trainer.finish(None).unwrap();
    let rules: Vec<_> = model.rules().iter().map(|rule| rule.to_text(star.vocabulary())).collect();
    assert!(rules.contains(&"in(X, Y) :- twin(X, Z), in(Z, Y), X != Y.".into()), "{rules:?}");

    let engine = LinkEngine::new(model.into(), graph.clone()).unwrap();
    // A `twin` edge is held out with its mirror, so only the `in` edges are predictable.
    let hub = star.vocabulary().entity("hub").unwrap();
    let mut cases = Protocol::new(&star, Split::Valid).sample(&[Shape::P1], Some(100), 0);
    cases.retain(|case| case.hard == [hub]);
    assert!(cases.len() >= 20, "{} cases ask for the hub", cases.len());
    assert!(evaluate(&engine, &cases, &mut |_| {}).unwrap().positive.unwrap().hits10 > 0.8);

    // Every answer's chain passes through the hub.
    let text = "answer(X) :- in(Y, hub), in(Y, H), in(X, H), not twin(e0, X).";
    let query = Query::parse(text, star.vocabulary()).unwrap();
    let known = graph.answers(&query);
    let chains = engine.explain(&query, &known).unwrap();
    assert!(chains.len() > 90_000 && chains.iter().all(|chain| chain.len() == 4));
}

#[test]
fn invalid_settings_and_out_of_range_triples_are_reported() {
    let get_error = |config, held_out| {
        LinkTrainer::new(GRAPH.clone(), held_out, config, &Device::cpu()).unwrap_err()
    };
    for (json, expected) in [
        (r#"{"rank": 0}"#, "`rank` must be from 1 to 4096, but is 0"),
        (r#"{"recipes": []}"#, "`recipes` must be 1 to 16"),
        (r#"{"power": 0.5}"#, "`power` must be from 1 to 3, but is 0.5"),
    ] {
        let error = get_error(serde_json::from_str(json).unwrap(), get_held_out(&COUNTRIES));
        assert!(error.is_bad_input() && error.to_string().contains(expected), "{error}");
    }
    assert!(serde_json::from_str::<LinkConfig>(r#"{"ranks": 5}"#).is_err());
    let mut out_of_range = get_held_out(&COUNTRIES);
    out_of_range.triples[0].tail.0 = u32::MAX;
    assert!(matches!(
        get_error(LinkConfig::default(), out_of_range),
        LinkError::HeldOutOutOfRange { .. }
    ));
}

#[test]
fn cancelled_calibration_can_be_repeated_with_the_same_result() {
    let mut trainer = create_trainer(&COUNTRIES, LinkConfig::default());
    trainer.run(30).unwrap();
    assert!(trainer.finish_unless_cancelled(None, &true.into()).unwrap().is_none());
    let finished = trainer.finish_unless_cancelled(None, &false.into()).unwrap().unwrap();
    // A further update must not change the embedding of the finished model.
    trainer.step(0.5).unwrap();
    let query = parse_query("answer(X) :- borders(chile, X).");
    let [actual, expected] = [finished, train_model(&COUNTRIES, 30)].map(|model| {
        LinkEngine::new(Arc::new(model), GRAPH.clone()).unwrap().score(&[&query]).unwrap()
    });
    assert_eq!(actual, expected);
}
