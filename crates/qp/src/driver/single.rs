//! Repeats a solve in double precision where single precision proves too little, as LAPACK's `dsgesv` does.
//!
//! In `f32`, the rounding of a point that is a hundred times the data can hide a conflict or the slope of a ray.
//! The data are exact in `f64`, where neither happens.

use super::{Driver, solve_in_double};
use crate::api::{Criterion, Purpose, Settings, Solution, Status};
use crate::backend::monitor::Monitor;
use crate::error::Error;
use crate::problem::Problem;
use crate::problem::hessian::Hessian;
use crate::scalar::Scalar;
use crate::tolerance::absolute;
use crate::verify::{Feasible, Point, Precision, Verifier};

/// A violation up to this is the rounding of terms of some tens, so the point has not grown.
const CONCLUSIVE: f64 = 1e-5;

/// Replaces a doubtful `solution` by the one in `f64`, if that still proves its verdict once it is rounded.
/// Otherwise a verdict that `f64` does not confirm is withdrawn.
pub(super) fn confirm<T: Scalar>(
    problem: &Problem<T>,
    settings: &Settings,
    monitor: &mut Monitor,
    solution: &mut Solution<T>,
) -> Result<(), Error> {
    if !is_doubtful(solution) {
        return Ok(());
    }
    // An operator's products have only the digits of `T`, so only its constraints are solved again.
    let hessian = problem.hessian.in_double();
    let is_whole = hessian.is_some();
    let exact = in_double(problem, hessian);
    let settings = settings.with_default_criterion().assume_convex(true);
    let (settings, purpose) = match is_whole {
        true => (settings, Purpose::Solve),
        false => (settings.backend(Default::default()), Purpose::Feasibility),
    };
    // A solve that is denied its memory confirms nothing.
    let found =
        solve_in_double(&exact, &settings, Driver::default(), purpose, monitor).unwrap_or_default();

    let is_replaced =
        (is_whole || found.status == Status::Infeasible) && take_rounded(problem, &found, solution);
    let is_confirmed = match found.status {
        // A conflict that the rounding of the data explains is no conflict, but it explains no dual residual.
        Status::Infeasible => {
            solution.residuals.dual <= absolute()
                && !exact.verify_with(&found, &settings.eps_rel(T::epsilon().as_f64()))?
        }
        Status::Optimal => !is_whole,
        status => status == solution.status,
    };
    if !(is_replaced || is_confirmed) {
        if solution.status == Status::Unbounded {
            (solution.objective, solution.accuracy) = (T::nan(), T::infinity());
        }
        solution.status = monitor.stopped().map_or(Status::Inaccurate, |stop| stop.status());
    }
    Ok(())
}

/// An optimum is beyond doubt if it passed without the allowance for the rounding of large terms.
fn is_doubtful<T: Scalar>(Solution { status, criterion, residuals, .. }: &Solution<T>) -> bool {
    let is_rough = residuals.primal > T::of(CONCLUSIVE) || residuals.dual > absolute();
    matches!(criterion, Criterion::ScaleFree { .. })
        && match status {
            Status::Optimal => is_rough,
            status => matches!(status, Status::Unbounded | Status::Inaccurate),
        }
}

/// With no `hessian`, it has no objective.
fn in_double<T: Scalar>(problem: &Problem<T>, hessian: Option<Hessian>) -> Problem {
    let n = problem.num_variables();
    let (q, hessian) = hessian.map_or((vec![0.0; n], Hessian::zero(n)), |p| (cast(&problem.q), p));
    Problem {
        hessian,
        q,
        constant: problem.constant.as_f64(),
        a: problem.a.in_double(),
        lower: cast(&problem.lower),
        upper: cast(&problem.upper),
        slacks: problem.slacks,
    }
}

/// Writes `found` into `solution` if the verifier accepts it in `T`, and returns whether it did.
fn take_rounded<T: Scalar>(
    problem: &Problem<T>,
    found: &Solution,
    solution: &mut Solution<T>,
) -> bool {
    let mut point = Point::default();
    point.reset(problem);
    [point.x, point.y, point.z, point.w] =
        [&found.x, &found.y, &found.z, &found.w].map(|v| cast(v));
    point.active_rows.clone_from(&found.active_rows);
    point.active_bounds.clone_from(&found.active_bounds);
    let (mut verifier, criterion) = (Verifier::default(), solution.criterion);
    let verdict = match found.status {
        Status::Optimal => {
            verifier.judge(problem, &point, criterion, Precision::Compensated).verdict
        }
        Status::Infeasible => verifier.judge_farkas(problem, &point, criterion).ok(),
        Status::Unbounded => verifier
            .judge_ray(problem, &point, criterion)
            .ok()
            .zip(Feasible::shown_by(found))
            .map(|(ray, feasible)| ray.verdict(feasible)),
        _ => None,
    };
    let Some(verdict) = verdict else { return false };
    point.exchange(solution);
    verdict.write(solution);
    solution.backend = found.backend;
    true
}

fn cast<S: Scalar, T: Scalar>(values: &[S]) -> Vec<T> {
    values.iter().map(|value| T::of(value.as_f64())).collect()
}
