//! Pricing: which constraints should enter or leave the working set.
//!
//! Each side of a constraint has one slack. For an inactive side it is the primal slack, the distance
//! to the limit. For an active side it is the dual slack, the multiplier with the sign that makes a
//! right one positive. A working set is optimal when no slack is negative.

use super::subproblem::Subproblem;
use crate::api::{Activity, Residuals};
use crate::linalg::{largest, simd, zeroed};
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::{by_precision, negligible_margin};

/// Stands for an infinite slack, which would turn into NaN on the way between two points.
pub(super) fn unlimited<T: Scalar>() -> T {
    by_precision(1e150, 1e30)
}

/// Slacks are numbered 2k for the lower side of constraint k and 2k + 1 for its upper side.
pub(super) fn side_of(index: usize) -> (usize, Activity) {
    (index / 2, if index.is_multiple_of(2) { Activity::Lower } else { Activity::Upper })
}

pub(super) fn index_of(k: usize, side: Activity) -> usize {
    2 * k + usize::from(side == Activity::Upper)
}

#[derive(Default)]
pub(super) struct Pricing<T> {
    /// The slacks at the subproblem's minimiser, in scaled terms.
    pub target: Vec<T>,
    /// The slacks that are negative beyond rounding.
    pub negative: Vec<usize>,
    /// What counts as rounding, relative to the largest slack or multiplier.
    pub tolerance: T,
    /// The largest entry of q, in scaled terms.
    slope: T,
}

impl<T: Scalar> Pricing<T> {
    pub fn reset(&mut self, problem: &Problem<T>, subproblem: &Subproblem<T>) {
        zeroed(&mut self.target, 2 * problem.lower.len());
        self.negative.clear();
        self.negative.reserve(self.target.len());
        self.tolerance = negligible_margin();
        self.slope = largest(problem.q.iter().zip(&subproblem.size).map(|(&q, &size)| q * size));
    }

    /// Lowers the tolerance, after an answer that fell short. It may go below ε, since the largest
    /// multiplier may be that of a bound, which adds no rounding error to the others.
    pub fn tighten(&mut self) {
        self.tolerance = if self.tolerance > T::epsilon() {
            self.tolerance * T::of(0.1)
        } else {
            self.tolerance * T::epsilon().cbrt()
        };
    }

    /// Computes the slacks, and lists those that are negative.
    pub fn price(&mut self, problem: &Problem<T>, subproblem: &Subproblem<T>) {
        let count = subproblem.value.len();
        let target = &mut self.target.as_chunks_mut::<2>().0[..count];
        let (lower, upper) = (&problem.lower[..count], &problem.upper[..count]);
        let (value, inverse) = (&subproblem.value[..count], &subproblem.inverse_size[..count]);
        let capped = |slack: T| if slack < unlimited() { slack } else { unlimited() };
        simd! {
            for k in 0..count {
                target[k] = [capped((value[k] - lower[k]) * inverse[k]), capped((upper[k] - value[k]) * inverse[k])];
            }
        }
        let mut largest_multiplier = self.slope;
        for (k, &active) in subproblem
            .activity
            .iter()
            .enumerate()
            .filter(|(_, active)| **active != Activity::Inactive)
        {
            let multiplier = subproblem.multiplier(k) * subproblem.size[k];
            largest_multiplier = largest_multiplier.max(multiplier.abs());
            target[k] = match active {
                Activity::Lower => [-multiplier, (upper[k] - lower[k]) * inverse[k]],
                Activity::Upper => [(upper[k] - lower[k]) * inverse[k], multiplier],
                _ => [unlimited(); 2],
            }
            .map(capped);
        }
        // If the minimiser is zero, x holds only rounding errors, so the data must give the scale.
        let extent = subproblem.extent().max(T::epsilon().sqrt() * subproblem.far);
        let (primal, dual) = (self.tolerance * extent, self.tolerance * largest_multiplier);
        self.negative.clear();
        for (index, &slack) in
            self.target.iter().enumerate().filter(|(_, slack)| **slack < T::zero())
        {
            if -slack
                > if subproblem.activity[index / 2] == Activity::Inactive { primal } else { dual }
            {
                self.negative.push(index);
            }
        }
    }

    /// The objective, the worst violation and the worst multiplier of the wrong sign.
    pub fn state(&self, problem: &Problem<T>, subproblem: &Subproblem<T>) -> (f64, Residuals) {
        let mut found = Residuals { gap: T::nan(), ..Residuals::default() };
        for (k, slack) in self.negative.iter().map(|&index| (index / 2, self.target[index])) {
            match subproblem.activity[k] {
                Activity::Inactive => found.primal = found.primal.max(-slack * subproblem.size[k]),
                _ => found.dual = found.dual.max(-slack / subproblem.size[k]),
            }
        }
        (subproblem.objective(problem).as_f64(), found.as_f64())
    }
}
