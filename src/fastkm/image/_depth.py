"""Pictures of more than 8 bits: their values, their declared white, and levels from 0 to 255."""

from __future__ import annotations

import re
import sys
from typing import IO, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from .._base.text import option
from ._open import open_picture

Levels: TypeAlias = NDArray[np.float32]  # height × width × channels, from 0 to 255

_LEAST_LEVELS = 32  # 12 bits in a 16-bit file give 16, and look black
_HALF = 128
_BITS, _PHOTOMETRIC, _PLANES, _SAMPLE_FORMAT = 258, 262, 284, 339  # TIFF's tags


def white_of_array(values: NDArray[Any]) -> int:
    if values.dtype.kind not in "buif":
        raise TypeError(f"pixels must be numbers, not {values.dtype}")
    return 1 if values.dtype.kind in "bf" else 65535 if values.dtype.str[1:] == "u2" else 255


def grey_values(image: Image.Image) -> tuple[NDArray[Any], int]:
    """Of a picture in one of Pillow's deep modes, with the value that its file calls white."""
    values, tags = np.asarray(image), getattr(image, "tag_v2", {})
    if image.mode == "F" or not tags:
        is_sixteen = image.format == "PPM" or values.max() > 255
        white = 65535 if image.mode == "I" and is_sixteen else white_of_array(values)
    else:
        bits, is_signed = tags[_BITS][0], _is_signed(image)
        white = 2 ** (bits - is_signed) - 1
        values = values.view(f"{values.dtype.str[0]}{'i' if is_signed else 'u'}{values.itemsize}")
    return white - values if tags.get(_PHOTOMETRIC) == 0 else values, white


def _is_signed(image: Image.Image) -> bool:
    return bool(getattr(image, "tag_v2", {}).get(_SAMPLE_FORMAT, (1,))[0] == 2)


def is_deep_grey(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F")) or _is_signed(image)


def is_deep_color(image: Image.Image) -> bool:
    """Ask before it is loaded."""
    if image.mode not in ("RGB", "RGBA") or not (tiles := getattr(image, "tile", ())):
        return False
    return (";16" in str(tiles[0].args) and image.format in ("PNG", "TIFF")) or getattr(
        image, "tag_v2", {}
    ).get(_BITS, (8,))[0] == 16


def low_bytes(file: IO[bytes]) -> NDArray[np.uint8] | int:
    """Pillow keeps only the high bytes of 16-bit colour. In the other order, it reads the low.

    Where that fails, as for separate planes, they count as half.
    """
    image: Any = open_picture(file)
    native = "L" if sys.byteorder == "little" else "B"
    tiles = []
    for tile in image.tile:
        layout, *rest = tile.args if isinstance(tile.args, tuple) else [tile.args]
        if not (deep := re.fullmatch(r"(RGB[AX]?;16)([BLN])", str(layout))):
            return _HALF
        swapped = deep[1] + ("L" if deep[2].replace("N", native) == "B" else "B")
        tiles.append(tile._replace(args=(swapped, *rest) if rest else swapped))
    if getattr(image, "tag_v2", {}).get(_PLANES) == 2:
        return _HALF
    image.tile = tiles
    return np.asarray(image)


def to_levels(values: NDArray[Any], white: int, stretch: bool) -> Levels:
    """Refuses what 8 bits would lose, unless the picture's own range is to be mapped."""
    low, high = float(values.min()), float(values.max())
    advice = f"{option('stretch', True)} maps that range from black to white"
    if not np.isfinite([low, high]).all():
        raise ValueError("the picture has NaN or infinite values; fill them")
    if stretch and high > low:
        return np.asarray((values / 2 - low / 2) / (high / 2 - low / 2) * 255, np.float32)
    if (low < 0 or high > white) and not stretch:
        raise ValueError(f"its values run from {low:g} to {high:g}, not 0 to {white}; {advice}")
    levels = np.asarray(values * np.float32(255 / white), np.float32).clip(0, 255)
    some = levels.ravel()[:: 1 + 2 * (levels.size >> 17)]
    # A few hot pixels do not make a dim picture bright.
    reach = min(255 * (high - low) / white, float(np.quantile(some, 0.999)))
    if high > low and reach < _LEAST_LEVELS and np.abs(some - np.rint(some)).max() > 0.01:
        raise ValueError(
            f"its values run from {low:g} to {high:g} of {white}, and 8 bits would lose the "
            f"picture; {advice}"
        )
    return levels
