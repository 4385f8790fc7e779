"""Standardized columns."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._base.elements import as_numbers
from ._base.inputs import (
    as_matrix,
    as_sparse,
    as_weights,
    bad_value_error,
    check_weights_count,
    naming_columns,
)
from ._base.sparse import SparseView, is_sparse
from ._base.types import Floats, Matrix

_BLOCK_VALUES = 1 << 16  # stays in cache
# A deviation up to this share of the mean is rounding: a few last bits, or 64 after long sums.
_ROUNDING = {np.dtype(np.float32): 2.0**-22, np.dtype(np.float64): 2.0**-46}


class Moments(NamedTuple):
    """Of each column."""

    means: Floats
    deviations: Floats
    reaches: Floats  # from the mean to the farthest value


def _sparse_moments(view: SparseView, weights: Floats | None) -> Moments:
    n, d = view.shape
    shares = np.full(n, 1 / n) if weights is None else weights / weights.sum()
    stored, columns = np.repeat(shares, np.diff(view.indptr)), view.indices
    means = np.bincount(columns, stored * view.data, d).astype(np.float64)
    has_zero = np.bincount(columns, None, d) < n
    gaps, reaches = np.abs(view.data - means[columns]), np.abs(means) * has_zero
    zeros = (1 - np.bincount(columns, stored, d)).clip(0) * reaches**2
    np.maximum.at(reaches, columns, gaps)
    return Moments(means, np.sqrt(np.bincount(columns, stored * gaps**2, d) + zeros), reaches)


def moments(matrix: Matrix, weights: Floats | None = None) -> Moments:
    """The same bits for any layout, at any magnitude, in little memory."""
    if is_sparse(matrix):
        return _sparse_moments(as_sparse(matrix).summed(), weights)
    lows, highs = matrix.min(axis=0).astype(np.float64), matrix.max(axis=0).astype(np.float64)
    with np.errstate(all="ignore"):
        if not np.isfinite(spans := highs - lows).all():
            raise bad_value_error(matrix)
    shares = np.full(len(matrix), 1.0) if weights is None else weights / weights.max()
    units, rows = np.where(spans > 0, spans, 1), 1 + _BLOCK_VALUES // matrix.shape[1]

    def blocks(origin: Floats) -> Iterator[tuple[Floats, Floats]]:
        for start in range(0, len(matrix), rows):
            block = matrix[start : start + rows].astype(np.float64, order="C")
            block -= origin
            block /= units
            yield shares[start : start + rows], block

    origin = matrix[shares.argmax()].astype(np.float64)  # so that a constant column is exact
    means = (
        origin + sum(np.einsum("i,ij->j", w, x) for w, x in blocks(origin)) / shares.sum() * units
    )
    squares = sum(np.einsum("i,ij->j", w, np.square(x, out=x)) for w, x in blocks(means))
    deviations = np.sqrt(squares / shares.sum()) * units
    return Moments(means, deviations, np.maximum(highs - means, means - lows))


class Scaling(NamedTuple):
    """Maps each column x to (x - mean) / deviation."""

    means: Floats
    deviations: Floats

    @classmethod
    def of(cls, X: ArrayLike, sample_weight: ArrayLike | None = None) -> Scaling:
        """The scaling that gives X mean 0 and variance 1.

        A column that is constant, or varies only in its last bits, becomes 0 or nearly.
        """
        matrix = as_numbers(as_matrix(X))
        if (weights := as_weights(sample_weight, len(matrix))) is not None:
            check_weights_count(weights.max())
        with naming_columns(X):
            means, deviations, _ = moments(matrix, weights)
        is_noise = deviations <= _ROUNDING.get(matrix.dtype, 0) * np.abs(means)
        return cls(means, np.where(is_noise, np.where(deviations, np.abs(means), 1), deviations))

    def apply(self, X: NDArray[Any]) -> Floats:
        scaled: Floats = X - self.means
        scaled /= self.deviations
        return scaled

    def undo(self, X: Floats) -> Floats:
        return X * self.deviations + self.means
