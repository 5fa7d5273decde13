//! Blocks of the kernel matrix, and its products with vectors, computed afresh.

use pulp::{Simd, WithSimd};
use rayon::prelude::*;

use super::points::{Layout, Points, Storage};
use super::real::{LANES, Lanes, Real};
use super::tile::{BATCH, Tile};
use crate::data::largest;

/// Columns are transposed this many at a time, which bounds the memory that tiles take.
const PANEL: usize = 8 * LANES;
/// The kernel's function and the sum after it cost about this many multiply-adds.
const FUNCTION_COST: f64 = 20.0;
/// About thirty microseconds of multiply-adds: any less is not worth a task of its own.
const TASK_COST: f64 = 1e6;
/// A value that costs more multiply-adds than this is better copied across the diagonal.
const WORTH_MIRRORING: f64 = 32.0;
/// Each row's sum is kept in this many parts until a panel ends.
const PARTS: usize = 16;

/// The kernel values between `points` and `columns`, which are usually the same set.
#[derive(Clone, Copy)]
pub(super) struct Computed<'a, F> {
    pub layout: &'a Layout,
    pub points: &'a Points<F>,
    pub columns: &'a Points<F>,
}

impl<'a, F: Real> Computed<'a, F> {
    pub fn among(layout: &'a Layout, points: &'a Points<F>) -> Self {
        Self { layout, points, columns: points }
    }

    pub fn transposed(self) -> Self {
        Self { points: self.columns, columns: self.points, ..self }
    }

    /// The columns in `list`.
    pub fn tiles(self, list: &[usize]) -> Vec<Tile<F>> {
        let tiles =
            list.par_chunks(LANES).with_min_len(self.rows_per_task(4 * LANES).div_ceil(LANES / 4));
        tiles.map(|members| Tile::new(self.layout, self.columns, members)).collect()
    }

    pub fn values(self, tile: &Tile<F>, list: &[usize], out: &mut [Lanes<F>]) {
        tile.values(self.layout, [self.columns, self.points], list, out);
    }

    fn rows_per_task(self, columns: usize) -> usize {
        let rows = TASK_COST / ((self.layout.cost + FUNCTION_COST) * columns as f64);
        (rows as usize).max(1).next_multiple_of(BATCH)
    }

    pub fn block(self, rows: &[usize], columns: &[usize], block: &mut [F]) {
        // The caller's kernel is not trusted to be symmetric.
        let mirrored =
            (WORTH_MIRRORING..f64::INFINITY).contains(&self.layout.cost) && rows == columns;
        let width = columns.len();
        for (start, panel) in (0..).step_by(PANEL).zip(columns.chunks(PANEL)) {
            let (tiles, height) = (self.tiles(panel), self.rows_per_task(panel.len()));
            let batches = block.par_chunks_mut(BATCH * width).zip(rows.par_chunks(BATCH));
            batches.enumerate().with_min_len(height / BATCH).for_each_init(
                || Lanes::zeros(BATCH),
                |values, (batch, (block, rows))| {
                    for (start, tile) in (start..).step_by(LANES).zip(&tiles) {
                        if mirrored && start + LANES <= batch * BATCH {
                            continue;
                        }
                        self.values(tile, rows, values);
                        for (line, values) in block.chunks_mut(width).zip(&*values) {
                            match line[start..].first_chunk_mut() {
                                Some(whole) => *whole = values.0,
                                None => line[start..].copy_from_slice(&values.0[..width - start]),
                            }
                        }
                    }
                },
            );
        }
        if mirrored {
            mirror(block, width);
        }
    }

    /// Adds the block in `rows` and `columns`, times `x`, to `product`.
    pub fn multiply(self, rows: &[usize], columns: &[usize], x: &[f64], product: &mut [f64]) {
        // A power of two brings x into the range of an `f32` without rounding it.
        let unit = largest(x).max(f64::MIN_POSITIVE).log2().floor().exp2();
        for (panel, x) in columns.chunks(PANEL).zip(x.chunks(PANEL)) {
            let (tiles, height) = (self.tiles(panel), self.rows_per_task(panel.len()));
            let mut weights = Lanes::zeros(tiles.len());
            x.iter()
                .enumerate()
                .for_each(|(k, x)| weights[k / LANES].0[k % LANES] = F::of(x / unit));
            let tasks = product.par_chunks_mut(height).zip(rows.par_chunks(height));
            tasks.for_each_init(
                || Lanes::zeros(BATCH),
                |values, (product, rows)| {
                    for (product, rows) in product.chunks_mut(BATCH).zip(rows.chunks(BATCH)) {
                        let mut sums = [[F::zero(); PARTS]; BATCH];
                        for (tile, weights) in tiles.iter().zip(&weights) {
                            self.values(tile, rows, values);
                            pulp::Arch::new().dispatch(AddWeighted(
                                &values[..rows.len()],
                                weights,
                                &mut sums,
                            ));
                        }
                        product
                            .iter_mut()
                            .zip(&sums)
                            .for_each(|(entry, parts)| *entry += unit * total(parts));
                    }
                },
            );
        }
    }

    /// The same for the linear kernel, through w = Σ xⱼpⱼ: one pass over the points.
    pub fn multiply_linear(
        self,
        rows: &[usize],
        columns: &[usize],
        x: &[f64],
        product: &mut [f64],
    ) {
        let mut w = vec![0.0; self.layout.width().next_multiple_of(4)];
        for (&point, x) in columns.iter().zip(x) {
            self.transposed().visit(point, |position, p| w[position] += x * p);
        }
        let entries = product.par_iter_mut().zip(rows).with_min_len(self.rows_per_task(LANES / 4));
        entries.for_each(|(entry, &point)| *entry += self.dot(point, &w));
    }

    fn dot(self, point: usize, w: &[f64]) -> f64 {
        match &self.points.storage {
            Storage::Dense { width, values } => {
                sum_pairs(&values[point * width..][..*width], w, |p, w| p.as_f64() * w)
            }
            Storage::Bytes { width, levels, unit, .. } => {
                unit * sum_pairs(&levels[point * width..][..*width], w, |p, w| f64::from(p) * w)
            }
            Storage::Sparse { starts, positions, values } => {
                let span = starts[point]..starts[point + 1];
                sum_pairs(&values[span.clone()], &positions[span], |p, k| {
                    p.as_f64() * w[k as usize]
                })
            }
            Storage::Rows => 0.0,
        }
    }

    #[inline(always)]
    fn visit(self, point: usize, mut visit: impl FnMut(usize, f64)) {
        match &self.points.storage {
            Storage::Dense { width, values } => {
                values[point * width..][..*width]
                    .iter()
                    .enumerate()
                    .for_each(|(k, p)| visit(k, p.as_f64()));
            }
            Storage::Bytes { width, levels, unit, .. } => {
                levels[point * width..][..*width]
                    .iter()
                    .enumerate()
                    .for_each(|(k, &p)| visit(k, unit * f64::from(p)));
            }
            Storage::Sparse { starts, positions, values } => {
                let span = starts[point]..starts[point + 1];
                positions[span.clone()]
                    .iter()
                    .zip(&values[span])
                    .for_each(|(&k, p)| visit(k as usize, p.as_f64()));
            }
            Storage::Rows => {}
        }
    }
}

/// Σ `term(aₖ, bₖ)`, in four parts to hide the latency of an addition.
#[inline(always)]
fn sum_pairs<A: Copy, B: Copy>(a: &[A], b: &[B], term: impl Fn(A, B) -> f64) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<4>(), b[..a.len()].as_chunks::<4>());
    let mut sums = [0.0; 4];
    for (a, b) in a.iter().zip(b) {
        for k in 0..4 {
            sums[k] += term(a[k], b[k]);
        }
    }
    a_rest.iter().zip(b_rest).fold(sums.iter().sum(), |sum, (&a, &b)| sum + term(a, b))
}

/// Copies the upper triangle of a square block to the lower, in strips that stay in cache.
pub(super) fn mirror<F: Copy>(block: &mut [F], size: usize) {
    const STRIP: usize = 8;
    for first in (0..size).step_by(STRIP) {
        for i in first + 1..size {
            for j in first..i.min(first + STRIP) {
                block[i * size + j] = block[j * size + i];
            }
        }
    }
}

/// Adds each row of values, weighted lane by lane, to that row's partial sums.
struct AddWeighted<'a, F>(&'a [Lanes<F>], &'a Lanes<F>, &'a mut [[F; PARTS]; BATCH]);

impl<F: Real> WithSimd for AddWeighted<'_, F> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self(values, weights, sums) = self;
        let weights = F::vectors::<S>(&weights.0);
        for (values, sums) in values.iter().zip(sums) {
            let (values, sums) = (F::vectors::<S>(&values.0), F::vectors_mut::<S>(sums));
            let parts = sums.len();
            for part in 0..parts {
                let mut sum = sums[part];
                for k in 0..LANES / PARTS {
                    sum = F::vector_mul_add(
                        simd,
                        [values[k * parts + part], weights[k * parts + part], sum],
                    );
                }
                sums[part] = sum;
            }
        }
    }
}

#[inline(always)]
fn total<F: Real>(parts: &[F; PARTS]) -> f64 {
    let quarter = |k: usize| (parts[k] + parts[k + 8]) + (parts[k + 4] + parts[k + 12]);
    ((quarter(0) + quarter(2)) + (quarter(1) + quarter(3))).as_f64()
}
