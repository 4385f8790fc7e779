"""Any picture, as 8-bit RGB or RGBA with what is needed to show it rightly."""

from __future__ import annotations

import io
import os
from typing import IO, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from ._depth import (
    Levels,
    grey_values,
    is_deep_color,
    is_deep_grey,
    low_bytes,
    to_levels,
    white_of_array,
)
from ._open import check_size, color_tags, open_picture

Source: TypeAlias = str | os.PathLike[str] | Image.Image | NDArray[Any]

_ONE_PICTURE = ("MPO", "PSD", "HEIF")  # their other frames are previews, depth maps or layers
_COLOR_INFO = ("icc_profile", "gamma", "chromaticity", "srgb", "color_tags", "dpi")
_DAMAGE = (OSError, SyntaxError, EOFError, RuntimeError)


class Decoded(NamedTuple):
    image: Image.Image  # RGB, or RGBA if any pixel is not opaque
    orientation: int  # EXIF's, not yet applied
    info: dict[str, Any]
    levels: Levels | None  # the colours before they were rounded to 8 bits, if they were


def decode(source: Source, stretch: bool) -> Decoded:
    if isinstance(source, str | os.PathLike):
        with open(source, "rb") as opened:
            file = opened if opened.seekable() else io.BytesIO(opened.read())
            try:
                return _decoded(open_picture(file), file, stretch)
            except _DAMAGE as error:
                raise ValueError(f"the image is damaged or cut short ({error})") from error
    if isinstance(source, Image.Image):
        return _decoded(source, getattr(source, "fp", None), stretch)
    values = np.asarray(source)
    if not values.size or not (values.ndim == 2 or (values.ndim == 3 and values.shape[2] <= 4)):
        raise ValueError(f"pixels must be height × width × 1 to 4 channels, not {values.shape}")
    check_size(values.shape)
    image, levels = _rounded(values, white_of_array(values), stretch)
    return Decoded(_plain(image, {}), 1, {}, levels)


def _rounded(values: NDArray[Any], white: int, stretch: bool) -> tuple[Image.Image, Levels | None]:
    values, levels = np.atleast_3d(values), None
    if values.dtype != np.uint8 or stretch:
        colors, alpha = np.split(values, [1 if values.shape[2] < 3 else 3], axis=2)
        if not ((alpha >= 0) & (alpha <= white)).all():
            raise ValueError(f"alpha must be from 0 to {white}")
        levels = to_levels(colors, white, stretch)
        values = np.rint(np.dstack([levels, alpha * np.float32(255 / white)])).astype(np.uint8)
    return Image.fromarray(values[..., 0] if values.shape[2] == 1 else values), levels


def _transparent_color(image: Image.Image) -> Any:
    """A PNG's transparent colour, on the scale of the values as they are read."""
    color = image.info.get("transparency")
    layout = next((tile.args for tile in getattr(image, "tile", ())), None)
    if color is None or image.format != "PNG":
        return color
    # Pillow scales these itself from 13.1 on. That repeats the bits, so the lowest are the value.
    white = {"L;2": 3, "L;4": 15}.get(str(layout))
    return (color & white) * (255 // white) if white else color


def _decoded(image: Image.Image, file: IO[bytes] | None, stretch: bool) -> Decoded:
    """`file` is where the image is yet to be loaded from."""
    check_size(image.size)
    if not image.width * image.height:
        raise ValueError("the image has no pixels")
    if getattr(image, "is_animated", False) and image.format not in _ONE_PICTURE:
        raise ValueError("the image has several frames; extract the one to quantize")
    transparent, levels = _transparent_color(image), None
    tags = color_tags(file) if file else {}
    low = low_bytes(file) if file and is_deep_color(image) else None
    try:
        image.load()
    except AssertionError:  # how Pillow says so
        raise ValueError("the image's file was closed before its pixels were loaded") from None
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    given = image.info | ({"color_tags": tags} if tags else {})
    info = {key: given[key] for key in _COLOR_INFO if given.get(key) is not None}

    if low is not None or is_deep_grey(image):
        values, white = (
            grey_values(image) if low is None else (np.asarray(image) * np.uint16(256) + low, 65535)
        )
        image, levels = _rounded(values, white, stretch)
        if transparent is not None:
            image.putalpha(Image.fromarray((np.atleast_3d(values) != transparent).any(axis=2)))
    elif transparent is not None:
        image = image.copy()
        image.info["transparency"] = transparent
        image = image.convert("RGBA")
    has_profile = "icc_profile" in info
    image = _plain(image, info)
    if stretch and levels is None:
        image, levels = _rounded(np.asarray(image), 255, stretch)
    is_converted = has_profile and "icc_profile" not in info
    return Decoded(image, orientation, info, None if is_converted else levels)


def _plain(image: Image.Image, info: dict[str, Any]) -> Image.Image:
    """In RGB or RGBA. A grey or CMYK profile is applied, and taken out of `info`."""
    alpha = image.convert("RGBA").getchannel("A") if image.has_transparency_data else None
    if info.get("icc_profile", b"")[16:20] != b"RGB " and (profile := info.pop("icc_profile", b"")):
        image = _to_srgb(image, profile)
    has_alpha = alpha is not None and alpha.getextrema()[0] != 255
    if image.mode != ("RGBA" if has_alpha else "RGB"):
        image = image.convert("RGB")
        if alpha is not None and has_alpha:
            image.putalpha(alpha)
    return image


def _to_srgb(image: Image.Image, profile: bytes) -> Image.Image:
    """A palette cannot carry a grey or CMYK profile, so it is applied."""
    from PIL import ImageCms

    plain = image.convert("L") if profile[16:20] == b"GRAY" else image
    try:
        srgb = ImageCms.createProfile("sRGB")
        return (
            ImageCms.profileToProfile(plain, io.BytesIO(profile), srgb, outputMode="RGB") or image
        )
    except ImageCms.PyCMSError:  # viewers, too, ignore a profile that does not fit
        return image
