"""A problem with two-sided rows, as the Rust library states it."""

import copy
import math
import os
import warnings
from collections.abc import Iterable
from typing import Literal, Self, Unpack

from numpy.typing import ArrayLike

from . import _karush
from ._arrays import LowRank, MatrixLike, columns, selected
from ._batch import BatchSolution, solve_batch
from ._derivatives import Derivatives, Form, form_of, hessian_form
from ._path import Path
from ._qp import BaseSolver
from ._solution import Check, Relaxation, Settings, Solution


def _vector(name: str) -> property:
    return property(lambda problem: problem._problem.vector(name), doc=f"A copy of {name}.")


class Problem:
    """Minimise ½xᵀPx + qᵀx + constant subject to l ≤ Ax ≤ u and lb ≤ x ≤ ub.

    Matrices may be dense or sparse. P is given whole, as a `LowRank`, or as None for zero. A single
    number as a limit holds for every row or variable. The data is checked and copied, and does not
    change afterwards; to change it between solves, use `solver`.
    """

    name: str = ""
    sense: Literal["minimise", "maximise"] = "minimise"
    """The sense in a file. The problem itself is always a minimisation, negated if need be."""
    variables: list[str] | None = None
    """The names of the variables in a file."""
    rows: list[str] | None = None
    """The names of the rows in a file."""

    def __init__(
        self,
        P: MatrixLike | None,
        q: ArrayLike,
        A: MatrixLike | None = None,
        l: ArrayLike | None = None,
        u: ArrayLike | None = None,
        lb: ArrayLike | None = None,
        ub: ArrayLike | None = None,
        *,
        constant: float = 0.0,
    ) -> None:
        self._problem = _karush.Problem.two_sided(P, q, constant, (A, l, u, lb, ub))
        self._forms: dict[str, Form] | None = {"P": hessian_form(P), "A": form_of(A)}

    @classmethod
    def _of(cls, problem: _karush.Problem, forms: dict[str, Form] | None = None) -> Self:
        new = cls.__new__(cls)
        new._problem, new._forms = problem, forms
        return new

    @classmethod
    def least_squares(
        cls,
        C: MatrixLike,
        d: ArrayLike,
        A: MatrixLike | None = None,
        l: ArrayLike | None = None,
        u: ArrayLike | None = None,
        lb: ArrayLike | None = None,
        ub: ArrayLike | None = None,
    ) -> Self:
        """Minimise ½‖Cx − d‖², without forming CᵀC. A solution's `w` is Cx − d."""
        problem = _karush.Problem.least_squares(C, d, (A, l, u, lb, ub))
        return cls._of(problem, {"P": form_of(C, transposed=True), "A": form_of(A)})

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Reads a QPS, MPS, LP or JSON file, gzipped or not."""
        problem, names, doubts = _karush.Problem.load(path)
        for doubt in doubts:
            warnings.warn(f"{os.fspath(path)}: {doubt}", stacklevel=2)
        new = cls._of(problem)
        new.name, new.sense, new.variables, new.rows = names
        return new

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes JSON or LP if the name ends in .json or .lp, and otherwise QPS."""
        names = self.name, self.sense, list(self.variables or ()), list(self.rows or ())
        for change in self._problem.save(path, names):
            warnings.warn(change, stacklevel=2)

    q, d, l, u, lb, ub = map(_vector, ["q", "d", "l", "u", "lb", "ub"])

    @property
    def P(self) -> MatrixLike:
        """A copy of P, as a sparse matrix or a `LowRank`. In least squares, V is Cᵀ."""
        P = self._problem.matrix("P")
        return LowRank(self._problem.vector("D"), self._problem.matrix("V")) if P is None else P

    @property
    def A(self) -> MatrixLike:
        """A copy of A, as a sparse matrix."""
        return self._problem.matrix("A")

    @property
    def constant(self) -> float:
        """The objective's constant term."""
        return self._problem.constant()

    def __repr__(self) -> str:
        variables, rows = self._problem.sizes()
        return f"<karush.Problem with {variables} variables and {rows} rows>"

    def soften(self, rows: Iterable[int], linear: ArrayLike, quadratic: ArrayLike = 0.0) -> Self:
        """A problem in which these rows may be violated by s, at linear·s + ½·quadratic·s².

        A price is one number, or one for each of these rows. Two slacks are appended to x for each
        row: how far it falls below its lower limit, and how far it rises above its upper one.
        """
        rows, new = list(rows), copy.copy(self)
        new._problem, new._forms = self._problem.soften(rows, linear, quadratic), None
        if self.variables is not None:
            names = [f"r{i}" if self.rows is None else self.rows[i] for i in rows]
            slacks = [f"{name}_{side}" for name in names for side in ("below", "above")]
            new.variables = [*self.variables, *slacks]
        return new

    def solve(self, **settings: Unpack[Settings]) -> Solution:
        """Solves the problem once."""
        return self._problem.solve(settings)

    def irreducible_conflict(self, **settings: Unpack[Settings]) -> Solution | None:
        """A proof of infeasibility from whose active set no limit can be left out.

        None unless the problem is proved infeasible, and the search ends within the time limit.
        """
        return self._problem.irreducible_conflict(settings)

    def least_relaxation(
        self,
        *,
        l: ArrayLike = 1.0,
        u: ArrayLike = 1.0,
        lb: ArrayLike = 1.0,
        ub: ArrayLike = 1.0,
        **settings: Unpack[Settings],
    ) -> Relaxation | None:
        """The moves of the limits, least in their weighted sum, that make the problem feasible.

        The arguments are the weights of those limits, and infinity holds one fixed. The moves are
        all zero if it already is feasible. None if that linear program ends with no verdict.
        """
        if (found := self._problem.least_relaxation((l, u, lb, ub), settings)) is None:
            return None
        (x, rows, bounds), total = found
        return Relaxation(x, rows, bounds, total)

    def path(
        self,
        q: ArrayLike | None = None,
        l: ArrayLike | None = None,
        u: ArrayLike | None = None,
        lb: ArrayLike | None = None,
        ub: ArrayLike | None = None,
        d: ArrayLike | None = None,
        *,
        start: float = 0.0,
        end: float = math.inf,
        **settings: Unpack[Settings],
    ) -> Path:
        """Traces the optimum as t goes from `start` to `end`, upwards or downwards.

        The problem at t has its own vectors, plus t times those that are given here.
        """
        return Path(_karush.Path(self._problem, q, d, (l, u, lb, ub), (start, end), settings))

    def solver(self, **settings: Unpack[Settings]) -> "ProblemSolver":
        """A solver for a sequence of problems that starts with this one."""
        return ProblemSolver(self, **settings)

    def solve_batch(
        self,
        *,
        P: MatrixLike | None = None,
        q: ArrayLike | None = None,
        d: ArrayLike | None = None,
        A: MatrixLike | None = None,
        l: ArrayLike | None = None,
        u: ArrayLike | None = None,
        lb: ArrayLike | None = None,
        ub: ArrayLike | None = None,
        **settings: Unpack[Settings],
    ) -> BatchSolution:
        """Solves many problems that are this one but for the data given.

        The first axis of each argument counts the problems. Sparse matrices come as a list.
        """
        own = {"P": P, "q": q, "d": d, "A": A, "l": l, "u": u, "lb": lb, "ub": ub}
        return solve_batch(self._problem, self._derivative_forms(), own, settings)

    def derivatives(self, solution: Solution, gradient: ArrayLike) -> Derivatives:
        """The derivatives of a loss by the data, given its gradient at the optimal x."""
        found = _karush.Derivatives(self._problem, solution, gradient)
        return Derivatives(found, self._problem, self._derivative_forms())

    def _derivative_forms(self) -> dict[str, Form]:
        return self._forms or {"P": hessian_form(self.P), "A": form_of(self.A)}

    def check_point(
        self, x: ArrayLike, y: ArrayLike | None, z: ArrayLike | None, **settings: Unpack[Settings]
    ) -> Check:
        """Judges any point and multipliers, such as another solver's. None stands for zeros."""
        return Check(*self._problem.check_point((x, y, z), settings))

    def verify(
        self, solution: Solution, *, eps_abs: float | None = None, eps_rel: float | None = None
    ) -> bool:
        """Whether a solution proves its status for this problem, by the tolerances given."""
        return self._problem.verify(solution, eps_abs, eps_rel)


class ProblemSolver(BaseSolver):
    """As `Solver`, with the two-sided rows of a `Problem`. Rows and variables may come and go."""

    def __init__(self, problem: Problem, **settings: Unpack[Settings]) -> None:
        self._solver = _karush.Solver(problem._problem, settings)

    def problem(self) -> Problem:
        """A copy of the problem as it now stands."""
        return Problem._of(self._solver.problem())

    def set_target(self, d: ArrayLike) -> None:
        """Replaces d in least squares."""
        self._solver.set_target(d)

    def set_rows(self, A: MatrixLike) -> None:
        """Replaces A."""
        self._solver.set_rows(A)

    def set_row_limits(self, l: ArrayLike | None = None, u: ArrayLike | None = None) -> None:
        """Replaces l, u or both. Infinite limits switch a row off."""
        self._solver.set_row_limits(l, u)

    def add_rows(
        self, A: MatrixLike, l: ArrayLike | None = None, u: ArrayLike | None = None
    ) -> None:
        """Appends the rows l ≤ Ax ≤ u. A vector is one row."""
        self._solver.add_rows(A, l, u)

    def add_variables(
        self,
        q: ArrayLike,
        A: MatrixLike | None = None,
        lb: ArrayLike | None = None,
        ub: ArrayLike | None = None,
        P: MatrixLike | None = None,
    ) -> None:
        """Adds variables with the costs q and the columns A, last but before any slacks.

        P is their columns of P, with a row for each old variable and each new one, or else their
        own block. If the problem's P is a `LowRank`, it is one with the new entries of D and rows
        of V. A vector is one column.
        """
        self._solver.add_variables(q, columns("A", A), (lb, ub), columns("P", P))

    def remove_rows(self, indices: ArrayLike) -> None:
        """Removes rows, by their indices or by a mask. Later ones are renumbered."""
        self._solver.remove_rows(selected("rows", indices, self._solver.sizes()[1]))

    def remove_variables(self, indices: ArrayLike) -> None:
        """Removes variables as if they were zero, by their indices or by a mask."""
        self._solver.remove_variables(selected("variables", indices, self._solver.sizes()[0]))
