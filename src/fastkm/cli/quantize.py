from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .._engine import thread_count
from ._options import NATURAL
from ._output import USER_ERRORS, Outputs, describe, print_json

if TYPE_CHECKING:
    from ..image import Quantized


_AT_ONCE = 8  # pictures in memory
_PICTURE = re.compile(r"[^.].*\.(png|jpe?g|gif|webp|avif|hei[cf]|tiff?|bmp|p[gp]m)", re.IGNORECASE)
_RESULT = re.compile(r".*\.k\d+\.png")


def _pictures(paths: tuple[Path, ...]) -> Iterator[Path]:
    """A folder stands for its pictures, without earlier results."""
    for path in paths:
        if not path.is_dir():
            yield path
            continue
        names = [n for n in os.listdir(path) if _PICTURE.fullmatch(n) and not _RESULT.fullmatch(n)]
        if not names:
            raise ValueError(f"{path} is a folder without pictures")
        yield from (path / name for name in sorted(names))


def _facts(source: Path, target: Path, result: Quantized) -> dict[str, Any]:
    order = (-result.shares).argsort(kind="stable")
    return {
        "input": str(source),
        "output": str(target),
        "input_bytes": source.stat().st_size,
        "output_bytes": target.stat().st_size,
        "psnr": result.psnr,
        "palette": [f"#{color.tobytes().hex()}" for color in result.palette[order]],
        "shares": result.shares[order],
    }


def _print(facts: dict[str, Any]) -> None:
    lines = [
        "{input} ({input_bytes:,} bytes) -> {output} ({output_bytes:,} bytes)".format(**facts),
        f"{len(facts['palette'])} colours, PSNR {facts['psnr']:.2f} dB",
    ]
    for color, share in zip(facts["palette"], facts["shares"], strict=True):
        red, green, blue = bytes.fromhex(color[1:7])
        swatch = "  " + click.style("    ", bg=(red, green, blue)) if sys.stdout.isatty() else ""
        lines.append(f"  {color} {share:7.2%}{swatch}")
    click.echo("\n".join(lines))


@click.command("quantize")
@click.argument("images", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False))
@click.option("-k", default=10, show_default=True, help="Colours, from 1 to 256.")
@click.option(
    "-o",
    "--output",
    "destination",
    type=click.Path(),
    help="A file, whose suffix picks the format, or a folder/.  [default: IMAGE.kN.png]",
)
@click.option("--dither", is_flag=True, help="Mix colours to hide bands.")
@click.option("--strength", type=click.FloatRange(0, 1), help="Dither this much, from 0 to 1.")
@click.option("--stretch", is_flag=True, help="Map the picture's own range from black to white.")
@click.option("--space", type=click.Choice(["rgb", "oklab"]), default="rgb", show_default=True)
@click.option("--seed", type=NATURAL, default=0, show_default=True)
@click.option("--force", is_flag=True, help="Replace earlier results.")
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON for each image.")
def command(
    images: tuple[Path, ...],
    k: int,
    destination: str | None,
    dither: bool,
    strength: float | None,
    force: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Reduce pictures, or folders of them, to k colours.

    \b
    Examples:
      fastkm quantize photo.jpg
      fastkm quantize photo.jpg -k 64 --dither -o small.gif
      fastkm quantize photos/ -k 256 -o results/
    """
    from ..image import quantize
    from ..image._quantize import check_colors

    check_colors(k)
    sources, output = list(_pictures(images)), Path(destination) if destination else None
    if destination and destination.endswith(("/", os.sep)):
        os.makedirs(destination, exist_ok=True)
    named = output if output and not output.is_dir() else None
    if named and len(sources) > 1:
        raise ValueError(f"with several images, -o must be a folder, such as results/, not {named}")
    # Decoding and packing a picture take one thread, so pictures go side by side.
    outputs, workers = Outputs(sources), min(len(sources), thread_count(None), _AT_ONCE)
    options |= {"dither": dither if strength is None else strength}
    options |= {"n_threads": thread_count(None) // workers}

    def convert(source: Path, target: Path) -> dict[str, Any]:
        result = quantize(source, k, **options)
        result.save(target)
        return _facts(source, target, result)

    def start(source: Path) -> Future[dict[str, Any]]:
        target = named or (output or source.parent) / f"{source.stem}.k{k}.png"
        try:
            source.stat()
            outputs.claim(target)
            if target.exists() and not (named or force):
                raise ValueError(f"{target} exists; pass --force to replace it")
        except USER_ERRORS as error:
            refused: Future[dict[str, Any]] = Future()
            refused.set_exception(error)
            return refused
        return pool.submit(copy_context().run, convert, source, target)

    pool, failed = ThreadPoolExecutor(workers), False
    try:
        for source, job in [(source, start(source)) for source in sources]:
            if isinstance(error := job.exception(), USER_ERRORS):
                click.echo(
                    f"Error: {source}: {describe(error).removeprefix(f'{source}: ')}", err=True
                )
                failed = True
            else:
                (print_json if as_json else _print)(job.result())
    finally:
        pool.shutdown(cancel_futures=True)
    if failed:
        sys.exit(1)
