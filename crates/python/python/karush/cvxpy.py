"""Karush as a solver for cvxpy: `problem.solve(solver=Karush())`. It needs the `cvxpy` extra."""

from typing import Any, Unpack

import cvxpy.settings as keys
import numpy as np
from cvxpy.error import SolverError
from cvxpy.reductions.solution import Solution as CvxpySolution
from cvxpy.reductions.solution import failure_solution
from cvxpy.reductions.solvers import utilities
from cvxpy.reductions.solvers.qp_solvers.qp_solver import QpSolver
from scipy import sparse

from ._arrays import MatrixLike
from ._problem import Problem, ProblemSolver
from ._solution import Settings, Solution

__all__ = ["Karush"]

# The relative accuracy from which other solvers call a point nearly optimal.
_USABLE = 1e-6

_STATUSES = {
    "optimal": keys.OPTIMAL,
    "infeasible": keys.INFEASIBLE,
    "unbounded": keys.UNBOUNDED,
    "inaccurate": keys.SOLVER_ERROR,
    "iteration-limit": keys.USER_LIMIT,
    "time-limit": keys.USER_LIMIT,
}


class Karush(QpSolver):
    """Solves cvxpy's linear and quadratic programs. Settings given to `solve` override these."""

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
        given: Any = self.settings | solver_opts
        # These are cvxpy's own options, which it passes on with the solver's.
        for name in ("use_quad_obj", "canon_backend", "ignore_dpp"):
            given.pop(name, None)
        cache = {} if solver_cache is None else solver_cache
        form, kept = _Form(data), cache.pop(self.name(), None)
        try:
            if warm_start and kept and kept[0].A.shape == form.A.shape:
                solver = form.update(kept[0], kept[1], given)
            else:
                solver = form.problem().solver(**given)
            solution = solver.solve()
        except ValueError as error:
            raise SolverError(f"Karush: {error}") from error
        cache[self.name()] = form, solver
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


class _Form:
    """cvxpy's data, Ax = b and Fx ≤ g, as a problem with two-sided rows."""

    def __init__(self, data: dict[str, Any]) -> None:
        # P is symmetric and compressed by columns, so its transpose needs no conversion.
        self.P, self.q = data[keys.P].T, data[keys.Q]
        self.A = sparse.vstack([data[keys.A], data[keys.F]], format="csr")
        self.l = np.concatenate([data[keys.B], np.full(len(data[keys.G]), -np.inf)])
        self.u = np.concatenate([data[keys.B], data[keys.G]])
        lb, ub = data.get(keys.LOWER_BOUNDS), data.get(keys.UPPER_BOUNDS)
        self.lb, self.ub = -np.inf if lb is None else lb, np.inf if ub is None else ub

    def problem(self) -> Problem:
        return Problem(self.P, self.q, self.A, self.l, self.u, self.lb, self.ub)

    def update(self, old: "_Form", solver: ProblemSolver, settings: Settings) -> ProblemSolver:
        """Brings a solver of the `old` form up to date. An unchanged matrix keeps its factors."""
        solver.set_settings(**settings)
        if _differ(self.P, old.P):
            solver.set_hessian(self.P)
        if _differ(self.A, old.A):
            solver.set_rows(self.A)
        solver.set_linear_cost(self.q)
        solver.set_row_limits(self.l, self.u)
        solver.set_bounds(self.lb, self.ub)
        return solver


def _differ(first: MatrixLike, second: MatrixLike) -> bool:
    arrays = ("data", "indices", "indptr")
    return not all(np.array_equal(getattr(first, name), getattr(second, name)) for name in arrays)
