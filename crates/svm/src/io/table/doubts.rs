//! Warnings about a table that can be read, but perhaps not as its author meant.

use text::Quoted;

use super::Table;
use super::categories::Positions;
use super::number::{Shape, shared_unit};

/// More categories with digits than this are more likely dates or amounts than codes.
const MOST_CODES: usize = 4;
/// What spreadsheets and their users call a row that sums up the others.
const SUMMARIES: [&str; 6] = ["total", "totals", "grand total", "sum", "mean", "average"];

impl Table {
    pub(super) fn doubt_categories(&mut self, column: usize, categories: &[String]) {
        let with_digits = || categories.iter().filter(|text| text.contains(char::is_numeric));
        let doubt = if let Some(unit) = shared_unit(categories) {
            format!("is read as categories; remove the unit {} to make it numbers", Quoted(unit))
        } else if categories.len() > 20 && 10 * categories.len() > 9 * self.grid.rows() {
            "has a different text in nearly every row; --ignore would leave it out".into()
        } else if let Some(example) = with_digits().nth(MOST_CODES) {
            format!(
                "is read as {} categories, such as {}; make dates and amounts plain numbers, or confirm with --text",
                categories.len(),
                Quoted(example)
            )
        } else {
            return;
        };
        self.warnings.push(format!("{} {doubt}", self.names.describe(&self.grid, column)));
    }

    pub(super) fn doubt_classes(&mut self, column: usize, classes: &[String]) {
        if let Some(unit) = shared_unit(classes) {
            self.warnings.push(format!(
                "the labels are read as classes; remove the unit {} to make them numbers",
                Quoted(unit)
            ));
        }
        // Unlike the other ways to say "missing", these are usual names for a class.
        let is_usual = |cell: &str| cell == "-" || cell.eq_ignore_ascii_case("none");
        let is_missing = |cell: &str| !is_usual(cell) && Shape::of(cell) == Shape::Missing;
        if let Some(class) = classes.iter().find(|class| is_missing(class)) {
            self.warnings.push(format!(
                "the label {} is taken for a class; remove its rows if it means unknown",
                Quoted(class)
            ));
        }
        // Among classes of many rows, a class of one is likely to be a slip of the pen.
        let (positions, mut rows) = (Positions::new(classes), vec![0; classes.len()]);
        self.grid
            .column(column)
            .filter_map(|cell| positions.get(cell))
            .for_each(|class| rows[class] += 1);
        let lone = rows.iter().position(|&rows| rows == 1);
        if let Some(class) = lone.filter(|_| self.grid.rows() > 4 * classes.len()) {
            self.warnings.push(format!(
                "only one row has the label {}; is it misspelt?",
                Quoted(&classes[class])
            ));
        }
    }

    pub(super) fn doubt_last_row(&mut self) {
        let Some(last) = self.grid.rows().checked_sub(1) else { return };
        let cell = self.grid.cell(last, 0);
        if SUMMARIES.iter().any(|word| word.eq_ignore_ascii_case(cell.trim_end_matches(':'))) {
            self.warnings.push(format!(
                "line {}: the row {} is taken for data; remove it if it sums up the others",
                self.grid.line(last),
                Quoted(cell)
            ));
        }
    }
}
