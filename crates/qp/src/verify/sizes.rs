//! The norms that the default criterion's allowances are made of, and the caps on those allowances.
//!
//! A point that has run far off has terms that would excuse anything. So its length counts only up to
//! what the data account for, and each allowance is capped at a small share of what the data alone
//! make of that residual.

use super::norms::{Lengths, Norms};
use super::{Evaluation, Point};
use crate::linalg::{larger, largest};
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::{most_excused, most_violated, rounding};

#[derive(Default)]
pub(super) struct Sizes<T> {
    /// The unit of length, and the length of x that the data account for.
    pub unit: T,
    pub reach: T,
    /// ‖x‖, kept between those two. A variable on its bound is exact, and its cost falls on that bound
    /// alone, so it counts neither here nor in the gradient.
    pub x: T,
    /// The unit of cost: one, unless every cost is smaller.
    pub unit_cost: T,
    /// The largest term of Px + q, and the multiplier that could balance any of them. The point's own
    /// multipliers have no say, since any that are not unique can grow without limit.
    pub gradient: T,
    pub multiplier: T,
    /// The gradient with every variable's cost, and the terms of the objective.
    pub slope: T,
    pub objective: T,
    /// The caps on a row's violation over its norm, the dual residual where P is zero, and the gap.
    pub primal_cap: T,
    pub dual_cap: T,
    pub gap_cap: T,
    /// Whether q is not zero. If it is, no error can hide a ray.
    pub has_cost: bool,
}

impl<T: Scalar> Sizes<T> {
    pub fn of(
        problem: &Problem<T>,
        point: &Point<T>,
        norms: &Norms<T>,
        found: &Evaluation<T>,
    ) -> Self {
        let most = |values: &[T]| largest(values.iter().copied());
        let Lengths { unit, distance } = norms.lengths(problem);
        let reach = unit.max(distance);
        let [mut gradient, mut multiplier, mut slope] = [T::zero(); 3];
        let (mut length, mut objective) = (unit, found.quadratic.abs());
        let mut value = T::of(0.5) * found.quadratic;
        for (j, (&x, &q)) in point.x.iter().zip(&problem.q).enumerate() {
            // A cost that its own bound takes up is a constant, and excuses nothing elsewhere.
            let left = if (q + point.z[j]).abs() < q.abs() { q + point.z[j] } else { q };
            let cost = left.abs();
            let room = (x - problem.lower[j]).min(problem.upper[j] - x);
            let is_free = room > T::zero() && point.z[j].abs() <= most_excused::<T>() * cost;
            let passed_on = if is_free { cost } else { T::zero() };
            length = larger(length, x.abs().min(room));
            gradient = larger(gradient, found.px[j].abs() + passed_on);
            slope = larger(slope, cost);
            objective += x.abs() * cost;
            value += x * left;
            if norms.columns[j] > T::zero() {
                multiplier = larger(multiplier, (found.px[j].abs() + q.abs()) / norms.columns[j]);
            }
        }
        // Where the whole gradient cancels, as in a portfolio with no risk, its terms set the scale.
        let (curved, costs) = (most(&found.hessian_terms), most(&problem.q));
        gradient = if gradient <= rounding::<T>() * curved { curved } else { gradient };
        // With no objective every feasible point is optimal, whatever the multipliers.
        let has_cost = costs > T::zero();
        let has_objective = has_cost || most(&norms.hessian) > T::zero();
        let unit_cost = if has_objective { costs.min(T::one()) } else { T::one() };
        // A cost of 1e-17 is the rounding error of a zero even if bounds take up all the others.
        gradient = gradient.max(T::epsilon() * costs).max(unit_cost);

        // Far along a flat direction the objective's terms grow and its value does not. So beside the
        // value, they count only as they would be with x scaled back to the data's reach.
        let near = found.quadratic.abs() + value.abs() + objective * reach / length.max(reach);
        let cap = |needed: bool, cap: T| if needed { cap } else { T::infinity() };
        Self {
            unit,
            reach,
            x: length.min(reach),
            unit_cost,
            gradient,
            multiplier: multiplier.max(gradient / most(&norms.columns)).min(T::max_value()),
            slope: slope.max(gradient),
            objective,
            // If the origin is feasible, no error can hide a conflict.
            primal_cap: cap(distance > T::zero(), most_violated::<T>() * reach),
            dual_cap: cap(has_objective, most_excused::<T>() * costs.max(most(&found.px))),
            // Far along a ray the gap is the whole linear cost.
            gap_cap: cap(has_cost, most_excused::<T>() * objective.min(near)),
            has_cost,
        }
    }
}
