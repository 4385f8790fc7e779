"""`quantize` against libimagequant and Pillow. Needs FASTKM_DATA, and pngquant on the PATH."""

import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import fastkm

from . import datasets
from .harness import OURS, Case, Results
from .report import time_table

PEER = "libimagequant"
PHOTOS = 6


def _kodak() -> list[Image.Image]:
    paths = sorted((datasets.data_folder() / "images/kodak").glob("*.png"))
    return [Image.open(path).convert("RGB") for path in paths]


def _large_file() -> Path:
    """24 megapixels: a photo, enlarged and given a sensor's noise."""
    path = datasets.cache_folder() / "photo-24mp.png"
    if not path.exists():
        photo = Image.open(datasets.data_folder() / "images/boston.jpg").resize((6000, 4000))
        noise = np.random.default_rng(0).normal(0, 2, (4000, 6000, 3))
        Image.fromarray((np.asarray(photo) + noise).round().clip(0, 255).astype("u1")).save(path)
    return path


def _libimagequant(image: Image.Image, k: int, dither: bool) -> Any:
    import imagequant

    return imagequant.quantize_pil_image(image, dithering_level=float(dither), max_colors=k)


QUANTIZERS: dict[str, Callable[[Image.Image, int, bool], Any]] = {
    OURS: lambda image, k, dither: fastkm.quantize(image, k, dither=dither).image,
    PEER: _libimagequant,
    "Pillow median cut": lambda image, k, _: image.quantize(k, Image.Quantize.MEDIANCUT),
    "Pillow octree": lambda image, k, _: image.quantize(k, Image.Quantize.FASTOCTREE),
}


def _psnr(before: Any, after: Any) -> float:
    return float(10 * np.log10(255**2 / np.mean((before - after.astype(np.float32)) ** 2)))


def _color_difference(before: Any, after: Any) -> float:
    from skimage.color import deltaE_ciede2000, rgb2lab

    return float(deltaE_ciede2000(rgb2lab(before), rgb2lab(after)).mean())


def _mean(measure: Callable[[Any, Any], float], photos: list[Image.Image], results: Any) -> float:
    pairs = zip(photos, results, strict=True)
    return statistics.mean(measure(np.asarray(a), np.asarray(b.convert("RGB"))) for a, b in pairs)


def _each(name: str, k: int, dither: bool, photos: list[Image.Image], seed: int) -> Any:
    return [QUANTIZERS[name](photo, k, dither) for photo in photos]


def _command(*words: str) -> Callable[[Any, int], Any]:
    return lambda data, seed: subprocess.run(words, check=True, stdout=subprocess.DEVNULL)


def cases() -> Iterator[Case]:
    for label, measure in (("PSNR", _psnr), ("CIEDE2000", _color_difference)):
        for k in (10, 64, 256):
            contenders = {name: partial(_each, name, k, False) for name in QUANTIZERS}
            yield Case(
                f"six Kodak photos, k = {k}; {label}", _kodak, contenders, partial(_mean, measure)
            )
    for k, dither in ((10, False), (256, False), (10, True), (256, True)):
        yield Case(
            f"24 megapixels, k = {k}{', dithered' * dither}; PSNR",
            lambda: [Image.open(_large_file()).convert("RGB")],
            {name: partial(_each, name, k, dither) for name in (OURS, PEER)},
            partial(_mean, _psnr),
            runs=2,
            shrink=lambda photos: [photos[0].reduce(4)],
        )
    source, target = str(_large_file()), str(datasets.cache_folder() / "quantized.png")
    ours = (sys.executable, "-m", "fastkm")
    commands = {
        OURS: _command(*ours, "quantize", source, "-k", "256", "--dither", "-o", target),
        PEER: _command("pngquant", "256", source, "--force", "-o", target),
    }
    yield Case("the command beside pngquant, 24 megapixels", lambda: None, commands, runs=2)
    start_up = {
        OURS: _command(*ours, "--help"),
        PEER: _command(sys.executable, "-c", "import numpy"),
    }
    yield Case("`--help` beside `import numpy`", lambda: None, start_up, runs=10)


def report(results: Results, pictures: Path) -> str:
    large = [
        timings[OURS].extra_bytes for name, timings in results.items() if name.startswith("24")
    ]
    extra = max(large, default=0) / 1e6
    memory = f"\n\nAt 24 megapixels the call needs up to {extra:.0f} MB beyond the picture."
    return time_table(results, ".2f", leads_over=[PEER]) + memory
