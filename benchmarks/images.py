"""`quantize` against libimagequant and Pillow.

It needs FASTKM_DATA, and Debian's pngquant and debian-handbook, whose figures are real screenshots.
"""

import os
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, product
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import fastkm

from . import datasets
from .harness import OURS, Case, Results
from .report import time_table

PEER = "libimagequant"
HANDBOOK = Path(os.environ.get("FASTKM_HANDBOOK", "/usr/share/doc/debian-handbook/html/en-US"))
SCREENS = ("evolution", "firefox", "gnome", "kde", "kmail", "synaptic", "webmin", "wireshark")


def _kodak() -> list[Path]:
    return sorted((datasets.data_folder() / "images/kodak").glob("*.png"))


def _screenshots() -> list[Path]:
    return [HANDBOOK / f"images/{name}.png" for name in SCREENS]


def _opened(paths: Callable[[], list[Path]]) -> list[Image.Image]:
    return [Image.open(path).convert("RGB") for path in paths()]


def _copies(paths: Callable[[], list[Path]], count: int) -> Path:
    """A new folder of this many pictures."""
    folder = datasets.cache_folder() / "pictures"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for number, path in zip(range(count), cycle(paths())):
        shutil.copyfile(path, folder / f"{number}.png")
    return folder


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


def _blurred_psnr(before: Any, after: Any) -> float:
    from scipy.ndimage import gaussian_filter

    return _psnr(0, gaussian_filter(before - after.astype(np.float32), (1.5, 1.5, 0)))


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


def _on_folder(name: str, k: int, dither: bool, folder: Path, seed: int) -> None:
    sources = sorted(path for path in folder.iterdir() if path.stem.isdecimal())
    if name == OURS:
        words = [sys.executable, "-m", "fastkm", "quantize", "-k", str(k), *["--dither"] * dither]
    else:
        words = ["pngquant", str(k), "--ext", f".k{k}.png", *["--nofs"] * (not dither)]
    subprocess.run([*words, "--force", *sources], check=True, stdout=subprocess.DEVNULL)


def _kilobytes(folder: Path, _: None) -> float:
    return statistics.mean(path.stat().st_size for path in folder.glob("*.k*.png")) / 1000


def _calls() -> Iterator[Case]:
    sets = {"six Kodak photos": _kodak, "eight screenshots": _screenshots}
    measures = {"PSNR": _psnr, "blurred PSNR": _blurred_psnr, "CIEDE2000": _color_difference}
    plans = [(False, k, "PSNR") for k in (2, 10, 64, 256)] + [(False, 64, "CIEDE2000")]
    plans += [(True, k, label) for k in (4, 16, 256) for label in ("PSNR", "blurred PSNR")]
    for (name, paths), (dither, k, label) in product(sets.items(), plans):
        yield Case(
            f"{name}, k = {k}{', dithered' * dither}; {label}",
            partial(_opened, paths),
            {
                who: partial(_each, who, k, dither)
                for who in QUANTIZERS
                if who in (OURS, PEER) or not dither
            },
            partial(_mean, measures[label]),
        )


def _commands() -> Iterator[Case]:
    folders = {"24 photos": (_kodak, 24), "eight screenshots": (_screenshots, 8)}
    plans = list(product(folders.items(), (4, 16, 256), (False, True)))
    for (name, source), k, dither in [*plans, (("one photo", (_kodak, 1)), 256, True)]:
        yield Case(
            f"the command, {name}, k = {k}{', dithered' * dither}; kB each",
            partial(_copies, *source),
            {who: partial(_on_folder, who, k, dither) for who in (OURS, PEER)},
            _kilobytes,
            runs=1 if source[1] > 1 else 5,
        )


def cases() -> Iterator[Case]:
    yield from _calls()
    for k, dither in ((10, False), (256, False), (10, True), (256, True)):
        yield Case(
            f"24 megapixels, k = {k}{', dithered' * dither}; PSNR",
            lambda: [Image.open(_large_file()).convert("RGB")],
            {name: partial(_each, name, k, dither) for name in (OURS, PEER)},
            partial(_mean, _psnr),
            runs=2,
            shrink=lambda photos: [photos[0].reduce(4)],
        )
    yield from _commands()
    source, target = str(_large_file()), str(datasets.cache_folder() / "quantized.png")
    ours = (sys.executable, "-m", "fastkm")
    commands = {
        OURS: _command(*ours, "quantize", source, "-k", "256", "--dither", "-o", target),
        PEER: _command("pngquant", "256", source, "--force", "-o", target),
    }
    yield Case("the command, 24 megapixels, k = 256, dithered", lambda: None, commands, runs=2)
    start_up = {
        OURS: _command(*ours, "--help"),
        PEER: _command(sys.executable, "-c", "import numpy"),
    }
    yield Case("`--help` beside `import numpy`", lambda: None, start_up, runs=10)


def report(results: Results, pictures: Path) -> str:
    large = [
        timings[OURS].extra_bytes for name, timings in results.items() if name.startswith("24 meg")
    ]
    extra = max(large, default=0) / 1e6
    memory = f"\n\nAt 24 megapixels the call needs up to {extra:.0f} MB beyond the picture."
    return time_table(results, ".2f", leads_over=[PEER]) + memory
