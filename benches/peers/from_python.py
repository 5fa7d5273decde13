"""Races the Python package against its peers, by the time that a caller waits."""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

import changes_race
import control_race
import daqp
import numpy as np
import sweep
import wide_race
from harness import least_times, report
from numpy.testing import assert_allclose
from scipy import sparse

import karush


def tiny() -> None:
    """One call on a small dense problem, beside DAQP."""
    random = np.random.default_rng(0)
    for n in (2, 5, 10, 20):
        root, G = random.normal(size=(2, 2 * n, n))
        P, q, h = root.T @ root, 3 * n * random.normal(size=n), np.ones(2 * n)
        jobs: dict[str, Any] = {
            "Karush": partial(karush.solve_qp, P, q, G, h),
            "DAQP": partial(daqp.solve, P, q, G, h),
        }
        assert_allclose(jobs["Karush"]().x, jobs["DAQP"]()[0], atol=1e-6)
        report(f"{n} variables and {2 * n} rows", least_times(jobs, rounds=30, calls=200))
        compressed = partial(karush.solve_qp, sparse.csc_array(P), q, sparse.csc_array(G), h)
        jobs = {"as CSC": compressed, "dense": jobs["Karush"]}
        report("  the same", least_times(jobs, rounds=30, calls=200))


def batch() -> None:
    """20,000 non-negative least-squares problems with one matrix, beside a loop over DAQP."""
    random = np.random.default_rng(0)
    for rows, n in ((20, 5), (50, 10), (100, 20)):
        unmix(random.uniform(size=(rows, n)), random)


def unmix(C: Any, random: np.random.Generator) -> None:
    (rows, n), count = C.shape, 20_000
    mixtures = random.normal(size=(count, n)).clip(0) @ C.T + 0.05 * random.normal(
        size=(count, rows)
    )
    P, q = C.T @ C, -mixtures @ C
    none, lower, upper = np.zeros((0, n)), np.zeros(n), np.full(n, 1e30)
    jobs: dict[str, Callable[[], Any]] = {
        "Karush": lambda: karush.solve_qp_batch(P, q, lb=0).x,
        "DAQP": lambda: [daqp.solve(P, each, none, upper, lower)[0] for each in q],
    }
    assert_allclose(jobs["Karush"](), jobs["DAQP"](), atol=1e-5)
    report(f"{rows} × {n}", least_times(jobs, rounds=3))


def cvxpy() -> None:
    """A long-only portfolio of 500 assets with a sample covariance, compilation included."""
    import cvxpy as cp

    from karush.cvxpy import Karush

    random, n = np.random.default_rng(0), 500
    daily = random.normal(0, 0.004, (1000, 10)) @ random.normal(size=(10, n))
    daily += random.normal(3e-4, 0.015, daily.shape)
    returns, covariance = 252 * daily.mean(axis=0), cp.psd_wrap(252 * np.cov(daily.T))

    def solve(solver: Any) -> float:
        x = cp.Variable(n)
        objective = cp.Maximize(returns @ x - 10 * cp.quad_form(x, covariance))
        problem = cp.Problem(objective, [cp.sum(x) == 1, x >= 0, x <= 0.05])
        return float(problem.solve(solver=solver))

    solvers = {"Karush": Karush(), "OSQP": "OSQP", "Clarabel": "CLARABEL", "PIQP": "PIQP"}
    assert_allclose([solve(solver) for solver in solvers.values()], solve("PIQP"), rtol=1e-4)
    jobs = {name: partial(solve, solver) for name, solver in solvers.items()}
    report("500 assets", least_times(jobs, rounds=5))


def layer() -> None:
    """128 dense problems, forward and backward, beside qpth. Install torch and qpth first."""
    for n, shared in ((10, False), (50, False), (100, False), (100, True)):
        race_layers(n, shared)


def race_layers(n: int, shared: bool) -> None:
    import torch
    from qpth.qp import QPFunction

    from karush.torch import QPLayer

    random, count = np.random.default_rng(0), 128
    root, G = random.normal(size=(2, n, n) if shared else (2, count, n, n))
    P = root @ root.swapaxes(-1, -2) / n + 0.1 * np.eye(n)
    arrays = P, random.normal(size=(count, n)), G, random.uniform(size=(count, n))
    data, none = [torch.tensor(array, requires_grad=True) for array in arrays], torch.empty(0)

    def both_ways(layer: Any) -> Any:
        return torch.autograd.grad(layer(*data, none, none).square().sum(), data)

    layers = {"Karush": QPLayer(), "qpth": QPFunction(verbose=-1)}
    ours, theirs = (both_ways(layer)[1] for layer in layers.values())
    assert float((ours - theirs).abs().median() / ours.abs().median()) < 1e-3
    title = f"{n} variables and rows{', shared matrices' * shared}"
    report(title, least_times({name: partial(both_ways, each) for name, each in layers.items()}, 3))
    loss = QPLayer()(*data).square().sum()
    passes = {
        "backward": lambda: torch.autograd.grad(loss, data, retain_graph=True),
        "forward": lambda: QPLayer()(*data),
    }
    report("  Karush", least_times(passes, rounds=5))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="benches/peers/run python", description=__doc__)
    commands = parser.add_subparsers(required=True)
    changes = changes_race.edits, changes_race.drift, changes_race.frontier, changes_race.branching
    others = control_race.control, tiny, batch, cvxpy, layer, sweep.sweep, wide_race.wide
    for race in (*others, *changes):
        commands.add_parser(race.__name__, help=race.__doc__).set_defaults(race=race)
    parser.parse_args().race()
