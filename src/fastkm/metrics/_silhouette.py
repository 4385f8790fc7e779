"""The exact silhouette, in memory that grows with n and not with n squared."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .. import _engine
from .._base.grouping import order_by_label
from .._base.inputs import as_count, as_generator, check_choice
from .._base.progress import progress_bar
from .._base.table_view import Values
from .._base.types import Floats, Indices, Labels, Metric, Seed
from .._engine import widening
from .._shards.local import LocalRows, prepare
from .._shards.sparse.rows import SparseRows
from ._labels import encode, require_clusters

Others: TypeAlias = Literal["nearest", "all"]

_CALL_ROWS = 2048  # scored between reports of progress
_CALL_CLUSTERS, _CALL_VALUES = 32, 1 << 19  # these keep a call's sums small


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
    rows: LocalRows | SparseRows,
    labels: ArrayLike,
    others: Others,
    scored: Indices | None,
    progress: bool,
) -> Floats:
    check_choice(others, "others", ("nearest", "all"))
    n, coded = rows.n, encode(labels, rows=rows.n)
    require_clusters(coded, "the silhouette")
    codes = coded.codes.astype(np.int32)
    order = order_by_label(codes, len(coded.sizes))
    # Rows of one cluster share a block, whose frame then suits them all.
    listed = order if scored is None else scored[np.argsort(codes[scored], kind="stable")]
    with progress_bar(progress, "silhouette", 1.0001) as advance:
        job = _Job(codes, coded.sizes, order, listed, scored is None, advance)
        if rows.cosine:
            own, outside, nearest = _cosine_sums(rows, job).T
        elif isinstance(rows, SparseRows):
            own, outside, nearest = _sparse_sums(rows, job).T
        else:
            own, outside, nearest = widening(
                rows.matrix, lambda x: _dense_sums(x, rows.threads, job)
            ).T
    sizes = coded.sizes[codes[listed]]
    a = own / np.maximum(sizes - 1, 1)
    b = nearest if others == "nearest" else outside / (n - sizes)
    larger = np.maximum(a, b)
    scores = np.full(n, np.nan)
    scores[listed] = np.divide(
        b - a, larger, out=np.zeros_like(a), where=(sizes > 1) & (larger > 0)
    )
    return scores


class _Job(NamedTuple):
    """Each way to do it returns three distances for each listed row: their sums to its own cluster
    and to the others, and the least mean one to another cluster."""

    codes: Labels
    sizes: Indices
    order: Indices  # all the rows, by cluster
    listed: Indices
    lists_all: bool
    advance: Callable[[float], object]

    def blank_sums(self) -> Floats:
        return np.tile([0, 0, np.inf], (len(self.listed), 1))

    def credit(self, found: Floats, rows: slice, first: int, sums: Floats) -> None:
        """Adds some listed rows' sums to whole clusters, from the `first` on."""
        clusters = first + np.arange(sums.shape[1])
        is_own = self.codes[self.listed[rows], None] == clusters
        found[rows, 0] += sums.sum(axis=1, where=is_own)
        found[rows, 1] += sums.sum(axis=1, where=~is_own)
        least = (sums / self.sizes[clusters]).min(axis=1, where=~is_own, initial=np.inf)
        found[rows, 2] = np.minimum(found[rows, 2], least)


def _dense_sums(matrix: Values, threads: int, job: _Job) -> Floats:
    codes, sizes, order, listed, lists_all, advance = job
    scored, own = (None, None) if lists_all else (listed, codes[listed])
    sums, by_cluster = np.tile([0, 0, 0, np.inf], (len(listed), 1)), (order, codes[order], sizes)

    def work_left(done: int) -> float:
        return float((1 - done / len(listed)) ** (2 if lists_all else 1))

    for first in range(0, len(listed), _CALL_ROWS):
        end = min(first + _CALL_ROWS, len(listed))
        _engine.silhouette_sums(matrix, *by_cluster, scored, own, sums, first, end, threads)
        advance(work_left(first) - work_left(end))
    return sums[:, 1:]


def _sparse_sums(rows: SparseRows, job: _Job) -> Floats:
    """A block of rows at a time is indexed as centres are, and the listed ones pass it."""
    found, ends, first = job.blank_sums(), np.cumsum(job.sizes), 0
    carried = np.zeros(len(job.listed))  # to the cluster that the last block ended in
    while first < rows.n:
        cluster = int(job.codes[job.order[first]])
        run_ends = np.unique(np.minimum(ends[cluster:][:_CALL_CLUSTERS] - first, _CALL_ROWS))
        end = first + int(run_ends[-1])
        sums = rows.summed_distances(job.listed, job.order[first:end], run_ends)
        sums[:, 0] += carried
        is_cut = bool(end < ends[cluster + len(run_ends) - 1])
        carried = sums[:, -1] * is_cut
        job.credit(found, slice(None), cluster, sums[:, : len(run_ends) - is_cut])
        job.advance((end - first) / rows.n)
        first = end
    return found


def _cosine_sums(rows: LocalRows | SparseRows, job: _Job) -> Floats:
    """A row's mean cosine to a cluster is its product with their mean, so no pairs are needed.

    That mean's length is 1 - r, where r is the cluster's mean distance to its direction. At a
    distance t from that direction, the mean distance is r + (1 - r) t, in which nothing cancels.
    """
    if rows.given_weights is not None:
        rows = prepare(rows.matrix, "cosine", None, rows.threads, memory_limit=0)
    means, found = rows.means_of(job.codes, len(job.sizes)), job.blank_sums()
    own = rows.measure(means, job.codes)[0] / 2
    own[rows.blanks] = 1
    radii, is_blank = np.bincount(job.codes, own) / job.sizes, np.isin(job.listed, rows.blanks)
    step = max(64, _CALL_VALUES // (len(job.sizes) + rows.row_values))
    for first in range(0, len(job.listed), step):
        some = slice(first, first + step)
        distances = rows.distances_to(means, job.listed[some])
        distances[is_blank[some]] = 1
        job.credit(found, some, 0, job.sizes * (radii + (1 - radii) * distances))
        job.advance(len(distances) / len(job.listed))
    found[is_blank, 0] -= 1  # to itself
    return found
