"""The default start: grow, breathe and settle. docs/default-start.md explains it.

It reads only exact labels and float64 distances, so a seed gives the same centres whatever the
threads, memory, instruction set or input type. The `quality` benchmark judges every constant.
"""

from __future__ import annotations

import numpy as np
from numpy.random import Generator

from .._base.types import Floats
from .._shards.protocol import NearRows, Rows, Run
from .._solvers.batches import LEAST_GAIN, cool, hartigan
from .._solvers.lloyd import centers_of, lloyd
from .breath import breathe, cells, clusters_touch
from .sample import working_rows
from .swap import reshape

_FLAT_ROWS = 512  # past this, the distances between all rows cost more than the search
_SURPLUS = 32  # centres beyond k, so that merging chooses among clusters that have all been seen
_HAND_ROWS = 32  # for each centre, while they grow
_SPARE_WORK = 7e7  # products that any fit can spare: a few milliseconds
_LEAST_CELLS, _MOST_CELLS = 14, 64  # for each centre
_FEW_ROWS = 8  # for each centre and column; with more, a row's pull on its centre is too weak
_CREEP = 2e-5  # a step's gain; where clusters touch, Lloyd has far to go at `fit`'s own `tol`
_SMALL_ROWS = 10_000  # up to here, cheap problems run to a fixed point


def auto_start(source: Rows, k: int, rng: Generator) -> Floats | Run:
    """Centres or, where its last steps were Lloyd's on all the rows, their run."""
    if k == 1:
        return source.take(np.zeros(1, np.int64))
    rows = working_rows(source, k, rng)
    with np.errstate(all="ignore"):  # `fit` reports an inertia that overflows
        if rows.n > min(_FLAT_ROWS, rows.d // 4):
            found = _search(rows, k, source.n, rng)
            return found if rows is source else centers_of(found)
        flat = rows.flattened()
        centers = centers_of(_search(flat, k, source.n, rng))
        return rows.means_of(hartigan(flat, centers, 0).labels, k)


def _search(rows: NearRows, k: int, all_rows: int, rng: Generator) -> Floats | Run:
    centers = rows.take(np.zeros(1, np.int64))
    centers, grown = reshape(rows, centers, k + min(k, _SURPLUS), _HAND_ROWS, 0, rng)
    centers, found = reshape(rows, centers, k, rows.n, grown.noise, rng)

    # Together, the breaths may cost what one would on all the rows. That sets how many cells.
    spare_rows = _SPARE_WORK / ((k + 96) * (rows.d + 32))  # a row's products, with overheads
    budget, breaths = int(all_rows + spare_rows), 8 + k // 2
    best, stand_in = found, None
    if budget // breaths >= min(_LEAST_CELLS * k, rows.n / 2):
        if clusters_touch(found, found.median_gain):  # then it takes finer cells to rank layouts
            budget *= 2
        count = min(budget // breaths, _MOST_CELLS * max(k, 16))
        stand_in = cells(rows, found, count, rng) if rows.n > 2 * count else rows
        best = breathe(stand_in, centers, min(budget // count, 8 + k), rng)
        centers = best.centers

    touch = clusters_touch(best, max(best.median_gain, found.median_gain))  # cells hide noise
    is_few = rows.n < _FEW_ROWS * k * rows.d
    if touch and stand_in is not rows:
        # Without breaths the problem is large, and Hartigan's moves can replace the last pass.
        memories = [1, 2, 5] if stand_in else [2] if is_few else [2, 5]
        centers = cool(rows, centers, memories, all_rows, found.noise, rng)
    to_the_end = all_rows <= min(_SMALL_ROWS, 3 * spare_rows)
    if is_few:
        return hartigan(rows, centers, 0 if to_the_end else LEAST_GAIN).centers
    if to_the_end or touch:
        least = 0 if to_the_end else _CREEP * found.costs.sum()
        return lloyd(rows, centers, 1000, lambda update, run: update.gain < least).run
    return centers
