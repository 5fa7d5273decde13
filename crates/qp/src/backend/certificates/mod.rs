//! Makes a certificate from a method's guess at one.

mod refinement;

use std::mem::{replace, take};
use std::ops::ControlFlow::{self, Break, Continue};

use super::{Context, Stop};
use crate::api::Activity;
use crate::linalg::largest;
use crate::linalg::matrix::Matrix;
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::{certificate, near_certificate, rounding};
use crate::verify::{Point, Proof, Ray, Verdict};

/// A computed certificate has noise where the true one has zeros. Entries below these powers of ε,
/// relative to the largest, are dropped. The sparsest result that checks names the fewest limits.
const NOISE_EXPONENTS: [f64; 6] = [0.25, 0.4, 0.55, 0.7, 0.87, 2.0];

/// After a refinement has failed, only a guess with this share of its error is refined.
const NEARER: f64 = 0.1;

#[derive(Clone, Copy)]
enum Kind {
    Farkas,
    Ray,
}

impl Kind {
    fn vector<T>(self, point: &mut Point<T>) -> &mut Vec<T> {
        match self {
            Self::Farkas => &mut point.y,
            Self::Ray => &mut point.x,
        }
    }

    /// The matrix whose product with that vector has the sums that may have to vanish.
    fn equations<T: Scalar>(self, problem: &Problem<T>) -> Matrix<T> {
        let Problem { a, hessian, .. } = problem;
        match self {
            Self::Farkas => a.transposed(),
            Self::Ray => {
                let flat =
                    hessian.as_matrix().cloned().or(hessian.factor().map(Matrix::transposed));
                Matrix::stacked(a.ncols(), [a.clone()].into_iter().chain(flat).collect())
            }
        }
    }
}

impl<T: Scalar> Context<'_, '_, T> {
    /// Tries to make a Farkas certificate from the guess in `point.y`.
    pub fn offer_farkas(&mut self) -> ControlFlow<Stop> {
        self.offer_farkas_guess(true)
    }

    /// The same, but unless it `refines`, the guess has to be accurate as it is. That allocates nothing.
    pub fn offer_farkas_guess(&mut self, refines: bool) -> ControlFlow<Stop> {
        let (problem, n) = (self.problem, self.problem.num_variables());
        let admissible =
            |(i, &y): (usize, &T)| if problem.admits_multiplier(n + i, y) { y } else { T::zero() };
        self.scratch.clear();
        self.scratch.extend(self.point.y.iter().enumerate().map(admissible));
        self.prove(Kind::Farkas, Self::judge_farkas, refines)?
            .map_or(Continue(()), |_| self.accept_farkas())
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
        let Some(ray) = self.prove(Kind::Ray, Self::judge_ray, true)? else { return Continue(()) };
        self.record.ray = Some(ray);
        self.monitor.report(|| ray.state());
        Break(Stop::Ray)
    }

    /// Judges the guess in `scratch` with ever fewer entries dropped as noise. If none is a proof, it
    /// may refine the nearest.
    fn prove<V>(
        &mut self,
        kind: Kind,
        judge: fn(&mut Self) -> Proof<V, T>,
        refines: bool,
    ) -> ControlFlow<Stop, Option<V>> {
        let (mut support, mut least, mut nearest) = (0, self.record.refinable_error, None);
        for exponent in NOISE_EXPONENTS {
            let left = self.write_without_noise(kind, exponent);
            if replace(&mut support, left) != left {
                match judge(self) {
                    Ok(proof) => return Continue(Some(proof)),
                    Err(error) if error < least => (least, nearest) = (error, Some(exponent)),
                    Err(_) => {}
                }
            }
        }
        let Some(exponent) = nearest.filter(|_| refines) else { return Continue(None) };
        self.write_without_noise(kind, exponent);
        let mut vector = take(kind.vector(self.point));
        let refined = self.refine_certificate(&kind.equations(self.problem), &mut vector);
        *kind.vector(self.point) = vector;
        refined?;
        let proof = judge(self).ok();
        if proof.is_none() {
            self.record.refinable_error = T::of(NEARER) * least;
        }
        Continue(proof)
    }

    /// Writes the guess without the entries that are under εᵉˣᵖᵒⁿᵉⁿᵗ of the largest once scaled, and
    /// times a power of two that makes the largest about one. Returns how many are left.
    fn write_without_noise(&mut self, kind: Kind, exponent: f64) -> usize {
        let (guess, out) = (&self.scratch[..], kind.vector(self.point));
        let (n, size) = (self.problem.num_variables(), &self.scaling.of(self.problem).size);
        let scaled = |i: usize| match kind {
            Kind::Farkas => guess[i] * size[n + i],
            Kind::Ray => guess[i] / size[i],
        };
        let least = T::epsilon().powf(T::of(exponent)) * largest((0..guess.len()).map(scaled));
        let most = largest(guess.iter().copied());
        let factor = if most.is_normal() { (-most.log2().ceil()).exp2() } else { T::one() };
        for (i, out) in out.iter_mut().enumerate() {
            *out = if scaled(i).abs() < least { T::zero() } else { factor * guess[i] };
        }
        out.iter().filter(|&&value| value != T::zero()).count()
    }

    /// Judges `point.y`. A finite bound's multiplier cancels its entry of Aᵀy, unless that is rounding.
    fn judge_farkas(&mut self) -> Proof<Verdict<T>, T> {
        let (sums, terms) = self.verifier.combine_rows(self.problem, &self.point.y);
        for (j, z) in self.point.z.iter_mut().enumerate() {
            let matters = sums[j].abs() > rounding::<T>() * terms[j];
            let cancels = matters && self.problem.admits_multiplier(j, -sums[j]);
            *z = if cancels { -sums[j] } else { T::zero() };
        }
        let is_far =
            |(j, &z): (usize, &T)| (sums[j] + z).abs() > near_certificate::<T>() * terms[j];
        if self.point.z.iter().enumerate().any(is_far) {
            return Err(T::infinity());
        }
        self.verifier.judge_farkas(self.problem, self.point, self.criterion)
    }

    /// Judges `point.x`, scaled to a largest entry of one.
    fn judge_ray(&mut self) -> Proof<Ray<T>, T> {
        let longest = largest(self.point.x.iter().copied());
        self.point.x.iter_mut().for_each(|d| *d /= longest);
        self.verifier.judge_ray(self.problem, self.point, self.criterion)
    }

    /// Ends with the certificate in `point`, less the bounds that only cancel its error.
    fn accept_farkas(&mut self) -> ControlFlow<Stop> {
        let (criterion, problem, point) = (self.criterion, self.problem, &mut *self.point);
        self.scratch.clone_from(&point.z);
        let (_, terms) = self.verifier.combine_rows(problem, &point.y);
        for (z, &terms) in point.z.iter_mut().zip(terms) {
            *z = if z.abs() > certificate::<T>() * terms { *z } else { T::zero() };
        }
        let verdict = self.verifier.judge_farkas(problem, point, criterion).or_else(|_| {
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
}

impl<T: Scalar> Problem<T> {
    /// Whether constraint `k` has a limit on the side that the sign of this `multiplier` names.
    pub(super) fn admits_multiplier(&self, k: usize, multiplier: T) -> bool {
        self.limit(k, Activity::of_multiplier(multiplier)).is_finite()
    }
}
