//! Missing cells: rows to drop, and means to fill in.

use text::{Quoted, count};

use super::number::{self, Shape};
use super::{Layout, Table, name_lines};
use crate::io::{Error, Role};

/// Unlike the other ways to say "missing", a dash and "none" are usual names for a class.
pub(in crate::io) fn is_missing_label(cell: &str) -> bool {
    Shape::of(cell) == Shape::Missing && cell != "-" && !cell.eq_ignore_ascii_case("none")
}

impl Table<'_> {
    /// Drops the rows that lack one of these numbers, or this label of text.
    pub(super) fn drop_incomplete(
        &mut self,
        numbers: &[usize],
        label: Option<usize>,
    ) -> Result<(), Error> {
        let (sheet, rows) = (&self.sheet, self.sheet.rows());
        let is_complete = |row: usize| {
            numbers.iter().all(|&column| Shape::of(sheet.cell(row, column)) != Shape::Missing)
                && label.is_none_or(|column| !is_missing_label(sheet.cell(row, column)))
        };
        let complete: Vec<_> = (0..rows).map(is_complete).collect();
        if !complete.contains(&true) {
            numbers.iter().try_for_each(|&column| self.require_values(column))?;
            return Err(Error::invalid("every row has a missing cell, so none is left"));
        }
        let footer = complete.iter().rposition(|complete| !complete);
        let summary = footer.and_then(|row| {
            let (line, name) = (sheet.line(row), Quoted(self.summary_name(row)?));
            Some(format!("line {line}: the row {name} seems to sum up the others, and is left out"))
        });
        self.warnings.extend(summary);
        let dropped = self.sheet.skip_unless(&complete);
        if !dropped.is_empty() {
            self.warnings.push(format!(
                "missing cells leave out {} of {}: {}",
                dropped.len(),
                count(rows, "row"),
                name_lines(&dropped)
            ));
        }
        Ok(())
    }

    /// Records the mean of every column of numbers, since any may have gaps at prediction.
    pub(super) fn measure_means(&self, layout: &mut Layout) -> Result<(), Error> {
        let mark = self.decimal_mark(layout)?;
        for (at, column) in layout.schema.columns.iter_mut().enumerate() {
            if column.role == Role::Number {
                self.require_values(at)?;
                let values: Vec<_> =
                    self.sheet.column(at).filter_map(|cell| number::parse(cell, mark)).collect();
                // Dividing first cannot overflow.
                column.mean = Some(values.iter().map(|value| value / values.len() as f64).sum());
            }
        }
        Ok(())
    }

    pub(super) fn require_values(&self, column: usize) -> Result<(), Error> {
        if self.sheet.column(column).any(|cell| Shape::of(cell) != Shape::Missing) {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "{} has no values; train with --ignore for it",
            self.describe(column)
        )))
    }
}
