"""Karush as a solver for qpsolvers, after `register()`. It needs the `qpsolvers` extra."""

from typing import Unpack

import numpy as np
import qpsolvers
from numpy.typing import ArrayLike
from qpsolvers import solvers

from ._qp import solve_qp
from ._solution import Settings

__all__ = ["register"]


def register() -> None:
    """Makes `solver="karush"` work throughout qpsolvers, with Karush's settings as keywords."""
    solvers.solve_function["karush"] = _solve
    for names in (solvers.available_solvers, solvers.dense_solvers, solvers.sparse_solvers):
        if "karush" not in names:
            names.append("karush")


def _solve(
    problem: qpsolvers.Problem,
    initvals: ArrayLike | None = None,
    verbose: bool = False,
    **settings: Unpack[Settings],
) -> qpsolvers.Solution:
    P, q, G, h, A, b, lb, ub = problem.unpack()
    try:
        found = solve_qp(P, q, G, h, A, b, lb, ub, initvals=initvals, **settings)
    except ValueError as error:
        raise qpsolvers.ProblemError(str(error)) from error
    solution = qpsolvers.Solution(problem)
    solution.found, solution.extras = found.status == "optimal", {"solution": found}
    solution.solve_time = found.seconds
    if found.x is not None and found.y is not None:
        solution.x, solution.obj = found.x, found.objective
        solution.z, solution.y = np.split(found.y, [0 if h is None else np.size(h)])
        solution.z_box = np.empty(0) if lb is None and ub is None else found.z
    return solution
