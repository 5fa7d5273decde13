//! The settings of a solve, and running one without the GIL.

use std::ops::ControlFlow;
use std::time::Duration;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use qp::{Problem, Progress, Settings};

use crate::error::{Result, invalid};
use crate::options::Options;
use crate::threads;

/// Fewer variables and rows than this do not repay starting another thread.
const SIZE_PER_THREAD: usize = 200;

pub fn size(problem: &Problem) -> usize {
    problem.num_variables() + problem.num_rows()
}

/// The settings for work on this many variables and rows, and the number of threads in them.
pub fn read(given: &Bound<PyDict>, size: usize) -> Result<(Settings, usize)> {
    let useful = size / SIZE_PER_THREAD;
    if given.is_empty() && useful <= 1 {
        return Ok((Settings::default().threads(1), 1));
    }
    let options = Options::new(given)?;
    let threads = threads::count(options.optional("threads")?).min(useful).max(1);
    let mut settings = Settings::default().backend(options.backend()?).threads(threads);
    settings = options.apply(settings, "eps_abs", Settings::eps_abs)?;
    settings = options.apply(settings, "eps_rel", Settings::eps_rel)?;
    settings = options.apply(settings, "violation_tolerance", Settings::violation_tolerance)?;
    settings = options.apply(settings, "max_iterations", Settings::max_iterations)?;
    settings =
        options.apply(settings, "memory_limit", |s, bytes: f64| s.memory_limit(bytes as u64))?;
    settings = options.apply(settings, "assume_convex", Settings::assume_convex)?;
    settings = options.apply(settings, "presolve", Settings::presolve)?;
    if let Some(seconds) = options.optional::<f64>("time_limit")? {
        if !(seconds >= 0.0) {
            return Err(invalid(format!("time_limit must be zero or more, not {seconds}")));
        }
        let limit = Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
        settings = settings.time_limit(limit);
    }
    options.refuse_the_rest()?;
    Ok((settings, threads))
}

pub type Callback<'a> = &'a (dyn Fn(&Progress) -> ControlFlow<()> + Sync);

/// With one thread the solve stays on the caller's, since a hand-over outlasts a small solve.
pub fn run<S: Send>(
    py: Python,
    threads: usize,
    solve: impl FnOnce(Callback) -> Result<S> + Send,
) -> Result<S> {
    threads::released(py, |signals| {
        let work = || solve(&|_| signals.poll());
        if threads == 1 { work() } else { signals.in_pool(threads, work)? }
    })
}
