"""Fitted estimators as scikit-learn's own, which is what exporters such as skl2onnx look for."""

import copy
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import svm
from sklearn.base import BaseEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.extmath import safe_sparse_dot

_SHARED = ("classes_", "n_features_in_", "intercept_", "n_iter_")
_WITH_SUPPORT = ("support_", "support_vectors_", "dual_coef_", "shape_fit_", "offset_")
_KERNELS = ("linear", "poly", "rbf", "sigmoid", "precomputed")
# The support vectors on which two models are compared, and the share of the scale of f allowed.
_SAMPLE, _MOST_DRIFT = 16, 0.1


def to_sklearn(ours: Any) -> BaseEstimator:
    if (kernel := ours._model.kernel["kernel"]) not in _KERNELS:
        raise ValueError(
            f"scikit-learn's estimators have no {kernel} kernel; serve it from a *.json file"
        )
    kinds = (kind for kind in type(ours).__mro__ if kind.__module__.startswith(f"{__package__}."))
    theirs = getattr(svm, next(kinds).__name__)()
    # `probability` is deprecated there, so it is passed on only if it is in use.
    names = [
        name for name in theirs.get_params() if name != "probability" or ours._model.calibrated
    ]
    theirs.set_params(**{name: getattr(ours, name) for name in names})
    is_linear = isinstance(theirs, svm.LinearSVC | svm.LinearSVR)
    if not is_linear and (ours._model.one_against_rest or not ours.n_support_.any()):
        raise ValueError(
            "scikit-learn's kernel estimators need support vectors, and pairs of classes"
        )
    for name in (*_SHARED, *(["coef_"] if is_linear else _WITH_SUPPORT)):
        if hasattr(ours, name):
            setattr(theirs, name, copy.deepcopy(getattr(ours, name)))
    if not is_linear:
        _add_what_libsvm_reads(ours, theirs)
        if kernel == "linear":
            _require_same_weights(ours, theirs)
    first = theirs if ours._model.standardisation is None else StandardScaler()
    if hasattr(ours, "feature_names_in_"):
        first.feature_names_in_ = ours.feature_names_in_.copy()
    if first is theirs:
        return theirs
    first.mean_, first.scale_ = map(np.array, ours._model.standardisation)
    first.var_, first.n_features_in_ = first.scale_**2, len(first.scale_)
    return make_pipeline(first, theirs)


def _require_same_weights(ours: Any, theirs: Any) -> None:
    """Karush predicts from w, and scikit-learn from a sum over support vectors that can cancel."""
    rows = theirs.support_vectors_[:: 1 + int(ours.n_support_.sum()) // _SAMPLE]
    products = safe_sparse_dot(rows, ours.coef_.T, dense_output=True) + ours.intercept_
    drift = np.abs(theirs._decision_function(rows).reshape(products.shape) - products).max()
    if not drift <= _MOST_DRIFT * max(1.0, np.ptp(products) / 2):
        raise ValueError(
            "on such unscaled data the support vectors do not give w back, and scikit-learn would "
            "predict wrongly; scale the features, or train a LinearSVC or LinearSVR"
        )


def _add_what_libsvm_reads(ours: Any, theirs: Any) -> None:
    classes, vectors = len(getattr(ours, "classes_", ())), int(ours.n_support_.sum())
    # LIBSVM makes the earlier of two classes positive, and counts two where there are none.
    sign = -1 if classes == 2 else 1
    theirs._dual_coef_, theirs._intercept_ = sign * theirs.dual_coef_, sign * theirs.intercept_
    theirs._n_support = np.array(ours.n_support_ if classes else [vectors] * 2, dtype=np.int32)
    theirs._gamma = getattr(ours, "gamma_", 0.0)
    theirs._sparse = sparse.issparse(theirs.dual_coef_)
    if theirs._sparse:
        for rows in (theirs.support_vectors_, theirs._dual_coef_):
            rows.indices, rows.indptr = rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
        # Its sparse code reads the coefficients as a full table, zeros included.
        table = theirs._dual_coef_.toarray()
        theirs._dual_coef_ = type(theirs.dual_coef_)(np.ones(table.shape))
        theirs._dual_coef_.data = table.ravel()
    theirs._probA = np.array(getattr(ours, "probA_", ()), dtype=np.float64)
    theirs._probB = np.array(getattr(ours, "probB_", ()), dtype=np.float64)
    theirs._effective_probability = theirs._probA.size > 0
    theirs.class_weight_ = np.array(getattr(ours, "class_weight_", np.ones(classes)))
    theirs.fit_status_ = getattr(ours, "fit_status_", 0)
    vars(theirs).setdefault("support_", np.arange(vectors, dtype=np.int32))
    vars(theirs).setdefault("shape_fit_", (ours._model.features,) * 2)
    if callable(ours.kernel):
        theirs._BaseLibSVM__Xfit = ours._training_rows
