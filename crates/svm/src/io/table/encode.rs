//! Turns cells into features, labels and weights.

use text::{Quoted, count};

use super::faults::Faults;
use super::missing::is_missing_label;
use super::number::{self, Shape};
use super::{Layout, Table, name_lines};
use crate::data::Dataset;
use crate::data::rows::Rows;
use crate::io::categories::Positions;
use crate::io::cell::{Encoder, Outcome, UNSEEN};
use crate::io::{Cell, Column, DataFile, DecimalMark, Error, Role};

/// How one column's cells are read.
enum Reading<'a> {
    Feature {
        encoder: Encoder<'a>,
        warned: bool,
    },
    NumericLabel,
    TextLabel(Positions<'a>),
    /// It holds only the outliers' label.
    OutlierLabel(Positions<'a>),
    Weight,
}

impl Table<'_> {
    pub(super) fn encode(mut self, layout: Layout) -> Result<DataFile, Error> {
        let mut readings = readings(&layout);
        let features = layout.schema.columns.iter().map(Column::features).sum();
        let accepts_gaps = layout.schema.missing.is_some();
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
                let mut number = || {
                    let value = number::parse(cell, mark);
                    if value.is_none() && !(accepts_gaps && Shape::of(cell) == Shape::Missing) {
                        faults.add(row, column, cell);
                    }
                    value
                };
                let is_known =
                    || if accepts_gaps { !is_missing_label(cell) } else { !cell.is_empty() };
                match reading {
                    Reading::NumericLabel => label = number(),
                    Reading::Weight => {
                        weight = number();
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
                        label = classes.get(cell).filter(|_| is_known()).map(|class| class as f64);
                        if label.is_none() && !accepts_gaps {
                            faults.add(row, column, cell);
                        }
                    }
                    Reading::OutlierLabel(outlier) => {
                        label = is_known().then(|| outlier.get(cell).map_or(1.0, |_| -1.0));
                        if label.is_none() && !accepts_gaps {
                            faults.add(row, column, cell);
                        }
                    }
                    Reading::Feature { encoder, warned } => {
                        match encoder.encode(Cell::Text(cell), mark, &mut entries) {
                            Outcome::Read | Outcome::GapAs(_) => {}
                            Outcome::Filled => filled += 1,
                            Outcome::Unseen if std::mem::replace(warned, true) => {}
                            Outcome::Unseen => {
                                let cause = format!("holds {}, {UNSEEN}", Quoted(cell));
                                self.warnings.push(self.fault(row, column, &cause).to_string());
                            }
                            Outcome::Missing | Outcome::NotANumber | Outcome::Ambiguous(_) => {
                                faults.add(row, column, cell)
                            }
                        }
                    }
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
        let data = self.add_folding(data)?;
        let Self { sheet, warnings, .. } = self;
        let (schema, skipped, kept) = (layout.schema, sheet.skipped, Vec::new());
        Ok(DataFile { data, labelled, lines, skipped, unlabelled, kept, schema, warnings })
    }

    pub(super) fn decimal_mark(&self, layout: &Layout) -> Result<DecimalMark, Error> {
        let numeric: Vec<_> = layout.numeric_columns().collect();
        self.options.decimal_mark.map_or_else(|| number::decimal_mark(&self.sheet, &numeric), Ok)
    }

    pub(super) fn fault(&self, row: usize, column: usize, cause: &str) -> Error {
        Error::invalid(format!("{} {cause}", self.describe(column))).at_line(self.sheet.line(row))
    }
}

/// Each column of the table that is used, with how to read it.
fn readings(Layout { schema, sources }: &Layout) -> Vec<(usize, Reading<'_>)> {
    let mut encoders = Encoder::all(schema);
    let positions = |values| Positions::new(values, schema.keep_case);
    let readings = schema.columns.iter().zip(sources).filter_map(|(column, &source)| {
        let reading = match column.role {
            Role::Number | Role::Text { .. } => {
                Reading::Feature { encoder: encoders.next()?, warned: false }
            }
            Role::Label if schema.outlier.is_some() => {
                Reading::OutlierLabel(positions(schema.outlier.as_slice()))
            }
            Role::Label if schema.class_names.is_empty() => Reading::NumericLabel,
            Role::Label => Reading::TextLabel(positions(&schema.class_names)),
            Role::Weight => Reading::Weight,
            Role::Ignored => return None,
        };
        Some((source?, reading))
    });
    readings.collect()
}
