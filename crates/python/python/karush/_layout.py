"""Where scikit-learn keeps each part of a model, and with which sign.

A model lists its classes in any order, as LIBSVM's files do, and says which class is positive in
each machine. scikit-learn sorts the classes, lists machines by pairs of them, and makes the earlier
class positive, except that with only two classes it is the later one.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import Floats


class Layout:
    """Arranges a model's `machines`, given each class's `rank` in scikit-learn's order."""

    def __init__(self, machines: list[dict[str, Any]], ranks: NDArray[np.intp]) -> None:
        # A model without classes is laid out like one pair whose earlier class is positive.
        sides = (
            ranks[[machine["classes"] for machine in machines]]
            if len(ranks)
            else np.array([[0, 1]])
        )
        pairs = np.sort(sides, axis=1)
        self.ranks = ranks if len(ranks) else np.array([0])
        self.order = np.lexsort((pairs[:, 1], pairs[:, 0]))
        self.pairs = pairs[self.order]
        positive = self.pairs[:, int(len(ranks) == 2)]
        self.signs: Floats = np.where(sides[self.order, 0] == positive, 1.0, -1.0)

    def signed(self, values: Floats) -> Floats:
        """Reorders and signs, in place if it can, values whose last axis runs over machines."""
        if (np.diff(self.order) != 1).any():
            values = values[..., self.order]
        values *= self.signs
        return values

    def coefficients(self, machines: list[dict[str, Any]], classes: NDArray[np.intp]) -> Floats:
        """`dual_coef_`, for support vectors of these ranks. A vector's rows skip its own class."""
        table = np.zeros((max(len(self.ranks) - 1, 1), len(classes)))
        for index, (earlier, later), sign in zip(self.order, self.pairs, self.signs, strict=True):
            support = machines[index]["support"]
            rows = np.where(classes[support] == earlier, later - 1, earlier)
            table[rows, support] = sign * machines[index]["coefficients"]
        return table
