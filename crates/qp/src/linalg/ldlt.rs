//! Dense LDLᵀ without pivoting, by recursion on the columns (Gustavson 1997).
//!
//! The left half of the columns is factored, the right half is updated by one product, and then it
//! is factored in turn. faer does the products. Its own LDLᵀ cannot be stopped midway, cannot judge
//! a pivot by the terms that cancelled in it, and takes only a square matrix, where a supernode is
//! taller than it is wide.

use faer::Accum;
use faer::reborrow::{Reborrow, ReborrowMut};

use super::dense::{view, view_mut};
use super::{Budget, simd, vector};
use crate::scalar::Scalar;

/// Up to this many columns, vector kernels beat a matrix product.
const NARROW: usize = 16;
/// A product is cut into pieces of this many columns and terms, between which a caller may stop it.
const PIECE: usize = 768;

/// Dynamic regularisation: gives the pivot the sign of `terms`, and a magnitude of at least ε·|terms|.
/// `terms` is the magnitude of what was subtracted from it, so a smaller pivot has no correct digit.
#[inline(always)]
pub(super) fn regularised<T: Scalar>(pivot: T, terms: T) -> T {
    let rounding = T::epsilon() * terms.abs();
    if pivot * terms.signum() < rounding {
        pivot.abs().max(rounding).copysign(terms)
    } else {
        pivot
    }
}

/// Zero in place of an entry of L whose square would be subnormal. Fill decays that far in long
/// chains, and many processors take a hundred times as long over such numbers.
#[inline(always)]
pub(super) fn flushed<T: Scalar>(entry: T) -> T {
    if entry.abs() < T::min_positive_value().sqrt() { T::zero() } else { entry }
}

/// Overwrites the first `width` columns of a symmetric matrix of order `height` with D and the unit
/// triangle L. It reads their lower part, and uses the upper as scratch. Pivots are [`regularised`]
/// if `terms` has an entry for each column. Returns false on a pivot that is zero or not finite, or
/// if the budget says to stop.
pub(crate) fn factor<T: Scalar>(
    panel: &mut [T],
    [height, width, stride]: [usize; 3],
    terms: &mut [T],
    budget: &mut Budget,
) -> bool {
    if width <= NARROW {
        return simd!(factor_narrow(panel, [height, width, stride], terms));
    }
    let half = (width / 2).next_multiple_of(NARROW / 2);
    let (left_terms, right_terms) = terms.split_at_mut(half.min(terms.len()));
    if !factor(panel, [height, half, stride], left_terms, budget) {
        return false;
    }
    // DLᵀ goes above the diagonal of the right half.
    let (left, right) = panel.split_at_mut(half * stride);
    for first in (0..half).step_by(NARROW) {
        for c in 0..width - half {
            let mut sum = T::zero();
            for k in first..half.min(first + NARROW) {
                let l = left[k * stride + half + c];
                right[c * stride + k] = l * left[k * stride + k];
                sum += (l * right[c * stride + k]).abs();
            }
            right_terms.get_mut(c).into_iter().for_each(|terms| *terms += sum.copysign(*terms));
        }
    }
    let l = view(left, height, half, stride).subrows(half, height - half);
    let (dl, mut rest) = view_mut(right, height, width - half, stride).split_at_row_mut(half);
    for c in (0..width - half).step_by(PIECE) {
        for k in (0..half).step_by(PIECE) {
            let (columns, depth) = (PIECE.min(width - half - c), PIECE.min(half - k));
            let rows = height - half - c;
            let target = rest.rb_mut().submatrix_mut(c, c, rows, columns);
            let factors = [l.submatrix(c, k, rows, depth), dl.rb().submatrix(k, c, depth, columns)];
            if !subtract_lower(target, factors, Accum::Add, budget) {
                return false;
            }
        }
    }
    factor(&mut right[half..], [height - half, width - half, stride], right_terms, budget)
}

/// Adds −AB to the part of a tall `target` that is on or below its diagonal, or replaces that part.
pub(super) fn subtract_lower<T: Scalar>(
    target: faer::MatMut<T>,
    [a, b]: [faer::MatRef<T>; 2],
    mode: Accum,
    budget: &mut Budget,
) -> bool {
    let flops = 2.0 * (target.nrows() * target.ncols()) as f64 * a.ncols() as f64;
    super::tiled::lower_product(target, mode, [a, b], -T::one(), budget.par_for(flops));
    budget.allows(flops)
}

#[inline(always)]
fn factor_narrow<T: Scalar>(
    panel: &mut [T],
    [height, width, stride]: [usize; 3],
    terms: &[T],
) -> bool {
    let mut weights = [T::zero(); NARROW];
    for j in 0..width {
        let (done, rest) = panel.split_at_mut(j * stride + j);
        let (column, mut sum) = (&mut rest[..height - j], T::zero());
        for k in 0..j {
            let l = done[k * stride + j];
            weights[k] = -l * done[k * stride + k];
            sum += (l * weights[k]).abs();
        }
        vector::panel_combine(&done[j..], stride, &weights[..j], column);
        if let Some(&terms) = terms.get(j) {
            column[0] = regularised(column[0], terms + sum.copysign(terms));
        }
        let inverse = column[0].recip();
        if !inverse.is_normal() {
            return false;
        }
        column[1..].iter_mut().for_each(|entry| *entry = flushed(*entry * inverse));
    }
    true
}

/// Solves LDLᵀx = b in place, with the factors of a square matrix.
pub(crate) fn solve<T: Scalar>(panel: &[T], stride: usize, x: &mut [T]) {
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
