"""The seam between the Lloyd driver and wherever the rows are, and the shard for one array."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from . import _core
from ._inputs import bad_value_error
from ._types import Floats, Indices, Labels, Matrix

Result = TypeVar("Result")

_BLOCK_ROWS = 1 << 18  # per-row temporaries are made for this many rows at a time


class FarRows(NamedTuple):
    """Rows of positive weight that lie off their centres."""

    indices: Indices
    values: Floats
    weights: Floats
    labels: Labels
    distances: Floats  # the deciding ones
    cutoff: float  # every row that is farther than this is here


def join_far_rows(parts: Sequence[FarRows]) -> FarRows:
    *arrays, cutoffs = zip(*parts, strict=True)
    indices, values, weights, labels, distances = map(np.concatenate, arrays)
    return FarRows(indices, values, weights, labels, distances, max(cutoffs))


class Importance(NamedTuple):
    """A row's importance: its weight, times `typical` plus its distance to any centres given."""

    seed: int
    centers: Floats | None
    typical: float


class Draw(NamedTuple):
    indices: Indices
    importances: Floats
    priorities: Floats


def highest(draws: Sequence[Draw], count: int) -> Draw:
    """The rows of highest positive priority, in their own order."""
    indices, importances, priorities = map(np.concatenate, zip(*draws, strict=True))
    least = np.partition(priorities, -count)[-count] if count < len(priorities) else 0
    kept = np.flatnonzero((priorities >= least) & (priorities > 0))
    return Draw(indices[kept], importances[kept], priorities[kept])


class Shard(Protocol):
    """Rows that can take a Lloyd step. Distances are squared; under `unit`, between directions."""

    n: int
    d: int
    unit: bool
    threads: int
    grid: _core.Grid

    def begin(self, k: int, renumber: Labels | None = None) -> None:
        """Starts a run with k centres. With `renumber`, each row keeps label renumber[old]."""

    def step(self, centers: Floats) -> int:
        """Assigns every row, and counts those of positive weight whose label changed."""

    def totals(self) -> Floats:
        """Each cluster's exact sums on the grid; the last column counts rows of positive weight."""

    def inertia(self) -> float:
        """The weighted sum of distances at the last step."""

    def farthest(self, count: int) -> FarRows:
        """At least the `count` rows farthest from their centres, or all that are off them."""

    def labels(self) -> Any:
        """The labels of the last step, where the rows are. The next step may overwrite them."""

    def sizes(self) -> Indices:
        """The rows in each cluster."""

    def take(self, indices: Indices) -> Floats:
        """The values of some rows. Here and in `subset`, a distant shard needs them in order."""

    def draw(self, count: int, importance: Importance) -> Draw:
        """The `count` rows of highest priority. A row's own does not depend on the sharding."""

    def subset(self, indices: Indices, boosts: Floats | None = None) -> LocalShard:
        """A copy of some rows in this process, with their weights times `boosts`."""


def assign_rows(
    matrix: Matrix, centers: Floats, unit: bool, threads: int, first_row: int = 0
) -> tuple[Labels, Floats]:
    distances = np.empty(len(matrix))
    try:
        labels = _core.Model(centers, matrix, unit, threads).assign(matrix, threads, distances)
    except _core.BadValue:
        raise bad_value_error(matrix, "X", unit, first_row) from None
    return labels, distances


def widening(matrix: Matrix, unit: bool, measure: Callable[[Matrix], Result]) -> Result:
    """Measures pairs of rows in their own type, or in float64 if that overflows."""
    with suppress(_core.BadValue):
        return measure(matrix)
    if matrix.dtype == np.float64 or not np.isfinite(matrix).all():
        raise bad_value_error(matrix, unit=unit)
    return widening(matrix.astype(np.float64), unit, measure)


def boosted(weights: Floats | None, boosts: Floats | None) -> Floats | None:
    return boosts if weights is None else weights if boosts is None else weights * boosts


class ArrayShard(ABC):
    """Sampling and far rows, for a shard of one array, in blocks that need little memory."""

    _centers: Floats

    def __init__(
        self,
        shape: tuple[int, ...],
        weights: Floats | None,
        unit: bool,
        threads: int,
        memory_limit: int,
        first_row: int = 0,
    ) -> None:
        (self.n, self.d), self.weights, self.unit = shape, weights, unit
        self.threads, self.memory_limit, self.first_row = threads, memory_limit, first_row

    @abstractmethod
    def distances(self, rows: slice = slice(None)) -> Floats:
        """Each row's distance to its centre at the last step."""

    @abstractmethod
    def _nearest_distances(self, centers: Floats, blocks: list[slice]) -> Iterator[Floats]: ...

    @abstractmethod
    def _values_at(self, indices: Indices) -> Matrix: ...

    @abstractmethod
    def _labels_at(self, indices: Indices) -> Labels: ...

    def _blocks(self) -> list[slice]:
        starts = range(0, self.n, _BLOCK_ROWS)
        return [slice(start, min(start + _BLOCK_ROWS, self.n)) for start in starts]

    def take(self, indices: Indices) -> Floats:
        return _core.read_rows(self._values_at(indices), self.unit)

    def copy_rows(self, indices: Indices) -> tuple[Matrix, Floats | None]:
        rows = np.ascontiguousarray(self._values_at(indices))
        return rows, None if self.weights is None else self.weights[indices]

    def subset(self, indices: Indices, boosts: Floats | None = None) -> LocalShard:
        rows, weights = self.copy_rows(indices)
        return self.like(rows, boosted(weights, boosts))

    def like(self, matrix: Matrix, weights: Floats | None) -> LocalShard:
        """Other rows in this process, with the same metric, threads and memory limit."""
        return LocalShard(matrix, weights, self.unit, self.threads, self.memory_limit)

    def weights_of(self, indices: Indices) -> Floats:
        return np.ones(len(indices)) if self.weights is None else self.weights[indices]

    def draw(self, count: int, importance: Importance) -> Draw:
        seed, centers, typical = importance
        rng, blocks = (
            np.random.Generator(np.random.PCG64(seed).advance(self.first_row)),
            self._blocks(),
        )
        zeros = (np.zeros(block.stop - block.start) for block in blocks)
        distances = zeros if centers is None else self._nearest_distances(centers, blocks)
        drawn: list[Draw] = []
        for block, importances in zip(blocks, distances, strict=True):
            importances += typical or 1e-200  # so that every row has a chance
            if self.weights is not None:
                importances *= self.weights[block]
            priorities = importances / (1 - rng.random(len(importances)))
            full = drawn and len(drawn[0].indices) >= count
            rows = np.flatnonzero(priorities > (drawn[0].priorities.min() if full else 0))
            fresh = Draw(self.first_row + block.start + rows, importances[rows], priorities[rows])
            drawn = [highest([*drawn, fresh], count)]
        return drawn[0]

    def farthest(self, count: int) -> FarRows:
        return join_far_rows([self._farthest_in(block, count) for block in self._blocks()])

    def _farthest_in(self, block: slice, count: int) -> FarRows:
        distances = self.distances(block)
        if self.weights is not None:
            distances[self.weights[block] == 0] = 0
        # The maxima of `count` stretches are reached by at least that many rows.
        stretches = min(len(distances), 4 * count)
        peaks = np.maximum.reduceat(distances, np.arange(stretches) * (len(distances) // stretches))
        least = float(np.sort(peaks)[-count]) if count < len(distances) else 0.0
        slack = 1e-9  # covers the gap between these distances and the deciding ones
        indices = block.start + np.flatnonzero(distances > least * (1 - 2 * slack))
        values, labels = self.take(indices), self._labels_at(indices)
        weights = self.weights_of(indices)
        deciding = _core.deciding_distances(values, self._centers, labels)
        return FarRows(
            self.first_row + indices, values, weights, labels, deciding, least * (1 - slack)
        )


class LocalShard(ArrayShard):
    """One array in this process, in memory or mapped, prepared once for any number of runs."""

    def __init__(
        self,
        matrix: Matrix,
        weights: Floats | None,
        unit: bool,
        threads: int,
        memory_limit: int,
        first_row: int = 0,
    ) -> None:
        super().__init__(matrix.shape, weights, unit, threads, memory_limit, first_row)
        self.matrix = matrix
        try:
            self.rows = _core.Rows(matrix, weights, unit, memory_limit, threads)
        except _core.BadValue:
            raise bad_value_error(matrix, "X", unit, first_row) from None
        self.grid = _core.Grid(self.n, self.d, *self.rows.ranges())

    def begin(self, k: int, renumber: Labels | None = None) -> None:
        labels = np.full(self.n, -1, np.int32) if renumber is None else renumber[self.labels()]
        self._run = _core.Shard(self.rows, k, self.grid, labels, self.threads)

    def by_rows(self) -> LocalShard:
        """These rows, or a row-major copy if one fits: columns are slow to read in random order."""
        in_order = self.d == 1 or self.matrix.strides[1] == self.matrix.itemsize
        if in_order or 2 * self.matrix.nbytes > self.memory_limit:
            return self
        return self.like(np.ascontiguousarray(self.matrix), self.weights)

    def flattened(self) -> LocalShard:
        """These rows in n columns. Their distances keep their proportions."""
        values = self.take(np.arange(self.n)) if self.unit else self.matrix
        flat = _core.flatten(values, self.unit, self.threads)
        # One coordinate can be as large as a whole row is long, and so pass the limit on values.
        return self.like(flat / max(1, np.abs(flat).max()), self.weights)

    def batches(self, k: int, size: int) -> _core.Shard:
        """A run of mini-batch steps, each on at most `size` rows."""
        return _core.Shard(self.rows, k, None, np.zeros(size, np.int32), self.threads)

    def step(self, centers: Floats) -> int:
        self._centers, self._inertia = centers, -1.0
        return self._run.step(centers)

    def totals(self) -> Floats:
        return self._run.totals

    def labels(self) -> Labels:
        return self._run.labels

    def sizes(self) -> Indices:
        if self.weights is None:
            return self.totals()[:, -1].astype(np.int64)
        return _core.count_labels(self.labels(), len(self._centers), self.threads)

    def inertia(self) -> float:
        if self._inertia < 0:
            self._inertia = _core.inertia(
                self.matrix, self.weights, self.unit, self._centers, self.labels(), self.threads
            )
        return self._inertia

    def cluster_weights(self) -> Floats:
        return self.grid.means(self.totals(), self._centers, False, self.threads)[1]

    def means_of(self, labels: Labels, k: int) -> Floats:
        """The centres of any labeling. One with no mean or no direction gets the first axis."""
        totals, fallback = np.zeros((k, self.grid.width)), np.tile(np.eye(1, self.d), (k, 1))
        self.grid.move_rows(
            totals, self.matrix, self.unit, self.weights, None, labels, self.threads
        )
        return self.grid.means(totals, fallback, self.unit, self.threads)[0]

    def distances(self, rows: slice = slice(None)) -> Floats:
        labels = self.labels()[rows]
        distances = np.empty(len(labels))
        _core.inertia(
            self.matrix[rows], None, self.unit, self._centers, labels, self.threads, distances
        )
        return distances

    def _nearest_distances(self, centers: Floats, blocks: list[slice]) -> Iterator[Floats]:
        return (assign_rows(self.matrix[b], centers, self.unit, self.threads)[1] for b in blocks)

    def _values_at(self, indices: Indices) -> Matrix:
        return self.matrix[indices]

    def _labels_at(self, indices: Indices) -> Labels:
        return self.labels()[indices]
