use std::io::Write;
use std::path::Path;

use text::Exact;

use super::{DataFile, Error, Input, Label, ReadOptions, Schema, json, libsvm};
use crate::model::{Kind, Model};

/// A format for models.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ModelFormat {
    /// Karush's own versioned JSON, which holds the whole [`Schema`] and reloads to the same predictions, bit for bit.
    Json,
    /// LIBSVM's, which holds no names, text or scaling.
    Libsvm,
}

impl ModelFormat {
    /// Karush's format for a name that ends in `.json`, gzipped or not, and LIBSVM's for any other.
    pub fn of(path: &Path) -> Self {
        if text::extension(path) == "json" { Self::Json } else { Self::Libsvm }
    }

    /// Finds out, before training, whether this format could hold a model with this schema and these class labels.
    ///
    /// # Errors
    /// With the reason and the way out.
    pub fn check(self, schema: &Schema, classes: &[f64]) -> Result<(), Error> {
        let oversized = classes
            .iter()
            .find(|label| !(f64::from(i32::MIN)..=f64::from(i32::MAX)).contains(label));
        let obstacle = match oversized {
            _ if self == Self::Json => return Ok(()),
            _ if !schema.class_names.is_empty() => "labels that are text".into(),
            _ if schema.has_text_columns() => "columns of text".into(),
            _ if schema.standardisation.is_some() => "scaling".into(),
            _ if schema.missing.is_some() => "a rule for missing cells".into(),
            Some(&label) => format!("the label {}", Exact(label)),
            None => return Ok(()),
        };
        Err(Error::invalid(format!(
            "LIBSVM's model format cannot hold {obstacle}; name the model *.json"
        )))
    }
}

/// A whole predictor: a model, with the schema through which it reads data.
///
/// It predicts from raw data with [`predict_row`](Self::predict_row), [`predict_record`](Self::predict_record) and
/// [`Batch`](super::Batch).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ModelFile {
    /// The machines, for inspection. Their own methods take features that are already encoded and standardised, and
    /// give wrong answers on raw data.
    pub model: Model,
    /// The schema of its training data.
    pub schema: Schema,
}

impl ModelFile {
    /// Joins a model to the schema of its training data.
    pub fn new(model: Model, schema: Schema) -> Self {
        Self { model, schema }
    }

    /// A classifier's classes in the order of their probabilities, or a one-class model's +1 and −1.
    pub fn classes(&self) -> Vec<Label<'_>> {
        let is_one_class = self.model.kind() == Kind::OneClass;
        let labels = if is_one_class { &[1.0, -1.0] } else { self.model.classes() };
        labels.iter().map(|&label| self.schema.label(label)).collect()
    }

    /// Reads a model in the format that the file's name gives.
    ///
    /// # Errors
    /// If the file cannot be read, or as for [`read`](Self::read).
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        Input::read_file(path.as_ref(), |input| Self::read(input, ModelFormat::of(path.as_ref())))
    }

    /// Reads a model.
    ///
    /// # Errors
    /// If the text is malformed or truncated, its counts disagree, or its version is newer than this library.
    pub fn read(input: Input, format: ModelFormat) -> Result<Self, Error> {
        match format {
            ModelFormat::Json => json::read(&text::read_long(input)?),
            ModelFormat::Libsvm => libsvm::model::read(input),
        }
    }

    /// Replaces a file, in the format that its name gives. A failure leaves the old one whole.
    ///
    /// # Errors
    /// As for [`write`](Self::write). An existing file is then left as it was.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        text::save(path.as_ref(), |out| self.write(out, ModelFormat::of(path.as_ref())))
    }

    /// Writes the model, with every number at full precision.
    ///
    /// # Errors
    /// If writing fails, the kernel is the caller's own, or the format [cannot hold](ModelFormat::check) the model.
    pub fn write(&self, mut out: impl Write, format: ModelFormat) -> Result<(), Error> {
        format.check(&self.schema, self.model.classes())?;
        match format {
            ModelFormat::Json => json::write(self, &mut out),
            ModelFormat::Libsvm => libsvm::model::write(self, &mut out),
        }
    }

    /// Reads data for this model from a file, gzipped or not, or from standard input for `-`.
    ///
    /// # Errors
    /// If the file cannot be read, or as for [`read_data`](Self::read_data).
    pub fn load_data(
        &self,
        path: impl AsRef<Path>,
        options: &ReadOptions,
    ) -> Result<DataFile, Error> {
        Input::read_file(path.as_ref(), |input| {
            self.read_data(input, &options.for_path(path.as_ref()))
        })
    }

    /// Reads data, and encodes and scales it as the training data was. A table's columns are matched by name where
    /// both tables have a header, and otherwise by position. It needs no labels.
    /// [`Batch::from_data`](super::Batch::from_data) predicts it.
    ///
    /// # Errors
    /// If the text is malformed or ambiguous, lacks a column that the model needs, or has a value that its kernel
    /// does not take.
    pub fn read_data(&self, input: Input, options: &ReadOptions) -> Result<DataFile, Error> {
        let mut file = DataFile::read_for(Some(self), input, options)?;
        if let Some(standardisation) = &self.schema.standardisation {
            file.apply(standardisation.clone())?;
        }
        file.check_domain(self.model.kernel())?;
        Ok(file)
    }
}

pub(super) fn custom_kernel() -> Error {
    Error::invalid(
        "a file cannot hold a kernel of your own; train on its values as a precomputed kernel",
    )
}
