"""The default start. docs/default-start.md explains it.

It reads only exact labels and float64 distances, so a seed gives the same centres whatever the
threads, memory, instruction set or input type. The constants were set on the `default`, `sipu` and
`default_grid` benchmarks.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from . import _core
from ._breath import Survey, breathe_in, breathe_out
from ._lloyd import lloyd, small_gain
from ._sample import sample
from ._shard import LocalShard, Shard
from ._starts import plusplus
from ._types import Floats, Indices, Labels

_BOX_COLUMNS = 4  # up to here, the engine's trees make every step cheap
_NARROW_COLUMNS = 16
_CHEAP_STEP = 5e6  # products in a Lloyd step; up to here, trial and error is affordable
_COSTLY_STEP = 3e10  # from here on, a second sample can cost less than the steps that it spares
_SAMPLE_VALUES = 2**26
_COOLING_PASSES = 16
_COOLING_BATCH = 16  # rows for each centre
_CLEAR_SWAP = 0.5  # in mean cluster inertias; without separate clusters, swaps gain about 0.1
_MOST_RESHAPES = 8
_BATCH_ROWS_PER_CENTER = 16  # with fewer, there is no room for mini-batches
_SMALL_ROWS, _SMALL_STEP = 10_000, 3e8  # up to here, running to a fixed point is


def auto_start(shard: Shard, k: int, rng: np.random.Generator) -> Floats:
    if k == 1:
        return shard.take(np.zeros(1, np.int64))
    rows = working_rows(shard, k, rng)
    step_cost = rows.n * (k + 20) * rows.d
    breaths = 10 if step_cost <= _CHEAP_STEP else 2
    if rows.d <= _BOX_COLUMNS:
        breaths = 32 if k <= 256 else 12
    if breaths > 2 or rows.n < _BATCH_ROWS_PER_CENTER * k:
        centers = breathe(rows, plusplus(_few_rows(rows, k, rng), k, rng), rng, breaths)
    else:
        centers = _grow_by_mini_batches(rows, k, rng)
    if shard.n <= _SMALL_ROWS and step_cost <= _SMALL_STEP:
        centers = lloyd(rows, centers, 1000, small_gain(0)).centers
    more = min(shard.n // 5, _SAMPLE_VALUES // shard.d)
    is_large = more >= 2 * rows.n and shard.n * k * shard.d >= _COSTLY_STEP
    if is_large and _clusters_overlap(rows, centers):
        centers = _cool(sample(shard, more, rng), centers, rng)
    return centers


def working_rows(shard: Shard, k: int, rng: np.random.Generator) -> LocalShard:
    """All the rows, or enough of them to place k centres."""
    size = max(min(max(40_000, 500 * k), _SAMPLE_VALUES // shard.d), 16 * k)
    if shard.n <= 2 * size:
        return sample(shard, size, rng)
    few = _few_rows(shard, k, rng)
    centers = plusplus(few, k, rng)
    few.begin(k)
    few.step(centers)
    return sample(shard, size, rng, centers, few.inertia() / few.cluster_weights().sum())


def _few_rows(shard: Shard, k: int, rng: np.random.Generator) -> LocalShard:
    return sample(shard, max(2048, 8 * k), rng)


def breathe(rows: LocalShard, centers: Floats, rng: np.random.Generator, breaths: int) -> Floats:
    """Adds and removes centres around the best solution so far, fewer each time that fails."""
    k, every_row = len(centers), np.arange(rows.n)
    splits, least = max(min(5, k // 2), k // 16), math.inf
    failures_left = 2 + k // 4
    for breath in range(breaths + 1):
        centers = lloyd(rows, centers, 20, small_gain(3e-4)).centers
        inertia = rows.inertia()
        if inertia > least * (1 - 3e-4):
            splits, failures_left = max(min(2, splits), splits * 4 // 5), failures_left - 1
        if inertia < least or least == math.inf:
            best, least = Survey(centers, every_row, rows.labels(), rows.distances()), inertia
        if breath == breaths or not failures_left or not 0 < least < math.inf:
            break
        grown = breathe_in(rows, best, splits, rng).centers
        grown = lloyd(rows, grown, 4, small_gain(0), "keep").centers
        # Without noise, a breath that failed would be tried again unchanged.
        weights = rows.cluster_weights() * rng.lognormal(0, 0.3, len(grown))
        centers = breathe_out(rows, grown, weights, k)
    return best.centers


def _grow_by_mini_batches(rows: LocalShard, k: int, rng: np.random.Generator) -> Floats:
    """Splits one centre up to k, then settles them with ever smaller steps."""
    deal = _dealer(rows.n, rng)

    def reshape(centers: Floats, count: int, target: int) -> tuple[Floats, float]:
        dealt = deal(count)
        distances = np.zeros(len(dealt))
        centers, labels = _mini_batches(rows, centers, dealt, 1, distances)
        survey = Survey(centers, dealt, labels, distances)
        grown, weights, best_swap = breathe_in(rows, survey, max(0, target - len(centers)), rng)
        return breathe_out(rows, grown, weights, target), best_swap

    centers = rows.take(np.zeros(1, np.int64))
    surplus = k + min(k // 4, 2 + k // 20)  # the least useful of these are merged away
    target = 1
    while target < surplus:
        target = min(surplus, target + max(target // 2, min(target, 8)))
        centers = reshape(centers, max(2048, 32 * len(centers)), target)[0]
    least = 3 if rows.d <= _NARROW_COLUMNS else 1  # there passes are cheap, and outliers weigh more
    for done in range(1, _MOST_RESHAPES + 1):
        centers, best_swap = reshape(centers, rows.n, k)
        # A centre that served several true clusters may need another split.
        if done >= least and best_swap < _CLEAR_SWAP:
            break
    for memory in (2, 5):
        centers = _mini_batches(rows, centers, deal(rows.n), memory)[0]
    # Rows with few distinct values may not have split into k.
    return np.resize(centers, (k, rows.d))


def _clusters_overlap(rows: LocalShard, centers: Floats) -> bool:
    """Whether the centres leave most of the scatter unexplained."""
    inertias = []
    for points in (centers, rows.means_of(np.zeros(rows.n, np.int32), 1)):
        rows.begin(len(points))
        rows.step(points)
        inertias.append(rows.inertia())
    return inertias[0] > inertias[1] / 2


def _cool(rows: LocalShard, centers: Floats, rng: np.random.Generator) -> Floats:
    """Mini-batches on a larger sample, with ever smaller steps.

    Where clusters overlap, Lloyd creeps for dozens of steps and bounds spare it nothing.
    """
    deal, distances, least = _dealer(rows.n, rng), np.empty(rows.n), math.inf
    for _ in range(_COOLING_PASSES):
        dealt = deal(rows.n)
        centers = _mini_batches(rows, centers, dealt, 5, distances, _COOLING_BATCH)[0]
        inertia = (distances if rows.weights is None else distances * rows.weights[dealt]).sum()
        if inertia > least * (1 - 2e-5):
            break
        least = inertia
    for memory in (15, 80):
        centers = _mini_batches(rows, centers, deal(rows.n), memory, None, _COOLING_BATCH)[0]
    return centers


def _dealer(n: int, rng: np.random.Generator) -> Callable[[int], Indices]:
    """Deals row numbers from a shuffled deck, and shuffles again when too few are left."""
    deck = np.empty(0, np.int64)

    def deal(count: int) -> Indices:
        nonlocal deck
        if len(deck) < min(count, n):
            deck = rng.permutation(n)
        hand, deck = deck[:count], deck[count:]
        return hand

    return deal


def _mini_batches(
    rows: LocalShard,
    centers: Floats,
    dealt: Indices,
    memory: float,
    distances: Floats | None = None,
    rows_per_center: int = 8,
) -> tuple[Floats, Labels]:
    """One pass over the dealt rows, which it sorts within each batch. Returns their labels too.

    Every old centre counts as `memory` batches of an average cluster. Were it to count by its own
    size, a small cluster's centre would be noisier, lose rows for that, and starve.
    """
    k = len(centers)
    batches = max(2, len(dealt) // max(1024, rows_per_center * k))
    size = -(-len(dealt) // batches)
    weight = len(dealt) if rows.weights is None else rows.weights[dealt].sum()
    prior = memory * weight / batches / k
    run = _core.Shard(rows.rows, k, rows.grid, np.zeros(size, np.int32), rows.threads)
    labels = np.empty(len(dealt), np.int32)
    for start in range(0, len(dealt), size):
        batch = dealt[start : start + size]
        batch.sort()
        centers = run.batch(centers, batch, prior, None if distances is None else distances[start:])
        labels[start : start + size] = run.labels[: len(batch)]
    return centers, labels
