"""What a clustering of a data file comes to: its scores, and a line for each cluster."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import metrics
from ._clustering import Clustering
from ._fit import prepare
from ._text import format_table
from ._types import Floats, Matrix
from .io import Dataset
from .metrics._agreement import Average
from .metrics._silhouette import Others

_EXACT_PRODUCTS = 4e11  # about three seconds of the exact silhouette, on two cores
_SAMPLED_PRODUCTS = 1e11
_SHOWN_COLUMNS = 12


def affordable_sample(X: Matrix) -> int | None:
    """How many rows' silhouettes to take, or None if all of them take only a few seconds."""
    n, d = X.shape
    pair = (d + 32) * (2 if X.dtype == np.float64 else 1)
    if n * n * pair / 2 <= _EXACT_PRODUCTS:
        return None
    return int(np.clip(round(_SAMPLED_PRODUCTS / (n * pair), -2), 200, 10_000))


def dominant_column(X: Matrix) -> int | None:
    """A column whose variance is so far above all the others' that it alone decides."""
    variances = X[:: 1 + X.size // 2**21].var(axis=0, dtype=np.float64)
    top = int(variances.argmax())
    rest = np.delete(variances, top).sum()
    return top if variances[top] > 25 * rest > 0 else None


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """Prints as a report. Scores that are not defined are NaN."""

    dataset: Dataset
    result: Clustering
    means: Floats  # of each cluster's rows, in the file's units
    silhouettes: Floats  # for each row; NaN where not scored
    nmi: float
    purity: float
    majorities: dict[int, metrics.Majority]

    @property
    def silhouette(self) -> float:
        scored = self.silhouettes[~np.isnan(self.silhouettes)]
        return float(scored.mean()) if len(scored) else math.nan

    @property
    def silhouette_rows(self) -> int:
        return int(np.count_nonzero(~np.isnan(self.silhouettes)))

    def as_dict(self) -> dict[str, Any]:
        result = self.result
        return {
            "n_rows": len(self.dataset.X),
            "columns": self.dataset.columns,
            "k": len(result.centers),
            "n_iter": result.n_iter,
            "converged": result.converged,
            "inertia": result.inertia,
            "centers": result.original_centers.tolist(),
            "means": self.means.tolist(),
            "sizes": result.sizes.tolist(),
            "silhouette": self.silhouette,
            "silhouette_rows": self.silhouette_rows,
            "nmi": self.nmi,
            "purity": self.purity,
        }

    def _clusters(self) -> str:
        columns = self.dataset.columns
        # Of many columns, those in which the clusters differ most.
        spread = np.nanvar(self.result.centers, axis=0)
        shown = np.sort(
            np.argsort(-spread, kind="stable")[: 5 if len(columns) > _SHOWN_COLUMNS else None]
        )
        header = ["cluster", "size", *(columns[i] for i in shown)]
        rows = [
            [str(j), f"{size:,}", *(f"{mean:.6g}" for mean in self.means[j, shown])]
            for j, size in enumerate(self.result.sizes)
        ]
        if self.majorities:
            header += ["majority", "purity"]
            for j, row in enumerate(rows):
                label, purity = self.majorities.get(j, ("", math.nan))
                row += [str(label), f"{purity:.3f}"]
        cut = f"\nMeans are shown for the {len(shown)} columns that differ most; --json has all."
        return format_table(header, rows) + cut * (len(shown) < len(columns))

    def __repr__(self) -> str:
        result, sampled = self.result, 0 < self.silhouette_rows < len(self.silhouettes)
        lines = [
            repr(self.dataset),
            f"Steps: {result.n_iter}" + " (not converged)" * (not result.converged),
            f"WC-SSD: {result.inertia:.10g}" + " (of standardized columns)" * bool(result.scaling),
            f"SC: {self.silhouette:.6f}"
            + f" (from a sample of {self.silhouette_rows:,} rows)" * sampled,
        ]
        if self.majorities:
            lines += [f"NMI: {self.nmi:.6f}", f"Purity: {self.purity:.6f}"]
        return "\n".join([*lines, "", self._clusters()])


def summarize(
    dataset: Dataset,
    result: Clustering,
    *,
    others: Others = "nearest",
    average: Average = "arithmetic",
    sample_size: int | None = None,
    progress: bool = False,
) -> Summary:
    """Scores a clustering of `dataset.X`. By default a slow silhouette is sampled."""
    X, labels, truth = dataset.X, result.labels, dataset.truth
    silhouettes = np.full(len(X), np.nan)
    if 1 < np.count_nonzero(result.sizes) < len(X):
        rows = result.scaling.apply(X) if result.scaling else X
        silhouettes = metrics.silhouette_samples(
            rows,
            labels,
            metric=result.metric,
            others=others,
            sample_size=affordable_sample(rows) if sample_size is None else sample_size,
            progress=progress,
        )
    means = prepare(X, "euclidean", dataset.weights, memory_limit=0).means_of(
        labels, len(result.sizes)
    )
    means[np.bincount(labels, dataset.weights, len(means)) == 0] = np.nan
    if truth is None:
        return Summary(dataset, result, means, silhouettes, math.nan, math.nan, {})
    agreement = metrics.nmi(truth, labels, average=average), metrics.purity(truth, labels)
    return Summary(
        dataset, result, means, silhouettes, *agreement, metrics.majority_labels(truth, labels)
    )
