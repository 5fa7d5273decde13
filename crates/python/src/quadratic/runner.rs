//! Runs a solve without the GIL, and tells Python of its progress.

use std::ops::ControlFlow;

use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit};
use qp::{Progress, Solution};

use super::solution;
use crate::error::Result;
use crate::threads;

pub type Callback<'a> = &'a (dyn Fn(&Progress) -> ControlFlow<()> + Sync);

/// The settings that belong to Python, and not to the solver.
pub struct Runner {
    pub threads: usize,
    pub verbose: bool,
    pub callback: Option<Py<PyAny>>,
}

impl Runner {
    pub fn quiet(threads: usize) -> Self {
        Self { threads, verbose: false, callback: None }
    }

    pub fn copy(&self, py: Python) -> Self {
        Self { callback: self.callback.as_ref().map(|callback| callback.clone_ref(py)), ..*self }
    }

    pub fn is_quiet(&self) -> bool {
        !self.verbose && self.callback.is_none()
    }

    /// With one thread the work stays on the caller's, since a hand-over outlasts a small solve.
    pub fn run<S: Send>(
        &self,
        py: Python,
        work: impl FnOnce(Callback) -> Result<S> + Send,
    ) -> Result<S> {
        threads::released(py, |signals| {
            let observe = |progress: &Progress| {
                if !(self.is_quiet() || progress.is_repeat) {
                    match Python::attach(|py| self.tell(py, progress)) {
                        Ok(flow) => flow?,
                        Err(raised) => signals.raise(raised),
                    }
                }
                signals.poll()
            };
            let work = || work(&observe);
            if self.threads == 1 { work() } else { signals.in_pool(self.threads, work)? }
        })
    }

    /// Returns the solution to Python, and ends the log with its attempts.
    pub fn finish<'py>(&self, py: Python<'py>, solution: &Solution) -> Result<Bound<'py, PyAny>> {
        for attempt in solution.attempts.iter().filter(|_| self.verbose) {
            print(py, attempt.to_string())?;
        }
        solution::to_python(py, solution)
    }

    /// A callback may refer to the object that holds it, so the garbage collector must see it.
    pub fn traverse(&self, visit: PyVisit) -> std::result::Result<(), PyTraverseError> {
        visit.call(&self.callback)
    }

    fn tell(&self, py: Python, progress: &Progress) -> PyResult<ControlFlow<()>> {
        if self.verbose {
            let header = (progress.iteration == 1).then(|| Progress::HEADER.to_owned());
            header
                .into_iter()
                .chain([progress.to_string()])
                .try_for_each(|line| print(py, line))?;
        }
        let Some(callback) = &self.callback else { return Ok(ControlFlow::Continue(())) };
        let stops = callback.bind(py).call1((solution::progress(py, progress)?,))?.is_truthy()?;
        Ok(if stops { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    }
}

/// Python's own `print` reaches a notebook's cell, and the process's standard output does not.
fn print(py: Python, line: String) -> PyResult<()> {
    py.import("builtins")?.call_method1("print", (line,)).map(drop)
}
