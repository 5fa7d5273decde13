//! Decomposition (Osuna, Freund and Girosi 1997; Joachims 1999) for box constraints with one
//! equality per group of variables.
//!
//! In the variables of [`standard`], the problem is
//!
//! ```text
//! minimise ½uᵀPu + qᵀu    subject to    lower ≤ u ≤ upper,    Σ uᵢ fixed over each group.
//! ```
//!
//! With g = Pu + q, a point is optimal when no two variables of a group can trade at a profit:
//!
//! ```text
//! violation = max {gⱼ : uⱼ can fall} − min {gᵢ : uᵢ can rise} ≤ 0.
//! ```
//!
//! Each *round* takes some hundreds of the worst violators ([`working_set`]), lowers the objective
//! over them with nothing but their own block of P ([`pairs`]), and then updates g by one product
//! with the columns that moved ([`iterate`]). Rounds use the operator's approximation if it has one.
//!
//! The running gradient only steers. Before a point is offered, an [`audit`] checks the gradient
//! against the operator itself. Under LIBSVM's test the verifier takes that gradient with an estimate
//! of its error; under any other it computes its own.
//!
//! When the rounds since the last [`exact`] step have cost as much as another would, another is
//! taken. That at most doubles the time of an easy problem, and rescues an ill-conditioned one.

mod audit;
pub(super) mod exact;
pub(super) mod iterate;
mod newton;
mod pairs;
pub(super) mod report;
pub(super) mod standard;
mod working_set;

use std::ops::ControlFlow::{self, Break, Continue};

use self::audit::Auditor;
use self::iterate::{Extremes, Iterate, largest_violation};
use self::report::Goal;
use self::standard::{Curvature, StandardForm};
use crate::api::{Backend, Residuals};
use crate::backend::{Context, Method, Stop};
use crate::error::Error;
use crate::problem::Problem;
use crate::scalar::Scalar;

/// The variables in a round. Their block of P stays in a core's own cache.
const WORKING_SET: usize = 512;
const _: () = assert!(WORKING_SET <= pairs::MAX_SET);
/// Free variables that moved far stay for the next round, up to this many. That stops zigzagging.
const KEPT: usize = WORKING_SET / 2;
/// Rounds aim at this share of the tolerance, so that the audit seldom sends them back to work.
const AIM: f64 = 0.9;
/// A round ends when its violation has fallen by this factor: by then others are worse.
const ROUND_REDUCTION: f64 = 0.1;
/// The whole gradient is reconstructed whenever the violation has fallen by this factor.
const RECONSTRUCTION_REDUCTION: f64 = 0.1;
/// This many audits in a row without progress are a stall.
const MAX_IDLE_AUDITS: usize = 3;
/// The default cap on rounds. Hard problems take some thousands.
const MAX_ROUNDS: usize = 200_000;
/// The relative error that rounding leaves in the sum of a large group.
const SUM_ROUNDING: f64 = 1e-13;
/// The relative error allowed in an equality, as in the default test of the other back ends.
const SUM_TOLERANCE: f64 = 1e-9;

/// Whether the constraints have the shape that this back end needs.
pub(crate) fn accepts<T: Scalar>(problem: &Problem<T>) -> bool {
    StandardForm::of(problem).is_some()
}

pub(crate) struct Decomposition;

impl<T: Scalar> Method<T> for Decomposition {
    fn solve(&mut self, context: &mut Context<T>) -> Result<Stop, Error> {
        let problem = context.problem;
        let form =
            &StandardForm::of(problem).ok_or(StandardForm::refusal(Backend::Decomposition))?;
        let mut u = vec![0.0; form.len()];
        if let Break(stop) = form.write_start(context, &mut u) {
            return Ok(stop);
        }

        let operator = problem.hessian.as_operator();
        let full = Curvature { operator, form };
        let mut run = Run {
            point: Iterate::origin(form, full.diagonal_roots()),
            full,
            rough: operator.approximation().map(|operator| Curvature { operator, form }),
            auditor: Auditor::new(full),
            cap: context.monitor.cap(MAX_ROUNDS),
            goal: Goal::default(),
            context,
            kept: Vec::new(),
            blocks: (Vec::new(), Vec::new()),
            work: 0.0,
            patience: 1.0,
            best: (f64::INFINITY, f64::INFINITY),
            idle_audits: 0,
        };
        let Break(stop) = run.iterate(&u);
        if stop != Stop::Finished {
            // After the last iteration allowed, there is time to state the multipliers exactly.
            if stop != Stop::IterationLimit {
                run.auditor.distrust();
            } else {
                let _ = run.auditor.recompute(&mut run.point, &mut || Continue(()));
            }
            let _ = run.offer();
        }
        Ok(stop)
    }
}

struct Run<'a, 'b, 'c, T> {
    point: Iterate<'a>,
    full: Curvature<'a, T>,
    /// The operator's approximation, for as long as it makes progress.
    rough: Option<Curvature<'a, f32>>,
    auditor: Auditor<'a, T>,
    context: &'a mut Context<'b, 'c, T>,
    cap: usize,
    goal: Goal,
    /// The part of the last working set that the next one keeps.
    kept: Vec<usize>,
    /// Room for a working set's block, in each precision.
    blocks: (Vec<f32>, Vec<T>),
    /// The entries of P that rounds have touched since the last exact step.
    work: f64,
    /// The multiple of an exact step's cost that `work` must reach before one is taken.
    patience: f64,
    /// The least objective and the least violation at any audit.
    best: (f64, f64),
    idle_audits: usize,
}

impl<T: Scalar> Run<'_, '_, '_, T> {
    fn iterate(&mut self, start: &[f64]) -> ControlFlow<Stop, std::convert::Infallible> {
        let all = self.point.active.clone();
        let poll = &mut || self.context.monitor.poll();
        match self.rough {
            Some(rough) => self.point.move_to(rough, &all, start, poll)?,
            None => self.point.move_to(self.full, &all, start, poll)?,
        };
        self.goal = Goal::new(self.context, &self.point);
        let mut target = AIM * self.goal.violation;
        let (mut reconstruct_at, mut stuck) = (f64::INFINITY, false);
        let mut objective_before = self.point.objective;
        loop {
            let extremes = self.point.extremes();
            let violation = largest_violation(&extremes);

            if violation <= reconstruct_at.max(target) && self.point.is_shrunk() {
                let poll = &mut || self.context.monitor.poll();
                match self.rough {
                    Some(rough) => self.point.reconstruct(rough, poll)?,
                    None => self.point.reconstruct(self.full, poll)?,
                }
                reconstruct_at = RECONSTRUCTION_REDUCTION * violation;
            } else if violation <= target {
                if !self.screening_finds_work(target)? {
                    target = target.min(AIM * self.audit()?);
                }
            } else if stuck || self.work > self.patience * self.cost_of_exact_step() {
                self.audit()?;
                self.exact_step(objective_before - self.point.objective)?;
                (objective_before, stuck) = (self.point.objective, false);
            } else {
                self.tick()?;
                if reconstruct_at == f64::INFINITY {
                    reconstruct_at = RECONSTRUCTION_REDUCTION * violation;
                }
                stuck = self.round(&extremes, target)?;
            }
        }
    }

    /// Lowers the objective over one working set. Returns whether SMO steps are of no more use.
    fn round(&mut self, extremes: &[Extremes], target: f64) -> ControlFlow<Stop, bool> {
        let point = &mut self.point;
        if self.context.settings.shrinking {
            point.shrink(extremes);
        }

        self.kept.retain(|&i| point.is_free(i));
        self.kept.truncate(KEPT);
        let set = working_set::choose(point, extremes, &self.kept, WORKING_SET);

        let violation = largest_violation(extremes);
        // With no variable left out, nothing goes stale. An approximation has too few digits to go far.
        let whole = set.len() == point.active.len() && self.rough.is_none();
        let reduction = if whole { 0.0 } else { ROUND_REDUCTION };
        let goal = [violation, (AIM * target).max(reduction * violation)];
        let poll = &mut || self.context.monitor.poll();
        let descent = match self.rough {
            Some(p) => pairs::descend(
                point,
                extremes,
                &set,
                p.block(&set, &mut self.blocks.0),
                goal,
                false,
            ),
            None => pairs::descend(
                point,
                extremes,
                &set,
                self.full.block(&set, &mut self.blocks.1),
                goal,
                whole,
            ),
        };
        let mut order: Vec<(f64, usize)> =
            set.iter().zip(&descent.values).map(|(&i, v)| ((v - point.u[i]).abs(), i)).collect();
        order.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        self.kept = order.into_iter().map(|e| e.1).collect();
        let moved = match self.rough {
            Some(p) => point.move_to(p, &set, &descent.values, poll)?,
            None => point.move_to(self.full, &set, &descent.values, poll)?,
        };
        self.work +=
            (set.len() * (set.len() + descent.steps) + (moved + 30) * point.active.len()) as f64;
        Continue(descent.endless || moved == 0)
    }

    /// Ends the run if a screening shows it to be optimal.
    fn screening_finds_work(&mut self, target: f64) -> ControlFlow<Stop, bool> {
        if self.rough.is_none() || !self.goal.is_violation {
            return Continue(false);
        }
        let tolerance = self.goal.violation;
        match self
            .auditor
            .screen(&mut self.point, tolerance, &mut || self.context.monitor.poll())?
        {
            Some(bound) if bound <= tolerance => self.offer().map_continue(|()| false),
            Some(_) => Continue(largest_violation(&self.point.extremes()) > target),
            None => Continue(false),
        }
    }

    /// Recomputes the gradient, and ends the run if it is optimal or has stalled. Otherwise returns
    /// the violation that would have passed.
    fn audit(&mut self) -> ControlFlow<Stop, f64> {
        let rounding =
            self.auditor.recompute(&mut self.point, &mut || self.context.monitor.poll())?;
        let (objective, violation) =
            (self.point.objective, largest_violation(&self.point.extremes()));
        // The objective is NaN if any entry of the gradient is not finite.
        if !objective.is_finite() {
            return Break(Stop::Finished);
        }
        if violation + if self.goal.is_violation { rounding } else { 0.0 } <= self.goal.violation {
            self.offer()?;
            self.goal.violation = report::VIOLATION_SHARE * self.goal.violation.min(violation);
        }
        let noise = rounding * self.point.u.iter().map(|u| u.abs()).sum::<f64>();
        let progress = objective < self.best.0 - noise || violation < 0.5 * self.best.1;
        self.best = (self.best.0.min(objective), self.best.1.min(violation));
        self.idle_audits = if progress { 0 } else { self.idle_audits + 1 };
        if !progress && self.rough.take().is_none() && self.idle_audits >= MAX_IDLE_AUDITS {
            self.offer()?;
            self.context.seek_ray()?;
            return Break(Stop::Finished);
        }
        Continue(if rounding < self.goal.violation {
            self.goal.violation - rounding
        } else {
            self.goal.violation
        })
    }

    /// An exact step's own cost, and that of the audit before it.
    fn cost_of_exact_step(&self) -> f64 {
        let (point, n) = (&self.point, self.point.form.len());
        let free = point.active.iter().filter(|&&i| point.is_free(i)).count();
        let support = point.u.iter().filter(|&&u| u != 0.0).count();
        exact::cost(exact::size(free, n, self.context.settings)) + 3.0 * (n * support) as f64
    }

    /// Takes an exact step. The next comes sooner if it does better than the rounds before it,
    /// which lowered the objective by `gain`, and later if it does worse.
    fn exact_step(&mut self, gain: f64) -> ControlFlow<Stop> {
        self.tick()?;
        let (before, form) = (self.point.objective, self.point.form);
        match exact::step(&self.point, &self.point.extremes(), self.full, self.context)? {
            exact::Outcome::Step(set, values) => {
                self.point
                    .move_to(self.full, &set, &values, &mut || self.context.monitor.poll())?;
            }
            exact::Outcome::Ray(ray) => form.offer_ray(self.context, &ray)?,
            exact::Outcome::Nothing => {}
        }
        let better = (before - self.point.objective) * self.patience > gain;
        self.patience = (if better { 0.25 } else { 2.0 } * self.patience).max(0.05);
        self.work = 0.0;
        Continue(())
    }

    fn offer(&mut self) -> ControlFlow<Stop> {
        report::offer(self.context, &self.point, self.auditor.errors())
    }

    fn tick(&mut self) -> ControlFlow<Stop> {
        self.context.monitor.tick(self.cap, || {
            let dual = largest_violation(&self.point.extremes());
            (self.point.objective, Residuals { dual, ..Residuals::default() })
        })
    }
}
