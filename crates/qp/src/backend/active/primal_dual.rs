//! The primal-dual active-set method (Hintermüller, Ito and Kunisch 2002), also known as block
//! principal pivoting (Júdice and Pires 1994).
//!
//! Each step solves the KKT equations with the working set held at its limits, then adds every
//! constraint that is violated and drops every one whose multiplier has the wrong sign. That is
//! Newton's method on the complementarity conditions. It is very fast near the answer and has no
//! guarantee far from it, so it stops once the number of wrong constraints stops falling.
//!
//! This one loop is the warm start, the exact finish of the other methods, and the solve behind
//! derivatives. It runs on any form of the [KKT system](crate::backend::kkt). With a low-rank P it is
//! the finite Newton method for a linear SVM with the squared hinge (Keerthi and DeCoste 2005).
//!
//! The steps are proximal, so where the equations have many solutions they find one near the start.

use std::ops::ControlFlow::{self, Break, Continue};

use crate::api::{Activity, Criterion, KktForm, Residuals, Settings};
use crate::backend::convexity::Shape;
use crate::backend::kkt::{Kkt, Systems};
use crate::backend::scaling::write_natural_sizes;
use crate::backend::start::Origin;
use crate::backend::{Context, Forecast, Method, Stop};
use crate::cost;
use crate::error::Error;
use crate::linalg::vector::update_pairs;
use crate::linalg::{axpy, keep_first, larger, largest, largest_product, simd, zeroed};
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::{by_precision, negligible_margin};
use crate::verify::{Point, Precision};

/// A step counts as progress if it leaves at most this share of the fewest wrong constraints so far.
const PROGRESS: f64 = 0.9;
/// The steps in a row that may make no progress, as Júdice and Pires advise. Each step that halves
/// the wrong constraints allows one more, since the last few often take several steps to settle.
const PATIENCE: usize = 3;
/// A step adds constraints for at most this share of the remaining degrees of freedom, since a working
/// set that leaves none is likely to be dependent.
const SHARE_OF_FREEDOM: f64 = 0.8;
/// With conjugate gradients, δ is this share of the last step's relative violation.
const DAMPING: f64 = 0.3;

/// The largest barrier weight that a finish keeps. Each step of refinement leaves about this share of
/// the error.
const MOST_BARRIER: f64 = 1e-4;

/// Values for ρ and δ. The first is near √ε, where the proximal error and that of rounding are alike.
/// The second is for equations so ill-conditioned that the first converges too slowly, and the third
/// needs a factor in double-word arithmetic.
fn weights<T: Scalar>() -> [T; 3] {
    [by_precision(1e-9, 1e-5), by_precision(1e-14, 1e-6), by_precision(1e-20, 1e-9)]
}

/// Active rows with a larger relative error than this are inconsistent.
fn inconsistent<T: Scalar>() -> T {
    by_precision(1e-5, 1e-2)
}

/// The work of a solve whose whole KKT system costs `factoring` to factor in this `form`.
pub(crate) fn estimate(forecast: &Forecast, form: KktForm, mut factoring: f64) -> f64 {
    if form == KktForm::Dense {
        // Only the free variables and the active rows enter this form, and L is kept if only rows change.
        let &Forecast { free, active_rows: rows, .. } = forecast;
        let kept = forecast.share_of_rows * cost::cholesky(free);
        let border = cost::ELEMENT * rows * (8.0 * free + 200.0);
        factoring = factoring.min(cost::cholesky(free + rows) - kept) + border;
    }
    // Each step about halves the wrong constraints, and does better on very many. Rows take longer,
    // since they can be dependent.
    let steps = 1.0 + forecast.changes.log2().min(10.0) * (1.0 + forecast.share_of_rows);
    let set_up = 100.0 * cost::CALL + 3.0 * forecast.products;
    let step = step_cost(forecast.constraints, forecast.products);
    // The refinement at the end costs about one more step, with no factorisation.
    steps * (factoring + step) + step + if forecast.keeps_factor { 0.0 } else { set_up }
}

/// The work of a step, beside its factorisation.
fn step_cost(constraints: f64, products: f64) -> f64 {
    10.0 * cost::CALL + 2.0 * products + 30.0 * cost::ELEMENT * constraints
}

/// Whether a start with no inequality active is likely to be near enough. The method's theory covers
/// bounds under a definite P. In practice it needs curvature in every variable that an inequality
/// limits, a regular first system, and independent working sets, which many sparse inequalities rule out.
pub(crate) fn suits_cold_start<T: Scalar>(
    problem: &Problem<T>,
    forecast: &Forecast,
    is_staged: impl FnOnce() -> bool,
) -> bool {
    let (n, m) = problem.shape();
    let rows = (n..n + m).filter(|&k| is_limited(problem, k));
    let stays_independent =
        2 * rows.count() <= m || 3 * problem.a.count_nonzeros() >= n.saturating_mul(m);
    stays_independent
        && (forecast.shape == Shape::Definite
            || (forecast.most_free == forecast.variables
                && is_curved_where_limited(problem)
                && (m == 0 || is_staged())))
}

fn is_limited<T: Scalar>(problem: &Problem<T>, k: usize) -> bool {
    !(problem.is_equality(k) || problem.is_unbounded(k))
}

/// Whether P curves in every variable that an inequality limits. Otherwise dropping a constraint leaves a
/// singular system, unless the one that should take its place is added in the same step.
pub(crate) fn is_curved_where_limited<T: Scalar>(problem: &Problem<T>) -> bool {
    let (n, is_curved) = (problem.num_variables(), |j: usize| problem.hessian.is_curved(j));
    (0..problem.lower.len()).filter(|&k| is_limited(problem, k)).all(|k| match k.checked_sub(n) {
        None => is_curved(k),
        Some(i) => problem.a.row(i).entries().all(|(j, _)| is_curved(j)),
    })
}

/// Where the first working set comes from.
#[derive(Clone, Copy, PartialEq)]
enum Guess {
    Cold,
    Warm,
    /// Another method's iterate. After a step with no progress, that method's own iterations do better.
    Iterate,
}

#[derive(Default)]
pub(crate) struct PrimalDual<T> {
    /// The scale of each constraint's value, and whether that is P's own and is up to date.
    size: Vec<T>,
    has_natural_sizes: bool,
    /// Px + q + Aᵀy, then Ax, then Vᵀx.
    product: Vec<T>,
    step: Vec<T>,
    /// The interior point's last weights.
    barrier: Vec<T>,
    /// Each violated constraint, after the size of its violation.
    violated: Vec<(T, usize, Activity)>,
}

impl<T: Scalar> Method<T> for PrimalDual<T> {
    fn solve(&mut self, context: &mut Context<T>, systems: &mut Systems<T>) -> Result<Stop, Error> {
        let (problem, kkt) = (context.problem, systems.get(context.caller())?);
        let guess = if context.start.origin == Origin::Cold { Guess::Cold } else { Guess::Warm };
        if !context.write_start() {
            for k in 0..problem.lower.len() {
                *context.point.activity(k) = problem.admissible(k, Activity::Inactive);
            }
        }
        if context.convexity.shape == Shape::Definite {
            if !std::mem::replace(&mut self.has_natural_sizes, true) {
                write_natural_sizes(problem, &mut self.size);
            }
            kkt.set_scale(&self.size, T::one());
        } else {
            let scaling = context.scaling.of(problem);
            self.size.clone_from(&scaling.size);
            kkt.set_scale(&self.size, scaling.magnitudes(problem).balance());
        }
        let is_free = |side: &Activity| *side == Activity::Inactive;
        if let Some(l) = context.convexity.factor()
            && context.point.active_bounds.iter().all(is_free)
        {
            kkt.adopt_factor_of_p(l);
        }
        let stop = self.run(context, kkt, guess, Precision::Working).break_value();
        if !context.has_verdict() {
            let _ = context.offer(Precision::Working);
        }
        Ok(stop.unwrap_or(Stop::Finished))
    }

    fn note_new_matrices(&mut self) {
        self.has_natural_sizes = false;
    }

    fn reserve(&mut self, problem: &Problem<T>, _: &Settings) {
        self.reset(problem);
        self.size.reserve(problem.lower.len());
        self.barrier.reserve(problem.lower.len());
    }
}

impl<T: Scalar> PrimalDual<T> {
    /// Finishes the iterate in `context.point`, so that its active limits hold and its other
    /// multipliers vanish exactly. Where the optimum is not unique, the step is the shortest in the
    /// barrier's norm, so that small slacks and multipliers keep their signs (Mehrotra and Ye 1993).
    pub fn finish(
        &mut self,
        context: &mut Context<T>,
        kkt: &mut Kkt<T>,
        precision: Precision,
    ) -> ControlFlow<Stop> {
        self.size.clone_from(&context.scaling.of(context.problem).size);
        let weights = kkt.weights.diagonal.iter().zip(&kkt.weights.scale).take(self.size.len());
        self.barrier.clear();
        self.barrier
            .extend(weights.map(|(&weight, &scale)| weight.min(T::of(MOST_BARRIER) * scale)));
        self.run(context, kkt, Guess::Iterate, precision)
    }

    fn reset(&mut self, problem: &Problem<T>) {
        let order = problem.lower.len() + problem.hessian.rank();
        zeroed(&mut self.product, order);
        zeroed(&mut self.step, order);
        self.violated.clear();
        self.violated.reserve(problem.lower.len());
    }

    fn run(
        &mut self,
        context: &mut Context<T>,
        kkt: &mut Kkt<T>,
        guess: Guess,
        mut precision: Precision,
    ) -> ControlFlow<Stop> {
        let [usual, least] = [0, 1].map(|k| weights::<T>()[k + usize::from(kkt.is_extended())]);
        let (mut weight, mut damping) = (usual, T::zero());
        let mut patience = if guess == Guess::Iterate { 0 } else { PATIENCE };
        let (mut fewest, mut failures) = (usize::MAX, 0);
        // An error in Vᵀx reaches the gradient multiplied by V, so a factored P needs the last bits.
        precision = if context.point.w.is_empty() { precision } else { Precision::Compensated };
        self.reset(context.problem);
        self.multiply(context);
        while failures <= patience && !kkt.exhausted {
            if guess != Guess::Iterate {
                let problem = context.problem;
                context
                    .monitor
                    .tick(step_cost(problem.lower.len() as f64, problem.product_cost()))?;
            }
            let rho = if context.convexity.shape == Shape::Definite { T::zero() } else { weight };
            kkt.hold(context.point, [rho, weight.max(damping)]);
            if guess == Guess::Iterate && weight == usual {
                simd!(update_pairs(&self.barrier, &mut kkt.weights.diagonal, larger));
            }
            if !kkt.factor(context.caller()) {
                break;
            }
            self.newton_step(context, kkt);
            let (problem, point) = (context.problem, &*context.point);
            let reports = guess != Guess::Iterate && context.monitor.awaits_report();
            let state = reports.then(|| simd!(self.state(problem, point)));

            // The solution of inconsistent equations says nothing about the next working set.
            let error = if guess == Guess::Iterate { T::zero() } else { self.row_error(context) };
            if guess == Guess::Cold && kkt.is_direct() && !(error <= inconsistent()) {
                break;
            }
            let (mut wrong, violation) = self.exchange(context, weights::<T>()[0]);
            if !kkt.is_direct() && guess != Guess::Iterate {
                // Levenberg and Marquardt's damping, since the next working set may be dependent.
                damping = T::of(DAMPING) * violation.max(error);
            }
            if wrong == 0 {
                wrong = self.refine_and_offer(context, kkt, precision)?;
            } else if let Some(state) = state {
                context.monitor.report(|| state);
            }
            match wrong {
                0 if weight == least => break,
                // The working set is right, so it is the proximal steps that converge too slowly.
                0 => (weight, precision) = (least, Precision::Compensated),
                _ if wrong as f64 <= PROGRESS * fewest as f64 => {
                    patience += usize::from(
                        guess != Guess::Iterate && fewest != usize::MAX && 2 * wrong <= fewest,
                    );
                    (fewest, failures) = (wrong, 0);
                }
                // The answer has passed, and another working set would not make it more accurate.
                _ if context.has_verdict() => break,
                _ => failures += 1,
            }
        }
        kkt.exhausted = false;
        context.monitor.stopped().map_or(Continue(()), Break)
    }

    /// Solves the working set's equations in full and offers the result. If that does not end the solve,
    /// it updates the working set and returns the number of wrong constraints.
    fn refine_and_offer(
        &mut self,
        context: &mut Context<T>,
        kkt: &mut Kkt<T>,
        precision: Precision,
    ) -> ControlFlow<Stop, usize> {
        let (problem, settings) = (context.problem, context.settings);
        if let Criterion::Residuals { eps_abs, .. } = context.criterion {
            let (_, Residuals { primal, dual, .. }) = self.state(problem, context.point);
            if primal.max(dual) <= eps_abs {
                context.offer(Precision::Working)?;
            }
        }
        context.refine(precision, &mut self.step, |monitor, rhs| {
            kkt.solve((problem, settings, monitor), rhs)
        });
        // An offer moves x into its bounds and zeroes wrong multipliers, so the exchange comes first.
        let (n, found) = (problem.num_variables(), &*context.evaluation);
        (0..problem.num_rows()).for_each(|i| self.product[n + i] = found.beyond(i, T::zero()));
        let (wrong, _) = self.exchange(context, T::zero());
        context.point.zero_inactive_multipliers();
        context.offer(precision)?;
        self.multiply(context);
        Continue(wrong)
    }

    /// Computes the products and z.
    fn multiply(&mut self, context: &mut Context<T>) {
        let (problem, (n, m)) = (context.problem, context.problem.shape());
        let Point { x, y, z, w, active_bounds, .. } = &mut *context.point;
        let (gradient, rest) = self.product.split_at_mut(n);
        let (rows, lifted) = rest.split_at_mut(m);
        problem.multiply([x, y, w], [gradient, rows, lifted]);
        for j in 0..n {
            gradient[j] += problem.q[j];
            z[j] = if active_bounds[j] == Activity::Inactive { T::zero() } else { -gradient[j] };
        }
    }

    /// One Newton step on the working set's equations. The weight that holds a variable takes it to its
    /// bound, and the weight that releases a row takes its multiplier to zero.
    fn newton_step(&mut self, context: &mut Context<T>, kkt: &mut Kkt<T>) {
        let (problem, (n, m)) = (context.problem, context.problem.shape());
        let (point, product, step) = (&*context.point, &self.product, &mut self.step);
        let weight = &kkt.weights.diagonal;
        for (j, &side) in point.active_bounds.iter().enumerate() {
            step[j] = match side {
                Activity::Inactive => -product[j],
                _ => weight[j] * (problem.limit(j, side) - point.x[j]),
            };
        }
        for (k, &side) in (n..).zip(&point.active_rows) {
            step[k] = match side {
                Activity::Inactive => weight[k] * point.y[k - n],
                _ => problem.limit(k, side) - product[k],
            };
        }
        for (c, (&w, &d)) in point.w.iter().zip(problem.target()).enumerate() {
            step[n + m + c] = w + d - product[n + m + c];
        }
        kkt.solve(context.caller(), step);
        let Point { x, y, w, active_rows, active_bounds, .. } = &mut *context.point;
        for (j, &side) in active_bounds.iter().enumerate() {
            x[j] = if side == Activity::Inactive { x[j] + step[j] } else { problem.limit(j, side) };
        }
        for (i, &side) in active_rows.iter().enumerate() {
            y[i] = if side == Activity::Inactive { T::zero() } else { y[i] + step[n + i] };
        }
        axpy(T::one(), &step[n + m..], w);
        self.multiply(context);
    }

    /// Drops the constraints whose multiplier has the wrong sign and adds those that are violated, by
    /// more than rounding and this `share` of the largest of their kind. Returns how many were wrong,
    /// and the largest violation over the largest x.
    fn exchange(&mut self, context: &mut Context<T>, share: T) -> (usize, T) {
        let (problem, point, size) = (context.problem, &mut *context.point, &self.size);
        let (n, m) = problem.shape();
        let share = share.max(negligible_margin::<T>() * T::of(1e-2));
        let extent = self.extent(point);
        let multiplier = largest_product(&point.z, size).max(largest_product(&point.y, &size[n..]));
        let (primal, dual) = (share * extent, share * multiplier);
        let (mut dropped, mut held) = (0, 0);
        self.violated.clear();
        let Point { x, y, z, active_bounds, active_rows, .. } = point;
        let blocks =
            [(0, &x[..], &z[..], active_bounds), (n, &self.product[n..n + m], &y[..], active_rows)];
        for (first, values, multipliers, sides) in blocks {
            let len = sides.len();
            let [lower, upper, size] =
                [&problem.lower, &problem.upper, size].map(|all| &all[first..][..len]);
            let (values, multipliers) = (&values[..len], &multipliers[..len]);
            for (i, side) in sides.iter_mut().enumerate() {
                let (below, above) = (lower[i] - values[i], values[i] - upper[i]);
                let (is_active, violation) = (*side != Activity::Inactive, larger(below, above));
                let is_wrong = side.sign::<T>() * multipliers[i] * size[i] < -dual;
                *side = if is_wrong { Activity::Inactive } else { *side };
                (dropped, held) =
                    (dropped + usize::from(is_wrong), held + usize::from(is_active & !is_wrong));
                if !is_active & (violation > primal * size[i]) {
                    let side = if below > above { Activity::Lower } else { Activity::Upper };
                    self.violated.push((violation / size[i], first + i, side));
                }
            }
        }
        let wrong = dropped + self.violated.len();
        let violation = largest(self.violated.iter().map(|entry| entry.0));
        let most = (SHARE_OF_FREEDOM * n.saturating_sub(held) as f64).ceil() as usize;
        if m > 0 && most > 0 {
            keep_first(&mut self.violated, most, |a, b| b.0.as_f64().total_cmp(&a.0.as_f64()));
        }
        self.violated.iter().for_each(|&(_, k, side)| *point.activity(k) = side);
        (wrong, (violation / extent).min(T::one()))
    }

    /// The largest entry of x, in its scale.
    fn extent(&self, point: &Point<T>) -> T {
        simd!(largest(point.x.iter().zip(&self.size).map(|(&x, &size)| x / size)))
    }

    /// The largest error in an active row, over the largest x.
    fn row_error(&self, context: &Context<T>) -> T {
        let (problem, point) = (context.problem, &*context.point);
        let rows = (point.x.len()..).zip(&point.active_rows);
        let error = largest(
            rows.filter(|(_, side)| **side != Activity::Inactive)
                .map(|(k, &side)| (self.product[k] - problem.limit(k, side)) / self.size[k]),
        );
        if error == T::zero() { error } else { error / self.extent(point) }
    }

    /// The objective, the largest violation, and the largest error of a free variable's equation or of
    /// a multiplier's sign.
    #[inline(always)]
    fn state(&self, problem: &Problem<T>, point: &Point<T>) -> (f64, Residuals) {
        let ((gradient, rows), zero) = (self.product.split_at(point.x.len()), T::zero());
        let values = point.x.iter().chain(rows).zip(problem.lower.iter().zip(&problem.upper));
        let primal =
            largest(values.map(|(&v, (&lower, &upper))| (lower - v).max(v - upper).max(zero)));
        let sides = point.active_bounds.iter().chain(&point.active_rows);
        let signs = sides.zip(point.z.iter().chain(&point.y));
        let dual =
            largest(signs.map(|(side, &multiplier)| (side.sign::<T>() * multiplier).min(zero)))
                .max(largest(gradient.iter().zip(&point.z).map(|(&g, &z)| g + z)));
        let objective =
            problem.objective_from_gradient([&point.x, &point.y, &point.w], gradient, rows);
        (objective.as_f64(), Residuals { primal, dual, gap: T::nan() }.as_f64())
    }
}
