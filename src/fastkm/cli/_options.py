"""The options that the table commands share."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from ..io import Dataset, read_dataset
from ..io._table import Options, TooLarge
from ..io._write import format_of
from ..summary import dominant_column
from ._output import note

Command = TypeVar("Command", bound=Callable[..., Any])
OUTPUT = click.Path(dir_okay=False, path_type=Path)
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "whitespace": " ", "comma": ","}
_READ = ("columns", "ignore", "truth", "weights", *Options._fields)
COUNT, NATURAL = click.IntRange(min=1), click.IntRange(min=0)


def together(command: Command, *options: Callable[[Command], Command]) -> Command:
    for option in reversed(options):
        command = option(command)
    return command


def _separator(context: click.Context, option: click.Parameter, value: str | None) -> str | None:
    sep = value and _SEPARATORS.get(value.lower(), value)
    if sep is not None and len(sep) != 1:
        raise click.BadParameter("give one character, 'tab' or 'space'")
    return sep


def _header(context: click.Context, option: click.Parameter, value: str) -> Any:
    words = {"auto": "auto", "none": None, "no": None, "0": None, "yes": 1}
    if value.lower() not in words and not value.isdecimal():
        raise click.BadParameter("give the header's line from 1, or 'none'")
    return words[value.lower()] if value.lower() in words else int(value)


def parse_ks(
    context: click.Context, option: click.Parameter, value: str | None
) -> list[int] | None:
    if value is None:
        return None
    spans = [re.fullmatch(r"\s*(\d{1,6})(?:(?:\.\.|-)(\d{1,6}))?\s*", s) for s in value.split(",")]
    ranges = [range(int(span[1]), int(span[2] or span[1]) + 1) if span else () for span in spans]
    if not all(ranges):
        raise click.BadParameter("give a list such as 2,4,8 or a range such as 2..20")
    return [k for span in ranges for k in span]


def file_options(command: Command) -> Command:
    return together(
        command,
        click.argument("file"),
        click.option("--sep", callback=_separator, help="A character, 'tab' or 'space'."),
        click.option("--header", default="auto", callback=_header, help="Its line, or 'none'."),
        click.option("--footer", type=NATURAL, help="Last lines to skip.  [default: any totals]"),
        click.option("--encoding", help="Such as utf-8 or shift_jis."),
        click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
        click.option("--sheet", help="The sheet of a workbook.  [default: the first]"),
    )


def input_options(command: Command) -> Command:
    return together(
        command,
        click.option("--columns", multiple=True, help="Names or positions from 1, as a,b,5..9."),
        click.option("--ignore", multiple=True, help="Columns to leave out."),
        click.option("--truth", help="A column or a file of true labels, for NMI and purity."),
        click.option("--scale", is_flag=True, help="Give each column mean 0 and variance 1."),
        file_options,
        click.option("--metric", type=click.Choice(["euclidean", "cosine"]), default="euclidean"),
        click.option(
            "--silhouette",
            "others",
            type=click.Choice(["nearest", "all"]),
            default="nearest",
            help="Compare a row with the nearest other cluster, or with all other rows.",
        ),
        click.option(
            "--nmi",
            "average",
            type=click.Choice(["arithmetic", "geometric", "min", "max", "sum"]),
            default="arithmetic",
            help="How NMI joins the two entropies.",
        ),
        click.option("--json", "as_json", is_flag=True, help="Print JSON."),
    )


def fit_options(command: Command) -> Command:
    return together(
        command,
        click.option(
            "--init", default="auto", help="auto, tree, k-means++, random, first, or a file."
        ),
        click.option("--n-init", type=COUNT, default=1, show_default=True, help="Starts to try."),
        click.option(
            "--empty", type=click.Choice(["relocate", "drop", "keep"]), default="relocate"
        ),
        click.option(
            "--tol",
            type=click.FloatRange(min=0),
            default=1e-4,
            show_default=True,
            help="0 runs to a fixed point.",
        ),
        click.option("--max-iter", type=NATURAL, default=300, show_default=True),
        click.option("--weights", help="A column of row weights."),
        click.option(
            "--sample-size", type=COUNT, help="Rows to score.  [default: all, unless slow]"
        ),
    )


def load(file: str, options: dict[str, Any], dense_for: str = "") -> Dataset:
    """Reads the file, taking the options for that out of `options`."""
    given = {name: options.pop(name) for name in _READ if name in options}
    dataset = read_dataset(file, **{name: value for name, value in given.items() if value != ()})
    try:
        return dataset.dense() if dense_for else dataset
    except TooLarge:
        raise ValueError(
            f"{dense_for} needs dense rows, and {file} is too large for that"
        ) from None


def output_options(command: Command) -> Command:
    return together(
        command,
        click.option(
            "-o",
            "--output",
            type=OUTPUT,
            callback=check_format,
            help="Write the rows with a cluster column.",
        ),
        click.option("--distance", is_flag=True, help="Add each row's distance to its centre."),
    )


def check_format(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    if path:
        format_of(path)
    return path


def note_scale(dataset: Dataset, scale: bool) -> None:
    if not scale and (column := dominant_column(dataset.X)) is not None:
        note(f"the scale of {dataset.columns[column]!r} swamps the other columns; try --scale")


def print_dataset(dataset: Dataset, as_json: bool) -> None:
    """Beside JSON, what was left out is a message."""
    if not as_json:
        click.echo(dataset)
    for line in dataset.notes * as_json:
        note(line)


def on_terminal() -> bool:
    return sys.stderr.isatty()
