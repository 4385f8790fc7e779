"""Samples and far rows of one array, on any device, found in blocks that need little memory."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from .. import _engine
from .._base.types import Floats, Indices, Labels, Matrix
from .protocol import Draw, FarRows, Importance, highest, join_far_rows

_BLOCK_ROWS = 1 << 18  # per-row temporaries are made for this many rows at a time


class ArrayRows(ABC):
    """`first_row` is the number of its first row, where the array is one shard of many."""

    def __init__(
        self,
        shape: tuple[int, ...],
        weights: Floats | None,
        cosine: bool,
        threads: int,
        first_row: int = 0,
    ) -> None:
        (self.n, self.d), self.weights, self.cosine = shape, weights, cosine
        self.weighted, self.threads, self.first_row = weights is not None, threads, first_row

    @abstractmethod
    def _nearest_distances(self, centers: Floats, blocks: list[slice]) -> Iterator[Floats]: ...

    @abstractmethod
    def _values_at(self, indices: Indices) -> Matrix: ...

    def blocks(self) -> list[slice]:
        starts = range(0, self.n, _BLOCK_ROWS)
        return [slice(start, min(start + _BLOCK_ROWS, self.n)) for start in starts]

    def take(self, indices: Indices) -> Floats:
        return _engine.read_rows(self._values_at(indices), self.cosine)

    def copy_rows(self, indices: Indices) -> tuple[Matrix, Floats | None]:
        matrix = np.ascontiguousarray(self._values_at(indices))
        return matrix, None if self.weights is None else self.weights[indices]

    def weights_of(self, indices: Indices) -> Floats:
        return np.ones(len(indices)) if self.weights is None else self.weights[indices]

    def draw(self, count: int, importance: Importance) -> Draw:
        (seed, centers, typical), blocks = importance, self.blocks()
        rng = np.random.Generator(np.random.PCG64(seed).advance(self.first_row))
        zeros = (np.zeros(block.stop - block.start) for block in blocks)
        distances = zeros if centers is None else self._nearest_distances(centers, blocks)
        drawn: list[Draw] = []
        for block, importances in zip(blocks, distances, strict=True):
            importances += typical or 1e-200  # so that every row has a chance
            if self.weights is not None:
                importances *= self.weights[block]
            priorities = importances / (1 - rng.random(len(importances)))
            full = drawn and len(drawn[0].indices) >= count
            high = np.flatnonzero(priorities > (drawn[0].priorities.min() if full else 0))
            fresh = Draw(self.first_row + block.start + high, importances[high], priorities[high])
            drawn = [highest([*drawn, fresh], count)]
        return drawn[0]


class ArrayRun(ABC):
    centers: Floats
    _rows: ArrayRows

    @abstractmethod
    def distances(self, block: slice = slice(None)) -> Floats: ...

    @abstractmethod
    def _labels_at(self, indices: Indices) -> Labels: ...

    def farthest(self, count: int) -> FarRows:
        return join_far_rows([self._farthest_in(block, count) for block in self._rows.blocks()])

    def _farthest_in(self, block: slice, count: int) -> FarRows:
        rows, distances = self._rows, self.distances(block)
        if rows.weights is not None:
            distances[rows.weights[block] == 0] = 0
        # The maxima of `count` stretches are reached by at least that many rows.
        stretches = min(len(distances), 4 * count)
        peaks = np.maximum.reduceat(distances, np.arange(stretches) * (len(distances) // stretches))
        least = float(np.sort(peaks)[-count]) if count < len(distances) else 0.0
        slack = 1e-9  # covers the gap between these distances and the deciding ones
        indices = block.start + np.flatnonzero(distances > least * (1 - 2 * slack))
        values, labels, weights = (
            rows.take(indices),
            self._labels_at(indices),
            rows.weights_of(indices),
        )
        deciding = _engine.deciding_distances(values, self.centers, labels)
        return FarRows(
            rows.first_row + indices, values, weights, labels, deciding, least * (1 - slack)
        )
