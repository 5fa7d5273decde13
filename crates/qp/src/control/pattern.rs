//! A sparse matrix whose values are written again and again, on a pattern that only grows.

use crate::{Error, Matrix, Scalar};

#[derive(Debug)]
pub(super) struct Pattern<T> {
    matrix: Matrix<T>,
    /// Entries that the pattern has no place for.
    outside: Vec<(usize, usize, T)>,
}

impl<T: Scalar> Pattern<T> {
    pub fn empty(nrows: usize, ncols: usize) -> Self {
        Self { matrix: Matrix::zeros(nrows, ncols), outside: Vec::new() }
    }

    pub fn values(&self) -> &[T] {
        self.matrix.values()
    }

    /// Replaces the values by the entries that `write` adds. Returns whether they all had a place.
    /// If not, [`grow`](Self::grow) must follow.
    pub fn refill(&mut self, write: impl FnOnce(&mut Self)) -> bool {
        self.matrix.values_mut().fill(T::zero());
        self.outside.clear();
        write(self);
        self.outside.is_empty()
    }

    /// Takes entries in any order. Repeated ones add up.
    #[inline]
    pub fn add(&mut self, row: usize, column: usize, value: T) {
        match self.matrix.place(row, column) {
            Some(place) => self.matrix.values_mut()[place] += value,
            None => self.outside.push((row, column, value)),
        }
    }

    /// Makes a place for every entry, unless `accept` refuses the matrix.
    pub fn grow<R>(
        &mut self,
        accept: impl FnOnce(Matrix<T>) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let entries = self.matrix.pattern().chain(std::mem::take(&mut self.outside));
        let grown = Matrix::from_triplets(self.matrix.nrows(), self.matrix.ncols(), entries)?;
        accept(grown.clone()).inspect(|_| self.matrix = grown)
    }
}
