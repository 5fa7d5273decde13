"""Puts arrays into the forms that the compiled module reads, copying only those that differ."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

Floats: TypeAlias = NDArray[np.float64]
# Anything that NumPy can make a matrix of, a SciPy sparse matrix, or a data frame.
MatrixLike: TypeAlias = Any

_SINGLE_ASYMMETRY = 8 * np.finfo(np.float32).eps


@dataclass(frozen=True, eq=False)
class LowRank:
    """P = diag(D) + VVᵀ, which is never formed. V has a row for each variable."""

    D: ArrayLike
    V: MatrixLike


def floats(name: str, values: ArrayLike) -> Floats:
    array = np.asarray(values)
    if array.dtype.kind == "c":
        raise ValueError(f"{name} must be real, not complex")
    array = np.asarray(array, dtype=np.float64)
    return array if array.flags.aligned else array.copy()


def vector(name: str, values: ArrayLike) -> Floats:
    """Takes a single row or column as a vector too."""
    array = floats(
        name, values.toarray() if isinstance(values, sparse.sparray | sparse.spmatrix) else values
    )
    if array.ndim > 1 and array.size != max(array.shape) and array.size > 0:
        raise ValueError(f"{name} must be a vector, but has the shape {array.shape}")
    return array.ravel()


def matrix(name: str, values: MatrixLike) -> MatrixLike:
    """A dense matrix, or CSR with sorted and distinct indices. A vector is one row."""
    if not sparse.issparse(values):
        array = floats(name, values)
        if array.ndim > 2:
            raise ValueError(f"{name} must be a matrix, but has the shape {array.shape}")
        return array if array.ndim == 2 else array.reshape(1, -1)
    if values.format in ("csc", "bsr"):
        # SciPy's conversion trusts the indices.
        values.check_format()
    rows = (values if values.ndim == 2 else values.reshape(1, -1)).tocsr()
    data = floats(name, rows.data)
    if data is not rows.data or not data.flags.contiguous or not rows.has_canonical_format:
        rows = sparse.csr_array((data, rows.indices, rows.indptr), rows.shape, copy=True)
        rows.sum_duplicates()
    return rows


def limits(name: str, values: ArrayLike, length: int) -> Floats:
    """A vector, where a single number stands for `length` of them."""
    array = vector(name, values)
    return array.repeat(length) if np.ndim(values) == 0 else array


def columns(name: str, values: MatrixLike) -> MatrixLike:
    """The same matrix, but a vector is one column."""
    return vector(name, values)[:, None] if np.ndim(values) == 1 else values


def selected(name: str, values: ArrayLike, count: int) -> list[int]:
    """The places among `count` that NumPy would select with these indices or this mask."""
    given = np.asarray(list(values) if isinstance(values, Iterable) else values)
    try:
        return list(np.arange(count)[given].ravel().tolist()) if given.size else []
    except IndexError as error:
        raise ValueError(f"cannot select those of the {count} {name}: {error}") from None


def hessian(P: MatrixLike) -> MatrixLike:
    """A matrix, or the pair D and V."""
    if isinstance(P, LowRank):
        return P.D, columns("V", P.V)
    wide = matrix("P", P)
    # The library would judge the rounding of single precision by the standard of double.
    single = getattr(P, "dtype", None) == np.float32 and wide.shape[0] == wide.shape[1] > 0
    if single and abs(wide - wide.T).max() <= _SINGLE_ASYMMETRY * abs(wide).max():
        return matrix("P", (wide + wide.T) / 2)
    return wide


def is_stack(values: MatrixLike) -> bool:
    """Whether this is a list of matrices, or an array whose first axis counts matrices."""
    if isinstance(values, list | tuple) and values:
        return isinstance(values[0], LowRank) or np.ndim(values[0]) == 2
    return getattr(values, "ndim", 0) == 3
