//! Decomposition for box constraints with one equality per group of variables.
//!
//! In the variables of [`form`], the problem is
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
//! The running gradient only steers. Before any verdict, an [`audit`] checks it against the operator
//! itself; the violation over all variables, plus a bound on its error, must meet the tolerance.
//!
//! When the rounds since the last [`exact`] step have cost as much as another would, another is
//! taken. That at most doubles the time of an easy problem, and rescues an ill-conditioned one.

mod audit;
mod exact;
mod form;
mod iterate;
mod pairs;
mod report;
mod working_set;

use std::ops::ControlFlow::{self, Break, Continue};

use self::audit::Auditor;
use self::form::{Curvature, Form};
use self::iterate::{Extremes, Iterate, largest_violation};
use crate::api::{Backend, Settings};
use crate::api::{Criterion, Residuals, Solution, Status};
use crate::backend::monitor::Monitor;
use crate::error::Error;
use crate::problem::Problem;
use crate::problem::operator::{AnyForm, Operator};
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
/// Sleeping variables are woken whenever the violation has fallen by this factor.
const WAKE_REDUCTION: f64 = 0.1;
/// This many audits in a row without progress are a stall.
const MAX_IDLE_AUDITS: usize = 3;
/// The default cap on rounds. Hard problems take some thousands.
const MAX_ROUNDS: usize = 200_000;
/// The relative error that rounding leaves in the sum of a large group.
const SUM_ROUNDING: f64 = 1e-13;
/// The relative error allowed in an equality, as in the default test of the other back ends.
const SUM_TOLERANCE: f64 = 1e-9;
/// The relative error allowed in a ray, in `f64` and in `f32`.
const RAY_TOLERANCE: [f64; 2] = [1e-9, 1e-4];

/// Whether the constraints have the shape that this back end needs.
pub(crate) fn accepts<T: Scalar>(problem: &Problem<T>) -> bool {
    Form::of(problem).is_some()
}

/// Fills in the status, x, y, z, w, objective, residuals and criterion of `solution`, whose vectors
/// arrive sized and zeroed. The engine fills in the rest, and has already refused crossed limits.
pub(crate) fn solve<T: Scalar>(
    problem: &Problem<T>,
    settings: &Settings,
    start: Option<&[T]>,
    monitor: &mut Monitor,
    solution: &mut Solution<T>,
) -> Result<(), Error> {
    let form = &Form::of(problem).ok_or(Error::Unsupported {
        backend: Backend::Decomposition,
        reason: "every row must be an equality, and no variable may be in two rows",
    })?;
    solution.criterion = Criterion::Violation { tolerance: settings.violation_tolerance };
    let mut u = vec![0.0; form.len()];
    for (i, x) in start.unwrap_or_default().iter().enumerate() {
        u[i] = form.coefficient(i) * x.as_f64();
    }
    if let Err((group, shortfall)) = form.make_feasible(&mut u) {
        report::infeasible(form, group, shortfall, solution);
        return Ok(());
    }

    let operator = &AnyForm(&problem.hessian, form.variables);
    let full = Curvature { operator, form };
    let mut run = Run {
        point: Iterate::origin(form, full.diagonal_roots()),
        full,
        rough: operator.approximation().map(|operator| Curvature { operator, form }),
        auditor: Auditor::new(full),
        settings,
        watch: Watch {
            cap: monitor.cap(MAX_ROUNDS),
            monitor,
            objective: 0.0,
            violation: f64::INFINITY,
        },
        kept: Vec::new(),
        blocks: (Vec::new(), Vec::new()),
        work: 0.0,
        patience: 1.0,
        best: (f64::INFINITY, f64::INFINITY),
        idle_audits: 0,
        ray: None,
    };
    let Break(status) = run.iterate(&u);
    if status == Status::IterationLimit {
        // There is time to state this point's multipliers and residuals exactly.
        let _ = run.auditor.recompute(&mut run.point, &mut || run.watch.poll());
    }
    match run.ray {
        Some((ray, error)) => report::unbounded(form, &ray, error, solution),
        None => report::point(problem, &run.point, status, solution),
    }
    Ok(())
}

struct Run<'a, 'm, T> {
    point: Iterate<'a>,
    full: Curvature<'a, T>,
    /// The operator's approximation, for as long as it makes progress.
    rough: Option<Curvature<'a, f32>>,
    auditor: Auditor<'a, T>,
    settings: &'a Settings,
    watch: Watch<'a, 'm>,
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
    ray: Option<(Vec<f64>, f64)>,
}

impl<T: Scalar> Run<'_, '_, T> {
    fn iterate(&mut self, start: &[f64]) -> ControlFlow<Status, std::convert::Infallible> {
        let all = self.point.awake.clone();
        let poll = &mut || self.watch.poll();
        match self.rough {
            Some(rough) => self.point.move_to(rough, &all, start, poll)?,
            None => self.point.move_to(self.full, &all, start, poll)?,
        };
        let mut target = AIM * self.settings.violation_tolerance;
        let (mut wake_at, mut stuck) = (f64::INFINITY, false);
        let mut objective_before = self.point.objective;
        loop {
            let extremes = self.point.extremes();
            let violation = largest_violation(&extremes);
            (self.watch.objective, self.watch.violation) = (self.point.objective, violation);

            if violation <= wake_at.max(target) && self.point.has_sleepers() {
                let poll = &mut || self.watch.poll();
                match self.rough {
                    Some(rough) => self.point.wake(rough, poll)?,
                    None => self.point.wake(self.full, poll)?,
                }
                wake_at = WAKE_REDUCTION * violation;
            } else if violation <= target {
                if !self.screening_finds_work(target)? {
                    target = target.min(AIM * self.audit()?);
                }
            } else if stuck || self.work > self.patience * self.cost_of_exact_step() {
                self.audit()?;
                self.exact_step(objective_before - self.point.objective)?;
                (objective_before, stuck) = (self.point.objective, false);
            } else {
                self.watch.tick()?;
                if wake_at == f64::INFINITY {
                    wake_at = WAKE_REDUCTION * violation;
                }
                stuck = self.round(&extremes, target)?;
            }
        }
    }

    /// Lowers the objective over one working set. Returns whether pair steps are of no more use.
    fn round(&mut self, extremes: &[Extremes], target: f64) -> ControlFlow<Status, bool> {
        let point = &mut self.point;
        if self.settings.shrinking {
            point.shrink(extremes);
        }

        self.kept.retain(|&i| point.is_free(i));
        self.kept.truncate(KEPT);
        let set = working_set::choose(point, extremes, &self.kept, WORKING_SET);

        let violation = largest_violation(extremes);
        let goal = [violation, (AIM * target).max(ROUND_REDUCTION * violation)];
        let poll = &mut || self.watch.poll();
        let descent = match self.rough {
            Some(p) => {
                pairs::descend(point, extremes, &set, p.block(&set, &mut self.blocks.0), goal)
            }
            None => pairs::descend(
                point,
                extremes,
                &set,
                self.full.block(&set, &mut self.blocks.1),
                goal,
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
            (set.len() * (set.len() + descent.steps) + (moved + 30) * point.awake.len()) as f64;
        Continue(descent.endless || moved == 0)
    }

    /// Ends the run if a screening shows it to be optimal.
    fn screening_finds_work(&mut self, target: f64) -> ControlFlow<Status, bool> {
        if self.rough.is_none() {
            return Continue(false);
        }
        let tolerance = self.settings.violation_tolerance;
        match self.auditor.screen(&mut self.point, tolerance, &mut || self.watch.poll())? {
            Some(bound) if bound <= tolerance => Break(Status::Optimal),
            Some(_) => Continue(largest_violation(&self.point.extremes()) > target),
            None => Continue(false),
        }
    }

    /// Recomputes the gradient, and ends the run if it is optimal or has stalled. Otherwise returns
    /// the violation that would have passed.
    fn audit(&mut self) -> ControlFlow<Status, f64> {
        let rounding = self.auditor.recompute(&mut self.point, &mut || self.watch.poll())?;
        let (objective, violation) =
            (self.point.objective, largest_violation(&self.point.extremes()));
        let tolerance = self.settings.violation_tolerance;
        // The objective is NaN if any entry of the gradient is not finite.
        if !objective.is_finite() {
            return Break(Status::Inaccurate);
        }
        if violation + rounding <= tolerance {
            return Break(Status::Optimal);
        }
        let noise = rounding * self.point.u.iter().map(|u| u.abs()).sum::<f64>();
        let progress = objective < self.best.0 - noise || violation < 0.5 * self.best.1;
        self.best = (self.best.0.min(objective), self.best.1.min(violation));
        self.idle_audits = if progress { 0 } else { self.idle_audits + 1 };
        if !progress && self.rough.take().is_none() && self.idle_audits >= MAX_IDLE_AUDITS {
            return Break(Status::Inaccurate);
        }
        Continue(if rounding < tolerance { tolerance - rounding } else { tolerance })
    }

    /// An exact step's own cost, and that of the audit before it.
    fn cost_of_exact_step(&self) -> f64 {
        let (point, n) = (&self.point, self.point.form.len());
        let free = point.awake.iter().filter(|&&i| point.is_free(i)).count();
        let support = point.u.iter().filter(|&&u| u != 0.0).count();
        exact::cost(exact::size(free, n, self.settings)) + 3.0 * (n * support) as f64
    }

    /// Takes an exact step. The next comes sooner if it does better than the rounds before it,
    /// which lowered the objective by `gain`, and later if it does worse.
    fn exact_step(&mut self, gain: f64) -> ControlFlow<Status> {
        self.watch.tick()?;
        let (before, poll) = (self.point.objective, &mut || self.watch.poll());
        match exact::step(&self.point, &self.point.extremes(), self.full, self.settings, poll)? {
            exact::Outcome::Step(set, values) => {
                _ = self.point.move_to(self.full, &set, &values, poll)?
            }
            exact::Outcome::Ray(ray) => {
                self.ray = report::checked_ray(self.full, &self.point.roots, ray)
            }
            exact::Outcome::Nothing => {}
        }
        let better = (before - self.point.objective) * self.patience > gain;
        self.patience = (if better { 0.25 } else { 2.0 } * self.patience).max(0.05);
        self.work = 0.0;
        if self.ray.is_some() { Break(Status::Unbounded) } else { Continue(()) }
    }
}

/// The monitor, with the state to report to it.
struct Watch<'a, 'm> {
    monitor: &'a mut Monitor<'m>,
    cap: usize,
    objective: f64,
    violation: f64,
}

impl Watch<'_, '_> {
    /// Asks leave for another iteration.
    fn tick(&mut self) -> ControlFlow<Status> {
        self.ask(self.cap)
    }

    /// Asks leave to go on with this one.
    fn poll(&mut self) -> ControlFlow<Status> {
        self.ask(usize::MAX).map_continue(|()| self.monitor.iterations -= 1)
    }

    fn ask(&mut self, cap: usize) -> ControlFlow<Status> {
        let residuals = Residuals { dual: self.violation, ..Residuals::default() };
        self.monitor.tick(cap, || (self.objective, residuals))
    }
}
