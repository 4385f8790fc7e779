"""Writes a file's rows with their clusters, and centres that can be read back."""

from __future__ import annotations

import csv
import gzip
import io
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext, suppress
from itertools import chain, count, repeat
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.atomic import replacing
from .._base.extras import needs
from .._base.types import Floats, Labels
from . import _numbers
from ._dataset import Dataset
from ._table import TEXT_SUFFIXES, Cells, objects

_TYPED = (".xlsx", ".parquet", ".json", ".jsonl", ".ndjson")
_BLOCK_CELLS = 1 << 18


def format_of(path: str | os.PathLike[str]) -> str:
    suffix = Path(os.fspath(path).lower().removesuffix(".gz")).suffix
    if suffix not in (*TEXT_SUFFIXES, *_TYPED, ".npy"):
        raise ValueError(
            f"{path} must end in .csv, .tsv, .txt, .xlsx, .parquet, .jsonl, .json or .npy"
        )
    return suffix


def _write(path: str | os.PathLike[str], parts: Iterable[bytes]) -> None:
    is_zipped = os.fspath(path).lower().endswith(".gz")
    with (
        replacing(path) as file,
        gzip.GzipFile("", "wb", 6, file) if is_zipped else nullcontext(file) as out,
    ):
        out.writelines(parts)


def _npy_bytes(array: NDArray[Any]) -> bytes:
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def _values(cells: Cells) -> list[Any]:
    if isinstance(cells, np.ndarray):
        return list(cells.tolist())
    try:
        return list(cells.to_pylist())
    except (OverflowError, ValueError):  # a time that Python's own types cannot hold
        return list(cells.cast("string").to_pylist())


def _rows(columns: Sequence[Cells]) -> Iterator[Sequence[Any]]:
    size = 1 + _BLOCK_CELLS // len(columns)
    for start in range(0, len(columns[0]), size):
        yield from zip(*(_values(column[start : start + size]) for column in columns), strict=True)


def _plain(value: Any) -> Any:
    """For what JSON has no type."""
    if isinstance(value, np.ndarray):
        return value.tolist()
    return value.hex() if isinstance(value, bytes) else str(value)


def _flat(value: Any) -> Any:
    """A list or a record as JSON, and bytes in hexadecimal, for a format that holds neither."""
    if isinstance(value, list | dict | np.ndarray):
        return json.dumps(value, default=_plain, ensure_ascii=False)
    return _plain(value) if isinstance(value, bytes) else value


def _as_text(cell: Any) -> Any:
    """Keeps a spreadsheet from taking text in a CSV file for a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    is_text = is_formula and not (_numbers.is_number(cell) or _numbers.is_missing(cell))
    return f"'{cell}" if is_text else cell


def _delimited(rows: Iterable[Sequence[Any]], sep: str) -> Iterator[bytes]:
    for row in rows:
        line = io.StringIO()
        csv.writer(line, delimiter=sep).writerow(_as_text(_flat(cell)) for cell in row)
        yield (line.getvalue().removesuffix("\r\n") + "\n").encode(errors="backslashreplace")


def _json(names: list[str], rows: Iterable[Sequence[Any]], as_list: bool) -> Iterator[bytes]:
    if len(set(names)) < len(names):
        raise ValueError("JSON cannot hold two columns of one name; write .csv or .parquet")
    for number, row in enumerate(rows):
        record = {
            name: None if isinstance(cell, float) and cell != cell else cell
            for name, cell in zip(names, row, strict=True)
        }
        text = json.dumps(record, default=_plain)
        yield (f"{',' if number else '['}\n{text}" if as_list else f"{text}\n").encode()
    yield b"\n]\n" * as_list


def _arrow_column(cells: Cells) -> Any:
    """A column of several types becomes text."""
    import pyarrow as pa

    if not isinstance(cells, np.ndarray) or cells.dtype != object:
        return cells
    kinds = {float if type(cell) is int else type(cell) for cell in cells if cell is not None}
    if len(kinds - {np.ndarray}) <= 1:
        with suppress(pa.ArrowException, OverflowError):
            return pa.array(cells.tolist())
    return pa.array([None if cell is None else str(_flat(cell)) for cell in cells], pa.string())


def _composed(suffix: str, names: list[str], columns: Sequence[Cells]) -> Iterator[bytes]:
    with needs("tables"):
        if suffix == ".xlsx":
            from ._workbook import workbook_bytes

            rows = (list(map(_flat, row)) for row in chain([names], _rows(columns)))
            yield workbook_bytes(rows, len(columns[0]) + 1, len(names))
        elif suffix == ".parquet":
            import pyarrow as pa

            from ._typed import parquet_bytes

            yield parquet_bytes(pa.table(list(map(_arrow_column, columns)), names=names))
        elif suffix in _TYPED:
            yield from _json(names, _rows(columns), suffix == ".json")
        else:
            yield from _delimited(chain([names], _rows(columns)), "\t" if suffix == ".tsv" else ",")


def _unused(name: str, names: Sequence[str]) -> str:
    taken = {name.casefold() for name in names}
    return next(n for i in count(1) if (n := f"{name}_{i}" if i > 1 else name) not in taken)


def write_labelled(
    path: str | os.PathLike[str], dataset: Dataset, labels: Labels, distances: Floats | None = None
) -> None:
    """The file as it was, with a last column of clusters, and one of any `distances`.

    A row that was left out has neither. Another suffix converts the table's rows to that format;
    a .npy file holds only the labels, with -1 for none.
    """
    table, suffix = dataset.table, format_of(path)
    if suffix == ".npy":
        if distances is not None:
            raise ValueError(
                f"{path} can hold only the labels; for distances, write .csv or .parquet"
            )
        return _write(path, [_npy_bytes(np.array(dataset.by_row(labels, -1), np.int32))])
    given = {"cluster": labels} | ({} if distances is None else {"distance": distances})
    added = {_unused(name, table.names): dataset.by_row(values) for name, values in given.items()}
    if (parts := table.extended(suffix, added)) is None:
        names = [
            title or name
            for title, name in zip(chain(table.titles, repeat("")), table.names, strict=False)
        ]
        saved = table.saved_columns(suffix in _TYPED)
        columns = [*saved, *map(objects, added.values())]
        parts = _composed(suffix, [*names[: len(saved)], *added], columns)
    _write(path, parts)


def write_centers(path: str | os.PathLike[str], centers: Floats, columns: Sequence[str]) -> None:
    """One row for each centre, under the columns' names."""
    # Names that are all numbers would be read back as a centre.
    names = [f"column {name}" if _numbers.is_number(name) else name for name in columns]
    suffix = format_of(path)
    _write(
        path,
        [_npy_bytes(centers)] if suffix == ".npy" else _composed(suffix, names, list(centers.T)),
    )
