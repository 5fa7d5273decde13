//! A line on standard error that follows a long run. It is drawn only on a terminal.

use std::sync::Once;
use std::time::Duration;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::console;

/// A shorter run ends before a bar could be read.
const DELAY: Duration = Duration::from_millis(500);
const STEPS: u64 = 1000;

/// It erases itself when dropped.
pub struct Bar(ProgressBar, Once);

impl Bar {
    pub fn for_training(shown: bool) -> Result<Self> {
        Self::new("{bar:30} {percent:>3}%  {elapsed}  {wide_msg}", shown)
    }

    /// A solve cannot tell how much is left to do, so this shows only how it stands.
    pub fn for_solving(shown: bool) -> Result<Self> {
        Self::new("{spinner} {elapsed}  {wide_msg}", shown)
    }

    pub fn show_training(&self, progress: &svm::Progress) {
        if let Some(advice) = progress.advice {
            self.1.call_once(|| self.0.suspend(|| console::warn(advice)));
        }
        if progress.elapsed > DELAY {
            let done = progress.fraction.min((progress.solved + 1) as f64 / progress.total as f64);
            self.0.set_message(progress.to_string());
            self.0.set_position((done * STEPS as f64) as u64);
        }
    }

    pub fn show_solving(&self, progress: &qp::Progress) {
        let &qp::Progress { elapsed, backend, iteration, residuals, .. } = progress;
        if elapsed > DELAY && iteration > 0 {
            let (primal, dual) = (residuals.primal, residuals.dual);
            self.0.set_message(format!(
                "{backend}, iteration {iteration}: primal {primal:.1e}, dual {dual:.1e}"
            ));
            self.0.tick();
        }
    }

    fn new(template: &str, shown: bool) -> Result<Self> {
        let bar = if shown { ProgressBar::new(STEPS) } else { ProgressBar::hidden() };
        let style = ProgressStyle::with_template(template)?;
        Ok(Self(bar.with_style(style).with_finish(ProgressFinish::AndClear), Once::new()))
    }
}
