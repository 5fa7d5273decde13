//! Rows within a table that are not data: units under the header, and totals or notes at the end.

use text::Quoted;

use super::number::{self, Shape};
use super::{Layout, Table};
use crate::io::{DecimalMark, Role};

/// What spreadsheets and their users call a row that sums up the others, beside any kind of total.
const SUMMARIES: [&str; 11] =
    ["sum", "summe", "gesamt", "all", "mean", "average", "avg", "median", "min", "max", "count"];
/// Summaries other than totals, and notes, are looked for among so many last rows.
const FOOTER: usize = 5;

impl Table<'_> {
    /// Why a row that cannot be read is probably not data at all.
    pub(super) fn stray(&self, row: usize, layout: &Layout, mark: DecimalMark) -> Option<String> {
        let numeric: Vec<_> = layout.numeric_columns().collect();
        let what = if let Some(name) = self.summary_name(row) {
            format!("the row {} seems to sum up the others", Quoted(name))
        } else if self.holds_sums(row, &numeric, mark) {
            "the row holds the totals of the others".into()
        } else if let Some(unit) = self.unit(row, layout, &numeric) {
            format!("the row under the header seems to hold units, such as {}", Quoted(unit))
        } else {
            format!("the row {} seems to be a note", Quoted(self.note(row)?))
        };
        Some(format!("{what}; remove it"))
    }

    pub(super) fn doubt_summaries(&mut self) {
        let footer = self.sheet.rows().saturating_sub(FOOTER)..self.sheet.rows();
        let doubts = footer.filter_map(|row| {
            Some(format!(
                "line {}: the row {} is taken for data; remove it if it sums up the others",
                self.sheet.line(row),
                Quoted(self.summary_name(row)?)
            ))
        });
        let doubts: Vec<_> = doubts.collect();
        self.warnings.extend(doubts);
    }

    /// The row's first text, if that is a word for a summary and not one of the column's categories.
    pub(super) fn summary_name(&self, row: usize) -> Option<&str> {
        let (column, cell) = self.sheet.row(row).enumerate().find(|cell| !cell.1.is_empty())?;
        let name = cell.trim_end_matches(':').to_lowercase();
        let is_total = |word| matches!(word, "total" | "totals" | "subtotal");
        let is_summary = name.split([' ', '-']).any(is_total)
            || self.is_in_footer(row) && SUMMARIES.contains(&name.as_str());
        // A subtotal recurs, but unlike a category it always comes with a gap.
        let is_category = || {
            let mut others = (0..self.sheet.rows()).filter(|&other| other != row);
            others.any(|other| {
                self.sheet.cell(other, column) == cell && !self.sheet.row(other).any(str::is_empty)
            })
        };
        (is_summary && !is_category()).then_some(cell)
    }

    /// Whether the last row has nothing but the sums of the rows above it.
    fn holds_sums(&self, row: usize, numeric: &[usize], mark: DecimalMark) -> bool {
        let value = |row, column| number::parse(self.sheet.cell(row, column), mark);
        let is_sum = |column: usize| {
            let sum: f64 = (0..row).filter_map(|above| value(above, column)).sum();
            let largest = (0..row).filter_map(|above| value(above, column)).fold(0.0, f64::max);
            // The sum may be shown in fewer digits than its terms.
            let is_near = |total: f64| (total - sum).abs() <= 1e-4 * sum.abs();
            numeric.contains(&column) && sum != largest && value(row, column).is_some_and(is_near)
        };
        let mut filled =
            (0..self.sheet.columns()).filter(|&at| !self.sheet.cell(row, at).is_empty());
        row > 2 && row + 1 == self.sheet.rows() && filled.all(is_sum)
    }

    /// A unit, if the first row has no number and no category, and has text above numbers.
    fn unit(&self, row: usize, layout: &Layout, numeric: &[usize]) -> Option<&str> {
        let is_value = |column: usize| {
            let cell = self.sheet.cell(0, column);
            let recurs = || self.sheet.column(column).skip(1).any(|other| other == cell);
            match Shape::of(cell) {
                Shape::Number => true,
                Shape::Missing => false,
                _ => cell.starts_with(char::is_numeric) && !cell.starts_with("1/") || recurs(),
            }
        };
        let mut used = layout.columns().filter(|(_, column)| column.role != Role::Ignored);
        if row > 0 || !self.names.exist() || used.any(|(column, _)| is_value(column)) {
            return None;
        }
        let is_unit = |&&column: &&usize| {
            let cell = self.sheet.cell(0, column);
            // A dash is the unit of a pure number.
            (cell == "-" || Shape::of(cell) != Shape::Missing)
                && self.sheet.column(column).any(|cell| Shape::of(cell) == Shape::Number)
        };
        numeric.iter().find(is_unit).map(|&column| self.sheet.cell(0, column))
    }

    /// The only cell of one of the last rows, if it is a phrase in the first column.
    fn note(&self, row: usize) -> Option<&str> {
        let first = self.sheet.cell(row, 0);
        let is_phrase = first.contains(' ') && Shape::of(first) == Shape::Word;
        let is_alone = self.sheet.columns() > 2 && self.sheet.row(row).skip(1).all(str::is_empty);
        (self.is_in_footer(row) && is_phrase && is_alone).then_some(first)
    }

    fn is_in_footer(&self, row: usize) -> bool {
        row > 0 && row + FOOTER >= self.sheet.rows()
    }
}
