"""Karush as a solver for qpsolvers, after `register()`. It needs the `qpsolvers` extra."""

from typing import Unpack

import numpy as np
import qpsolvers
from numpy.typing import ArrayLike
from qpsolvers import solvers
from scipy import sparse

from ._arrays import Floats, matrix, vector
from ._problem import Problem
from ._qp import solve_qp
from ._solution import Settings

__all__ = ["register"]


def register() -> None:
    """Makes `solver="karush"` work throughout qpsolvers, with Karush's settings as keywords.

    A bad setting raises `ParamError`, and bad data `ProblemError`. `y`, `z` and `z_box` are None
    if the problem has no constraint of their kind. In `solve_ls`, `initvals` has an entry for each
    column of R, dense or sparse.
    """
    solvers.solve_function["karush"] = _solve
    for names in (solvers.available_solvers, solvers.dense_solvers, solvers.sparse_solvers):
        if "karush" not in names:
            names.append("karush")


def _solve(
    problem: qpsolvers.Problem,
    initvals: ArrayLike | None = None,
    **settings: Unpack[Settings],
) -> qpsolvers.Solution:
    P, q, G, h, A, b, lb, ub = problem.unpack()
    try:
        start = None if initvals is None else _start(problem, vector("initvals", initvals))
        found = solve_qp(P, q, G, h, A, b, lb, ub, initvals=start, **settings)
    except (TypeError, ValueError) as error:
        _check_settings(settings)
        raise qpsolvers.ProblemError(str(error)) from error
    solution = qpsolvers.Solution(problem)
    solution.found, solution.extras = found.status == "optimal", {"solution": found}
    solution.solve_time = found.seconds
    if found.x is not None and found.y is not None:
        solution.x, solution.obj = found.x, found.objective
        z, y = np.split(found.y, [0 if h is None else np.size(h)])
        solution.z = None if G is None else z
        solution.y = None if A is None else y
        solution.z_box = None if lb is None and ub is None else found.z
    return solution


def _check_settings(settings: Settings) -> None:
    """Raises `ParamError` if the settings are refused with a problem that has no fault."""
    try:
        Problem([[1.0]], [0.0]).solver(**settings)
    except (TypeError, ValueError) as error:
        raise qpsolvers.ParamError(str(error)) from error


def _start(problem: qpsolvers.Problem, x: Floats) -> Floats:
    """With a sparse R, `solve_ls` appends the variables Rx − s, but leaves `initvals` as it is."""
    n, added = len(x), np.size(problem.q) - len(x)
    if problem.b is None or not 0 < added <= np.size(problem.b):
        return x
    rows = sparse.csr_array(matrix("A", problem.A))[-added:]
    if rows.shape != (added, n + added) or (rows[:, n:] + sparse.identity(added)).count_nonzero():
        return x
    return np.concatenate([x, rows[:, :n] @ x - vector("b", problem.b)[-added:]])
