//! What a callback is told.

use std::time::Duration;

use super::Residuals;
use crate::method::Backend;

/// The state of a solve after an iteration, as passed to a callback.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// The back end that is running.
    pub backend: Backend,
    /// The iterations so far.
    pub iteration: usize,
    /// The objective at the current point, which need not be feasible.
    pub objective: f64,
    /// The back end's running estimates. For decomposition and coordinate descent, `dual`
    /// is the largest KKT violation.
    pub residuals: Residuals,
    /// The time since the solve began.
    pub elapsed: Duration,
}
