from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from .._fit import fit
from .._lloyd import Step
from ..io import write_centers, write_labelled
from ..summary import summarize
from . import _options, _pictures
from ._options import OUTPUT
from ._output import check_outputs, print_json

_STARTS = ("auto", "k-means++", "random", "first")


@click.command("cluster")
@click.option("-k", type=int, help="Clusters.  [default: the rows of an --init file]")
@_options.input_options
@_options.fit_options
@click.option("--seed", default=0, show_default=True)
@click.option("--device", help="cuda or cuda:N, to fit on a GPU.")
@click.option("--memory-limit", type=int, help="Bytes for prepared rows and bounds.")
@click.option("-o", "--output", type=OUTPUT, help="Write the rows with a cluster column.")
@click.option("--centers", type=OUTPUT, help="Write the centres, which --init reads back.")
@click.option("--model", type=OUTPUT, help="Save an .npz model for `fastkm predict`.")
@_pictures.options
def command(
    file: str,
    k: int | None,
    init: Any,
    scale: bool,
    as_json: bool,
    output: Path | None,
    centers: Path | None,
    model: Path | None,
    **options: Any,
) -> None:
    """Cluster the rows of a file, and score the result.

    FILE is delimited text (also gzipped, or - for standard input), xlsx, Parquet, .npy or IDX.

    \b
    Examples:
      fastkm cluster iris.csv -k 3 --truth species --plot iris.png
      fastkm cluster homes.csv -k 8 --columns latitude,longitude,price --scale --map homes.html
    """
    pictures = _pictures.take(options)
    scoring = {name: options.pop(name) for name in ("others", "average", "sample_size")}
    if init not in _STARTS and not os.path.exists(init):
        raise ValueError(f"--init {init} is neither a file nor one of {', '.join(_STARTS)}")
    if k is None and init in _STARTS:
        raise click.UsageError("Missing option '-k'.")
    check_outputs([output, centers, model, *pictures.paths()], [file, options["truth"]])
    dataset = _options.load(file, options)
    X, scaling = _options.scaled(dataset, scale)
    if init not in _STARTS:
        init = dataset.read_centers(init)
        init = scaling.apply(init) if scaling else init

    history: list[Step] = []
    result = fit(
        X,
        len(init) if k is None else k,
        init=init,
        sample_weight=dataset.weights,
        progress=_options.on_terminal(),
        callback=pictures.recorder(history),
        **options,
    )
    result = replace(result, columns=tuple(dataset.columns), scaling=scaling)
    summary = summarize(dataset, result, progress=_options.on_terminal(), **scoring)
    if as_json:
        _options.print_dataset(dataset, as_json)
        print_json(summary.as_dict())
    else:
        click.echo(summary)
    if output:
        write_labelled(output, dataset, result.labels)
    if centers:
        write_centers(centers, result.original_centers, dataset.columns)
    if model:
        result.save(model)
    pictures.draw(summary, history)
