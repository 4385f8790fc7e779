"""`quantize`: decode, choose a palette, and give each pixel its entry."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass
from numbers import Real

import numpy as np
from PIL import Image

from .._base.inputs import as_count, as_generator, check_choice
from .._base.types import Floats, Seed
from .._engine import thread_count
from ._color import Pixels, Space
from ._decode import Source, decode
from ._encode import save
from ._mapping import for_dithering, index
from ._open import own_pixel_limit
from ._palette import Palette, choose_palette, in_order, own_colors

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
        In dB against the source at its full depth, over the RGB channels; with transparency, over
        alpha and RGB times alpha.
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


def _as_strength(dither: float) -> float:
    if not isinstance(dither, Real | np.bool_) or not 0 <= dither <= 1:
        raise ValueError(f"dither must be True, False or a strength from 0 to 1, not {dither!r}")
    return float(dither)


@own_pixel_limit()
def quantize(
    image: Source,
    k: int = 10,
    *,
    dither: float = False,
    stretch: bool = False,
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
    dither : bool, or a strength from 0 to 1
        Spread each pixel's error to its neighbours. Otherwise each takes the nearest entry.
    stretch : bool
        Map the picture's own range of values from black to white, as a dim 16-bit scan needs.
    space : "rgb" or "oklab"
        Where "nearest" is measured. RGB gives the best PSNR, and Oklab follows perception.
    """
    check_colors(k)
    check_choice(space, "space", ("rgb", "oklab"))
    rng, threads = as_generator(seed), thread_count(n_threads)
    strength = _as_strength(dither)
    picture, orientation, info, levels = decode(image, stretch)
    if (own := own_colors(picture, k)) is not None:
        chosen, strength = Palette(in_order(own), own, 0), 0
    else:
        chosen = choose_palette(picture, k, space, rng, threads)
        chosen = for_dithering(picture, chosen, strength, threads) if strength else chosen
    (indices, counts, error), palette = (
        index(picture, levels, chosen, space, strength, threads),
        chosen.entries,
    )
    if not counts.all():
        indices = (np.cumsum(counts > 0) - 1).astype(np.uint8)[indices]
        palette, counts = palette[counts > 0], counts[counts > 0]

    result = Image.frombytes("P", picture.size, indices.data)
    result.putpalette(palette[:, :3].tobytes())
    if orientation in _UPRIGHT:
        result = result.transpose(_UPRIGHT[orientation])
    result.info.update(info.items())
    if palette.shape[1] == 4:
        result.info["transparency"] = palette[
            : max(1, np.count_nonzero(palette[:, 3] < 255)), 3
        ].tobytes()
    samples = len(indices) * palette.shape[1]
    psnr = 10 * math.log10(255**2 * samples / error) if error else math.inf
    return Quantized(result, palette, counts / len(indices), psnr)
