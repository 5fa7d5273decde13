//! Products of rows with a linear model's weights. Each result depends only on its own row.
//!
//! Every stored value is multiplied, if only by zero, so one that is not finite shows in the result.

use pulp::{Simd, WithSimd};

use crate::data::Row;

/// The machines of a [`Table`] are padded to a multiple of this, which is the widest vector.
pub(crate) const STRIP: usize = 8;
/// Dense rows are taken this many at a time, to hide the latency of a multiply-add.
const GROUP: usize = 8;

/// Writes x·w for each row x. w is zero beyond its end, and no dense row may be longer.
pub(crate) fn dot_rows<'a>(rows: impl Iterator<Item = Row<'a>>, w: &[f64], out: &mut [f64]) {
    struct Dots<'w, I>(I, &'w [f64], &'w mut [f64]);

    impl<'a, I: Iterator<Item = Row<'a>>> WithSimd for Dots<'_, I> {
        type Output = ();

        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) {
            let Self(rows, w, out) = self;
            for (row, out) in rows.zip(out) {
                *out = match row.indices {
                    None => dense_dot(simd, row.values, &w[..row.values.len()]),
                    Some(indices) => sparse_dot(indices, row.values, w),
                };
            }
        }
    }

    pulp::Arch::new().dispatch(Dots(rows, w, out));
}

#[inline(always)]
fn dense_dot<S: Simd>(simd: S, x: &[f64], w: &[f64]) -> f64 {
    let ((x, x_rest), (w, w_rest)) = (S::as_simd_f64s(x), S::as_simd_f64s(w));
    let rest = simd.mul_f64s(simd.partial_load_f64s(x_rest), simd.partial_load_f64s(w_rest));
    let (mut even, mut odd) = (rest, simd.splat_f64s(0.0));
    for (&x, &w) in x.iter().zip(w) {
        (even, odd) = (odd, simd.mul_add_e_f64s(x, w, even));
    }
    simd.reduce_sum_f64s(simd.add_f64s(even, odd))
}

#[inline(always)]
fn sparse_dot(indices: &[u32], values: &[f64], w: &[f64]) -> f64 {
    let (mut even, mut odd) = (0.0, 0.0);
    for (&column, x) in indices.iter().zip(values) {
        (even, odd) = (odd, even + x * w.get(column as usize).unwrap_or(&0.0));
    }
    even + odd
}

/// The weights of several machines: for each column, `stride` of them side by side.
#[derive(Clone, Copy)]
pub(crate) struct Table<'a> {
    pub weights: &'a [f64],
    pub stride: usize,
}

impl Table<'_> {
    /// Writes `stride` products for each row. The rows are all dense or all sparse, and none is wider
    /// than the table.
    pub fn multiply(self, rows: &[Row], out: &mut [f64]) {
        pulp::Arch::new().dispatch(Products(self, rows, out));
    }
}

struct Products<'a>(Table<'a>, &'a [Row<'a>], &'a mut [f64]);

impl WithSimd for Products<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self(Table { weights, stride }, rows, out) = self;
        let (weights, out) = (S::as_simd_f64s(weights).0, S::as_mut_simd_f64s(out).0);
        let (vectors, zero) =
            (stride * size_of::<f64>() / size_of::<S::f64s>(), simd.splat_f64s(0.0));
        if rows.iter().any(|row| row.indices.is_some()) {
            for (row, sums) in rows.iter().zip(out.chunks_mut(vectors)) {
                sums.fill(zero);
                for (&column, &x) in row.indices.unwrap_or_default().iter().zip(row.values) {
                    for (sum, &w) in sums.iter_mut().zip(&weights[column as usize * vectors..]) {
                        *sum = simd.mul_add_e_f64s(simd.splat_f64s(x), w, *sum);
                    }
                }
            }
            return;
        }
        for (rows, out) in rows.chunks(GROUP).zip(out.chunks_mut(GROUP * vectors)) {
            // A short group repeats its last row, whose result is dropped.
            let width = rows[0].values.len();
            let mut group = [rows[0].values; GROUP];
            for k in 0..GROUP {
                group[k] = &rows[k.min(rows.len() - 1)].values[..width];
            }
            for vector in 0..vectors {
                let mut sums = [zero; GROUP];
                for column in 0..width {
                    let w = weights[column * vectors + vector];
                    for k in 0..GROUP {
                        sums[k] =
                            simd.mul_add_e_f64s(simd.splat_f64s(group[k][column]), w, sums[k]);
                    }
                }
                for k in 0..rows.len() {
                    out[k * vectors + vector] = sums[k];
                }
            }
        }
    }
}
