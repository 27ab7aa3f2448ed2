//! `cob-kg`: loading, parsing, exact answers and sampling.

use std::hint::black_box;

use cob_kg::{Dataset, Query, Shape};
use criterion::{Criterion, Throughput};

use crate::data::BenchmarkData;

pub fn run_benchmarks(criterion: &mut Criterion, data: &BenchmarkData) {
    let mut group = criterion.benchmark_group(format!("kg/{}", data.name));
    let graph = &data.graph;
    let queries = data.queries();

    group.throughput(Throughput::Elements(graph.triple_count() as u64));
    group.bench_function("load", |b| {
        b.iter(|| {
            Dataset::open(&data.directory).expect("the dataset was already opened once").observed()
        });
    });

    let texts: Vec<_> = queries.iter().map(|query| query.to_text(graph.vocabulary())).collect();
    let parse =
        |text: &String| Query::parse(text, graph.vocabulary()).expect("printed queries parse");
    group.throughput(Throughput::Elements(queries.len() as u64));
    group.bench_function("parse", |b| b.iter(|| texts.iter().map(parse).collect::<Vec<_>>()));
    group.bench_function("answers", |b| {
        b.iter(|| queries.iter().for_each(|query| drop(black_box(graph.answers(query)))));
    });

    let per_shape = 500;
    group.throughput(Throughput::Elements((per_shape * Shape::ALL.len()) as u64));
    group.bench_function("sample", |b| {
        b.iter(|| data.protocol.sample(&Shape::ALL, Some(per_shape), 0));
    });
    group.finish();
}
