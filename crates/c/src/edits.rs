//! Rows and variables that come and go between solves.

use std::mem::MaybeUninit;

use qp::Hessian;

use crate::error::*;
use crate::matrix::{KARUSH_ZERO, karush_matrix};
use crate::pointers::{karush_int_vector, karush_solver, karush_vector};
use crate::solver::{State, limits};

fn indices(name: &str, given: karush_int_vector) -> Result<Vec<usize>> {
    let negative = |index| Fault::new(KARUSH_ERROR_DATA, format!("{name} has the index {index}"));
    given.read(name)?.iter().map(|&index| index.try_into().map_err(|_| negative(index))).collect()
}

/// Appends the rows l <= Ax <= u. One of l and u may be empty, for no limit. Like every edit, it
/// keeps the working set, and whatever factor it leaves valid.
#[unsafe(no_mangle)]
pub extern "C" fn karush_solver_add_rows(
    solver: karush_solver,
    a: Option<&karush_matrix>,
    l: karush_vector,
    u: karush_vector,
    error: Option<&mut MaybeUninit<karush_error>>,
) -> karush_code {
    solver.call(error, |State { solver, .. }| {
        let (l, u) = (l.read("l")?, u.read("u")?);
        let count = l.len().max(u.len());
        let a = given("A", a)?.view_as("A", count, solver.problem().num_variables())?;
        let [l, u] = limits(l, u, count);
        Ok(solver.add_rows(a.to_matrix()?, &l, &u)?)
    })
}

/// Appends variables with the costs q, the columns a, and the bounds lb and ub, which may be empty.
///
/// p is their columns of P, with a row for each old variable and each new one, or else their own
/// square block. With KARUSH_ZERO they have no curvature.
#[unsafe(no_mangle)]
pub extern "C" fn karush_solver_add_variables(
    solver: karush_solver,
    q: karush_vector,
    a: Option<&karush_matrix>,
    lb: karush_vector,
    ub: karush_vector,
    p: Option<&karush_matrix>,
    error: Option<&mut MaybeUninit<karush_error>>,
) -> karush_code {
    solver.call(error, |State { solver, .. }| {
        let (q, p, problem) = (q.read("q")?, given("P", p)?, solver.problem());
        let count = q.len();
        let a = given("A", a)?.view_as("A", problem.num_rows(), count)?.to_matrix()?;
        let [lb, ub] = limits(lb.read("lb")?, ub.read("ub")?, count);
        let height = if p.rows == count as i64 { count } else { problem.num_variables() + count };
        let columns = p.view_as("P", height, count)?;
        let p = (p.format != KARUSH_ZERO).then(|| columns.to_matrix()).transpose()?;
        Ok(solver.add_variables(q, a, &lb, &ub, p.map(Hessian::new))?)
    })
}

/// Removes these rows, in any order. Later ones are renumbered.
#[unsafe(no_mangle)]
pub extern "C" fn karush_solver_remove_rows(
    solver: karush_solver,
    rows: karush_int_vector,
    error: Option<&mut MaybeUninit<karush_error>>,
) -> karush_code {
    solver.call(error, |state| Ok(state.solver.remove_rows(&indices("rows", rows)?)?))
}

/// Removes these variables, in any order, as if they were zero. Later ones are renumbered.
#[unsafe(no_mangle)]
pub extern "C" fn karush_solver_remove_variables(
    solver: karush_solver,
    variables: karush_int_vector,
    error: Option<&mut MaybeUninit<karush_error>>,
) -> karush_code {
    solver.call(error, |state| {
        Ok(state.solver.remove_variables(&indices("variables", variables)?)?)
    })
}
