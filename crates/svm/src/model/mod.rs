//! Trained machines, and what they predict.

mod expansion;
mod kind;
mod machine;
mod parts;
mod predict;
mod probability;

pub use kind::Kind;
pub use machine::{Calibration, Machine, Penalty, Summary};
pub use parts::{Model, ModelBuilder};
pub(crate) use parts::{pairs, sides};
pub(crate) use predict::{first_largest, winner};
pub(crate) use probability::falling_logistic;
