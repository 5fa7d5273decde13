"""A QP as a differentiable layer of a PyTorch model. It needs the `torch` extra."""

import warnings
from collections.abc import Callable
from typing import Any, NoReturn, Unpack

import numpy as np
import torch
from scipy import sparse

from ._arrays import MatrixLike
from ._batch import NAMES, is_batched, solve_rounded
from ._solution import Settings

__all__ = ["DegeneracyWarning", "NoOptimumError", "QPLayer"]

_FIRST_ORDER = "QPLayer has only first derivatives, in reverse mode"


class NoOptimumError(RuntimeError):
    """Some problem of the batch has no optimum. `solution` is the batch's `BatchSolution`."""

    solution: Any


class DegeneracyWarning(RuntimeWarning):
    """Some solution is degenerate, so its gradients are one-sided or not unique."""


class QPLayer(torch.nn.Module):
    """The x that minimises ½xᵀPx + qᵀx subject to Gx ≤ h, Ax = b and lb ≤ x ≤ ub.

    A tensor with an extra first axis has an entry for each problem of the batch, and any other is
    shared, as is one whose first axis has length one. Shared matrices may be sparse. P stands for
    its symmetric part, and may be singular. The solves run on the processor in double precision,
    and x has the type and the device of q.

    First derivatives work in reverse mode, including `torch.func.grad` and `vjp`. Forward-mode and
    second derivatives raise an error, as does `vmap`. If a problem's gradient at x is not finite,
    its data and all shared data get NaN, so that a `GradScaler` skips the step.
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
        solve: Callable[..., tuple[torch.Tensor, ...]] = _Solve.apply
        return solve(self.settings, P, q, G, h, A, b, lb, ub)[0]


class _Solve(torch.autograd.Function):
    """Returns x, an empty tensor that ties the gradients to the data's graph, and the solution."""

    @staticmethod
    def forward(settings: Settings, *arguments: Any) -> tuple[torch.Tensor, torch.Tensor, Any]:
        solved = _Solved(settings, arguments)
        return solved.x(), torch.empty(0), solved

    @staticmethod
    def setup_context(context: Any, inputs: Any, output: Any) -> None:
        context.save_for_backward(output[1])
        context.solved = output[2]

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor, *_: Any) -> tuple[torch.Tensor | None, ...]:
        adjoint: Callable[..., tuple[torch.Tensor | None, ...]] = _Adjoint.apply
        needed = context.needs_input_grad[1:]
        return None, *adjoint(context.solved, needed, gradient, *context.saved_tensors)

    @staticmethod
    def jvp(context: Any, *tangents: Any) -> NoReturn:
        raise NotImplementedError(_FIRST_ORDER)


class _Adjoint(torch.autograd.Function):
    """The backward pass. As a node of the graph, it makes any derivative of it raise, where
    autograd would take it for a constant. `torch.func` also unwraps the tensors of a node."""

    @staticmethod
    def forward(
        solved: "_Solved", needed: tuple[bool, ...], gradient: torch.Tensor, tie: torch.Tensor
    ) -> tuple[torch.Tensor | None, ...]:
        return solved.gradients(gradient, needed)

    @staticmethod
    def setup_context(context: Any, inputs: Any, output: Any) -> None:
        """There is nothing to save."""

    @staticmethod
    def backward(context: Any, *gradients: Any) -> NoReturn:
        raise NotImplementedError(_FIRST_ORDER)


class _Solved:
    """A batch that is solved in NumPy, with the tensors that it came from."""

    def __init__(self, settings: Settings, arguments: tuple[Any, ...]) -> None:
        given = dict(zip(NAMES, arguments, strict=True))
        self.tensors = {name: v.detach() for name, v in given.items() if torch.is_tensor(v)}
        data = given | {name: _to_numpy(tensor) for name, tensor in self.tensors.items()}
        # qpth's callers give a tensor of the shape (0,) for whatever they do not have.
        data |= {name: None for name, tensor in self.tensors.items() if tensor.shape == (0,)}
        for rows, limits in ("Gh", "Ab"):
            if data[rows] is not None and data[limits] is None and limits in self.tensors:
                data[limits] = np.empty(0)
        if (P := data["P"]) is not None:
            data["P"] = P + (P.T if sparse.issparse(P) else P.swapaxes(-1, -2))
            data["P"] *= 0.5
        types = [self.tensors[name].dtype for name in "Ab" if name in self.tensors]
        epsilon = max(torch.finfo(t).eps for t in (*types, torch.float64) if t.is_floating_point)
        self.solution, self.has_redundancy = solve_rounded(data, settings, epsilon)
        status = self.solution.status
        if len(failed := np.flatnonzero(status != "optimal")):
            first = f"problem {failed[0]} ended as {status[failed[0]]}"
            error = NoOptimumError(f"{first}; {len(failed)} of {len(status)} have no optimum")
            error.solution = self.solution
            raise error
        self.inequalities = 0 if data["h"] is None else np.atleast_1d(data["h"]).shape[-1]
        self.is_batch = any(is_batched(name, value) for name, value in data.items())

    def x(self) -> torch.Tensor:
        # A q of integers takes the type of the other data.
        types = (tensor.dtype for tensor in (self.tensors["q"], *self.tensors.values()))
        dtype = next((t for t in types if t.is_floating_point), torch.get_default_dtype())
        x = self.solution.x if self.is_batch else self.solution.x[0]
        return torch.tensor(x, dtype=dtype, device="cpu").to(self.tensors["q"].device)

    def gradients(
        self, gradient: torch.Tensor, needed: tuple[bool, ...]
    ) -> tuple[torch.Tensor | None, ...]:
        by_x = _to_numpy(gradient).reshape(self.solution.x.shape)
        # Mixed-precision training detects an overflow by gradients that are not finite.
        overflowed = ~np.isfinite(by_x).all(axis=1)
        found = self.solution.derivatives(np.where(overflowed[:, None], 0.0, by_x))
        kinds = {*found.degeneracy, "dependent-limits" if self.has_redundancy else ""} - {""}
        if kinds:
            listed = ", ".join(sorted(kinds))
            message = f"a solution is degenerate ({listed}), so its gradients may not exist"
            warnings.warn(message, DegeneracyWarning, stacklevel=1)
        above, below = slice(self.inequalities), slice(self.inequalities, None)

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

        def by(name: str, values: MatrixLike) -> torch.Tensor:
            if overflowed.any():
                values = values.copy()
                if sparse.issparse(values):
                    values.data[:] = np.nan
                else:
                    values[overflowed if is_batched(name, values) else ...] = np.nan
            return _like(self.tensors[name], values)

        wanted = zip(NAMES, derivatives, needed, strict=True)
        return tuple(by(name, each()) if is_needed else None for name, each, is_needed in wanted)


def _to_numpy(value: torch.Tensor) -> Any:
    if value.is_complex():
        raise ValueError("a tensor must be real, not complex")
    # Apple's GPUs have no double precision, so every cast happens on the processor.
    tensor = value.detach().cpu().double()
    if tensor.layout == torch.strided:
        return tensor.numpy(force=True)
    if tensor.ndim != 2:
        raise ValueError("a sparse tensor must be one matrix, which the problems share")
    stored = tensor.to_sparse(layout=torch.sparse_coo).coalesce()
    return sparse.csr_array(
        (stored.values().numpy(), stored.indices().numpy()), tuple(stored.shape)
    )


def _like(given: torch.Tensor, values: MatrixLike) -> torch.Tensor:
    """The derivatives in the shape, the layout and the type of the tensor that they are by."""
    if not given.numel():
        return torch.zeros_like(given)
    if given.layout == torch.strided:
        dense = torch.from_numpy(values.toarray() if sparse.issparse(values) else values)
        dense = dense[None] if dense.ndim < given.ndim else dense
        return dense.sum_to_size(given.shape).to(given.dtype).to(given.device)
    indices = given.to_sparse(layout=torch.sparse_coo).coalesce().indices()
    rows, columns = indices.cpu().numpy()
    picked = values[rows, columns] if sparse.issparse(values) else values[..., rows, columns]
    stored = torch.from_numpy(np.atleast_2d(picked).sum(axis=0)).to(given.dtype).to(given.device)
    result = torch.sparse_coo_tensor(indices, stored, given.shape, check_invariants=False)
    return result.coalesce().to_sparse(layout=given.layout)
