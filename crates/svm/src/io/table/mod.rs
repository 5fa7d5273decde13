//! CSV and TSV as people save them.
//!
//! The text becomes a [`Sheet`] of cells, its header is taken out, each column gets a role, rows with
//! missing cells are dropped if the options ask, and the rest are encoded as features.

mod doubts;
mod encode;
mod faults;
mod folding;
mod header;
mod matching;
mod missing;
pub(super) mod number;
mod roles;
mod sheet;
mod strays;

use text::Quoted;

pub(super) use self::header::Names;
pub(super) use self::missing::is_missing_label;
use self::sheet::Sheet;
use super::data_file::{Target, refuse_arff};
use super::{Column, DataFile, Error, Input, KeptColumn, ReadOptions, Role, Schema};

struct Table<'a> {
    sheet: Sheet,
    names: Names,
    options: &'a ReadOptions,
    /// Whether a trained model has settled what each column holds.
    is_for_model: bool,
    /// The label that marks a one-class SVM's outliers.
    outlier: Option<String>,
    warnings: Vec<String>,
}

/// A schema, and where the table has each of its columns.
struct Layout {
    schema: Schema,
    sources: Vec<Option<usize>>,
}

impl Layout {
    /// The columns that the table has, each with its position there.
    pub fn columns(&self) -> impl Iterator<Item = (usize, &Column)> {
        self.sources
            .iter()
            .zip(&self.schema.columns)
            .filter_map(|(&at, column)| Some((at?, column)))
    }

    /// The positions of those that hold numbers.
    pub fn numeric_columns(&self) -> impl Iterator<Item = usize> {
        let numeric = self.columns().filter(|(_, column)| match column.role {
            Role::Number | Role::Weight => true,
            Role::Label => self.schema.class_names.is_empty() && self.schema.outlier.is_none(),
            Role::Text { .. } | Role::Ignored => false,
        });
        numeric.map(|(source, _)| source)
    }
}

pub(super) fn read(
    input: Input,
    options: &ReadOptions,
    target: Target,
    outlier: Option<String>,
) -> Result<DataFile, Error> {
    let text = input.into_string()?;
    text.lines()
        .find(|line| !line.is_empty() && !line.starts_with('%'))
        .map_or(Ok(()), refuse_arff)?;
    let mut sheet = Sheet::parse(&text)?;
    drop(text);
    let names = Names::take(&mut sheet, options, target.map(|file| &file.schema))?;
    let mut table = Table {
        sheet,
        names,
        options,
        is_for_model: target.is_some(),
        outlier,
        warnings: Vec::new(),
    };
    if let Some(line) = table.sheet.last_title {
        table
            .warnings
            .push(format!("the text down to line {line} is taken for a title, and skipped"));
    }
    let kept = options.kept.iter().map(|column| table.keep(column)).collect::<Result<_, _>>()?;
    let layout = match target {
        Some(file) => table.match_model(file)?,
        None => table.infer()?,
    };
    Ok(DataFile { kept, ..table.encode(layout)? })
}

impl Table<'_> {
    fn keep(&self, column: &str) -> Result<KeptColumn, Error> {
        let (column, sheet) = (self.resolve(column)?, &self.sheet);
        let filled = (0..sheet.rows()).map(|row| (sheet.line(row), sheet.cell(row, column)));
        let mut cells: Vec<_> =
            filled.chain(sheet.skipped.iter().map(|&line| (line, ""))).collect();
        cells.sort_by_key(|cell| cell.0);
        let name = self.names.0[column].clone().filter(|name| !name.is_empty());
        Ok(KeptColumn {
            name: name.unwrap_or_else(|| format!("column {}", sheet.number(column))),
            cells: cells.into_iter().map(|cell| cell.1.to_owned()).collect(),
        })
    }

    /// The column that an option means by a name, or by a number counted from 1.
    fn resolve(&self, column: &str) -> Result<usize, Error> {
        let numbered =
            (0..self.sheet.columns()).find(|&at| column.parse() == Ok(self.sheet.number(at)));
        self.names
            .find(column.trim())?
            .or(numbered)
            .ok_or_else(|| self.names.absent(column, "the header"))
    }

    fn resolve_all(&self, columns: &[String]) -> Result<Vec<usize>, Error> {
        columns.iter().map(|column| self.resolve(column)).collect()
    }

    /// A column as a message calls it.
    fn describe(&self, column: usize) -> String {
        let name = self.names.0[column].as_ref().map(|name| format!(" ({})", Quoted(name)));
        format!("column {}{}", self.sheet.number(column), name.unwrap_or_default())
    }
}

/// "line 3", or "lines 3, 5, 8, …".
fn name_lines(lines: &[usize]) -> String {
    const SHOWN: usize = 10;
    let shown: Vec<_> = lines.iter().take(SHOWN).map(usize::to_string).collect();
    let (plural, more) = (lines.len() > 1, lines.len() > SHOWN);
    format!(
        "line{} {}{}",
        if plural { "s" } else { "" },
        shown.join(", "),
        if more { ", …" } else { "" }
    )
}
