//! What the caller can choose about a solve.

use std::str::FromStr;
use std::time::Duration;

use crate::error::Error;
use crate::linalg::{ask_system, bytes_of};
use crate::method::Backend;

/// Reads a [name](Backend::name) in any letter case, with hyphens or underscores.
impl FromStr for Backend {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let name = name.replace('_', "-");
        let named = Self::ALL
            .iter()
            .chain(&[Self::Coordinate])
            .find(|backend| backend.name().eq_ignore_ascii_case(&name));
        named.copied().ok_or(Error::InvalidSetting {
            name: "the back end",
            requirement: "auto, interior-point, active-set, decomposition, conjugate-gradient or coordinate",
        })
    }
}

/// The choices for a solve. The defaults give the right answer whatever the problem's units.
///
/// ```
/// use qp::{Backend, Settings};
/// use std::time::Duration;
///
/// let settings = Settings::default()
///     .backend(Backend::ActiveSet)
///     .eps_abs(1e-9)
///     .time_limit(Duration::from_millis(5));
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Settings {
    pub(crate) backend: Backend,
    pub(crate) eps_abs: Option<f64>,
    pub(crate) eps_rel: Option<f64>,
    pub(crate) violation_tolerance: Option<f64>,
    pub(crate) gap_tolerance: Option<f64>,
    pub(crate) max_iterations: Option<usize>,
    pub(crate) time_limit: Option<Duration>,
    pub(crate) memory_limit: u64,
    pub(crate) assume_convex: bool,
    pub(crate) shrinking: bool,
    pub(crate) threads: usize,
    pub(crate) presolve: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            backend: Backend::Auto,
            eps_abs: None,
            eps_rel: None,
            violation_tolerance: None,
            gap_tolerance: None,
            max_iterations: None,
            time_limit: None,
            memory_limit: 8_000_000_000,
            assume_convex: false,
            shrinking: true,
            threads: 0,
            presolve: true,
        }
    }
}

impl Settings {
    /// Names the back end. The default is [`Backend::Auto`].
    pub fn backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    /// Replaces the default test by [`Criterion::Residuals`](crate::Criterion::Residuals) with
    /// this absolute tolerance, taken literally. The relative one is zero unless it is given too.
    /// Above 1e-6 (1e-3 in `f32`), it also loosens the convexity check: it is the most that negative
    /// curvature from rounded entries of P may lower the objective.
    pub fn eps_abs(self, tolerance: f64) -> Self {
        Self { eps_abs: Some(tolerance), ..self }
    }

    /// Replaces the default test by [`Criterion::Residuals`](crate::Criterion::Residuals) with
    /// this relative tolerance, taken literally. The absolute one is zero unless it is given too.
    pub fn eps_rel(self, tolerance: f64) -> Self {
        Self { eps_rel: Some(tolerance), ..self }
    }

    /// Replaces the default test, for decomposition and coordinate descent, by
    /// [`Criterion::Violation`](crate::Criterion::Violation) with this absolute tolerance: LIBSVM's `-e`.
    pub fn violation_tolerance(self, violation_tolerance: f64) -> Self {
        Self { violation_tolerance: Some(violation_tolerance), ..self }
    }

    /// Adds this bound on the relative duality gap to a
    /// [`violation_tolerance`](Self::violation_tolerance): [`Criterion::DualityGap`](crate::Criterion::DualityGap).
    pub fn gap_tolerance(self, gap_tolerance: f64) -> Self {
        Self { gap_tolerance: Some(gap_tolerance), ..self }
    }

    /// Caps the iterations. By default each back end has a generous cap of its own.
    pub fn max_iterations(self, count: usize) -> Self {
        Self { max_iterations: Some(count), ..self }
    }

    /// Stops after this much time, even within a factorisation, with the most nearly feasible point
    /// so far. The default is no limit.
    pub fn time_limit(self, limit: Duration) -> Self {
        Self { time_limit: Some(limit), ..self }
    }

    /// The most bytes that a factorisation may need. The default is 8 GB. Beyond it a named back end
    /// returns [`Error::TooLarge`], and [`Backend::Auto`] turns to a method that needs less.
    pub fn memory_limit(self, bytes: u64) -> Self {
        Self { memory_limit: bytes, ..self }
    }

    /// Skips the convexity check. Optimal then means a KKT point, which may be a saddle point or
    /// a local minimum.
    pub fn assume_convex(self, assume_convex: bool) -> Self {
        Self { assume_convex, ..self }
    }

    /// Whether decomposition may set aside variables that have settled at a bound, as it does by
    /// default. Its final check covers all variables either way.
    pub fn shrinking(self, shrinking: bool) -> Self {
        Self { shrinking, ..self }
    }

    /// Splits large factorisations and products among at most this many threads of rayon's current
    /// pool. Zero, the default, means all of them. Without the `parallel` feature there is one.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// Whether [`Problem::solve`](crate::Problem::solve) may first remove fixed variables and
    /// needless rows, as it does by default. A [`Solver`](crate::Solver) never does.
    pub fn presolve(self, presolve: bool) -> Self {
        Self { presolve, ..self }
    }

    /// These settings without the caller's tolerances, for a problem that the caller did not pose.
    pub(crate) fn with_default_criterion(&self) -> Self {
        let [eps_abs, eps_rel, violation_tolerance, gap_tolerance] = [None; 4];
        Self { eps_abs, eps_rel, violation_tolerance, gap_tolerance, ..self.clone() }
    }

    /// The value of [`backend`](Self::backend).
    pub fn get_backend(&self) -> Backend {
        self.backend
    }

    /// The value of [`eps_abs`](Self::eps_abs).
    pub fn get_eps_abs(&self) -> Option<f64> {
        self.eps_abs
    }

    /// The value of [`eps_rel`](Self::eps_rel).
    pub fn get_eps_rel(&self) -> Option<f64> {
        self.eps_rel
    }

    /// The value of [`violation_tolerance`](Self::violation_tolerance).
    pub fn get_violation_tolerance(&self) -> Option<f64> {
        self.violation_tolerance
    }

    /// The value of [`gap_tolerance`](Self::gap_tolerance).
    pub fn get_gap_tolerance(&self) -> Option<f64> {
        self.gap_tolerance
    }

    /// The value of [`max_iterations`](Self::max_iterations).
    pub fn get_max_iterations(&self) -> Option<usize> {
        self.max_iterations
    }

    /// The value of [`time_limit`](Self::time_limit).
    pub fn get_time_limit(&self) -> Option<Duration> {
        self.time_limit
    }

    /// The value of [`memory_limit`](Self::memory_limit).
    pub fn get_memory_limit(&self) -> u64 {
        self.memory_limit
    }

    /// The value of [`assume_convex`](Self::assume_convex).
    pub fn get_assume_convex(&self) -> bool {
        self.assume_convex
    }

    /// The value of [`shrinking`](Self::shrinking).
    pub fn get_shrinking(&self) -> bool {
        self.shrinking
    }

    /// The value of [`threads`](Self::threads).
    pub fn get_threads(&self) -> usize {
        self.threads
    }

    /// The value of [`presolve`](Self::presolve).
    pub fn get_presolve(&self) -> bool {
        self.presolve
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        let invalid = |name, requirement| Err(Error::InvalidSetting { name, requirement });
        for (name, tolerance) in [("eps_abs", self.eps_abs), ("eps_rel", self.eps_rel)] {
            if tolerance.is_some_and(|value| !(value.is_finite() && value >= 0.0)) {
                return invalid(name, "finite and not negative");
            }
        }
        for (name, tolerance) in [
            ("violation_tolerance", self.violation_tolerance),
            ("gap_tolerance", self.gap_tolerance),
        ] {
            if tolerance.is_some_and(|value| !(value.is_finite() && value > 0.0)) {
                return invalid(name, "finite and positive");
            }
        }
        if cfg!(all(target_arch = "wasm32", target_os = "unknown")) && self.time_limit.is_some() {
            return invalid("time_limit", "unset on a target with no clock");
        }
        Ok(())
    }

    /// Refuses a `backend` that would store this many numbers.
    pub(crate) fn check_memory<T>(&self, backend: Backend, entries: f64) -> Result<(), Error> {
        let (needed, limit) = (bytes_of::<T>(entries) as u64, self.memory_limit);
        if needed <= limit { Ok(()) } else { Err(Error::TooLarge { backend, needed, limit }) }
    }

    /// As [`check_memory`](Self::check_memory), just before those numbers are allocated. It also asks
    /// the system for them, since a refusal in the middle of a factorisation would abort.
    pub(crate) fn claim_memory<T>(&self, backend: Backend, entries: f64) -> Result<(), Error> {
        self.check_memory::<T>(backend, entries)?;
        ask_system(bytes_of::<T>(entries))
    }

    /// How to run a piece of work of about `flops` operations.
    pub(crate) fn parallelism(&self, flops: f64) -> faer::Par {
        #[cfg(feature = "parallel")]
        if flops >= crate::tolerance::PARALLEL_FLOPS && self.threads != 1 {
            let pool = rayon::current_num_threads();
            let threads = if self.threads == 0 { pool } else { pool.min(self.threads) };
            if threads > 1 {
                return faer::Par::rayon(threads);
            }
        }
        let _ = (flops, self.threads);
        faer::Par::Seq
    }
}
