"""Karush as a solver for cvxpy: `problem.solve(solver=Karush())`. It needs the `cvxpy` extra."""

from typing import Any, NamedTuple, Unpack

import cvxpy.settings as keys
import numpy as np
from cvxpy.error import SolverError
from cvxpy.reductions.solution import Solution as CvxpySolution
from cvxpy.reductions.solution import failure_solution
from cvxpy.reductions.solvers import defines, utilities
from cvxpy.reductions.solvers.qp_solvers.qp_solver import QpSolver
from scipy import sparse

from ._arrays import Floats, MatrixLike
from ._problem import Problem, ProblemSolver
from ._solution import Settings, Solution

__all__ = ["Karush", "register"]

# The relative accuracy from which other solvers call a point nearly optimal.
_USABLE = 1e-6

# The relative error of a printed entry of P, as in the library's test of convexity.
_PRINTING = 1e-4

_STATUSES = {
    "optimal": keys.OPTIMAL,
    "infeasible": keys.INFEASIBLE,
    "unbounded": keys.UNBOUNDED,
    "inaccurate": keys.SOLVER_ERROR,
    "iteration-limit": keys.USER_LIMIT,
    "time-limit": keys.USER_LIMIT,
    "interrupted": keys.USER_LIMIT,
}


def register() -> None:
    """Makes `solver="KARUSH"` work, and lists it last among cvxpy's installed solvers."""
    solver = Karush()
    defines.SOLVER_MAP_QP[solver.name()] = solver
    # Other libraries have imported these lists, so they are changed in place.
    for names in (defines.QP_SOLVERS, defines.INSTALLED_SOLVERS):
        if solver.name() not in names:
            names.append(solver.name())


class Karush(QpSolver):
    """Solves cvxpy's linear and quadratic programs. Settings given to `solve` override these.

    A solve starts from the last one, or from the variables' values if those have changed since.
    `warm_start=False` starts afresh.
    """

    BOUNDED_VARIABLES = True

    def __init__(self, **settings: Unpack[Settings]) -> None:
        super().__init__()
        self.settings = settings

    # cvxpy keeps a compiled problem, and with it the warm solver, while the solver stays equal.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, Karush) and self.settings == other.settings

    def __hash__(self) -> int:
        return hash(self.name())

    def name(self) -> str:
        return "KARUSH"

    def import_solver(self) -> None:
        """The solver is part of this package, so there is nothing to import."""

    def cite(self, data: Any) -> str:
        return "@misc{karush, title = {Karush: a QP solver that checks every verdict}}"

    def solve_via_data(
        self,
        data: dict[str, Any],
        warm_start: bool,
        verbose: bool,
        solver_opts: dict[str, Any],
        solver_cache: dict[str, Any] | None = None,
    ) -> Solution:
        given: Any = self.settings | solver_opts | ({"verbose": True} if verbose else {})
        # These are cvxpy's own options, which it passes on with the solver's.
        for name in ("use_quad_obj", "canon_backend", "ignore_dpp"):
            given.pop(name, None)
        cache = {} if solver_cache is None else solver_cache
        form, last = _Form(data), cache.pop(self.name(), None)
        if not (warm_start and last and last.form.A.shape == form.A.shape):
            last = None
        start = (
            _start(data[keys.PARAM_PROB], form, last.x if last else None) if warm_start else None
        )
        try:
            solver, solution = form.solve(last, start, given)
        except ValueError as error:
            raise SolverError(f"Karush: {error}") from error
        cache[self.name()] = _Last(form, solver, solution.x)
        return solution

    def invert(self, solution: Solution, inverse_data: Any) -> Any:
        multipliers = (solution.certificate or solution).y
        status, duals = _STATUSES[solution.status], {}
        if solution.status == "inaccurate" and solution.accuracy <= _USABLE:
            status = keys.OPTIMAL_INACCURATE
        statistics = {
            keys.SOLVE_TIME: solution.seconds,
            keys.NUM_ITERS: solution.iterations,
            keys.EXTRA_STATS: solution,
        }
        if multipliers is not None:
            constraints = inverse_data[self.EQ_CONSTR] + inverse_data[self.NEQ_CONSTR]
            duals = utilities.get_dual_values(
                multipliers, utilities.extract_dual_value, constraints
            )
        if status not in keys.SOLUTION_PRESENT:
            return failure_solution(status, statistics, duals)
        objective = solution.objective + inverse_data[keys.OFFSET]
        return CvxpySolution(status, objective, {self.VAR_ID: solution.x}, duals, statistics)


class _Last(NamedTuple):
    """What one solve leaves for the next."""

    form: "_Form"
    solver: ProblemSolver
    x: Floats | None


def _start(problem: Any, form: "_Form", last: Floats | None) -> Floats | None:
    """The variables' values, unless they add nothing to the last solution, with its multipliers."""
    x = np.full(problem.x.size, np.nan)
    for variable in problem.variables:
        if variable.value is not None:
            first = problem.var_id_to_col[variable.id]
            x[first : first + variable.size] = np.ravel(variable.value, order="F")
    known = np.isfinite(x)
    if not known.any() or (last is not None and np.array_equal(x[known], last[known])):
        return None
    # A row such as x ≥ 0 is taken as active only if its value is exactly zero.
    x[~known | (abs(x) <= np.finfo(float).eps * abs(x[known]).max())] = 0

    # The variables that cvxpy adds have no values. Each takes the one nearest to zero that is
    # allowed by the rows in which it is the only unknown, such as t = Cx − d or t ≥ ±x.
    unknown = form.A[:, ~known].tocoo()
    stored = unknown.data != 0
    alone = stored & (np.bincount(unknown.row, stored)[unknown.row] == 1)
    rows, columns = unknown.row[alone], unknown.col[alone]
    ends = (np.array([form.l, form.u]) - form.A @ x)[:, rows] / unknown.data[alone]
    values = x[~known]
    np.maximum.at(values, columns, ends.min(axis=0))
    np.minimum.at(values, columns, ends.max(axis=0))
    x[~known] = values
    return x if np.isfinite(x).all() else None


class _Form:
    """cvxpy's data, Ax = b and Fx ≤ g, as a problem with two-sided rows."""

    def __init__(self, data: dict[str, Any]) -> None:
        self.P, self.q, self.is_rounded = data[keys.P], data[keys.Q], False
        self.A = sparse.vstack([data[keys.A], data[keys.F]], format="csr")
        self.l = np.concatenate([data[keys.B], np.full(len(data[keys.G]), -np.inf)])
        self.u = np.concatenate([data[keys.B], data[keys.G]])
        lb, ub = data.get(keys.LOWER_BOUNDS), data.get(keys.UPPER_BOUNDS)
        self.lb, self.ub = -np.inf if lb is None else lb, np.inf if ub is None else ub

    def solve(
        self, last: _Last | None, start: Floats | None, settings: Settings
    ) -> tuple[ProblemSolver, Solution]:
        """cvxpy has judged P convex, so curvature that rounding explains is not refused."""

        def attempt(last: _Last | None) -> tuple[ProblemSolver, Solution]:
            chosen = settings.copy()
            if self.is_rounded and settings.get("assume_convex") is None:
                chosen["assume_convex"] = True
            if last is None:
                limits = self.l, self.u, self.lb, self.ub
                solver = Problem(self.hessian(), self.q, self.A, *limits).solver(**chosen)
            else:
                solver = self.update(last.form, last.solver, chosen)
            if start is not None:
                solver.start_from_point(start)
            return solver, solver.solve()

        if last is not None and last.form.is_rounded:
            self.is_rounded = not _differ(self.P, last.form.P)
        try:
            return attempt(last)
        except ValueError as error:
            if "not convex" not in str(error) or not _is_convex_but_for_rounding(self.hessian()):
                raise
        self.is_rounded = True
        return attempt(None)

    def hessian(self) -> MatrixLike:
        """The symmetric part of P, which is all that xᵀPx depends on."""
        # The sum is compressed by columns, so its transpose needs no conversion.
        return (0.5 * (self.P + self.P.T)).T

    def update(self, old: "_Form", solver: ProblemSolver, settings: Settings) -> ProblemSolver:
        """Brings a solver of the `old` form up to date. An unchanged matrix keeps its factors."""
        solver.set_settings(**settings)
        if _differ(self.P, old.P):
            solver.set_hessian(self.hessian())
        if _differ(self.A, old.A):
            solver.set_rows(self.A)
        solver.set_linear_cost(self.q)
        solver.set_row_limits(self.l, self.u)
        solver.set_bounds(self.lb, self.ub)
        return solver


def _is_convex_but_for_rounding(P: MatrixLike) -> bool:
    """Whether P is convex once the errors of printing, and cvxpy's tolerance, raise its diagonal.

    Errors in rows of k entries move an eigenvalue by about √k of one. P is twice the user's matrix.
    """
    longest = np.diff(P.indptr).max()
    shift = _PRINTING * np.sqrt(longest) * abs(P.diagonal()) + 2 * keys.PSD_NSD_PROJECTION_TOL
    try:
        Problem(P + sparse.diags(shift), np.zeros(len(shift))).solve()
    except ValueError:
        return False
    return True


def _differ(first: MatrixLike, second: MatrixLike) -> bool:
    arrays = ("data", "indices", "indptr")
    return not all(np.array_equal(getattr(first, name), getattr(second, name)) for name in arrays)
