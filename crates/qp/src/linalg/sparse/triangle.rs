//! One triangle of a symmetric matrix in compressed columns.

use std::ops::Range;

use faer::sparse::SymbolicSparseColMatRef;

use crate::scalar::Scalar;

#[derive(Clone, Default)]
pub(crate) struct Triangle<T> {
    /// Where each column starts, and where the last ends.
    starts: Vec<u32>,
    pub(super) rows: Vec<u32>,
    pub(super) values: Vec<T>,
    /// While new values are written over the old: the next column, and whether all so far matched.
    rewriting: Option<(usize, bool)>,
}

impl<T: Scalar> Triangle<T> {
    pub fn with_capacity(dim: usize, entries: usize) -> Self {
        let mut starts = Vec::with_capacity(dim + 1);
        starts.push(0);
        let (rows, values) = (Vec::with_capacity(entries), Vec::with_capacity(entries));
        Self { starts, rows, values, rewriting: None }
    }

    /// Writes the next column of an upper triangle: its entries above the diagonal, in order, and a
    /// place for the diagonal.
    pub fn push_column(&mut self, above: impl Iterator<Item = (usize, T)>) {
        let Some((column, mut same)) = self.rewriting else {
            above.for_each(|(row, value)| {
                self.rows.push(row as u32);
                self.values.push(value);
            });
            self.rows.push(self.dim() as u32);
            self.values.push(T::zero());
            return self.starts.push(self.rows.len() as u32);
        };
        // An entry that is now missing is a zero, but a new one has no place.
        same &= column < self.dim();
        if same {
            let mut above = above.peekable();
            for place in self.span(column) {
                let entry = above.next_if(|&(row, _)| row == self.rows[place] as usize);
                self.values[place] = entry.map_or(T::zero(), |(_, value)| value);
            }
            same = above.all(|(_, value)| value == T::zero());
        }
        self.rewriting = Some((column + 1, same));
    }

    /// Makes the next columns overwrite the values, from the first on.
    pub(super) fn rewind(&mut self) {
        self.rewriting = Some((0, true));
    }

    pub(super) fn has_same_pattern(&self) -> bool {
        self.rewriting == Some((self.dim(), true))
    }

    pub(super) fn dim(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline(always)]
    pub(super) fn span(&self, column: usize) -> Range<usize> {
        self.starts[column] as usize..self.starts[column + 1] as usize
    }

    /// A diagonal entry of an upper triangle.
    pub(super) fn diagonal(&self, j: usize) -> T {
        self.values[self.starts[j + 1] as usize - 1]
    }

    pub(super) fn set_diagonal(&mut self, diagonal: impl Iterator<Item = T>) {
        diagonal
            .enumerate()
            .for_each(|(j, value)| self.values[self.starts[j + 1] as usize - 1] = value);
    }

    /// Copies each value to its slot in `out`.
    pub(super) fn scatter(&self, slots: &[u32], out: &mut [T]) {
        slots.iter().zip(&self.values).for_each(|(&slot, &value)| out[slot as usize] = value);
    }

    /// The rows of an upper triangle's column, without the diagonal.
    pub(super) fn above(&self, column: usize) -> &[u32] {
        &self.rows[self.starts[column] as usize..self.starts[column + 1] as usize - 1]
    }

    pub(super) fn pattern(&self) -> SymbolicSparseColMatRef<'_, u32> {
        SymbolicSparseColMatRef::new_unsorted_checked(
            self.dim(),
            self.dim(),
            &self.starts,
            None,
            &self.rows,
        )
    }

    /// Visits each entry's row, column and value in the lower triangle of the reordered matrix.
    #[inline(always)]
    pub(super) fn for_each_moved(&self, position: &[u32], mut visit: impl FnMut(usize, usize, T)) {
        for (j, &b) in position.iter().enumerate() {
            for (&i, &value) in self.rows[self.span(j)].iter().zip(&self.values[self.span(j)]) {
                let a = position[i as usize];
                visit(a.max(b) as usize, a.min(b) as usize, value);
            }
        }
    }

    /// The pattern of the upper or lower triangle of the reordered matrix, and where each entry went.
    pub(super) fn permuted(&self, position: &[u32], upper: bool) -> (Self, Vec<u32>) {
        let (n, len) = (self.dim(), self.rows.len());
        let oriented = |i: usize, j: usize| if upper { (j, i) } else { (i, j) };
        let mut starts = vec![0_u32; n + 1];
        self.for_each_moved(position, |i, j, _| starts[oriented(i, j).1 + 1] += 1);
        (0..n).for_each(|j| starts[j + 1] += starts[j]);
        let (mut next, mut rows, mut slots) =
            (starts.clone(), vec![0; len], Vec::with_capacity(len));
        self.for_each_moved(position, |i, j, _| {
            let (row, column) = oriented(i, j);
            rows[next[column] as usize] = row as u32;
            slots.push(next[column]);
            next[column] += 1;
        });
        (Self { starts, rows, values: vec![T::zero(); len], rewriting: None }, slots)
    }
}
