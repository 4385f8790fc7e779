"""What the pictures share: colours, axes and saving."""

from __future__ import annotations

import math
import os
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .._base.atomic import replacing
from .._base.types import Floats

if TYPE_CHECKING:
    import folium


def cluster_colors(k: int) -> Floats:
    """RGBA for each cluster. Past twenty, neighbours in number still differ in hue."""
    if k <= 20:
        return np.asarray(colormaps["tab20"](np.r_[0:20:2, 1:20:2][:k]))
    return np.asarray(colormaps["turbo"](0.05 + 0.9 * (np.arange(k) * 0.618034 % 1)))


def panels(
    count: int, size: tuple[float, float], columns: int = 4, shared: bool = False
) -> tuple[Figure, list[Axes]]:
    columns = min(count, columns)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(size[0] * columns, size[1] * rows), dpi=150, layout="constrained")
    grid = list(figure.subplots(rows, columns, sharex=shared, sharey=shared, squeeze=False).flat)
    for axes in grid:
        axes.spines[["top", "right"]].set_visible(False)
    for unused in grid[count:]:
        unused.remove()
    return figure, grid[:count]


def save(picture: Figure | folium.Map, path: str | os.PathLike[str]) -> None:
    """Writes a figure in the format of the suffix, or a map as HTML, atomically."""
    with replacing(path) as file:
        if isinstance(picture, Figure):
            picture.savefig(file, format=Path(path).suffix[1:].lower() or "png")
        else:
            picture.save(file, close_file=False)
