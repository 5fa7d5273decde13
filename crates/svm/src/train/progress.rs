//! Spreads a run's machines over threads, and lets the caller watch and stop it.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::time::{Duration, Instant};

use qp::Status;
use rayon::prelude::*;

use crate::error::Error;
use crate::train::Trainer;

/// The time between two calls of the caller's callback.
const PERIOD: Duration = Duration::from_millis(50);
/// More threads than this are a mistake, and would take long to start.
const MAX_THREADS: usize = 1024;
/// WebAssembly without a host has no clock and no threads. Rayon then uses the calling thread.
const BARE: bool = cfg!(all(target_family = "wasm", target_os = "unknown"));

/// The state of a run, as given to [`Trainer::on_progress`](crate::Trainer::on_progress).
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// The number of quadratic programs solved: one for each pair of classes, fold and grid point.
    pub solved: usize,
    /// The number to solve in all. It grows when a search widens its grid.
    pub total: usize,
    /// An estimate, from 0 to 1, of the share of the work that is done. It never falls.
    pub fraction: f64,
    /// The largest KKT violation last reported by a solve, or infinity before the first report.
    pub violation: f64,
    /// The time since the run began.
    pub elapsed: Duration,
    /// In a search, the [name](crate::Metric::name) of its metric and the best score so far.
    pub best: Option<(&'static str, f64)>,
}

/// One call of `train`, `cross_validate` or `tune`.
pub(crate) struct Run<'a> {
    trainer: &'a Trainer,
    started: Option<Instant>,
    state: Mutex<State>,
}

struct State {
    progress: Progress,
    stop: Option<Status>,
}

impl<'a> Run<'a> {
    /// Does `work`, which solves `total` problems, on the trainer's threads. This thread stays free
    /// for the callback, because interpreters handle signals only on the thread that called them.
    pub fn start<R: Send>(
        trainer: &'a Trainer,
        total: usize,
        work: impl FnOnce(&Self) -> Result<R, Error> + Send,
    ) -> Result<R, Error> {
        let progress = Progress {
            solved: 0,
            total,
            fraction: 0.0,
            violation: f64::INFINITY,
            elapsed: Duration::ZERO,
            best: None,
        };
        let run = &Self {
            trainer,
            started: (!BARE).then(Instant::now),
            state: Mutex::new(State { progress, stop: None }),
        };
        if BARE && trainer.time_limit.is_some() {
            return Err(Error::Unsupported(
                "a time limit needs a clock, and this target has none".into(),
            ));
        }
        if BARE || (trainer.observer.is_none() && trainer.threads == 0) {
            return rayon::scope(|_| work(run));
        }
        let threads = if trainer.threads == 0 {
            rayon::current_num_threads()
        } else {
            trainer.threads.min(MAX_THREADS)
        };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        let pool = pool.map_err(|error| {
            Error::Unsupported(format!("cannot start {threads} threads: {error}"))
        })?;
        let (alive, ended) = mpsc::channel::<()>();
        let mut outcome =
            Err(Error::Stopped { status: Status::Interrupted, violation: f64::INFINITY });
        run.observe();
        pool.in_place_scope(|scope| {
            scope.spawn(|_| {
                let _alive = alive;
                outcome = work(run);
            });
            while ended.recv_timeout(PERIOD) == Err(mpsc::RecvTimeoutError::Timeout) {
                run.observe();
            }
        });
        if outcome.is_ok() {
            let progress = run.state().progress;
            run.state().progress = Progress { solved: progress.total, fraction: 1.0, ..progress };
            run.observe();
        }
        outcome
    }

    /// Adds to the number of problems to solve.
    pub fn expect(&self, more: usize) {
        self.state().progress.total += more;
    }

    pub fn set_best(&self, metric: &'static str, score: f64) {
        self.state().progress.best = Some((metric, score));
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn elapsed(&self) -> Duration {
        self.started.map_or(Duration::ZERO, |started| started.elapsed())
    }

    fn observe(&self) {
        let progress = Progress { elapsed: self.elapsed(), ..self.state().progress };
        if self.trainer.observer.as_ref().is_some_and(|observer| observer.0(&progress).is_break()) {
            self.state().stop.get_or_insert(Status::Interrupted);
        }
    }

    /// Why the run must stop, if it must.
    fn stop(&self) -> Option<Status> {
        let late = self.trainer.time_limit.is_some_and(|limit| self.elapsed() >= limit);
        self.state().stop.or(late.then_some(Status::TimeLimit))
    }

    /// Does each of `count` jobs, one at a time on each thread; idle threads help with the kernel
    /// values of the others. If several fail, the error is that of the first.
    pub fn each<R: Send>(
        &self,
        count: usize,
        job: impl Fn(usize, &Worker) -> Result<R, Error> + Sync,
    ) -> Result<Vec<R>, Error> {
        let (next, workers) = (AtomicUsize::new(0), rayon::current_num_threads().min(count));
        let work = |_| {
            let mut done = Vec::new();
            while let Some(index) = Some(next.fetch_add(1, Relaxed)).filter(|&index| index < count)
            {
                let outcome = match self.stop() {
                    Some(status) => {
                        Err(Error::Stopped { status, violation: self.state().progress.violation })
                    }
                    None => job(index, &Worker { run: self, workers }),
                };
                if outcome.is_err() {
                    next.store(count, Relaxed);
                }
                done.push((index, outcome));
            }
            done
        };
        let mut done: Vec<_> =
            (0..workers).into_par_iter().with_max_len(1).flat_map_iter(work).collect();
        done.sort_by_key(|job| job.0);
        done.into_iter().map(|job| job.1).collect()
    }
}

/// The run, as the thread that does one of its jobs sees it.
pub(crate) struct Worker<'a> {
    run: &'a Run<'a>,
    workers: usize,
}

impl Worker<'_> {
    /// This job's part of a budget that all the running jobs share.
    pub fn share_of(&self, bytes: usize) -> usize {
        bytes / self.workers
    }

    /// The callback for a solve.
    pub fn report(&self, solve: &qp::Progress) -> ControlFlow<()> {
        if !solve.is_repeat && solve.purpose == qp::Purpose::Solve {
            // Violations fall roughly geometrically, from about one to the tolerance.
            let violation = solve.residuals.dual;
            let part = (violation.ln() / self.run.trainer.tolerance.min(0.5).ln()).clamp(0.0, 0.99);
            let mut state = self.run.state();
            let Progress { solved, total, fraction, .. } = state.progress;
            state.progress.fraction = fraction.max((solved as f64 + part) / total as f64).min(1.0);
            state.progress.violation = violation;
        }
        self.run.stop().map_or(ControlFlow::Continue(()), |_| ControlFlow::Break(()))
    }

    /// The callback for a solve that is one step of a machine whose own violation is this.
    pub fn report_violation(&self, violation: f64) -> ControlFlow<()> {
        self.run.state().progress.violation = violation;
        self.run.stop().map_or(ControlFlow::Continue(()), |_| ControlFlow::Break(()))
    }

    pub fn finish_solve(&self) {
        let mut state = self.run.state();
        let progress = &mut state.progress;
        progress.solved = progress.total.min(progress.solved + 1);
        progress.fraction = progress.fraction.max(progress.solved as f64 / progress.total as f64);
        drop(state);
        if BARE {
            self.run.observe();
        }
    }

    /// The solver calls every stop by [`Self::report`] an interruption; this gives the real cause.
    pub fn cause_of(&self, status: Status) -> Status {
        self.run.stop().filter(|_| status == Status::Interrupted).unwrap_or(status)
    }
}
