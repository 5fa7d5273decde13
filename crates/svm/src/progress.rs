//! Watching and stopping a long run.

use std::time::Duration;

/// The state of a run, as given to [`Trainer::on_progress`](crate::Trainer::on_progress).
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// The number of quadratic programs solved: one for each pair of classes, fold and grid point.
    pub solved: usize,
    /// The number to solve in all.
    pub total: usize,
    /// An estimate, from 0 to 1, of the share of the work that is done. It never falls.
    pub fraction: f64,
    /// The largest KKT violation last reported by a solve, or infinity before the first report.
    pub violation: f64,
    /// The time since the run began.
    pub elapsed: Duration,
}
