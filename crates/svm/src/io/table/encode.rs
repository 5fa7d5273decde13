//! Turns cells into features, labels and weights.

use text::{Quoted, count};

use super::categories::Positions;
use super::faults::Faults;
use super::missing::is_missing_label;
use super::number::{self, Shape};
use super::{Layout, Table, name_lines};
use crate::data::Dataset;
use crate::data::rows::Rows;
use crate::io::{DataFile, DecimalMark, Error, Missing, Role};

/// How one column's cells are read.
enum Reading {
    Number { feature: u32, if_missing: Option<f64> },
    Indicators { first: u32, categories: Positions, warned: bool },
    NumericLabel,
    TextLabel(Positions),
    Weight,
}

impl Table<'_> {
    pub(super) fn encode(mut self, layout: Layout) -> Result<DataFile, Error> {
        let (mut readings, features) = readings(&layout);
        let mark = self.decimal_mark(&layout)?;
        let has = |role| layout.columns().any(|(_, column)| column.role == role);
        let (labelled, weighted) = (has(Role::Label), has(Role::Weight));

        let (mut rows, mut entries, mut faults) = (Rows::default(), Vec::new(), Faults::default());
        let (mut labels, mut weights, mut unlabelled, mut filled) = (vec![], vec![], vec![], 0);
        for row in 0..self.sheet.rows() {
            entries.clear();
            let (mut label, mut weight) = (Some(1.0), Some(1.0));
            for &mut (column, ref mut reading) in &mut readings {
                let cell = self.sheet.cell(row, column);
                // A row to be predicted can do without its label and its weight.
                let mut number = |optional: bool| {
                    let value = number::parse(cell, mark);
                    if value.is_none() && !(optional && Shape::of(cell) == Shape::Missing) {
                        faults.add(row, column, cell);
                    }
                    value
                };
                match reading {
                    &mut Reading::Number { feature, if_missing } => {
                        let value = number(if_missing.is_some());
                        filled += usize::from(value.is_none());
                        entries.extend(value.or(if_missing).map(|value| (feature, value)));
                    }
                    Reading::NumericLabel => label = number(layout.schema.missing.is_some()),
                    Reading::Weight => {
                        weight = number(layout.schema.missing.is_some());
                        if weight.is_some_and(|weight| weight < 0.0) {
                            return Err(self.fault(row, column, "holds a negative weight"));
                        }
                    }
                    _ if cell.contains(['\n', '\r'])
                        && cell.contains(char::from(self.sheet.separator)) =>
                    {
                        let cause = "runs on over other rows; is a quote left open?";
                        return Err(self.fault(row, column, cause));
                    }
                    Reading::TextLabel(classes) => {
                        let is_known = |_: &usize| match layout.schema.missing {
                            Some(_) => !is_missing_label(cell),
                            None => !cell.is_empty(),
                        };
                        label = classes.get(cell).filter(is_known).map(|class| class as f64);
                        if label.is_none() && layout.schema.missing.is_none() {
                            faults.add(row, column, cell);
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
            let known = label.zip(weight);
            unlabelled.extend(known.is_none().then_some(row));
            labels.push(known.map_or(1.0, |known| known.0));
            weights.push(known.map_or(0.0, |known| known.1));
        }
        faults.check(&self, &layout, mark)?;

        let lines: Vec<_> = (0..self.sheet.rows()).map(|row| self.sheet.line(row)).collect();
        if filled > 0 {
            self.warnings
                .push(format!("the column's mean stands in for {}", count(filled, "missing cell")));
        }
        if !unlabelled.is_empty() {
            let lines: Vec<_> = unlabelled.iter().map(|&row| lines[row]).collect();
            self.warnings
                .push(format!("a row without a label is not scored: {}", name_lines(&lines)));
        }
        let mut data = Dataset::new(rows.finish(features)?, labels)?;
        if weighted || !unlabelled.is_empty() {
            data = data.with_weights(weights)?;
        }
        let Self { sheet, warnings, .. } = self;
        let (schema, skipped, kept) = (layout.schema, sheet.skipped, Vec::new());
        Ok(DataFile { data, labelled, lines, skipped, unlabelled, kept, schema, warnings })
    }

    pub(super) fn decimal_mark(&self, layout: &Layout) -> Result<DecimalMark, Error> {
        let numeric = layout.columns().filter(|(_, column)| match column.role {
            Role::Number | Role::Weight => true,
            Role::Label => layout.schema.class_names.is_empty(),
            Role::Text { .. } | Role::Ignored => false,
        });
        let numeric: Vec<_> = numeric.map(|(source, _)| source).collect();
        self.options.decimal_mark.map_or_else(|| number::decimal_mark(&self.sheet, &numeric), Ok)
    }

    fn fault(&self, row: usize, column: usize, cause: &str) -> Error {
        Error::invalid(format!("{} {cause}", self.describe(column))).at_line(self.sheet.line(row))
    }
}

/// Each column of the table that is used, with how to read it, and the number of features in all.
fn readings(Layout { schema, sources }: &Layout) -> (Vec<(usize, Reading)>, usize) {
    let (mut readings, mut features) = (Vec::new(), 0);
    for (column, source) in schema.columns.iter().zip(sources) {
        let reading = match &column.role {
            Role::Number => Reading::Number {
                feature: features as u32,
                if_missing: column.mean.filter(|_| schema.missing == Some(Missing::Mean)),
            },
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
