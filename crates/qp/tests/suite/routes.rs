//! The attempts that `auto` makes on each structure, and that it finds the answer there.

use qp::{
    Algorithm, Backend, Ending, Error, Hessian, KktForm, Matrix, Problem, Purpose, Settings,
    Solution, Solver, Status,
};

use crate::common::data::{Data, Form, INF};
use crate::common::random::Random;
use crate::support::{assert_near, on, optimum};

fn route(solution: &Solution) -> Vec<(Algorithm, Option<KktForm>, Ending)> {
    solution.attempts.iter().map(|a| (a.algorithm, a.form, a.ending)).collect()
}

#[test]
fn a_band_in_a_dense_array_is_solved_as_a_sparse_one() {
    let mut data = Data::empty(200);
    (0..200).for_each(|j| (data.p[j][j], data.q[j]) = (1.0, (j as f64).sin()));
    (1..200).for_each(|j| data.add_row([(j, 1.0), (j - 1, -1.0)], [0.0, INF]));
    let [dense, sparse] = [Form::Dense, Form::Sparse]
        .map(|form| optimum::<f64>(&data.problem(form), &Settings::default()));
    assert_eq!(
        route(&dense),
        [(Algorithm::InteriorPoint, Some(KktForm::Envelope), Ending::Solved)]
    );
    assert_eq!(dense.x, sparse.x);
}

/// A dense definite P whose optimum is x = 1, with `m` slack rows of `length` entries.
fn dense_with_rows(n: usize, m: usize, length: usize) -> Data {
    let mut data = Data::empty(n);
    data.p.iter_mut().for_each(|row| row.fill(0.5));
    (0..n).for_each(|j| (data.p[j][j], data.q[j]) = (1.5, -1.0 - 0.5 * n as f64));
    (0..m).for_each(|i| data.add_row((i..i + length).map(|j| (j % n, 1.0)), [0.0, INF]));
    data
}

#[test]
fn many_sparse_rows_are_solved_whether_short_or_long() {
    for length in [3, 28] {
        let problem = dense_with_rows(300, 300, length).problem::<f64>(Form::Dense);
        assert_near(&optimum(&problem, &Settings::default()).x, &[1.0; 300], 1e-9);
    }
}

/// The same P within a box that cuts off every other variable of that optimum.
fn dense_in_box(n: usize) -> Problem {
    let mut data = dense_with_rows(n, 0, 0);
    (0..n).for_each(|j| (data.lower[j], data.upper[j]) = (0.0, if j % 2 == 0 { 0.5 } else { 9.0 }));
    data.problem(Form::Dense)
}

#[test]
fn few_bounds_change_singly_and_many_change_at_once() {
    for (n, algorithm, form) in [
        (6, Algorithm::DualActiveSet, KktForm::Updated),
        (200, Algorithm::PrimalDualActiveSet, KktForm::Dense),
    ] {
        let (solution, half) = (optimum(&dense_in_box(n), &Settings::default()), n as f64 / 2.0);
        assert_eq!(route(&solution), [(algorithm, Some(form), Ending::Solved)]);
        assert_near(&solution.x[..2], &[0.5, (1.0 + 0.75 * half) / (1.0 + 0.5 * half)], 1e-12);
    }
}

#[test]
fn a_hot_start_keeps_the_method_that_was_quick() -> Result<(), Error> {
    for (n, form) in [(6, KktForm::Updated), (200, KktForm::Dense)] {
        let mut solver = Solver::new(dense_in_box(n), Settings::default())?;
        let first = solver.solve()?.x.clone();
        let again = solver.solve()?;
        assert_eq!((again.attempts.len(), again.attempts[0].form), (1, Some(form)));
        assert!(again.iterations <= 1);
        assert_near(&again.x, &first, 1e-12);
    }
    Ok(())
}

#[test]
fn a_named_back_end_makes_every_attempt() {
    let problem = dense_with_rows(60, 90, 3).problem::<f64>(Form::Dense);
    for backend in [Backend::InteriorPoint, Backend::ActiveSet, Backend::ConjugateGradient] {
        let solution = optimum(&problem, &on(backend));
        assert!(solution.attempts.iter().all(|attempt| attempt.backend == backend));
        assert_near(&solution.x, &[1.0; 60], 1e-9);
    }
}

#[test]
fn a_ray_lists_the_search_for_a_feasible_point() -> Result<(), Error> {
    let problem = Problem::builder(Hessian::zero(2), &[-1.0, 0.0]).at_least([[1.0, -1.0]], &[1.0]);
    let solution = problem.lower_bounds(&[0.0, 2.0]).build()?.solve(&Settings::default())?;
    let last = solution.attempts[solution.attempts.len() - 1];
    assert_eq!(
        (solution.status, last.purpose, last.ending),
        (Status::Unbounded, Purpose::Feasibility, Ending::Solved)
    );
    assert_eq!(solution.iterations, solution.attempts.iter().map(|a| a.iterations).sum::<usize>());
    Ok(())
}

#[test]
fn least_squares_changes_many_bounds_at_once() -> Result<(), Error> {
    let (n, random) = (100, &mut Random(0));
    let values: Vec<f64> = (0..2 * n * n).map(|_| random.real(-1.0, 1.0)).collect();
    let problem = Problem::builder(
        Hessian::low_rank(&vec![0.0; n], Matrix::from_row_major(n, 2 * n, values)?),
        &(0..n).map(|j| (j as f64).sin()).collect::<Vec<_>>(),
    );
    let problem = problem.lower_bounds(&vec![0.0; n]).build()?;
    let [auto, named] = [Backend::Auto, Backend::InteriorPoint].map(|b| optimum(&problem, &on(b)));
    assert_eq!(auto.attempts[0].algorithm, Algorithm::PrimalDualActiveSet);
    assert_near(&auto.x, &named.x, 1e-10);
    Ok(())
}

#[test]
fn conjugate_gradients_take_a_small_problem_whose_factor_is_denied_its_memory() {
    let problem = dense_with_rows(200, 0, 0).problem::<f64>(Form::Dense);
    let solution =
        optimum(&problem, &Settings::default().assume_convex(true).memory_limit(100_000));
    assert_eq!(solution.backend, Backend::ConjugateGradient);
    assert_near(&solution.x, &[1.0; 200], 1e-9);
}

#[test]
#[cfg(feature = "io")]
fn an_active_set_that_cannot_meet_its_rows_soon_hands_over() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/degenerate-in-mixed-units.json");
    let problem = qp::io::ProblemFile::load(path).unwrap().problem;
    let solution = optimum(&problem, &Settings::default());
    assert_near(&[solution.objective], &[-8.544_275_514], 1e-8);
    assert!(solution.iterations < 1000, "{}", solution.iterations);
}
