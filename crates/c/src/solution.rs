//! Copies out the vectors of a solution or a certificate.

use std::mem::MaybeUninit;

use qp::{Activity, Solution, Solver};

use crate::error::*;
use crate::pointers::{karush_buffer, karush_int_buffer, karush_solver};
use crate::solver::State;

/// In an active set: neither limit holds the row or the variable.
pub const KARUSH_INACTIVE: i32 = 0;
/// In an active set: the lower limit holds it.
pub const KARUSH_AT_LOWER: i32 = 1;
/// In an active set: the upper limit holds it.
pub const KARUSH_AT_UPPER: i32 = 2;
/// In an active set: an equality, a fixed variable, or limits that cross.
pub const KARUSH_AT_BOTH: i32 = 3;

fn code_of(activity: &Activity) -> i32 {
    match activity {
        Activity::Inactive => KARUSH_INACTIVE,
        Activity::Lower => KARUSH_AT_LOWER,
        Activity::Upper => KARUSH_AT_UPPER,
        Activity::Both => KARUSH_AT_BOTH,
    }
}

pub(crate) fn activity_of(code: i32) -> Option<Activity> {
    let all = [Activity::Inactive, Activity::Lower, Activity::Upper, Activity::Both];
    all.into_iter().find(|activity| code_of(activity) == code)
}

fn last(solver: &Solver) -> Result<&Solution> {
    let message = "there has been no solve, or the last one returned an error";
    solver.solution().ok_or_else(|| Fault::new(KARUSH_ERROR_NO_SOLUTION, message))
}

/// Copies x from the last solve: the variables, or the ray if the problem is unbounded. Later
/// updates and edits change neither that solution nor its lengths.
#[unsafe(no_mangle)]
pub extern "C" fn karush_solver_primal(
    solver: karush_solver,
    x: karush_buffer,
    error: Option<&mut MaybeUninit<karush_error>>,
) -> karush_code {
    solver.call(error, |state| {
        let solution = last(&state.solver)?;
        x.room("x", solution.x.len())?.fill(solution.x.iter().copied());
        Ok(())
    })
}

/// Copies the multipliers of the rows, y, and of the bounds, z, or the certificate if the problem
/// is infeasible. Px + q + A'y + z = 0, so they are positive at an upper limit.
#[unsafe(no_mangle)]
pub extern "C" fn karush_solver_dual(
    solver: karush_solver,
    y: karush_buffer,
    z: karush_buffer,
    error: Option<&mut MaybeUninit<karush_error>>,
) -> karush_code {
    solver.call(error, |state| {
        let solution = last(&state.solver)?;
        let (y, z) = (y.room("y", solution.y.len())?, z.room("z", solution.z.len())?);
        y.fill(solution.y.iter().copied());
        z.fill(solution.z.iter().copied());
        Ok(())
    })
}

/// Says which limit holds each row and each variable, from KARUSH_INACTIVE to KARUSH_AT_BOTH.
#[unsafe(no_mangle)]
pub extern "C" fn karush_solver_active_set(
    solver: karush_solver,
    rows: karush_int_buffer,
    bounds: karush_int_buffer,
    error: Option<&mut MaybeUninit<karush_error>>,
) -> karush_code {
    solver.call(error, |state| {
        let Solution { active_rows, active_bounds, .. } = last(&state.solver)?;
        let rows = rows.room("rows", active_rows.len())?;
        bounds.room("bounds", active_bounds.len())?.fill(active_bounds.iter().map(code_of));
        rows.fill(active_rows.iter().map(code_of));
        Ok(())
    })
}

/// Finds conflicting limits of which none can be left out, and marks them as an active set does.
/// *found is 0, and the buffers are untouched, unless the problem is proved infeasible. It takes a
/// few solves, and leaves the last solution as it is.
#[unsafe(no_mangle)]
pub extern "C" fn karush_solver_irreducible_conflict(
    solver: karush_solver,
    rows: karush_int_buffer,
    bounds: karush_int_buffer,
    found: Option<&mut MaybeUninit<i32>>,
    error: Option<&mut MaybeUninit<karush_error>>,
) -> karush_code {
    solver.call(error, |State { solver, .. }| {
        let (problem, found) = (solver.problem(), given("found", found)?);
        let rows = rows.room("rows", problem.num_rows())?;
        let bounds = bounds.room("bounds", problem.num_variables())?;
        let conflict = problem.irreducible_conflict(solver.settings())?;
        found.write(conflict.is_some().into());
        if let Some(conflict) = conflict {
            rows.fill(conflict.active_rows.iter().map(code_of));
            bounds.fill(conflict.active_bounds.iter().map(code_of));
        }
        Ok(())
    })
}
