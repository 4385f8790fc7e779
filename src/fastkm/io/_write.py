"""Writes a file's rows with their clusters, and centres that can be read back."""

from __future__ import annotations

import csv
import gzip
import io
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from .._extras import needs
from .._types import Floats, Labels
from . import _layout, _numbers
from ._columns import read_numbers
from ._dataset import Dataset
from ._table import Table, Text
from .atomic import replacing

_BINARY = (".xlsx", ".parquet", ".npy")
_TEXT = ("", ".csv", ".tsv", ".txt", ".tab", ".dat", ".data", ".out")
_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_SHEET_ROWS, _SHEET_COLUMNS = 1_048_576, 16_384


def _suffix(path: str | os.PathLike[str]) -> str:
    suffix = Path(os.fspath(path).lower().removesuffix(".gz")).suffix
    if suffix not in _TEXT + _BINARY:
        raise ValueError(f"{path} must end in .csv, .tsv, .txt, .xlsx, .parquet or .npy")
    return suffix


def _write_lines(path: str | os.PathLike[str], lines: Iterable[str], encoding: str) -> None:
    with replacing(path) as file:
        zipped = (
            gzip.GzipFile("", "wb", 6, file) if os.fspath(path).lower().endswith(".gz") else None
        )
        text = io.TextIOWrapper(zipped or file, encoding, newline="")
        text.writelines(lines)
        text.detach()
        if zipped:
            zipped.close()


def _as_text(cell: Any) -> Any:
    """Keeps a spreadsheet from taking text in a CSV file for a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula and not _numbers.is_number(cell) else cell


def _delimited(rows: Iterable[Sequence[Any]], sep: str) -> Iterator[str]:
    for row in rows:
        line = io.StringIO()
        csv.writer(line, delimiter=sep).writerow(map(_as_text, row))
        yield line.getvalue().removesuffix("\r\n") + "\n"


def _write_sheet(path: str | os.PathLike[str], rows: list[Sequence[Any]]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    if len(rows) > _SHEET_ROWS or len(rows[0]) > _SHEET_COLUMNS:
        raise ValueError("the table is too large for a sheet; write .csv or .parquet")
    book = Workbook()
    sheet = book.worksheets[0]
    for i, row in enumerate(rows, 1):
        for j, value in enumerate(row, 1):
            # A sheet keeps 15 digits, which would change a long id.
            if isinstance(value, float) or (isinstance(value, int) and abs(value) < 1e15):
                sheet.cell(i, j, value)
            elif value is not None:
                sheet.cell(i, j, ILLEGAL_CHARACTERS_RE.sub("\ufffd", str(value))).data_type = "s"
    with replacing(path) as file:
        book.save(file)


def _write_columns(
    path: str | os.PathLike[str], names: list[str], columns: Sequence[list[Any]]
) -> None:
    rows: list[Sequence[Any]] = [names, *zip(*columns, strict=True)]
    with needs("tables"):
        if _suffix(path) == ".xlsx":
            _write_sheet(path, rows)
        elif _suffix(path) == ".parquet":
            import pyarrow
            from pyarrow import parquet

            with replacing(path) as file:
                parquet.write_table(pyarrow.table(list(columns), names=names), file)
        else:
            _write_lines(path, _delimited(rows, _SEPARATORS.get(_suffix(path), ",")), "utf-8")


def _typed_columns(table: Table) -> list[list[Any]]:
    """Numbers where a whole column is plainly numbers, and otherwise the cells as they stand."""
    width = len(table.names)
    if not table.text:
        if isinstance(table.cells, np.ndarray):
            columns = table.cells.T.tolist()
            return [[None if x != x else x for x in column] for column in columns]
        frame = table.cells.astype(object).where(table.cells.notna(), None)
        return [frame[index].tolist() for index in range(width)]
    rows = [_layout.cells_of(row.text, table.text.sep) + [""] * width for row in table.text.rows]
    columns = [[row[index] or None for row in rows] for index in range(width)]
    for index, cells in enumerate(columns):
        values, is_text, fault = read_numbers(table, index, None)
        # Leading zeros, units and digits past float64's would be lost in a number.
        plain = all(not cell or _numbers.is_plain(cell) for cell in cells)
        if plain and not is_text and not fault:
            columns[index] = [None if math.isnan(x) else x for x in values.tolist()]
    return columns


def _appended(text: Text, width: int, name: str, clusters: list[int | None]) -> Iterator[str]:
    gap = "\t" if text.sep == _layout.WHITESPACE and "\t" in text.rows[0].text else text.sep
    absent = "NA" if text.sep == _layout.WHITESPACE else ""

    def extended(line: str, cell: object) -> str:
        short = width - len(_layout.cells_of(line, text.sep))
        if short < 0:  # empty cells past the last column
            line = line.rsplit(gap, -short)[0]
        return (
            f"{line}{(gap + absent) * short}{gap}{absent if cell is None else cell}{text.newline}"
        )

    if text.header:
        yield extended(text.header.text, name)
    yield from map(extended, (row.text for row in text.rows), clusters)


def write_labelled(path: str | os.PathLike[str], dataset: Dataset, labels: Labels) -> None:
    """The file's rows, unchanged and in order, with a last column of clusters.

    A row that was left out has no cluster. The suffix picks the format; a .npy file holds only the
    labels, with -1 for none.
    """
    table, every_label = dataset.table, np.full(len(dataset.used), -1, np.int32)
    every_label[dataset.used] = labels
    if _suffix(path) == ".npy":
        with replacing(path) as file:
            np.save(file, every_label)
        return
    clusters = [None if label < 0 else label for label in every_label.tolist()]
    taken = {name.casefold() for name in table.names}
    name = next(n for i in count(1) if (n := f"cluster_{i}" if i > 1 else "cluster") not in taken)
    text, suffix = table.text, _suffix(path)
    converted = text and (suffix, text.sep == "\t") in ((".tsv", False), (".csv", True))
    if text and not (converted or table.is_sheet or suffix in _BINARY):
        _write_lines(path, _appended(text, len(table.names), name, clusters), text.encoding)
    else:
        _write_columns(path, [*table.names, name], [*_typed_columns(table), clusters])


def write_centers(path: str | os.PathLike[str], centers: Floats, columns: Sequence[str]) -> None:
    """One row for each centre, under the columns' names."""
    if _suffix(path) == ".npy":
        with replacing(path) as file:
            np.save(file, centers)
    else:
        # Names that are all numbers would be read back as a centre.
        names = [f"column {name}" if _numbers.is_number(name) else name for name in columns]
        _write_columns(path, names, centers.T.tolist())
