//! Tests of the public API, in one binary so that it is linked once.

#[path = "../common/mod.rs"]
mod common;

mod applications;
mod batches;
mod branching;
mod calendars;
mod cases;
mod conjugate_gradient;
mod control;
mod convexity;
mod coordinate;
mod corruption;
mod criterion;
mod decomposition;
mod derivative_origins;
mod diagnosis;
mod edits;
mod errors;
mod forms;
mod invariance;
mod limits;
mod newton;
mod paths;
mod pivoting;
mod properties;
#[cfg(feature = "io")]
mod public_data;
mod routes;
mod runaway;
mod scenarios;
#[cfg(feature = "serde")]
mod serialisation;
mod shards;
mod sifting;
mod single_precision;
mod soft_rows;
mod stages;
mod starts;
mod structures;
mod support;
mod tolerances;
mod updates;
mod verdicts;
mod warm_starts;
