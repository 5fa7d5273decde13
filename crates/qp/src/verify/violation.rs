//! LIBSVM's test, and the duality gap that builds on it.

use super::{Point, Verifier, ratio};
use crate::api::{Activity, Residuals};
use crate::linalg::{larger, largest};
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::{noise, optimality};

impl<T: Scalar> Verifier<T> {
    /// Px + q + Aᵀy, even if wrong by `error`, is within `tolerance` of zero, or else presses its
    /// variable against the bound that it sits on. The rows hold to the default share of their
    /// terms, since each of many small steps leaves a rounding error there.
    pub(super) fn violation_excess(
        &mut self,
        (problem, point): (&Problem<T>, &Point<T>),
        error: impl Fn(usize) -> T,
        tolerance: f64,
        gap_share: Option<f64>,
    ) -> Residuals<T> {
        self.norms.update(problem, largest(point.x.iter().copied()));
        let (found, n, zero) = (&self.found, point.x.len(), T::zero());
        let excess = |error: T, terms: T, unit: T| {
            ratio(error, optimality::<T>() * terms + noise::<T>() * unit)
        };
        let of_row = |i: usize, error: T| {
            excess(error, found.row_terms[i], self.norms.primal(n + i, self.norms.sizes))
        };
        let rows = (0..point.y.len()).map(|i| of_row(i, found.violation(problem, i)));
        let lifted = found.lift_error.iter().zip(&found.lift_terms);
        let lifted = lifted.map(|(&error, &terms)| excess(error, terms, self.norms.sizes.lifted));
        let active = point.y.iter().enumerate().filter(|(_, y)| **y != zero);
        let slack = largest(active.map(|(i, &y)| {
            of_row(i, found.beyond(i, problem.limit(n + i, Activity::of_multiplier(y))))
        }));

        // The most that the objective can fall for each unit that a variable falls, or rises.
        let slopes = |j: usize| {
            let slope = found.dual[j] - point.z[j];
            let rooms = [point.x[j] - problem.lower[j], problem.upper[j] - point.x[j]];
            [(slope + error(j), rooms[0]), (error(j) - slope, rooms[1])]
        };
        let violation = largest((0..n).map(|j| {
            let [falling, rising] =
                slopes(j).map(|(slope, room)| if room > zero { slope } else { zero });
            larger(larger(found.dual[j] * zero, falling), rising)
        }));
        // By convexity, no point of the box is lower by more than the sum of these (Frank and Wolfe).
        let descent = |j: usize| {
            let [falling, rising] =
                slopes(j).map(|(slope, room)| if room.is_finite() { slope * room } else { zero });
            larger(larger(zero, falling), rising)
        };
        let objective = (found.objective - problem.constant).abs();
        let gap = gap_share
            .map_or(zero, |share| ratio((0..n).map(descent).sum(), T::of(share) * objective));
        Residuals {
            primal: largest(rows.chain(lifted)),
            dual: violation / T::of(tolerance),
            gap: largest([slack, gap]),
        }
    }
}
