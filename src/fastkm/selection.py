"""Choosing k."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ._clustering import Clustering
from ._fit import fit_prepared, prepare
from ._inputs import as_count, as_k
from ._progress import progress_bar
from ._shard import LocalShard
from ._text import format_table
from ._types import Floats, Indices, Labels, Metric
from .metrics import nmi
from .metrics._agreement import Average
from .metrics._labels import encode
from .metrics._silhouette import Others, choose_rows, score_rows


class Score(NamedTuple):
    """For each k, the mean and the standard deviation over seeds."""

    mean: Floats
    std: Floats


@dataclass(frozen=True, repr=False)
class Sweep:
    """Scores for each k. The silhouette of a single cluster is NaN. Prints as a table."""

    ks: list[int]
    inertia: Score
    silhouette: Score
    nmi: Score | None  # given true labels
    fits: dict[int, Clustering] = field(default_factory=dict)  # the lowest inertia for each k

    @property
    def best_k(self) -> int:
        """The k with the highest mean silhouette."""
        return self.ks[int(np.argmax(np.nan_to_num(self.silhouette.mean, nan=-2)))]

    @property
    def elbow(self) -> int | None:
        """The k at which log inertia lies farthest below the line between its ends, if any."""
        ks, inertia = np.array(self.ks), self.inertia.mean
        if not inertia.all():  # nothing is left to gain
            return self.ks[int(np.argmin(inertia))]
        logs = np.log(inertia)
        sag = np.interp(ks, ks[[0, -1]], logs[[0, -1]]) - logs
        return self.ks[int(np.argmax(sag))] if sag.max() > 0 else None

    def __repr__(self) -> str:
        columns = {"inertia": (self.inertia, ".7g"), "silhouette": (self.silhouette, ".4f")}
        if self.nmi is not None:
            columns["NMI"] = self.nmi, ".4f"
        cells = [
            [f"{mean:{style}} ± {std:.2g}" for mean, std in zip(*score, strict=True)]
            for score, style in columns.values()
        ]
        table = format_table(["k", *columns], zip(map(str, self.ks), *cells, strict=True))
        return f"{table}\nbest k by silhouette: {self.best_k}; elbow: {self.elbow or 'none'}"


class Scorer(NamedTuple):
    """Scores many labelings of the same prepared rows in the same way."""

    shard: LocalShard
    truth: ArrayLike | None
    others: Others
    average: Average
    scored: Indices | None = None

    def __call__(self, labels: Labels, inertia: float) -> tuple[float, float, float]:
        silhouette = math.nan
        if 1 < np.count_nonzero(np.bincount(labels)) < len(labels):
            scores = score_rows(self.shard, labels, self.others, self.scored, False)
            silhouette = float(np.nanmean(scores))
        agreement = (
            math.nan if self.truth is None else nmi(self.truth, labels, average=self.average)
        )
        return inertia, silhouette, agreement

    def summarize(
        self,
        ks: list[int],
        scores: Sequence[Sequence[Sequence[float]]],
        fits: dict[int, Clustering],
    ) -> Sweep:
        """`scores` is by k, then by seed."""
        by_score = np.moveaxis(np.array(scores), 2, 0)
        # Less the first seed's, equal scores have a deviation of exactly 0.
        inertia, silhouette, agreement = (
            Score(values.mean(axis=1), (values - values[:, :1]).std(axis=1)) for values in by_score
        )
        return Sweep(ks, inertia, silhouette, None if self.truth is None else agreement, fits)


def as_ks(ks: Iterable[int], rows: int) -> list[int]:
    if not isinstance(ks, Iterable) or not (values := sorted({as_k(k, rows) for k in ks})):
        raise ValueError(f"ks must list at least one k, such as range(2, 11), not {ks!r}")
    return values


def sweep(
    X: ArrayLike,
    ks: Iterable[int],
    *,
    seeds: int | Iterable[int] = 3,
    truth: ArrayLike | None = None,
    metric: Metric = "euclidean",
    sample_weight: ArrayLike | None = None,
    sample_size: int | None = None,
    others: Others = "nearest",
    average: Average = "arithmetic",
    n_threads: int | None = None,
    progress: bool = False,
    **options: Any,
) -> Sweep:
    """Fits and scores each k with each seed, preparing X once.

    Parameters
    ----------
    seeds : a count, for seeds 0, 1, ..., or the seeds themselves
    truth : array of shape (n,), optional
        True labels, for NMI.
    sample_size, others : as in `metrics.silhouette`, which ignores weights
    average : as in `metrics.nmi`
    **options : `init`, `n_init`, `max_iter`, `tol` and `empty`, as in `fit`

    Examples
    --------
    >>> sweep([0, 1, 10, 11, 20, 21], range(2, 6)).best_k
    3
    """
    shard = prepare(X, metric, sample_weight, n_threads)
    ks = as_ks(ks, shard.n)
    seeds = list(seeds if isinstance(seeds, Iterable) else range(as_count(seeds, "seeds")))
    if not seeds:
        raise ValueError("seeds must list at least one seed")
    codes = None if truth is None else encode(truth, "truth", shard.n).codes
    score = Scorer(shard, codes, others, average, choose_rows(shard.n, sample_size, 0))
    fits: dict[int, Clustering] = {}
    scores: dict[int, list[tuple[float, float, float]]] = {k: [] for k in ks}
    with progress_bar(progress, "sweep", len(ks) * len(seeds)) as advance:
        for k in ks:
            for seed in seeds:
                result = fit_prepared(shard, k, seed=seed, **options)
                scores[k].append(score(result.labels, result.inertia))
                if k not in fits or result.inertia < fits[k].inertia:
                    fits[k] = result
                advance(1)
    return score.summarize(ks, list(scores.values()), fits)
