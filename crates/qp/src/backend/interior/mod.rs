//! A primal-dual interior-point method (Mehrotra 1992) with proximal regularisation (Pougkakiotis
//! and Gondzio 2021).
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
//! Eliminating ds and dλ ([`newton`]) leaves one quasi-definite system ([`kkt`](super::kkt)). It is factored once
//! an iteration, and solved for Mehrotra's predictor and corrector and Gondzio's correctors ([`step`]).
//!
//! [`convergence`] reads the residuals to tell when to finish the iterate by the [primal-dual active
//! set](PrimalDual), and when its steps may be a certificate instead ([`divergence`]).

mod convergence;
mod divergence;
mod initial;
mod iterate;
mod newton;
mod regularisation;
mod step;

use std::convert::Infallible;
use std::ops::ControlFlow::{self, Break, Continue};

use convergence::Convergence;
use iterate::{Iterate, Measures};
use regularisation::Regularisation;
use step::Stepper;

use super::active::primal_dual::PrimalDual;
use super::convexity::Shape;
use super::kkt::{Kkt, Systems};
use super::start::Origin;
use super::{Context, Method, Stop};
use crate::api::Settings;
use crate::cost;
use crate::error::Error;
use crate::linalg::largest;
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::optimality;
use crate::verify::{Point, Precision};

/// The usual number of iterations, with the start and the finish counted in.
const ITERATIONS: f64 = 15.0;
/// The share of those that it takes from the optimum of a similar problem.
pub(crate) const FROM_OPTIMUM: f64 = 0.6;
/// Several times what the hardest problems take. A stall ends a solve long before this.
const MAX_ITERATIONS: usize = 400;

/// The work of a solve whose KKT system costs `factoring` to factor.
pub(crate) fn estimate(constraints: f64, products: f64, factoring: f64) -> f64 {
    ITERATIONS * (factoring + iteration_cost(constraints, products))
}

/// The same if no constraint is an inequality. The start is then the answer, but for its refinement.
pub(crate) fn estimate_without_barrier(constraints: f64, products: f64, factoring: f64) -> f64 {
    2.0 * (factoring + iteration_cost(constraints, products))
}

/// The work of an iteration, beside its factorisation.
fn iteration_cost(constraints: f64, products: f64) -> f64 {
    30.0 * cost::CALL + 5.0 * products + 100.0 * cost::ELEMENT * constraints
}

#[derive(Default)]
pub(crate) struct InteriorPoint<T> {
    iterate: Iterate<T>,
    stepper: Stepper<T>,
    regularisation: Regularisation<T>,
    convergence: Convergence<T>,
    primal_dual: PrimalDual<T>,
    /// The iterate with the least error so far, and the sides that seemed active there.
    best: Point<T>,
    best_active: Vec<bool>,
}

impl<T: Scalar> Method<T> for InteriorPoint<T> {
    fn solve(&mut self, context: &mut Context<T>, systems: &mut Systems<T>) -> Result<Stop, Error> {
        let kkt = systems.get(context.caller())?;
        kkt.reserve_refinement();
        context.monitor.cap_iterations(MAX_ITERATIONS);
        let Break(stop) = self.run(context, kkt);
        kkt.restore_precision();
        if !(context.has_verdict() || stop == Stop::Ray || context.monitor.stopped().is_some()) {
            context.point.copy_from(&self.best);
            self.iterate.write_active_set(&self.best_active, context.point);
            let _ = context.offer(Precision::Working);
        }
        Ok(stop)
    }

    fn reserve(&mut self, problem: &Problem<T>, settings: &Settings) {
        self.iterate.reset(problem, super::scaling::Scaling::default().of(problem));
        self.stepper.reset(&self.iterate);
        self.primal_dual.reserve(problem, settings);
        self.best.reset(problem);
        self.best_active.reserve(2 * problem.lower.len());
    }
}

impl<T: Scalar> InteriorPoint<T> {
    fn run(&mut self, context: &mut Context<T>, kkt: &mut Kkt<T>) -> ControlFlow<Stop, Infallible> {
        let problem = context.problem;
        let work = iteration_cost(problem.lower.len() as f64, problem.product_cost());
        if !context.resumes {
            self.start(context, kkt)?;
        }
        let mut now = self.iterate.measure(problem);
        if !context.resumes {
            self.examine(context, kkt, &now)?;
        }
        loop {
            let lengths = match context.monitor.tick(work) {
                Continue(()) => self.step(context, kkt, &now)?,
                Break(stop) => match self.stop(context, stop)? {},
            };
            if self.convergence.needs_restart(lengths, &now) {
                self.iterate.restart(problem);
            }
            now = self.iterate.measure(problem);
            // A finish is part of the iteration, so the point that it offers is the one to report.
            let examined = self.examine(context, kkt, &now);
            context.monitor.report(|| (now.objective.as_f64(), now.unscaled.as_f64()));
            examined?;
        }
    }

    /// Finds the starting point, with more regularisation if it cannot be computed. Of the starts that it
    /// may be given, only an optimum of a similar problem is of use.
    fn start(&mut self, context: &mut Context<T>, kkt: &mut Kkt<T>) -> ControlFlow<Stop> {
        let problem = context.problem;
        self.iterate.reset(problem, context.scaling.of(problem));
        self.stepper.reset(&self.iterate);
        self.best.reset(problem);
        let is_singular =
            context.convexity.shape != Shape::Definite && problem.hessian.as_matrix().is_some();
        self.regularisation = Regularisation::new(self.iterate.data, kkt.is_direct(), is_singular);
        self.convergence = Convergence::new(context.criterion, self.iterate.data);
        if context.start.origin == Origin::LastSolve && context.write_start() {
            problem.hessian.write_w(&context.point.x, &mut context.point.w);
            context.complete_point();
            if self.iterate.initialise_from(problem, context.point) {
                return Continue(());
            }
        }
        while !self.iterate.initialise(context, kkt, &self.regularisation, self.stepper.scratch()) {
            context.monitor.poll()?;
            if !self.regularisation.raise() {
                return Break(Stop::Finished);
            }
        }
        kkt.exhausted = false;
        Continue(())
    }

    /// Offers whatever the residuals suggest: the iterate, its finish or a certificate.
    fn examine(
        &mut self,
        context: &mut Context<T>,
        kkt: &mut Kkt<T>,
        now: &Measures<T>,
    ) -> ControlFlow<Stop> {
        let signs = self.convergence.read(now, self.iterate.has_settled);
        if signs.is_best {
            self.iterate.write_point(&mut self.best);
            self.best_active.clone_from(&self.iterate.seems_active);
        }
        if now.objective - now.unscaled.gap > context.cutoff {
            self.write_iterate(context.point);
            context.offer_bound()?;
        }
        if signs.within_tolerance {
            self.offer_iterate(context, Precision::Working)?;
        }
        if signs.worth_finishing {
            self.finish(context, kkt)?;
        }
        self.answer_divergence(context, kkt, &signs)?;
        if signs.stalled { Break(Stop::Finished) } else { Continue(()) }
    }

    /// Takes a step, and returns its primal and dual lengths. If it cannot be computed accurately, the
    /// regularisation rises, and if that keeps happening, so does the precision of the factor. An
    /// iterate that lacks only its last digits is left to the driver's correction.
    fn step(
        &mut self,
        context: &mut Context<T>,
        kkt: &mut Kkt<T>,
        now: &Measures<T>,
    ) -> ControlFlow<Stop, [T; 2]> {
        self.regularisation.rebalance(&self.iterate, now);
        for attempt in 0.. {
            self.iterate.write_diagonal(kkt, &self.regularisation, &context.scaling.curvature);
            let found = self.stepper.find(context, kkt, &mut self.iterate, now, attempt);
            if let Some(stop) =
                context.monitor.poll().break_value().or(kkt.exhausted.then_some(Stop::Finished))
            {
                self.stop(context, stop)?;
            }
            if let Some(lengths) = found {
                self.iterate.advance(&self.stepper.direction, lengths);
                self.regularisation.adapt(&self.iterate, &self.stepper, now);
                return Continue(lengths);
            }
            let lacks_last_digits =
                now.at_precision || largest(now.relative.as_array()) <= optimality();
            let extended = self.regularisation.keeps_failing()
                && !(lacks_last_digits && context.has_correction)
                && kkt.extend_precision(context.caller());
            if !(extended || self.regularisation.raise()) {
                break;
            }
        }
        self.finish(context, kkt)?;
        self.offer_farkas(context, kkt, true)?;
        self.offer_ray(context)?;
        Break(Stop::Finished)
    }

    fn stop(&mut self, context: &mut Context<T>, stop: Stop) -> ControlFlow<Stop, Infallible> {
        self.offer_iterate(context, Precision::Working)?;
        Break(stop)
    }

    fn write_iterate(&self, point: &mut Point<T>) {
        self.iterate.write_point(point);
        self.iterate.write_active_set(&self.iterate.seems_active, point);
    }

    fn offer_iterate(
        &mut self,
        context: &mut Context<T>,
        precision: Precision,
    ) -> ControlFlow<Stop> {
        self.write_iterate(context.point);
        context.offer(precision).map_continue(drop)
    }

    /// Offers the minimiser on the iterate's active set, and then the iterate itself. If either passes
    /// short of working accuracy, the method goes on until the next finish.
    fn finish(&mut self, context: &mut Context<T>, kkt: &mut Kkt<T>) -> ControlFlow<Stop> {
        let precision =
            if context.has_user_tolerance() { Precision::Compensated } else { Precision::Working };
        let is_first = !context.has_verdict();
        self.write_iterate(context.point);
        // The balance ‖λ‖/‖x‖ tends to zero as the origin moves away. A step dx changes the gradient by
        // P·dx wherever the origin is, so the least curvature serves as a floor.
        let curvatures = context.scaling.curvature.iter().zip(&self.iterate.size);
        let least =
            curvatures.map(|(&p, &size)| p * size * size).filter(|&p| p > T::zero()).reduce(T::min);
        let balance = self.regularisation.balance.max(least.unwrap_or(T::zero()));
        kkt.set_scale(&self.iterate.size, balance);
        self.primal_dual.finish(context, kkt, precision)?;
        self.offer_iterate(context, precision)?;
        if is_first { Continue(()) } else { Break(Stop::Finished) }
    }
}
