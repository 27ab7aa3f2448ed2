//! Training without a holdout task.

use std::sync::Arc;

use cob_kg::{Dataset, Engine};
use cob_lm::{BaseModel, LmConfig, LmDevice, LmTrainer, Precision};

use crate::fixture::{
    FIXTURE, TINY_T5, assert_bad_input, compute_mrr, compute_scores, create_trained,
    create_trainer, list_queries, train_boxes,
};

#[test]
fn initial_scores_equal_the_prior() {
    let trainer = create_trained(LmConfig::default(), 0);
    assert_eq!(compute_scores(trainer.model()), FIXTURE.boxes.score(&list_queries()).unwrap());
}

#[test]
fn any_engine_can_be_the_prior() {
    let mut trainer = create_trained(LmConfig::default(), 0).with_prior(FIXTURE.graph.clone());
    let exact = FIXTURE.graph.score(&list_queries()).unwrap();
    assert_eq!(compute_scores(trainer.model()).mapv(f32::signum), exact.mapv(f32::signum));
    assert!(trainer.step(0.0).unwrap().is_finite());
}

#[test]
fn model_without_prior_learns_to_rank_missing_answers() {
    for fusion in [true, false] {
        let config = LmConfig { prior: false, fusion, new_rate: 5e-3, ..LmConfig::default() };
        let before = compute_mrr(&create_trained(config.clone(), 0).model().engine(&FIXTURE.graph));
        let after = compute_mrr(&create_trained(config, 200).model().engine(&FIXTURE.graph));
        assert!(before < 0.05 && after > 0.3, "from {before} to {after}, with fusion {fusion}");
    }
}

#[test]
fn training_improves_on_an_untrained_prior() {
    let untrained = train_boxes(&FIXTURE.graph, 0);
    let mut trainer = create_trained(LmConfig::default(), 0).with_prior(untrained.clone());
    for update in 0..100 {
        trainer.step(f64::from(update) / 100.0).unwrap();
    }
    let model = trainer.finish(&FIXTURE.cases).unwrap();
    assert!(compute_mrr(&model.engine(&FIXTURE.graph)) > compute_mrr(&*untrained) + 0.2);
}

#[test]
fn calibrated_validation_mrr_is_at_least_that_of_the_prior() {
    for new_rate in [2e-3, 2e-2, 2e-1] {
        let trainer = create_trained(LmConfig { new_rate, ..LmConfig::default() }, 10);
        let actual = compute_mrr(&trainer.finish(&FIXTURE.cases).unwrap().engine(&FIXTURE.graph));
        let prior = compute_mrr(&*FIXTURE.boxes);
        assert!(actual >= prior, "MRR is {actual} at new_rate {new_rate}, and the prior's {prior}");
    }
}

#[test]
fn bf16_losses_are_close_to_f32_losses() {
    for config in
        [LmConfig::default(), LmConfig { rate: 3e-3, context_tokens: 200, ..LmConfig::paper() }]
    {
        let compute_losses = |precision| {
            let mut trainer =
                create_trainer(LmConfig { precision, batch: 4, ..config.clone() }).unwrap();
            let losses = [(); 12].map(|()| trainer.step(0.0).unwrap());
            assert!(trainer.model().engine(&FIXTURE.graph).score(&list_queries()[..4]).is_ok());
            losses
        };
        let expected = compute_losses(Precision::F32);
        let actual = compute_losses(Precision::Bf16);
        assert_ne!(expected, actual);
        assert!(
            expected.iter().zip(actual).all(|(a, b)| (a / b - 1.0).abs() < 0.03),
            "{expected:?} {actual:?}"
        );
    }
}

#[test]
fn seed_determines_the_model() {
    let run =
        |seed| compute_scores(create_trained(LmConfig { seed, ..LmConfig::default() }, 5).model());
    assert_eq!(run(1), run(1));
    assert_ne!(run(1), run(2));
}

#[test]
fn learning_rate_of_zero_freezes_t5() {
    let read = |path: &std::path::Path| {
        tch::Tensor::read_safetensors(path.join("model.safetensors")).unwrap()
    };
    let base = read(TINY_T5.as_ref());
    for rate in [0.0, 1e-3] {
        let directory = tempfile::tempdir().unwrap();
        create_trained(LmConfig { rate, ..LmConfig::default() }, 3).save(directory.path()).unwrap();
        let tuned = read(directory.path());
        let shared = base
            .iter()
            .filter(|(name, _)| !name.contains("relative_attention_bias"))
            .filter_map(|(name, before)| Some((before, &tuned.iter().find(|t| t.0 == *name)?.1)));
        let is_unchanged: Vec<_> = shared.map(|(before, after)| before.equal(after)).collect();
        // Every saved weight of T5 is trainable, except for the position bias.
        assert!(
            !is_unchanged.is_empty()
                && is_unchanged.iter().all(|&is_unchanged| is_unchanged == (rate == 0.0))
        );
    }
}

#[test]
fn training_accepts_a_graph_with_one_triple() {
    let graph = Arc::new(Dataset::from_triples([("a", "r", "a")]).observed());
    let base = BaseModel::fetch(TINY_T5).unwrap();
    let config = LmConfig { context_tokens: 0, batch: 1, ..LmConfig::default() };
    let mut trainer =
        LmTrainer::new(graph.clone(), train_boxes(&graph, 0), &base, config, LmDevice::Cpu)
            .unwrap();
    for progress in [0.0, f64::NAN, 2.0, 0.5] {
        assert_eq!(trainer.step(progress).unwrap(), 0.0);
    }
}

#[test]
fn error_names_the_invalid_setting() {
    assert_bad_input(
        create_trainer(LmConfig { batch: 0, ..LmConfig::default() }),
        "lm.batch must be from 1 to 4096, but is 0",
    );
    assert_bad_input(create_trainer(LmConfig { rate: f64::NAN, ..LmConfig::default() }), "lm.rate");
    assert_bad_input(
        create_trainer(LmConfig { context_tokens: 1 << 30, ..LmConfig::default() }),
        "lm.context_tokens",
    );
    assert!(serde_json::from_str::<LmConfig>(r#"{"bacth": 8}"#).is_err());
}

#[test]
fn cuda_is_available_or_the_error_gives_the_reason() {
    let runtime = cob_lm::get_runtime_info();
    assert!(runtime.version.starts_with("2."), "{}", runtime.version);
    match runtime.no_cuda_reason {
        Some(reason) => assert_bad_input(LmDevice::Cuda.check_available(), &reason),
        None => assert!(runtime.cuda && LmDevice::Cuda.check_available().is_ok()),
    }
}
