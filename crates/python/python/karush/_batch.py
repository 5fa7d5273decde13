"""Many problems of one shape in one call."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import linalg, sparse

from . import _karush
from ._arrays import Floats, MatrixLike, floats, is_stack, matrix
from ._derivatives import Derivatives, Form, form_of, hessian_form
from ._solution import Certificate, Settings

_VECTORS = ("q", "d", "l", "u", "lb", "ub")
NAMES = ("P", "q", "G", "h", "A", "b", "lb", "ub")

_SINGLE = float(np.finfo(np.float32).eps)
# The search for redundant equalities decomposes a dense matrix with a row and a column for each.
_MOST_EQUALITIES = 4000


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
    problem. Any other is shared, as is one with a single entry, and each thread reuses its work on
    shared matrices.
    """
    return _solve(dict(zip(NAMES, (P, q, G, h, A, b, lb, ub), strict=True)), settings)


def is_batched(name: str, value: Any) -> bool:
    """Whether this argument of `solve_qp_batch` has a first axis that counts problems."""
    return is_stack(value) if name.isupper() else np.ndim(value) == 2


def _solve(
    given: dict[str, Any], settings: Settings, ignored: NDArray[np.bool_] | None = None
) -> BatchSolution:
    """`solve_qp_batch`, without the equalities that are `ignored` in each problem."""
    own = {
        name: value if name.isupper() else floats(name, value)
        for name, value in given.items()
        if is_batched(name, value)
    }
    if any(len(value) != 1 for value in own.values()):
        given = given | {name: value[0] for name, value in own.items() if len(value) == 1}
        own = {name: value for name, value in own.items() if len(value) != 1}
    count = _count(own)

    # The shared problem checks the shapes, with zeros in the place of data that is not shared.
    shared = given | {name: _zeros_like_one(name, value) for name, value in own.items()}
    problem = _karush.Problem.standard_form(tuple(shared[name] for name in NAMES))

    sizes = {name: 0 if shared[name] is None else np.size(shared[name]) for name in "hb"}
    rows = {name: given[name] for name, limit in ("Gh", "Ab") if sizes[limit]}
    data = {name: own.get(name) for name in ("P", "q", "lb", "ub")}
    forms: dict[str, Form] = {"P": hessian_form(shared["P"]), "A": None}
    if own.keys() & rows.keys():
        data["A"] = _stack_each(rows, count)
    elif any(map(sparse.issparse, rows.values())):
        forms["A"] = form_of(_stack(rows))
    if own.keys() & sizes.keys() or ignored is not None:
        h, b = (
            own[name] if name in own else np.tile(limits, (count, 1))
            for name, limits in zip("hb", np.split(problem.vector("u"), [sizes["h"]]), strict=True)
        )
        l, u = (b, b) if ignored is None else (np.where(ignored, v, b) for v in (-np.inf, np.inf))
        data["l"], data["u"] = np.hstack([np.full_like(h, -np.inf), l]), np.hstack([h, u])
    return solve_batch(problem, forms, data, settings, count)


def solve_rounded(
    given: dict[str, Any], settings: Settings, epsilon: float
) -> tuple[BatchSolution, bool]:
    """Solves a batch whose A and b were rounded to a type with this machine `epsilon`.

    Rounding makes redundant equalities conflict, or makes them independent, so that they cut off
    the optimum. Such a problem is solved again without them. That answer stands if they hold to
    within rounding, and the flag that is returned says whether any does.
    """
    found = _solve(given, settings)
    count, m = len(found.x), 0 if given["b"] is None else np.atleast_1d(given["b"]).shape[-1]
    if not 1 < m <= _MOST_EQUALITIES:
        return found, False
    A, y = given["A"], found.y[:, -m:]
    A = sparse.csr_array(A) if sparse.issparse(A) else floats("A", A)
    if is_stack(A) and len(A) == 1:
        A = A[0]
    shared = not is_stack(A)

    def size(A: MatrixLike, y: Floats) -> Any:
        """The largest entry of Aᵀy in each problem."""
        return abs(y @ A if shared else (y[:, None] @ A)[:, 0]).max(axis=1, initial=0)

    # Rows that only rounding separates have multipliers of order 1/ε, whose terms in Aᵀy cancel.
    cancels = size(A, y) < np.sqrt(epsilon) * size(abs(A), abs(y))
    doubtful = np.flatnonzero(cancels | np.isin(found.status, ("infeasible", "inaccurate")))
    b = np.broadcast_to(floats("b", given["b"]), (count, m))
    ignored, redundancies, rows = np.zeros((count, m), bool), {}, None
    for k in doubtful:
        if rows is None or not shared:
            rows = _Equalities(A if shared else A[k], epsilon)
        if rows.null.size:
            redundancies[k] = rows, rows.redundant(b[k])
            ignored[k, redundancies[k][1]] = True
    if not redundancies:
        return found, False
    again = _solve(given, settings, ignored)
    refuted = [
        k
        for k, (rows, redundant) in redundancies.items()
        if again.status[k] != "optimal" or not rows.hold(redundant, again.x[k], b[k])
    ]
    ignored[refuted] = False
    if not ignored.any():
        return found, False
    return _solve(given, settings, ignored) if refuted else again, True


class _Equalities:
    """The rows of A at unit length, and the combinations of them that vanish but for rounding."""

    def __init__(self, A: MatrixLike, epsilon: float) -> None:
        lengths = np.sqrt((A * A).sum(axis=1))
        self.scale, self.epsilon = 1 / np.where(lengths > 0, lengths, 1), epsilon
        self.A = sparse.diags(self.scale) @ A
        gram = self.A @ self.A.T
        values, vectors = np.linalg.eigh(gram.toarray() if sparse.issparse(gram) else gram)
        # Relative errors of ε in the entries move a singular value by at most ε‖A‖ in Frobenius's
        # norm, which is ε√m. AAᵀ cannot resolve an ε much below that of single precision.
        self.noise = max(epsilon, _SINGLE)
        self.null = vectors[:, values <= self.noise**2 * len(values)]

    def redundant(self, b: Floats) -> Any:
        """One row of each combination. A large right side is preferred, as it absorbs the error."""
        least = np.sqrt(_SINGLE)
        involved = np.linalg.norm(self.null, axis=1) > least
        sizes = involved * abs(self.scale * b)
        weights = involved * (sizes + (least * sizes.max() or 1))
        return linalg.qr(self.null.T * weights, mode="r", pivoting=True)[1][: self.null.shape[1]]

    def hold(self, rows: Any, x: Floats, b: Floats) -> bool:
        """Whether rounding explains the residuals of these redundant rows.

        If Σcᵢaᵢ = 0, with cᵢ = 1 for such a row, relative errors δ in the data give it a residual
        of at most δ·Σ|cᵢ|(|aᵢ||x| + |bᵢ|). Storing a number costs ε/2. Computing it, as a sum of k
        terms along a row or across the combination, costs about √k roundings. Half precision is
        summed in single.
        """
        b, c = self.scale * b, abs(np.linalg.solve(self.null[rows].T, self.null.T))
        terms = np.maximum((c > self.noise).sum(axis=1), np.ravel((self.A[rows] != 0).sum(axis=1)))
        error = (self.epsilon + np.sqrt(terms) * min(self.epsilon, _SINGLE)) / 2
        allowed = error * (c @ (abs(self.A) @ abs(x) + abs(b)))
        return bool(np.all(abs(self.A @ x - b)[rows] <= allowed))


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
