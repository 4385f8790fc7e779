"""Saves an indexed picture in the format that a file name asks for."""

from __future__ import annotations

import math
import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from .._base.atomic import replacing
from ._color import Pixels
from ._png import write_png

_LOSSY = ("JPEG", "AVIF")
_LONGEST = {"GIF": 65_535, "JPEG": 65_500, "WEBP": 16_383, "AVIF": 32_768}
# The alpha values that each format can hold.
_ALPHAS = {
    "PNG": range(256),
    "WEBP": range(256),
    "TIFF": range(256),
    "AVIF": range(256),
    "GIF": (0, 255),
    "BMP": (255,),
    "JPEG": (255,),
}


def format_of(path: str | os.PathLike[str]) -> str:
    suffix = Path(path).suffix.lower()
    name = "PNG" if suffix == ".png" else Image.registered_extensions().get(suffix)
    if name not in _ALPHAS:
        raise ValueError(f"{path} must end in .png, .gif, .webp, .tiff, .bmp, .jpg or .avif")
    return name


def save(image: Image.Image, palette: Pixels, path: str | os.PathLike[str]) -> None:
    name = format_of(path)
    alphas = palette[:, 3:]
    if not np.isin(alphas, _ALPHAS[name]).all():
        raise ValueError(f"{name} cannot hold this picture's transparency; write a .png")
    if max(image.size) > _LONGEST.get(name, math.inf):
        raise ValueError(f"{name} holds at most {_LONGEST[name]:,} pixels each way; write a .png")
    options: dict[str, Any] = {
        key: image.info[key] for key in ("icc_profile", "dpi") if key in image.info
    }
    if name in _LOSSY:
        warnings.warn(f"{name} is lossy, and will not keep the palette; .png does", stacklevel=3)
    if name in ("GIF", "BMP") and "icc_profile" in options:
        warnings.warn(f"{name} will not keep the colour profile; .png does", stacklevel=3)
    if name != "PNG" and "color_tags" in image.info:
        warnings.warn(f"{name} will not keep the colour tags (cICP); .png does", stacklevel=3)
    if name == "PNG":
        with replacing(path) as file:
            return write_png(image, file, options)
    if name == "GIF" and alphas.size:
        options["transparency"] = int(alphas.argmin())
    elif name in (*_LOSSY, "WEBP") or alphas.size:
        image = image.convert("RGBA" if alphas.size else "RGB")
        options |= {"lossless": True} if name == "WEBP" else {}
        options |= {"quality": 95} if name in _LOSSY else {}
    with replacing(path) as file:
        image.save(file, name, **options)
