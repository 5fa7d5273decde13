//! A primal-dual interior-point method with proximal regularisation.
//!
//! Bounds and rows are treated alike: each is a constraint with a value v, which is xⱼ or aᵢᵀx.
//! Each finite limit of an inequality is a *side*, with a sign σ (−1 below, +1 above), a slack s and
//! a multiplier λ. The method follows the central path
//!
//! ```text
//! Px + q + Aᵀy + z = 0,    σ(v − limit) + s = 0,    sλ = μ,    v = limit for an equality,
//! ```
//!
//! to μ = 0, where each inequality's entry of y or z is Σσλ over its sides.
//!
//! Newton's equations are those of the problem with ½ρ‖dx‖² added to the primal and ½δ‖dλ‖² taken
//! from the dual. Both terms are centred on the iterate, so they change the step and not the answer,
//! and with them the equations can be solved whatever the ranks of P and A ([`regularisation`]).
//! Eliminating ds and dλ ([`newton`]) leaves one quasi-definite system ([`kkt`]). It is factored once
//! an iteration, and solved for Mehrotra's predictor and corrector and Gondzio's correctors ([`step`]).
//!
//! [`watch`] reads the residuals to tell when to [`polish`] the iterate on its active set, and when
//! to look for a certificate instead.

mod initial;
mod iterate;
mod newton;
mod polish;
mod regularisation;
mod step;
mod watch;

use std::convert::Infallible;
use std::ops::ControlFlow::{self, Break, Continue};

use iterate::{Iterate, Measures};
use regularisation::Regularisation;
use step::Stepper;
use watch::Watch;

use crate::api::{Criterion, Status};
use crate::backend::context::Task;
use crate::backend::kkt::Kkt;
use crate::error::Error;
use crate::scalar::Scalar;
use crate::verify::Precision;

/// Several times what the hardest problems take. A stall ends a solve long before this.
const MAX_ITERATIONS: usize = 400;

/// What is kept between solves: the analysis of the KKT matrix, and all memory.
#[derive(Default)]
pub(crate) struct InteriorPoint<T> {
    kkt: Option<Kkt<T>>,
    stale: bool,
    iterate: Iterate<T>,
    stepper: Stepper<T>,
}

impl<T: Scalar> InteriorPoint<T> {
    pub fn note_new_matrices(&mut self) {
        self.stale = true;
    }

    pub fn solve(&mut self, task: &mut Task<T>) -> Result<Status, Error> {
        let problem = task.problem;
        let stale = std::mem::take(&mut self.stale);
        self.kkt.take_if(|kkt| stale && !kkt.reload(problem));
        let kkt = match &mut self.kkt {
            Some(kkt) => kkt,
            none => none.insert(Kkt::new(problem, task.settings)?),
        };
        let units = task.verifier.units.of(problem);
        self.iterate.reset(problem, units);
        self.stepper.reset(&self.iterate);
        let regularisation = Regularisation::new(self.iterate.data);
        let Self { iterate, stepper, .. } = self;
        let Break(status) = Method { task, kkt, iterate, stepper, regularisation }.run();
        Ok(status)
    }
}

struct Method<'r, 'a, 'c, T> {
    task: &'r mut Task<'a, 'c, T>,
    kkt: &'r mut Kkt<T>,
    iterate: &'r mut Iterate<T>,
    stepper: &'r mut Stepper<T>,
    regularisation: Regularisation<T>,
}

impl<T: Scalar> Method<'_, '_, '_, T> {
    fn run(&mut self) -> ControlFlow<Status, Infallible> {
        let problem = self.task.problem;
        let cap = self.task.monitor.cap(MAX_ITERATIONS);
        let mut watch = Watch::new(self.task.criterion, self.iterate.data);
        self.try_guess()?;
        self.start()?;
        loop {
            let now = self.iterate.measure(problem);
            let signs = watch.read(&now);
            if signs.within_tolerance {
                self.offer_iterate(Precision::Working)?;
            }
            if signs.worth_polishing {
                self.finish()?;
            }
            if signs.multipliers_diverge {
                self.seek_conflict(signs.stuck)?;
            }
            if signs.variables_diverge {
                self.seek_ray(signs.stuck)?;
            }
            if signs.stalled {
                return Break(Status::Inaccurate);
            }
            let state = || (now.objective.as_f64(), now.unscaled.as_f64());
            if let Break(status) = self.task.monitor.tick(cap, state) {
                self.offer_iterate(Precision::Working)?;
                return Break(status);
            }

            let lengths = self.step(&now)?;
            if watch.is_crawling(lengths, &now) {
                self.iterate.back_away(problem);
            }
        }
    }

    /// A point near the boundary is a poor start for the iteration, so a warm start is used only as
    /// a guess at the active set, which polishing may be able to mend.
    fn try_guess(&mut self) -> ControlFlow<Status> {
        if !self.task.start.write_point(self.task.problem, self.task.point) {
            return Continue(());
        }
        self.kkt.set_scale(&self.iterate.size, self.regularisation.balance);
        let step = self.stepper.scratch();
        polish::polish(self.task, self.kkt, step, &self.regularisation, Precision::Working)
    }

    fn start(&mut self) -> ControlFlow<Status> {
        while !self.iterate.initialise(
            self.task,
            self.kkt,
            &self.regularisation,
            self.stepper.scratch(),
        ) {
            if !self.regularisation.raise() {
                return Break(Status::Inaccurate);
            }
        }
        Continue(())
    }

    /// Takes a step, with more regularisation if it cannot be computed accurately, and returns its
    /// primal and dual lengths.
    fn step(&mut self, now: &Measures<T>) -> ControlFlow<Status, [T; 2]> {
        self.regularisation.rebalance(self.iterate);
        for attempt in 0.. {
            self.iterate.write_diagonal(self.kkt, &self.regularisation);
            let found = self.stepper.find(self.task, self.kkt, self.iterate, now, attempt);
            if let Some(lengths) = found {
                self.iterate.advance(&self.stepper.direction, lengths);
                self.regularisation.adapt(self.iterate, self.stepper, now);
                return Continue(lengths);
            }
            if !self.regularisation.raise() {
                break;
            }
        }
        self.finish()?;
        self.seek_conflict(true)?;
        self.seek_ray(true)?;
        Break(Status::Inaccurate)
    }

    fn offer_iterate(&mut self, precision: Precision) -> ControlFlow<Status> {
        self.iterate.write_point(self.task.point, self.regularisation.balance);
        if self.task.offer(precision).passed() { Break(Status::Optimal) } else { Continue(()) }
    }

    /// Offers the polished iterate, and failing that the iterate itself. By default the caller is
    /// owed an exact active set, so an iterate that passes unpolished is held back for one more try.
    fn finish(&mut self) -> ControlFlow<Status> {
        let literal = matches!(self.task.criterion, Criterion::Residuals { .. });
        let precision = if literal { Precision::Doubled } else { Precision::Working };
        let first_try = !self.task.has_optimum();
        self.iterate.write_point(self.task.point, self.regularisation.balance);
        let step = self.stepper.scratch();
        polish::polish(self.task, self.kkt, step, &self.regularisation, precision)?;
        match self.offer_iterate(precision) {
            Break(_) if !literal && first_try => self.task.keep(),
            outcome => outcome?,
        }
        Continue(())
    }

    /// On an infeasible problem the steps in y tend to a conflict. If the method is `stuck` and they
    /// have not become one, an auxiliary problem decides.
    fn seek_conflict(&mut self, stuck: bool) -> ControlFlow<Status> {
        if self.task.has_optimum() {
            return Continue(());
        }
        let (n, m) = self.task.problem.shape();
        self.task.point.y.copy_from_slice(&self.stepper.direction.solution[n..n + m]);
        self.task.offer_conflict()?;
        polish::balance_conflict(self.task, self.kkt, self.stepper.scratch());
        self.task.offer_conflict()?;
        if stuck { self.task.seek_conflict() } else { Continue(()) }
    }

    /// On an unbounded problem the steps in x tend to a ray, likewise.
    fn seek_ray(&mut self, stuck: bool) -> ControlFlow<Status> {
        if self.task.has_optimum() {
            return Continue(());
        }
        let n = self.task.problem.num_variables();
        self.task.point.x.copy_from_slice(&self.stepper.direction.solution[..n]);
        self.task.offer_ray()?;
        if stuck { self.task.seek_ray() } else { Continue(()) }
    }
}
