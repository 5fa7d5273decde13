//! Checks that a matrix is symmetric but for rounding, and makes it exactly so.

use crate::error::Error;
use crate::linalg::matrix::Matrix;
use crate::scalar::Scalar;
use crate::tolerance;

/// Whether `a` and `b`, mirror images between the diagonal entries given, differ only by rounding.
fn nearly_equal<T: Scalar>(a: T, b: T, diagonal: impl FnOnce() -> (T, T)) -> bool {
    a == b || {
        let (first, second) = diagonal();
        let size = (first.abs().sqrt() * second.abs().sqrt()).max(a.abs());
        (a - b).abs() <= tolerance::asymmetry::<T>() * size
    }
}

pub(super) fn is_mirrored<T: Scalar>(matrix: &Matrix<T>, i: usize, j: usize, value: T) -> bool {
    nearly_equal(value, matrix.row(j).get(i), || (matrix.row(i).get(i), matrix.row(j).get(j)))
}

/// Checks the `n × n` matrix whose rows lie end to end in `p`.
fn check_dense_symmetry<T: Scalar>(p: &[T], n: usize) -> Result<(), Error> {
    for row in 0..n {
        for column in 0..row {
            let diagonal = || (p[row * n + row], p[column * n + column]);
            if !nearly_equal(p[row * n + column], p[column * n + row], diagonal) {
                return Err(Error::NotSymmetric { row, column });
            }
        }
    }
    Ok(())
}

pub(super) fn average_triangles<T: Scalar>(p: &mut [T], n: usize) {
    for i in 0..n {
        for j in 0..i {
            let (below, above) = (p[i * n + j], p[j * n + i]);
            let mean = below + (above - below) * T::of(0.5);
            (p[i * n + j], p[j * n + i]) = (mean, mean);
        }
    }
}

pub(super) fn symmetrise<T: Scalar>(matrix: &mut Matrix<T>) -> Result<(), Error> {
    let n = matrix.nrows();
    if let Some(p) = matrix.as_dense() {
        check_dense_symmetry(p, n)?;
        average_triangles(matrix.values_mut(), n);
        return Ok(());
    }
    let stray = matrix.entries().find(|&(i, j, value)| !is_mirrored(matrix, i, j, value));
    if let Some((row, column, _)) = stray {
        return Err(Error::NotSymmetric { row, column });
    }
    // In place, so that new values in a symmetric pattern allocate nothing.
    let mut place = 0;
    for i in 0..n {
        for k in 0..matrix.row(i).values().len() {
            let j = matrix.row(i).column(k);
            let Some(mirror) = matrix.place(j, i) else {
                let halves = matrix.pattern().map(|(i, j, value)| (i, j, value * T::of(0.5)));
                let both = halves.flat_map(|(i, j, half)| [(i, j, half), (j, i, half)]);
                *matrix = Matrix::from_triplets(n, n, both)?;
                return Ok(());
            };
            let values = matrix.values_mut();
            let mean = values[place] + (values[mirror] - values[place]) * T::of(0.5);
            (values[place], values[mirror], place) = (mean, mean, place + 1);
        }
    }
    Ok(())
}
