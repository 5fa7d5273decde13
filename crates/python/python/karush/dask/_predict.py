"""A fitted estimator's methods, mapped lazily over the blocks of a Dask array or frame."""

import copy
from typing import Any

import numpy as np
from dask.delayed import delayed
from numpy.typing import NDArray

from .._arrays import MatrixLike
from .._base import Estimator
from .._estimators import OneClassSVM
from . import _blocks
from ._blocks import Collection


def predict(estimator: Estimator, X: Collection) -> Collection:
    """`estimator.predict` on each block of X."""
    if (classes := getattr(estimator, "classes_", None)) is not None:
        return _mapped(estimator, "predict", X, np.empty(0, classes.dtype))
    dtype = np.intp if isinstance(estimator, OneClassSVM) else np.float64
    return _mapped(estimator, "predict", X, np.empty(0, dtype))


def decision_function(estimator: Estimator, X: Collection) -> Collection:
    """`estimator.decision_function` on each block of X."""
    count = len(getattr(estimator, "classes_", ()))
    is_paired = getattr(estimator, "decision_function_shape", None) == "ovo"
    columns = len(estimator.intercept_) if is_paired else count
    return _mapped(estimator, "decision_function", X, np.empty((0, columns) if count > 2 else 0))


def predict_proba(estimator: Estimator, X: Collection) -> Collection:
    """`estimator.predict_proba` on each block of X."""
    count = len(getattr(estimator, "classes_", ()))
    return _mapped(estimator, "predict_proba", X, np.empty((0, count)))


def _mapped(estimator: Estimator, method: str, X: Collection, empty: NDArray[Any]) -> Collection:
    """`empty` is the method's result for no rows."""
    if not isinstance(estimator, Estimator):
        raise TypeError(f"the estimator must be one of Karush's, not {type(estimator)}")
    estimator._fitted()
    getattr(estimator, method)
    # A copy, so that a later fit does not change the result. Dask runs a task on every core.
    own = copy.copy(estimator)
    own.threads = own.threads or 1
    X, arguments = _blocks.whole_rows(X), (delayed(own, traverse=False), method, empty)
    if _blocks.is_frame(X):
        meta = _indexed(empty, X._meta.index)
        return X.map_partitions(_of_partition, *arguments, meta=meta, enforce_metadata=False)
    shape = {"chunks": (X.chunks[0], *empty.shape[1:]), "drop_axis": [1] * (2 - empty.ndim)}
    return X.map_blocks(_of_block, *arguments, meta=empty, **shape)


def _indexed(values: NDArray[Any], index: Any) -> Any:
    # Only those who have frames need pandas.
    import pandas as pd

    return (pd.Series if values.ndim == 1 else pd.DataFrame)(values, index=index)


def _of_partition(
    frame: Any, estimator: Estimator, method: str, empty: NDArray[Any], partition_info: Any = None
) -> Any:
    values = _of_block(frame, estimator, method, empty, (partition_info["number"],))
    return _indexed(values, frame.index)


def _of_block(
    block: MatrixLike, estimator: Estimator, method: str, empty: NDArray[Any], block_id: Any = None
) -> NDArray[Any]:
    if not block.shape[0]:
        return empty
    with _blocks.naming_block(block_id[0]):
        return np.asarray(getattr(estimator, method)(_blocks.in_scipy(block)))
