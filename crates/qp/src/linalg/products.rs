//! Products of a [`Matrix`] with a vector: plain, with the magnitudes of their terms, and compensated.

use super::simd;
use super::vector::{self, add_product_exactly};
use crate::cost;
use crate::linalg::matrix::{Matrix, Row};
use crate::scalar::Scalar;

/// A vector of running sums. A formula that adds products to it serves every precision.
pub(crate) enum Sums<'a, T> {
    Plain(&'a mut [T]),
    /// The sums, and the total magnitude of each one's terms.
    Measured(&'a mut [T], &'a mut [T]),
    /// The same, and the rounding errors of the sums (Ogita, Rump and Oishi 2005). With those added,
    /// they are as accurate as in twice the precision.
    Compensated(&'a mut [T], &'a mut [T], &'a mut [T]),
}

impl<T: Scalar> Sums<'_, T> {
    /// Adds Mx.
    pub fn add_times(&mut self, matrix: &Matrix<T>, x: &[T]) {
        let magnitude = |a: T, x: T, sum: T| sum + (a * x).abs();
        match self {
            Self::Plain(sums) => simd! {
                if let Some(panel) = matrix.as_dense() {
                    return vector::add_panel_dots(panel, matrix.ncols(), &x[..matrix.ncols()], sums);
                }
                sums.iter_mut().enumerate().for_each(#[inline(always)] |(i, sum)| *sum += matrix.row(i).dot_with(x));
            },
            Self::Measured(sums, terms) => simd! {
                // Dense rows go in pairs, which share the loads of x.
                let paired = matrix.as_dense().map_or(0, |_| sums.len() / 2 * 2);
                let pairs = sums[..paired].as_chunks_mut().0.iter_mut().zip(terms.as_chunks_mut().0);
                for (i, (sums, terms)) in (0..).step_by(2).zip(pairs) {
                    let rows = [matrix.row(i).values(), matrix.row(i + 1).values()];
                    vector::add_measured_dots(rows, &x[..matrix.ncols()], [sums, terms]);
                }
                for (i, (sum, terms)) in (paired..).zip(sums[paired..].iter_mut().zip(&mut terms[paired..])) {
                    let (mut own, mut size) = (T::zero(), T::zero());
                    matrix.row(i).for_each_stored(#[inline(always)] |_, j, a| (own, size) = (a.mul_add(x[j], own), magnitude(a, x[j], size)));
                    (*sum, *terms) = (*sum + own, *terms + size);
                }
            },
            Self::Compensated(sums, terms, errors) => simd! {
                for (i, (sum, error)) in sums.iter_mut().zip(&mut **errors).enumerate() {
                    match matrix.row(i) {
                        Row::Dense(values) => vector::add_dot_exactly(values, x, sum, error),
                        row => row.for_each_stored(#[inline(always)] |_, j, a| add_product_exactly(a, x[j], sum, error)),
                    }
                    terms[i] += matrix.row(i).sum_with(x, magnitude);
                }
            },
        }
    }

    /// Adds Mᵀy. Rows of zero weight are not read.
    pub fn add_transposed_times(&mut self, matrix: &Matrix<T>, y: &[T]) {
        if let Self::Plain(sums) = self {
            return matrix.add_transposed_times(y, sums);
        }
        if let (Self::Measured(sums, terms), Some(panel)) = (&mut *self, matrix.as_dense()) {
            matrix.add_transposed_times(y, sums);
            return simd!(vector::panel_combine_magnitudes(panel, matrix.ncols(), y, terms));
        }
        simd!(for (i, &weight) in y.iter().enumerate() {
            if weight != T::zero() {
                self.add_row(weight, matrix.row(i));
            }
        });
    }

    /// Adds a multiple of each vector.
    pub fn add_vectors<const N: usize>(&mut self, weight: T, vectors: [&[T]; N]) {
        simd!(for vector in vectors {
            self.add_row(weight, Row::Dense(vector));
        });
    }

    /// Adds aⱼbⱼ to each sum j.
    pub fn add_products(&mut self, a: &[T], b: &[T]) {
        let pairs = a.iter().zip(b).enumerate();
        match self {
            Self::Plain(sums) => {
                sums.iter_mut().zip(pairs).for_each(|(sum, (_, (&a, &b)))| *sum += a * b)
            }
            Self::Measured(sums, terms) => pairs.for_each(|(j, (&a, &b))| {
                (sums[j], terms[j]) = (sums[j] + a * b, terms[j] + (a * b).abs());
            }),
            Self::Compensated(sums, terms, errors) => simd!(for (j, (&a, &b)) in pairs {
                add_product_exactly(a, b, &mut sums[j], &mut errors[j]);
                terms[j] += (a * b).abs();
            }),
        }
    }

    #[inline(always)]
    fn add_row(&mut self, weight: T, row: Row<T>) {
        let terms = match self {
            Self::Plain(sums) => return row.add_to(weight, sums),
            Self::Measured(sums, terms) => {
                row.add_to(weight, sums);
                terms
            }
            Self::Compensated(sums, terms, errors) => {
                match row {
                    Row::Dense(values) => {
                        for ((&a, sum), error) in values.iter().zip(&mut **sums).zip(&mut **errors)
                        {
                            add_product_exactly(a, weight, sum, error);
                        }
                    }
                    Row::Sparse(columns, values) => {
                        for (&j, &a) in columns.iter().zip(values) {
                            let j = j as usize;
                            add_product_exactly(a, weight, &mut sums[j], &mut errors[j]);
                        }
                    }
                }
                terms
            }
        };
        row.update(terms, |a, terms| weight.abs().mul_add(a.abs(), terms));
    }

    /// Adds the rounding errors to the sums.
    pub fn round(self) {
        if let Self::Compensated(sums, _, errors) = self {
            sums.iter_mut().zip(errors).for_each(|(sum, error)| *sum += *error);
        }
    }
}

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

    /// The same, where every nonzero yᵢ is `listed` under the index `first + i`. Returns the work.
    pub(crate) fn add_listed_rows(
        &self,
        listed: &[(usize, T)],
        first: usize,
        y: &[T],
        out: &mut [T],
    ) -> f64 {
        let rows = listed.iter().map(|entry| entry.0.wrapping_sub(first)).filter(|&i| i < y.len());
        if self.as_dense().is_some() {
            self.add_transposed_times(y, out);
            return cost::dense_product((rows.count() * self.ncols()) as f64);
        }
        let mut work = 0.0;
        simd!(for i in rows {
            self.row(i).add_to(y[i], out);
            work += 5.0 * cost::ROW + cost::SPARSE_ENTRY * self.row(i).values().len() as f64;
        });
        work
    }

    /// The [work](crate::cost) of a product.
    pub(crate) fn product_cost(&self) -> f64 {
        let entries = self.values().len() as f64;
        let reading = if self.as_dense().is_some() {
            cost::dense_product(entries)
        } else {
            cost::SPARSE_ENTRY * entries
        };
        reading + cost::ROW * self.nrows() as f64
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
