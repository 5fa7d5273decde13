"""Checks input. Plain arrays skip scikit-learn's checks, which cost more than a small fit."""

import csv
import io
import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, validate_data

from . import _karush
from ._arrays import Floats, MatrixLike, matrix, vector

# The library looks for NaN and infinity as it copies, and names the row and column.
_FEATURES = {"accept_sparse": "csr", "dtype": np.float64, "ensure_all_finite": False}
_PLAIN = (np.ndarray, sparse.csr_matrix, sparse.csr_array)


def _is_plain(X: MatrixLike) -> bool:
    return type(X) in _PLAIN and X.dtype == np.float64 and X.ndim == 2 and min(X.shape) > 0


def training_data(
    estimator: BaseEstimator, X: MatrixLike, y: ArrayLike
) -> tuple[MatrixLike, NDArray[Any]]:
    """Also sets the estimator's `n_features_in_` and `feature_names_in_`."""
    if (
        _is_plain(X)
        and type(y) is np.ndarray
        and y.shape == X.shape[:1]
        and (y.dtype.kind in "biu" or (y.dtype.kind == "f" and np.isfinite(y).all()))
    ):
        vars(estimator).pop("feature_names_in_", None)
        estimator.n_features_in_ = X.shape[1]
        return matrix("X", X), y
    X, y = validate_data(estimator, X, y, **_FEATURES)
    return matrix("X", X), np.asarray(y)


def new_rows(estimator: BaseEstimator, model: _karush.Model, X: MatrixLike) -> MatrixLike:
    """Rows to predict, which must have the columns of the training data."""
    state = vars(estimator)
    if (
        _is_plain(X)
        and X.shape[1] == state.get("n_features_in_")
        and "feature_names_in_" not in state
    ):
        return matrix("X", X)
    names = model.table_columns if hasattr(X, "columns") else []
    if names and all(name in X.columns for name in names):
        return _encoded(model, X, names)
    return matrix("X", validate_data(estimator, X, reset=False, **_FEATURES))


def _encoded(model: _karush.Model, frame: MatrixLike, names: list[str]) -> MatrixLike:
    """A frame with columns of text, read just as the command would read it from a file."""
    columns = (np.asarray(frame[name], dtype=object) for name in names)
    # Every missing value but None is not equal to itself, or is written as <NA>.
    cells = ([x if x is not None and (x == x) is not False else "" for x in c] for c in columns)
    table = io.StringIO()
    # Numbering the rows keeps one whose cells are all missing.
    csv.writer(table).writerows([["", *names], *zip(range(len(frame)), *cells, strict=True)])
    features, notes = model.read_table(table.getvalue())
    for note in notes:
        warnings.warn(note, UserWarning, stacklevel=5)
    if features.shape[0] != len(frame):
        raise ValueError("X has a row that missing values leave without a prediction")
    return matrix("X", features)


def kernel_values(values: MatrixLike) -> MatrixLike:
    values = check_array(values, **_FEATURES)
    return matrix("the kernel", values.toarray() if sparse.issparse(values) else values)


def weights(sample_weight: ArrayLike | None) -> Floats | None:
    if sample_weight is None:
        return None
    given = np.asarray(sample_weight)
    if given.ndim != 1:
        raise ValueError(f"sample_weight must be a vector, but has the shape {given.shape}")
    return vector("sample_weight", given)
