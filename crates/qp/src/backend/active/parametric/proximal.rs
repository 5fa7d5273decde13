//! The proximal point method (Rockafellar 1976), which makes a singular P definite without changing
//! the answer.
//!
//! The term ½Σε(x − centre)² is added, and the centre is moved to each minimiser in turn; at a fixed
//! point the term has no effect. Convergence is slow along directions where P curves less than ε, and
//! then ε is reduced. A step along which P does not curve at all may be a ray.

use std::ops::ControlFlow;

use super::subproblem::Subproblem;
use crate::api::Activity;
use crate::backend::convexity::Shape;
use crate::backend::scaling::write_natural_sizes;
use crate::backend::{Context, Stop};
use crate::linalg::{Sums, axpy, dot, largest, simd, zeroed};
use crate::problem::hessian::Hessian;
use crate::scalar::Scalar;
use crate::tolerance::by_precision;

/// Convergence is slow if P curves less than this many times the proximal term along a step.
const SLOW: f64 = 3.0;
/// The share of its diagonal that is added to a P that is not convex.
const AGAINST_SADDLES: f64 = 1e-3;

/// The usual and the least ε, as shares of the diagonal of P, that keep H definite in spite of
/// rounding. A factored P is only ever applied through V, so it can have about their squares.
fn shares<T: Scalar>(hessian: &Hessian<T>) -> [T; 2] {
    match hessian.factor() {
        Some(_) => [by_precision(1e-18, 1e-8), by_precision(1e-24, 1e-10)],
        None => [by_precision(1e-8, 1e-3), by_precision(1e-13, 1e-5)],
    }
}

/// Against the linear cost, ε lets one step go this many times the likely size of x.
fn reach<T: Scalar>() -> T {
    by_precision(1e5, 1e2)
}

/// Beyond this many times its likely size, x may be moving along a ray.
fn far<T: Scalar>() -> T {
    by_precision(1e2, 1e1)
}

/// The factor on ε when convergence is slow.
fn reduction<T: Scalar>() -> T {
    by_precision(1e-3, 1e-2)
}

impl<T: Scalar> Subproblem<T> {
    /// Chooses the scales and the proximal weights.
    pub fn choose_metric(&mut self, context: &mut Context<T>) {
        let (problem, (n, m)) = (context.problem, context.problem.shape());
        self.weight.clear();
        self.size.clear();
        self.size.reserve(n + m);
        if context.convexity.shape == Shape::Definite {
            write_natural_sizes(problem, &mut self.size);
        } else {
            let scaling = context.scaling.of(problem);
            let data = scaling.magnitudes(problem);
            self.size.extend_from_slice(&scaling.size);
            self.far = far::<T>() * data.primal;
            let relative = match context.convexity.shape {
                Shape::NotConvex { .. } => T::of(AGAINST_SADDLES),
                _ => shares::<T>(&problem.hessian)[0].max(T::of(2.0) * context.convexity.shift),
            };
            let flat = data.dual / (reach::<T>() * data.primal);
            let sloped = problem.q.iter().any(|&q| q != T::zero());
            self.weight.extend(scaling.curvature.iter().zip(&scaling.size).map(
                |(&curvature, &size)| {
                    let floor = if sloped || curvature == T::zero() {
                        flat / (size * size)
                    } else {
                        T::zero()
                    };
                    floor.max(relative * curvature.abs())
                },
            ));
        }
        zeroed(&mut self.centre, self.weight.len());
        self.inverse_size.clear();
        simd!(self.inverse_size.extend(self.size.iter().map(|size| size.recip())));
    }

    /// Moves the centre to x. Returns whether convergence is slow.
    pub fn recentre(&mut self, context: &mut Context<T>) -> ControlFlow<Stop, bool> {
        let (problem, n) = (context.problem, self.centre.len());
        let extent = self.extent();
        let (moves, lifted) = self.step.split_at_mut(self.value.len());
        let (d, row_moves) = moves.split_at_mut(n);
        (0..n).for_each(|j| d[j] = self.value[j] - self.centre[j]);
        let slope: T = (0..n).map(|j| self.weight[j] * d[j] * d[j]).sum();
        // dᵀPd = dᵀHd + ‖Vᵀd‖², in which nothing cancels between H and V.
        let image = &mut context.point.x;
        [&mut image[..], lifted].into_iter().for_each(|sums| sums.fill(T::zero()));
        problem.hessian.apply(d, &[], &mut Sums::Plain(image));
        problem.hessian.lift(d, &mut Sums::Plain(lifted));
        let curvature = dot(d, image) + dot(lifted, lifted);
        if curvature < slope {
            problem.a.times(d, row_moves);
            context.point.x.copy_from_slice(d);
            context.offer_ray()?;
            let is_far =
                extent.max(largest((0..n).map(|j| d[j] * self.inverse_size[j]))) > self.far;
            if is_far && context.record.may_be_unbounded {
                return ControlFlow::Break(Stop::SuspectsUnbounded);
            }
        }
        self.centre.copy_from_slice(&self.value[..n]);
        if curvature < slope {
            // An exact line search, as far as the first limit, saves many such steps.
            let mut length = slope / curvature.max(T::zero());
            for (k, &change) in moves.iter().enumerate() {
                if self.activity[k] == Activity::Inactive && change != T::zero() {
                    let limit = problem.limit(k, Activity::of_multiplier(change));
                    length = length.min((limit - self.value[k]) / change);
                }
            }
            if length.is_finite() && length > T::one() {
                axpy(length, &moves[..n], &mut self.centre);
            }
        }
        ControlFlow::Continue(curvature < T::of(SLOW) * slope)
    }

    /// Lowers the weights, as far as rounding lets H stay definite.
    pub fn reduce_weight(&mut self, context: &mut Context<T>) {
        let least =
            shares::<T>(&context.problem.hessian)[1].max(T::of(2.0) * context.convexity.shift);
        let curvature = &context.scaling.of(context.problem).curvature;
        for (weight, &curvature) in self.weight.iter_mut().zip(curvature) {
            *weight = (*weight * reduction::<T>()).max(least * curvature);
        }
    }
}
