//! The settings of a solve.

use std::time::Duration;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use qp::{Problem, Settings};

use super::runner::Runner;
use crate::error::{Result, invalid};
use crate::options::Options;
use crate::threads;

/// Fewer variables and rows than this do not repay starting another thread.
const SIZE_PER_THREAD: usize = 200;

/// Each setting, with other solvers' names for it in lower case and without underscores.
const SYNONYMS: [(&str, &str); 9] = [
    ("backend", "method algorithm solver"),
    ("eps_abs", "eps tol tolerance atol abstol feastol tolfeas tolgapabs primaltol dualtol"),
    ("eps_rel", "rtol reltol tolgaprel"),
    ("max_iterations", "maxiter maxiters maxit iterlimit iterationlimit"),
    ("time_limit", "timelimitsecs timelimitsec maxtime timeout"),
    ("memory_limit", "memlimit"),
    ("presolve", "presolveenable"),
    ("verbose", "disp display outputflag showprogress printlevel"),
    ("threads", "maxthreads numthreads nthreads njobs"),
];

pub fn size(problem: &Problem) -> usize {
    problem.num_variables() + problem.num_rows()
}

/// The settings for work on this many variables and rows, and the way to run it.
pub fn read(given: &Bound<PyDict>, size: usize) -> Result<(Settings, Runner)> {
    let useful = size / SIZE_PER_THREAD;
    if given.is_empty() && useful <= 1 {
        return Ok((Settings::default().threads(1), Runner::quiet(1)));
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
    let (verbose, callback) =
        (options.optional("verbose")?, options.optional::<Py<PyAny>>("callback")?);
    if callback.as_ref().is_some_and(|callback| !callback.bind(given.py()).is_callable()) {
        return Err(invalid("callback must be callable"));
    }
    options.refuse_the_rest().map_err(|unknown| misspelt(given).unwrap_or(unknown))?;
    Ok((settings, Runner { threads, verbose: verbose.unwrap_or(false), callback }))
}

/// The error for a setting that was given under another solver's name, if there is one.
fn misspelt(given: &Bound<PyDict>) -> Option<PyErr> {
    let plain = |name: &str| name.to_lowercase().replace('_', "");
    given.iter().find_map(|(key, _)| {
        let name = key.to_string();
        let (ours, _) = SYNONYMS.iter().find(|(ours, theirs)| {
            theirs.split(' ').chain([*ours]).any(|known| plain(known) == plain(&name))
        })?;
        let message = format!("there is no setting named {key:?}; Karush calls it {ours}");
        (name != *ours).then(|| PyTypeError::new_err(message))
    })
}
