//! The cells that cannot be read, gathered so that one refusal names every column at fault.

use std::collections::BTreeMap;

use text::{Quoted, count};

use super::Table;
use super::number::Shape;
use crate::io::{DecimalMark, Error};

/// More columns than this are only counted.
const LISTED: usize = 100;

#[derive(Default)]
pub(super) struct Faults {
    /// By column, and by whether they are missing: the first such cell's row, and how many there are.
    cells: BTreeMap<(usize, bool), (usize, usize)>,
    /// Those with a missing cell.
    rows: Vec<usize>,
}

impl Faults {
    pub fn add(&mut self, row: usize, column: usize, cell: &str) {
        let missing = Shape::of(cell) == Shape::Missing;
        self.cells.entry((column, missing)).or_insert((row, 0)).1 += 1;
        if missing && self.rows.last() != Some(&row) {
            self.rows.push(row);
        }
    }

    pub fn check(self, table: &Table, mark: DecimalMark) -> Result<(), Error> {
        let mut faults: Vec<_> = self.cells.iter().map(|(&key, &first)| (key, first)).collect();
        faults.sort_by_key(|&(_, (row, _))| row);
        let Some(&(_, (first_row, _))) = faults.first() else { return Ok(()) };

        let mut lines = Vec::new();
        for &((column, missing), (row, cells)) in faults.iter().take(LISTED) {
            let style = if mark == DecimalMark::Comma { " with a decimal comma" } else { "" };
            let fault = match table.sheet.cell(row, column) {
                "" => "is empty".into(),
                cell if missing => format!("holds {}", Quoted(cell)),
                cell => format!("holds {}, which is not a number{style}", Quoted(cell)),
            };
            let line = if lines.is_empty() {
                String::new()
            } else {
                format!("line {}: ", table.sheet.line(row))
            };
            let more = if cells > 1 { format!(" ({cells} such cells)") } else { String::new() };
            lines.push(format!("{line}{} {fault}{more}", table.describe(column)));
        }
        lines
            .extend((faults.len() > LISTED).then(|| format!("and {} more", faults.len() - LISTED)));

        let doubtful = self.cells.keys().filter(|key| !key.1).take(LISTED);
        let doubtful: Vec<_> = doubtful.map(|key| table.sheet.number(key.0).to_string()).collect();
        if !doubtful.is_empty() {
            let columns = doubtful.join(",");
            lines.push(format!(
                "Mend the cells, or train with --text {columns} to read categories, or with --ignore {columns}."
            ));
        }
        let missing: usize = faults.iter().filter(|fault| fault.0.1).map(|fault| fault.1.1).sum();
        if missing > 0 {
            lines.push(format!(
                "The table lacks {} in {}. --missing drop leaves such rows out, and training with --missing mean fills in each column's mean.",
                count(missing, "cell"),
                count(self.rows.len(), "row")
            ));
        }
        Err(Error::invalid(lines.join("\n  ")).at_line(table.sheet.line(first_row)))
    }
}
