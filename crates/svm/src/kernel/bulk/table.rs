//! A kernel matrix whose values are stored: the caller's, or one that many fits share.

use rayon::prelude::*;

use super::product::mirror;
use crate::data::Features;

/// Pairs are compared in squares of this many rows and columns, which stay in a core's own cache.
const SQUARE: usize = 64;
/// The rows of a product in one task. Each column's part of them is then a long run of memory.
const ROWS_PER_TASK: usize = 2048;

/// The columns that are read side by side, so that their fetches from memory overlap.
const STREAMS: usize = 8;

/// K(xᵢ, xⱼ) is in row i and column `columns[j]`.
pub(crate) struct Table {
    pub values: Features,
    pub columns: Vec<usize>,
    /// Whether a column may be read from the row of the same number.
    pub is_symmetric: bool,
}

impl Table {
    pub fn diagonal(&self) -> Vec<f64> {
        self.values.iter().zip(&self.columns).map(|(row, &column)| row.get(column)).collect()
    }

    /// Whether every row stores all its columns, as those of a file usually do.
    fn is_full(&self) -> bool {
        self.values.stored() == self.values.rows() * self.values.columns()
    }

    /// Writes the principal block of `set`. If it is symmetric, only half is fetched from memory.
    pub fn write_principal(&self, set: &[usize], block: &mut [f64]) {
        if !(self.is_symmetric && self.is_full()) {
            return self.write_block(set, set, block, set.len());
        }
        let places = Vec::from_iter(set.iter().map(|&j| self.columns[j]));
        for (i, line) in block.chunks_mut(set.len().max(1)).enumerate() {
            let row = self.values.row(set[i]).values;
            line[i..].iter_mut().zip(&places[i..]).for_each(|(entry, &place)| *entry = row[place]);
        }
        mirror(block, set.len());
    }

    /// Over all pairs of `rows`: the largest |Kᵢⱼ − Kⱼᵢ|, and whether |Kᵢⱼ| ≤ `roots[i]` × `roots[j]`.
    pub fn compare_pairs(&self, rows: &[usize], roots: &[f64]) -> (f64, bool) {
        let parts = Vec::from_iter(rows.chunks(SQUARE));
        let strip = |part: usize| {
            let (own, [mut block, mut mirrored]) = (parts[part], [[0.0; SQUARE * SQUARE]; 2]);
            let (mut asymmetry, mut excess) = ([0.0; SQUARE], [0.0; SQUARE]);
            for other in &parts[..=part] {
                self.write_block(own, other, &mut block, SQUARE);
                self.write_block(other, own, &mut mirrored, SQUARE);
                let others: [f64; SQUARE] =
                    std::array::from_fn(|j| other.get(j).map_or(0.0, |&j| roots[j]));
                pulp::Arch::new().dispatch(
                    #[inline(always)]
                    || {
                        for i in 0..own.len().min(SQUARE) {
                            for j in 0..other.len().min(SQUARE) {
                                let value = block[i * SQUARE + j];
                                asymmetry[j] = f64::max(
                                    asymmetry[j],
                                    (value - mirrored[j * SQUARE + i]).abs(),
                                );
                                excess[j] =
                                    f64::max(excess[j], value.abs() - roots[own[i]] * others[j]);
                            }
                        }
                    },
                );
            }
            (asymmetry.into_iter().fold(0.0, f64::max), excess == [0.0; SQUARE])
        };
        (0..parts.len())
            .into_par_iter()
            .map(strip)
            .reduce(|| (0.0, true), |a, b| (a.0.max(b.0), a.1 && b.1))
    }

    /// Writes the entries in `rows` and `columns`, with rows that start `stride` apart.
    pub fn write_block(&self, rows: &[usize], columns: &[usize], block: &mut [f64], stride: usize) {
        let places = Vec::from_iter(columns.iter().map(|&j| self.columns[j]));
        let is_run = !places.is_empty() && places.windows(2).all(|pair| pair[0] + 1 == pair[1]);
        for (line, row) in
            block.chunks_mut(stride.max(1)).zip(rows.iter().map(|&i| self.values.row(i)))
        {
            match row.indices {
                None if is_run => {
                    line[..places.len()].copy_from_slice(&row.values[places[0]..][..places.len()])
                }
                _ => {
                    line.iter_mut().zip(&places).for_each(|(entry, &place)| *entry = row.get(place))
                }
            }
        }
    }

    /// Adds Σⱼ K(xᵢ, xⱼ)·xⱼ over `columns` to `product`, for each of `rows`.
    pub fn multiply(&self, rows: &[usize], columns: &[usize], x: &[f64], product: &mut [f64]) {
        let places = |list: &[usize]| Vec::from_iter(list.iter().map(|&j| self.columns[j]));
        if !(self.is_symmetric && self.is_full()) || rows.len() < columns.len() / 2 {
            let places = places(columns);
            return product.par_iter_mut().zip(rows).with_min_len(256).for_each(|(entry, &i)| {
                let row = self.values.row(i);
                *entry += places.iter().zip(x).map(|(&place, x)| row.get(place) * x).sum::<f64>();
            });
        }
        let tasks = product.par_chunks_mut(ROWS_PER_TASK).zip(rows.par_chunks(ROWS_PER_TASK));
        tasks.for_each(|(product, rows)| {
            let places = places(rows);
            for (columns, x) in columns.chunks(STREAMS).zip(x.chunks(STREAMS)) {
                // A short group repeats its last column, with no weight.
                let x: [f64; STREAMS] = std::array::from_fn(|k| x.get(k).copied().unwrap_or(0.0));
                let columns: [&[f64]; STREAMS] = std::array::from_fn(|k| {
                    self.values.row(columns[k.min(columns.len() - 1)]).values
                });
                for (entry, &place) in product.iter_mut().zip(&places) {
                    *entry += (0..STREAMS).map(|k| columns[k][place] * x[k]).sum::<f64>();
                }
            }
        });
    }
}
