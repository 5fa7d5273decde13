//! Feature vectors, and data sets of them.

mod columns;
mod dataset;
mod features;
mod folds;

pub(crate) use columns::Columns;
pub use dataset::Dataset;
pub use features::{Features, Row};
pub(crate) use folds::Folds;
