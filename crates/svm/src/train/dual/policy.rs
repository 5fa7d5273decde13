//! Every choice, retry and hand-over in the training of one machine.
//!
//! [`attempts`] lists the ways to solve a dual, cheapest first. They run in turn until one gives a
//! machine that meets its KKT conditions, or a failure that [`is_final`]. `docs/svm.md` has the table.

use qp::{Backend, Status};

use crate::error::Error;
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
/// With at most this many columns, an exact finish costs little beside coordinate descent, so a
/// linear machine of any size is solved to full accuracy.
const NARROW: usize = 128;
/// Coordinate descent always gets this many rounds, which is about what well-scaled data needs.
const LEAST_ROUNDS: usize = 15;

/// The way in which the solver is given the kernel matrix K.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Representation {
    /// An operator that holds all of K.
    Stored,
    /// An operator that computes K on demand, with a cache.
    Cached,
    /// An explicit matrix.
    Dense,
    /// K = XXᵀ, with the caller's own rows as X.
    Rows,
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
    pub c: Option<f64>,
    /// That of X, if K = XXᵀ is known.
    pub factor: Option<FactorShape>,
    pub linear: bool,
    pub convex: bool,
}

#[derive(Clone, Copy)]
pub(super) struct FactorShape {
    pub width: usize,
    /// The mean number of values in a row, and its mean squared length.
    pub length: f64,
    pub mean_square: f64,
}

/// Estimated times, in nanoseconds.
struct Costs {
    /// One round of coordinate descent: seven passes over the rows.
    round: f64,
    /// A whole solve by each method.
    coordinate: f64,
    interior_point: f64,
    smo: f64,
}

impl Costs {
    fn of(
        &Shape { rows, c, .. }: &Shape,
        FactorShape { width, length, mean_square }: FactorShape,
        squared: bool,
    ) -> Self {
        let (n, d) = (rows as f64, width as f64);
        let pass = n * (40.0 + length * if length == d { 0.5 } else { 1.5 });
        // A multiplier moves by about 1/‖x‖² in a pass, and many must reach C.
        let travel = c.filter(|c| c.is_finite()).map_or(0.0, |c| c * mean_square);
        let normal_equations = n * (0.5 * length * length).min(d * d / 25.0) + d.powi(3) / 60.0;
        // Under the squared hinge no upper bound stops a multiplier, so sweeps converge at the rate
        // 1/(1 + 2C‖x‖²), while Newton's method has fewer bounds to find.
        let (passes, iterations) =
            if squared { (5.0 * travel, 12.0) } else { (0.5 * travel, 25.0) };
        Self {
            round: 7.0 * pass,
            coordinate: pass * (10.0 + passes),
            interior_point: iterations * (300.0 * n + 4.0 * pass + normal_equations),
            // A kernel matrix of low rank is the hardest for SMO.
            smo: n * n * (5.0 + 0.25 * length) * (n / (4.0 * d)).max(1.0),
        }
    }
}

pub(super) fn attempts(trainer: &Trainer, shape: &Shape) -> Vec<Attempt> {
    use Accuracy::{Full, Requested};
    use Representation::{Cached, Dense, LowRank, Rows, Stored};

    let &Shape { rows, factor, linear, convex, .. } = shape;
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
    let at_most = |most: usize| factor.is_some_and(|factor| factor.width <= most);
    let (small, narrow) = (rows <= SMALL, at_most(NARROW));
    // The squared hinge adds a diagonal to K, which only the forms XXᵀ carry.
    let squared = trainer.loss == Loss::SquaredHinge;

    match (trainer.backend, factor) {
        (Backend::Auto, Some(factor)) if linear && (squared || !small) => {
            let costs = Costs::of(shape, factor, squared);
            let by_smo = !narrow && !squared && costs.smo < costs.interior_point;
            let rounds = if by_smo { costs.smo } else { costs.interior_point } / costs.round;
            let descent = Attempt {
                budget: Some(LEAST_ROUNDS.max(rounds as usize)),
                ..attempt(Rows, Backend::Coordinate, if small || narrow { Full } else { Requested })
            };
            // A hard margin rests on a few rows, which SMO finds in a few rounds on well-scaled data.
            let search = Attempt { representation: Cached, ..brief_smo };
            match by_smo {
                false if narrow && shape.c == Some(f64::INFINITY) => {
                    vec![search, descent, low_rank]
                }
                true => vec![descent, smo, low_rank],
                false if costs.coordinate < costs.interior_point => vec![descent, low_rank],
                false => vec![low_rank],
            }
        }
        (Backend::Auto, _) if small && narrow => vec![brief_smo, low_rank],
        (Backend::Auto, _) if small && linear => vec![brief_smo, dense, low_rank],
        (Backend::Auto, _) if small && convex => vec![brief_smo, dense, smo],
        (Backend::Auto, _) if small => vec![small_smo, smo],
        (Backend::Auto, _) if narrow => vec![low_rank, smo],
        (Backend::Decomposition, _) if squared => vec![Attempt { representation: LowRank, ..smo }],
        (Backend::Auto | Backend::Decomposition, _) => vec![smo],
        (Backend::Coordinate, _) => vec![attempt(Rows, Backend::Coordinate, Requested)],
        _ if squared || at_most(rows.max(SMALL)) => vec![low_rank],
        _ if linear => vec![dense, low_rank],
        _ => vec![dense],
    }
}

/// Whether no later attempt could do better than this one's failure.
pub(super) fn is_final(attempt: &Attempt, error: &Error, shape: &Shape) -> bool {
    // What K has lost to rounding may still show in X.
    let has_best_digits =
        shape.factor.is_none() || attempt.representation == Representation::LowRank;
    match error {
        Error::Stopped { status, .. } => matches!(status, Status::Interrupted | Status::TimeLimit),
        Error::NoMargin { .. } | Error::InvalidKernel(_) | Error::Rounding { .. } => {
            has_best_digits
        }
        Error::Solver(_) => false,
        _ => true,
    }
}

impl Attempt {
    /// Whether its back end solves to working accuracy, whatever the tolerance.
    pub fn is_exact(&self) -> bool {
        !matches!(self.backend, Backend::Decomposition | Backend::Coordinate)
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
}

/// The ν forms learn the scale of f only by solving. If a solve to the tolerance `asked` shows that
/// one of `needed` is due, this is the tolerance with which to resume it. An early estimate of the
/// scale is rough, so it falls by at most a thousand at a time.
pub(super) fn tighter(asked: f64, needed: f64) -> Option<f64> {
    (asked > needed).then(|| (0.5 * needed).max(1e-3 * asked))
}

/// The unit of the tolerance for a machine whose f has this scale. It is one, as in LIBSVM, unless
/// that would be too coarse to mean anything or too fine to reach.
pub(super) fn tolerance_unit(scale_of_f: f64) -> f64 {
    if scale_of_f > 0.0 { scale_of_f / scale_of_f.clamp(1.0, 1e6) } else { 1.0 }
}
