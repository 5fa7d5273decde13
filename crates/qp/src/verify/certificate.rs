//! Checks of infeasibility and unboundedness.
//!
//! A **Farkas certificate** is y and z with Aᵀy + z = 0 and Σ multiplier·limit < 0. Any feasible x
//! would give 0 = xᵀ(Aᵀy + z) ≤ Σ multiplier·limit, so there is none. A **ray** is d with Pd = 0 and
//! qᵀd < 0, along which no constraint moves towards a finite limit.
//!
//! Each sum that should vanish is set against its own terms, never against a norm. A chain of rows
//! that is feasible only at 1e12 has a "certificate" that is tiny in norm, and fails here. Entries
//! of A that are rounding errors beside both their row and their column count as zeros.

use super::{Point, Verdict, Verifier, ratio};
use crate::api::{Activity, Residuals, Status};
use crate::linalg::{dot, largest, worse, zeroed};
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::{certificate, least_gain, noise, rounding, share_of_gain};

/// Whether a certificate with this relative `error` and relative `gain` proves anything. A gain
/// near the error could be its effect.
fn convincing<T: Scalar>(error: T, gain: T) -> bool {
    gain > least_gain::<T>()
        && error <= certificate::<T>()
        && error <= rounding::<T>().max(share_of_gain::<T>() * gain)
}

/// Evidence that some point meets the constraints.
pub(crate) struct Feasible(());

impl<T: Scalar> Verdict<T> {
    /// The verdict on a problem in which some lower limit exceeds its upper one, and that constraint.
    pub fn of_crossed_limits(problem: &Problem<T>) -> Option<(Self, usize)> {
        let k =
            problem.lower.iter().zip(&problem.upper).position(|(lower, upper)| lower > upper)?;
        Some((Self::infeasible(T::zero()), k))
    }

    fn infeasible(dual: T) -> Self {
        let residuals = Residuals { dual, ..Residuals::default() };
        Self { status: Status::Infeasible, objective: T::infinity(), residuals }
    }
}

impl<T: Scalar> Verifier<T> {
    /// Aᵀy, and the magnitudes of its terms.
    pub fn combine_rows(&mut self, problem: &Problem<T>, y: &[T]) -> (&[T], &[T]) {
        self.norms.update(problem);
        let (sums, terms) = (&mut self.last.dual, &mut self.last.dual_terms);
        zeroed(sums, problem.num_variables());
        zeroed(terms, problem.num_variables());
        for (i, &y) in y.iter().enumerate().filter(|(_, y)| **y != T::zero()) {
            for (j, a) in self.norms.significant(problem, i) {
                (sums[j], terms[j]) = (sums[j] + a * y, terms[j] + (a * y).abs());
            }
        }
        (sums, terms)
    }

    /// Judges y and z as a Farkas certificate.
    pub fn check_farkas(&mut self, problem: &Problem<T>, point: &Point<T>) -> Option<Verdict<T>> {
        self.combine_rows(problem, &point.y);
        let (sums, sum_terms) = (&self.last.dual, &self.last.dual_terms);
        let (mut support, mut terms, mut weight) = (T::zero(), T::zero(), T::zero());
        for (k, &multiplier) in point.z.iter().chain(&point.y).enumerate() {
            if multiplier != T::zero() {
                let limit = problem.limit(k, Activity::of_multiplier(multiplier));
                // Each z carries the rounding error of the sum that it cancels.
                let size = multiplier.abs() + sum_terms.get(k).copied().unwrap_or_default();
                (support, terms) = (support + multiplier * limit, terms + size * limit.abs());
                weight += multiplier.abs() * self.norms.of_constraint(k);
            }
        }
        // A limit such as 1e-17 among limits of order one is the rounding error of a zero.
        let gain = -support - noise::<T>() * weight * self.norms.lengths(problem).unit;
        let errors = || sums.iter().zip(&point.z).map(|(&sum, &z)| sum + z);
        let error = largest(errors().zip(sum_terms).map(|(error, &terms)| ratio(error, terms)));
        convincing(error, gain / terms).then(|| Verdict::infeasible(largest(errors())))
    }

    /// Judges x alone, by the default criterion.
    pub fn check_feasible(&mut self, problem: &Problem<T>, point: &Point<T>) -> Option<Feasible> {
        let criterion = crate::api::Criterion::of::<T>(&Default::default());
        let (check, _) = self.check(problem, criterion, point, super::Precision::Compensated);
        (check.excess.primal <= T::one()).then_some(Feasible(()))
    }

    /// Judges the direction `d` as a ray. With evidence of feasibility, the result gives the verdict.
    pub fn check_ray(
        &mut self,
        problem: &Problem<T>,
        point: &Point<T>,
    ) -> Option<impl FnOnce(Feasible) -> Verdict<T> + use<T>> {
        let (d, n) = (&point.x, point.x.len());
        let forbidden = |k: usize, change: T| {
            let is_limited = problem.limit(k, Activity::of_multiplier(change)).is_finite();
            if is_limited { change } else { T::zero() }
        };
        let slopes = || problem.q.iter().zip(d).map(|(&q, &d)| q * d);
        let fall = -slopes().sum::<T>();
        if !(fall > T::zero()) || (0..n).any(|j| forbidden(j, d[j]) != T::zero()) {
            return None;
        }
        self.norms.update(problem);
        self.last.compute_curvature(problem, d, &point.w);
        // Each entry's largest share of the terms of any sum that must vanish, or −1 if it is in none.
        let (mut shares, norms) = (std::mem::take(&mut self.last.dual), &self.norms);
        let curved = largest((0..n).map(|j| norms.hessian[j] * d[j]));
        shares.clear();
        shares.extend((0..n).map(|j| {
            if norms.hessian[j] > T::zero() {
                (norms.hessian[j] * d[j]).abs() / curved
            } else {
                -T::one()
            }
        }));
        let last = &self.last;
        let rows = (0..point.y.len()).map(|i| {
            let products = || norms.significant(problem, i).map(|(j, a)| (j, a * d[j]));
            let (sum, terms) = products()
                .fold((T::zero(), T::zero()), |(sum, terms), (_, t)| (sum + t, terms + t.abs()));
            if sum.abs() <= certificate::<T>() * terms && terms > T::zero() {
                products().for_each(|(j, term)| shares[j] = shares[j].max(term.abs() / terms));
            }
            (forbidden(n + i, sum), terms)
        });
        let curvature = last.px.iter().copied().zip(last.hessian_terms.iter().copied());
        // The evaluation subtracts a least-squares target, which is no part of a direction.
        let lifted = problem.target().iter().enumerate().map(|(c, &target)| {
            (last.lift_error[c] + target, (last.lift_terms[c] - target.abs()).max(T::zero()))
        });
        let (mut error, mut primal) = (T::zero(), T::zero());
        for (sum, terms) in rows.chain(curvature).chain(lifted) {
            (error, primal) = (worse(error, ratio(sum, terms)), worse(primal, sum.abs()));
        }
        // An entry of d that hides in those sums' errors may be an error itself, and so may its slope.
        let hidden = rounding::<T>() + error / share_of_gain::<T>().sqrt();
        let doubtful =
            slopes().zip(&shares).filter(|&(_, &share)| (T::zero()..hidden).contains(&share));
        let fall = fall - doubtful.map(|(slope, _)| slope.abs()).sum::<T>();
        self.last.dual = shares;
        // An error in d enters dᵀPd squared, so there P may change by rounding alone.
        let terms: T = d.iter().zip(&self.last.hessian_terms).map(|(d, &t)| d.abs() * t).sum();
        let proved = dot(d, &self.last.px) <= rounding::<T>() * terms
            && convincing(error, fall / slopes().map(T::abs).sum::<T>());
        let residuals = Residuals { primal, ..Residuals::default() };
        proved.then_some(move |_| Verdict {
            status: Status::Unbounded,
            objective: T::neg_infinity(),
            residuals,
        })
    }
}
