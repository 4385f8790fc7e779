"""Chooses a palette by k-means on the weighted histogram of a picture's colours."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from .._breath import breathe
from .._fit import prepare
from .._lloyd import lloyd, small_gain
from .._shard import LocalShard
from .._starts import plusplus
from .._types import Floats
from ._color import Pixels, Space, to_pixels, to_points

_STRIP_PIXELS = 1 << 20
_HISTOGRAM_PIXELS = 1 << 20  # a larger picture is sampled evenly


def strips(image: Image.Image) -> Iterator[Pixels]:
    """The pixels in order, a few rows at a time, four bytes to each."""
    rows, layout = max(1, _STRIP_PIXELS // image.width), "RGBX" if image.mode == "RGB" else "RGBA"
    for top in range(0, image.height, rows):
        box = 0, top, image.width, min(top + rows, image.height)
        strip = image if rows >= image.height else image.crop(box)
        yield np.frombuffer(strip.tobytes("raw", layout), np.uint8).reshape(-1, 4)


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


def _coarse(rows: LocalShard, colors: Pixels, k: int) -> LocalShard:
    """The means of a grid of colour cells, as coarse as leaves each centre a good many."""
    for shift in (3, 2, 1):
        bits = 8 - shift
        keys = sum(
            (colors[:, i] >> shift).astype(np.int32) << bits * i for i in range(colors.shape[1])
        )
        ordered = np.sort(keys)
        cells = ordered[np.append(True, ordered[1:] != ordered[:-1])]
        if len(cells) >= 12 * k:
            labels = np.searchsorted(cells, keys).astype(np.int32)
            weights = np.bincount(labels, rows.weights)
            return prepare(rows.means_of(labels, len(cells)), "euclidean", weights, rows.threads)
    return rows


def _cluster(rows: LocalShard, colors: Pixels, k: int, rng: np.random.Generator) -> Floats:
    coarse = _coarse(rows, colors, k)
    centers = breathe(coarse, plusplus(coarse, k, rng), 5 if k <= 128 else 2, rng).centers
    return lloyd(rows, centers, 24, small_gain(3e-4)).centers


def choose_palette(
    image: Image.Image, k: int, space: Space, rng: np.random.Generator, threads: int
) -> Pixels:
    """At most k colours. Where k allows, alpha 0 has one of its own, and alpha 255 is kept."""
    colors, counts = _histogram(image, rng)
    has_alpha = colors.shape[1] == 4
    reserved = int(has_alpha and colors[0, 3] == 0 and k > 1)
    if len(colors) <= k:
        return colors
    transparent, colors, counts = colors[:reserved], colors[reserved:], counts[reserved:]
    points = np.ascontiguousarray(to_points(colors, space))
    if has_alpha and k > 1:
        points[colors[:, 3] == 255, 3] *= 2  # so that opaque colours cluster among themselves
    rows = prepare(points, "euclidean", counts, threads)
    centers = _cluster(rows, colors, k - reserved, rng)
    if has_alpha and k > 1:
        for label in np.unique(rows.labels()[colors[:, 3] == 255]):
            members = (rows.labels() == label) & (colors[:, 3] == 255)
            centers[label] = [*np.average(points[members, :3], 0, counts[members]), 255]
    return np.concatenate([transparent, np.unique(to_pixels(centers, space), axis=0)])
