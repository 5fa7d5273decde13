//! One step of the `mpc` example's controller, with 50 variables and 100 rows, cold and warm.
//!
//! The steps are also written to `target/tmp/closed-loop.json`, from which
//! `benches/peers/run closed-loop` times DAQP on them.

#[allow(dead_code)]
#[path = "../../examples/mpc/plant.rs"]
mod plant;

use std::cell::LazyCell;

use criterion::Criterion;
use plant::{PERIOD, Plant};
use qp::{Backend, Problem, Solver, Status};

use crate::{GENERAL, settings};

/// The problems of the second period, by which time the motion repeats.
fn record() -> Vec<Problem> {
    let mut plant = Plant::at_rest();
    let mut steps = Vec::new();
    for _ in 0..2 * PERIOD {
        let problem = plant.problem().unwrap();
        let solution = problem.solve(&settings(Backend::Auto)).unwrap();
        plant.advance(&solution.x);
        steps.push((problem, solution));
    }
    let steps = steps.split_off(PERIOD);
    let path = concat!(env!("CARGO_TARGET_TMPDIR"), "/closed-loop.json");
    std::fs::write(path, serde_json::to_vec(&steps).unwrap()).unwrap();
    steps.into_iter().map(|(problem, _)| problem).collect()
}

pub fn run(criterion: &mut Criterion) {
    let problems = LazyCell::new(record);
    let mut group = criterion.benchmark_group("closed-loop");
    let by_default = GENERAL.map(|backend| (backend.to_string(), settings(backend)));
    // DAQP stops at an absolute tolerance, and does not go on to working accuracy.
    let literal = ("auto-1e-9".to_string(), settings(Backend::Auto).eps_abs(1e-9));
    for (name, settings) in by_default.into_iter().chain([literal]) {
        // Each sample goes on from where the last stopped, so that all steps weigh the same.
        let (mut step, mut solver) = (0, None);
        let mut next = || {
            step += 1;
            &problems[step % PERIOD]
        };
        group.bench_function(format!("{name}/cold"), |bencher| {
            LazyCell::force(&problems);
            bencher.iter(|| assert_eq!(next().solve(&settings).unwrap().status, Status::Optimal));
        });
        group.bench_function(format!("{name}/warm"), |bencher| {
            let solver = solver
                .get_or_insert_with(|| Solver::new(next().clone(), settings.clone()).unwrap());
            bencher.iter(|| {
                let problem = next();
                let (lower, upper) = problem.row_limits();
                solver.set_linear_cost(problem.linear_cost()).unwrap();
                solver.set_row_limits(lower, upper).unwrap();
                assert_eq!(solver.solve().unwrap().status, Status::Optimal);
            });
        });
    }
    group.finish();
}
