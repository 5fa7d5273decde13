//! Reads the history of the residuals for signs of an optimum, a stall or divergence.
//!
//! The signs only say what is worth trying. Verdicts are the verifier's.

use super::iterate::Measures;
use crate::api::Criterion;
use crate::backend::scaling::Magnitudes;
use crate::linalg::largest;
use crate::scalar::Scalar;
use crate::tolerance::{by_precision, noise, optimality};

/// An iteration is idle unless a residual that matters falls below this share of its best value.
const PROGRESS: f64 = 0.7;
/// Residuals under this share of the worst one do not matter.
const MINOR: f64 = 1e-3;
/// Idle iterations in a row after which the method tries to finish, is stuck, and has stalled.
const IDLE_TO_FINISH: usize = 5;
const IDLE_TO_STICK: usize = 10;
const IDLE_TO_STALL: usize = 25;
/// Those after which it has stalled if the gap is at the level of rounding. The driver's correction follows.
const IDLE_AT_PRECISION: usize = 3;
/// A finish that failed is tried again once the error has fallen by this factor.
const FINISH_AGAIN: f64 = 0.03;
/// Under this error, an active set that two steps agree on is likely to be the optimal one.
const SETTLED: f64 = 1e-2;
/// This many steps in a row, each shorter than this, call for a restart.
const SHORT_STEPS: (usize, f64) = (4, 0.15);
/// Below this relative gap, short steps are not caused by the start.
const LEAST_RESTART_GAP: f64 = 1e-4;
const MAX_RESTARTS: usize = 2;
/// The error of a sound iteration never rises by this factor.
const BREAKDOWN: f64 = 1e4;

/// Under this relative error, an iterate that makes no progress may well have the right active set.
fn near<T: Scalar>() -> T {
    by_precision(1e-5, 1e-2)
}

/// Variables diverge once they have grown by this factor while a residual remains.
fn divergent_growth<T: Scalar>() -> T {
    by_precision(1e7, 1e3)
}

pub(super) struct Signs {
    pub within_tolerance: bool,
    pub worth_finishing: bool,
    pub multipliers_diverge: bool,
    pub variables_diverge: bool,
    /// Progress is poor enough to justify an auxiliary problem.
    pub stuck: bool,
    pub stalled: bool,
    /// The iterate is the best so far.
    pub is_best: bool,
}

#[derive(Default)]
pub(super) struct Convergence<T> {
    /// The caller's absolute and relative tolerances, if there are any.
    tolerances: Option<(T, T)>,
    data: Magnitudes<T>,
    first_extent: Option<Magnitudes<T>>,
    /// The errors at which to finish: in any case, and if the active set seems to have settled.
    finish_at: T,
    settled_at: T,
    best: [T; 3],
    least_error: T,
    least_merit: T,
    idle: usize,
    /// The iterations since the primal residual last fell, whether or not it mattered.
    primal_idle: usize,
    far_out: usize,
    short_steps: usize,
    restarts: usize,
}

impl<T: Scalar> Convergence<T> {
    pub fn new(criterion: Criterion, data: Magnitudes<T>) -> Self {
        let tolerances = match criterion {
            Criterion::Residuals { eps_abs, eps_rel } => Some((T::of(eps_abs), T::of(eps_rel))),
            _ => None,
        };
        // The active set is usually clear at √ε. The caller's own tolerance asks for none, so there the
        // finish is kept for the digits that the iteration cannot reach.
        let finish_at =
            if tolerances.is_some() { by_precision(1e-13, 1e-5) } else { by_precision(1e-8, 1e-4) };
        Self {
            tolerances,
            data,
            first_extent: None,
            finish_at,
            settled_at: if tolerances.is_some() { finish_at } else { T::of(SETTLED) },
            best: [T::infinity(); 3],
            least_error: T::infinity(),
            least_merit: T::infinity(),
            idle: 0,
            primal_idle: 0,
            far_out: 0,
            short_steps: 0,
            restarts: 0,
        }
    }

    pub fn read(&mut self, now: &Measures<T>, has_settled: bool) -> Signs {
        let (relative, unscaled) = (now.relative.as_array(), now.unscaled.as_array());
        let error = largest(relative);
        self.count_idle(now, error);
        // Errors are measured against the first iterate's size, or a diverging one would look best.
        let first = *self.first_extent.get_or_insert(now.extent);
        let [primal, dual, gap] = now.scaled.as_array();
        let merit = largest([primal * first.dual, dual * first.primal, gap]);
        let is_best = merit < self.least_merit;
        self.least_merit = self.least_merit.min(merit);
        self.least_error = self.least_error.min(error);
        // A large rise of an error that was small is a numerical breakdown, which later steps do not repair.
        let broke_down = self.least_error < near()
            && error > T::of(BREAKDOWN) * self.least_error.max(T::epsilon().sqrt());
        let stalled = !error.is_finite()
            || broke_down
            || self.idle >= if now.at_precision { IDLE_AT_PRECISION } else { IDLE_TO_STALL };

        let is_idle_nearby = self.idle % (IDLE_TO_FINISH + 1) == IDLE_TO_FINISH && error < near();
        let finish_at = if has_settled { self.settled_at } else { self.finish_at };
        let worth_finishing = error <= finish_at || is_idle_nearby || stalled;
        if worth_finishing {
            self.finish_at = self.finish_at.min(error * T::of(FINISH_AGAIN));
            self.settled_at = self.settled_at.min(error * T::of(FINISH_AGAIN));
        }

        // With no solution to converge to, one residual stays while the other side's variables
        // grow by its size over the proximal weight at each step.
        let (small, growth) = (optimality::<T>(), divergent_growth::<T>());
        let infeasible = now.scaled.primal > small * self.data.primal.min(now.extent.primal);
        let sloping = now.scaled.dual > small * self.data.dual;
        let far_multipliers = infeasible && now.extent.dual > growth * first.dual;
        let far_variables =
            sloping && now.extent.primal > growth * first.primal.max(self.data.primal);
        self.far_out += usize::from(far_multipliers || far_variables);
        let (idling, lost) = (stalled || self.idle >= IDLE_TO_STICK, stalled && !now.at_precision);
        // The gap as measured here cannot fall below the rounding of the objective.
        let rounding = [T::zero(), T::zero(), noise::<T>() * now.objective.abs()];
        Signs {
            within_tolerance: match self.tolerances {
                Some((abs, rel)) => {
                    (0..3).all(|i| unscaled[i] <= abs + rounding[i] || relative[i] <= rel)
                }
                // The default test is componentwise, and so stricter than these norms. It asks for
                // working accuracy, so the finish goes first.
                None => !worth_finishing && error < T::of(0.01) * small,
            },
            worth_finishing,
            multipliers_diverge: far_multipliers
                || (infeasible && idling && self.primal_idle >= IDLE_TO_FINISH)
                || lost,
            variables_diverge: far_variables || (sloping && idling) || lost,
            stuck: !stalled
                && self.least_error >= near()
                && (idling || self.far_out >= IDLE_TO_FINISH),
            stalled,
            is_best,
        }
    }

    fn count_idle(&mut self, now: &Measures<T>, error: T) {
        let floor = (T::of(MINOR) * error).max(T::of(0.01) * T::epsilon());
        self.idle += 1;
        self.primal_idle = if now.scaled.primal < T::of(PROGRESS) * self.best[0] {
            0
        } else {
            self.primal_idle + 1
        };
        for ((best, found), relative) in
            self.best.iter_mut().zip(now.scaled.as_array()).zip(now.relative.as_array())
        {
            if found < T::of(PROGRESS) * *best {
                *best = found;
                self.idle = if relative > floor { 0 } else { self.idle };
            }
        }
    }

    /// Whether steps have long been short while the gap is large, as after a start that was far too small.
    pub fn needs_restart(&mut self, [primal, dual]: [T; 2], now: &Measures<T>) -> bool {
        let short =
            primal.min(dual) < T::of(SHORT_STEPS.1) && now.relative.gap > T::of(LEAST_RESTART_GAP);
        self.short_steps = if short { self.short_steps + 1 } else { 0 };
        let restarts = self.short_steps >= SHORT_STEPS.0 && self.restarts < MAX_RESTARTS;
        if restarts {
            (self.short_steps, self.idle, self.best) = (0, 0, [T::infinity(); 3]);
            self.restarts += 1;
        }
        restarts
    }
}
