"""Sparse rows and runs on them. A step visits only the values that rows and centres store."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ... import _engine
from ..._base.sparse import SparseView, stacked
from ..._base.types import Floats, Indices, Labels, Points
from ..._engine import Indexed, Means, SumFormat, first_axis
from ..array import ArrayRows, ArrayRun, boosted
from ..protocol import FarRows
from . import start

# The dense start reads every cell. It serves where those are few, or few for each stored value.
_FEW_CELLS, _CELLS_PER_VALUE = 1 << 20, 8


class SparseRows(ArrayRows):
    def __init__(
        self, view: SparseView, weights: Floats | None, cosine: bool, threads: int
    ) -> None:
        self.prepared = _engine.Sparse(view, cosine, threads)
        self.matrix = self.prepared.view
        super().__init__(view.shape, weights, cosine, threads)
        self.is_sparse, stored = True, len(self.matrix.data)
        self._is_narrow = view.size <= max(_FEW_CELLS, _CELLS_PER_VALUE * stored)
        self.row_values = self.d if self._is_narrow else 1 + stored // self.n
        if cosine:
            self._set_aside(self.matrix.blank_rows())
        self.ranges = self.prepared.range(), _engine.weight_range(self.weights)
        self._format = SumFormat(self.n, self.d, *self.ranges)

    def start(self, centers: Points) -> SparseRun:
        return SparseRun(self, centers, np.full(self.n, -1, np.int32))

    def at_hand(self) -> SparseRows:
        return self

    def take(self, indices: Indices) -> SparseView:
        rows = self.prepared.values[indices].astype(np.float64)
        if not self.cosine or not len(blanks := rows.blank_rows()):
            return rows
        places = np.arange(len(rows))
        places[blanks] = len(rows)
        with_axis: SparseView = stacked([rows, first_axis(1, self.d)])
        return with_axis[places]

    def subset(self, indices: Indices, boosts: Floats | None = None) -> SparseRows:
        weights = boosted(self.given_weights_of(indices), boosts)
        return SparseRows(self.matrix[indices], weights, self.cosine, self.threads)

    def means(self, labels: Labels, previous: Indexed) -> Means:
        points, *rest = self.prepared.means(self._format, self.weights, labels, previous.points)
        return Means(Indexed(points), *rest)  # type: ignore[arg-type]

    def means_of(self, labels: Labels, k: int) -> Points:
        return self.means(labels, Indexed.of(first_axis(k, self.d))).centers

    def measure(self, centers: Points, labels: Labels) -> tuple[Floats, float]:
        distances, weights = self.prepared.distances(centers.points, labels), self.weights
        with np.errstate(over="ignore"):
            return distances, float((distances if weights is None else distances * weights).sum())

    def distances_to(self, centers: Points, indices: Indices) -> Floats:
        return self.prepared.transform(centers.points, indices)

    def summed_distances(self, indices: Indices, targets: Indices, run_ends: Indices) -> Floats:
        """From some rows to each run of the rows in `targets`."""
        points = Indexed.of(self.take(targets)).points
        return self.prepared.transform(points, indices, False, run_ends)

    def seed(self, count: int, seed: int, closest: Floats | None) -> Indices:
        def squared_distances(indices: Indices) -> Floats:
            distances = self.prepared.transform(Indexed.of(self.take(indices)).points)
            distances *= 2 if self.cosine else distances
            return distances

        return start.plusplus(
            squared_distances, self.weights_of(np.arange(self.n)), count, seed, closest
        )

    def spread(self) -> _engine.Prepared:
        room = 8 * len(self.matrix.data)
        return _engine.Prepared(self.matrix, self.weights, self.cosine, room, self.threads)

    def auto_start(self, k: int, all_rows: int, seed: int) -> tuple[Points, float]:
        if self._is_narrow:
            return self.spread().auto_start(k, all_rows, seed, self.threads)
        if (labels := start.breathe(self.prepared, self.weights, k, seed)) is None:
            return self.take(self.seed(k, seed, None)), math.inf
        return self.means_of(labels, k), math.inf

    def _nearest_distances(self, centers: Points, blocks: list[slice]) -> Iterator[Floats]:
        distances = np.empty(self.n)
        self.prepared.nearest(Indexed.of(centers).points, distances)
        return (distances[block] for block in blocks)


@dataclass(frozen=True, eq=False)
class SparseTotals:
    """Sums would be k x d. They are made from the labels when the means are, a column at a time."""

    rows: SparseRows
    labels: Labels
    k: int

    @property
    def counts(self) -> Indices:
        rows = self.rows
        labels = self.labels if rows.weights is None else self.labels[rows.weights > 0]
        return _engine.count_labels(labels, self.k, rows.threads)

    def means(self, previous: Points, cosine: bool, threads: int) -> Means:
        return self.rows.means(self.labels, previous)


class SparseRun(ArrayRun):
    _rows: SparseRows
    steps: _engine.Steps | None = None
    totals: SparseTotals

    def __init__(self, rows: SparseRows, centers: Points, labels: Labels) -> None:
        self._rows, self._labels = rows, labels
        self.step(centers)

    def step(self, centers: Points) -> None:
        rows, earlier = self._rows, self._labels
        self.centers = Indexed.of(centers)
        self._labels = rows.prepared.nearest(self.centers.points)
        self._labels[rows.blanks] = 0
        moved = self._labels != earlier
        self.changed = int(np.count_nonzero(moved if rows.weights is None else rows.weights[moved]))
        self.totals = SparseTotals(rows, self._labels, len(self.centers))
        self._found: tuple[Floats, float] | None = None

    def renumbered(self, centers: Points, new_labels: Labels) -> SparseRun:
        return SparseRun(self._rows, centers, new_labels[self._labels])

    def labels(self) -> Labels:
        return self._labels

    def sizes(self) -> Indices:
        return _engine.count_labels(self._labels, len(self.centers), self._rows.threads)

    def _measured(self) -> tuple[Floats, float]:
        self._found = self._found or self._rows.measure(self.centers, self._labels)
        return self._found

    def inertia(self) -> float:
        return self._measured()[1]

    def distances(self, block: slice = slice(None)) -> Floats:
        return self._measured()[0][block].copy()

    def _labels_at(self, indices: Indices) -> Labels:
        return self._labels[indices]

    def _deciding_distances(self, indices: Indices, values: Points, labels: Labels) -> Floats:
        return self._measured()[0][indices]

    def totals_after(self, far: FarRows, targets: Labels) -> SparseTotals:
        labels = self._labels.copy()
        labels[far.indices] = targets
        return replace(self.totals, labels=labels)
