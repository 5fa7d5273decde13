//! What a back end is given, and how it hands in answers.

use std::ops::ControlFlow::{self, Break, Continue};

use crate::api::Settings;
use crate::api::{Criterion, Residuals, Status};
use crate::backend::convexity::Convexity;
use crate::backend::monitor::Monitor;
use crate::backend::start::Start;
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::verify::Point;
use crate::verify::{Check, Precision, Verifier};

/// A back end writes a candidate to `point` and offers it. It has no other way to reach a verdict.
pub(crate) struct Task<'a, 'c, T> {
    pub problem: &'a Problem<T>,
    pub settings: &'a Settings,
    pub criterion: Criterion,
    pub convexity: &'a Convexity<T>,
    pub start: &'a Start<T>,
    pub monitor: &'a mut Monitor<'c>,
    pub verifier: &'a mut Verifier<T>,
    pub point: &'a mut Point<T>,
    /// The best candidate so far, unless that is `point` itself because it passed.
    pub best: &'a mut Point<T>,
    pub best_check: Option<Check<T>>,
    /// Which auxiliary problems are still worth solving.
    pub may_be_infeasible: bool,
    pub may_be_unbounded: bool,
}

impl<T: Scalar> Task<'_, '_, T> {
    /// Judges `point` as an optimum.
    pub fn offer(&mut self, precision: Precision) -> Check<T> {
        self.point.enforce_signs_and_bounds(self.problem);
        let mut check = self.check(precision);
        if check.excess.gap > T::one() && check.excess.primal.max(check.excess.dual) <= T::one() {
            check = self.round_to_close_gap(check);
        }
        if check.passed() {
            self.best_check = Some(check);
        } else if self.best_check.is_none_or(|best| check.worst() < best.worst()) {
            self.best_check = Some(check);
            self.best.copy_from(self.point);
        }
        check
    }

    /// Keeps a `point` that has just passed, so that the back end can try for a better one.
    pub fn keep(&mut self) {
        self.best.copy_from(self.point);
    }

    pub fn has_optimum(&self) -> bool {
        self.best_check.is_some_and(|check| check.passed())
    }

    pub fn check(&mut self, precision: Precision) -> Check<T> {
        self.verifier.check(self.problem, self.criterion, self.point, precision)
    }

    /// Judges `point.y` as a proof of infeasibility.
    pub fn offer_conflict(&mut self) -> ControlFlow<Status> {
        let Some(dual) = self.verifier.prove_infeasible(self.problem, self.point) else {
            return Continue(());
        };
        self.record_certificate(T::infinity(), Residuals { dual, ..Residuals::default() });
        Break(Status::Infeasible)
    }

    /// Judges `point.x` as a ray. The problem is unbounded only if it is also feasible.
    pub fn offer_ray(&mut self) -> ControlFlow<Status> {
        let Some(primal) = self.verifier.prove_ray(self.problem, self.point) else {
            return Continue(());
        };
        self.require_feasible()?;
        self.record_certificate(T::neg_infinity(), Residuals { primal, ..Residuals::default() });
        Break(Status::Unbounded)
    }

    fn record_certificate(&mut self, objective: T, residuals: Residuals<T>) {
        self.best_check = Some(Check { residuals, excess: Residuals::default(), objective });
    }

    /// Ends with `status` and the best candidate, or as optimal if that candidate passed.
    pub fn fall_back(&mut self, status: Status) -> Status {
        if self.best_check.is_none() {
            self.point.reset(self.problem);
            self.offer(Precision::Working);
            self.keep();
        }
        self.point.copy_from(self.best);
        if self.has_optimum() { Status::Optimal } else { status }
    }
}
