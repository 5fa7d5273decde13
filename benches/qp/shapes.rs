//! Everyday shapes of problem, at any number of variables.

use qp::faer::Mat;
use qp::{Hessian, Matrix, Problem};

use crate::random::Random;

/// Entries of variance 1 / `ncols`, so that rows have length near one.
fn scattered(nrows: usize, ncols: usize, random: &mut Random) -> Mat<f64> {
    let reach = (3.0 / ncols as f64).sqrt();
    Mat::from_fn(nrows, ncols, |_, _| random.real(-reach, reach))
}

fn definite(n: usize, random: &mut Random) -> Mat<f64> {
    let root = scattered(n, n, random);
    &root * root.transpose() + Mat::from_fn(n, n, |i, j| 0.01 * f64::from(i == j))
}

fn row(values: &[f64]) -> Matrix {
    Matrix::from_row_major(1, values.len(), values).unwrap()
}

/// As many dense two-sided rows as variables, a fifth of them equalities.
pub fn general(n: usize) -> Problem {
    let random = &mut Random(1);
    let upper: Vec<f64> = (0..n).map(|i| random.real(0.0, 1.0) * f64::from(i >= n / 5)).collect();
    let lower: Vec<f64> = upper.iter().map(|limit| -limit).collect();
    Problem::builder(definite(n, random), &random.reals(n, -2.0, 2.0))
        .rows(scattered(n, n, random), &lower, &upper)
        .build()
        .unwrap()
}

pub fn boxed(n: usize) -> Problem {
    let random = &mut Random(2);
    Problem::builder(definite(n, random), &random.reals(n, -2.0, 2.0))
        .bounds(&vec![-1.0; n], &vec![1.0; n])
        .build()
        .unwrap()
}

pub fn linear_program(n: usize) -> Problem {
    let random = &mut Random(3);
    Problem::builder(Hessian::zero(n), &random.reals(n, -1.0, 1.0))
        .at_most(scattered(2 * n, n, random), &random.reals(2 * n, 0.1, 1.0))
        .bounds(&vec![-10.0; n], &vec![10.0; n])
        .build()
        .unwrap()
}

/// Non-negative least squares with three measurements for each variable.
pub fn least_squares(n: usize) -> Problem {
    let random = &mut Random(4);
    Problem::least_squares(scattered(3 * n, n, random), &random.reals(3 * n, -1.0, 1.0))
        .lower_bounds(&vec![0.0; n])
        .build()
        .unwrap()
}

/// A long-only portfolio whose covariance is diagonal plus twenty factors.
pub fn factor_portfolio(n: usize) -> Problem {
    let random = &mut Random(5);
    let risk = Hessian::low_rank(&random.reals(n, 0.1, 1.0), scattered(n, 20, random));
    Problem::builder(risk, &random.reals(n, -0.2, 0.0))
        .equalities(row(&vec![1.0; n]), &[1.0])
        .bounds(&vec![0.0; n], &vec![0.1; n])
        .build()
        .unwrap()
}

/// Two overlapping classes in ten dimensions, and their labels.
fn classes(n: usize) -> (Mat<f64>, Vec<f64>) {
    let random = &mut Random(6);
    let labels: Vec<f64> = (0..n).map(|_| random.pick(&[-1.0, 1.0])).collect();
    (Mat::from_fn(n, 10, |i, _| random.real(-1.7, 1.7) + 0.4 * labels[i]), labels)
}

fn svm_dual(hessian: impl Into<Hessian>, labels: &[f64]) -> Problem {
    let n = labels.len();
    Problem::builder(hessian, &vec![-1.0; n])
        .equalities(row(labels), &[0.0])
        .bounds(&vec![0.0; n], &vec![10.0; n])
        .build()
        .unwrap()
}

pub fn gaussian_dual(n: usize) -> Problem {
    let (points, y) = classes(n);
    let kernel = |i, j| (-0.1 * (points.row(i) - points.row(j)).squared_norm_l2()).exp();
    svm_dual(Mat::from_fn(n, n, |i, j| y[i] * y[j] * kernel(i, j)), &y)
}

pub fn linear_dual(n: usize) -> Problem {
    let (points, y) = classes(n);
    let factor = Mat::from_fn(n, points.ncols(), |i, k| y[i] * points[(i, k)]);
    svm_dual(Hessian::low_rank(&vec![0.0; n], factor), &y)
}

/// Smooths a noisy wave within limits on its height and its slope. P is tridiagonal.
pub fn banded(n: usize) -> Problem {
    let random = &mut Random(7);
    let q: Vec<f64> = (0..n).map(|j| random.real(-1.0, 1.0) - (j as f64 / 20.0).sin()).collect();
    let p = (0..n).map(|j| (j, j, 3.0)).chain((1..n).map(|j| (j, j - 1, -1.0)));
    let slopes = (1..n).flat_map(|j| [(j - 1, j - 1, -1.0), (j - 1, j, 1.0)]);
    let p = Hessian::from_lower(Matrix::from_triplets(n, n, p).unwrap()).unwrap();
    let slopes = Matrix::from_triplets(n - 1, n, slopes).unwrap();
    Problem::builder(p, &q)
        .rows(slopes, &vec![-0.2; n - 1], &vec![0.2; n - 1])
        .bounds(&vec![-0.8; n], &vec![0.8; n])
        .build()
        .unwrap()
}
