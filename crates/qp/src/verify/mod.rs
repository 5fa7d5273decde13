//! The one judge of every back end's answers. It reads the problem, the candidate and the criterion,
//! and computes its own products. Only this module can construct a [`Verdict`].
//!
//! By default, a point is optimal if x is inside its bounds and each equation of the KKT conditions
//! is within its own allowance. The equations are the rows and the entries of r = Px + q + Aᵀy + z, in
//! which a multiplier counts only if its limit holds within that allowance. With t the sum of the
//! magnitudes of an equation's terms,
//!
//! ```text
//! |residual| ≤ min(τ·t, κ) + 4ε·t,    τ = 1e-11 in a row and 1e-9 in r,    κ = 1e-6.
//! ```
//!
//! The first part is the componentwise backward error of Oettli and Prager (1964), kept under the
//! usual absolute tolerance, and the second is rounding. An equation whose terms all vanish may err
//! by the rounding of the problem's scale, which is at most κ and, where over 1e-12, κ times the
//! least datum. Px is one term, and the terms within it count only for rounding, and not in the sum
//! xᵀr. The products of the multipliers and their slacks beyond rounding sum to at most κ. Terms count
//! only up to the size that the data can force, so neither x nor the multipliers can pass by growing;
//! beyond that size, rounding is worth at most κ in each product.
//!
//! [`backward_error`] is that test, [`norms`] gives the problem's scale and [`reach`] the cap on t.
//! If P = D + VVᵀ, the problem is judged in the lifted form whose variables are x and w, with the rows
//! Vᵀx − d = w.
//!
//! Every test is written as "error / allowance ≤ 1", which NaN fails.

mod backward_error;
mod bound;
mod certificate;
mod evaluation;
mod norms;
mod point;
mod reach;
mod segment;
mod violation;

pub(crate) use backward_error::Allowance;
pub(crate) use certificate::{Feasible, Proof, Ray};
pub(crate) use evaluation::{Evaluation, Precision};
use norms::Norms;
pub(crate) use point::Point;
use reach::Reach;
pub(crate) use segment::End;

use crate::api::{Conflict, Criterion, Residuals, Settings, Solution, Status};
use crate::error::{Error, check_size};
use crate::linalg::{largest, simd};
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::optimality;

/// Optimal, infeasible, unbounded or cut off, and proved by its criterion.
#[derive(Clone, Copy)]
pub(crate) struct Verdict<T> {
    status: Status,
    criterion: Criterion,
    objective: T,
    residuals: Residuals<T>,
    accuracy: T,
    conflict: Option<Conflict<T>>,
}

impl<T: Scalar> Verdict<T> {
    /// The objective and the residuals.
    pub fn state(self) -> (f64, Residuals) {
        (self.objective.as_f64(), self.residuals.as_f64())
    }

    pub fn write(self, solution: &mut Solution<T>) {
        (solution.status, solution.criterion) = (self.status, self.criterion);
        (solution.objective, solution.residuals) = (self.objective, self.residuals);
        (solution.accuracy, solution.conflict) = (self.accuracy, self.conflict);
    }
}

/// All that the verifier says of a candidate optimum.
#[derive(Clone, Copy)]
pub(crate) struct Judgement<T> {
    pub check: Check<T>,
    pub criterion: Criterion,
    pub verdict: Option<Verdict<T>>,
    /// As in [`Solution::accuracy`].
    pub accuracy: T,
    /// For a point that meets the default criterion, its excess with τ at the level of rounding, or a
    /// bound on that if it is under one. Otherwise zero.
    pub over_rounding: T,
    /// The primal residual, the dual residual and the complementarity, with a scale for each.
    errors: [T; 3],
    scales: [T; 3],
}

impl<T: Scalar> Judgement<T> {
    /// Both points are measured by the same scales, or a diverging one would gain from its own.
    pub fn is_better_than(&self, other: &Self) -> bool {
        let scales = [0, 1, 2].map(|i| self.scales[i].max(other.scales[i]).min(T::max_value()));
        let error = |of: &Self| {
            if of.accuracy.is_finite() { relative(of.errors, scales) } else { T::infinity() }
        };
        error(self) < error(other)
    }
}

/// The largest error over one plus its scale, with NaN counted as infinite.
fn relative<T: Scalar>(errors: [T; 3], scales: [T; 3]) -> T {
    let worst = largest([0, 1, 2].map(|i| errors[i] / (T::one() + scales[i])));
    if worst.is_nan() { T::infinity() } else { worst }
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
    /// The test of the residuals that `settings` ask for.
    pub(crate) fn of<T: Scalar>(settings: &Settings) -> Self {
        match (settings.eps_abs, settings.eps_rel) {
            (None, None) => Self::ScaleFree { tolerance: optimality::<T>().as_f64() },
            (abs, rel) => {
                Self::Residuals { eps_abs: abs.unwrap_or(0.0), eps_rel: rel.unwrap_or(0.0) }
            }
        }
    }

    /// The same, or else LIBSVM's test if they ask for that alone.
    pub(crate) fn with_violations<T: Scalar>(settings: &Settings) -> Self {
        match (Self::of::<T>(settings), settings.violation_tolerance, settings.gap_tolerance) {
            (Self::ScaleFree { .. }, Some(tolerance), None) => Self::Violation { tolerance },
            (Self::ScaleFree { .. }, Some(violation), Some(gap)) => {
                Self::DualityGap { violation, gap }
            }
            (criterion, ..) => criterion,
        }
    }

    /// The test for a solve. Only the first-order methods take LIBSVM's.
    pub(crate) fn of_settings<T: Scalar>(
        settings: &Settings,
        is_first_order: bool,
        is_operator: bool,
    ) -> Self {
        let criterion = if is_first_order {
            Self::with_violations::<T>(settings)
        } else {
            Self::of::<T>(settings)
        };
        match criterion.violation_and_gap() {
            Some((violation, gap)) if is_operator => Self::Audited { violation, gap },
            _ => criterion,
        }
    }

    /// The largest violation and gap, if this is LIBSVM's test or builds on it.
    pub(crate) fn violation_and_gap(self) -> Option<(f64, Option<f64>)> {
        match self {
            Self::Violation { tolerance } => Some((tolerance, None)),
            Self::DualityGap { violation, gap } => Some((violation, Some(gap))),
            Self::Audited { violation, gap } => Some((violation, gap)),
            Self::ScaleFree { .. } | Self::Residuals { .. } => None,
        }
    }
}

/// The norms of P and A, and memory. Nothing else lasts from one judgement to the next.
#[derive(Default)]
pub(crate) struct Verifier<T> {
    norms: Norms<T>,
    found: Evaluation<T>,
    reach: Reach<T>,
    /// The dual residual without the multipliers that do not count.
    dual: Vec<T>,
    allowances: Vec<T>,
    /// The largest slack of a limit that has a multiplier, over its allowance.
    loosest: T,
}

/// error / allowance, where no error is within any allowance.
#[inline(always)]
fn ratio<T: Scalar>(error: T, allowance: T) -> T {
    let quotient =
        if allowance.abs() < T::infinity() { error.abs() / allowance } else { T::infinity() };
    if error == T::zero() { error } else { quotient }
}

impl<T: Scalar> Verifier<T> {
    /// Allocates all that a judgement needs.
    pub fn reserve(&mut self, problem: &Problem<T>, point: &Point<T>) {
        self.found.reserve(problem);
        self.accounted(problem, point);
        self.dual.clone_from(&point.x);
        self.allowances.clone_from(&point.x);
    }

    pub fn note_new_matrices(&mut self) {
        self.norms.forget();
    }

    /// Judges a point. Sums are compensated on request, and whenever their own rounding could decide
    /// the verdict.
    pub fn judge(
        &mut self,
        problem: &Problem<T>,
        point: &Point<T>,
        criterion: Criterion,
        precision: Precision,
    ) -> Judgement<T> {
        let excess = match criterion {
            Criterion::ScaleFree { tolerance } => {
                self.found.compute_reliably(problem, point, precision);
                self.default_excess(problem, point, T::of(tolerance))
            }
            Criterion::Residuals { eps_abs, eps_rel } => {
                self.found.compute(problem, point, precision);
                self.literal_excess(problem, point, [eps_abs, eps_rel].map(T::of))
            }
            _ => {
                let (violation, gap) = criterion.violation_and_gap().unwrap_or((f64::NAN, None));
                self.found.compute(problem, point, precision);
                self.violation_excess((problem, point), |_| T::zero(), violation, gap)
            }
        };
        let mut judged = self.conclude(problem, point, criterion, excess);
        if let (Some(_), Criterion::ScaleFree { tolerance }) = (judged.verdict, criterion) {
            judged.over_rounding =
                self.excess_over_rounding((problem, point), excess, T::of(tolerance));
        } else if judged.check.excess.primal > T::one() && self.found.rows_cancel(judged.scales[0])
        {
            // Where the terms of a row cancel, ‖Ax‖ would rank a point at zero above a good one.
            judged.scales[0] = judged.scales[0].max(self.row_scale(problem, point));
        }
        judged
    }

    /// Takes Px + q from a back end, with a bound on each entry's error. Only
    /// [`Criterion::Audited`] can be met in this way.
    pub fn judge_audited(
        &mut self,
        problem: &Problem<T>,
        point: &Point<T>,
        criterion: Criterion,
        [gradient, errors]: [&[T]; 2],
    ) -> Judgement<T> {
        self.found.compute_from_gradient(problem, point, gradient);
        let excess = match criterion {
            Criterion::Audited { violation, gap } => {
                self.violation_excess((problem, point), |j| errors[j], violation, gap)
            }
            _ => Residuals { dual: T::infinity(), ..Residuals::default() },
        };
        self.conclude(problem, point, criterion, excess)
    }

    fn conclude(
        &self,
        problem: &Problem<T>,
        point: &Point<T>,
        criterion: Criterion,
        mut excess: Residuals<T>,
    ) -> Judgement<T> {
        let Evaluation { residuals, objective, .. } = self.found;
        let bounds = point.x.iter().zip(problem.lower.iter().zip(&problem.upper));
        let is_inside =
            simd!(bounds.fold(true, |all, (x, (lower, upper))| all & (lower <= x) & (x <= upper)));
        if !(objective.is_finite() && is_inside) {
            excess.primal = T::infinity();
        }
        let (check, scales) =
            (Check { residuals, excess, objective }, simd!(self.found.net_scales(problem)));
        let (status, accuracy) = (Status::Optimal, relative(residuals.as_array(), scales));
        let verdict = check.passed().then_some(Verdict {
            status,
            criterion,
            objective,
            residuals,
            accuracy,
            conflict: None,
        });
        let errors = [residuals.primal, residuals.dual, self.found.complementarity];
        Judgement { check, criterion, verdict, accuracy, over_rounding: T::zero(), errors, scales }
    }

    /// The largest terms in any row, as far as the data account for them.
    fn row_scale(&mut self, problem: &Problem<T>, point: &Point<T>) -> T {
        self.find_reach(problem, point);
        let rows = self.found.row_terms.iter().zip(&self.reach.primal[point.x.len()..]);
        let lifted = self.found.lift_terms.iter().zip(&self.reach.lifted);
        largest(rows.chain(lifted).map(|(&terms, &reach)| terms.min(reach)))
    }

    fn literal_excess(
        &mut self,
        problem: &Problem<T>,
        point: &Point<T>,
        [eps_abs, eps_rel]: [T; 2],
    ) -> Residuals<T> {
        let scales =
            if eps_rel > T::zero() { self.found.scales(problem, point) } else { [T::zero(); 3] };
        let allowed = scales.map(|scale| eps_abs + eps_rel * scale);
        let (terms, share) = simd!(self.found.rounding_bound(problem, point));
        let found = self.found.residuals.as_array();
        let fails = (0..3).any(|i| found[i] - share * terms[i] > allowed[i]);
        let passes = (0..3).all(|i| found[i] + share * terms[i] <= allowed[i]);
        if !fails && !passes {
            self.found.add_compensation(problem, point);
        }
        let found = self.found.residuals.as_array();
        let [primal, dual, gap] = [0, 1, 2].map(|i| ratio(found[i], allowed[i]));
        Residuals { primal, dual, gap }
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
        self.hessian.write_w(x, &mut point.w);
        let criterion = Criterion::of::<T>(settings);
        Ok(Verifier::default().judge(self, &point, criterion, Precision::Compensated).check)
    }

    /// Whether `solution` proves its verdict for this problem by the default criterion: an optimum
    /// by its point, infeasibility by its certificate, or unboundedness by its ray, given that some
    /// point is feasible. A cutoff proves its objective as a lower bound. Any other status proves nothing.
    ///
    /// # Errors
    /// If the solution's sizes are not this problem's.
    pub fn verify(&self, solution: &Solution<T>) -> Result<bool, Error> {
        self.verify_with(solution, &Settings::default())
    }

    /// Like [`verify`](Self::verify), by the tolerances of `settings`.
    ///
    /// ```
    /// let problem = qp::Problem::builder([[2.0]], &[-4.0]).build()?;
    /// let mut rough = problem.solve(&Default::default())?;
    /// rough.x[0] += 1e-5;
    /// assert!(!problem.verify(&rough)?);
    /// assert!(problem.verify_with(&rough, &qp::Settings::default().eps_abs(1e-3))?);
    /// # Ok::<(), qp::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the solution's sizes are not this problem's, or a setting is out of range.
    pub fn verify_with(&self, solution: &Solution<T>, settings: &Settings) -> Result<bool, Error> {
        settings.validate()?;
        let mut point = self.point_from(&solution.x, &solution.y, &solution.z)?;
        if !self.hessian.is_operator() {
            check_size("the length of w", point.w.len(), solution.w.len())?;
            point.w.copy_from_slice(&solution.w);
        }
        let (mut verifier, criterion) =
            (Verifier::default(), Criterion::with_violations::<T>(settings));
        Ok(match solution.status {
            Status::Optimal => {
                verifier.judge(self, &point, criterion, Precision::Working).check.passed()
            }
            Status::Infeasible => {
                Verdict::of_crossed_limits(self, criterion).is_some()
                    || verifier.judge_farkas(self, &point, criterion).is_ok()
            }
            Status::Unbounded => verifier.judge_ray(self, &point, criterion).is_ok(),
            Status::Cutoff => {
                verifier.judge_bound(self, &point, criterion, solution.objective).is_some()
            }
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
