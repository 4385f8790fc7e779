"""`fit`: checks its arguments, prepares the rows once, and runs a start and then exact Lloyd."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ._base import inputs
from ._base.elements import as_numbers
from ._base.frames import by_name
from ._base.progress import progress_bar
from ._base.sparse import dense, is_sparse
from ._base.types import EmptyRule, Floats, Indices, Metric, Points, Seed, Sizes
from ._clustering import Clustering, fresh_clustering
from ._engine import as_centers
from ._scaling import Scaling
from ._shards.backends import backend_for
from ._shards.limited import Market, check_dense
from ._shards.local import LocalRows, prepare
from ._shards.protocol import Rows, Run
from ._side_by_side import Problem, Settings, fit_side_by_side
from ._solvers.lloyd import Outcome, Step, StoppingRule, lloyd, small_gain
from ._solvers.update import Update
from ._starts import starts

_SHARED_VALUES = 1 << 20  # with more, preparing rows once beats having a thread for each fit
_Ending: TypeAlias = tuple[Points, Any, float, Indices, int, bool]  # a Clustering's first fields


class Columns(NamedTuple):
    """What a fit keeps of X's columns, so that other rows and centres can be matched to them."""

    names: tuple[str, ...] | None
    scaling: Scaling | None = None

    def start(self, init: str | ArrayLike) -> str | ArrayLike:
        """Given centres, in the order and the units of the fit."""
        if isinstance(init, str):
            return init
        centers: ArrayLike = by_name(init, self.names, "init")
        if not self.scaling:
            return centers
        return self.scaling.apply(as_centers(centers, len(self.scaling.means), "init"))

    def attach(self, result: Clustering) -> Clustering:
        return replace(result, columns=self.names, scaling=self.scaling) if any(self) else result


def standardized(
    X: ArrayLike, scale: bool, sample_weight: ArrayLike | None
) -> tuple[ArrayLike, Scaling | None]:
    if not isinstance(scale, bool | np.bool_):
        raise ValueError(f"scale must be True or False, not {scale!r}")
    if not scale:
        return X, None
    if backend_for(X):
        raise ValueError("scale=True needs X in this process's memory; standardize it where it is")
    if is_sparse(X):
        raise ValueError(
            "scale=True would make sparse X dense; StandardScaler(with_mean=False) keeps it "
            "sparse, and gives the same clusters"
        )
    with inputs.naming_columns(X):
        scaling = Scaling.of(matrix := as_numbers(inputs.as_matrix(X)), sample_weight)
    return scaling.apply(matrix), scaling


def fit(
    X: ArrayLike,
    k: int,
    *,
    init: str | ArrayLike = "auto",
    n_init: int = 1,
    max_iter: int = 300,
    tol: float = 1e-4,
    metric: Metric = "euclidean",
    scale: bool = False,
    empty: EmptyRule = "relocate",
    sizes: Sizes = None,
    sample_weight: ArrayLike | None = None,
    seed: Seed = 0,
    n_threads: int | None = None,
    progress: bool = False,
    memory_limit: int | None = None,
    device: str | None = None,
    callback: Callable[[Step], bool | None] | None = None,
) -> Clustering:
    """Clusters the rows of X around k centres. Every label is the nearest returned centre.

    Parameters
    ----------
    X : array or table of shape (n, d), one column of numbers, or one of vectors
        Never written. Floats of 16 to 64 bits and bytes are read in place, memory maps too, and
        SciPy's sparse rows stay sparse. A Dask array runs on its workers and a CUDA array on its
        device; the labels stay there.
    k : int
    init : "auto", "tree", "k-means++", "random", "first", or an array of shape (k, d)
        Where Lloyd starts. "tree" is the quick way to thousands of centres.
        "random" draws distinct rows; "first" takes the first k.
    n_init : int
        Starts to try; the lowest inertia wins. A fixed start runs once.
    max_iter : int
        At most this many updates, then one last assignment.
    tol : float
        Stop when an update gains less than this share of the inertia. 0 runs to a fixed point.
    metric : "euclidean" or "cosine"
        Cosine clusters the rows' directions around unit centres. A row of zeros takes label 0.
    scale : bool
        Standardize a copy of X, so that every column counts alike. `init` and `original_centers`
        are in X's units, and `centers`, `inertia` and a callback's steps in standard ones.
    empty : "relocate", "drop" or "keep"
        An empty cluster moves to the farthest row, is removed, or stays where it is.
    sizes : "equal", or (fewest, most) rows in a cluster, where either may be None; optional
        The labels are then the cheapest that keep the limits, and not always the nearest centres.
    sample_weight : array of shape (n,), optional
    seed : int, a NumPy Generator or RandomState, or None for fresh entropy
    n_threads : int, optional
        By default, what OpenMP and the container's CPU quota allow. It never changes the result.
    progress : bool
        Show the steps on standard error and, with thousands of centres, the start's work.
    memory_limit : int, optional
        Bytes for prepared rows, a copy of columns, and bounds. It never changes the result.
    device : "cuda" or "cuda:N", optional
        Copies host data to that GPU, and runs there.
    callback : callable, optional
        Gets a `Step` after each update. Returning True stops the run.

    Examples
    --------
    >>> result = fit([[0, 0], [0, 2], [9, 9], [9, 7]], 2, init="first")
    >>> result.labels, result.inertia
    (array([0, 0, 1, 1], dtype=int32), 4.0)
    """
    check_dense(sizes is None or not backend_for(X, device))
    values, names = inputs.with_names(X)
    values, scaling = standardized(values, scale, sample_weight)
    rows = _prepare_anywhere(values, metric, sample_weight, n_threads, memory_limit, device)
    columns = Columns(names, scaling)
    settings = Settings(columns.start(init), n_init, max_iter, tol, empty, sizes).checked()
    seeds = inputs.as_seeds(seed, settings.n_init)
    result = fit_prepared(rows, k, settings, seeds, progress=progress, callback=callback)
    inputs.warn_of_blanks(rows.blank_count)
    if (
        result.inertia == rows.blank_weight
        and (distinct := np.count_nonzero(rows.start(result.centers).totals.counts)) < k
    ):
        which = " of positive weight" * (sample_weight is not None)
        warnings.warn(f"k is {k}, but X has only {distinct} distinct rows{which}", stacklevel=2)
    return columns.attach(result)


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
    rows = _prepare_anywhere(X, metric, sample_weight, n_threads, None, None)
    return dense(next(starts(rows, inputs.as_k(k, rows.n), "k-means++", inputs.as_seeds(seed, 1))))


def _prepare_anywhere(
    X: ArrayLike,
    metric: Metric,
    sample_weight: ArrayLike | None,
    n_threads: int | None,
    memory_limit: int | None,
    device: str | None,
) -> Rows:
    if backend := backend_for(X, device):
        return backend.prepare(X, sample_weight, inputs.is_cosine(metric), n_threads, memory_limit)
    return prepare(X, metric, sample_weight, n_threads, memory_limit)


def fit_prepared(
    rows: Rows,
    k: int,
    settings: Settings,
    seeds: Sequence[int],
    *,
    rule: StoppingRule | None = None,
    precision: type = np.float64,
    progress: bool = False,
    callback: Callable[[Step], bool | None] | None = None,
) -> Clustering:
    """`fit`, on rows that are ready, with any rule for `tol` and any precision of final centres."""
    k, (init, _, max_iter, tol, empty, sizes) = inputs.as_k(k, rows.n), settings
    market = None if sizes is None else Market(rows, k, sizes)
    is_watched = progress or callback is not None
    is_plain = not (is_watched or rule) and precision is np.float64
    if is_plain and len(seeds) > 1 and (best := fit_together(rows, [(k, seeds)], settings)[0]):
        return best

    def observe(index: int, update: Update, run: Run) -> bool:
        advance(1)
        if callback is None:
            return False
        labels = copy.deepcopy(run.labels())  # a tensor's shallow copy shares its values
        changed = run.changed if index else int(run.totals.counts.sum())
        return bool(
            callback(Step(index, dense(update.centers), dense(run.centers), labels, changed))
        )

    def finish(start: Points | Run) -> _Ending:
        observer = observe if is_watched else None
        if market:
            centers: Points = getattr(start, "centers", start)
            start = market.start(centers, moves=isinstance(init, str))
        outcome = lloyd(rows, start, max_iter, rule or small_gain(tol), empty, observer)
        return _ending(rows, outcome, precision)

    with progress_bar(progress, "fit") as advance:
        # A loop's variable would keep one start's run, and its bounds, while the next is made.
        centers, *rest = min(map(finish, starts(rows, k, init, seeds, progress)), key=itemgetter(2))
    return fresh_clustering(
        dense(centers, rows.threads), *rest, "cosine" if rows.cosine else "euclidean"
    )


def fit_together(
    rows: Rows, fits: Sequence[tuple[int, Sequence[int]]], settings: Settings
) -> Sequence[Clustering | None]:
    """Fits of the same small rows, side by side, for each k and its seeds; or None."""
    if not isinstance(rows, LocalRows) or rows.matrix.size > _SHARED_VALUES:
        return [None] * len(fits)
    problems = [Problem(rows.matrix, rows.weights, k, seeds) for k, seeds in fits]
    return fit_side_by_side(problems, settings, rows.cosine, rows.threads, rows.memory_limit)


def _ending(rows: Rows, outcome: Outcome, precision: type) -> _Ending:
    run, n_iter, converged = outcome
    if precision is not np.float64:  # labels must be nearest to the centres as they are returned
        run.step(run.centers.astype(precision).astype(np.float64))
    inertia = run.inertia() / 2 + rows.blank_weight if rows.cosine else run.inertia()
    inputs.check_inertia(inertia)
    return run.centers, run.labels(), inertia, run.sizes(), n_iter, converged
