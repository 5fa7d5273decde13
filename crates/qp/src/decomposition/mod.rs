//! Decomposition for box constraints with one equality per group of variables.

use crate::error::Error;
use crate::monitor::Monitor;
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::settings::{Backend, Settings};
use crate::solution::Solution;

/// Whether the constraints have the shape that this back end needs.
pub(crate) fn accepts<T: Scalar>(_problem: &Problem<T>) -> bool {
    false
}

/// Fills in the status, x, y, z, w, objective, residuals and criterion of `solution`, whose vectors
/// arrive sized and zeroed. The engine fills in the rest, and has already refused crossed limits.
pub(crate) fn solve<T: Scalar>(
    _problem: &Problem<T>,
    _settings: &Settings,
    _start: Option<&[T]>,
    _monitor: &mut Monitor,
    _solution: &mut Solution<T>,
) -> Result<(), Error> {
    Err(Error::Unsupported { backend: Backend::Decomposition, reason: "it is not written yet" })
}
