//! The default criterion: the componentwise backward error of Oettli and Prager (1964), with the
//! allowance for vanishing terms of Arioli, Demmel and Duff (1989).
//!
//! A residual that is within τ of the magnitudes of its terms is removed by changing each of those
//! terms by the share τ. A few roundings of the row's norm are allowed too, times the unit of length
//! or, where the terms all but vanish, times the norm of x. So for a row a of A, the violation may be
//!
//! ```text
//! τ·|a|ᵀ|x| + noise·‖a‖·(1 or ‖x‖),
//! ```
//!
//! and likewise for each entry of Px + q + Aᵀy + z and for the duality gap.
//!
//! A point that has run far off has terms that would excuse anything. Each allowance is therefore
//! capped at a small share of what the data alone make of that residual.

use super::norms::Lengths;
use super::{Point, Verifier, ratio};
use crate::api::Residuals;
use crate::linalg::{larger, largest, worse};
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::{most_excused, noise, rounding};

/// The norms that the allowances are made of.
pub(super) struct Sizes<T> {
    /// ‖x‖, and no less than the unit of length.
    x: T,
    /// The largest term of the gradient, less a cost that its own bound takes up.
    gradient: T,
    /// The unit of length, and the length of x that the data account for.
    unit: T,
    reach: T,
    /// The caps on a row's violation over its norm, and on the dual residual where P is zero.
    primal_cap: T,
    dual_cap: T,
    /// Whether q is not zero. If it is, no error can hide a ray.
    has_cost: bool,
}

/// A few roundings of `norms` if `terms` all but vanish beside them, and otherwise of `least`.
#[inline(always)]
fn floor<T: Scalar>(terms: T, norms: T, least: T) -> T {
    noise::<T>() * if terms <= rounding::<T>() * norms { norms } else { least }
}

impl<T: Scalar> Verifier<T> {
    pub(super) fn sizes(&mut self, problem: &Problem<T>, point: &Point<T>) -> Sizes<T> {
        self.norms.update(problem);
        let (last, most) = (&self.last, |values: &[T]| largest(values.iter().copied()));
        let Lengths { unit, distance } = self.norms.lengths(problem);
        let mut gradient = largest((0..point.x.len()).map(|j| {
            let taken_up = point.z[j].abs().min(problem.q[j].abs());
            last.dual_terms[j] - taken_up - taken_up
        }));
        // Where the whole gradient cancels, as in a portfolio with no risk, its terms set the scale.
        let curved = most(&last.hessian_terms);
        gradient = if gradient <= rounding::<T>() * curved { curved } else { gradient };
        gradient = gradient.max(T::epsilon() * most(&problem.q));
        let mut dual_cap = most_excused::<T>() * most(&problem.q).max(most(&last.px));
        let has_cost = most(&problem.q) > T::zero();
        if !has_cost && most(&self.norms.hessian) == T::zero() {
            // With no objective every feasible point is optimal, whatever the multipliers.
            (gradient, dual_cap) = (gradient.max(T::one()), T::infinity());
        }
        let reach = unit.max(distance);
        // If the origin is feasible, no error can hide a conflict.
        let primal_cap =
            if distance > T::zero() { most_excused::<T>() * reach } else { T::infinity() };
        Sizes { x: most(&point.x).max(unit), gradient, unit, reach, primal_cap, dual_cap, has_cost }
    }

    /// Whether the check's own rounding errors could reach a cap, and so decide the verdict.
    pub(super) fn needs_compensation(&self, sizes: &Sizes<T>) -> bool {
        let (last, norms, rounding) = (&self.last, &self.norms, rounding::<T>());
        let mut rows = last.row_terms.iter().zip(&norms.rows);
        let terms = |j: usize| last.dual_terms[j] + last.hessian_terms[j];
        rows.any(|(&terms, &norm)| rounding * terms > sizes.primal_cap * norm)
            || (0..last.dual.len()).any(|j| rounding * terms(j) > self.dual_cap(j, sizes))
    }

    /// Whether Px + q, at the point that was last checked, is zero but for the rounding of x.
    pub fn gradient_vanishes(&self, problem: &Problem<T>, point: &Point<T>) -> bool {
        let length = noise::<T>() * largest(point.x.iter().copied());
        let mut entries = self.last.px.iter().zip(&problem.q).zip(&self.norms.hessian);
        entries.all(|((&px, &q), &norm)| (px + q).abs() <= norm * length)
    }

    /// Each residual over its allowance.
    pub(super) fn backward_error(
        &self,
        problem: &Problem<T>,
        point: &Point<T>,
        sizes: &Sizes<T>,
        tolerance: T,
    ) -> Residuals<T> {
        Residuals {
            primal: self.primal_error(problem, sizes, tolerance),
            dual: self.dual_error(point, sizes, tolerance),
            gap: self.gap_error(problem, point, sizes, tolerance),
        }
    }

    pub(super) fn row_allowance(&self, i: usize, sizes: &Sizes<T>, tolerance: T) -> T {
        let (terms, norm) = (self.last.row_terms[i], self.norms.rows[i]);
        (tolerance * terms + floor(terms, norm * sizes.x, norm * sizes.unit))
            .min(sizes.primal_cap * norm)
    }

    pub(super) fn primal_error(&self, problem: &Problem<T>, sizes: &Sizes<T>, tolerance: T) -> T {
        let last = &self.last;
        let rows = (0..problem.num_rows())
            .map(|i| ratio(last.violation(problem, i), self.row_allowance(i, sizes, tolerance)));
        let floor = noise::<T>() * largest(last.lift_terms.iter().copied());
        let lifted = last.lift_error.iter().zip(&last.lift_terms);
        largest(rows.chain(lifted.map(|(&error, &terms)| ratio(error, tolerance * terms + floor))))
    }

    fn dual_cap(&self, j: usize, sizes: &Sizes<T>) -> T {
        let share = if sizes.has_cost { rounding::<T>() } else { most_excused() };
        larger(sizes.dual_cap, share * self.norms.hessian[j] * sizes.reach)
    }

    fn dual_error(&self, point: &Point<T>, sizes: &Sizes<T>, tolerance: T) -> T {
        let last = &self.last;
        // A factored P acts through w, and so keeps at least half the digits that P itself loses.
        let share = if point.w.is_empty() { T::one() } else { T::epsilon().sqrt() };
        let entries = (0..point.x.len()).map(|j| {
            // P may change by rounding alone: more would lend curvature to a flat direction.
            let terms = tolerance * last.dual_terms[j] + rounding::<T>() * last.hessian_terms[j];
            let norm = share * self.norms.hessian[j];
            let floor = floor(
                last.dual_terms[j] + last.hessian_terms[j],
                norm * sizes.x + sizes.gradient,
                norm * sizes.unit,
            );
            // A product that underflows may hide this much.
            let hidden = if last.dual_terms[j] > T::zero() {
                T::min_positive_value() * T::epsilon()
            } else {
                T::zero()
            };
            ratio(last.dual[j].abs() + hidden, (terms + floor).min(self.dual_cap(j, sizes)))
        });
        worse(largest(entries), ratio(last.stray_multiplier, T::zero()))
    }

    fn gap_error(
        &self,
        problem: &Problem<T>,
        point: &Point<T>,
        sizes: &Sizes<T>,
        tolerance: T,
    ) -> T {
        let last = &self.last;
        // A cost that its own bound takes up is a constant, and excuses nothing elsewhere.
        let net = |j: usize| problem.q[j].abs().min((problem.q[j] + point.z[j]).abs());
        let costs: T = point.x.iter().enumerate().map(|(j, x)| x.abs() * net(j)).sum();
        let terms = costs + last.quadratic.abs();
        let curvature = largest(self.norms.hessian.iter().copied());
        let norms = sizes.reach * sizes.gradient + curvature * sizes.unit * sizes.unit;
        let floor =
            if terms <= rounding::<T>() * norms { rounding::<T>() * norms } else { T::zero() };
        // Far along a ray the gap is the whole linear cost.
        let cap = if sizes.has_cost { most_excused::<T>() * terms } else { T::infinity() };
        let rounding = (rounding::<T>() * last.gap_terms).min(cap);
        ratio(last.complementarity, tolerance * terms + rounding + floor)
    }
}
