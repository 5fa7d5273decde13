"""Many problems of one shape in one call."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from . import _karush
from ._arrays import Floats, MatrixLike, floats, is_stack, matrix
from ._derivatives import Derivatives, Form, form_of, hessian_form
from ._solution import Certificate, Settings

_VECTORS = ("q", "d", "l", "u", "lb", "ub")


@dataclass(frozen=True, eq=False)
class BatchSolution:
    """The outcomes of a batch. The first axis of each array counts the problems.

    The fields mean what they do in a `Solution`. A problem that is infeasible or unbounded has NaN
    for x, y and z, and an entry in `certificates`.
    """

    status: NDArray[np.str_]
    x: Floats
    y: Floats
    z: Floats
    objective: Floats
    iterations: NDArray[np.intp]
    certificates: dict[int, Certificate]
    _differentiate: Callable[[Floats], Derivatives] | None = field(default=None, repr=False)

    def derivatives(self, gradient: ArrayLike) -> Derivatives:
        """The derivatives of a loss by the data, given its gradient, which has the shape of x."""
        if self._differentiate is None:
            raise ValueError("a copy of a batch's solution has no problems to differentiate")
        gradient = floats("the gradient", gradient)
        if gradient.shape != self.x.shape:
            raise ValueError(f"the gradient has the shape {gradient.shape}, not {self.x.shape}")
        return self._differentiate(gradient.ravel())

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_differentiate": None}


def solve_qp_batch(
    P: MatrixLike,
    q: ArrayLike,
    G: MatrixLike | None = None,
    h: ArrayLike | None = None,
    A: MatrixLike | None = None,
    b: ArrayLike | None = None,
    lb: ArrayLike | None = None,
    ub: ArrayLike | None = None,
    **settings: Unpack[Settings],
) -> BatchSolution:
    """Solves many problems as `solve_qp` would, on all cores and without the GIL.

    An argument with an extra first axis, or a list of sparse matrices, has an entry for each
    problem. Any other is shared, and each thread reuses its work on shared matrices.
    """
    matrices = {"P": P, "G": G, "A": A}
    vectors: dict[str, Any] = {"q": q, "h": h, "b": b, "lb": lb, "ub": ub}
    own = {name: value for name, value in matrices.items() if is_stack(value)}
    own |= {name: floats(name, value) for name, value in vectors.items() if np.ndim(value) == 2}
    count = _count(own)

    # The shared problem checks the shapes, with zeros in the place of data that is not shared.
    given = matrices | vectors
    shared = given | {name: _zeros_like_one(name, value) for name, value in own.items()}
    names = ("P", "q", "G", "h", "A", "b", "lb", "ub")
    problem = _karush.Problem.standard_form(tuple(shared[name] for name in names))

    sizes = {name: 0 if shared[name] is None else np.size(shared[name]) for name in "hb"}
    rows = {name: given[name] for name, limit in ("Gh", "Ab") if sizes[limit]}
    data = {name: own.get(name) for name in ("P", "q", "lb", "ub")}
    forms: dict[str, Form] = {"P": hessian_form(shared["P"]), "A": None}
    if own.keys() & rows.keys():
        data["A"] = _stack_each(rows, count)
    elif any(map(sparse.issparse, rows.values())):
        forms["A"] = form_of(_stack(rows))
    if own.keys() & sizes.keys():
        h, b = (
            own[name] if name in own else np.tile(limits, (count, 1))
            for name, limits in zip("hb", np.split(problem.vector("u"), [sizes["h"]]), strict=True)
        )
        data["l"], data["u"] = np.hstack([np.full_like(h, -np.inf), b]), np.hstack([h, b])
    return solve_batch(problem, forms, data, settings, count)


def solve_batch(
    problem: _karush.Problem,
    forms: dict[str, Form],
    data: dict[str, Any],
    settings: Settings,
    count: int | None = None,
) -> BatchSolution:
    """Solves the problems that are `problem` but for the `data` that is not None."""
    own = {name: value for name, value in data.items() if value is not None}
    forms = forms.copy()
    for name, value in own.items():
        if name in _VECTORS:
            own[name], length = floats(name, value), len(problem.vector(name))
            if own[name].shape[1:] != (length,):
                raise ValueError(
                    f"{name} has the shape {own[name].shape}, not (problems, {length})"
                )
        elif is_stack(value):
            forms[name] = [] if isinstance(value, np.ndarray) else list(map(hessian_form, value))
        else:
            raise ValueError(f"{name} must have a matrix for each problem")
    vectors = tuple(own[name].ravel() if name in own else None for name in _VECTORS)
    count = _count(own) if count is None else count
    batch = _karush.Batch(problem, count, (own.get("P"), own.get("A")), vectors, settings)

    def differentiate(gradient: Floats) -> Derivatives:
        return Derivatives(batch.derivatives(gradient), problem, forms, frozenset(own))

    return BatchSolution(**batch.fields(), _differentiate=differentiate)


def _count(own: dict[str, Any]) -> int:
    """The number of problems, which is one if they share everything."""
    counts = {name: len(value) for name, value in own.items()}
    if len(set(counts.values())) > 1:
        listed = ", ".join(f"{count} in {name}" for name, count in counts.items())
        raise ValueError(f"the number of problems is {listed}")
    return next(iter(counts.values()), 1)


def _zeros_like_one(name: str, values: Any) -> Any:
    if name in ("G", "A"):
        return sparse.csr_array(np.shape(values[0]) if len(values) else values.shape[1:])
    return None if name == "P" else np.zeros(values.shape[1])


def _stack(rows: dict[str, MatrixLike]) -> MatrixLike:
    """The rows of G, then those of A. A dense block among sparse ones stores every entry."""
    blocks = [matrix(name, block) for name, block in rows.items()]
    if not any(map(sparse.issparse, blocks)):
        return np.vstack(blocks)
    return sparse.vstack([_all_stored(block) for block in blocks], format="csr")


def _all_stored(block: MatrixLike) -> MatrixLike:
    if sparse.issparse(block):
        return block
    return sparse.coo_array((block.ravel(), np.indices(block.shape).reshape(2, -1)), block.shape)


def _stack_each(rows: dict[str, MatrixLike], count: int) -> MatrixLike:
    if len(rows) == 1:
        return next(iter(rows.values()))
    if all(isinstance(block, np.ndarray) for block in rows.values()):
        blocks = [np.atleast_2d(block) for block in rows.values()]
        return np.concatenate([np.broadcast_to(b, (count, *b.shape[-2:])) for b in blocks], axis=1)
    each = {name: block if is_stack(block) else [block] * count for name, block in rows.items()}
    return [_stack({name: blocks[k] for name, blocks in each.items()}) for k in range(count)]
