//! Makes, locks and frees solvers.

use std::mem::MaybeUninit;
use std::sync::{Mutex, TryLockError};

use qp::{Activity, Problem, Settings, Solver};

use crate::error::*;
use crate::matrix::karush_matrix;
use crate::pointers::{karush_solver, karush_vector};

/// Minimise 1/2 x'Px + q'x + c subject to l <= Ax <= u and lb <= x <= ub.
///
/// Start from zeros, and set the parts that the problem has. A limit of magnitude 1e20 or more is
/// infinite, as is every entry of a vector of limits that is left empty.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct karush_problem<'a> {
    /// P, which is n by n and positive semidefinite. KARUSH_ZERO makes a linear program.
    pub p: karush_matrix<'a>,
    /// q, whose length is the number of variables, n.
    pub q: karush_vector<'a>,
    /// The objective's constant.
    pub c: f64,
    /// A, which is m by n.
    pub a: karush_matrix<'a>,
    /// The rows' lower limits. The longer of l and u gives the number of rows, m.
    pub l: karush_vector<'a>,
    /// The rows' upper limits. A row whose limits are equal is an equality.
    pub u: karush_vector<'a>,
    /// The variables' lower bounds.
    pub lb: karush_vector<'a>,
    /// The variables' upper bounds.
    pub ub: karush_vector<'a>,
}

/// What a karush_solver points to.
pub struct karush_solver_state(Mutex<State>);

pub(crate) struct State {
    pub(crate) solver: Solver,
    /// Room to convert a matrix's values or an active set, so that an update does not allocate.
    pub(crate) values: Vec<f64>,
    pub(crate) activities: Vec<Activity>,
}

impl karush_solver {
    /// The lock makes an error of a second thread, a callback that re-enters, and use after a panic.
    pub(crate) fn with<T>(self, work: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        match self.state()?.0.try_lock() {
            Ok(mut state) => work(&mut state),
            Err(TryLockError::WouldBlock) => {
                Err(Fault::new(KARUSH_ERROR_BUSY, "the solver is in the middle of another call"))
            }
            Err(TryLockError::Poisoned(_)) => {
                let message = "the solver had an internal error, and can only be freed";
                Err(Fault::new(KARUSH_ERROR_INTERNAL, message))
            }
        }
    }

    /// The body of an exported function that works on a solver.
    pub(crate) fn call(
        self,
        error: Option<&mut MaybeUninit<karush_error>>,
        work: impl FnOnce(&mut State) -> Result,
    ) -> karush_code {
        guard(error, || self.with(work))
    }
}

/// Lower and upper limits, where an empty vector stands for `count` infinite ones.
pub(crate) fn limits(lower: &[f64], upper: &[f64], count: usize) -> [Vec<f64>; 2] {
    [(lower, f64::NEG_INFINITY), (upper, f64::INFINITY)]
        .map(|(given, absent)| if given.is_empty() { vec![absent; count] } else { given.to_vec() })
}

impl karush_problem<'_> {
    fn build(&self) -> Result<Problem> {
        let (q, l, u) = (self.q.read("q")?, self.l.read("l")?, self.u.read("u")?);
        let (n, m) = (q.len(), l.len().max(u.len()));
        let [l, u] = limits(l, u, m);
        let [lb, ub] = limits(self.lb.read("lb")?, self.ub.read("ub")?, n);
        let p = self.p.view_as("P", n, n)?.to_matrix()?;
        let a = self.a.view_as("A", m, n)?.to_matrix()?;
        Ok(Problem::builder(p, q).constant(self.c).rows(a, &l, &u).bounds(&lb, &ub).build()?)
    }
}

/// Checks and copies a problem, and makes a solver with the default settings. On an error, *solver
/// is null. The first solve does the work of setting up, and checks that P is convex.
#[unsafe(no_mangle)]
pub extern "C" fn karush_solver_new(
    problem: Option<&karush_problem>,
    solver: Option<&mut MaybeUninit<karush_solver>>,
    error: Option<&mut MaybeUninit<karush_error>>,
) -> karush_code {
    let make = || {
        let problem = given("the problem", problem)?.build()?;
        let in_p = problem.hessian().as_matrix().map_or(0, |p| p.values().len());
        let values = Vec::with_capacity(in_p.max(problem.rows().values().len()));
        let activities = Vec::with_capacity(problem.num_variables() + problem.num_rows());
        let solver = Solver::new(problem, Settings::default())?;
        Ok(karush_solver_state(Mutex::new(State { solver, values, activities })))
    };
    guard(error, || karush_solver::create(solver, make))
}

/// Frees a solver, which no thread may use afterwards. Null is allowed. From the solver's own
/// callback, it frees nothing and returns KARUSH_ERROR_BUSY.
#[unsafe(no_mangle)]
#[allow(clippy::missing_safety_doc)]
pub unsafe extern "C" fn karush_solver_free(solver: karush_solver) -> karush_code {
    let is_busy =
        |state: &karush_solver_state| matches!(state.0.try_lock(), Err(TryLockError::WouldBlock));
    guard(None, || {
        if solver.state().is_ok_and(is_busy) {
            return Err(Fault::new(KARUSH_ERROR_BUSY, ""));
        }
        // SAFETY: no call holds the lock, and the caller promises that none will follow.
        unsafe { solver.destroy() };
        Ok(())
    })
}

/// Gives the numbers of variables and of rows, after all edits so far.
#[unsafe(no_mangle)]
pub extern "C" fn karush_solver_size(
    solver: karush_solver,
    variables: Option<&mut MaybeUninit<i64>>,
    rows: Option<&mut MaybeUninit<i64>>,
    error: Option<&mut MaybeUninit<karush_error>>,
) -> karush_code {
    solver.call(error, |State { solver, .. }| {
        let (variables, rows) = (given("variables", variables)?, given("rows", rows)?);
        variables.write(solver.problem().num_variables() as i64);
        rows.write(solver.problem().num_rows() as i64);
        Ok(())
    })
}
