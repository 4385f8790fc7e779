"""Rows as points in a plane: the final clusters, or each step on the way."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from .._base.atomic import replacing
from .._base.elements import as_numbers
from .._base.frames import column_names
from .._base.inputs import as_matrix, is_cosine
from .._base.types import Floats, Indices, Labels, Metric
from .._clustering import Clustering, as_fitted
from .._scaling import Scaling
from .._solvers.lloyd import Step
from ..io._columns import find_column
from ..metrics import majority_labels
from ._style import cluster_colors, panels

MAX_POINTS = 20_000
_NUMBERED_CLUSTERS = 40


class _Plane(NamedTuple):
    rows: Indices  # those that are drawn
    points: Floats
    project: Callable[[Floats], Floats]
    titles: list[str]


def _leading_axes(centred: Floats) -> Floats:
    """Two principal axes, by subspace iteration: a full SVD of wide rows would take seconds."""
    basis = np.random.default_rng(0).normal(size=(centred.shape[1], min(10, centred.shape[1])))
    for _ in range(8):
        basis = np.linalg.qr(centred.T @ (centred @ basis))[0]
    reduced = centred @ basis
    return np.asarray(basis @ np.linalg.eigh(reduced.T @ reduced)[1][:, :-3:-1])


def _plane(
    X: ArrayLike,
    columns: Sequence[int | str] | None,
    names: Sequence[str] | None,
    scaling: Scaling | None,
    metric: Metric,
) -> _Plane:
    """`project` takes centres as the fit has them. Under cosine, rows are drawn as directions."""
    matrix, cosine = as_matrix(X), is_cosine(metric)
    n, d = matrix.shape
    names = names or column_names(X) or [f"column {i + 1}" for i in range(d)]
    rows = np.random.default_rng(0).choice(n, min(n, MAX_POINTS), replace=False)
    sample = as_numbers(matrix[rows]).astype(np.float64)
    sample = scaling.apply(sample) if scaling else sample
    if cosine:
        sample /= np.hypot.reduce(sample, axis=1, keepdims=True, initial=0)
    if columns is not None and len(columns) != 2:
        raise ValueError(f"a scatter needs two columns, not {len(columns)}")
    if columns is not None or d <= 2:
        pair = [find_column(names, c) if isinstance(c, str) else c for c in columns or (0, d - 1)]
        undo = scaling.undo if scaling and not cosine else np.asarray
        titles = [names[i] + " (of the direction)" * cosine for i in pair]
        return _Plane(rows, undo(sample)[:, pair], lambda centers: undo(centers)[:, pair], titles)
    mean = sample.mean(axis=0)
    sample -= mean
    axes = _leading_axes(sample)
    points = sample @ axes
    shares = points.var(axis=0) / (sample.var(axis=0).sum() or 1)
    titles = [
        f"principal component {i} ({share:.0%} of variance)" for i, share in enumerate(shares, 1)
    ]
    return _Plane(rows, points, lambda centers: (centers - mean) @ axes, titles)


def _draw(
    axes: Axes,
    plane: _Plane,
    labels: Labels,
    centers: Floats,
    wrong: NDArray[np.bool_] | None = None,
) -> None:
    colors = cluster_colors(len(centers))
    size = float(np.clip(60_000 / len(plane.rows), 2, 22)) * axes.get_position().width
    shades = colors[labels[plane.rows]]
    x, y = plane.points.T
    axes.scatter(x, y, s=size, c=shades, linewidths=0, alpha=0.7, rasterized=True)
    if wrong is not None:
        label = f"disagrees with its cluster's majority ({wrong.mean():.1%})"
        style: dict[str, Any] = {
            "marker": "x",
            "linewidths": 0.08 * size**0.5 + 0.15,
            "label": label,
        }
        x, y = plane.points[wrong[plane.rows]].T
        axes.scatter(x, y, s=size, c="0.15", rasterized=True, **style)
    spots = plane.project(centers)
    axes.scatter(spots[:, 0], spots[:, 1], s=14, c="white", edgecolors="black", zorder=3)
    badge = {"boxstyle": "circle,pad=0.25", "facecolor": "white"}
    for number, (x, y) in enumerate(spots if len(spots) <= _NUMBERED_CLUSTERS else []):
        axes.text(x, y, str(number), fontsize=7, ha="center", va="center", bbox=badge, zorder=4)


def _name_axes(axes: Axes, plane: _Plane) -> None:
    axes.set_xlabel(plane.titles[0], parse_math=False)
    axes.set_ylabel(plane.titles[1], parse_math=False)


def scatter(
    X: ArrayLike,
    result: Clustering,
    *,
    columns: Sequence[int | str] | None = None,
    names: Sequence[str] | None = None,
    truth: ArrayLike | None = None,
) -> Figure:
    """Rows by cluster, with numbered centres, on two `columns` or else principal components.

    At most 20,000 rows are drawn. Given `truth`, rows unlike their cluster's majority are crossed.
    """
    matrix, result = as_fitted(X, result)
    names = names or result.columns or column_names(X)
    plane, wrong = _plane(matrix, columns, names, result.scaling, result.metric), None
    if truth is not None:
        majorities = majority_labels(truth, result.labels)
        expected = [
            majorities[j].label if j in majorities else None for j in range(len(result.sizes))
        ]
        wrong = np.array(expected, object)[result.labels] != np.asarray(truth, object)
    figure, (axes,) = panels(1, (7, 6))
    _draw(axes, plane, result.labels, result.centers, wrong)
    _name_axes(axes, plane)
    drawn = f", {len(plane.rows):,} drawn" * (len(plane.rows) < len(result.labels))
    axes.set_title(f"{len(result.centers)} clusters of {len(result.labels):,} rows{drawn}")
    if wrong is not None:
        legend = figure.legend(loc="outside lower center", frameon=False)
        legend.legend_handles[0].set(sizes=[30], linewidth=1)  # type: ignore[union-attr]
    return figure


def _draw_step(axes: Axes, plane: _Plane, step: Step) -> None:
    _draw(axes, plane, step.labels, step.previous_centers)
    if step.centers.shape == step.previous_centers.shape:
        for start, end in zip(
            *map(plane.project, (step.previous_centers, step.centers)), strict=True
        ):
            axes.plot(*zip(start, end, strict=True), color="black", linewidth=1.2)
    axes.set_title(f"step {step.index + 1}: {step.n_changed:,} changed", fontsize=10)


def _spaced(history: Sequence[Step], most: int) -> list[Step]:
    """The first and last steps, and more of the early ones, in which most happens."""
    if not history:
        raise ValueError("there are no steps to draw")
    if len(history) <= most:
        return list(history)
    extra = np.geomspace(1, len(history) - most + 1, most).round().astype(int) - 1
    return [history[i] for i in np.arange(most) + extra]


def steps(
    X: ArrayLike,
    history: Sequence[Step],
    *,
    columns: Sequence[int | str] | None = None,
    names: Sequence[str] | None = None,
    scaling: Scaling | None = None,
    metric: Metric = "euclidean",
) -> Figure:
    """Up to twelve steps as frames. Collect them with `fit(..., callback=history.append)`."""
    plane, chosen = _plane(X, columns, names, scaling, metric), _spaced(history, 12)
    figure, frames = panels(len(chosen), (3.2, 3.1), shared=True)
    for axes, step in zip(frames, chosen, strict=True):
        _draw_step(axes, plane, step)
    figure.supxlabel(plane.titles[0], parse_math=False)
    figure.supylabel(plane.titles[1], parse_math=False)
    return figure


def save_steps_gif(
    X: ArrayLike,
    history: Sequence[Step],
    path: str | os.PathLike[str],
    *,
    columns: Sequence[int | str] | None = None,
    names: Sequence[str] | None = None,
    scaling: Scaling | None = None,
    metric: Metric = "euclidean",
) -> None:
    """Up to forty steps as an animation."""
    plane, frames = _plane(X, columns, names, scaling, metric), []
    figure, (axes,) = panels(1, (5, 4.5))
    canvas = FigureCanvasAgg(figure)
    limits: dict[str, Any] = {}
    for step in _spaced(history, 40):
        axes.clear()
        _draw_step(axes, plane, step)
        _name_axes(axes, plane)
        limits = limits or {"xlim": axes.get_xlim(), "ylim": axes.get_ylim()}
        axes.set(**limits)
        canvas.draw()
        frames.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))
    durations = [500] * (len(frames) - 1) + [2000]
    with replacing(path) as file:
        frames[0].save(
            file, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0
        )
