"""States a QP block by block, as a modelling language does. Nothing is eliminated or scaled."""

from typing import Any

import numpy as np
from harness import Array
from qp_suites import Problem
from scipy import sparse

Values = float | Array


class Model:
    def __init__(self) -> None:
        self.squares: list[Any] = []
        self.costs: list[Array] = []
        self.bounds: list[Array] = []
        self.rows: list[dict[int, Any]] = []
        self.limits: list[Array] = []

    def variables(
        self, n: int, low: Values = -np.inf, high: Values = np.inf, P: Any = 0, q: Values = 0
    ) -> int:
        """A block that costs ½xᵀPx + qᵀx. P is a matrix or its diagonal."""
        one = np.ones(n)
        self.squares.append(sparse.csr_matrix(P) if np.ndim(P) == 2 else sparse.diags(P * one))
        self.costs.append(q * one)
        self.bounds.append(np.array([low * one, high * one]))
        return len(self.costs) - 1

    def require(self, terms: dict[int, Any], low: Values = -np.inf, high: Values = np.inf) -> None:
        """Limits a sum of blocks, each times a matrix or a number."""
        row = {
            block: sparse.csr_matrix(by) if np.ndim(by) else by * sparse.eye(len(self.costs[block]))
            for block, by in terms.items()
        }
        one = np.ones(next(iter(row.values())).shape[0])
        self.rows.append(row)
        self.limits.append(np.array([low * one, high * one]))

    def equate(self, terms: dict[int, Any], value: Values = 0) -> None:
        self.require(terms, value, value)

    def problem(self, name: str) -> Problem:
        # A first row of no height gives every block its width.
        grid = [[sparse.csr_matrix((0, len(cost))) for cost in self.costs]]
        grid += [[row.get(block) for block in range(len(self.costs))] for row in self.rows]
        P, A = sparse.block_diag(self.squares, "csc"), sparse.bmat(grid, "csr")
        A.eliminate_zeros()
        lower, upper = np.hstack(self.bounds + self.limits)
        return Problem(name, P, np.concatenate(self.costs), A, lower, upper)
