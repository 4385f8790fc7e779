from __future__ import annotations

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from .._clustering import nearest, own_distances
from .._fit import fit
from .._solvers.lloyd import Step
from .._starts import STARTS
from ..io import write_centers, write_labelled
from ..summary import summarize
from . import _options, _pictures
from ._options import COUNT, NATURAL, OUTPUT, check_format
from ._output import Outputs, note, print_json


def _sizes(context: click.Context, option: click.Parameter, value: str | None) -> Any:
    if value is None or value.lower() == "equal":
        return value and "equal"
    if not (band := re.fullmatch(r"(\d*)(?:\.\.|[-,:])(\d*)", value.replace(" ", ""))):
        raise click.BadParameter("give 'equal', or a range such as 20..50, 20.. or ..50")
    return tuple(int(limit) if limit else None for limit in band.groups())


@click.command("cluster")
@click.option("-k", type=COUNT, help="Clusters.  [default: the rows of an --init file]")
@_options.input_options
@_options.fit_options
@click.option("--sizes", callback=_sizes, help="Rows in a cluster: equal, 20..50, 20.. or ..50.")
@click.option("--seed", type=NATURAL, default=0, show_default=True)
@click.option("--device", help="cuda or cuda:N, to fit on a GPU.")
@click.option("--memory-limit", type=NATURAL, help="Bytes for prepared rows and bounds.")
@_options.output_options
@click.option(
    "--centers",
    type=OUTPUT,
    callback=check_format,
    help="Write the centres, which --init reads back.",
)
@click.option("--model", type=OUTPUT, help="Save an .npz model for `fastkm predict`.")
@_pictures.options
def command(
    file: str,
    k: int | None,
    init: Any,
    scale: bool,
    as_json: bool,
    output: Path | None,
    distance: bool,
    centers: Path | None,
    model: Path | None,
    **options: Any,
) -> None:
    """Cluster the rows of a file, and score the result.

    FILE is delimited text, xlsx, Parquet, JSON records, ARFF, libsvm, word vectors, .npy, .npz or
    IDX. It may be compressed, or - for standard input.

    \b
    Examples:
      fastkm cluster iris.csv -k 3 --truth species --plot iris.png
      fastkm cluster homes.csv -k 8 --columns latitude,longitude --map homes.html --heat price
    """
    pictures = _pictures.take(options)
    scoring = {name: options.pop(name) for name in ("others", "average", "sample_size")}
    if init not in STARTS and not os.path.exists(init):
        raise ValueError(f"--init {init} is neither a file nor one of {', '.join(STARTS)}")
    if k is None and init in STARTS:
        raise click.UsageError("Missing option '-k'.")
    if distance and not output:
        raise click.UsageError("--distance adds a column to the file that -o names.")
    Outputs([file, options["truth"]]).claim(output, centers, model, *pictures.paths())
    is_limited = options["sizes"] is not None
    dense_for = "--scale" * scale or "--sizes" * is_limited or "a picture" * pictures.show_rows()
    dataset = _options.load(file, options, dense_for)
    _options.note_scale(dataset, scale)
    shows_start = init != "auto"  # the default start is all but final
    if init not in STARTS:
        init = dataset.read_centers(init)

    history: list[Step] = []
    result = fit(
        dataset.X,
        len(init) if k is None else k,
        init=init,
        scale=scale,
        sample_weight=dataset.weights,
        progress=_options.on_terminal(),
        callback=pictures.recorder(history, shows_start),
        **options,
    )
    result = replace(result, columns=tuple(dataset.columns))
    summary = summarize(dataset, result, progress=_options.on_terminal(), **scoring)
    if as_json:
        _options.print_dataset(dataset, as_json)
        for line in summary.notes:
            note(line)
        print_json(summary.as_dict())
    else:
        click.echo(summary)
    if output:
        distances = None
        if distance:
            X = dataset.X
            distances = own_distances(result, X) if is_limited else nearest(result, X)[1]
        write_labelled(output, dataset, result.labels, distances)
    if centers:
        write_centers(centers, result.original_centers, dataset.columns)
    if model:
        result.save(model)
    pictures.draw(summary, history, shows_start)
