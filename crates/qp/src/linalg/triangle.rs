//! Triangular solves and the Cholesky factor of a small matrix, four columns at a time.
//!
//! Vector j of a panel is column j of a lower triangle L. Blocks are counted from the last column,
//! so that only the first few columns have a length that is no multiple of four. Like the
//! [`vector`](super::vector) kernels, these belong inside [`simd!`](super::simd).

use std::array::from_fn;

use super::vector::{Rotation, axpy, dot, in_memory};
use crate::scalar::Scalar;

type Quad<T> = [T; 4];

/// Columns `j..j + 4` of a triangle of order `n`, from row `j` down.
#[inline(always)]
fn block<T>(panel: &[T], stride: usize, j: usize, n: usize) -> [&[Quad<T>]; 4] {
    let column = |c: usize| &panel[(j + c) * stride + j..].as_chunks().0[..(n - j) / 4];
    [column(0), column(1), column(2), column(3)]
}

/// out −= Σ weight·column.
#[inline(always)]
fn subtract<T: Scalar>(weights: Quad<T>, columns: [&[Quad<T>]; 4], out: &mut [Quad<T>]) {
    let len = out.len();
    let (a, b, c, d) =
        (&columns[0][..len], &columns[1][..len], &columns[2][..len], &columns[3][..len]);
    let [wa, wb, wc, wd] = [-weights[0], -weights[1], -weights[2], -weights[3]];
    for k in 0..len {
        let (a, b, c, d, old) = (a[k], b[k], c[k], d[k], out[k]);
        out[k] = from_fn(|i| {
            wd.mul_add(d[i], wc.mul_add(c[i], wb.mul_add(b[i], wa.mul_add(a[i], old[i]))))
        });
    }
}

/// Solves Lx = b in place.
#[inline(always)]
pub(crate) fn forward<T: Scalar>(panel: &[T], stride: usize, x: &mut [T]) {
    let n = x.len();
    for j in 0..n % 4 {
        let column = &panel[j * stride..][j..n];
        x[j] *= column[0].recip();
        axpy(-x[j], &column[1..], &mut x[j + 1..]);
    }
    for j in (0..n / 4).map(|k| n % 4 + 4 * k) {
        let Some((own, below)) = x[j..].as_chunks_mut::<4>().0.split_first_mut() else { return };
        if *own == [T::zero(); 4] {
            continue;
        }
        let [a, b, c, d] = block(panel, stride, j, n);
        let (top, mut known) = ([a[0], b[0], c[0], d[0]], *own);
        for c in 0..4 {
            known[c] *= top[c][c].recip();
            for i in c + 1..4 {
                known[i] = (-top[c][i]).mul_add(known[c], known[i]);
            }
        }
        *own = known;
        subtract(known, [&a[1..], &b[1..], &c[1..], &d[1..]], below);
    }
}

/// Solves Lᵀx = b in place.
#[inline(always)]
pub(crate) fn backward<T: Scalar>(panel: &[T], stride: usize, x: &mut [T]) {
    let n = x.len();
    for j in (0..n / 4).rev().map(|k| n % 4 + 4 * k) {
        let columns = block(panel, stride, j, n);
        let x = &mut x[j..].as_chunks_mut::<4>().0[..(n - j) / 4];
        // The newest entries of x come last, so that the rest need not wait for them.
        let mut sums = [[T::zero(); 4]; 4];
        for k in (1..x.len()).rev() {
            for c in 0..4 {
                sums[c] = from_fn(|i| columns[c][k][i].mul_add(x[k][i], sums[c][i]));
            }
        }
        let sums = in_memory(sums);
        let mut own: Quad<T> =
            from_fn(|c| x[0][c] - ((sums[c][0] + sums[c][2]) + (sums[c][1] + sums[c][3])));
        for c in (0..4).rev() {
            own[c] *= columns[c][0][c].recip();
            for i in 0..c {
                own[i] = (-columns[i][0][c]).mul_add(own[c], own[i]);
            }
        }
        x[0] = own;
    }
    for j in (0..n % 4).rev() {
        let column = &panel[j * stride..][j..n];
        x[j] = (x[j] - dot(&column[1..], &x[j + 1..])) * column[0].recip();
    }
}

/// As [`dense::cholesky`](super::dense::cholesky). It overwrites entries just above the diagonal.
#[inline(always)]
pub(super) fn cholesky<T: Scalar>(panel: &mut [T], n: usize, stride: usize) -> Result<(), usize> {
    let inverse_root = |pivot: T, j: usize| {
        if pivot > T::zero() && pivot.is_finite() {
            Ok(pivot.sqrt() * pivot.recip())
        } else {
            Err(j)
        }
    };
    let head = n % 4;
    for j in 0..head {
        let (column, later) = panel[j * stride..].split_at_mut(n);
        let scale = inverse_root(column[j], j)?;
        column[j..].iter_mut().for_each(|entry| *entry *= scale);
        for c in j + 1..n {
            let first = if c < head { c } else { c - (c - head) % 4 };
            axpy(-column[c], &column[first..], &mut later[(c - j) * stride + first - n..]);
        }
    }
    for j in (0..n / 4).map(|k| head + 4 * k) {
        let at = |c: usize, row: usize| (j + c) * stride + row;
        let (mut top, mut scale) = ([[T::zero(); 4]; 4], [T::zero(); 4]);
        for row in (j..n).step_by(4) {
            let mut rows = [[T::zero(); 4]; 4];
            for c in 0..4 {
                rows[c].copy_from_slice(&panel[at(c, row)..][..4]);
                for k in 0..c {
                    rows[c] = from_fn(|i| (-top[k][c]).mul_add(rows[k][i], rows[c][i]));
                }
                if row == j {
                    scale[c] = inverse_root(rows[c][c], j + c)?;
                    top[c] = from_fn(|i| rows[c][i] * scale[c]);
                }
                rows[c] = from_fn(|i| rows[c][i] * scale[c]);
                panel[at(c, row)..][..4].copy_from_slice(&rows[c]);
            }
        }
        let (done, later) = panel.split_at_mut(at(3, n));
        let [a, b, c, d] = block(done, stride, j, n);
        for k in 1..a.len() {
            let (columns, first) = ([&a[k..], &b[k..], &c[k..], &d[k..]], j + 4 * k);
            for i in 0..4 {
                let out = &mut later[(first + i) * stride + first - at(3, n)..][..n - first];
                subtract([a[k][i], b[k][i], c[k][i], d[k][i]], columns, out.as_chunks_mut().0);
            }
        }
    }
    Ok(())
}

/// Removes column `place` from a product QR. R has order `order` and is stored by rows, and Q has
/// columns of `len` entries. Rotations clear the entries that this leaves under the diagonal.
#[inline(always)]
pub(crate) fn remove_column<T: Scalar>(
    (q, q_stride, len): (&mut [T], usize, usize),
    (r, r_stride, order): (&mut [T], usize, usize),
    place: usize,
) {
    for row in 0..order {
        let first = row.max(place + 1);
        r[row * r_stride..].copy_within(first..order, first - 1);
    }
    for c in place..order - 1 {
        let (above, below) = r[c * r_stride..].split_at_mut(r_stride);
        let rotation = Rotation::zeroing(above[c], below[c]);
        rotation.apply(&mut above[c..order - 1], &mut below[c..]);
        let (left, right) = q[c * q_stride..].split_at_mut(q_stride);
        rotation.apply(&mut left[..len], right);
    }
}
