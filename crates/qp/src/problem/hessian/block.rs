//! P in any form as an [`Operator`], for the methods that work on a few variables at a time.

use super::shards::Shards;
use super::{Factor, Hessian, LowRank, Operator, Structure};
use crate::linalg::dense::{outer_product, view, view_mut};
use crate::linalg::matrix::Row;
use crate::linalg::{dot, simd, vector};
use crate::scalar::Scalar;

impl<T: Scalar> Hessian<T> {
    pub(crate) fn as_operator(&self) -> &dyn Operator<T> {
        &self.0
    }

    /// Writes all of P, row after row.
    pub(crate) fn write_dense(&self, out: &mut [T], par: faer::Par) {
        let n = self.dim();
        let Some((diagonal, v)) = self.as_low_rank().filter(|(_, v)| v.as_dense().is_some()) else {
            let all = Vec::from_iter(0..n);
            return self.0.block(&all, &all, out);
        };
        let v = view(v.values(), v.ncols(), n, v.ncols()).transpose();
        outer_product(view_mut(out, n, n, n), faer::Accum::Replace, v, par);
        for j in 0..n {
            out[j * n + j] += diagonal[j];
            (0..j).for_each(|i| out[j * n + i] = out[i * n + j]);
        }
    }
}

impl<T: Scalar> Operator<T> for Structure<T> {
    fn dim(&self) -> usize {
        match self {
            Structure::Operator(operator) => operator.dim(),
            Structure::Explicit(matrix) => matrix.nrows(),
            Structure::LowRank(low_rank) => low_rank.diagonal.len(),
        }
    }

    fn block(&self, rows: &[usize], columns: &[usize], block: &mut [T]) {
        match self {
            Structure::Operator(operator) => operator.block(rows, columns, block),
            Structure::Explicit(matrix) => {
                for (&i, line) in rows.iter().zip(block.chunks_mut(columns.len().max(1))) {
                    line.iter_mut()
                        .zip(columns)
                        .for_each(|(entry, &j)| *entry = matrix.row(i).get(j));
                }
            }
            Structure::LowRank(low_rank) => low_rank_block(low_rank, rows, columns, block),
        }
    }

    fn diagonal(&self, diagonal: &mut [T]) {
        match self {
            Structure::Operator(operator) => operator.diagonal(diagonal),
            Structure::Explicit(matrix) => {
                diagonal.iter_mut().enumerate().for_each(|(i, p)| *p = matrix.row(i).get(i));
            }
            Structure::LowRank(low_rank) => diagonal.iter_mut().enumerate().for_each(|(i, p)| {
                let row = low_rank.factor.row(i).values();
                *p = low_rank.diagonal[i] + dot(row, row);
            }),
        }
    }

    fn multiply(&self, rows: &[usize], columns: &[usize], x: &[f64], product: &mut [f64]) {
        let (matrix, low_rank) = match self {
            Structure::Operator(operator) => return operator.multiply(rows, columns, x, product),
            Structure::Explicit(matrix) => (matrix, None),
            Structure::LowRank(low_rank) => (&low_rank.factor, Some(low_rank)),
        };
        // Px if P is explicit, since it is symmetric, and otherwise Vᵀx.
        let mut sum = vec![0.0; matrix.ncols()];
        for (&j, x) in columns.iter().zip(x) {
            matrix.row(j).entries().for_each(|(k, v)| sum[k] += v.as_f64() * x);
        }
        let Some(low_rank) = low_rank else {
            return product.iter_mut().zip(rows).for_each(|(entry, &i)| *entry = sum[i]);
        };
        let mut dx = vec![0.0; self.dim()];
        columns.iter().zip(x).for_each(|(&j, x)| dx[j] = low_rank.diagonal[j].as_f64() * x);
        for (entry, &i) in product.iter_mut().zip(rows) {
            *entry = dx[i] + matrix.row(i).dot_in_double(&sum);
        }
    }

    fn approximation(&self) -> Option<&dyn Operator<f32>> {
        match self {
            Structure::Operator(operator) => operator.approximation(),
            _ => None,
        }
    }

    fn approximation_error(&self, row: usize) -> f64 {
        match self {
            Structure::Operator(operator) => operator.approximation_error(row),
            _ => f64::INFINITY,
        }
    }

    fn shards(&self) -> Option<&dyn Shards> {
        match self {
            Structure::Operator(operator) => operator.shards(),
            _ => None,
        }
    }

    fn factor(&self) -> Option<Factor<'_, T>> {
        match self {
            Structure::Operator(operator) => operator.factor(),
            Structure::Explicit(_) => None,
            Structure::LowRank(LowRank { diagonal, factor, .. }) => {
                let rows = (0..factor.nrows()).map(|i| match factor.row(i) {
                    Row::Dense(values) => (&[][..], values),
                    Row::Sparse(columns, values) => (columns, values),
                });
                Some(Factor::new(diagonal, factor.ncols(), rows))
            }
        }
    }
}

/// A block of D + VVᵀ. The rows of V in `columns` are transposed, a strip at a time, so that each
/// entry of a sparse row still gives a whole vector of products.
fn low_rank_block<T: Scalar>(p: &LowRank<T>, rows: &[usize], columns: &[usize], block: &mut [T]) {
    const STRIP: usize = 64;
    let mut transposed = vec![[T::zero(); STRIP]; p.factor.ncols()];
    for (start, strip) in (0..).step_by(STRIP).zip(columns.chunks(STRIP)) {
        let entries = || {
            strip
                .iter()
                .enumerate()
                .flat_map(|(place, &j)| p.factor.row(j).entries().map(move |(k, v)| (k, place, v)))
        };
        entries().for_each(|(k, place, v)| transposed[k][place] = v);
        for (&i, line) in rows.iter().zip(block.chunks_mut(columns.len())) {
            let mut sums = [T::zero(); STRIP];
            simd!(for (k, v) in p.factor.row(i).entries() {
                vector::axpy(v, &transposed[k], &mut sums);
            });
            for ((entry, sum), &j) in line[start..].iter_mut().zip(sums).zip(strip) {
                *entry = if i == j { sum + p.diagonal[i] } else { sum };
            }
        }
        entries().for_each(|(k, place, _)| transposed[k][place] = T::zero());
    }
}
