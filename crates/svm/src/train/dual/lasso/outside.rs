//! The matrix V of a Newton step: a row for each entry of w that may change, and a column √cᵢ·xᵢ for each
//! row of the data that is outside its interval.

use qp::Matrix;
use qp::faer::linalg::matmul::triangular::{BlockStructure, matmul};
use qp::faer::{Accum, Mat, MatMut, Par};
use rayon::prelude::*;

use crate::train::dual::factor::Selection;

/// Coordinate descent takes as long for each entry of V as this many operations of a dense product.
const SWEEPS_COST: f64 = 2000.0;
/// A formed VVᵀ has its diagonal raised by this share, which covers its rounding where columns are dependent.
const RIDGE: f64 = 1e-11;
/// The columns of V in one dense product, and in the sample that counts its entries.
const PANEL: usize = 256;
/// A sum is split into at most this many parts. Each has at least `LEAST_PART` operations, and `COPY_COST` more
/// for each entry of its own copy of the sum.
const MAX_PARTS: usize = 32;
const LEAST_PART: usize = 1 << 18;
const COPY_COST: usize = 20;
const ABSENT: usize = usize::MAX;

/// A vector of `len` entries, to which `add` adds each of the `rows` in this much `work`. The parts do not
/// depend on the number of threads, and so neither does the rounding.
pub(super) fn sum_over(
    rows: &[usize],
    len: usize,
    work: usize,
    add: impl Fn(&mut [f64], &[usize]) + Sync,
) -> Vec<f64> {
    let count = (work / (LEAST_PART + COPY_COST * len)).clamp(1, MAX_PARTS);
    let part = |rows| {
        let mut sum = vec![0.0; len];
        add(&mut sum, rows);
        sum
    };
    let parts: Vec<_> = rows.par_chunks(rows.len().div_ceil(count).max(1)).map(part).collect();
    let total = parts
        .into_iter()
        .reduce(|sum, part| sum.into_iter().zip(part).map(|(a, b)| a + b).collect());
    total.unwrap_or_else(|| vec![0.0; len])
}

pub(super) struct Outside<'a> {
    x: &'a Selection,
    costs: &'a [f64],
    rows: &'a [usize],
    /// The row of V for each column of the data, and then for b.
    places: Vec<usize>,
    size: usize,
}

impl<'a> Outside<'a> {
    /// The `entries` of w ascend.
    pub fn new(
        x: &'a Selection,
        costs: &'a [f64],
        rows: &'a [usize],
        entries: impl ExactSizeIterator<Item = usize>,
    ) -> Self {
        let (mut places, size) = (vec![ABSENT; x.width() + 1], entries.len());
        entries.enumerate().for_each(|(place, entry)| places[entry] = place);
        Self { x, costs, rows, places, size }
    }

    /// Visits the entries of the column of V for row `i` of the data.
    #[inline(always)]
    fn visit(&self, i: usize, mut visit: impl FnMut(usize, f64)) {
        let root = self.costs[i].sqrt();
        let mut entry = |j: usize, x: f64| {
            if self.places[j] != ABSENT {
                visit(self.places[j], root * x);
            }
        };
        self.x.row(i).for_each(&mut entry);
        entry(self.x.width(), 1.0);
    }

    /// Whether forming and factoring VVᵀ costs less than coordinate descent on V.
    pub fn is_quicker_multiplied_out(&self) -> bool {
        let (stride, mut entries) = (self.rows.len().div_ceil(PANEL).max(1), 0);
        self.rows.iter().step_by(stride).for_each(|&i| self.visit(i, |_, _| entries += stride));
        (self.size as f64).powi(2) * (self.rows.len() + self.size) as f64
            <= SWEEPS_COST * entries as f64
    }

    pub fn compressed(&self) -> Result<Matrix, qp::Error> {
        let (mut starts, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
        for &i in self.rows {
            self.visit(i, |place, value| {
                indices.push(place);
                values.push(value);
            });
            starts.push(values.len());
        }
        Matrix::from_compressed_columns(self.size, self.rows.len(), &starts, &indices, &values)
    }

    /// VVᵀ.
    pub fn multiplied_out(&self) -> Result<Matrix, qp::Error> {
        let (size, full) = (self.size, BlockStructure::Rectangular);
        let lower = sum_over(
            self.rows,
            size * size,
            self.rows.len().saturating_mul(size * size) / 8,
            |sum, rows| {
                let mut panel = Mat::<f64>::zeros(size, PANEL);
                for rows in rows.chunks(PANEL) {
                    for (k, &i) in rows.iter().enumerate() {
                        let column = panel.col_as_slice_mut(k);
                        column.fill(0.0);
                        self.visit(i, |place, value| column[place] = value);
                    }
                    let (sum, v) = (
                        MatMut::from_column_major_slice_mut(sum, size, size),
                        panel.subcols(0, rows.len()),
                    );
                    matmul(
                        sum,
                        BlockStructure::TriangularLower,
                        Accum::Add,
                        v,
                        full,
                        v.transpose(),
                        full,
                        1.0,
                        Par::Seq,
                    );
                }
            },
        );
        let entry = |i: usize, j: usize| {
            lower[i.min(j) * size + i.max(j)] * if i == j { 1.0 + RIDGE } else { 1.0 }
        };
        Matrix::from_row_major(
            size,
            size,
            Vec::from_iter((0..size * size).map(|k| entry(k / size, k % size))),
        )
    }
}
