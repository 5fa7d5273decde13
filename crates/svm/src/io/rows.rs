//! Sparse rows, gathered one entry at a time.

use std::ops::Range;

use super::Error;
use crate::data::Features;

pub(super) struct Rows {
    starts: Vec<usize>,
    indices: Vec<u32>,
    values: Vec<f64>,
}

impl Rows {
    pub fn new() -> Self {
        Self { starts: vec![0], indices: Vec::new(), values: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// Adds a row from entries in ascending order of column. Zeros are not stored.
    pub fn push(&mut self, entries: &[(u32, f64)]) -> Result<(), Error> {
        self.indices.try_reserve(entries.len())?;
        self.values.try_reserve(entries.len())?;
        for &(index, value) in entries.iter().filter(|entry| entry.1 != 0.0) {
            self.indices.push(index);
            self.values.push(value);
        }
        try_push(&mut self.starts, self.values.len())
    }

    /// Lowers every index by one. Index 0 has no column then, so it moves to `spare`, past all the others.
    pub fn count_from_one(&mut self, spare: u32) {
        for row in 0..self.len() {
            let span = self.span(row);
            if self.indices[span.clone()].first() == Some(&0) {
                self.indices[span.clone()].rotate_left(1);
                self.values[span.clone()].rotate_left(1);
            }
            self.indices[span]
                .iter_mut()
                .for_each(|index| *index = index.checked_sub(1).unwrap_or(spare));
        }
    }

    pub fn finish(mut self, columns: usize) -> Result<Features, Error> {
        self.values.shrink_to_fit();
        if self.len().checked_mul(columns) == Some(self.values.len())
            && self.indices.iter().all(|&index| (index as usize) < columns)
        {
            return Ok(Features::dense(self.len(), columns, self.values)?);
        }
        self.indices.shrink_to_fit();
        Ok(Features::sparse(columns, self.starts, self.indices, self.values)?)
    }

    fn span(&self, row: usize) -> Range<usize> {
        self.starts[row]..self.starts[row + 1]
    }
}

/// Reports a lack of memory, where `push` would end the process.
pub(super) fn try_push<T>(items: &mut Vec<T>, item: T) -> Result<(), Error> {
    items.try_reserve(1)?;
    items.push(item);
    Ok(())
}
