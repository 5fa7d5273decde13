//! LIBSVM's formats for data, models and ranges.

pub(super) mod data;
pub(super) mod model;
pub(super) mod ranges;
mod words;
