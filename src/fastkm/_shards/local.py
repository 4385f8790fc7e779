"""One array in this process, in memory or mapped."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from .. import _engine
from .._base.inputs import as_matrix, as_weights, check_ranges, is_cosine, naming_columns
from .._base.machine import memory_budget
from .._base.types import Floats, Indices, Labels, Matrix, Metric
from .._engine import Centers, SumFormat, Totals, thread_count
from .array import ArrayRows, ArrayRun


def prepare(
    X: ArrayLike,
    metric: Metric = "euclidean",
    sample_weight: ArrayLike | None = None,
    n_threads: int | None = None,
    memory_limit: int | None = None,
) -> LocalRows:
    """Checks X, and readies it for any number of fits."""
    matrix, cosine = as_matrix(X), is_cosine(metric)
    weights, budget = (
        as_weights(sample_weight, len(matrix)),
        memory_budget(memory_limit, *matrix.shape),
    )
    with naming_columns(X):
        rows = LocalRows(matrix, weights, cosine, thread_count(n_threads), budget)
    check_ranges(*rows.ranges)
    return rows


def boosted(weights: Floats | None, boosts: Floats | None) -> Floats | None:
    return boosts if weights is None else weights if boosts is None else weights * boosts


class LocalRows(ArrayRows):
    def __init__(
        self,
        matrix: Matrix,
        weights: Floats | None,
        cosine: bool,
        threads: int,
        memory_limit: int,
        first_row: int = 0,
    ) -> None:
        super().__init__(matrix.shape, weights, cosine, threads, first_row)
        self.matrix, self._memory_limit = matrix, memory_limit
        self.prepared = _engine.Prepared(matrix, weights, cosine, memory_limit, threads, first_row)
        self.ranges = self.prepared.ranges()
        self._format = SumFormat(self.n, self.d, *self.ranges)

    def start(self, centers: Floats, format: SumFormat | None = None) -> LocalRun:
        """A shard takes the `format` that all the rows need."""
        return LocalRun(self, centers, format or self._format, np.full(self.n, -1, np.int32))

    def at_hand(self) -> LocalRows:
        return self

    def subset(self, indices: Indices, boosts: Floats | None = None) -> LocalRows:
        matrix, weights = self.copy_rows(indices)
        return self.like(matrix, boosted(weights, boosts))

    def like(self, matrix: Matrix, weights: Floats | None) -> LocalRows:
        return LocalRows(matrix, weights, self.cosine, self.threads, self._memory_limit)

    def by_rows(self) -> LocalRows:
        in_order = self.d == 1 or self.matrix.strides[1] == self.matrix.itemsize
        if in_order or 2 * self.matrix.nbytes > self._memory_limit:
            return self
        return self.like(np.ascontiguousarray(self.matrix), self.weights)

    def flattened(self) -> LocalRows:
        values = self.take(np.arange(self.n)) if self.cosine else self.matrix
        flat = _engine.flatten(values, self.cosine, self.threads)
        # One coordinate can be as large as a whole row is long, and so pass the limit on values.
        return self.like(flat / max(1, np.abs(flat).max()), self.weights)

    def means_of(self, labels: Labels, k: int) -> Floats:
        totals, fallback = Totals.zeros(self._format, k), np.tile(np.eye(1, self.d), (k, 1))
        totals.move(self.matrix, self.cosine, self.weights, None, labels, self.threads)
        return totals.means(fallback, self.cosine, self.threads).centers

    def batches(self, k: int) -> _engine.Batcher:
        return _engine.Batcher(self.prepared, k, self.threads)

    def seed(self, count: int, trials: int, seed: int, closest: Floats | None) -> Indices:
        return self.prepared.seed(count, trials, seed, closest, self.threads)

    def bisect(
        self, indices: Indices, labels: Labels, centers: Floats, turn: int
    ) -> tuple[Floats, Floats, Floats, Floats]:
        return self.prepared.bisect(indices, labels, centers, turn, self.threads)

    def transfer(self, labels: Labels, centers: Floats, masses: Floats, tol: float) -> float:
        return self.prepared.transfer(labels, centers, masses, tol, self.threads)

    def _nearest_distances(self, centers: Floats, blocks: list[slice]) -> Iterator[Floats]:
        fixed = Centers(centers, self.cosine)
        return (fixed.nearest(self.matrix[block], self.threads)[1] for block in blocks)

    def _values_at(self, indices: Indices) -> Matrix:
        return self.matrix[indices]


class LocalRun(ArrayRun):
    _rows: LocalRows

    def __init__(self, rows: LocalRows, centers: Floats, format: SumFormat, labels: Labels) -> None:
        self._rows, self._labels = rows, labels
        self._steps = _engine.Steps(rows.prepared, len(centers), format, labels, rows.threads)
        self.centers, self.totals = self._steps.centers, Totals(format, self._steps.totals)
        self.step(centers)

    def step(self, centers: Floats) -> None:
        self._inertia: float | None = None
        self.changed = self._steps.step(centers)

    def renumbered(self, centers: Floats, new_labels: Labels) -> LocalRun:
        return LocalRun(self._rows, centers, self.totals.format, new_labels[self._labels])

    def labels(self) -> Labels:
        return self._labels

    def sizes(self) -> Indices:
        if not self._rows.weighted:
            return self.totals.counts
        return _engine.count_labels(self._labels, len(self.centers), self._rows.threads)

    def inertia(self) -> float:
        if self._inertia is None:
            self._inertia = self._measure(slice(None), self._rows.weights, None)
        return self._inertia

    def distances(self, block: slice = slice(None)) -> Floats:
        self._measure(block, None, distances := np.empty(len(self._labels[block])))
        return distances

    def _measure(self, block: slice, weights: Floats | None, distances: Floats | None) -> float:
        rows, labels = self._rows, self._labels[block]
        return _engine.inertia(
            rows.matrix[block], weights, rows.cosine, self.centers, labels, rows.threads, distances
        )

    def _labels_at(self, indices: Indices) -> Labels:
        return self._labels[indices]
