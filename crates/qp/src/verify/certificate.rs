//! Checks of infeasibility and unboundedness.
//!
//! A **Farkas certificate** is y and z with Aᵀy + z = 0 and Σ multiplier·limit < 0. Any feasible x
//! would give 0 = xᵀ(Aᵀy + z) ≤ Σ multiplier·limit, so there is none. A **ray** is d with Pd = 0 and
//! qᵀd < 0, along which no constraint moves towards a finite limit.
//!
//! The *gain*, which is −Σ multiplier·limit or −qᵀd, must be more than the allowances of the
//! equations that the certificate combines. So a problem is infeasible only if its conflict is
//! beyond the criterion.
//!
//! Each sum that should vanish is set against its own terms, never against a norm. A chain of rows
//! that is feasible only at 1e12 has a "certificate" that is tiny in norm, and fails here.

use super::evaluation::exact_sum;
use super::{Allowance, Point, Precision, Verdict, Verifier, ratio};
use crate::api::{Activity, Conflict, Criterion, Residuals, Solution, Status};
use crate::linalg::{Sums, dot, larger, largest, worse, zeroed};
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::{
    absolute, certificate, certificate_margin, feasibility, flatness, noise, optimality, rounding,
};

/// The allowances of the equations that a certificate combines, each times its weight.
struct Combined<T> {
    rounding: T,
    beyond: T,
    least_weight: T,
}

impl<T: Scalar> Combined<T> {
    fn of(equations: impl Iterator<Item = (T, Allowance<T>)>) -> Self {
        let mut sum = Self { rounding: T::zero(), beyond: T::zero(), least_weight: T::infinity() };
        for (weight, allowed) in equations {
            sum.rounding += weight.abs() * allowed.rounding;
            sum.beyond += weight.abs() * (allowed.total - allowed.rounding);
            sum.least_weight = sum.least_weight.min(weight.abs());
        }
        sum
    }

    /// The gain that is within the criterion. By default that is at most κ in the units of each
    /// equation, since in x ≤ Mz with z ≤ 0 an error in the second row counts M times.
    fn total(self, criterion: Criterion) -> T {
        self.rounding
            + match criterion {
                Criterion::Residuals { .. } => self.beyond,
                _ => self.beyond.min(absolute::<T>() * self.least_weight),
            }
    }
}

/// Whether a certificate with this relative `error` wins by more than is `allowed`. The gain is a sum
/// with these `terms`.
fn convincing<T: Scalar>(error: T, gain: T, terms: T, allowed: T) -> bool {
    gain > allowed + certificate_margin::<T>() * error * terms
}

/// What a certificate proves. Otherwise its relative error, which is infinite unless that is its only fault.
pub(crate) type Proof<V, T> = Result<V, T>;

/// Evidence that some point meets the constraints.
pub(crate) struct Feasible(());

impl Feasible {
    /// From a `solution` of the same problem in double precision.
    pub fn shown_by(solution: &Solution) -> Option<Self> {
        matches!(solution.status, Status::Optimal | Status::Unbounded).then_some(Self(()))
    }
}

/// Evidence that the problem is unbounded if it is feasible.
#[derive(Clone, Copy)]
pub(crate) struct Ray<T>(Verdict<T>);

impl<T: Scalar> Ray<T> {
    pub fn verdict(self, _: Feasible) -> Verdict<T> {
        self.0
    }

    /// The objective and the residuals.
    pub fn state(self) -> (f64, Residuals) {
        self.0.state()
    }
}

impl<T: Scalar> Verdict<T> {
    /// The verdict on a problem in which some lower limit exceeds its upper one, and that constraint.
    pub fn of_crossed_limits(problem: &Problem<T>, criterion: Criterion) -> Option<(Self, usize)> {
        let k =
            problem.lower.iter().zip(&problem.upper).position(|(lower, upper)| lower > upper)?;
        let (lower, upper) = (problem.lower[k], problem.upper[k]);
        let conflict =
            Conflict { size: lower - upper, share: (lower - upper) / (lower.abs() + upper.abs()) };
        Some((
            Self {
                conflict: Some(conflict),
                ..Self::certified(Status::Infeasible, criterion, T::zero())
            },
            k,
        ))
    }

    fn certified(status: Status, criterion: Criterion, error: T) -> Self {
        let (objective, residuals) = match status {
            Status::Infeasible => {
                (T::infinity(), Residuals { dual: error, ..Residuals::default() })
            }
            _ => (T::neg_infinity(), Residuals { primal: error, ..Residuals::default() }),
        };
        Self { status, criterion, objective, residuals, accuracy: T::zero(), conflict: None }
    }
}

impl<T: Scalar> Verifier<T> {
    /// Aᵀy by compensated sums, and the magnitudes of its terms.
    pub fn combine_rows(&mut self, problem: &Problem<T>, y: &[T]) -> (&[T], &[T]) {
        let (sums, terms, low) = (&mut self.found.dual, &mut self.found.dual_terms, &mut self.dual);
        [&mut *sums, terms, low].into_iter().for_each(|v| zeroed(v, problem.num_variables()));
        let mut combination = Sums::Compensated(sums, terms, low);
        combination.add_transposed_times(&problem.a, y);
        combination.round();
        (sums, terms)
    }

    /// What `criterion` allows of row `i`, if its terms have this magnitude.
    pub fn row_allowance(
        &mut self,
        problem: &Problem<T>,
        criterion: Criterion,
    ) -> impl Fn(usize, T) -> Allowance<T> + use<'_, T> {
        let distances = problem
            .lower
            .iter()
            .zip(&problem.upper)
            .map(|(&l, &u)| larger(larger(T::zero(), l), -u));
        self.norms.update(problem, largest(distances.take(problem.num_variables())));
        let (norms, n) = (&self.norms, problem.num_variables());
        move |i, terms| match criterion {
            Criterion::Residuals { eps_abs, eps_rel } => {
                let rounding = noise::<T>() * terms;
                Allowance {
                    rounding,
                    total: larger(rounding, T::of(eps_abs) + T::of(eps_rel) * terms),
                }
            }
            _ => Allowance::of(feasibility(), terms, norms.primal(n + i, norms.sizes)),
        }
    }

    /// Judges y and z as a Farkas certificate.
    pub fn judge_farkas(
        &mut self,
        problem: &Problem<T>,
        point: &Point<T>,
        criterion: Criterion,
    ) -> Proof<Verdict<T>, T> {
        let (sums, sum_terms) = self.combine_rows(problem, &point.y);
        let errors = || sums.iter().zip(&point.z).map(|(&sum, &z)| sum + z);
        let error = largest(errors().zip(sum_terms).map(|(error, &terms)| ratio(error, terms)));
        let verdict = Verdict::certified(Status::Infeasible, criterion, largest(errors()));
        let total_error: T = errors().map(T::abs).sum();

        let limit = |k: usize, multiplier: T| match Activity::of_multiplier(multiplier) {
            Activity::Inactive => T::zero(),
            side => problem.limit(k, side),
        };
        let multipliers = point.z.iter().chain(&point.y).enumerate();
        let products = multipliers.map(|(k, &multiplier)| (multiplier, limit(k, multiplier)));
        let gain = -exact_sum(products.clone());
        // Moving the limits changes the gain by at most their total move times the largest multiplier.
        let size = gain / largest(products.clone().map(|(multiplier, _)| multiplier));
        let share =
            gain / products.map(|(multiplier, limit)| (multiplier * limit).abs()).sum::<T>();
        let verdict = Verdict { conflict: Some(Conflict { size, share }), ..verdict };
        let allowance = self.row_allowance(problem, criterion);
        let (mut terms, mut length) = (T::zero(), T::zero());
        let rows = point.y.iter().enumerate().filter(|(_, y)| **y != T::zero()).map(|(i, &y)| {
            // The row's terms at a point that nearly meets the limits of the certificate.
            let bounded = problem.a.row(i).entries().map(|(j, a)| (a * limit(j, point.z[j])).abs());
            let least = larger(bounded.sum(), limit(point.z.len() + i, y).abs());
            let norm = largest(problem.a.row(i).values().iter().copied());
            length = if norm > T::zero() { larger(length, least / norm) } else { length };
            terms += y.abs() * least;
            (y, allowance(i, least))
        });
        let mut allowed = Combined::of(rows).total(criterion);
        // The error in Aᵀy + z is multiplied by x. A row with a tiny multiplier could cause both that
        // error and the gain, so ‖x‖ is taken as the largest limit over norm among all rows.
        allowed += certificate_margin::<T>() * total_error * length;

        convincing(error, gain, terms, allowed).then_some(()).ok_or(T::infinity())?;
        (error <= certificate::<T>()).then_some(verdict).ok_or(error)
    }

    /// Judges x alone.
    pub fn judge_feasible(
        &mut self,
        problem: &Problem<T>,
        point: &Point<T>,
        criterion: Criterion,
    ) -> Option<Feasible> {
        let judged = self.judge(problem, point, criterion, Precision::Compensated);
        (judged.check.excess.primal <= T::one()).then_some(Feasible(()))
    }

    /// Judges x as a ray.
    pub fn judge_ray(
        &mut self,
        problem: &Problem<T>,
        point: &Point<T>,
        criterion: Criterion,
    ) -> Proof<Ray<T>, T> {
        let (d, n) = (&point.x, point.x.len());
        let forbidden = |k: usize, change: T| {
            let is_limited = problem.limit(k, Activity::of_multiplier(change)).is_finite();
            if is_limited { change } else { T::zero() }
        };
        let slopes = || problem.q.iter().zip(d).map(|(&q, &d)| q * d);
        if !(slopes().sum::<T>() < T::zero()) || (0..n).any(|j| forbidden(j, d[j]) != T::zero()) {
            return Err(T::infinity());
        }
        self.norms.update(problem, T::one());
        self.found.compute(problem, point, Precision::Compensated);
        let Self { norms, found, dual: shares, .. } = self;

        // Each entry's largest share of the terms of any sum that must vanish, or −1 if it is in none.
        let curved = largest((0..n).map(|j| norms.roots[j] * d[j]));
        shares.clear();
        shares.extend(norms.roots.iter().zip(d).map(|(&root, &d)| {
            if root > T::zero() { (root * d).abs() / curved } else { -T::one() }
        }));
        let rows = found.row_terms.iter().enumerate().map(|(i, &terms)| {
            let sum = found.beyond(i, T::zero());
            if sum.abs() <= certificate::<T>() * terms && terms > T::zero() {
                for (j, a) in problem.a.row(i).entries() {
                    shares[j] = shares[j].max((a * d[j]).abs() / terms);
                }
            }
            (forbidden(n + i, sum), terms)
        });
        let curvature = found.px.iter().copied().zip(found.hessian_terms.iter().copied());
        // The evaluation subtracts a least-squares target, which is no part of a direction.
        let lifted = problem.target().iter().enumerate().map(|(c, &target)| {
            (found.lift_error[c] + target, (found.lift_terms[c] - target.abs()).max(T::zero()))
        });
        let measure = |(relative, absolute): (T, T), (sum, terms): (T, T)| {
            (worse(relative, ratio(sum, terms)), worse(absolute, sum.abs()))
        };
        let of_rows = rows.chain(lifted).fold((T::zero(), T::zero()), measure);
        let (error, largest_error) = curvature.fold(of_rows, measure);

        // An entry of d that is within those sums' errors may be an error itself, and so may its slope.
        let hidden = rounding::<T>() + certificate_margin::<T>() * error;
        let doubtful =
            slopes().zip(&*shares).filter(|&(_, share)| (T::zero()..hidden).contains(share));
        let columns = (0..n).filter(|&j| d[j] != T::zero()).map(|j| {
            (
                d[j],
                Allowance::of(
                    optimality(),
                    problem.q[j].abs(),
                    norms.dual_unless_costly()([norms.roots[j], norms.columns[j]], problem.q[j]),
                ),
            )
        });
        let default = Criterion::of::<T>(&Default::default());
        let allowed = Combined::of(columns).total(default)
            + doubtful.map(|(slope, _)| slope.abs()).sum::<T>();
        let gain = -exact_sum(problem.q.iter().copied().zip(d.iter().copied()));
        // An error in d enters dᵀPd squared, so there P may change by rounding alone.
        let terms: T = d.iter().zip(&found.hessian_terms).map(|(d, &terms)| d.abs() * terms).sum();
        let falls = dot(d, &found.px) <= noise::<T>() * terms
            && convincing(error, gain, slopes().map(T::abs).sum(), allowed);
        falls.then_some(()).ok_or(T::infinity())?;
        let ray = Ray(Verdict::certified(Status::Unbounded, criterion, largest_error));
        (of_rows.0 <= certificate::<T>() && error <= flatness::<T>()).then_some(ray).ok_or(error)
    }
}
