"""The five kernel estimators, with scikit-learn's parameters, and models from files."""

import os
from functools import cached_property
from typing import Literal, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import OutlierMixin

from . import _karush
from ._arrays import Floats, MatrixLike
from ._base import Gamma, Kernel, Regressor, WithSupport
from ._classifier import Classifier, ClassWeight, Labelled, Seed
from ._linear import LinearSVC, LinearSVR
from ._qp import Backend


class SVC(Classifier):
    """Classification. `C=float("inf")` gives the true hard margin, or raises `NotSeparableError`.

    It has the parameters and attributes of `sklearn.svm.SVC`. It adds the parameters `backend`,
    `threads` and `warm_start`, the attributes `margin_` and `summary_`, and `kkt_report` and
    `save`.
    """

    _kind = "c-svc"

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Kernel = "rbf",
        degree: int = 3,
        gamma: Gamma = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: ClassWeight = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: Literal["ovr", "ovo"] = "ovr",
        break_ties: bool = False,
        random_state: Seed = None,
        backend: Backend = "auto",
        threads: int | None = None,
        warm_start: bool = False,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.backend = backend
        self.threads = threads
        self.warm_start = warm_start


class NuSVC(Classifier):
    """Classification, with the share `nu` of support vectors chosen in place of C.

    It has the parameters and attributes of `sklearn.svm.NuSVC`. It adds the parameters `backend`,
    `threads` and `warm_start`, the attributes `margin_` and `summary_`, and `kkt_report` and
    `save`.
    """

    _kind = "nu-svc"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Kernel = "rbf",
        degree: int = 3,
        gamma: Gamma = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: ClassWeight = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: Literal["ovr", "ovo"] = "ovr",
        break_ties: bool = False,
        random_state: Seed = None,
        backend: Backend = "auto",
        threads: int | None = None,
        warm_start: bool = False,
    ) -> None:
        self.nu = nu
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.backend = backend
        self.threads = threads
        self.warm_start = warm_start


class SVR(Regressor, WithSupport):
    """Regression, in which errors up to `epsilon` are free.

    It has the parameters and attributes of `sklearn.svm.SVR`. It adds the parameters `backend`,
    `threads` and `warm_start`, the attributes `margin_` and `summary_`, and `kkt_report` and
    `save`.
    """

    _kind = "epsilon-svr"

    def __init__(
        self,
        *,
        kernel: Kernel = "rbf",
        degree: int = 3,
        gamma: Gamma = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        backend: Backend = "auto",
        threads: int | None = None,
        warm_start: bool = False,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.C = C
        self.epsilon = epsilon
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.backend = backend
        self.threads = threads
        self.warm_start = warm_start


class NuSVR(Regressor, WithSupport):
    """Regression, with the share `nu` of support vectors chosen in place of epsilon.

    It has the parameters and attributes of `sklearn.svm.NuSVR`. It adds the parameters `backend`,
    `threads` and `warm_start`, the attributes `margin_` and `summary_`, and `kkt_report` and
    `save`.
    """

    _kind = "nu-svr"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: Kernel = "rbf",
        degree: int = 3,
        gamma: Gamma = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        backend: Backend = "auto",
        threads: int | None = None,
        warm_start: bool = False,
    ) -> None:
        self.nu = nu
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.tol = tol
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.backend = backend
        self.threads = threads
        self.warm_start = warm_start


class OneClassSVM(OutlierMixin, WithSupport):
    """Outlier detection, with at most the share `nu` of the training rows outside.

    It has the parameters and attributes of `sklearn.svm.OneClassSVM`. It adds the parameters
    `backend`, `threads` and `warm_start`, the attributes `margin_` and `summary_`, and
    `kkt_report` and `save`.
    """

    _kind = "one-class"

    def __init__(
        self,
        *,
        kernel: Kernel = "rbf",
        degree: int = 3,
        gamma: Gamma = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        backend: Backend = "auto",
        threads: int | None = None,
        warm_start: bool = False,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.nu = nu
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.backend = backend
        self.threads = threads
        self.warm_start = warm_start

    def fit(
        self, X: MatrixLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Finds the region where most rows lie. It ignores y."""
        return super().fit(X, np.ones(_count_rows(X)), sample_weight)

    def decision_function(self, X: MatrixLike) -> Floats:
        """f(x), which is positive inside the region."""
        return self._decision_values(X).ravel()

    def score_samples(self, X: MatrixLike) -> Floats:
        """f(x) without its intercept."""
        return self.decision_function(X) + self.offset_

    def predict(self, X: MatrixLike) -> NDArray[np.intp]:
        """+1 for a row inside the region, and −1 for an outlier."""
        return self._predict(X).astype(np.intp)

    def _labels(self, y: ArrayLike | None, rows: int) -> Floats:
        return np.ones(rows)

    @cached_property
    def offset_(self) -> Floats:
        """What `decision_function` takes from `score_samples`."""
        return self._published(-self.intercept_)


def _count_rows(X: MatrixLike) -> int:
    if isinstance(X, list | tuple):
        return len(X)
    shape = X.shape if hasattr(X, "shape") else np.asarray(X).shape
    return int(shape[0]) if shape else 0


Loaded: TypeAlias = SVC | NuSVC | SVR | NuSVR | OneClassSVM | LinearSVC | LinearSVR


def load(path: str | os.PathLike[str]) -> Loaded:
    """Reads a model file that `save`, the `karush` command or LIBSVM wrote, as a fitted estimator.

    The kernel's parameters come from the file. Those that only training uses, such as C, do not.
    Nor do `n_iter_`, `summary_`, `fit_status_`, `shape_fit_` and `class_weight_`, or from LIBSVM's
    format `support_` and `n_features_in_`. Labels that are not numbers load as strings, and
    booleans as 0 and 1. A linear model loads as `LinearSVC` or `LinearSVR` if only they fit it.

    A model that was trained on a table takes a data frame of that table's columns, or else the
    one-hot features of `feature_names_in_`. If pandas changes a category, as it does `007` and
    `None`, the model finds it again only as it was spelt in training. `score` compares labels as
    they are.
    """
    model = _karush.Model.load(path)
    estimator = _estimator_for(model)
    if _karush.Model.records_width(path):
        estimator.n_features_in_ = model.features
    if model.feature_names:
        estimator.feature_names_in_ = np.array(model.feature_names, dtype=object)
    if isinstance(estimator, Labelled):
        estimator._read_classes(model)
        estimator.probability = model.calibrated
    estimator._adopt(model)
    return estimator


def _estimator_for(model: _karush.Model) -> Loaded:
    """A linear estimator where no other could describe the model."""
    is_unusual = not model.calibrated and (model.squared_hinge or model.one_against_rest)
    if model.kernel["kernel"] == "linear" and (is_unusual or not len(model.support_classes)):
        if model.kind == "epsilon-svr" and not model.calibrated:
            squared = model.squared_hinge
            return LinearSVR(
                loss="squared_epsilon_insensitive" if squared else "epsilon_insensitive"
            )
        if model.kind == "c-svc" and (model.one_against_rest or len(model.labels) == 2):
            return LinearSVC(
                penalty="l1" if model.l1 else "l2",
                loss="squared_hinge" if model.squared_hinge else "hinge",
            )
    kinds = {kind._kind: kind for kind in (SVC, NuSVC, SVR, NuSVR, OneClassSVM)}
    return kinds[model.kind](**model.kernel)
