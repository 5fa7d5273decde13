//! What a solve returns.

use std::time::Duration;

use crate::api::{Attempt, Backend};
use crate::named::named;
use crate::scalar::Scalar;
use crate::tolerance::optimality;

named! {
    /// How a solve ended. The first three and the last are verdicts, which were checked on the
    /// caller's data.
    Status {
        /// The solution meets its [`Criterion`], and x is inside its bounds exactly.
        Optimal = "optimal",
        /// No x satisfies the constraints. y and z prove it: Aᵀy + z = 0, and the sum of each
        /// multiplier times its limit is negative. The active set names the limits that conflict.
        /// A lower limit above its own upper one needs no multiplier and is marked [`Activity::Both`].
        Infeasible = "infeasible",
        /// The constraints can be met, and the objective falls for ever along the ray x.
        Unbounded = "unbounded",
        /// No verdict could be proved. The solution is the best point found.
        Inaccurate = "inaccurate",
        /// The iteration cap was reached.
        IterationLimit = "iteration-limit",
        /// The time limit was reached.
        TimeLimit = "time-limit",
        /// The caller's callback stopped the solve.
        Interrupted = "interrupted",
        /// No feasible point has an objective under the [cutoff](crate::Solver::set_cutoff). x, y and z prove
        /// that by weak duality, and the objective is the lower bound that they give.
        Cutoff = "cutoff",
    }
}

/// The test that a point must pass to be called optimal.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "kebab-case"))]
#[non_exhaustive]
pub enum Criterion {
    /// The default. Each equation of the KKT conditions holds to `tolerance` times the magnitude of
    /// its own terms, and to 1e-6 (1e-3 in `f32`), but for the rounding of those terms.
    ScaleFree {
        /// 1e-9 in `f64` and 1e-4 in `f32`. Rows have at most 1e-11, and none in `f32`.
        tolerance: f64,
    },
    /// Each of the three [`Residuals`] is at most `eps_abs` plus `eps_rel` times its largest term.
    Residuals {
        /// The absolute tolerance.
        eps_abs: f64,
        /// The relative tolerance.
        eps_rel: f64,
    },
    /// LIBSVM's test: no variable violates its KKT condition by more than this, and the rows hold
    /// to the default share of their terms.
    Violation {
        /// The tolerance, as LIBSVM's `-e`.
        tolerance: f64,
    },
    /// LIBSVM's test, and a small duality gap. The gap is that of the best multipliers for the
    /// bounds, so it bounds the objective's excess over the optimum. A variable with no bound in
    /// the direction in which it would move counts only by its violation.
    DualityGap {
        /// The largest violation.
        violation: f64,
        /// The largest gap, as a share of the objective without its constant.
        gap: f64,
    },
    /// `Violation` or `DualityGap`, where P is an [`Operator`](crate::Operator). A product with it
    /// can cost as much as the solve, so the verifier takes the gradient from the back end's audit,
    /// with a bound on each entry's error.
    Audited {
        /// The largest violation.
        violation: f64,
        /// The largest gap, if one was asked for.
        gap: Option<f64>,
    },
}

/// How far a point is from the KKT conditions, in the problem's own units.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Residuals<T = f64> {
    /// The largest violation of a row or a bound.
    pub primal: T,
    /// The largest entry of Px + q + Aᵀy + z in magnitude.
    pub dual: T,
    /// The distance between the primal and dual objectives.
    pub gap: T,
}

/// How far the limits in a proof of infeasibility are from being met.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Conflict<T = f64> {
    /// Those limits must move by at least this much in all, in the problem's own units. If two totals
    /// disagree, it is their difference.
    pub size: T,
    /// The same as a share of the limits themselves, from 0 to 1. One near the precision of the data is a rounding
    /// error in them.
    pub share: T,
}

/// Which limit of a row or a variable holds it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "kebab-case"))]
pub enum Activity {
    /// Neither.
    #[default]
    Inactive,
    /// The lower limit.
    Lower,
    /// The upper limit.
    Upper,
    /// Both: an equality, a fixed variable, or limits that cross.
    Both,
}

/// The outcome of a solve. Multipliers satisfy Px + q + Aᵀy + z = 0, and are positive at an upper
/// limit and negative at a lower one.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Solution<T = f64> {
    /// How the solve ended, which says what the vectors below hold.
    pub status: Status,
    /// The variables, or the ray if the problem is unbounded.
    pub x: Vec<T>,
    /// The multipliers of the rows, or part of the certificate if the problem is infeasible.
    pub y: Vec<T>,
    /// The multipliers of the bounds, or part of the certificate if the problem is infeasible.
    pub z: Vec<T>,
    /// Vᵀx if P = D + VVᵀ, Cx − d in least squares, and otherwise empty. It is a solved variable,
    /// and on badly scaled data far more accurate than the same product computed from x. An operator
    /// has one only if its [factor](crate::Operator::factor) went to a method that solves for w.
    pub w: Vec<T>,
    /// The objective at x: +∞ if the problem is infeasible and −∞ if it is unbounded. At a cutoff
    /// it is the lower bound.
    pub objective: T,
    /// The residuals of the point. For a certificate, `dual` is the error of an infeasibility
    /// proof and `primal` the error of a ray.
    pub residuals: Residuals<T>,
    /// The largest residual over one plus its scale, which is ‖Ax‖ for `primal`, the larger of ‖Px‖
    /// and ‖q‖ for `dual`, and the objective's terms for `gap`. It says how good a point without a
    /// verdict is, and is zero for a certificate.
    pub accuracy: T,
    /// How large the conflict is, if the problem is infeasible.
    pub conflict: Option<Conflict<T>>,
    /// The limit that holds each row.
    pub active_rows: Vec<Activity>,
    /// The bound that holds each variable.
    pub active_bounds: Vec<Activity>,
    /// The test that was applied.
    pub criterion: Criterion,
    /// Whether P was shown to be convex. If not, optimal means a KKT point.
    pub convexity_checked: bool,
    /// The back end that gave this answer; never [`Backend::Auto`].
    pub backend: Backend,
    /// The iterations of all the back ends that ran.
    pub iterations: usize,
    /// The time of the whole solve, set-up and checking included.
    pub time: Duration,
    /// Each method that ran, in order.
    pub attempts: Vec<Attempt>,
}

/// No verdict and no vectors, with the default criterion. Filled in with another solver's answer, it
/// can be given to [`Problem::verify`](crate::Problem::verify).
impl<T: Scalar> Default for Solution<T> {
    fn default() -> Self {
        Self {
            status: Status::Inaccurate,
            x: Vec::new(),
            y: Vec::new(),
            z: Vec::new(),
            w: Vec::new(),
            objective: T::nan(),
            residuals: Residuals::default(),
            accuracy: T::infinity(),
            conflict: None,
            active_rows: Vec::new(),
            active_bounds: Vec::new(),
            criterion: Criterion::ScaleFree { tolerance: optimality::<T>().as_f64() },
            convexity_checked: false,
            backend: Backend::InteriorPoint,
            iterations: 0,
            time: Duration::ZERO,
            attempts: Vec::new(),
        }
    }
}
