"""One array in this process, in memory or mapped."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _engine
from .._base.inputs import (
    as_rows,
    as_weights,
    check_directions,
    check_ranges,
    is_cosine,
    naming_columns,
)
from .._base.machine import memory_budget
from .._base.sparse import SparseView
from .._base.table_view import TableView, Values
from .._base.types import Floats, Indices, Labels, Matrix, Metric
from .._engine import Centers, SumFormat, Totals, thread_count
from .array import ArrayRun, DenseRows, boosted
from .protocol import FarRows, moved_totals
from .sparse.rows import SparseRows


def prepare(
    X: Any,
    metric: Metric = "euclidean",
    sample_weight: ArrayLike | None = None,
    n_threads: int | None = None,
    memory_limit: int | None = None,
    keeps_codes: bool = True,
) -> LocalRows | SparseRows:
    """Checks X, and readies it for any number of fits."""
    matrix, cosine, threads = as_rows(X), is_cosine(metric), thread_count(n_threads)
    weights = as_weights(sample_weight, len(matrix))
    with naming_columns(X):
        rows = near_rows(matrix, weights, cosine, threads, memory_limit, keeps_codes)
    check_directions(rows.blank_count, rows.n)
    check_ranges(*rows.ranges)
    return rows


def near_rows(
    matrix: Values,
    weights: Floats | None,
    cosine: bool,
    threads: int,
    memory_limit: int | None,
    keeps_codes: bool = True,
) -> LocalRows | SparseRows:
    """Checks each value, but not that there is anything to cluster."""
    budget = memory_budget(memory_limit, *matrix.shape)
    if isinstance(matrix, SparseView):
        return SparseRows(matrix, weights, cosine, threads)
    return LocalRows(matrix, weights, cosine, threads, budget, 0, keeps_codes)


class LocalRows(DenseRows):
    def __init__(
        self,
        matrix: Matrix | TableView,
        weights: Floats | None,
        cosine: bool,
        threads: int,
        memory_limit: int,
        first_row: int = 0,
        keeps_codes: bool = True,
    ) -> None:
        super().__init__(matrix.shape, weights, cosine, threads, first_row)
        if cosine:
            self._set_aside(_engine.blank_rows(matrix, threads))
        self.prepared = _engine.Prepared(
            matrix, self.weights, cosine, memory_limit, threads, first_row, keeps_codes
        )
        self.matrix, self.memory_limit = self.prepared.values(), memory_limit
        self.ranges = self.prepared.ranges()
        self._format = SumFormat(self.n, self.d, *self.ranges)

    def start(self, centers: Floats, format: SumFormat | None = None) -> LocalRun:
        """A shard takes the `format` that all the rows need."""
        return LocalRun(self, centers, format or self._format, np.full(self.n, -1, np.int32))

    def at_hand(self) -> LocalRows:
        return self

    def subset(self, indices: Indices, boosts: Floats | None = None) -> LocalRows:
        matrix, weights = self.copy_rows(indices)
        weights = boosted(weights, boosts)
        return LocalRows(matrix, weights, self.cosine, self.threads, self.memory_limit)

    def means_of(self, labels: Labels, k: int) -> Floats:
        return self.prepared.means_of(labels, k, self.threads)

    def measure(
        self, centers: Floats, labels: Labels, block: slice = slice(None)
    ) -> tuple[Floats, float]:
        """Each row's squared distance to its centre, and their weighted sum."""
        weights = None if self.weights is None else self.weights[block]
        rows, distances = (self.matrix[block], weights, self.cosine), np.empty(len(labels))
        return distances, _engine.inertia(*rows, centers, labels, self.threads, distances)

    def distances_to(self, centers: Floats, indices: Indices) -> Floats:
        values = _engine.read_rows(self._values_at(indices), False)
        return _engine.transform(values, self.cosine, centers, self.threads)

    def seed(self, count: int, seed: int, closest: Floats | None) -> Indices:
        return self.prepared.seed(count, seed, closest, self.threads)

    def spread(self) -> _engine.Prepared:
        return self.prepared

    def auto_start(self, k: int, all_rows: int, seed: int) -> tuple[Floats, float]:
        return self.prepared.auto_start(k, all_rows, seed, self.threads)

    def _nearest_distances(self, centers: Floats, blocks: list[slice]) -> Iterator[Floats]:
        fixed = Centers(centers, self.cosine)
        return (fixed.nearest(self.matrix[block], self.threads, warns=False)[1] for block in blocks)

    def _values_at(self, indices: Indices) -> Matrix:
        matrix = self.matrix
        return matrix.take(indices) if isinstance(matrix, TableView) else matrix[indices]


class LocalRun(ArrayRun):
    _rows: LocalRows

    def __init__(self, rows: LocalRows, centers: Floats, format: SumFormat, labels: Labels) -> None:
        self._rows, self._labels = rows, labels
        self.steps: _engine.Steps | None
        self._steps = self.steps = _engine.Steps(
            rows.prepared, len(centers), format, labels, rows.threads
        )
        self.centers, self.totals = self._steps.centers, Totals(format, self._steps.totals)
        self.step(centers)

    def step(self, centers: Floats) -> None:
        self._steps.step(centers)

    @property
    def changed(self) -> int:
        return self._steps.changed()

    def totals_after(self, far: FarRows, targets: Labels) -> Totals:
        return moved_totals(self.totals, far, targets)

    def renumbered(self, centers: Floats, new_labels: Labels) -> LocalRun:
        return LocalRun(self._rows, centers, self.totals.format, new_labels[self._labels])

    def labels(self) -> Labels:
        self._labels[self._rows.blanks] = 0
        return self._labels

    def sizes(self) -> Indices:
        if not self._rows.weighted:
            return self.totals.counts
        return _engine.count_labels(self.labels(), len(self.centers), self._rows.threads)

    def inertia(self) -> float:
        return self._steps.inertia()

    def distances(self, block: slice = slice(None)) -> Floats:
        return self._rows.measure(self.centers, self._labels[block], block)[0]

    def _labels_at(self, indices: Indices) -> Labels:
        return self._labels[indices]
