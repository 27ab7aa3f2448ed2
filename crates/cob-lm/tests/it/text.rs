//! The paper's text-to-text form.

use std::sync::Arc;

use cob_kg::{Dataset, Engine, Query, Unsupported};
use cob_lm::{BaseModel, LmConfig, LmDevice, LmModel, LmTrainer};

use crate::fixture::{
    FIXTURE, TINY_T5, compute_scores, create_trained, list_queries, pin_precision, run_steps,
    train_boxes,
};

fn create_paper_config() -> LmConfig {
    LmConfig { batch: 4, answer_tokens: 24, ..LmConfig::paper() }
}

#[test]
fn cached_decoding_matches_teacher_forced_logits() {
    let t5 = BaseModel::fetch(TINY_T5).unwrap().load_t5(LmDevice::Auto).unwrap();
    let tokens =
        |length: u32, step| (0..length).map(|index| 3 + index * step % 90).collect::<Vec<_>>();
    let inputs = [tokens(7, 5), tokens(130, 7), tokens(40, 11)];
    let outputs = [tokens(20, 3), tokens(2, 13), tokens(9, 17)];
    let vocabulary: Vec<_> = (0..100).collect();
    let mut step_logits = [(); 3].map(|()| Vec::new());
    t5.generate_tokens(&inputs, &vocabulary, 20, |sequence, logits| {
        step_logits[sequence].extend_from_slice(logits);
        let step_count = step_logits[sequence].len() / logits.len();
        (step_count < outputs[sequence].len()).then(|| outputs[sequence][step_count - 1])
    })
    .unwrap();
    let cached = step_logits.concat();
    let expected = t5.compute_logits(&inputs, &outputs).unwrap();
    assert_eq!(cached.len(), expected.len());
    assert!(cached.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-3));
}

#[test]
fn model_learns_to_generate_the_answers() {
    let graph = [("a", "r", "b"), ("a", "r", "c"), ("d", "r", "e"), ("f", "r", "g")];
    let graph = Arc::new(Dataset::from_triples(graph).observed());
    let config = pin_precision(LmConfig {
        rate: 5e-3,
        new_rate: 5e-3,
        batch: 8,
        context_tokens: 0,
        ..create_paper_config()
    });
    let base = BaseModel::fetch(TINY_T5).unwrap();
    let trainer =
        LmTrainer::new(graph.clone(), train_boxes(&graph, 30), &base, config, LmDevice::Cpu);
    let model = run_steps(trainer.unwrap(), 250).finish(&[]).unwrap();
    for text in ["answer(X) :- r(a, X).", "answer(X) :- r(d, X).", "answer(X) :- r(X, g)."] {
        let query = Query::parse(text, graph.vocabulary()).unwrap();
        let scores = model.engine(&graph).score(&[&query]).unwrap();
        assert_eq!(
            scores.mapv(|s| s > 0.0),
            graph.score(&[&query]).unwrap().mapv(|s| s > 0.0),
            "{text}"
        );
    }
}

#[test]
fn each_variant_round_trips_and_ranks_in_generation_order() {
    for (fusion, rate) in [(false, 0.0), (false, 1e-3), (true, 1e-3)] {
        let trainer = create_trained(LmConfig { fusion, rate, ..create_paper_config() }, 2);
        assert_eq!(trainer.default_step_count() == 1, rate == 0.0);
        let model = trainer.finish(&FIXTURE.cases).unwrap();
        let directory = tempfile::tempdir().unwrap();
        model.save(directory.path()).unwrap();
        let scores = compute_scores(&model);
        assert_eq!(
            compute_scores(
                &LmModel::load(directory.path(), FIXTURE.boxes.clone(), LmDevice::Cpu).unwrap()
            ),
            scores
        );
        for row in scores.outer_iter() {
            let mut answer_scores: Vec<_> =
                row.iter().copied().filter(|score| score.is_finite()).collect();
            answer_scores.sort_by(|a, b| b.total_cmp(a));
            assert!(
                !answer_scores.is_empty()
                    && answer_scores.iter().zip(1..).all(|(&s, n)| s == 1.0 / n as f32)
            );
        }
        let negation = Query::Not(Box::new(list_queries()[0].clone()));
        assert_eq!(model.engine(&FIXTURE.graph).accepts(&negation), Err(Unsupported::Negation));
    }
}

#[test]
fn context_is_truncated_at_the_token_limit() {
    let base = BaseModel::fetch(TINY_T5).unwrap();
    for limit in [400, 800] {
        let trainer =
            create_trained(LmConfig { context_tokens: limit, ..create_paper_config() }, 0);
        let length = |query| {
            let prompt = trainer.model().render_prompt(&FIXTURE.graph, query).unwrap();
            base.tokenizer().encode(&prompt).unwrap().len()
        };
        let longest = list_queries().into_iter().map(length).max().unwrap();
        assert!(longest <= limit && longest > limit * 9 / 10, "{longest} of {limit}");
    }
}
