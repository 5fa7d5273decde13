//! A matrix stored by rows, dense or compressed.

mod edit;

pub(crate) use super::row::Row;
use super::{ask_system, bytes_of};
use crate::error::{Error, check_size};
use crate::scalar::Scalar;

/// A dense or sparse matrix of problem data.
///
/// Arrays of rows and faer's dense matrices convert with `into`, and a view of a sparse one with
/// `try_into`. A matrix given in a sparse form stays sparse unless at least a third of its entries
/// are stored.
///
/// ```
/// use qp::Matrix;
///
/// let dense = Matrix::from([[1.0, 0.0, 2.0], [0.0, 0.0, 3.0]]);
/// let listed = Matrix::from_triplets(2, 3, [(0, 0, 1.0), (1, 2, 3.0), (0, 2, 2.0)])?;
/// assert!(dense.entries().eq(listed.entries()));
/// # Ok::<(), qp::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Matrix<T = f64> {
    nrows: usize,
    ncols: usize,
    values: Vec<T>,
    pattern: Option<Pattern>,
    /// A row that was given too short, by a conversion that cannot fail. NaN fills its end.
    pub(crate) short_row: Option<usize>,
}

/// No rows and no columns.
impl<T> Default for Matrix<T> {
    fn default() -> Self {
        Self { nrows: 0, ncols: 0, values: Vec::new(), pattern: None, short_row: None }
    }
}

/// Compressed rows. Columns increase within each row.
#[derive(Clone, Debug, Default, PartialEq)]
struct Pattern {
    starts: Vec<usize>,
    columns: Vec<u32>,
}

/// Indices are stored in 32 bits, with room for the sign that faer's sparse routines use.
const MAX_DIMENSION: usize = i32::MAX as usize;

impl<T: Scalar> Matrix<T> {
    /// A matrix with no nonzero entry.
    pub(crate) fn zeros(nrows: usize, ncols: usize) -> Self {
        Self::compressed(ncols, vec![0; nrows + 1], Vec::new(), Vec::new())
    }

    /// The same matrix exactly, in the same storage.
    pub(crate) fn in_double(&self) -> Matrix {
        let (values, pattern) =
            (self.values.iter().map(|v| v.as_f64()).collect(), self.pattern.clone());
        Matrix { nrows: self.nrows, ncols: self.ncols, values, pattern, short_row: self.short_row }
    }

    /// A dense matrix from rows of one length, such as a `Vec<Vec<f64>>`.
    ///
    /// # Errors
    /// If a row does not hold `ncols` entries.
    pub fn from_rows(
        ncols: usize,
        rows: impl IntoIterator<Item = impl AsRef<[T]>>,
    ) -> Result<Self, Error> {
        let (mut nrows, mut values) = (0, Vec::new());
        for row in rows {
            let row = row.as_ref();
            if row.len() != ncols {
                let fault = format!("row {nrows} has {} entries, but must have {ncols}", row.len());
                return Err(Error::InvalidMatrix(fault));
            }
            values.extend_from_slice(row);
            nrows += 1;
        }
        Self::from_row_major(nrows, ncols, values)
    }

    /// A dense matrix from its rows, laid end to end. A `Vec` is taken without a copy.
    ///
    /// # Errors
    /// If `values` does not hold `nrows × ncols` entries.
    pub fn from_row_major(
        nrows: usize,
        ncols: usize,
        values: impl Into<Vec<T>>,
    ) -> Result<Self, Error> {
        let values = values.into();
        check_dimensions(nrows, ncols)?;
        check_size("the number of matrix entries", nrows.saturating_mul(ncols), values.len())?;
        Ok(Self::dense(nrows, ncols, values))
    }

    /// A dense matrix from its columns, laid end to end.
    ///
    /// # Errors
    /// If `values` does not hold `nrows × ncols` entries.
    pub fn from_column_major(nrows: usize, ncols: usize, values: &[T]) -> Result<Self, Error> {
        Ok(Self::from_row_major(ncols, nrows, values)?.transposed())
    }

    /// A matrix from `(row, column, value)` entries in any order. Repeated entries add up.
    ///
    /// # Errors
    /// If an entry lies outside the matrix, or the system refuses the memory for so many rows.
    pub fn from_triplets(
        nrows: usize,
        ncols: usize,
        entries: impl IntoIterator<Item = (usize, usize, T)>,
    ) -> Result<Self, Error> {
        check_dimensions(nrows, ncols)?;
        ask_system(bytes_of::<usize>(nrows as f64))?;
        let entries: Vec<_> = entries.into_iter().collect();
        if let Some(&(i, j, _)) = entries.iter().find(|&&(i, j, _)| i >= nrows || j >= ncols) {
            return Err(Error::InvalidMatrix(format!(
                "entry ({i}, {j}) lies outside {nrows} rows and {ncols} columns"
            )));
        }
        Ok(Self::from_entries(nrows, ncols, entries))
    }

    /// As [`from_triplets`](Self::from_triplets), for entries that are known to lie inside.
    pub(crate) fn from_entries(
        nrows: usize,
        ncols: usize,
        mut entries: Vec<(usize, usize, T)>,
    ) -> Self {
        entries.sort_by_key(|&(i, j, _)| (i, j));
        let mut starts = vec![0; nrows + 1];
        let mut columns = Vec::with_capacity(entries.len());
        let mut values = Vec::with_capacity(entries.len());
        for repeats in entries.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            starts[repeats[0].0 + 1] += 1;
            columns.push(repeats[0].1 as u32);
            values.push(repeats.iter().map(|entry| entry.2).sum());
        }
        accumulate(&mut starts);
        Self::compressed(ncols, starts, columns, values).in_best_storage()
    }

    /// A matrix from compressed rows (CSR): row `i` holds `values[k]` in column `columns[k]`,
    /// for `k` in `starts[i]..starts[i + 1]`. Columns may be unsorted; repeats add up.
    ///
    /// # Errors
    /// If the three arrays contradict each other or an index lies outside the matrix.
    pub fn from_compressed_rows(
        nrows: usize,
        ncols: usize,
        starts: &[usize],
        columns: &[usize],
        values: &[T],
    ) -> Result<Self, Error> {
        check_dimensions(nrows, ncols)?;
        check_size("the number of starts", nrows + 1, starts.len())?;
        check_size("the number of indices", values.len(), columns.len())?;
        if starts[0] != 0 || starts[nrows] != values.len() || !starts.is_sorted() {
            let fault = "the starts must rise from 0 to the number of values";
            return Err(Error::InvalidMatrix(fault.into()));
        }
        let span = |i: usize| starts[i]..starts[i + 1];
        let tidy = columns.iter().all(|&j| j < ncols)
            && (0..nrows).all(|i| columns[span(i)].is_sorted_by(|a, b| a < b));
        if !tidy {
            let entries = (0..nrows).flat_map(|i| span(i).map(move |k| (i, columns[k], values[k])));
            return Self::from_triplets(nrows, ncols, entries);
        }
        let columns = columns.iter().map(|&j| j as u32).collect();
        Ok(Self::compressed(ncols, starts.to_vec(), columns, values.to_vec()).in_best_storage())
    }

    /// A matrix from compressed columns (CSC): column `j` holds `values[k]` in row `rows[k]`,
    /// for `k` in `starts[j]..starts[j + 1]`. Rows may be unsorted; repeats add up.
    ///
    /// # Errors
    /// If the three arrays contradict each other, an index lies outside the matrix, or the system
    /// refuses the memory for so many rows.
    pub fn from_compressed_columns(
        nrows: usize,
        ncols: usize,
        starts: &[usize],
        rows: &[usize],
        values: &[T],
    ) -> Result<Self, Error> {
        if let Some(i) = rows.iter().find(|&&i| i >= nrows) {
            return Err(Error::InvalidMatrix(format!("row {i} lies outside {nrows} rows")));
        }
        let transpose = Self::from_compressed_rows(ncols, nrows, starts, rows, values)?;
        ask_system(bytes_of::<usize>(nrows as f64))?;
        Ok(transpose.transposed())
    }

    /// The number of rows.
    pub fn nrows(&self) -> usize {
        self.nrows
    }

    /// The number of columns.
    pub fn ncols(&self) -> usize {
        self.ncols
    }

    /// The nonzero entries as `(row, column, value)`, row by row and from left to right.
    pub fn entries(&self) -> impl Iterator<Item = (usize, usize, T)> + '_ {
        (0..self.nrows).flat_map(|i| self.row(i).entries().map(move |(j, value)| (i, j, value)))
    }

    /// The transpose, as a new matrix.
    pub fn transposed(&self) -> Self {
        let mut transpose = Self::default();
        transpose.assign_transpose(self);
        transpose
    }

    pub(crate) fn dense(nrows: usize, ncols: usize, values: Vec<T>) -> Self {
        debug_assert_eq!(values.len(), nrows * ncols);
        Self { nrows, ncols, values, pattern: None, short_row: None }
    }

    fn compressed(ncols: usize, starts: Vec<usize>, columns: Vec<u32>, values: Vec<T>) -> Self {
        let nrows = starts.len() - 1;
        Self { nrows, ncols, values, pattern: Some(Pattern { starts, columns }), short_row: None }
    }

    /// The compressed matrix with these rows, each in the order of its columns.
    pub(crate) fn of_rows(
        ncols: usize,
        rows: impl Iterator<Item = impl Iterator<Item = (usize, T)>>,
    ) -> Self {
        let mut matrix = Self::zeros(0, 0);
        matrix.assign_rows(ncols, rows);
        matrix
    }

    /// From a third full, dense storage takes at most twice the memory and is much faster.
    pub(crate) fn in_best_storage(self) -> Self {
        let size = self.nrows.saturating_mul(self.ncols);
        if size == 0 || 3 * self.values.len() < size {
            return self;
        }
        let mut values = vec![T::zero(); size];
        self.entries().for_each(|(i, j, value)| values[i * self.ncols + j] = value);
        Self::dense(self.nrows, self.ncols, values)
    }

    /// A sparse copy, if the matrix is stored densely and is at most a tenth full.
    pub(crate) fn sparse_copy(&self) -> Option<Self> {
        let mut nonzeros = self.as_dense()?.iter().filter(|&&value| value != T::zero());
        if self.values.is_empty() || nonzeros.nth(self.values.len() / 10).is_some() {
            return None;
        }
        Some(Self::of_rows(self.ncols, (0..self.nrows).map(|i| self.row(i).entries())))
    }

    /// Some rows, in double precision, and of those only the sorted `columns` if there are any.
    pub(crate) fn part(
        &self,
        rows: impl ExactSizeIterator<Item = usize>,
        columns: Option<&[usize]>,
    ) -> Matrix<f64> {
        let (nrows, ncols) = (rows.len(), columns.map_or(self.ncols, <[usize]>::len));
        if self.pattern.is_none() {
            let mut values = Vec::with_capacity(nrows * ncols);
            for row in rows.map(|i| self.row(i).values()) {
                match columns {
                    Some(columns) => values.extend(columns.iter().map(|&j| row[j].as_f64())),
                    None => values.extend(row.iter().map(|a| a.as_f64())),
                }
            }
            return Matrix::dense(nrows, ncols, values);
        }
        let mut places = vec![None; columns.map_or(0, |_| self.ncols)];
        columns.into_iter().flatten().enumerate().for_each(|(place, &j)| places[j] = Some(place));
        let kept =
            |(j, a): (usize, T)| Some((places.get(j).map_or(Some(j), |&place| place)?, a.as_f64()));
        Matrix::of_rows(ncols, rows.map(|i| self.row(i).entries().filter_map(kept)))
            .in_best_storage()
    }

    /// The given matrices, each of `ncols` columns, one above the other.
    pub(crate) fn stacked(ncols: usize, mut parts: Vec<Self>) -> Self {
        if parts.len() == 1 {
            return parts.remove(0);
        }
        let rows = parts.iter().flat_map(|part| (0..part.nrows).map(|i| part.row(i).pattern()));
        let mut stacked = Self::of_rows(ncols, rows).in_best_storage();
        let mut first = 0;
        for part in &parts {
            stacked.short_row = stacked.short_row.or(part.short_row.map(|row| first + row));
            first += part.nrows;
        }
        stacked
    }

    /// Each row's [pattern](Row::pattern), as `(row, column, value)`.
    pub(crate) fn pattern(&self) -> impl Iterator<Item = (usize, usize, T)> + '_ {
        (0..self.nrows).flat_map(|i| self.row(i).pattern().map(move |(j, value)| (i, j, value)))
    }

    /// The row and column of the stored value at `place`.
    pub(crate) fn position(&self, place: usize) -> [usize; 2] {
        let Some(Pattern { starts, columns }) = &self.pattern else {
            return [place / self.ncols, place % self.ncols];
        };
        [starts.partition_point(|&start| start <= place) - 1, columns[place] as usize]
    }

    /// The place of entry (i, j) among the [stored values](Self::values), if it is stored.
    ///
    /// ```
    /// let matrix = qp::Matrix::from_triplets(3, 3, [(2, 0, 5.0), (0, 1, 0.0)])?;
    /// assert_eq!(matrix.values(), [0.0, 5.0]);
    /// assert_eq!([matrix.place(0, 1), matrix.place(2, 0)], [Some(0), Some(1)]);
    /// assert_eq!([matrix.place(1, 1), matrix.place(3, 0)], [None, None]);
    /// # Ok::<(), qp::Error>(())
    /// ```
    pub fn place(&self, i: usize, j: usize) -> Option<usize> {
        if i >= self.nrows || j >= self.ncols {
            return None;
        }
        let Some(Pattern { starts, columns }) = &self.pattern else {
            return Some(i * self.ncols + j);
        };
        Some(starts[i] + columns[starts[i]..starts[i + 1]].binary_search(&(j as u32)).ok()?)
    }

    /// Makes room for a compressed matrix of this size.
    pub(crate) fn reserve(&mut self, nrows: usize, entries: usize) {
        let Pattern { starts, columns } = self.pattern.get_or_insert_default();
        starts.reserve(nrows + 2);
        columns.reserve(entries);
        self.values.reserve(entries);
    }

    /// Becomes the compressed matrix with these rows, reusing its memory.
    pub(crate) fn assign_rows(
        &mut self,
        ncols: usize,
        rows: impl Iterator<Item = impl Iterator<Item = (usize, T)>>,
    ) {
        let Pattern { starts, columns } = self.pattern.get_or_insert_default();
        starts.clear();
        starts.push(0);
        columns.clear();
        self.values.clear();
        for row in rows {
            row.for_each(|(j, value)| {
                columns.push(j as u32);
                self.values.push(value);
            });
            starts.push(columns.len());
        }
        (self.nrows, self.ncols) = (starts.len() - 1, ncols);
    }

    /// Becomes the transpose of `other`, reusing its memory.
    pub(crate) fn assign_transpose(&mut self, other: &Self) {
        (self.nrows, self.ncols) = (other.ncols, other.nrows);
        self.values.resize(other.values.len(), T::zero());
        if other.pattern.is_none() {
            // A few rows at a time, so that each line of the cache is written once.
            for first in (0..other.nrows).step_by(8) {
                for j in 0..other.ncols {
                    for i in first..other.nrows.min(first + 8) {
                        self.values[j * other.nrows + i] = other.values[i * other.ncols + j];
                    }
                }
            }
            return self.pattern = None;
        }
        let Pattern { starts, columns } = self.pattern.get_or_insert_default();
        columns.resize(other.values.len(), 0);
        // Each row's count is kept two places on, so that filling the rows leaves their starts.
        starts.clear();
        starts.resize(other.ncols + 2, 0);
        other.pattern().for_each(|(_, j, _)| starts[j + 2] += 1);
        accumulate(starts);
        other.pattern().for_each(|(i, j, value)| {
            (columns[starts[j + 1]], self.values[starts[j + 1]]) = (i as u32, value);
            starts[j + 1] += 1;
        });
        starts.pop();
    }

    #[inline(always)]
    pub(crate) fn row(&self, i: usize) -> Row<'_, T> {
        match &self.pattern {
            None => Row::Dense(&self.values[i * self.ncols..][..self.ncols]),
            Some(Pattern { starts, columns }) => {
                let span = starts[i]..starts[i + 1];
                Row::Sparse(&columns[span.clone()], &self.values[span])
            }
        }
    }

    /// All rows end to end, if the storage is dense.
    pub(crate) fn as_dense(&self) -> Option<&[T]> {
        self.pattern.is_none().then_some(&self.values)
    }

    /// The starts and columns of the rows, if the storage is compressed.
    pub(crate) fn as_compressed(&self) -> Option<(&[usize], &[u32])> {
        self.pattern.as_ref().map(|pattern| (&pattern.starts[..], &pattern.columns[..]))
    }

    /// The stored entries, row by row and from left to right: all of them if the storage is dense,
    /// and otherwise those that were given, zeros included.
    pub fn values(&self) -> &[T] {
        &self.values
    }

    pub(crate) fn into_values(self) -> Vec<T> {
        self.values
    }

    pub(crate) fn values_mut(&mut self) -> &mut [T] {
        &mut self.values
    }

    pub(crate) fn check_finite(&self, what: &'static str) -> Result<(), Error> {
        if self.values.iter().all(|value| value.is_finite()) {
            return Ok(());
        }
        if let Some(row) = self.short_row {
            return Err(Error::InvalidMatrix(format!(
                "row {row} of {what} is shorter than another"
            )));
        }
        self.entries().find(|entry| !entry.2.is_finite()).map_or(Ok(()), |(i, j, value)| {
            Err(Error::InvalidEntry { what, index: vec![i, j], value: value.as_f64() })
        })
    }
}

fn check_dimensions(nrows: usize, ncols: usize) -> Result<(), Error> {
    if nrows.max(ncols) > MAX_DIMENSION {
        let fault = format!("a matrix may have at most {MAX_DIMENSION} rows and columns");
        return Err(Error::InvalidMatrix(fault));
    }
    Ok(())
}

/// Turns counts into running totals.
fn accumulate(counts: &mut [usize]) {
    for i in 1..counts.len() {
        counts[i] += counts[i - 1];
    }
}
