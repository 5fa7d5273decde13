//! States an iterate in the caller's variables, with its multipliers, and offers it.

use std::ops::ControlFlow::{self, Break, Continue};

use super::ROUND_REDUCTION;
use super::iterate::Iterate;
use crate::api::{Activity, Criterion};
use crate::backend::{Context, Stop};
use crate::linalg::largest;
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::verify::{Point, Precision};

/// A duality gap is a sum of many violations, each times a variable, so the rounds aim at this share of
/// a tolerance on the residuals.
const VIOLATION_SHARE: f64 = 1e-2;

/// When a point is worth offering.
#[derive(Default)]
pub(super) struct Goal {
    /// Whether the criterion is LIBSVM's test or builds on it.
    pub is_violation: bool,
    /// The violation that is likely to satisfy the verifier, and its factor after each refusal.
    pub violation: f64,
    pub reduction: f64,
}

impl Goal {
    /// `start` is the first point, with its gradient.
    pub fn new<T: Scalar>(context: &Context<T>, start: &Iterate) -> Self {
        let gradient = largest(start.gradient.iter().chain(&start.form.linear).copied());
        let is_violation = context.criterion.violation_and_gap().is_some();
        let violation = match context.criterion {
            Criterion::Violation { tolerance }
            | Criterion::DualityGap { violation: tolerance, .. }
            | Criterion::Audited { violation: tolerance, .. } => tolerance,
            Criterion::Residuals { eps_abs, eps_rel } => {
                VIOLATION_SHARE * eps_abs.max(eps_rel * gradient)
            }
            Criterion::ScaleFree { tolerance } => VIOLATION_SHARE * tolerance * gradient,
        };
        Self {
            is_violation,
            violation,
            reduction: if is_violation { ROUND_REDUCTION } else { VIOLATION_SHARE },
        }
    }
}

/// Offers the point, and ends the run if it passes, since the last digits would take as long again.
/// Once the caller's time is up, an operator is not multiplied again.
pub(super) fn offer<T: Scalar>(context: &mut Context<T>, point: &Iterate) -> ControlFlow<Stop> {
    let form = point.form;
    write_point(context.problem, point, context.point);
    let is_late = matches!(context.monitor.stopped(), Some(Stop::TimeLimit | Stop::Interrupted))
        && context.problem.hessian.is_operator();
    let in_x = |values: &[f64], scale: fn(f64) -> f64| -> Vec<T> {
        (0..form.variables).map(|i| T::of(values[i] * scale(form.coefficient(i)))).collect()
    };
    if is_late || matches!(context.criterion, Criterion::Audited { .. }) {
        context.offer_audited([&in_x(&point.gradient, |a| a), &in_x(&point.errors, f64::abs)])?;
    } else {
        context.offer(Precision::Working)?;
    }
    if context.has_verdict() { Break(Stop::Finished) } else { Continue(()) }
}

fn write_point<T: Scalar>(problem: &Problem<T>, point: &Iterate, out: &mut Point<T>) {
    let form = point.form;
    let y = point.multipliers(&point.extremes());
    for (row, multiplier) in out.y.iter_mut().enumerate() {
        *multiplier = T::of(y[row] / form.divisors[row]);
    }

    for i in 0..form.variables {
        let (a, lb, ub) = (form.coefficient(i), problem.lower[i], problem.upper[i]);
        let (at_lower, at_upper) = if a > 0.0 { (lb, ub) } else { (ub, lb) };
        let pull = -(point.gradient[i] + y[form.group[i] as usize]);
        let (x, z) = match (point.can_fall(i), point.can_rise(i)) {
            (true, true) => (T::of(point.u[i] / a).max(lb).min(ub), 0.0),
            (false, true) => (at_lower, pull.min(0.0)),
            (true, false) => (at_upper, pull.max(0.0)),
            (false, false) => (at_lower, pull),
        };
        (out.x[i], out.z[i]) = (x, T::of(a * z));
        let side = if x == lb {
            Activity::Lower
        } else if x == ub {
            Activity::Upper
        } else {
            Activity::Inactive
        };
        out.active_bounds[i] = problem.admissible(i, side);
    }
    out.active_rows.fill(Activity::Both);
    problem.hessian.write_w(&out.x, &mut out.w);
}
