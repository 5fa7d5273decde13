//! Matrix products and triangular solves that do not allocate on any processor.
//!
//! On x86-64, faer's own do not. Elsewhere it allocates in every product beyond 16 × 16 × 16, so those that a
//! real-time loop could contain are given to it in tiles of that size.

use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, MatMut, MatRef, Par};

use crate::scalar::Scalar;

const TILE: usize = 16;
/// Beyond this many multiply-adds, a product takes milliseconds, and gains from packed operands and threads.
const MOST: usize = 1 << 24;

/// Whether a product of these dimensions is taken in tiles. It ignores the threads, which would change the bits.
pub(super) fn applies(dimensions: [usize; 3]) -> bool {
    let size = dimensions.into_iter().fold(1, usize::saturating_mul);
    !cfg!(target_arch = "x86_64") && size <= MOST
}

/// Adds `factor`·AB to the part of a tall `target` that is on or below its diagonal, or replaces that part.
pub(super) fn lower_product<T: Scalar>(
    target: MatMut<T>,
    mode: Accum,
    [a, b]: [MatRef<T>; 2],
    factor: T,
    par: Par,
) {
    match applies([a.nrows(), a.ncols(), b.ncols()]) {
        true => lower_product_in_tiles(target, mode, [a, b], factor),
        false => whole_lower_product(target, mode, [a, b], factor, par),
    }
}

/// B ← L⁻¹B.
pub(crate) fn solve_lower<T: Scalar>(l: MatRef<T>, b: MatMut<T>, par: Par) {
    match applies([l.nrows(), l.ncols(), b.ncols()]) {
        true => solve_lower_in_tiles(l, b),
        false => solve_lower_triangular_in_place(l, b, par),
    }
}

fn whole_lower_product<T: Scalar>(
    target: MatMut<T>,
    mode: Accum,
    [a, b]: [MatRef<T>; 2],
    factor: T,
    par: Par,
) {
    let (width, lower, full) =
        (target.ncols(), BlockStructure::TriangularLower, BlockStructure::Rectangular);
    let ((square, below), (top, bottom)) = (target.split_at_row_mut(width), a.split_at_row(width));
    triangular::matmul(square, lower, mode, top, full, b, full, factor, par);
    matmul(below, mode, bottom, b, factor, par);
}

/// The start and length of each tile from `first` to `end`.
fn tiles(first: usize, end: usize) -> impl Iterator<Item = (usize, usize)> {
    (first..end).step_by(TILE).map(move |start| (start, TILE.min(end - start)))
}

fn lower_product_in_tiles<T: Scalar>(
    mut target: MatMut<T>,
    mode: Accum,
    [a, b]: [MatRef<T>; 2],
    factor: T,
) {
    for (j, width) in tiles(0, b.ncols()) {
        // A product with no terms must still replace the target.
        for (k, depth) in tiles(0, a.ncols()).chain((a.ncols() == 0).then_some((0, 0))) {
            let (mode, b) =
                (if k == 0 { mode } else { Accum::Add }, b.submatrix(k, j, depth, width));
            for (i, height) in tiles(j, a.nrows()) {
                let target = target.rb_mut().submatrix_mut(i, j, height, width);
                let a = a.submatrix(i, k, height, depth);
                match i == j {
                    true => whole_lower_product(target, mode, [a, b], factor, Par::Seq),
                    false => matmul(target, mode, a, b, factor, Par::Seq),
                }
            }
        }
    }
}

fn solve_lower_in_tiles<T: Scalar>(l: MatRef<T>, mut b: MatMut<T>) {
    for (j, width) in tiles(0, b.ncols()) {
        for (i, height) in tiles(0, l.nrows()) {
            let (solved, rest) = b.rb_mut().subcols_mut(j, width).split_at_row_mut(i);
            let mut own = rest.subrows_mut(0, height);
            for (k, depth) in tiles(0, i) {
                let (l, x) = (l.submatrix(i, k, height, depth), solved.rb().subrows(k, depth));
                matmul(own.rb_mut(), Accum::Add, l, x, -T::one(), Par::Seq);
            }
            solve_lower_triangular_in_place(l.submatrix(i, i, height, height), own, Par::Seq);
        }
    }
}

#[cfg(test)]
mod tests {
    use faer::Mat;

    use super::*;

    fn filled(rows: usize, columns: usize) -> Mat<f64> {
        Mat::from_fn(rows, columns, |i, j| ((7 * i + 3 * j * j + rows) as f64).sin())
    }

    #[test]
    fn tiles_agree_with_faer() {
        for [height, width, depth] in
            [[1, 1, 1], [16, 16, 0], [37, 37, 50], [70, 21, 16], [40, 5, 33]]
        {
            let (a, b) = (filled(height, depth), filled(width, depth));
            let factors = [a.as_ref(), b.transpose()];
            for mode in [Accum::Add, Accum::Replace] {
                let [mut tiled, mut whole] = [(); 2].map(|()| filled(height, width));
                lower_product_in_tiles(tiled.as_mut(), mode, factors, -1.0);
                whole_lower_product(whole.as_mut(), mode, factors, -1.0, Par::Seq);
                assert!((tiled - whole).norm_max() < 1e-13);
            }
            let l = filled(height, height) + Mat::<f64>::identity(height, height) * 10.0;
            let [mut tiled, mut whole] = [(); 2].map(|()| filled(height, width));
            solve_lower_in_tiles(l.as_ref(), tiled.as_mut());
            solve_lower_triangular_in_place(l.as_ref(), whole.as_mut(), Par::Seq);
            assert!((tiled - whole).norm_max() < 1e-13);
        }
    }
}
