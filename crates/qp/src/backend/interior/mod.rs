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
//! Eliminating ds and dλ ([`newton`]) leaves one quasi-definite system ([`kkt`]). It is factored once
//! an iteration, and solved for Mehrotra's predictor and corrector and Gondzio's correctors ([`step`]).
//!
//! [`convergence`] reads the residuals to tell when to finish the iterate on its [`active_set`], and
//! when [`recovery`] should look for a certificate instead.

mod active_set;
mod convergence;
mod initial;
mod iterate;
mod newton;
mod recovery;
mod regularisation;
mod step;

use std::convert::Infallible;
use std::ops::ControlFlow::{self, Break, Continue};

use active_set::PrimalDual;
use convergence::Convergence;
use iterate::Iterate;
use regularisation::Regularisation;
use step::Stepper;

use super::convexity::Shape;
use super::kkt::{self, Choice, Kkt};
use super::{Context, Method, Stop};
use crate::api::Activity;
use crate::error::Error;
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::verify::{Point, Precision};

/// Several times what the hardest problems take. A stall ends a solve long before this.
const MAX_ITERATIONS: usize = 400;
/// The conjugate gradients allowed on one system while a factorisation can still take over.
const GRADIENTS_BEFORE_FALLBACK: usize = 3_000;
/// Those allowed when none can, in all and for each unknown. In exact arithmetic one each would do.
const MOST_GRADIENTS: usize = 100_000;
const GRADIENTS_PER_UNKNOWN: usize = 50;
/// The systems in one iteration: the predictor, the corrector and a refinement.
const SYSTEMS: f64 = 3.0;

/// What is kept between solves: the analysis of the KKT matrix, and all memory.
#[derive(Default)]
pub(crate) struct InteriorPoint<T> {
    /// Whether Newton's equations are solved by conjugate gradients.
    iterative: bool,
    choice: Option<Choice<T>>,
    kkt: Option<Kkt<T>>,
    stale: bool,
    iterate: Iterate<T>,
    stepper: Stepper<T>,
    primal_dual: PrimalDual<T>,
    best: Point<T>,
}

impl<T: Scalar> InteriorPoint<T> {
    pub fn iterative() -> Self {
        Self { iterative: true, ..Self::default() }
    }

    fn reload(&mut self, problem: &Problem<T>) {
        if std::mem::take(&mut self.stale) {
            self.choice = None;
            self.kkt.take_if(|kkt| !kkt.reload(problem));
        }
    }
}

impl<T: Scalar> Method<T> for InteriorPoint<T> {
    fn solve(&mut self, context: &mut Context<T>) -> Result<Stop, Error> {
        let (problem, settings) = (context.problem, context.settings);
        self.reload(problem);
        let kkt = match &mut self.kkt {
            Some(kkt) => kkt,
            none => {
                let most = match context.fallback_cost {
                    Some(products) => GRADIENTS_BEFORE_FALLBACK.min((products / SYSTEMS) as usize),
                    None => MOST_GRADIENTS.min(GRADIENTS_PER_UNKNOWN * problem.lower.len()),
                };
                let choice = match self.choice.take() {
                    None if self.iterative => Choice::iterative(problem, most),
                    choice => choice.unwrap_or_else(|| Choice::direct(problem)),
                };
                if let Break(stop) = context.monitor.poll() {
                    return Ok(stop);
                }
                none.insert(Kkt::new(choice, problem, settings)?)
            }
        };
        let is_singular =
            context.convexity.shape != Shape::Definite && problem.hessian.as_matrix().is_some();
        let regularisation = Regularisation::new(
            context.scaling.of(problem).magnitudes(problem),
            kkt.is_direct(),
            is_singular,
        );
        let Self { iterate, stepper, primal_dual, best, .. } = self;
        best.reset(problem);
        let Break(stop) =
            Run { context, kkt, iterate, stepper, primal_dual, best, regularisation }.run();
        if !context.has_verdict() && context.monitor.stopped().is_none() {
            context.point.copy_from(best);
            let _ = context.offer(Precision::Working);
        }
        kkt.restore_precision();
        Ok(stop)
    }

    fn note_new_matrices(&mut self) {
        self.stale = true;
    }

    fn reserve(&mut self, problem: &Problem<T>, _: &crate::api::Settings) {
        self.iterate.reset(problem, super::scaling::Scaling::default().of(problem));
        self.stepper.reset(&self.iterate);
        self.best.reset(problem);
    }

    fn cost_in_products(&mut self, problem: &Problem<T>) -> f64 {
        self.reload(problem);
        let cost = match &self.kkt {
            Some(kkt) => kkt.cost,
            None => self.choice.get_or_insert_with(|| Choice::direct(problem)).cost,
        };
        cost / kkt::product_cost(problem)
    }
}

struct Run<'r, 'a, 'c, T> {
    context: &'r mut Context<'a, 'c, T>,
    kkt: &'r mut Kkt<T>,
    iterate: &'r mut Iterate<T>,
    stepper: &'r mut Stepper<T>,
    primal_dual: &'r mut PrimalDual<T>,
    /// The iterate with the least error so far.
    best: &'r mut Point<T>,
    regularisation: Regularisation<T>,
}

impl<T: Scalar> Run<'_, '_, '_, T> {
    fn run(&mut self) -> ControlFlow<Stop, Infallible> {
        let (problem, cap) = (self.context.problem, self.context.monitor.cap(MAX_ITERATIONS));
        self.try_active_set(cap)?;
        self.start()?;
        let mut convergence = Convergence::new(self.context.criterion(), self.iterate.data);
        loop {
            let now = self.iterate.measure(problem);
            let signs = convergence.read(&now);
            if signs.is_best {
                self.iterate.write_point(self.best, self.regularisation.balance);
            }
            if signs.within_tolerance {
                self.offer_iterate(Precision::Working)?;
            }
            if signs.worth_polishing {
                self.finish()?;
            }
            self.answer_divergence(&signs)?;
            let state = || (now.objective.as_f64(), now.unscaled.as_f64());
            let leave = self.context.monitor.tick(cap, state);
            self.stop_unless(leave)?;

            let lengths = self.step(&now)?;
            if convergence.is_crawling(lengths, &now) {
                self.iterate.back_away(problem);
            }
        }
    }

    /// A point near the boundary is a poor start for the iteration, so a warm start is used only as
    /// a guess at the active set.
    fn try_active_set(&mut self, cap: usize) -> ControlFlow<Stop> {
        let (problem, context) = (self.context.problem, &mut *self.context);
        let scaling = context.scaling.of(problem);
        self.primal_dual.reset(self.kkt.weights.scale.len());
        self.kkt.set_scale(&scaling.size, self.regularisation.balance);
        self.kkt.exhausted = false;
        if !context.write_start() {
            let benign = context.convexity.shape == Shape::Definite || self.kkt.staged;
            if !active_set::suits_cold_start(problem, &context.scaling.curvature, benign) {
                return Continue(());
            }
            (0..problem.lower.len()).for_each(|k| {
                *context.point.activity(k) = problem.admissible(k, Activity::Inactive)
            });
        }
        if let Break(stop) = self.primal_dual.run(context, self.kkt, cap) {
            if !context.has_verdict() {
                context.offer(Precision::Working)?;
            }
            return Break(stop);
        }
        self.kkt.exhausted = false;
        Continue(())
    }

    fn offer_iterate(&mut self, precision: Precision) -> ControlFlow<Stop> {
        self.iterate.write_point(self.context.point, self.regularisation.balance);
        self.context.offer(precision).map_continue(drop)
    }

    /// Offers the polished iterate, and failing that the iterate itself. One that passes short of
    /// working accuracy is held back for one more try.
    fn finish(&mut self) -> ControlFlow<Stop> {
        // An error in Vᵀx reaches the gradient multiplied by V, so a factored P needs the last bits too.
        let last_bits = self.context.has_user_tolerance() || !self.context.point.w.is_empty();
        let precision = if last_bits { Precision::Compensated } else { Precision::Working };
        let first_try = !self.context.has_verdict();
        self.iterate.write_point(self.context.point, self.regularisation.balance);
        self.primal_dual.polish(self.context, self.kkt, precision)?;
        self.kkt.exhausted = false;
        self.offer_iterate(precision)?;
        if first_try { Continue(()) } else { Break(Stop::Finished) }
    }
}
