//! Counts iterations, watches the clock and reports to the caller.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use crate::api::{Backend, Settings};
use crate::api::{Progress, Residuals, Status};

pub(crate) type Callback<'a> = Option<&'a mut dyn FnMut(&Progress) -> ControlFlow<()>>;

pub(crate) struct Monitor<'a> {
    pub backend: Backend,
    pub iterations: usize,
    started: Instant,
    max_iterations: Option<usize>,
    time_limit: Option<Duration>,
    callback: Callback<'a>,
}

impl<'a> Monitor<'a> {
    pub fn start(settings: &Settings, callback: Callback<'a>) -> Self {
        Self {
            backend: settings.backend,
            iterations: 0,
            started: Instant::now(),
            max_iterations: settings.max_iterations,
            time_limit: settings.time_limit,
            callback,
        }
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// The count at which a back end that starts now must stop, given its own default cap.
    pub fn cap(&self, default: usize) -> usize {
        self.max_iterations.unwrap_or(self.iterations.saturating_add(default))
    }

    /// Asks leave for one more iteration, and counts it. `state` gives the objective and the
    /// residuals, and runs only if there is a callback to tell.
    pub fn tick(
        &mut self,
        cap: usize,
        state: impl FnOnce() -> (f64, Residuals),
    ) -> ControlFlow<Status> {
        if let Some(callback) = &mut self.callback {
            let (objective, residuals) = state();
            let (backend, iteration) = (self.backend, self.iterations);
            let elapsed = self.started.elapsed();
            callback(&Progress { backend, iteration, objective, residuals, elapsed })
                .map_break(|()| Status::Interrupted)?;
        }
        if self.iterations >= cap {
            return ControlFlow::Break(Status::IterationLimit);
        }
        if self.time_limit.is_some_and(|limit| self.elapsed() >= limit) {
            return ControlFlow::Break(Status::TimeLimit);
        }
        self.iterations += 1;
        ControlFlow::Continue(())
    }
}
