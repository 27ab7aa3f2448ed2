//! Holdout training and the feature reranker.

use std::sync::Arc;

use cob_kg::{Engine, EngineError, EntityId, Graph, Hop, Query, Split, Unsupported};
use cob_lm::{BaseModel, Calibration, HoldoutTask, LmConfig, LmDevice, LmModel, LmTrainer};
use ndarray::{Array2, ArrayView1};

use crate::fixture::{
    FIXTURE, TINY_T5, assert_bad_input, compute_mrr, compute_scores, list_queries, pin_precision,
    run_steps, train_boxes,
};

/// A prior that is certain of the answers in its graph, and uniform over all other entities.
struct UniformPrior(Arc<Graph>);

impl Engine for UniformPrior {
    fn accepts(&self, query: &Query) -> Result<(), Unsupported> {
        self.0.accepts(query)
    }

    fn score(&self, queries: &[&Query]) -> Result<Array2<f32>, EngineError> {
        Ok(self.0.score(queries)?.mapv(|logit| logit.max(-4.0)))
    }
}

fn create_task() -> HoldoutTask {
    let graph = Arc::new(FIXTURE.dataset.subsample_train(0.1).graph(Split::Train));
    HoldoutTask { holdout_prior: Arc::new(UniformPrior(graph.clone())), graph }
}

fn create_prior() -> Arc<UniformPrior> {
    Arc::new(UniformPrior(FIXTURE.graph.clone()))
}

fn create_holdout_trainer() -> LmTrainer {
    let base = BaseModel::fetch(TINY_T5).unwrap();
    let task = create_task();
    let boxes = train_boxes(&task.graph, 100);
    let config = pin_precision(LmConfig::default());
    LmTrainer::new_with_holdout(FIXTURE.graph.clone(), task, boxes, &base, config, LmDevice::Cpu)
        .unwrap()
        .with_prior(create_prior())
}

#[test]
fn targets_are_only_held_out_answers() {
    let reduced = create_task().graph;
    let examples = create_holdout_trainer().sample_examples(1).unwrap();
    assert!(examples.iter().any(|(query, _)| query.has_negation()));
    for (query, answers) in examples {
        let known = reduced.answers(&query);
        let all = FIXTURE.graph.answers(&query);
        assert!(!answers.is_empty());
        assert!(answers.iter().all(|answer| all.contains(answer) && !known.contains(answer)));
    }
}

#[test]
fn initial_scores_equal_the_prior_and_both_components_improve_mrr() {
    let trainer = create_holdout_trainer();
    let before = create_prior().score(&list_queries()).unwrap();
    assert_eq!(compute_scores(trainer.model()), before);
    let model = run_steps(trainer, 120).finish(&FIXTURE.cases).unwrap();
    assert_eq!(model.calibration().weight, LmConfig::default().weight);
    let evaluate_weights = |weight, reranker_weight| {
        compute_mrr(&model.engine(&FIXTURE.graph).with_calibration(Calibration {
            weight,
            reranker_weight,
            offset: 0.0,
        }))
    };
    let baseline = evaluate_weights(0.0, 0.0);
    let reranker = evaluate_weights(0.0, 1.0);
    let t5 = evaluate_weights(1.0, 0.0);
    assert!(reranker > baseline + 0.3 && t5 > baseline + 0.03, "{baseline} {reranker} {t5}");

    // Known answers keep their infinite logits, and the sum of the other odds is unchanged.
    for (after, before) in compute_scores(&model).outer_iter().zip(before.outer_iter()) {
        let sum_odds = |row: ArrayView1<f32>| -> f32 {
            row.iter().filter(|logit| logit.is_finite()).map(|logit| logit.exp()).sum()
        };
        assert_eq!(after.mapv(f32::is_finite), before.mapv(f32::is_finite));
        assert!((sum_odds(after) - sum_odds(before)).abs() < 1e-3);
    }
}

#[test]
fn checkpoint_requires_the_prior_and_holdout_task_to_resume() {
    let directory = tempfile::tempdir().unwrap();
    let mut uninterrupted = run_steps(create_holdout_trainer(), 3);
    uninterrupted.save(directory.path()).unwrap();
    let boxes = train_boxes(&create_task().graph, 100);
    let model = LmModel::load(directory.path(), boxes.clone(), LmDevice::Cpu).unwrap();
    assert_bad_input(model.render_prompt(&FIXTURE.graph, list_queries()[0]), "with_prior");
    assert_eq!(
        compute_scores(&model.with_prior(create_prior())),
        compute_scores(uninterrupted.model())
    );

    let mut resumed =
        LmTrainer::resume(directory.path(), FIXTURE.graph.clone(), boxes, LmDevice::Cpu).unwrap();
    assert_bad_input(resumed.step(0.5), "with_holdout");
    let mut resumed = resumed.with_holdout(create_task()).unwrap();
    assert_eq!(
        [(); 2].map(|()| resumed.step(0.5).unwrap()),
        [(); 2].map(|()| uninterrupted.step(0.5).unwrap())
    );
}

#[test]
fn prompt_has_predictions_and_oversized_query_gets_the_prior_scores() {
    let trainer = run_steps(create_holdout_trainer(), 2);
    let create_query = |id: u32| Query::Entity(EntityId(id % 60)).project(Hop::from_index(0));
    let prompt = trainer.model().render_prompt(&FIXTURE.graph, &create_query(0)).unwrap();
    assert_eq!(prompt.matches("\"?0.02").count(), 8, "{prompt}");
    let wide = Query::Or((0..200).map(|id| create_query(id % 3)).collect());
    assert_eq!(
        trainer.model().engine(&FIXTURE.graph).score(&[&wide]).unwrap(),
        create_prior().score(&[&wide]).unwrap()
    );
}
