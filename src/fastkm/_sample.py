"""Weighted samples that stand in for all the rows, so that a start need not read them often.

This is priority sampling (Duffield, Lund and Thorup): a row's priority is its importance over a
uniform draw, the highest are kept, and their weights are raised to keep every sum unbiased.
A start only compares such sums, so rows that are all equally likely get no weights.
"""

from __future__ import annotations

import numpy as np

from ._shard import Importance, LocalShard, Shard
from ._types import Floats


def sample(
    shard: Shard,
    size: int,
    rng: np.random.Generator,
    centers: Floats | None = None,
    typical: float = 1.0,
) -> LocalShard:
    """About `size` rows, or all if there are under twice as many.

    Rows are drawn by weight. Given rough centres and a `typical` squared distance to them, far rows
    are favoured, so that small far clusters are there in full.
    """
    if shard.n <= 2 * size:
        return shard if isinstance(shard, LocalShard) else shard.subset(np.arange(shard.n))
    if centers is None and not shard.grid.weighted:  # all rows are alike, so no pass is needed
        edges = np.arange(size + 1) * shard.n // size
        return shard.subset(rng.integers(edges[:-1], edges[1:]))
    importance = Importance(int(rng.bit_generator.random_raw()), centers, typical)
    indices, importances, priorities = shard.draw(size + 1, importance)
    threshold = priorities.min() if len(indices) > size else 0.0
    kept = priorities > threshold
    return shard.subset(indices[kept], np.maximum(1, threshold / importances[kept]))
