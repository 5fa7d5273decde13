//! Gathers rows of cells or of numbers as a model's features, not yet standardised.

use text::{Exact, Quoted};

use super::cell::{Encoder, Outcome, UNSEEN};
use super::table::{Names, is_missing_label, number};
use super::{Cell, DecimalMark, Missing, ModelFile};
use crate::data::Features;
use crate::data::rows::Rows;
use crate::error::Error;

/// What restores the text that pandas reads as a gap, and as a number or a truth value.
const KEEP_GAPS: &str = "keep_default_na=False";
const KEEP_TEXT: &str = "dtype=str";

pub(super) struct Records<'a> {
    file: &'a ModelFile,
    /// Each with whether its column has drawn a warning of an unseen value, and of a gap.
    encoders: Vec<(Encoder<'a>, [bool; 2])>,
    rows: Rows,
    entries: Vec<(u32, f64)>,
    width: usize,
    warnings: Vec<String>,
}

impl<'a> Records<'a> {
    pub fn new(file: &'a ModelFile) -> Self {
        Self {
            file,
            encoders: Encoder::all(&file.schema).map(|encoder| (encoder, [false; 2])).collect(),
            rows: Rows::default(),
            entries: Vec::new(),
            width: file.model.support_vectors().columns(),
            warnings: Vec::new(),
        }
    }

    /// Where each of the model's columns of features is among these names.
    pub fn find_named(&self, names: &Names) -> Result<Vec<usize>, Error> {
        let columns = self.encoders.iter().map(|(at, _)| &self.file.schema.columns[at.column]);
        let wanted: Option<Vec<_>> = columns.map(|column| column.name.as_deref()).collect();
        let wanted = wanted.filter(|wanted| !wanted.is_empty()).ok_or_else(|| {
            Error::Unsupported(
                "the model has no names for its columns; give values in order".into(),
            )
        })?;
        let found = names.find_each(&wanted).map_err(|error| self.fault(error))?;
        let require = |(found, name): (Option<usize>, &str)| {
            found.ok_or_else(|| self.fault(names.absent(name, "the record")))
        };
        found.into_iter().zip(wanted).map(require).collect()
    }

    /// The same among so many cells in the order of the training table.
    pub fn find_in_order(&self, cells: usize) -> Result<Vec<usize>, Error> {
        let schema = &self.file.schema;
        if schema.columns.is_empty() {
            return Err(Error::Unsupported(
                "the model was not trained on a table, so it takes rows of numbers".into(),
            ));
        }
        let sources = schema.sources_in_order(0..cells).ok_or_else(|| {
            self.fault(format!("the row has {cells} cells, but {}", schema.widths_needed()))
        })?;
        Ok(self.encoders.iter().filter_map(|(encoder, _)| sources[encoder.column]).collect())
    }

    /// Adds a row, given the cell of each column of features.
    pub fn push_cells<'c>(&mut self, cells: impl Iterator<Item = Cell<'c>>) -> Result<(), Error> {
        self.entries.clear();
        for (at, cell) in cells.enumerate() {
            let cell = if let Cell::Text(text) = cell { Cell::Text(text.trim()) } else { cell };
            self.encode(at, cell)?;
        }
        self.end_row()
    }

    /// Adds a row with a number for each feature. In a column of numbers, one that is not finite is a missing cell.
    pub fn push_numbers(&mut self, numbers: &[f64]) -> Result<(), Error> {
        self.file.check_width(numbers.len()).map_err(|error| self.fault(error))?;
        self.width = self.width.max(numbers.len());
        self.entries.clear();
        for (feature, &number) in numbers.iter().enumerate() {
            let is_its = |(encoder, _): &(Encoder, _)| encoder.numeric_feature() == Some(feature);
            if number.is_finite() {
                self.entries.push((feature as u32, number));
            } else if let Some(at) = self.encoders.iter().position(is_its) {
                self.encode(at, Cell::Number(number))?;
            } else {
                return Err(self.fault(format!("the feature in column {feature} is {number}")));
            }
        }
        self.end_row()
    }

    pub fn finish(self) -> Result<(Features, Vec<String>), Error> {
        Ok((self.rows.finish(self.width)?, self.warnings))
    }

    fn encode(&mut self, at: usize, cell: Cell) -> Result<(), Error> {
        let (schema, (encoder, warned)) = (&self.file.schema, &mut self.encoders[at]);
        let outcome = encoder.encode(cell, DecimalMark::Point, &mut self.entries);
        let is_gap = cell == Cell::Missing || matches!(cell, Cell::Number(x) if x.is_nan());
        let subject = || {
            let column = match &schema.columns[encoder.column].name {
                Some(name) => format!("the column {}", Quoted(name)),
                None => schema.column_name(encoder.column),
            };
            match cell {
                Cell::Missing => format!("{column} holds a gap"),
                Cell::Number(number) => format!("{column} holds {}", Exact(number)),
                Cell::Bool(truth) => format!("{column} holds {truth}"),
                Cell::Text(text) => format!("{column} holds {}", Quoted(text)),
            }
        };
        let mut is_first = |kind: usize| !std::mem::replace(&mut warned[kind], true);
        // A table settles the mark by all of its cells, and a record has only this one.
        let is_ambiguous = |text: &str| {
            let [point, comma] =
                [DecimalMark::Point, DecimalMark::Comma].map(|mark| number::parse(text, mark));
            text.contains(',') && point.is_some() && comma.is_some()
        };
        let is_number = encoder.numeric_feature().is_some();
        let cause = match outcome {
            _ if is_number && matches!(cell, Cell::Text(text) if is_ambiguous(text)) => format!(
                "{}, whose comma could mark decimals or thousands; give it as a number, as pandas does with decimal= or thousands=",
                subject()
            ),
            Outcome::Unseen if is_first(0) => {
                self.warnings.push(format!("{}, {UNSEEN}", subject()));
                return Ok(());
            }
            Outcome::GapAs(category) if !is_missing_label(category) && is_first(1) => {
                self.warnings.push(format!(
                    "{}, which is taken for the category {}; pandas tells the two apart with {KEEP_GAPS}",
                    subject(),
                    Quoted(category)
                ));
                return Ok(());
            }
            Outcome::Read | Outcome::Filled | Outcome::Unseen | Outcome::GapAs(_) => return Ok(()),
            Outcome::NotANumber => {
                format!("{}, which is not a number with a decimal point", subject())
            }
            Outcome::Missing if schema.missing == Some(Missing::Drop) => {
                format!(
                    "{}, and the model has no prediction for a row with a missing number",
                    subject()
                )
            }
            Outcome::Missing => {
                format!("{}, and the model has no mean to stand in for a missing number", subject())
            }
            Outcome::Ambiguous([first, second]) => format!(
                "{}, which could be the category {} or {}; give it as text, as pandas does with {}",
                subject(),
                Quoted(first),
                Quoted(second),
                if is_gap { KEEP_GAPS } else { KEEP_TEXT }
            ),
        };
        Err(self.fault(cause))
    }

    fn end_row(&mut self) -> Result<(), Error> {
        let too_large = |_| Error::Unsupported("the rows do not fit in memory".into());
        self.rows.push(&self.entries).map_err(too_large)
    }

    fn fault(&self, cause: impl ToString) -> Error {
        Error::Value { row: self.rows.len(), cause: cause.to_string() }
    }
}
