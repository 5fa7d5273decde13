//! Feature vectors, and data sets of them.

mod arrays;
mod buffer;
mod classes;
mod columns;
mod dataset;
mod features;
mod folds;
pub(crate) mod products;
mod row;
pub(crate) mod rows;
mod standardisation;
pub(crate) mod statistics;

pub use buffer::Shared;
pub use classes::Classes;
pub(crate) use columns::Columns;
pub use dataset::Dataset;
pub use features::Features;
pub(crate) use folds::Folds;
pub use row::Row;
pub use standardisation::Standardisation;
pub(crate) use statistics::largest;
