"""A Dask array or frame as a sequence of blocks of whole rows."""

import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from dask.base import is_dask_collection
from dask.delayed import Delayed
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.validation import check_array

from .._arrays import MatrixLike, matrix

# A Dask array, frame or series.
Collection: TypeAlias = Any


@dataclass(frozen=True)
class Facts:
    """What the coordinator knows of a block."""

    rows: int
    columns: int
    is_sparse: bool
    checksum: int


def is_frame(X: Collection) -> bool:
    return hasattr(X, "map_partitions")


def whole_rows(X: Collection) -> Collection:
    """X, with no row divided among blocks."""
    if not is_dask_collection(X) or not hasattr(X, "ndim"):
        raise TypeError(f"X must be a Dask array or frame, not {type(X).__name__}")
    if X.ndim != 2:
        raise ValueError(f"X must have two dimensions, not {X.ndim}")
    return X if is_frame(X) else X.rechunk({1: -1})


def delayed_blocks(values: Collection) -> list[Delayed]:
    # Optimised apart, the X and y of one shuffled frame would each get a shuffle, and an order, of
    # their own.
    return list(np.ravel(values.to_delayed(optimize_graph=False)))


def shuffles(values: Any) -> set[str]:
    """The tokens of the sorts and joins in its graph. Each run orders their rows anew."""
    if not is_dask_collection(values):
        return set()
    names = {key[0] for key in values.__dask_graph__() if isinstance(key, tuple)}
    return set(re.findall(r"(?:shuffle|hash-join)-transfer-(\w+)", " ".join(map(str, names))))


def in_scipy(block: MatrixLike) -> MatrixLike:
    """The block, converted if it is an array of the `sparse` package."""
    return block.to_scipy_sparse() if hasattr(block, "to_scipy_sparse") else block


@contextmanager
def naming_block(number: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"block {number}, {error}") from error


def features(block: MatrixLike, number: int) -> MatrixLike:
    """The block in double precision, dense or CSR. The library looks for NaN."""
    with naming_block(number):
        checked = check_array(
            in_scipy(block),
            accept_sparse="csr",
            dtype=np.float64,
            ensure_all_finite=False,
            ensure_min_samples=0,
        )
    return matrix("X", checked)


def entries(block: Any, number: int, name: str) -> NDArray[Any]:
    """A block of labels or weights, with none missing."""
    is_missing = np.asarray(block.isna() if hasattr(block, "isna") else block != block)
    if is_missing.any():
        raise ValueError(f"block {number}, row {is_missing.nonzero()[0][0]}: {name} is NaN")
    return np.asarray(block)


def facts(block: MatrixLike) -> Facts:
    is_sparse, checksum = sparse.issparse(block), 0
    for part in (block.indptr, block.indices, block.data) if is_sparse else (block,):
        checksum = zlib.crc32(np.ascontiguousarray(part).ravel().data, checksum)
    return Facts(block.shape[0], block.shape[1], is_sparse, checksum)
