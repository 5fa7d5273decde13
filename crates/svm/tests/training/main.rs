//! Training and prediction, judged by known answers and by the KKT conditions.

mod bulk;
mod cases;
#[cfg(feature = "cluster")]
mod cluster;
mod folds;
mod generated;
mod in_place;
mod kernels;
mod lasso;
mod linear;
mod optimality;
mod public_data;
mod refits;
mod refusals;
mod scales;
mod validation;

use proptest::test_runner::{Config, RngSeed};
use svm::{Dataset, Features, Formulation, Kernel, Model};

const GAUSSIAN: Kernel = Kernel::Gaussian { gamma: 0.5 };
const SOFT: Formulation = Formulation::CSvc { c: 2.0 };
const FORMULATIONS: [Formulation; 5] = [
    SOFT,
    Formulation::NuSvc { nu: 0.7 },
    Formulation::OneClass { nu: 0.3 },
    Formulation::EpsilonSvr { c: 2.0, epsilon: 0.2 },
    Formulation::NuSvr { c: 2.0, nu: 0.4 },
];

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Numbers spread evenly over [−1, 1).
fn uniform(mut state: u64) -> impl FnMut() -> f64 {
    move || {
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 11) as f64 / (1_u64 << 52) as f64 - 1.0
    }
}

/// Cubes of side 2 with the labels 0, 1, …, which lie `apart` along the first axis.
fn cubes(seed: u64, [rows, columns, classes]: [usize; 3], apart: f64) -> Dataset {
    let (mut noise, labels) =
        (uniform(seed), Vec::from_iter((0..rows).map(|row| (row % classes) as f64)));
    let centre = |at: usize| {
        if at.is_multiple_of(columns) { 1.0 + apart * labels[at / columns] } else { 0.0 }
    };
    let values = (0..rows * columns).map(|at| centre(at) + noise()).collect();
    Dataset::new(Features::dense(rows, columns, values).unwrap(), labels).unwrap()
}

fn select(data: &Dataset, rows: &[usize]) -> Dataset {
    Dataset::new(data.features().select(rows), rows.iter().map(|&row| data.labels()[row]).collect())
        .unwrap()
}

/// The decision values, straight from the kernel's definition.
fn by_definition(model: &Model, features: &Features) -> Vec<f64> {
    let value = |x: svm::Row, machine: &svm::Machine| {
        let kernel = |&vector: &usize| model.kernel().value(model.support_vectors().row(vector), x);
        machine
            .support()
            .iter()
            .map(kernel)
            .zip(machine.coefficients())
            .map(|(k, c)| k * c)
            .sum::<f64>()
            + machine.bias()
    };
    features
        .iter()
        .flat_map(|x| model.machines().iter().map(move |machine| value(x, machine)))
        .collect()
}

/// Each difference is at most `tolerance`, relative to the expected value if that is above one.
#[track_caller]
fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    for (at, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert!(
            (found - expected).abs() <= tolerance * expected.abs().max(1.0),
            "entry {at} is {found}, not {expected}"
        );
    }
}

#[track_caller]
fn assert_optimal(model: &Model, data: &Dataset, tolerance: f64) {
    for (margins, machine) in model.margins(data).unwrap().iter().zip(model.machines()) {
        let (kkt, size) =
            (margins.kkt, machine.coefficients().iter().map(|c| c.abs()).sum::<f64>());
        assert!(kkt.violation <= tolerance && kkt.unmatched == 0, "{kkt:?}");
        assert!(kkt.bound_violation <= 1e-12 * size && kkt.imbalance <= 1e-9 * size, "{kkt:?}");
        assert!(
            (kkt.primal_objective + kkt.dual_objective).abs() <= 10.0 * tolerance * size.max(1.0),
            "{kkt:?}"
        );
    }
}
