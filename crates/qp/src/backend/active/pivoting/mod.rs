//! Principal pivoting: an active set that changes one or two constraints at a time, on a sparse factor.
//!
//! The ranges of any working set are widened until it is optimal, and the [`homotopy`] narrows them back.
//! It needs no curvature, and on a linear program it is the parametric self-dual simplex method (Dantzig
//! 1963). A pivot reads only the entries that it changes, so a start that is nearly right costs little
//! at any size. The same homotopy, with the caller's own changes in place of the widening, traces
//! [paths](crate::Path).
//!
//! [`basis`] has the equations of a working set, [`state`] each constraint's place in it, and [`tableau`] its solution.

mod basis;
mod homotopy;
mod line;
mod pivot;
mod state;
mod tableau;

use std::convert::Infallible;
use std::ops::ControlFlow::{self, Break, Continue};

pub(crate) use homotopy::{Event, Homotopy};
pub(crate) use pivot::Step;
pub(crate) use tableau::Tableau;

use crate::api::{Activity, KktForm, Settings};
use crate::backend::convexity::Shape;
use crate::backend::kkt::Systems;
use crate::backend::{Context, Forecast, Method, Stop};
use crate::cost;
use crate::error::Error;
use crate::linalg::edit::Edit;
use crate::linalg::zeroed;
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::{by_precision, negligible_margin};
use crate::verify::{Check, Precision};

/// The rounds in a row that may bring no progress.
const MAX_IDLE_ROUNDS: usize = 3;
/// Each round looks for violations that are smaller by this factor.
pub(crate) const TIGHTENING: f64 = 1e-2;

/// The weight of the last pivot in the running mean of the wrong constraints.
const SMOOTHING: f64 = 0.125;

/// A start may be singular, and then leaves pivots of many times ε.
fn dependence<T: Scalar>() -> T {
    by_precision(1e-10, 1e-4)
}

/// The work of a solve whose whole KKT system costs `factoring` to factor without pivoting. From a start it
/// assumes few pivots, since the method sees how wrong the start is before it makes any.
pub(crate) fn estimate(forecast: &Forecast, factoring: f64, has_factor: bool) -> f64 {
    let &Forecast { constraints, products, .. } = forecast;
    let pivot = 10.0 * cost::CALL + 4.0 * products + 10.0 * cost::ELEMENT * constraints;
    let set_up = 100.0 * cost::CALL + 5.0 * pivot + 0.3 * factoring;
    let pivots = if forecast.is_warm { 3.0 } else { forecast.single_steps() };
    (2.0 + pivots) * (pivot + 0.003 * factoring) + if has_factor { 0.0 } else { set_up }
}

#[derive(Clone, Default)]
pub(crate) struct Pivoting<T> {
    pub homotopy: Homotopy<T>,
    step: Vec<T>,
}

impl<T: Scalar> Method<T> for Pivoting<T> {
    fn solve(&mut self, context: &mut Context<T>, _: &mut Systems<T>) -> Result<Stop, Error> {
        context.monitor.describe(|attempt| attempt.form = Some(KktForm::Bordered));
        context.monitor.cap_iterations(super::most_changes(context.problem.lower.len()));
        let Break(stop) = self.run(context);
        context.monitor.work += self.homotopy.take_work();
        let tableau = &mut self.homotopy.tableau;
        if context.monitor.stopped().is_some() && tableau.is_factored {
            tableau.write::<false>(context.point);
            let _ = context.offer(Precision::Working);
        }
        tableau.is_factored &= context.has_verdict() || stop.can_resume();
        self.take_refusal().map(|()| stop)
    }

    fn note_new_matrices(&mut self) {
        self.homotopy.tableau.is_factored = false;
        self.homotopy.tableau.basis.forget();
    }

    fn note_edit(&mut self, problem: &Problem<T>, edit: &Edit) {
        self.homotopy.tableau.edit(problem, edit);
    }

    fn duplicate(&self) -> Option<Box<dyn Method<T>>> {
        Some(Box::new(self.clone()))
    }

    fn reserve(&mut self, problem: &Problem<T>, _: &Settings) {
        self.homotopy.reserve(problem);
        self.step.reserve(basis::order(problem));
    }
}

impl<T: Scalar> Pivoting<T> {
    fn run(&mut self, context: &mut Context<T>) -> ControlFlow<Stop, Infallible> {
        self.start(context)?;
        self.reoptimise(context)
    }

    /// Solves the problem from its own working set. Each round follows a homotopy to its end. The next one
    /// starts from the refined point, so its errors are those of far smaller changes.
    pub fn reoptimise(&mut self, context: &mut Context<T>) -> ControlFlow<Stop, Infallible> {
        let tableau = &mut self.homotopy.tableau;
        tableau.margin.base = negligible_margin();
        tableau.set_rates(context.problem, None);
        tableau.solve::<false>(context.problem);
        let (mut least, mut idle) = (T::infinity(), 0);
        loop {
            self.follow(context)?;
            let error = self.offer(context)?.worst();
            idle = if error < T::of(0.5) * least { 0 } else { idle + 1 };
            if idle > if context.has_verdict() { 0 } else { MAX_IDLE_ROUNDS } {
                return Break(Stop::Finished);
            }
            least = least.min(error);
            self.homotopy.tableau.margin.base *= T::of(TIGHTENING);
            self.homotopy.tableau.set_rates(context.problem, None);
        }
    }

    /// Factors the start's working set, unless that is the one that it has.
    fn start(&mut self, context: &mut Context<T>) -> ControlFlow<Stop> {
        let (problem, tableau) = (context.problem, &mut self.homotopy.tableau);
        let own = tableau.states.iter().map(|state| &state.activity).take(problem.lower.len());
        let is_own = context.start.activity().is_some_and(|start| own.eq(start));
        if tableau.is_factored && (context.resumes || context.follows_own_solution() || is_own) {
            tableau.basis.prepare(problem);
            return Continue(());
        }
        if !context.write_start() {
            // Without curvature, most variables end at a bound.
            let rests = context.convexity.shape != Shape::Definite || problem.hessian.rank() > 0;
            for k in 0..problem.lower.len() {
                *context.point.activity(k) = match rests && k < problem.num_variables() {
                    true => problem.resting_side(k),
                    false => problem.admissible(k, Activity::Inactive),
                };
            }
        }
        problem.hessian.write_w(&context.point.x, &mut context.point.w);
        tableau.basis.choose_scale(context);
        tableau.basis.prepare(problem);
        tableau.take_start(context.point);
        tableau.factor(context, dependence(), T::zero())
    }

    fn follow(&mut self, context: &mut Context<T>) -> ControlFlow<Stop> {
        let (problem, homotopy) = (context.problem, &mut self.homotopy);
        homotopy.relax();
        context.monitor.work += homotopy.take_work();
        let mut wrong = homotopy.listed.len() as f64;
        let (first, work) = (context.monitor.iterations, context.monitor.work);
        while let Some(event) = homotopy.advance() {
            context.monitor.report(|| homotopy.state());
            if homotopy.has_stalled() {
                return Break(Stop::Finished);
            }
            if homotopy.tableau.objective > context.cutoff && homotopy.is_dual_feasible() {
                homotopy.tableau.write::<false>(context.point);
                context.offer_bound()?;
            }
            context.monitor.work += homotopy.take_work();
            // About as many pivots remain as constraints are wrong, but that count swings widely.
            wrong += SMOOTHING * (homotopy.listed.len() as f64 - wrong);
            let pivots = (context.monitor.iterations - first) as f64;
            let mean = (context.monitor.work - work + problem.product_cost()) / (pivots + 1.0);
            context.monitor.expect(mean * wrong)?;
            context.monitor.tick(0.0)?;
            match homotopy.step(context, event)? {
                Step::Taken => continue,
                Step::Ray => context.offer_ray()?,
                Step::Conflict => context.offer_farkas()?,
            }
            homotopy.step_regardless(context, event)?;
        }
        if context.monitor.iterations > first {
            homotopy.tableau.solve::<false>(problem);
        }
        Continue(())
    }

    /// Offers the solution at t = 0, and if that does not end the solve, refines it and offers it again.
    fn offer(&mut self, context: &mut Context<T>) -> ControlFlow<Stop, Check<T>> {
        let tableau = &mut self.homotopy.tableau;
        tableau.write::<false>(context.point);
        context.offer(Precision::Working)?;
        tableau.write::<false>(context.point);
        self.refine(context);
        self.homotopy.tableau.take_refined(context.point, context.evaluation);
        context.offer(Precision::Compensated)
    }

    /// Refines `context.point`, which has this working set, with compensated residuals.
    pub fn refine(&mut self, context: &mut Context<T>) {
        let tableau = &mut self.homotopy.tableau;
        zeroed(&mut self.step, tableau.states.len());
        context.refine(Precision::Compensated, &mut self.step, |_, rhs| {
            tableau.basis.solve_in_order(rhs, &mut tableau.columns[0].entries);
        });
    }

    /// Fails if it stopped because a factor was refused its memory.
    pub fn take_refusal(&mut self) -> Result<(), Error> {
        self.homotopy.tableau.refusal.take().map_or(Ok(()), Err)
    }
}
