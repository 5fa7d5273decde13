//! A matrix stored by rows, dense or compressed, and the ways to make one.

use faer::sparse::SparseColMatRef;
use faer::{Mat, MatRef};

use crate::error::{Error, check_size};
use crate::scalar::Scalar;

/// A dense or sparse matrix of problem data.
///
/// Arrays of rows and faer's dense matrices convert with `into`, and a view of a sparse one with
/// `try_into`. A matrix given in a sparse form stays
/// sparse unless at least a third of its entries are stored.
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
}

/// Compressed rows. Columns increase within each row.
#[derive(Clone, Debug, PartialEq)]
struct Pattern {
    starts: Vec<usize>,
    columns: Vec<u32>,
}

/// One row of a [`Matrix`].
#[derive(Clone, Copy)]
pub(crate) enum Row<'a, T> {
    Dense(&'a [T]),
    Sparse(&'a [u32], &'a [T]),
}

/// Indices are stored in 32 bits, with room for the sign that faer's sparse routines use.
const MAX_DIMENSION: usize = i32::MAX as usize;

impl<T: Scalar> Matrix<T> {
    /// A matrix with no nonzero entry.
    pub(crate) fn zeros(nrows: usize, ncols: usize) -> Self {
        Self::compressed(ncols, vec![0; nrows + 1], Vec::new(), Vec::new())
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
    /// If an entry lies outside the matrix.
    pub fn from_triplets(
        nrows: usize,
        ncols: usize,
        entries: impl IntoIterator<Item = (usize, usize, T)>,
    ) -> Result<Self, Error> {
        check_dimensions(nrows, ncols)?;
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
    /// If the three arrays contradict each other or an index lies outside the matrix.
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
        Ok(Self::from_compressed_rows(ncols, nrows, starts, rows, values)?.transposed())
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
        let Some(pattern) = &self.pattern else {
            let view = MatRef::from_row_major_slice(&self.values, self.nrows, self.ncols);
            return view.transpose().into();
        };
        let mut starts = vec![0; self.ncols + 1];
        for &j in &pattern.columns {
            starts[j as usize + 1] += 1;
        }
        accumulate(&mut starts);
        let mut next = starts.clone();
        let mut columns = vec![0; self.values.len()];
        let mut values = vec![T::zero(); self.values.len()];
        for i in 0..self.nrows {
            for k in pattern.starts[i]..pattern.starts[i + 1] {
                let slot = &mut next[pattern.columns[k] as usize];
                (columns[*slot], values[*slot]) = (i as u32, self.values[k]);
                *slot += 1;
            }
        }
        Self::compressed(self.nrows, starts, columns, values)
    }

    pub(crate) fn dense(nrows: usize, ncols: usize, values: Vec<T>) -> Self {
        debug_assert_eq!(values.len(), nrows * ncols);
        Self { nrows, ncols, values, pattern: None }
    }

    pub(crate) fn compressed(
        ncols: usize,
        starts: Vec<usize>,
        columns: Vec<u32>,
        values: Vec<T>,
    ) -> Self {
        Self { nrows: starts.len() - 1, ncols, values, pattern: Some(Pattern { starts, columns }) }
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

    /// The given matrices, each of `ncols` columns, one above the other.
    pub(crate) fn stacked(ncols: usize, mut parts: Vec<Self>) -> Self {
        if parts.len() == 1 {
            return parts.remove(0);
        }
        let (mut starts, mut columns, mut values) = (vec![0], Vec::new(), Vec::new());
        for row in parts.iter().flat_map(|part| (0..part.nrows).map(|i| part.row(i))) {
            for (j, value) in row.entries() {
                columns.push(j as u32);
                values.push(value);
            }
            starts.push(values.len());
        }
        Self::compressed(ncols, starts, columns, values).in_best_storage()
    }

    /// Becomes the dense matrix of the same shape with these rows, reusing its memory.
    pub(crate) fn assign_row_major(&mut self, values: &[T]) {
        self.pattern = None;
        self.values.clear();
        self.values.extend_from_slice(values);
    }

    /// Becomes the transpose of `other`, reusing its memory if that is dense.
    pub(crate) fn assign_transpose(&mut self, other: &Self) {
        let Some(values) = other.as_dense() else { return *self = other.transposed() };
        (self.nrows, self.ncols, self.pattern) = (other.ncols, other.nrows, None);
        self.values.clear();
        self.values.reserve(values.len());
        for j in 0..other.ncols {
            self.values.extend(values.iter().skip(j).step_by(other.ncols));
        }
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
    #[cfg(feature = "serde")]
    pub(crate) fn as_compressed(&self) -> Option<(&[usize], &[u32])> {
        self.pattern.as_ref().map(|pattern| (&pattern.starts[..], &pattern.columns[..]))
    }

    /// The stored entries, row by row.
    pub(crate) fn values(&self) -> &[T] {
        &self.values
    }

    pub(crate) fn values_mut(&mut self) -> &mut [T] {
        &mut self.values
    }

    pub(crate) fn check_finite(&self, what: &'static str) -> Result<(), Error> {
        if self.values.iter().all(|value| value.is_finite()) {
            return Ok(());
        }
        self.entries().find(|entry| !entry.2.is_finite()).map_or(Ok(()), |(i, j, value)| {
            Err(Error::InvalidEntry { what, index: vec![i, j], value: value.as_f64() })
        })
    }
}

impl<'a, T: Scalar> Row<'a, T> {
    /// The nonzero entries with their columns.
    #[inline(always)]
    pub(crate) fn entries(self) -> impl Iterator<Item = (usize, T)> + 'a {
        let (columns, values) = match self {
            Row::Dense(values) => (None, values),
            Row::Sparse(columns, values) => (Some(columns), values),
        };
        let column = move |k: usize| columns.map_or(k, |columns| columns[k] as usize);
        let stored = values.iter().enumerate().map(move |(k, &value)| (column(k), value));
        stored.filter(|entry| entry.1 != T::zero())
    }

    #[inline(always)]
    pub(crate) fn get(self, j: usize) -> T {
        match self {
            Row::Dense(values) => values[j],
            Row::Sparse(columns, values) => {
                columns.binary_search(&(j as u32)).map_or(T::zero(), |k| values[k])
            }
        }
    }

    /// The stored entries, without their columns.
    #[inline(always)]
    pub(crate) fn values(self) -> &'a [T] {
        let (Row::Dense(values) | Row::Sparse(_, values)) = self;
        values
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
pub(crate) fn accumulate(counts: &mut [usize]) {
    for i in 1..counts.len() {
        counts[i] += counts[i - 1];
    }
}

impl<T: Scalar, const M: usize, const N: usize> From<[[T; N]; M]> for Matrix<T> {
    fn from(rows: [[T; N]; M]) -> Self {
        rows.as_slice().into()
    }
}

impl<T: Scalar, const M: usize, const N: usize> From<&[[T; N]; M]> for Matrix<T> {
    fn from(rows: &[[T; N]; M]) -> Self {
        rows.as_slice().into()
    }
}

impl<T: Scalar, const N: usize> From<&[[T; N]]> for Matrix<T> {
    fn from(rows: &[[T; N]]) -> Self {
        Self::dense(rows.len(), N, rows.as_flattened().to_vec())
    }
}

impl<T: Scalar> From<&Matrix<T>> for Matrix<T> {
    fn from(matrix: &Matrix<T>) -> Self {
        matrix.clone()
    }
}

impl<T: Scalar> From<MatRef<'_, T>> for Matrix<T> {
    fn from(matrix: MatRef<'_, T>) -> Self {
        let mut values = Vec::with_capacity(matrix.nrows() * matrix.ncols());
        matrix.row_iter().for_each(|row| values.extend(row.iter()));
        Self::dense(matrix.nrows(), matrix.ncols(), values)
    }
}

impl<T: Scalar> From<&Mat<T>> for Matrix<T> {
    fn from(matrix: &Mat<T>) -> Self {
        matrix.as_ref().into()
    }
}

impl<T: Scalar> From<Mat<T>> for Matrix<T> {
    fn from(matrix: Mat<T>) -> Self {
        matrix.as_ref().into()
    }
}

impl<T: Scalar> TryFrom<SparseColMatRef<'_, usize, T>> for Matrix<T> {
    type Error = Error;

    fn try_from(matrix: SparseColMatRef<'_, usize, T>) -> Result<Self, Error> {
        let entries = matrix.triplet_iter().map(|entry| (entry.row, entry.col, *entry.val));
        Self::from_triplets(matrix.nrows(), matrix.ncols(), entries)
    }
}
