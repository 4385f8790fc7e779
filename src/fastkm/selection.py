"""Choosing k."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ._base.extras import needs
from ._base.frames import column_names
from ._base.inputs import as_count, as_k, as_matrix, as_seeds, warn_of_blanks
from ._base.progress import progress_bar
from ._base.text import format_table
from ._base.types import Floats, Indices, Labels, Matrix, Metric
from ._clustering import Clustering
from ._fit import Columns, fit_prepared, fit_together, standardized
from ._shards.local import LocalRows, prepare
from ._shards.sparse.rows import SparseRows
from ._side_by_side import Settings
from .metrics import nmi
from .metrics._agreement import Average
from .metrics._labels import encode
from .metrics._silhouette import Others, choose_rows, score_rows

if TYPE_CHECKING:
    import pandas as pd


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
    fit_silhouettes: Floats | None = None  # of those fits

    @property
    def best_k(self) -> int:
        """The k whose fit in `fits` has the highest silhouette. Without those, the means decide."""
        scores = self.silhouette.mean if self.fit_silhouettes is None else self.fit_silhouettes
        return self.ks[int(np.argmax(np.nan_to_num(scores, nan=-2)))]

    @property
    def elbow(self) -> int | None:
        """The k at which log inertia lies farthest below the line between its ends, if any."""
        ks, inertia = np.array(self.ks), self.inertia.mean
        if not inertia.all():  # nothing is left to gain
            return self.ks[int(np.argmin(inertia))]
        logs = np.log(inertia)
        sag = np.interp(ks, ks[[0, -1]], logs[[0, -1]]) - logs
        return self.ks[int(np.argmax(sag))] if sag.max() > 0 else None

    def to_frame(self) -> pd.DataFrame:
        """A row for each k, with each score's mean and deviation."""
        with needs("tables"):
            import pandas as pd

        columns: dict[str, Floats] = {}
        for name in ("inertia", "silhouette", "nmi"):
            if score := getattr(self, name):
                columns |= {name: score.mean, f"{name}_std": score.std}
        if self.fit_silhouettes is not None:
            columns["fit_silhouette"] = self.fit_silhouettes
        return pd.DataFrame(columns, pd.Index(self.ks, name="k"))

    def __repr__(self) -> str:
        def cells(score: Score, style: str) -> list[str]:
            return [f"{mean:{style}} ± {std:.2g}" for mean, std in zip(*score, strict=True)]

        columns = {"k": list(map(str, self.ks)), "inertia": cells(self.inertia, ".7g")}
        columns["silhouette"] = cells(self.silhouette, ".4f")
        if self.nmi is not None:
            columns["NMI"] = cells(self.nmi, ".4f")
        if self.fit_silhouettes is not None:
            columns["best fit's silhouette"] = [f"{score:.4f}" for score in self.fit_silhouettes]
        table = format_table(list(columns), zip(*columns.values(), strict=True))
        return f"{table}\nbest k by silhouette: {self.best_k}; elbow: {self.elbow or 'none'}"


class Scorer(NamedTuple):
    """Scores many labelings of the same prepared rows in the same way."""

    rows: LocalRows | SparseRows
    truth: ArrayLike | None
    others: Others
    average: Average
    scored: Indices | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        metric = "cosine" if self.rows.cosine else "euclidean"
        rows = self.rows
        matrix = rows.matrix.csr() if isinstance(rows, SparseRows) else as_matrix(rows.matrix)
        return _scorer_of, (matrix, metric, *self[1:])

    def __call__(self, labels: Labels, inertia: float) -> tuple[float, float, float]:
        silhouette = math.nan
        if 1 < np.count_nonzero(np.bincount(labels)) < len(labels):
            scores = score_rows(self.rows, labels, self.others, self.scored, False)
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
        kept = by_score[1, np.arange(len(ks)), by_score[0].argmin(axis=1)] if fits else None
        return Sweep(ks, inertia, silhouette, None if self.truth is None else agreement, fits, kept)


def _scorer_of(matrix: Matrix, metric: Metric, *fields: Any) -> Scorer:
    """Pickles name this function. Prepared rows cannot be stored, so it prepares them again."""
    return Scorer(prepare(matrix, metric), *fields)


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
    scale: bool = False,
    sample_weight: ArrayLike | None = None,
    sample_size: int | None = None,
    others: Others = "nearest",
    average: Average = "arithmetic",
    n_threads: int | None = None,
    progress: bool = False,
    **options: Any,
) -> Sweep:
    """Fits and scores each k with each seed. Small fits run side by side.

    Parameters
    ----------
    seeds : a count, for seeds 0, 1, ..., or the seeds themselves
    truth : array of shape (n,), optional
        True labels, for NMI.
    scale : as in `fit`; the scores are then of the standardized rows
    sample_size, others : as in `metrics.silhouette`, which ignores weights
    average : as in `metrics.nmi`
    **options : `init`, `n_init`, `max_iter`, `tol`, `empty` and `sizes`, as in `fit`

    Examples
    --------
    >>> sweep([0, 1, 10, 11, 20, 21], range(2, 6)).best_k
    3
    """
    if "seed" in options:
        raise TypeError("sweep takes seeds, a count or a list, and no single seed")
    values, scaling = standardized(X, scale, sample_weight)
    rows, columns = (
        prepare(values, metric, sample_weight, n_threads),
        Columns(column_names(X), scaling),
    )
    options["init"] = columns.start(options.get("init", "auto"))
    if unknown := options.keys() - Settings._fields:
        raise TypeError(f"sweep has no option {min(unknown)!r}")
    ks, settings = as_ks(ks, rows.n), Settings(**options).checked()
    seeds = list(seeds if isinstance(seeds, Iterable) else range(as_count(seeds, "seeds")))
    if not seeds:
        raise ValueError("seeds must list at least one seed")
    codes = None if truth is None else encode(truth, "truth", rows.n).codes
    score = Scorer(rows, codes, others, average, choose_rows(rows.n, sample_size, 0))
    warn_of_blanks(rows.blank_count)
    fits: dict[int, Clustering] = {}
    scores: dict[int, list[tuple[float, float, float]]] = {k: [] for k in ks}
    tasks = [(k, as_seeds(seed, settings.n_init)) for k in ks for seed in seeds]
    batch = 16 * rows.threads  # their labels are all in memory
    with progress_bar(progress, "sweep", len(tasks)) as advance:
        for first in range(0, len(tasks), batch):
            some = tasks[first : first + batch]
            for (k, starts), found in zip(some, fit_together(rows, some, settings), strict=True):
                result = found or fit_prepared(rows, k, settings, starts)
                scores[k].append(score(result.labels, result.inertia))
                if k not in fits or result.inertia < fits[k].inertia:
                    fits[k] = columns.attach(result)
                advance(1)
    return score.summarize(ks, list(scores.values()), fits)
