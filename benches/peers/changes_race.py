"""Problems that change, from Python and on one thread: edits, drift, frontiers and branching."""

import subprocess
from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import Any

import cvxcla
import daqp
import highspy
import numpy as np
from applications import problems
from harness import TARGET, Array, geometric_mean, least_times, report
from numpy.testing import assert_allclose
from scipy import sparse
from threadpoolctl import threadpool_limits

import karush

DAQP_EQUALITY, DAQP_BINARY = 5, 16


def timed(job: Callable[[], Any]) -> tuple[Any, float]:
    start = perf_counter()
    return job(), perf_counter() - start


def edits() -> None:
    """Cuts and new columns in a sparse LP beside HiGHS, and cuts in a dense QP beside DAQP."""
    with threadpool_limits(1):
        sparse_edits(np.random.default_rng(1), "cuts")
        sparse_edits(np.random.default_rng(1), "columns")
        dense_cuts(np.random.default_rng(1))


def sparse_edits(random: np.random.Generator, kind: str, steps: int = 15) -> None:
    """A packing problem of 600 rows and 1,000 variables, which gains one cut or five variables."""
    m, n = 600, 1000
    A = sparse.random_array((m, n + 5 * steps), density=0.01, rng=random, format="csc")
    q, u = -random.uniform(0.5, 1, A.shape[1]), 0.3 * A.sum(axis=1)
    ours = karush.Problem(None, q[:n], A[:, :n], u=u, lb=0, ub=1).solver(threads=1)
    theirs: Any = highspy.Highs()
    theirs.silent()
    theirs.addRows(m, np.full(m, -np.inf), u, 0, [], [], [])

    def add_columns(q: Array, A: Any) -> None:
        box = np.zeros(len(q)), np.ones(len(q))
        theirs.addCols(len(q), q, *box, A.nnz, A.indptr[:-1], A.indices, A.data)

    add_columns(q[:n], A[:, :n])
    found, times = ours.solve(), {"Karush": 0.0, "HiGHS": 0.0}
    theirs.run()
    for step in range(steps):
        jobs: list[Callable[[], object]]
        if kind == "cuts":
            x: Any = found.x
            held = np.sort(random.choice(np.flatnonzero(x > 0.1), 10, replace=False))
            row, limit = np.isin(np.arange(n), held)[None] * 1.0, 0.9 * x[held].sum()
            jobs = [
                partial(ours.add_rows, row, u=limit),
                partial(theirs.addRow, -np.inf, limit, 10, held, np.ones(10)),
            ]
        else:
            new = q[n + 5 * step :][:5], A[:, n + 5 * step :][:, :5]
            jobs = [partial(ours.add_variables, *new, 0, 1), partial(add_columns, *new)]
        times["Karush"] += timed(jobs[0])[1] / steps
        found, seconds = timed(ours.solve)
        times["Karush"] += seconds / steps
        times["HiGHS"] += (timed(jobs[1])[1] + timed(theirs.run)[1]) / steps
        assert_allclose(found.objective, theirs.getObjectiveValue(), rtol=1e-9)
    report(f"{kind} in a sparse LP", times)


def dense_cuts(random: np.random.Generator, n: int = 120, steps: int = 150) -> None:
    """The most violated of 5,000 rows joins. DAQP starts from its last multipliers."""
    root, pool = random.normal(size=(n, n)), random.normal(size=(5000, n)) / n**0.5
    P, q = root @ root.T / n + 0.1 * np.eye(n), 5 * random.normal(size=n)
    solver, rows, multipliers = karush.Problem(P, q).solver(threads=1), pool[:0], np.zeros(0)
    x, times = solver.solve().x, {"Karush": 0.0, "DAQP": 0.0}
    for _ in range(steps):
        rows = np.vstack([rows, pool[np.argmax(pool @ x)]])
        times["Karush"] += timed(partial(solver.add_rows, rows[-1:], u=1))[1] / steps
        found, seconds = timed(solver.solve)
        times["Karush"] += seconds / steps
        start = {"dual_start": np.r_[multipliers, 0], "primal_tol": 1e-9}
        (x, _, _, info), seconds = timed(
            partial(daqp.solve, P, q, rows, np.ones(len(rows)), **start)
        )
        times["DAQP"], multipliers = times["DAQP"] + seconds / steps, info["lam"]
        assert_allclose(found.x, x, atol=1e-7)
    report("cuts in a dense QP", times)


def drift() -> None:
    """The applications, once each cost has changed by 2%: a warm solve over a cold one."""
    ratios = []
    for p in problems():
        n, random = p.n, np.random.default_rng(0)
        limits = p.lower[n:], p.upper[n:], p.lower[:n], p.upper[:n]
        first = karush.Problem(p.P, p.q, p.A, *limits)
        q = p.q * random.normal(1, 0.02, n)
        second, times = karush.Problem(p.P, q, p.A, *limits), {"warm": np.inf, "cold": np.inf}
        for _ in range(5):
            solver = first.solver(threads=1)
            solver.solve()
            solver.set_linear_cost(q)
            for name, found in zip(times, [solver.solve(), second.solve(threads=1)], strict=True):
                assert found.status == "optimal"
                times[name] = min(times[name], found.seconds)
        report(p.name, times)
        ratios.append(times["warm"] / times["cold"])
    print(f"{geometric_mean(ratios):.2f}× in the mean, and {max(ratios):.2f}× at worst")


def frontier() -> None:
    """Whole long-only frontiers with 20 factors, beside cvxcla, with P dense and as a factor."""
    random = np.random.default_rng(0)
    with threadpool_limits(1):
        for n in (200, 500, 2000):
            V = random.normal(np.eye(20)[0] * 0.15, 0.05, (n, 20))
            D, mean = random.uniform(0.02, 0.08, n), 0.4 * V[:, 0] + random.normal(0, 0.02, n)
            dense = V @ V.T + np.diag(D)
            factor = cvxcla.FactorCovariance(d=D, u=V, delta=np.ones(20))
            race_frontiers(f"{n} assets, dense", mean, dense, dense)
            race_frontiers(f"{n} assets, factor", mean, karush.LowRank(D, V), factor)


def race_frontiers(title: str, mean: Array, P: Any, covariance: Any) -> None:
    n = len(mean)

    def ours() -> karush.Path:
        problem = karush.Problem(P, np.zeros(n), np.ones((1, n)), 1, 1, 0, 1)
        return problem.path(q=-mean, threads=1)

    def theirs() -> Any:
        box = {"lower_bounds": np.zeros(n), "upper_bounds": np.ones(n)}
        return cvxcla.CLA(mean=mean, covariance=covariance, a=np.ones((1, n)), b=np.ones(1), **box)

    path = ours()
    corners = [point for point in theirs().turning_points if np.isfinite(point.lamb)]
    assert path.status == "optimal"
    assert_allclose(path.breakpoints, [point.lamb for point in corners[::-1]], rtol=1e-7)
    for point in corners:
        x: Any = path.at(point.lamb).x
        assert_allclose(x, point.weights, atol=1e-9)
    times = least_times({"Karush": ours, "cvxcla": theirs}, rounds=7, budget=3)
    report(f"{title}, {len(corners)} corners", times)


def branching() -> None:
    """Portfolios of at most k assets, beside DAQP's own branch and bound on binary variables."""
    build = ["cargo", "build", "--quiet", "--release", "--example", "cardinality"]
    subprocess.run(build, check=True, cwd=TARGET.parent)
    for n, k in ((20, 4), (30, 5), (40, 5)):
        P, q, A, l, u = with_binaries(n, k)
        sense = np.r_[np.zeros(n), np.full(n, DAQP_BINARY), DAQP_EQUALITY, np.zeros(n + 1)]
        limits = np.r_[np.ones(2 * n), u], np.r_[np.zeros(2 * n), l]
        theirs = partial(daqp.solve, P, q, A, *limits, sense.astype(np.intc), iter_limit=10**9)
        loop = partial(branch_on_binaries, karush.Problem(P, q, A, l, u, 0, 1))
        command = [str(TARGET / "release" / "examples" / "cardinality"), str(n), str(k)]
        runs = [subprocess.check_output(command, text=True).split() for _ in range(5)]
        (_, objective, _, info), (found, nodes) = theirs(), loop()
        assert_allclose([float(runs[0][-7]), found], objective, atol=1e-9)
        times = least_times({"a loop in Python": loop, "DAQP": theirs}, rounds=5, budget=3)
        example = min(float(words[-2]) for words in runs)
        title = f"{k} of {n}, against {info['nodes']} nodes"
        report(f"{title}, in {runs[0][-5]}", {"the example": example, "DAQP": times["DAQP"]})
        report(f"{title}, in {nodes} on the same binaries", times)


def with_binaries(n: int, k: int) -> tuple[Array, Array, Array, Array, Array]:
    """The example's market, with x ≤ b/2 and Σb ≤ k. ε(b² − b) vanishes where b is binary."""

    def scatter(k: int) -> Array:
        return np.asarray(np.sin((np.arange(n) ** 2 + 1) * (k + 1.7)))

    exposures = np.column_stack([0.15 * (k == 0) + 0.08 * scatter(k) for k in range(3)])
    P, ridge = np.zeros((2 * n, 2 * n)), 1e-5
    P[:n, :n] = exposures @ exposures.T + np.diag(0.05 + 0.03 * scatter(20))
    P[n:, n:] = 2 * ridge * np.eye(n)
    q = np.r_[-0.1 * exposures[:, 0] - 0.005 * scatter(21), np.full(n, -ridge)]
    A = np.vstack([np.kron(np.eye(2), np.ones(n)), np.c_[np.eye(n), -0.5 * np.eye(n)]])
    return P, q, A, np.r_[1, np.full(n + 1, -1e30)], np.r_[1, k, np.zeros(n)]


def branch_on_binaries(problem: karush.Problem) -> tuple[float, int]:
    """Depth first, on the largest fractional binary. Gives the optimum and the nodes."""
    solver, n, best, nodes = problem.solver(threads=1), len(problem.q) // 2, np.inf, 0
    stack = [(problem.lb, problem.ub, solver.checkpoint())]
    while stack:
        lb, ub, parent = stack.pop()
        solver.restore(parent)
        solver.set_bounds(lb, ub)
        found, nodes = solver.solve(), nodes + 1
        if found.x is None or found.objective >= best:
            continue
        fractions = found.x[n:] * (found.x[n:] < 1 - 1e-9)
        j = n + fractions.argmax()
        if fractions[j - n] < 1e-9:
            best = found.objective
            solver.set_cutoff(best)
            continue
        raised, lowered, here = lb.copy(), ub.copy(), solver.checkpoint()
        raised[j], lowered[j] = 1, 0
        stack += [(lb, lowered, here), (raised, ub, here)]
    return best, nodes
