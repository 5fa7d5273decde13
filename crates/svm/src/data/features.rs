//! Feature vectors, dense or sparse.

use std::sync::Arc;

use rayon::prelude::*;

use super::Row;
use super::buffer::{Buffer, Shared};
use super::columns::SMALL_TABLE;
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
    values: Buffer<f64>,
    pattern: Option<Arc<Pattern>>,
}

/// Where the values of compressed rows belong.
#[derive(Clone, Debug, PartialEq)]
struct Pattern {
    starts: Vec<usize>,
    indices: Buffer<u32>,
}

/// Column indices are stored in 32 bits.
const MAX_COLUMNS: u64 = 1 << 32;
/// The test for finite values takes this many without a branch, and this many such blocks in a task.
const BLOCK: usize = 1 << 10;
const BLOCKS_PER_TASK: usize = 1 << 8;

impl Features {
    /// Takes `values` one row after another.
    ///
    /// # Errors
    /// If there are not `rows` × `columns` values, or one is not finite.
    pub fn dense(rows: usize, columns: usize, values: Vec<f64>) -> Result<Self, Error> {
        Self::of_dense(rows, columns, values.into())
    }

    /// Like [`dense`](Self::dense), but `values` are neither copied nor checked here. Training and prediction
    /// refuse one that is not finite, and no model refers to them.
    ///
    /// ```
    /// let values = std::sync::Arc::new([0.0, 2.0, 3.0, 0.0]);
    /// assert_eq!(svm::Features::dense_in_place(2, 2, values)?.row(1).get(0), 3.0);
    /// # Ok::<(), svm::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there are not `rows` × `columns` values.
    pub fn dense_in_place(rows: usize, columns: usize, values: Shared<f64>) -> Result<Self, Error> {
        Self::of_dense(rows, columns, Buffer::Shared(values))
    }

    fn of_dense(rows: usize, columns: usize, values: Buffer<f64>) -> Result<Self, Error> {
        if rows.checked_mul(columns) != Some(values.len()) {
            return Err(Error::Shape(format!(
                "{} values do not fill {rows} rows of {columns}",
                values.len()
            )));
        }
        Self { rows, columns, values, pattern: None }.checked()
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
        Self::of_sparse(columns, starts, indices.into(), values.into())
    }

    /// Like [`sparse`](Self::sparse), but [in place](Self::dense_in_place).
    ///
    /// # Errors
    /// If the arrays disagree, or a row's indices do not ascend strictly and stay under `columns`.
    pub fn sparse_in_place(
        columns: usize,
        starts: Vec<usize>,
        indices: Shared<u32>,
        values: Shared<f64>,
    ) -> Result<Self, Error> {
        Self::of_sparse(columns, starts, Buffer::Shared(indices), Buffer::Shared(values))
    }

    fn of_sparse(
        columns: usize,
        starts: Vec<usize>,
        indices: Buffer<u32>,
        values: Buffer<f64>,
    ) -> Result<Self, Error> {
        let spans = starts.first() == Some(&0)
            && starts.last() == Some(&values.len())
            && starts.is_sorted();
        if !spans || indices.len() != values.len() {
            let cause = "row starts must ascend from 0 to the number of values, with one index for each value";
            return Err(Error::Shape(cause.into()));
        }
        if let Some(row) = first_disorder(&starts, &indices, columns) {
            let cause = format!("column indices must ascend strictly and stay under {columns}");
            return Err(Error::Value { row, cause });
        }
        let (rows, pattern) = (starts.len() - 1, Some(Arc::new(Pattern { starts, indices })));
        Self { rows, columns, values, pattern }.checked()
    }

    fn checked(self) -> Result<Self, Error> {
        if self.columns as u64 > MAX_COLUMNS {
            return Err(Error::Shape(format!(
                "{} columns are more than the limit of {MAX_COLUMNS}",
                self.columns
            )));
        }
        if let Buffer::Own(_) = self.values {
            self.require_finite_values()?;
        }
        Ok(self)
    }

    /// Refuses a value that is not finite, which only features in place can hold.
    pub(crate) fn require_finite(&self) -> Result<(), Error> {
        match self.values {
            Buffer::Own(_) => Ok(()),
            Buffer::Shared(_) => self.require_finite_values(),
        }
    }

    fn require_finite_values(&self) -> Result<(), Error> {
        let is_faulty = |block: &[f64]| !block.iter().fold(true, |all, x| all & x.is_finite());
        let is_faulty = |block| {
            pulp::Arch::new().dispatch(
                #[inline(always)]
                || is_faulty(block),
            )
        };
        let block = match rayon::current_thread_index() {
            Some(_) => self
                .values
                .par_chunks(BLOCK)
                .with_min_len(BLOCKS_PER_TASK)
                .position_first(is_faulty),
            None => self.values.chunks(BLOCK).position(is_faulty),
        };
        let places = block.map_or(0..0, |block| block * BLOCK..self.values.len());
        let Some(at) = places.into_iter().find(|&at| !self.values[at].is_finite()) else {
            return Ok(());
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
    #[inline]
    pub fn row(&self, row: usize) -> Row<'_> {
        self.reader()(row)
    }

    /// All rows, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Row<'_>> + Clone {
        (0..self.rows).map(self.reader())
    }

    /// At most `count` rows, evenly spaced.
    pub(crate) fn sample(&self, count: usize) -> impl ExactSizeIterator<Item = Row<'_>> {
        self.iter().step_by(self.rows.div_ceil(count).max(1))
    }

    /// [`row`](Self::row) for many calls, which looks for the storage only once.
    #[inline(always)]
    pub(crate) fn reader<'a>(&'a self) -> impl Fn(usize) -> Row<'a> + Copy {
        let pattern =
            self.pattern.as_deref().map(|Pattern { starts, indices }| (&starts[..], &indices[..]));
        let (values, columns) = (&self.values[..], self.columns);
        #[inline(always)]
        move |row| match pattern {
            Some((starts, indices)) => {
                let span = starts[row]..starts[row + 1];
                Row { indices: Some(&indices[span.clone()]), values: &values[span] }
            }
            None => Row { indices: None, values: &values[row * columns..][..columns] },
        }
    }

    /// A copy of the given rows, in the given order.
    ///
    /// # Panics
    /// If a row is out of range.
    pub fn select(&self, rows: &[usize]) -> Self {
        let mut values =
            Vec::with_capacity(rows.iter().map(|&row| self.row(row).values.len()).sum());
        let (mut starts, mut indices) = (vec![0], Vec::new());
        for row in rows.iter().map(|&row| self.row(row)) {
            values.extend_from_slice(row.values);
            if let Some(own) = row.indices {
                indices.extend_from_slice(own);
                starts.push(values.len());
            }
        }
        let pattern =
            self.is_sparse().then(|| Arc::new(Pattern { starts, indices: indices.into() }));
        Self { rows: rows.len(), columns: self.columns, values: values.into(), pattern }
    }

    /// The same rows, compressed if they are dense and nearly all zeros, as a sample shows.
    pub(crate) fn in_fastest_storage(&self) -> Self {
        /// A product costs about this many times as much for each compressed value.
        const SPARSE_COST: usize = 5;
        /// Enough rows to estimate the density.
        const SAMPLE: usize = 256;
        let sample = || self.sample(SAMPLE);
        let nonzeros = || sample().map(|row| row.nonzeros().count()).sum::<usize>();
        if self.is_sparse() || SPARSE_COST * nonzeros() >= sample().len() * self.columns {
            return self.clone();
        }
        let (mut starts, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
        pulp::Arch::new().dispatch(
            #[inline(always)]
            || {
                for row in self.iter() {
                    for (first, run) in (0..).step_by(64).zip(row.values.chunks(64)) {
                        let bits = run.iter().enumerate().map(|(k, &x)| u64::from(x != 0.0) << k);
                        let mut mask = bits.fold(0, |mask, bit| mask | bit);
                        while mask != 0 {
                            indices.push(first + mask.trailing_zeros());
                            values.push(run[mask.trailing_zeros() as usize]);
                            mask &= mask - 1;
                        }
                    }
                    starts.push(values.len());
                }
            },
        );
        let pattern = Some(Arc::new(Pattern { starts, indices: indices.into() }));
        Self { values: values.into(), pattern, ..*self }
    }

    /// The same rows, checked and copied if they are in place.
    pub(crate) fn owned(self) -> Result<Self, Error> {
        match self.values {
            Buffer::Own(_) => Ok(self),
            Buffer::Shared(_) => self.select(&Vec::from_iter(0..self.rows)).checked(),
        }
    }

    /// The number of values that are stored.
    pub(crate) fn stored(&self) -> usize {
        self.values.len()
    }

    /// The rows less `centre`, which must be zero in any column that some row leaves out.
    pub(crate) fn moved_by(mut self, centre: &[f64]) -> Self {
        for (place, value) in self.values.make_mut().iter_mut().enumerate() {
            *value -= centre[self
                .pattern
                .as_ref()
                .map_or(place % self.columns, |pattern| pattern.indices[place] as usize)];
        }
        self
    }

    pub(crate) fn negated(mut self) -> Self {
        self.values.make_mut().iter_mut().for_each(|value| *value = -*value);
        self
    }

    /// Σ cᵢxᵢ over the given rows and coefficients, as a matrix of one row. A pickle leaves out a w that
    /// equals this, so its rounding must not change.
    pub(crate) fn combination(&self, rows: &[usize], coefficients: &[f64]) -> Result<Self, Error> {
        self.combine(rows, coefficients, |a, b, sum| sum[0] += a * b)
    }

    /// The same with compensated sums, since on unscaled data cancellation can cost nine digits.
    pub(crate) fn exact_combination(
        &self,
        rows: &[usize],
        coefficients: &[f64],
    ) -> Result<Self, Error> {
        self.combine(rows, coefficients, add_exactly)
    }

    fn combine(
        &self,
        rows: &[usize],
        coefficients: &[f64],
        add: impl Fn(f64, f64, &mut [f64; 2]),
    ) -> Result<Self, Error> {
        let terms = rows.iter().zip(coefficients);
        if self.columns <= self.values.len().max(SMALL_TABLE) {
            let mut sums = vec![[0.0; 2]; self.columns];
            terms.for_each(|(&row, &c)| {
                self.row(row).for_each(|column, x| add(c, x, &mut sums[column]))
            });
            return Self::single_row(
                self.columns,
                sums.into_iter().map(|[high, low]| high + low).enumerate(),
            );
        }
        let mut sums = std::collections::BTreeMap::new();
        for (&row, &c) in terms {
            self.row(row)
                .nonzeros()
                .for_each(|(column, x)| add(c, x, sums.entry(column).or_default()));
        }
        Self::single_row(
            self.columns,
            sums.into_iter().map(|(column, [high, low])| (column, high + low)),
        )
    }

    /// A matrix of one row, from entries in ascending order of column.
    pub(crate) fn single_row(
        columns: usize,
        entries: impl Iterator<Item = (usize, f64)>,
    ) -> Result<Self, Error> {
        let most = entries.size_hint().0;
        let (mut indices, mut values) = (Vec::with_capacity(most), Vec::with_capacity(most));
        for (column, value) in entries.filter(|entry| entry.1 != 0.0) {
            indices.push(column as u32);
            values.push(value);
        }
        indices.shrink_to_fit();
        values.shrink_to_fit();
        Self::sparse(columns, vec![0, values.len()], indices, values)
    }
}

/// Adds a·b to a sum, and the rounding errors of both operations to its second part.
fn add_exactly(a: f64, b: f64, [high, low]: &mut [f64; 2]) {
    let (product, sum) = (a * b, *high + a * b);
    let absorbed = sum - *high;
    *low += (*high - (sum - absorbed)) + (product - absorbed) + a.mul_add(b, -product);
    *high = sum;
}

/// The first row whose indices do not ascend strictly and stay under `columns`.
fn first_disorder(starts: &[usize], indices: &[u32], columns: usize) -> Option<usize> {
    // One vectorised pass counts the places where the indices fail to rise. Each must start a row.
    let (falls, largest) = pulp::Arch::new().dispatch(
        #[inline(always)]
        || {
            let pairs = indices.iter().zip(indices.get(1..).unwrap_or_default());
            (
                pairs.filter(|(a, b)| a >= b).count(),
                indices.iter().fold(0, |most, &index| index.max(most)),
            )
        },
    );
    let is_fall = |span: &&[usize]| {
        0 < span[0] && span[0] < span[1] && indices[span[0] - 1] >= indices[span[0]]
    };
    if starts.windows(2).filter(is_fall).count() == falls && (largest as usize) < columns {
        return None;
    }
    starts.windows(2).map(|span| &indices[span[0]..span[1]]).position(|indices| {
        !indices.is_sorted_by(|a, b| a < b)
            || indices.last().is_some_and(|&last| last as usize >= columns)
    })
}
