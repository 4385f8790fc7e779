"""Any picture, as 8-bit RGB or RGBA with what is needed to show it rightly."""

from __future__ import annotations

import io
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

Source: TypeAlias = str | os.PathLike[str] | Image.Image | NDArray[Any]

MAX_PIXELS = 500_000_000
_ONE_PICTURE = ("MPO", "PSD")  # their other frames are previews, depth maps or layers
_COLOR_INFO = ("icc_profile", "gamma", "chromaticity", "srgb")
_pillow_limit = threading.Lock()


class Decoded(NamedTuple):
    image: Image.Image  # RGB, or RGBA if any pixel is not opaque
    orientation: int  # EXIF's, not yet applied
    info: dict[str, Any]


def decode(source: Source) -> Decoded:
    if isinstance(source, str | os.PathLike):
        with open(source, "rb") as file, _own_pixel_limit():
            try:
                return _normalized(Image.open(file))
            except UnidentifiedImageError:
                raise ValueError("this is not an image in a format that Pillow reads") from None
            except (OSError, SyntaxError, EOFError, RuntimeError) as error:
                raise ValueError(f"the image is damaged or cut short ({error})") from error
    return _normalized(
        source if isinstance(source, Image.Image) else _from_array(np.asarray(source))
    )


@contextmanager
def _own_pixel_limit() -> Iterator[None]:
    """Pillow's limit is below what phones write, and it is only a global."""
    with _pillow_limit:
        theirs, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = theirs


def _to_bytes(values: NDArray[Any]) -> NDArray[np.uint8]:
    if values.dtype == np.uint8:
        return values
    if values.dtype.kind not in "buif":
        raise TypeError(f"pixels must be numbers, not {values.dtype}")
    white = 1 if values.dtype.kind in "bf" else 65535 if values.dtype.str[1:] == "u2" else 255
    if not (values.min() >= 0 and values.max() <= white):
        raise ValueError(f"{values.dtype} pixels must be from 0 to {white}; rescale them")
    return np.asarray(np.rint(values * np.float32(255 / white)), np.uint8)


def _from_array(values: NDArray[Any]) -> Image.Image:
    if values.ndim == 3 and values.shape[2] == 1:
        values = values[..., 0]
    if not values.size or not (values.ndim == 2 or (values.ndim == 3 and values.shape[2] <= 4)):
        raise ValueError(f"pixels must be height × width × 1 to 4 channels, not {values.shape}")
    return Image.fromarray(_to_bytes(values))


def _transparent_color(image: Image.Image) -> Any:
    """A PNG's transparent colour, on the scale of the pixels as Pillow reads them."""
    color = image.info.get("transparency")
    layout = next((tile.args for tile in getattr(image, "tile", ())), None)
    if color is None or image.format != "PNG":
        return color
    if layout == "RGB;16B":
        return tuple(channel >> 8 for channel in color)
    # Pillow scales these itself from 13.1 on. That repeats the bits, so the lowest are the value.
    white = {"L;2": 3, "L;4": 15}.get(str(layout))
    return (color & white) * (255 // white) if white else color


def _normalized(image: Image.Image) -> Decoded:
    if not 0 < image.width * image.height <= MAX_PIXELS:
        raise ValueError(
            f"the image is {image.width} × {image.height}; the limit is 1 to {MAX_PIXELS:,} pixels"
        )
    if getattr(image, "is_animated", False) and image.format not in _ONE_PICTURE:
        raise ValueError("the image has several frames; extract the one to quantize")
    transparent = _transparent_color(image)
    image.load()
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    info = {
        key: image.info[key] for key in (*_COLOR_INFO, "dpi") if image.info.get(key) is not None
    }

    if image.mode.startswith(("I", "F")):
        values = np.asarray(image)
        if (
            image.mode == "I"
            and values.min() >= 0
            and (image.format == "PPM" or 255 < values.max() <= 65535)
        ):
            values = values.astype(np.uint16)  # how Pillow holds some 16-bit files
        image = Image.fromarray(_to_bytes(values))
        if transparent is not None:
            image.putalpha(Image.fromarray(values != transparent))
    elif transparent is not None:
        image = image.copy()
        image.info["transparency"] = transparent
        image = image.convert("RGBA")
    alpha = image.convert("RGBA").getchannel("A") if image.has_transparency_data else None

    if info.get("icc_profile", b"")[16:20] != b"RGB " and (profile := info.pop("icc_profile", b"")):
        image = _to_srgb(image, profile)
    has_alpha = alpha is not None and alpha.getextrema()[0] != 255
    if image.mode != ("RGBA" if has_alpha else "RGB"):
        image = image.convert("RGB")
        if alpha is not None and has_alpha:
            image.putalpha(alpha)
    return Decoded(image, orientation, info)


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
