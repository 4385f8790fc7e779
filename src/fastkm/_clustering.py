"""The result of a fit, and nearest centres for new rows."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._inputs import as_centers, as_matrix, bad_value_error, is_cosine
from ._machine import thread_count
from ._types import Floats, Indices, Labels, Matrix, Metric


@dataclass(frozen=True, eq=False, repr=False)
class Clustering:
    """Centres, and the labels of the rows that they were fitted to.

    Attributes
    ----------
    centers : float64 array of shape (k, d), read-only
    labels : int32 array of shape (n,)
        Each row's nearest centre; a tie goes to the lowest index.
    inertia : float
        The weighted sum of squared distances to those centres; for cosine, of 1 - cosine.
    sizes : int64 array of shape (k,)
        The rows in each cluster.
    n_iter : int
        Lloyd steps, the last one included.
    converged : bool
        False if `max_iter` or a callback ended the fit early.
    metric : "euclidean" or "cosine"
    """

    centers: Floats
    labels: Labels
    inertia: float
    sizes: Indices
    n_iter: int
    converged: bool
    metric: Metric = "euclidean"

    def __post_init__(self) -> None:
        # `predict` keeps a prepared form of the centres, which must not go stale.
        centers = np.array(self.centers, np.float64, order="C")
        centers.flags.writeable = False
        object.__setattr__(self, "centers", centers)

    def __repr__(self) -> str:
        k, d = self.centers.shape
        return (
            f"Clustering(k={k}, n={len(self.labels)}, d={d}, inertia={self.inertia:.6g}, "
            f"n_iter={self.n_iter}, converged={self.converged})"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Clustering, tuple(getattr(self, field.name) for field in fields(self))

    @cached_property
    def _models(self) -> dict[tuple[int, bool], _core.Model]:
        return {}

    def _checked(self, X: ArrayLike) -> Matrix:
        matrix, d = as_matrix(X), self.centers.shape[1]
        if matrix.shape[1] != d:
            hint = "; pass one row as [row]" if matrix.shape == (d, 1) else ""
            raise ValueError(f"X has {matrix.shape[1]} columns, but the centres have {d}{hint}")
        return matrix

    def predict(self, X: ArrayLike, *, n_threads: int | None = None) -> Labels:
        """The nearest centre of each row of X, of shape (m, d)."""
        matrix, threads, unit = self._checked(X), thread_count(n_threads), self.metric == "cosine"
        layout = matrix.itemsize, matrix.strides[1] == matrix.itemsize
        if layout not in self._models:
            self._models[layout] = _core.Model(self.centers, matrix, unit, threads)
        try:
            return self._models[layout].assign(matrix, threads)
        except _core.BadValue:
            raise bad_value_error(matrix, unit=unit) from None

    def transform(self, X: ArrayLike, *, n_threads: int | None = None) -> NDArray[Any]:
        """The distance from each row to each centre, of shape (m, k); for cosine, 1 - cosine.

        Float64 rows give float64, within a relative 1e-9. Narrower rows give float32, within 1e-4.
        """
        matrix, unit = self._checked(X), self.metric == "cosine"
        try:
            return _core.transform(matrix, unit, self.centers, thread_count(n_threads))
        except _core.BadValue:
            raise bad_value_error(matrix, unit=unit) from None


def assign(
    X: ArrayLike, centers: ArrayLike, *, metric: Metric = "euclidean", n_threads: int | None = None
) -> tuple[Labels, Floats]:
    """Each row's nearest centre, and its squared distance to it (for cosine, 1 - cosine).

    Examples
    --------
    >>> assign([[0, 0], [9, 9]], [[10, 9], [0, 2]])
    (array([1, 0], dtype=int32), array([4., 1.]))
    """
    matrix, unit, threads = as_matrix(X), is_cosine(metric), thread_count(n_threads)
    points = as_centers(centers, matrix.shape[1], "centers", unit)
    distances = np.empty(len(matrix))
    try:
        labels = _core.Model(points, matrix, unit, threads).assign(matrix, threads, distances)
    except _core.BadValue:
        raise bad_value_error(matrix, unit=unit) from None
    if unit:
        distances /= 2
    return labels, distances
