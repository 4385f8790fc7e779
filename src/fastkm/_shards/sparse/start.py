"""Starts that never hold k x d values. docs/sparse.md explains the default one."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._base.types import Floats, Indices, Labels
from ..._engine import Sparse, uniform_draws

# Shares of the inertia: what a pass must gain, before and after clusters are dissolved, and what a
# breath must. The `text` benchmark judges them.
_LOOSE_GAIN, _LEAST_GAIN = 1e-2, 1e-3
_MOST_PASSES, _MOST_BREATHS, _PATIENCE = 100, 12, 2
_SPARE_PAIRS = 2**28  # of a value and a centre; a pass over so many takes some tens of milliseconds


def _draw(masses: Floats, shares: Floats) -> Indices:
    """The rows in which these shares of all the mass fall."""
    ends = np.cumsum(masses)
    last = np.searchsorted(ends, ends[-1])
    rows: Indices = np.searchsorted(ends, shares * ends[-1], "right").clip(0, last)
    return rows


def plusplus(
    squared_distances: Callable[[Indices], Floats],
    weights: Floats,
    count: int,
    seed: int,
    closest: Floats | None,
) -> Indices:
    """With the draws of csrc/engine/seeding.c, so that the dense copy gets the same rows."""
    trials, weights = 2 + int(math.log(count)), weights / weights.max()
    draws, chosen = uniform_draws(seed, count * trials), []
    if closest is None:
        chosen, draws = list(_draw(weights, draws[:1])), draws[1:]
        closest = squared_distances(np.array(chosen))[:, 0]
    for first in range(0, (count - len(chosen)) * trials, trials):
        if not (costs := closest * weights).any():  # every row is a centre already
            chosen.append(chosen[-1] if chosen else 0)
            continue
        candidates = _draw(costs, draws[first : first + trials])
        distances = squared_distances(candidates)
        np.minimum(distances, closest[:, None], out=distances)
        best = np.einsum("i,ij->j", weights, distances).argmin()
        chosen.append(candidates[best])
        closest = distances[:, best].copy()
    return np.array(chosen, np.int64)


class _Partition(NamedTuple):
    k: int
    labels: Labels
    costs: Floats
    others: Labels
    margins: Floats
    inertia: float

    def losses(self) -> Floats:
        """What each cluster's rows would lose by leaving."""
        return np.bincount(self.labels + 1, self.margins, self.k + 1)[1:].astype(np.float64)


def _with_seeds(
    labels: Labels, k: int, costs: Floats, count: int, rng: np.random.Generator
) -> Labels:
    """Rows drawn by cost, at even steps, start `count` more clusters."""
    seeded = labels.copy()
    seeded[_draw(costs, (np.arange(count) + rng.random()) / count)] = k + np.arange(count)
    return seeded


def _without_least(found: _Partition, count: int) -> Labels:
    """Dissolves the clusters whose rows would lose least by leaving.

    Two halves of one cluster each look needless. So a cluster stays once it is another's main heir.
    """
    labels, is_kept, is_heir = found.labels, np.ones(found.k, bool), np.zeros(found.k, bool)
    for label in np.argsort(found.losses(), kind="stable"):
        if count and not is_heir[label]:
            is_kept[label], count = False, count - 1
            is_heir[np.bincount(found.others[labels == label], minlength=1).argmax()] = True
    return np.append(np.where(is_kept, np.cumsum(is_kept) - 1, -1), -1).astype(np.int32)[labels]


def breathe(rows: Sparse, weights: Floats | None, k: int, seed: int) -> Labels | None:
    """Adds clusters, lets them settle and dissolves as many, keeping what lowers the inertia.

    None where the clusters are too fine for sums of products to show them.
    """
    n, rng = len(rows.view), np.random.default_rng(seed)
    is_cheap = len(rows.view.data) * k <= _SPARE_PAIRS

    def settle(labels: Labels, k: int, tolerance: float) -> _Partition:
        return _Partition(k, labels, *rows.hartigan(weights, labels, k, tolerance, _MOST_PASSES))

    def shrink(labels: Labels, surplus: int) -> _Partition:
        grown = settle(labels, k + surplus, _LOOSE_GAIN)
        return settle(_without_least(grown, surplus), k, _LEAST_GAIN)

    depth, patience = max(min(k, 32), k // 2 if is_cheap else k // 4), _PATIENCE
    masses = np.ones(n) if weights is None else weights
    best = shrink(_with_seeds(np.full(n, -1, np.int32), 0, masses, k + depth, rng), depth)
    for _ in range(_MOST_BREATHS):
        costs = np.nan_to_num(best.costs.clip(0), posinf=0)
        tried = shrink(_with_seeds(best.labels, k, costs, depth, rng), depth)
        # One misplaced centre of many is a small share of the inertia, but a user would see it.
        bar = min(
            _LEAST_GAIN * best.inertia, np.median(best.losses()) / 4 if is_cheap else math.inf
        )
        patience -= not best.inertia - tried.inertia > bar
        best = tried if tried.inertia < best.inertia else best
        if not patience or not best.inertia:
            break
    return best.labels.clip(0) if best.inertia else None
