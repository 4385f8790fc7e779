"""Trial and error, after Fritzke's breathing k-means, and the cells that make it cheap."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator

from .._base.types import MAX_VALUE, Floats
from .._shards.protocol import NearRows
from .._solvers.batches import LEAST_GAIN, hartigan, step
from .swap import Survey, draw_costly, merge_down, survey, swap

_DOUBT = 0.6  # the most noise on a log scale; without any, a failed breath would come again
_APART = 10  # a merge's cost over a split's gain; rows without any gap reach 8, in one column


def clusters_touch(found: Survey, gain: float) -> bool:
    """Whether a typical cluster is near enough to the next, given what a split typically gains."""
    return len(found.merges) > 0 and bool(found.merges[len(found.merges) // 2] < _APART * gain)


def breathe(rows: NearRows, centers: Floats, breaths: int, rng: Generator) -> Survey:
    """Adds centres, lets them settle and merges as many away, keeping what lowers the inertia."""
    k, every_row, best = len(centers), np.arange(rows.n), hartigan(rows, centers, LEAST_GAIN)
    found = survey(rows, best.centers, best.labels, every_row, rng)
    for _ in range(breaths):
        if found.merges.min(initial=np.inf) >= _APART * found.gains.max():
            break
        # Small breaths mend one place, and deep ones leave a poor layout: every scale gets a turn.
        more, doubt = k + 2 + int((2 + k / 2) ** rng.random()), _DOUBT * rng.random()
        unsure = found._replace(gains=found.gains * rng.lognormal(0, doubt, k), merges=np.empty(0))
        if clusters_touch(found, found.median_gain):
            grown, _, weights, _ = hartigan(rows, swap(rows, unsure, more, rng), 10 * LEAST_GAIN)
        else:  # whole groups are at stake: costly rows find them, and merges need little doubt
            grown = swap(rows, unsure._replace(gains=np.zeros(k)), more, rng)
            (grown, _, weights), doubt = step(rows, grown, every_row), doubt / 3
        weights *= rng.lognormal(0, doubt, more)
        tried = hartigan(rows, merge_down(rows, grown, weights, k), LEAST_GAIN)
        if tried.inertia < best.inertia:
            best, found = tried, survey(rows, tried.centers, tried.labels, every_row, rng)
    return found


def cells(rows: NearRows, found: Survey, count: int, rng: Generator) -> NearRows:
    """The weighted means of about `count` cells, as many in each of the surveyed clusters.

    A cell's own scatter is the same in any cluster, so what the cells gain, the rows gain too.
    """
    k = len(found.centers)
    order = np.argsort(found.labels.astype(np.min_scalar_type(k)), kind="stable")  # a radix sort
    members, labels, costs = found.indices[order], found.labels[order], found.costs[order]
    places = draw_costly(np.nan_to_num(costs / np.bincount(labels, costs)[labels]), count, rng)
    seeds = np.concatenate([found.centers, rows.take(members[places])])
    owners = np.concatenate([np.arange(k), labels[places]])
    keys = (seeds[k:] * rng.random(rows.d)).sum(axis=1)  # equal only for copies, which would tie
    owners[k:][np.bincount(np.unique(keys, return_index=True)[1], minlength=count) == 0] = -1
    ends, weights = np.searchsorted(labels, np.arange(k + 1)), np.zeros(len(seeds))
    for label in np.flatnonzero(np.diff(ends)):
        own, some = np.flatnonzero(owners == label), members[ends[label] : ends[label + 1]]
        seeds[own], _, weights[own] = step(rows, seeds[own], some)
    return rows.like(seeds[weights > 0].clip(-MAX_VALUE, MAX_VALUE), weights[weights > 0])
