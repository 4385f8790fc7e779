"""One block of a Dask array on a worker, and the tasks that run on it.

Every task is a pure function of its arguments. Prepared rows, labels and bounds are only a cache,
which is dropped when the block is moved and rebuilt when it is found stale. So Dask may run any
task again, anywhere, and lose any worker.
"""

from __future__ import annotations

import threading
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._inputs import as_matrix, as_weights
from .._machine import memory_budget
from .._shard import Draw, FarRows, Importance, LocalShard
from .._types import Floats, Indices, Labels, Matrix, Range


class Position(NamedTuple):
    """A step of a run, with all that is needed to reach it afresh."""

    key: str
    grid: _core.Grid
    centers: Floats
    previous_key: str | None
    previous: Floats | None
    renumber: Labels | None


class Block:
    def __init__(
        self,
        values: Any,
        weights: Any,
        first_row: int,
        unit: bool,
        threads: int,
        memory_limit: int | None,
    ) -> None:
        matrix = as_matrix(values)
        self._arguments = matrix, weights, first_row, unit, threads, memory_limit
        self._lock = threading.Lock()
        self._key: str | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Block, self._arguments

    def __sizeof__(self) -> int:
        """Tells Dask to bring tasks to the block, and what it costs to keep."""
        return self._arguments[0].nbytes * 3 // 2

    @cached_property
    def _shard(self) -> LocalShard:
        matrix, weights, first_row, unit, threads, memory_limit = self._arguments
        weights = as_weights(weights, len(matrix), first_row)
        budget = memory_budget(memory_limit, *matrix.shape)
        return LocalShard(matrix, weights, unit, threads, budget, first_row)

    def _reach(self, position: Position) -> LocalShard:
        shard = self._shard
        if self._key == position.key:
            return shard
        stale, self._key = self._key != position.previous_key, None
        shard.grid = position.grid
        if position.previous is None:
            shard.begin(len(position.centers))
        elif stale:
            shard.begin(len(position.previous))
            shard.step(position.previous)
        if position.renumber is not None:
            shard.begin(len(position.centers), position.renumber)
        self._changed, self._key = shard.step(position.centers), position.key
        return shard

    def ranges(self) -> tuple[Range, Range | None]:
        with self._lock:
            return self._shard.rows.ranges()

    def step(self, position: Position) -> tuple[Floats, int, Indices]:
        with self._lock:
            shard = self._reach(position)
            return shard.totals().copy(), self._changed, shard.sizes()

    def inertia(self, position: Position) -> float:
        with self._lock:
            return self._reach(position).inertia()

    def farthest(self, position: Position, count: int) -> FarRows:
        with self._lock:
            return self._reach(position).farthest(count)

    def labels(self, position: Position) -> Labels:
        with self._lock:
            return self._reach(position).labels().copy()

    def draw(self, count: int, importance: Importance) -> Draw:
        with self._lock:
            return self._shard.draw(count, importance)

    def rows(self, indices: Indices) -> tuple[Matrix, Floats | None]:
        with self._lock:
            return self._shard.copy_rows(indices)


def add_steps(*steps: tuple[Floats, int, Indices]) -> tuple[Floats, int, Indices]:
    """Totals on one grid add exactly, so the order and the grouping do not matter."""
    totals, changed, sizes = zip(*steps, strict=True)
    return np.sum(totals, axis=0), sum(changed), np.sum(sizes, axis=0)
