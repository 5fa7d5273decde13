"""Checks input. Plain arrays skip scikit-learn's checks, which cost more than a small fit."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, validate_data

from . import _karush
from ._arrays import Floats, MatrixLike, matrix, vector

# The library looks for NaN and infinity as it reads, and names the row and column.
_FEATURES = {"accept_sparse": "csr", "dtype": np.float64, "ensure_all_finite": False}
_PLAIN = (np.ndarray, sparse.csr_matrix, sparse.csr_array)


@dataclass(frozen=True)
class Cells:
    """A data frame's values, which the library matches to a model's columns and encodes."""

    names: list[str] | None
    columns: list[list[Any]]
    shape: tuple[int, int]


Rows: TypeAlias = MatrixLike | Cells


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


def new_rows(estimator: BaseEstimator, model: _karush.Model, X: MatrixLike) -> Rows:
    """Rows to predict, which must have the columns of the training data."""
    state = vars(estimator)
    if (
        _is_plain(X)
        and X.shape[1] == state.get("n_features_in_")
        and "feature_names_in_" not in state
    ):
        return matrix("X", X)
    # An estimator that was fitted here, and not loaded, keeps scikit-learn's rules for names.
    is_frame = hasattr(X, "columns") and hasattr(X, "dtypes")
    if is_frame and "shape_fit_" not in state and (cells := _cells(model, X)):
        return cells
    return matrix("X", validate_data(estimator, X, reset=False, **_FEATURES))


def _cells(model: _karush.Model, frame: MatrixLike) -> Cells | None:
    """A frame as the command would take its file, unless it holds just the model's features."""
    wanted, labels = model.table_columns, list(frame.columns)
    names = [str(label) for label in labels]
    is_numeric = all(getattr(dtype, "kind", "O") in "biuf" for dtype in frame.dtypes)
    has_header = any(isinstance(label, str) for label in labels) or set(wanted) <= set(names)
    by_name = has_header and None not in wanted
    if by_name:
        is_encoded = names == model.feature_names and (is_numeric or model.has_categories)
    else:
        # Without names, codes of categories could not be told from encoded features.
        is_encoded = len(names) == model.features and is_numeric and not model.has_categories
    if is_encoded or not wanted:
        return None
    # Only pandas lets columns share a name.
    columns = frame.items() if hasattr(frame, "items") else ((at, frame[at]) for at in labels)
    values = [np.asarray(column, dtype=object).tolist() for _, column in columns]
    # Numbers in columns of objects are encoded features too.
    has_text = (isinstance(value, str) for column in values for value in column)
    if not (by_name or model.has_categories or len(names) != model.features or any(has_text)):
        return None
    if not len(frame):
        raise ValueError("X has no rows")
    return Cells(names if by_name else None, values, (len(frame), len(names)))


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
