//! Up-looking LDLᵀ (Davis 2005), one row at a time, for a factor too sparse to have useful dense blocks.
//!
//! Row k of L solves a triangular system with the rows above it. faer's routine finds that row's
//! pattern again in every factorisation, and cannot judge a pivot by the terms that cancelled in it.
//! This one lists the patterns once, on faer's analysis, and also runs in double-word arithmetic.
//!
//! Each column of the factor has a place for its pivot, then the entries of L below it.

use faer::sparse::linalg::cholesky::simplicial::SymbolicSimplicialCholesky;

use super::{Pivots, SCATTERED_ENTRY, Triangle};
use crate::linalg::double_word::Number;
use crate::linalg::ldlt::{flushed, regularised};
use crate::linalg::{Budget, simd};
use crate::scalar::Scalar;

type Symbolic = SymbolicSimplicialCholesky<u32>;

#[derive(Clone)]
pub(super) struct Simplicial<N> {
    /// For each row of L, the columns of its entries and their places in the factor.
    row_starts: Vec<u32>,
    row_entries: Vec<[u32; 2]>,
    /// The columns of the factor.
    starts: Vec<u32>,
    rows: Vec<u32>,
    factor: Vec<N>,
    pub inverse_pivots: Vec<N>,
}

impl<N: Copy + Default> Simplicial<N> {
    pub fn new(symbolic: &Symbolic) -> Self {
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
        let (factor, inverse_pivots) = (vec![N::default(); rows.len()], vec![N::default(); n]);
        Self {
            row_starts,
            row_entries,
            starts: starts.to_vec(),
            rows: rows.to_vec(),
            factor,
            inverse_pivots,
        }
    }

    /// Factors an upper triangle. `x` is scratch.
    pub fn factor<T: Scalar>(
        &mut self,
        matrix: &Triangle<T>,
        pivots: Pivots,
        x: &mut [N],
        budget: &mut Budget,
    ) -> bool
    where
        N: Number<T>,
    {
        let (starts, rows, factor) = (&self.starts[..], &self.rows[..], &mut self.factor[..]);
        let (row_starts, row_entries) = (&self.row_starts[..], &self.row_entries[..]);
        let inverse = &mut self.inverse_pivots[..];
        // Digits that a wider number has to spare make the terms of a pivot count for less.
        let spare = T::epsilon().powi(N::WORDS - 1);
        x.fill(N::default());
        simd! {
            for k in 0..x.len() {
                let span = matrix.span(k);
                for (&i, &value) in matrix.rows[span.clone()].iter().zip(&matrix.values[span]) {
                    x[i as usize] = N::widen(value);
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
                    let l = if flushed(l.narrow()) == T::zero() { N::default() } else { l };
                    (factor[place], pivot) = (l, pivot.minus_product(known, l));
                    terms += (known.narrow() * l.narrow()).abs();
                }
                let sound = regularised(pivot.narrow(), (spare * terms).copysign(own.narrow()));
                if pivots == Pivots::Regularised && sound != pivot.narrow() {
                    pivot = N::widen(sound);
                }
                inverse[k] = pivot.inverse();
                if !(inverse[k].narrow().is_normal() && budget.allows(SCATTERED_ENTRY * row.len() as f64)) {
                    return false;
                }
            }
            true
        }
    }

    pub fn solve<T>(&self, x: &mut [N])
    where
        N: Number<T>,
    {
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
    }
}

pub(super) fn flops(symbolic: &Symbolic) -> f64 {
    symbolic.col_ptr().windows(2).map(|span| f64::from(span[1] - span[0]).powi(2)).sum()
}
