"""Model predictive control: a QP stated stage by stage."""

from collections.abc import Iterable
from typing import Any, TypeAlias, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from . import _karush
from ._arrays import Floats, MatrixLike, floats, is_stack, matrix
from ._problem import Problem
from ._solution import Settings, Solution

Stages: TypeAlias = int | slice | None
Limits: TypeAlias = tuple[ArrayLike | None, ArrayLike | None]

# What the last stage has too, since it involves no input.
_OF_THE_STATE = ("Q", "q", "x_ref", "x_bounds")


class StageData(TypedDict, total=False):
    """The keyword arguments of `Controller.update`. x̃ is x − x_ref, and ũ is u − u_ref."""

    A: MatrixLike
    B: MatrixLike
    c: ArrayLike
    """The next state is Ax + Bu + c. A and B are given together."""
    Q: MatrixLike
    S: MatrixLike
    R: MatrixLike
    W: MatrixLike
    q: ArrayLike
    r: ArrayLike
    """The cost is ½x̃ᵀQx̃ + ũᵀSx̃ + ½ũᵀRũ + ½ΔuᵀWΔu + qᵀx + rᵀu."""
    x_ref: ArrayLike
    u_ref: ArrayLike
    x_bounds: Limits
    u_bounds: Limits
    du_bounds: Limits
    """Lower and upper bounds on x, u and Δu. None is no bound."""
    C: MatrixLike
    D: MatrixLike
    row_limits: Limits
    """Lower and upper limits on Cx + Du. If only one matrix is given, the other is zero."""


class Controller:
    """Plans the states x₀ … x_N and the inputs u₀ … u_{N−1} that cost least, where N is `horizon`.

    The dynamics start as x⁺ = Ax + Bu, with no cost and no limit. `update` sets the rest.
    """

    def __init__(
        self, horizon: int, A: MatrixLike, B: MatrixLike, **settings: Unpack[Settings]
    ) -> None:
        if horizon < 1:
            raise ValueError(f"the horizon must be at least 1, not {horizon}")
        self._horizon = horizon
        self._states, self._inputs = _shape("B", B)
        self._controller = _karush.Controller(horizon, self._states, self._inputs, settings)
        self._rows = [0] * (horizon + 1)
        # Whether the rows that were last given for all stages went to the last one too.
        self._rows_reach_the_end = False
        self.update(A=A, B=B)

    def update(self, stages: Stages = None, /, **data: Unpack[StageData]) -> None:
        """Changes one stage, a slice of them, or by default all that can take the data.

        The last stage is number N, or −1, and takes what involves no input. Data with an extra
        first axis, or a list of matrices, has an entry for each stage, and other data is shared. A
        single number fills a vector. If an argument is refused, others may have been applied.
        """
        given: dict[str, Any] = dict(data)
        for name in given.keys() - StageData.__annotations__.keys():
            raise TypeError(f"a stage has nothing named {name!r}")
        if ("A" in given) != ("B" in given):
            raise ValueError("A and B must be given together")
        if "A" in given:
            dynamics = {name: given.pop(name) for name in "AB"}
            self._set_matrices(self._span(stages, False), dynamics)
        if "C" in given or "D" in given:
            self._set_rows(stages, given.pop("C", None), given.pop("D", None))
        for name, value in given.items():
            is_row = name == "row_limits"
            span = self._span(stages, self._rows_reach_the_end if is_row else name in _OF_THE_STATE)
            if name.isupper():
                self._set_matrices(span, {name: value})
            elif span:
                length = self._states if name in (*_OF_THE_STATE, "c") else self._inputs
                self._set_vectors(span, name, value, self._rows[span.start] if is_row else length)

    def soften(
        self, rows: Iterable[int], linear: float, quadratic: float = 0.0, stages: Stages = None
    ) -> None:
        """Lets these rows of Cx + Du be violated by s, at linear·s + ½·quadratic·s²."""
        span = self._span(stages, self._rows_reach_the_end)
        self._controller.soften((span.start, span.stop), list(rows), linear, quadratic)

    def set_state(self, x: ArrayLike) -> None:
        """Sets the first state."""
        self._controller.set_state(x)

    def set_previous_input(self, u: ArrayLike) -> None:
        """Sets the input from which the first stage's Δu is measured. `shift` sets it too."""
        self._controller.set_previous_input(u)

    def set_settings(self, **settings: Unpack[Settings]) -> None:
        """Replaces all the settings. Those not given return to their defaults."""
        self._controller.set_settings(settings)

    def problem(self) -> Problem:
        """A copy of the QP as it now stands."""
        return Problem._of(self._controller.problem())

    def solve(self) -> Solution:
        """Solves the QP. Unless that is infeasible or unbounded, the point becomes the plan."""
        return self._controller.solve()

    @property
    def states(self) -> Floats:
        """The planned states, one in each of N + 1 rows."""
        return self._controller.states().reshape(self._horizon + 1, self._states)

    @property
    def inputs(self) -> Floats:
        """The planned inputs, one in each of N rows."""
        return self._controller.inputs().reshape(self._horizon, self._inputs)

    @property
    def first_input(self) -> Floats:
        """The input to apply now."""
        return self._controller.first_input()

    def shift(self) -> None:
        """Moves the plan and its multipliers one stage on, as the start of the next solve."""
        self._controller.shift()

    def start_cold(self) -> None:
        """Starts the next solve without a guess."""
        self._controller.start_cold()

    def _span(self, stages: Stages, with_last: bool) -> range:
        if stages is None:
            return range(self._horizon + with_last)
        chosen = range(self._horizon + 1)[stages]
        span = chosen if isinstance(chosen, range) else range(chosen, chosen + 1)
        if span.step != 1:
            raise ValueError("the stages must follow one another")
        return span

    def _set_matrices(self, span: range, matrices: dict[str, MatrixLike]) -> None:
        lists = [_each(name, value, span) for name, value in matrices.items()]
        self._controller.set_matrices(next(iter(matrices)), (span.start, span.stop), lists)

    def _set_vectors(self, span: range, name: str, value: Any, length: int) -> None:
        values = [value]
        if name.endswith(("_bounds", "_limits")):
            if not isinstance(value, tuple | list) or len(value) != 2:
                raise ValueError(f"{name} must be a pair: the lower limits and the upper ones")
            values = [
                -np.inf if value[0] is None else value[0],
                np.inf if value[1] is None else value[1],
            ]
        arrays = []
        for array in (floats(name, each) for each in values):
            if array.ndim > 2 or (array.ndim == 2 and len(array) != len(span)):
                raise ValueError(f"{name} has the shape {array.shape}, not {len(span), length}")
            arrays.append(np.full((1, length), array) if array.ndim == 0 else np.atleast_2d(array))
        self._controller.set_vectors(name, (span.start, span.stop), arrays)

    def _set_rows(self, stages: Stages, C: MatrixLike | None, D: MatrixLike | None) -> None:
        span = self._span(stages, with_last=D is None)
        count = (_shape("D", D) if C is None else _shape("C", C))[0]
        all_C = _each("C", sparse.csr_array((count, self._states)) if C is None else C, span)
        parts = [(span, all_C, None if D is None else _each("D", D, span))]
        if D is None and self._horizon in span:
            parts = [
                (span[:-1], all_C[: max(len(all_C) - 1, 1)], None),
                (span[-1:], all_C[-1:], None),
            ]
        for part, some_C, some_D in parts:
            zero = [np.zeros((count, 0 if self._horizon in part else self._inputs))]
            lists = [some_C, zero if some_D is None else some_D]
            self._controller.set_matrices("C", (part.start, part.stop), lists)
            self._rows[part.start : part.stop] = [count] * len(part)
        if stages is None:
            self._rows_reach_the_end = D is None


def _shape(name: str, values: MatrixLike) -> tuple[int, int]:
    rows, columns = matrix(name, values[0] if is_stack(values) else values).shape
    return rows, columns


def _each(name: str, values: MatrixLike, span: range) -> Any:
    """One matrix for each stage, or a list of one for all."""
    if not is_stack(values):
        return [values]
    if len(values) != len(span):
        raise ValueError(f"{name} has {len(values)} matrices for {len(span)} stages")
    return values
