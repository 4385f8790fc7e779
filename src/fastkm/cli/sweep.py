from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from .._starts import STARTS
from ..selection import sweep
from ..summary import affordable_sample
from . import _options
from ._output import Outputs, note, print_json


@click.command("sweep")
@click.option("-k", "ks", required=True, callback=_options.parse_ks, help="2,4,8 or 2..20.")
@click.option("--seeds", type=_options.COUNT, default=3, show_default=True, help="Fits for each k.")
@_options.input_options
@_options.fit_options
@click.option("--plot", "picture", type=_options.OUTPUT, help="Draw the scores against k.")
def command(
    file: str, ks: list[int], scale: bool, as_json: bool, picture: Path | None, **options: Any
) -> None:
    """Score each k, to choose one.

    \b
    Example:
      fastkm sweep digits.csv -k 2,4,8,16,32 --seeds 10 --truth label --plot scores.png
    """
    Outputs([file, options["truth"]]).claim(picture)
    dataset = _options.load(file, options, "--scale" * scale)
    _options.note_scale(dataset, scale)
    if options["init"] not in STARTS:
        options["init"] = dataset.read_centers(options["init"])
    X = dataset.X
    if options["sample_size"] is None:
        options["sample_size"] = affordable_sample(X)
    if (options["sample_size"] or X.shape[0]) < X.shape[0]:
        note(f"silhouettes are from a sample of {options['sample_size']:,} rows")
    given: dict[str, Any] = {"truth": dataset.truth, "sample_weight": dataset.weights}
    result = sweep(X, ks, scale=scale, progress=_options.on_terminal(), **(options | given))
    _options.print_dataset(dataset, as_json)
    if as_json:
        scores = {name: getattr(result, name) for name in ("inertia", "silhouette", "nmi")}
        print_json(
            {"n_rows": X.shape[0], "columns": dataset.columns, "ks": result.ks}
            | {name: score and score._asdict() for name, score in scores.items()}
            | {"fit_silhouettes": result.fit_silhouettes}
            | {"best_k": result.best_k, "elbow": result.elbow}
        )
    else:
        click.echo(f"\n{result}")
    if picture:
        from .. import plot

        plot.save(plot.curves(result), picture)
