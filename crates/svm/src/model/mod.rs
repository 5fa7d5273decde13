//! Trained machines, and what they predict.

mod conditions;
mod expansion;
mod kind;
mod machine;
pub(crate) mod matching;
mod parts;
mod predict;
mod probability;
#[cfg(feature = "serde")]
mod serial;
mod terms;
mod weights;

pub use conditions::KktReport;
pub(crate) use conditions::{Observation, kkt_report};
pub use kind::{Kind, Loss, Multiclass, Regulariser};
pub use machine::{Calibration, Machine, Penalty, Summary};
pub use parts::{Model, ModelBuilder};
pub(crate) use parts::{pairs, sides};
pub(crate) use predict::{first_largest, winner};
pub(crate) use probability::falling_logistic;
#[cfg(feature = "io")]
pub(crate) use serial::Body;
