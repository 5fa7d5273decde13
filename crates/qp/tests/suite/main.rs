//! Tests of the public API, in one binary so that it is linked once.

#[path = "../common/mod.rs"]
mod common;

mod batches;
mod cases;
mod control;
mod coordinate;
mod decomposition;
mod errors;
mod forms;
mod properties;
#[cfg(feature = "io")]
mod public_data;
#[cfg(feature = "serde")]
mod serialisation;
mod single_precision;
mod soft_rows;
mod stages;
mod support;
mod tolerances;
mod updates;
mod warm_starts;
