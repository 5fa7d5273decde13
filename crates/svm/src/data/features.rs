//! Feature vectors, dense or sparse.

use std::sync::Arc;

use crate::error::Error;

/// A matrix of finite numbers with one row for each sample.
///
/// Columns count from zero, and a row is zero beyond its last column, so matrices of different
/// widths can meet in a kernel. The storage is the caller's convenience: training and prediction
/// repack the rows in whichever form is faster. Clones share their storage.
///
/// ```
/// let dense = svm::Features::from_rows(&[[0.0, 2.0], [3.0, 0.0]])?;
/// let sparse = svm::Features::sparse(2, vec![0, 1, 2], vec![1, 0], vec![2.0, 3.0])?;
/// assert_eq!(dense.row(0).dot(sparse.row(0)), 4.0);
/// # Ok::<(), svm::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Features {
    rows: usize,
    columns: usize,
    values: Arc<Vec<f64>>,
    pattern: Option<Arc<Pattern>>,
}

/// Where the values of compressed rows belong.
#[derive(Clone, Debug, PartialEq)]
struct Pattern {
    starts: Vec<usize>,
    indices: Vec<u32>,
}

/// Column indices are stored in 32 bits.
const MAX_COLUMNS: u64 = 1 << 32;

impl Features {
    /// Takes `values` one row after another.
    ///
    /// # Errors
    /// If there are not `rows` × `columns` values, or one is not finite.
    pub fn dense(rows: usize, columns: usize, values: Vec<f64>) -> Result<Self, Error> {
        if rows.checked_mul(columns) != Some(values.len()) {
            return Err(Error::Shape(format!(
                "{} values do not fill {rows} rows of {columns}",
                values.len()
            )));
        }
        Self { rows, columns, values: Arc::new(values), pattern: None }.checked()
    }

    /// Copies dense rows.
    ///
    /// # Errors
    /// If their lengths differ, or a value is not finite.
    pub fn from_rows<R: AsRef<[f64]>>(rows: &[R]) -> Result<Self, Error> {
        Self::gather::<f64>(rows)
    }

    /// Copies dense rows of single precision, such as `buffer.chunks(width)`. No digit is lost.
    ///
    /// # Errors
    /// As for [`from_rows`](Self::from_rows).
    pub fn from_f32_rows(rows: impl IntoIterator<Item: AsRef<[f32]>>) -> Result<Self, Error> {
        Self::gather(rows)
    }

    fn gather<T: Copy + Into<f64>>(
        rows: impl IntoIterator<Item: AsRef<[T]>>,
    ) -> Result<Self, Error> {
        let (mut rows, mut count) = (rows.into_iter().peekable(), 0);
        let columns = rows.peek().map_or(0, |row| row.as_ref().len());
        let mut values = Vec::new();
        // The rows may be ragged, so this is only a guess.
        let _ = values.try_reserve_exact(rows.size_hint().0.saturating_mul(columns));
        for row in rows {
            let length = row.as_ref().len();
            if length != columns {
                return Err(Error::Shape(format!(
                    "row {count} has {length} values, but row 0 has {columns}"
                )));
            }
            values.extend(row.as_ref().iter().map(|&value| value.into()));
            count += 1;
        }
        Self::dense(count, columns, values)
    }

    /// Takes compressed rows: row `i` has `values[k]` in column `indices[k]` for each `k` in
    /// `starts[i]..starts[i + 1]`. Columns that no row uses cost no memory.
    ///
    /// # Errors
    /// If the arrays disagree, a row's indices do not ascend strictly and stay under `columns`, or
    /// a value is not finite.
    pub fn sparse(
        columns: usize,
        starts: Vec<usize>,
        indices: Vec<u32>,
        values: Vec<f64>,
    ) -> Result<Self, Error> {
        let spans = starts.first() == Some(&0)
            && starts.last() == Some(&values.len())
            && starts.is_sorted();
        if !spans || indices.len() != values.len() {
            let cause = "row starts must ascend from 0 to the number of values, with one index for each value";
            return Err(Error::Shape(cause.into()));
        }
        for (row, span) in starts.windows(2).enumerate() {
            let indices = &indices[span[0]..span[1]];
            if !indices.is_sorted_by(|a, b| a < b)
                || indices.last().is_some_and(|&last| last as usize >= columns)
            {
                let cause = format!("column indices must ascend strictly and stay under {columns}");
                return Err(Error::Value { row, cause });
            }
        }
        let (rows, pattern) = (starts.len() - 1, Some(Arc::new(Pattern { starts, indices })));
        Self { rows, columns, values: Arc::new(values), pattern }.checked()
    }

    fn checked(self) -> Result<Self, Error> {
        if self.columns as u64 > MAX_COLUMNS {
            return Err(Error::Shape(format!(
                "{} columns are more than the limit of {MAX_COLUMNS}",
                self.columns
            )));
        }
        let Some(at) = self.values.iter().position(|value| !value.is_finite()) else {
            return Ok(self);
        };
        let (row, column) = match &self.pattern {
            Some(pattern) => (
                pattern.starts.partition_point(|&start| start <= at) - 1,
                pattern.indices[at] as usize,
            ),
            None => (at / self.columns, at % self.columns),
        };
        Err(Error::Value {
            row,
            cause: format!("the feature in column {column} is {}", self.values[at]),
        })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// Whether the rows are stored compressed.
    pub fn is_sparse(&self) -> bool {
        self.pattern.is_some()
    }

    /// One row.
    ///
    /// # Panics
    /// If `row` is out of range.
    pub fn row(&self, row: usize) -> Row<'_> {
        match self.pattern.as_deref() {
            Some(Pattern { starts, indices }) => {
                let span = starts[row]..starts[row + 1];
                Row { indices: Some(&indices[span.clone()]), values: &self.values[span] }
            }
            None => {
                Row { indices: None, values: &self.values[row * self.columns..][..self.columns] }
            }
        }
    }

    /// All rows, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Row<'_>> + Clone {
        (0..self.rows).map(|row| self.row(row))
    }

    /// A copy of the given rows, in the given order.
    ///
    /// # Panics
    /// If a row is out of range.
    pub fn select(&self, rows: &[usize]) -> Self {
        let mut values =
            Vec::with_capacity(rows.iter().map(|&row| self.row(row).values.len()).sum());
        let empty = || Pattern { starts: vec![0], indices: Vec::with_capacity(values.capacity()) };
        let mut pattern = self.is_sparse().then(empty);
        for row in rows.iter().map(|&row| self.row(row)) {
            values.extend_from_slice(row.values);
            if let (Some(pattern), Some(indices)) = (&mut pattern, row.indices) {
                pattern.indices.extend_from_slice(indices);
                pattern.starts.push(values.len());
            }
        }
        let (values, pattern) = (Arc::new(values), pattern.map(Arc::new));
        Self { rows: rows.len(), columns: self.columns, values, pattern }
    }

    /// The number of values that are stored.
    pub(crate) fn stored(&self) -> usize {
        self.values.len()
    }

    /// The rows less `centre`, which must be zero in any column that some row leaves out.
    pub(crate) fn moved_by(mut self, centre: &[f64]) -> Self {
        for (place, value) in Arc::make_mut(&mut self.values).iter_mut().enumerate() {
            *value -= centre[self
                .pattern
                .as_ref()
                .map_or(place % self.columns, |pattern| pattern.indices[place] as usize)];
        }
        self
    }

    pub(crate) fn negated(mut self) -> Self {
        Arc::make_mut(&mut self.values).iter_mut().for_each(|value| *value = -*value);
        self
    }

    /// Σ cᵢxᵢ over the given rows and coefficients, as a matrix of one row.
    pub(crate) fn combination(&self, rows: &[usize], coefficients: &[f64]) -> Result<Self, Error> {
        let terms = rows.iter().zip(coefficients);
        if self.columns <= self.values.len().max(1 << 16) {
            let mut sum = vec![0.0; self.columns];
            terms.for_each(|(&row, c)| self.row(row).for_each(|column, x| sum[column] += c * x));
            return Self::single_row(self.columns, sum.into_iter().enumerate());
        }
        let terms = terms
            .flat_map(|(&row, c)| self.row(row).nonzeros().map(move |(column, x)| (column, c * x)));
        let mut sum = std::collections::BTreeMap::new();
        terms.for_each(|(column, term)| *sum.entry(column).or_insert(0.0) += term);
        Self::single_row(self.columns, sum.into_iter())
    }

    /// A matrix of one row, from entries in ascending order of column.
    pub(crate) fn single_row(
        columns: usize,
        entries: impl Iterator<Item = (usize, f64)>,
    ) -> Result<Self, Error> {
        let nonzeros =
            entries.filter(|entry| entry.1 != 0.0).map(|(column, value)| (column as u32, value));
        let (indices, values): (Vec<u32>, Vec<f64>) = nonzeros.unzip();
        Self::sparse(columns, vec![0, values.len()], indices, values)
    }
}

/// One feature vector, borrowed from [`Features`] or made from a slice.
#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    pub(crate) indices: Option<&'a [u32]>,
    pub(crate) values: &'a [f64],
}

impl<'a> From<&'a [f64]> for Row<'a> {
    fn from(values: &'a [f64]) -> Self {
        Self { indices: None, values }
    }
}

impl<'a> Row<'a> {
    /// The column and value of each nonzero, in ascending order of column.
    pub fn nonzeros(self) -> impl Iterator<Item = (usize, f64)> + Clone + 'a {
        let column = move |at: usize| self.indices.map_or(at, |indices| indices[at] as usize);
        self.values
            .iter()
            .enumerate()
            .filter(|(_, value)| **value != 0.0)
            .map(move |(at, &value)| (column(at), value))
    }

    /// Visits each stored column and value. Unlike [`Self::nonzeros`], its loops have no branch.
    #[inline(always)]
    pub(crate) fn for_each(self, mut visit: impl FnMut(usize, f64)) {
        match self.indices {
            Some(indices) => {
                indices.iter().zip(self.values).for_each(|(&i, &x)| visit(i as usize, x))
            }
            None => self.values.iter().enumerate().for_each(|(i, &x)| visit(i, x)),
        }
    }

    /// The value in a column.
    pub fn get(self, column: usize) -> f64 {
        let at = match self.indices {
            // A full row, such as one of a precomputed kernel, needs no search.
            Some(indices) if indices.get(column).is_some_and(|&i| i as usize == column) => {
                Some(column)
            }
            Some(indices) => indices.binary_search_by_key(&column, |&index| index as usize).ok(),
            None => Some(column),
        };
        at.and_then(|at| self.values.get(at)).copied().unwrap_or(0.0)
    }

    /// The first `columns` values.
    pub fn to_dense(self, columns: usize) -> Vec<f64> {
        (0..columns).map(|column| self.get(column)).collect()
    }

    /// The values of both rows in each column where either is nonzero.
    pub fn zip(self, other: Row<'a>) -> impl Iterator<Item = (f64, f64)> + 'a {
        let (mut left, mut right) = (self.nonzeros().peekable(), other.nonzeros().peekable());
        std::iter::from_fn(move || {
            let column = left.peek().into_iter().chain(right.peek()).map(|entry| entry.0).min()?;
            let here = |entry: &(usize, f64)| entry.0 == column;
            Some((
                left.next_if(here).map_or(0.0, |entry| entry.1),
                right.next_if(here).map_or(0.0, |entry| entry.1),
            ))
        })
    }

    /// The dot product u·v.
    pub fn dot(self, other: Row<'_>) -> f64 {
        self.zip(other).fold(0.0, |sum, (u, v)| sum + u * v)
    }

    /// The squared distance ‖u − v‖².
    pub fn squared_distance(self, other: Row<'_>) -> f64 {
        self.zip(other).fold(0.0, |sum, (u, v)| sum + (u - v) * (u - v))
    }
}
