"""One block of a Dask array on a worker, and the tasks that run on it.

Every task is a pure function of its arguments. Prepared rows and the run on them are only a cache,
which is dropped when the block is moved and rebuilt when it is found stale. So Dask may run any
task again, anywhere, and lose any worker.
"""

from __future__ import annotations

import threading
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..._base.inputs import as_matrix, as_weights
from ..._base.machine import memory_budget
from ..._base.types import Floats, Indices, Labels, Matrix, Range
from ..._engine import SumFormat, Totals
from ..local import LocalRows, LocalRun
from ..protocol import Draw, FarRows, Importance


class Position(NamedTuple):
    """A step of a run, with all that is needed to reach it afresh."""

    key: str
    format: SumFormat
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
        cosine: bool,
        threads: int,
        memory_limit: int | None,
    ) -> None:
        matrix = as_matrix(values)
        self._arguments = matrix, weights, first_row, cosine, threads, memory_limit
        self._lock = threading.Lock()
        self._key: str | None = None
        self._run: LocalRun

    def __reduce__(self) -> tuple[Any, ...]:
        return Block, self._arguments

    def __sizeof__(self) -> int:
        """Tells Dask to bring tasks to the block, and what it costs to keep."""
        return self._arguments[0].nbytes * 3 // 2

    @cached_property
    def _rows(self) -> LocalRows:
        matrix, weights, first_row, cosine, threads, memory_limit = self._arguments
        weights = as_weights(weights, len(matrix), first_row)
        budget = memory_budget(memory_limit, *matrix.shape)
        return LocalRows(matrix, weights, cosine, threads, budget, first_row)

    def _reach(self, position: Position) -> LocalRun:
        if self._key == position.key:
            return self._run
        is_stale, self._key = self._key != position.previous_key, None
        if position.previous is None:
            self._run = self._rows.start(position.centers, position.format)
        else:
            if is_stale:
                self._run = self._rows.start(position.previous, position.format)
            if position.renumber is None:
                self._run.step(position.centers)
            else:
                self._run = self._run.renumbered(position.centers, position.renumber)
        self._key = position.key
        return self._run

    def survey(self) -> tuple[Range, Range | None, int, float]:
        """Its ranges, and the count and the weight of its rows of zeros."""
        with self._lock:
            return *self._rows.ranges, self._rows.blank_count, self._rows.blank_weight

    def step(self, position: Position) -> tuple[Totals, int, Indices]:
        with self._lock:
            run = self._reach(position)
            return run.totals.copy(), run.changed, run.sizes()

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
            return self._rows.draw(count, importance)

    def copy_rows(self, indices: Indices) -> tuple[Matrix, Floats | None]:
        with self._lock:
            return self._rows.copy_rows(indices)


def add_steps(*steps: tuple[Totals, int, Indices]) -> tuple[Totals, int, Indices]:
    totals, changed, sizes = zip(*steps, strict=True)
    return sum(totals[1:], totals[0]), sum(changed), np.sum(sizes, axis=0)
