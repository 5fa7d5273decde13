"""The other QP solvers, each asked for a tolerance on both residuals and the gap.

`eps` is absolute, and `rel` is relative for those that have one. With eps=None a solver keeps its
defaults, but for DAQP and OSQP, whose defaults are too loose for a check at 1e-6.
"""

from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

import clarabel
import daqp
import highspy
import numpy as np
import osqp
import piqp
from harness import Array
from qp_suites import Problem
from scipy import sparse


class Answer(NamedTuple):
    """A point that its solver calls optimal, and set-up plus solve by the solver's own clock."""

    x: Array
    multipliers: Array
    seconds: float


def by_piqp(p: Problem, eps: float | None, rel: float, dense: bool) -> Answer | None:
    def stored(matrix: Any) -> Any:
        return matrix.toarray(order="F") if dense else matrix.tocsc()

    solver = piqp.DenseSolver() if dense else piqp.SparseSolver()
    if eps is not None:
        solver.settings.eps_abs = solver.settings.eps_duality_gap_abs = eps
        solver.settings.eps_rel = solver.settings.eps_duality_gap_rel = rel
    solver.settings.compute_timings = True
    equal, low, high = p.equal[p.n :], p.lower[p.n :], p.upper[p.n :]
    rows = stored(p.A[equal]), high[equal], stored(p.A[~equal]), low[~equal], high[~equal]
    solver.setup(stored(p.P), p.q, *rows, p.lower[: p.n], p.upper[: p.n])
    if solver.solve() != piqp.PIQP_SOLVED:
        return None
    found, y = solver.result, np.empty(len(equal))
    y[equal], y[~equal] = found.y, found.z_u - found.z_l
    return Answer(found.x.copy(), np.r_[found.z_bu - found.z_bl, y], found.info.run_time)


def by_daqp(p: Problem, eps: float | None, rel: float) -> Answer | None:
    equality, eps = 5, 1e-9 if eps is None else eps
    skipped = 0 if np.isfinite([p.lower[: p.n], p.upper[: p.n]]).any() else p.n
    low, high = (limits[skipped:].clip(-1e30, 1e30) for limits in (p.lower, p.upper))
    sense = equality * p.equal[skipped:].astype(np.intc)
    P, A = p.P.toarray(order="C"), p.A.toarray(order="C")
    x, _, flag, info = daqp.solve(P, p.q, A, high, low, sense, primal_tol=eps, iter_limit=100_000)
    multipliers = np.r_[np.zeros(skipped), info["lam"]]
    seconds = info["setup_time"] + info["solve_time"]
    return Answer(np.array(x), multipliers, seconds) if flag == 1 else None


def by_clarabel(p: Problem, eps: float | None, rel: float) -> Answer | None:
    above, below = (np.isfinite(limits) & ~p.equal for limits in (p.upper, p.lower))
    identity = sparse.identity(len(p.lower), format="csr")
    sides = sparse.vstack([identity[p.equal], identity[above], -identity[below]])
    rows = (sides @ sparse.vstack([sparse.identity(p.n), p.A])).tocsc()
    limits = np.r_[p.upper[p.equal], p.upper[above], -p.lower[below]]
    equalities = int(p.equal.sum())
    cones = [clarabel.ZeroConeT(equalities), clarabel.NonnegativeConeT(len(limits) - equalities)]
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.max_threads = False, 1
    if eps is not None:
        settings.tol_feas, settings.tol_gap_abs, settings.tol_gap_rel = eps, eps, rel
    P = sparse.triu(p.P, format="csc")
    found = clarabel.DefaultSolver(P, p.q, rows, limits, cones, settings).solve()
    if str(found.status) != "Solved":
        return None
    return Answer(np.array(found.x), sides.T @ np.array(found.z), found.solve_time)


def by_osqp(p: Problem, eps: float | None, rel: float) -> Answer | None:
    P, rows = sparse.triu(p.P, format="csc"), sparse.vstack([sparse.identity(p.n), p.A], "csc")
    eps, rel = (1e-8, 1e-7) if eps is None else (eps, rel)
    solver, settings = osqp.OSQP(), {"eps_abs": eps, "eps_rel": rel, "max_iter": 10**6}
    solver.setup(P, p.q, rows, p.lower, p.upper, verbose=False, **settings)
    found = solver.solve(raise_error=False)
    return Answer(found.x, found.y, found.info.run_time) if found.info.status == "solved" else None


def by_highs(p: Problem, eps: float | None, rel: float) -> Answer | None:
    """By its own choice of method. It takes no tolerance under 1e-10."""
    solver: Any = highspy.Highs()
    solver.silent()
    solver.setOptionValue("threads", 1)
    if eps is not None:
        for kind in ("primal", "dual"):
            solver.setOptionValue(f"{kind}_feasibility_tolerance", max(eps / 10, 1e-10))
    solver.addVars(p.n, p.lower[: p.n], p.upper[: p.n])
    solver.changeColsCost(p.n, np.arange(p.n), p.q)
    rows = p.A.nnz, p.A.indptr[:-1], p.A.indices, p.A.data
    solver.addRows(p.A.shape[0], p.lower[p.n :], p.upper[p.n :], *rows)
    if p.P.nnz:
        P, triangular = sparse.tril(p.P, format="csc"), 1
        solver.passHessian(p.n, P.nnz, triangular, P.indptr[:-1], P.indices, P.data)
    start = perf_counter()
    solver.run()
    seconds, found = perf_counter() - start, solver.getSolution()
    if solver.getModelStatus() != highspy.HighsModelStatus.kOptimal:
        return None
    return Answer(np.array(found.col_value), -np.r_[found.col_dual, found.row_dual], seconds)


PEERS: dict[str, Callable[[Problem, float | None, float], Answer | None]] = {
    "piqp-dense": partial(by_piqp, dense=True),
    "daqp": by_daqp,
    "piqp-sparse": partial(by_piqp, dense=False),
    "clarabel": by_clarabel,
    "osqp": by_osqp,
    "highs": by_highs,
}
