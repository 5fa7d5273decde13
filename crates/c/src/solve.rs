//! Runs a solve, and says how it goes and how it ended.

use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;
use std::ops::ControlFlow;

use qp::{Backend, Progress, Purpose, Solution, Status};

use crate::error::*;
use crate::pointers::{karush_solver, place_at};

/// How a solve ended, from KARUSH_OPTIMAL to KARUSH_CUTOFF. It is positive, so it never equals a
/// karush_code. The first three and the last were checked on the caller's own data. With the
/// others, x is the best point found.
pub type karush_status = i32;

/// x, y and z meet the KKT conditions, and x is inside its bounds exactly.
pub const KARUSH_OPTIMAL: karush_status = 1;
/// No x meets the constraints. y and z prove it: A'y + z = 0, and the sum of each multiplier times
/// its limit is negative. The active set names the limits that conflict. A lower limit above its
/// own upper one needs no multiplier, and is marked KARUSH_AT_BOTH.
pub const KARUSH_INFEASIBLE: karush_status = 2;
/// The constraints can be met, and the objective falls for ever along the ray x.
pub const KARUSH_UNBOUNDED: karush_status = 3;
/// No verdict could be proved.
pub const KARUSH_INACCURATE: karush_status = 4;
/// The iteration cap was reached.
pub const KARUSH_ITERATION_LIMIT: karush_status = 5;
/// The time limit was reached.
pub const KARUSH_TIME_LIMIT: karush_status = 6;
/// The callback stopped the solve.
pub const KARUSH_INTERRUPTED: karush_status = 7;
/// No feasible point has an objective under the cutoff. The objective is a lower bound.
pub const KARUSH_CUTOFF: karush_status = 8;

/// The outcome of a solve, but for its vectors.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct karush_info {
    /// How the solve ended, which says what its vectors hold.
    pub status: karush_status,
    /// 1 if P was shown to be convex. If it is 0, optimal means a KKT point.
    pub convexity_checked: i32,
    /// The length of x and z.
    pub variables: i64,
    /// The length of y.
    pub rows: i64,
    /// The iterations of all the back ends that ran.
    pub iterations: i64,
    /// The objective at x: infinity if the problem is infeasible, and minus infinity if unbounded.
    pub objective: f64,
    /// The largest violation of a row or a bound, or the error of a ray.
    pub primal_residual: f64,
    /// The largest magnitude in Px + q + A'y + z, or the error of a proof of infeasibility.
    pub dual_residual: f64,
    /// The distance between the primal and dual objectives.
    pub gap: f64,
    /// The largest relative residual, which says how good a point without a verdict is.
    pub accuracy: f64,
    /// If the problem is infeasible, how far the conflicting limits must move in all. Otherwise 0.
    pub conflict: f64,
    /// The time of the solve, set-up and checking included.
    pub seconds: f64,
    /// The name of the back end that gave the answer. The string is static.
    pub backend: *const c_char,
}

/// The state of a solve, as a callback sees it. A value that is not known is NaN.
#[repr(C)]
pub struct karush_progress {
    /// The iterations so far.
    pub iteration: i64,
    /// The objective at the current point, which need not be feasible.
    pub objective: f64,
    /// The back end's estimate of the primal residual.
    pub primal_residual: f64,
    /// Its estimate of the dual residual.
    pub dual_residual: f64,
    /// Its estimate of the duality gap.
    pub gap: f64,
    /// The time since the solve began.
    pub seconds: f64,
    /// The name of the back end that is running. The string is static.
    pub backend: *const c_char,
    /// 1 if no iteration has ended since the last call. Such calls come every 50 ms.
    pub is_repeat: i32,
    /// 1 if the figures belong to an auxiliary problem, such as the search for a certificate.
    pub is_auxiliary: i32,
}

/// Called after each iteration, on the thread that called the solve. Return 0 to go on, and
/// anything else to end the solve as KARUSH_INTERRUPTED.
///
/// It may use other solvers, but a call on its own returns KARUSH_ERROR_BUSY. It must return: no
/// longjmp and no exception. karush.hpp catches an exception, and rethrows it after the solve.
pub type karush_callback =
    Option<unsafe extern "C-unwind" fn(progress: &karush_progress, context: *mut c_void) -> i32>;

/// cbindgen:ignore
const STATUSES: [(Status, karush_status, &CStr); 8] = [
    (Status::Optimal, KARUSH_OPTIMAL, c"optimal"),
    (Status::Infeasible, KARUSH_INFEASIBLE, c"infeasible"),
    (Status::Unbounded, KARUSH_UNBOUNDED, c"unbounded"),
    (Status::Inaccurate, KARUSH_INACCURATE, c"inaccurate"),
    (Status::IterationLimit, KARUSH_ITERATION_LIMIT, c"iteration-limit"),
    (Status::TimeLimit, KARUSH_TIME_LIMIT, c"time-limit"),
    (Status::Interrupted, KARUSH_INTERRUPTED, c"interrupted"),
    (Status::Cutoff, KARUSH_CUTOFF, c"cutoff"),
];

fn backend_name(backend: Backend) -> *const c_char {
    let name = match backend {
        Backend::InteriorPoint => c"interior-point",
        Backend::ActiveSet => c"active-set",
        Backend::Decomposition => c"decomposition",
        Backend::ConjugateGradient => c"conjugate-gradient",
        Backend::Coordinate => c"coordinate",
        _ => c"auto",
    };
    name.as_ptr()
}

impl karush_info {
    fn of(solution: &Solution) -> Self {
        let status = STATUSES.iter().find(|row| row.0 == solution.status);
        Self {
            status: status.map_or(KARUSH_INACCURATE, |row| row.1),
            convexity_checked: solution.convexity_checked.into(),
            variables: solution.x.len() as i64,
            rows: solution.y.len() as i64,
            iterations: solution.iterations as i64,
            objective: solution.objective,
            primal_residual: solution.residuals.primal,
            dual_residual: solution.residuals.dual,
            gap: solution.residuals.gap,
            accuracy: solution.accuracy,
            conflict: solution.conflict.map_or(0.0, |conflict| conflict.size),
            seconds: solution.time.as_secs_f64(),
            backend: backend_name(solution.backend),
        }
    }
}

impl karush_progress {
    fn of(progress: &Progress) -> Self {
        Self {
            iteration: progress.iteration as i64,
            objective: progress.objective,
            primal_residual: progress.residuals.primal,
            dual_residual: progress.residuals.dual,
            gap: progress.residuals.gap,
            seconds: progress.elapsed.as_secs_f64(),
            backend: backend_name(progress.backend),
            is_repeat: progress.is_repeat.into(),
            is_auxiliary: (progress.purpose != Purpose::Solve).into(),
        }
    }
}

/// Solves the problem as it now stands, starting from the last solution. An infeasible problem or a
/// limit is no error: the call returns KARUSH_OK, and info->status tells.
#[unsafe(no_mangle)]
pub extern "C" fn karush_solver_solve(
    solver: karush_solver,
    info: Option<&mut MaybeUninit<karush_info>>,
    error: Option<&mut MaybeUninit<karush_error>>,
) -> karush_code {
    solver.call(error, |state| {
        given("info", info)?.write(karush_info::of(state.solver.solve()?));
        Ok(())
    })
}

/// The same with a callback, which is passed `context`. The context may be null.
#[unsafe(no_mangle)]
#[allow(clippy::missing_safety_doc)]
pub unsafe extern "C" fn karush_solver_solve_with(
    solver: karush_solver,
    callback: karush_callback,
    context: *mut c_void,
    info: *mut karush_info,
    error: *mut karush_error,
) -> karush_code {
    let outcome = catch(|| {
        let callback = given("the callback", callback)?;
        given("info", (!info.is_null()).then_some(()))?;
        let ask = |progress: &Progress| {
            // SAFETY: the caller promises that the callback takes this context.
            let answer = unsafe { callback(&karush_progress::of(progress), context) };
            if answer == 0 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        solver.with(|state| Ok(karush_info::of(state.solver.solve_with(ask)?)))
    });
    // SAFETY: both may be written, by the header's contract. The callback may have used them for
    // calls of its own, which is why they become references only now.
    let (info, error) = unsafe { (place_at(info), place_at(error)) };
    guard(error, || {
        given("info", info)?.write(outcome?);
        Ok(())
    })
}

/// The name of a status, such as "iteration-limit", or "unknown". The string is static.
#[unsafe(no_mangle)]
pub extern "C" fn karush_status_name(status: karush_status) -> *const c_char {
    STATUSES.iter().find(|row| row.1 == status).map_or(c"unknown", |row| row.2).as_ptr()
}
