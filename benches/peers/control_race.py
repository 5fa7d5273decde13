"""Model predictive control of a row of masses, beside PIQP's multistage back end and OSQP.

Every solver gets the QP that Karush's builder makes, one thread and an absolute tolerance of 1e-6
on both residuals and the gap. Each answer is rechecked, and one that misses tenfold is wrong.
"""

from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
import osqp
import piqp
from harness import Array, geometric_mean
from scipy import linalg, sparse

import karush

EPS, STEPS = 1e-6, 50
SIZES = (2, 20), (3, 100), (6, 30), (10, 100), (20, 30)
SETTINGS: karush.Settings = {"eps_abs": EPS, "threads": 1}

# From the first state to x, y and z.
Step = Callable[[Array], tuple[Any, Any, Any]]


class Plant:
    """Unit masses and springs between two walls, with a motor on every other mass."""

    def __init__(self, masses: int, horizon: int) -> None:
        self.masses, self.horizon = masses, horizon
        zero, one = np.zeros((masses, masses)), np.eye(masses)
        stiffness = linalg.toeplitz(np.r_[2.0, -1.0, np.zeros(masses - 2)])
        motors = np.vstack([zero, one])[:, ::2]
        rates = np.block([[zero, one], [-stiffness, zero]])
        held = np.zeros((motors.shape[1], sum(motors.shape)))
        step = linalg.expm(0.5 * np.vstack([np.hstack([rates, motors]), held]))[: 2 * masses]
        self.A, self.B = np.hsplit(step, [2 * masses])

    def controller(self) -> karush.Controller:
        Q, R = np.eye(len(self.A)), 0.1 * np.eye(self.B.shape[1])
        controller = karush.Controller(self.horizon, self.A, self.B, **SETTINGS)
        controller.update(Q=Q, R=R, x_bounds=(-4, 4), u_bounds=(-0.5, 0.5))
        controller.update(-1, Q=linalg.solve_discrete_are(self.A, self.B, Q, R))
        return controller

    def closed_loop(self) -> list[tuple[Array, karush.Problem]]:
        """The state and the QP at each step, while kicks keep some of the motors saturated."""
        random, controller, steps = np.random.default_rng(0), self.controller(), []
        state = random.uniform(-1, 1, 2 * self.masses)
        for _ in range(STEPS):
            controller.set_state(state)
            steps.append((state, controller.problem()))
            assert controller.solve().status == "optimal"
            state = self.A @ state + self.B @ controller.first_input
            state[self.masses :] += random.uniform(-0.2, 0.2, self.masses)
        return steps


class Data:
    """A QP whose rows are all equalities, the first of which fix the first state."""

    def __init__(self, problem: karush.Problem) -> None:
        self.P, self.A = sparse.csc_matrix(problem.P), sparse.csc_matrix(problem.A)
        self.q, self.b, self.lb, self.ub = problem.q, problem.u, problem.lb, problem.ub
        self.upper_P = sparse.triu(self.P, format="csc")
        self.rows_and_bounds = sparse.vstack([self.A, sparse.identity(len(self.q))], format="csc")
        self.by_rows = problem.P, problem.A

    def limits(self, state: Array) -> Array:
        return np.concatenate([state, self.b[len(state) :]])


def with_piqp(data: Data) -> Step:
    solver = piqp.SparseSolver()
    solver.settings.kkt_solver = piqp.KKTSolver.sparse_multistage
    solver.settings.eps_abs = solver.settings.eps_duality_gap_abs = EPS
    solver.settings.eps_rel = solver.settings.eps_duality_gap_rel = 0
    solver.setup(data.P, data.q, data.A, data.b, x_l=data.lb, x_u=data.ub)

    def step(state: Array) -> tuple[Any, Any, Any]:
        solver.update(b=data.limits(state))
        solver.solve()
        return (
            solver.result.x.copy(),
            solver.result.y.copy(),
            solver.result.z_bu - solver.result.z_bl,
        )

    return step


def with_osqp(data: Data) -> Step:
    def limits(b: Array) -> dict[str, Array]:
        return {"l": np.concatenate([b, data.lb]), "u": np.concatenate([b, data.ub])}

    solver = osqp.OSQP()
    settings = {"eps_abs": EPS, "eps_rel": 0, "max_iter": 20_000, "verbose": False}
    solver.setup(data.upper_P, data.q, data.rows_and_bounds, **limits(data.b), **settings)

    def step(state: Array) -> tuple[Any, Any, Any]:
        solver.update(**limits(data.limits(state)))
        found = solver.solve(raise_error=False)
        return found.x, found.y[: len(data.b)], found.y[len(data.b) :]

    return step


def with_karush(data: Data) -> Step:
    """A cold solve from the matrices, as the peers get them."""

    def step(state: Array) -> tuple[Any, Any, Any]:
        (P, A), b = data.by_rows, data.limits(state)
        found = karush.solve_qp(P, data.q, A=A, b=b, lb=data.lb, ub=data.ub, **SETTINGS)
        return found.x, found.y, found.z

    return step


def with_controller(controller: karush.Controller) -> Step:
    def step(state: Array) -> tuple[Any, Any, Any]:
        controller.set_state(state)
        found = controller.solve()
        controller.shift()
        return found.x, found.y, found.z

    return step


def from_scratch(set_up: Callable[[Data], Step], data: Data, state: Array) -> tuple[Any, Any, Any]:
    return set_up(data)(state)


def timed(step: Step, state: Array, problem: karush.Problem) -> float:
    """The time of a step, or infinity if its answer is wrong."""
    start = perf_counter()
    x, y, z = step(state)
    seconds = perf_counter() - start
    if x is None:
        return np.inf
    # The peers may leave noise on bounds that do not exist.
    z = np.where(np.isfinite(np.where(z > 0, problem.ub, problem.lb)), z, 0)
    return seconds if max(problem.check_point(x, y, z).residuals) <= 10 * EPS else np.inf


def race(plant: Plant) -> tuple[float, float]:
    """Prints each solver's times, and returns Karush's ratios to the best peer's."""
    steps = plant.closed_loop()
    data, cold, warm, cells = Data(steps[0][1]), [], [], []
    for set_up in (with_karush, with_piqp, with_osqp):
        afresh = partial(from_scratch, set_up, data)
        cold.append(min(timed(afresh, *steps[0]) for _ in range(5)))
        step = with_controller(plant.controller()) if set_up is with_karush else set_up(data)
        times = [timed(step, *each) for each in steps][1:]
        warm.append(float(np.mean(times)))
        cells.append(f"{cold[-1] * 1e3:9.3f} {warm[-1] * 1e3:8.3f} {max(times) * 1e3:8.3f}")
    print(f"{plant.masses:6} {plant.horizon:7}", *cells, sep=" |")
    return cold[0] / min(cold[1:]), warm[0] / min(warm[1:])


def control() -> None:
    """A controller beside PIQP's multistage back end and OSQP, cold and in closed loop."""
    print(
        f"{'ms':14}", *(f"{name:>27}" for name in ("Karush", "PIQP multistage", "OSQP")), sep=" |"
    )
    print("masses horizon", *["     cold     mean    worst"] * 3, sep=" |")
    cold, warm = zip(*(race(Plant(*size)) for size in SIZES), strict=True)
    for title, ratios in (("cold", cold), ("closed loop", warm)):
        print(f"{title}: {geometric_mean(list(ratios)):.2f}×, at most {max(ratios):.2f}×")
