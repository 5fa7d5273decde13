//! The dual active-set method of Goldfarb and Idnani (1983).
//!
//! With P = LLᵀ and u = Lᵀx, the problem is to find the feasible point nearest to u₀ = −L⁻¹q, where
//! a constraint with the normal a has the normal L⁻¹a. Let the active normals be the columns of QR.
//! Then u = u₀ − QRλ, and every λ has the right sign throughout.
//!
//! A violated constraint's normal splits as Qc + z, with z orthogonal to Q. Raising its multiplier
//! by t while lowering λ by tR⁻¹c moves u by −tz, which keeps the active constraints at their limits.
//! Either the violation vanishes, and the constraint is added, or first some λ does, and its
//! constraint is dropped. If neither ever happens, that change of the multipliers proves infeasibility.
//!
//! A singular P is shifted a little to make it definite. That seldom changes the optimal working set,
//! and refinement against the true P then removes the shift from x.
//!
//! Q has only as many columns as there are active constraints, and nothing is set up beyond L, which
//! suits a solve of microseconds.

use std::ops::ControlFlow::{self, Continue};

use crate::api::{Activity, KktForm, Residuals, Settings};
use crate::backend::kkt::Systems;
use crate::backend::{Context, Forecast, Method, Stop};
use crate::cost;
use crate::error::Error;
use crate::linalg::dense::{cholesky, stride_for};
use crate::linalg::triangle::{backward, forward, remove_column};
use crate::linalg::vector::{axpy, dot, panel_combine, panel_dots};
use crate::linalg::{self, Budget, Sums, larger, largest, make_room, simd, zeroed};
use crate::method::Backend;
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::{by_precision, negligible_margin};
use crate::verify::{Point, Precision};

/// A normal whose part outside Q has less than this share of its squared length is dependent.
fn dependence<T: Scalar>() -> T {
    by_precision(1e-18, 1e-8)
}

/// The shift of a singular P, as a share of its diagonal. Near √ε, the error of the shift and that of
/// rounding are equal.
fn shift<T: Scalar>() -> T {
    by_precision(1e-8, 1e-3)
}

/// Writes the Cholesky factor of P plus its shift to `l`. Returns whether there is one.
fn factor_shifted<T: Scalar>(problem: &Problem<T>, l: &mut Vec<T>) -> bool {
    let (n, stride) = (problem.q.len(), stride_for(problem.q.len()));
    let Some(p) = problem.hessian.as_matrix() else { return false };
    make_room(l, n * stride);
    (0..n).for_each(|j| p.row(j).write_to(&mut l[j * stride..][..n]));
    // A variable without curvature takes the largest as its scale. A poor guess only costs time.
    let most = largest((0..n).map(|j| l[j * stride + j]));
    let usual = if most > T::zero() { most } else { largest(problem.q.iter().copied()) };
    for diagonal in l.iter_mut().step_by(stride + 1).take(n) {
        *diagonal += shift::<T>() * if *diagonal > T::zero() { *diagonal } else { usual };
    }
    cholesky(l, n, stride, Budget::sequential()).is_ok()
}

/// Gram–Schmidt is repeated if it leaves less than this share of a normal's squared length.
const REPEAT_BELOW: f64 = 1e-2;
/// Each change to Q adds a little rounding error, so it is rebuilt after this many.
const MAX_AGE: usize = 1000;

/// The work of splitting a normal while this many constraints are active.
fn split_cost(n: f64, active: f64) -> f64 {
    cost::CALL
        + cost::dense_product(0.5 * n * n)
        + 3.0 * cost::dense_product(n * active)
        + 4.0 * cost::ELEMENT * n
}

/// The work of computing x and Ax, and of finding the worst violation.
fn pricing_cost(n: f64, constraints: f64, row_product: f64) -> f64 {
    cost::CALL + cost::dense_product(0.5 * n * n) + row_product + 2.0 * cost::ELEMENT * constraints
}

/// `has_factor` says whether the convexity check has left the factor of P.
pub(crate) fn estimate(forecast: &Forecast, has_factor: bool) -> f64 {
    let &Forecast { variables: n, constraints, row_product, changes, .. } = forecast;
    let active = n - forecast.free + forecast.active_rows;
    let factoring = if has_factor { 0.0 } else { cost::cholesky(n) };
    let inherited =
        if forecast.keeps_factor && forecast.is_warm { 0.0 } else { (active - changes).max(0.0) };
    let at_a_change = if forecast.is_warm { active } else { active - 0.5 * changes }.max(0.0);
    let change = split_cost(n, at_a_change) + pricing_cost(n, constraints, row_product);
    // From a start, half of the changes are drops, each with a new minimiser as well.
    let change = if forecast.is_warm { 1.5 * change } else { change };
    factoring + inherited * split_cost(n, 0.5 * inherited) + forecast.single_steps() * change
}

#[derive(Default)]
pub(crate) struct Dual<T> {
    /// The factor of the shifted P, if the convexity check has left none of P itself.
    shifted: Vec<T>,
    has_shifted: bool,
    active: Vec<(usize, Activity)>,
    /// Q by columns and R by rows, as far as they have been used.
    factors: [Vec<T>; 2],
    /// The vectors of [`Iterate`], end to end.
    vectors: Vec<T>,
    age: usize,
}

struct Iterate<'a, T> {
    problem: &'a Problem<T>,
    l: &'a [T],
    stride: usize,
    active: &'a mut Vec<(usize, Activity)>,
    q: &'a mut Vec<T>,
    r: &'a mut Vec<T>,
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

impl<T: Scalar> Method<T> for Dual<T> {
    fn solve(&mut self, context: &mut Context<T>, _: &mut Systems<T>) -> Result<Stop, Error> {
        let (problem, convexity) = (context.problem, context.convexity);
        self.claim_memory(problem, context.settings)?;
        context.monitor.describe(|attempt| attempt.form = Some(KktForm::Updated));
        if self.age > MAX_AGE || context.start.activity().is_none() {
            self.active.clear();
            self.age = 0;
        }
        let mut shifted = std::mem::take(&mut self.shifted);
        if convexity.factor().is_none() && !self.has_shifted {
            self.has_shifted = factor_shifted(problem, &mut shifted);
        }
        let l = convexity.factor().or(self.has_shifted.then_some(&shifted[..]));
        let stop = l.and_then(|l| self.run(context, l).break_value());
        self.shifted = shifted;
        Ok(stop.unwrap_or(Stop::Finished))
    }

    fn note_new_matrices(&mut self) {
        self.active.clear();
        (self.age, self.has_shifted) = (0, false);
    }

    fn reserve(&mut self, problem: &Problem<T>, settings: &Settings) {
        if self.claim_memory(problem, settings).is_ok() {
            make_room(&mut self.shifted, self.factors[0].capacity());
        }
    }
}

impl<T: Scalar> Dual<T> {
    fn claim_memory(&mut self, problem: &Problem<T>, settings: &Settings) -> Result<(), Error> {
        let (n, m) = problem.shape();
        if self.factors[0].capacity() < n * stride_for(n) {
            settings.claim_memory::<T>(Backend::ActiveSet, 3.0 * (n as f64).powi(2))?;
            self.factors.iter_mut().for_each(|factor| factor.reserve_exact(n * stride_for(n)));
            self.active.reserve(n);
            self.vectors.reserve(9 * n + 3 * m);
        }
        Ok(())
    }

    /// `l` is the factor of P.
    fn run(&mut self, context: &mut Context<T>, l: &[T]) -> ControlFlow<Stop> {
        let (problem, (n, m)) = (context.problem, context.problem.shape());
        zeroed(&mut self.vectors, 9 * n + 3 * m);
        let mut rest = &mut self.vectors[..];
        let [lambda, u, c, z, rates, variance, value, inverse_size, step] =
            [n, n, n, n, n, n, n + m, n + m, n + m]
                .map(|len| rest.split_off_mut(..len).unwrap_or_default());
        let (stride, active) = (stride_for(n), &mut self.active);
        let [q, r] = &mut self.factors;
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
        let solved = simd!(iterate.run(context));
        self.age += 1 + context.monitor.iterations - before;
        if context.has_verdict() {
            return Continue(());
        }
        iterate.write_point(context.point);
        if solved != Continue(true) || !self.has_shifted {
            context.offer(Precision::Working)?;
        }
        if solved? {
            context.refine(Precision::Working, step, |_, rhs| simd!(iterate.solve_in_order(rhs)));
            context.offer(Precision::Working)?;
        }
        Continue(())
    }
}

impl<T: Scalar> Iterate<'_, T> {
    /// Returns whether it reached a point that violates nothing.
    #[inline(always)]
    fn run(&mut self, context: &mut Context<T>) -> ControlFlow<Stop, bool> {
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
            linalg::dot(self.u, self.u)
        };
        let objective = T::of(0.5) * quadratic + linalg::dot(&problem.q, x) + problem.constant;
        (objective.as_f64(), Residuals { primal: violation.as_f64(), dual: 0.0, gap: f64::NAN })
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
