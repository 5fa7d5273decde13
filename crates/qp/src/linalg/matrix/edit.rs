//! A matrix that gains and loses rows and columns.

use super::{Matrix, Pattern};
use crate::linalg::edit::Edit;
use crate::scalar::Scalar;

impl<T: Scalar> Matrix<T> {
    /// Appends rows that have no more columns. The storage is chosen anew whenever their number has doubled.
    pub(crate) fn append(&mut self, rows: &Self) {
        let (ncols, nrows) = (self.ncols, self.nrows + rows.nrows);
        let has_doubled = nrows.checked_ilog2() > self.nrows.checked_ilog2();
        if has_doubled
            && self.pattern.is_none()
            && self.count_nonzeros() + rows.count_nonzeros() <= nrows.saturating_mul(ncols) / 10
        {
            *self = Self::of_rows(ncols, (0..self.nrows).map(|i| self.row(i).entries()));
        }
        for row in (0..rows.nrows).map(|i| rows.row(i)) {
            if let Some(Pattern { starts, columns }) = &mut self.pattern {
                columns.extend(row.pattern().map(|(j, _)| j as u32));
                self.values.extend(row.pattern().map(|(_, value)| value));
                starts.push(columns.len());
            } else {
                let first = self.values.len();
                self.values.resize(first + ncols, T::zero());
                row.update(&mut self.values[first..], |a, _| a);
            }
        }
        self.nrows = nrows;
        if has_doubled && self.pattern.is_some() {
            *self = std::mem::take(self).in_best_storage();
        }
    }

    /// Removes these rows, which are in ascending order.
    pub(crate) fn remove_rows(&mut self, removed: &[usize]) {
        let (mut kept, mut end) = (0, 0);
        for i in (0..self.nrows).filter(|i| removed.binary_search(i).is_err()) {
            let mut span = i * self.ncols..(i + 1) * self.ncols;
            if let Some(Pattern { starts, columns }) = &mut self.pattern {
                span = starts[i]..starts[i + 1];
                columns.copy_within(span.clone(), end);
                starts[kept] = end;
            }
            self.values.copy_within(span.clone(), end);
            (kept, end) = (kept + 1, end + span.len());
        }
        if let Some(Pattern { starts, columns }) = &mut self.pattern {
            starts.splice(kept.., [end]);
            columns.truncate(end);
        }
        self.values.truncate(end);
        self.nrows = kept;
    }

    /// The matrix after an edit of its rows, of its columns or of both, with some `new` entries.
    pub(crate) fn edited(
        &self,
        [rows, columns]: [Option<&Edit>; 2],
        new: impl IntoIterator<Item = (usize, usize, T)>,
    ) -> Self {
        let renumber =
            |edit: Option<&Edit>, k: usize| edit.map_or(Some(k), |edit| edit.renumber(k));
        let count = |edit: Option<&Edit>, old: usize| renumber(edit, old).unwrap_or(old);
        let (nrows, ncols) = (count(rows, self.nrows), count(columns, self.ncols));
        if self.pattern.is_some() || 3 * self.count_nonzeros() < nrows.saturating_mul(ncols) {
            let kept = self
                .pattern()
                .filter_map(|(i, j, a)| Some((renumber(rows, i)?, renumber(columns, j)?, a)));
            return Self::from_entries(nrows, ncols, kept.chain(new).collect());
        }
        let (mut values, mut row) = (vec![T::zero(); nrows * ncols], Vec::new());
        for (old, i) in (0..self.nrows).filter_map(|old| Some((old, renumber(rows, old)?))) {
            self.row(old).values().clone_into(&mut row);
            columns.inspect(|edit| edit.apply(&mut row, T::zero()));
            values[i * ncols..][..ncols].copy_from_slice(&row);
        }
        new.into_iter().for_each(|(i, j, a)| values[i * ncols + j] = a);
        Self::dense(nrows, ncols, values)
    }
}
