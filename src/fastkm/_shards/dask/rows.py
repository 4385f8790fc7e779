"""A Dask array. Its blocks stay on the workers; a step moves only centres and sums."""

from __future__ import annotations

import math
import uuid
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import dask
import dask.array as da
import numpy as np
from dask import delayed

from ... import _engine
from ..._base.inputs import as_matrix, check_directions, check_ranges
from ..._base.machine import memory_budget
from ..._base.types import Floats, Indices, Labels, Matrix, Range
from ..._engine import thread_count
from ..array import boosted
from ..local import LocalRows
from ..protocol import Draw, FarRows, Importance, highest, join_far_rows, moved_totals
from .block import Block, Position, add_steps

if TYPE_CHECKING:
    from ..._scaling import Scaling


def _in_whole_rows(X: Any, name: str = "X") -> Any:
    """Two dimensions, of known sizes, in blocks that are neither empty nor split by column."""
    array = X.to_dask_array(lengths=True) if hasattr(X, "to_dask_array") else X
    if math.isnan(sum(array.shape)):
        array = array.copy().compute_chunk_sizes()
    as_matrix(np.broadcast_to(np.uint8(0), array.shape), name)  # raises for a shape that is wrong
    array = array[:, None] if array.ndim == 1 else array
    return array.rechunk((tuple(size for size in array.chunks[0] if size), -1))


def _widest(ranges: Sequence[Range]) -> Range:
    return max(largest for largest, _ in ranges), min(quantum for _, quantum in ranges)


def _by_worker(blocks: Sequence[Any]) -> list[list[int]]:
    """The blocks that lie together. It only saves traffic, so it may go out of date."""
    from distributed import futures_of

    futures = [futures_of(block) for block in blocks]
    if not all(futures):
        return [list(range(len(blocks)))]
    holders, groups = futures[0][0].client.who_has([each[0] for each in futures]), defaultdict(list)
    for index, (future,) in enumerate(futures):
        groups[min(holders.get(future.key, ()), default="")].append(index)
    return list(groups.values())


class DaskRows:
    def __init__(
        self, X: Any, weights: Any, cosine: bool, n_threads: int | None, memory_limit: int | None
    ) -> None:
        array = _in_whole_rows(X)
        (self.n, self.d), self.cosine, self.threads = array.shape, cosine, thread_count(n_threads)
        self.block_sizes = array.chunks[0]
        self._starts = np.cumsum([0, *self.block_sizes])
        parts = [None] * len(self.block_sizes)
        if weights is not None:
            column = (
                weights if dask.is_dask_collection(weights) else da.from_array(np.asarray(weights))
            )
            column = _in_whole_rows(column, "sample_weight")
            if column.shape != (self.n, 1):
                raise ValueError(f"sample_weight needs one value for each of {self.n} rows")
            parts = column.rechunk((self.block_sizes, 1)).to_delayed().ravel()
        # A worker already runs one task on each of its threads.
        threads = 1 if n_threads is None else self.threads
        limit = None if memory_limit is None else memory_budget(memory_limit, self.n, self.d)
        self._blocks = dask.persist(
            *(
                delayed(Block)(
                    values, part, int(start), cosine, threads, limit and limit * size // self.n
                )
                for values, part, start, size in zip(
                    array.to_delayed().ravel(), parts, self._starts, self.block_sizes, strict=False
                )
            )
        )
        values, masses, counts, lost = zip(*dask.compute(*self.each(Block.survey)), strict=True)
        self.blank_count, self.blank_weight = sum(counts), sum(lost)
        self.weighted, self.is_sparse, self.row_values = any(masses), False, self.d
        ranges = _widest(values), _widest([m or (1, 1) for m in masses]) if self.weighted else None
        check_directions(self.blank_count, self.n)
        check_ranges(*ranges)
        self.format, self._groups = (
            _engine.SumFormat(self.n, self.d, *ranges),
            _by_worker(self._blocks),
        )

    def each(self, task: Callable[..., Any], *arguments: Any) -> list[Any]:
        # One node for each argument, so that it travels once to each worker.
        shared = [delayed(argument, traverse=False) for argument in arguments]
        return [delayed(task)(block, *shared) for block in self._blocks]

    def reduced(self, join: Callable[..., Any], tasks: list[Any]) -> Any:
        partial = (delayed(join)(*(tasks[i] for i in group)) for group in self._groups)
        return join(*dask.compute(*partial))

    def start(self, centers: Floats) -> DaskRun:
        return DaskRun(self, centers, None, None)

    def at_hand(self) -> None:
        return None

    def draw(self, count: int, importance: Importance) -> Draw:
        drawn = self.reduced(
            lambda *draws: highest(draws, count), self.each(Block.draw, count, importance)
        )
        order = np.argsort(drawn.indices)
        return Draw(drawn.indices[order], drawn.importances[order], drawn.priorities[order])

    def _copy_rows(self, indices: Indices) -> tuple[Matrix, Floats | None]:
        """`indices` must be in order."""
        parts = np.split(indices, np.searchsorted(indices, self._starts[1:-1]))
        tasks = [
            delayed(Block.copy_rows)(block, part - start)
            for block, part, start in zip(self._blocks, parts, self._starts, strict=False)
            if len(part)
        ]
        rows, weights = zip(*dask.compute(*tasks), strict=True)
        return np.concatenate(rows), None if weights[0] is None else np.concatenate(weights)

    def take(self, indices: Indices) -> Floats:
        return _engine.read_rows(self._copy_rows(indices)[0], self.cosine)

    def subset(self, indices: Indices, boosts: Floats | None = None) -> LocalRows:
        rows, weights = self._copy_rows(indices)
        budget = memory_budget(None, *rows.shape)
        return LocalRows(rows, boosted(weights, boosts), self.cosine, self.threads, budget)


class DaskRun:
    steps: _engine.Steps | None = None

    def __init__(
        self, rows: DaskRows, centers: Floats, last: Position | None, new_labels: Labels | None
    ) -> None:
        self._rows = rows
        self._advance(centers, last, new_labels)

    def _advance(self, centers: Floats, last: Position | None, new_labels: Labels | None) -> None:
        rows, self.centers, self._inertia = self._rows, centers.copy(), -1.0
        earlier: tuple[Any, Any] = (last.key, last.centers) if last else (None, None)
        self._position = Position(uuid.uuid4().hex, rows.format, self.centers, *earlier, new_labels)
        steps = rows.each(Block.step, self._position)
        self.totals, self.changed, self._sizes = rows.reduced(add_steps, steps)

    def step(self, centers: Floats) -> None:
        self._advance(centers, self._position, None)

    def totals_after(self, far: FarRows, targets: Labels) -> _engine.Totals:
        return moved_totals(self.totals, far, targets)

    def renumbered(self, centers: Floats, new_labels: Labels) -> DaskRun:
        return DaskRun(self._rows, centers, self._position, new_labels)

    def sizes(self) -> Indices:
        return np.asarray(self._sizes)

    def inertia(self) -> float:
        if self._inertia < 0:
            self._inertia = sum(dask.compute(*self._rows.each(Block.inertia, self._position)))
        return self._inertia

    def farthest(self, count: int) -> FarRows:
        return join_far_rows(dask.compute(*self._rows.each(Block.farthest, self._position, count)))

    def labels(self) -> Any:
        tasks = zip(
            self._rows.each(Block.labels, self._position), self._rows.block_sizes, strict=True
        )
        return da.concatenate(
            [da.from_delayed(t, (size,), np.int32) for t, size in tasks]
        ).persist()


def _assign_block(
    values: Any,
    centers: Floats,
    cosine: bool,
    threads: int,
    top: int | None,
    block_info: Any = None,
) -> Floats:
    first_row = block_info[0]["array-location"][0][0]
    return np.column_stack(
        _engine.Centers(centers, cosine).nearest(as_matrix(values), threads, first_row, False, top)
    )


class DaskBackend:
    prepare = DaskRows

    def assign(
        self,
        X: Any,
        centers: Floats,
        cosine: bool,
        n_threads: int | None,
        scaling: Scaling | None,
        top: int | None = None,
    ) -> tuple[Any, Any]:
        rows, threads = _in_whole_rows(X), thread_count(n_threads or 1)
        array: Any = scaling.apply(rows) if scaling else rows
        chunks = array.chunks[0], (2 * (top or 1),)
        layout = {"chunks": chunks, "meta": np.empty((0, 0)), "dtype": np.float64}
        both = array.map_blocks(_assign_block, delayed(centers), cosine, threads, top, **layout)
        labels, distances = (both[:, :top], both[:, top:]) if top else (both[:, 0], both[:, 1])
        return labels.astype(np.int32), distances
