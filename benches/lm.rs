//! Times the language model for `cargo xtask bench`, and writes the same workload for transformers.
//!
//! `lm-timer default|large|paper GRAPH WORK UPDATES PER_SHAPE DEVICE`
#![allow(clippy::print_stdout)]

use std::sync::Arc;
use std::time::{Duration, Instant};

use cob::{Dataset, DeviceChoice, EngineKind, Length, TrainConfig, Training};
use cob_box::{BoxConfig, BoxModel};
use cob_kg::{Engine, EngineError, EntityId, Graph, Protocol, Query, Shape, Split};
use cob_link::LinkEngine;
use cob_lm::{BaseModel, HoldoutTask, LmConfig, LmDevice, LmTrainer, Precision};
use cob_prompt::{render_text_prompt, retrieve};
use serde_json::json;

type Result<T> = std::result::Result<T, EngineError>;
/// The token ids of a prompt and of its answers.
type TokenizedExample = [Vec<u32>; 2];

struct Bench {
    dataset: Dataset,
    graph: Arc<Graph>,
    base: BaseModel,
    updates: u64,
    /// Test queries, with all of their answers.
    test_queries: Vec<(Query, Vec<EntityId>)>,
    cuda: bool,
}

/// The measured times, and the same workload in the paper's text format.
struct Timings {
    example_seconds: f64,
    query_seconds: f64,
    batches: Vec<Vec<TokenizedExample>>,
    test_queries: Vec<TokenizedExample>,
}

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [variant, graph, workload_path, updates, per_shape, device] = &args[..] else {
        return Err(
            "usage: lm-timer default|large|paper GRAPH WORK UPDATES PER_SHAPE DEVICE".into()
        );
    };
    let dataset = Dataset::open(graph)?;
    let cases =
        Protocol::new(&dataset, Split::Test).sample(&Shape::POSITIVE, Some(per_shape.parse()?), 0);
    let bench = Bench {
        graph: Arc::new(dataset.graph(Split::Train)),
        base: BaseModel::fetch(&LmConfig::default().base)?,
        updates: updates.parse()?,
        test_queries: cases
            .into_iter()
            .map(|case| (case.query, [case.easy, case.hard].concat()))
            .collect(),
        cuda: device == "cuda",
        dataset,
    };
    let Timings { example_seconds, query_seconds, batches, test_queries } = match &variant[..] {
        "paper" => bench.time_paper_config()?,
        "large" => bench.time_default_config(256)?,
        _ => bench.time_default_config(LmConfig::default().batch)?,
    };
    let bf16 = bench.lm_device().has_bf16()?;
    let width = bench.decode_batch_size();
    std::fs::write(
        workload_path,
        json!({ "batches": batches, "questions": test_queries, "width": width, "bf16": bf16 })
            .to_string(),
    )?;
    let mean = |side: usize| {
        let all = batches.iter().flatten();
        all.clone().map(|pair| pair[side].len()).sum::<usize>() / all.count()
    };
    println!(
        "{}",
        json!({ "example": example_seconds, "question": query_seconds, "tokens": [mean(0), mean(1)] })
    );
    Ok(())
}

impl Bench {
    fn device(&self) -> DeviceChoice {
        if self.cuda { DeviceChoice::Cuda } else { DeviceChoice::Cpu }
    }

    fn lm_device(&self) -> LmDevice {
        if self.cuda { LmDevice::Cuda } else { LmDevice::Cpu }
    }

    /// The number of sequences that cob and the peer decode together.
    fn decode_batch_size(&self) -> usize {
        if self.cuda { 512 } else { 32 }
    }

    fn tokenize_example(&self, prompt: &str, answers: &[EntityId]) -> Result<TokenizedExample> {
        let limit = LmConfig::paper().answer_tokens;
        let ids: Vec<_> = answers.iter().take(limit).map(|answer| answer.0.to_string()).collect();
        let mut output = self.base.tokenizer().encode(&ids.join(", "))?;
        output.drain(output.len().min(limit) - 1..output.len() - 1);
        Ok([self.base.tokenizer().encode(prompt)?, output])
    }

    /// Returns the training seconds for one example, including sampling. The first update is not
    /// timed.
    fn time_training(&self, trainer: &mut LmTrainer) -> Result<f64> {
        trainer.step(0.0)?;
        let start = Instant::now();
        (0..self.updates).try_for_each(|_| trainer.step(0.5).map(drop))?;
        Ok(start.elapsed().as_secs_f64()
            / (self.updates as usize * trainer.model().config().batch) as f64)
    }

    /// Times the default configuration, including the link engine's work. The peer's prompts have
    /// the retrieved triples but not the predictions.
    fn time_default_config(&self, batch: usize) -> Result<Timings> {
        let config = LmConfig::default();
        let mut holdout_config =
            TrainConfig { length: Length::Time(Duration::from_secs(20)), ..TrainConfig::default() };
        holdout_config.link.rank = Some(512.min(6 * self.graph.entity_count().isqrt()));
        let subsampled = self.dataset.subsample_train(config.held_back);
        let holdout_graph = Arc::new(subsampled.graph(Split::Train));
        let holdout_model =
            Training::new(subsampled, holdout_config).with_device(self.device()).run()?.model;
        let engine = |graph: &Arc<Graph>| {
            Result::Ok(Arc::new(LinkEngine::new(holdout_model.link()?, graph.clone())?))
        };
        let holdout_task =
            HoldoutTask { graph: holdout_graph.clone(), holdout_prior: engine(&holdout_graph)? };
        // Entity names are encoded once before training, so their count does not affect the time of
        // a step.
        let config = LmConfig { names: 1000, batch, ..config };
        let boxes = holdout_model.boxes(EngineKind::Box)?;
        let tokens = config.context_tokens;
        let mut trainer = LmTrainer::new_with_holdout(
            self.graph.clone(),
            holdout_task,
            boxes,
            &self.base,
            config,
            self.lm_device(),
        )?
        .with_prior(engine(&self.graph)?);
        let example_seconds = self.time_training(&mut trainer)?;

        let start = Instant::now();
        let queries: Vec<_> = self.test_queries.iter().map(|(query, _)| query).collect();
        trainer.model().engine(&self.graph).top(&queries, &vec![&[][..]; queries.len()], 10)?;
        let query_seconds = start.elapsed().as_secs_f64() / queries.len() as f64;

        let pair = |graph, query, answers: &[_]| {
            self.tokenize_example(
                &render_text_prompt(query, &retrieve(graph, query, tokens)?),
                answers,
            )
        };
        let test_queries =
            self.test_queries.iter().map(|(query, all)| pair(&self.graph, query, all));
        let batches = self.collect_batches(&trainer, |query, _| {
            self.tokenize_example(
                &render_text_prompt(query, &retrieve(&holdout_graph, query, tokens)?),
                &self.graph.answers(query),
            )
        })?;
        Ok(Timings {
            example_seconds,
            query_seconds,
            batches,
            test_queries: test_queries.collect::<Result<_>>()?,
        })
    }

    /// Times the paper's configuration without fusion, which is plain T5. Decoding covers the whole
    /// vocabulary and runs for the length of the true answers.
    fn time_paper_config(&self) -> Result<Timings> {
        let graph = &self.graph;
        let boxes = BoxModel::random(
            graph.entity_count(),
            graph.hop_count(),
            &BoxConfig::default(),
            &self.device().open()?,
        )?;
        let config = LmConfig { fusion: false, ..LmConfig::paper() };
        let mut trainer =
            LmTrainer::new(graph.clone(), Arc::new(boxes), &self.base, config, self.lm_device())?;
        let example_seconds = self.time_training(&mut trainer)?;
        let pair = |query: &Query, answers: &[_]| {
            self.tokenize_example(&trainer.model().render_prompt(graph, query)?, answers)
        };
        let test_queries = self.test_queries.iter().map(|(query, all)| pair(query, all));
        let mut test_queries = test_queries.collect::<Result<Vec<_>>>()?;
        test_queries.sort_by_key(|pair| pair[0].len());

        let t5 = self.base.load_t5_with_precision(self.lm_device(), Precision::Auto)?;
        let alphabet: Vec<_> =
            (0..t5.compute_logits(&[vec![1]], &[vec![1]])?.ncols() as u32).collect();
        let start = Instant::now();
        for batch in test_queries.chunks(self.decode_batch_size()) {
            let (inputs, mut remaining): (Vec<_>, Vec<_>) =
                batch.iter().map(|[a, b]| (a.clone(), b.len())).unzip();
            t5.generate_tokens(
                &inputs,
                &alphabet,
                LmConfig::paper().answer_tokens,
                |sequence, logits| {
                    remaining[sequence] -= 1;
                    let max_logit = logits.iter().copied().fold(f32::MIN, f32::max);
                    let best = logits.iter().position(|&logit| logit == max_logit)?;
                    (remaining[sequence] > 0).then_some(best as u32)
                },
            )?;
        }
        let query_seconds = start.elapsed().as_secs_f64() / test_queries.len() as f64;
        Ok(Timings {
            example_seconds,
            query_seconds,
            batches: self.collect_batches(&trainer, pair)?,
            test_queries,
        })
    }

    /// Returns the tokenized examples of each completed update.
    fn collect_batches(
        &self,
        trainer: &LmTrainer,
        pair: impl Fn(&Query, &[EntityId]) -> Result<TokenizedExample>,
    ) -> Result<Vec<Vec<TokenizedExample>>> {
        let batch = |update| {
            trainer
                .sample_examples(update)?
                .iter()
                .map(|(query, answers)| pair(query, answers))
                .collect()
        };
        (1..=trainer.updates()).map(batch).collect()
    }
}
