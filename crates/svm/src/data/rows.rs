//! Sparse rows, gathered one entry at a time.

use std::collections::TryReserveError;

use crate::data::Features;
use crate::error::Error;

pub(crate) struct Rows {
    starts: Vec<usize>,
    indices: Vec<u32>,
    values: Vec<f64>,
}

impl Default for Rows {
    fn default() -> Self {
        Self { starts: vec![0], indices: Vec::new(), values: Vec::new() }
    }
}

impl Rows {
    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// Adds a row from entries in ascending order of column. Zeros are not stored.
    pub fn push(&mut self, entries: &[(u32, f64)]) -> Result<(), TryReserveError> {
        self.indices.try_reserve(entries.len())?;
        self.values.try_reserve(entries.len())?;
        for &(index, value) in entries.iter().filter(|entry| entry.1 != 0.0) {
            self.indices.push(index);
            self.values.push(value);
        }
        try_push(&mut self.starts, self.values.len())
    }

    /// Lowers every index by one. None may be 0.
    #[cfg(feature = "io")]
    pub fn count_from_one(&mut self) {
        self.indices.iter_mut().for_each(|index| *index -= 1);
    }

    pub fn finish(mut self, columns: usize) -> Result<Features, Error> {
        self.values.shrink_to_fit();
        if self.len().checked_mul(columns) == Some(self.values.len())
            && self.indices.iter().all(|&index| (index as usize) < columns)
        {
            return Features::dense(self.len(), columns, self.values);
        }
        self.indices.shrink_to_fit();
        Features::sparse(columns, self.starts, self.indices, self.values)
    }
}

/// Reports a lack of memory, where `push` would end the process.
pub(crate) fn try_push<T>(items: &mut Vec<T>, item: T) -> Result<(), TryReserveError> {
    items.try_reserve(1)?;
    items.push(item);
    Ok(())
}
