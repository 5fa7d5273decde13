"""A QP as a differentiable layer of a PyTorch model. It needs the `torch` extra."""

import warnings
from collections.abc import Callable
from typing import Any, Unpack

import numpy as np
import torch
from scipy import sparse
from torch.autograd.function import once_differentiable

from ._arrays import MatrixLike, is_stack
from ._batch import solve_qp_batch
from ._solution import Settings

__all__ = ["DegeneracyWarning", "NoOptimumError", "QPLayer"]

_NAMES = ("P", "q", "G", "h", "A", "b", "lb", "ub")


class NoOptimumError(RuntimeError):
    """Some problem of the batch has no optimum. `solution` is the batch's `BatchSolution`."""

    solution: Any


class DegeneracyWarning(RuntimeWarning):
    """Some solution is degenerate, so its gradients are one-sided or not unique."""


class QPLayer(torch.nn.Module):
    """The x that minimises ½xᵀPx + qᵀx subject to Gx ≤ h, Ax = b and lb ≤ x ≤ ub.

    A tensor with an extra first axis has an entry for each problem of the batch, and any other is
    shared. Shared matrices may be sparse. P stands for its symmetric part, and may be singular.
    The solves run on the processor in double precision, and x has the type and the device of q.
    """

    def __init__(self, **settings: Unpack[Settings]) -> None:
        super().__init__()
        self.settings = settings

    def forward(
        self,
        P: torch.Tensor | None,
        q: torch.Tensor,
        G: torch.Tensor | None = None,
        h: torch.Tensor | None = None,
        A: torch.Tensor | None = None,
        b: torch.Tensor | None = None,
        lb: torch.Tensor | float | None = None,
        ub: torch.Tensor | float | None = None,
    ) -> torch.Tensor:
        """Raises `NoOptimumError` unless every problem is solved."""
        solve: Callable[..., torch.Tensor] = _Solve.apply
        return solve(self.settings, P, q, G, h, A, b, lb, ub)


class _Solve(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, settings: Settings, *arguments: Any) -> torch.Tensor:
        data = dict(zip(_NAMES, map(_to_numpy, arguments), strict=True))
        if (P := data["P"]) is not None:
            data["P"] = P + (P.T if sparse.issparse(P) else P.swapaxes(-1, -2))
            data["P"] *= 0.5
        solution = solve_qp_batch(**data, **settings)
        if len(failed := np.flatnonzero(solution.status != "optimal")):
            first = f"problem {failed[0]} ended as {solution.status[failed[0]]}"
            error = NoOptimumError(f"{first}; {len(failed)} of {len(solution.x)} have no optimum")
            error.solution = solution
            raise error
        context.solution, context.arguments = solution, arguments
        context.inequalities = 0 if data["h"] is None else np.atleast_1d(data["h"]).shape[-1]
        is_batch = any(
            is_stack(value) if name.isupper() else np.ndim(value) == 2
            for name, value in data.items()
        )
        q = arguments[1]
        x = torch.from_numpy(solution.x if is_batch else solution.x[0])
        return x.to(q.device, q.dtype if q.is_floating_point() else None)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        found = context.solution.derivatives(_to_numpy(gradient).reshape(context.solution.x.shape))
        if kinds := sorted(set(found.degeneracy) - {""}):
            message = (
                f"a solution is degenerate ({', '.join(kinds)}), so its gradients may not exist"
            )
            warnings.warn(message, DegeneracyWarning, stacklevel=1)
        above, below = slice(context.inequalities), slice(context.inequalities, None)

        def rows(part: slice) -> MatrixLike:
            if isinstance(found.A, list):
                return np.array([each[part].toarray() for each in found.A])
            return found.A[part] if found.A.ndim == 2 else found.A[:, part]

        derivatives: tuple[Callable[[], MatrixLike], ...] = (
            lambda: found.P,
            lambda: found.q,
            lambda: rows(above),
            lambda: found.u[..., above],
            lambda: rows(below),
            lambda: (found.l + found.u)[..., below],
            lambda: found.lb,
            lambda: found.ub,
        )
        wanted = zip(derivatives, context.arguments, context.needs_input_grad[1:], strict=True)
        return None, *(_like(given, each()) if needed else None for each, given, needed in wanted)


def _to_numpy(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    tensor = value.detach().to("cpu", torch.float64)
    if tensor.layout == torch.strided:
        # qpth's callers give an empty tensor for constraints that they do not have.
        return None if tensor.shape == (0,) else tensor.numpy()
    if tensor.ndim != 2:
        raise ValueError("a sparse tensor must be one matrix, which the problems share")
    stored = tensor.to_sparse_coo().coalesce()
    return sparse.csr_array(
        (stored.values().numpy(), stored.indices().numpy()), tuple(stored.shape)
    )


def _like(given: torch.Tensor, values: MatrixLike) -> torch.Tensor:
    """The derivatives in the shape, the layout and the type of the tensor that they are by."""
    if given.layout == torch.strided:
        dense = torch.from_numpy(values.toarray() if sparse.issparse(values) else values)
        return dense.sum_to_size(given.shape).to(given.device, given.dtype)
    indices = given.detach().to_sparse_coo().coalesce().indices()
    rows, columns = indices.cpu().numpy()
    picked = values[rows, columns] if sparse.issparse(values) else values[..., rows, columns]
    stored = torch.from_numpy(np.atleast_2d(picked).sum(axis=0)).to(given.device, given.dtype)
    result = torch.sparse_coo_tensor(indices, stored, given.shape, check_invariants=False)
    return result.coalesce().to_sparse(layout=given.layout)
