//! Spreads a run's machines over threads, and lets the caller watch and stop it.

use std::fmt;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::time::{Duration, Instant};

use qp::Status;
use rayon::prelude::*;

use crate::error::Error;
use crate::train::{Forecast, Trainer};

/// The time between two calls of the caller's callback.
const PERIOD: Duration = Duration::from_millis(50);
/// A run that ends sooner than this needs no advice.
const SLOW: Duration = Duration::from_secs(1);
/// More threads than this are a mistake, and would take long to start.
const MAX_THREADS: usize = 1024;
/// A solve counts as at most this share done until it ends.
const ALMOST_DONE: f64 = 0.99;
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
    /// What to change, once a solve is known to be badly conditioned and the run has taken a second.
    pub advice: Option<&'static str>,
}

impl Progress {
    /// An estimate of the time that is left, once a hundredth of the work is done.
    pub fn time_left(&self) -> Option<Duration> {
        // The fraction never falls, though a search may add to the total.
        let done = self.fraction.min((self.solved + 1) as f64 / self.total as f64);
        (done >= 0.01).then(|| self.elapsed.mul_f64(1.0 / done - 1.0))
    }
}

/// How the run stands, as in `3/10 solved, KKT violation 2.1e-2, about 40 s left`.
impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{} solved", self.solved, self.total)?;
        match self.best {
            Some((metric, score)) if (0.01..1e4).contains(&score.abs()) => {
                write!(f, ", best {metric} {score:.4}")?
            }
            Some((metric, score)) => write!(f, ", best {metric} {score:.3e}")?,
            None if self.violation.is_finite() => {
                write!(f, ", KKT violation {:.1e}", self.violation)?
            }
            None => {}
        }
        match self.time_left().filter(|_| self.solved < self.total).map(|left| left.as_secs_f64()) {
            Some(seconds @ ..100.0) => write!(f, ", about {} s left", seconds.ceil()),
            Some(seconds @ ..6000.0) => write!(f, ", about {:.0} min left", seconds / 60.0),
            Some(seconds) => write!(f, ", about {:.1} h left", seconds / 3600.0),
            None => Ok(()),
        }
    }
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
            advice: None,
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
        let mut progress = Progress { elapsed: self.elapsed(), ..self.state().progress };
        progress.advice.take_if(|_| progress.elapsed < SLOW || progress.solved == progress.total);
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
                    None => job(index, &Worker { run: self, workers, share: 1.0 }),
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
    /// The share of the job's work that its present solve stands for.
    share: f64,
}

impl Worker<'_> {
    /// This job's part of a budget that all the running jobs share.
    pub fn share_of(&self, bytes: usize) -> usize {
        bytes / self.workers
    }

    /// For solves that do only this `share` of the work.
    pub fn for_share(&self, share: f64) -> Self {
        Self { share: self.share * share, ..*self }
    }

    /// The callback for a solve.
    pub fn report(&self, forecast: &mut Forecast, solve: &qp::Progress) -> ControlFlow<()> {
        if !solve.is_repeat && solve.purpose == qp::Purpose::Solve {
            let qp::Residuals { dual, gap, .. } = solve.residuals;
            self.advance(forecast.share(solve.objective, gap, dual), dual);
        }
        self.poll()
    }

    /// Notes the share of this job's solve that is done, and its violation.
    pub fn advance(&self, share: f64, violation: f64) {
        let progress = &mut self.run.state().progress;
        let fraction =
            (progress.solved as f64 + self.share * share.min(ALMOST_DONE)) / progress.total as f64;
        (progress.fraction, progress.violation) =
            (progress.fraction.max(fraction).min(1.0), violation);
    }

    /// A solve that does none of the job's own work has no advice for it.
    pub fn advise(&self, advice: &'static str) {
        if self.share > 0.0 {
            self.run.state().progress.advice = Some(advice);
        }
    }

    /// Breaks if the run must stop.
    pub fn poll(&self) -> ControlFlow<()> {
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
