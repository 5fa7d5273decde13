"""Least squares in which CᵀC is singular or shared, from Python and on one thread."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from applications_fitting import pixel, spectra
from harness import Array, least_times, report
from scipy.optimize import nnls
from sklearn.linear_model import Lasso
from threadpoolctl import threadpool_limits

import karush

GAP, AGREEMENT, TIME_LIMIT = 1e-8, 1e-6, 60


def wide() -> None:
    """Wide lassos and non-negative least squares, beside scikit-learn and SciPy, and a batch."""
    random = np.random.default_rng(0)
    with threadpool_limits(1):
        for rows, n in ((100, 2000), (300, 10_000), (500, 20_000)):
            X, y = regression(random, rows, n)
            for share in (0.1, 0.02):
                lasso(X, y, share)
        for rows, n in ((50, 500), (200, 5000), (400, 10_000)):
            non_negative(random, rows, n)
        for rows, n in ((20, 5), (50, 10), (200, 20)):
            shared_matrix(random, rows, n, 10_000)


def race(title: str, jobs: Mapping[str, Callable[[], Any]], loss: Callable[[Any], Any]) -> None:
    """Times jobs that each return x, and says so if their objectives differ."""
    found: dict[str, Any] = {}

    def keep(name: str) -> None:
        found[name] = jobs[name]()

    times = least_times({name: partial(keep, name) for name in jobs}, rounds=5, budget=2)
    ours, theirs = (loss(x) for x in found.values())
    excess = np.ravel(ours / theirs - 1)
    if abs(excess).max() <= AGREEMENT:
        report(title, times)
    else:
        report(f"{title}, OBJECTIVES DIFFER by {excess[abs(excess).argmax()]:+.1e}", times)


def optimum(solution: Any) -> Any:
    """NaN stands for an answer without a verdict, so that it agrees with nothing."""
    return solution.x if np.all(solution.status == "optimal") else np.nan * solution.x


def regression(random: np.random.Generator, rows: int, n: int) -> tuple[Array, Array]:
    """Standardised features, each correlated 0.7 with the last, of which a few matter."""
    X = random.normal(size=(n, rows))
    for j in range(1, n):
        X[j] = 0.7 * X[j - 1] + 0.51**0.5 * X[j]
    X = (X.T - X.mean(axis=1)) / X.std(axis=1)
    signal = X[:, random.choice(n, rows // 10, replace=False)] @ random.normal(size=rows // 10)
    y = signal + random.normal(0, signal.std() / 3, rows)
    return X, y - y.mean()


def lasso(X: Array, y: Array, share: float) -> None:
    (rows, n), penalty = X.shape, share * abs(X.T @ y).max()

    def split() -> Any:
        P, slope = karush.LowRank(np.zeros(2 * n), np.vstack([X.T, -X.T])), X.T @ y
        q = penalty + np.r_[-slope, slope]
        x = optimum(karush.solve_qp(P, q, lb=0, threads=1, time_limit=TIME_LIMIT))
        return x[:n] - x[n:]

    # scikit-learn stops at a gap of tol·‖y‖².
    peer = Lasso(penalty / rows, fit_intercept=False, tol=GAP, max_iter=10**6)
    race(
        f"lasso {rows} × {n} at {share} λmax",
        {"Karush": split, "scikit-learn": lambda: peer.fit(X, y).coef_},
        lambda w: ((X @ w - y) ** 2).sum() / 2 + penalty * abs(w).sum(),
    )


def non_negative(random: np.random.Generator, rows: int, n: int) -> None:
    C = spectra(random, rows, n)
    d = pixel(random, C)

    def fit() -> Any:
        problem = karush.Problem.least_squares(C, d, lb=0)
        return optimum(problem.solve(threads=1, time_limit=TIME_LIMIT))

    jobs = {"Karush": fit, "SciPy": lambda: nnls(C, d)[0]}
    race(f"non-negative {rows} × {n}", jobs, lambda x: ((C @ x - d) ** 2).sum())


def shared_matrix(random: np.random.Generator, rows: int, n: int, count: int) -> None:
    """Both sides are Karush. The second's time includes forming CᵀC and Cᵀd."""
    C = random.uniform(size=(rows, n))
    d = random.normal(size=(count, n)).clip(0) @ C.T + random.normal(0, 0.05, (count, rows))

    def fit() -> Any:
        return optimum(karush.Problem.least_squares(C, d[0], lb=0).solve_batch(d=d, threads=1))

    def formed() -> Any:
        return optimum(karush.solve_qp_batch(C.T @ C, -d @ C, lb=0, threads=1))

    jobs = {"least squares": fit, "CᵀC formed": formed}
    race(f"{count} of {rows} × {n}", jobs, lambda x: ((x @ C.T - d) ** 2).sum(axis=1))
