"""Convex quadratic programs, with their arguments in the order that qpsolvers uses."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from . import _karush
from ._arrays import Floats, MatrixLike, matrix, vector

Backend: TypeAlias = Literal["auto", "interior-point", "active-set", "decomposition"]
Status: TypeAlias = Literal[
    "optimal", "infeasible", "unbounded", "inaccurate", "iteration-limit", "time-limit"
]

_SINGLE_ASYMMETRY = 8 * np.finfo(np.float32).eps
# The compiled module knows an activity by its position here.
_ACTIVITIES = np.array(["inactive", "lower", "upper", "both"])


class Settings(TypedDict, total=False):
    """The keyword arguments of `solve_qp` and `Solver`. None means the default."""

    backend: Backend | None
    """The algorithm. "auto", the default, chooses by size and structure."""
    eps_abs: float | None
    """An absolute tolerance, in place of the default test, which ignores the problem's units."""
    eps_rel: float | None
    """A relative tolerance, in place of the default test."""
    violation_tolerance: float | None
    """The largest KKT violation at which decomposition stops: 1e-3 by default."""
    max_iterations: int | None
    time_limit: float | None
    """In seconds."""
    memory_limit: float | None
    """The most bytes that a factorisation may need: 8 GB by default."""
    assume_convex: bool | None
    """Skips the convexity check. Optimal then means a KKT point."""
    threads: int | None
    """The most threads to use. The default is OMP_NUM_THREADS if it is set, or else all cores."""


class Residuals(NamedTuple):
    """How far a point is from the KKT conditions, in the problem's own units."""

    primal: float
    dual: float
    gap: float


@dataclass(frozen=True, eq=False)
class Certificate:
    """The checked proof that a problem has no optimum.

    If it is infeasible, [G; A]ᵀy + z = 0 while the sum of each multiplier times its limit is
    negative. If it is unbounded, the objective falls for ever along the ray x.
    """

    x: Floats | None = None
    y: Floats | None = None
    z: Floats | None = None


@dataclass(frozen=True, eq=False)
class Solution:
    """The outcome of a solve. At an optimum, Px + q + [G; A]ᵀy + z = 0.

    An infeasible or unbounded problem has a `certificate`, and None for x, y and z. After any
    other status they hold the best point found.
    """

    status: Status
    x: Floats | None
    y: Floats | None
    """The multipliers of the rows of G, then of the rows of A."""
    z: Floats | None
    """The multipliers of the bounds: positive at ub and negative at lb."""
    certificate: Certificate | None
    objective: float
    residuals: Residuals
    active_rows: NDArray[np.str_]
    """The limit that holds each row: "inactive", "lower", "upper" or "both"."""
    active_bounds: NDArray[np.str_]
    """The bound that holds each variable, likewise."""
    convexity_checked: bool
    backend: Backend
    iterations: int
    seconds: float


def solve_qp(
    P: MatrixLike,
    q: ArrayLike,
    G: MatrixLike | None = None,
    h: ArrayLike | None = None,
    A: MatrixLike | None = None,
    b: ArrayLike | None = None,
    lb: ArrayLike | None = None,
    ub: ArrayLike | None = None,
    *,
    initvals: ArrayLike | None = None,
    **settings: Unpack[Settings],
) -> Solution:
    """Minimises ½xᵀPx + qᵀx subject to Gx ≤ h, Ax = b and lb ≤ x ≤ ub.

    Matrices may be dense or sparse, and P is given whole. A single number as lb or ub bounds every
    variable. `initvals` is a point to start from. Bad input, such as a P that is not convex, raises
    ValueError; every other outcome is a status.
    """
    if initvals is None:
        return _solution(_karush.solve_qp(_problem(P, q, G, h, A, b, lb, ub), dict(settings)))
    solver = Solver(P, q, G, h, A, b, lb, ub, **settings)
    solver.start_from_point(initvals)
    return solver.solve()


class Solver:
    """Solves a sequence of problems of one shape. The arguments are those of `solve_qp`.

    Each solve starts from the last one, and keeps every factorisation that the updates left valid.
    An update that raises ValueError changes nothing. One thread may use a solver at a time.
    """

    def __init__(
        self,
        P: MatrixLike,
        q: ArrayLike,
        G: MatrixLike | None = None,
        h: ArrayLike | None = None,
        A: MatrixLike | None = None,
        b: ArrayLike | None = None,
        lb: ArrayLike | None = None,
        ub: ArrayLike | None = None,
        **settings: Unpack[Settings],
    ) -> None:
        problem = _problem(P, q, G, h, A, b, lb, ub)
        self._solver = _karush.Solver(problem, dict(settings))
        self._variables = len(problem[1])

    def solve(self) -> Solution:
        """Solves the problem as it now stands."""
        return _solution(self._solver.solve())

    def set_settings(self, **settings: Unpack[Settings]) -> None:
        """Replaces all the settings. Those not given return to their defaults."""
        self._solver.set_settings(dict(settings))

    def set_hessian(self, P: MatrixLike) -> None:
        """Replaces P."""
        self._solver.set_hessian(_hessian(P, self._variables))

    def set_linear_cost(self, q: ArrayLike) -> None:
        """Replaces q."""
        self._solver.set_linear_cost(vector("q", q))

    def set_rows(self, G: MatrixLike | None = None, A: MatrixLike | None = None) -> None:
        """Replaces G and A together. Leave out only a matrix that the problem does not have."""
        self._solver.set_rows(_rows("G", G), _rows("A", A))

    def set_row_limits(self, h: ArrayLike | None = None, b: ArrayLike | None = None) -> None:
        """Replaces h, b or both."""
        self._solver.set_row_limits(
            None if h is None else vector("h", h), None if b is None else vector("b", b)
        )

    def set_bounds(self, lb: ArrayLike | None = None, ub: ArrayLike | None = None) -> None:
        """Replaces lb, ub or both. An infinite entry removes a bound."""
        self._solver.set_bounds(
            None if lb is None else _bound("lb", lb, self._variables),
            None if ub is None else _bound("ub", ub, self._variables),
        )

    def start_from_point(self, x: ArrayLike) -> None:
        """Starts the next solve from x, which need not be feasible."""
        self._solver.start_from_point(vector("x", x))

    def start_from_active_set(self, rows: ArrayLike, bounds: ArrayLike) -> None:
        """Starts the next solve from a similar solution's `active_rows` and `active_bounds`."""
        self._solver.start_from_active_set(_codes(rows), _codes(bounds))

    def start_cold(self) -> None:
        """Starts the next solve without a guess."""
        self._solver.start_cold()


def _problem(
    P: MatrixLike, q: ArrayLike, G: Any, h: Any, A: Any, b: Any, lb: Any, ub: Any
) -> tuple[Any, ...]:
    q = vector("q", q)
    for names, rows, limits in (("G and h", G, h), ("A and b", A, b)):
        if (rows is None) != (limits is None):
            raise ValueError(f"{names} must be given together")
    return (
        _hessian(P, len(q)),
        q,
        _rows("G", G),
        vector("h", () if h is None else h),
        _rows("A", A),
        vector("b", () if b is None else b),
        _bound("lb", -np.inf if lb is None else lb, len(q)),
        _bound("ub", np.inf if ub is None else ub, len(q)),
    )


def _hessian(P: MatrixLike | None, variables: int) -> MatrixLike:
    if P is None:
        return sparse.csr_array((variables, variables))
    wide = matrix("P", P)
    # The library would judge the rounding of single precision by the standard of double.
    single = getattr(P, "dtype", None) == np.float32 and wide.shape == (variables, variables)
    if single and variables and abs(wide - wide.T).max() <= _SINGLE_ASYMMETRY * abs(wide).max():
        return matrix("P", (wide + wide.T) / 2)
    return wide


def _rows(name: str, values: MatrixLike | None) -> MatrixLike | None:
    rows = None if values is None else matrix(name, values)
    # An empty list has no width.
    return None if rows is None or rows.shape == (1, 0) else rows


def _bound(name: str, values: ArrayLike, variables: int) -> Floats:
    bound = vector(name, values)
    return bound.repeat(variables) if np.ndim(values) == 0 else bound


def _codes(activities: ArrayLike) -> NDArray[np.uint8]:
    names = np.asarray(activities, dtype=str)
    codes = np.full(names.shape, len(_ACTIVITIES), dtype=np.uint8)
    for code, name in enumerate(_ACTIVITIES):
        codes[names == name] = code
    return codes.ravel()


def _solution(fields: dict[str, Any]) -> Solution:
    certificate = None
    if fields["status"] == "infeasible":
        certificate = Certificate(y=fields["y"], z=fields["z"])
    elif fields["status"] == "unbounded":
        certificate = Certificate(x=fields["x"])
    if certificate is not None:
        fields.update(x=None, y=None, z=None)
    fields["residuals"] = Residuals(*fields["residuals"])
    for name in ("active_rows", "active_bounds"):
        fields[name] = _ACTIVITIES.take(fields[name])
    return Solution(certificate=certificate, **fields)
