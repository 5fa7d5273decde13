//! The columns of groups and of times, which decide the folds of a cross-validation.

use text::Quoted;

use super::Table;
use super::number::{self, Shape};
use crate::data::Dataset;
use crate::io::Error;
use crate::io::categories::Positions;

impl Table<'_> {
    /// The data with the groups or the times that the options name.
    pub(super) fn add_folding(&mut self, mut data: Dataset) -> Result<Dataset, Error> {
        if let Some(column) = &self.options.group {
            let column = self.resolve(column)?;
            let names = self.categories(column, |_| false);
            let mut names = Positions::new(&names, self.options.keep_case);
            data = data.with_groups(self.sheet.column(column).map(|cell| names.get(cell)))?;
        }
        if let Some(column) = &self.options.time {
            data = data.with_times(self.times(self.resolve(column)?)?)?;
        }
        Ok(data)
    }

    /// The first cell says whether the column holds numbers or dates, since the two cannot be compared.
    fn times(&self, column: usize) -> Result<Vec<f64>, Error> {
        let sheet = &self.sheet;
        let mark = match (Shape::of(sheet.cell(0, column)), self.options.decimal_mark) {
            (Shape::Number, None) => Some(number::decimal_mark(sheet, &[column])?),
            (Shape::Number, given) => given,
            _ => None,
        };
        let time = |(row, cell)| {
            mark.map_or_else(|| seconds(cell), |mark| number::parse(cell, mark)).ok_or_else(|| {
                let cause = format!(
                    "holds {}, but times must be all numbers, or all dates such as 2024-01-31 or 2024-01-31 09:30",
                    Quoted(cell)
                );
                self.fault(row, column, &cause)
            })
        };
        sheet.column(column).enumerate().map(time).collect()
    }
}

/// An ISO 8601 month, date, or date and time, in seconds since the year 0. Dates that do not start
/// with the year are refused, since day and month could be either way round.
fn seconds(cell: &str) -> Option<f64> {
    let (date, clock) = cell.split_once(['T', ' ']).unwrap_or((cell, "00:00"));
    let parts: Vec<i32> =
        date.split(['-', '/']).map(|part| part.parse().ok()).collect::<Option<_>>()?;
    let (year, month, day) = match parts[..] {
        [year @ 1000..=9999, month @ 1..=12] => (year, month, 1),
        [year @ 1000..=9999, month @ 1..=12, day @ 1..=31] => (year, month, day),
        _ => return None,
    };
    // With years that start in March, a leap day is the last of its year.
    let days_before = |month: i32| {
        let (year, month) = (year - i32::from(month < 3), (month + 9) % 12);
        365 * year + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5
    };
    let days = Some(days_before(month) + day).filter(|&days| days <= days_before(month + 1))?;

    let (clock, zone) = clock.split_at(clock.find(['Z', '+', '-']).unwrap_or(clock.len()));
    let offset = match zone.split_at_checked(1) {
        None | Some(("Z", "")) => 0.0,
        Some(("+", offset)) => seconds_of_offset(offset)?,
        Some(("-", offset)) => -seconds_of_offset(offset)?,
        Some(_) => return None,
    };
    Some(86_400.0 * f64::from(days) + seconds_of_day(clock.trim_end())? - offset)
}

/// Reads `01`, `01:30` or `0130`.
fn seconds_of_offset(offset: &str) -> Option<f64> {
    match offset.split_at_checked(2).filter(|_| offset.len() == 4 && !offset.contains(':')) {
        Some((hours, minutes)) => seconds_of_day(&format!("{hours}:{minutes}")),
        None => seconds_of_day(offset),
    }
}

/// Reads `09`, `09:30` or `09:30:15.5`.
fn seconds_of_day(clock: &str) -> Option<f64> {
    let mut units = [(3600.0, 24.0), (60.0, 59.0), (1.0, 61.0)].into_iter();
    let seconds = clock.split(':').map(|part| {
        let ((unit, most), value) = (units.next()?, part.parse::<f64>().ok()?);
        (0.0..=most).contains(&value).then_some(unit * value)
    });
    seconds.sum()
}
