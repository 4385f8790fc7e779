from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from .._clustering import load
from .._text import listing
from ..io import write_labelled
from ..io._columns import UnknownColumn
from . import _options
from ._output import check_outputs, note, print_json


@click.command("predict")
@click.argument("model", type=click.Path(path_type=Path))
@_options.file_options
@click.option("--columns", multiple=True, help="The model's columns in FILE.  [default: by name]")
@click.option("-o", "--output", type=_options.OUTPUT, help="Write the rows with a cluster column.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(model: Path, file: str, output: Path | None, as_json: bool, **options: Any) -> None:
    """Label new rows with a saved model, its columns and its scaling.

    Without -o it prints one label for each row, and an empty line for a row with a missing value.

    \b
    Example:
      fastkm cluster old.csv -k 8 --scale --model model.npz
      fastkm predict model.npz new.csv -o labelled.csv
    """
    check_outputs([output], [model, file])
    result = load(model)
    try:
        wanted = options["columns"] or result.columns or ()
        dataset = _options.load(file, options | {"columns": wanted})
    except UnknownColumn as error:
        needed = listing(result.columns or ())
        raise ValueError(
            f"{error}. The model needs {needed}; --columns says where they are"
        ) from None
    labels = result.predict(dataset.X)
    for line in dataset.notes:
        note(line)
    if output:
        write_labelled(output, dataset, labels)
    found = iter(labels.tolist())
    by_row = [next(found) if used else None for used in dataset.used]
    if as_json:
        print_json({"n_rows": len(labels), "columns": dataset.columns, "labels": by_row})
    elif not output:
        click.echo("\n".join("" if label is None else str(label) for label in by_row))
