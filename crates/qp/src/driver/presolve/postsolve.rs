//! Postsolve: restores the variables and multipliers that presolve removed, last step first.
//!
//! A removed variable's multiplier is its reduced cost. Where that belongs to a bound that a row
//! implied, it moves to the row. A certificate is restored in the same way, with no objective.

use super::{Presolved, Step};
use crate::api::{Activity, Solution, Status};
use crate::linalg::axpy;
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::rounding;
use crate::verify::Point;

impl<T: Scalar> Presolved<T> {
    /// Writes to `point` the answer to `original` that `found` is to the smaller problem.
    pub fn restore(&self, original: &Problem<T>, found: &Solution<T>, point: &mut Point<T>) {
        let is_certificate = matches!(found.status, Status::Infeasible | Status::Unbounded);
        self.restore_variables(original, found, is_certificate, &mut point.x);
        self.restore_multipliers(original, found, is_certificate, point);

        let n = original.num_variables();
        for (&k, &side) in
            self.kept.iter().zip(found.active_bounds.iter().chain(&found.active_rows))
        {
            *point.activity(k) = side;
        }
        for (k, side) in point.active_bounds.iter_mut().enumerate() {
            let at = |limit: T| point.x[k] == limit;
            let guess = if at(original.lower[k]) {
                Activity::Lower
            } else if at(original.upper[k]) {
                Activity::Upper
            } else {
                Activity::Inactive
            };
            *side = original.admissible(k, guess);
        }
        for step in &self.steps {
            if let Step::Bound { row, .. } | Step::Forcing { row, .. } = *step {
                point.active_rows[row] = Activity::of_multiplier(point.y[row]);
            }
        }
        (n..)
            .zip(&mut point.active_rows)
            .for_each(|(k, side)| *side = original.admissible(k, *side));
    }

    fn restore_variables(
        &self,
        original: &Problem<T>,
        found: &Solution<T>,
        is_ray: bool,
        x: &mut [T],
    ) {
        if !is_ray {
            x.copy_from_slice(&self.fixed);
        }
        self.kept.iter().zip(&found.x).for_each(|(&j, &value)| x[j] = value);
        for step in self.steps.iter().rev() {
            let Step::Singleton { row, variable, coefficient, .. } = *step else { continue };
            let k = x.len() + row;
            let total = if is_ray { T::zero() } else { original.lower[k] };
            x[variable] = (total - original.a.row(row).dot_with(x)) / coefficient;
            // The row's limit was this variable's bound, on which it must then sit exactly.
            let side = self
                .kept
                .binary_search(&k)
                .map_or(Activity::Inactive, |place| found.active_rows[place - found.x.len()]);
            let bound =
                original.limit(variable, Activity::of_multiplier(-coefficient * side.sign::<T>()));
            let near =
                rounding::<T>() * original.a.row(row).sum_with(x, |a, x, sum| sum + (a * x).abs());
            if !is_ray
                && side != Activity::Inactive
                && ((x[variable] - bound) * coefficient).abs() <= near
            {
                x[variable] = bound;
            }
        }
    }

    fn restore_multipliers(
        &self,
        original: &Problem<T>,
        found: &Solution<T>,
        is_certificate: bool,
        point: &mut Point<T>,
    ) {
        let (Point { x, y, z, .. }, n) = (point, original.num_variables());
        let prices = || {
            self.steps.iter().filter_map(move |step| match *step {
                Step::Singleton { row, price, .. } if !is_certificate => Some((row, price)),
                _ => None,
            })
        };
        self.kept[found.x.len()..].iter().zip(&found.y).for_each(|(&k, &value)| y[k - n] = value);
        if let Some(p) = original.hessian.as_matrix().filter(|_| !is_certificate) {
            p.times(x, z);
            axpy(T::one(), &original.q, z);
        }
        original.a.add_transposed_times(y, z);
        prices().for_each(|(row, price)| original.a.row(row).add_to(-price, z));
        z.iter_mut().for_each(|z| *z = -*z);
        self.kept.iter().zip(&found.z).for_each(|(&j, &value)| z[j] = value);

        for step in self.steps.iter().rev() {
            match *step {
                Step::Singleton { row, variable, coefficient, .. } => {
                    z[variable] = -coefficient * y[row]
                }
                Step::Bound { row, variable, coefficient, tightened } => {
                    if tightened[usize::from(z[variable] > T::zero())] {
                        y[row] = z[variable] / coefficient;
                        original.a.row(row).add_to(-y[row], z);
                        z[variable] = T::zero();
                    }
                }
                Step::Forcing { row, side } => {
                    // The least multiplier that gives each of its variables' the right sign.
                    let forced =
                        || original.a.row(row).entries().filter(|&(j, _)| self.forced_by[j] == row);
                    let sign = side.sign::<T>();
                    y[row] = sign * forced().map(|(j, a)| sign * z[j] / a).fold(T::zero(), T::max);
                    original.a.row(row).add_to(-y[row], z);
                    for (j, a) in forced() {
                        z[j] = if sign * a * z[j] > T::zero() { T::zero() } else { z[j] };
                    }
                }
            }
        }
        prices().for_each(|(row, price)| y[row] -= price);
    }
}
