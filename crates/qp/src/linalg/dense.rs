//! faer's dense routines, on column-major slices and without allocation.

use std::mem::MaybeUninit;

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::{llt, llt_pivoting};
use faer::linalg::triangular_inverse;
use faer::{Accum, MatMut, MatRef, Par};

pub(crate) use super::tiled::solve_lower;
use super::vector::LANES;
use super::{Budget, ldlt, simd, tiled, triangle};
use crate::scalar::Scalar;

/// Up to this order a factorisation takes a tenth of a second, and its scratch fits on the stack.
const BRIEF: usize = 2000;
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

/// Overwrites the lower triangle of a symmetric matrix with L, where LLᵀ is the matrix. Fails with
/// the column whose pivot is not positive, or with any if the budget says to stop.
pub(crate) fn cholesky<T: Scalar>(
    panel: &mut [T],
    n: usize,
    stride: usize,
    budget: Budget,
) -> Result<(), usize> {
    if n <= SMALL {
        return simd!(triangle::cholesky(panel, n, stride));
    }
    if n <= BRIEF && !tiled::applies([n; 3]) {
        let (matrix, (plain, params)) = (view_mut(panel, n, n, stride), Default::default());
        let scratch = &mut [MaybeUninit::uninit(); STACK_BYTES];
        return llt::factor::cholesky_in_place(
            matrix,
            plain,
            budget.par,
            MemStack::new(scratch),
            params,
        )
        .map(drop)
        .map_err(|llt::factor::LltError::NonPositivePivot { index }| index);
    }
    let mut negative = Vec::new();
    let factored = signed_cholesky(panel, [n, stride], &mut negative, budget);
    negative.first().map_or(factored, |&column| Err(column))
}

/// The same for LSLᵀ, where S is diagonal with −1 in the columns that it lists as `negative`, and
/// otherwise 1. It fails only on a pivot that is zero or not finite.
pub(crate) fn signed_cholesky<T: Scalar>(
    panel: &mut [T],
    [n, stride]: [usize; 2],
    negative: &mut Vec<usize>,
    mut budget: Budget,
) -> Result<(), usize> {
    let factored = ldlt::factor(panel, [n, n, stride], &mut [], &mut budget);
    for j in 0..n {
        let column = &mut panel[j * stride..][j..n];
        let root = column[0].abs().sqrt();
        if !root.is_normal() {
            return Err(j);
        }
        negative.extend((column[0] < T::zero()).then_some(j));
        column.iter_mut().for_each(|entry| *entry *= root);
        column[0] = root;
    }
    if factored { Ok(()) } else { Err(0) }
}

/// Overwrites a semidefinite matrix with the Cholesky factor of its rows in another order, as far as
/// its numerical rank. Returns that order and the rank.
pub(crate) fn pivoted_cholesky<T: Scalar>(matrix: MatMut<T>) -> Option<(Vec<usize>, usize)> {
    use llt_pivoting::factor::{cholesky_in_place, cholesky_in_place_scratch};
    let (n, params) = (matrix.nrows(), Default::default());
    let mut scratch = MemBuffer::new(cholesky_in_place_scratch::<usize, T>(n, Par::Seq, params));
    let (mut order, mut inverse, stack) = (vec![0; n], vec![0; n], MemStack::new(&mut scratch));
    let found = cholesky_in_place(matrix, &mut order, &mut inverse, Par::Seq, stack, params);
    let rank = found.ok()?.0.rank;
    Some((order, rank))
}

/// Adds BBᵀ to the lower triangle of `sum`, or replaces that triangle with it.
pub(crate) fn outer_product<T: Scalar>(sum: MatMut<T>, mode: Accum, b: MatRef<T>, par: Par) {
    tiled::lower_product(sum, mode, [b, b.transpose()], T::one(), par);
}

/// Writes L⁻ᵀ to the upper triangle of `out`, which holds zeros, unless the budget says to stop.
pub(crate) fn invert_transposed<T: Scalar>(out: MatMut<T>, l: MatRef<T>, mut budget: Budget) {
    const PIECE: usize = 256;
    let (n, mut inverse) = (l.nrows(), out.transpose_mut());
    if n <= BRIEF && !tiled::applies([n; 3]) {
        return triangular_inverse::invert_lower_triangular(inverse, l, budget.par);
    }
    for j in (0..n).step_by(PIECE) {
        let (height, width) = (n - j, PIECE.min(n - j));
        let mut columns = inverse.as_mut().submatrix_mut(j, j, height, width);
        (0..width).for_each(|c| columns[(c, c)] = T::one());
        solve_lower(l.submatrix(j, j, height, height), columns, budget.par);
        if !budget.allows((height * height * width) as f64) {
            return;
        }
    }
}

/// faer's product sets up a buffer the first time that a thread uses it. This makes it do so now.
pub(crate) fn warm_up<T: Scalar>() {
    const N: usize = 24;
    let (b, mut sum) = ([T::zero(); N * N], [T::zero(); N * N]);
    outer_product(view_mut(&mut sum, N, N, N), Accum::Add, view(&b, N, N, N), Par::Seq);
}
