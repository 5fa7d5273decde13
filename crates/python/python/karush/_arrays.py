"""Puts arrays into the forms that the compiled module reads, copying only those that differ."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

Floats: TypeAlias = NDArray[np.float64]
# Anything that NumPy can make a matrix of, a SciPy sparse matrix, or a data frame.
MatrixLike: TypeAlias = Any


def _floats(name: str, values: ArrayLike) -> Floats:
    array = np.asarray(values)
    if array.dtype.kind == "c":
        raise ValueError(f"{name} must be real, not complex")
    array = np.asarray(array, dtype=np.float64)
    return array if array.flags.aligned else array.copy()


def vector(name: str, values: ArrayLike) -> Floats:
    """Takes a single row or column as a vector too."""
    array = _floats(
        name, values.toarray() if isinstance(values, sparse.sparray | sparse.spmatrix) else values
    )
    if array.ndim > 1 and array.size != max(array.shape) and array.size > 0:
        raise ValueError(f"{name} must be a vector, but has the shape {array.shape}")
    return array.ravel()


def matrix(name: str, values: MatrixLike) -> MatrixLike:
    """A dense matrix, or CSR with sorted and distinct indices. A vector is one row."""
    if not sparse.issparse(values):
        array = _floats(name, values)
        if array.ndim > 2:
            raise ValueError(f"{name} must be a matrix, but has the shape {array.shape}")
        return array if array.ndim == 2 else array.reshape(1, -1)
    rows = (values if values.ndim == 2 else values.reshape(1, -1)).tocsr()
    data = _floats(name, rows.data)
    if data is not rows.data or not data.flags.contiguous or not rows.has_canonical_format:
        rows = sparse.csr_array((data, rows.indices, rows.indptr), rows.shape, copy=True)
        rows.sum_duplicates()
    return rows
