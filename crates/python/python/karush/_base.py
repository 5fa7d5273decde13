"""What the estimators share: checking input, training, and publishing a model's parts."""

import os
import warnings
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, column_or_1d

from . import _export, _input, _karush
from ._arrays import Floats, MatrixLike, vector
from ._layout import Layout
from ._qp import Backend

Kernel: TypeAlias = (
    Literal["linear", "poly", "rbf", "sigmoid", "precomputed"]
    | Literal["laplacian", "chi2", "intersection", "tanimoto"]
    | Callable[[Any, Any], Any]
)
Gamma: TypeAlias = Literal["scale", "auto"] | float
_Part = TypeVar("_Part")

# The parameters that the library reads, of which each estimator has some.
_PARAMETERS = [
    "C",
    "nu",
    "epsilon",
    "gamma",
    "coef0",
    "degree",
    "tol",
    "shrinking",
    "cache_size",
    "backend",
]
# Fitted attributes that are read from the model on first use, so that a fit does not wait for them.
_LARGE = ["support_", "support_vectors_", "dual_coef_", "coef_"]
_SMALL = [
    "n_support_",
    "intercept_",
    "margin_",
    "summary_",
    "n_iter_",
    "probA_",
    "probB_",
    "offset_",
]
# The parts of a kernel machine. A change to one could not reach the model, so it is refused.
_READ_ONLY = {
    "coef_",
    "intercept_",
    "dual_coef_",
    "support_",
    "support_vectors_",
    "n_support_",
    "probA_",
    "probB_",
    "offset_",
}


@dataclass(frozen=True)
class Summary:
    """How the training of one machine went."""

    backend: Backend
    iterations: int
    objective: float
    """The minimised dual objective."""
    violation: float
    """The largest violation of the KKT conditions, in the units of f."""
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
    # A classifier's label in the library for each of `classes_`.
    _class_labels: Floats | None = None
    _sparse_array = False

    kernel: Kernel
    max_iter: int
    verbose: bool | int
    threads: int | None
    # Pickles of earlier releases lack it.
    warm_start: bool = False

    fit_status_: int
    shape_fit_: tuple[int, ...]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        tags.input_tags.positive_only = self.kernel in ("chi2", "intersection")
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __getstate__(self) -> dict[str, Any]:
        """The versioned model and plain data, so that later releases can read a pickle."""
        derived = ("_layout", "summary_", *_READ_ONLY)
        state = {
            name: value for name, value in super().__getstate__().items() if name not in derived
        }
        # The first release kept the summaries beside the model.
        if "summary_" in vars(self) and self._model.converged is None:
            state["summary_"] = [asdict(summary) for summary in self.summary_]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        # An earlier release pickled copies of the model's parts, whose edits it ignored.
        super().__setstate__({name: state[name] for name in state if name not in _READ_ONLY})
        if "summary_" in state:
            self.summary_ = [Summary(**summary) for summary in state["summary_"]]
        if "_model" in state:
            self._layout = Layout(self._model, self._class_labels)

    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Trains the model. In its QP, a weight of k counts as k copies of the row."""
        self._require("warm_start", True, False)
        earlier = vars(self).get("_model") if self.warm_start else None
        self._forget()
        label = getattr(y, "name", None)
        if callable(self.kernel):
            self._training_rows = X
            features, y = self._kernel_values(X), column_or_1d(y, warn=True)
        else:
            features, y = _input.training_data(self, X, y)
        label = label if isinstance(label, str) else None
        weights = _input.weights(sample_weight)
        model = self._train(features, np.asarray(y), weights, label, earlier)
        return self._conclude(model, features.shape, sparse.issparse(features))

    def _forget(self) -> None:
        """A fit that fails must not leave an earlier model beside its data's names and classes."""
        for name in ("_model", "_layout", *_LARGE, *_SMALL):
            self.__dict__.pop(name, None)

    def _conclude(self, model: _karush.Model, shape: tuple[int, ...], is_sparse: bool) -> Self:
        """Ends a fit on rows of this shape."""
        self._adopt(model)
        self._sparse, self.shape_fit_ = is_sparse, shape
        self.fit_status_ = int(not self._model.converged)
        if self.verbose:
            print(*self.summary_, sep="\n")
        if self.fit_status_:
            message = f"training stopped at max_iter={self.max_iter}, short of its tolerance"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a model file: Karush's format if the name ends in .json, and else LIBSVM's.

        A callable kernel is saved as a precomputed one. A pickle keeps the function.
        """
        self._fitted().save(path)

    def plot(
        self, X: MatrixLike, y: ArrayLike | None = None, *, margins: bool = False
    ) -> _karush.Picture:
        """Draws the model on these rows, as `karush plot` does. A notebook displays the result.

        A boundary needs no `y`. With `margins`, it draws a histogram of the margins instead.
        """
        features = self._features(X)
        labels = None if y is None else self._labels(y, features.shape[0])
        return _karush.plot(self._model, (features, labels), margins, self._threads())

    def to_sklearn(self) -> BaseEstimator:
        """The same fitted model as its namesake in `sklearn.svm`, for skl2onnx and other exporters.

        A model that standardises its input becomes a pipeline that starts with a `StandardScaler`.
        It raises `ValueError` if scikit-learn could not predict the same, as with a kernel that it
        lacks.
        """
        self._fitted()
        return _export.to_sklearn(self)

    @cached_property
    def coef_(self) -> MatrixLike:
        """A linear kernel's w, with a row for each machine."""
        if self._fitted().kernel["kernel"] != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        return self._published(self._weights())

    @cached_property
    def intercept_(self) -> Floats:
        """Each machine's b."""
        biases = self._fitted().biases
        return self._published(self._layout.signed(biases))

    @cached_property
    def margin_(self) -> Floats:
        """Each machine's 1/‖w‖."""
        return self._fitted().margin(self._threads())[self._layout.order]

    @cached_property
    def summary_(self) -> list[Summary]:
        """How the training of each machine went."""
        if not (summaries := self._fitted().summaries()):
            raise AttributeError("a model file does not record how training went")
        return [Summary(**summaries[index]) for index in self._layout.order]

    @cached_property
    def n_iter_(self) -> Any:
        """The iterations of the back end that ran."""
        counts = np.minimum([summary.iterations for summary in self.summary_], 2**31 - 1)
        return self._iterations(counts.astype(np.int32))

    def _fitted(self) -> _karush.Model:
        if "_model" not in vars(self):
            check_is_fitted(self)
        return self._model

    def _published(self, values: _Part) -> _Part:
        """A copy of part of the model, in which a change would have no effect and so raises."""
        stored: Any = values
        (stored.data if sparse.issparse(stored) else stored).flags.writeable = False
        return values

    def _iterations(self, counts: NDArray[np.int32]) -> Any:
        return int(counts[0]) if self._class_labels is None else counts

    def _weights(self) -> MatrixLike:
        weights = self._model.weights(self._sparse)[self._layout.order]
        signs = self._layout.signs[:, None]
        return self._as_sparse(weights.multiply(signs)) if self._sparse else weights * signs

    def _as_sparse(self, values: MatrixLike) -> MatrixLike:
        return sparse.csr_array(values) if self._sparse_array else sparse.csr_matrix(values)

    def _train(
        self,
        features: MatrixLike,
        y: NDArray[Any],
        weights: Floats | None,
        label: str | None,
        earlier: _karush.Model | None,
    ) -> _karush.Model:
        data = features, self._labels(y, len(y)), weights
        names: tuple[list[str], list[str], str | None] = [], self._feature_names(), label
        return _karush.train(self._parameters(), data, [], names, earlier)

    def _parameters(self) -> dict[str, Any]:
        # Not `get_params`, which knows only those that a subclass's own `__init__` names.
        return {
            **{name: getattr(self, name) for name in _PARAMETERS if hasattr(self, name)},
            "kind": self._kind,
            "kernel": "precomputed" if callable(self.kernel) else self.kernel,
            "max_iter": None if self.max_iter == -1 else self.max_iter,
            "threads": self._threads(),
            "verbose": bool(self.verbose),
        }

    def _require(self, name: str, *allowed: object) -> None:
        if (value := getattr(self, name)) not in allowed:
            raise ValueError(f"{name} must be {' or '.join(map(repr, allowed))}, not {value!r}")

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

    def _adopt(self, model: _karush.Model) -> None:
        """Takes a model that was either trained just now or loaded."""
        self._model: _karush.Model = model
        self._layout = Layout(model, self._class_labels)
        self._sparse = model.sparse
        self._sparse_array = get_config().get("sparse_interface") == "sparray"

    def _kernel_values(self, X: MatrixLike) -> MatrixLike:
        assert callable(self.kernel)
        return _input.kernel_values(self.kernel(X, self._training_rows))

    def _features(self, X: MatrixLike) -> _input.Rows:
        model = self._fitted()
        return self._kernel_values(X) if callable(self.kernel) else _input.new_rows(self, model, X)

    def _predict(self, X: MatrixLike) -> Floats:
        features = self._features(X)
        return self._model.predict(features, self._threads())

    def _decision_values(self, X: MatrixLike) -> Floats:
        features = self._features(X)
        values = self._model.decision_values(features, self._threads())
        return self._layout.signed(values.reshape(features.shape[0], -1))


class WithSupport(Estimator):
    """An SVM that keeps its support vectors."""

    def __setattr__(self, name: str, value: object) -> None:
        if name in _READ_ONLY:
            raise AttributeError(
                f"{name} cannot be assigned; LinearSVC and LinearSVR take coef_ and intercept_"
            )
        super().__setattr__(name, value)

    def kkt_report(
        self, X: MatrixLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> list[KktReport]:
        """Rechecks each machine's optimality from nothing but the model and its training data."""
        features = self._features(X)
        data = features, self._labels(y, features.shape[0]), _input.weights(sample_weight)
        reports = self._model.kkt(data, self._threads())
        return [KktReport(**reports[index]) for index in self._layout.order]

    @property
    def gamma_(self) -> float:
        """The γ that the kernel uses, which `gamma="scale"` takes from the data."""
        if "gamma" not in (kernel := self._fitted().kernel):
            raise AttributeError("this kernel has no gamma")
        return float(kernel["gamma"])

    @cached_property
    def support_(self) -> NDArray[np.int32]:
        """The training row of each support vector."""
        if (rows := self._fitted().support_rows) is None:
            raise AttributeError("LIBSVM's model format does not record the support vectors' rows")
        return self._published(rows[self._layout.grouped].astype(np.int32))

    @cached_property
    def support_vectors_(self) -> MatrixLike:
        """The support vectors, class by class."""
        if self._fitted().kernel["kernel"] == "precomputed":
            return np.empty((0, 0))
        vectors = self._model.support_vectors(self._sparse)[self._layout.grouped]
        return self._published(self._as_sparse(vectors) if self._sparse else vectors)

    @cached_property
    def n_support_(self) -> NDArray[np.int32]:
        """The number of support vectors in each class."""
        self._fitted()
        counts = np.bincount(self._layout.support_ranks, minlength=len(self._layout.ranks))
        return self._published(counts.astype(np.int32))

    @cached_property
    def dual_coef_(self) -> MatrixLike:
        """The support vectors' coefficients, in LIBSVM's layout."""
        if self._fitted().one_against_rest:
            raise AttributeError("LIBSVM's layout has no place for one class against the rest")
        is_table = self._model.kernel["kernel"] == "precomputed"
        table = self._layout.coefficients()
        return self._published(self._as_sparse(table) if self._sparse and not is_table else table)


class Regressor(RegressorMixin, Estimator):
    """One machine, whose value is the prediction."""

    def predict(self, X: MatrixLike) -> Floats:
        """f(x) for each row."""
        return self._predict(X)
