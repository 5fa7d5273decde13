//! New data in the same shape, and warm starts.

use std::mem::MaybeUninit;

use crate::error::*;
use crate::matrix::karush_matrix;
use crate::pointers::{karush_int_vector, karush_solver, karush_vector};
use crate::solution::activity_of;
use crate::solver::State;

/// Replaces q.
#[unsafe(no_mangle)]
pub extern "C" fn karush_solver_set_linear_cost(
    solver: karush_solver,
    q: karush_vector,
    error: Option<&mut MaybeUninit<karush_error>>,
) -> karush_code {
    solver.call(error, |state| Ok(state.solver.set_linear_cost(q.read("q")?)?))
}

/// Replaces lb and ub, which are both given in full. Any entry may turn finite or infinite.
#[unsafe(no_mangle)]
pub extern "C" fn karush_solver_set_bounds(
    solver: karush_solver,
    lb: karush_vector,
    ub: karush_vector,
    error: Option<&mut MaybeUninit<karush_error>>,
) -> karush_code {
    solver.call(error, |state| Ok(state.solver.set_bounds(lb.read("lb")?, ub.read("ub")?)?))
}

/// Replaces l and u, which are both given in full. Infinite limits switch a row off.
#[unsafe(no_mangle)]
pub extern "C" fn karush_solver_set_row_limits(
    solver: karush_solver,
    l: karush_vector,
    u: karush_vector,
    error: Option<&mut MaybeUninit<karush_error>>,
) -> karush_code {
    solver.call(error, |state| Ok(state.solver.set_row_limits(l.read("l")?, u.read("u")?)?))
}

/// Replaces P, in any format. If the old P was dense, or its pattern holds the new entries, that
/// pattern stays and nothing is allocated.
#[unsafe(no_mangle)]
pub extern "C" fn karush_solver_set_hessian(
    solver: karush_solver,
    p: Option<&karush_matrix>,
    error: Option<&mut MaybeUninit<karush_error>>,
) -> karush_code {
    solver.call(error, |State { solver, values, .. }| {
        let n = solver.problem().num_variables();
        let p = given("P", p)?.view_as("P", n, n)?;
        match solver.problem().hessian().as_matrix() {
            Some(stored) if p.scatter(stored, values) => Ok(solver.set_hessian_values(values)?),
            _ => Ok(solver.set_hessian(p.to_matrix()?)?),
        }
    })
}

/// Replaces A, in any format. If the old A was dense, or its pattern holds the new entries, that
/// pattern stays and nothing is allocated.
#[unsafe(no_mangle)]
pub extern "C" fn karush_solver_set_rows(
    solver: karush_solver,
    a: Option<&karush_matrix>,
    error: Option<&mut MaybeUninit<karush_error>>,
) -> karush_code {
    solver.call(error, |State { solver, values, .. }| {
        let stored = solver.problem().rows();
        let a = given("A", a)?.view_as("A", stored.nrows(), stored.ncols())?;
        match a.scatter(stored, values) {
            true => Ok(solver.set_row_values(values)?),
            false => Ok(solver.set_rows(a.to_matrix()?)?),
        }
    })
}

/// Starts the next solve from x, which need not be feasible. A poor start costs time, never
/// correctness.
#[unsafe(no_mangle)]
pub extern "C" fn karush_solver_start_from_point(
    solver: karush_solver,
    x: karush_vector,
    error: Option<&mut MaybeUninit<karush_error>>,
) -> karush_code {
    solver.call(error, |state| Ok(state.solver.start_from_point(x.read("x")?)?))
}

/// Starts the next solve from x and the multipliers y and z. A limit is taken as active where its
/// multiplier is not zero.
#[unsafe(no_mangle)]
pub extern "C" fn karush_solver_start_from_primal_dual(
    solver: karush_solver,
    x: karush_vector,
    y: karush_vector,
    z: karush_vector,
    error: Option<&mut MaybeUninit<karush_error>>,
) -> karush_code {
    solver.call(error, |state| {
        Ok(state.solver.start_from_primal_dual(x.read("x")?, y.read("y")?, z.read("z")?)?)
    })
}

/// Starts the next solve from a guess at the active set, as karush_solver_active_set writes it.
#[unsafe(no_mangle)]
pub extern "C" fn karush_solver_start_from_active_set(
    solver: karush_solver,
    rows: karush_int_vector,
    bounds: karush_int_vector,
    error: Option<&mut MaybeUninit<karush_error>>,
) -> karush_code {
    solver.call(error, |State { solver, activities, .. }| {
        let (rows, bounds) = (rows.read("rows")?, bounds.read("bounds")?);
        activities.clear();
        for (name, codes) in [("rows", rows), ("bounds", bounds)] {
            for (k, &code) in codes.iter().enumerate() {
                activities.push(activity_of(code).ok_or_else(|| {
                    Fault::new(KARUSH_ERROR_DATA, format!("{name}[{k}] is {code}, not an activity"))
                })?);
            }
        }
        let (rows, bounds) = activities.split_at(rows.len());
        Ok(solver.start_from_active_set(rows, bounds)?)
    })
}

/// Starts the next solve without a guess.
#[unsafe(no_mangle)]
pub extern "C" fn karush_solver_start_cold(
    solver: karush_solver,
    error: Option<&mut MaybeUninit<karush_error>>,
) -> karush_code {
    solver.call(error, |state| {
        state.solver.start_cold();
        Ok(())
    })
}
