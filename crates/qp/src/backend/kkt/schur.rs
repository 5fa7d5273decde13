//! The Schur complement, or normal equations, for a diagonal or diagonal-plus-low-rank P with few rows.
//!
//! With B = [A; Vᵀ] and the diagonal H = D + Θ, eliminating dx leaves
//!
//! ```text
//! (diag(Δ, I) + B H⁻¹ Bᵀ) (dy, dw) = B H⁻¹ r₁ − r₂,
//! ```
//!
//! of order m + k. Forming it takes O(n(m + k)²), and P itself never appears. The sum over the
//! variables is cut into shares that depend only on the problem, so threads do not change its bits.

use faer::{Accum, Par};

use super::{Factorisation, PIVOT_ULPS, ROWS_PER_SOLVE, Weights};
use crate::api::{Backend, Settings};
use crate::cost;
use crate::error::Error;
use crate::linalg::dense::{outer_product, stride_for, view, view_mut};
use crate::linalg::matrix::{Matrix, Row};
use crate::linalg::{Budget, axpy, for_each_share, ldlt, simd, zeroed};
use crate::problem::Problem;
use crate::scalar::Scalar;

/// Variables are scaled and multiplied in batches of this many, which stay in cache.
const BATCH: usize = 256;
/// A share has at least this many variables, and there are at most `MAX_SHARES`.
const LEAST_SHARE: usize = 2048;
const MAX_SHARES: usize = 16;
/// How many dense operations one scattered operation costs.
const SCATTER_COST: f64 = 8.0;

pub(super) struct Schur<T> {
    /// Aᵀ, so that each variable's entries lie together as they do in V.
    columns: Matrix<T>,
    curvature: Vec<T>,
    /// H⁻¹.
    inverse: Vec<T>,
    /// Whether to add each variable's outer product entry by entry, not by a matrix product.
    scattered: bool,
    order: usize,
    /// The work of forming the matrix from all the variables.
    forming: f64,
    shares: Vec<Share<T>>,
    work: Vec<T>,
}

/// One run of variables, with its part of each sum. The first share's `sum` becomes the factor.
struct Share<T> {
    sum: Vec<T>,
    batch: Vec<T>,
    vector: Vec<T>,
}

/// The cost of forming the matrix by matrix products, and entry by entry.
fn forming_flops<T: Scalar>(problem: &Problem<T>) -> (f64, f64) {
    let (n, m) = problem.shape();
    let blocked = n as f64 * ((m + problem.hessian.rank()) as f64).powi(2);
    let v = problem.hessian.factor();
    if problem.a.as_dense().is_some() && v.is_none_or(|v| v.as_dense().is_some()) {
        return (blocked, f64::INFINITY);
    }
    let mut counts: Vec<f64> =
        (0..n).map(|j| v.map_or(0, |v| v.row(j).values().len()) as f64).collect();
    problem.a.entries().for_each(|(_, j, _)| counts[j] += 1.0);
    (blocked, SCATTER_COST * counts.iter().map(|count| count * count).sum::<f64>())
}

impl<T: Scalar> Schur<T> {
    pub fn flops(problem: &Problem<T>) -> f64 {
        if !problem.hessian.is_diagonal() {
            return f64::INFINITY;
        }
        let (blocked, scattered) = forming_flops(problem);
        blocked.min(scattered)
            + cost::cholesky((problem.num_rows() + problem.hessian.rank()) as f64)
    }

    pub fn new(problem: &Problem<T>, settings: &Settings) -> Result<Self, Error> {
        let (n, order) = (problem.num_variables(), problem.num_rows() + problem.hessian.rank());
        let (blocked, scattered) = forming_flops(problem);
        // Each share clears and adds a whole matrix, which must cost little beside filling it.
        let worth = blocked.min(scattered) / (4.0 * SCATTER_COST * (order.max(1) as f64).powi(2));
        let count = (n / LEAST_SHARE.max(4 * order)).min(worth as usize).clamp(1, MAX_SHARES);
        settings
            .claim_memory::<T>(Backend::InteriorPoint, count as f64 * (order as f64).powi(2))?;
        let share = |_| Share {
            sum: vec![T::zero(); stride_for(order) * order],
            batch: vec![T::zero(); stride_for(order) * n.min(BATCH)],
            vector: vec![T::zero(); order],
        };
        let mut form = Self {
            columns: Matrix::zeros(0, 0),
            curvature: Vec::new(),
            inverse: vec![T::zero(); n],
            scattered: scattered < blocked,
            order,
            forming: blocked.min(scattered),
            shares: (0..count).map(share).collect(),
            work: vec![T::zero(); order],
        };
        form.reload(problem);
        Ok(form)
    }

    fn share_len(&self) -> usize {
        self.inverse.len().div_ceil(self.shares.len()).max(1)
    }
}

/// Variable j's column of B, in its two parts: the rows of A, then the columns of V.
#[inline(always)]
fn parts<'a, T: Scalar>(
    columns: &'a Matrix<T>,
    v: Option<&'a Matrix<T>>,
    j: usize,
) -> (Row<'a, T>, Row<'a, T>) {
    // `map_or` is not inlined here, and costs a call for each variable.
    (columns.row(j), if let Some(v) = v { v.row(j) } else { Row::Dense(&[]) })
}

/// Adds weight·bbᵀ to the lower triangle of `sum`, where b is the two parts end to end.
#[inline(always)]
fn scatter<T: Scalar>(
    weight: T,
    (in_a, in_v): (Row<T>, Row<T>),
    m: usize,
    sum: &mut [T],
    stride: usize,
) {
    in_a.for_each_tail(
        #[inline(always)]
        |i, a, start, tail| tail.add_to(weight * a, &mut sum[i * stride + start..]),
    );
    for (i, a) in in_a.entries() {
        in_v.add_to(weight * a, &mut sum[i * stride + m..]);
    }
    let corner = &mut sum[m * stride..];
    in_v.for_each_tail(
        #[inline(always)]
        |c, v, start, tail| tail.add_to(weight * v, &mut corner[c * stride + m + start..]),
    );
}

impl<T: Scalar> Row<'_, T> {
    /// Visits each nonzero entry with its index, and the rest of the row from that entry on, whose
    /// own indices count from the third argument.
    #[inline(always)]
    fn for_each_tail(self, mut visit: impl FnMut(usize, T, usize, Self)) {
        for (k, &value) in self.values().iter().enumerate() {
            match self {
                _ if value == T::zero() => {}
                Row::Dense(values) => visit(k, value, k, Row::Dense(&values[k..])),
                Row::Sparse(indices, values) => {
                    visit(indices[k] as usize, value, 0, Row::Sparse(&indices[k..], &values[k..]))
                }
            }
        }
    }
}

impl<T: Scalar> Factorisation<T> for Schur<T> {
    fn factor(&mut self, problem: &Problem<T>, weights: &Weights<T>, mut budget: Budget) -> bool {
        let diagonal = &weights.diagonal;
        let ((n, m), order, stride, len) =
            (problem.shape(), self.order, stride_for(self.order), self.share_len());
        let v = problem.hessian.factor();
        let (columns, curvature, scattered) = (&self.columns, &self.curvature, self.scattered);
        let free = (0..n).filter(|&j| !weights.pins(j)).count();
        budget.charge(self.forming * free as f64 / n.max(1) as f64 + cost::cholesky(order as f64));
        let par = budget.par;
        let inner_par = if self.shares.len() == 1 { par } else { Par::Seq };
        for_each_share(par, &mut self.shares, &mut self.inverse, len, |first, share, inverse| {
            zeroed(&mut share.sum, stride * order);
            let mut filled = 0;
            simd! {
                for (j, inverse) in (first..).zip(inverse.iter_mut()) {
                    *inverse = (curvature[j] + diagonal[j]).recip();
                    if weights.pins(j) {
                        continue;
                    }
                    let (in_a, in_v) = parts(columns, v, j);
                    if scattered {
                        scatter(*inverse, (in_a, in_v), m, &mut share.sum, stride);
                        continue;
                    }
                    let (slot, root) = (&mut share.batch[filled * stride..][..order], inverse.abs().sqrt());
                    slot.fill(T::zero());
                    in_a.update(slot, |a, _| a * root);
                    in_v.update(&mut slot[m..], |v, _| v * root);
                    filled += 1;
                    if filled == BATCH {
                        share.add_batch(order, std::mem::take(&mut filled), inner_par);
                    }
                }
            }
            share.add_batch(order, filled, inner_par);
        });
        let (total, others) = self.shares.split_at_mut(1);
        let total = &mut total[0].sum;
        others.iter().for_each(|share| axpy(T::one(), &share.sum, total));
        let inflation = T::one() + T::of(PIVOT_ULPS) * T::epsilon();
        (0..order).for_each(|i| {
            total[i * stride + i] = total[i * stride + i] * inflation + diagonal[n + i]
        });
        ldlt::factor(total, [order, order, stride], &mut [], &mut budget)
    }

    fn solve(
        &mut self,
        problem: &Problem<T>,
        vector: &mut [T],
        _: Option<&[T]>,
        budget: Budget,
    ) -> bool {
        let ((n, m), len) = (problem.shape(), self.share_len());
        let v = problem.hessian.factor();
        let (columns, inverse) = (&self.columns, &self.inverse);
        let (x, dual) = vector.split_at_mut(n);
        let par = budget.par;

        for_each_share(par, &mut self.shares, x, len, |first, share, x| {
            share.vector.fill(T::zero());
            let (on_a, on_v) = share.vector.split_at_mut(m);
            simd! {
                for (j, &x) in (first..).zip(&*x) {
                    let (in_a, in_v) = parts(columns, v, j);
                    in_a.add_to(inverse[j] * x, on_a);
                    in_v.add_to(inverse[j] * x, on_v);
                }
            }
        });
        self.work.iter_mut().zip(&*dual).for_each(|(work, &r)| *work = -r);
        self.shares.iter().for_each(|share| axpy(T::one(), &share.vector, &mut self.work));

        ldlt::solve(&self.shares[0].sum, stride_for(self.order), &mut self.work);

        dual.copy_from_slice(&self.work);
        let (dy, dw) = dual.split_at(m);
        for_each_share(par, &mut self.shares, x, len, |first, _, x| {
            simd! {
                for (j, x) in (first..).zip(x.iter_mut()) {
                    let (in_a, in_v) = parts(columns, v, j);
                    *x = inverse[j] * (*x - in_a.dot_with(dy) - in_v.dot_with(dw));
                }
            }
        });
        true
    }

    fn reload(&mut self, problem: &Problem<T>) -> bool {
        problem.hessian.write_unlifted_diagonal(&mut self.curvature);
        self.columns.assign_transpose(&problem.a);
        problem.hessian.is_diagonal()
    }

    fn cost_in_solves(&self) -> f64 {
        if self.scattered { 2.0 } else { self.order as f64 / ROWS_PER_SOLVE }
    }
}

impl<T: Scalar> Share<T> {
    fn add_batch(&mut self, order: usize, count: usize, par: Par) {
        let stride = stride_for(order);
        outer_product(
            view_mut(&mut self.sum, order, order, stride),
            Accum::Add,
            view(&self.batch, order, count, stride),
            par,
        );
    }
}
