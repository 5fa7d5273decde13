//! The default criterion, which no choice of units changes.
//!
//! Each error is set against the terms that it is the sum of. The point is then exact for a problem
//! whose entries differ from the caller's by that fraction. Two cases need more care.
//!
//! - Where all the terms of a sum should be zero, they hold the rounding errors of the rest of the
//!   problem. Those are measured against its largest terms, leaving out any that a bound cuts off.
//! - A point that has run far off, along a flat direction or on dependent rows, has terms that would
//!   excuse any error. Its *inflation* is the factor by which they exceed what the objective and the
//!   data account for, and the tolerance is tightened until that factor buys nothing.

use super::{Verifier, ratio};
use crate::api::Residuals;
use crate::linalg::{largest, worse};
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::{harmless_inflation, most_excused, noise, rounding, underflow};
use crate::verify::Point;

/// The share of the objective that one rounding of each entry of P could change at worst. Real
/// roundings cancel, and leave a hundredth of that or less.
const MOST_BLUR: f64 = 1e-2;

/// What is known of the sizes that a solution can have.
struct Yardstick<T> {
    objective: T,
    /// The largest x and the largest term of the gradient, in the problem's units.
    extents: Option<[T; 2]>,
    /// The inflation of those two, which shows where the objective is blind.
    inflation: T,
}

impl<T: Scalar> Verifier<T> {
    pub(super) fn scale_free_excess(
        &mut self,
        problem: &Problem<T>,
        point: &Point<T>,
        tolerance: T,
    ) -> Residuals<T> {
        // Most points pass without the problem's units, which take time to find.
        let last = &self.last;
        let weighed = |j: usize| {
            point.x[j] == T::zero()
                || problem.q[j] != T::zero()
                || last.hessian_terms[j] > T::zero()
        };
        if last.objective_size > underflow() && (0..point.x.len()).all(weighed) {
            let own =
                Yardstick { objective: last.objective_size, extents: None, inflation: T::one() };
            let excess = self.excess_over_terms(problem, point, tolerance, own);
            if largest(excess.as_array()) <= T::one() {
                return excess;
            }
        }

        let (units, last) = (self.units.of(problem), &self.last);
        let data = units.magnitudes(problem);
        if data.dual.min(data.primal * data.dual) < underflow() {
            return Residuals { gap: T::infinity(), ..Residuals::default() };
        }
        let coupled = || (0..point.x.len()).filter(|&j| !units.is_isolated(j));
        let largest_x = largest(coupled().map(|j| point.x[j] / units.size[j]));
        let largest_term = largest(coupled().map(|j| last.dual_terms[j] * units.size[j]));
        let objective = last.objective_size + T::of(point.x.len() as f64) * data.primal * data.dual;
        let least = noise::<T>().sqrt();
        let [x, term] = self.reaching_extents(problem, point);
        let extents =
            Some([x.min(largest_x).max(least * data.primal), term.max(least * data.dual)]);
        let inflation = ratio(worse(largest_x * data.dual, largest_term * data.primal), objective);
        self.excess_over_terms(
            problem,
            point,
            tolerance,
            Yardstick { objective, extents, inflation },
        )
    }

    /// The largest x and the largest term of the gradient whose rounding can reach other entries.
    /// A cost that its own bound cancels cannot, nor can a held variable outside the rows and P.
    fn reaching_extents(&self, problem: &Problem<T>, point: &Point<T>) -> [T; 2] {
        let (last, n, units) = (&self.last, point.x.len(), &self.units);
        let is_held = |j: usize| point.x[j] == problem.lower[j] || point.x[j] == problem.upper[j];
        let reaches = |&j: &usize| !is_held(j) || units.curvature[j] != T::zero();
        let variables = (0..n).filter(reaches).map(|j| point.x[j] / units.size[j]);
        let rows = last.row_terms.iter().zip(&units.size[n..]).map(|(&terms, &size)| terms / size);
        let terms = (0..n).map(|j| {
            let cancelled = point.z[j].abs().min(problem.q[j].abs());
            (last.dual_terms[j] - cancelled - cancelled) * units.size[j]
        });
        [largest(variables.chain(rows)), largest(terms)]
    }

    fn excess_over_terms(
        &self,
        problem: &Problem<T>,
        point: &Point<T>,
        asked: T,
        yardstick: Yardstick<T>,
    ) -> Residuals<T> {
        let (last, n, extents) = (&self.last, point.x.len(), yardstick.extents);
        let (noise, rounding) = (noise::<T>(), rounding::<T>());
        let straight = ratio(last.gap_terms - last.curved_terms, yardstick.objective);
        let curved = ratio(last.curved_terms, yardstick.objective);
        let inflation = largest([straight, curved.sqrt(), yardstick.inflation]);
        let tolerance = asked * (harmless_inflation::<T>() / inflation).min(T::one());

        let primal_floor =
            |k: usize| extents.map_or(T::zero(), |[x, _]| noise * x * self.units.size[k]);
        let rows = (0..point.y.len()).map(|i| {
            ratio(last.violation(problem, i), tolerance * last.row_terms[i] + primal_floor(n + i))
        });
        let lift_floor =
            extents.map_or(T::zero(), |_| noise * largest(last.lift_terms.iter().copied()));
        let lifted = last.lift_error.iter().zip(&last.lift_terms);
        let lifted = lifted.map(|(&error, &terms)| ratio(error, tolerance * terms + lift_floor));
        let primal = largest(rows.chain(lifted));

        let dual_floor =
            |j: usize| extents.map_or(T::zero(), |[_, term]| noise * term / self.units.size[j]);
        let dual = largest((0..n).map(|j| {
            let allowed = tolerance * last.dual_terms[j] + rounding * last.hessian_terms[j];
            ratio(last.dual[j], allowed + dual_floor(j))
        }));

        let floor = extents.map_or(T::zero(), |[x, term]| noise * x * term);
        let excused =
            (rounding * last.gap_terms + floor).min(most_excused::<T>() * yardstick.objective);
        let gap = ratio(last.gap_without_cancellation, tolerance * last.objective_terms + excused);
        // However small the residuals look, they cannot be known to better than this.
        let blur = worse(
            noise * inflation / (asked * harmless_inflation::<T>()),
            T::epsilon() * curved / T::of(MOST_BLUR),
        );
        let gap = if blur <= T::one() { gap } else { worse(gap, blur) };
        Residuals { primal, dual: worse(dual, ratio(last.stray_multiplier, T::zero())), gap }
    }
}
