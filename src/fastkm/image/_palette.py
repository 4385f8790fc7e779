"""Chooses a palette by k-means on the weighted histogram of a picture's colours."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from .._base.inputs import as_seeds
from .._base.machine import memory_budget
from .._base.types import Floats, Matrix
from .._shards.local import LocalRows
from .._shards.protocol import Run
from .._solvers.lloyd import lloyd, small_gain
from .._starts.simple import plusplus
from ._color import Pixels, Space, pixels_of, to_pixels, to_points

_STRIP_PIXELS = 1 << 20
_HISTOGRAM_PIXELS = 1 << 20  # a larger picture is sampled evenly


class Palette(NamedTuple):
    entries: Pixels
    flat: Pixels  # colours that most of an entry's pixels have
    mean_error: float  # squared, for a pixel


def in_order(entries: Pixels) -> Pixels:
    """Without repeats; clear ones first, as PNG lists alpha up to the last, then dark to light."""
    distinct = np.unique(entries, axis=0)
    return distinct[np.lexsort((distinct[:, :3].sum(axis=1), *distinct[:, 3:].T))]


def strips(image: Image.Image) -> Iterator[Pixels]:
    rows = max(1, _STRIP_PIXELS // image.width)
    return (pixels_of(image, top, top + rows) for top in range(0, image.height, rows))


def _as_pixels(keys: NDArray[np.uint32]) -> Pixels:
    return keys.view(np.uint8).reshape(-1, 4)


def _histogram(image: Image.Image, rng: np.random.Generator) -> tuple[Pixels, Floats]:
    """The distinct colours and their counts. All pixels of alpha 0 are one colour, the first."""
    stride, parts = -(-image.width * image.height // _HISTOGRAM_PIXELS), []
    for strip in strips(image):
        keys = strip.view("<u4")[:, 0]
        if image.mode == "RGBA":
            keys = np.where(strip[:, 3] > 0, keys, 0)
        if stride > 1:
            starts = np.arange(0, len(keys), stride)
            drawn = keys.take(starts + rng.integers(stride, size=len(starts)), mode="clip")
            # However rare, transparent and opaque pixels must be seen.
            keys = np.append(drawn, [keys.min(), keys.max()]) if image.mode == "RGBA" else drawn
        parts.append(keys)
    keys, counts = np.unique(np.concatenate(parts, dtype="<u4"), return_counts=True)
    return _as_pixels(keys)[:, : len(image.mode)], counts.astype(np.float64)


def own_colors(image: Image.Image, k: int) -> Pixels | None:
    """The picture's own colours, if it shows at most k."""
    if image.mode == "RGB":
        counted = image.getcolors(k)
        return None if counted is None else np.array(sorted(c for _, c in counted), np.uint8)
    keys = np.empty(0, "<u4")
    for strip in strips(image):
        keys = np.union1d(keys, np.where(strip[:, 3] > 0, strip.view("<u4")[:, 0], 0))
        if len(keys) > k:
            return None
    return _as_pixels(keys.astype("<u4"))


def _rows(points: Matrix, weights: NDArray[Any], threads: int) -> LocalRows:
    budget = memory_budget(None, *points.shape)
    return LocalRows(points, weights.astype(np.float64), False, threads, budget)


def _coarse(rows: LocalRows, colors: Pixels, k: int) -> LocalRows:
    """The means of a grid of colour cells, as coarse as leaves each centre a good many."""
    for shift in (3, 2, 1):
        bits = 8 - shift
        keys = sum(
            (colors[:, i] >> shift).astype(np.int32) << bits * i for i in range(colors.shape[1])
        )
        ordered = np.sort(keys)
        cells = ordered[np.append(True, ordered[1:] != ordered[:-1])]
        if len(cells) >= 12 * k:
            # Only the pages that hold a cell are touched. With alpha there would be too many.
            if colors.shape[1] == 3:
                numbers = np.empty(cells[-1] + 1, np.int32)
                numbers[cells] = np.arange(len(cells))
                labels = numbers[keys]
            else:
                labels = np.searchsorted(cells, keys).astype(np.int32)
            weights = np.bincount(labels, rows.weights)
            return _rows(rows.means_of(labels, len(cells)), weights, rows.threads)
    return rows


def _cluster(rows: LocalRows, colors: Pixels, k: int, rng: np.random.Generator) -> Run:
    coarse, (first, second) = _coarse(rows, colors, k), as_seeds(rng, 2)
    if k > 128:  # local optima differ little here, and seeding alone would take longer than this
        centers = coarse.auto_start(k, coarse.n, first)[0]
    else:
        centers = coarse.prepared.breathe(plusplus(coarse, k, first), 5, second, rows.threads)
    return lloyd(rows, centers, 24, small_gain(3e-4)).run


def choose_palette(
    image: Image.Image, k: int, space: Space, rng: np.random.Generator, threads: int
) -> Palette:
    """At most k colours. Where k allows, alpha 0 has one of its own, and alpha 255 is kept."""
    colors, counts = _histogram(image, rng)
    has_alpha = colors.shape[1] == 4
    reserved = int(has_alpha and colors[0, 3] == 0 and k > 1)
    if len(colors) <= k:
        return Palette(in_order(colors), colors, 0)
    transparent, colors, counts = colors[:reserved], colors[reserved:], counts[reserved:]
    points = np.ascontiguousarray(to_points(colors, space))
    if has_alpha and k > 1:
        points[colors[:, 3] == 255, 3] *= 2  # so that opaque colours cluster among themselves
    rows = _rows(points, counts, threads)
    run = _cluster(rows, colors, k - reserved, rng)
    centers, labels = run.centers.copy(), run.labels()
    if has_alpha and k > 1:
        for label in np.unique(labels[colors[:, 3] == 255]):
            members = (labels == label) & (colors[:, 3] == 255)
            centers[label] = [*np.average(points[members, :3], 0, counts[members]), 255]
    entries = in_order(np.concatenate([transparent, to_pixels(centers, space)]))
    is_flat = 2 * counts > np.bincount(labels, counts)[labels]
    return Palette(
        entries, np.concatenate([transparent, colors[is_flat]]), run.inertia() / counts.sum()
    )
