"""Improves very many centres a neighbourhood at a time, so that a row meets few of them.

A row goes with its centre. Each round draws new neighbourhoods, so that no border lasts.
"""

from __future__ import annotations

import math

import numpy as np

from .._base.grouping import members_of
from .._base.progress import progress_bar
from .._base.sparse import dense
from .._base.types import Floats, Indices, Labels, Points
from .._engine import Prepared
from .._shards.protocol import NearRows
from .parts import Layout, in_parts, parts_by_label

# On average. With fewer, copying the rows costs more than searching them.
_NEIGHBOURS, _MOST_NEIGHBOURS = 512, 2048
MANY_CENTERS = 8 * _NEIGHBOURS  # up to here, all the rounds cost as much as passes over all centres
_STRAY_SHARE = 32  # one row in so many, the costliest, looks at every centre before a round
# Shares of the inertia that are worth another round of trades, and another pass of moves.
_LEAST_WORTH, _LEAST_GAIN = 1e-2, 1e-3
_MOST_EXTRA_ROUNDS = 12  # in each, a region's centres can double


def least_rounds(k: int) -> int:
    """More neighbourhoods have more borders."""
    return math.ceil(math.log2(k / _NEIGHBOURS))


def _neighbourhoods(layout: Layout, rows: NearRows, rng: np.random.Generator) -> Labels:
    """For each centre, one that has some rows."""
    centers, k = dense(layout.centers), len(layout.centers)
    drawn = centers[rng.choice(k, math.ceil(k / _NEIGHBOURS), replace=False)]
    points = Prepared(centers, None, False, 0, rows.threads)
    groups, count = points.hartigan(drawn, math.inf, rows.threads)[1], 0
    for members in members_of(groups, len(drawn)):
        for piece in np.array_split(members, 1 + len(members) // _MOST_NEIGHBOURS):
            groups[piece], count = count, count + 1
    sizes = np.bincount(groups[layout.labels], rows.weights, count)
    groups[sizes[groups] == 0] = sizes.argmax()
    return groups


def _trades(gains: Floats, losses: Floats) -> tuple[Indices, Indices, float]:
    """The best splits and the cheapest merges, as far as they pay, and what they are worth."""
    splits, merges = np.argsort(-gains, kind="stable"), np.argsort(losses, kind="stable")
    profits = gains[splits] - losses[merges]
    count = np.count_nonzero(profits > 0)
    return splits[:count], merges[:count], math.fsum(profits[:count])


def _counts_after_trades(layout: Layout, groups: Labels) -> Indices:
    counts, losses = np.bincount(groups), layout.losses.copy()
    losses[np.unique(groups, return_index=True)[1]] = np.inf  # so that each keeps a centre
    splits, merges, _ = _trades(layout.gains, losses)
    np.add.at(counts, groups[splits], 1)
    np.add.at(counts, groups[merges], -1)
    return counts


def _bring_strays_home(rows: NearRows, layout: Layout) -> None:
    """Rows that a border has parted from their cluster would otherwise pass for a new one."""
    place = rows.n - 1 - rows.n // _STRAY_SHARE
    if len(strays := np.flatnonzero(layout.costs > np.partition(layout.costs, place)[place])):
        layout.labels[strays] = rows.subset(strays).start(layout.centers).labels()


def _take_round(
    rows: NearRows, layout: Layout, trades: bool, rng: np.random.Generator, progress: bool
) -> Layout:
    _bring_strays_home(rows, layout)
    centers = dense(layout.centers)
    groups, seed = _neighbourhoods(layout, rows, rng), rng.bit_generator.random_raw()
    counts = _counts_after_trades(layout, groups) if trades else np.bincount(groups)
    owned = members_of(groups, len(counts))

    def improve(group: int, part: NearRows) -> Layout:
        given, engine = centers[owned[group]], part.spread()
        advance(len(given))
        if trades:
            return Layout(*engine.rearrange(given, counts[group], seed, part.threads))
        return Layout.fixed(*engine.hartigan(given, _LEAST_GAIN, part.threads)[:2])

    members = parts_by_label(rows, groups[layout.labels], len(counts))
    with progress_bar(progress, "trade" if trades else "settle", len(centers)) as advance:
        return in_parts(rows, members, improve)


def refine(rows: NearRows, layout: Layout, rounds: int, seed: int, progress: bool) -> Points:
    """So many rounds of trades, or more while they pay well; and so many of Hartigan's moves."""
    rng = np.random.default_rng(seed)
    for index in range(rounds + _MOST_EXTRA_ROUNDS):
        if not (inertia := layout.costs.sum()):
            return layout.centers
        if index >= rounds and _trades(layout.gains, layout.losses)[2] <= _LEAST_WORTH * inertia:
            break
        layout = _take_round(rows, layout, True, rng, progress)
    for _ in range(rounds):
        layout = _take_round(rows, layout, False, rng, progress)
    return layout.centers
