"""Moves centres from where they are least useful to where they gain most.

A centre is added by splitting a cluster or on a costly row, and removed by merging two clusters.
Each move is judged by the inertia and never by size, so a small far cluster keeps its centre.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from .. import _engine
from .._base.types import Floats, Indices, Labels
from .._shards.protocol import NearRows
from .._solvers.batches import mini_batches

_FAR_ROWS = 32  # are always tried, since a far cluster may pay where no one of its rows does
_CLEAR = 5  # a split's gain, over both a merge's cost and the median gain
_LEAST_HALF = 4  # rows
_MOST_REPEATS = 8


class Survey(NamedTuple):
    """Some rows' clusters, and what each move on them is worth."""

    centers: Floats
    indices: Indices
    labels: Labels
    costs: Floats  # each row's part of the inertia
    halves: Floats  # of shape (k, 2, d)
    weights: Floats  # of the halves
    gains: Floats  # from splitting each cluster into its halves
    merges: Floats  # the costs of merging neighbours, in rising order

    @property
    def noise(self) -> float:
        """The inertia over what splits would gain: about the number of directions that it fills."""
        ratio = float(self.costs.sum() / self.gains.sum())
        return ratio if ratio < np.inf else 0

    @property
    def median_gain(self) -> float:
        """What splitting mere noise earns, where most clusters are whole."""
        return float(np.sort(self.gains)[(len(self.gains) - 1) // 2])


def survey(
    rows: NearRows, centers: Floats, labels: Labels, some: Indices, rng: Generator
) -> Survey:
    turn = int(rng.integers(len(some)))
    halves, weights, gains, distances = rows.bisect(some, labels, centers, turn)
    merges = _engine.merge_costs(centers, weights.sum(axis=1), rows.threads)
    costs, merges = distances * rows.weights_of(some), np.sort(merges[merges < np.inf])
    return Survey(centers, some, labels, costs, halves, weights, gains, merges)


def reshape(
    rows: NearRows, centers: Floats, k: int, hand: int, noise: float, rng: Generator
) -> tuple[Floats, Survey]:
    """Rounds of mini-batches and swaps, each on `hand` rows for each centre.

    The centres double up to 16, and then grow by half. The rounds end when there are k, and none
    clearly served two clusters.
    """
    repeats = _MOST_REPEATS
    while True:
        have = len(centers)
        dealt = rng.choice(rows.n, min(rows.n, hand * max(have, 16)), replace=False)
        found = survey(rows, *mini_batches(rows, centers, dealt, 1, noise), dealt, rng)
        centers = swap(rows, found, min(k, have + max(have // 2, min(have, 8))), rng)
        merge = found.merges[: 1 + max(0, have - k)].max(initial=0)  # the first that is not forced
        # Each new hand has new outliers, so a split that peels off a row or two says nothing.
        is_whole = found.weights.min(axis=1) >= _LEAST_HALF * found.weights.sum() / len(dealt)
        is_clear = (found.gains[is_whole] > _CLEAR * max(merge, found.median_gain)).any()
        noise, repeats = found.noise, repeats - (len(centers) == k)
        if len(centers) == k and not (is_clear and repeats):
            return centers, found


def swap(rows: NearRows, found: Survey, k: int, rng: Generator) -> Floats:
    """Splits or merges up to k centres, and adds every further one that pays for a merge."""
    extra = max(0, k - len(found.centers))

    def paying(gains: Floats) -> int:
        merges = found.merges[max(0, len(found.centers) - k) :][: len(gains)]
        return int(np.count_nonzero(gains[: len(merges)] > merges))

    donors = _highest(found.gains, k)
    donors = donors[: extra + paying(found.gains[donors[extra:]])]
    if extra:  # clusters of identical rows have no halves, so there may be too few
        places = draw_costly(found.costs, max(0, extra - len(donors)), rng)
    else:
        places = _highest(found.costs, _FAR_ROWS + k)
        places = places[: _FAR_ROWS + paying(found.costs[places])]
    chosen = found.indices[places]
    centers = np.concatenate([found.centers, found.halves[donors, 1], rows.take(chosen)])
    weights = found.weights.sum(axis=1), found.weights[donors, 1], rows.weights_of(chosen)
    centers[donors], weights[0][donors] = found.halves[donors, 0], found.weights[donors, 0]
    return merge_down(rows, centers, np.concatenate(weights), k)


def merge_down(rows: NearRows, centers: Floats, weights: Floats, k: int) -> Floats:
    """Merges the cheapest pairs until k centres are left. It overwrites its arguments."""
    _engine.merge(centers, weights, k, rows.cosine, rows.threads)
    return centers[:k]


def draw_costly(costs: Floats, count: int, rng: Generator) -> Indices:
    """Places drawn in proportion to their costs, at even steps."""
    ends = np.cumsum(costs)
    marks: Floats = (np.arange(count) + rng.random()) / count * ends[-1]
    return np.searchsorted(ends[:-1], marks, "right")


def _highest(values: Floats, count: int) -> Indices:
    """The places of the highest positive values, in falling order; of equals, the first."""
    least = np.partition(values, -count)[-count] if count < len(values) else 0
    places = np.flatnonzero((values >= least) & (values > 0))
    return places[np.argsort(-values[places], kind="stable")[:count]]
