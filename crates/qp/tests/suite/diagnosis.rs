//! Irreducible conflicts and least relaxations of generated infeasible problems.

use std::ops::ControlFlow;

use qp::{Activity, Error, Hessian, Matrix, Problem, Settings, Status};

use crate::common::audit::Claim;
use crate::common::data::{Data, Form, INF, dot};
use crate::common::random::Random;
use crate::support::assert_near;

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

#[test]
fn of_equal_relaxations_one_with_few_moves_is_given() -> Result<(), Error> {
    // Moving the row by one is as good as moving any bounds by one in all.
    for n in [2, 7, 120] {
        let problem = Problem::builder(Hessian::zero(n), &vec![0.0; n])
            .equalities(Matrix::from_row_major(1, n, vec![1.0; n])?, &[n as f64 + 1.0])
            .bounds(&vec![0.0; n], &vec![1.0; n])
            .build()?;
        let least = problem.least_relaxation(&Settings::default())?.unwrap();
        let moves: Vec<_> = least.rows.iter().chain(&least.bounds).filter(|&&m| m != 0.0).collect();
        assert!(moves.len() == 1 && (moves[0].abs() - 1.0).abs() < 1e-9, "{moves:?}");
    }
    let crossed = Problem::builder([[1.0_f64]], &[0.0]).bounds(&[3.0], &[1.0]).build()?;
    let least = crossed.least_relaxation(&Settings::default())?.unwrap();
    assert!((least.bounds[0].abs() - 2.0).abs() < 1e-12, "{least:?}");
    Ok(())
}

#[test]
fn a_long_conflict_takes_few_iterations() -> Result<(), Error> {
    // Steps of at least one that do not fit between the ends. The last step is stated `copies` times.
    let n = 2000;
    for copies in [1, 3] {
        let steps: Vec<usize> = (0..n - 2).chain(vec![n - 2; copies]).collect();
        let entries = steps.iter().enumerate().flat_map(|(i, &j)| [(i, j, -1.0), (i, j + 1, 1.0)]);
        let (mut lb, mut ub) = (vec![-INF; n], vec![INF; n]);
        (lb[0], ub[n - 1]) = (0.0, n as f64 - 2.0);
        let problem = Problem::builder(Hessian::zero(n), &vec![1.0; n])
            .at_least(Matrix::from_triplets(steps.len(), n, entries)?, &vec![1.0; steps.len()])
            .bounds(&lb, &ub)
            .build()?;
        let conflict = problem.irreducible_conflict(&Settings::default())?.unwrap();
        let named = conflict.active_rows.iter().filter(|&&side| side == Activity::Lower).count();
        assert_eq!(named, n - 1);
        assert!(conflict.iterations < n / 4, "{} iterations", conflict.iterations);
    }
    Ok(())
}

/// Loads of 4 and 3 lie behind a line that is rated at 5.
fn overloaded() -> Problem {
    let loads = Problem::builder(Hessian::zero(2), &[0.0; 2]).bounds(&[4.0, 3.0], &[4.0, 3.0]);
    loads.at_most([[1.0, 1.0]], &[5.0]).build().unwrap()
}

#[test]
fn weights_choose_the_limits_that_move() {
    let relax = |weights: qp::LimitWeights| {
        overloaded().least_weighted_relaxation(&weights, &Settings::default())
    };
    let fixed_rating = qp::LimitWeights::default().row_limits(&[INF], &[INF]);
    for (loads, moves, total) in [
        ([5.0, 2.0], [0.0, -2.0], 4.0),
        ([9.0, INF], [-2.0, 0.0], 18.0),
        ([0.0, 1.0], [-2.0, 0.0], 0.0),
    ] {
        let least = relax(fixed_rating.clone().bounds(&loads, &loads)).unwrap().unwrap();
        assert_near(
            &[&least.bounds[..], &least.rows, &[least.total]].concat(),
            &[moves[0], moves[1], 0.0, total],
            1e-12,
        );
    }
    let error = |weights| relax(weights).unwrap_err().to_string();
    assert!(
        error(fixed_rating.clone().bounds(&[INF; 2], &[1.0; 2]))
            .contains("the fixed limits cannot all be met")
    );
    assert_eq!(
        error(fixed_rating.bounds(&[1.0, -1.0], &[1.0; 2])),
        "lb's weight[1] is -1, which is not allowed"
    );
}

#[test]
fn a_conflict_has_its_size_and_its_share_of_the_limits() {
    let conflict = |problem: Problem| {
        problem.solve(&Settings::default()).unwrap().conflict.map(|c| [c.size, c.share])
    };
    assert_near(&conflict(overloaded()).unwrap(), &[2.0, 2.0 / 12.0], 1e-14);

    // Three supplies of a third, printed to six decimals, fall short of a demand of 100.
    let shipped = Problem::builder(Hessian::zero(3), &[1.0; 3]).equalities([[1.0; 3]], &[100.0]);
    let [size, share] =
        conflict(shipped.clone().upper_bounds(&[33.333333; 3]).build().unwrap()).unwrap();
    assert_near(&[size / 1e-6, share / 5e-9], &[1.0; 2], 1e-6);
    assert_eq!(
        conflict(shipped.clone().bounds(&[3.0; 3], &[1.0, INF, INF]).build().unwrap()),
        Some([2.0, 0.5])
    );
    assert_eq!(conflict(shipped.build().unwrap()), None);
}
