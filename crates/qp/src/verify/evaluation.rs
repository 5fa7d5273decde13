//! The residuals of a point, each beside the total magnitude of the terms that it is the sum of.

use crate::api::Residuals;
use crate::linalg::vector::{add_product_exactly, dot, sum_pairs};
use crate::linalg::{larger, largest, simd, worse, zeroed};
use crate::problem::Problem;
use crate::problem::hessian::Structure;
use crate::scalar::Scalar;
use crate::verify::Point;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Precision {
    Working,
    /// Sums are as accurate as in twice the working precision.
    Doubled,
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
    px: Vec<T>,
    /// |P||x|, or |D||x| + |V||w|.
    pub hessian_terms: Vec<T>,
    /// Px + q + Aᵀy + z.
    pub dual: Vec<T>,
    /// |Px| + |q| + |A|ᵀ|y| + |z|.
    pub dual_terms: Vec<T>,
    low: Vec<T>,
    /// The largest multiplier of a limit that is infinite.
    pub stray_multiplier: T,
    pub signed_gap: T,
    pub gap_without_cancellation: T,
    /// The magnitude of all the products in the gap.
    pub gap_terms: T,
    /// The part of that which is |x|ᵀ|P||x|.
    pub curved_terms: T,
    /// |xᵀPx| + |qᵀx|.
    pub objective_size: T,
    pub objective: T,
    pub objective_terms: T,
    pub residuals: Residuals<T>,
}

/// How far `high + low` lies outside its limits, or NaN if it is not finite.
#[inline(always)]
fn outside<T: Scalar>(high: T, low: T, lower: T, upper: T) -> T {
    larger(larger(high * T::zero(), (lower - high) - low), (high - upper) + low)
}

impl<T: Scalar> Evaluation<T> {
    pub(super) fn reserve(&mut self, problem: &Problem<T>) {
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
            .for_each(|vector| vector.reserve(n + k));
        [row_value, row_low, row_terms].into_iter().for_each(|vector| vector.reserve(m));
        [lift_error, lift_terms].into_iter().for_each(|vector| vector.reserve(k));
    }

    pub fn compute(&mut self, problem: &Problem<T>, point: &Point<T>, precision: Precision) {
        let Point { x, y, z, w, .. } = point;
        let n = x.len();
        self.compute_primal(problem, x, w);
        zeroed(&mut self.dual, n);
        zeroed(&mut self.dual_terms, n);
        problem.a.add_transposed_times_with_size(y, &mut self.dual, &mut self.dual_terms);
        let (dual, terms) = (&mut self.dual[..n], &mut self.dual_terms[..n]);
        let (px, q, z) = (&self.px[..n], &problem.q[..n], &z[..n]);
        for j in 0..n {
            dual[j] += px[j] + q[j] + z[j];
            terms[j] += px[j].abs() + q[j].abs() + z[j].abs();
        }
        if precision == Precision::Doubled {
            self.sharpen(problem, point);
        }
        simd!(self.summarise(problem, point));
    }

    /// The products with x and w.
    pub(super) fn compute_primal(&mut self, problem: &Problem<T>, x: &[T], w: &[T]) {
        let (n, m) = problem.shape();
        for rows in [&mut self.row_value, &mut self.row_low, &mut self.row_terms] {
            zeroed(rows, m);
        }
        problem.a.add_times_with_size(x, &mut self.row_value, &mut self.row_terms);
        zeroed(&mut self.px, n);
        zeroed(&mut self.hessian_terms, n);
        zeroed(&mut self.lift_error, w.len());
        zeroed(&mut self.lift_terms, w.len());
        match &problem.hessian.0 {
            Structure::Explicit(p) => {
                p.add_transposed_times_with_size(x, &mut self.px, &mut self.hessian_terms)
            }
            Structure::LowRank(low_rank) => {
                for j in 0..n {
                    self.px[j] = low_rank.diagonal[j] * x[j];
                    self.hessian_terms[j] = self.px[j].abs();
                }
                for (c, &d) in low_rank.target.iter().enumerate() {
                    self.lift_error[c] = -(d + w[c]);
                    self.lift_terms[c] = d.abs() + w[c].abs();
                }
                low_rank.factor.add_times_with_size(w, &mut self.px, &mut self.hessian_terms);
                low_rank.factor.add_transposed_times_with_size(
                    x,
                    &mut self.lift_error,
                    &mut self.lift_terms,
                );
            }
            Structure::Operator(operator) => {
                let (all, mut row): (Vec<usize>, _) = ((0..n).collect(), vec![T::zero(); n]);
                for i in (0..n).filter(|&i| x[i] != T::zero()) {
                    operator.block(&[i], &all, &mut row);
                    for j in 0..n {
                        self.px[j] += row[j] * x[i];
                        self.hessian_terms[j] += (row[j] * x[i]).abs();
                    }
                }
            }
        }
    }

    /// Recomputes the three residual vectors in doubled precision.
    fn sharpen(&mut self, problem: &Problem<T>, point: &Point<T>) {
        let Point { x, y, z, w, .. } = point;
        let add = |a: &[T], b: Option<&[T]>, high: &mut [T], low: &mut [T]| {
            simd! {
                for j in 0..a.len() {
                    add_product_exactly(a[j], b.map_or(T::one(), |b| b[j]), &mut high[j], &mut low[j]);
                }
            }
        };
        let round =
            |high: &mut [T], low: &[T]| high.iter_mut().zip(low).for_each(|(h, &l)| *h += l);

        self.row_value.fill(T::zero());
        problem.a.add_times_exactly(x, &mut self.row_value, &mut self.row_low);

        zeroed(&mut self.low, x.len() + w.len());
        let (low, lift_low) = self.low.split_at_mut(x.len());
        self.dual.copy_from_slice(&problem.q);
        add(z, None, &mut self.dual, low);
        problem.a.add_transposed_times_exactly(y, &mut self.dual, low);
        match &problem.hessian.0 {
            Structure::Explicit(p) => p.add_transposed_times_exactly(x, &mut self.dual, low),
            Structure::Operator(_) => add(&self.px, None, &mut self.dual, low),
            Structure::LowRank(low_rank) => {
                add(&low_rank.diagonal, Some(x), &mut self.dual, low);
                low_rank.factor.add_times_exactly(w, &mut self.dual, low);
                for c in 0..w.len() {
                    self.lift_error[c] = -w[c];
                    add_product_exactly(
                        low_rank.target[c],
                        -T::one(),
                        &mut self.lift_error[c],
                        &mut lift_low[c],
                    );
                }
                low_rank.factor.add_transposed_times_exactly(x, &mut self.lift_error, lift_low);
                round(&mut self.lift_error, lift_low);
            }
        }
        round(&mut self.dual, low);
    }

    #[inline(always)]
    fn summarise(&mut self, problem: &Problem<T>, point: &Point<T>) {
        let Point { x, y, z, w, .. } = point;
        let (n, zero) = (x.len(), T::zero());
        let (mut signed, mut unsigned, mut terms, mut stray) = (zero, zero, zero, zero);
        let mut add = |weight: T, error: T, size: T| {
            signed += weight * error;
            unsigned += (weight * error).abs();
            terms += weight.abs() * size;
        };
        let mut limit_of = |k: usize, multiplier: T| {
            let limit = if multiplier > zero { problem.upper[k] } else { problem.lower[k] };
            if limit.is_finite() {
                return limit;
            }
            stray = worse(stray, multiplier.abs());
            zero
        };
        for j in 0..n {
            add(x[j], self.dual[j], self.dual_terms[j] + self.hessian_terms[j]);
            if z[j] != zero {
                add(z[j], limit_of(j, z[j]) - x[j], zero);
            }
        }
        for (i, &y) in y.iter().enumerate().filter(|(_, y)| **y != zero) {
            add(y, -self.beyond(i, limit_of(n + i, y)), self.row_terms[i]);
        }
        for c in 0..w.len() {
            add(w[c], -self.lift_error[c], self.lift_terms[c]);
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

        (self.signed_gap, self.gap_without_cancellation, self.gap_terms) =
            (signed, unsigned, terms);
        self.stray_multiplier = stray;
        let linear = dot(x, &problem.q);
        self.objective = T::of(0.5) * quadratic + linear + problem.constant;
        self.objective_size = quadratic.abs() + linear.abs();
        self.curved_terms = match problem.hessian.0 {
            Structure::LowRank(_) => zero,
            _ => sum_pairs(x, &self.hessian_terms, magnitude),
        };
        self.objective_terms = sum_pairs(x, &problem.q, magnitude) + quadratic.abs();
        self.residuals = Residuals {
            primal: largest([
                largest(bounds),
                largest(rows),
                largest(self.lift_error.iter().copied()),
            ]),
            dual: worse(stray, largest(self.dual.iter().copied())),
            gap: signed.abs(),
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

    /// Whether residuals laid out as (dual, rows, lifted rows) are no more than rounding.
    pub fn within_rounding(&self, residuals: &[T]) -> bool {
        let dual = self.dual_terms.iter().zip(&self.hessian_terms).map(|(&a, &b)| a + b);
        let terms = dual.chain(self.row_terms.iter().chain(&self.lift_terms).copied());
        residuals.iter().zip(terms).all(|(r, terms)| r.abs() <= T::of(4.0) * T::epsilon() * terms)
    }

    pub(super) fn px(&self) -> &[T] {
        &self.px
    }

    /// What a relative tolerance multiplies, for the primal residual, dual residual and gap.
    pub(super) fn scales(&self, problem: &Problem<T>, point: &Point<T>) -> [T; 3] {
        let most = |values: &[T]| largest(values.iter().copied());
        let primal = largest([most(&self.row_value), most(&point.x), most(&point.w)]);
        let forces = (0..point.x.len()).map(|j| self.dual[j] - self.px[j] - problem.q[j]);
        let dual = largest([most(&self.px), most(&problem.q), largest(forces)]);
        [primal, dual, self.objective_terms]
    }

    /// Bounds on the errors of the three residuals in working precision.
    #[inline(always)]
    pub(super) fn rounding_bound(&self, problem: &Problem<T>, point: &Point<T>) -> [T; 3] {
        let (n, m) = problem.shape();
        let unit = T::of((n + m + point.w.len() + 4) as f64 / 2.0) * T::epsilon();
        let primal = worse(
            largest(self.row_terms.iter().copied()),
            largest(self.lift_terms.iter().copied()),
        );
        let dual = largest(self.dual_terms.iter().zip(&self.hessian_terms).map(|(&a, &b)| a + b));
        [primal, dual, self.gap_terms].map(|terms| unit * terms)
    }
}
