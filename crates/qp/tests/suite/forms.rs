//! The ways to give a problem: matrices, triangles, low rank, least squares, and large sparse.

use qp::faer::Mat;
use qp::faer::sparse::{SparseColMat, Triplet};
use qp::{Backend, Error, Hessian, Matrix, Problem, Solver};

use crate::common::GENERAL;
use crate::common::data::{INF, distance, dot};
use crate::common::random::Random;
use crate::support::{assert_near, on, optimum};

#[test]
fn every_constructor_makes_the_same_matrix() -> Result<(), Error> {
    let rows = [[1.0, 0.0, 2.0], [0.0, 0.0, 3.0]];
    let entries = [(0, 0, 1.0), (0, 2, 2.0), (1, 2, 3.0)];
    let triplets = entries.map(|(i, j, value)| Triplet::new(i, j, value));
    let sparse = SparseColMat::<usize, f64>::try_new_from_triplets(2, 3, &triplets).unwrap();
    for matrix in [
        Matrix::from(rows),
        Matrix::from(&rows),
        Matrix::from(Mat::from_fn(2, 3, |i, j| rows[i][j])),
        Matrix::from(Mat::from_fn(3, 2, |j, i| rows[i][j]).transpose()),
        Matrix::try_from(sparse.as_ref())?,
        Matrix::from_rows(3, rows.map(Vec::from))?,
        Matrix::from_row_major(2, 3, rows.concat())?,
        Matrix::from_column_major(2, 3, &[1.0, 0.0, 0.0, 0.0, 2.0, 3.0])?,
        Matrix::from_triplets(2, 3, [(1, 2, 1.0), (0, 2, 2.0), (1, 2, 2.0), (0, 0, 1.0)])?,
        Matrix::from_compressed_rows(2, 3, &[0, 2, 3], &[2, 0, 2], &[2.0, 1.0, 3.0])?,
        Matrix::from_compressed_columns(2, 3, &[0, 1, 1, 3], &[0, 0, 1], &[1.0, 2.0, 3.0])?,
    ] {
        assert_eq!((matrix.nrows(), matrix.ncols()), (2, 3));
        assert_eq!(matrix.entries().collect::<Vec<_>>(), entries);
        assert_eq!(matrix.transposed().transposed(), matrix);
    }
    Ok(())
}

#[test]
fn rows_keep_their_order_and_multipliers_their_signs() -> Result<(), Error> {
    let problem = Problem::builder(Hessian::diagonal(&[1.0; 5]), &[0.0; 5])
        .constant(10.0)
        .at_least([[1.0, 0.0, 0.0, 0.0, 0.0]], &[1.0])
        .equalities([[0.0, 1.0, 0.0, 0.0, 0.0]], &[2.0])
        .at_most([[0.0, 0.0, 1.0, 0.0, 0.0]], &[-3.0])
        .bounds(&[-1e20, -INF, -INF, 4.0, -INF], &[1e30, INF, INF, INF, -5.0])
        .build()?;
    assert_eq!((problem.bounds().0[0], problem.bounds().1[0]), (-INF, INF));
    for backend in GENERAL {
        use qp::Activity::{Both, Inactive, Lower, Upper};
        let solution = optimum(&problem, &on(backend));
        assert_near(&solution.x, &[1.0, 2.0, -3.0, 4.0, -5.0], 1e-9);
        assert_near(&solution.y, &[-1.0, -2.0, 3.0], 1e-9);
        assert_near(&solution.z, &[0.0, 0.0, 0.0, -4.0, 5.0], 1e-9);
        assert_near(&[solution.objective], &[37.5], 1e-8);
        assert_eq!(solution.active_rows, [Lower, Both, Upper]);
        assert_eq!(solution.active_bounds, [Inactive, Inactive, Inactive, Lower, Upper]);
    }
    Ok(())
}

#[test]
fn a_low_rank_hessian_is_never_formed() -> Result<(), Error> {
    // P would take 80 GB. Half the assets are long the one factor and half are short.
    let n = 100_000;
    let exposure = (0..n).map(|j| if j % 2 == 0 { 3.0 } else { -1.0 }).collect::<Vec<_>>();
    let p = Hessian::low_rank(&vec![1.0; n], Matrix::from_row_major(n, 1, exposure)?);
    let problem = Problem::builder(p, &vec![0.0; n])
        .equalities(Matrix::from_row_major(1, n, vec![1.0; n])?, &[n as f64])
        .lower_bounds(&vec![0.0; n])
        .build()?;
    // With x = 1 ∓ t, the objective is n(1 + t²)/2 + n²(1 − 2t)²/2.
    let t = 2.0 * n as f64 / (1.0 + 4.0 * n as f64);
    for backend in [Backend::Auto, Backend::InteriorPoint] {
        let solution = optimum(&problem, &on(backend));
        assert_near(&solution.x[..2], &[1.0 - t, 1.0 + t], 1e-8);
        assert_near(&solution.w, &[t / 2.0], 1e-7);
    }
    Ok(())
}

#[test]
fn a_sparse_problem_with_a_dense_row_is_never_made_dense() -> Result<(), Error> {
    // The nearest rising sequence to 1, 0, 3, 2, … pools each pair, and its sum is kept anyway.
    let n = 20_000;
    let q: Vec<f64> = (0..n).map(|j| -((j ^ 1) as f64)).collect();
    let rises = (1..n).flat_map(|j| [(j - 1, j, 1.0), (j - 1, j - 1, -1.0)]);
    let problem = Problem::builder(Hessian::diagonal(&vec![1.0; n]), &q)
        .at_least(Matrix::from_triplets(n - 1, n, rises)?, &vec![0.0; n - 1])
        .equalities(Matrix::from_row_major(1, n, vec![1.0; n])?, &[(n * (n - 1) / 2) as f64])
        .build()?;
    let pooled: Vec<f64> = (0..n).map(|j| (j | 1) as f64 - 0.5).collect();
    for backend in [Backend::Auto, Backend::InteriorPoint] {
        let solution = optimum(&problem, &on(backend).memory_limit(100_000_000));
        assert!(distance(&solution.x, &pooled) < 1e-4);
    }
    Ok(())
}

/// Läuchli's matrix: a row of ones over ε times the identity. CᵀC rounds to rank one.
fn lauchli(n: usize, epsilon: f64) -> Mat<f64> {
    Mat::from_fn(n + 1, n, |i, j| if i == 0 { 1.0 } else { epsilon * f64::from(i == j + 1) })
}

fn times(c: &Mat<f64>, x: &[f64]) -> Vec<f64> {
    c.row_iter().map(|row| row.iter().zip(x).map(|(c, x)| c * x).sum()).collect()
}

#[test]
fn least_squares_is_accurate_where_the_normal_equations_are_singular() -> Result<(), Error> {
    let (c, x) = (lauchli(4, 2f64.powi(-30)), [1.0, 2.0, 3.0, 4.0]);
    let free = Problem::least_squares(&c, &times(&c, &x));
    let held = free.clone().upper_bounds(&[9.0, 9.0, 9.0, 1.0]).build()?;
    let free = free.build()?;
    for backend in [Backend::Auto, Backend::ActiveSet] {
        assert_near(&optimum(&free, &on(backend)).x, &x, 1e-5);
        // The sum must stay 10, and the other three share the shortfall equally.
        assert_near(&optimum(&held, &on(backend)).x, &[2.0, 3.0, 4.0, 1.0], 1e-5);
    }
    Ok(())
}

#[test]
fn least_squares_recovers_a_polynomial_of_degree_eleven() -> Result<(), Error> {
    // The condition number of C is 1e8.
    let c = Mat::from_fn(65, 12, |i, j| (i as f64 / 64.0).powi(j as i32));
    let x: Vec<f64> = (0..12).map(|j| 1.0 + f64::from(j % 3)).collect();
    let problem = Problem::least_squares(&c, &times(&c, &x)).lower_bounds(&[0.0; 12]).build()?;
    for backend in GENERAL {
        assert_near(&optimum(&problem, &on(backend)).x, &x, 1e-5);
    }
    Ok(())
}

#[test]
fn least_squares_follows_a_new_target_and_returns_the_residual() -> Result<(), Error> {
    let random = &mut Random(5);
    let c = Mat::from_fn(30, 6, |_, _| random.real(-1.0, 1.0));
    let gram = c.transpose() * &c;
    for backend in GENERAL {
        let problem = Problem::least_squares(&c, &[0.0; 30]).lower_bounds(&[0.0; 6]).build()?;
        let mut solver = Solver::new(problem, on(backend))?;
        for _ in 0..4 {
            let d = random.reals(30, -1.0, 1.0);
            solver.set_target(&d)?;
            let solution = solver.solve()?;

            let q: Vec<f64> = times(&c.transpose().to_owned(), &d).iter().map(|v| -v).collect();
            let normal = Problem::builder(&gram, &q).lower_bounds(&[0.0; 6]).build()?;
            assert_near(&solution.x, &optimum(&normal, &on(Backend::Auto)).x, 1e-8);
            let w: Vec<f64> = times(&c, &solution.x).iter().zip(&d).map(|(v, d)| v - d).collect();
            assert_near(&solution.w, &w, 1e-8);
            assert_near(&[solution.objective], &[dot(&w, &w) / 2.0], 1e-8);
        }
    }
    Ok(())
}
