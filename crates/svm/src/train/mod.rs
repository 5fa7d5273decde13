//! Training: from a data set and settings to a model.

mod calibration;
pub(crate) mod dual;
mod forecast;
mod formulation;
mod plan;
mod progress;
mod start;
mod trainer;

pub use dual::Duals;
pub(crate) use forecast::Forecast;
pub use formulation::Formulation;
pub(crate) use plan::Plan;
pub use progress::Progress;
pub(crate) use progress::{Run, Worker};
pub use trainer::{ClassOrder, ClassWeights, Trainer};
