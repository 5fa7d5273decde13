//! The kernel matrix of a small dual, computed once and kept whole.

use pulp::{Simd, WithSimd};
use qp::Operator;

use super::gram::Gram;
use super::real::mul_add;

pub(crate) struct Stored {
    /// The columns, end to end, for each distinct row of the data.
    columns: Vec<f64>,
    size: usize,
    /// Each variable's position among those rows.
    positions: Vec<usize>,
}

impl Stored {
    /// The variables stand for `rows`. A row may have two, if they are neighbours.
    pub fn new(gram: &Gram, rows: &[usize]) -> Self {
        let runs = || rows.chunk_by(|a, b| a == b);
        let distinct: Vec<usize> = runs().map(|run| run[0]).collect();
        let positions = runs().enumerate().flat_map(|(at, run)| run.iter().map(move |_| at));
        let (mut columns, size) = (gram.block(&distinct), distinct.len());
        if gram.is_table() {
            // A table need not be symmetric, and predictions read it by rows.
            (0..size).for_each(|i| (0..i).for_each(|j| columns.swap(i * size + j, j * size + i)));
        }
        Self { columns, size, positions: positions.collect() }
    }

    fn column(&self, variable: usize) -> &[f64] {
        &self.columns[self.positions[variable] * self.size..][..self.size]
    }
}

impl Operator<f64> for Stored {
    fn dim(&self) -> usize {
        self.positions.len()
    }

    fn block(&self, rows: &[usize], columns: &[usize], block: &mut [f64]) {
        let positions: Vec<usize> = columns.iter().map(|&j| self.positions[j]).collect();
        let whole = positions.iter().copied().eq(0..self.size);
        for (line, &i) in block.chunks_mut(columns.len().max(1)).zip(rows) {
            let stored = self.column(i);
            if whole {
                line.copy_from_slice(stored);
            } else {
                line.iter_mut().zip(&positions).for_each(|(entry, &at)| *entry = stored[at]);
            }
        }
    }

    fn diagonal(&self, diagonal: &mut [f64]) {
        for (variable, entry) in diagonal.iter_mut().enumerate() {
            *entry = self.column(variable)[self.positions[variable]];
        }
    }

    fn multiply(&self, rows: &[usize], columns: &[usize], x: &[f64], product: &mut [f64]) {
        let sums = pulp::Arch::new().dispatch(Combination(self, columns, x));
        product.iter_mut().zip(rows).for_each(|(entry, &i)| *entry = sums[self.positions[i]]);
    }
}

struct Combination<'a>(&'a Stored, &'a [usize], &'a [f64]);

impl WithSimd for Combination<'_> {
    type Output = Vec<f64>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) -> Vec<f64> {
        let Self(matrix, columns, x) = self;
        let mut sums = vec![0.0; matrix.size];
        for (&j, &x) in columns.iter().zip(x) {
            for (sum, &value) in sums.iter_mut().zip(matrix.column(j)) {
                *sum = mul_add::<S, f64>(x, value, *sum);
            }
        }
        sums
    }
}
