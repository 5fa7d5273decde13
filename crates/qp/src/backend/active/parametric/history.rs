//! Measures the progress of the proximal rounds, and refines, lowers ε or stops when there is none.

use std::ops::ControlFlow::{self, Break, Continue};

use super::Parametric;
use crate::backend::convexity::Shape;
use crate::backend::{Context, Stop};
use crate::scalar::Scalar;
use crate::verify::{Check, Precision};

/// Rounds in a row that may bring no progress.
const MAX_IDLE_ROUNDS: usize = 8;
/// The same, once the tolerance is met and only the last digits remain.
const MAX_IDLE_ROUNDS_AT_OPTIMUM: usize = 2;
/// For each variable, the rounds that may change the working set and bring no other progress.
const LEVEL_ROUNDS: usize = 3;
/// This many reductions take the proximal weight to its floor.
const MAX_REDUCTIONS: usize = 3;

/// What the rounds have achieved so far.
#[derive(Default)]
pub(super) struct History<T> {
    /// The least error and the least objective.
    best: Option<(T, T)>,
    idle: usize,
    level_changes: usize,
    reductions: usize,
}

impl<T: Scalar> History<T> {
    pub fn is_new(&self) -> bool {
        self.best.is_none()
    }

    pub fn is_idling(&self) -> bool {
        self.idle > 1
    }

    /// A round makes progress if it lowers the error or the objective. A slope may be too small to show
    /// in the objective, so a feasible change of the working set counts too, up to [`LEVEL_ROUNDS`].
    pub fn record(&mut self, check: &Check<T>, changed: bool, variables: usize) {
        let (error, lowest) = self.best.unwrap_or((T::infinity(), T::infinity()));
        let descended = lowest - check.objective > T::epsilon().sqrt() * check.objective.abs();
        let sloping = check.excess.primal <= T::one() && !check.passed();
        if check.worst() < T::of(0.5) * error || descended {
            self.idle = 0;
        } else if changed && sloping && self.level_changes < LEVEL_ROUNDS * variables {
            (self.idle, self.level_changes) = (0, self.level_changes + 1);
        } else {
            self.idle += 1;
        }
        self.best = Some((error.min(check.worst()), lowest.min(check.objective)));
    }
}

impl<T: Scalar> Parametric<T> {
    /// Offers the minimiser. If the proximal weight had to be reduced, P is so ill-conditioned that a
    /// small residual says little about x, and only compensated refinement finds its digits.
    pub(super) fn offer(&mut self, context: &mut Context<T>) -> ControlFlow<Stop, Check<T>> {
        if self.history.reductions > 0 && !context.has_user_tolerance() {
            self.offer_refined(context)?;
        }
        self.subproblem.write_point(context.point);
        context.offer(Precision::Working)
    }

    fn offer_refined(&mut self, context: &mut Context<T>) -> ControlFlow<Stop, Check<T>> {
        let (problem, mut step) = (context.problem, std::mem::take(&mut self.subproblem.step));
        self.subproblem.write_point(context.point);
        context.refine(Precision::Compensated, &mut step, |_, rhs| {
            self.subproblem.solve_lifted(problem, &mut self.factor, rhs)
        });
        self.subproblem.step = step;
        context.offer(Precision::Compensated)
    }

    /// After an idle round it refines the minimiser and prices more strictly. After many, it stops.
    pub(super) fn answer_idle_rounds(
        &mut self,
        context: &mut Context<T>,
        check: &Check<T>,
    ) -> ControlFlow<Stop> {
        if self.history.idle == 0 {
            return Continue(());
        }
        self.offer_refined(context)?;
        if context.has_verdict() || check.excess.primal.max(check.excess.dual) > T::one() {
            self.pricing.tighten();
        }
        let most = if context.has_verdict() { MAX_IDLE_ROUNDS_AT_OPTIMUM } else { MAX_IDLE_ROUNDS };
        if self.history.idle >= most { Break(Stop::Finished) } else { Continue(()) }
    }

    /// Lowers ε after slow convergence, unless it is what keeps the subproblem convex.
    pub(super) fn reduce_proximal_weight(&mut self, context: &mut Context<T>) -> ControlFlow<Stop> {
        let convex = !matches!(context.convexity.shape, Shape::NotConvex { .. });
        if convex && self.history.reductions < MAX_REDUCTIONS {
            self.subproblem.reduce_weight(context);
            self.build(context)?;
            (self.history.reductions, self.history.idle) = (self.history.reductions + 1, 0);
        }
        Continue(())
    }
}
