//! The residuals of a point, each beside the total magnitude of the terms that it is the sum of.

use crate::api::{Activity, Residuals};
use crate::linalg::vector::{add_product_exactly, dot, sum_pairs};
use crate::linalg::{Sums, larger, largest, simd, worse, zeroed};
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::{GROWTH, absolute, noise, optimality, rounding, same_objective};
use crate::verify::Point;

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Precision {
    #[default]
    Working,
    /// By [compensated sums](Sums::Compensated).
    Compensated,
}

impl Precision {
    fn sums<'a, T>(self, [sums, terms, errors]: [&'a mut [T]; 3]) -> Sums<'a, T> {
        match self {
            Self::Working => Sums::Measured(sums, terms),
            Self::Compensated => Sums::Compensated(sums, terms, errors),
        }
    }
}

#[derive(Default)]
pub(crate) struct Evaluation<T> {
    /// Ax is `row_value + row_low`.
    row_value: Vec<T>,
    row_low: Vec<T>,
    /// |A||x|.
    pub row_terms: Vec<T>,
    /// Vᵀx − d − w, and the magnitude of its terms.
    pub lift_error: Vec<T>,
    pub lift_terms: Vec<T>,
    /// Px, or Dx + Vw.
    pub px: Vec<T>,
    /// |P||x|, or |D||x| + |V||w|.
    pub hessian_terms: Vec<T>,
    /// Px + q + Aᵀy + z.
    pub dual: Vec<T>,
    /// |Px| + |q| + |A|ᵀ|y| + |z|.
    pub dual_terms: Vec<T>,
    /// The rounding errors of the sums in `dual` or `lift_error`.
    low: Vec<T>,
    precision: Precision,
    /// Σ |multiplier| × the terms of its row, which is the size of the products in the gap.
    gap_terms: T,
    /// Σ |multiplier| × slack. Unlike the gap, it does not depend on the origin.
    pub(super) complementarity: T,
    /// Whether x is exactly on every bound that has a multiplier. Those then add nothing to any residual.
    pub(super) is_on_bounds: bool,
    /// xᵀPx.
    pub(super) quadratic: T,
    pub objective: T,
    pub(super) objective_terms: T,
    pub residuals: Residuals<T>,
}

/// Σ ab, compensated.
pub(super) fn exact_sum<T: Scalar>(pairs: impl Iterator<Item = (T, T)>) -> T {
    let (mut high, mut low) = (T::zero(), T::zero());
    pairs.for_each(|(a, b)| add_product_exactly(a, b, &mut high, &mut low));
    high + low
}

/// How far `high + low` lies outside its limits, or NaN if it is not finite.
#[inline(always)]
fn outside<T: Scalar>(high: T, low: T, lower: T, upper: T) -> T {
    larger(larger(high * T::zero(), (lower - high) - low), (high - upper) + low)
}

impl<T: Scalar> Evaluation<T> {
    pub fn reserve(&mut self, problem: &Problem<T>) {
        let Self {
            row_value,
            row_low,
            row_terms,
            lift_error,
            lift_terms,
            px,
            hessian_terms,
            dual,
            dual_terms,
            low,
            ..
        } = self;
        let (n, m, k) = (problem.num_variables(), problem.num_rows(), problem.hessian.rank());
        [px, hessian_terms, dual, dual_terms, low]
            .into_iter()
            .for_each(|vector| vector.reserve((n + k).saturating_sub(vector.len())));
        [row_value, row_low, row_terms]
            .into_iter()
            .for_each(|vector| vector.reserve(m.saturating_sub(vector.len())));
        [lift_error, lift_terms]
            .into_iter()
            .for_each(|vector| vector.reserve(k.saturating_sub(vector.len())));
    }

    pub fn compute(&mut self, problem: &Problem<T>, point: &Point<T>, precision: Precision) {
        let (hessian, Point { x, w, .. }) = (&problem.hessian, point);
        // An operator's entries cost far more than their sum, so they are not computed twice.
        self.precision = if hessian.is_operator() { Precision::Compensated } else { precision };
        let Self { lift_error, lift_terms, dual, hessian_terms, low, .. } = self;

        [&mut *lift_error, lift_terms, low].into_iter().for_each(|sums| zeroed(sums, w.len()));
        if !w.is_empty() {
            let mut lifted = self.precision.sums([lift_error, lift_terms, low]);
            lifted.add_vectors(-T::one(), [hessian.target(), w]);
            hessian.lift(x, &mut lifted);
            lifted.round();
        }

        [&mut *dual, hessian_terms, low].into_iter().for_each(|sums| zeroed(sums, x.len()));
        hessian.apply(x, w, &mut self.precision.sums([dual, hessian_terms, low]));
        self.complete(problem, point);
    }

    /// The same, with compensation also where the errors of plain sums could reach what the default
    /// criterion allows. Returns the precision that it took.
    pub fn compute_reliably(
        &mut self,
        problem: &Problem<T>,
        point: &Point<T>,
        precision: Precision,
    ) -> Precision {
        self.compute(problem, point, precision);
        if self.precision == Precision::Working && !simd!(self.is_reliable()) {
            self.add_compensation(problem, point);
        }
        self.precision
    }

    #[inline(always)]
    fn is_reliable(&self) -> bool {
        let most = |terms: &[T]| largest(terms.iter().copied());
        let columns = || self.dual_terms.iter().zip(&self.hessian_terms);
        let terms = [&self.row_terms, &self.lift_terms, &self.dual_terms, &self.hessian_terms];
        rounding::<T>() * terms.map(|terms| most(terms)).into_iter().fold(self.gap_terms, larger)
            <= absolute()
            && columns()
                .all(|(&terms, &curved)| rounding::<T>() * curved <= optimality::<T>() * terms)
    }

    /// The largest violation at `point` and the largest dual residual, each over the terms that its equation would
    /// have if every x and every y were as large as the largest (Arioli, Demmel and Duff 1989). It leaves out a dual
    /// residual that cannot change the objective within its variable's bounds.
    pub fn normwise_errors(&mut self, problem: &Problem<T>, point: &Point<T>) -> [T; 2] {
        self.compute(problem, point, Precision::Compensated);
        let (n, [x, y]) = (point.x.len(), [&point.x, &point.y].map(|v| largest(v.iter().copied())));
        self.low.clone_from(&self.hessian_terms);
        let [mut primal, mut dual] = [T::zero(); 2];
        for i in 0..problem.num_rows() {
            let row = problem.a.row(i);
            row.update(&mut self.low, |a, terms| terms + a.abs() * y);
            let norm: T = row.values().iter().map(|a| a.abs()).sum();
            primal = primal.max(self.violation(problem, i) / (norm * x));
        }
        for (j, &r) in self.dual.iter().enumerate() {
            let room = problem.limit(j, Activity::of_multiplier(-r)) - point.x[j];
            if !same_objective(self.objective, self.objective + T::of(n as f64) * r * room) {
                dual = dual.max(r.abs() / (self.dual_terms[j] + self.low[j]));
            }
        }
        [primal, dual]
    }

    /// Repeats the sums of the last point with compensation, unless they had it.
    pub(super) fn add_compensation(&mut self, problem: &Problem<T>, point: &Point<T>) {
        if self.precision == Precision::Working {
            self.compute(problem, point, Precision::Compensated);
        }
    }

    /// As [`compute`](Self::compute), for a caller that has the gradient Px + q.
    pub(super) fn compute_from_gradient(
        &mut self,
        problem: &Problem<T>,
        point: &Point<T>,
        gradient: &[T],
    ) {
        self.precision = Precision::Working;
        self.dual.clear();
        self.dual.extend(gradient.iter().zip(&problem.q).map(|(&g, &q)| g - q));
        [&mut self.hessian_terms, &mut self.low]
            .into_iter()
            .for_each(|sums| zeroed(sums, point.x.len()));
        // A method that solved for w has computed the gradient from that, so w must be Vᵀx.
        let mut error = Vec::from_iter(point.w.iter().map(|w| -w.as_f64()));
        let mut terms = Vec::from_iter(error.iter().map(|w| w.abs()));
        if !error.is_empty()
            && let Some(factor) = problem.hessian.as_operator().factor()
        {
            simd!(for (i, x) in point.x.iter().enumerate().filter(|(_, x)| **x != T::zero()) {
                factor.add_with_magnitudes(i, x.as_f64(), [&mut error, &mut terms]);
            });
        }
        [self.lift_error, self.lift_terms] =
            [error, terms].map(|sums| sums.into_iter().map(T::of).collect());
        self.complete(problem, point);
    }

    /// Computes the rest, once Px is `dual + low`.
    fn complete(&mut self, problem: &Problem<T>, point: &Point<T>) {
        let Point { x, y, z, .. } = point;
        let Self { row_value, row_terms, row_low, px, dual, dual_terms, low, .. } = self;
        [&mut *row_value, row_terms, row_low].into_iter().for_each(|sums| zeroed(sums, y.len()));
        self.precision.sums([row_value, row_terms, row_low]).add_times(&problem.a, x);

        px.clear();
        px.extend(dual.iter().zip(&*low).map(|(&high, &low)| high + low));
        dual_terms.clear();
        dual_terms.extend(px.iter().map(|px| px.abs()));
        let mut residual = self.precision.sums([dual, dual_terms, low]);
        residual.add_vectors(T::one(), [&problem.q, z]);
        residual.add_transposed_times(&problem.a, y);
        residual.round();
        simd!(self.summarise(problem, point));
    }

    #[inline(always)]
    fn summarise(&mut self, problem: &Problem<T>, point: &Point<T>) {
        let Point { x, y, z, w, .. } = point;
        let (n, zero) = (x.len(), T::zero());
        let (mut gap, mut terms, mut stray) = (dot(x, &self.dual), zero, zero);
        let mut complementarity = zero;
        let bounds = z.iter().zip(x).zip(problem.lower.iter().zip(&problem.upper));
        self.is_on_bounds = bounds.fold(true, |all, ((&z, x), (lower, upper))| {
            all & ((z <= zero) | (x == upper)) & ((z >= zero) | (x == lower))
        });
        let mut limit_of = |k: usize, multiplier: T| {
            let limit = if multiplier > zero { problem.upper[k] } else { problem.lower[k] };
            if limit.is_finite() {
                return limit;
            }
            stray = worse(stray, multiplier.abs());
            zero
        };
        let summed = if self.is_on_bounds { &[][..] } else { z };
        for (j, &z) in summed.iter().enumerate().filter(|(_, z)| **z != zero) {
            let product = z * (limit_of(j, z) - x[j]);
            (gap, complementarity) = (gap + product, complementarity + product.abs());
        }
        for (i, &y) in y.iter().enumerate().filter(|(_, y)| **y != zero) {
            let product = y * self.beyond(i, limit_of(n + i, y));
            (gap, complementarity) = (gap - product, complementarity + product.abs());
            terms += y.abs() * self.row_terms[i];
        }
        for (c, &error) in self.lift_error.iter().enumerate() {
            // The objective at x has ½(w + error)² in place of ½w².
            gap -= (w[c] + T::of(0.5) * error) * error;
            terms += w[c].abs() * self.lift_terms[c];
        }
        let quadratic = match problem.hessian.as_low_rank() {
            Some((diagonal, _)) => dot(w, w) + sum_pairs(x, diagonal, |x, d, sum| sum + d * x * x),
            None => dot(x, &self.px),
        };
        let magnitude = |a: T, b: T, sum: T| sum + (a * b).abs();
        let ((lb, ub), (l, u)) = (problem.bounds(), problem.row_limits());
        let bounds = x.iter().zip(lb).zip(ub).map(|((&x, &lb), &ub)| outside(x, zero, lb, ub));
        let values = self.row_value.iter().zip(&self.row_low);
        let rows = values.zip(l).zip(u).map(|(((&high, &low), &l), &u)| outside(high, low, l, u));

        (self.gap_terms, self.quadratic, self.complementarity) =
            (terms, quadratic, complementarity);
        self.objective_terms = sum_pairs(x, &problem.q, magnitude) + quadratic.abs();
        let linear = match rounding::<T>() * self.objective_terms <= absolute() {
            true => dot(x, &problem.q),
            false => exact_sum(x.iter().copied().zip(problem.q.iter().copied())),
        };
        self.objective = T::of(0.5) * quadratic + linear + problem.constant;
        self.residuals = Residuals {
            primal: largest([
                largest(bounds),
                largest(rows),
                largest(self.lift_error.iter().copied()),
            ]),
            dual: worse(stray, largest(self.dual.iter().copied())),
            gap: gap.abs(),
        };
    }

    /// The value of row `i` minus `limit`.
    #[inline(always)]
    pub fn beyond(&self, i: usize, limit: T) -> T {
        (self.row_value[i] - limit) + self.row_low[i]
    }

    /// How far row `i` lies outside its limits.
    #[inline(always)]
    pub fn violation(&self, problem: &Problem<T>, i: usize) -> T {
        let k = problem.num_variables() + i;
        outside(self.row_value[i], self.row_low[i], problem.lower[k], problem.upper[k])
    }

    /// The value of constraint `k` minus `limit`.
    #[inline(always)]
    pub fn distance(&self, x: &[T], k: usize, limit: T) -> T {
        k.checked_sub(x.len()).map_or_else(|| x[k] - limit, |i| self.beyond(i, limit))
    }

    /// Zeroes the residuals, laid out as (dual, rows, lifted rows), that are no more than rounding.
    /// Returns whether any is left.
    pub fn drop_rounding(&self, residuals: &mut [T]) -> bool {
        let dual = self.dual_terms.iter().zip(&self.hessian_terms).map(|(&a, &b)| a + b);
        let terms = dual.chain(self.row_terms.iter().chain(&self.lift_terms).copied());
        let mut left = false;
        for (r, terms) in residuals.iter_mut().zip(terms) {
            let is_rounding = r.abs() <= T::of(0.5) * noise::<T>() * terms;
            (*r, left) = (if is_rounding { T::zero() } else { *r }, left || !is_rounding);
        }
        left
    }

    /// What a relative tolerance multiplies, for the primal residual, dual residual and gap.
    pub(super) fn scales(&self, problem: &Problem<T>, point: &Point<T>) -> [T; 3] {
        let most = |values: &[T]| largest(values.iter().copied());
        let primal = largest([most(&self.row_value), most(&point.x), most(&point.w)]);
        let multiplied = (0..point.x.len()).map(|j| self.dual[j] - self.px[j] - problem.q[j]);
        let dual = largest([most(&self.px), most(&problem.q), largest(multiplied)]);
        [primal, dual, self.objective_terms]
    }

    /// Whether some row has terms far larger than `value`.
    pub(super) fn rows_cancel(&self, value: T) -> bool {
        let terms = self.row_terms.iter().chain(&self.lift_terms);
        largest(terms.copied()) > T::of(GROWTH) * (T::one() + value)
    }

    /// The scales of [`Solution::accuracy`](crate::Solution::accuracy). None grows along a flat direction.
    #[inline(always)]
    pub(super) fn net_scales(&self, problem: &Problem<T>) -> [T; 3] {
        let most = |values: &[T]| largest(values.iter().copied());
        let linear = self.objective - problem.constant - T::of(0.5) * self.quadratic;
        [
            larger(most(&self.row_value), most(problem.target())),
            larger(most(&self.px), most(&problem.q)),
            self.quadratic.abs() + linear.abs(),
        ]
    }

    /// The magnitudes of the terms of the three residuals, and the share of those that bounds their
    /// errors in working precision.
    #[inline(always)]
    pub(super) fn rounding_bound(&self, problem: &Problem<T>, point: &Point<T>) -> ([T; 3], T) {
        let (n, m) = problem.shape();
        let gap = (0..n).map(|j| point.x[j].abs() * (self.dual_terms[j] + self.hessian_terms[j]));
        let unit = T::of((n + m + point.w.len() + 4) as f64 / 2.0) * T::epsilon();
        let primal = worse(
            largest(self.row_terms.iter().copied()),
            largest(self.lift_terms.iter().copied()),
        );
        let dual = largest(self.dual_terms.iter().zip(&self.hessian_terms).map(|(&a, &b)| a + b));
        ([primal, dual, self.gap_terms + gap.sum::<T>()], unit)
    }
}
