//! How accurately a machine is solved. The choice of a method is the solver's.

use std::time::Duration;

use qp::{Backend, Problem, Settings};

use super::factor::Frame;
use super::statement::Dual;
use crate::kernel::Kernel;
use crate::train::{Formulation, Trainer};

/// The tolerance of [`Accuracy::Full`]: near enough for the last step to be an exact one.
const FULL_ACCURACY: f64 = 1e-9;
/// Its unit is at least this share of the largest target, which keeps it above that target's rounding.
const FINEST_SHARE: f64 = 1e-3;
/// An exact solve cannot be tightened, so its machine is never checked to a tolerance under this.
const EXACT_ALLOWANCE: f64 = 1e-6;
/// A machine is solved to full accuracy if the interior point's estimated time is at most the first, plus
/// the second for each multiplier. The second is about the time to read a row from a file.
const AFFORDABLE: Duration = Duration::from_millis(20);
const AFFORDABLE_EACH: Duration = Duration::from_micros(16);
/// Up to this many multipliers it always is, since the estimate would add much to the solve's time.
const FEW: usize = 128;

/// A first estimate of the scale of f is rough, so each resumed solve reduces the tolerance by at most this factor.
const MOST_TIGHTENING: f64 = 1e-3;
/// Beyond this scale of f, an absolute tolerance is too fine to reach.
const LARGEST_ABSOLUTE_SCALE: f64 = 1e6;
/// SMO moves a multiplier by about 1/K(x, x) in a step. It is slow where C is this many such steps.
pub(super) const STIFF: f64 = 1e6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Accuracy {
    /// [`Trainer::tolerance`], within [`Trainer::max_iterations`].
    Requested,
    Full,
}

/// Whether it solves to working accuracy, whatever the tolerance.
pub(super) fn is_exact(backend: Backend) -> bool {
    !matches!(backend, Backend::Auto | Backend::Decomposition | Backend::Coordinate)
}

impl Accuracy {
    pub fn of(trainer: &Trainer, dual: &Problem) -> Self {
        let affordable = AFFORDABLE + AFFORDABLE_EACH.mul_f64(dual.num_variables() as f64);
        let is_cheap = || {
            dual.num_variables() <= FEW
                || dual.estimated_time(&Settings::default().backend(Backend::InteriorPoint))
                    <= affordable
        };
        let is_full = is_exact(trainer.backend) || (trainer.backend == Backend::Auto && is_cheap());
        if is_full { Self::Full } else { Self::Requested }
    }

    /// The violation to ask of the solver, given the scale of f and the largest target.
    pub fn goal(self, trainer: &Trainer, scale_of_f: f64, target: f64) -> f64 {
        let unit = tolerance_unit(scale_of_f);
        let requested = trainer.tolerance_or_default() * unit;
        match self {
            Self::Requested => requested,
            Self::Full => requested.min(FULL_ACCURACY * unit.max(FINEST_SHARE * target)),
        }
    }

    /// The violation to accept in a machine from this back end, in the [unit of the tolerance](tolerance_unit).
    pub fn allowance(self, trainer: &Trainer, backend: Backend) -> f64 {
        let is_full = self == Self::Full || is_exact(backend);
        trainer.tolerance_or_default().max(if is_full { EXACT_ALLOWANCE } else { 0.0 })
    }

    /// The caller's cap on iterations, if it applies. A machine that reaches it is returned as it stands.
    pub fn cap(self, trainer: &Trainer) -> Option<usize> {
        trainer.max_iterations.filter(|_| self == Self::Requested)
    }
}

/// In the ν forms the scale of f is known only after a solve. If one to the tolerance `asked` shows that
/// `needed` is due, this is the tolerance with which to resume it.
pub(super) fn tighter(asked: f64, needed: f64) -> Option<f64> {
    (asked > needed).then(|| (0.5 * needed).max(MOST_TIGHTENING * asked))
}

/// The unit of the tolerance for a machine whose f has this scale. It is one, as in LIBSVM, unless
/// that would be too coarse to mean anything or too fine to reach.
pub(super) fn tolerance_unit(scale_of_f: f64) -> f64 {
    if scale_of_f > 0.0 { scale_of_f / scale_of_f.clamp(1.0, LARGEST_ABSOLUTE_SCALE) } else { 1.0 }
}

/// What to change if this dual, solved to the tolerance `asked`, is [stiff](STIFF). A ν-SVC is a C-SVC with
/// C = 1/ρ, and its tolerance follows ρ.
pub(super) fn advice(
    trainer: &Trainer,
    dual: &Dual,
    frame: &Frame,
    asked: f64,
) -> Option<&'static str> {
    let (c, advice) = match dual.formulation {
        Formulation::NuSvc { .. } => (
            trainer.tolerance_or_default() / asked,
            "training is slow, since nu leaves almost no margin; scale the features or raise nu",
        ),
        formulation => (
            formulation.c().filter(|c| c.is_finite())?,
            "training is slow, since C times the kernel's values exceeds 1e6; scale the features, or lower gamma or C",
        ),
    };
    (!matches!(trainer.kernel, Kernel::Linear) && c * frame.scale > STIFF).then_some(advice)
}
