//! Problems and assertions that several modules share.

use std::fmt::Display;
use std::time::Duration;

use proptest::test_runner::{Config, RngSeed};
use qp::{Backend, Problem, ProblemBuilder, Scalar, Settings, Solution, Status};

use crate::common::data::{Data, Form, INF, cast, distance};
use crate::common::generate::{Family, Recipe};
use crate::common::instance::{Instance, Scaling, is_verdict};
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

/// A few variables and rows of small whole numbers. No answer is planted, so any verdict may be right.
pub fn whole_numbers(random: &mut Random) -> Data {
    let n = random.count(2, 5);
    let vector = |random: &mut Random| Vec::from_iter((0..n).map(|_| random.whole(-2, 2)));
    let limits = |random: &mut Random| {
        let (lower, width) = (random.whole(-4, 2), random.whole(0, 6));
        random.pick(&[[lower, INF], [-INF, lower + width], [lower, lower + width]])
    };
    let mut data = Data::default();
    for _ in 0..n {
        let bounds = if random.chance(0.4) { [-INF, INF] } else { limits(random) };
        data.add_variable(random.whole(-9, 9), bounds);
    }
    let rank = random.pick(&[0, 1, n]);
    data.set_factors(vec![0.0; n], (0..rank).map(|_| vector(random)).collect());
    for _ in 0..random.count(1, n + 1) {
        data.add_row(vector(random).into_iter().enumerate(), limits(random));
    }
    Data { factors: None, ..data }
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
    solution.attempts.iter_mut().for_each(|attempt| attempt.time = Duration::ZERO);
    solution
}

/// The answers of a solver that may withhold some verdicts.
#[derive(Default)]
pub struct Tally {
    right: usize,
    withheld: Vec<String>,
    wrong: Vec<String>,
}

impl Tally {
    pub fn add(&mut self, name: impl Display, status: Status, judged: Result<(), String>) {
        match judged {
            Ok(()) => self.right += 1,
            Err(reason) if is_verdict(status) => self.wrong.push(format!("{name}: {reason}")),
            Err(_) => self.withheld.push(format!("{name}: {status}")),
        }
    }

    /// The false verdicts, and the withheld ones too unless this `share` of all is right.
    pub fn faults(mut self, share: f64) -> Vec<String> {
        let count = self.right + self.withheld.len() + self.wrong.len();
        assert!(count > 0, "nothing was solved");
        if (self.right as f64) < share * count as f64 {
            self.wrong.extend(self.withheld);
        }
        self.wrong
    }
}

/// Lists every fault at once, since one alone hides how widespread a fault is.
#[track_caller]
pub fn assert_none(faults: impl IntoIterator<Item = String>) {
    let faults: Vec<String> = faults.into_iter().collect();
    assert!(faults.is_empty(), "{} faults:\n{}", faults.len(), faults.join("\n"));
}
