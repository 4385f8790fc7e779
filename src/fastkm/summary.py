"""What a clustering comes to: its scores, and what sets each cluster apart."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from . import metrics
from ._base.elements import to_numpy
from ._base.extras import needs
from ._base.frames import column_names
from ._base.sparse import SparseView, dense, is_sparse
from ._base.text import format_table, listing
from ._base.types import Floats, Matrix
from ._clustering import Clustering, as_fitted_rows
from ._scaling import Moments, moments
from ._shards.local import prepare
from .io import Dataset
from .io._sparse import sparse_table
from .io._table import table_of_array
from .metrics._agreement import Average
from .metrics._silhouette import Others

if TYPE_CHECKING:
    import pandas as pd

_EXACT_PRODUCTS = 4e11  # about three seconds of the exact silhouette, on two cores
_SAMPLED_PRODUCTS = 1e11
_SHOWN_COLUMNS, _TRAITS = 12, 3
_LEAST_SHIFT = 0.2  # in deviations; Cohen's "small" effect
_FEW = 0.01  # of the rows
_LEGEND = (
    "WC-SSD is the sum of squared distances from rows to their centres: lower is tighter.\n"
    "SC is the mean silhouette: near 1 clusters are well apart, and near 0 they overlap."
)


def affordable_sample(X: Any) -> int | None:
    """How many rows' silhouettes to take, or None if all of them take only a few seconds."""
    n, d = X.shape
    pair = 256 + 8 * X.nnz // n if is_sparse(X) else (d + 32) * (2 if X.dtype == np.float64 else 1)
    if n * n * pair / 2 <= _EXACT_PRODUCTS:
        return None
    return int(np.clip(round(_SAMPLED_PRODUCTS / (n * pair), -2), 200, 10_000))


def dominant_column(X: Any) -> int | None:
    """A column whose variance is so far above all the others' that it alone decides."""
    deviations = moments(X[:: 1 + X.size // 2**21]).deviations
    top = int(deviations.argmax())
    return top if deviations[top] > 5 * math.hypot(*np.delete(deviations, top)) > 0 else None


def _extreme_columns(X: Matrix, overall: Moments, is_scaled: bool) -> list[int]:
    """Columns that count in the fit, and whose deviation would halve without a few rows."""
    if is_sparse(X):  # that is how any rare column looks
        return []
    few, deviations = max(1, int(_FEW * len(X))), overall.deviations
    counts = is_scaled | (deviations >= deviations.mean())
    may_halve = overall.reaches * math.sqrt(few / len(X)) > deviations / 2
    extreme = []
    for column in np.flatnonzero(counts & may_halve) if len(X) >= 10 else ():
        shifts = (X[:, column] - overall.means[column]) / deviations[column]
        if 0 < shifts[np.argpartition(np.abs(shifts), -few)[:-few]].std() < 1 / 2:
            extreme.append(int(column))
    return extreme


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """Prints as a report. Scores that are not defined are NaN."""

    dataset: Dataset
    result: Clustering
    means: Floats  # of each cluster's rows, in the file's units
    overall: Moments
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

    @property
    def notes(self) -> list[str]:
        """What makes the clustering less useful than it looks."""
        columns = _extreme_columns(self.dataset.X, self.overall, bool(self.result.scaling))
        names = listing([self.dataset.columns[column] for column in columns])
        advice = "clusters go to those, and the other rows look alike. Take logs, or leave them out"
        return [f"a few extreme rows set the scale of {names}: {advice}"] * bool(columns)

    def _traits(self, cluster: int) -> list[int]:
        """The columns in which its mean is most deviations from the overall mean."""
        means, deviations, _ = self.overall
        if self.result.scaling:  # which knows mere rounding from variation
            deviations = np.maximum(deviations, self.result.scaling.deviations)
        shifts = np.abs(self.means[cluster] - means) / np.where(deviations, deviations, np.inf)
        order = np.argsort(-shifts, kind="stable")[:_TRAITS]
        return [int(column) for column in order if shifts[column] >= _LEAST_SHIFT]

    def _describe(self, cluster: int) -> str:
        def trait(column: int) -> str:
            own, overall = self.means[cluster, column], self.overall.means[column]
            digits = next((n for n in range(3, 17) if f"{own:.{n}g}" != f"{overall:.{n}g}"), 17)
            if (larger := max(abs(own), abs(overall))) < 1e12:  # no exponent for a mere price
                digits = max(digits, len(f"{larger:.0f}") - 1)
            shown = [f"{value:,.{digits + 1}g}" for value in (own, overall)]
            name = self.dataset.columns[column]
            return f"{'high' if own > overall else 'low'} {name} ({shown[0]} vs {shown[1]})"

        plain = "no rows" if np.isnan(self.means[cluster, 0]) else "near the overall mean"
        return ", ".join(map(trait, self._traits(cluster))) or plain

    def as_dict(self) -> dict[str, Any]:
        result, columns = self.result, self.dataset.columns
        return {
            "n_rows": len(self.result.labels),
            "columns": columns,
            "k": len(result.centers),
            "n_iter": result.n_iter,
            "converged": result.converged,
            "inertia": result.inertia,
            "centers": result.original_centers.tolist(),
            "means": self.means.tolist(),
            "overall_means": self.overall.means.tolist(),
            "distinctive": [[columns[i] for i in self._traits(j)] for j in range(len(self.means))],
            "sizes": result.sizes.tolist(),
            "silhouette": self.silhouette,
            "silhouette_rows": self.silhouette_rows,
            "nmi": self.nmi,
            "purity": self.purity,
        } | ({"breaks": result.breaks.tolist()} if len(columns) == 1 else {})

    def to_frame(self) -> pd.DataFrame:
        """A row for each cluster: its size, its means, what sets it apart, and any majority."""
        with needs("tables"):
            import pandas as pd

        clusters = pd.RangeIndex(len(self.means), name="cluster")
        frame = pd.DataFrame(self.means, clusters, self.dataset.columns)
        frame.insert(0, "size", self.result.sizes, allow_duplicates=True)
        more = pd.DataFrame({"distinctive": list(map(self._describe, clusters))}, clusters)
        if self.majorities:
            majorities = pd.DataFrame.from_dict(self.majorities, "index")
            more[["majority", "purity"]] = majorities
        return pd.concat([frame, more], axis=1)

    def _table(self) -> str:
        columns = self.dataset.columns * (len(self.dataset.columns) <= _SHOWN_COLUMNS)
        header = ["cluster", "size", *columns] + ["majority", "purity"] * bool(self.majorities)

        def row(name: str, size: int, means: Floats, label: object, purity: float) -> list[str]:
            cells = [name, f"{size:,}", *(f"{mean:.6g}" for mean in means[: len(columns)])]
            return [*cells, str(label), f"{purity:.3f}"][: len(header)]

        rows = [
            row(str(j), size, self.means[j], *self.majorities.get(j, ("", math.nan)))
            for j, size in enumerate(self.result.sizes)
        ]
        everything = row("all", len(self.result.labels), self.overall.means, "", self.purity)
        return format_table(header, [*rows, everything])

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
        if len(breaks := getattr(result, "breaks", ())):
            lines += ["Breaks: " + ", ".join(f"{value:.10g}" for value in breaks)]
        cosine = "1 - cosine" if result.metric == "cosine" else "squared distances"
        lines += ["", _LEGEND.replace("squared distances", cosine), "", self._table()]
        lines += ["", "What sets each cluster apart (its mean vs the overall mean):"]
        lines += [f"{j}: {self._describe(j)}" for j in range(len(self.means))]
        return "\n".join(lines + [f"\nNote: {note}." for note in self.notes])


def summarize(
    dataset: Dataset | ArrayLike,
    result: Clustering,
    *,
    truth: ArrayLike | None = None,
    others: Others = "nearest",
    average: Average = "arithmetic",
    sample_size: int | None = None,
    progress: bool = False,
) -> Summary:
    """Scores and explains a fit of a `Dataset`, table or array. A slow silhouette is sampled."""
    given = dataset.X if isinstance(dataset, Dataset) else dataset
    view, result = as_fitted_rows(given, result)
    X: Any = view.csr() if isinstance(view, SparseView) else view
    if not isinstance(dataset, Dataset):
        names = result.columns or column_names(dataset) or ()
        table = sparse_table(X, names) if is_sparse(X) else table_of_array(X, names)
        dataset = Dataset(X, table.names, np.ones(len(view), bool), None, None, [], table)
    labels, truth = to_numpy(result.labels), dataset.truth if truth is None else truth
    silhouettes = np.full(len(view), np.nan)
    if 1 < np.count_nonzero(result.sizes) < len(view):
        rows = result.scaling.apply(X) if result.scaling else X
        silhouettes = metrics.silhouette_samples(
            rows,
            labels,
            metric=result.metric,
            others=others,
            sample_size=affordable_sample(rows) if sample_size is None else sample_size,
            progress=progress,
        )
    prepared = prepare(X, "euclidean", dataset.weights, memory_limit=0)
    means = dense(prepared.means_of(labels, len(result.sizes)))
    means[np.bincount(labels, dataset.weights, len(means)) == 0] = np.nan
    found = dataset, result, means, moments(X, dataset.weights), silhouettes
    if truth is None:
        return Summary(*found, math.nan, math.nan, {})
    agreement = metrics.nmi(truth, labels, average=average), metrics.purity(truth, labels)
    return Summary(*found, *agreement, metrics.majority_labels(truth, labels))
