//! Feature vectors, and data sets of them.

mod arrays;
mod classes;
mod columns;
mod dataset;
mod features;
mod folds;
pub(crate) mod rows;
mod standardisation;
pub(crate) mod statistics;

pub use classes::Classes;
pub(crate) use columns::Columns;
pub use dataset::Dataset;
pub use features::{Features, Row};
pub(crate) use folds::Folds;
pub use standardisation::Standardisation;
