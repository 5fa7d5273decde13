use std::path::Path;

use text::Quoted;

use super::{DataFormat, Error, Input, ModelFile, ReadOptions, Schema, Standardisation};
use super::{libsvm, outliers, table};
use crate::data::Dataset;
use crate::data::statistics::{Extent, extents};
use crate::kernel::Kernel;

/// The most rows from which the features' ranges are compared.
const SAMPLE: usize = 500;
/// At this ratio of ranges, a feature's share of a squared distance is under 1e-4.
const UNEQUAL: f64 = 100.0;

/// Data read from a file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DataFile {
    /// The rows, in the file's order.
    pub data: Dataset,
    /// Whether the file had labels that can be used. If not, every label is 1.
    pub labelled: bool,
    /// The line of the file on which each row starts, counted from 1.
    pub lines: Vec<usize>,
    /// The lines of a table's rows that are not in `data`, because they are empty or were
    /// [dropped](super::Missing::Drop).
    pub skipped: Vec<usize>,
    /// The rows, of a table read for a model that accepts missing cells, whose label is missing.
    /// They have a weight of 0.
    pub unlabelled: Vec<usize>,
    /// The columns that the options [keep](ReadOptions::keep).
    pub kept: Vec<KeptColumn>,
    /// How the file became `data`.
    pub schema: Schema,
    /// What the reader skipped or assumed.
    pub warnings: Vec<String>,
}

/// A copy of one column of a table.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KeptColumn {
    /// Its name, or "column 3" if it has none.
    pub name: String,
    /// A cell for each of [the file's rows](DataFile::rows_in_file).
    pub cells: Vec<String>,
}

/// A trained model that data is being read for.
pub(super) type Target<'a> = Option<&'a ModelFile>;

impl DataFile {
    /// Reads training data from a file, gzipped or not, or from standard input for `-`.
    ///
    /// # Errors
    /// If the file cannot be read, or as for [`read`](Self::read).
    pub fn load(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self, Error> {
        Input::read_file(path.as_ref(), |input| Self::read(input, &options.for_path(path.as_ref())))
    }

    /// Reads training data. To read data for a trained model, use [`ModelFile::read_data`].
    ///
    /// # Errors
    /// If the text is malformed or ambiguous, has no rows, or lacks a column that the options name.
    pub fn read(input: Input, options: &ReadOptions) -> Result<Self, Error> {
        Self::read_for(None, input, options)
    }

    pub(super) fn read_for(
        target: Target,
        input: Input,
        options: &ReadOptions,
    ) -> Result<Self, Error> {
        let input = input.encoding(options.encoding.as_deref().unwrap_or("utf-8"))?;
        let outlier = outliers::label(options, target)?;
        let mut file = match options.format.unwrap_or(DataFormat::Libsvm) {
            DataFormat::Table => table::read(input, options, target, outlier),
            DataFormat::Libsvm if options.names_columns() => Err(Error::invalid(
                "only a table (*.csv or *.tsv) has columns that an option can name",
            )),
            DataFormat::Libsvm => libsvm::data::read(input, options, target, outlier),
        }?;
        outliers::check(&mut file, options, target)?;
        Ok(file)
    }

    /// Each row of the file in turn: its position in `data`, or nothing if it was skipped.
    pub fn rows_in_file(&self) -> impl Iterator<Item = Option<usize>> {
        let (mut rows, mut skipped) = (0..self.lines.len(), self.skipped.iter().peekable());
        std::iter::from_fn(move || {
            let is_next =
                |line: &&usize| self.lines.get(rows.start).is_none_or(|next| *line < next);
            skipped.next_if(is_next).map(|_| None).or_else(|| rows.next().map(Some))
        })
    }

    /// Skips the [unlabelled](Self::unlabelled) rows, as training does.
    pub fn skip_unlabelled(&mut self) {
        if self.unlabelled.is_empty() {
            return;
        }
        let unlabelled = std::mem::take(&mut self.unlabelled);
        let rows: Vec<_> =
            (0..self.data.rows()).filter(|row| unlabelled.binary_search(row).is_err()).collect();
        self.skipped.extend(unlabelled.iter().map(|&row| self.lines[row]));
        self.skipped.sort_unstable();
        self.lines = rows.iter().map(|&row| self.lines[row]).collect();
        self.data = self.data.select(&rows);
    }

    /// Standardises the features and records that in the schema. A table's indicator features stay 0 or 1.
    ///
    /// # Errors
    /// If the data is standardised already, or as for [`Standardisation::apply`].
    pub fn standardise(&mut self) -> Result<(), Error> {
        if self.schema.standardisation.is_some() {
            return Err(Error::invalid("the data is already standardised"));
        }
        let numeric = self.schema.numeric_features();
        self.apply(Standardisation::fit_where(
            &self.data,
            |_| true,
            |feature| numeric.get(feature).is_none_or(|&numeric| numeric),
        ))
    }

    pub(super) fn apply(&mut self, standardisation: Standardisation) -> Result<(), Error> {
        self.data = self.data.standardised(&standardisation)?;
        self.schema.standardisation = Some(standardisation);
        Ok(())
    }

    /// Refuses a feature for which the kernel is not defined, as training and prediction would.
    ///
    /// # Errors
    /// With the line and the feature's name.
    pub fn check_domain(&self, kernel: &Kernel) -> Result<(), Error> {
        let name = |feature| format!("feature {}", Quoted(&self.schema.feature_names()(feature)));
        kernel.check_named_domain(self.data.features(), name).map_err(|error| match error {
            crate::error::Error::Value { row, cause } => {
                Error::invalid(cause).at_line(self.lines[row])
            }
            error => error.into(),
        })
    }

    /// LIBSVM's default γ: one over the largest feature index.
    pub fn default_gamma(&self) -> f64 {
        let largest_index =
            (self.data.features().columns() + self.schema.first_index()).saturating_sub(1);
        1.0 / largest_index.max(1) as f64
    }

    /// If one feature's range is over a hundred times that of a quarter of them, so that a Gaussian kernel would
    /// see little else: the wide feature, a narrow one, and the ratio of their ranges. It looks at a sample of rows.
    pub fn unequal_scales(&self) -> Option<(usize, usize, f64)> {
        let rows = (0..self.data.rows()).step_by(self.data.rows().div_ceil(SAMPLE).max(1));
        let rows: Vec<_> =
            rows.filter(|&row| self.data.weight(row) > 0.0).map(|row| (row, 1.0)).collect();
        let range = |extent: &Extent| extent.max - extent.min;
        let mut extents = extents(self.data.features(), &rows);
        extents.retain(|extent| range(extent) > 0.0);
        extents.sort_by(|a, b| range(a).total_cmp(&range(b)));
        let (wide, narrow) = (extents.last()?, &extents[(extents.len() - 1) / 4]);
        Some((wide.feature, narrow.feature, range(wide) / range(narrow)))
            .filter(|found| found.2 > UNEQUAL)
    }
}

/// Names Weka's format, given a file's first line that is not a comment.
pub(super) fn refuse_arff(line: &str) -> Result<(), Error> {
    if !line.trim_start().get(..9).is_some_and(|word| word.eq_ignore_ascii_case("@relation")) {
        return Ok(());
    }
    Err(Error::invalid(
        "this is Weka's ARFF format; save the lines after @data, which are a table, as *.csv",
    ))
}
