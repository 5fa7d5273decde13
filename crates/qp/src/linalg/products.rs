//! Products of a [`Matrix`] with a vector: plain, in magnitudes, and by compensated dot products.

use super::simd;
use super::vector::{self, add_product_exactly};
use crate::linalg::matrix::{Matrix, Row};
use crate::scalar::Scalar;

impl<T: Scalar> Matrix<T> {
    /// out = Mx.
    pub(crate) fn times(&self, x: &[T], out: &mut [T]) {
        simd!(self.write_product(x, out));
    }

    /// The same, for a caller that is inside [`simd!`].
    #[inline(always)]
    pub(crate) fn write_product(&self, x: &[T], out: &mut [T]) {
        if let Some(panel) = self.as_dense() {
            return vector::panel_dots(panel, self.ncols(), &x[..self.ncols()], out);
        }
        for (i, out) in out.iter_mut().enumerate() {
            *out = self.row(i).dot_with(x);
        }
    }

    /// out += Mᵀy. Rows of zero weight are not read.
    pub(crate) fn add_transposed_times(&self, y: &[T], out: &mut [T]) {
        simd! {
            if let Some(panel) = self.as_dense() {
                return vector::panel_combine(panel, self.ncols(), y, out);
            }
            for (i, &weight) in y.iter().enumerate() {
                if weight != T::zero() {
                    self.row(i).add_to(weight, out);
                }
            }
        }
    }

    /// out += Mx and size += |M||x|.
    pub(crate) fn add_times_with_size(&self, x: &[T], out: &mut [T], size: &mut [T]) {
        simd! {
            for (i, (out, size)) in out.iter_mut().zip(size).enumerate() {
                let row = self.row(i);
                *out += row.dot_with(x);
                *size += row.sum_with(x, |a, x, sum| sum + (a * x).abs());
            }
        }
    }

    /// out += Mᵀy and size += |M|ᵀ|y|.
    pub(crate) fn add_transposed_times_with_size(&self, y: &[T], out: &mut [T], size: &mut [T]) {
        simd! {
            for (i, &weight) in y.iter().enumerate() {
                if weight != T::zero() {
                    let row = self.row(i);
                    row.add_to(weight, out);
                    row.update(size, |a, size| weight.abs().mul_add(a.abs(), size));
                }
            }
        }
    }

    /// high + low += Mx, by compensated dot products.
    pub(crate) fn add_times_exactly(&self, x: &[T], high: &mut [T], low: &mut [T]) {
        simd! {
            for (i, (high, low)) in high.iter_mut().zip(low).enumerate() {
                for (j, a) in self.row(i).entries() {
                    add_product_exactly(a, x[j], high, low);
                }
            }
        }
    }

    /// high + low += Mᵀy, by compensated dot products.
    pub(crate) fn add_transposed_times_exactly(&self, y: &[T], high: &mut [T], low: &mut [T]) {
        simd! {
            for (i, &weight) in y.iter().enumerate() {
                match self.row(i) {
                    _ if weight == T::zero() => {}
                    Row::Dense(values) => {
                        for ((&a, high), low) in values.iter().zip(&mut *high).zip(&mut *low) {
                            add_product_exactly(a, weight, high, low);
                        }
                    }
                    Row::Sparse(columns, values) => {
                        for (&j, &a) in columns.iter().zip(values) {
                            add_product_exactly(a, weight, &mut high[j as usize], &mut low[j as usize]);
                        }
                    }
                }
            }
        }
    }

    /// The number of entries that are not zero.
    pub(crate) fn count_nonzeros(&self) -> usize {
        simd!(self.values().iter().filter(|&&a| a != T::zero()).count())
    }

    /// Writes the entries of row `i` in `columns`, which may be in any order, to `out`.
    /// `spread` holds a zero for each column of the matrix, before and after.
    #[inline(always)]
    pub(crate) fn gather(&self, i: usize, columns: &[usize], spread: &mut [T], out: &mut [T]) {
        let row = self.row(i);
        let source = match row {
            Row::Dense(values) => values,
            Row::Sparse(..) => {
                row.update(spread, |a, _| a);
                &*spread
            }
        };
        for (out, &j) in out.iter_mut().zip(columns) {
            *out = source[j];
        }
        if let Row::Sparse(..) = row {
            row.update(spread, |_, _| T::zero());
        }
    }
}
