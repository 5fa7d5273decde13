//! One row of a matrix, dense or compressed, and its vector kernels.

use super::vector::{sum_pairs, update_pairs};
use super::{generic, largest};
use crate::scalar::Scalar;

/// One row of a [`Matrix`](super::matrix::Matrix).
#[derive(Clone, Copy)]
pub(crate) enum Row<'a, T> {
    Dense(&'a [T]),
    Sparse(&'a [u32], &'a [T]),
}

impl<'a, T: Scalar> Row<'a, T> {
    /// The nonzero entries with their columns.
    #[inline(always)]
    pub(crate) fn entries(self) -> impl Iterator<Item = (usize, T)> + 'a {
        self.stored().filter(|entry| entry.1 != T::zero())
    }

    /// Visits each stored entry with its place in the row and its column, in a loop that vectorises.
    #[inline(always)]
    pub(crate) fn for_each_stored(self, mut visit: impl FnMut(usize, usize, T)) {
        match self {
            Row::Dense(values) => values.iter().enumerate().for_each(|(k, &a)| visit(k, k, a)),
            Row::Sparse(columns, values) => {
                for (k, (&j, &a)) in columns.iter().zip(values).enumerate() {
                    visit(k, j as usize, a);
                }
            }
        }
    }

    /// The row's pattern with its values: a compressed row's stored zeros too, which may change.
    #[inline(always)]
    pub(crate) fn pattern(self) -> impl Iterator<Item = (usize, T)> + 'a {
        let compressed = matches!(self, Row::Sparse(..));
        self.stored().filter(move |entry| compressed || entry.1 != T::zero())
    }

    #[inline(always)]
    fn stored(self) -> impl Iterator<Item = (usize, T)> + 'a {
        let (columns, values) = match self {
            Row::Dense(values) => (None, values),
            Row::Sparse(columns, values) => (Some(columns), values),
        };
        let column = move |k: usize| columns.map_or(k, |columns| columns[k] as usize);
        values.iter().enumerate().map(move |(k, &value)| (column(k), value))
    }

    #[inline(always)]
    pub(crate) fn get(self, j: usize) -> T {
        match self {
            Row::Dense(values) => values[j],
            Row::Sparse(columns, values) => {
                columns.binary_search(&(j as u32)).map_or(T::zero(), |k| values[k])
            }
        }
    }

    /// The column of the stored entry at place `k`.
    #[inline(always)]
    pub(crate) fn column(self, k: usize) -> usize {
        if let Row::Sparse(columns, _) = self { columns[k] as usize } else { k }
    }

    /// The stored entries, without their columns.
    #[inline(always)]
    pub(crate) fn values(self) -> &'a [T] {
        let (Row::Dense(values) | Row::Sparse(_, values)) = self;
        values
    }

    /// Σ `term(aⱼ, xⱼ)` over the row's entries aⱼ, where `term` adds onto its third argument.
    #[inline(always)]
    pub(crate) fn sum_with(self, x: &[T], term: impl Fn(T, T, T) -> T) -> T {
        match self {
            Row::Dense(values) => sum_pairs(values, x, term),
            Row::Sparse(columns, values) => {
                let ((quads, columns), (entries, values)) =
                    (columns.as_chunks::<4>(), values.as_chunks::<4>());
                let mut sum = T::zero();
                for (j, a) in quads.iter().zip(entries) {
                    let pair = |k: usize| {
                        term(
                            a[k],
                            x[j[k] as usize],
                            term(a[k + 1], x[j[k + 1] as usize], -T::zero()),
                        )
                    };
                    sum += pair(0) + pair(2);
                }
                for (&j, &a) in columns.iter().zip(values) {
                    // Adding last keeps the chain of dependent operations short.
                    sum += term(a, x[j as usize], -T::zero());
                }
                sum
            }
        }
    }

    /// outⱼ ← `update(aⱼ, outⱼ)` over the row's entries aⱼ.
    #[inline(always)]
    pub(crate) fn update(self, out: &mut [T], update: impl Fn(T, T) -> T) {
        match self {
            Row::Dense(values) => update_pairs(values, out, update),
            Row::Sparse(columns, values) => {
                for (&j, &a) in columns.iter().zip(values) {
                    out[j as usize] = update(a, out[j as usize]);
                }
            }
        }
    }

    #[inline(always)]
    pub(crate) fn dot_with(self, x: &[T]) -> T {
        self.sum_with(x, T::mul_add)
    }

    /// Σ aⱼ²·weightⱼ.
    #[inline(always)]
    pub(crate) fn weighted_squares(self, weights: &[T]) -> T {
        self.sum_with(weights, |a, weight, sum| (a * a).mul_add(weight, sum))
    }

    /// The same in double precision, whatever the row's own.
    pub(crate) fn dot_in_double(self, x: &[f64]) -> f64 {
        match self {
            Row::Dense(values) => values.iter().zip(x).map(|(a, x)| a.as_f64() * x).sum(),
            Row::Sparse(columns, values) => {
                values.iter().zip(columns).map(|(a, &j)| a.as_f64() * x[j as usize]).sum()
            }
        }
    }

    /// A generic right side for row number `i`, in its units. Only independent rows are consistent with them.
    pub(crate) fn generic_right_side(self, i: usize) -> T {
        let size = largest(self.values().iter().copied());
        generic::<T>(i) * if size > T::zero() { size } else { T::one() }
    }

    /// out = row.
    #[inline(always)]
    pub(crate) fn write_to(self, out: &mut [T]) {
        if let Row::Dense(values) = self {
            return out.copy_from_slice(values);
        }
        out.fill(T::zero());
        self.update(out, |a, _| a);
    }

    /// out += weight · row.
    #[inline(always)]
    pub(crate) fn add_to(self, weight: T, out: &mut [T]) {
        self.update(out, |a, out| weight.mul_add(a, out));
    }
}
