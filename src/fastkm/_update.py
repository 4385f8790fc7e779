"""The update half of a Lloyd step: totals become centres, and empty clusters are dealt with."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ._shard import FarRows, Shard
from ._types import EmptyRule, Floats, Indices, Labels


class Update(NamedTuple):
    centers: Floats
    shift: float  # the squared shifts of the centres, added
    gain: float  # the same, each times its cluster's weight: the fall in inertia
    relocated: bool
    renumber: Labels | None  # the new label of each old one, if clusters were dropped


def update_centers(shard: Shard, previous: Floats, empty: EmptyRule) -> Update:
    totals = shard.totals()
    centers, weights, shift, gain, n_empty = shard.grid.means(
        totals, previous, shard.unit, shard.threads
    )
    if not n_empty or empty == "keep":
        return Update(centers, shift, gain, False, None)
    if empty == "drop":
        kept = weights > 0
        renumber = np.where(kept, np.cumsum(kept) - 1, -1).astype(np.int32)
        return Update(centers[kept], shift, gain, False, renumber)

    far, rows, targets = _choose_donations(shard, totals[:, -1], np.flatnonzero(weights == 0))
    if len(rows):
        totals = totals.copy()
        shard.grid.move_rows(
            totals, far.values[rows], False, far.weights[rows], far.labels[rows], targets, 1
        )
        centers, _, shift, gain, _ = shard.grid.means(totals, previous, shard.unit, shard.threads)
    return Update(centers, shift, gain, len(rows) > 0, None)


def distinct_rows(values: Floats) -> tuple[Indices, Indices]:
    """Where each distinct row first stands, and which of those each row is."""
    whole_rows = np.ascontiguousarray(values + 0.0).view(f"V{8 * values.shape[1]}")  # -0 is 0
    _, first, which = np.unique(whole_rows[:, 0], return_index=True, return_inverse=True)
    return first, which


def _choose_donations(
    shard: Shard, members: Floats, empties: Indices
) -> tuple[FarRows, Indices, Labels]:
    """Far rows, those of them that move, and the empty clusters that they move to.

    All copies of a row move together, so that whole weights act as repeats. A cluster never gives
    away its last distinct row.
    """
    count = 4 * len(empties)
    while True:
        far = shard.farthest(count)
        first, which = distinct_rows(far.values)
        copies, left = np.bincount(which), members.copy()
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
            rows = np.flatnonzero(targets[which] >= 0)
            return far, rows, targets[which[rows]]
        count = 8 * max(count, len(which))
