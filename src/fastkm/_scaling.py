"""Standardized columns."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._inputs import as_matrix
from ._types import Floats


class Scaling(NamedTuple):
    """Maps each column x to (x - mean) / deviation."""

    means: Floats
    deviations: Floats

    @classmethod
    def of(cls, X: ArrayLike) -> Scaling:
        """The scaling that gives X mean 0 and variance 1. A constant column becomes 0."""
        matrix = as_matrix(X)
        varies = matrix.max(axis=0) > matrix.min(axis=0)
        means = np.where(varies, matrix.mean(axis=0, dtype=np.float64), matrix[0])
        return cls(means, np.where(varies, matrix.std(axis=0, dtype=np.float64), 1))

    def apply(self, X: NDArray[Any]) -> Floats:
        scaled: Floats = X - self.means
        scaled /= self.deviations
        return scaled

    def undo(self, X: Floats) -> Floats:
        return X * self.deviations + self.means
