//! Irreducible conflicts and least relaxations of generated infeasible problems.

use std::ops::ControlFlow;

use qp::{Activity, Settings, Status};

use crate::common::audit::Claim;
use crate::common::data::{Data, Form, INF, dot};
use crate::common::random::Random;

/// Many more random half-spaces than a box in a few dimensions can meet.
fn overconstrained(seed: u64) -> Data {
    let (random, n) = (&mut Random(seed), 2 + seed as usize % 5);
    let mut data = Data::empty(n);
    (data.lower, data.upper) = (vec![-1.0; n], vec![1.0; n]);
    for _ in 0..12 * n {
        data.add_row(random.reals(n, -1.0, 1.0).into_iter().enumerate(), [0.25, INF]);
    }
    data
}

fn status_of(data: &Data) -> Status {
    data.problem::<f64>(Form::Dense).solve(&Settings::default()).unwrap().status
}

#[test]
fn no_limit_can_be_left_out_of_an_irreducible_conflict() {
    for data in (0..30).map(overconstrained) {
        let problem = data.problem::<f64>(Form::Sparse);
        let conflict = problem.irreducible_conflict(&Settings::default()).unwrap().unwrap();
        assert_eq!(Claim::of(&conflict).audit(&data, 1e-9), Ok(()));
        let sides = [conflict.active_bounds, conflict.active_rows].concat();
        let named: Vec<_> = (0..sides.len()).filter(|&k| sides[k] != Activity::Inactive).collect();
        assert!(named.len() <= data.q.len() + 1, "Helly's theorem allows no more");
        for &dropped in &named {
            let mut rest = data.clone();
            for k in (0..sides.len()).filter(|&k| k == dropped || !named.contains(&k)) {
                (rest.lower[k], rest.upper[k]) = (-INF, INF);
            }
            assert_eq!(status_of(&rest), Status::Optimal);
        }
        let stopped = problem
            .irreducible_conflict_with(&Settings::default().max_iterations(0), |_| {
                ControlFlow::Break(())
            });
        assert_eq!(stopped, Ok(None));
    }
}

#[test]
fn the_least_relaxation_suffices_and_a_smaller_one_does_not() {
    for data in (0..30).map(overconstrained) {
        let problem = data.problem::<f64>(Form::Sparse);
        let least = problem.least_relaxation(&Settings::default()).unwrap().unwrap();
        for (row, moved) in data.a.iter().zip(&least.rows) {
            assert!(((dot(row, &least.x) - 0.25).min(0.0) - moved).abs() < 1e-9);
        }
        for (share, status) in [(1.001, Status::Optimal), (0.999, Status::Infeasible)] {
            let mut relaxed = data.clone();
            for (k, moved) in least.bounds.iter().chain(&least.rows).enumerate() {
                relaxed.lower[k] += share * moved.min(0.0);
                relaxed.upper[k] += share * moved.max(0.0);
            }
            assert_eq!(status_of(&relaxed), status);
        }
    }
}
