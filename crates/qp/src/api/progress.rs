//! What a callback is told.

use std::fmt;
use std::time::Duration;

use super::{Purpose, Residuals};
use crate::method::Backend;

/// The state of a solve after an iteration, as passed to a callback. It displays as a line of a log,
/// with a dash for a figure that was not computed, and the purpose of an auxiliary problem at its end.
///
/// ```
/// let problem = qp::Problem::builder([[2.0]], &[-4.0]).upper_bounds(&[1.0]).build()?;
/// println!("{}", qp::Progress::HEADER);
/// problem.solve_with(&Default::default(), |progress| {
///     if !progress.is_repeat {
///         println!("{progress}");
///     }
///     std::ops::ControlFlow::Continue(())
/// })?;
/// # Ok::<(), qp::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// The back end that is running.
    pub backend: Backend,
    /// The problem that the objective and the residuals belong to.
    pub purpose: Purpose,
    /// The iterations so far. A solve within sifting, SMO or coordinate descent counts as one.
    pub iteration: usize,
    /// The objective at the current point, which need not be feasible.
    pub objective: f64,
    /// The back end's running estimates. For decomposition and coordinate descent, `dual`
    /// is the largest KKT violation. A method that does not compute the gap gives NaN for it.
    pub residuals: Residuals,
    /// The time since the solve began.
    pub elapsed: Duration,
    /// Whether no iteration has ended since the last call. Such calls come every 50 ms, so that a long
    /// iteration can be stopped. Before the first iteration, their objective and residuals are NaN.
    pub is_repeat: bool,
}

impl Progress {
    /// The headings of the columns that a `Progress` displays.
    pub const HEADER: &str =
        "iteration  back end                   objective    primal      dual       gap      time";
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { iteration, backend, objective, elapsed, purpose, .. } = *self;
        let Residuals { primal, dual, gap } = self.residuals;
        write!(f, "{iteration:9}  {backend:18} {:17.9e} ", objective + 0.0)?;
        for residual in [primal, dual, gap] {
            if residual.is_nan() {
                write!(f, "{:>9} ", "-")
            } else {
                write!(f, "{residual:9.1e} ")
            }?;
        }
        write!(f, "{elapsed:>9.1?}")?;
        if purpose == Purpose::Solve { Ok(()) } else { write!(f, "  {purpose}") }
    }
}
