"""Race on QPs from ten fields, with every solver at its default settings and on one thread."""

from argparse import ArgumentParser, Namespace
from functools import partial

import numpy as np
from applications import problems
from harness import geometric_mean, within
from qp_peers import Answer
from qp_race import by_command, by_peer, save
from qp_suites import Problem

# The likeliest winners come first, since the best time so far limits the rest.
ORDER = ["piqp-sparse", "daqp", "piqp-dense", "clarabel", "osqp", "highs"]
DENSE, MOST_DENSE_VARIABLES = {"daqp", "piqp-dense"}, 2000
ACCURACY, TIGHT = 1e-6, 1e-10


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--only", default="", help="a regular expression for problems' names")
    parser.add_argument("--seed", type=int, default=0, help="for the problems' data")
    parser.add_argument("--limit", type=float, default=10, help="seconds for one solve")


def passes(p: Problem, answer: Answer) -> bool:
    return p.relative_error(answer.x, answer.multipliers) <= ACCURACY


def best_peer(p: Problem, limit: float) -> tuple[str, float]:
    """A peer whose answer misses runs again at a tight tolerance, and only that run is timed."""
    winner, best = "unsolved", np.inf
    for peer in ORDER:
        if peer in DENSE and p.n > MOST_DENSE_VARIABLES:
            continue
        allowed = min(limit, 0.5 + 2 * best)
        answer = within(allowed, partial(by_peer, peer, p, None))
        if answer and not passes(p, answer):
            answer = within(allowed, partial(by_peer, peer, p, TIGHT, TIGHT))
        if answer and passes(p, answer) and answer.seconds < best:
            winner, best = peer, answer.seconds
    return winner, best


def by_karush(p: Problem, limit: float) -> tuple[str, float]:
    """The back end and its time, or else what went wrong."""
    label, answer = by_command(save(p), limit)
    if answer is None:
        return label, np.inf
    return (label, answer.seconds) if passes(p, answer) else ("wrong", np.inf)


def run(options: Namespace) -> None:
    ratios, unsolved, alone = {}, 0, 0
    print(f"{'ms':19} {'Karush':>29} {'best peer':>23} {'ratio':>7}")
    for p in problems(options.seed, options.only):
        (backend, ours), (peer, theirs) = by_karush(p, options.limit), best_peer(p, options.limit)
        cells = f"{p.name:19} {backend:>18} {ours * 1e3:10.3f} {peer:>12} {theirs * 1e3:10.3f}"
        if ours == np.inf:
            unsolved += 1
        elif theirs == np.inf:
            alone += 1
        else:
            ratios[p.name] = ours / theirs
            cells += f" {ours / theirs:6.2f}×"
        print(cells, flush=True)

    if ratios:
        mean, worst = geometric_mean(list(ratios.values())), max(ratios, key=ratios.__getitem__)
        lost = sum(ratio > 1 for ratio in ratios.values())
        print(f"{mean:.2f}× the best peer's time; lost {lost} of {len(ratios)};", end=" ")
        print(f"the worst is {worst} at {ratios[worst]:.2f}×")
    print(f"not in the mean: {unsolved} that Karush did not solve, {alone} that no peer solved")
