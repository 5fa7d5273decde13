//! Predictions from raw data, through a model's columns, categories, means, scaling and class names.

use super::records::Records;
use super::table::Names;
use super::{Cell, DataFile, Label, ModelFile};
use crate::data::Features;
use crate::error::Error;
use crate::kernel::Kernel;

/// What a model predicts for one row.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Prediction<'a> {
    /// The class or the value.
    pub label: Label<'a>,
    /// What was assumed, as for a category that training never saw.
    pub warnings: Vec<String>,
}

impl ModelFile {
    /// Predicts one row of numbers in the data's own units, as [`Batch::from_rows`] takes it.
    ///
    /// # Errors
    /// As for that, and for [`Batch::predict`].
    pub fn predict_row(&self, numbers: &[f64]) -> Result<Prediction<'_>, Error> {
        Batch::from_rows(self, [numbers])?.into_prediction()
    }

    /// Predicts one record of named cells, as [`Batch::from_records`] takes it. [The module](super) has an example.
    ///
    /// # Errors
    /// As for that, and for [`Batch::predict`].
    pub fn predict_record<'c>(
        &self,
        record: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Cell<'c>>)>,
    ) -> Result<Prediction<'_>, Error> {
        Batch::from_records(self, [record])?.into_prediction()
    }

    /// A table's columns fix the width even of a model that does not record it.
    pub(super) fn has_exact_width(&self) -> bool {
        self.model.has_exact_width() || !self.schema.columns.is_empty()
    }

    pub(super) fn check_width(&self, given: usize) -> Result<(), Error> {
        self.model.check_width(given, self.has_exact_width())
    }

    /// Whether a sparse row is wrong to have columns that training did not. LIBSVM's data may have them.
    pub(super) fn refuses_new_columns(&self) -> bool {
        !self.schema.columns.is_empty()
            || self.has_exact_width() && matches!(self.model.kernel(), Kernel::Precomputed)
    }
}

/// Rows that have been checked, encoded and scaled for one model.
///
/// An error names the first row at fault, counted from zero.
///
/// ```
/// use svm::io::{Batch, Cell};
/// # use svm::io::{DataFile, DataFormat, Input, ModelFile, ReadOptions};
/// # use svm::{Formulation, Kernel, Trainer};
/// # let table = "grams,skin,fruit\n900,green,melon\n1200,yellow,melon\n60,green,lime\n";
/// # let options = ReadOptions::default().format(DataFormat::Table);
/// # let training = DataFile::read(Input::new(table.as_bytes()), &options)?;
/// # let model = Trainer::new(Formulation::HARD_MARGIN, Kernel::Linear).train(&training.data)?;
/// # let file = ModelFile::new(model, training.schema);
///
/// let record = |(grams, skin)| [("grams", Cell::Number(grams)), ("skin", Cell::Text(skin))];
/// let batch = Batch::from_records(&file, [(70.0, "green"), (1000.0, "blue")].map(record))?;
/// assert_eq!(batch.predict()?, ["lime", "melon"]);
/// assert!(batch.warnings()[0].contains("\"blue\", which training never saw"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Batch<'a> {
    file: &'a ModelFile,
    features: Features,
    warnings: Vec<String>,
}

impl<'a> Batch<'a> {
    /// Records of named cells, in any order. Names match as a table's do, and cells that the model does not use are skipped.
    ///
    /// # Errors
    /// If the model has no names, a record lacks one of them, a number is not one or is missing with no mean to
    /// stand in, or a cell could be either of two categories.
    pub fn from_records<'c, N: AsRef<str>, C: Into<Cell<'c>>>(
        file: &'a ModelFile,
        records: impl IntoIterator<Item: IntoIterator<Item = (N, C)>>,
    ) -> Result<Self, Error> {
        let mut gathered = Records::new(file);
        let (mut names, mut sources) = (Vec::<N>::new(), Vec::new());
        for record in records {
            let (own, cells): (Vec<N>, Vec<Cell>) =
                record.into_iter().map(|(name, cell)| (name, cell.into())).unzip();
            if sources.is_empty() || !own.iter().map(N::as_ref).eq(names.iter().map(N::as_ref)) {
                let header = own.iter().map(|name| Some(name.as_ref().trim().to_owned()));
                sources = gathered.find_named(&Names(header.collect()))?;
                names = own;
            }
            gathered.push_cells(sources.iter().map(|&at| cells[at]))?;
        }
        Self::gathered(file, gathered)
    }

    /// Rows of cells without names, in the order of the training table: all its columns, all but the label, or only
    /// those of features.
    ///
    /// # Errors
    /// If the model was not trained on a table, a row has another length, or a cell is at fault as for
    /// [`from_records`](Self::from_records).
    pub fn from_cells<'c>(
        file: &'a ModelFile,
        rows: impl IntoIterator<Item: IntoIterator<Item: Into<Cell<'c>>>>,
    ) -> Result<Self, Error> {
        let mut gathered = Records::new(file);
        for row in rows {
            let cells: Vec<Cell> = row.into_iter().map(Into::into).collect();
            let sources = gathered.find_in_order(cells.len())?;
            gathered.push_cells(sources.iter().map(|&at| cells[at]))?;
        }
        Self::gathered(file, gathered)
    }

    /// Rows of numbers in the data's own units, one for each of [the features](super::Schema::feature_names). NaN is a
    /// missing cell.
    ///
    /// # Errors
    /// If a row has another length, or a number is not finite and no mean stands in. A model in LIBSVM's format
    /// does not record its width, and takes longer rows.
    pub fn from_rows(
        file: &'a ModelFile,
        rows: impl IntoIterator<Item: AsRef<[f64]>>,
    ) -> Result<Self, Error> {
        let mut gathered = Records::new(file);
        rows.into_iter().try_for_each(|row| gathered.push_numbers(row.as_ref()))?;
        Self::gathered(file, gathered)
    }

    /// A dense or sparse matrix in the data's own units. For a file's rows, which are scaled as they are read, use
    /// [`from_data`](Self::from_data).
    ///
    /// # Errors
    /// If dense rows have another length, as for [`from_rows`](Self::from_rows), or sparse ones are wider than the
    /// training table or the precomputed kernel.
    pub fn from_features(file: &'a ModelFile, features: &Features) -> Result<Self, Error> {
        let is_wider = features.columns() > file.model.support_vectors().columns();
        let is_checked = !features.is_sparse() || is_wider && file.refuses_new_columns();
        if is_checked && features.rows() > 0 {
            file.check_width(features.columns())?;
        }
        Self::scaled(file, features.clone(), Vec::new())
    }

    /// The rows that [`ModelFile::load_data`] or [`ModelFile::read_data`] gave.
    ///
    /// # Errors
    /// If the data was read in another way, and so has other columns or another scaling.
    pub fn from_data(file: &'a ModelFile, data: &DataFile) -> Result<Self, Error> {
        let (ours, theirs) = (&file.schema, &data.schema);
        if ours.standardisation != theirs.standardisation
            || ours.zero_based != theirs.zero_based
            || !theirs.columns.starts_with(&ours.columns)
        {
            return Err(Error::Unsupported(
                "the data was not read for this model; read it with ModelFile::load_data".into(),
            ));
        }
        Ok(Self { file, features: data.data.features().clone(), warnings: data.warnings.clone() })
    }

    /// Each row's class or value.
    ///
    /// # Errors
    /// As for [`Model::predict`](crate::Model::predict).
    pub fn predict(&self) -> Result<Vec<Label<'a>>, Error> {
        let labels = self.file.model.predict(&self.features)?;
        Ok(labels.into_iter().map(|label| self.file.schema.label(label)).collect())
    }

    /// Each row's label, and its probability of each of [the classes](ModelFile::classes), one row after another.
    ///
    /// # Errors
    /// As for [`Model::predict_probabilities`](crate::Model::predict_probabilities).
    pub fn predict_probabilities(&self) -> Result<(Vec<Label<'a>>, Vec<f64>), Error> {
        let (labels, probabilities) = self.file.model.predict_probabilities(&self.features)?;
        Ok((labels.into_iter().map(|label| self.file.schema.label(label)).collect(), probabilities))
    }

    /// f(x) of each machine on each row, one row after another.
    ///
    /// # Errors
    /// As for [`Model::decision_values`](crate::Model::decision_values).
    pub fn decision_values(&self) -> Result<Vec<f64>, Error> {
        self.file.model.decision_values(&self.features)
    }

    /// The rows as [the machines](ModelFile::model) take them.
    pub fn features(&self) -> &Features {
        &self.features
    }

    /// What was assumed, such as that a category which training never saw is none of the others.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    pub(crate) fn file(&self) -> &'a ModelFile {
        self.file
    }

    fn gathered(file: &'a ModelFile, records: Records) -> Result<Self, Error> {
        let (features, warnings) = records.finish()?;
        Self::scaled(file, features, warnings)
    }

    fn scaled(file: &'a ModelFile, raw: Features, warnings: Vec<String>) -> Result<Self, Error> {
        let scaled = file.schema.standardisation.as_ref().map(|scaling| scaling.transform(&raw));
        Ok(Self { file, features: scaled.unwrap_or(Ok(raw))?, warnings })
    }

    fn into_prediction(self) -> Result<Prediction<'a>, Error> {
        Ok(Prediction { label: self.predict()?[0], warnings: self.warnings })
    }
}
