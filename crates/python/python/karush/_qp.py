"""Convex quadratic programs, with their arguments in the order that qpsolvers uses."""

from typing import Self, Unpack

from numpy.typing import ArrayLike

from . import _karush
from ._arrays import MatrixLike

# Pickles of the first release look for the classes of a solution in this module.
from ._solution import Backend, Certificate, Residuals, Settings, Solution

__all__ = [
    "Backend",
    "BaseSolver",
    "Certificate",
    "Residuals",
    "Settings",
    "Solution",
    "Solver",
    "solve_qp",
]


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

    Matrices may be dense or sparse. P is given whole, as a `LowRank`, or as None for zero. A single
    number as lb or ub bounds every variable. `initvals` is a point to start from. Bad input, such
    as a P that is not convex, raises ValueError; every other outcome is a status.
    """
    if initvals is None:
        return _karush.solve_qp((P, q, G, h, A, b, lb, ub), settings)
    solver = Solver(P, q, G, h, A, b, lb, ub, **settings)
    solver.start_from_point(initvals)
    return solver.solve()


class BaseSolver:
    """What solvers have in common, whichever form their rows take."""

    _solver: _karush.Solver

    def solve(self) -> Solution:
        """Solves the problem as it now stands."""
        return self._solver.solve()

    def set_settings(self, **settings: Unpack[Settings]) -> None:
        """Replaces all the settings. Those not given return to their defaults."""
        self._solver.set_settings(settings)

    def set_hessian(self, P: MatrixLike) -> None:
        """Replaces P."""
        self._solver.set_hessian(P)

    def set_linear_cost(self, q: ArrayLike) -> None:
        """Replaces q."""
        self._solver.set_linear_cost(q)

    def set_bounds(self, lb: ArrayLike | None = None, ub: ArrayLike | None = None) -> None:
        """Replaces lb, ub or both. An infinite entry removes a bound."""
        self._solver.set_bounds(lb, ub)

    def start_from_point(self, x: ArrayLike) -> None:
        """Starts the next solve from x, which need not be feasible."""
        self._solver.start_from_point(x)

    def start_from_primal_dual(self, x: ArrayLike, y: ArrayLike, z: ArrayLike) -> None:
        """Starts the next solve from a point and its multipliers."""
        self._solver.start_from_primal_dual(x, y, z)

    def start_from_active_set(self, rows: ArrayLike, bounds: ArrayLike) -> None:
        """Starts the next solve from a similar solution's `active_rows` and `active_bounds`."""
        self._solver.start_from_active_set(rows, bounds)

    def start_cold(self) -> None:
        """Starts the next solve without a guess."""
        self._solver.start_cold()

    def set_cutoff(self, objective: float) -> None:
        """Lets a solve end as "cutoff" once it proves that no objective is smaller.

        The solution's `objective` is then that lower bound. Infinity switches this off.
        """
        self._solver.set_cutoff(objective)

    def checkpoint(self) -> _karush.Checkpoint:
        """Saves the bounds, the rows' limits and the start, but no matrix."""
        return self._solver.checkpoint()

    def restore(self, checkpoint: _karush.Checkpoint) -> None:
        """Goes back to a checkpoint's limits and start. Rows added since then stay."""
        self._solver.restore(checkpoint)

    def copy(self) -> Self:
        """An independent solver with the same problem, settings, start and factors."""
        new = object.__new__(type(self))
        new._solver = self._solver.copy()
        return new

    def __copy__(self) -> Self:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Self:
        return self.copy()


class Solver(BaseSolver):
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
        problem = _karush.Problem.standard_form((P, q, G, h, A, b, lb, ub))
        self._solver = _karush.Solver(problem, settings)

    def set_rows(self, G: MatrixLike | None = None, A: MatrixLike | None = None) -> None:
        """Replaces G and A together. Leave out only a matrix that the problem does not have."""
        self._solver.set_standard_rows(G, A)

    def set_row_limits(self, h: ArrayLike | None = None, b: ArrayLike | None = None) -> None:
        """Replaces h, b or both."""
        self._solver.set_standard_limits(h, b)
