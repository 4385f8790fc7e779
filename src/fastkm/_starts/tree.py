"""Centres in about n log k: a few cut the rows into cells, and each cell then grows its share."""

from __future__ import annotations

import math

import numpy as np

from .._base.progress import Advance
from .._base.sparse import dense
from .._base.types import Floats, Indices
from .._shards.protocol import NearRows
from .parts import Layout, in_parts, parts_by_label
from .sample import working_rows

# At each level. Every cut is a border that no centre can straddle, so levels should be few.
MOST_BRANCHES = 256


def _leaves(rows: NearRows, k: int, seed: int, is_wide: bool) -> Layout:
    if not is_wide:
        return Layout(*rows.spread().rearrange(np.empty((0, rows.d)), k, seed, rows.threads))
    run = rows.start(rows.auto_start(k, rows.n, seed)[0])
    means = run.totals.means(run.centers, rows.cosine, rows.threads)
    return Layout.fixed(means.centers[:], run.labels())


def grow_tree(rows: NearRows, k: int, seed: int, is_wide: bool, advance: Advance) -> Layout:
    """Progress is counted in centres."""
    levels = math.ceil(math.log2(k) / math.log2(MOST_BRANCHES))
    if levels <= 1:
        advance(k)
        return _leaves(rows, k, seed, is_wide)
    branches = math.ceil(k ** (1 / levels))
    run = rows.start(_leaves(working_rows(rows, branches, seed), branches, seed, is_wide).centers)
    labels, costs = run.labels(), run.distances()
    members = parts_by_label(rows, labels, branches)
    weighted = costs if rows.weights is None else costs * rows.weights
    inertias = np.bincount(labels, weighted, branches).astype(np.float64)
    counts = _share_out(k, inertias, np.array([len(each) for each in members]))
    del run, costs, weighted
    if counts.sum() < k or counts.max() == k:  # too few distinct rows
        advance(k)
        run = rows.start(rows.take(rows.seed(k, seed, None)))
        return Layout.fixed(run.centers[:] if is_wide else dense(run.centers), run.labels())

    def grow_cell(cell: int, part: NearRows) -> Layout:
        return grow_tree(part, int(counts[cell]), (seed + 1 + cell) % 2**64, is_wide, advance)

    return in_parts(rows, members, grow_cell)


def _share_out(k: int, inertias: Floats, sizes: Indices) -> Indices:
    """One centre for each cell that has rows, and the rest by inertia, up to one for each row."""
    counts = np.minimum(sizes, 1)
    while (left := k - counts.sum()) and (ends := np.cumsum(inertias * (counts < sizes)))[-1]:
        more = np.diff(np.rint(ends / ends[-1] * left).astype(np.int64), prepend=0)
        counts = np.minimum(counts + more, sizes)
    return counts
