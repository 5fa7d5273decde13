//! Problems and assertions that several modules share.

use std::time::Duration;

use proptest::test_runner::{Config, RngSeed};
use qp::{Backend, Problem, ProblemBuilder, Scalar, Settings, Solution, Status};

use crate::common::data::{Form, cast, distance};
use crate::common::generate::{Family, Recipe};
use crate::common::instance::{Instance, Scaling};
use crate::common::random::Random;

pub fn on(backend: Backend) -> Settings {
    Settings::default().backend(backend)
}

/// The same cases on every run. A seed has no simpler neighbours to shrink to.
pub fn seeded(cases: u32) -> Config {
    let (rng_seed, failure_persistence) = (RngSeed::Fixed(1939), None);
    Config { cases, rng_seed, failure_persistence, max_shrink_iters: 0, ..Config::default() }
}

/// The point nearest (1, 2) with x₀ + x₁ ≤ 1. It is (0, 1), with y = 2 and objective −3.
pub fn projection() -> ProblemBuilder {
    Problem::builder([[2.0, 0.0], [0.0, 2.0]], &[-2.0, -4.0]).at_most([[1.0, 1.0]], &[1.0])
}

/// An unscaled problem of this kind and size.
pub fn instance(family: Family, form: Form, (n, m): (usize, usize), seed: u64) -> Instance {
    let recipe = Recipe { family, form, grouped: false, n, m };
    Instance::new(recipe, Scaling::Unscaled, &mut Random(seed))
}

/// A definite problem that takes every back end several iterations.
pub fn laborious() -> Instance {
    let iterations =
        |instance: &Instance| optimum(&instance.problem(), &on(Backend::ActiveSet)).iterations;
    let mut instances = (0..).map(|seed| instance(Family::Definite, Form::Dense, (40, 60), seed));
    instances.find(|instance| iterations(instance) > 10).unwrap()
}

#[track_caller]
pub fn optimum<T: Scalar>(problem: &Problem<T>, settings: &Settings) -> Solution<T> {
    let solution = problem.solve(settings).unwrap();
    assert_eq!(solution.status, Status::Optimal, "{settings:?}");
    solution
}

#[track_caller]
pub fn assert_near<T: Scalar>(found: &[T], expected: &[f64], tolerance: f64) {
    let error = distance(&cast(found), expected);
    assert!(error <= tolerance, "off by {error:.1e}: {found:?} for {expected:?}");
}

/// The solution without the one field that differs between two runs.
pub fn untimed<T: Scalar>(solution: &Solution<T>) -> Solution<T> {
    let mut solution = solution.clone();
    solution.time = Duration::ZERO;
    solution
}

/// Lists every fault at once, since one alone hides how widespread a fault is.
#[track_caller]
pub fn assert_none(faults: impl IntoIterator<Item = String>) {
    let faults: Vec<String> = faults.into_iter().collect();
    assert!(faults.is_empty(), "{} faults:\n{}", faults.len(), faults.join("\n"));
}
