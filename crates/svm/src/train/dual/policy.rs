//! Every choice, retry and hand-over in the training of one machine.
//!
//! [`attempts`] lists the ways to solve a dual, cheapest first. They run in turn until one gives a
//! machine that meets its KKT conditions, or a failure that [`is_final`]. `docs/svm.md` has the table.

use qp::{Backend, Status};

use crate::error::Error;
use crate::kernel::Kernel;
use crate::model::Loss;
use crate::train::Trainer;

/// Up to this many rows, the whole kernel matrix and its factorisation cost about as much as SMO
/// does, so the machine is solved to full accuracy.
pub(super) const SMALL: usize = 400;
/// The tolerance of [`Accuracy::Full`]: near enough for the last step to be an exact one.
const FULL_ACCURACY: f64 = 1e-9;
/// An exact back end cannot be asked for more, so no tolerance under this is held against it.
const EXACT_ALLOWANCE: f64 = 1e-6;
/// The rounds of SMO that cost about as much as a dense solve of a small dual.
const SMALL_ROUNDS: usize = 30;
/// A polynomial kernel is solved through its monomials if there are at most this many.
pub(super) const MAX_MONOMIALS: usize = 128;
/// An interior-point iteration costs about rows × columns² operations. That beats SMO for any data
/// of this few columns, …
const ALWAYS_NARROW: usize = 128;
/// … and up to this many if the rows outnumber them severalfold, since a kernel matrix of low rank
/// is the hardest for SMO.
const NARROW_IF_TALL: usize = 2048;
const TALL: usize = 4;

/// The way in which the solver is given the kernel matrix K.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Representation {
    /// An operator that holds all of K.
    Stored,
    /// An operator that computes K on demand, with a cache.
    Cached,
    /// An explicit matrix.
    Dense,
    /// K = XXᵀ, with a centred copy of X. This keeps the digits that K loses on unscaled data.
    LowRank,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Accuracy {
    /// [`Trainer::tolerance`], within [`Trainer::max_iterations`].
    Requested,
    Full,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Attempt {
    pub representation: Representation,
    pub backend: Backend,
    pub accuracy: Accuracy,
    /// The iterations after which the next attempt would have been the cheaper.
    pub budget: Option<usize>,
}

/// What the choice depends on, beside the settings.
pub(super) struct Shape {
    pub rows: usize,
    /// The columns of X, if K = XXᵀ is known.
    pub width: Option<usize>,
    pub linear: bool,
    pub convex: bool,
}

pub(super) fn attempts(trainer: &Trainer, shape: &Shape) -> Vec<Attempt> {
    use Accuracy::{Full, Requested};
    use Representation::{Cached, Dense, LowRank, Stored};

    let &Shape { rows, width, linear, convex } = shape;
    let attempt = |representation, backend, accuracy| Attempt {
        representation,
        backend,
        accuracy,
        budget: None,
    };
    let smo = attempt(Cached, Backend::Decomposition, Requested);
    let small_smo = attempt(Stored, Backend::Decomposition, Full);
    let brief_smo = Attempt { budget: Some(SMALL_ROUNDS), ..small_smo };
    let [dense, low_rank] = [Dense, LowRank].map(|form| attempt(form, trainer.backend, Full));
    let at_most = |most: usize| width.is_some_and(|width| width <= most);
    let narrow = at_most(ALWAYS_NARROW.max(NARROW_IF_TALL.min(rows / TALL)));
    // The squared hinge adds a diagonal to K, which only the forms XXᵀ carry.
    let squared = trainer.loss == Loss::SquaredHinge;

    match trainer.backend {
        Backend::Auto if squared => vec![low_rank],
        Backend::Auto if rows <= SMALL && narrow => vec![brief_smo, low_rank],
        Backend::Auto if rows <= SMALL && linear => vec![brief_smo, dense, low_rank],
        Backend::Auto if rows <= SMALL && convex => vec![brief_smo, dense, smo],
        Backend::Auto if rows <= SMALL => vec![small_smo, smo],
        Backend::Auto if narrow => vec![low_rank],
        Backend::Auto if linear => vec![smo, low_rank],
        Backend::Decomposition if squared => vec![Attempt { representation: LowRank, ..smo }],
        Backend::Auto | Backend::Decomposition => vec![smo],
        _ if squared || at_most(rows.max(SMALL)) => vec![low_rank],
        _ if linear => vec![dense, low_rank],
        _ => vec![dense],
    }
}

/// Whether no later attempt could do better than this failure.
pub(super) fn is_final(error: &Error, kernel: &Kernel, shape: &Shape) -> bool {
    match error {
        Error::Stopped { status, .. } => matches!(status, Status::Interrupted | Status::TimeLimit),
        // A margin that K has lost to rounding may still show in X.
        Error::NoMargin { .. } => shape.width.is_none(),
        Error::Solver(_) => false,
        Error::InvalidKernel(_) => !matches!(kernel, Kernel::Linear) && shape.width.is_none(),
        _ => true,
    }
}

impl Attempt {
    fn is_exact(&self) -> bool {
        self.backend != Backend::Decomposition
    }

    /// The violation to ask of the solver, in units of the [scale of f](tolerance_unit).
    pub fn goal(&self, trainer: &Trainer) -> f64 {
        match self.accuracy {
            Accuracy::Requested => trainer.tolerance,
            Accuracy::Full => trainer.tolerance.min(FULL_ACCURACY),
        }
    }

    /// The violation to accept in the machine, in the same units.
    pub fn allowance(&self, trainer: &Trainer) -> f64 {
        match self.accuracy {
            Accuracy::Requested => trainer.tolerance,
            Accuracy::Full if self.is_exact() => trainer.tolerance.max(EXACT_ALLOWANCE),
            Accuracy::Full => trainer.tolerance.min(EXACT_ALLOWANCE),
        }
    }

    /// The caller's cap on iterations, if it applies and comes before the budget. A machine that
    /// reaches it is returned as it stands.
    pub fn callers_cap(&self, trainer: &Trainer) -> Option<usize> {
        let applies = |&cap: &usize| {
            self.accuracy == Accuracy::Requested && self.budget.is_none_or(|budget| cap < budget)
        };
        trainer.max_iterations.filter(applies)
    }

    /// The ν forms learn the scale of f only by solving. If a solve to the tolerance `asked` shows
    /// that one of `needed` is due, this is the tolerance with which to resume it. An early
    /// estimate of the scale is rough, so it falls by at most a thousand at a time.
    pub fn tighter(&self, asked: f64, needed: f64) -> Option<f64> {
        (!self.is_exact() && asked > needed).then(|| (0.5 * needed).max(1e-3 * asked))
    }
}

/// The unit of the tolerance for a machine whose f has this scale. It is one, as in LIBSVM, unless
/// that would be too coarse to mean anything or too fine to reach.
pub(super) fn tolerance_unit(scale_of_f: f64) -> f64 {
    if scale_of_f > 0.0 { scale_of_f / scale_of_f.clamp(1.0, 1e6) } else { 1.0 }
}
