"""Scores against k, each row's silhouette, and dendrograms."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from .._base.extras import needs
from .._base.types import Floats
from ..comparison import Comparison
from ..metrics._labels import encode
from ..selection import Sweep
from ._style import cluster_colors, panels

_LEAVES = 100  # a larger tree is drawn from its last merges


def curves(sweeps: Sweep | Mapping[str, Sweep]) -> Figure:
    """Inertia, silhouette and any NMI against k, with a deviation over seeds as error bars.

    A single sweep has its elbow and its best k marked.
    """
    named = {"k-means": sweeps} if isinstance(sweeps, Sweep) else sweeps
    titles = {"inertia": "inertia (WC-SSD)", "silhouette": "silhouette"}
    if all(sweep.nmi is not None for sweep in named.values()):
        titles["nmi"] = "NMI"
    figure, grid = panels(len(titles), (4, 3.6))
    for axes, (score, title) in zip(grid, titles.items(), strict=True):
        for index, (name, sweep) in enumerate(named.items()):
            style = f"-{'osD^v'[index % 5]}"
            mean, std = getattr(sweep, score)
            axes.errorbar(
                sweep.ks, mean, std, label=name, fmt=style, markersize=3.5, capsize=2, lw=1.2
            )
        axes.set(xlabel="k", ylabel=title)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid(alpha=0.25)
    if isinstance(sweeps, Sweep):
        if sweeps.fit_silhouettes is not None:
            grid[1].plot(sweeps.ks, sweeps.fit_silhouettes, "k.", zorder=3, label="best fit")
        for axes, title, k in (grid[0], "elbow", sweeps.elbow), (grid[1], "best", sweeps.best_k):
            if k is not None:
                axes.axvline(k, color="C3", linestyle="--", lw=1, label=f"{title}: k = {k}")
                marks = [line for line in axes.lines if not str(line.get_label()).startswith("_")]
                axes.legend(handles=marks, frameon=False, fontsize=9)
    if len(named) > 1:
        legend = figure.legend(
            handles=grid[0].get_legend_handles_labels()[0],
            loc="outside upper center",
            ncols=5,
            frameon=False,
        )
        for text in legend.get_texts():
            text.set_parse_math(False)
    return figure


def silhouette(scores: Floats, labels: ArrayLike) -> Figure:
    """The values of `metrics.silhouette_samples`, sorted within each cluster."""
    coded, scored = encode(labels, rows=len(scores)), ~np.isnan(scores)
    if not scored.any():
        raise ValueError("there is no silhouette to draw; it needs at least 2 clusters")
    figure, (axes,) = panels(1, (6, 6))
    top, middles, colors = 0.0, [], cluster_colors(len(coded.values))
    for code, color in enumerate(colors):
        values = np.sort(scores[scored & (coded.codes == code)])[::-1]
        drawn = np.unique(np.linspace(0, len(values) - 1, min(len(values), 400)).astype(int))
        axes.fill_betweenx(top + drawn, values[drawn], color=color, linewidth=0)
        middles.append(top + len(values) / 2)
        top += len(values) + 0.15 * scored.sum() / len(colors)
    mean, every = float(scores[scored].mean()), 1 + len(colors) // 40
    axes.axvline(mean, color="black", linestyle="--", linewidth=1)
    axes.set_yticks(middles[::every], map(str, coded.values[::every]), parse_math=False)
    axes.set(
        xlabel="silhouette", ylabel="cluster", title=f"mean silhouette {mean:.3f}", ylim=(top, 0)
    )
    return figure


def dendrograms(comparison: Comparison) -> Figure:
    """Each linkage's tree, with a line where it was cut."""
    with needs("sklearn"):
        from scipy.cluster.hierarchy import dendrogram

    figure, grid = panels(len(comparison.trees), (5.5, 3.4), 2)
    for axes, (name, tree) in zip(grid, comparison.trees.items(), strict=True):
        k = int(comparison.methods[name].labels.max()) + 1
        heights = np.r_[0, tree[:, 2], tree[-1, 2]]
        cut = heights[-k - 1 :][:2].mean()
        dendrogram(
            tree, _LEAVES, "lastp", cut, ax=axes, no_labels=True, above_threshold_color="0.4"
        )
        for lines in axes.collections:
            lines.set_linewidth(0.9)
        axes.axhline(cut, color="black", linestyle="--", linewidth=0.8)
        shown = f"the last {_LEAVES} branches" if len(tree) >= _LEAVES else "rows"
        axes.set(title=f"{name} linkage, cut at k = {k}", ylabel="distance", xlabel=shown)
    return figure
