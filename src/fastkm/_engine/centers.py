"""Fixed centres, prepared once for each kind of matrix that they meet."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .._base.elements import as_numbers
from .._base.inputs import DistanceOverflow, as_matrix, bad_value_error, check_underflow
from .._base.table_view import Values
from .._base.types import MAX_VALUE, Floats, Labels
from . import _core

Result = TypeVar("Result")


class Centers:
    def __init__(self, values: Floats, cosine: bool) -> None:
        is_frozen = not values.flags.writeable and values.base is None
        self._values, self._cosine = values if is_frozen else values.copy(), cosine
        self._models: dict[np.dtype[Any], _core.Model] = {}

    def labels(
        self, matrix: Values, threads: int, distances: Floats | None = None, first_row: int = 0
    ) -> Labels:
        """`distances` gets the squared ones. An error counts rows from `first_row`."""
        if (kind := matrix.dtype) not in self._models:
            self._models[kind] = _core.Model(self._values, matrix, self._cosine, threads)
        return self._models[kind].assign(matrix, threads, distances, first_row)

    def nearest(self, matrix: Values, threads: int, first_row: int = 0) -> tuple[Labels, Floats]:
        distances = np.empty(len(matrix))
        return self.labels(matrix, threads, distances, first_row), distances


def as_centers(values: ArrayLike, columns: int, name: str, cosine: bool = False) -> Floats:
    """A float64 copy of the centres; under `cosine`, of their directions."""
    matrix = as_matrix(values, name)
    if matrix.shape[1] != columns:
        raise ValueError(f"{name} has {matrix.shape[1]} columns, but X has {columns}")
    centers = _core.read_rows(matrix, cosine)
    largest = max(centers.max(), -centers.min())
    if not largest <= MAX_VALUE:
        raise bad_value_error(matrix, name, cosine)
    check_underflow(largest, name)
    if cosine:  # centres from a fit keep their bits, so that `assign` agrees with `predict`
        given = _core.read_rows(matrix, False)
        is_unit = np.abs(given - centers).max(axis=1) <= 1e-14
        centers[is_unit] = given[is_unit]
    return centers


def widening(matrix: Values, measure: Callable[[Values], Result]) -> Result:
    """Measures pairs of rows in their own type, or in float64 if that overflows."""
    try:
        return measure(matrix)
    except DistanceOverflow:
        if matrix.dtype == np.float64:
            raise
    return measure(as_numbers(as_matrix(matrix)).astype(np.float64))
