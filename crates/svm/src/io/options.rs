use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::model::Kind;

/// A format for data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DataFormat {
    /// A label and `index:value` pairs on each line.
    Libsvm,
    /// Cells separated by commas, semicolons, tabs, bars or blanks.
    Table,
}

impl DataFormat {
    /// A table for a name that ends in `.csv` or `.tsv`, gzipped or not, and LIBSVM's format for any other.
    pub fn of(path: &Path) -> Self {
        if matches!(text::extension(path).as_str(), "csv" | "tsv") {
            Self::Table
        } else {
            Self::Libsvm
        }
    }
}

/// What separates a number's whole part from its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    /// As in 1,234.5
    Point,
    /// As in 1.234,5
    Comma,
}

/// What to do where a table lacks a number. A missing category is a category of its own, and a
/// training row without its label or its weight is left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Missing {
    /// Leave the row out.
    Drop,
    /// Fill in the mean that the column had in training.
    Mean,
}

/// How to read data. A table's column is given by its name, or by its number counted from 1.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ReadOptions {
    pub(super) format: Option<DataFormat>,
    pub(super) precomputed: bool,
    pub(super) label: Label,
    pub(super) weight: Option<String>,
    pub(super) group: Option<String>,
    pub(super) time: Option<String>,
    pub(super) ignored: Vec<String>,
    pub(super) text: Vec<String>,
    pub(super) header: Option<bool>,
    pub(super) decimal_mark: Option<DecimalMark>,
    pub(super) encoding: Option<String>,
    pub(super) missing: Option<Missing>,
    pub(super) kept: Vec<String>,
    pub(super) kind: Option<Kind>,
    pub(super) keep_case: bool,
    pub(super) outlier: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Label {
    #[default]
    Last,
    Column(String),
    Absent,
}

impl ReadOptions {
    /// Sets the format. By default a file's name gives it, and input without a name is in LIBSVM's.
    pub fn format(self, format: DataFormat) -> Self {
        Self { format: Some(format), ..self }
    }

    /// Reads training data in LIBSVM's format as kernel values, with each row's serial number at index 0.
    pub fn precomputed(self, precomputed: bool) -> Self {
        Self { precomputed, ..self }
    }

    /// Takes labels from this column, and not from the last one that has no other use.
    pub fn label(self, column: impl Into<String>) -> Self {
        Self { label: Label::Column(column.into()), ..self }
    }

    /// Says that a table has no labels.
    pub fn unlabelled(self) -> Self {
        Self { label: Label::Absent, ..self }
    }

    /// Takes the rows' weights from this column.
    pub fn weight(self, column: impl Into<String>) -> Self {
        Self { weight: Some(column.into()), ..self }
    }

    /// Takes the rows' [groups](crate::Dataset::with_groups) from this column, which is then no feature.
    /// Its cells match as categories do.
    pub fn group(self, column: impl Into<String>) -> Self {
        Self { group: Some(column.into()), ..self }
    }

    /// Takes the rows' [times](crate::Dataset::with_times) from this column, which is then no feature.
    /// It holds numbers, or ISO 8601 dates such as `2024-01-31` or `2024-01-31T09:30:00+01:00`.
    pub fn time(self, column: impl Into<String>) -> Self {
        Self { time: Some(column.into()), ..self }
    }

    /// Leaves this column out.
    pub fn ignore(mut self, column: impl Into<String>) -> Self {
        self.ignored.push(column.into());
        self
    }

    /// Reads this column as categories even though it holds numbers.
    pub fn text(mut self, column: impl Into<String>) -> Self {
        self.text.push(column.into());
        self
    }

    /// Says whether a table starts with its columns' names. By default the cells show it.
    pub fn header(self, header: bool) -> Self {
        Self { header: Some(header), ..self }
    }

    /// Sets a table's decimal mark. By default the numbers show it.
    pub fn decimal_mark(self, mark: DecimalMark) -> Self {
        Self { decimal_mark: Some(mark), ..self }
    }

    /// Sets the text's [encoding](super::Input::encoding). The default is UTF-8.
    pub fn encoding(self, label: impl Into<String>) -> Self {
        Self { encoding: Some(label.into()), ..self }
    }

    /// Accepts missing cells. The choice is stored in the schema, so that prediction does the same.
    pub fn missing(self, missing: Missing) -> Self {
        Self { missing: Some(missing), ..self }
    }

    /// Copies this column's cells to [`DataFile::kept`](super::DataFile::kept), whatever its other use.
    pub fn keep(mut self, column: impl Into<String>) -> Self {
        self.kept.push(column.into());
        self
    }

    /// Says what a table will train. A classifier's labels such as `007` are then text, and a
    /// one-class SVM has the last column for a feature unless it holds only text, ±1, or 0 and 1.
    pub fn kind(self, kind: Kind) -> Self {
        Self { kind: Some(kind), ..self }
    }

    /// Keeps apart categories and classes that differ only in letter case. The choice is stored in the schema.
    pub fn keep_case(self, keep_case: bool) -> Self {
        Self { keep_case, ..self }
    }

    /// For a one-class SVM, reads this label as −1 (outlier) and any other as +1. Training data also needs
    /// [`kind`](Self::kind). The label is stored in the schema.
    pub fn outlier(self, label: impl Into<String>) -> Self {
        Self { outlier: Some(label.into()), ..self }
    }

    pub(super) fn for_path(&self, path: &Path) -> Self {
        self.clone().format(self.format.unwrap_or(DataFormat::of(path)))
    }

    pub(super) fn label_column(&self) -> Option<&String> {
        if let Label::Column(column) = &self.label { Some(column) } else { None }
    }

    /// The columns that are neither features, labels nor weights.
    pub(super) fn left_out(&self) -> impl Iterator<Item = &String> {
        self.ignored.iter().chain(&self.group).chain(&self.time)
    }

    pub(super) fn names_columns(&self) -> bool {
        self.label != Label::Last
            || self.weight.is_some()
            || self.left_out().next().is_some()
            || !self.text.is_empty()
            || !self.kept.is_empty()
    }
}
