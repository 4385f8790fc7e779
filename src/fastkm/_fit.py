"""`fit`: checks its arguments, prepares the rows once, and runs a start and then exact Lloyd."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterator
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from . import _inputs
from ._auto import auto_start
from ._clustering import Clustering
from ._lloyd import Observer, Step, StoppingRule, lloyd, small_gain
from ._machine import memory_budget, thread_count
from ._shard import LocalShard, Shard
from ._starts import plusplus, random_rows
from ._types import EmptyRule, Floats, Metric, Seed
from ._update import Update

_RANDOM_STARTS = {"auto": auto_start, "k-means++": plusplus, "random": random_rows}


def fit(
    X: ArrayLike,
    k: int,
    *,
    init: str | ArrayLike = "auto",
    n_init: int = 1,
    max_iter: int = 300,
    tol: float = 1e-4,
    metric: Metric = "euclidean",
    empty: EmptyRule = "relocate",
    sample_weight: ArrayLike | None = None,
    seed: Seed = 0,
    n_threads: int | None = None,
    memory_limit: int | None = None,
    callback: Callable[[Step], bool | None] | None = None,
) -> Clustering:
    """Clusters the rows of X around k centres. Every label is the nearest returned centre.

    Parameters
    ----------
    X : array of shape (n, d), or (n,) for one column
        Never written. float64, float32, float16 and uint8 are read in place.
    k : int
    init : "auto", "k-means++", "random", "first", or an array of shape (k, d)
        Where Lloyd starts. "random" draws distinct rows; "first" takes the first k.
    n_init : int
        Starts to try; the lowest inertia wins. A fixed start runs once.
    max_iter : int
        At most this many updates, then one last assignment.
    tol : float
        Stop when an update gains less than this share of the inertia. 0 runs to a fixed point.
    metric : "euclidean" or "cosine"
        Cosine clusters the rows' directions around unit centres.
    empty : "relocate", "drop" or "keep"
        An empty cluster moves to the farthest row, is removed, or stays where it is.
    sample_weight : array of shape (n,), optional
    seed : int, numpy.random.Generator, or None for fresh entropy
    n_threads : int, optional
        By default, what OpenMP and the container's CPU quota allow. It never changes the result.
    memory_limit : int, optional
        Bytes for prepared rows and bounds. It never changes the result.
    callback : callable, optional
        Gets a `Step` after each update. Returning True stops the run.

    Examples
    --------
    >>> result = fit([[0, 0], [0, 2], [9, 9], [9, 7]], 2, init="first")
    >>> result.labels, result.inertia
    (array([0, 0, 1, 1], dtype=int32), 4.0)
    """
    if not isinstance(tol, Real) or not 0 <= tol < math.inf:
        raise ValueError(f"tol must be a finite number of at least 0, not {tol!r}")
    shard = prepare(X, metric, sample_weight, n_threads, memory_limit)
    return fit_prepared(
        shard,
        k,
        init=init,
        n_init=n_init,
        max_iter=max_iter,
        make_rule=lambda: small_gain(tol),
        empty=empty,
        seed=seed,
        callback=callback,
    )


def kmeans_plusplus(
    X: ArrayLike,
    k: int,
    *,
    metric: Metric = "euclidean",
    sample_weight: ArrayLike | None = None,
    seed: Seed = 0,
    n_threads: int | None = None,
) -> Floats:
    """k rows of X as float64 centres, by greedy k-means++ with 2 + ln k candidates a round."""
    shard = prepare(X, metric, sample_weight, n_threads, None)
    return plusplus(shard, _inputs.as_k(k, shard.n), _inputs.as_generator(seed))


def prepare(
    X: ArrayLike,
    metric: Metric = "euclidean",
    sample_weight: ArrayLike | None = None,
    n_threads: int | None = None,
    memory_limit: int | None = None,
) -> LocalShard:
    """Checks X, and readies it for any number of fits."""
    matrix, unit = _inputs.as_matrix(X), _inputs.is_cosine(metric)
    weights = _inputs.as_weights(sample_weight, len(matrix))
    budget = memory_budget(memory_limit, *matrix.shape)
    shard = LocalShard(matrix, weights, unit, thread_count(n_threads), budget)
    _inputs.check_ranges(*shard.rows.ranges())
    return shard


def fit_prepared(
    shard: LocalShard,
    k: int,
    *,
    init: str | ArrayLike = "auto",
    n_init: int = 1,
    max_iter: int = 300,
    make_rule: Callable[[], StoppingRule],
    empty: EmptyRule = "relocate",
    seed: Seed = 0,
    callback: Callable[[Step], bool | None] | None = None,
) -> Clustering:
    k, n_init = _inputs.as_k(k, shard.n), _inputs.as_count(n_init, "n_init")
    max_iter = _inputs.as_count(max_iter, "max_iter", least=0)
    _inputs.check_choice(empty, "empty", ("relocate", "drop", "keep"))
    observe = None if callback is None else _observer(shard, callback)
    best = None
    for centers in _starts(shard, k, init, n_init, seed):
        centers, n_iter, converged = lloyd(shard, centers, max_iter, make_rule(), empty, observe)
        inertia = shard.inertia() / (2 if shard.unit else 1)
        if inertia == math.inf:
            raise ValueError("the inertia overflows float64; scale X or the weights down")
        if best is None or inertia < best.inertia:
            metric: Metric = "cosine" if shard.unit else "euclidean"
            best = Clustering(
                centers, shard.labels(), inertia, shard.sizes(), n_iter, converged, metric
            )
    assert best is not None
    if best.inertia == 0 and (distinct := np.count_nonzero(shard.totals()[:, -1])) < k:
        warnings.warn(f"k is {k}, but X has only {distinct} distinct rows", stacklevel=3)
    return best


def _starts(
    shard: LocalShard, k: int, init: str | ArrayLike, n_init: int, seed: Seed
) -> Iterator[Floats]:
    if not isinstance(init, str):
        centers = _inputs.as_centers(init, shard.d, "init", shard.unit)
        if len(centers) != k:
            raise ValueError(f"init has {len(centers)} rows, but k is {k}")
        yield centers
    elif init == "first":
        yield shard.take(np.arange(k))
    else:
        _inputs.check_choice(init, "init", [*_RANDOM_STARTS, "first"])
        rng = _inputs.as_generator(seed)
        for _ in range(n_init):
            yield _RANDOM_STARTS[init](shard, k, rng)


def _observer(shard: Shard, callback: Callable[[Step], bool | None]) -> Observer:
    def observe(index: int, update: Update, previous: Floats, changed: int) -> bool:
        labels = shard.labels().copy()
        return bool(callback(Step(index, update.centers.copy(), previous.copy(), labels, changed)))

    return observe
