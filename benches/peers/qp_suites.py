"""The QP suites. A problem is min ½xᵀPx + qᵀx subject to lower ≤ (x, Ax) ≤ upper."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.io
from harness import Array, data
from scipy import sparse


@dataclass
class Problem:
    name: str
    P: Any
    q: Array
    A: Any
    lower: Array
    upper: Array

    def __post_init__(self) -> None:
        P = sparse.csc_matrix(self.P, dtype=float)
        self.P, self.n = ((P + P.T) / 2).tocsc(), len(self.q)
        kept = np.isfinite(self.lower) | np.isfinite(self.upper)
        kept[: self.n] = True
        self.A = sparse.csr_matrix(self.A, dtype=float)[kept[self.n :]]
        self.lower, self.upper = self.lower[kept], self.upper[kept]
        self.equal = self.lower == self.upper

    def error(self, x: Array, multipliers: Array) -> float:
        """The largest of the two residuals and the duality gap, in extended precision."""
        point, weights = x.astype(np.longdouble), multipliers.astype(np.longdouble)
        A, gradient = self.A.astype(np.longdouble), self.P.astype(np.longdouble) @ point + self.q
        values = np.r_[point, A @ point]
        limits = np.where(weights > 0, self.upper, self.lower)
        held = np.isfinite(limits)
        dual = np.r_[gradient + weights[: self.n] + A.T @ weights[self.n :], weights[~held]]
        gap = point @ gradient + limits[held] @ weights[held]
        return float(np.r_[self.lower - values, values - self.upper, abs(dual), abs(gap)].max())

    def to_json(self) -> str:
        def entries(matrix: Any) -> dict[str, list[Any]]:
            return {"entries": list(zip(*(v.tolist() for v in sparse.find(matrix)), strict=True))}

        low, high = (limits.clip(-1e20, 1e20).tolist() for limits in (self.lower, self.upper))
        n = self.n
        limits = {"lb": low[:n], "ub": high[:n], "l": low[n:], "u": high[n:]}
        return json.dumps(
            {"P": entries(self.P), "q": self.q.tolist(), "A": entries(self.A)} | limits
        )


def maros() -> Iterator[Problem]:
    for path in sorted(data("maros").glob("*.mat")):
        fields = scipy.io.loadmat(path)
        q, lower, upper = (fields[name].ravel().astype(float) for name in "qlu")
        lower[lower < -9e19], upper[upper > 9e19] = -np.inf, np.inf
        # These files list the bounds as the last rows of A.
        n = len(q)
        rows = fields["A"].tocsr()[:-n]
        yield Problem(path.stem, fields["P"], q, rows, np.roll(lower, n), np.roll(upper, n))


def maros_dense() -> Iterator[Problem]:
    """Those whose variables and one-sided rows number at most 1000."""
    for p in maros():
        sides = np.isfinite(p.lower).astype(int) + np.isfinite(p.upper) - p.equal
        if p.n + sides[p.n :].sum() <= 1000:
            yield p


def mpc() -> Iterator[Problem]:
    for path in sorted(data("mpc").glob("*.npz")):
        fields = np.load(path)
        upper = np.r_[np.full(len(fields["q"]), np.inf), fields["h"]]
        lower = np.full(len(upper), -np.inf)
        yield Problem(path.stem, fields["P"], fields["q"], fields["G"], lower, upper)


def dense() -> Iterator[Problem]:
    """Generated problems with no zeros, of four shapes and three sizes."""
    random = np.random.default_rng(0)
    for n in (50, 200, 1000):
        one, root = np.ones(n), random.normal(size=(n, n)) / n**0.5
        P = root @ root.T + np.eye(n) / 100

        A = random.normal(size=(n, n)) / n**0.5
        width = np.r_[np.inf * one, random.uniform(size=n) * (np.arange(n) >= n // 5)]
        middle = np.r_[0 * one, A @ random.normal(size=n)]
        yield Problem(f"general{n}", P, random.normal(size=n), A, middle - width, middle + width)

        yield Problem(f"box{n}", P, random.normal(size=n), A[:0], -one, one)

        factors = random.normal(size=(n, n // 10)) / (n // 10) ** 0.5
        risk = factors @ factors.T + np.diag(random.uniform(0.1, 1, n))
        limits = np.r_[0 * one, 1], np.r_[one / 10, 1]
        yield Problem(f"portfolio{n}", risk, -random.uniform(0, 0.2, n), one[None], *limits)

        labels = random.choice([-1.0, 1.0], n)
        points = random.normal(size=(n, 10)) + 0.4 * labels[:, None]
        kernel = np.exp(-((points[:, None] - points) ** 2).sum(axis=2) / 10)
        limits = np.zeros(n + 1), np.r_[10 * one, 0]
        yield Problem(f"svmdual{n}", kernel * np.outer(labels, labels), -one, labels[None], *limits)


SUITES: dict[str, Callable[[], Iterator[Problem]]] = {
    "dense": dense,
    "mpc": mpc,
    "maros-dense": maros_dense,
    "maros": maros,
}
