//! Accuracy benchmarks: the test MRR after a fixed time, and the time to reach a published MRR.

use anyhow::{Result, bail};

use super::harness::{Harness, Run};
use super::setup::{FB15K, Graph, NELL, Setup};
use super::table::{Measurement, Outcome, TableLine};

/// A graph's test queries.
pub struct TestSet {
    graph: Graph,
    queries: &'static str,
    /// The published MRR on the graph of the baselines of [`BOXES`] and of [`DEFAULT`].
    published_mrrs: [f64; 2],
}

pub const FB15K_TEST: TestSet =
    TestSet { graph: FB15K, queries: "test-queries.jsonl.gz", published_mrrs: [0.201, 0.335] };
pub const NELL_TEST: TestSet =
    TestSet { graph: NELL, queries: "test-queries.pkl", published_mrrs: [0.229, 0.307] };

/// The engines to train, and the published baseline to compare them with.
pub struct Experiment {
    engine: Option<&'static str>,
    /// The index in [`TestSet::published_mrrs`].
    baseline_index: usize,
    baseline_name: &'static str,
    time: &'static str,
    /// The flag that takes each of `budgets`.
    budget_flag: &'static str,
    /// The budgets that [`time_to_published`] tries. The learning rate decays over the whole run, so
    /// each budget is trained from scratch.
    budgets: &'static [&'static str],
}

pub const BOXES: Experiment = Experiment {
    engine: Some("box"),
    baseline_index: 0,
    baseline_name: "Query2Box as published",
    time: "20m",
    budget_flag: "--updates",
    budgets: &["2000", "3000", "4000", "6000", "8000", "12000", "16000", "32000"],
};
pub const DEFAULT: Experiment = Experiment {
    engine: None,
    baseline_index: 1,
    baseline_name: "QTO on FB15k-237 and LMPNN on NELL, as published",
    time: "30m",
    budget_flag: "--time",
    budgets: &["5s", "10s", "20s", "40s", "80s", "120s"],
};

/// Measures the test MRR after training for a fixed time.
pub fn measure_test_mrr(
    harness: &Harness,
    experiment: &Experiment,
    test: &TestSet,
) -> Result<Vec<TableLine>> {
    let time = if harness.options.quick { "5s" } else { experiment.time };
    let (training, mrr) = train_and_test(harness, experiment, test, ["--time", time])?;
    let work = format!("Accuracy with `--time {time}`, {}", test.graph.title);
    let baseline = Outcome {
        measurement: Measurement::Mrr(test.published_mrrs[experiment.baseline_index]),
        memory: None,
    };
    Ok(vec![TableLine::with_peer(
        &work,
        training.result_with(Measurement::Mrr(mrr)),
        experiment.baseline_name,
        baseline,
    )])
}

/// Trains with increasing budgets, and reports the wall time of the first `cob train` that reaches
/// the published MRR.
pub fn time_to_published(
    harness: &Harness,
    experiment: &Experiment,
    test: &TestSet,
) -> Result<Vec<TableLine>> {
    let target_mrr = test.published_mrrs[experiment.baseline_index];
    for budget in experiment.budgets {
        let budget = if harness.options.quick {
            ["--updates", "40"]
        } else {
            [experiment.budget_flag, budget]
        };
        let (training, mrr) = train_and_test(harness, experiment, test, budget)?;
        if mrr >= target_mrr || harness.options.quick {
            let [target_mrr, mrr] = [target_mrr, mrr].map(Measurement::Mrr);
            let work = format!(
                "Time to {target_mrr}, {} (`{}` gave {mrr})",
                test.graph.title,
                budget.join(" ")
            );
            return Ok(vec![TableLine { work, cob: training.wall_time_result(), peer: None }]);
        }
    }
    bail!("no run reached {}", Measurement::Mrr(target_mrr))
}

fn train_and_test(
    harness: &Harness,
    experiment: &Experiment,
    test: &TestSet,
    budget: [&str; 2],
) -> Result<(Run, f64)> {
    let setup = Setup::new(test.graph).with_engine(experiment.engine);
    let queries = harness.data_path(&format!("{}/{}", test.graph.directory_name, test.queries))?;
    let (model, training) = setup.train_model(harness, budget)?;
    let mut eval = setup.cob_command(harness, "eval");
    eval.arg(model).arg("--queries").arg(queries);
    if harness.options.quick {
        eval.args(["--per-shape", "10"]);
    }
    Ok((training, harness.time_command(&mut eval)?.get_number("/positive/mrr")?))
}
