//! `cob-compute`: the kernels at the sizes of an update and of ranking, on the GPU if there is one.

use cob_compute::{Boxes, Candidates, Device, IndexLists, Matrix};
use criterion::{BatchSize, Criterion, Throughput};
use rand::RngExt;

use crate::data::{ENTITY_COUNT, seeded_rng};
use crate::{Result, device_name};

const DIM: usize = 400;
const BATCH_SIZE: usize = 512;
const NEGATIVE_COUNT: usize = 256;
const ALPHA: f32 = 0.2;

pub fn run_benchmarks(criterion: &mut Criterion) -> Result {
    let device = Device::auto();
    let mut rng = seeded_rng();
    let mut values = |count: usize| (0..count).map(|_| rng.random()).collect::<Vec<f32>>();
    let mut random = |rows, cols| device.matrix(rows, cols, &values(rows * cols));
    let boxes = Boxes { centres: random(BATCH_SIZE, DIM)?, offsets: random(BATCH_SIZE, DIM)? };
    let points = random(NEGATIVE_COUNT, DIM)?;
    let gradient = random(BATCH_SIZE, NEGATIVE_COUNT)?;
    let weight = random(DIM, DIM)?;
    let candidates = Candidates::all(NEGATIVE_COUNT);

    let mut group = criterion.benchmark_group(format!("compute/{}", device_name(&device)));
    group.throughput(Throughput::Elements((BATCH_SIZE * NEGATIVE_COUNT * DIM) as u64));
    group.bench_function("distance", |b| {
        b.iter(|| {
            synchronize_and_unwrap(
                &device,
                device.box_distances(&boxes, &points, candidates, ALPHA),
            )
        });
    });
    group.bench_function("distance_backward", |b| {
        b.iter(|| {
            synchronize_and_unwrap(
                &device,
                device.box_distances_backward(&boxes, &points, candidates, ALPHA, &gradient),
            )
        });
    });

    group.throughput(Throughput::Elements((BATCH_SIZE * DIM * DIM) as u64));
    group.bench_function("product", |b| {
        b.iter(|| {
            synchronize_and_unwrap(
                &device,
                device.multiply_matrices(boxes.centres.as_operand(), weight.as_operand()),
            )
        });
    });

    let rows = 64;
    let distances = values(rows * ENTITY_COUNT);
    let excluded = (0..rows).map(|_| 0..20).collect::<IndexLists>();
    group.throughput(Throughput::Elements(distances.len() as u64));
    group.bench_function("top_10", |b| {
        let upload =
            || synchronize_and_unwrap(&device, device.matrix(rows, ENTITY_COUNT, &distances));
        let top = |distances: Matrix| {
            synchronize_and_unwrap(&device, device.find_nearest(distances, &excluded, 10))
        };
        b.iter_batched(upload, top, BatchSize::PerIteration);
    });
    group.finish();
    Ok(())
}

/// Waits for the device and unwraps `result`.
fn synchronize_and_unwrap<T>(device: &Device, result: cob_compute::Result<T>) -> T {
    device.synchronize().and(result).expect("the matrix shapes match")
}
