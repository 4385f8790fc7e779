"""The spaces in which colours are clustered. Both span about 0 to 255.

With alpha, a point is its colour times alpha, and then alpha: faint pixels are then near each
other whatever their colour.
"""

from __future__ import annotations

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from .._base.types import Floats, Matrix

Space: TypeAlias = Literal["rgb", "oklab"]
Pixels: TypeAlias = NDArray[np.uint8]  # n × 3, or n × 4 with alpha

# Björn Ottosson's Oklab (2020), from linear sRGB.
_TO_CONES = np.array(
    [
        [0.4122214708, 0.5363325363, 0.0514459929],
        [0.2119034982, 0.6806995451, 0.1073969566],
        [0.0883024619, 0.2817188376, 0.6299787005],
    ]
).T
_TO_LAB = (
    255
    * np.array(
        [
            [0.2104542553, 0.7936177850, -0.0040720468],
            [1.9779984951, -2.4285922050, 0.4505937099],
            [0.0259040371, 0.7827717662, -0.8086757660],
        ]
    ).T
)
_LEVELS = np.arange(256)
_LINEAR = np.where(_LEVELS <= 10, _LEVELS / 255 / 12.92, ((_LEVELS / 255 + 0.055) / 1.055) ** 2.4)


def pixels_of(image: Image.Image, top: int, bottom: int) -> Pixels:
    """Some rows' pixels in order, four bytes to each."""
    box = 0, top, image.width, min(bottom, image.height)
    strip = image.crop(box) if box[3] - top < image.height else image
    layout = "RGBX" if image.mode == "RGB" else "RGBA"
    return np.frombuffer(strip.tobytes("raw", layout), np.uint8).reshape(-1, 4)


def to_points(pixels: NDArray[Any], space: Space) -> Matrix:
    colors: NDArray[Any] = pixels[:, :3]
    if space == "oklab":
        colors = np.cbrt(_LINEAR[colors] @ _TO_CONES) @ _TO_LAB
    if pixels.shape[1] == 3:
        return colors
    return np.column_stack([colors * (pixels[:, 3:] / 255), pixels[:, 3]])


def to_pixels(points: Floats, space: Space) -> Pixels:
    colors = points[:, :3]
    if points.shape[1] == 4:
        colors = colors * (255 / np.maximum(points[:, 3:], 1e-9))
    if space == "oklab":
        linear = (colors @ np.linalg.inv(_TO_LAB)) ** 3 @ np.linalg.inv(_TO_CONES)
        colors = np.interp(linear, _LINEAR, _LEVELS)
    return np.asarray(np.rint(np.column_stack([colors, points[:, 3:]]).clip(0, 255)), np.uint8)
