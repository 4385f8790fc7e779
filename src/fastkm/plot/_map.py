"""Clusters of places on a web map."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any

import folium
import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex
from numpy.typing import ArrayLike

from .._base.text import in_command
from .._base.types import Floats
from ._style import cluster_colors

MAX_POINTS = 50_000
_CELLS_ACROSS, _HEAT_CLASSES = 60, 7
_LEGEND_COLUMNS = 6
_BOX = (
    "position:absolute;z-index:999;bottom:24px;max-height:45%;overflow:auto;padding:6px 10px;"
    "background:#fffffff0;border-radius:4px;font:12px sans-serif;box-shadow:0 1px 4px #0006;"
)


def _as_text(text: str) -> str:
    """Safe in HTML, and in the templates and script strings that folium passes it through."""
    return re.sub(r"[^\w .,-]", lambda match: f"&#{ord(match[0])};", text)


def _swatch(color: str) -> str:
    return f'<span style="display:inline-block;width:11px;height:11px;background:{color}"></span>'


def _add_box(world: folium.Map, side: str, rows: Sequence[Sequence[str]]) -> None:
    cell = '<td style="padding:1px 5px;text-align:right">'
    table = "".join(f"<tr>{''.join(f'{cell}{item}</td>' for item in row)}</tr>" for row in rows)
    page: Any = world.get_root()
    page.html.add_child(
        folium.Element(f'<div style="{_BOX}{side}:12px"><table>{table}</table></div>')
    )


def find_coordinates(names: Sequence[str]) -> tuple[str, str]:
    """The names that look like latitude and longitude."""
    found = [
        [name for name in names if re.search(rf"(^|[\W_])({words})($|[\W_])", name, re.IGNORECASE)]
        for words in ("lat|latitude", "lon|lng|long|longitude")
    ]
    if [len(matches) for matches in found] != [1, 1]:
        advice = "; pass --coordinates" * in_command.get()
        raise ValueError(f"a map needs one latitude and one longitude column{advice}")
    return found[0][0], found[1][0]


def _add_heat(world: folium.Map, places: Floats, values: Floats, name: str) -> None:
    """Square cells coloured by their mean, in classes of equal count. Density plays no part."""
    low, high = np.percentile(places, [1, 99], axis=0)
    squeeze = max(0.05, math.cos(math.radians(np.median(places[:, 1]))))
    side = max((high[0] - low[0]) * squeeze, high[1] - low[1], 1e-4) / _CELLS_ACROSS
    size = np.array([side / squeeze, side]) * max(1, math.sqrt(10_000 / len(places)))
    cells, which = np.unique(np.floor(places / size), axis=0, return_inverse=True)
    counts = np.bincount(which.ravel())
    means = np.bincount(which.ravel(), values) / counts
    edges = np.quantile(means, np.linspace(0, 1, _HEAT_CLASSES + 1))
    colors = [to_hex(color) for color in colormaps["YlOrRd"](np.linspace(0.05, 1, _HEAT_CLASSES))]
    square = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]])
    features = [
        {
            "type": "Feature",
            "id": index,
            "geometry": {
                "type": "Polygon",
                "coordinates": [((cell + square) * size).round(6).tolist()],
            },
            "properties": {
                "text": f"mean {_as_text(name)}: {mean:.5g} ({count} rows)",
                "color": colors[np.searchsorted(edges[1:-1], mean)],
            },
        }
        for index, (cell, mean, count) in enumerate(zip(cells, means, counts, strict=True))
    ]
    folium.GeoJson(
        {"type": "FeatureCollection", "features": features},
        lambda cell: {"fillColor": cell["properties"]["color"], "fillOpacity": 0.75, "weight": 0},
        name=f"mean {_as_text(name)}",
        tooltip=folium.GeoJsonTooltip(["text"], labels=False),
        overlay=False,
        show=False,
    ).add_to(world)
    classes = [
        [f"{edges[i]:,.5g} to {edges[i + 1]:,.5g}", _swatch(c)] for i, c in enumerate(colors)
    ]
    _add_box(world, "right", [[f"<b>mean {_as_text(name)}</b>"], *classes])


def cluster_map(
    latitude: ArrayLike,
    longitude: ArrayLike,
    labels: ArrayLike,
    means: Floats,
    names: Sequence[str],
    *,
    heat: ArrayLike | None = None,
    heat_name: str = "value",
) -> folium.Map:
    """Places by cluster, with a legend of each cluster's `means` of the columns in `names`.

    `heat` adds a layer of its mean in each cell of a grid. At most 50,000 places are drawn, and
    none without coordinates.
    """
    places, clusters = np.column_stack([longitude, latitude]).astype(np.float64), np.asarray(labels)
    known = ~np.isnan(places).any(axis=1)
    if not known.any() or (np.abs(places[known]) > (360, 90)).any():
        raise ValueError(
            "latitudes must be degrees from -90 to 90, and longitudes from -360 to 360"
        )
    world = folium.Map(tiles=None, prefer_canvas=True, zoom_snap=0.25)
    folium.TileLayer("OpenStreetMap", control=False, opacity=0.5).add_to(world)
    world.fit_bounds(np.percentile(places[known, ::-1], [0.1, 99.9], axis=0).tolist())

    drawn = np.random.default_rng(0).permutation(np.flatnonzero(known))[:MAX_POINTS]
    layer, sizes = (
        folium.FeatureGroup("clusters", overlay=False).add_to(world),
        np.bincount(clusters),
    )
    titles = [_as_text(name) for name in names[:_LEGEND_COLUMNS]]
    legend = {-1: [f"<b>{title}</b>" for title in ("cluster", "rows", *titles)]}
    colors = cluster_colors(len(means))
    for j in np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]:  # small ones on top
        color, cells = to_hex(colors[j]), [f"{mean:.6g}" for mean in means[j, :_LEGEND_COLUMNS]]
        legend[j] = [f"{_swatch(color)} {j}", f"{sizes[j]:,}", *cells]
        points = places[drawn[clusters[drawn] == j]].round(5).tolist()
        radius = 2 if len(drawn) > 3000 else 5
        folium.GeoJson(
            {"type": "MultiPoint", "coordinates": points},
            marker=folium.CircleMarker(radius=radius, weight=0, fill_color=color, fill_opacity=0.7),
            tooltip="<br>".join([f"<b>cluster {j}</b>", *map("mean {}: {}".format, titles, cells)]),
        ).add_to(layer)
    _add_box(world, "left", [legend[j] for j in sorted(legend)])

    if heat is not None:
        values = np.asarray(heat, np.float64)
        if (measured := known & np.isfinite(values)).any():
            _add_heat(world, places[measured], values[measured], heat_name)
            folium.LayerControl(collapsed=False).add_to(world)
    return world
