//! How far each side of each constraint is from being wrong.
//!
//! The margin of a side that is not held is its slack. The margin of a held one is its multiplier,
//! with the sign that makes the right one positive. A face is optimal when no margin is negative.

use super::face::Face;
use crate::api::{Activity, Residuals};
use crate::linalg::{largest, simd, zeroed};
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::{by_precision, negligible_margin};

/// Stands for an infinite margin, which would turn into NaN on the way between two points.
pub(super) fn unlimited<T: Scalar>() -> T {
    by_precision(1e150, 1e30)
}

/// Margins are numbered 2k for the lower side of constraint k and 2k + 1 for its upper side.
pub(super) fn side_of(index: usize) -> (usize, Activity) {
    (index / 2, if index.is_multiple_of(2) { Activity::Lower } else { Activity::Upper })
}

pub(super) fn index_of(k: usize, side: Activity) -> usize {
    2 * k + usize::from(side == Activity::Upper)
}

#[derive(Default)]
pub(super) struct Margins<T> {
    /// The margins at the face's minimiser, in natural sizes.
    pub target: Vec<T>,
    /// The margins that are negative beyond rounding.
    pub negative: Vec<usize>,
    /// What counts as rounding, relative to the largest slack or multiplier.
    pub tolerance: T,
    /// The largest entry of q, in natural sizes.
    slope: T,
}

impl<T: Scalar> Margins<T> {
    pub fn reset(&mut self, problem: &Problem<T>, face: &Face<T>) {
        zeroed(&mut self.target, 2 * problem.lower.len());
        self.negative.clear();
        self.negative.reserve(self.target.len());
        self.tolerance = negligible_margin();
        self.slope = largest(problem.q.iter().zip(&face.size).map(|(&q, &size)| q * size));
    }

    /// Excuses less, after an answer that fell short.
    pub fn tighten(&mut self) {
        self.tolerance = (self.tolerance * T::of(0.1)).max(T::epsilon());
    }

    /// Computes the margins, and returns how many are wrong.
    pub fn price(&mut self, problem: &Problem<T>, face: &Face<T>) -> usize {
        let count = face.value.len();
        let target = &mut self.target.as_chunks_mut::<2>().0[..count];
        let (lower, upper) = (&problem.lower[..count], &problem.upper[..count]);
        let (value, inverse) = (&face.value[..count], &face.inverse_size[..count]);
        let capped = |margin: T| if margin < unlimited() { margin } else { unlimited() };
        simd! {
            for k in 0..count {
                target[k] = [capped((value[k] - lower[k]) * inverse[k]), capped((upper[k] - value[k]) * inverse[k])];
            }
        }
        let mut force = self.slope;
        for (k, &held) in
            face.activity.iter().enumerate().filter(|(_, held)| **held != Activity::Inactive)
        {
            let multiplier = face.multiplier(k) * face.size[k];
            force = force.max(multiplier.abs());
            target[k] = match held {
                Activity::Lower => [-multiplier, (upper[k] - lower[k]) * inverse[k]],
                Activity::Upper => [(upper[k] - lower[k]) * inverse[k], multiplier],
                _ => [unlimited(); 2],
            }
            .map(capped);
        }
        let (primal, dual) = (self.tolerance * face.extent(), self.tolerance * force);
        self.negative.clear();
        for (index, &margin) in
            self.target.iter().enumerate().filter(|(_, margin)| **margin < T::zero())
        {
            if -margin > if face.activity[index / 2] == Activity::Inactive { primal } else { dual }
            {
                self.negative.push(index);
            }
        }
        self.negative.len()
    }

    /// The constraint, side and margin of each that is wrong.
    pub fn wrong(&self) -> impl Iterator<Item = (usize, Activity, T)> {
        self.negative.iter().map(|&index| (index / 2, side_of(index).1, self.target[index]))
    }

    /// The objective, the worst violation and the worst multiplier of the wrong sign.
    pub fn progress(&self, problem: &Problem<T>, face: &Face<T>) -> (f64, Residuals) {
        let mut found = Residuals::<T>::default();
        for (k, _, margin) in self.wrong() {
            match face.activity[k] {
                Activity::Inactive => found.primal = found.primal.max(-margin * face.size[k]),
                _ => found.dual = found.dual.max(-margin / face.size[k]),
            }
        }
        (face.objective(problem).as_f64(), found.as_f64())
    }
}
