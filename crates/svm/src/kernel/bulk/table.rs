//! A kernel matrix whose values are stored: the caller's, or one that many fits share.

use rayon::prelude::*;

use crate::data::Features;

/// Pairs are compared in squares of this many rows and columns, which stay in a core's own cache.
const SQUARE: usize = 64;
/// The rows of a product in one task. Each column's part of them is then a long run of memory.
const ROWS_PER_TASK: usize = 2048;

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
        if !self.is_symmetric || rows.len() < columns.len() {
            let places = places(columns);
            return product.par_iter_mut().zip(rows).with_min_len(256).for_each(|(entry, &i)| {
                let row = self.values.row(i);
                *entry += places.iter().zip(x).map(|(&place, x)| row.get(place) * x).sum::<f64>();
            });
        }
        product.par_chunks_mut(ROWS_PER_TASK).zip(rows.par_chunks(ROWS_PER_TASK)).for_each(
            |(product, rows)| {
                let places = places(rows);
                for (column, x) in columns.iter().map(|&j| self.values.row(j)).zip(x) {
                    let entries = product.iter_mut().zip(&places);
                    match column.indices {
                        None => {
                            entries.for_each(|(entry, &place)| *entry += column.values[place] * x)
                        }
                        Some(_) => {
                            entries.for_each(|(entry, &place)| *entry += column.get(place) * x)
                        }
                    }
                }
            },
        );
    }
}
