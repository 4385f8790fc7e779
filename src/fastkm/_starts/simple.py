"""The simple starts: k-means++ and random rows."""

from __future__ import annotations

import numpy as np

from .._base.sparse import stacked
from .._base.types import Floats, Points
from .._shards.protocol import NearRows
from .._solvers.update import distinct_rows


def plusplus(rows: NearRows, k: int, seed: int, closest: Floats | None = None) -> Points:
    """Greedy k-means++. Given each row's distance to centres that exist, it adds k more."""
    return rows.take(rows.seed(k, seed, closest))


def random_rows(rows: NearRows, k: int, seed: int) -> Points:
    """k rows of different values, drawn by weight. Rows repeat only if there are too few."""
    rng = np.random.default_rng(seed)
    if rows.weights is None:
        drawn = rng.choice(rows.n, min(rows.n, 2 * k), replace=False)
    else:
        eligible = np.flatnonzero(rows.weights)
        keys = np.log(rows.weights[eligible]) + rng.gumbel(size=len(eligible))
        drawn = eligible[np.argsort(-keys)[: 2 * k]]
    values = rows.take(drawn)
    centers = values[np.sort(distinct_rows(values)[0])[:k]]
    if len(centers) == k:
        return centers
    # Mostly duplicates: k-means++ finds what other rows there are, without sorting them all.
    closest = rows.start(centers).distances()
    return stacked([centers, plusplus(rows, k - len(centers), seed, closest)])
