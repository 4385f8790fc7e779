"""Scores from each cluster's mean, and its rows' distances to it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .. import _engine
from .._base.sparse import dense
from .._base.types import Floats, Metric, Points
from .._shards.local import prepare
from ._labels import Coded, encode, require_clusters


class _Scatter(NamedTuple):
    coded: Coded
    means: Points
    distances: Floats  # squared, for each row
    inertia: float
    threads: int


def _scatter(
    X: ArrayLike,
    labels: ArrayLike,
    n_threads: int | None,
    metric: Metric = "euclidean",
    sample_weight: ArrayLike | None = None,
) -> _Scatter:
    rows = prepare(X, metric, sample_weight, n_threads, memory_limit=0)
    coded = encode(labels, rows=rows.n)
    codes = coded.codes.astype(np.int32)
    means = rows.means_of(codes, len(coded.sizes))
    distances, total = rows.measure(means, codes)
    total = total / 2 + rows.blank_weight if rows.cosine else total
    return _Scatter(coded, means, distances, total, rows.threads)


def inertia(
    X: ArrayLike,
    labels: ArrayLike,
    *,
    metric: Metric = "euclidean",
    sample_weight: ArrayLike | None = None,
    n_threads: int | None = None,
) -> float:
    """The sum of rows' squared distances to their cluster's mean; for cosine, of 1 - cosine."""
    return _scatter(X, labels, n_threads, metric, sample_weight).inertia


def calinski_harabasz(X: ArrayLike, labels: ArrayLike, *, n_threads: int | None = None) -> float:
    """The variance between clusters over that within them. Higher is better."""
    coded, means, _, within, _ = _scatter(X, labels, n_threads)
    require_clusters(coded, "the Calinski-Harabasz score")
    n, k = len(coded.codes), len(means)
    offsets = dense(means)
    offsets -= np.einsum("i,ij->j", coded.sizes, offsets) / n
    between = float((coded.sizes * np.einsum("ij,ij->i", offsets, offsets)).sum())
    return between * (n - k) / (within * (k - 1)) if within else 1.0


def davies_bouldin(X: ArrayLike, labels: ArrayLike, *, n_threads: int | None = None) -> float:
    """The mean, over clusters, of the worst ratio of two radii to their gap. Lower is better."""
    coded, means, distances, _, threads = _scatter(X, labels, n_threads)
    require_clusters(coded, "the Davies-Bouldin score")
    radii = np.bincount(coded.codes, np.sqrt(distances, out=distances)) / coded.sizes
    total, block, fixed = 0.0, 1 + 2**22 // len(means), _engine.Centers(means, False)
    for start in range(0, len(means), block):
        gaps = fixed.transform(means[start : start + block], threads)
        gaps[gaps == 0] = np.inf  # a cluster itself, or one with the same mean
        total += ((radii[start : start + block, None] + radii) / gaps).max(axis=1).sum()
    return float(total / len(means))
