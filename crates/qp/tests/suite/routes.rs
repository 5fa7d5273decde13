//! The back end that `auto` chooses for each structure, and that it finds the answer there.

use qp::{Backend, Error, Hessian, Matrix, Problem, Settings};

use crate::common::data::{Data, Form, INF};
use crate::common::random::Random;
use crate::support::{assert_near, on, optimum};

#[test]
fn a_band_in_a_dense_array_is_solved_as_a_sparse_one() {
    let mut data = Data::empty(200);
    (0..200).for_each(|j| (data.p[j][j], data.q[j]) = (1.0, (j as f64).sin()));
    (1..200).for_each(|j| data.add_row([(j, 1.0), (j - 1, -1.0)], [0.0, INF]));
    let [dense, sparse] = [Form::Dense, Form::Sparse]
        .map(|form| optimum::<f64>(&data.problem(form), &Settings::default()));
    assert_eq!((dense.backend, dense.x), (Backend::InteriorPoint, sparse.x));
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
fn many_sparse_rows_go_to_the_interior_point_only_if_they_are_short() {
    for (length, backend) in [(3, Backend::InteriorPoint), (28, Backend::ActiveSet)] {
        let problem = dense_with_rows(300, 300, length).problem::<f64>(Form::Dense);
        let solution = optimum(&problem, &Settings::default());
        assert_eq!(solution.backend, backend);
        assert_near(&solution.x, &[1.0; 300], 1e-9);
    }
}

#[test]
fn least_squares_goes_to_the_interior_point() -> Result<(), Error> {
    let (n, random) = (100, &mut Random(0));
    let values: Vec<f64> = (0..2 * n * n).map(|_| random.real(-1.0, 1.0)).collect();
    let problem = Problem::builder(
        Hessian::low_rank(&vec![0.0; n], Matrix::from_row_major(n, 2 * n, values)?),
        &(0..n).map(|j| (j as f64).sin()).collect::<Vec<_>>(),
    );
    let problem = problem.lower_bounds(&vec![0.0; n]).build()?;
    let [auto, named] = [Backend::Auto, Backend::ActiveSet].map(|b| optimum(&problem, &on(b)));
    assert_eq!(auto.backend, Backend::InteriorPoint);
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
