"""Centres and rows as small pictures."""

from __future__ import annotations

import math

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from .._base.types import Floats
from .._clustering import Clustering, as_fitted
from ._style import panels

_CLUSTERS_ACROSS, _MAX_CLUSTERS = 20, 200


def center_images(
    X: ArrayLike,
    result: Clustering,
    *,
    first: Floats | None = None,
    samples: int = 4,
    shape: tuple[int, int] | None = None,
) -> Figure:
    """A column for each cluster: its `first` centre if given, its final one, and some of its rows.

    Each row of X is a grey picture of `shape`, which is square by default (28 × 28 for MNIST).
    """
    matrix, result = as_fitted(X, result)
    k = len(result.centers)
    height, width = shape or (math.isqrt(matrix.shape[1]),) * 2
    if height * width != matrix.shape[1]:
        raise ValueError(f"rows of {matrix.shape[1]} values are not {height} × {width} pictures")
    if k > _MAX_CLUSTERS:
        raise ValueError(f"at most {_MAX_CLUSTERS} centres can be drawn as pictures, not {k}")
    bands = {"final centre": result.original_centers}
    if first is not None and len(first) == k:
        bands = {"first centre": result.scaling.undo(first) if result.scaling else first, **bands}
    rng, depth = np.random.default_rng(0), len(bands) + samples
    starts, across = range(0, k, _CLUSTERS_ACROSS), min(k, _CLUSTERS_ACROSS)
    figure, grid = panels(
        len(starts), (1.2 + 0.62 * across, 0.7 + 0.62 * depth * height / width), 1
    )
    for axes, start in zip(grid, starts, strict=True):
        clusters = range(start, min(k, start + across))
        sheet = np.full((depth, height + 2, across, width + 2), np.nan)
        for j in clusters:
            members = rng.permutation(np.flatnonzero(result.labels == j))[:samples]
            for level, values in enumerate(
                [*(band[j] for band in bands.values()), *matrix[members]]
            ):
                tile = values.reshape(height, width).astype(np.float64)
                sheet[level, 1:-1, j - start, 1:-1] = (tile - tile.min()) / (np.ptp(tile) or 1)
        mosaic = sheet.reshape(depth * (height + 2), -1)
        axes.imshow(
            mosaic,
            "gray",
            extent=(start - 0.5, start + across - 0.5, depth - 0.5, -0.5),
            aspect=height / width,
            interpolation="nearest",
        )
        axes.set_xticks(clusters, [f"{j}\n{result.sizes[j]:,}" for j in clusters], fontsize=8)
        axes.set_yticks(range(depth), [*bands, *["a row"] * samples], fontsize=8)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    grid[-1].set_xlabel("cluster and its size", fontsize=9)
    return figure
