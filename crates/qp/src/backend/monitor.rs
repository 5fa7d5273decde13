//! Counts iterations and work, enforces the limits, and reports to the caller.

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::{Duration, Instant};

use crate::api::{
    Attempt, Backend, Ending, Progress, Purpose, Residuals, Settings, Solution, Status,
};
use crate::linalg::Meter;

/// Within one long iteration, the callback is asked this often whether to go on.
const CALLBACK_PERIOD: Duration = Duration::from_millis(50);

pub(crate) type Callback<'a> = Option<&'a mut dyn FnMut(&Progress) -> ControlFlow<()>>;

/// Why a method returned. What happens next is for the driver to decide.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stop {
    /// It has no more to offer, whether or not that earned a verdict.
    Finished,
    /// The verifier accepted its ray, which proves nothing until some point is shown to be feasible.
    Ray,
    /// Its iterates suggest that the problem is infeasible, or unbounded.
    SuspectsInfeasible,
    SuspectsUnbounded,
    /// It has used its budget of work, or is about to.
    OverBudget,
    IterationLimit,
    TimeLimit,
    Interrupted,
}

impl Stop {
    pub fn can_resume(self) -> bool {
        matches!(self, Stop::SuspectsInfeasible | Stop::SuspectsUnbounded | Stop::OverBudget)
    }

    /// The status of a solve that has no verdict.
    pub fn status(self) -> Status {
        match self {
            Stop::IterationLimit => Status::IterationLimit,
            Stop::TimeLimit => Status::TimeLimit,
            Stop::Interrupted => Status::Interrupted,
            _ => Status::Inaccurate,
        }
    }

    /// The ending of an attempt that has no verdict.
    pub fn ending(self) -> Ending {
        match self {
            Stop::Finished => Ending::Stalled,
            Stop::Ray => Ending::Solved,
            Stop::SuspectsInfeasible | Stop::SuspectsUnbounded => Ending::Diverged,
            Stop::OverBudget => Ending::OverBudget,
            Stop::IterationLimit | Stop::TimeLimit | Stop::Interrupted => Ending::Stopped,
        }
    }
}

pub(crate) struct Monitor<'a> {
    pub iterations: usize,
    /// The attempts so far. While one runs it is the last, and holds the counts at its start.
    pub attempts: Vec<Attempt>,
    pub purpose: Purpose,
    /// The [work](crate::cost) so far, and the most that any attempt may bring it to.
    pub work: f64,
    pub ceiling: f64,
    /// The work and the iteration at which the running attempt must stop.
    budget_end: f64,
    cap: usize,
    /// `None` on a target with no clock.
    started: Option<Instant>,
    max_iterations: Option<usize>,
    time_limit: Option<Duration>,
    callback: Callback<'a>,
    /// What the callback was last told.
    progress: Progress,
    /// Set for good once one of the caller's limits is reached.
    stopped: Option<Stop>,
}

impl Meter for Monitor<'_> {
    fn charge(&mut self, work: f64) {
        self.work += work;
    }

    fn may_go_on(&mut self) -> bool {
        self.poll().is_continue()
    }
}

impl<'a> Monitor<'a> {
    pub fn start(settings: &Settings, callback: Callback<'a>) -> Self {
        let has_clock = cfg!(not(all(target_arch = "wasm32", target_os = "unknown")));
        Self {
            iterations: 0,
            attempts: Vec::new(),
            purpose: Purpose::Solve,
            work: 0.0,
            ceiling: f64::INFINITY,
            budget_end: f64::INFINITY,
            cap: usize::MAX,
            started: has_clock.then(Instant::now),
            max_iterations: settings.max_iterations,
            time_limit: settings.time_limit,
            callback,
            progress: Progress {
                backend: settings.backend,
                purpose: Purpose::Solve,
                iteration: 0,
                objective: f64::NAN,
                residuals: Residuals { primal: f64::NAN, dual: f64::NAN, gap: f64::NAN },
                elapsed: Duration::ZERO,
                is_repeat: true,
            },
            stopped: None,
        }
    }

    pub fn elapsed(&self) -> Duration {
        self.started.map_or(Duration::ZERO, |started| started.elapsed())
    }

    /// Ends a solve, and gives `solution` its iterations, its time and its attempts.
    pub fn write_counts<T>(&mut self, solution: &mut Solution<T>) {
        (solution.iterations, solution.time) = (self.iterations, self.elapsed());
        solution.attempts = std::mem::take(&mut self.attempts);
    }

    pub fn stopped(&self) -> Option<Stop> {
        self.stopped
    }

    /// The back end of the last attempt.
    pub fn backend(&self) -> Backend {
        self.attempts.last().map_or(self.progress.backend, |attempt| attempt.backend)
    }

    /// Begins an attempt that may do this much work.
    pub fn begin(&mut self, attempt: Attempt, budget: f64) {
        self.attempts.push(Attempt {
            iterations: self.iterations,
            time: self.elapsed(),
            ..attempt
        });
        self.budget_end = self.ceiling.min(self.work + budget);
        self.cap_iterations(usize::MAX);
    }

    pub fn end(&mut self, ending: Ending) {
        let (iterations, time) = (self.iterations, self.elapsed());
        self.describe(|attempt| {
            attempt.ending = ending;
            (attempt.iterations, attempt.time) =
                (iterations - attempt.iterations, time - attempt.time);
        });
    }

    /// Edits the record of the running attempt.
    pub fn describe(&mut self, edit: impl FnOnce(&mut Attempt)) {
        self.attempts.last_mut().map(edit);
    }

    /// Allows the running attempt this many iterations, unless the caller has set a limit.
    pub fn cap_iterations(&mut self, count: usize) {
        self.cap = self.max_iterations.unwrap_or(self.iterations.saturating_add(count));
    }

    /// What is left of the running attempt's budget.
    pub fn work_left(&self) -> f64 {
        self.budget_end - self.work
    }

    /// Stops the attempt now if this much more work would take it over its budget.
    pub fn expect(&self, work: f64) -> ControlFlow<Stop> {
        if self.work + work > self.budget_end { Break(Stop::OverBudget) } else { Continue(()) }
    }

    /// Checks the limits, and counts one more iteration and its `work`.
    pub fn tick(&mut self, work: f64) -> ControlFlow<Stop> {
        if self.iterations >= self.cap && self.stopped.is_none() {
            self.stopped = self.max_iterations.map(|_| Stop::IterationLimit);
            return Break(Stop::IterationLimit);
        }
        self.poll()?;
        self.expect(0.0)?;
        (self.iterations, self.work) = (self.iterations + 1, self.work + work);
        Continue(())
    }

    /// Whether there is a callback that has not been told of the last iteration.
    pub fn awaits_report(&self) -> bool {
        self.callback.is_some() && self.progress.iteration < self.iterations
    }

    /// Tells the callback the objective and the residuals after the last iteration, if it awaits them.
    pub fn report(&mut self, state: impl FnOnce() -> (f64, Residuals)) {
        if self.awaits_report() {
            let ((objective, residuals), iteration) = (state(), self.iterations);
            let (backend, purpose, elapsed) = (self.backend(), self.purpose, self.elapsed());
            let is_repeat = false;
            self.tell(Progress {
                backend,
                purpose,
                iteration,
                objective,
                residuals,
                elapsed,
                is_repeat,
            });
        }
    }

    /// Whether there is a time limit or a callback.
    pub fn can_be_stopped(&self) -> bool {
        self.time_limit.is_some() || self.callback.is_some()
    }

    /// Checks the caller's limits within an iteration.
    pub fn poll(&mut self) -> ControlFlow<Stop> {
        if self.stopped.is_none() && self.can_be_stopped() {
            let elapsed = self.elapsed();
            if self.time_limit.is_some_and(|limit| elapsed >= limit) {
                self.stopped = Some(Stop::TimeLimit);
            } else if elapsed >= self.progress.elapsed + CALLBACK_PERIOD {
                self.tell(Progress { elapsed, is_repeat: true, ..self.progress });
            }
        }
        self.stopped.map_or(Continue(()), Break)
    }

    fn tell(&mut self, progress: Progress) {
        self.progress = progress;
        let mut callback =
            self.callback.as_mut().filter(|_| self.stopped != Some(Stop::Interrupted));
        if callback.as_mut().is_some_and(|callback| callback(&progress).is_break()) {
            self.stopped.get_or_insert(Stop::Interrupted);
        }
    }
}
