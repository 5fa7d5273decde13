//! The one judge of every back end's answers. It sees only the caller's data and the answer.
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

mod certificate;
mod evaluation;
mod point;
mod scale_free;

pub(crate) use evaluation::{Evaluation, Precision};
pub(crate) use point::Point;

use crate::api::Settings;
use crate::api::{Criterion, Residuals, Solution, Status};
use crate::backend::scaling::Units;
use crate::error::{Error, check_size};
use crate::linalg::{largest, simd};
use crate::problem::Problem;
use crate::problem::hessian::Structure;
use crate::scalar::Scalar;
use crate::tolerance;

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
    pub units: Units<T>,
    /// The residuals of the last point that was checked.
    pub last: Evaluation<T>,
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
        self.units.of(problem);
        self.last.reserve(problem);
    }

    /// Judges a point. Doubled precision is used on request, and whenever rounding in the check
    /// itself could decide the verdict.
    pub fn check(
        &mut self,
        problem: &Problem<T>,
        criterion: Criterion,
        point: &Point<T>,
        precision: Precision,
    ) -> Check<T> {
        self.last.compute(problem, point, precision);
        let mut excess = match criterion {
            Criterion::Residuals { eps_abs, eps_rel } => {
                let scales =
                    if eps_rel > 0.0 { self.last.scales(problem, point) } else { [T::zero(); 3] };
                let allowed = scales.map(|scale| T::of(eps_abs) + T::of(eps_rel) * scale);
                let doubt = simd!(self.last.rounding_bound(problem, point));
                let found = self.last.residuals.as_array();
                let fails = (0..3).any(|i| found[i] - doubt[i] > allowed[i]);
                let passes = (0..3).all(|i| found[i] + doubt[i] <= allowed[i]);
                if precision == Precision::Working && !fails && !passes {
                    self.last.compute(problem, point, Precision::Doubled);
                }
                let found = self.last.residuals.as_array();
                let [primal, dual, gap] = [0, 1, 2].map(|i| ratio(found[i], allowed[i]));
                Residuals { primal, dual, gap }
            }
            Criterion::ScaleFree { tolerance } | Criterion::Violation { tolerance } => {
                self.scale_free_excess(problem, point, T::of(tolerance))
            }
        };
        let inside = |j: usize| problem.lower[j] <= point.x[j] && point.x[j] <= problem.upper[j];
        if !(0..point.x.len()).all(inside) {
            excess.primal = T::infinity();
        }
        Check { residuals: self.last.residuals, excess, objective: self.last.objective }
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
        Ok(Verifier::default().check(
            self,
            Criterion::of::<T>(settings),
            &point,
            Precision::Doubled,
        ))
    }

    /// Whether `solution` proves its verdict for this problem: an optimum by its own criterion,
    /// infeasibility by its certificate, or unboundedness by its ray, given that some point is
    /// feasible. Any other status proves nothing. Decomposition's tolerance is read as a
    /// scale-free one.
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
                verifier.check(self, solution.criterion, &point, Precision::Working).passed()
            }
            Status::Infeasible => {
                self.crossed_limit().is_some() || verifier.check_conflict(self, &point).is_some()
            }
            Status::Unbounded => verifier.check_ray(self, &point).is_some(),
            _ => false,
        })
    }

    /// The first constraint whose lower limit exceeds its upper one.
    pub(crate) fn crossed_limit(&self) -> Option<usize> {
        self.lower.iter().zip(&self.upper).position(|(lower, upper)| lower > upper)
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
