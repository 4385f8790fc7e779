"""`fit_many`: a fit for each of many problems."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._base import inputs
from ._base.machine import memory_budget
from ._base.progress import progress_bar
from ._base.types import EmptyRule, Metric, Seed, Sizes
from ._clustering import Clustering
from ._engine import thread_count
from ._fit import Columns, fit, standardized
from ._shards.backends import backend_for
from ._side_by_side import Problem, Settings, fit_side_by_side

_BATCH_PROBLEMS = 1024  # at a time, or as many as hold
_BATCH_VALUES = 1 << 25  # so many values, since a problem may be copied
_UNNAMED = Columns(None)


def fit_many(
    problems: Iterable[ArrayLike],
    k: int | Sequence[int],
    *,
    init: str | ArrayLike = "auto",
    n_init: int = 1,
    max_iter: int = 300,
    tol: float = 1e-4,
    metric: Metric = "euclidean",
    scale: bool = False,
    empty: EmptyRule = "relocate",
    sizes: Sizes = None,
    sample_weight: Iterable[ArrayLike | None] | None = None,
    seed: Seed = 0,
    n_threads: int | None = None,
    progress: bool = False,
    memory_limit: int | None = None,
) -> list[Clustering]:
    """Clusters each problem, side by side on the threads. Each result is the one that `fit` gives.

    Parameters
    ----------
    problems : arrays or tables, or a 3-D array or view of shape (problems, n, d)
    k : int, or one for each problem
    sample_weight : an array of weights, or None, for each problem; optional
    seed : as in `fit`, and the same for every problem. A generator or None draws that one seed.
    progress : bool
        Count the problems on standard error.

    The others are as in `fit`.

    Examples
    --------
    >>> [result.inertia for result in fit_many([[0, 2, 9], [1, 5, 6, 7]], 2)]
    [2.0, 2.0]
    """
    each_x = _listed(problems)
    ks = _one_each(k if np.iterable(k) else repeat(k, len(each_x)), "k", len(each_x))
    weights = repeat(None, len(each_x)) if sample_weight is None else sample_weight
    each_weight = _one_each(weights, "sample_weight", len(each_x))
    settings = Settings(init, n_init, max_iter, tol, empty, sizes).checked()
    cosine, threads = inputs.is_cosine(metric), thread_count(n_threads)
    if not hasattr(seed, "__index__"):
        seed = inputs.as_seeds(seed, 1)[0]
    seeds = inputs.as_seeds(seed, settings.n_init)
    options: dict[str, Any] = {"metric": metric, "scale": scale, "seed": seed, "n_threads": threads}
    options |= {"memory_limit": memory_limit, **settings._asdict()}

    def read(index: int) -> tuple[Problem, Columns]:
        X, weights, columns = each_x[index], each_weight[index], _UNNAMED
        if scale is not False or type(X) is not np.ndarray:
            if backend_for(X):
                raise ValueError("X is not in this process's memory; call fit on it")
            X, names = inputs.with_names(X)
            X, scaling = standardized(X, scale, weights)
            columns = Columns(names, scaling)
        n = len(matrix := inputs.as_rows(X))
        masses = inputs.as_weights(weights, n)
        if masses is not None:
            inputs.check_weights_count(masses.max())
        return Problem(matrix, masses, inputs.as_k(ks[index], n), seeds), columns

    results: list[Clustering] = []
    with progress_bar(progress, "fit_many", len(each_x)) as advance:
        for batch in _batches(read, len(each_x), threads):
            some, columns = zip(*batch, strict=True)
            budget = memory_budget(memory_limit, _BATCH_VALUES, 1)
            found = fit_side_by_side(some, settings, cosine, threads, budget)
            for result, named in zip(found, columns, strict=True):
                if result is None:
                    with _naming(index := len(results)):
                        X, w = each_x[index], each_weight[index]
                        result = fit(X, ks[index], sample_weight=w, **options)
                results.append(result if named is _UNNAMED else named.attach(result))
                advance(1)
    return results


def _listed(problems: Any) -> list[Any]:
    if isinstance(problems, Mapping):
        raise TypeError("problems is a mapping; pass problems.values()")
    if hasattr(problems, "groups") or (hasattr(problems, "agg") and not hasattr(problems, "shape")):
        raise TypeError("problems is a groupby; pass [group for _, group in problems]")
    if len(getattr(problems, "shape", "3-D")) != 3 and getattr(problems, "dtype", None) != "O":
        raise ValueError(
            f"problems has the shape {problems.shape}; pass a list of arrays, or a 3-D array"
        )
    if not np.iterable(problems) or isinstance(problems, str | bytes):
        raise TypeError(f"problems must be a list of arrays, not {problems!r:.60}")
    return list(problems)


def _one_each(values: Any, name: str, count: int) -> list[Any]:
    if len(listed := list(values)) != count:
        raise ValueError(f"{name} needs one item for each of {count} problems, not {len(listed)}")
    return listed


def _batches(
    read: Callable[[int], tuple[Problem, Columns]], count: int, threads: int
) -> Iterator[list[tuple[Problem, Columns]]]:
    batch, values = [], 0
    for index in range(count):
        try:
            batch.append(read(index))
        except (TypeError, ValueError) as error:
            raise _named(error, index) from None
        values += batch[-1][0].matrix.size * len(batch[-1][0].seeds)
        is_full = len(batch) == _BATCH_PROBLEMS * threads or values > _BATCH_VALUES * threads
        if is_full or index + 1 == count:
            yield batch
            batch, values = [], 0


def _named(error: Exception, index: int) -> Exception:
    error.args = (f"problem {index}: {error}",)
    return error


@contextmanager
def _naming(index: int) -> Iterator[None]:
    """Puts the problem's number before what `fit` says of it."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            yield
        except (TypeError, ValueError) as error:
            raise _named(error, index) from None
    for warning in caught:
        warnings.warn(f"problem {index}: {warning.message}", warning.category, stacklevel=4)
