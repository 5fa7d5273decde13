"""What every race needs: the data, the command, timers and a place for results."""

import json
import multiprocessing
import os
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from time import perf_counter
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

TARGET = Path(__file__).resolve().parents[2] / "target"
WORK = TARGET / "peers"
KARUSH = os.environ.get("KARUSH", str(TARGET / "release" / "karush"))

Array = NDArray[np.float64]
Result = TypeVar("Result")


def data(name: str) -> Path:
    path = Path(os.environ.get("KARUSH_DATA", ""), name)
    if not path.exists():
        sys.exit(f"{path} is missing: set KARUSH_DATA as docs/benchmarks.md describes")
    return path


def karush(*arguments: object) -> Any:
    """The JSON report of one command."""
    command = [KARUSH, *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)


def within(seconds: float, job: Callable[[], Result]) -> Result | None:
    """Runs a peer in a process of its own, which is the only way to stop some of them."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=lambda: sender.send(job()))
    process.start()
    sender.close()
    try:
        return receiver.recv() if receiver.poll(seconds) else None
    except EOFError:
        return None
    finally:
        process.kill()
        process.join()


def least_times(
    jobs: Mapping[str, Callable[[], Any]], rounds: int, calls: int = 1, budget: float = np.inf
) -> dict[str, float]:
    """The least time of a call to each job. They take turns, so that a slow spell hits them all.

    A job that has run for `budget` seconds gets no more turns.
    """
    times, spent = dict.fromkeys(jobs, np.inf), dict.fromkeys(jobs, 0.0)
    for _ in range(rounds):
        for name, job in jobs.items():
            if spent[name] < budget:
                start = perf_counter()
                for _ in range(calls):
                    job()
                seconds = perf_counter() - start
                times[name], spent[name] = min(times[name], seconds / calls), spent[name] + seconds
    return times


def report(title: str, times: dict[str, float]) -> None:
    """The first time is Karush's."""
    ours, *theirs = times.values()
    listed = ", ".join(f"{name} {seconds * 1e3:.4g} ms" for name, seconds in times.items())
    print(f"{title}: {listed}: {ours / min(theirs):.2f}×")


def geometric_mean(ratios: list[float]) -> float:
    return float(np.exp(np.log(ratios).mean())) if ratios else np.nan


class Results:
    """A race's outcomes by problem and solver. They are kept, so one solver can be run again."""

    def __init__(self, race: str) -> None:
        self.path = WORK / f"{race}.json"
        self.rows: dict[str, dict[str, Any]] = (
            json.loads(self.path.read_text()) if self.path.exists() else {}
        )

    def record(self, problem: str, solver: str, outcome: object) -> None:
        self.rows.setdefault(problem, {})[solver] = outcome
        self.path.write_text(json.dumps(self.rows))
