"""Fixed centres, prepared once for each kind of matrix that they meet."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._base.elements import as_numbers
from .._base.inputs import (
    DistanceOverflow,
    as_matrix,
    as_sparse,
    bad_value_error,
    check_underflow,
    warn_of_blanks,
)
from .._base.sparse import SparseView, is_sparse
from .._base.table_view import Values
from .._base.types import MAX_VALUE, Floats, Indices, Labels, Points
from . import _core
from .sparse import Indexed

# Centres from a fit keep their bits under cosine, so that `assign` agrees with `predict`.
_UNIT_SLACK = 1e-14
Result = TypeVar("Result")


class Centers:
    """Under `cosine`, a row of zeros is at right angles to them all."""

    def __init__(self, values: Points, cosine: bool) -> None:
        is_shared = isinstance(values, np.ndarray) and (
            values.flags.writeable or values.base is not None
        )
        self._values, self._cosine = values.copy() if is_shared else values, cosine
        self._models: dict[np.dtype[Any], _core.Model] = {}

    @cached_property
    def _indexed(self) -> _core.Points:
        return Indexed.of(self._values).points

    def labels(
        self,
        matrix: Values,
        threads: int,
        distances: Floats | None = None,
        first_row: int = 0,
        warns: bool = True,
    ) -> Labels:
        """`distances` gets the squared ones. An error counts rows from `first_row`."""
        if isinstance(matrix, SparseView):
            rows = _core.Sparse(matrix, self._cosine, threads)
            matrix, labels = rows.view, rows.nearest(self._indexed, distances)
        else:
            labels = self._model(matrix, threads).assign(matrix, threads, distances, first_row)
        self._place_blanks(matrix, threads, labels, distances, warns)
        return labels

    def nearest(
        self,
        matrix: Values,
        threads: int,
        first_row: int = 0,
        warns: bool = True,
        top: int | None = None,
    ) -> tuple[Labels, Floats]:
        """With `top`, that many for each row."""
        if top is None:
            distances = np.empty(len(matrix))
            return self.labels(matrix, threads, distances, first_row, warns), distances
        if isinstance(matrix, SparseView):
            rows = _core.Sparse(matrix, self._cosine, threads)
            matrix, found = rows.view, rows.top(self._indexed, top)
        else:
            found = self._model(matrix, threads).top(matrix, top, threads, first_row)
        self._place_blanks(matrix, threads, *found, warns)
        return found

    def _model(self, matrix: Values, threads: int) -> _core.Model:
        if (kind := matrix.dtype) not in self._models:
            self._models[kind] = _core.Model(self._values, matrix, self._cosine, threads)
        return self._models[kind]

    def _place_blanks(
        self, matrix: Values, threads: int, labels: Labels, distances: Floats | None, warns: bool
    ) -> None:
        if self._cosine and len(blanks := _blanks(matrix, threads)):
            labels[blanks] = np.arange(labels.size // len(labels))
            if distances is not None:
                distances[blanks] = 2
            warn_of_blanks(len(blanks) * warns, 6)

    def transform(self, matrix: Values, threads: int) -> NDArray[Any]:
        cosine = self._cosine
        if isinstance(matrix, SparseView):
            rows = _core.Sparse(matrix, cosine, threads)
            distances = rows.transform(self._indexed, None, matrix.dtype == np.float32)
            if distances.dtype == np.float32 and distances.max() == np.inf:
                distances = rows.transform(self._indexed)
            matrix = rows.view
        else:
            distances = widening(
                matrix, lambda x: _core.transform(x, cosine, self._values, threads)
            )
        if cosine:
            distances[_blanks(matrix, threads)] = 1
        return distances


def _blanks(matrix: Values, threads: int) -> Indices:
    if isinstance(matrix, SparseView):
        return matrix.blank_rows()
    return _core.blank_rows(matrix, threads)


def _check_centers(matrix: Values, columns: int, name: str, cosine: bool) -> None:
    if matrix.shape[1] != columns:
        raise ValueError(f"{name} has {matrix.shape[1]} columns, but X has {columns}")
    if cosine and len(blanks := _blanks(matrix, 1)):
        raise ValueError(f"row {blanks[0]} of {name} is all zeros, so it has no cosine; drop it")


def as_centers(values: Any, columns: int, name: str, cosine: bool = False) -> Floats:
    """A float64 copy of the centres; under `cosine`, of their directions."""
    matrix = as_matrix(values.toarray() if is_sparse(values) else values, name)
    _check_centers(matrix, columns, name, cosine)
    centers = _core.read_rows(matrix, cosine)
    largest = max(centers.max(), -centers.min())
    if not largest <= MAX_VALUE:
        raise bad_value_error(matrix, name, cosine)
    check_underflow(largest, name)
    if cosine:
        given = _core.read_rows(matrix, False)
        is_unit = np.abs(given - centers).max(axis=1) <= _UNIT_SLACK
        centers[is_unit] = given[is_unit]
    return centers


def as_sparse_centers(
    values: Any, columns: int, name: str, cosine: bool, threads: int
) -> SparseView:
    """The same for sparse rows, with no dense copy."""
    if is_sparse(values):
        view = as_sparse(values, name).astype(np.float64)
    else:
        view = SparseView.of_dense(as_numbers(as_matrix(values, name)), threads)
    checked = _core.Sparse(view, cosine, 1, name)
    given, centers = checked.view, checked.values
    _check_centers(given, columns, name, cosine)
    check_underflow(checked.range()[0], name)
    if not cosine:
        return centers
    is_unit = given.per_row(np.maximum, np.abs(given.data - centers.data)) <= _UNIT_SLACK
    is_kept = np.repeat(is_unit, np.diff(given.indptr))
    return centers.with_data(np.where(is_kept, given.data, centers.data))


def widening(matrix: Values, measure: Callable[[Values], Result]) -> Result:
    """Measures pairs of rows in their own type, or in float64 if that overflows."""
    try:
        return measure(matrix)
    except DistanceOverflow:
        if matrix.dtype == np.float64:
            raise
    return measure(as_numbers(as_matrix(matrix)).astype(np.float64))
