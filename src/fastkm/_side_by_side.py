"""Many fits at once, each whole on one thread. A result is the one that `fit` would give."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from itertools import islice
from numbers import Real
from operator import attrgetter
from typing import Any, NamedTuple

from . import _engine
from ._base import inputs
from ._base.sparse import is_sparse
from ._base.table_view import Values
from ._base.types import EmptyRule, Floats, Metric, Sizes
from ._clustering import Clustering, fresh_clustering
from ._starts.auto import is_all_in_engine

_SMALL_VALUES = 1 << 17  # up to here, a fit gains little from threads of its own
_MOST_LABELS = 1 << 24  # of one problem's starts, which are all kept until the best is known
_FITS_PER_THREAD = 4  # with fewer large ones, threads would stand idle at the end


class Settings(NamedTuple):
    """The arguments of `fit` that say how to start and when to stop."""

    init: Any = "auto"
    n_init: int = 1
    max_iter: int = 300
    tol: float = 1e-4
    empty: EmptyRule = "relocate"
    sizes: Sizes = None

    def checked(self) -> Settings:
        n_init = inputs.as_count(self.n_init, "n_init")
        max_iter = inputs.as_count(self.max_iter, "max_iter", least=0)
        inputs.check_choice(self.empty, "empty", ("relocate", "drop", "keep"))
        if not isinstance(self.tol, Real) or not 0 <= self.tol < math.inf:
            raise ValueError(f"tol must be a finite number of at least 0, not {self.tol!r}")
        return Settings(self.init, n_init, min(max_iter, 2**62), self.tol, self.empty, self.sizes)


class Problem(NamedTuple):
    matrix: Values
    weights: Floats | None
    k: int
    seeds: Sequence[int]  # one for each start


def fit_side_by_side(
    problems: Sequence[Problem], settings: Settings, cosine: bool, threads: int, memory_limit: int
) -> list[Clustering | None]:
    """None stands for a problem that needs `fit`: a large one, or one with anything unusual."""
    is_drawn = isinstance(settings.init, str) and settings.init in ("auto", "k-means++")
    if not is_drawn or settings.sizes is not None:
        return [None] * len(problems)
    plusplus, fits = settings.init == "k-means++", len(problems) * settings.n_init
    most = math.inf if threads == 1 or fits >= _FITS_PER_THREAD * threads else _SMALL_VALUES

    @cache
    def suits(n: int, d: int, k: int) -> bool:
        is_small = n * d <= most and n * settings.n_init <= _MOST_LABELS
        return is_small and (plusplus or is_all_in_engine(n, d, k))

    taken = [not is_sparse(p.matrix) and suits(*p.matrix.shape, p.k) for p in problems]
    tasks = [
        (*problem[:3], seed)
        for problem, is_taken in zip(problems, taken, strict=True)
        if is_taken
        for seed in problem.seeds
    ]
    options = plusplus, settings.empty == "keep", settings.max_iter, settings.tol
    outcomes = _engine.fit_many(tasks, cosine, *options, memory_limit // threads, threads)
    metric: Metric = "cosine" if cosine else "euclidean"
    results = (outcome and fresh_clustering(*outcome, metric) for outcome in outcomes)
    if settings.n_init == 1:
        return [next(results) if is_taken else None for is_taken in taken]
    return [_best(list(islice(results, settings.n_init * is_taken))) for is_taken in taken]


def _best(results: list[Any]) -> Clustering | None:
    return min(results, key=attrgetter("inertia")) if results and all(results) else None
