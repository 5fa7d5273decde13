"""What the classifiers share: labels of any type, votes and probabilities."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state, compute_class_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from . import _karush
from ._arrays import Floats, MatrixLike
from ._base import Estimator, WithSupport
from ._layout import positions

ClassWeight: TypeAlias = Mapping[Any, float] | Literal["balanced"] | None
Seed: TypeAlias = int | np.random.RandomState | None

# Doubles hold every whole number under this.
_EXACT = 2**53


class Labelled(ClassifierMixin, Estimator):
    """Any classifier.

    The library's labels are the caller's own if those are numbers, so that messages and model
    files show them. Any others are numbered, and the model keeps their names.
    """

    class_weight: ClassWeight
    random_state: Seed
    # A `LinearSVC` from an earlier release's pickle lacks it.
    probability: bool = False

    classes_: NDArray[Any]
    class_weight_: Floats
    _class_labels: Floats

    def predict(self, X: MatrixLike) -> NDArray[Any]:
        """The class that the machines choose."""
        labels = self._predict(X)
        if self.classes_.dtype.kind in "biuf" and (self.classes_ == self._class_labels).all():
            return labels.astype(self.classes_.dtype, copy=False)
        return self.classes_[positions(labels, self._class_labels)]

    def _wants_probabilities(self) -> bool:
        # scikit-learn's own default is a string that means False.
        return bool(self.probability) and str(self.probability) != "deprecated"

    @available_if(_wants_probabilities)
    def predict_proba(self, X: MatrixLike) -> Floats:
        """The probability of each of `classes_`. It needs `probability=True`."""
        features = self._features(X)
        if not self._model.calibrated:
            raise NotFittedError(
                "predict_proba needs a fit with probability=True, and no change to coef_ since"
            )
        probabilities = self._model.probabilities(features, self._threads())
        return probabilities.reshape(features.shape[0], -1)[:, np.argsort(self._layout.ranks)]

    @available_if(_wants_probabilities)
    def predict_log_proba(self, X: MatrixLike) -> Floats:
        """The logarithm of `predict_proba`."""
        return np.asarray(np.log(self.predict_proba(X)))

    def _require_truth(self, name: str) -> None:
        if (value := getattr(self, name)) not in (True, False, "deprecated"):
            raise ValueError(f"{name} must be True or False, not {value!r}")

    def _parameters(self) -> dict[str, Any]:
        self._require_truth("probability")
        probability = self._wants_probabilities()
        seed = check_random_state(self.random_state).randint(2**31 - 1) if probability else 0
        return super()._parameters() | {"probability": probability, "seed": seed}

    def _class_factors(
        self, classes: NDArray[Any], y: NDArray[Any], weights: Floats | None
    ) -> Floats:
        if self.class_weight is None:
            return np.ones(len(classes))
        return np.asarray(compute_class_weight(self.class_weight, classes=classes, y=y))

    def _train(
        self,
        features: MatrixLike,
        y: NDArray[Any],
        weights: Floats | None,
        label: str | None,
        earlier: _karush.Model | None,
    ) -> _karush.Model:
        if y.dtype.kind not in "biu":
            check_classification_targets(y)
        classes = np.unique(y)
        numeric = classes.dtype.kind in "biuf" and (np.abs(classes, dtype=float) < _EXACT).all()
        labels = np.asarray(classes if numeric else range(len(classes)), dtype=np.float64)
        factors = self._class_factors(classes, y, weights)
        model = _karush.train(
            self._parameters(),
            (features, labels[classes.searchsorted(y)], weights),
            [] if self.class_weight is None else list(zip(labels, factors, strict=True)),
            ([] if numeric else [str(name) for name in classes], self._feature_names(), label),
            earlier,
        )
        # A class that has no weight is not in the model.
        kept = labels.searchsorted(model.labels)
        self.classes_, self.class_weight_ = classes[kept], factors[kept]
        self._class_labels = labels[kept]
        return model

    def _read_classes(self, model: _karush.Model) -> None:
        """Takes the classes from a model that was loaded."""
        classes = model.labels.astype(np.int64)
        if model.class_names:
            classes = np.array(model.class_names)[classes]
        self.classes_, order = np.unique(classes, return_index=True)
        self._class_labels = model.labels[order]

    def _labels(self, y: ArrayLike | None, rows: int) -> Floats:
        if y is None:
            raise ValueError("y is needed")
        names = column_or_1d(y)
        # Rows of any other class concern no machine.
        labels = np.full(len(names), 0.5)
        for name, label in zip(self.classes_, self._class_labels, strict=True):
            labels[names == name] = label
        if (labels == 0.5).all():
            raise ValueError(f"y holds none of the classes {self.classes_}")
        return labels


class Classifier(Labelled, WithSupport):
    """One machine for each pair of classes."""

    decision_function_shape: Literal["ovr", "ovo"]
    break_ties: bool

    def decision_function(self, X: MatrixLike) -> Floats:
        """f(x) for two classes. For more, a column for each class ("ovr") or pair ("ovo")."""
        values = self._decision_values(X)
        if len(self.classes_) == 2:
            return values.ravel()
        if self.decision_function_shape == "ovo" or self._model.one_against_rest:
            return values
        # As in scikit-learn: the votes, plus a sum of f squashed so that it can only break ties.
        identity = sparse.csr_array(sparse.identity(len(self.classes_)))
        earlier, later = (identity[side] for side in self._layout.pairs.T)
        votes, sums = (values >= 0) @ earlier + (values < 0) @ later, values @ (earlier - later)
        return np.asarray(votes + sums / (3 * (np.abs(sums) + 1)))

    def predict(self, X: MatrixLike) -> NDArray[Any]:
        """The class that wins the machines' vote."""
        self._fitted()
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        if self.break_ties and len(self.classes_) > 2:
            winners: NDArray[np.intp] = self.decision_function(X).argmax(axis=1)
            return self.classes_[winners]
        return super().predict(X)

    @cached_property
    def probA_(self) -> Floats:
        """The slope of each machine's sigmoid."""
        slopes = self._fitted().sigmoids[::2]
        return self._published(slopes[self._layout.order] if slopes.size else slopes)

    @cached_property
    def probB_(self) -> Floats:
        """The offset of each machine's sigmoid."""
        offsets = self._fitted().sigmoids[1::2]
        # Unlike its other attributes, this keeps LIBSVM's sign in scikit-learn.
        sign = -1 if len(self.classes_) == 2 else 1
        return self._published(sign * self._layout.signed(offsets) if offsets.size else offsets)

    def _parameters(self) -> dict[str, Any]:
        self._require("decision_function_shape", "ovr", "ovo")
        self._require_truth("break_ties")
        return super()._parameters()
