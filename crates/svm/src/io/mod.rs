//! Data and models in files: LIBSVM's formats, CSV and TSV tables, and Karush's own model format.
//!
//! A [`DataFile`] and a [`ModelFile`] each carry a [`Schema`], which says how a file's columns become features and
//! its labels become classes. A model reads new data through the schema that it was trained with.
//!
//! ```
//! use svm::io::{DataFile, DataFormat, Input, ModelFile, ReadOptions};
//! use svm::{Formulation, Kernel, Trainer};
//!
//! let options = ReadOptions::default().format(DataFormat::Table);
//! let table = "width,height,fruit\n3,3,melon\n4,3,melon\n1,1,lime\n";
//! let training = DataFile::read(Input::new(table.as_bytes()), &options)?;
//! let model = Trainer::new(Formulation::HARD_MARGIN, Kernel::Linear).train(&training.data)?;
//! let file = ModelFile::new(model, training.schema);
//!
//! let unlabelled = file.read_data(Input::new("height;width\n0,5;1\n".as_bytes()), &options)?;
//! let predicted = file.model.predict(unlabelled.data.features())?;
//! assert_eq!(file.schema.label_name(predicted[0]), "lime");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod binary;
mod data_file;
mod json;
mod libsvm;
mod model_file;
mod options;
mod schema;
mod table;

pub use data_file::{DataFile, KeptColumn};
pub use libsvm::ranges::Ranges;
pub use model_file::{ModelFile, ModelFormat};
pub use options::{DataFormat, DecimalMark, Missing, ReadOptions};
pub use qp::io::Error;
pub use schema::{Column, Role, Schema};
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
