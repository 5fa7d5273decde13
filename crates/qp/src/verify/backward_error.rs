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
//! and likewise for each entry of Px + q + Aᵀy + z and for the duality gap. [`sizes`](super::sizes)
//! has the norms, and a cap on each allowance.

use super::{Point, Verifier, ratio};
use crate::api::Residuals;
use crate::linalg::{larger, largest, worse};
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::{LEAST_SHARE_OF_CAP, least_gain, most_excused, noise, rounding};

/// How small the backward error must be.
#[derive(Clone, Copy)]
pub(super) struct Accuracy<T> {
    /// τ for the rows, and for the other residuals.
    rows: T,
    others: T,
    /// Whether roundings of a norm are allowed in a sum whose terms do not vanish.
    normwise: bool,
}

impl<T: Scalar> Accuracy<T> {
    /// No row may be violated by as much as a Farkas certificate could prove.
    pub fn of_verdict(tolerance: T) -> Self {
        Self { rows: tolerance.min(least_gain()), others: tolerance, normwise: true }
    }

    /// For the methods whose many small steps each leave a rounding error in the rows.
    pub fn of_rows(tolerance: T) -> Self {
        Self { rows: tolerance, ..Self::of_verdict(tolerance) }
    }

    pub fn working() -> Self {
        Self { rows: rounding(), others: rounding(), normwise: false }
    }
}

impl<T: Scalar> Verifier<T> {
    /// Whether the check's own rounding errors could reach a cap, and so decide the verdict.
    pub(super) fn needs_compensation(&self) -> bool {
        let (last, sizes, rounding) = (&self.last, &self.sizes, rounding::<T>());
        let least_cap = T::of(LEAST_SHARE_OF_CAP) * sizes.primal_cap;
        let mut rows = last.row_terms.iter().zip(&self.norms.rows);
        let terms = |j: usize| last.dual_terms[j] + last.hessian_terms[j];
        rows.any(|(&terms, &norm)| rounding * terms > least_cap * norm)
            || (0..last.dual.len()).any(|j| rounding * terms(j) > self.dual_cap(j))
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
        accuracy: Accuracy<T>,
    ) -> Residuals<T> {
        Residuals {
            primal: self.primal_error(problem, point, accuracy),
            dual: self.dual_error(point, accuracy),
            gap: self.gap_error(accuracy),
        }
    }

    /// An `error` in row `i` over its allowance.
    pub(super) fn row_error(
        &self,
        (problem, point): (&Problem<T>, &Point<T>),
        (i, error): (usize, T),
        accuracy: Accuracy<T>,
    ) -> T {
        let (terms, norm, sizes) = (self.last.row_terms[i], self.norms.rows[i], &self.sizes);
        let vanish = terms <= rounding::<T>() * norm * sizes.x;
        let mut allowed = accuracy.rows * terms;
        if vanish {
            // The limit may itself be what a cancelled sum has left of a zero.
            allowed += noise::<T>() * larger(norm * sizes.unit, norm.min(T::one()) * sizes.x);
        }
        if error.abs() > allowed && (vanish || accuracy.normwise) {
            // A big coefficient excuses nothing if its variable sits on a bound, and little if the
            // bounds are narrow.
            let length = if vanish { sizes.x } else { sizes.unit };
            let carried = problem.a.row(i).entries().map(|(j, a)| {
                match (problem.lower[j], point.x[j], problem.upper[j]) {
                    (_, x, _) if a.abs() <= noise::<T>() * norm => (a * x).abs(),
                    (lower, x, upper) if lower < x && x < upper => {
                        noise::<T>() * a.abs() * length.min(upper - lower)
                    }
                    _ => T::zero(),
                }
            });
            allowed += carried.sum::<T>().min(noise::<T>() * norm * length);
        }
        ratio(error, allowed.min(self.row_cap(i)))
    }

    /// Where units are mixed, norms overstate what the data make of a row, and its value does not.
    fn row_cap(&self, i: usize) -> T {
        let (norm, value) = (self.norms.rows[i], self.last.beyond(i, T::zero()).abs());
        let cap = self.sizes.primal_cap * norm;
        let by_value = larger(most_excused::<T>() * value, T::of(LEAST_SHARE_OF_CAP) * cap);
        if value > cap { cap.min(by_value) } else { cap }
    }

    pub(super) fn primal_error(
        &self,
        problem: &Problem<T>,
        point: &Point<T>,
        accuracy: Accuracy<T>,
    ) -> T {
        let last = &self.last;
        let violations = (0..problem.num_rows()).map(|i| (i, last.violation(problem, i)));
        let violated = violations.filter(|&(_, violation)| violation != T::zero());
        let rows = violated.map(|violation| self.row_error((problem, point), violation, accuracy));
        let floor = noise::<T>() * largest(last.lift_terms.iter().copied());
        let lifted = last.lift_error.iter().zip(&last.lift_terms);
        let lifted = lifted.map(|(&error, &terms)| ratio(error, accuracy.others * terms + floor));
        largest(rows.chain(lifted))
    }

    fn dual_cap(&self, j: usize) -> T {
        let share = if self.sizes.has_cost { rounding::<T>() } else { most_excused() };
        larger(self.sizes.dual_cap, share * self.norms.hessian[j] * self.sizes.reach)
    }

    fn dual_error(&self, point: &Point<T>, accuracy: Accuracy<T>) -> T {
        let (last, sizes) = (&self.last, &self.sizes);
        // A factored P acts through w, and so keeps at least half the digits that P itself loses.
        let share = if point.w.is_empty() { T::one() } else { T::epsilon().sqrt() };
        let entries = (0..point.x.len()).map(|j| {
            // P may change by rounding alone: more would lend curvature to a flat direction.
            let terms =
                accuracy.others * last.dual_terms[j] + rounding::<T>() * last.hessian_terms[j];
            // A small column of A shows a variable in small units, whose cost is small and real.
            let (curvature, column) = (share * self.norms.hessian[j], self.norms.columns[j]);
            let balanced = column * sizes.multiplier;
            let gradient =
                if column > T::zero() { balanced.min(sizes.gradient) } else { sizes.gradient };
            let norms = curvature * sizes.x + gradient;
            let vanish = last.dual_terms[j] + last.hessian_terms[j] <= rounding::<T>() * norms;
            let mut floor = noise::<T>() * if vanish { norms } else { curvature * sizes.unit };
            if accuracy.normwise {
                floor += rounding::<T>() * balanced.min(sizes.unit_cost);
            }
            // A product that underflows may hide this much.
            let hidden = if last.dual_terms[j] > T::zero() {
                T::min_positive_value() * T::epsilon()
            } else {
                T::zero()
            };
            ratio(last.dual[j].abs() + hidden, (terms + floor).min(self.dual_cap(j)))
        });
        worse(largest(entries), ratio(last.stray_multiplier, T::zero()))
    }

    fn gap_error(&self, accuracy: Accuracy<T>) -> T {
        let (last, sizes, terms) = (&self.last, &self.sizes, self.sizes.objective);
        let curvature = largest(self.norms.hessian.iter().copied());
        let norms = sizes.reach * sizes.slope + curvature * sizes.unit * sizes.unit;
        let floor =
            if terms <= rounding::<T>() * norms { rounding::<T>() * norms } else { T::zero() };
        let allowed = accuracy.others * terms + rounding::<T>() * last.gap_terms;
        ratio(last.complementarity, allowed.min(sizes.gap_cap) + floor)
    }
}
