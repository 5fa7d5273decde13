//! The active set on a sparse factor.

use qp::{Algorithm, Backend, Error, Hessian, Matrix, Problem, Settings, Solution, Solver, Status};

use crate::common::data::INF;
use crate::common::random::Random;
use crate::support::{assert_near, on, optimum};

/// Stock is made at a price that swings, at most 3 a day, and kept at 0.1 a day for a demand of 1. Each day has
/// its output and its stock.
fn production(days: usize, curvature: f64) -> Problem {
    let costs = Vec::from_iter((0..days).flat_map(|day| [2.0 + (day as f64).sin(), 0.1]));
    let balance = (0..days).flat_map(|day| [(day, 2 * day, 1.0), (day, 2 * day + 1, -1.0)]);
    let carried = (1..days).map(|day| (day, 2 * day - 1, 1.0));
    let a = Matrix::from_triplets(days, 2 * days, balance.chain(carried)).unwrap();
    Problem::builder(Hessian::diagonal(&[curvature, 0.0].repeat(days)), &costs)
        .equalities(a, &vec![1.0; days])
        .bounds(&vec![0.0; 2 * days], &[3.0, INF].repeat(days))
        .build()
        .unwrap()
}

fn algorithms(solution: &Solution) -> Vec<Algorithm> {
    solution.attempts.iter().map(|attempt| attempt.algorithm).collect()
}

#[test]
fn it_takes_problems_that_a_dense_factor_has_no_memory_for() {
    for curvature in [0.0, 0.3] {
        let problem = production(2000, curvature);
        let found = optimum(&problem, &on(Backend::ActiveSet).memory_limit(10_000_000));
        assert_eq!(algorithms(&found), [Algorithm::PrincipalPivoting]);
        assert_near(&found.x, &optimum(&problem, &on(Backend::InteriorPoint)).x, 1e-9);
    }
}

#[test]
fn a_long_chain_without_curvature_is_solved() -> Result<(), Error> {
    let n = 200_000;
    let chain = (0..n).map(|j| (j, j, 3.0)).chain((1..n).map(|j| (j, j - 1, -1.0)));
    let problem =
        Problem::builder(Hessian::zero(n), &vec![1.0; n]).bounds(&vec![1.0; n], &vec![2.0; n]);
    let problem = problem.at_least(Matrix::from_triplets(n, n, chain)?, &vec![1.0; n]).build()?;
    for settings in [on(Backend::Auto), on(Backend::ActiveSet).presolve(false)] {
        assert_near(&[optimum(&problem, &settings).x[n / 2]], &[1.0], 1e-9);
    }
    Ok(())
}

#[test]
fn a_factor_beyond_the_memory_limit_is_refused() {
    let refusal = production(2000, 0.0).solve(&on(Backend::ActiveSet).memory_limit(10_000));
    assert!(
        matches!(refusal, Err(Error::TooLarge { backend: Backend::ActiveSet, .. })),
        "{refusal:?}"
    );
}

#[test]
fn a_cut_in_a_large_problem_takes_a_few_pivots() {
    for curvature in [0.0, 0.3] {
        let mut solver = Solver::new(production(5000, curvature), Settings::default()).unwrap();
        let mut x = solver.solve().unwrap().x.clone();
        for first in [1000, 4000, 7000] {
            let j = (first..).step_by(2).find(|&j| x[j] > 1.0).unwrap();
            let cut = Matrix::from_triplets(1, x.len(), [(0, j, 1.0), (0, j + 2, 1.0)]).unwrap();
            solver.add_rows(cut, &[-INF], &[0.5 * (x[j] + x[j + 2])]).unwrap();
            let found = solver.solve().unwrap().clone();
            assert_eq!(algorithms(&found), [Algorithm::PrincipalPivoting]);
            assert!(found.iterations <= 20, "{} pivots", found.iterations);
            assert_near(&found.x, &optimum(solver.problem(), &on(Backend::InteriorPoint)).x, 1e-9);
            x = found.x;
        }
        solver
            .add_rows(Matrix::from_triplets(1, x.len(), [(0, 0, 1.0)]).unwrap(), &[-INF], &[0.75])
            .unwrap();
        let conflict = solver.solve().unwrap();
        assert_eq!(
            (conflict.status, algorithms(conflict)),
            (Status::Infeasible, vec![Algorithm::PrincipalPivoting])
        );
        assert_near(&[conflict.conflict.unwrap().size], &[0.25], 1e-14);
    }
}

#[test]
fn the_interior_point_starts_from_the_last_optimum() {
    let (random, (n, m)) = (&mut Random(0), (300, 200));
    let a = Matrix::from_triplets(
        m,
        n,
        (0..6 * n).map(|k| (random.count(0, m - 1), k % n, random.real(0.0, 1.0))),
    )
    .unwrap();
    let packing =
        Problem::builder(Hessian::zero(n), &random.reals(n, -1.0, -0.5)).at_most(a, &vec![1.5; m]);
    let packing = packing.bounds(&vec![0.0; n], &vec![1.0; n]).build().unwrap();
    let costs = Vec::from_iter(packing.linear_cost().iter().map(|q| q * random.real(0.98, 1.02)));
    let mut solver = Solver::new(packing, on(Backend::InteriorPoint)).unwrap();
    let cold = solver.solve().unwrap().iterations;
    solver.set_linear_cost(&costs).unwrap();
    let found = solver.solve().unwrap().clone();
    let last = found.attempts.last().unwrap();
    assert_eq!(last.algorithm, Algorithm::InteriorPoint);
    assert!(last.iterations < cold, "{:?} against {cold}", found.attempts);
    assert_near(&found.x, &optimum(solver.problem(), &Settings::default()).x, 1e-9);
}
