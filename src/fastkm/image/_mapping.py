"""Gives each pixel its entry of the palette: the nearest, or by dithering."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image

from .. import _engine
from .._base.types import Floats, Labels
from ._color import Pixels, Space, pixels_of, to_pixels, to_points
from ._depth import Levels
from ._palette import Palette, in_order

_STRIP_PIXELS = 1 << 22
_TRIAL_PIXELS = 1 << 15
_OVERSHOOT = 1.5  # one longer move does what several would


class Indexed(NamedTuple):
    indices: Pixels
    counts: Floats  # of each entry
    error: float  # squared, over all channels


def _nearest(pixels: Pixels, palette: Pixels, space: Space, threads: int) -> Labels:
    """In float64, for colours that are no whole levels. Opaque pixels take opaque entries."""

    def among(entries: Pixels, some: Pixels) -> Labels:
        points, centers = to_points(some, space), to_points(entries, space).astype(np.float64)
        return _engine.Centers(centers, False).labels(points, threads)

    if palette.shape[1] == 3:
        return among(palette, pixels[:, :3])
    labels = np.full(len(pixels), palette[:, 3].argmin(), np.int32)
    solid = np.flatnonzero(palette[:, 3] == 255)
    opaque = (pixels[:, 3] == 255) & (len(solid) > 0)
    if opaque.any():
        labels[opaque] = solid[among(palette[solid, :3], pixels[opaque, :3])]
    if (faint := (pixels[:, 3] > 0) & ~opaque).any():
        labels[faint] = among(palette, pixels[faint])
    return labels


def _labelled_strips(
    image: Image.Image, palette: Palette, space: Space, strength: float, threads: int
) -> Iterator[tuple[Pixels, Labels]]:
    (width, height), (entries, _, mean_error) = image.size, palette
    padded = np.pad(entries, [(0, 0), (0, 4 - entries.shape[1])])
    rows = _engine.BAND_ROWS * max(1, _STRIP_PIXELS // (width * _engine.BAND_ROWS))
    for top in range(0, height, rows):
        # With the rows that lead in, and the neighbours of the first and the last.
        above, count = min(top, _engine.LEAD_ROWS + 1), min(rows, height - top)
        around = pixels_of(image, top - above, top + count + 1).reshape(-1, width, 4)
        pixels = around[above : above + count].reshape(-1, 4)
        if strength or (space, image.mode) == ("rgb", "RGB"):
            job = around, above, count, padded, entries.shape[1], strength, mean_error
            yield pixels, _engine.dither(*job, threads)
        else:
            yield pixels, _nearest(pixels, entries, space, threads)


def index(
    image: Image.Image,
    levels: Levels | None,
    palette: Palette,
    space: Space,
    strength: float,
    threads: int,
) -> Indexed:
    k, channels = palette.entries.shape
    indices, counts = np.empty(image.width * image.height, np.uint8), np.zeros(k)
    shown, error, done = to_points(palette.entries, "rgb").astype(np.float64), 0.0, 0
    for pixels, labels in _labelled_strips(image, palette, space, strength, threads):
        part, source = slice(done, done := done + len(pixels)), pixels[:, :channels]
        indices[part] = labels
        counts += _engine.count_labels(labels, k, threads)
        if levels is not None:
            colors = np.broadcast_to(levels.reshape(len(indices), -1)[part], (len(pixels), 3))
            source = np.column_stack([colors, source[:, 3:]])
        error += _engine.inertia(to_points(source, "rgb"), None, False, shown, labels, threads)
    return Indexed(indices, counts, error)


def for_dithering(image: Image.Image, palette: Palette, strength: float, threads: int) -> Palette:
    """Moves each entry by the error that mixing leaves around it, in a trial on a small copy.

    Means lie inside the picture's colours, so no mix of them reaches its darkest or most vivid.
    """
    step = max(1, int((image.width * image.height / _TRIAL_PIXELS) ** 0.5))
    width, height = -(-image.width // step), min(-(-image.height // step), _TRIAL_PIXELS)
    small = image.resize((min(width, _TRIAL_PIXELS), height), Image.Resampling.NEAREST)
    strips = _labelled_strips(small, palette, "rgb", strength, threads)
    pixels, labels = map(np.concatenate, zip(*strips, strict=True))
    k, channels = palette.entries.shape
    points = to_points(palette.entries, "rgb").astype(np.float32)
    errors = (to_points(pixels[:, :channels], "rgb") - points[labels]).reshape(height, -1, channels)
    for _ in range(2):  # each way, by weights of 1, 2, 1
        padded = np.concatenate([errors[:1], errors, errors[-1:]])
        errors = (padded[:-2] + 2 * padded[1:-1] + padded[2:]).swapaxes(0, 1) / 4
    sums = [np.bincount(labels, errors[..., c].ravel(), k) for c in range(3)]
    counts = np.bincount(labels, minlength=k) + 20  # a few pixels say little
    points[:, :3] += _OVERSHOOT * strength * np.transpose(sums) / counts[:, None]
    entries = to_pixels(points.astype(np.float64), "rgb")
    if len(flat := palette.flat):  # a page stays white
        flat = np.pad(flat, [(0, 0), (0, 4 - channels)])
        entries[_nearest(flat, palette.entries, "rgb", threads)] = palette.flat
    return palette._replace(entries=in_order(entries))
