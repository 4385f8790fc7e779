"""Two ways to settle centres that free the rows which Lloyd holds in place.

A row pulls on its own centre, and so looks nearer to it than it is. Mini-batches forget that pull,
and Hartigan's moves count it.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from .._base.types import Floats, Indices, Labels
from .._shards.protocol import NearRows

_BATCH_ROWS = 8  # for each centre; with fewer, updating the centres takes most of the time
_MOST_BATCHES, _LARGE_BATCH = 64, 4096  # a pass has more batches only if they stay this large
LEAST_GAIN = 5e-4  # of the inertia, for which another pass of moves is worth its time


class Partition(NamedTuple):
    centers: Floats
    labels: Labels
    weights: Floats
    inertia: float


def mini_batches(
    rows: NearRows, centers: Floats, dealt: Indices, memory: float, noise: float
) -> tuple[Floats, Labels]:
    """One pass over the dealt rows, which it sorts within each batch. Returns their labels too.

    Small batches shake the centres out of shallow optima, but would drown faint clusters: the more
    `noise`, the larger they are. Every old centre counts as `memory` batches of an average cluster.
    Were it to count by its own size, a small cluster's centre would be noisier, and starve.
    """
    k = len(centers)
    batches = max(2, int(len(dealt) / k / max(_BATCH_ROWS, noise / 3)))
    batches = min(batches, max(_MOST_BATCHES, len(dealt) // _LARGE_BATCH))
    size, prior = -(-len(dealt) // batches), memory * rows.weights_of(dealt).sum() / batches / k
    steps, labels = rows.batches(k), np.zeros(len(dealt), np.int32)
    for start in range(0, len(dealt), size):
        batch = dealt[start : start + size]
        batch.sort()
        centers = steps.step(centers, batch, prior, labels[start : start + size])
    return centers, labels


def cool(
    rows: NearRows,
    centers: Floats,
    memories: list[int],
    all_rows: int,
    noise: float,
    rng: Generator,
) -> Floats:
    """A pass of mini-batches with each memory in turn.

    A noisy sample is slow to settle, so it gets more passes, which cost less than one on all rows.
    """
    more = int(min(all_rows // rows.n - 1, noise / 4))
    for memory in memories + [5] * more + [15, 50][:more]:
        centers = mini_batches(rows, centers, rng.permutation(rows.n), memory, noise)[0]
    return centers


def step(rows: NearRows, centers: Floats, some: Indices) -> tuple[Floats, Labels, Floats]:
    """A Lloyd step on some rows, without bounds or exact sums: means, labels and weights."""
    labels, weights = np.zeros(len(some), np.int32), np.empty(len(centers))
    return rows.batches(len(centers)).step(centers, some, 0, labels, weights), labels, weights


def hartigan(rows: NearRows, centers: Floats, tol: float) -> Partition:
    """One step, and then moves of single rows, until a pass gains at most `tol` of the inertia."""
    means, labels, weights = step(rows, centers, np.arange(rows.n))
    inertia = rows.transfer(labels, means, weights, tol)
    return Partition(means, labels, weights, inertia)
