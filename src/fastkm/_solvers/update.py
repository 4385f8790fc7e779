"""The update half of a Lloyd step: totals become centres, and empty clusters are dealt with."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._base.sparse import SparseView
from .._base.types import EmptyRule, Indices, Labels, Points
from .._shards.protocol import FarRows, Rows, Run


class Update(NamedTuple):
    centers: Points
    shift: float  # the squared shifts of the centres, added
    gain: float  # the same, each times its cluster's weight: the fall in inertia
    relocated: bool
    renumber: Labels | None  # the new label of each old one, if clusters were dropped


def update_centers(rows: Rows, run: Run, empty: EmptyRule) -> Update:
    centers, weights, shift, gain, n_empty = run.totals.means(
        run.centers, rows.cosine, rows.threads
    )
    if not n_empty or empty == "keep":
        return Update(centers, shift, gain, False, None)
    if empty == "drop":
        kept = weights > 0
        renumber = np.where(kept, np.cumsum(kept) - 1, -1).astype(np.int32)
        return Update(centers[kept], shift, gain, False, renumber)

    far, given, targets = _choose_donations(run, np.flatnonzero(weights == 0))
    if len(given):
        totals = run.totals_after(far.at(given), targets)
        centers, _, shift, gain, _ = totals.means(run.centers, rows.cosine, rows.threads)
    return Update(centers, shift, gain, len(given) > 0, None)


def distinct_rows(values: Points) -> tuple[Indices, Indices]:
    """Where each distinct row first stands, and which of those each row is."""
    if isinstance(values, SparseView):
        rows = values.summed()
        cells, ends = np.rec.fromarrays([rows.indices, rows.data]), rows.indptr.tolist()
        stored, size = cells.tobytes(), cells.itemsize
        keys = np.array([stored[a * size : b * size] for a, b in pairwise(ends)], object)
    else:
        keys = np.ascontiguousarray(values + 0.0).view(f"V{8 * values.shape[1]}")[:, 0]  # -0 is 0
    _, first, which = np.unique(keys, return_index=True, return_inverse=True)
    return first, which


def _choose_donations(run: Run, empties: Indices) -> tuple[FarRows, Indices, Labels]:
    """Far rows, those of them that move, and the empty clusters that they move to.

    All copies of a row move together, so that whole weights act as repeats. A cluster never gives
    away its last distinct row.
    """
    count = 4 * len(empties)
    while True:
        far = run.farthest(count)
        first, which = distinct_rows(far.values)
        copies, left = np.bincount(which), run.totals.counts
        targets, filled = np.full(len(first), -1, np.int32), 0
        for candidate in np.lexsort((far.indices[first], -far.distances[first])):
            row = first[candidate]
            if filled == len(empties) or far.distances[row] <= far.cutoff:
                break
            if left[far.labels[row]] > copies[candidate]:
                left[far.labels[row]] -= copies[candidate]
                targets[candidate] = empties[filled]
                filled += 1
        if filled == len(empties) or far.cutoff == 0:
            given = np.flatnonzero(targets[which] >= 0)
            return far, given, targets[which[given]]
        count = 8 * max(count, len(which))
