//! A candidate answer.

use crate::api::{Activity, Solution};
use crate::linalg::{simd, zeroed};
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::FAR_LIMIT;

/// The vectors of a [`Solution`], with the same meanings.
#[derive(Default)]
pub(crate) struct Point<T> {
    pub x: Vec<T>,
    pub y: Vec<T>,
    pub z: Vec<T>,
    pub w: Vec<T>,
    pub active_rows: Vec<Activity>,
    pub active_bounds: Vec<Activity>,
}

impl<T: Scalar> Point<T> {
    /// All zeros, with nothing active.
    pub fn reset(&mut self, problem: &Problem<T>) {
        let (n, m) = problem.shape();
        zeroed(&mut self.x, n);
        zeroed(&mut self.y, m);
        zeroed(&mut self.z, n);
        zeroed(&mut self.w, problem.hessian.rank());
        zeroed(&mut self.active_rows, m);
        zeroed(&mut self.active_bounds, n);
    }

    pub fn copy_from(&mut self, other: &Self) {
        self.x.clone_from(&other.x);
        self.y.clone_from(&other.y);
        self.z.clone_from(&other.z);
        self.w.clone_from(&other.w);
        self.active_rows.clone_from(&other.active_rows);
        self.active_bounds.clone_from(&other.active_bounds);
    }

    pub fn exchange(&mut self, solution: &mut Solution<T>) {
        std::mem::swap(&mut self.x, &mut solution.x);
        std::mem::swap(&mut self.y, &mut solution.y);
        std::mem::swap(&mut self.z, &mut solution.z);
        std::mem::swap(&mut self.w, &mut solution.w);
        std::mem::swap(&mut self.active_rows, &mut solution.active_rows);
        std::mem::swap(&mut self.active_bounds, &mut solution.active_bounds);
    }

    pub fn zero_inactive_multipliers(&mut self) {
        for (multipliers, sides) in
            [(&mut self.z, &self.active_bounds), (&mut self.y, &self.active_rows)]
        {
            for (multiplier, &side) in multipliers.iter_mut().zip(sides) {
                *multiplier = if side == Activity::Inactive { T::zero() } else { *multiplier };
            }
        }
    }

    /// The multiplier of constraint `k`: a bound if `k < n`, and otherwise a row.
    #[inline]
    pub fn multiplier(&mut self, k: usize) -> &mut T {
        match k.checked_sub(self.z.len()) {
            None => &mut self.z[k],
            Some(i) => &mut self.y[i],
        }
    }

    #[inline]
    pub fn activity(&mut self, k: usize) -> &mut Activity {
        match k.checked_sub(self.z.len()) {
            None => &mut self.active_bounds[k],
            Some(i) => &mut self.active_rows[i],
        }
    }

    /// Moves x into its bounds, and zeroes each multiplier whose sign contradicts its activity.
    pub fn enforce_signs_and_bounds(&mut self, problem: &Problem<T>) {
        simd! {
            for ((x, &lower), &upper) in self.x.iter_mut().zip(&problem.lower).zip(&problem.upper) {
                // Comparisons, unlike `min` and `max`, keep a NaN for the verifier to see.
                let below_upper = if *x > upper { upper } else { *x };
                *x = if *x < lower { lower } else { below_upper };
            }
            for (multipliers, sides) in [(&mut self.z, &self.active_bounds), (&mut self.y, &self.active_rows)] {
                for (multiplier, &side) in multipliers.iter_mut().zip(sides) {
                    let is_wrong = ((side == Activity::Lower) & (*multiplier > T::zero())) | ((side == Activity::Upper) & (*multiplier < T::zero()));
                    *multiplier = if is_wrong { T::zero() } else { *multiplier };
                }
            }
        }
    }
}

impl Activity {
    /// The sign that the multiplier must have: zero if any will do.
    #[inline(always)]
    pub(crate) fn sign<T: Scalar>(self) -> T {
        match self {
            Activity::Lower => -T::one(),
            Activity::Upper => T::one(),
            Activity::Inactive | Activity::Both => T::zero(),
        }
    }

    /// The limit that a multiplier of this sign belongs to.
    pub(crate) fn of_multiplier<T: Scalar>(multiplier: T) -> Self {
        if multiplier > T::zero() {
            Activity::Upper
        } else if multiplier < T::zero() {
            Activity::Lower
        } else {
            Activity::Inactive
        }
    }
}

impl<T: Scalar> Problem<T> {
    /// The value at which `activity` holds constraint `k`.
    #[inline(always)]
    pub(crate) fn limit(&self, k: usize, activity: Activity) -> T {
        if activity == Activity::Upper { self.upper[k] } else { self.lower[k] }
    }

    /// The limit of constraint `k` that is nearer to zero.
    pub(crate) fn nearer_side(&self, k: usize) -> Activity {
        if self.lower[k].abs() <= self.upper[k].abs() { Activity::Lower } else { Activity::Upper }
    }

    /// The same for a variable to start from, unless it is too far for that.
    pub(crate) fn resting_side(&self, j: usize) -> Activity {
        let side = self.nearer_side(j);
        self.admissible(
            j,
            if self.limit(j, side).abs() < T::of(FAR_LIMIT) { side } else { Activity::Inactive },
        )
    }

    /// A `guess` at constraint `k`'s activity, corrected where its limits rule that out.
    #[inline(always)]
    pub(crate) fn admissible(&self, k: usize, guess: Activity) -> Activity {
        match guess {
            _ if self.is_equality(k) => Activity::Both,
            Activity::Lower | Activity::Upper if self.limit(k, guess).is_finite() => guess,
            _ => Activity::Inactive,
        }
    }

    #[inline(always)]
    pub(crate) fn is_equality(&self, k: usize) -> bool {
        self.lower[k] == self.upper[k]
    }
}
