//! Training's progress as a line on `sys.stderr`, and its advice as a warning.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use pyo3::prelude::*;
use svm::Progress;

/// The milliseconds between two drawings, each of which may have to wait for the GIL.
const PERIOD: u64 = 500;
const BAR: usize = 30;
/// Each line is padded to this width, so that it covers the one before.
const WIDTH: usize = 64;

pub struct Line {
    verbose: bool,
    /// The period in which it was last drawn.
    drawn: AtomicU64,
    has_warned: AtomicBool,
}

impl Line {
    pub fn new(verbose: bool) -> Self {
        Self { verbose, drawn: 0.into(), has_warned: false.into() }
    }

    pub fn show(&self, progress: &Progress) -> PyResult<()> {
        if let Some(advice) = progress.advice.filter(|_| !self.has_warned.swap(true, Relaxed)) {
            Python::attach(|py| {
                let category = py.import("sklearn.exceptions")?.getattr("ConvergenceWarning")?;
                py.import("warnings")?.call_method1("warn", (advice, category, 3)).map(drop)
            })?;
        }
        let (period, is_done) =
            (progress.elapsed.as_millis() as u64 / PERIOD, progress.fraction == 1.0);
        // A finished line is drawn once.
        let period = if is_done { u64::MAX } else { period };
        if !self.verbose || self.drawn.fetch_max(period, Relaxed) >= period {
            return Ok(());
        }
        let bar = "#".repeat((progress.fraction * BAR as f64) as usize);
        let (percent, seconds) = ((100.0 * progress.fraction).floor(), progress.elapsed.as_secs());
        let (facts, end) = (progress.to_string(), if is_done { "\n" } else { "" });
        Python::attach(|py| {
            let stderr = py.import("sys")?.getattr("stderr")?;
            let line = format!("\r{bar:-<BAR$} {percent:3}%  {seconds} s  {facts:WIDTH$}{end}");
            stderr.call_method1("write", (line,))?;
            stderr.call_method0("flush").map(drop)
        })
    }
}
