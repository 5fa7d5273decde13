//! Iterative refinement on a fixed active set.
//!
//! In working precision it makes the componentwise backward error small (Skeel 1980). With
//! compensated residuals it also makes x itself accurate (Moler 1967).

use crate::api::Activity;
use crate::backend::Context;
use crate::backend::monitor::Monitor;
use crate::linalg::largest;
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::verify::{Point, Precision};

/// Each step gains several digits unless the equations are so ill-conditioned that none will do.
const MAX_REFINEMENTS: usize = 12;

/// Refinement stops at this share of the caller's absolute tolerance, since more digits are not needed.
const TOLERANCE_SHARE: f64 = 0.1;

impl<T: Scalar> Context<'_, '_, T> {
    /// Puts the active variables of `point` on their bounds, and gives them the z that its other values imply.
    pub fn complete_point(&mut self) {
        move_to_active_bounds(self.problem, self.point);
        let (problem, Point { x, y, z, w, .. }) = (self.problem, &mut *self.point);
        super::write_gradient(problem, x, w, z);
        problem.a.add_transposed_times(y, z);
        z.iter_mut().for_each(|z| *z = -*z);
        self.point.zero_inactive_multipliers();
    }

    /// Solves the KKT equations on the active set of `point`, starting from it.
    ///
    /// `solve` overwrites a right side with the solution (dx, dy, dw) of a nearby system, in which
    /// fixed variables and inactive rows do not move. `step` is scratch of length n + m + k.
    pub fn refine(
        &mut self,
        mut precision: Precision,
        step: &mut [T],
        mut solve: impl FnMut(&mut Monitor, &mut [T]),
    ) {
        let has_user_tolerance = self.has_user_tolerance();
        let (problem, point) = (self.problem, &mut *self.point);
        let (n, m) = problem.shape();
        let enough = T::of(TOLERANCE_SHARE * self.settings.eps_abs.unwrap_or(0.0));
        point.z.fill(T::zero());
        point.zero_inactive_multipliers();
        move_to_active_bounds(problem, point);
        let found = &mut *self.evaluation;
        let (mut previous, mut floor) = ([T::infinity(); 3], [T::zero(); 3]);
        let mut largest_y = largest(point.y.iter().copied());
        for round in 0..=MAX_REFINEMENTS {
            if has_user_tolerance {
                found.compute(problem, point, precision);
            } else {
                precision = found.compute_reliably(problem, point, precision);
            }
            for j in 0..n {
                let free = point.active_bounds[j] == Activity::Inactive;
                step[j] = if free { -found.dual[j] } else { T::zero() };
            }
            for (i, &side) in point.active_rows.iter().enumerate() {
                let active = side != Activity::Inactive;
                step[n + i] =
                    if active { -found.beyond(i, problem.limit(n + i, side)) } else { T::zero() };
            }
            for (step, &error) in step[n + m..].iter_mut().zip(&found.lift_error) {
                *step = -error;
            }

            // Correcting a rounding error would only spread it to equations whose terms are small.
            let exact = precision == Precision::Working && !found.drop_rounding(step);
            let errors = [0..n, n..n + m, n + m..step.len()]
                .map(|block| largest(step[block].iter().copied()));
            if round == 0 && precision == Precision::Working {
                // Where the answer is zero, errors would go on falling until they underflow.
                floor = errors.map(|error| T::epsilon() * error);
            }
            let improved =
                (0..3).any(|i| floor[i] < errors[i] && errors[i] < T::of(0.5) * previous[i]);
            // The gap is the sum of these errors, each times its variable.
            let values = point.x.iter().chain(&point.y).chain(&point.w);
            let gap =
                || values.zip(&*step).map(|(&value, &error)| (value * error).abs()).sum::<T>();
            let suffices = largest(errors) < enough && gap() < enough;
            if !improved || exact || suffices || round == MAX_REFINEMENTS {
                break;
            }
            previous = [0, 1, 2].map(|i| errors[i].min(previous[i]));

            solve(self.monitor, step);
            for j in (0..n).filter(|&j| point.active_bounds[j] == Activity::Inactive) {
                point.x[j] += step[j];
            }
            for i in (0..m).filter(|&i| point.active_rows[i] != Activity::Inactive) {
                point.y[i] += step[n + i];
            }
            // Multipliers that should all be zero would only shrink, and never have a small error.
            let multipliers = largest(point.y.iter().copied());
            if multipliers < T::epsilon().sqrt() * largest_y {
                point.y.fill(T::zero());
                (largest_y, previous) = (T::zero(), [T::infinity(); 3]);
            }
            point.w.iter_mut().zip(&step[n + m..]).for_each(|(w, &dw)| *w += dw);
        }
        for j in (0..n).filter(|&j| point.active_bounds[j] != Activity::Inactive) {
            point.z[j] = -found.dual[j];
        }
    }
}

fn move_to_active_bounds<T: Scalar>(problem: &Problem<T>, point: &mut Point<T>) {
    let sides = point.active_bounds.iter().enumerate();
    for (j, &side) in sides.filter(|(_, side)| **side != Activity::Inactive) {
        point.x[j] = problem.limit(j, side);
    }
}
