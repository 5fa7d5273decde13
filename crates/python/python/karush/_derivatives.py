"""Derivatives of a solution, in the shapes that the data was given in."""

from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from . import _karush
from ._arrays import Floats, LowRank, MatrixLike, matrix

# The rows and columns of a sparse matrix's stored entries, or None for a dense matrix. A batch
# with a matrix for each problem has a list of these.
Pattern: TypeAlias = tuple[NDArray[np.uintp], NDArray[np.uintp]] | None
Form: TypeAlias = Pattern | list[Pattern]


def form_of(values: MatrixLike, transposed: bool = False) -> Pattern:
    if not sparse.issparse(values):
        return None
    stored = matrix("a matrix", values.T if transposed else values).tocoo()
    return stored.row.astype(np.uintp), stored.col.astype(np.uintp)


def hessian_form(P: MatrixLike) -> Pattern:
    """The pattern of P, or of V if P is low-rank. An absent P has no entries."""
    if P is None:
        return np.zeros(0, np.uintp), np.zeros(0, np.uintp)
    return form_of(P.V if isinstance(P, LowRank) else P)


def _vector(name: str) -> property:
    return property(lambda self: self._vector(name), doc=f"The derivatives by {name}.")


class Derivatives:
    """The derivatives of a loss by a problem's data, each computed when it is asked for.

    A sparse matrix gets derivatives by its stored entries. In a batch, data that the problems share
    gets the sum over them, and other data gets a first axis or a list, as it was given.
    """

    def __init__(
        self,
        found: _karush.Derivatives,
        problem: _karush.Problem,
        forms: dict[str, Form],
        batched: frozenset[str] | None = None,
    ) -> None:
        self._found, self._problem, self._forms, self._batched = found, problem, forms, batched
        self._count = len(found)

    @cached_property
    def degeneracy(self) -> Any:
        """Why the derivatives may not exist, or "" if they do. A batch has an array of these.

        "weakly-active": a limit holds with no multiplier, so they are one-sided.
        "dependent-limits": the multipliers are not unique, and nor are the derivatives by the rows.
        "not-unique": the loss differs between optima, and all are given as zero.
        "not-optimal": the solution is not an optimum, and all are given as zero.
        """
        names = self._found.degeneracy()
        return names[0] if self._batched is None else np.array(names, dtype=str)

    q, d, l, u, lb, ub = map(_vector, ["q", "d", "l", "u", "lb", "ub"])

    @cached_property
    def P(self) -> MatrixLike:
        """The derivatives by P, which are symmetric. They are a `LowRank` if P is."""
        n, rank = self._problem.sizes()[0], self._found.rank()
        if not rank:
            return self._matrix("P", (n, n), self._forms["P"])
        diagonal, own = np.arange(n, dtype=np.uintp), isinstance(self._forms["P"], list)
        D = self._found.entries("P", (n, n), (diagonal, diagonal), (0, self._count), not own)
        V = self._matrix("V", (n, rank), self._forms["P"])
        return LowRank(D.reshape(self._count, n) if own else D, V)

    @property
    def C(self) -> MatrixLike:
        """The derivatives by C, in least squares."""
        return self.P.V.T

    @cached_property
    def A(self) -> MatrixLike:
        """The derivatives by A."""
        n, m = self._problem.sizes()
        return self._matrix("A", (m, n), self._forms["A"])

    def _vector(self, name: str) -> Floats:
        values = self._found.vector(name)
        if self._batched is None:
            return values
        each = values.reshape(self._count, len(self._problem.vector(name)))
        return each if name in self._batched else each.sum(axis=0)

    def _matrix(self, name: str, shape: tuple[int, int], form: Form) -> MatrixLike:
        def dense(problems: tuple[int, int], summed: bool) -> Floats:
            values = self._found.entries(name, shape, None, problems, summed)
            return values.reshape(shape if summed else (self._count, *shape))

        def total(pattern: Pattern, problems: tuple[int, int]) -> MatrixLike:
            if pattern is None:
                return dense(problems, summed=True)
            values = self._found.entries(name, shape, pattern, problems, True)
            return sparse.csr_array((values, pattern), shape)

        if not isinstance(form, list):
            return total(form, (0, self._count))
        if not any(form):
            return dense((0, self._count), summed=False)
        return [total(pattern, (k, k + 1)) for k, pattern in enumerate(form)]
