//! Numbers the columns that are in use, so that the others cost nothing.

use crate::data::{Features, Row};

/// A table over all columns is worth its memory up to this many, or one for each stored value.
pub(super) const SMALL_TABLE: usize = 1 << 16;
const UNUSED: u32 = u32::MAX;

/// The columns in which some rows have a nonzero.
pub(crate) struct Columns {
    /// Ascending.
    used: Vec<u32>,
    /// Each column's position in `used`, unless there are too many columns.
    positions: Option<Vec<u32>>,
    nonzeros: usize,
}

impl Columns {
    /// `columns` is the rows' width.
    pub fn of<'a>(rows: impl Iterator<Item = Row<'a>> + Clone, columns: usize) -> Self {
        let stored: usize = rows.clone().map(|row| row.values.len()).sum();
        if columns > stored.max(SMALL_TABLE) {
            let mut used: Vec<u32> =
                rows.flat_map(Row::nonzeros).map(|entry| entry.0 as u32).collect();
            let nonzeros = used.len();
            used.sort_unstable();
            used.dedup();
            return Self { used, positions: None, nonzeros };
        }
        let (mut positions, mut nonzeros) = (vec![UNUSED; columns], 0);
        for row in rows {
            nonzeros += row.values.iter().filter(|&&value| value != 0.0).count();
            row.for_each(|column, value| {
                positions[column] &= if value == 0.0 { UNUSED } else { 0 }
            });
        }
        let used: Vec<u32> =
            (0..columns).filter(|&c| positions[c] != UNUSED).map(|c| c as u32).collect();
        used.iter().zip(0..).for_each(|(&column, position)| positions[column as usize] = position);
        Self { used, positions: Some(positions), nonzeros }
    }

    pub fn len(&self) -> usize {
        self.used.len()
    }

    /// The number of nonzeros in all the rows.
    pub fn nonzeros(&self) -> usize {
        self.nonzeros
    }

    /// The columns in use, ascending.
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.used.iter().map(|&column| column as usize)
    }

    /// Each nonzero of these weighted `rows`: its position, its value and its row's weight.
    pub fn entries(
        &self,
        features: &Features,
        rows: impl Iterator<Item = (usize, f64)>,
    ) -> impl Iterator<Item = (usize, f64, f64)> {
        rows.flat_map(move |(row, weight)| {
            let nonzeros = features.row(row).nonzeros();
            nonzeros.filter_map(move |(column, x)| Some((self.position(column)?, x, weight)))
        })
    }

    #[inline(always)]
    pub fn position(&self, column: usize) -> Option<usize> {
        match &self.positions {
            Some(positions) => {
                positions.get(column).filter(|&&at| at != UNUSED).map(|&at| at as usize)
            }
            None => self.used.binary_search(&(column as u32)).ok(),
        }
    }
}
