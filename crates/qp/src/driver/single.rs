//! Confirms in double precision that a problem in single precision is feasible.
//!
//! In `f32`, the rounding of a point that is a hundred times the data can hide a plain conflict, and a
//! back end may not find the certificate. The data are exact in `f64`, where neither happens.

use super::{Driver, solve_in_double};
use crate::api::{Criterion, Settings, Solution, Status};
use crate::backend::monitor::Monitor;
use crate::error::Error;
use crate::linalg::matrix::Matrix;
use crate::problem::Problem;
use crate::problem::hessian::Hessian;
use crate::scalar::Scalar;
use crate::verify::{Point, Verifier};

/// A violation up to this is the rounding of terms of some tens, so the point has not grown.
const CONCLUSIVE: f64 = 1e-5;

/// If the rows conflict by more than the rounding of their data, this replaces a verdict that they do
/// not. The new status is infeasible if the certificate holds in `T`, and otherwise inaccurate.
pub(super) fn confirm_feasibility<T: Scalar>(
    problem: &Problem<T>,
    settings: &Settings,
    monitor: &mut Monitor,
    solution: &mut Solution<T>,
) -> Result<(), Error> {
    let is_rough =
        solution.status == Status::Optimal && solution.residuals.primal > T::of(CONCLUSIVE);
    let is_default = matches!(solution.criterion, Criterion::ScaleFree { .. });
    if !(is_default && (is_rough || solution.status == Status::Unbounded)) {
        return Ok(());
    }
    let (constraints, settings) = (constraints(problem)?, settings.with_default_criterion());
    let found = solve_in_double(
        &constraints,
        &settings.clone().backend(Default::default()),
        Driver::default(),
        monitor,
    )?;
    let beyond_rounding = settings.eps_rel(T::epsilon().as_f64());
    if found.status != Status::Infeasible || !constraints.verify_with(&found, &beyond_rounding)? {
        return Ok(());
    }
    let mut point = Point::default();
    point.reset(problem);
    [point.y, point.z] = [found.y, found.z].map(|exact| exact.into_iter().map(T::of).collect());
    (point.active_rows, point.active_bounds) = (found.active_rows, found.active_bounds);
    match Verifier::default().judge_farkas(problem, &point, solution.criterion) {
        Some(verdict) => {
            point.exchange(solution);
            verdict.write(solution);
        }
        None if is_rough => solution.status = Status::Inaccurate,
        None => {
            (solution.status, solution.accuracy) = (Status::Inaccurate, T::infinity());
            solution.objective = T::nan();
        }
    }
    Ok(())
}

fn constraints<T: Scalar>(problem: &Problem<T>) -> Result<Problem, Error> {
    let (n, m) = problem.shape();
    let exact = |values: &[T]| values.iter().map(|value| value.as_f64()).collect::<Vec<_>>();
    let (lower, upper) = (exact(&problem.lower), exact(&problem.upper));
    let a = Matrix::from_triplets(m, n, problem.a.pattern().map(|(i, j, a)| (i, j, a.as_f64())))?;
    Problem::builder(Hessian::zero(n), &vec![0.0; n])
        .rows(a, &lower[n..], &upper[n..])
        .bounds(&lower[..n], &upper[..n])
        .build()
}
