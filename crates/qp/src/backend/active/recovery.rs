//! What the active set does when its rounds stop making progress.

use std::ops::ControlFlow::{self, Break, Continue};

use super::ActiveSet;
use crate::backend::convexity::Shape;
use crate::backend::{Context, Stop};
use crate::scalar::Scalar;
use crate::verify::{Check, Precision};

/// Rounds in a row that may bring no progress. After half of them the factor is rebuilt.
const MAX_IDLE_ROUNDS: usize = 8;
/// The same, once the tolerance is met and only the last digits are at stake.
const MAX_IDLE_ROUNDS_AT_OPTIMUM: usize = 2;
/// For each variable, the rounds that may change the working set and bring no other progress. The
/// covariances of the suite's `scenarios` need them.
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
    rebuilt: bool,
    reductions: usize,
}

impl<T: Scalar> History<T> {
    pub fn is_idling(&self) -> bool {
        self.idle > 1
    }

    /// Down a slope too gentle to show in the objective, each round reaches one more limit. So a
    /// round that `changed` the working set is not idle, up to [`LEVEL_ROUNDS`], if the point is
    /// feasible and such a slope is left.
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

impl<T: Scalar> ActiveSet<T> {
    /// Offers the minimiser. If the proximal weight had to be reduced, P is so ill-conditioned that a
    /// small residual says little about x, and only compensated refinement finds its digits.
    pub(super) fn offer(
        &mut self,
        context: &mut Context<T>,
        history: &History<T>,
    ) -> ControlFlow<Stop, Check<T>> {
        if history.reductions > 0 && !context.has_user_tolerance() {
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

    /// After idle rounds: refines, then rebuilds the factor, then stops.
    pub(super) fn recover(
        &mut self,
        context: &mut Context<T>,
        history: &mut History<T>,
        check: &Check<T>,
    ) -> ControlFlow<Stop> {
        if history.idle == 0 {
            return Continue(());
        }
        self.offer_refined(context)?;
        if context.has_verdict() && history.idle >= MAX_IDLE_ROUNDS_AT_OPTIMUM {
            return Break(Stop::Finished);
        }
        if context.has_verdict() || check.excess.primal.max(check.excess.dual) > T::one() {
            self.pricing.tighten();
        }
        if history.idle == MAX_IDLE_ROUNDS / 2 && !std::mem::replace(&mut history.rebuilt, true) {
            self.build(context)?;
        }
        if history.idle == MAX_IDLE_ROUNDS {
            return Break(Stop::Finished);
        }
        Continue(())
    }

    /// Answers slow convergence, unless the weight is what keeps the subproblem convex.
    pub(super) fn reduce_proximal_weight(
        &mut self,
        context: &mut Context<T>,
        history: &mut History<T>,
    ) -> ControlFlow<Stop> {
        let convex = !matches!(context.convexity.shape, Shape::NotConvex { .. });
        if convex && history.reductions < MAX_REDUCTIONS {
            self.subproblem.reduce_weight(context);
            self.build(context)?;
            (history.reductions, history.idle) = (history.reductions + 1, 0);
        }
        Continue(())
    }
}
