//! The steps of the [dual method](super).

use std::ops::ControlFlow::{self, Continue};

use super::{pricing_cost, split_cost};
use crate::api::{Activity, Residuals};
use crate::backend::{Context, Stop, write_gradient};
use crate::linalg::triangle::{backward, forward, remove_column};
use crate::linalg::vector::{axpy, dot, panel_combine, panel_dots};
use crate::linalg::{self, Sums, larger, largest, simd};
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::{by_precision, negligible_margin};
use crate::verify::Point;

/// A normal whose part outside Q has less than this share of its squared length is dependent.
fn dependence<T: Scalar>() -> T {
    by_precision(1e-18, 1e-8)
}

/// Gram–Schmidt is repeated if it leaves less than this share of a normal's squared length.
const REPEAT_BELOW: f64 = 1e-2;

pub(super) struct Iterate<'a, T> {
    pub problem: &'a Problem<T>,
    pub l: &'a [T],
    pub stride: usize,
    pub active: &'a mut Vec<(usize, Activity)>,
    pub q: &'a mut Vec<T>,
    pub r: &'a mut Vec<T>,
    pub lambda: &'a mut [T],
    pub u: &'a mut [T],
    /// The two parts of the last normal that was split, and R⁻¹c.
    pub c: &'a mut [T],
    pub z: &'a mut [T],
    pub rates: &'a mut [T],
    /// x, then Ax.
    pub value: &'a mut [T],
    /// The reciprocal of each value's scale. A row's is zero until it is needed.
    pub inverse_size: &'a mut [T],
    /// The reciprocal of each variable's curvature.
    pub variance: &'a [T],
    /// The gradient at zero, q − Vd.
    pub slope: &'a [T],
}

impl<T: Scalar> Iterate<'_, T> {
    /// Returns whether it reached a point that violates nothing.
    #[inline(always)]
    pub fn run(&mut self, context: &mut Context<T>) -> ControlFlow<Stop, bool> {
        let (n, count) = (self.u.len() as f64, self.value.len() as f64);
        let pricing = pricing_cost(n, count, self.problem.a.product_cost());
        self.start(context);
        // Rounding alone could make it cycle.
        for _ in 0..20 + 4 * self.u.len() {
            let Some((k, side, mut violation)) = self.most_violated() else {
                return Continue(true);
            };
            let (sign, mut multiplier) = (side.sign::<T>(), T::zero());
            let is_shifted = context.convexity.factor().is_none();
            context.monitor.report(|| self.state(violation, is_shifted));
            // The objective at x is that of the dual, and only rises.
            if context.cutoff.is_finite()
                && !is_shifted
                && self.state(violation, false).0 > context.cutoff.as_f64()
            {
                self.write_point(context.point);
                context.offer_bound()?;
                context.point.reset(self.problem);
            }
            loop {
                context.monitor.tick(pricing + split_cost(n, self.active.len() as f64))?;
                let length = self.split(k);
                let (leaving, room) = self.first_to_vanish(sign);
                let step = room.min(violation / length);
                if !step.is_finite() {
                    return self.offer_conflict(context, k, sign).map_continue(|()| false);
                }
                let w = self.active.len();
                axpy(-sign * step, self.z, self.u);
                axpy(-sign * step, &self.rates[..w], self.lambda);
                (multiplier, violation) = (multiplier + sign * step, violation - step * length);
                if step < room {
                    self.add(k, side, length, multiplier);
                    break;
                }
                self.remove(leaving);
                context.monitor.report(|| {
                    simd!(self.write_x());
                    self.state(violation, is_shifted)
                });
            }
        }
        Continue(false)
    }

    /// Adds the equalities and the caller's guess, then drops what has the wrong sign.
    #[inline(always)]
    fn start(&mut self, context: &Context<T>) {
        let (problem, guess) = (self.problem, context.start.activity());
        let wanted =
            |k: usize| problem.admissible(k, guess.map_or(Activity::Inactive, |guess| guess[k]));
        // Until the first pricing, `value` marks the constraints that are active.
        for place in (0..self.active.len()).rev() {
            let k = self.active[place].0;
            (self.active[place].1, self.value[k]) = (wanted(k), T::one());
            if wanted(k) == Activity::Inactive {
                self.remove(place);
            }
        }
        for k in 0..self.value.len() {
            if wanted(k) != Activity::Inactive && self.value[k] == T::zero() {
                let length = self.split(k);
                if length > T::zero() {
                    self.add(k, wanted(k), length, T::zero());
                }
            }
        }
        loop {
            self.u.iter_mut().zip(self.slope).for_each(|(u, &q)| *u = -q);
            for (lambda, &(k, side)) in self.lambda.iter_mut().zip(&*self.active) {
                *lambda = problem.limit(k, side);
            }
            self.solve_subproblem();
            let mut signed = self.active.iter().zip(&*self.lambda);
            match signed.rposition(|(active, &lambda)| active.1.sign::<T>() * lambda < T::zero()) {
                Some(place) => self.remove(place),
                None => return,
            }
        }
    }

    /// Solves Px + Nλ = r and Nᵀx = s for the active normals N. It takes r in `u` and s in `lambda`,
    /// and leaves Lᵀx and λ there.
    #[inline(always)]
    fn solve_subproblem(&mut self) {
        let (stride, w) = (self.stride, self.active.len());
        let (lambda, c) = (&mut self.lambda[..w], &mut self.c[..w]);
        forward(self.l, stride, self.u);
        forward(self.r, stride, lambda);
        panel_dots(self.q, stride, self.u, c);
        lambda
            .iter_mut()
            .zip(c)
            .for_each(|(lambda, c)| (*lambda, *c) = (*c - *lambda, *lambda - *c));
        panel_combine(self.q, stride, &self.c[..w], self.u);
        backward(self.r, stride, lambda);
    }

    /// The same for the right side of [`Context::refine`].
    #[inline(always)]
    pub fn solve_in_order(&mut self, vector: &mut [T]) {
        let n = self.u.len();
        self.u.copy_from_slice(&vector[..n]);
        for (s, &(k, _)) in self.lambda.iter_mut().zip(&*self.active) {
            *s = if k < n { T::zero() } else { vector[k] };
        }
        self.solve_subproblem();
        vector.fill(T::zero());
        self.active.iter().zip(&*self.lambda).for_each(|(&(k, _), &lambda)| vector[k] = lambda);
        vector[..n].copy_from_slice(self.u);
        backward(self.l, self.stride, &mut vector[..n]);
    }

    /// Computes x and Ax. Returns the side that is furthest violated for its size, and by how much.
    #[inline(always)]
    fn most_violated(&mut self) -> Option<(usize, Activity, T)> {
        let (problem, n, count) = (self.problem, self.u.len(), self.value.len());
        self.write_x();
        let (x, rows) = self.value.split_at_mut(n);
        problem.a.write_product(x, rows);
        let extent = largest(x.iter().zip(&*self.inverse_size).map(|(&x, &inverse)| x * inverse));
        self.active.iter().for_each(|&(k, side)| self.value[k] = problem.limit(k, side));

        let (lower, upper) = (&problem.lower[..count], &problem.upper[..count]);
        let (mut worst, mut found) = (negligible_margin::<T>() * extent, None);
        for (k, (&value, inverse)) in self.value.iter().zip(&mut *self.inverse_size).enumerate() {
            let violation = larger(lower[k] - value, value - upper[k]);
            if violation > T::zero() {
                if *inverse == T::zero() {
                    let squares = problem.a.row(k - n).weighted_squares(self.variance);
                    *inverse = if squares.is_normal() { squares.sqrt().recip() } else { T::one() };
                }
                if violation * *inverse > worst {
                    (worst, found) = (violation * *inverse, Some((k, violation)));
                }
            }
        }
        let side = |k: usize| {
            Activity::of_multiplier(if self.value[k] < lower[k] { -T::one() } else { T::one() })
        };
        found.map(|(k, violation)| (k, side(k), violation))
    }

    /// Splits the normal of constraint `k`. Returns ‖z‖², or zero if the normal is dependent.
    #[inline(always)]
    fn split(&mut self, k: usize) -> T {
        let (stride, n, w) = (self.stride, self.u.len(), self.active.len());
        let (z, c, along) = (&mut *self.z, &mut self.c[..w], &mut self.rates[..w]);
        z.fill(T::zero());
        match k.checked_sub(n) {
            None => z[k] = T::one(),
            Some(i) => self.problem.a.row(i).update(z, |a, _| a),
        }
        forward(self.l, stride, z);
        let (whole, mut length) = (dot(z, z), T::zero());
        c.fill(T::zero());
        for _ in 0..2 {
            panel_dots(self.q, stride, z, along);
            c.iter_mut()
                .zip(&mut *along)
                .for_each(|(c, along)| (*c, *along) = (*c + *along, -*along));
            panel_combine(self.q, stride, along, z);
            length = dot(z, z);
            if length >= T::of(REPEAT_BELOW) * whole {
                break;
            }
        }
        if w < n && length > dependence::<T>() * whole {
            return length;
        }
        z.fill(T::zero());
        T::zero()
    }

    /// The place of the first λ to reach zero as a multiplier of this sign grows, and the growth.
    #[inline(always)]
    fn first_to_vanish(&mut self, sign: T) -> (usize, T) {
        let rates = &mut self.rates[..self.active.len()];
        rates.copy_from_slice(&self.c[..rates.len()]);
        backward(self.r, self.stride, rates);
        let mut first = (0, T::infinity());
        for (place, &(_, side)) in self.active.iter().enumerate() {
            let own = side.sign::<T>();
            let (left, rate) =
                (larger(T::zero(), own * self.lambda[place]), own * sign * rates[place]);
            if rate > T::zero() && left < first.1 * rate {
                first = (place, left / rate);
            }
        }
        first
    }

    /// Adds the constraint that has just been split.
    #[inline(always)]
    fn add(&mut self, k: usize, side: Activity, length: T, multiplier: T) {
        let (stride, w, root) = (self.stride, self.active.len(), length.sqrt());
        let (scale, used) = (root.recip(), self.q.len().max((w + 1) * stride));
        self.q.resize(used, T::zero());
        self.r.resize(used, T::zero());
        self.q[w * stride..].iter_mut().zip(&*self.z).for_each(|(q, &z)| *q = z * scale);
        (0..w).for_each(|row| self.r[row * stride + w] = self.c[row]);
        (self.r[w * stride + w], self.lambda[w]) = (root, multiplier);
        self.active.push((k, if self.problem.is_equality(k) { Activity::Both } else { side }));
    }

    fn remove(&mut self, place: usize) {
        let (stride, n, w) = (self.stride, self.u.len(), self.active.len());
        simd!(remove_column((self.q, stride, n), (self.r, stride, w), place));
        self.lambda.copy_within(place + 1..w, place);
        self.active.remove(place);
    }

    /// Offers the change of multipliers for constraint `k`, which has just been split.
    fn offer_conflict(&self, context: &mut Context<T>, k: usize, sign: T) -> ControlFlow<Stop> {
        *context.point.multiplier(k) = sign;
        for (&(k, _), &rate) in self.active.iter().zip(&*self.rates) {
            *context.point.multiplier(k) = -sign * rate;
        }
        let stop = context.offer_farkas();
        context.point.reset(self.problem);
        stop
    }

    /// x = L⁻ᵀu.
    #[inline(always)]
    fn write_x(&mut self) {
        let x = &mut self.value[..self.u.len()];
        x.copy_from_slice(self.u);
        backward(self.l, self.stride, x);
    }

    /// The objective at x, and the violation that is being removed. With no shift, xᵀPx = ‖u‖².
    fn state(&mut self, violation: T, is_shifted: bool) -> (f64, Residuals) {
        let (problem, x) = (self.problem, &self.value[..self.u.len()]);
        let quadratic = if is_shifted {
            self.z.fill(T::zero());
            problem.hessian.apply(x, &[], &mut Sums::Plain(self.z));
            linalg::dot(x, self.z)
        } else {
            linalg::dot(self.u, self.u) + linalg::dot(problem.target(), problem.target())
        };
        let objective = T::of(0.5) * quadratic + linalg::dot(self.slope, x) + problem.constant;
        (objective.as_f64(), Residuals { primal: violation.as_f64(), dual: 0.0, gap: f64::NAN })
    }

    /// One step of refinement in working precision, which makes the componentwise backward error as small
    /// as rounding (Skeel 1980). It reads only the active rows.
    #[inline(always)]
    pub fn refine_once(&mut self, point: &mut Point<T>) {
        let (problem, n) = (self.problem, self.u.len());
        write_gradient(problem, &point.x, &point.w, self.u);
        for (lambda, &(k, side)) in self.lambda.iter_mut().zip(&*self.active) {
            let value = if let Some(row) = k.checked_sub(n).map(|i| problem.a.row(i)) {
                row.add_to(*lambda, self.u);
                row.dot_with(&point.x)
            } else {
                self.u[k] += *lambda;
                point.x[k]
            };
            *lambda = value - problem.limit(k, side);
        }
        self.solve_subproblem();
        backward(self.l, self.stride, self.u);
        axpy(-T::one(), self.u, &mut point.x);
        for (&(k, side), &error) in self.active.iter().zip(&*self.lambda) {
            *point.multiplier(k) -= error;
            point.x.get_mut(k).into_iter().for_each(|x| *x = problem.limit(k, side));
        }
        problem.hessian.write_w(&point.x, &mut point.w);
    }

    pub fn write_point(&self, point: &mut Point<T>) {
        point.x.copy_from_slice(&self.value[..self.u.len()]);
        self.problem.hessian.write_w(&point.x, &mut point.w);
        for k in (0..self.value.len()).filter(|&k| self.problem.is_equality(k)) {
            *point.activity(k) = Activity::Both;
        }
        for (&(k, side), &lambda) in self.active.iter().zip(&*self.lambda) {
            (*point.activity(k), *point.multiplier(k)) = (side, lambda);
        }
    }
}
