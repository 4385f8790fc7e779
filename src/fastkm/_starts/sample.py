"""Weighted samples that stand in for all the rows, so that a start need not read them often.

This is priority sampling (Duffield, Lund and Thorup): a row's priority is its importance over a
uniform draw, the highest are kept, and their weights are raised to keep every sum unbiased.
A start only compares such sums, so rows that are all equally likely get no weights.
"""

from __future__ import annotations

import numpy as np

from .._base.types import Points
from .._shards.protocol import Importance, NearRows, Rows
from .simple import plusplus

# A mean of m rows is off by 1/m of their inertia. Some tens of thousands tell good layouts apart.
_LEAST_ROWS, _ROWS_PER_CENTER = 40_000, 2000
_MOST_VALUES = 2**26
_ROUGH_CENTERS = 1024  # are enough to tell which rows are far
_COMMON_ROWS = 3  # among the few; then a cluster has tens in the sample by chance alone


def _sample_size(d: int, k: int) -> int:
    return max(min(max(_LEAST_ROWS, _ROWS_PER_CENTER * k), _MOST_VALUES // d), 16 * k)


def is_sampled(n: int, d: int, k: int) -> bool:
    return n > 2 * _sample_size(d, k)


def _whole(rows: Rows) -> NearRows:
    return rows.at_hand() or rows.subset(np.arange(rows.n))


def working_rows(rows: Rows, k: int, seed: int) -> NearRows:
    """All the rows, or enough of them to place k centres."""
    if not is_sampled(rows.n, rows.row_values, k):
        return _whole(rows)
    size, rng = _sample_size(rows.row_values, k), np.random.default_rng(seed)
    rough = min(k, _ROUGH_CENTERS)
    few = sample(rows, max(2048, 8 * rough), rng)
    run = few.start(plusplus(few, rough, seed))
    weight = few.n if few.weights is None else few.weights.sum()
    # A tiny far cluster that these few happened to hit must still count as far.
    is_common = run.totals.counts >= min(_COMMON_ROWS, run.totals.counts.max())
    return sample(rows, size, rng, run.centers[is_common], run.inertia() / weight)


def sample(
    rows: Rows,
    size: int,
    rng: np.random.Generator,
    centers: Points | None = None,
    typical: float = 1.0,
) -> NearRows:
    """About `size` rows, or all if there are under twice as many.

    Rows are drawn by weight. Given rough centres and a `typical` squared distance to them, far rows
    are favoured, so that small far clusters are there in full.
    """
    if rows.n <= 2 * size:
        return _whole(rows)
    if centers is None and not rows.weighted:  # all rows are alike, so no pass is needed
        edges = np.arange(size + 1) * rows.n // size
        return rows.subset(rng.integers(edges[:-1], edges[1:]))
    importance = Importance(int(rng.bit_generator.random_raw()), centers, typical)
    indices, importances, priorities = rows.draw(size + 1, importance)
    threshold = priorities.min() if len(indices) > size else 0.0
    kept = priorities > threshold
    return rows.subset(indices[kept], np.maximum(1, threshold / importances[kept]))
