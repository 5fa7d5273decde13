//! A line on standard error that follows a long run. It is drawn only on a terminal.

use std::time::Duration;

use anyhow::Result;
use indicatif::{HumanDuration, ProgressBar, ProgressFinish, ProgressStyle};

use crate::layout::significant;

/// A shorter run ends before a bar could be read.
const DELAY: Duration = Duration::from_millis(500);
const STEPS: u64 = 1000;

/// It erases itself when dropped.
pub struct Bar(ProgressBar);

impl Bar {
    pub fn for_training(shown: bool) -> Result<Self> {
        Self::new("{bar:30} {percent:>3}%  {elapsed}  {wide_msg}", shown)
    }

    /// A solve cannot tell how much is left to do, so this shows only how it stands.
    pub fn for_solving(shown: bool) -> Result<Self> {
        Self::new("{spinner} {elapsed}  {wide_msg}", shown)
    }

    pub fn show_training(&self, progress: &svm::Progress) {
        let &svm::Progress { elapsed, fraction, solved, total, violation, best, .. } = progress;
        if elapsed <= DELAY {
            return;
        }
        let mut facts = vec![format!("{solved}/{total} solved")];
        match best {
            Some((metric, score)) => facts.push(format!("best {metric} {}", significant(score, 4))),
            None => facts
                .extend(violation.is_finite().then(|| format!("KKT violation {violation:.1e}"))),
        }
        // The fraction never falls, though a search may add to the total.
        let done = fraction.min((solved + 1) as f64 / total as f64);
        if let Ok(left) = Duration::try_from_secs_f64(elapsed.as_secs_f64() * (1.0 / done - 1.0)) {
            facts.extend((solved > 0).then(|| format!("about {:#} left", HumanDuration(left))));
        }
        self.0.set_message(facts.join(", "));
        self.0.set_position((done * STEPS as f64) as u64);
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
        Ok(Self(bar.with_style(style).with_finish(ProgressFinish::AndClear)))
    }
}
