"""The exact silhouette, in memory that grows with n and not with n squared."""

from __future__ import annotations

from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .. import _engine
from .._base.inputs import as_count, as_generator, check_choice
from .._base.progress import progress_bar
from .._base.table_view import Values
from .._base.types import Floats, Indices, Metric, Seed
from .._engine import widening
from .._shards.local import LocalRows, prepare
from ._labels import encode, require_clusters

Others: TypeAlias = Literal["nearest", "all"]

_CALL_ROWS = 2048  # scored between reports of progress


def silhouette_samples(
    X: ArrayLike,
    labels: ArrayLike,
    *,
    metric: Metric = "euclidean",
    others: Others = "nearest",
    sample_size: int | None = None,
    seed: Seed = 0,
    n_threads: int | None = None,
    progress: bool = False,
) -> Floats:
    """Each row's (b - a) / max(a, b), from -1 to 1; 0 for a row that is alone in its cluster.

    a is its mean distance to the rest of its cluster. b is its mean distance to the nearest other
    cluster or, with `others="all"`, to all rows of other clusters.

    With `sample_size`, only that many random rows are scored, each still against all rows. The
    result keeps its length, with NaN for the rest.

    >>> silhouette_samples([0, 2, 10], [5, 5, 9])
    array([0.8 , 0.75, 0.  ])
    """
    rows = prepare(X, metric, None, n_threads, keeps_codes=False)
    return score_rows(rows, labels, others, choose_rows(rows.n, sample_size, seed), progress)


def silhouette(
    X: ArrayLike,
    labels: ArrayLike,
    *,
    metric: Metric = "euclidean",
    others: Others = "nearest",
    sample_size: int | None = None,
    seed: Seed = 0,
    n_threads: int | None = None,
    progress: bool = False,
) -> float:
    """The mean of `silhouette_samples`. Higher is better."""
    rows = prepare(X, metric, None, n_threads, keeps_codes=False)
    scored = choose_rows(rows.n, sample_size, seed)
    return float(np.nanmean(score_rows(rows, labels, others, scored, progress)))


def choose_rows(n: int, sample_size: int | None, seed: Seed) -> Indices | None:
    if sample_size is None or as_count(sample_size, "sample_size") >= n:
        return None
    return as_generator(seed).choice(n, sample_size, replace=False)


def score_rows(
    rows: LocalRows, labels: ArrayLike, others: Others, scored: Indices | None, progress: bool
) -> Floats:
    check_choice(others, "others", ("nearest", "all"))
    n, coded = rows.n, encode(labels, rows=rows.n)
    require_clusters(coded, "the silhouette")
    codes = coded.codes.astype(np.int32)
    order = np.argsort(codes.astype(np.min_scalar_type(len(coded.sizes))), kind="stable")
    # Rows of one cluster share a block, whose frame then suits them all.
    listed = order if scored is None else scored[np.argsort(codes[scored], kind="stable")]
    sample, sample_codes = (None, None) if scored is None else (listed, codes[listed])
    job = rows.cosine, order, codes[order], coded.sizes, sample, sample_codes

    def work_left(done: int) -> float:
        return (1 - done / len(listed)) ** (2 if scored is None else 1)

    def sum_distances(matrix: Values) -> Floats:
        sums = np.tile([0, 0, 0, np.inf], (len(listed), 1))
        with progress_bar(progress, "silhouette", 1.0001) as advance:
            for first in range(0, len(listed), _CALL_ROWS):
                end = min(first + _CALL_ROWS, len(listed))
                _engine.silhouette_sums(matrix, *job, sums, first, end, rows.threads)
                advance(work_left(first) - work_left(end))
        return sums

    _, own, outside, nearest = widening(rows.matrix, sum_distances).T
    sizes = coded.sizes[codes[listed]]
    a = own / np.maximum(sizes - 1, 1)
    b = nearest if others == "nearest" else outside / (n - sizes)
    larger = np.maximum(a, b)
    scores = np.full(n, np.nan)
    scores[listed] = np.divide(
        b - a, larger, out=np.zeros_like(a), where=(sizes > 1) & (larger > 0)
    )
    return scores
