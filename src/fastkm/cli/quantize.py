from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ._output import USER_ERRORS, check_outputs, describe, print_json

if TYPE_CHECKING:
    from ..image import Quantized


def _report(source: Path, target: Path, result: Quantized, as_json: bool) -> None:
    order = (-result.shares).argsort(kind="stable")
    colors = [f"#{color.tobytes().hex()}" for color in result.palette[order]]
    before, after = source.stat().st_size, target.stat().st_size
    if as_json:
        files = {"input": str(source), "output": str(target)}
        sizes = {"input_bytes": before, "output_bytes": after}
        print_json(
            files | sizes | {"psnr": result.psnr, "palette": colors, "shares": result.shares[order]}
        )
        return
    click.echo(f"{source} ({before:,} bytes) -> {target} ({after:,} bytes)")
    click.echo(f"{len(colors)} colours, PSNR {result.psnr:.2f} dB")
    for color, entry in zip(colors, order, strict=True):
        swatch = click.style("    ", bg=tuple(result.palette[entry, :3].tolist()))
        click.echo(f"  {color} {result.shares[entry]:7.2%}" + f"  {swatch}" * sys.stdout.isatty())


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
@click.option("--dither", is_flag=True, help="Floyd-Steinberg dithering.")
@click.option("--space", type=click.Choice(["rgb", "oklab"]), default="rgb", show_default=True)
@click.option("--seed", default=0, show_default=True)
@click.option("--force", is_flag=True, help="Replace earlier results.")
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON for each image.")
def command(
    images: tuple[Path, ...],
    k: int,
    destination: str | None,
    force: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Reduce pictures to k colours.

    \b
    Examples:
      fastkm quantize photo.jpg
      fastkm quantize photo.jpg -k 64 --dither -o small.gif
      fastkm quantize *.png -k 256 -o results/
    """
    from ..image import quantize
    from ..image._quantize import check_colors

    check_colors(k)
    output = Path(destination) if destination else None
    if destination and destination.endswith(("/", os.sep)):
        os.makedirs(destination, exist_ok=True)
    named = output if output and not output.is_dir() else None
    if named and len(images) > 1:
        raise ValueError(f"with several images, -o must be a folder, such as results/, not {named}")
    written: list[Path] = []
    for source in images:
        target = named or (output or source.parent) / f"{source.stem}.k{k}.png"
        try:
            source.stat()
            check_outputs([target], images)
            if target.resolve() in written:
                raise ValueError(f"{target} was just written for another image")
            if target.exists() and not (named or force):
                raise ValueError(f"{target} exists; pass --force to replace it")
            result = quantize(source, k, **options)
            result.save(target)
        except USER_ERRORS as error:
            click.echo(f"Error: {source}: {describe(error).removeprefix(f'{source}: ')}", err=True)
        else:
            written.append(target.resolve())
            _report(source, target, result, as_json)
    if len(written) < len(images):
        sys.exit(1)
