//! Pictures of a model, as SVG.

pub mod boundary;
mod chart;
mod contour;
pub mod histogram;
pub mod scatter;
