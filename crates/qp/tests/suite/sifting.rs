//! Far more variables than an optimum leaves off their bounds.

use qp::{Algorithm, Backend, Ending, Hessian, Matrix, Problem, ProblemBuilder, Settings, Status};

use crate::common::data::{INF, dot, largest};
use crate::common::random::Random;
use crate::support::{assert_near, on, optimum};

const N: usize = 3000;
const RANK: usize = 20;

/// A problem with P = VVᵀ and x ≥ 0, and its optimum. Each of the first ten variables is positive there,
/// and every other has a positive reduced cost.
fn planted(random: &mut Random) -> (ProblemBuilder, Vec<f64>) {
    let v = random.reals(N * RANK, -1.0, 1.0);
    let x = Vec::from_iter((0..N).map(|j| if j < 10 { random.real(1.0, 2.0) } else { 0.0 }));
    let w = Vec::from_iter((0..RANK).map(|c| (0..10).map(|j| v[j * RANK + c] * x[j]).sum::<f64>()));
    let reduced = |j: usize| if j < 10 { 0.0 } else { 0.5 + (j % 7) as f64 };
    let q = Vec::from_iter(v.chunks(RANK).enumerate().map(|(j, row)| reduced(j) - dot(row, &w)));
    let p = Hessian::low_rank(&[0.0; N], Matrix::from_row_major(N, RANK, v).unwrap());
    (Problem::builder(p, &q).lower_bounds(&[0.0; N]), x)
}

fn row(entry: impl Fn(usize) -> f64) -> Matrix {
    Matrix::from_row_major(1, N, Vec::from_iter((0..N).map(entry))).unwrap()
}

#[track_caller]
fn sifted(problem: &Problem) -> qp::Solution {
    let solution = problem.solve(&Settings::default().presolve(false)).unwrap();
    let first = solution.attempts[0];
    assert_eq!((first.algorithm, first.ending), (Algorithm::Sifting, Ending::Solved));
    solution
}

#[test]
fn a_sparse_optimum_is_found_with_exact_zeros() {
    for seed in 0..5 {
        let (builder, x) = planted(&mut Random(seed));
        let solution = sifted(&builder.build().unwrap());
        assert_near(&solution.x, &x, 1e-11);
        assert_eq!(largest(solution.x[10..].iter().copied()), 0.0);
    }
}

#[test]
fn a_row_that_the_first_set_cannot_meet_calls_in_its_own_variables() {
    let problem = planted(&mut Random(0)).0.at_least(row(|j| f64::from(j >= N - 2)), &[5.0]);
    let problem = problem.build().unwrap();
    let (solution, other) = (sifted(&problem), optimum(&problem, &on(Backend::InteriorPoint)));
    assert_near(&[solution.x[N - 2] + solution.x[N - 1]], &[5.0], 1e-12);
    assert_near(&solution.x, &other.x, 1e-9);
}

#[test]
fn a_conflict_is_proved_over_all_variables() {
    let problem = planted(&mut Random(0)).0.at_most(row(|_| 1.0), &[1.0]);
    let problem = problem.at_least(row(|j| 1.0 + (j % 3) as f64), &[3.5]).build().unwrap();
    let qp::Solution { status, y, .. } = sifted(&problem);
    assert_eq!(status, Status::Infeasible);
    // Every column of Aᵀy is at least zero, and the limits' sum is negative.
    assert!(y[1] < 0.0 && y[0] + 3.0 * y[1] > -1e-12 && y[0] + 3.5 * y[1] < 0.0, "{y:?}");
}

#[test]
fn every_round_is_reported_though_its_rows_cannot_be_met() {
    let problem = planted(&mut Random(0)).0.at_least(row(|j| 1.0 + (j % 3) as f64), &[60.0]);
    let (problem, mut seen) = (problem.upper_bounds(&[1.0; N]).build().unwrap(), Vec::new());
    let solution = problem.solve_with(&Settings::default(), |progress| {
        seen.extend((!progress.is_repeat).then_some(progress.iteration));
        std::ops::ControlFlow::Continue(())
    });
    let solution = solution.unwrap();
    assert_eq!(solution.attempts[0].algorithm, Algorithm::Sifting);
    assert_eq!((solution.status, seen), (Status::Optimal, Vec::from_iter(1..=solution.iterations)));
}

#[test]
fn two_copies_of_a_row_that_disagree_are_found_at_once() {
    let wave = || row(|j| (j as f64).sin());
    let problem = planted(&mut Random(0)).0.at_most(wave(), &[1.0]).at_least(wave(), &[1.5]);
    let solution = sifted(&problem.build().unwrap());
    assert_eq!(solution.status, Status::Infeasible);
    assert_near(&[solution.y[0] / solution.y[1]], &[-1.0], 1e-11);
    assert!(solution.iterations <= 3, "{}", solution.iterations);
}

#[test]
fn a_ray_within_the_set_is_one_of_the_whole_problem() {
    let q = Vec::from_iter((0..N).map(|j| if j == 1234 { -2.0 } else { 1.0 }));
    let balance = row(|j| if j % 2 == 0 { 1.0 } else { -1.0 });
    let problem = Problem::builder(Hessian::zero(N), &q).equalities(balance.clone(), &[1.0]);
    let solution = sifted(&problem.lower_bounds(&[0.0; N]).build().unwrap());
    assert_eq!(solution.status, Status::Unbounded);
    let along: f64 = balance.entries().map(|(_, j, a)| a * solution.x[j]).sum();
    assert!(along.abs() < 1e-12 && dot(&q, &solution.x) < -0.1);
    assert!(solution.x.iter().all(|&step| step >= 0.0));
}

#[test]
fn a_knapsack_with_most_variables_at_their_far_bound_is_solved() {
    let q = Vec::from_iter((0..N).map(|j| -1.0 - j as f64));
    let problem = Problem::builder(Hessian::zero(N), &q).at_most(row(|_| 1.0), &[2000.5]);
    let problem = problem.bounds(&[0.0; N], &[1.0; N]).build().unwrap();
    let x = Vec::from_iter((0..N).map(|j| (j as f64 - 998.5).clamp(0.0, 1.0)));
    assert_near(&optimum(&problem, &Settings::default()).x, &x, 1e-12);
}

#[test]
fn variables_without_bounds_are_not_sifted() {
    let problem = Problem::builder(Hessian::zero(N), &[1.0; N]).equalities(row(|_| 1.0), &[4.0]);
    let problem = problem.bounds(&[-INF; N], &[INF; N]).build().unwrap();
    let solution = optimum(&problem, &Settings::default().presolve(false));
    assert!(solution.attempts.iter().all(|attempt| attempt.algorithm != Algorithm::Sifting));
    assert_near(&[solution.objective, solution.y[0]], &[4.0, -1.0], 1e-10);
}
