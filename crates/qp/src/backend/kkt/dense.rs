//! A dense factorisation of order n and a little more.
//!
//! Rows are eliminated first, which adds aaᵀ/Δ to P + Θ. A row whose Δ is tiny, such as an equality,
//! would swamp P that way. It is kept instead, as a border of the matrix, and eliminated last.

use faer::Accum;

use super::{Factorisation, Weights};
use crate::api::{Backend, Settings};
use crate::error::Error;
use crate::linalg::dense::{outer_product, stride_for, view, view_mut};
use crate::linalg::matrix::Row;
use crate::linalg::{Budget, ldlt, simd};
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::by_precision;

/// Rows are scaled and multiplied in batches of this many, which bounds the scratch.
const BATCH: usize = 256;

/// A row is added entry by entry if that fills under one in this many of its places.
const SCATTER: usize = 3;

fn is_scattered(entries: usize, n: usize) -> bool {
    SCATTER * entries <= n
}

pub(super) struct Dense<T> {
    n: usize,
    factor: Vec<T>,
    stride: usize,
    /// The rows in the border, in order, and the most that it can take.
    border: Vec<usize>,
    border_room: usize,
    /// 1/Δ for each eliminated row, and zero for those in the border.
    weights: Vec<T>,
    batch: Vec<T>,
    work: Vec<T>,
    scaled: Vec<T>,
    lifted: Vec<T>,
}

fn equalities<T: Scalar>(problem: &Problem<T>) -> usize {
    (problem.num_variables()..problem.lower.len()).filter(|&k| problem.is_equality(k)).count()
}

impl<T: Scalar> Dense<T> {
    pub fn flops(problem: &Problem<T>) -> f64 {
        let ((n, m), border) = (problem.shape(), equalities(problem));
        let of_row = |i: usize| match problem.a.row(i) {
            Row::Sparse(columns, _) if is_scattered(columns.len(), n) => {
                (SCATTER * columns.len()).pow(2)
            }
            _ => n * n,
        };
        let rows = (0..m).filter(|&i| !problem.is_equality(n + i)).map(|i| of_row(i) as f64);
        let low_rank = problem.hessian.rank() as f64 * (n as f64).powi(2);
        ((n + border) as f64).powi(3) / 3.0 + rows.sum::<f64>() + low_rank
    }

    pub fn new(problem: &Problem<T>, settings: &Settings) -> Result<Self, Error> {
        let (n, m) = problem.shape();
        // At most n rows are independent, and twice that leaves room for degenerate ones.
        let border_room = m.min(2 * n);
        settings.claim_memory::<T>(Backend::InteriorPoint, ((n + border_room) as f64).powi(2))?;
        let order = n + border_room;
        Ok(Self {
            n,
            factor: vec![T::zero(); stride_for(order) * order],
            stride: 0,
            border: Vec::with_capacity(border_room),
            border_room,
            weights: vec![T::zero(); m],
            batch: vec![T::zero(); stride_for(n) * m.min(BATCH)],
            work: vec![T::zero(); order],
            scaled: vec![T::zero(); m],
            lifted: vec![T::zero(); n.max(problem.hessian.rank())],
        })
    }

    /// Writes the lower triangle of P + Θ, and the border.
    fn write_matrix(&mut self, problem: &Problem<T>, diagonal: &[T], budget: &Budget) {
        let (n, stride, order) = (self.n, self.stride, self.n + self.border.len());
        for j in 0..order {
            let column = &mut self.factor[j * stride..][..order];
            match problem.hessian.as_matrix().filter(|_| j < n).map(|p| p.row(j)) {
                Some(Row::Dense(p)) => {
                    column[j..n].copy_from_slice(&p[j..]);
                    column[n..].fill(T::zero());
                }
                row => {
                    column[j..].fill(T::zero());
                    if let Some(row) = row {
                        row.update(column, |p, _| p);
                    }
                }
            }
            column[j] += if j < n { diagonal[j] } else { -diagonal[n + self.border[j - n]] };
        }
        for (place, &i) in self.border.iter().enumerate() {
            problem.a.row(i).entries().for_each(|(j, a)| self.factor[j * stride + n + place] = a);
        }
        if let Some((diagonal, factor)) = problem.hessian.as_low_rank() {
            (0..n).for_each(|j| self.factor[j * stride + j] += diagonal[j]);
            let rank = factor.ncols();
            if let Some(v) = factor.as_dense() {
                let par = budget.par_for((n * n) as f64 * rank as f64);
                outer_product(
                    view_mut(&mut self.factor, n, n, stride),
                    Accum::Add,
                    view(v, rank, n, rank).transpose(),
                    par,
                );
                return;
            }
            self.lifted.fill(T::zero());
            for j in 0..n {
                factor.row(j).update(&mut self.lifted, |v, _| v);
                (j..n).for_each(|i| {
                    self.factor[j * stride + i] += factor.row(i).dot_with(&self.lifted)
                });
                factor.row(j).update(&mut self.lifted, |_, _| T::zero());
            }
        }
    }

    /// Adds Σ weight·aaᵀ over the rows, but for those too light to change any digit.
    fn add_eliminated_rows(
        &mut self,
        problem: &Problem<T>,
        scale: &[T],
        budget: &mut Budget,
    ) -> bool {
        let (n, stride, spacing) = (self.n, self.stride, stride_for(self.n));
        let mut filled = 0;
        for (i, &weight) in self.weights.iter().enumerate() {
            match problem.a.row(i) {
                _ if weight * scale[n + i] < T::epsilon().powi(2) => {}
                Row::Sparse(columns, values) if is_scattered(columns.len(), n) => {
                    add_outer_product(weight, columns, values, &mut self.factor, stride);
                }
                row => {
                    let (slot, root) = (&mut self.batch[filled * spacing..][..n], weight.sqrt());
                    slot.fill(T::zero());
                    simd!(row.update(slot, |a, _| a * root));
                    filled += 1;
                }
            }
            if filled == BATCH || (filled > 0 && i + 1 == self.weights.len()) {
                let par = budget.par_for((n * n * filled) as f64);
                outer_product(
                    view_mut(&mut self.factor, n, n, stride),
                    Accum::Add,
                    view(&self.batch, n, filled, spacing),
                    par,
                );
                if !budget.allows((n * n * std::mem::take(&mut filled)) as f64) {
                    return false;
                }
            }
        }
        true
    }
}

/// Adds weight·aaᵀ for a sparse a to the lower triangle of `sum`, and leaves rubbish above it.
fn add_outer_product<T: Scalar>(
    weight: T,
    columns: &[u32],
    values: &[T],
    sum: &mut [T],
    stride: usize,
) {
    // Four columns at a time share each load of an index, and the end of the loop is foreseen.
    let span = |k: usize| columns[k] as usize * stride..(columns[k] as usize + 1) * stride;
    let whole = columns.len() / 4 * 4;
    for k in (0..whole).step_by(4) {
        let Ok(lines) = sum.get_disjoint_mut([k, k + 1, k + 2, k + 3].map(span)) else { return };
        let [a, b, c, d] = lines.map(|line| &mut line[..stride]);
        let w: [T; 4] = std::array::from_fn(|c| weight * values[k + c]);
        for (&i, &value) in columns[k..].iter().zip(&values[k..]) {
            let i = i as usize;
            (a[i], b[i], c[i], d[i]) = (
                a[i] + w[0] * value,
                b[i] + w[1] * value,
                c[i] + w[2] * value,
                d[i] + w[3] * value,
            );
        }
    }
    for k in whole..columns.len() {
        Row::Sparse(&columns[k..], &values[k..])
            .update(&mut sum[span(k)], |b, sum| sum + weight * values[k] * b);
    }
}

impl<T: Scalar> Factorisation<T> for Dense<T> {
    fn factor(
        &mut self,
        problem: &Problem<T>,
        Weights { diagonal, scale }: &Weights<T>,
        mut budget: Budget,
    ) -> bool {
        // Eliminating a row this much heavier than P leaves P half of its digits.
        let swamping: T = by_precision(1e-7, 1e-2);
        let n = self.n;
        self.border.clear();
        for (i, weight) in self.weights.iter_mut().enumerate() {
            let (delta, scale) = (diagonal[n + i], scale[n + i]);
            let kept = delta < swamping * scale && self.border.len() < self.border_room;
            self.border.extend(kept.then_some(i));
            *weight = if kept { T::zero() } else { delta.recip() };
        }
        let order = n + self.border.len();
        self.stride = stride_for(order);
        self.write_matrix(problem, diagonal, &budget);
        self.add_eliminated_rows(problem, scale, &mut budget)
            && ldlt::factor(&mut self.factor, [order, order, self.stride], &mut [], &mut budget)
    }

    fn solve(
        &mut self,
        problem: &Problem<T>,
        vector: &mut [T],
        _: Option<&[T]>,
        _: Budget,
    ) -> bool {
        let (n, m) = problem.shape();
        let (x, rest) = vector.split_at_mut(n);
        let (y, w) = rest.split_at_mut(m);
        let low_rank = problem.hessian.factor();
        let work = &mut self.work[..n + self.border.len()];

        (0..m).for_each(|i| self.scaled[i] = self.weights[i] * y[i]);
        problem.a.add_transposed_times(&self.scaled, x);
        work[..n].copy_from_slice(x);
        if let Some(v) = low_rank {
            v.times(w, x);
            crate::linalg::axpy(T::one(), x, work);
        }
        self.border.iter().zip(&mut work[n..]).for_each(|(&i, work)| *work = y[i]);

        ldlt::solve(&self.factor, self.stride, work);

        x.copy_from_slice(&work[..n]);
        problem.a.times(x, &mut self.scaled);
        (0..m).for_each(|i| y[i] = self.weights[i] * (self.scaled[i] - y[i]));
        self.border.iter().zip(&work[n..]).for_each(|(&i, &work)| y[i] = work);
        if let Some(v) = low_rank {
            w.iter_mut().for_each(|w| *w = -*w);
            v.add_transposed_times(x, w);
        }
        true
    }

    fn reload(&mut self, _: &Problem<T>) -> bool {
        true
    }

    fn cost_in_solves(&self) -> f64 {
        self.n as f64 / 25.0
    }
}
