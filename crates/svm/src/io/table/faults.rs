//! The cells that cannot be read, gathered so that one refusal names every column at fault.

use std::collections::BTreeMap;

use text::{Quoted, count};

use super::number::{Shape, sign_of_amount};
use super::{Layout, Table};
use crate::io::{DecimalMark, Error, Role};
use crate::model::Kind;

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

    pub fn check(self, table: &Table, layout: &Layout, mark: DecimalMark) -> Result<(), Error> {
        let mut faults: Vec<_> = self.cells.iter().map(|(&key, &first)| (key, first)).collect();
        faults.sort_by_key(|&(_, (row, _))| row);
        let Some(&(_, (first_row, _))) = faults.first() else { return Ok(()) };

        // A row that is not data is the cause of all its faults. The last such row may follow true gaps.
        let last_row = self.rows.last().copied();
        for row in faults.iter().take(LISTED).map(|fault| fault.1.0).chain(last_row) {
            if let Some(cause) = table.stray(row, layout, mark) {
                return Err(Error::invalid(cause).at_line(table.sheet.line(row)));
            }
        }

        for &((column, missing), (_, cells)) in &faults {
            if missing && cells == table.sheet.rows() && cells > 1 && !table.is_for_model {
                table.require_values(column)?;
            }
        }

        // The columns for which the advice can only be general.
        let (mut lines, mut unexplained) = (Vec::new(), Vec::new());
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
            let remedy = remedy(table.sheet.cell(row, column));
            unexplained.extend((!missing && remedy.is_empty()).then_some(column));
            lines.push(format!("{line}{} {fault}{more}{remedy}", table.describe(column)));
        }
        lines
            .extend((faults.len() > LISTED).then(|| format!("and {} more", faults.len() - LISTED)));

        let has = |role: Role| layout.columns().filter(move |column| column.1.role == role);
        let features = has(Role::Number).filter(|column| unexplained.contains(&column.0));
        let features: Vec<_> = features.map(|(at, _)| table.sheet.number(at).to_string()).collect();
        match features.join(",") {
            _ if features.is_empty() => {}
            _ if table.is_for_model => lines.push("Mend the cells: the model needs numbers there.".into()),
            columns => lines.push(format!(
                "Mend the cells, or train with --text {columns} to read categories, or with --ignore {columns}."
            )),
        }
        let label = has(Role::Label).find(|label| self.cells.contains_key(&(label.0, false)));
        lines.extend(label.map(|(column, _)| advice_on_labels(table, column)));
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

/// How to make a number of a cell that plainly stands for one, or else nothing.
fn remedy(cell: &str) -> String {
    match sign_of_amount(cell) {
        Some(sign) => format!("; remove the \"{sign}\" and any thousands separators"),
        None if cell.eq_ignore_ascii_case("true") || cell.eq_ignore_ascii_case("false") => {
            "; write True and False as numbers, such as 1 and 0".into()
        }
        None if is_ledger_negative(cell) => {
            "; write a negative number with its minus sign in front".into()
        }
        None => String::new(),
    }
}

/// As `(12.5)` and `12.5-` are.
fn is_ledger_negative(cell: &str) -> bool {
    let bracketed = cell.strip_prefix('(').and_then(|cell| cell.strip_suffix(')'));
    bracketed.or(cell.strip_suffix('-')).is_some_and(|amount| Shape::of(amount) == Shape::Number)
}

/// The ways out where labels that should be numbers are not.
fn advice_on_labels(table: &Table, column: usize) -> String {
    let number = table.sheet.number(column);
    if table.is_for_model {
        format!(
            "The model's labels are numbers. With --ignore {number}, it predicts without a score."
        )
    } else if table.options.kind.is_some_and(Kind::is_regression) {
        "A regression's labels must be numbers. --label chooses another column.".into()
    } else {
        format!("--text {number} reads the labels as classes, and --label chooses another column.")
    }
}
