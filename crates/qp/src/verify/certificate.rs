//! Checks of infeasibility and unboundedness.
//!
//! A **conflict** is y and z with Aᵀy + z = 0 and Σ multiplier·limit < 0. Any feasible x would give
//! 0 = xᵀ(Aᵀy + z) ≤ Σ multiplier·limit, so there is none. A **ray** is d with Pd = 0 and qᵀd < 0,
//! along which no constraint moves towards a finite limit.
//!
//! Each sum that should vanish is set against its own terms, never against a norm. A chain of rows
//! that is feasible only at 1e12 has a "certificate" that is tiny in norm, and fails here.

use super::{Verifier, ratio};
use crate::api::Activity;
use crate::linalg::{largest, worse, zeroed};
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance;
use crate::verify::Point;

/// A computed certificate has noise where the true one has zeros. Entries below these powers of ε,
/// relative to the largest, are dropped in turn until the rest checks.
const NOISE_EXPONENTS: [f64; 5] = [2.0, 0.87, 0.7, 0.55, 0.4];

/// Whether a certificate with this relative `error` and relative `gain` proves anything. A gain
/// within the tolerance for optimality is no evidence, and one near the error could be its effect.
fn convincing<T: Scalar>(error: T, gain: T) -> bool {
    gain > tolerance::least_gain::<T>()
        && error <= tolerance::certificate::<T>()
        && error <= tolerance::rounding::<T>().max(tolerance::most_excused::<T>() * gain)
}

/// Zeroes the entries that are under `fraction` of the largest, as measured by `measure`.
fn drop_noise<T: Scalar>(values: &mut [T], fraction: T, measure: impl Fn(usize, T) -> T) {
    let most = largest(values.iter().enumerate().map(|(i, &value)| measure(i, value)));
    for (i, value) in values.iter_mut().enumerate() {
        if measure(i, *value).abs() < fraction * most {
            *value = T::zero();
        }
    }
}

/// Scales by a power of two, which is exact, so that the largest entry is about one.
fn normalise<T: Scalar>(parts: &mut [&mut [T]]) {
    let most = largest(parts.iter().flat_map(|part| part.iter().copied()));
    if most.is_normal() {
        let factor = (-most.log2().ceil()).exp2();
        parts.iter_mut().flat_map(|part| part.iter_mut()).for_each(|value| *value *= factor);
    }
}

impl<T: Scalar> Verifier<T> {
    /// Tries to make a conflict from the guess in `point.y`. Returns its error on success.
    pub fn prove_infeasible(&mut self, problem: &Problem<T>, point: &mut Point<T>) -> Option<T> {
        let n = problem.num_variables();
        let has_limit = |k: usize, multiplier: T| {
            problem.limit(k, Activity::of_multiplier(multiplier)).is_finite()
        };
        for (i, y) in point.y.iter_mut().enumerate() {
            *y = if has_limit(n + i, *y) { *y } else { T::zero() };
        }
        for exponent in NOISE_EXPONENTS {
            let size = &self.units.of(problem).size;
            drop_noise(&mut point.y, T::epsilon().powf(T::of(exponent)), |i, y| y * size[n + i]);
            // A finite bound can cancel its entry of Aᵀy exactly. One that is only rounding is left.
            point.z.fill(T::zero());
            self.sum_forces(problem, point);
            for (j, z) in point.z.iter_mut().enumerate() {
                let force = self.last.dual[j];
                if has_limit(j, -force)
                    && force.abs() > tolerance::rounding::<T>() * self.last.dual_terms[j]
                {
                    *z = -force;
                }
            }
            normalise(&mut [&mut point.y, &mut point.z]);
            if let Some(error) = self.check_conflict(problem, point) {
                point.x.fill(T::zero());
                point.w.fill(T::zero());
                for k in 0..problem.lower.len() {
                    *point.activity(k) = Activity::of_multiplier(*point.multiplier(k));
                }
                return Some(error);
            }
        }
        None
    }

    /// Tries to make a ray from the guess in `point.x`. Returns its error on success.
    pub fn prove_ray(&mut self, problem: &Problem<T>, point: &mut Point<T>) -> Option<T> {
        for (j, d) in point.x.iter_mut().enumerate() {
            *d = if problem.limit(j, Activity::of_multiplier(*d)).is_finite() {
                T::zero()
            } else {
                *d
            };
        }
        point.w.fill(T::zero());
        normalise(&mut [&mut point.x]);
        for exponent in NOISE_EXPONENTS {
            let size = &self.units.of(problem).size;
            drop_noise(&mut point.x, T::epsilon().powf(T::of(exponent)), |j, d| d / size[j]);
            if let Some(error) = self.check_ray(problem, point) {
                point.y.fill(T::zero());
                point.z.fill(T::zero());
                point.active_rows.fill(Activity::Inactive);
                point.active_bounds.fill(Activity::Inactive);
                return Some(error);
            }
        }
        None
    }

    fn sum_forces(&mut self, problem: &Problem<T>, point: &Point<T>) {
        self.last.dual.clone_from(&point.z);
        zeroed(&mut self.last.dual_terms, point.z.len());
        problem.a.add_transposed_times_with_size(
            &point.y,
            &mut self.last.dual,
            &mut self.last.dual_terms,
        );
    }

    /// The largest entry of Aᵀy + z, if y and z are a conflict.
    pub fn check_conflict(&mut self, problem: &Problem<T>, point: &Point<T>) -> Option<T> {
        let (mut support, mut terms) = (T::zero(), T::zero());
        for (k, &multiplier) in point.z.iter().chain(&point.y).enumerate() {
            if multiplier != T::zero() {
                let term = multiplier * problem.limit(k, Activity::of_multiplier(multiplier));
                (support, terms) = (support + term, terms + term.abs());
            }
        }
        // A limit such as 1e-17 among limits of order one is the rounding error of a zero.
        let units = self.units.of(problem);
        let weight =
            largest(point.z.iter().chain(&point.y).zip(&units.size).map(|(&y, &size)| y * size));
        terms += tolerance::most_excused::<T>() * weight * units.magnitudes(problem).primal;
        self.sum_forces(problem, point);
        let (forces, sizes) = (&self.last.dual, &self.last.dual_terms);
        // Each z carries the rounding error of the sum that it cancels.
        for (j, &z) in point.z.iter().enumerate().filter(|(_, z)| **z != T::zero()) {
            terms += sizes[j] * problem.limit(j, Activity::of_multiplier(z)).abs();
        }
        let error = largest(forces.iter().zip(sizes).map(|(&force, &size)| ratio(force, size)));
        convincing(error, -support / terms).then(|| largest(forces.iter().copied()))
    }

    /// The largest entry of Pd or forbidden move of a row, if `point.x` is a ray d.
    pub fn check_ray(&mut self, problem: &Problem<T>, point: &Point<T>) -> Option<T> {
        let (d, n) = (&point.x, point.x.len());
        let forbidden = |k: usize, change: T| {
            if problem.limit(k, Activity::of_multiplier(change)).is_finite() {
                change
            } else {
                T::zero()
            }
        };
        let slopes = || problem.q.iter().zip(d).map(|(&q, &d)| q * d);
        // An entry of d that is only rounding could otherwise supply all of the slope.
        let size = &self.units.of(problem).size;
        let moving = || (0..n).filter(|&j| d[j] != T::zero());
        let steepest = largest(moving().map(|j| problem.q[j] * size[j]))
            * largest(moving().map(|j| d[j] / size[j]));
        let gain = -slopes().sum::<T>() / worse(slopes().map(T::abs).sum::<T>(), steepest);
        if !(gain > T::zero()) || (0..n).any(|j| forbidden(j, d[j]) != T::zero()) {
            return None;
        }
        self.last.compute_primal(problem, d, &point.w);
        let last = &self.last;
        let rows = (0..point.y.len())
            .map(|i| (forbidden(n + i, last.beyond(i, T::zero())), last.row_terms[i]));
        let curvature = last.px().iter().copied().zip(last.hessian_terms.iter().copied());
        // The evaluation subtracts a least-squares target, which is no part of a direction.
        let lifted = problem.target().iter().enumerate().map(|(c, &target)| {
            (last.lift_error[c] + target, (last.lift_terms[c] - target.abs()).max(T::zero()))
        });
        let (mut relative, mut absolute) = (T::zero(), T::zero());
        for (error, terms) in rows.chain(curvature).chain(lifted) {
            (relative, absolute) =
                (worse(relative, ratio(error, terms)), worse(absolute, error.abs()));
        }
        convincing(relative, gain).then_some(absolute)
    }
}
