//! `cob-prompt`: retrieving a query's neighbourhood and making its prompt.

use cob_prompt::{Prompt, retrieve};
use criterion::{Criterion, Throughput};

use crate::data::BenchmarkData;

const MAX_TOKENS: usize = 192;

pub fn run_benchmarks(criterion: &mut Criterion, data: &BenchmarkData) {
    let queries = data.queries();
    let prompt = |&query| {
        Prompt::new(query, &retrieve(&data.graph, query, MAX_TOKENS).expect("the query is valid"))
    };
    let mut group = criterion.benchmark_group(format!("prompt/{}", data.name));
    group.throughput(Throughput::Elements(queries.len() as u64));
    group.bench_function("retrieve", |b| b.iter(|| queries.iter().map(prompt).collect::<Vec<_>>()));
    group.finish();
}
