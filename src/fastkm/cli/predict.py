from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from .._base.frames import is_numbered
from .._base.text import listing
from .._clustering import load, nearest
from ..io import write_labelled
from ..io._columns import ModelColumns, UnknownColumn
from . import _options
from ._output import Outputs, note, print_json


@click.command("predict")
@click.argument("model", type=click.Path(path_type=Path))
@_options.file_options
@click.option("--columns", multiple=True, help="The model's columns in FILE.  [default: by name]")
@_options.output_options
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(
    model: Path, file: str, output: Path | None, distance: bool, as_json: bool, **options: Any
) -> None:
    """Label new rows with a saved model, its columns and its scaling.

    Without -o it prints one label for each row, with any distance after a tab, and an empty line
    for a row that is left out.

    \b
    Example:
      fastkm cluster old.csv -k 8 --scale --model model.npz
      fastkm predict model.npz new.csv -o labelled.csv
    """
    Outputs([model, file]).claim(output)
    result = load(model)
    try:
        names = result.columns or ()
        wanted = options["columns"] or (() if is_numbered(names) else ModelColumns(names))
        dataset = _options.load(
            file, options | {"columns": wanted}, "a scaled model" * bool(result.scaling)
        )
    except UnknownColumn as error:
        needed = listing(result.columns or ())
        raise ValueError(
            f"{error}. The model needs {needed}; --columns says where they are"
        ) from None
    labels, distances = nearest(result, dataset.X)
    for line in dataset.notes:
        note(line)
    if output:
        write_labelled(output, dataset, labels, distances if distance else None)
    found = {"labels": dataset.by_row(labels)} | (
        {"distances": dataset.by_row(distances)} if distance else {}
    )
    if as_json:
        print_json({"n_rows": len(labels), "columns": dataset.columns} | found)
    elif not output:
        rows = zip(*found.values(), strict=True)
        click.echo("\n".join("" if None in row else "\t".join(map(str, row)) for row in rows))
