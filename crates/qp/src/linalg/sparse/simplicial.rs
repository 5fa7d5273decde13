//! Up-looking LDLᵀ (Davis 2005) in [double-word arithmetic](crate::linalg::double_word).
//!
//! Row k of L solves a triangular system with the rows above it. The rows' patterns are listed once,
//! from faer's analysis.
//!
//! Each column of the factor has a place for its pivot, then the entries of L below it.

use faer::Side;
use faer::sparse::linalg::SupernodalThreshold;
use faer::sparse::linalg::cholesky::{
    CholeskySymbolicParams, SymbolicCholeskyRaw, SymmetricOrdering, factorize_symbolic_cholesky,
};

use super::{Pivots, SCATTERED_ENTRY, Triangle};
use crate::linalg::double_word::DoubleWord;
use crate::linalg::ldlt::{flushed, regularised};
use crate::linalg::{Budget, simd};
use crate::scalar::Scalar;

#[derive(Clone)]
pub(super) struct Simplicial<T> {
    /// The upper triangle in the order of elimination, and the place there of each original entry.
    permuted: Triangle<T>,
    slots: Vec<u32>,
    /// For each row of L, the columns of its entries and their places in the factor.
    row_starts: Vec<u32>,
    row_entries: Vec<[u32; 2]>,
    /// The columns of the factor.
    starts: Vec<u32>,
    rows: Vec<u32>,
    factor: Vec<DoubleWord<T>>,
    pub inverse_pivots: Vec<DoubleWord<T>>,
    work: Vec<DoubleWord<T>>,
}

impl<T: Scalar> Simplicial<T> {
    /// `None` if it is beyond 32-bit indices.
    pub fn new(matrix: &Triangle<T>, position: &[u32]) -> Option<Self> {
        let (permuted, slots) = matrix.permuted(position, true);
        let params = CholeskySymbolicParams {
            supernodal_flop_ratio_threshold: SupernodalThreshold::FORCE_SIMPLICIAL,
            ..Default::default()
        };
        let found = factorize_symbolic_cholesky(
            permuted.pattern(),
            Side::Upper,
            SymmetricOrdering::Identity,
            params,
        )
        .ok()?;
        let SymbolicCholeskyRaw::Simplicial(symbolic) = found.raw() else { return None };
        let (n, starts, rows) = (symbolic.nrows(), symbolic.col_ptr(), symbolic.row_idx());
        let mut row_starts = vec![0_u32; n + 1];
        rows.iter().for_each(|&i| row_starts[i as usize + 1] += 1);
        (0..n).for_each(|i| row_starts[i + 1] += row_starts[i] - 1);
        let (mut next, mut row_entries) = (row_starts.clone(), vec![[0, 0]; rows.len() - n]);
        for j in 0..n {
            for place in starts[j] + 1..starts[j + 1] {
                let slot = &mut next[rows[place as usize] as usize];
                row_entries[*slot as usize] = [j as u32, place];
                *slot += 1;
            }
        }
        let zeros = |len: usize| vec![DoubleWord::default(); len];
        Some(Self {
            permuted,
            slots,
            row_starts,
            row_entries,
            starts: starts.to_vec(),
            rows: rows.to_vec(),
            factor: zeros(rows.len()),
            inverse_pivots: zeros(n),
            work: zeros(n),
        })
    }

    pub fn factor(&mut self, original: &Triangle<T>, pivots: Pivots, budget: &mut Budget) -> bool {
        let (matrix, x) = (&mut self.permuted, &mut self.work[..]);
        original.scatter(&self.slots, &mut matrix.values);
        let (starts, rows, factor) = (&self.starts[..], &self.rows[..], &mut self.factor[..]);
        let (row_starts, row_entries) = (&self.row_starts[..], &self.row_entries[..]);
        let inverse = &mut self.inverse_pivots[..];
        x.fill(DoubleWord::default());
        simd! {
            for k in 0..x.len() {
                let span = matrix.span(k);
                for (&i, &value) in matrix.rows[span.clone()].iter().zip(&matrix.values[span]) {
                    x[i as usize] = DoubleWord::widen(value);
                }
                let own = std::mem::take(&mut x[k]);
                let (mut pivot, mut terms) = (own, T::zero());
                let row = &row_entries[row_starts[k] as usize..row_starts[k + 1] as usize];
                for &[j, place] in row {
                    let (j, place) = (j as usize, place as usize);
                    let (known, above) = (std::mem::take(&mut x[j]), starts[j] as usize + 1..place);
                    for (&i, &l) in rows[above.clone()].iter().zip(&factor[above]) {
                        x[i as usize] = x[i as usize].minus_product(known, l);
                    }
                    let l = known.times(inverse[j]);
                    let l = if flushed(l.narrow()) == T::zero() { DoubleWord::default() } else { l };
                    (factor[place], pivot) = (l, pivot.minus_product(known, l));
                    terms += (known.narrow() * l.narrow()).abs();
                }
                // In double words, the rounding of the terms is ε² of their size.
                let sound = regularised(pivot.narrow(), (T::epsilon() * terms).copysign(own.narrow()));
                if pivots == Pivots::Regularised && sound != pivot.narrow() {
                    pivot = DoubleWord::widen(sound);
                }
                inverse[k] = pivot.inverse();
                if !(inverse[k].narrow().is_normal() && budget.allows(SCATTERED_ENTRY * row.len() as f64)) {
                    return false;
                }
            }
            true
        }
    }

    pub fn solve(&mut self, vector: &mut [T]) {
        let x = &mut self.work[..];
        x.iter_mut().zip(&*vector).for_each(|(x, &b)| *x = DoubleWord::widen(b));
        let (starts, rows, factor) = (&self.starts[..], &self.rows[..], &self.factor[..]);
        let below = |j: usize| starts[j] as usize + 1..starts[j + 1] as usize;
        let inverse = &self.inverse_pivots[..x.len()];
        simd! {
            for j in 0..x.len() {
                let known = x[j];
                for (&i, &l) in rows[below(j)].iter().zip(&factor[below(j)]) {
                    x[i as usize] = x[i as usize].minus_product(known, l);
                }
            }
            for j in (0..x.len()).rev() {
                let mut sum = x[j].times(inverse[j]);
                for (&i, &l) in rows[below(j)].iter().zip(&factor[below(j)]).rev() {
                    sum = sum.minus_product(l, x[i as usize]);
                }
                x[j] = sum;
            }
        }
        vector.iter_mut().zip(x).for_each(|(out, x)| *out = x.narrow());
    }
}
