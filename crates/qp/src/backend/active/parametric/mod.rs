//! The parametric active-set method inside the proximal point method, which solves any convex problem.
//!
//! From any working set, the [`homotopy`] reaches the optimal one by single changes. [`pricing`] finds
//! the next change, which is an update of the factorisation ([`updated`]) and one Newton step to the new
//! minimiser ([`subproblem`]). If P is singular, that is one round of the [`proximal`] point method.

mod history;
mod homotopy;
mod pricing;
mod proximal;
mod subproblem;
mod updated;

use std::convert::Infallible;
use std::ops::ControlFlow::{self, Break, Continue};

use history::History;
use homotopy::Homotopy;
use pricing::Pricing;
use subproblem::Subproblem;
use updated::Updated;

use crate::api::{Activity, Backend, KktForm, Settings};
use crate::backend::convexity::Shape;
use crate::backend::kkt::Systems;
use crate::backend::{Context, Forecast, Method, Stop};
use crate::cost;
use crate::error::Error;
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::verify::Precision;

/// Up to this many variables, the factor has room for all of them from the start.
const FULL_CAPACITY: usize = 2048;

/// The work of one change of the working set.
fn change_cost(free: f64, constraints: f64, products: f64) -> f64 {
    let updating = 6.0 * cost::dense_product(free * free);
    5.0 * cost::CALL + updating + products + 25.0 * cost::ELEMENT * constraints
}

/// The work of factoring a working set afresh.
fn build_cost(free: f64, rows: f64) -> f64 {
    2.0 * cost::cholesky(free) + 3.0 * rows * cost::dense_product(free * free)
}

pub(crate) fn estimate(forecast: &Forecast) -> f64 {
    let &Forecast { free, constraints, products, changes, active_rows, .. } = forecast;
    // A step's product with P reads only the free columns.
    let rows = 2.0 * forecast.row_product;
    let products = rows + (products - rows) * free / forecast.variables.max(1.0);
    let is_kept = forecast.keeps_factor && forecast.is_warm;
    let set_up = 30.0 * cost::CALL + build_cost(free, (active_rows - changes).max(0.0));
    let rounds = if forecast.shape == Shape::Definite { 1.0 } else { 6.0 };
    let steps = forecast.single_steps() + rounds;
    steps * change_cost(free, constraints, products) + if is_kept { 0.0 } else { set_up }
}

#[derive(Default)]
pub(crate) struct Parametric<T> {
    subproblem: Subproblem<T>,
    factor: Updated<T>,
    pricing: Pricing<T>,
    history: History<T>,
    path: Vec<T>,
    ignored: Vec<usize>,
    /// Whether `factor` belongs to the working set in `subproblem`.
    factored: bool,
    /// The entries whose memory has been claimed.
    claimed: f64,
}

impl<T: Scalar> Method<T> for Parametric<T> {
    fn solve(&mut self, context: &mut Context<T>, _: &mut Systems<T>) -> Result<Stop, Error> {
        self.claim_memory(context.problem, context.settings)?;
        context.monitor.describe(|attempt| attempt.form = Some(KktForm::Updated));
        context.monitor.cap_iterations(super::most_changes(context.problem.lower.len()));
        let Break(stop) = self.run(context);
        if !matches!(stop, Stop::Finished | Stop::Ray) {
            self.subproblem.write_point(context.point);
            let _ = context.offer(Precision::Working);
        }
        self.factored &= context.has_verdict() || stop.can_resume();
        Ok(stop)
    }

    fn note_new_matrices(&mut self) {
        self.factored = false;
    }

    fn reserve(&mut self, problem: &Problem<T>, settings: &Settings) {
        if self.claim_memory(problem, settings).is_err() {
            return;
        }
        let (n, m) = problem.shape();
        if n <= FULL_CAPACITY || problem.hessian.as_matrix().is_some_and(|p| p.as_dense().is_some())
        {
            self.factor.reserve(problem);
        }
        self.path.reserve(2 * (n + m));
        self.ignored.reserve(2 * (n + m));
        self.subproblem.reserve(problem);
        self.pricing.reset(problem, &self.subproblem);
    }
}

impl<T: Scalar> Parametric<T> {
    fn claim_memory(&mut self, problem: &Problem<T>, settings: &Settings) -> Result<(), Error> {
        let (free, m) = (problem.most_free() as f64, problem.num_rows() as f64);
        let entries = 2.0 * free * free + m.min(free).powi(2);
        settings.check_memory::<T>(Backend::ActiveSet, entries)?;
        if entries > self.claimed {
            settings.claim_memory::<T>(Backend::ActiveSet, entries)?;
            self.claimed = entries;
        }
        Ok(())
    }

    /// The proximal point method. Each round finds the optimal working set and offers its minimiser. A
    /// definite problem has no proximal term, and needs more rounds only to remove rounding errors.
    fn run(&mut self, context: &mut Context<T>) -> ControlFlow<Stop, Infallible> {
        let problem = context.problem;
        if !(context.resumes && self.factored) {
            self.start(context)?;
        }
        loop {
            self.subproblem.refresh(problem);
            self.subproblem.minimise(problem, &mut self.factor);
            if !self.history.is_new() {
                self.subproblem.correct(problem, &mut self.factor);
            }
            let Self { subproblem, factor, pricing, path, ignored, .. } = self;
            let changes =
                Homotopy { context, subproblem, factor, pricing, current: path, ignored, hash: 0 }
                    .follow()?;
            let check = self.offer(context)?;
            self.history.record(&check, changes > 0, problem.num_variables());
            self.answer_idle_rounds(context, &check)?;
            context.monitor.tick(3.0 * self.factor.change_cost(problem))?;

            if !self.subproblem.weight.is_empty()
                && self.subproblem.recentre(context)?
                && (changes == 0 || self.history.is_idling())
            {
                self.reduce_proximal_weight(context)?;
            }
        }
    }

    /// Factors the first working set. The last solve's factor is kept if the start is its solution.
    fn start(&mut self, context: &mut Context<T>) -> ControlFlow<Stop> {
        let (problem, n) = (context.problem, context.problem.num_variables());
        self.history = History::default();
        self.factored &= context.follows_own_solution() && !self.factor.is_worn(n);
        if !self.factored {
            self.subproblem.reset(problem);
            self.subproblem.choose_metric(context);
            self.guess(context);
        }
        self.pricing.reset(problem, &self.subproblem);
        self.conform(problem);
        let Subproblem { value, centre, .. } = &mut self.subproblem;
        centre.iter_mut().zip(value).for_each(|(centre, x)| *centre = *x);
        if self.factored { Continue(()) } else { self.build(context) }
    }

    /// Takes the start. Without one, a singular problem starts with its variables at their bounds,
    /// where most of them will end, and a definite one with all of them free.
    fn guess(&mut self, context: &mut Context<T>) {
        let (problem, n) = (context.problem, context.problem.num_variables());
        if let Some(activity) = context.start.activity() {
            self.subproblem.activity.copy_from_slice(activity);
            context.write_start();
            self.subproblem.value[..n].copy_from_slice(&context.point.x);
        } else if context.convexity.shape != Shape::Definite
            || problem.hessian.as_matrix().is_none()
        {
            for (j, activity) in self.subproblem.activity[..n].iter_mut().enumerate() {
                *activity = problem.resting_side(j);
            }
        }
    }

    /// Fits the working set to the limits, which may have changed since it was chosen.
    fn conform(&mut self, problem: &Problem<T>) {
        for k in 0..problem.lower.len() {
            let active = self.subproblem.activity[k];
            let side = match active {
                Activity::Inactive if self.factored || !problem.is_equality(k) => continue,
                _ if problem.is_equality(k) => Activity::Both,
                Activity::Both if self.subproblem.multiplier(k) > T::zero() => Activity::Upper,
                Activity::Both => Activity::Lower,
                side => side,
            };
            self.subproblem.activity[k] =
                if problem.limit(k, side).is_finite() { side } else { Activity::Inactive };
            if self.factored && self.subproblem.activity[k] == Activity::Inactive {
                self.factor.remove(problem, &self.subproblem.weight, k);
            }
        }
    }

    /// Factors the working set afresh, equalities first, and drops the rows that are dependent.
    fn build(&mut self, context: &mut Context<T>) -> ControlFlow<Stop> {
        let (problem, (n, m)) = (context.problem, context.problem.shape());
        let activity = &mut self.subproblem.activity;
        let free = (0..n).filter(|&j| activity[j] == Activity::Inactive);
        self.factor.reset(problem, n.min(FULL_CAPACITY.max(2 * free.clone().count())));
        self.factor.build(context, &self.subproblem.weight, free)?;
        for equalities in [true, false] {
            for k in n..n + m {
                if activity[k] == Activity::Inactive || problem.is_equality(k) != equalities {
                    continue;
                }
                context.monitor.poll()?;
                if self.factor.project(problem, k) {
                    self.factor.add(n, k);
                } else {
                    activity[k] = Activity::Inactive;
                }
            }
        }
        context.monitor.work +=
            build_cost(self.factor.free().len() as f64, self.factor.rows().len() as f64);
        self.factored = true;
        Continue(())
    }
}
