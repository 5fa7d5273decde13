"""Where scikit-learn keeps each part of a model, and with which sign.

A model lists its classes in any order, as LIBSVM's files do, and says which class is positive in
each machine. scikit-learn sorts the classes, lists machines by pairs of them, and makes the earlier
class positive, except that with only two classes it is the later one.
"""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from . import _karush
from ._arrays import Floats

Positions = NDArray[np.intp]


class Layout:
    """Arranges a model, given the library's label for each of scikit-learn's classes."""

    def __init__(self, model: _karush.Model, class_labels: Floats | None) -> None:
        self._model, self._class_labels = model, class_labels

    @cached_property
    def ranks(self) -> Positions:
        """The position in `classes_` of each of the model's classes. With none, there is one."""
        if self._class_labels is None:
            return np.zeros(1, dtype=np.intp)
        return positions(self._model.labels, self._class_labels)

    @cached_property
    def _sides(self) -> Positions:
        """Each machine's positive and negative class. Any other side comes after all classes."""
        sides = self._model.sides.reshape(-1, 2)
        others = np.full_like(self.ranks, len(self.ranks))
        return self.ranks[sides] if len(sides) else np.column_stack([self.ranks, others])

    @cached_property
    def order(self) -> Positions:
        """The model's machines, in scikit-learn's order."""
        return np.lexsort((self._sides.max(axis=1), self._sides.min(axis=1)))

    @cached_property
    def pairs(self) -> Positions:
        return np.sort(self._sides, axis=1)[self.order]

    @cached_property
    def signs(self) -> Floats:
        positive = self.pairs[:, int(len(self.ranks) == 2)]
        return np.where(self._sides[self.order, 0] == positive, 1.0, -1.0)

    @cached_property
    def support_ranks(self) -> Positions:
        return self.ranks[self._model.support_classes]

    @cached_property
    def grouped(self) -> Positions:
        """The model's support vectors, class by class."""
        return np.argsort(self.support_ranks, kind="stable")

    @cached_property
    def weights(self) -> Floats:
        """A linear model's w, with a row for each machine."""
        return np.asarray(self._model.weights(False)[self.order] * self.signs[:, None])

    def with_weights(self, weights: Floats, biases: Floats) -> _karush.Model:
        """The model with another w and b, which are given in scikit-learn's order and signs."""
        back = np.argsort(self.order)
        weights, biases = weights * self.signs[:, None], biases * self.signs
        return self._model.with_weights(weights[back], biases[back])

    def signed(self, values: Floats) -> Floats:
        """Reorders and signs, in place if it can, values whose last axis runs over machines."""
        if (self.order[1:] < self.order[:-1]).any():
            values = values[..., self.order]
        values *= self.signs
        return values

    def coefficients(self) -> Floats:
        """`dual_coef_`. A support vector's rows skip its own class."""
        machines, vectors, coefficients = self._model.terms()
        machines = np.argsort(self.order)[machines]
        earlier, later = self.pairs[machines].T
        rows = np.where(self.support_ranks[vectors] == earlier, later - 1, earlier)
        table = np.zeros((max(len(self.ranks) - 1, 1), len(self.support_ranks)))
        table[rows, vectors] = self.signs[machines] * coefficients
        return np.ascontiguousarray(table[:, self.grouped])


def positions(labels: Floats, among: Floats) -> Positions:
    order = np.argsort(among)
    return order[np.searchsorted(among, labels, sorter=order)]
