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
use crate::tolerance::{most_excused, most_violated, noise, rounding};

/// The norms that the allowances are made of.
pub(super) struct Sizes<T> {
    /// ‖x‖, and no less than the unit of length. A variable on its bound is exact, and its cost falls
    /// on that bound alone, so it counts neither here nor in the gradient.
    x: T,
    /// The largest term of Px + q. The multipliers have no say, since any that are not unique can
    /// grow without limit.
    gradient: T,
    /// The same with every variable's cost, and the terms of the objective.
    slope: T,
    objective: T,
    /// The unit of length, and the length of x that the data account for.
    unit: T,
    reach: T,
    /// The caps on a row's violation over its norm, the dual residual where P is zero, and the gap.
    primal_cap: T,
    dual_cap: T,
    gap_cap: T,
    /// Whether q is not zero. If it is, no error can hide a ray.
    has_cost: bool,
}

impl<T: Scalar> Verifier<T> {
    pub(super) fn sizes(&mut self, problem: &Problem<T>, point: &Point<T>) -> Sizes<T> {
        self.norms.update(problem);
        let (last, most) = (&self.last, |values: &[T]| largest(values.iter().copied()));
        let Lengths { unit, distance } = self.norms.lengths(problem);
        let reach = unit.max(distance);
        let (mut length, mut gradient, mut slope) = (unit, T::zero(), T::zero());
        let mut objective = last.quadratic.abs();
        for (j, (&x, &q)) in point.x.iter().zip(&problem.q).enumerate() {
            // A cost that its own bound takes up is a constant, and excuses nothing elsewhere.
            let cost = q.abs().min((q + point.z[j]).abs());
            let room = (x - problem.lower[j]).min(problem.upper[j] - x);
            let passed_on = if room > T::zero() { cost } else { T::zero() };
            length = larger(length, x.abs().min(room));
            gradient = larger(gradient, last.px[j].abs() + passed_on);
            slope = larger(slope, cost);
            objective += x.abs() * cost;
        }
        // Far along a flat direction the objective's terms grow and its value does not. So beside the
        // value, they count only as they would be with x scaled back to the data's reach.
        let value = last.quadratic.abs() + (last.objective - problem.constant).abs();
        let near = value + objective * reach / length.max(reach);
        // Where the whole gradient cancels, as in a portfolio with no risk, its terms set the scale.
        let (curved, costs) = (most(&last.hessian_terms), most(&problem.q));
        gradient = if gradient <= rounding::<T>() * curved { curved } else { gradient };
        // A cost of 1e-17 is the rounding error of a zero even if bounds take up all the others.
        gradient = gradient.max(T::epsilon() * costs).max(costs.min(T::one()));
        let mut dual_cap = most_excused::<T>() * costs.max(most(&last.px));
        let has_cost = costs > T::zero();
        if !has_cost && most(&self.norms.hessian) == T::zero() {
            // With no objective every feasible point is optimal, whatever the multipliers.
            (gradient, dual_cap) = (gradient.max(T::one()), T::infinity());
        }
        let cap = |needed: bool, cap: T| if needed { cap } else { T::infinity() };
        Sizes {
            x: length,
            gradient,
            slope: slope.max(gradient),
            objective,
            unit,
            reach,
            // If the origin is feasible, no error can hide a conflict.
            primal_cap: cap(distance > T::zero(), most_violated::<T>() * reach),
            dual_cap,
            // Far along a ray the gap is the whole linear cost.
            gap_cap: cap(has_cost, most_excused::<T>() * objective.min(near)),
            has_cost,
        }
    }

    /// Whether the check's own rounding errors could reach a cap, and so decide the verdict.
    pub(super) fn needs_compensation(&self, sizes: &Sizes<T>) -> bool {
        let (last, norms, rounding) = (&self.last, &self.norms, rounding::<T>());
        let mut rows = last.row_terms.iter().zip(&norms.rows);
        let terms = |j: usize| last.dual_terms[j] + last.hessian_terms[j];
        rows.any(|(&terms, &norm)| rounding * terms > sizes.primal_cap * norm)
            || (0..last.dual.len()).any(|j| rounding * terms(j) > self.dual_cap(j, sizes))
            || rounding * last.gap_terms > sizes.gap_cap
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
            primal: self.primal_error(problem, point, sizes, tolerance),
            dual: self.dual_error(point, sizes, tolerance),
            gap: self.gap_error(sizes, tolerance),
        }
    }

    /// An `error` in row `i` over its allowance.
    pub(super) fn row_error(
        &self,
        (problem, point): (&Problem<T>, &Point<T>),
        (i, error): (usize, T),
        sizes: &Sizes<T>,
        tolerance: T,
    ) -> T {
        let (terms, norm) = (self.last.row_terms[i], self.norms.rows[i]);
        let mut allowed = tolerance * terms + noise::<T>() * norm * sizes.unit;
        if error.abs() > allowed && terms <= rounding::<T>() * norm * sizes.x {
            // A big coefficient on a variable that sits on its bound excuses nothing.
            let carried = problem.a.row(i).entries().map(|(j, a)| match point.x[j] {
                x if a.abs() <= noise::<T>() * norm => (a * x).abs(),
                x if problem.lower[j] < x && x < problem.upper[j] => {
                    noise::<T>() * a.abs() * sizes.x
                }
                _ => T::zero(),
            });
            allowed += carried.sum::<T>().min(noise::<T>() * norm * sizes.x);
        }
        ratio(error, allowed.min(sizes.primal_cap * norm))
    }

    pub(super) fn primal_error(
        &self,
        problem: &Problem<T>,
        point: &Point<T>,
        sizes: &Sizes<T>,
        tolerance: T,
    ) -> T {
        let last = &self.last;
        let rows = (0..problem.num_rows()).map(|i| {
            self.row_error((problem, point), (i, last.violation(problem, i)), sizes, tolerance)
        });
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
            let norms = norm * sizes.x + sizes.gradient;
            let vanish = last.dual_terms[j] + last.hessian_terms[j] <= rounding::<T>() * norms;
            let floor = noise::<T>() * if vanish { norms } else { norm * sizes.unit };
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

    fn gap_error(&self, sizes: &Sizes<T>, tolerance: T) -> T {
        let (last, terms) = (&self.last, sizes.objective);
        let curvature = largest(self.norms.hessian.iter().copied());
        let norms = sizes.reach * sizes.slope + curvature * sizes.unit * sizes.unit;
        let floor =
            if terms <= rounding::<T>() * norms { rounding::<T>() * norms } else { T::zero() };
        let allowed = (tolerance * terms + rounding::<T>() * last.gap_terms).min(sizes.gap_cap);
        ratio(last.complementarity, allowed + floor)
    }
}
