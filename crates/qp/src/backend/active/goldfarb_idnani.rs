//! The dual active-set method of Goldfarb and Idnani (1983), for a small problem.
//!
//! With P = LLᵀ and u = Lᵀx, the problem is to find the feasible point nearest to u₀ = −L⁻¹q, where
//! a constraint with the normal a has the normal L⁻¹a. Let the active normals be the columns of QR.
//! Then u = u₀ − QRλ, and every λ has the right sign throughout.
//!
//! A violated constraint's normal splits as Qc + z, with z orthogonal to Q. Raising its multiplier
//! by t while lowering λ by tR⁻¹c moves u by −tz, which keeps the active constraints at their limits.
//! Either the violation vanishes, and the constraint is added, or first some λ does, and its
//! constraint is dropped.
//!
//! A singular P is shifted a little to make it definite. That seldom changes the optimal working set,
//! and refinement against the true P then removes the shift from x.
//!
//! Q has only as many columns as there are active constraints, and nothing is set up beyond L. That
//! is what a solve of microseconds needs. Whatever is hard is left to the parametric method.

use std::ops::ControlFlow::{self, Break, Continue};

use crate::api::{Activity, Residuals};
use crate::backend::convexity::Shape;
use crate::backend::{Context, Stop};
use crate::linalg::dense::{cholesky, stride_for};
use crate::linalg::matrix::Matrix;
use crate::linalg::triangle::{backward, forward, remove_column};
use crate::linalg::vector::{axpy, dot, panel_combine, panel_dots};
use crate::linalg::{Budget, larger, largest, make_room, simd, zeroed};
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::{by_precision, negligible_margin};
use crate::verify::Point;
use crate::verify::Precision;

/// A normal whose part outside Q has less than this share of its squared length is dependent.
fn dependence<T: Scalar>() -> T {
    by_precision(1e-18, 1e-8)
}

/// The shift of a singular P, as a share of its diagonal. Near √ε, the error that it causes and the
/// error that it lets rounding cause are equal.
fn shift<T: Scalar>() -> T {
    by_precision(1e-8, 1e-3)
}

/// Writes the Cholesky factor of a singular P plus its shift to `l`. Returns whether there is one.
pub(super) fn factor_shifted<T: Scalar>(p: &Matrix<T>, q: &[T], l: &mut Vec<T>) -> bool {
    let (n, stride) = (q.len(), stride_for(q.len()));
    make_room(l, n * stride);
    (0..n).for_each(|j| p.row(j).write_to(&mut l[j * stride..][..n]));
    // A variable without curvature borrows its scale. A poor guess only costs this attempt.
    let most = largest((0..n).map(|j| l[j * stride + j]));
    let borrowed = if most > T::zero() { most } else { largest(q.iter().copied()) };
    for diagonal in l.iter_mut().step_by(stride + 1).take(n) {
        *diagonal += shift::<T>() * if *diagonal > T::zero() { *diagonal } else { borrowed };
    }
    cholesky(l, n, stride, Budget::sequential()).is_ok()
}

/// Gram–Schmidt is repeated if it leaves less than this share of a normal's squared length.
const REPEAT_BELOW: f64 = 1e-2;
/// Each change to Q adds a little rounding error, so it is rebuilt after this many.
const MAX_AGE: usize = 1000;

#[derive(Default)]
pub(super) struct GoldfarbIdnani<T> {
    active: Vec<(usize, Activity)>,
    /// Q by columns, then R by rows.
    factors: Vec<T>,
    /// The vectors of [`Iterate`], end to end.
    vectors: Vec<T>,
    age: usize,
}

struct Iterate<'a, T> {
    problem: &'a Problem<T>,
    l: &'a [T],
    stride: usize,
    active: &'a mut Vec<(usize, Activity)>,
    q: &'a mut [T],
    r: &'a mut [T],
    lambda: &'a mut [T],
    u: &'a mut [T],
    /// The two parts of the last normal that was split, and R⁻¹c.
    c: &'a mut [T],
    z: &'a mut [T],
    rates: &'a mut [T],
    /// x, then Ax.
    value: &'a mut [T],
    /// The reciprocal of each value's scale. A row's is zero until it is needed.
    inverse_size: &'a mut [T],
    variance: &'a mut [T],
}

impl<T: Scalar> GoldfarbIdnani<T> {
    /// Drops the working set, whose factors new matrices would make wrong.
    pub fn forget(&mut self) {
        self.active.clear();
        self.age = 0;
    }

    pub fn reserve(&mut self, (n, m): (usize, usize)) {
        self.active.reserve(n - self.active.len());
        make_room(&mut self.factors, 2 * n * stride_for(n));
        self.vectors.reserve((9 * n + 3 * m).saturating_sub(self.vectors.len()));
    }

    /// Ends the solve, or leaves its last point and working set in `context.point`. `l` is the factor
    /// of P.
    pub fn solve(&mut self, context: &mut Context<T>, l: &[T], cap: usize) -> ControlFlow<Stop> {
        let (problem, (n, m)) = (context.problem, context.problem.shape());
        if self.age > MAX_AGE || context.start.activity().is_none() {
            self.forget();
        }
        self.reserve((n, m));
        zeroed(&mut self.vectors, 9 * n + 3 * m);
        let mut rest = &mut self.vectors[..];
        let [lambda, u, c, z, rates, variance, value, inverse_size, step] =
            [n, n, n, n, n, n, n + m, n + m, n + m]
                .map(|len| rest.split_off_mut(..len).unwrap_or_default());
        let (stride, active) = (stride_for(n), &mut self.active);
        let (q, r) = self.factors.split_at_mut(n * stride);
        let mut iterate = Iterate {
            problem,
            l,
            stride,
            active,
            q,
            r,
            lambda,
            u,
            c,
            z,
            rates,
            value,
            inverse_size,
            variance,
        };

        let before = context.monitor.iterations;
        let solved = simd!(iterate.run(context, cap));
        self.age += 1 + context.monitor.iterations - before;
        iterate.write_point(context.point);
        if let Break(stop) = solved {
            context.offer(Precision::Working)?;
            return Break(stop);
        }
        if solved == Continue(true) {
            if context.convexity.shape == Shape::Definite {
                context.offer(Precision::Working)?;
            }
            context.refine(Precision::Working, step, |_, rhs| simd!(iterate.solve_in_order(rhs)));
            context.offer(Precision::Working)?;
        }
        Continue(())
    }
}

impl<T: Scalar> Iterate<'_, T> {
    /// Returns whether it reached a point that violates nothing.
    #[inline(always)]
    fn run(&mut self, context: &mut Context<T>, cap: usize) -> ControlFlow<Stop, bool> {
        self.start(context);
        // Rounding alone could make it cycle.
        for _ in 0..20 + 4 * self.u.len() {
            let Some((k, side, mut violation)) = self.most_violated() else {
                return Continue(true);
            };
            let (sign, mut multiplier) = (side.sign::<T>(), T::zero());
            loop {
                context.monitor.tick(cap, || self.progress(violation))?;
                let length = self.split(k);
                let (leaving, room) = self.first_to_vanish(sign);
                let step = room.min(violation / length);
                if !step.is_finite() {
                    return Continue(false);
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
            }
        }
        Continue(false)
    }

    /// Adds the equalities and the caller's guess, then drops what has the wrong sign.
    #[inline(always)]
    fn start(&mut self, context: &Context<T>) {
        let (problem, guess) = (self.problem, context.start.activity());
        if let Some(p) = problem.hessian.as_matrix() {
            for j in 0..self.u.len() {
                let curvature = larger(p.row(j).get(j), self.l[j * self.stride + j].powi(2));
                (self.inverse_size[j], self.variance[j]) = (curvature.sqrt(), curvature.recip());
            }
        }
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
            self.u.iter_mut().zip(&problem.q).for_each(|(u, &q)| *u = -q);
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
    fn solve_in_order(&mut self, vector: &mut [T]) {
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
        let (x, rows) = self.value.split_at_mut(n);
        x.copy_from_slice(self.u);
        backward(self.l, self.stride, x);
        problem.a.write_product(x, rows);
        let extent = largest(x.iter().zip(&*self.inverse_size).map(|(&x, &inverse)| x * inverse));
        self.active.iter().for_each(|&(k, side)| self.value[k] = problem.limit(k, side));

        let (lower, upper) = (&problem.lower[..count], &problem.upper[..count]);
        let (mut worst, mut found) = (negligible_margin::<T>() * extent, None);
        for (k, (&value, inverse)) in self.value.iter().zip(&mut *self.inverse_size).enumerate() {
            let violation = larger(lower[k] - value, value - upper[k]);
            if violation > T::zero() {
                if *inverse == T::zero() {
                    let squares = problem
                        .a
                        .row(k - n)
                        .sum_with(self.variance, |a, v, sum| (a * a).mul_add(v, sum));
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
        let scale = root.recip();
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

    /// The objective at the last x, and the violation that is being removed.
    fn progress(&self, violation: T) -> (f64, Residuals) {
        let objective = T::of(0.5) * dot(self.u, self.u) + dot(&self.problem.q, self.value);
        let residuals = Residuals { primal: violation.as_f64(), ..Residuals::default() };
        ((objective + self.problem.constant).as_f64(), residuals)
    }

    fn write_point(&self, point: &mut Point<T>) {
        point.x.copy_from_slice(&self.value[..self.u.len()]);
        for k in (0..self.value.len()).filter(|&k| self.problem.is_equality(k)) {
            *point.activity(k) = Activity::Both;
        }
        for (&(k, side), &lambda) in self.active.iter().zip(&*self.lambda) {
            (*point.activity(k), *point.multiplier(k)) = (side, lambda);
        }
    }
}
