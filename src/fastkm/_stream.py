"""`Stream`: k-means on rows that are seen once.

Each block of rows is reduced to the weighted means of small cells, and those are reduced again
whenever they grow too many. No centre is placed before `result`, so the rows' order hardly matters.
"""

from __future__ import annotations

import copy
import math
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from ._base import inputs
from ._base.elements import IN_PLACE, as_numbers
from ._base.frames import by_name, column_names
from ._base.sparse import SparseView, is_sparse
from ._base.types import Matrix, Metric, Points, Seed
from ._clustering import Clustering
from ._engine import thread_count
from ._fit import fit_prepared
from ._shards.local import LocalRows, near_rows
from ._shards.sparse.rows import SparseRows
from ._side_by_side import Settings
from ._solvers.summary import Summary, reduced

# The `streams` benchmark judges these.
_CELLS_PER_CENTER, _LEAST_CELLS = 8, 256  # of one block
_ROWS_PER_CELL = 24
# Twice so many cells are reduced to so many. A block may have fewer, since other blocks overlap it.
_KEPT_PER_CENTER, _LEAST_KEPT = 32, 3072


class _State(NamedTuple):
    """It is replaced whole, and only once a batch has been checked."""

    columns: tuple[str, ...] | None = None
    width: int = 0
    is_sparse: bool = False
    waiting: tuple[Summary, ...] = ()  # rows that do not yet fill a block
    waiting_rows: int = 0
    room: Matrix | None = None  # dense ones lie at its start; it serves block after block
    cells: tuple[Summary, ...] = ()
    reductions: int = 0
    blank_count: int = 0
    blank_weight: float = 0


class Stream:
    """Clusters rows that are seen once, in memory that does not grow with their number.

    The result does not depend on how the rows are cut into batches. A stream can be pickled.

    Parameters
    ----------
    k, metric, seed : as in `fit`

    Examples
    --------
    >>> stream = Stream(2).add([0, 2]).add([10, 12, 14])
    >>> stream.result().centers.tolist()
    [[1.0], [12.0]]
    """

    def __init__(self, k: int, *, metric: Metric = "euclidean", seed: Seed = 0) -> None:
        self._k, self._cosine = inputs.as_count(k, "k"), inputs.is_cosine(metric)
        self._seed, self._state = inputs.as_seeds(seed, 1)[0], _State()

    def __getstate__(self) -> dict[str, Any]:
        waiting = copy.deepcopy(self._state.waiting)  # or a shallow copy would see them change
        return vars(self) | {"_state": self._state._replace(waiting=waiting, room=None)}

    def add(self, rows: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Takes a batch of any size, dense or sparse. A bad one is refused, and changes nothing."""
        state = self._state
        if getattr(rows, "shape", ())[:1] == (0,) or (isinstance(rows, list) and not rows):
            return self
        table = by_name(rows, state.columns)
        points: Points = inputs.as_sparse(table) if is_sparse(table) else inputs.as_matrix(table)
        state = state if state.width else _State(None, points.shape[1], is_sparse(points))
        state = state._replace(columns=state.columns or column_names(rows))
        if points.shape[1] != state.width:
            hint = "; pass one row as [row]" * (points.shape == (state.width, 1))
            raise ValueError(
                f"X has {points.shape[1]} columns, but the stream has {state.width}{hint}"
            )
        weights = inputs.as_weights(sample_weight, len(points))
        with inputs.naming_columns(table):
            checked = near_rows(points, weights, self._cosine, thread_count(None), 0, False)
        inputs.warn_of_blanks(checked.blank_count)
        weights, points = checked.weights_of(np.arange(checked.n)), checked.matrix
        if not weights.all():
            points, weights = points[weights > 0], weights[weights > 0]
        state = self._taking(state, Summary(points, weights, np.ones(len(weights)), 0))
        self._state = _with_blanks(state, checked.blank_count, checked.blank_weight)
        return self

    def merge(self, other: Stream) -> Self:
        """Takes in all that another stream has seen, which is left as it is."""
        if not isinstance(other, Stream):
            raise TypeError(f"a stream merges with another Stream, not {other!r:.60}")
        theirs = other._state
        state = self._state if self._state.width else _State(*theirs[:3])
        for name, own, given in [
            ("k", self._k, other._k),
            ("metric", self._metric, other._metric),
            ("number of columns", state.width, theirs.width or state.width),
            ("columns", state.columns or theirs.columns, theirs.columns or state.columns),
        ]:
            if own != given:
                raise ValueError(f"the streams differ in their {name}: {own} and {given}")
        state = state._replace(columns=state.columns or theirs.columns)
        for cells in theirs.cells:
            state = self._with_cells(state, cells._replace(points=_like(state, cells.points)))
        for rows in theirs.waiting:
            state = self._taking(state, rows)
        self._state = _with_blanks(state, theirs.blank_count, theirs.blank_weight)
        return self

    def result(self) -> Clustering:
        """The centres so far, with no labels. `inertia` and `sizes` are estimates.

        They are those of putting whole cells into clusters, so the true inertia is usually lower.
        Rows of weight 0 are not counted.
        """
        state, k = self._state, self._k
        parts = state.cells + state.waiting
        if (seen := int(sum(part.counts.sum() for part in parts))) < k:
            raise ValueError(f"k is {k}, but the stream has only {seen} rows that count; add more")
        if state.cells and state.waiting_rows > 2 * self._cells:
            parts = (*state.cells, self._reduced(state, state.waiting, self._cells))
        summary = Summary.joined(parts)
        if (missing := k - len(summary.weights)) > 0:  # the rows are repeats of a few
            nothing = np.zeros(missing)
            copies = summary.points[np.zeros(missing, np.int64)]
            summary = Summary.joined([summary, Summary(copies, nothing, nothing, 0)])
        rows = self._prepared(summary)
        inputs.check_ranges(*rows.ranges)
        found = fit_prepared(rows, k, Settings(), [self._seed])
        sizes = np.bincount(found.labels, summary.counts, k).astype(np.int64)
        sizes[0] += state.blank_count
        inertia = found.inertia + summary.scatter + state.blank_weight
        inputs.check_inertia(inertia)
        labels = np.empty(0, np.int32)
        return replace(found, labels=labels, inertia=inertia, sizes=sizes, columns=state.columns)

    @property
    def _metric(self) -> Metric:
        return "cosine" if self._cosine else "euclidean"

    @property
    def _cells(self) -> int:
        return max(_LEAST_CELLS, _CELLS_PER_CENTER * self._k)

    def _prepared(self, summary: Summary) -> LocalRows | SparseRows:
        weights = None if (summary.weights == 1).all() else summary.weights
        return near_rows(summary.points, weights, self._cosine, thread_count(None), None)

    def _reduced(self, state: _State, parts: tuple[Summary, ...], count: int) -> Summary:
        summary, rng = Summary.joined(parts), np.random.default_rng([self._seed, state.reductions])
        exponent = math.frexp(summary.weights.max())[1] - 1
        level = summary._replace(scatter=0).scaled(-exponent)
        with np.errstate(over="ignore"):  # `result` refuses an infinite inertia
            cells = reduced(level, self._prepared(level), count, rng).scaled(exponent)
        return cells._replace(scatter=cells.scatter + summary.scatter)

    def _with_cells(self, state: _State, more: Summary) -> _State:
        state = state._replace(cells=(*state.cells, more), reductions=state.reductions + 1)
        kept = max(_LEAST_KEPT, _KEPT_PER_CENTER * self._k)
        if sum(len(part.weights) for part in state.cells) <= 2 * kept:
            return state
        fewer = self._reduced(state, state.cells, kept)
        return state._replace(cells=(fewer,), reductions=state.reductions + 1)

    def _taking(self, state: _State, rows: Summary) -> _State:
        block, first = _ROWS_PER_CELL * self._cells, 0
        while first < len(rows.weights):
            part = rows.cut(slice(first, first + block - state.waiting_rows))
            state, first = _with_waiting(state, part, block), first + len(part.weights)
            if state.waiting_rows == block:
                cells = self._reduced(state, state.waiting, self._cells)
                emptied = state._replace(waiting=(), waiting_rows=0)
                state = self._state = self._with_cells(emptied, cells)  # before the room is reused
        return state


def _like(state: _State, points: Points) -> Points:
    """Sparse or dense, as the stream's first batch was."""
    if is_sparse(points):
        return points if state.is_sparse else points.toarray()
    return SparseView.of_dense(as_numbers(points)) if state.is_sparse else as_numbers(points)


def _with_waiting(state: _State, rows: Summary, block: int) -> _State:
    first, points, room = state.waiting_rows, _like(state, rows.points), state.room
    end = first + len(points)
    if state.is_sparse:  # cutting them has made a copy
        own = rows._replace(points=points, weights=rows.weights.copy())
        return state._replace(waiting=(*state.waiting, own), waiting_rows=end)
    earlier = state.waiting[0] if first else Summary(points[:0], np.empty(0), np.empty(0), 0)
    kind = np.result_type(earlier.points, points)
    kind = kind if kind in IN_PLACE else np.dtype(np.float32)  # signed and unsigned bytes
    if room is None or len(room) < end or room.dtype != kind:
        room = np.empty((min(block, _ROWS_PER_CELL * end), state.width), kind)
        room[:first] = earlier.points
    room[first:end] = points
    waiting = Summary(room[:end], np.append(earlier.weights, rows.weights), np.ones(end), 0)
    return state._replace(waiting=(waiting,), waiting_rows=end, room=room)


def _with_blanks(state: _State, count: int, weight: float) -> _State:
    blanks = state.blank_count + count, state.blank_weight + weight
    return state._replace(blank_count=blanks[0], blank_weight=blanks[1])
