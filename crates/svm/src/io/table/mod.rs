//! CSV and TSV as people save them.

mod categories;
mod doubts;
mod grid;
mod header;
mod number;
mod roles;

use text::Quoted;

use self::categories::Positions;
pub(super) use self::categories::folded;
use self::grid::Grid;
use self::header::Names;
use self::roles::Plan;
use super::data_file::Target;
use super::options::Label;
use super::{DataFile, DecimalMark, Error, Input, ReadOptions, Role};
use crate::data::Dataset;
use crate::data::rows::Rows;

struct Table {
    grid: Grid,
    names: Names,
    warnings: Vec<String>,
}

/// How one column's cells are read.
enum Reading {
    Number { feature: u32 },
    Indicators { first: u32, categories: Positions, warned: bool },
    NumericLabel,
    TextLabel(Positions),
    Weight,
}

pub(super) fn read(input: Input, options: &ReadOptions, target: Target) -> Result<DataFile, Error> {
    let mut grid = Grid::parse(&input.into_string()?)?;
    let label = if let Label::Column(column) = &options.label { Some(column) } else { None };
    let known = target
        .iter()
        .flat_map(|(_, schema)| &schema.columns)
        .filter_map(|column| column.name.as_ref());
    let expected = label.into_iter().chain(&options.weight).chain(&options.ignored).chain(known);
    let expected: Vec<_> = expected.map(String::as_str).filter(|name| !name.is_empty()).collect();
    let header = options.header.or_else(|| {
        target.and_then(|(_, schema)| header::is_ruled_out(&grid, schema).then_some(false))
    });
    let names = Names::take(&mut grid, header, &expected)?;

    let skipped = grid
        .titles
        .last()
        .map(|last| format!("the text down to line {last} is taken for a title, and skipped"));
    let mut table = Table { grid, names, warnings: skipped.into_iter().collect() };
    let plan = match target {
        Some((model, schema)) => table.match_model(options, model, schema)?,
        None => table.infer(options)?,
    };
    table.encode(plan, options.decimal_mark)
}

impl Table {
    fn encode(mut self, plan: Plan, mark: Option<DecimalMark>) -> Result<DataFile, Error> {
        let (mut readings, features) = readings(&plan);
        let is_numeric = |reading: &Reading| {
            !matches!(reading, Reading::Indicators { .. } | Reading::TextLabel(_))
        };
        let numeric: Vec<_> = readings
            .iter()
            .filter(|(_, reading)| is_numeric(reading))
            .map(|(column, _)| *column)
            .collect();
        let mark = mark.map_or_else(|| number::decimal_mark(&self.grid, &numeric), Ok)?;

        let (mut rows, mut entries, mut labels, mut weights) =
            (Rows::new(), Vec::new(), Vec::new(), Vec::new());
        for row in 0..self.grid.rows() {
            entries.clear();
            for &mut (column, ref mut reading) in &mut readings {
                let cell = self.grid.cell(row, column);
                match reading {
                    Reading::Number { feature } => {
                        entries.push((*feature, self.number(row, column, mark)?))
                    }
                    Reading::NumericLabel => labels.push(self.number(row, column, mark)?),
                    Reading::Weight => match self.number(row, column, mark)? {
                        ..0.0 => return Err(self.fault(row, column, "holds a negative weight")),
                        weight => weights.push(weight),
                    },
                    _ if cell.contains(['\n', '\r'])
                        && cell.contains(char::from(self.grid.separator)) =>
                    {
                        return Err(self.fault(
                            row,
                            column,
                            "runs on over other rows; is a quote left open?",
                        ));
                    }
                    Reading::TextLabel(classes) => {
                        match classes.get(cell).filter(|_| !cell.is_empty()) {
                            Some(class) => labels.push(class as f64),
                            None => {
                                return Err(self.fault(
                                    row,
                                    column,
                                    "is empty, but the row needs a label",
                                ));
                            }
                        }
                    }
                    Reading::Indicators { first, categories, warned } => match categories.get(cell)
                    {
                        Some(category) => entries.push((*first + category as u32, 1.0)),
                        None if std::mem::replace(warned, true) => {}
                        None => {
                            let cause = format!(
                                "holds {}, which training never saw; such cells count as no category",
                                Quoted(cell)
                            );
                            self.warnings.push(self.fault(row, column, &cause).to_string());
                        }
                    },
                }
            }
            rows.push(&entries)?;
        }

        let (features, labelled) = (rows.finish(features)?, !labels.is_empty());
        let data =
            if labelled { Dataset::new(features, labels)? } else { Dataset::unlabelled(features) };
        let data = if weights.is_empty() { data } else { data.with_weights(weights)? };
        let lines = (0..self.grid.rows()).map(|row| self.grid.line(row)).collect();
        Ok(DataFile { data, labelled, lines, schema: plan.schema, warnings: self.warnings })
    }

    fn number(&self, row: usize, column: usize, mark: DecimalMark) -> Result<f64, Error> {
        let cell = self.grid.cell(row, column);
        number::parse(cell, mark).ok_or_else(|| {
            let style = if mark == DecimalMark::Comma { " with a decimal comma" } else { "" };
            let (fault, advice) = match cell {
                "" => ("is empty, but needs a number".into(), "fill the cell, remove the row"),
                _ => (
                    format!("holds {}, which is not a number{style}", Quoted(cell)),
                    "mend the cell, train with --text for the column",
                ),
            };
            self.fault(row, column, &format!("{fault}; {advice}, or --ignore the column"))
        })
    }

    fn fault(&self, row: usize, column: usize, cause: &str) -> Error {
        Error::invalid(format!("{} {cause}", self.names.describe(&self.grid, column)))
            .at_line(self.grid.line(row))
    }
}

/// Each column of the table that is used, with how to read it, and the number of features in all.
fn readings(Plan { schema, sources }: &Plan) -> (Vec<(usize, Reading)>, usize) {
    let (mut readings, mut features) = (Vec::new(), 0);
    for (column, source) in schema.columns.iter().zip(sources) {
        let reading = match &column.role {
            Role::Number => Reading::Number { feature: features as u32 },
            Role::Text { categories } => Reading::Indicators {
                first: features as u32,
                categories: Positions::new(categories),
                warned: false,
            },
            Role::Label if schema.class_names.is_empty() => Reading::NumericLabel,
            Role::Label => Reading::TextLabel(Positions::new(&schema.class_names)),
            Role::Weight => Reading::Weight,
            Role::Ignored => continue,
        };
        features += column.features();
        readings.extend(source.map(|source| (source, reading)));
    }
    (readings, features)
}
