"""Time DAQP's warm re-solve on the steps that `cargo bench --bench qp -- closed-loop` saved."""

import json
from argparse import Namespace
from collections.abc import Callable
from time import perf_counter
from typing import Any

import daqp
import numpy as np
from harness import TARGET, Array

PASSES = 50


def least_mean_time(steps: list[Any], work: Callable[[Any], object]) -> float:
    def one_pass() -> float:
        start = perf_counter()
        for step in steps:
            work(step)
        return (perf_counter() - start) / len(steps)

    return min(one_pass() for _ in range(PASSES))


def dense(matrix: Any) -> Array:
    return np.array(matrix["dense"]["values"]).reshape(matrix["dense"]["shape"])


def run(_: Namespace) -> None:
    saved = json.loads((TARGET / "tmp" / "closed-loop.json").read_text())
    steps = [
        {
            "f": np.array(problem["q"]),
            "bupper": np.array(problem["ub"] + problem["u"]),
            "blower": np.array(problem["lb"] + problem["l"]),
        }
        for problem, _ in saved
    ]
    model, first = daqp.Model(), saved[0][0]
    model.setup(H=dense(first["P"]["matrix"]), A=dense(first["A"]), **steps[0])
    model.settings = {"primal_tol": 1e-9}

    solving = []
    for step, (_, solution) in list(zip(steps, saved, strict=True)) * PASSES:
        model.update(**step)
        x, _, _, info = model.solve()
        np.testing.assert_allclose(x, solution["x"], atol=1e-6)
        solving.append(info["solve_time"])
    solve = np.reshape(solving, (PASSES, -1)).mean(axis=1).min()

    # DAQP's clock leaves out the update, so that is timed here, less Python's cost for the call.
    tiny, one = daqp.Model(), np.ones(1)
    tiny_step = {"f": one, "bupper": one, "blower": -one}
    tiny.setup(H=np.eye(1), A=np.eye(1), **tiny_step)
    overhead = least_mean_time([tiny_step] * len(steps), lambda step: tiny.update(**step))
    update = least_mean_time(steps, lambda step: model.update(**step)) - overhead
    print(f"DAQP, warm: {update * 1e6:.1f} µs to update and {solve * 1e6:.1f} µs to solve")
