//! faer's dense routines, on column-major slices and without allocation.

use std::mem::MaybeUninit;

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::{ldlt, llt};
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::{triangular_inverse, triangular_solve};
use faer::{Accum, MatMut, MatRef, Par};

use super::vector::{self, LANES};
use super::{simd, triangle};
use crate::scalar::Scalar;

/// Scratch for a factorisation of up to some 4,000 columns fits in this much stack.
const STACK_BYTES: usize = 32 * 1024;

/// Up to this order, setting up faer's factorisation costs more than its blocking gains.
const SMALL: usize = 128;

/// The distance between columns of `len` entries. It is an odd number of cache lines, since a
/// power of two would map every column to the same cache sets.
pub(crate) fn stride_for(len: usize) -> usize {
    (len.div_ceil(LANES) | usize::from(len > 64)) * LANES
}

pub(crate) fn view<T>(panel: &[T], nrows: usize, ncols: usize, stride: usize) -> MatRef<'_, T> {
    MatRef::from_column_major_slice_with_stride(panel, nrows, ncols, stride)
}

pub(crate) fn view_mut<T>(
    panel: &mut [T],
    nrows: usize,
    ncols: usize,
    stride: usize,
) -> MatMut<'_, T> {
    MatMut::from_column_major_slice_with_stride_mut(panel, nrows, ncols, stride)
}

fn with_scratch<T: Scalar, R>(n: usize, work: impl FnOnce(&mut MemStack) -> R) -> R {
    let needed = faer::linalg::temp_mat_scratch::<T>(n, 1);
    if needed.unaligned_bytes_required() <= STACK_BYTES {
        work(MemStack::new(&mut [MaybeUninit::uninit(); STACK_BYTES]))
    } else {
        work(MemStack::new(&mut MemBuffer::new(needed)))
    }
}

/// Overwrites the lower triangle of a symmetric matrix with L, where LLᵀ is the matrix. Fails with
/// the column whose pivot is not positive.
pub(crate) fn cholesky<T: Scalar>(
    panel: &mut [T],
    n: usize,
    stride: usize,
    par: Par,
) -> Result<(), usize> {
    if n <= SMALL {
        return simd!(triangle::cholesky(panel, n, stride));
    }
    let matrix = view_mut(panel, n, n, stride);
    let (plain, params) = Default::default();
    with_scratch::<T, _>(n, |stack| {
        llt::factor::cholesky_in_place(matrix, plain, par, stack, params)
    })
    .map(drop)
    .map_err(|llt::factor::LltError::NonPositivePivot { index }| index)
}

/// Overwrites the lower triangle of a quasi-definite matrix with D and the unit triangle L, where
/// LDLᵀ is the matrix. Returns false on a pivot that is zero or not finite.
pub(crate) fn ldlt<T: Scalar>(panel: &mut [T], n: usize, stride: usize, par: Par) -> bool {
    let matrix = view_mut(panel, n, n, stride);
    let (plain, params) = Default::default();
    with_scratch::<T, _>(n, |stack| {
        ldlt::factor::cholesky_in_place(matrix, plain, par, stack, params)
    })
    .is_ok()
}

/// Solves LDLᵀx = b in place, with the factors from [`ldlt`].
pub(crate) fn solve_ldlt<T: Scalar>(panel: &[T], stride: usize, x: &mut [T]) {
    let n = x.len();
    simd! {
        for j in 0..n {
            vector::axpy(-x[j], &panel[j * stride..][j + 1..n], &mut x[j + 1..]);
        }
        for j in (0..n).rev() {
            let column = &panel[j * stride..][j..n];
            x[j] = x[j] / column[0] - vector::dot(&column[1..], &x[j + 1..]);
        }
    }
}

/// Adds BBᵀ to the lower triangle of `sum`, or replaces that triangle with it.
pub(crate) fn outer_product<T: Scalar>(sum: MatMut<T>, mode: Accum, b: MatRef<T>, par: Par) {
    let (lower, full) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
    triangular::matmul(sum, lower, mode, b, full, b.transpose(), full, T::one(), par);
}

/// B ← L⁻¹B.
pub(crate) fn solve_lower<T: Scalar>(l: MatRef<T>, b: MatMut<T>, par: Par) {
    triangular_solve::solve_lower_triangular_in_place(l, b, par);
}

/// Writes L⁻ᵀ to the upper triangle of `out`.
pub(crate) fn invert_transposed<T: Scalar>(out: MatMut<T>, l: MatRef<T>, par: Par) {
    triangular_inverse::invert_lower_triangular(out.transpose_mut(), l, par);
}

/// faer's product sets up a buffer the first time that a thread uses it. This makes it do so now.
pub(crate) fn warm_up<T: Scalar>() {
    const N: usize = 24;
    let (b, mut sum) = ([T::zero(); N * N], [T::zero(); N * N]);
    outer_product(view_mut(&mut sum, N, N, N), Accum::Add, view(&b, N, N, N), Par::Seq);
}
