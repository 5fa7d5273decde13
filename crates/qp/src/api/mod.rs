//! What a caller asks of a solve, and what comes back.

mod attempt;
mod progress;
mod settings;
mod solution;

pub use attempt::{Algorithm, Arithmetic, Attempt, Ending, KktForm, Purpose};
pub use progress::Progress;
pub use settings::Settings;
pub use solution::{Activity, Conflict, Criterion, Residuals, Solution, Status};

pub use crate::method::Backend;
