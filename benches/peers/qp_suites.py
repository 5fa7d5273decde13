"""The QP suites. A problem is min ½xᵀPx + qᵀx subject to lower ≤ (x, Ax) ≤ upper."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any

import highspy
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

    def relative_error(self, x: Array, multipliers: Array) -> float:
        """The largest of the two residuals and the gap, each over the largest of its terms."""

        def over(residual: Any, *terms: Any) -> float:
            return float(abs(residual).max() / max(abs(np.hstack(terms)).max(), 1e-300))

        values, curve = np.r_[x, self.A @ x], self.P @ x
        limits = np.where(multipliers > 0, self.upper, self.lower)
        # A multiplier without a limit is dropped, and so shows in the dual residual.
        held = np.isfinite(limits)
        z, y = np.split(np.where(held, multipliers, 0), [self.n])
        forces = curve, self.q, z, self.A.T @ y
        products = x @ curve, x @ self.q, limits[held] @ multipliers[held]
        primal = over(values - values.clip(self.lower, self.upper), values)
        return float(np.max([primal, over(sum(forces), *forces), over(sum(products), *products)]))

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


def lasso(random: np.random.Generator, rows: int, n: int, density: float) -> Problem:
    """min ½‖r‖² + λΣ(w⁺ + w⁻) with r = X(w⁺ − w⁻) − y."""
    X = sparse.random(rows, n, density, rng=random, data_rvs=random.standard_normal)
    y = X @ (random.normal(size=n) * (random.uniform(size=n) < 0.2)) + random.normal(size=rows)
    P = sparse.diags(np.r_[np.zeros(2 * n), np.ones(rows)])
    q = np.r_[np.full(2 * n, abs(X.T @ y).max() / 10), np.zeros(rows)]
    limits = np.r_[np.zeros(2 * n), np.full(rows, -np.inf), y], np.r_[q + np.inf, y]
    return Problem(f"lasso{n}", P, q, sparse.hstack([X, -X, -sparse.eye(rows)]), *limits)


def membrane(side: int, dimensions: int) -> Problem:
    """A loaded membrane on a grid, above a floor."""
    line = sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], (side, side))
    P = reduce(sparse.kronsum, [line] * dimensions)
    one = np.ones(side**dimensions)
    nothing = sparse.csr_matrix((0, len(one)))
    return Problem(f"membrane{dimensions}d", P, 20 * one / side**2, nothing, -one / 2, np.inf * one)


def network(random: np.random.Generator, nodes: int) -> Problem:
    """Flows with quadratic costs and capacities, on a ring with random chords."""
    tails = np.tile(np.arange(nodes), 3)
    heads = (tails + np.r_[np.ones(nodes, int), random.integers(1, nodes, 2 * nodes)]) % nodes
    ends = sparse.eye(nodes, format="csc")
    A, arcs = (ends[:, heads] - ends[:, tails])[1:], 3 * nodes
    supply, P = A @ random.uniform(size=arcs), sparse.diags(random.uniform(0.5, 2, arcs))
    limits = np.r_[np.zeros(arcs), supply], np.r_[np.ones(arcs), supply]
    return Problem(f"network{nodes}", P, random.uniform(size=arcs), A, *limits)


def large() -> Iterator[Problem]:
    """Generated sparse problems, most of whose factors fill in."""
    random = np.random.default_rng(0)
    yield from (lasso(random, 10_000, 100, 0.15), lasso(random, 2000, 5000, 0.002))
    yield from (membrane(200, 2), membrane(30, 3), network(random, 3000), network(random, 30_000))


def netlib() -> Iterator[Problem]:
    """The feasible linear programs in `mps/`, as HiGHS reads them."""
    for name, expected in sorted(json.loads(data("mps-expected.json").read_text()).items()):
        if name.endswith(".mps.gz") and expected["status"] == "optimal":
            reader: Any = highspy.Highs()
            reader.silent()
            reader.readModel(str(data("mps") / name))
            lp = reader.getLp()
            m, n, stored = lp.num_row_, lp.num_col_, lp.a_matrix_
            A = sparse.csc_matrix((stored.value_, stored.index_, stored.start_), (m, n))
            limits = np.r_[lp.col_lower_, lp.row_lower_], np.r_[lp.col_upper_, lp.row_upper_]
            yield Problem(name.split(".")[0], (n, n), np.array(lp.col_cost_), A, *limits)


SUITES: dict[str, Callable[[], Iterator[Problem]]] = {
    "dense": dense,
    "mpc": mpc,
    "maros-dense": maros_dense,
    "maros": maros,
    "large": large,
    "netlib": netlib,
}
