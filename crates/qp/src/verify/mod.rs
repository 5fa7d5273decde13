//! The one judge of every back end's answers. It reads the problem, the candidate and the tolerance,
//! and nothing else. Only this module can construct a [`Verdict`].
//!
//! With r = Px + q + Aᵀy + z, and v the value of each constraint, the duality gap is
//!
//! ```text
//! xᵀPx + qᵀx + Σ multiplier·limit  =  xᵀr + Σ multiplier·(limit − v),
//! ```
//!
//! and the right side is used because its terms are all small at an optimum. If P = D + VVᵀ, the
//! problem is judged in the lifted form whose variables are x and w, with the rows Vᵀx − d = w.
//!
//! Every test is written as "error / allowance ≤ 1", which NaN fails.

mod backward_error;
mod certificate;
mod evaluation;
mod norms;
mod point;
mod sizes;

use backward_error::Accuracy;
pub(crate) use certificate::Feasible;
pub(crate) use evaluation::{Evaluation, Precision};
use norms::Norms;
pub(crate) use point::Point;
use sizes::Sizes;

use crate::api::{Activity, Criterion, Residuals, Settings, Solution, Status};
use crate::error::{Error, check_size};
use crate::linalg::{larger, largest, simd};
use crate::problem::Problem;
use crate::problem::hessian::Structure;
use crate::scalar::Scalar;
use crate::tolerance;

/// Optimal, infeasible or unbounded, and proved.
#[derive(Clone, Copy)]
pub(crate) struct Verdict<T> {
    status: Status,
    objective: T,
    residuals: Residuals<T>,
}

impl<T: Scalar> Verdict<T> {
    pub fn into_parts(self) -> (Status, T, Residuals<T>) {
        (self.status, self.objective, self.residuals)
    }
}

/// What the verifier found at a point.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Check<T = f64> {
    /// The residuals, in the problem's own units.
    pub residuals: Residuals<T>,
    /// Each residual divided by what the criterion allows.
    pub excess: Residuals<T>,
    /// The objective.
    pub objective: T,
}

impl<T: Scalar> Check<T> {
    /// Whether the criterion is met.
    pub fn passed(&self) -> bool {
        self.worst() <= T::one()
    }

    /// The largest excess, with NaN counted as infinite.
    pub(crate) fn worst(&self) -> T {
        let worst = largest([self.excess.primal, self.excess.dual, self.excess.gap]);
        if worst.is_nan() { T::infinity() } else { worst }
    }
}

impl Criterion {
    /// The criterion of the methods that work by violations, if the caller has chosen one.
    pub(crate) fn of_violation(settings: &Settings) -> Option<Self> {
        let literal = settings.eps_abs.or(settings.eps_rel).is_some();
        let violation = settings.violation_tolerance.filter(|_| !literal)?;
        let with_gap = settings.gap_tolerance.map(|gap| Self::DualityGap { violation, gap });
        Some(with_gap.unwrap_or(Self::Violation { tolerance: violation }))
    }

    pub(crate) fn of<T: Scalar>(settings: &Settings) -> Self {
        match (settings.eps_abs, settings.eps_rel) {
            (None, None) => Self::ScaleFree { tolerance: tolerance::optimality::<T>().as_f64() },
            (abs, rel) => {
                Self::Residuals { eps_abs: abs.unwrap_or(0.0), eps_rel: rel.unwrap_or(0.0) }
            }
        }
    }
}

#[derive(Default)]
pub(crate) struct Verifier<T> {
    norms: Norms<T>,
    /// The residuals and the norms of the last point that was checked.
    pub last: Evaluation<T>,
    sizes: Sizes<T>,
}

/// error / allowance, where no error is within any allowance.
#[inline(always)]
fn ratio<T: Scalar>(error: T, allowance: T) -> T {
    if error == T::zero() {
        error
    } else if allowance.is_finite() {
        error.abs() / allowance
    } else {
        T::infinity()
    }
}

impl<T: Scalar> Verifier<T> {
    /// Allocates all that any check can need.
    pub fn reserve(&mut self, problem: &Problem<T>) {
        self.norms.update(problem);
        self.last.reserve(problem);
    }

    /// A bound on variable `j`'s entries in P and A, once the verifier is reserved.
    pub fn column_norm(&self, j: usize) -> T {
        self.norms.hessian[j].max(self.norms.columns[j])
    }

    pub fn note_new_matrices(&mut self) {
        self.norms.forget();
    }

    /// Judges a point. Sums are compensated on request, and whenever rounding in the check itself
    /// could decide the verdict.
    pub fn check(
        &mut self,
        problem: &Problem<T>,
        criterion: Criterion,
        point: &Point<T>,
        precision: Precision,
    ) -> (Check<T>, Option<Verdict<T>>) {
        self.last.compute(problem, point, precision);
        let excess = match criterion {
            Criterion::Residuals { eps_abs, eps_rel } => {
                self.literal_excess(problem, point, [eps_abs, eps_rel].map(T::of), precision)
            }
            Criterion::ScaleFree { tolerance } => {
                self.measure(problem, point);
                if precision == Precision::Working && self.needs_compensation() {
                    self.last.compute(problem, point, Precision::Compensated);
                    self.measure(problem, point);
                }
                self.backward_error(problem, point, Accuracy::of_verdict(T::of(tolerance)))
            }
            Criterion::Violation { .. } | Criterion::DualityGap { .. } => {
                self.violation_excess(problem, point, |_| T::zero(), criterion)
            }
        };
        self.conclude(problem, point, excess)
    }

    /// Judges a point by LIBSVM's test or one that builds on it, given Px + q and an estimate of each
    /// entry's error.
    pub fn check_audited(
        &mut self,
        problem: &Problem<T>,
        criterion: Criterion,
        point: &Point<T>,
        [gradient, errors]: [&[T]; 2],
    ) -> (Check<T>, Option<Verdict<T>>) {
        self.last.compute_from_gradient(problem, point, gradient);
        let excess = self.violation_excess(problem, point, |j| errors[j], criterion);
        self.conclude(problem, point, excess)
    }

    /// The backward error of the point that has just met the default criterion, over what rounding
    /// alone leaves.
    pub fn distance_from_working_accuracy(&self, problem: &Problem<T>, point: &Point<T>) -> T {
        largest(self.backward_error(problem, point, Accuracy::working()).as_array())
    }

    fn measure(&mut self, problem: &Problem<T>, point: &Point<T>) {
        self.norms.update(problem);
        self.sizes = Sizes::of(problem, point, &self.norms, &self.last);
    }

    fn conclude(
        &self,
        problem: &Problem<T>,
        point: &Point<T>,
        mut excess: Residuals<T>,
    ) -> (Check<T>, Option<Verdict<T>>) {
        let inside = |j: usize| problem.lower[j] <= point.x[j] && point.x[j] <= problem.upper[j];
        if !(self.last.objective.is_finite() && (0..point.x.len()).all(inside)) {
            excess.primal = T::infinity();
        }
        let Evaluation { residuals, objective, .. } = self.last;
        let check = Check { residuals, excess, objective };
        (check, check.passed().then_some(Verdict { status: Status::Optimal, objective, residuals }))
    }

    fn literal_excess(
        &mut self,
        problem: &Problem<T>,
        point: &Point<T>,
        [eps_abs, eps_rel]: [T; 2],
        precision: Precision,
    ) -> Residuals<T> {
        let scales =
            if eps_rel > T::zero() { self.last.scales(problem, point) } else { [T::zero(); 3] };
        let allowed = scales.map(|scale| eps_abs + eps_rel * scale);
        let (terms, share) = simd!(self.last.rounding_bound(problem, point));
        let found = self.last.residuals.as_array();
        let fails = (0..3).any(|i| found[i] - share * terms[i] > allowed[i]);
        let passes = (0..3).all(|i| found[i] + share * terms[i] <= allowed[i]);
        if precision == Precision::Working && !fails && !passes {
            self.last.compute(problem, point, Precision::Compensated);
        }
        let found = self.last.residuals.as_array();
        let [primal, dual, gap] = [0, 1, 2].map(|i| ratio(found[i], allowed[i]));
        Residuals { primal, dual, gap }
    }

    /// The rows hold to the default tolerance. Px + q + Aᵀy, even if wrong by `error`, is within the tolerance
    /// of zero, or else presses its variable against the bound that it sits on.
    fn violation_excess(
        &mut self,
        problem: &Problem<T>,
        point: &Point<T>,
        error: impl Fn(usize) -> T,
        criterion: Criterion,
    ) -> Residuals<T> {
        let (tolerance, gap_share) = match criterion {
            Criterion::Violation { tolerance } => (T::of(tolerance), None),
            Criterion::DualityGap { violation, gap } => (T::of(violation), Some(T::of(gap))),
            _ => (T::nan(), None),
        };
        self.measure(problem, point);
        let (accuracy, n) = (Accuracy::of_rows(tolerance::optimality()), point.x.len());
        let dual = largest((0..n).map(|j| {
            let slope = self.last.dual[j] - point.z[j];
            let falling = if point.x[j] > problem.lower[j] { slope + error(j) } else { T::zero() };
            let rising = if point.x[j] < problem.upper[j] { error(j) - slope } else { T::zero() };
            larger(larger(slope * T::zero(), falling), rising) / tolerance
        }));
        let active = point.y.iter().enumerate().filter(|(_, y)| **y != T::zero());
        let gap = largest(active.map(|(i, &y)| {
            let slack = self.last.beyond(i, problem.limit(n + i, Activity::of_multiplier(y)));
            self.row_error((problem, point), (i, slack), accuracy)
        }));
        // By convexity, no point of the box is lower by more than the sum of these (Frank and Wolfe).
        let descent = |j: usize| {
            let slope = self.last.dual[j] - point.z[j];
            let gain = |slope: T, room: T| if room.is_finite() { slope * room } else { T::zero() };
            let falling = gain(slope + error(j), point.x[j] - problem.lower[j]);
            larger(
                larger(T::zero(), falling),
                gain(error(j) - slope, problem.upper[j] - point.x[j]),
            )
        };
        let objective = (self.last.objective - problem.constant).abs();
        let gap = gap_share.map_or(gap, |share| {
            largest([gap, ratio((0..n).map(descent).sum(), share * objective)])
        });
        Residuals { primal: self.primal_error(problem, point, accuracy), dual, gap }
    }
}

impl<T: Scalar> Residuals<T> {
    pub(crate) fn as_array(&self) -> [T; 3] {
        [self.primal, self.dual, self.gap]
    }

    pub(crate) fn as_f64(&self) -> Residuals {
        let [primal, dual, gap] = self.as_array().map(T::as_f64);
        Residuals { primal, dual, gap }
    }
}

impl<T: Scalar> Problem<T> {
    /// Judges any point, such as another solver's answer, by the criterion of `settings`.
    /// If P is low-rank, w is computed from x.
    ///
    /// ```
    /// let problem = qp::Problem::builder([[2.0]], &[-4.0]).upper_bounds(&[1.0]).build()?;
    /// let settings = qp::Settings::default();
    /// assert!(problem.check_point(&[1.0], &[], &[2.0], &settings)?.passed());
    /// assert_eq!(problem.check_point(&[1.0], &[], &[0.0], &settings)?.residuals.dual, 2.0);
    /// # Ok::<(), qp::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a length is wrong or a setting is out of range.
    pub fn check_point(
        &self,
        x: &[T],
        y: &[T],
        z: &[T],
        settings: &Settings,
    ) -> Result<Check<T>, Error> {
        settings.validate()?;
        let mut point = self.point_from(x, y, z)?;
        if let Structure::LowRank(low_rank) = &self.hessian.0 {
            low_rank.write_w(x, &mut point.w);
        }
        let criterion = Criterion::of::<T>(settings);
        Ok(Verifier::default().check(self, criterion, &point, Precision::Compensated).0)
    }

    /// Whether `solution` proves its verdict for this problem: an optimum by its own criterion,
    /// infeasibility by its certificate, or unboundedness by its ray, given that some point is
    /// feasible. Any other status proves nothing.
    ///
    /// # Errors
    /// If the solution's sizes are not this problem's.
    pub fn verify(&self, solution: &Solution<T>) -> Result<bool, Error> {
        let mut point = self.point_from(&solution.x, &solution.y, &solution.z)?;
        check_size("the length of w", point.w.len(), solution.w.len())?;
        point.w.copy_from_slice(&solution.w);
        let mut verifier = Verifier::default();
        Ok(match solution.status {
            Status::Optimal => {
                verifier.check(self, solution.criterion, &point, Precision::Working).1.is_some()
            }
            Status::Infeasible => {
                Verdict::of_crossed_limits(self).is_some()
                    || verifier.check_farkas(self, &point).is_some()
            }
            Status::Unbounded => verifier.check_ray(self, &point).is_some(),
            _ => false,
        })
    }

    fn point_from(&self, x: &[T], y: &[T], z: &[T]) -> Result<Point<T>, Error> {
        let mut point = Point::default();
        point.reset(self);
        check_size("the length of x", point.x.len(), x.len())?;
        check_size("the length of y", point.y.len(), y.len())?;
        check_size("the length of z", point.z.len(), z.len())?;
        point.x.copy_from_slice(x);
        point.y.copy_from_slice(y);
        point.z.copy_from_slice(z);
        Ok(point)
    }
}
