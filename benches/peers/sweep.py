"""Time against each dimension of a problem, for `auto` and the named back ends.

A cliff shows as `auto` falling behind the best named back end, or as a jump in that ratio.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from control_race import Plant
from harness import WORK, least_times
from matplotlib import rc_context
from matplotlib.figure import Figure
from scipy import sparse

import karush

QP = "auto", "interior-point", "active-set", "conjugate-gradient"
SVM = "auto", "interior-point", "decomposition", "coordinate"
# A back end this far behind the best, and this slow, is dropped for the larger sizes.
BEHIND, SLOW = 10, 0.3

# From a back end's name to that of the one that gave the answer, or None without a verdict.
Job = Callable[[str], str | None]


def solve(problem: karush.Problem, backend: Any) -> str | None:
    solution = problem.solve(backend=backend, threads=1, time_limit=20)
    return solution.backend if solution.status == "optimal" else None


def qp(n: int, m: int, density: float = 1, singular: bool = False) -> Job:
    """Random inequalities and a box around a feasible point. Only a full matrix is an array."""
    random = np.random.default_rng(0)

    def matrix(rows: int) -> Any:
        if density == 1:
            return random.normal(size=(rows, n))
        return sparse.random_array((rows, n), density=density, rng=random, data_sampler=normal)

    def normal(size: int) -> Any:
        return random.normal(size=size)

    root, A = matrix(n // 2 if singular else n), matrix(m)
    P = root.T @ root / (n * density) + (0 if singular else 0.1) * sparse.eye_array(n)
    u = A @ random.uniform(-1, 1, n) + random.uniform(size=m)
    return partial(solve, karush.Problem(P, normal(n), A=A, u=u, lb=-2, ub=2))


def least_squares(n: int) -> Job:
    random = np.random.default_rng(0)
    C, d = random.normal(size=(2 * n, n)), random.normal(size=2 * n)
    return partial(solve, karush.Problem.least_squares(C, d, lb=0))


def control(horizon: int) -> Job:
    controller = Plant(3, horizon).controller()
    controller.set_state(np.random.default_rng(0).uniform(-1, 1, 6))
    return partial(solve, controller.problem())


def svm(kernel: Any, rows: int, features: int, classes: int = 2) -> Job:
    """Overlapping clouds with rows of about unit length."""
    random = np.random.default_rng(0)
    y = np.arange(rows) % classes
    centres = 2 * random.normal(size=(classes, features)) / np.sqrt(features)
    X = (centres[y] + random.normal(size=(rows, features))) / np.sqrt(features)

    def fit(backend: Any) -> str | None:
        if backend == "coordinate" and kernel != "linear":
            return None
        summary = karush.SVC(kernel=kernel, backend=backend).fit(X, y).summary_[0]
        return str(summary.backend) if summary.converged else None

    return fit


def sizes(first: float, last: float) -> list[int]:
    """Three to each doubling."""
    steps = 1 + round(3 * np.log2(last / first))
    return sorted({round(size) for size in np.geomspace(first, last, steps)})


SWEEPS: dict[str, tuple[tuple[str, ...], list[int], Callable[[int], Job]]] = {
    "variables, dense": (QP, sizes(10, 800), lambda n: qp(n, n)),
    "variables, dense and singular": (QP, sizes(10, 500), lambda n: qp(n, n, singular=True)),
    "variables, sparse": (QP, sizes(16, 6400), lambda n: qp(n, n, 3 / n)),
    "variables, least squares": (QP, sizes(16, 1000), least_squares),
    "dense rows, on 100 variables": (QP, sizes(10, 5000), lambda m: qp(100, m)),
    "sparse rows, on 200 variables": (QP, sizes(20, 5000), lambda m: qp(200, m, 0.015)),
    "entries in a row of 300": (QP, sizes(1, 300), lambda k: qp(300, 300, k / 300)),
    "horizon": (QP, sizes(2, 500), control),
    "rows, RBF kernel": (SVM, sizes(50, 5000), lambda rows: svm("rbf", rows, 20)),
    "rows, linear kernel": (SVM, sizes(50, 20000), lambda rows: svm("linear", rows, 20)),
    "features, linear kernel": (SVM, sizes(4, 2000), lambda width: svm("linear", 2000, width)),
    "classes, RBF kernel": (SVM, sizes(2, 64), lambda classes: svm("rbf", 2000, 20, classes)),
}


def measure(job: Job, backends: list[str]) -> tuple[dict[str, float], str | None]:
    """The least time of each back end with a verdict, in turns, and the route of `auto`."""
    routes: dict[str, str | None] = {}

    def run(backend: str) -> None:
        routes[backend] = job(backend)

    times = least_times({name: partial(run, name) for name in backends}, rounds=10, budget=SLOW)
    return {name: seconds for name, seconds in times.items() if routes[name]}, routes["auto"]


def curves(title: str) -> Iterator[tuple[int, dict[str, float], str | None]]:
    names, points, make = SWEEPS[title]
    backends = list(names)
    for size in points:
        times, route = measure(make(size), backends)
        yield size, times, route
        hopeless = max(BEHIND * min(times.values()), SLOW)
        backends = [name for name in backends if name == "auto" or times.get(name, 0) < hopeless]


def sweep() -> None:
    """Time against rows, variables, density, horizon and classes, drawn in target/peers."""
    figure = Figure(figsize=(12, 12), layout="constrained")
    for axes, title in zip(figure.subplots(4, 3).flat, SWEEPS, strict=True):
        print(title)
        rows, behind = [], []
        for size, times, route in curves(title):
            rows.append((size, times))
            best = min(seconds for name, seconds in times.items() if name != "auto")
            behind.append(times.get("auto", np.inf) / best)
            listed = ", ".join(f"{name} {1e3 * seconds:.3g}" for name, seconds in times.items())
            print(f"{size:8} {behind[-1]:5.2f}× by {route}; ms: {listed}", flush=True)
        jump = np.exp(np.abs(np.diff(np.log(behind))).max())
        print(f"  at most {max(behind):.2f}× the best named back end, with a jump of {jump:.2f}")
        for backend in SWEEPS[title][0]:
            if points := [(size, times[backend]) for size, times in rows if backend in times]:
                style = "k." if backend == "auto" else "-"
                axes.loglog(*zip(*points, strict=True), style, label=backend)
        axes.set(xlabel=title, ylabel="seconds")
        axes.legend(fontsize="small")
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(WORK / "sweep.svg")
