//! Dual coordinate descent (Hsieh, Chang, Lin, Keerthi and Sundararajan 2008) for P = D + VVᵀ, box
//! constraints and one equality per group of variables. Its time is proportional to V's nonzeros.
//!
//! It keeps w = Vᵀu, so that one variable's gradient is a dot product with its row of V, and its
//! move to its own minimiser is one update of w. The equalities, which LIBLINEAR cannot take, are
//! met by the method of multipliers ([`sweep`]).
//!
//! Each *round* computes the whole gradient, on all threads. That judges the point, and picks out
//! the variables that may still move, which are then swept several times in a fixed pseudo-random
//! order. The result does not depend on the number of threads.
//!
//! Sweeps converge linearly. When they have cost as much as an exact solve over the unsettled
//! variables would ([`finish`]), one is made. That gives the last digits, and finds rays.

mod finish;
mod rows;
mod sweep;

use std::convert::Infallible;
use std::ops::ControlFlow::{self, Break};

use self::rows::Rows;
use self::sweep::Sweeper;
use super::decomposition::exact::Outcome;
use super::decomposition::iterate::{Iterate, largest_violation};
use super::decomposition::report::{self, Goal};
use super::decomposition::standard::StandardForm;
use super::{Context, Method, Stop};
use crate::api::{Backend, Residuals};
use crate::error::Error;
use crate::scalar::Scalar;

/// The default cap on rounds. Well-scaled problems take about ten.
const MAX_ROUNDS: usize = 10_000;
/// A round ends when the violation among its variables has fallen by this factor, …
const ROUND_REDUCTION: f64 = 0.1;
/// … or when it has cost as much as this many sweeps of all variables.
const ROUND_SWEEPS: f64 = 6.0;
/// This many rounds in a row that improve neither the objective nor the violation are a stall.
const MAX_IDLE_ROUNDS: usize = 20;

pub(crate) struct Coordinate;

impl<T: Scalar> Method<T> for Coordinate {
    fn solve(&mut self, context: &mut Context<T>) -> Result<Stop, Error> {
        let problem = context.problem;
        let form = &StandardForm::of(problem).ok_or(StandardForm::refusal(Backend::Coordinate))?;
        let rows = &Rows::of(problem, form, context.settings)?;
        let mut point = Iterate::origin(form, rows.diagonal_roots());
        if let Break(stop) = form.write_start(context, &mut point.u) {
            return Ok(stop);
        }
        let Break(stop) = iterate(rows, &mut point, context);
        if stop != Stop::Finished {
            let errors = rows.audit(&mut point).1;
            let _ = report::offer(context, &point, &errors);
        }
        Ok(stop)
    }
}

fn iterate<T: Scalar>(
    rows: &Rows<T>,
    point: &mut Iterate,
    context: &mut Context<T>,
) -> ControlFlow<Stop, Infallible> {
    let cap = context.monitor.cap(MAX_ROUNDS);
    let mut sweeper = Sweeper::new(rows, rows.audit(point).0);
    let mut goal = Goal::new(context, point);
    let (mut best, mut idle_rounds) = ((f64::INFINITY, f64::INFINITY), 0);
    // The estimated time of the sweeps since the last exact solve.
    let mut spent = 0.0;
    loop {
        let extremes = point.extremes();
        let violation = largest_violation(&extremes);
        let progress = point.objective < best.0 || violation < best.1;
        best = (best.0.min(point.objective), best.1.min(violation));
        idle_rounds = if progress { 0 } else { idle_rounds + 1 };
        let stalled = idle_rounds >= MAX_IDLE_ROUNDS || !point.objective.is_finite();
        if violation <= goal.violation || stalled {
            // The running w has gathered rounding errors, so the point is judged with a new one.
            let (w, errors) = rows.audit(point);
            report::offer(context, point, &errors)?;
            if stalled || violation == 0.0 || goal.is_lost_in(&errors) {
                return Break(Stop::Finished);
            }
            sweeper.w = w;
            goal.violation = ROUND_REDUCTION * violation;
        }
        let state = || (point.objective, Residuals { dual: violation, ..Residuals::default() });
        context.monitor.tick(cap, state)?;

        let unsettled = finish::choose(point, &extremes);
        if spent >= finish::cost(rows, &unsettled) {
            match finish::solve(rows, point, &extremes, unsettled, context)? {
                Outcome::Step(set, values) => sweeper.move_to(point, &set, &values),
                Outcome::Ray(ray) => point.form.offer_ray(context, &ray)?,
                Outcome::Nothing => spent = -spent,
            }
            // The next comes at once if this one all but finished the work.
            rows.write_gradient(&sweeper.w, point);
            if largest_violation(&point.extremes()) > ROUND_REDUCTION * violation {
                spent = spent.min(0.0);
            }
        } else {
            let target = (0.7 * goal.violation).max(ROUND_REDUCTION * violation);
            let budget = ROUND_SWEEPS * rows.sweep_cost;
            let poll = &mut || context.monitor.poll();
            let before = point.objective;
            spent += sweeper.round(point, &extremes, target, budget, poll)? + rows.sweep_cost;
            rows.write_gradient(&sweeper.w, point);
            if point.objective > before {
                sweeper.raise_penalty();
            }
        }
    }
}
