"""What the estimators share: checking input, training, and publishing a model's parts."""

import os
import warnings
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from . import _karush
from ._arrays import Floats, MatrixLike, matrix, vector
from ._layout import Layout
from ._qp import Backend

Kernel: TypeAlias = (
    Literal["linear", "poly", "rbf", "sigmoid", "precomputed"] | Callable[[Any, Any], Any]
)
Gamma: TypeAlias = Literal["scale", "auto"] | float

# The library looks for NaN and infinity as it copies, and names the row and column.
_FEATURES = {"accept_sparse": "csr", "dtype": np.float64, "ensure_all_finite": False}


@dataclass(frozen=True)
class Summary:
    """How the training of one machine went."""

    backend: Backend
    iterations: int
    objective: float
    """The minimised dual objective."""
    violation: float
    """The largest violation of the KKT conditions, in the units of `tol`."""
    at_bound: int
    """The number of support vectors whose multiplier is at its upper bound."""
    convex: bool
    """False if the kernel need not be valid, so that the machine is only a stationary point."""
    converged: bool
    """False only if `max_iter` cut it short."""


@dataclass(frozen=True)
class KktReport:
    """How well one machine meets the Karush–Kuhn–Tucker conditions on a data set."""

    violation: float
    """The most by which a row is on the wrong side of its margin, given its multiplier."""
    bound_violation: float
    """The most by which a multiplier is outside its bounds."""
    imbalance: float
    """|Σ αᵢyᵢ|, which should be zero."""
    primal_objective: float
    dual_objective: float
    """The minimised dual. At the optimum it is minus the primal objective."""
    free: int
    """The number of support vectors with a multiplier under its bound."""
    at_bound: int
    unmatched: int
    """The number of support vectors that are not rows of this data."""


class Estimator(BaseEstimator):
    """An SVM of any kind."""

    _kind: ClassVar[str]

    kernel: Kernel
    max_iter: int
    verbose: bool | int
    threads: int | None

    support_: NDArray[np.int32]
    support_vectors_: MatrixLike
    n_support_: NDArray[np.int32]
    dual_coef_: MatrixLike
    intercept_: Floats
    n_iter_: Any
    fit_status_: int
    shape_fit_: tuple[int, ...]
    margin_: Floats
    summary_: list[Summary]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __getstate__(self) -> dict[str, Any]:
        """The versioned model and plain data, so that later releases can read a pickle."""
        state = {name: value for name, value in super().__getstate__().items() if name != "_layout"}
        if "summary_" in state:
            state["summary_"] = [asdict(summary) for summary in self.summary_]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "summary_" in state:
            self.summary_ = [Summary(**summary) for summary in state["summary_"]]
        if "_model" in state:
            self._layout = Layout(self._model.machines(), self._ranks())

    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Trains the model. In its QP, a weight of k counts as k copies of the row."""
        # A fit that fails must not leave an earlier model beside this data's names and classes.
        self.__dict__.pop("_model", None)
        label_name = getattr(y, "name", None)
        if callable(self.kernel):
            self._training_rows = X
            features, y = self._kernel_values(X), column_or_1d(y, warn=True)
        else:
            features, y = validate_data(self, X, y, **_FEATURES)
        self._train(
            matrix("X", features),
            np.asarray(y),
            _weights(sample_weight),
            label_name if isinstance(label_name, str) else None,
        )
        return self

    def kkt_report(
        self, X: MatrixLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> list[KktReport]:
        """Rechecks each machine's optimality from nothing but the model and its training data."""
        features = self._features(X)
        data = features, self._labels(y, features.shape[0]), _weights(sample_weight)
        reports = self._model.kkt(data, self._threads())
        return [KktReport(**reports[index]) for index in self._layout.order]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a model file: Karush's format if the name ends in .json, and else LIBSVM's."""
        check_is_fitted(self)
        self._model.save(path)

    @property
    def coef_(self) -> MatrixLike:
        """A linear kernel's w, with a row for each machine."""
        check_is_fitted(self)
        if self._model.kernel["kernel"] != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        weights = self._model.weights(self._sparse)[self._layout.order]
        if self._sparse:
            return _sparse(weights.multiply(self._layout.signs[:, None]))
        weights *= self._layout.signs[:, None]
        weights.flags.writeable = False
        return weights

    def _train(
        self, features: MatrixLike, y: NDArray[Any], weights: Floats | None, label: str | None
    ) -> None:
        data = features, self._labels(y, len(y)), weights
        model = _karush.train(self._parameters(), data, [], ([], self._feature_names(), label))
        self._adopt(model, features)

    def _parameters(self) -> dict[str, Any]:
        return {
            **self.get_params(deep=False),
            "kind": self._kind,
            "kernel": "precomputed" if callable(self.kernel) else self.kernel,
            "max_iter": None if self.max_iter == -1 else self.max_iter,
            "threads": self._threads(),
        }

    def _threads(self) -> int | None:
        """As with `n_jobs`, −1 means all."""
        if self.threads is not None and self.threads < -1:
            raise ValueError(f"threads must be None, -1 or a count, not {self.threads}")
        return None if self.threads == -1 else self.threads

    def _feature_names(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", ()))

    def _labels(self, y: ArrayLike | None, rows: int) -> Floats:
        """The numbers that the library knows the targets by."""
        if y is None:
            raise ValueError("y is needed")
        return vector("y", y)

    def _ranks(self) -> NDArray[np.intp]:
        """The position in `classes_` of each of the model's classes."""
        return np.empty(0, dtype=np.intp)

    def _adopt(self, model: _karush.Model, trained_on: MatrixLike | None) -> None:
        """Sets the fitted attributes, for a model that was either trained just now or loaded."""
        self._model, machines = model, model.machines()
        self._layout = layout = Layout(machines, self._ranks())
        self._sparse = model.sparse if trained_on is None else sparse.issparse(trained_on)

        classes = layout.ranks[model.support_classes]
        grouped = np.argsort(classes, kind="stable")
        self.n_support_ = np.bincount(classes, minlength=len(layout.ranks)).astype(np.int32)
        if (rows := model.support_rows) is not None:
            self.support_ = rows[grouped].astype(np.int32)
        self.dual_coef_ = layout.coefficients(machines, classes)[:, grouped]
        if model.kernel["kernel"] == "precomputed":
            self.support_vectors_ = np.empty((0, 0))
        else:
            vectors = model.support_vectors(self._sparse)
            self.support_vectors_ = vectors[grouped] if (np.diff(classes) < 0).any() else vectors
            if self._sparse:
                self.support_vectors_ = _sparse(self.support_vectors_)
                self.dual_coef_ = _sparse(self.dual_coef_)
        self.intercept_ = layout.signed(np.array([machine["bias"] for machine in machines]))
        self.margin_ = model.margin(self._threads())[layout.order]
        if trained_on is not None:
            self.shape_fit_ = trained_on.shape
            self._report([machines[index]["summary"] for index in layout.order])

    def _report(self, summaries: list[Mapping[str, Any]]) -> None:
        self.summary_ = [Summary(**summary) for summary in summaries]
        iterations = [summary.iterations for summary in self.summary_]
        counts = np.minimum(iterations, np.iinfo(np.int32).max).astype(np.int32)
        self.n_iter_ = counts if len(self._ranks()) else iterations[0]
        self.fit_status_ = int(not all(summary.converged for summary in self.summary_))
        if self.verbose:
            print(*self.summary_, sep="\n")
        if self.fit_status_:
            message = f"training stopped at max_iter={self.max_iter}, short of its tolerance"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)

    def _kernel_values(self, X: MatrixLike) -> MatrixLike:
        assert callable(self.kernel)
        values = check_array(self.kernel(X, self._training_rows), **_FEATURES)
        return values.toarray() if sparse.issparse(values) else values

    def _features(self, X: MatrixLike) -> MatrixLike:
        check_is_fitted(self)
        if not callable(self.kernel):
            return matrix("X", validate_data(self, X, reset=False, **_FEATURES))
        return matrix("the kernel", self._kernel_values(X))

    def _predict(self, X: MatrixLike) -> Floats:
        features = self._features(X)
        return self._model.predict(features, self._threads())

    def _decision_values(self, X: MatrixLike) -> Floats:
        features = self._features(X)
        values = self._model.decision_values(features, self._threads())
        return self._layout.signed(values.reshape(features.shape[0], -1))


def _weights(sample_weight: ArrayLike | None) -> Floats | None:
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight)
    if weights.ndim != 1:
        raise ValueError(f"sample_weight must be a vector, but has the shape {weights.shape}")
    return vector("sample_weight", weights)


def _sparse(values: MatrixLike) -> MatrixLike:
    """The kind of CSR that scikit-learn is set to return."""
    as_array = get_config().get("sparse_interface") == "sparray"
    return sparse.csr_array(values) if as_array else sparse.csr_matrix(values)
