//! Counts iterations, watches the clock and reports to the caller.

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::{Duration, Instant};

use crate::api::{Backend, Progress, Residuals, Settings, Status};
use crate::linalg::Proceed;

/// Within one long iteration, the callback is asked this often whether to go on.
const CALLBACK_PERIOD: Duration = Duration::from_millis(50);

pub(crate) type Callback<'a> = Option<&'a mut dyn FnMut(&Progress) -> ControlFlow<()>>;

/// Why a method returned.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stop {
    /// It has no more to offer, whether or not that earned a verdict.
    Finished,
    IterationLimit,
    TimeLimit,
    Interrupted,
}

impl Stop {
    /// The status of a solve that has no verdict.
    pub fn status(self) -> Status {
        match self {
            Stop::Finished => Status::Inaccurate,
            Stop::IterationLimit => Status::IterationLimit,
            Stop::TimeLimit => Status::TimeLimit,
            Stop::Interrupted => Status::Interrupted,
        }
    }
}

pub(crate) struct Monitor<'a> {
    pub backend: Backend,
    pub iterations: usize,
    /// `None` on a target with no clock.
    started: Option<Instant>,
    max_iterations: Option<usize>,
    time_limit: Option<Duration>,
    callback: Callback<'a>,
    /// The objective and the residuals that the callback was last told, and when.
    reported: ((f64, Residuals), Duration),
    /// Set for good once one of the caller's limits is reached.
    stopped: Option<Stop>,
}

impl Proceed for Monitor<'_> {
    fn proceed(&mut self) -> bool {
        self.poll().is_continue()
    }
}

impl<'a> Monitor<'a> {
    pub fn start(settings: &Settings, callback: Callback<'a>) -> Self {
        Self {
            backend: settings.backend,
            iterations: 0,
            started: cfg!(not(all(target_arch = "wasm32", target_os = "unknown")))
                .then(Instant::now),
            max_iterations: settings.max_iterations,
            time_limit: settings.time_limit,
            callback,
            reported: Default::default(),
            stopped: None,
        }
    }

    pub fn elapsed(&self) -> Duration {
        self.started.map_or(Duration::ZERO, |started| started.elapsed())
    }

    pub fn stopped(&self) -> Option<Stop> {
        self.stopped
    }

    /// The count at which a method that starts now must stop, given its own default cap.
    pub fn cap(&self, default: usize) -> usize {
        self.max_iterations.unwrap_or(self.iterations.saturating_add(default))
    }

    /// Asks leave for one more iteration, and counts it. `state` gives the objective and the
    /// residuals, and runs only if there is a callback to tell.
    pub fn tick(
        &mut self,
        cap: usize,
        state: impl FnOnce() -> (f64, Residuals),
    ) -> ControlFlow<Stop> {
        if self.callback.is_some() && self.stopped.is_none() {
            self.report(state());
        }
        if self.iterations >= cap && self.stopped.is_none() {
            self.stopped = self.max_iterations.map(|_| Stop::IterationLimit);
            return Break(Stop::IterationLimit);
        }
        self.poll()?;
        self.iterations += 1;
        Continue(())
    }

    /// Asks leave to go on with this iteration.
    pub fn poll(&mut self) -> ControlFlow<Stop> {
        if self.stopped.is_none() && (self.time_limit.is_some() || self.callback.is_some()) {
            let elapsed = self.elapsed();
            if self.time_limit.is_some_and(|limit| elapsed >= limit) {
                self.stopped = Some(Stop::TimeLimit);
            } else if elapsed >= self.reported.1 + CALLBACK_PERIOD {
                self.report(self.reported.0);
            }
        }
        self.stopped.map_or(Continue(()), Break)
    }

    fn report(&mut self, (objective, residuals): (f64, Residuals)) {
        let (backend, iteration, elapsed) = (self.backend, self.iterations, self.elapsed());
        self.reported = ((objective, residuals), elapsed);
        let progress = Progress { backend, iteration, objective, residuals, elapsed };
        if self.callback.as_mut().is_some_and(|callback| callback(&progress).is_break()) {
            self.stopped = Some(Stop::Interrupted);
        }
    }
}
