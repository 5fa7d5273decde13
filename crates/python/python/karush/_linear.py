"""`LinearSVC` and `LinearSVR`, which keep nothing but w and b."""

from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from . import _karush
from ._arrays import Floats, MatrixLike
from ._base import Estimator, Regressor, Summary, _Part
from ._classifier import ClassWeight, Labelled, Seed
from ._layout import Layout
from ._qp import Backend


class Linear(Estimator):
    """A linear machine with a penalty on w, and none on b.

    As in scikit-learn, `coef_` and `intercept_` may be assigned or changed in place. Nothing
    signals the latter, so each use of the model compares them with its own.
    """

    # scikit-learn's names for the plain loss and the squared one.
    _losses: ClassVar[tuple[str, str]]

    kernel = "linear"
    loss: Any
    dual: Literal["auto"] | bool
    fit_intercept: bool

    def __getstate__(self) -> dict[str, Any]:
        if self.__sklearn_is_fitted__():
            self._fitted()
        return super().__getstate__()

    def _fitted(self) -> _karush.Model:
        model, state = super()._fitted(), vars(self)
        if "coef_" not in state and "intercept_" not in state:
            return model
        biases = self._layout.signed(model.biases)
        new_weights = self._changed("coef_", self._layout.weights) if "coef_" in state else None
        new_biases = self._changed("intercept_", biases) if "intercept_" in state else None
        if new_weights is None and new_biases is None:
            return model
        changed = self._layout.with_weights(
            self._layout.weights if new_weights is None else new_weights,
            biases if new_biases is None else new_biases,
        )
        # The new model has no record of training.
        if summaries := model.summaries():
            self.summary_ = [Summary(**summaries[index]) for index in self._layout.order]
        self._model, self._layout = changed, Layout(changed, self._class_labels)
        return changed

    def _changed(self, name: str, own: Floats) -> Floats | None:
        """An attribute in the shape of the model's `own` values, if it differs from them."""
        given = vars(self)[name]
        values = np.asarray(given.toarray() if sparse.issparse(given) else given, dtype=np.float64)
        # One machine's w may be a vector, and one number may be every machine's b.
        is_short = values.shape == own.shape[1:] and (len(own) == 1 or own.ndim == 1)
        if values.shape != own.shape and not is_short:
            raise ValueError(f"{name} must have the shape {own.shape}, not {values.shape}")
        if not np.isfinite(values).all():
            raise ValueError(f"{name} must be finite")
        return None if (values == own).all() else np.broadcast_to(values, own.shape)

    def _published(self, values: _Part) -> _Part:
        return values

    @property
    def margin_(self) -> Floats:
        """Each machine's 1/‖w‖."""
        return self._fitted().margin(self._threads())[self._layout.order]

    def _parameters(self) -> dict[str, Any]:
        self._require("loss", *self._losses)
        self._require("dual", "auto", True, False)
        self._require("fit_intercept", True, False)
        return super()._parameters() | {
            "squared_hinge": self.loss == self._losses[1],
            "bias": bool(self.fit_intercept),
            "weights_only": True,
        }

    def _iterations(self, counts: NDArray[np.int32]) -> Any:
        return int(counts.max())

    def _weights(self) -> MatrixLike:
        return self._layout.weights.copy()


class LinearSVC(Labelled, Linear):
    """Linear classification, of each class against the rest.

    It has the parameters and attributes of `sklearn.svm.LinearSVC`. It adds the parameters
    `probability`, `backend`, `threads` and `warm_start`, the attributes `margin_` and `summary_`,
    and `save`. It lacks `sparsify` and `densify`.

    The intercept is not penalised. `intercept_scaling` and `dual` have no effect, and
    `random_state` only seeds the folds for probabilities. `max_iter` counts rounds, each of
    several passes over the rows.
    """

    _kind = "c-svc"
    _losses = ("hinge", "squared_hinge")

    def __init__(
        self,
        penalty: Literal["l1", "l2"] = "l2",
        loss: Literal["hinge", "squared_hinge"] = "squared_hinge",
        *,
        dual: Literal["auto"] | bool = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: Literal["ovr"] = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: ClassWeight = None,
        verbose: bool | int = 0,
        random_state: Seed = None,
        max_iter: int = 1000,
        probability: bool = False,
        backend: Backend = "auto",
        threads: int | None = None,
        warm_start: bool = False,
    ) -> None:
        self.probability = probability
        self.penalty = penalty
        self.loss = loss
        self.dual = dual
        self.tol = tol
        self.C = C
        self.multi_class = multi_class
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter
        self.backend = backend
        self.threads = threads
        self.warm_start = warm_start

    def decision_function(self, X: MatrixLike) -> Floats:
        """f(x) for two classes, and a column for each class if there are more."""
        values = self._decision_values(X)
        return values.ravel() if len(self.classes_) == 2 else values

    def _parameters(self) -> dict[str, Any]:
        self._require("penalty", "l1", "l2")
        self._require("multi_class", "ovr")
        return super()._parameters() | {"one_against_rest": True, "l1": self.penalty == "l1"}

    def _class_factors(
        self, classes: NDArray[Any], y: NDArray[Any], weights: Floats | None
    ) -> Floats:
        # Here, unlike in its SVC, scikit-learn balances the classes' weights and not their counts.
        if isinstance(self.class_weight, str) and self.class_weight == "balanced":
            totals = np.bincount(np.searchsorted(classes, y), weights)
            return np.asarray(totals.mean() / np.where(totals > 0, totals, np.inf))
        return super()._class_factors(classes, y, weights)


class LinearSVR(Regressor, Linear):
    """Linear regression, in which errors up to `epsilon` are free.

    It has the parameters and attributes of `sklearn.svm.LinearSVR`. It adds the parameters
    `backend`, `threads` and `warm_start`, the attributes `margin_` and `summary_`, and `save`.

    The intercept is not penalised. `intercept_scaling`, `dual` and `random_state` have no effect.
    `max_iter` counts rounds, each of several passes over the rows.
    """

    _kind = "epsilon-svr"
    _losses = ("epsilon_insensitive", "squared_epsilon_insensitive")

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: Literal["epsilon_insensitive", "squared_epsilon_insensitive"] = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        dual: Literal["auto"] | bool = "auto",
        verbose: bool | int = 0,
        random_state: Seed = None,
        max_iter: int = 1000,
        backend: Backend = "auto",
        threads: int | None = None,
        warm_start: bool = False,
    ) -> None:
        self.epsilon = epsilon
        self.tol = tol
        self.C = C
        self.loss = loss
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.dual = dual
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter
        self.backend = backend
        self.threads = threads
        self.warm_start = warm_start

    def _weights(self) -> MatrixLike:
        return super()._weights()[0]
