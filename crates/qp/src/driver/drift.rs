//! Brings a point back from far along a flat direction.
//!
//! Where the optima are unbounded a barrier has no minimum, and rounding errors look like slopes. The
//! iterates may then move off until x has no digits left for anything else. If x̂ is one optimum, the others are x̂ + d where Pd = 0
//! and d keeps each constraint that has a multiplier at its limit (Mangasarian 1988). The one that is
//! nearest to the origin solves a strictly convex problem, and has the same multipliers.

use std::ops::ControlFlow::{self, Continue};

use crate::api::{Activity, Status};
use crate::backend::convexity::Shape;
use crate::backend::{Context, Stop};
use crate::linalg::largest;
use crate::problem::hessian::Hessian;
use crate::scalar::Scalar;
use crate::tolerance::{GROWTH, absolute, noise};
use crate::verify::{Point, Precision};

/// Replaces the best point of `context` by the nearest that is as good, if it has drifted.
/// Returns the point that it replaced, if its rows still held in absolute terms.
pub(super) fn undo<T: Scalar>(context: &mut Context<T>) -> ControlFlow<Stop, Option<Point<T>>> {
    if context.convexity.shape == Shape::Definite
        || context.write_best().is_none()
        || !has_drifted(context)
    {
        return Continue(None);
    }
    let (problem, n, zero) = (context.problem, context.problem.num_variables(), T::zero());
    let (point, size) = (&mut *context.point, &context.scaling.of(problem).size);
    let weights: Vec<T> = size[..n].iter().map(|&size| (size * size).recip()).collect();
    let slopes = weights.iter().zip(&point.x).map(|(&weight, &x)| weight * x).collect();
    let mut nearest = problem.with_objective(Hessian::diagonal(&weights), slopes);
    context.evaluation.compute(problem, point, Precision::Compensated);
    for k in 0..size.len() {
        let is_held = *point.activity(k) != Activity::Inactive && *point.multiplier(k) != zero;
        let room = |limit: T| match limit {
            _ if is_held || problem.is_equality(k) => zero,
            _ if limit.is_finite() => -context.evaluation.distance(&point.x, k, limit),
            _ => limit,
        };
        (nearest.lower[k], nearest.upper[k]) =
            (room(problem.lower[k]).min(zero), room(problem.upper[k]).max(zero));
    }
    let Some(nearest) = nearest.without_curvature(&problem.hessian) else { return Continue(None) };
    let found = context.solve_auxiliary(&nearest)?;
    let Some(found) =
        found.filter(|found| matches!(found.status, Status::Optimal | Status::Inaccurate))
    else {
        return Continue(None);
    };
    let is_usable = context.evaluation.residuals.primal <= absolute();
    let mut drifted = Point::default();
    drifted.copy_from(context.point);
    context.point.x.iter_mut().zip(&found.x).for_each(|(x, &d)| *x += d);
    context.forget_best();
    context.offer(Precision::Compensated).map_continue(|_| is_usable.then_some(drifted))
}

/// Whether a free variable is large, and the data give no reason for that.
fn has_drifted<T: Scalar>(context: &mut Context<T>) -> bool {
    let (problem, point, growth) = (context.problem, &*context.point, T::of(GROWTH));
    let is_large =
        |&j: &usize| point.x[j].abs() > growth && point.active_bounds[j] == Activity::Inactive;
    let mut large = (0..point.x.len()).filter(is_large).peekable();
    if large.peek().is_none() {
        return false;
    }
    let (found, [accounted, _]) = context.verifier.accounted(problem, point);
    let cancels = |j: usize| found.hessian_terms[j] > growth * growth * found.dual_terms[j];
    // Each stage of a chain may be accounted for, though the chain as a whole is free to shrink.
    let limits = problem.lower.iter().zip(&problem.upper);
    let distance = largest(limits.map(|(&lower, &upper)| lower.max(-upper).max(T::zero())));
    let rounding = noise::<T>() * largest(found.row_terms.iter().copied());
    large.any(|j| accounted[j] == T::zero() || cancels(j))
        || rounding > absolute::<T>().max(growth * noise::<T>() * distance)
}
