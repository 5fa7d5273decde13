//! Makes a certificate from a method's guess at one.

use std::mem::replace;
use std::ops::ControlFlow::{self, Break, Continue};

use super::{Context, Stop};
use crate::api::Activity;
use crate::linalg::largest;
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::{certificate, rounding};

/// A computed certificate has noise where the true one has zeros. Entries below these powers of ε,
/// relative to the largest, are dropped. The sparsest result that checks names the fewest limits.
const NOISE_EXPONENTS: [f64; 6] = [0.25, 0.4, 0.55, 0.7, 0.87, 2.0];

/// Writes `guess` without the entries that are under εᵉˣᵖᵒⁿᵉⁿᵗ of the largest once `scaled`, and
/// times a power of two that makes the largest about one. Returns how many are left.
fn write_without_noise<T: Scalar>(
    guess: &[T],
    exponent: f64,
    scaled: impl Fn(usize) -> T,
    out: &mut [T],
) -> usize {
    let least = T::epsilon().powf(T::of(exponent)) * largest((0..guess.len()).map(&scaled));
    let most = largest(guess.iter().copied());
    let factor = if most.is_normal() { (-most.log2().ceil()).exp2() } else { T::one() };
    for (i, out) in out.iter_mut().enumerate() {
        *out = if scaled(i).abs() < least { T::zero() } else { factor * guess[i] };
    }
    out.iter().filter(|&&value| value != T::zero()).count()
}

impl<T: Scalar> Context<'_, '_, T> {
    /// Tries to make a Farkas certificate from the guess in `point.y`, which it leaves there.
    pub fn offer_farkas(&mut self) -> ControlFlow<Stop> {
        let (problem, n) = (self.problem, self.problem.num_variables());
        let admissible =
            |(i, &y): (usize, &T)| if problem.admits_multiplier(n + i, y) { y } else { T::zero() };
        self.scratch.clear();
        self.scratch.extend(self.point.y.iter().enumerate().map(admissible));
        let mut support = 0;
        for exponent in NOISE_EXPONENTS {
            let (size, guess) = (&self.scaling.of(problem).size[n..], &self.scratch[..]);
            let left =
                write_without_noise(guess, exponent, |i| guess[i] * size[i], &mut self.point.y);
            if replace(&mut support, left) == left {
                continue;
            }
            // A finite bound's multiplier cancels its entry of Aᵀy, unless that is rounding.
            let (sums, terms) = self.verifier.combine_rows(problem, &self.point.y);
            let mut hopeless = false;
            for (j, z) in self.point.z.iter_mut().enumerate() {
                let matters = sums[j].abs() > rounding::<T>() * terms[j];
                *z = if matters && problem.admits_multiplier(j, -sums[j]) {
                    -sums[j]
                } else {
                    T::zero()
                };
                hopeless |= (sums[j] + *z).abs() > certificate::<T>() * terms[j];
            }
            if !hopeless
                && self.verifier.judge_farkas(problem, self.point, self.criterion).is_some()
            {
                return self.accept_farkas();
            }
        }
        Continue(())
    }

    /// Ends with the certificate in `point`, less the bounds that only cancel its error.
    fn accept_farkas(&mut self) -> ControlFlow<Stop> {
        let (criterion, problem, point) = (self.criterion, self.problem, &mut *self.point);
        self.scratch.clone_from(&point.z);
        let (_, terms) = self.verifier.combine_rows(problem, &point.y);
        for (z, &terms) in point.z.iter_mut().zip(terms) {
            *z = if z.abs() > certificate::<T>() * terms { *z } else { T::zero() };
        }
        let verdict = self.verifier.judge_farkas(problem, point, criterion).or_else(|| {
            point.z.copy_from_slice(self.scratch);
            self.verifier.judge_farkas(problem, point, criterion)
        });
        point.x.fill(T::zero());
        point.w.fill(T::zero());
        for k in 0..problem.lower.len() {
            *point.activity(k) = Activity::of_multiplier(*point.multiplier(k));
        }
        verdict.map_or(Continue(()), |verdict| self.accept(verdict))
    }

    /// Tries to make a ray from the guess in `point.x`. It leaves an accepted one there.
    pub fn offer_ray(&mut self) -> ControlFlow<Stop> {
        let problem = self.problem;
        let admissible = |(j, &d): (usize, &T)| {
            if problem.limit(j, Activity::of_multiplier(d)).is_finite() { T::zero() } else { d }
        };
        self.scratch.clear();
        self.scratch.extend(self.point.x.iter().enumerate().map(admissible));
        self.point.reset(problem);
        let mut support = 0;
        for exponent in NOISE_EXPONENTS {
            let (size, guess) = (&self.scaling.of(problem).size, &self.scratch[..]);
            let left =
                write_without_noise(guess, exponent, |j| guess[j] / size[j], &mut self.point.x);
            let longest = largest(self.point.x.iter().copied());
            self.point.x.iter_mut().for_each(|d| *d /= longest);
            if replace(&mut support, left) != left
                && let Some(ray) = self.verifier.judge_ray(problem, self.point, self.criterion)
            {
                self.record.ray = Some(ray);
                self.monitor.report(|| ray.state());
                return Break(Stop::Ray);
            }
        }
        Continue(())
    }
}

impl<T: Scalar> Problem<T> {
    /// Whether constraint `k` has a limit on the side that the sign of this `multiplier` names.
    pub(super) fn admits_multiplier(&self, k: usize, multiplier: T) -> bool {
        self.limit(k, Activity::of_multiplier(multiplier)).is_finite()
    }
}
