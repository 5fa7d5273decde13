//! Data and models in files: LIBSVM's formats, CSV and TSV tables, and Karush's own model format.
//!
//! A [`DataFile`] and a [`ModelFile`] each carry a [`Schema`], which says how a file's columns become features and
//! its labels become classes. A model reads new data through the schema that it was trained with, so a [`ModelFile`]
//! predicts from raw data: [a row](ModelFile::predict_row), [a record](ModelFile::predict_record) or a [`Batch`].
//!
//! ```
//! use svm::io::{Batch, Cell, DataFile, DataFormat, Input, ModelFile, ReadOptions};
//! use svm::{Formulation, Kernel, Trainer};
//!
//! let options = ReadOptions::default().format(DataFormat::Table);
//! let table = "width,height,fruit\n30,30,melon\n40,30,melon\n5,6,lime\n";
//! let mut training = DataFile::read(Input::new(table.as_bytes()), &options)?;
//! training.standardise()?;
//! let model = Trainer::new(Formulation::HARD_MARGIN, Kernel::Linear).train(&training.data)?;
//! let file = ModelFile::new(model, training.schema);
//!
//! assert_eq!(file.predict_row(&[6.0, 5.0])?.label, "lime");
//! let record = [("height", Cell::Number(28.0)), ("width", Cell::Text("35"))];
//! assert_eq!(file.predict_record(record)?.label, "melon");
//!
//! let unlabelled = file.read_data(Input::new("height;width\n4,5;5\n".as_bytes()), &options)?;
//! assert_eq!(Batch::from_data(&file, &unlabelled)?.predict()?, ["lime"]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod binary;
mod categories;
mod cell;
mod data_file;
mod json;
mod label;
mod libsvm;
mod model_file;
mod options;
mod outliers;
mod records;
mod schema;
mod serving;
mod table;

pub use cell::Cell;
pub use data_file::{DataFile, KeptColumn};
pub use label::Label;
pub use libsvm::ranges::Ranges;
pub use model_file::{ModelFile, ModelFormat};
pub use options::{DataFormat, DecimalMark, Missing, ReadOptions};
pub use qp::io::Error;
pub use schema::{Column, Role, Schema};
pub use serving::{Batch, Prediction};
pub use text::Input;

use crate::data::Features;
pub use crate::data::Standardisation;

impl Standardisation {
    /// [`transform`](Self::transform), with this module's type of error.
    ///
    /// # Errors
    /// As for that.
    pub fn apply(&self, features: &Features) -> Result<Features, Error> {
        Ok(self.transform(features)?)
    }
}

impl From<crate::error::Error> for Error {
    fn from(error: crate::error::Error) -> Self {
        Self::invalid(error)
    }
}
