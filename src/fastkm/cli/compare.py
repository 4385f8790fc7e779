from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from .._scaling import Scaling
from ..comparison import MAX_ROWS, compare
from ..selection import sweep
from . import _options
from ._output import Outputs, print_json


@click.command("compare")
@click.option("-k", type=_options.COUNT, required=True, help="Clusters.")
@_options.input_options
@click.option(
    "--max-rows",
    type=click.IntRange(min=2),
    default=MAX_ROWS,
    show_default=True,
    help="Sample a larger file.",
)
@click.option("--seed", type=_options.NATURAL, default=0, show_default=True)
@click.option("--plot", "curves", type=_options.OUTPUT, help="Draw each method's scores against k.")
@click.option("--ks", callback=_options.parse_ks, help="The k to draw.  [default: 2 to twice k]")
@click.option("--dendrograms", type=_options.OUTPUT, help="Draw the trees.")
def command(
    file: str,
    k: int,
    scale: bool,
    as_json: bool,
    curves: Path | None,
    ks: list[int] | None,
    dendrograms: Path | None,
    **options: Any,
) -> None:
    """Compare k-means with four linkages and a Gaussian mixture.

    \b
    Example:
      fastkm compare digits.csv -k 10 --truth label --dendrograms trees.png
    """
    Outputs([file, options["truth"]]).claim(curves, dendrograms)
    dataset = _options.load(file, options, "compare")
    _options.note_scale(dataset, scale)
    X = Scaling.of(dataset.X).apply(dataset.X) if scale else dataset.X
    result = compare(X, k, truth=dataset.truth, **options)
    _options.print_dataset(dataset, as_json)
    if as_json:
        methods = {
            name: {key: value for key, value in method._asdict().items() if key != "labels"}
            for name, method in result.methods.items()
        }
        sizes = {"n_rows": len(X), "n_compared": len(result.rows)}
        print_json(sizes | {"columns": dataset.columns, "k": k, "methods": methods})
    else:
        click.echo(f"\n{result}")
    if curves or dendrograms:
        from .. import plot
    if dendrograms:
        plot.save(plot.dendrograms(result), dendrograms)
    if curves:
        ks = ks or list(range(2, min(2 * k, len(result.rows)) + 1, 1 + k // 16))
        truth = None if dataset.truth is None else dataset.truth[result.rows]
        scoring = {name: options[name] for name in ("metric", "others", "average")}
        means = {"k-means": sweep(X[result.rows], ks, truth=truth, **scoring)}
        plot.save(
            plot.curves(means | {name: result.sweep(name, ks) for name in result.trees}), curves
        )
