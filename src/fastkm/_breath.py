"""Moving centres to where they gain most, after Fritzke's breathing k-means.

Breathing in adds centres, and breathing out merges the pairs that cost least to merge. Usefulness
is judged by cost, never by size, so a small far cluster keeps its centre.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from . import _core
from ._shard import LocalShard
from ._starts import plusplus
from ._types import Floats, Indices, Labels

_FAR_ROWS = 256  # at least this many of the farthest rows are searched for new centres
_FAR_TRIALS = 2  # and this many are tried even where no single row would pay
_TINY = float(np.finfo(np.float64).tiny)


class Survey(NamedTuple):
    """Centres, and some rows' labels and squared distances."""

    centers: Floats
    rows: Indices
    labels: Labels
    distances: Floats


class Inhaled(NamedTuple):
    centers: Floats
    weights: Floats
    best_swap: float  # what the best split gains over the cheapest merge, in mean cluster inertias


def _projected(centers: Floats, unit: bool) -> Floats:
    if not unit:
        return centers
    directions = _core.read_rows(centers, True)
    return np.where(np.isnan(directions), np.eye(1, centers.shape[1]), directions)


def _merge_costs(centers: Floats, weights: Floats, threads: int) -> tuple[Labels, Floats]:
    """Each centre's nearest other, and the rise in inertia from merging them (Ward's cost)."""
    partners, squared = _core.neighbours(centers, threads), np.empty(len(centers))
    _core.inertia(centers, None, False, centers, partners, threads, squared)
    joint = np.maximum(weights + weights[partners], _TINY)
    return partners, weights * (weights[partners] / joint) * squared


def _far_centers(
    shard: LocalShard, survey: Survey, weights: Floats, merges: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Centres for outliers and small far clusters, and the weight that each would take."""
    costs = survey.distances * weights
    wanted = min(len(costs), _FAR_ROWS + len(merges))
    distances = np.where(weights > 0, survey.distances, 0)
    far = np.flatnonzero(distances >= np.partition(distances, -wanted)[-wanted])[: 2 * wanted]
    costly = np.sort(costs[far])[::-1][: len(merges)]
    count = _FAR_TRIALS + int(np.count_nonzero(costly > merges[: len(costly)]))
    rows = shard.subset(survey.rows[far])
    centers = plusplus(rows, min(count, len(far)), rng, distances[far])
    rows.begin(len(centers))
    rows.step(centers)
    taken = np.where(rows.distances() < distances[far], weights[far], 0)
    return centers, np.bincount(rows.labels(), taken, len(centers)).astype(np.float64)


def breathe_in(shard: LocalShard, survey: Survey, extra: int, rng: np.random.Generator) -> Inhaled:
    """Centres and their weights, after `extra` splits and any that gain more than a merge costs."""
    centers, k = survey.centers, len(survey.centers)
    row_weights = np.ones(len(survey.rows)) if shard.weights is None else shard.weights[survey.rows]
    weights = np.bincount(survey.labels, row_weights, k).astype(np.float64)
    merges = np.sort(_merge_costs(centers, weights, shard.threads)[1]) if k > 1 else np.empty(0)

    halves, shares = shard.rows.bisect(survey.rows, survey.labels, k, shard.threads)
    gaps = np.empty(k)
    own = np.arange(k, dtype=np.int32)
    _core.inertia(halves[0], None, False, halves[1], own, shard.threads, gaps)
    gains = weights * shares * (1 - shares) * gaps
    order = np.argsort(-gains, kind="stable")
    swaps = np.count_nonzero(gains[order[extra:]][: len(merges)] > merges[: max(0, k - extra)])
    donors = order[: extra + swaps]
    donors = donors[gains[donors] > 0]

    far, far_weights = _far_centers(shard, survey, row_weights, merges, rng)
    grown = np.concatenate([centers, _projected(halves[1, donors], shard.unit), far])
    grown[donors] = _projected(halves[0, donors], shard.unit)
    masses = np.concatenate([weights, (weights * shares)[donors], far_weights])
    masses[donors] *= 1 - shares[donors]
    mean_inertia = max(float((survey.distances * row_weights).sum()) / k, _TINY)
    return Inhaled(grown, masses, float(gains.max() - merges[:1].sum()) / mean_inertia)


def breathe_out(shard: LocalShard, centers: Floats, weights: Floats, k: int) -> Floats:
    """Merges the cheapest pairs of neighbours until at most k centres are left."""
    centers, weights = centers.copy(), weights.copy()
    while len(centers) > k:
        partners, costs = _merge_costs(centers, weights, shard.threads)
        taken, kept = np.zeros(len(centers), bool), np.ones(len(centers), bool)
        # A pair that shares a centre with a cheaper one waits: its cost is about to change.
        for index in np.argsort(costs, kind="stable")[: len(centers) - k].tolist():
            if not taken[index] and not taken[partners[index]]:
                taken[index] = taken[partners[index]] = True
                kept[index] = False
        gone = np.flatnonzero(~kept)
        heirs = partners[gone]
        weights[heirs] += weights[gone]
        shares = weights[gone] / np.maximum(weights[heirs], _TINY)
        merged = centers[heirs] + shares[:, None] * (centers[gone] - centers[heirs])
        centers[heirs] = _projected(merged, shard.unit)
        centers, weights = centers[kept], weights[kept]
    return centers
