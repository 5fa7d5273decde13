//! Brings a point back from far along a flat direction.
//!
//! Where the optima are unbounded a barrier has no minimum, and rounding errors look like slopes. The
//! iterates may then move off until the rounding of x exceeds the tolerance. If x̂ is one optimum, the
//! others are x̂ + d where Pd = 0 and d keeps each constraint that has a multiplier at its limit
//! (Mangasarian 1988), and they share its multipliers. An auxiliary problem picks the one with the least
//! total slack, which does not depend on where the origin is. Along directions that no limit
//! restricts, it picks the nearest to the origin.
//!
//! The multipliers can drift in the same way, where the active constraints are dependent. Another
//! auxiliary problem then picks the shortest that satisfy Aᵀy + z = −(Px̂ + q).

use std::ops::ControlFlow::{self, Continue};

use super::auxiliary;
use crate::api::{Activity, Purpose, Status};
use crate::backend::convexity::Shape;
use crate::backend::{Context, Stop};
use crate::linalg::{axpy, largest};
use crate::problem::Problem;
use crate::problem::hessian::Hessian;
use crate::scalar::Scalar;
use crate::tolerance::{GROWTH, absolute, noise};
use crate::verify::{Point, Precision};

pub(super) enum Drift<T> {
    None,
    /// The point that was replaced had a verdict, and its rows held in absolute terms.
    Usable(Point<T>),
    /// It did not, and is of no further use.
    Useless,
}

/// Replaces the best point of `context` by one that is as good, if it has drifted.
pub(super) fn undo<T: Scalar>(context: &mut Context<T>) -> ControlFlow<Stop, Drift<T>> {
    let (auxiliary, centre) = if context.convexity.shape != Shape::Definite && has_drifted(context)
    {
        let Some((auxiliary, centre)) = least_slack(context) else { return Continue(Drift::None) };
        (auxiliary, Some(centre))
    } else if multipliers_have_drifted(context) {
        (least_multipliers(context), None)
    } else {
        return Continue(Drift::None);
    };
    let is_usable = context.has_verdict()
        && context.record.best().is_some_and(|(_, check)| check.residuals.primal <= absolute());
    let found = auxiliary::solve(context, &auxiliary, Purpose::Drift)?;
    let Some(found) =
        found.filter(|found| matches!(found.status, Status::Optimal | Status::Inaccurate))
    else {
        return Continue(Drift::None);
    };
    let (mut drifted, point) = (Point::default(), &mut *context.point);
    drifted.copy_from(point);
    if let Some(centre) = centre {
        point.x.copy_from_slice(&centre);
        axpy(T::one(), &found.x, &mut point.x);
    } else {
        point.y.copy_from_slice(&found.x);
        point.z.fill(T::zero());
        context.evaluation.compute(context.problem, point, Precision::Compensated);
        for j in (0..point.z.len()).filter(|&j| point.active_bounds[j] != Activity::Inactive) {
            point.z[j] = -context.evaluation.dual[j];
        }
    }
    context.record.forget_best();
    let _ = context.offer(Precision::Compensated);
    Continue(if is_usable { Drift::Usable(drifted) } else { Drift::Useless })
}

/// Whether the dual residual is large only because the terms of Aᵀy dwarf the free variables' gradient.
pub(super) fn multipliers_have_drifted<T: Scalar>(context: &mut Context<T>) -> bool {
    if !context
        .record
        .best()
        .is_some_and(|(_, check)| check.passed() && check.residuals.dual > absolute())
    {
        return false;
    }
    context.write_best();
    let (problem, found) = (context.problem, &mut *context.evaluation);
    found.compute(problem, context.point, Precision::Compensated);
    let free =
        (0..problem.q.len()).filter(|&j| context.point.active_bounds[j] == Activity::Inactive);
    let gradient = largest(free.map(|j| found.hessian_terms[j] + problem.q[j].abs()));
    largest(found.dual_terms.iter().copied()) > T::of(GROWTH * GROWTH) * gradient
}

/// The problem whose optimum is the shortest y. It has a row for each variable, whose slack is −z.
fn least_multipliers<T: Scalar>(context: &mut Context<T>) -> Problem<T> {
    let (problem, point, n) = (context.problem, &*context.point, context.problem.num_variables());
    let range = |side: Activity| match side {
        Activity::Inactive => [T::zero(); 2],
        Activity::Lower => [T::neg_infinity(), T::zero()],
        Activity::Upper => [T::zero(), T::infinity()],
        Activity::Both => [T::neg_infinity(), T::infinity()],
    };
    let of_variables = point.active_bounds.iter().enumerate().map(|(j, &side)| {
        let ([least, most], gradient) = (range(side), context.evaluation.px[j] + problem.q[j]);
        (-gradient - most, -gradient - least)
    });
    let (lower, upper) =
        point.active_rows.iter().map(|&side| range(side).into()).chain(of_variables).unzip();
    let squares: Vec<T> =
        context.scaling.of(problem).size[n..].iter().map(|&size| size * size).collect();
    let (hessian, q, a) =
        (Hessian::diagonal(&squares), vec![T::zero(); squares.len()], problem.a.transposed());
    Problem { hessian, q, constant: T::zero(), a, lower, upper, slacks: 0 }
}

/// The problem whose optimum is x − c, and the centre c. That is x̂ where P curves, so that Pd = 0 stays
/// homogeneous, and a variable's bound elsewhere, since an interior point starts near zero.
fn least_slack<T: Scalar>(context: &mut Context<T>) -> Option<(Problem<T>, Vec<T>)> {
    let (problem, n, zero) = (context.problem, context.problem.num_variables(), T::zero());
    let (point, scaling) = (&mut *context.point, context.scaling.of(problem));
    let (size, forced) = (&scaling.size, forced_length(problem, &scaling.curvature));
    let is_held = |point: &mut Point<T>, k: usize| {
        problem.is_equality(k)
            || (*point.activity(k) != Activity::Inactive && *point.multiplier(k) != zero)
    };
    // The weight of ‖x‖² is so small that at x̂ its gradient is far less than that of one slack.
    let length = T::of(GROWTH) * largest(point.x.iter().zip(size).map(|(&x, &size)| x / size));
    let weights: Vec<T> = size[..n].iter().map(|&size| (length * size * size).recip()).collect();
    let mut centre = Point::default();
    centre.copy_from(point);
    for j in (0..n).filter(|&j| scaling.curvature[j] == zero) {
        if let Some(side) = meant_limit(problem, j, forced).filter(|_| !is_held(point, j)) {
            centre.x[j] = problem.limit(j, side);
        }
    }
    let slopes = weights.iter().zip(&centre.x).map(|(&weight, &x)| weight * x).collect();
    let mut auxiliary = problem.with_objective(Hessian::diagonal(&weights), slopes);

    context.evaluation.compute(problem, &centre, Precision::Compensated);
    let is_moved = |k: usize| match k.checked_sub(n) {
        Some(i) => problem.a.row(i).entries().any(|(j, _)| centre.x[j] != point.x[j]),
        None => centre.x[k] != point.x[k],
    };
    let moved: Vec<bool> = (0..size.len()).map(is_moved).collect();
    for k in 0..size.len() {
        let is_held = is_held(point, k);
        let limits = match *point.activity(k) {
            side if is_held && !problem.is_equality(k) => [problem.limit(k, side); 2],
            _ => [problem.lower[k], problem.upper[k]],
        };
        let [lower, upper] = limits.map(|limit| {
            if limit.is_finite() {
                -context.evaluation.distance(&centre.x, k, limit)
            } else {
                limit
            }
        });
        // Where c is x̂, it may stay there, whatever its errors.
        (auxiliary.lower[k], auxiliary.upper[k]) = match moved[k] {
            true => (lower, upper),
            false if is_held => (zero, zero),
            false => (lower.min(zero), upper.max(zero)),
        };
        if let Some(side) = meant_limit(problem, k, forced).filter(|_| !is_held) {
            let slope = -side.sign::<T>() / size[k];
            match k.checked_sub(n) {
                Some(i) => problem.a.row(i).add_to(slope, &mut auxiliary.q),
                None => auxiliary.q[k] += slope,
            }
        }
    }
    Some((auxiliary.without_curvature(&problem.hessian)?, centre.x))
}

fn norm<T: Scalar>(problem: &Problem<T>, k: usize) -> T {
    let row = k.checked_sub(problem.num_variables());
    row.map_or(T::one(), |i| largest(problem.a.row(i).values().iter().copied()))
}

/// How far from the origin the limits or the objective put x, and at least one.
fn forced_length<T: Scalar>(problem: &Problem<T>, curvature: &[T]) -> T {
    let limits = (0..problem.lower.len())
        .map(|k| problem.lower[k].max(-problem.upper[k]) / norm(problem, k));
    let steps = problem.q.iter().zip(curvature).map(|(&q, &curvature)| q.abs() / curvature);
    limits.chain(steps).filter(|length| length.is_finite()).fold(T::one(), T::max)
}

/// The limit of constraint `k` that is nearer to zero, unless it is far beyond the `forced` length, as a limit that stands for infinity is.
fn meant_limit<T: Scalar>(problem: &Problem<T>, k: usize, forced: T) -> Option<Activity> {
    let side = problem.nearer_side(k);
    (problem.limit(k, side).abs() <= T::of(GROWTH) * forced * norm(problem, k)).then_some(side)
}

/// Whether a free variable of the best point is large, and its size costs digits that a nearer optimum might keep.
fn has_drifted<T: Scalar>(context: &mut Context<T>) -> bool {
    if context.write_best().is_none() {
        return false;
    }
    let (problem, point, growth) = (context.problem, &*context.point, T::of(GROWTH));
    let is_large =
        |&j: &usize| point.x[j].abs() > growth && point.active_bounds[j] == Activity::Inactive;
    let mut large = (0..point.x.len()).filter(is_large).peekable();
    if large.peek().is_none() {
        return false;
    }
    let (found, [accounted, _]) = context.verifier.accounted(problem, point);

    // The data do not explain the variable's size, or it lies along a flat direction of P.
    let is_flat = |j: usize| {
        accounted[j] == T::zero() || found.hessian_terms[j] > growth * growth * found.dual_terms[j]
    };
    // The origin is far, so q is mostly −P times its offset, and its rounding is a slope.
    let has_rounded_slope = |j: usize| {
        let cost = problem.q[j].abs();
        growth * noise::<T>() * cost > absolute()
            && cost > growth * growth * (found.px[j] + problem.q[j]).abs()
    };
    // A large limit gives the offset, so a slack that is not small beside it means that x has moved.
    let is_far = |k: usize| {
        let limit = problem.limit(k, problem.nearer_side(k));
        (growth..T::infinity()).contains(&limit.abs())
            && growth * growth * found.distance(&point.x, k, limit).abs() > limit.abs()
    };
    // Each stage of a chain may be accounted for, though the chain as a whole is free to shrink.
    let rounding = noise::<T>() * largest(found.row_terms.iter().copied());

    large.clone().any(is_flat)
        || (large.any(has_rounded_slope) && (0..problem.lower.len()).any(is_far))
        || rounding > explained_error(problem)
}

/// The error in a row that is negligible, or that the rounding of the limits' own size explains.
fn explained_error<T: Scalar>(problem: &Problem<T>) -> T {
    let limits = problem.lower.iter().zip(&problem.upper);
    let distance = largest(limits.map(|(&lower, &upper)| lower.max(-upper).max(T::zero())));
    absolute::<T>().max(T::of(GROWTH) * noise::<T>() * distance)
}

/// Whether the best point passed only because it is so far out that rounding covers a large violation.
/// That does not show that the rows can be met.
pub(super) fn could_hide_conflict<T: Scalar>(context: &Context<T>) -> bool {
    let violation = context
        .record
        .best()
        .filter(|(_, check)| check.passed())
        .map(|(_, check)| check.residuals.primal);
    !context.has_user_tolerance()
        && violation.is_some_and(|violation| {
            violation > absolute() && violation > explained_error(context.problem)
        })
}
