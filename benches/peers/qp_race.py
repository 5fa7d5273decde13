"""Race the QP back ends against PIQP, DAQP, Clarabel, OSQP and HiGHS, on one thread."""

import re
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

import numpy as np
from harness import WORK, Results, geometric_mean, karush, within
from qp_peers import PEERS, Answer
from qp_suites import SUITES, Problem

BACKENDS = ["auto", "interior-point", "active-set"]
USUAL_SOLVERS = [*BACKENDS, "piqp-dense", "daqp", "piqp-sparse", "clarabel"]
SPARSE_SOLVERS = {
    "maros": ["auto", "piqp-sparse", "clarabel"],
    "large": ["auto", "piqp-sparse", "clarabel", "osqp"],
    "netlib": ["auto", "highs"],
}
# A solve is repeated for about this many seconds, and the fastest counts.
REPEAT_FOR, MOST_REPEATS = 0.1, 30
# Its P is printed to six digits, which leaves an eigenvalue of −1.3e-5. No peer checks for that.
NOT_QUITE_CONVEX = "VALUES"


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("--eps", type=float, default=1e-6, help="the absolute tolerance")
    parser.add_argument("--solvers", nargs="*", choices=[*BACKENDS, *PEERS], help="those to run")
    parser.add_argument("--only", default="", help="a regular expression for problems' names")
    parser.add_argument("--limit", type=float, default=10, help="seconds for one solve")


def repeats(seconds: float) -> int:
    return int(np.clip(REPEAT_FOR / max(seconds, 1e-9), 1, MOST_REPEATS))


def by_peer(peer: str, p: Problem, eps: float | None, rel: float = 0) -> Answer | None:
    first = PEERS[peer](p, eps, rel)
    if first is None:
        return None
    others = [PEERS[peer](p, eps, rel) for _ in range(repeats(first.seconds) - 1)]
    return min(filter(None, [first, *others]), key=lambda answer: answer.seconds)


def path_of(p: Problem) -> Path:
    return Path(WORK, "problems", f"{p.name}.json")


def save(p: Problem) -> Path:
    path = path_of(p)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(p.to_json())
    return path


def by_command(path: Path, limit: float, *flags: object) -> tuple[str, Answer | None]:
    """The back end and its answer, or the status if that is not optimal."""
    command = ["solve", path, "--threads", 1, "--time-limit", limit, *flags]
    report = karush(*command)
    if report["status"] != "optimal":
        return report["status"], None
    if repeats(report["seconds"]) > 1:
        report = karush(*command, "--repeat", repeats(report["seconds"]))
    x, multipliers = np.array(report["x"]), np.array(report["z"] + report["y"])
    return report["backend"], Answer(x, multipliers, report["seconds"])


def by_karush(backend: str, p: Problem, options: Namespace) -> Answer | None:
    path = path_of(p) if path_of(p).exists() else save(p)
    flags = ["--backend", backend, "--eps-abs", options.eps]
    flags += ["--assume-convex"] * (p.name == NOT_QUITE_CONVEX)
    return by_command(path, options.limit, *flags)[1]


def outcome(solver: str, p: Problem, options: Namespace) -> float | str:
    """The time of an answer that passes the check here. One that misses tenfold is wrong."""
    if solver in BACKENDS:
        answer = by_karush(solver, p, options)
    else:
        answer = within(options.limit, partial(by_peer, solver, p, options.eps))
    if answer is None:
        return "unsolved"
    excess = p.error(answer.x, answer.multipliers) / options.eps
    return answer.seconds if excess <= 1 else "unsolved" if excess <= 10 else "wrong"


def results(suite: str, eps: float) -> Results:
    return Results(f"{suite}-{eps:g}")


def times(row: dict[str, float | str]) -> dict[str, float]:
    return {solver: value for solver, value in row.items() if isinstance(value, float)}


def best_peer(row: dict[str, float | str]) -> float | None:
    return min((time for solver, time in times(row).items() if solver in PEERS), default=None)


def run(options: Namespace) -> None:
    everyone = SPARSE_SOLVERS.get(options.suite, USUAL_SOLVERS)
    table, rows = results(options.suite, options.eps), []
    print(f"{'ms':14}", *(f"{solver:>14}" for solver in everyone))
    for p in SUITES[options.suite]():
        if re.search(options.only, p.name):
            for solver in everyone if options.solvers is None else options.solvers:
                table.record(p.name, solver, outcome(solver, p, options))
            rows.append(table.rows.get(p.name, {}))
            cells = rows[-1] | {s: f"{time * 1e3:.4f}" for s, time in times(rows[-1]).items()}
            print(f"{p.name:14}", *(f"{cells.get(s, ''):>14}" for s in everyone), flush=True)

    print(f"some peer: solved {sum(best_peer(row) is not None for row in rows)}/{len(rows)}")
    for solver in (solver for solver in everyone if any(solver in row for row in rows)):
        solved = [row for row in rows if solver in times(row)]
        wrong = sum(row.get(solver) == "wrong" for row in rows)
        ratio = geometric_mean([row[solver] / best for row in solved if (best := best_peer(row))])
        print(f"{solver}: solved {len(solved)}, wrong {wrong}, {ratio:.2f}× the best peer's time")
