"""`quantize`: decode, choose a palette, and give each pixel its entry."""

from __future__ import annotations

import math
import os
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image

from .. import _core
from .._inputs import as_count, as_generator, check_choice
from .._machine import thread_count
from .._types import Floats, Labels, Seed
from ._color import Pixels, Space, to_points
from ._decode import Source, decode
from ._encode import save
from ._palette import choose_palette, own_colors, strips

MAX_COLORS = 256
_TURN = Image.Transpose
_UPRIGHT = {
    2: _TURN.FLIP_LEFT_RIGHT,
    3: _TURN.ROTATE_180,
    4: _TURN.FLIP_TOP_BOTTOM,
    5: _TURN.TRANSPOSE,
    6: _TURN.ROTATE_270,
    7: _TURN.TRANSVERSE,
    8: _TURN.ROTATE_90,
}


@dataclass(frozen=True, eq=False)
class Quantized:
    """A picture in at most k colours.

    Attributes
    ----------
    image : Pillow image in mode "P"
        Upright, with the source's RGB profile and none of its EXIF data.
    palette : uint8 array of shape (colours, 3), or (colours, 4) with transparency
    shares : float64 array of shape (colours,)
        Each colour's share of the pixels.
    psnr : float
        In dB, over the RGB channels; with transparency, over alpha and RGB times alpha.
    """

    image: Image.Image
    palette: Pixels
    shares: Floats
    psnr: float

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the picture atomically, in the format of the path's suffix."""
        save(self.image, self.palette, path)


def check_colors(k: int) -> None:
    if not 1 <= as_count(k, "k", least=-(2**63)) <= MAX_COLORS:
        raise ValueError(f"k must be from 1 to {MAX_COLORS} colours, not {k}")


def _nearest_entry(palette: Pixels, space: Space, threads: int) -> Callable[[Pixels], Labels]:
    """An opaque pixel takes only an opaque entry, if there is one."""

    def among(entries: Pixels, pixels: Pixels) -> Labels:
        points, centers = to_points(pixels, space), to_points(entries, space).astype(np.float64)
        return _core.Model(centers, points, False, threads).assign(points, threads)

    def nearest(pixels: Pixels) -> Labels:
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

    return nearest


def _dithered(image: Image.Image, palette: Pixels) -> tuple[Pixels, Labels] | None:
    """Floyd-Steinberg among the opaque entries: each pixel's choice, and the entries' numbers."""
    solid = np.flatnonzero((palette[:, 3:] == 255).all(axis=1))
    if not len(solid):
        return None
    if image.mode == "RGBA":  # other pixels take an entry's own colour, so they spread no error
        opaque = image.getchannel("A").point(lambda alpha: 255 * (alpha == 255))
        filler = Image.new("RGB", image.size, tuple(palette[solid[0], :3]))
        image = Image.composite(image.convert("RGB"), filler, opaque)
    holder = Image.new("P", (1, 1))
    holder.putpalette(palette[solid, :3].tobytes())
    choices = image.quantize(palette=holder, dither=Image.Dither.FLOYDSTEINBERG)
    return np.asarray(choices).ravel(), solid.astype(np.int32)


def _index(
    image: Image.Image, palette: Pixels, space: Space, dither: bool, threads: int
) -> tuple[Pixels, Floats, float]:
    """Each pixel's entry, the count of each entry, and the summed squared error."""
    nearest, channels = _nearest_entry(palette, space, threads), palette.shape[1]
    dithered = _dithered(image, palette) if dither else None
    indices, counts = np.empty(image.width * image.height, np.uint8), np.zeros(len(palette))
    shown, error, done = to_points(palette, "rgb").astype(np.float64), 0.0, 0
    for strip in strips(image):
        part = slice(done, done := done + len(strip))
        if dithered is None:
            labels = nearest(strip)
        elif channels == 3:
            labels = dithered[0][part].astype(np.int32)
        else:
            labels = np.where(strip[:, 3] == 255, dithered[1][dithered[0][part]], nearest(strip))
        indices[part] = labels
        counts += _core.count_labels(labels, len(palette), threads)
        points = to_points(strip[:, :channels], "rgb")
        error += _core.inertia(points, None, False, shown, labels, threads)
    return indices, counts, error


def quantize(
    image: Source,
    k: int = 10,
    *,
    dither: bool = False,
    space: Space = "rgb",
    seed: Seed = 0,
    n_threads: int | None = None,
) -> Quantized:
    """Reduces a picture to at most k colours. One that has no more is left unchanged.

    Parameters
    ----------
    image : a path, a Pillow image, or an array of shape (h, w) or (h, w, 1 to 4)
        Floats run from 0 to 1, uint16 to 65535, and other integers to 255.
    k : int, from 1 to 256
    dither : bool
        Spread each pixel's error to its neighbours (Floyd-Steinberg). Otherwise each pixel takes
        the nearest entry of the palette.
    space : "rgb" or "oklab"
        Where "nearest" is measured. RGB gives the best PSNR, and Oklab follows perception.
    """
    check_colors(k)
    check_choice(space, "space", ("rgb", "oklab"))
    rng, threads = as_generator(seed), thread_count(n_threads)
    picture, orientation, info = decode(image)
    palette = own_colors(picture, k)
    dither = dither and palette is None
    if palette is None:
        palette = choose_palette(picture, k, space, rng, threads)
    indices, counts, error = _index(picture, palette, space, dither, threads)
    if not counts.all():
        indices = (np.cumsum(counts > 0) - 1).astype(np.uint8)[indices]
        palette, counts = palette[counts > 0], counts[counts > 0]

    result = Image.frombytes("P", picture.size, indices.data)
    result.putpalette(palette[:, :3].tobytes())
    if orientation in _UPRIGHT:
        result = result.transpose(_UPRIGHT[orientation])
    result.info.update(info.items())
    if palette.shape[1] == 4:
        result.info["transparency"] = palette[:, 3].tobytes()
    samples = len(indices) * palette.shape[1]
    psnr = 10 * math.log10(255**2 * samples / error) if error else math.inf
    return Quantized(result, palette, counts / len(indices), psnr)
