//! Training and prediction on generated data: `cargo bench --bench svm`.

use criterion::{BenchmarkId, Criterion, criterion_group, criterion_main};
use svm::{Backend, Dataset, Features, Formulation, Grid, Kernel, Trainer};

const SOFT: Formulation = Formulation::CSvc { c: 1.0 };

/// Two overlapping cubes of uniform points.
fn cubes(rows: usize, columns: usize) -> Dataset {
    let mut state = 1_u64;
    let mut uniform = || {
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 11) as f64 / (1_u64 << 52) as f64 - 1.0
    };
    let labels: Vec<f64> = (0..rows).map(|row| [1.0, -1.0][row % 2]).collect();
    let shift = 0.8 / (columns as f64).sqrt();
    let values = (0..rows * columns).map(|at| uniform() + shift * labels[at / columns]).collect();
    Dataset::new(Features::dense(rows, columns, values).unwrap(), labels).unwrap()
}

fn gaussian(columns: usize) -> Trainer {
    Trainer::new(SOFT, Kernel::Gaussian { gamma: 1.0 / columns as f64 })
}

/// One dual on each back end.
fn back_ends(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("dual");
    for rows in [100, 400, 1600] {
        let data = cubes(rows, 20);
        for &backend in Backend::ALL {
            let trainer = gaussian(20).backend(backend);
            group.bench_function(BenchmarkId::new(backend.name(), rows), |b| {
                b.iter(|| trainer.train(&data).unwrap())
            });
        }
    }
}

fn kernel_machines(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("gaussian");
    for columns in [10, 300] {
        let (data, trainer) = (cubes(10_000, columns), gaussian(columns));
        let model = trainer.train(&data).unwrap();
        group.bench_function(BenchmarkId::new("train", columns), |b| {
            b.iter(|| trainer.train(&data).unwrap())
        });
        group.bench_function(BenchmarkId::new("predict", columns), |b| {
            b.iter(|| model.predict(data.features()).unwrap())
        });
    }
    let (data, grid) =
        (cubes(2000, 10), Grid::default().c([0.1, 1.0, 10.0]).gamma([0.03, 0.1, 0.3]));
    group.bench_function("tune", |b| b.iter(|| gaussian(10).tune(&data, &grid, 5).unwrap()));
}

/// The time should grow in proportion to the rows.
fn linear_machines(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("linear");
    for rows in [10_000, 100_000] {
        let (data, trainer) = (cubes(rows, 50), Trainer::new(SOFT, Kernel::Linear));
        group.bench_function(BenchmarkId::new("train", rows), |b| {
            b.iter(|| trainer.train(&data).unwrap())
        });
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10);
    targets = back_ends, kernel_machines, linear_machines
}
criterion_main!(benches);
