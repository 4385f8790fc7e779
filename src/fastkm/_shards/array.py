"""Samples and far rows of one array, on any device, found in blocks that need little memory."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from .. import _engine
from .._base.types import Floats, Indices, Labels, Matrix, Points
from .protocol import Draw, FarRows, Importance, highest, join_far_rows

_BLOCK_ROWS = 1 << 18  # per-row temporaries are made for this many rows at a time
_NONE: Indices = np.empty(0, np.int64)


def boosted(weights: Floats | None, boosts: Floats | None) -> Floats | None:
    return boosts if weights is None else weights if boosts is None else weights * boosts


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
        self.is_sparse, self.row_values, self.given_weights = False, self.d, weights
        self.blanks, self.blank_count, self.blank_weight = _NONE, 0, 0.0

    def _set_aside(self, blanks: Indices) -> None:
        if len(blanks):
            self.blanks, self.blank_count = blanks, len(blanks)
            self.blank_weight = float(self.weights_of(blanks).sum())
            self.weights = np.ones(self.n) if self.weights is None else self.weights.copy()
            self.weights[blanks], self.weighted = 0, True

    @abstractmethod
    def _nearest_distances(self, centers: Points, blocks: list[slice]) -> Iterator[Floats]: ...

    @abstractmethod
    def take(self, indices: Indices) -> Points: ...

    def blocks(self) -> list[slice]:
        starts = range(0, self.n, _BLOCK_ROWS)
        return [slice(start, min(start + _BLOCK_ROWS, self.n)) for start in starts]

    def given_weights_of(self, indices: Indices) -> Floats | None:
        return None if self.given_weights is None else self.given_weights[indices]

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


class DenseRows(ArrayRows):
    @abstractmethod
    def _values_at(self, indices: Indices) -> Matrix: ...

    def take(self, indices: Indices) -> Floats:
        return _engine.read_rows(self._values_at(indices), self.cosine)

    def copy_rows(self, indices: Indices) -> tuple[Matrix, Floats | None]:
        return np.ascontiguousarray(self._values_at(indices)), self.given_weights_of(indices)


class ArrayRun(ABC):
    centers: Points
    _rows: ArrayRows

    @abstractmethod
    def distances(self, block: slice = slice(None)) -> Floats: ...

    @abstractmethod
    def _labels_at(self, indices: Indices) -> Labels: ...

    def _deciding_distances(self, indices: Indices, values: Points, labels: Labels) -> Floats:
        return _engine.deciding_distances(values, self.centers, labels)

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
        deciding = self._deciding_distances(indices, values, labels)
        return FarRows(
            rows.first_row + indices, values, weights, labels, deciding, least * (1 - slack)
        )
