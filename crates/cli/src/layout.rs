//! Numbers, times and tables as a reader wants them.

use std::fmt;

pub use text::significant;
use unicode_width::UnicodeWidthStr;

/// The longest list that a readable report prints in full.
pub const LISTED: usize = 20;

pub fn number(value: f64) -> String {
    significant(value, 6)
}

pub fn duration(seconds: f64) -> String {
    match seconds {
        ..0.000_999_5 => format!("{} µs", significant(seconds * 1e6, 3)),
        ..0.9995 => format!("{} ms", significant(seconds * 1e3, 3)),
        _ => format!("{seconds:.2} s"),
    }
}

/// The first few items with commas between them, and how many more there are.
pub fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    let mut items = items.into_iter();
    let shown =
        items.by_ref().take(LISTED / 2).map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// Rows of cells, displayed in aligned columns.
#[derive(Default)]
pub struct Table {
    rows: Vec<Vec<String>>,
    omitted: usize,
}

impl Table {
    pub fn row(&mut self, cells: impl IntoIterator<Item = impl ToString>) -> &mut Self {
        self.rows.push(
            cells.into_iter().map(|cell| cell.to_string().replace(char::is_control, " ")).collect(),
        );
        self
    }

    pub fn pair(&mut self, name: &str, value: impl ToString) -> &mut Self {
        self.row([name, &value.to_string()])
    }

    /// Adds the first few of `rows`, and says how many more there are.
    pub fn some_rows<R: IntoIterator<Item = String>>(
        &mut self,
        rows: impl IntoIterator<Item = R>,
    ) -> &mut Self {
        let mut rows = rows.into_iter();
        for row in rows.by_ref().take(LISTED) {
            self.row(row);
        }
        self.omitted = rows.count();
        self
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns = self.rows.iter().map(Vec::len).max().unwrap_or(0);
        // A row's last cell may run on, so that a long remark does not widen its column.
        let width = |at: usize| {
            self.rows.iter().filter(|row| at + 1 < row.len()).map(|row| row[at].width()).max()
        };
        let widths: Vec<_> = (0..columns).map(|at| width(at).unwrap_or(0)).collect();
        for row in &self.rows {
            let pad = |(cell, width): (&String, &usize)| {
                cell.clone() + &" ".repeat(width.saturating_sub(cell.width()) + 2)
            };
            writeln!(f, "{}", row.iter().zip(&widths).map(pad).collect::<String>().trim_end())?;
        }
        if self.omitted > 0 {
            writeln!(f, "… and {} more, which --json lists", self.omitted)?;
        }
        Ok(())
    }
}
