//! First-order methods for box constraints with one equality for each group of variables.
//!
//! In the variables of [`standard`], the problem is
//!
//! ```text
//! minimise ½uᵀPu + qᵀu    subject to    lower ≤ u ≤ upper,    Σ uᵢ fixed over each group.
//! ```
//!
//! With g = Pu + q, a point is optimal when no pair of variables in a group can lower the objective:
//!
//! ```text
//! violation = max {gⱼ : uⱼ can fall} − min {gᵢ : uᵢ can rise} ≤ 0.
//! ```
//!
//! Each *round* of a [`Sweep`], which is [`smo`] or [`coordinate`] descent, lowers the objective and
//! updates g. That running gradient only chooses the steps. Before a point is offered, an *audit* computes g afresh,
//! with a bound on its error.
//!
//! Rounds converge linearly. When they have cost as much as an [`exact`] step would, one is taken. That
//! at most doubles the time of an easy problem, and it finishes an ill-conditioned one.
//!
//! [`newton`] takes the same problems where P has a factor, and has a loop of its own.

mod coordinate;
mod estimate;
mod exact;
mod iterate;
pub(crate) mod newton;
mod report;
mod rows;
mod smo;
mod standard;

use std::convert::Infallible;
use std::ops::ControlFlow::{self, Break, Continue};

pub(crate) use estimate::Estimates;
use iterate::{Extremes, Iterate, Poll, largest_violation};
use report::Goal;
pub use smo::Shard;
use smo::sharded::{self, Sharded};
use smo::{Smo, Subproblems};
use standard::{Curvature, StandardForm};

use super::kkt::Systems;
use super::{Context, Method, Stop};
use crate::api::{Backend, Residuals};
use crate::error::Error;
use crate::linalg::dot;
use crate::problem::Problem;
use crate::problem::hessian::shards::Census;
use crate::scalar::Scalar;

/// Rounds aim at this share of the goal, so that an audit seldom finds more to do.
const AIM: f64 = 0.9;
/// A round ends when the violation among its variables has fallen by this factor. By then others are worse.
const ROUND_REDUCTION: f64 = 0.1;
/// This many audits in a row without progress are a stall.
const MAX_IDLE_AUDITS: usize = 3;
/// The default cap on rounds. Hard problems take some thousands.
const MAX_ROUNDS: usize = 200_000;
/// The gap costs up to a tenth of a round, so a callback is told it once in this many.
const GAP_PERIOD: usize = 8;
/// The relative error that rounding leaves in the sum of a large group.
const SUM_ROUNDING: f64 = 1e-13;
/// The relative error allowed in an equality, as in the default test of the other back ends.
const SUM_TOLERANCE: f64 = 1e-9;

/// The part of a first-order method that reads P.
trait Sweep {
    /// Gives the variables in `set` new values, and updates the gradient in full precision.
    fn move_to(
        &mut self,
        point: &mut Iterate,
        set: &[usize],
        values: &[f64],
        poll: Poll,
    ) -> ControlFlow<Stop>;

    /// Moves from the origin to `start`.
    fn start(&mut self, point: &mut Iterate, start: &[f64], poll: Poll) -> ControlFlow<Stop> {
        self.move_to(point, &point.active.clone(), start, poll)
    }

    /// Lowers the objective, and may stop once the violation is under `target`. Whenever it leaves the
    /// violation under that, it leaves the gradient current on every variable, unless all its audits are full.
    fn round(
        &mut self,
        point: &mut Iterate,
        extremes: &[Extremes],
        target: f64,
        poll: Poll,
    ) -> ControlFlow<Stop, Round>;

    /// Computes the gradient afresh and bounds its errors. Given a `tolerance`, it may leave the entries
    /// that are too far from a violation to matter.
    fn audit(
        &mut self,
        point: &mut Iterate,
        tolerance: Option<f64>,
        poll: Poll,
    ) -> ControlFlow<Stop>;

    /// Goes over to full precision. Returns false if it was using that already.
    fn drop_approximation(&mut self) -> bool {
        false
    }

    /// These two are the point's own, unless some of its active variables are kept elsewhere.
    fn census(&self, point: &Iterate) -> Census {
        point.census()
    }

    fn gap(&self, point: &Iterate, extremes: &[Extremes]) -> f64 {
        point.gap(extremes)
    }

    /// Why it could not read P, if that is what stopped it.
    fn failure(&self) -> Option<Error> {
        None
    }
}

struct Round {
    work: f64,
    /// Whether more rounds would be of no use, so that an exact step is due.
    is_stuck: bool,
}

/// Whether the constraints have the shape that these methods need.
pub(crate) fn accepts<T: Scalar>(problem: &Problem<T>) -> bool {
    let (lower, upper) = problem.row_limits();
    lower == upper && (lower.len() <= 1 || StandardForm::of(problem).is_some())
}

/// SMO or coordinate descent, by the name of its back end.
pub(crate) struct FirstOrder(pub Backend);

impl<T: Scalar> Method<T> for FirstOrder {
    fn solve(&mut self, context: &mut Context<T>, _: &mut Systems<T>) -> Result<Stop, Error> {
        let (problem, settings) = (context.problem, context.settings);
        let form = &StandardForm::of(problem).ok_or(StandardForm::refusal(self.0))?;
        let estimates = Estimates::of(problem);
        let (mut sweep, roots): (Box<dyn Sweep>, _) = if self.0 == Backend::Coordinate {
            let rows = rows::Rows::of(problem, form, settings)?;
            let roots = rows.diagonal_roots();
            (Box::new(coordinate::Descent::new(rows)), roots)
        } else {
            let p = Curvature { operator: problem.hessian.as_operator(), form };
            let mut solving = |rounds| Subproblems::new(p, rounds, estimates, context.monitor);
            let sweep: Box<dyn Sweep> = match p.operator.shards() {
                Some(shards) => Box::new(Sharded::new(shards, solving(sharded::ROUNDS), settings)),
                None => Box::new(Smo::new(solving(smo::ROUNDS), settings)),
            };
            (sweep, p.diagonal_roots())
        };
        let mut start = vec![0.0; form.len()];
        if let Break(stop) = form.write_start(context, &mut start) {
            return Ok(stop);
        }
        context.monitor.cap_iterations(MAX_ROUNDS);
        let mut run = Run {
            point: Iterate::origin(form, roots),
            sweep: &mut *sweep,
            estimates,
            context,
            goal: Goal::default(),
            best: (f64::INFINITY, f64::INFINITY),
            idle_audits: 0,
        };
        let Break(stop) = run.iterate(start);
        match stop {
            Stop::Finished | Stop::Ray => return Ok(stop),
            Stop::TimeLimit | Stop::Interrupted => run.point.errors.fill(f64::INFINITY),
            _ => drop(run.sweep.audit(&mut run.point, None, &mut || Continue(()))),
        }
        run.sweep.failure().map_or(Ok(()), Err)?;
        let _ = report::offer(run.context, &run.point);
        Ok(stop)
    }
}

struct Run<'a, 'b, 'c, T> {
    point: Iterate<'a>,
    sweep: &'a mut dyn Sweep,
    estimates: Estimates,
    context: &'a mut Context<'b, 'c, T>,
    goal: Goal,
    /// The least objective and the least violation at any audit.
    best: (f64, f64),
    idle_audits: usize,
}

impl<T: Scalar> Run<'_, '_, '_, T> {
    fn iterate(&mut self, start: Vec<f64>) -> ControlFlow<Stop, Infallible> {
        self.sweep.start(&mut self.point, &start, &mut || self.context.monitor.poll())?;
        drop(start);
        self.goal = Goal::new(self.context, &self.point);
        let (problem, mut target) = (self.context.problem, AIM * self.goal.violation);
        let constant =
            (problem.constant + T::of(0.5) * dot(problem.target(), problem.target())).as_f64();
        // The rounds since the last exact step, and the objective before them.
        let (mut rounds, mut objective) =
            (Round { work: 0.0, is_stuck: false }, self.point.objective);
        // The multiple of an exact step's cost that their work must reach before the next is taken.
        // It starts at one, so the first exact step costs no more than the rounds before it.
        let mut patience = 1.0;
        loop {
            let extremes = self.point.extremes();
            let violation = largest_violation(&extremes);
            let has_gap = self.context.monitor.iterations % GAP_PERIOD == 2;
            self.context.monitor.report(|| {
                let gap = if has_gap { self.sweep.gap(&self.point, &extremes) } else { f64::NAN };
                (self.point.objective + constant, Residuals { primal: 0.0, dual: violation, gap })
            });

            if violation <= target {
                target = target.min(AIM * self.audit(self.goal.is_violation)?);
            } else if rounds.is_stuck || rounds.work > patience * self.cost_of_exact_step() {
                self.audit(false)?;
                let before = self.point.objective;
                self.exact_step()?;
                // The next comes sooner if this gained more for its cost than the rounds did.
                let was_better = (before - self.point.objective) * patience > objective - before;
                patience = f64::max(0.05, patience * if was_better { 0.25 } else { 2.0 });
                // If it reduced the violation as much as a round aims to, another follows at once.
                let is_stuck =
                    largest_violation(&self.point.extremes()) < ROUND_REDUCTION * violation;
                (rounds, objective) = (Round { work: 0.0, is_stuck }, self.point.objective);
            } else {
                self.context.monitor.tick(0.0)?;
                let poll = &mut || self.context.monitor.poll();
                let round = self.sweep.round(&mut self.point, &extremes, target, poll)?;
                self.context.monitor.work += round.work;
                rounds = Round { work: rounds.work + round.work, ..round };
            }
        }
    }

    /// Ends the run if the point is optimal or has stalled. Otherwise returns the violation that would
    /// have passed.
    fn audit(&mut self, may_be_partial: bool) -> ControlFlow<Stop, f64> {
        let (point, goal) = (&mut self.point, &mut self.goal);
        let tolerance = may_be_partial.then_some(goal.violation);
        self.sweep.audit(point, tolerance, &mut || self.context.monitor.poll())?;
        // The objective is NaN if any entry of the gradient is not finite.
        if !point.objective.is_finite() {
            return Break(Stop::Finished);
        }
        let violation = largest_violation(&point.extremes());
        let error = |i: usize| if goal.is_violation { point.errors[i] } else { 0.0 };
        let doubt = largest_violation(&point.widest_extremes(error)) - violation;
        if violation + doubt <= goal.violation {
            report::offer(self.context, point)?;
            goal.violation = goal.reduction * goal.violation.min(violation);
        }
        let noise: f64 = point.u.iter().zip(&point.errors).map(|(u, error)| u.abs() * error).sum();
        let progress = point.objective < self.best.0 - noise || violation < 0.5 * self.best.1;
        self.best = (self.best.0.min(point.objective), self.best.1.min(violation));
        self.idle_audits = if progress { 0 } else { self.idle_audits + 1 };
        if !progress && !self.sweep.drop_approximation() && self.idle_audits >= MAX_IDLE_AUDITS {
            report::offer(self.context, point)?;
            return Break(Stop::Finished);
        }
        Continue(if doubt < goal.violation { goal.violation - doubt } else { goal.violation })
    }

    /// An exact step's own cost, and that of the audit before it.
    fn cost_of_exact_step(&self) -> f64 {
        let Census { free, support, .. } = self.sweep.census(&self.point);
        let size = exact::size(free, &self.estimates, self.context.settings);
        self.estimates.exact(size as f64) + self.estimates.product(support as f64)
    }

    fn exact_step(&mut self) -> ControlFlow<Stop> {
        self.context.monitor.tick(0.0)?;
        match exact::step(&self.point, &self.estimates, self.context)? {
            exact::Outcome::Step(set, values) => {
                self.sweep
                    .move_to(&mut self.point, &set, &values, &mut || self.context.monitor.poll())
            }
            exact::Outcome::Ray(ray) => self.point.form.offer_ray(self.context, &ray),
            exact::Outcome::Nothing => Continue(()),
        }
    }
}
