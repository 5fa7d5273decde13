//! A dense active-set method (Nocedal and Wright 2006, section 16.5).
//!
//! A working set is a list of constraints that are treated as equalities. The minimiser subject to
//! them, and its multipliers, solve one linear system in the free variables ([`subproblem`]). The
//! working set is optimal if no other limit is violated and no multiplier has the wrong sign
//! ([`pricing`]).
//!
//! 1. A quick method goes first and usually finishes: [`goldfarb_idnani`] for a small problem, or
//!    else, if P is definite, [`block_pivoting`], which changes many constraints at once.
//! 2. From any working set, the [`parametric`] method reaches the optimal one by single changes, each
//!    of which is an update of the factorisation ([`updated`]).
//! 3. If P is singular, step 2 is the inner loop of the [`proximal`] point method.

mod block_pivoting;
mod goldfarb_idnani;
mod parametric;
mod pricing;
mod proximal;
mod recovery;
mod subproblem;
mod updated;

use std::convert::Infallible;
use std::ops::ControlFlow::{self, Break, Continue};

use block_pivoting::BlockPivoting;
use goldfarb_idnani::GoldfarbIdnani;
use parametric::Parametric;
use pricing::Pricing;
use recovery::History;
use subproblem::Subproblem;
use updated::Updated;

use crate::api::Backend;
use crate::api::{Activity, Settings};
use crate::backend::convexity::Shape;
use crate::backend::start::Origin;
use crate::backend::{Context, Method, Stop};
use crate::error::Error;
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::FAR_LIMIT;
use crate::verify::Precision;

/// Up to this many variables, the factor has room for all of them from the start.
const FULL_CAPACITY: usize = 2048;

/// The dual method takes up to this many variables, or up to the second count if most constraints
/// are rows. A active bound costs it as much as a row does, and costs the other methods nothing.
const DUAL_SIZES: [usize; 2] = [24, 100];

#[derive(Default)]
pub(crate) struct ActiveSet<T> {
    subproblem: Subproblem<T>,
    factor: Updated<T>,
    block: BlockPivoting<T>,
    dual: GoldfarbIdnani<T>,
    pricing: Pricing<T>,
    path: Vec<T>,
    excused: Vec<usize>,
    /// Whether `factor` belongs to the working set in `subproblem`.
    factored: bool,
    /// Whether P and A are as they were in the last solve.
    same_matrices: bool,
    cap: usize,
    /// The numbers that the system has granted.
    claimed: f64,
}

impl<T: Scalar> Method<T> for ActiveSet<T> {
    fn solve(&mut self, context: &mut Context<T>) -> Result<Stop, Error> {
        self.claim_memory(context.problem, context.settings)?;
        self.cap = context.monitor.cap(1000 + 30 * context.problem.lower.len());
        let handed_over = match self.try_dual(context) {
            Break(stop) => return Ok(stop),
            Continue(handed_over) => handed_over,
        };
        let Break(stop) = self.run(context, handed_over);
        if stop != Stop::Finished {
            self.subproblem.write_point(context.point);
            let _ = context.offer(Precision::Working);
        }
        self.same_matrices = true;
        self.factored &= stop == Stop::Finished && context.has_verdict();
        Ok(stop)
    }

    fn note_new_matrices(&mut self) {
        (self.factored, self.same_matrices) = (false, false);
        self.dual.forget();
    }

    fn reserve(&mut self, problem: &Problem<T>, settings: &Settings) {
        if self.claim_memory(problem, settings).is_err() {
            return;
        }
        let (n, m) = problem.shape();
        if n <= FULL_CAPACITY || problem.hessian.as_matrix().is_some_and(|p| p.as_dense().is_some())
        {
            self.factor.reset(problem, n);
            self.block.reserve(n, m);
        }
        self.path.reserve(2 * (n + m));
        self.excused.reserve(2 * (n + m));
        self.subproblem.reserve(problem);
        self.pricing.reset(problem, &self.subproblem);
        if suits_dual((n, m)) {
            self.dual.reserve((n, m));
        }
    }
}

impl<T: Scalar> ActiveSet<T> {
    fn claim_memory(&mut self, problem: &Problem<T>, settings: &Settings) -> Result<(), Error> {
        let (n, m) = problem.shape();
        let free = match problem.hessian.as_low_rank() {
            Some((diagonal, v)) => {
                let unbounded =
                    |j: usize| problem.lower[j].is_infinite() && problem.upper[j].is_infinite();
                n.min(
                    m + v.ncols()
                        + (0..n).filter(|&j| diagonal[j] != T::zero() || unbounded(j)).count(),
                )
            }
            None => n,
        };
        let entries = 2.0 * (free as f64).powi(2) + 3.0 * free as f64 * m.min(free) as f64;
        settings.check_memory::<T>(Backend::ActiveSet, entries)?;
        if entries > self.claimed {
            settings.claim_memory::<T>(Backend::ActiveSet, entries)?;
            self.claimed = entries;
        }
        Ok(())
    }

    /// Runs the dual method if it suits. Returns whether it left a working set to go on from.
    fn try_dual(&mut self, context: &mut Context<T>) -> ControlFlow<Stop, bool> {
        let (problem, convexity) = (context.problem, context.convexity);
        if !suits_dual(problem.shape()) {
            return Continue(false);
        }
        let singular =
            convexity.shape == Shape::Semidefinite && context.start.origin == Origin::Cold;
        let l = match (convexity.factor(), problem.hessian.as_matrix()) {
            (Some(l), _) => l,
            (None, Some(p))
                if singular
                    && goldfarb_idnani::factor_shifted(p, &problem.q, &mut self.block.l) =>
            {
                &self.block.l
            }
            _ => return Continue(false),
        };
        self.factored = false;
        self.dual.solve(context, l, self.cap)?;
        Continue(!singular)
    }

    /// The proximal point method. Each round finds the optimal working set and offers its minimiser. A
    /// definite problem has no proximal term, and needs more rounds only to mend rounding errors.
    fn run(
        &mut self,
        context: &mut Context<T>,
        handed_over: bool,
    ) -> ControlFlow<Stop, Infallible> {
        let (problem, mut history) = (context.problem, History::default());
        self.start(context, handed_over)?;
        loop {
            let Self { subproblem, factor, pricing, path, excused, cap, .. } = self;
            let changes = Parametric {
                context,
                subproblem,
                factor,
                pricing,
                current: path,
                excused,
                cap: *cap,
                hash: 0,
            }
            .follow()?;
            let check = self.offer(context, &history)?;
            history.record(&check, changes > 0, problem.num_variables());
            self.recover(context, &mut history, &check)?;
            context
                .monitor
                .tick(self.cap, || (check.objective.as_f64(), check.residuals.as_f64()))?;

            if !self.subproblem.weight.is_empty()
                && self.subproblem.recentre(context)?
                && (changes == 0 || history.is_idling())
            {
                self.reduce_proximal_weight(context, &mut history)?;
            }
            self.subproblem.refresh(problem);
            self.subproblem.correct(problem, &mut self.factor);
            self.subproblem.correct(problem, &mut self.factor);
        }
    }

    /// Leaves a factored working set at its minimiser, unless block pivoting has solved the problem.
    fn start(&mut self, context: &mut Context<T>, handed_over: bool) -> ControlFlow<Stop> {
        let (problem, n) = (context.problem, context.problem.num_variables());
        let resumed = self.same_matrices && context.start.origin == Origin::LastSolve;
        self.factored &= resumed && !self.factor.is_worn(n);
        if !self.factored {
            self.subproblem.reset(problem);
            self.subproblem.choose_metric(context);
            self.guess(context, handed_over);
        }
        self.pricing.reset(problem, &self.subproblem);
        self.conform(problem);
        let (x, centre) =
            (&self.subproblem.value[..self.subproblem.centre.len()], &mut self.subproblem.centre);
        centre.copy_from_slice(x);

        let blocked = problem
            .hessian
            .as_matrix()
            .filter(|_| self.subproblem.weight.is_empty() && !handed_over);
        if resumed || blocked.is_none() {
            self.settle(context)?;
            // A few changes are cheaper as updates than as a new factorisation.
            if blocked.is_none() || self.pricing.price(problem, &self.subproblem) <= 8 + n / 8 {
                return Continue(());
            }
        }
        self.factored = false;
        if let Some(p) = blocked
            && self.block.pivot(context, p, &mut self.subproblem, &mut self.pricing, self.cap)?
        {
            self.subproblem.write_point(context.point);
            context.offer(Precision::Working)?;
        }
        self.settle(context)
    }

    fn settle(&mut self, context: &mut Context<T>) -> ControlFlow<Stop> {
        if !self.factored {
            self.build(context)?;
        }
        self.subproblem.refresh(context.problem);
        self.subproblem.minimise(context.problem, &mut self.factor);
        Continue(())
    }

    /// Takes what the dual method left, or else the caller's start. Without either, a singular
    /// problem starts with its variables at their bounds, where most of them will end, and a
    /// definite one with all of them free.
    fn guess(&mut self, context: &mut Context<T>, handed_over: bool) {
        let (problem, n) = (context.problem, context.problem.num_variables());
        if handed_over {
            self.subproblem.activity[..n].copy_from_slice(&context.point.active_bounds);
            self.subproblem.activity[n..].copy_from_slice(&context.point.active_rows);
        } else if let Some(activity) = context.start.activity() {
            self.subproblem.activity.copy_from_slice(activity);
            context.write_start();
            self.subproblem.value[..n].copy_from_slice(&context.point.x);
        } else if context.convexity.shape != Shape::Definite
            || problem.hessian.as_matrix().is_none()
        {
            for (j, activity) in self.subproblem.activity[..n].iter_mut().enumerate() {
                let (below, above) = (problem.lower[j].abs(), problem.upper[j].abs());
                if below.min(above) < T::of(FAR_LIMIT) {
                    *activity = if below <= above { Activity::Lower } else { Activity::Upper };
                }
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
        self.factor.build(context, &self.subproblem.weight, free, &mut self.block.l)?;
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
        self.factored = true;
        Continue(())
    }
}

fn suits_dual((n, m): (usize, usize)) -> bool {
    n <= DUAL_SIZES[usize::from(2 * m >= n)]
}
