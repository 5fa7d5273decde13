"""The settings of a solve, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias, TypedDict

import numpy as np
from numpy.typing import NDArray

from ._arrays import Floats

Backend: TypeAlias = Literal[
    "auto", "interior-point", "active-set", "decomposition", "conjugate-gradient", "coordinate"
]
Status: TypeAlias = Literal[
    "optimal",
    "infeasible",
    "unbounded",
    "inaccurate",
    "iteration-limit",
    "time-limit",
    "interrupted",
    "cutoff",
]


class Settings(TypedDict, total=False):
    """The keyword arguments of every solve. None means the default."""

    backend: Backend | None
    """The algorithm. "auto", the default, chooses by estimated cost."""
    eps_abs: float | None
    """An absolute tolerance, in place of the default test."""
    eps_rel: float | None
    """A relative tolerance, in place of the default test."""
    violation_tolerance: float | None
    """The largest KKT violation at which decomposition stops, in place of the default test."""
    max_iterations: int | None
    time_limit: float | None
    """In seconds."""
    memory_limit: float | None
    """The most bytes that a factorisation may need: 8 GB by default."""
    assume_convex: bool | None
    """Skips the convexity check. Optimal then means a KKT point."""
    presolve: bool | None
    """Whether a single solve first removes fixed variables and needless rows: True by default."""
    threads: int | None
    """The most threads to use. The default is OMP_NUM_THREADS if it is set, or else all cores."""
    verbose: bool | None
    """Prints a line for each iteration, and then one for each attempt."""
    callback: "Callable[[Progress], object] | None"
    """Is called after each iteration. If it returns True, the solve ends as "interrupted"."""


class Residuals(NamedTuple):
    """How far a point is from the KKT conditions, in the problem's own units."""

    primal: float
    dual: float
    gap: float


class Progress(NamedTuple):
    """The state of a solve after an iteration."""

    iteration: int
    backend: Backend
    purpose: str
    """The problem that the figures belong to: "solve" for the caller's own."""
    objective: float
    residuals: Residuals
    seconds: float


class Attempt(NamedTuple):
    """One method's run within a solve."""

    purpose: str
    """The problem that it worked on: "solve" for the caller's own."""
    backend: Backend
    algorithm: str
    form: str | None
    """How it solved the KKT equations, if it solves any."""
    precision: str
    iterations: int
    seconds: float
    ending: str
    """Why it ended: "solved", "stalled", "diverged", "over-budget", "refused" or "stopped"."""


@dataclass(frozen=True, eq=False)
class Certificate:
    """The checked proof that a problem has no optimum.

    If it is infeasible, Aᵀy + z = 0 while the sum of each multiplier times its limit is
    negative. If it is unbounded, the objective falls for ever along the ray x.
    """

    x: Floats | None = None
    y: Floats | None = None
    z: Floats | None = None
    size: float | None = None
    """If it is infeasible, the limits that conflict must move by at least this much in all."""
    share: float | None = None
    """The same as a share of those limits. One near their precision is a rounding error in them."""


@dataclass(frozen=True, eq=False)
class Solution:
    """The outcome of a solve. At an optimum, Px + q + Aᵀy + z = 0.

    For `solve_qp` and `Solver`, A stands for the rows of G and then those of A.

    An infeasible or unbounded problem has a `certificate`, and None for x, y and z. After any
    other status they hold the best point found.
    """

    status: Status
    x: Floats | None
    y: Floats | None
    """The multipliers of the rows: positive at an upper limit and negative at a lower one."""
    z: Floats | None
    """The multipliers of the bounds: positive at ub and negative at lb."""
    certificate: Certificate | None
    objective: float
    residuals: Residuals
    active_rows: NDArray[np.str_]
    """The limit that holds each row: "inactive", "lower", "upper" or "both".

    If the problem is infeasible, these are the limits that conflict. Limits that cross are "both".
    """
    active_bounds: NDArray[np.str_]
    """The bound that holds each variable, likewise."""
    convexity_checked: bool
    backend: Backend
    iterations: int
    seconds: float
    w: Floats | None = None
    """Vᵀx if P is a `LowRank`, and the residual Cx − d in least squares."""
    accuracy: float = np.inf
    """The largest residual over one plus its scale: how good a point without a verdict is."""
    attempts: tuple[Attempt, ...] = ()
    """Each method that ran, in order."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        # An earlier release's pickle has no accuracy, and the largest residual bounds it.
        vars(self).update({"accuracy": max(state["residuals"])} | state)


class Relaxation(NamedTuple):
    """The least total move of the limits that makes a problem feasible."""

    x: Floats
    """A point within the moved limits."""
    rows: Floats
    """Each row's move: negative lowers its lower limit, and positive raises its upper one."""
    bounds: Floats
    """The same for each variable's bounds."""
    total: float
    """The sum of the moves' magnitudes, each times its weight."""


class Check(NamedTuple):
    """What the verifier found at a point."""

    passed: bool
    objective: float
    residuals: Residuals
    excess: Residuals
    """Each residual divided by what the tolerance allows."""
