//! Makes the attempts that the [policy](super::policy) asks for, and after each one poses any auxiliary
//! problem or correction that it calls for.

use std::ops::ControlFlow::{self, Continue};

use super::candidate::Candidate;
use super::drift::{self, Drift};
use super::policy::{self, Plan, Turn};
use super::{Driver, Role, auxiliary, correction, solve_part};
use crate::api::{Algorithm, Criterion, Ending, Purpose, Settings, Solution, Status};
use crate::backend::convexity::Convexity;
use crate::backend::monitor::Monitor;
use crate::backend::start::{Origin, Start};
use crate::backend::{Context, Inputs, Stop};
use crate::error::Error;
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::verify::Precision;

/// What stays the same through one solve.
#[derive(Clone, Copy)]
pub(super) struct Task<'a, T> {
    pub problem: &'a Problem<T>,
    pub settings: &'a Settings,
    pub criterion: Criterion,
    pub cutoff: T,
}

impl<T: Scalar> Driver<T> {
    /// The context in which the driver itself offers points.
    pub(super) fn context<'a, 'c>(
        &'a mut self,
        task: Task<'a, T>,
        monitor: &'a mut Monitor<'c>,
    ) -> Context<'a, 'c, T> {
        self.workspace.context(task.inputs(&self.convexity, &self.start, self.role), monitor)
    }

    /// Follows `plan` until there is a verdict or no candidate is left. It fails only if every one
    /// refused the problem. If an operator was stored, that problem's solution is left in `stored`.
    pub(super) fn follow(
        &mut self,
        mut plan: Plan,
        task: Task<T>,
        monitor: &mut Monitor,
        stored: &mut Option<Solution<T>>,
    ) -> Result<Stop, Error> {
        let (ceiling, first_work) = (monitor.ceiling, monitor.work);
        // The allowance is set at the first failure. If it counted the work that it had allowed, it would compound.
        let mut allowance = None;
        let mut allow = |monitor: &mut Monitor| {
            let work = *allowance.get_or_insert(policy::allowance(monitor.work - first_work));
            monitor.ceiling = ceiling.min(monitor.work + work);
        };
        let _ = self.context(task, monitor).offer_crossed_limits();
        // The last attempt's outcome, and its candidate if no recovery has followed it.
        let (mut outcome, mut unrecovered) = (None, None);
        let mut worked = [0.0; Candidate::ALL.len()];
        while !self.workspace.record.has_verdict() && monitor.poll().is_continue() {
            let Some(turn) = plan.next(
                task.problem,
                &mut self.systems,
                [monitor.work - first_work, monitor.ceiling - monitor.work],
            ) else {
                break;
            };
            // The interior point has no use for another method's iterate, but has for the last optimum.
            let candidate = turn.candidate;
            let best = self
                .workspace
                .record
                .best()
                .filter(|_| candidate.algorithm() != Algorithm::InteriorPoint);
            let is_handed = turn.is_cold || best.is_some();
            match best.filter(|_| !turn.is_cold) {
                Some((best, _)) => self.handed.set_iterate(best),
                None => self.handed.clear(),
            }
            let start = if is_handed { &self.handed } else { &self.start };
            let was_cold = start.origin == Origin::Cold;
            let work = monitor.work;
            let stop = if candidate == Candidate::Stored {
                let found = self.solve_stored(task, start.clone(), monitor);
                found.map(|found| *stored = Some(found)).map(|()| Stop::Finished)
            } else {
                self.attempt(turn, task, is_handed, monitor)
            };
            if stored.as_ref().is_some_and(|found| found.status != Status::Inaccurate) {
                break;
            }
            worked[candidate as usize] += monitor.work - work;
            let work = worked[candidate as usize];
            if self.workspace.record.has_verdict()
                && self.proven.is_none_or(|(_, most)| was_cold || work > most)
            {
                self.proven = Some((candidate, work));
            }
            plan.note(turn, stop.as_ref().ok().copied(), was_cold);
            let Ok(stop) = stop else {
                outcome.get_or_insert(stop);
                continue;
            };
            (outcome, unrecovered) = (Some(Ok(stop)), Some(candidate).filter(|_| stored.is_none()));
            let (role, mut context) = (self.role, self.context(task, monitor));
            let _ = match stop {
                Stop::SuspectsInfeasible => auxiliary::seek_farkas(&mut context),
                Stop::SuspectsUnbounded => auxiliary::seek_ray(&mut context),
                _ => Continue(()),
            };
            let _ = auxiliary::conclude_from_ray(&mut context, role);
            // A recovery may withdraw a verdict, and the plan then goes on.
            if context.has_verdict() || (candidate.is_complete() && !stop.can_resume()) {
                // A derived problem has served its purpose if it is solved roughly.
                if candidate == Candidate::InteriorPoint && monitor.purpose == Purpose::Solve {
                    plan.add_finish(turn);
                }
                allow(monitor);
                self.recover(unrecovered.take(), task, monitor);
                allow(monitor);
            }
        }
        allow(monitor);
        self.recover(unrecovered, task, monitor);
        monitor.ceiling = ceiling;
        outcome.filter(|_| stored.is_none()).unwrap_or(Ok(Stop::Finished))
    }

    /// Runs one method, from the start that it `is_handed` or else from the caller's.
    fn attempt(
        &mut self,
        turn: Turn,
        task: Task<T>,
        is_handed: bool,
        monitor: &mut Monitor,
    ) -> Result<Stop, Error> {
        let Turn { candidate, budget, resumes, .. } = turn;
        monitor.begin(candidate.attempt::<T>(monitor.purpose, task.settings.backend), budget);
        let ran_last = self.last.replace(candidate) == Some(candidate);
        let inputs = task.inputs(
            &self.convexity,
            if is_handed { &self.handed } else { &self.start },
            self.role,
        );
        let context = &mut self.workspace.context(Inputs { resumes, ran_last, ..inputs }, monitor);
        context.point.reset(task.problem);
        let method = self.methods[candidate as usize].get_or_insert_with(|| candidate.method());
        let stop = method.solve(context, &mut self.systems);
        let ending = match &stop {
            Ok(_) if context.has_verdict() => Ending::Solved,
            Ok(stop) => context.monitor.stopped().unwrap_or(*stop).ending(),
            Err(_) => Ending::Refused,
        };
        monitor.end(ending);
        stop
    }

    /// Solves the problem with its operator stored.
    fn solve_stored(
        &self,
        task: Task<T>,
        start: Start<T>,
        monitor: &mut Monitor,
    ) -> Result<Solution<T>, Error> {
        let Task { problem, settings, .. } = task;
        let width = problem.hessian.as_operator().factor().map(|factor| factor.width);
        if width.is_none() {
            settings.claim_memory::<T>(
                settings.backend,
                2.0 * (problem.num_variables() as f64).powi(2),
            )?;
        }
        let (hessian, columns) = problem.hessian.in_storage()?;
        let restated = Problem { hessian, ..problem.clone() };
        let mut driver = Driver { start, ..Driver::in_role(Role { repeated: false, ..self.role }) };
        let settings = settings.clone().assume_convex(true);
        let mut found = driver.solve_derived(&restated, &settings, monitor.purpose, monitor)?;
        let w = std::mem::replace(&mut found.w, vec![T::zero(); width.unwrap_or(0)]);
        columns.iter().zip(w).for_each(|(&column, w)| found.w[column] = w);
        Ok(found)
    }

    fn recover(&mut self, after: Option<Candidate>, task: Task<T>, monitor: &mut Monitor) {
        let Some(candidate) = after.filter(|_| monitor.stopped().is_none()) else { return };
        // A correction would cost a first-order method as much as its solve, and gain it no digits.
        let role =
            Role { corrects: self.role.corrects && !candidate.is_first_order(), ..self.role };
        let context = &mut self.context(task, monitor);
        let _ = recover(context, role);
        let _ = auxiliary::conclude_from_ray(context, role);
    }
}

impl<'a, T: Scalar> Task<'a, T> {
    fn inputs(self, convexity: &'a Convexity<T>, start: &'a Start<T>, role: Role) -> Inputs<'a, T> {
        let Self { problem, settings, criterion, cutoff } = self;
        Inputs {
            problem,
            settings,
            criterion,
            cutoff,
            convexity,
            start,
            resumes: false,
            ran_last: false,
            has_correction: role.corrects,
            solve_part,
        }
    }
}

/// Follows a method that has stopped. If its point has drifted, a nearer one replaces it. If it lacks
/// digits, a correction supplies them. If there is no optimum, an auxiliary problem proves so.
pub(super) fn recover<T: Scalar>(context: &mut Context<T>, role: Role) -> ControlFlow<Stop> {
    // Drift cannot help a point to pass an absolute test, and a step is checked with the whole answer.
    let is_absolute = matches!(context.criterion, Criterion::Residuals { eps_rel: 0.0, .. });
    if context.has_verdict() && (is_absolute || role.is_step) {
        return Continue(());
    }
    // A correction can drift too, so its result has the same check.
    for is_first in [true, false].into_iter().filter(|_| role.corrects) {
        let drifted = if role.poses_auxiliaries { drift::undo(context)? } else { Drift::None };
        let is_doubted = is_first && role.poses_auxiliaries && correction::is_inconclusive(context);
        if (context.has_verdict() && !is_doubted) || (!is_first && matches!(drifted, Drift::None)) {
            break;
        }
        if let stop @ ControlFlow::Break(Stop::Ray) = correction::correct(context, role) {
            return stop;
        }
        if let (Drift::Usable(point), false) = (drifted, context.has_verdict()) {
            context.point.copy_from(&point);
            context.offer(Precision::Compensated)?;
            return match correction::is_inconclusive(context) {
                true => correction::correct(context, role),
                false => Continue(()),
            };
        }
    }
    if role.poses_auxiliaries && drift::could_hide_conflict(context) {
        context.record.may_be_infeasible = true;
        auxiliary::seek_farkas(context)?;
    }
    if !context.has_verdict() {
        auxiliary::seek_farkas(context)?;
        auxiliary::seek_ray(context)?;
    }
    Continue(())
}
