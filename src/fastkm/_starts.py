"""The simple starts: k-means++, random rows and the first rows."""

from __future__ import annotations

import math

import numpy as np

from ._shard import LocalShard
from ._types import Floats
from ._update import distinct_rows


def plusplus(
    shard: LocalShard, k: int, rng: np.random.Generator, closest: Floats | None = None
) -> Floats:
    """Greedy k-means++. Given each row's distance to centres that exist, it adds k more."""
    trials = 2 + int(math.log(k))
    seed = int(rng.bit_generator.random_raw())
    return shard.take(shard.rows.seed(k, trials, seed, closest, shard.threads))


def random_rows(shard: LocalShard, k: int, rng: np.random.Generator) -> Floats:
    """k rows of different values, drawn by weight. Rows repeat only if there are too few."""
    if shard.weights is None:
        drawn = rng.choice(shard.n, min(shard.n, 2 * k), replace=False)
    else:
        eligible = np.flatnonzero(shard.weights)
        keys = np.log(shard.weights[eligible]) + rng.gumbel(size=len(eligible))
        drawn = eligible[np.argsort(-keys)[: 2 * k]]
    rows = shard.take(drawn)
    centers = rows[np.sort(distinct_rows(rows)[0])[:k]]
    if len(centers) == k:
        return centers
    # Mostly duplicates: k-means++ finds what other rows there are, without sorting them all.
    shard.begin(len(centers))
    shard.step(centers)
    return np.concatenate([centers, plusplus(shard, k - len(centers), rng, shard.distances())])
