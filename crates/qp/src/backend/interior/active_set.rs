//! The primal-dual active-set method (Hintermüller, Ito and Kunisch 2002), on the interior point's
//! own linear algebra.
//!
//! Each step solves the KKT equations with a guessed set of constraints held at their limits, then
//! adds those that are violated and drops those whose multiplier has the wrong sign. That is Newton's
//! method on the complementarity conditions: very fast near the answer, and with no promise far from
//! it. So it finishes an interior point, it goes first from a warm start, and it goes first from a
//! cold one if every inequality has curvature behind it. It gives up once it stops gaining.
//!
//! The steps are proximal, so where the equations have many solutions they find one near the start.

use std::ops::ControlFlow::{self, Continue};

use crate::api::{Activity, Criterion, Residuals};
use crate::backend::kkt::Kkt;
use crate::backend::start::Origin;
use crate::backend::{Context, Stop};
use crate::linalg::{axpy, dot, largest, largest_product, zeroed};
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::{by_precision, negligible_margin, overwhelming};
use crate::verify::{Point, Precision};

/// A guess from an interior point that a few corrections do not mend is better left to more
/// iterations.
const MAX_GUESSES: usize = 4;
/// From any other start, steps go on while the count of wrong constraints keeps under a line that
/// begins this many times above the first count, and falls by this factor a step.
const HEADROOM: f64 = 4.0;
const DECAY: f64 = 0.75;
/// With conjugate gradients, δ is this share of the last step's relative violation.
const DAMPING: f64 = 0.3;

/// Values for ρ and δ. The first is near √ε, where the proximal error and that of rounding are alike.
/// The second is for equations so ill-conditioned that the first converges too slowly, and the third
/// needs a factor in double-word arithmetic.
fn weights<T: Scalar>() -> [T; 3] {
    [by_precision(1e-9, 1e-5), by_precision(1e-14, 1e-6), by_precision(1e-20, 1e-9)]
}

#[derive(Default)]
pub(super) struct PrimalDual<T> {
    /// Px + q + Aᵀy, then Ax, then Vᵀx.
    product: Vec<T>,
    step: Vec<T>,
}

/// Whether a cold start, with no inequality active, is likely to be near enough. The method's theory
/// covers bounds under a definite P. In practice it also holds through a chain of dynamics, if P
/// curves along every variable that an inequality limits, and few of the rows are inequalities.
pub(super) fn suits_cold_start<T: Scalar>(
    problem: &Problem<T>,
    curvature: &[T],
    definite_or_staged: bool,
) -> bool {
    let (n, m) = problem.shape();
    let is_limited = |&k: &usize| {
        !problem.is_equality(k) && (problem.lower[k].is_finite() || problem.upper[k].is_finite())
    };
    let rows = (n..n + m).filter(is_limited);
    (m == 0 || (definite_or_staged && 2 * rows.clone().count() <= m))
        && (0..n).filter(is_limited).all(|j| curvature[j] > T::zero())
        && rows.flat_map(|k| problem.a.row(k - n).entries()).all(|(j, _)| curvature[j] > T::zero())
}

impl<T: Scalar> PrimalDual<T> {
    pub fn reset(&mut self, dim: usize) {
        zeroed(&mut self.product, dim);
        zeroed(&mut self.step, dim);
    }

    /// Runs from the point and the guess in `context.point`.
    pub fn run(
        &mut self,
        context: &mut Context<T>,
        kkt: &mut Kkt<T>,
        cap: usize,
    ) -> ControlFlow<Stop> {
        let (mut line, mut progress) = (f64::INFINITY, self.evaluate(context));
        let [rho, least_delta] = [weights::<T>()[0]; 2];
        let mut delta = least_delta;
        while set_weights(context, kkt, [rho, delta]) {
            context.monitor.tick(cap, || progress)?;
            self.take_step(context, kkt);
            progress = self.evaluate(context);
            let error = self.row_error(context);
            // A cold guess whose equations have no accurate solution says nothing about the next.
            if context.start.origin == Origin::Cold
                && kkt.is_direct()
                && !(error <= by_precision(1e-5, 1e-2))
            {
                break;
            }
            let (mut wrong, violation) = self.update_guess(context, rho);
            if !kkt.is_direct() {
                // Levenberg and Marquardt's damping, since the next guess's rows may be dependent.
                delta = least_delta.max(T::of(DAMPING) * violation.max(error));
            }
            if wrong == 0 {
                if let Criterion::Residuals { eps_abs, .. } = context.criterion()
                    && progress.1.primal.max(progress.1.dual) <= eps_abs
                {
                    context.offer(Precision::Working)?;
                }
                wrong = self.settle(context, kkt, Precision::Working)?;
            }
            line = DECAY * line.min(HEADROOM * (wrong + 2) as f64);
            if wrong == 0 || wrong as f64 > line || kkt.exhausted {
                break;
            }
        }
        Continue(())
    }

    /// Finishes the interior point in `context.point`, so that its active bounds hold and its other
    /// multipliers vanish exactly.
    pub fn polish(
        &mut self,
        context: &mut Context<T>,
        kkt: &mut Kkt<T>,
        mut precision: Precision,
    ) -> ControlFlow<Stop> {
        let [usual, least] = [0, 1].map(|k| weights::<T>()[k + usize::from(kkt.is_extended())]);
        let (mut previous, mut current) = (usize::MAX, usual);
        for _ in 0..MAX_GUESSES {
            if !set_weights(context, kkt, [current; 2]) {
                break;
            }
            let wrong = self.settle(context, kkt, precision)?;

            if wrong > previous || (wrong == 0 && current == least) {
                break;
            }
            if wrong == 0 {
                // The guess is right, so what converges too slowly is the proximal steps.
                (current, precision) = (least, Precision::Compensated);
            }
            previous = if wrong == 0 { previous } else { wrong };
        }
        Continue(())
    }

    /// Solves the guess's equations in full and offers the result. Failing that, it updates the
    /// guess and returns the number of changes.
    fn settle(
        &mut self,
        context: &mut Context<T>,
        kkt: &mut Kkt<T>,
        precision: Precision,
    ) -> ControlFlow<Stop, usize> {
        let (problem, settings) = (context.problem, context.settings);
        context.refine(precision, &mut self.step, |monitor, rhs| {
            kkt.solve((problem, settings, monitor), rhs)
        });
        // An offer moves x into its bounds and zeroes wrong multipliers, so the guess comes first.
        let (n, found) = (problem.num_variables(), &*context.evaluation);
        (0..problem.num_rows()).for_each(|i| self.product[n + i] = found.beyond(i, T::zero()));
        let (wrong, _) = self.update_guess(context, T::zero());
        context.offer(precision)?;
        if wrong > 0 {
            self.evaluate(context);
        }
        Continue(wrong)
    }

    /// Computes the products and z. Returns the objective and the residuals of the guess's equations.
    fn evaluate(&mut self, context: &mut Context<T>) -> (f64, Residuals) {
        let (problem, (n, m)) = (context.problem, context.problem.shape());
        let Point { x, y, z, w, active_rows, active_bounds } = &mut *context.point;
        let (gradient, rest) = self.product.split_at_mut(n);
        let (rows, lifted) = rest.split_at_mut(m);
        problem.multiply([x, y, w], [gradient, rows, lifted]);
        let quadratic = dot(x, gradient) - dot(y, rows) - dot(w, problem.target());
        axpy(T::one(), &problem.q, gradient);
        for j in 0..n {
            z[j] = if active_bounds[j] == Activity::Inactive { T::zero() } else { -gradient[j] };
        }
        let active =
            active_rows.iter().enumerate().filter(|(_, side)| **side != Activity::Inactive);
        let primal = largest(active.map(|(i, &side)| rows[i] - problem.limit(n + i, side)));
        let dual = largest(gradient.iter().zip(&*z).map(|(&g, &z)| g + z));
        let objective = T::of(0.5) * quadratic + dot(x, &problem.q) + problem.constant;
        (objective.as_f64(), Residuals { primal, dual, gap: T::zero() }.as_f64())
    }

    /// The largest error in an active row, over the largest x.
    fn row_error(&self, context: &mut Context<T>) -> T {
        let (problem, point, n) =
            (context.problem, &*context.point, context.problem.num_variables());
        let size = &context.scaling.of(problem).size;
        let active = (n..).zip(&point.active_rows).filter(|(_, side)| **side != Activity::Inactive);
        let error =
            largest(active.map(|(k, &side)| (self.product[k] - problem.limit(k, side)) / size[k]));
        let extent = largest(point.x.iter().zip(size).map(|(&x, &size)| x / size));
        if error == T::zero() { error } else { error / extent }
    }

    /// One Newton step. An overwhelming weight takes a newly active variable to its bound, and a
    /// newly inactive row's multiplier to zero.
    fn take_step(&mut self, context: &mut Context<T>, kkt: &mut Kkt<T>) {
        let (problem, (n, m), weight) =
            (context.problem, context.problem.shape(), &kkt.weights.diagonal);
        let (point, product, step) = (&*context.point, &self.product, &mut self.step);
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
    }

    /// Adds the limits that are violated and drops those whose multiplier has the wrong sign, by
    /// more than rounding and this `share` of the largest of their kind. Returns how many changed, and
    /// the largest violation over the largest x.
    fn update_guess(&self, context: &mut Context<T>, share: T) -> (usize, T) {
        let (problem, point, n) =
            (context.problem, &mut *context.point, context.problem.num_variables());
        let size = &context.scaling.of(problem).size;
        let share = share.max(negligible_margin::<T>() * T::of(1e-2));
        let extent = largest(point.x.iter().zip(size).map(|(&x, &size)| x / size));
        let primal = share * extent;
        let dual =
            share * largest_product(&point.z, size).max(largest_product(&point.y, &size[n..]));
        let (mut changed, mut violation) = (0, T::zero());
        for (k, &size) in size.iter().enumerate() {
            let (value, side) =
                (if k < n { point.x[k] } else { self.product[k] }, *point.activity(k));
            *point.activity(k) = match side {
                Activity::Inactive if problem.lower[k] - value > primal * size => Activity::Lower,
                Activity::Inactive if value - problem.upper[k] > primal * size => Activity::Upper,
                _ if side.sign::<T>() * *point.multiplier(k) * size < -dual => Activity::Inactive,
                _ => continue,
            };
            changed += 1;
            violation =
                violation.max((problem.lower[k] - value).max(value - problem.upper[k]) / size);
        }
        (changed, (violation / extent).min(T::one()))
    }
}

/// Factors the equations of the guess in `context.point`.
fn set_weights<T: Scalar>(
    context: &mut Context<T>,
    kkt: &mut Kkt<T>,
    [rho, delta]: [T; 2],
) -> bool {
    let (point, weights) = (&*context.point, &mut kkt.weights);
    let bounds = point
        .active_bounds
        .iter()
        .map(|&side| if side == Activity::Inactive { rho } else { overwhelming() });
    let rows = point
        .active_rows
        .iter()
        .map(|&side| if side == Activity::Inactive { overwhelming() } else { delta });
    for (k, weight) in bounds.chain(rows).enumerate() {
        weights.diagonal[k] = weight * weights.scale[k];
    }
    kkt.factor(context.caller())
}
