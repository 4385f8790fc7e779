"""From a file to the matrix that is clustered: which columns, which rows, and why."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._inputs import as_matrix
from .._machine import thread_count
from .._text import listing
from .._types import Floats, Matrix
from . import _columns
from ._columns import Columns
from ._table import Header, Table, read_table

_BLOCK_VALUES = 1 << 22


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """The usable rows and columns of a file.

    Attributes
    ----------
    X : array of shape (rows used, columns used)
    columns : their names
    used : bool array, for each row of the file
        False where a used column has a missing value.
    truth, weights : arrays for the used rows, or None
    notes : what was left out, and why
    """

    X: Matrix
    columns: list[str]
    used: NDArray[np.bool_]
    truth: NDArray[Any] | None
    weights: Floats | None
    notes: list[str]
    table: Table

    def column(self, wanted: str | int) -> Floats:
        """Any numeric column of the file, for the used rows. Missing values are NaN."""
        index = _columns.find_column(self.table.names, wanted)
        return _usable(self.table, index, None)[self.used].astype(np.float64)

    def read_centers(self, path: str | os.PathLike[str]) -> Floats:
        """A file of centres for these columns: matched by name if it has a header."""
        table = read_table(path)
        by_name = table.has_header and all(
            _columns.find_named(table.names, name) is not None for name in self.columns
        )
        if not by_name and len(table.names) != len(self.columns):
            raise ValueError(
                f"{path} has {len(table.names)} columns, but {len(self.columns)} are clustered: "
                f"{listing(self.columns)}"
            )
        wanted: Columns = self.columns if by_name else range(1, len(self.columns) + 1)
        centers = _select(table, wanted, (), None, None, None)
        if not centers.used.all():
            raise ValueError(f"centre {centers.used.argmin() + 1} in {path} has a missing value")
        return centers.X.astype(np.float64)

    def __repr__(self) -> str:
        lines = [
            f"Rows: {len(self.X):,}" + f" of {len(self.used):,}" * (not self.used.all()),
            f"Columns: {listing(self.columns)}",
        ]
        return "\n".join(lines + [note[0].upper() + note[1:] for note in self.notes])


def _usable(table: Table, index: int, decimal: str | None) -> NDArray[Any]:
    numbers = _columns.read_numbers(table, index, decimal)
    if numbers.fault:
        raise ValueError(numbers.fault)
    return numbers.values


def _choose(
    table: Table, candidates: list[int], decimal: str | None, notes: list[str]
) -> dict[int, NDArray[Any]]:
    """The numeric columns, without row ids."""
    chosen: dict[int, NDArray[Any]] = {}
    left_out: dict[str, list[int]] = {"text": [], "mostly empty": [], "a row id": []}
    for index in candidates:
        values, is_text, fault = _columns.read_numbers(table, index, decimal)
        if is_text:
            left_out["text"].append(index)
        elif fault:
            raise ValueError(f"{fault}; correct it, or leave the column out with --ignore")
        elif values.dtype.kind == "f" and np.isnan(values).mean() > 0.5:
            left_out["mostly empty"].append(index)
        else:
            chosen[index] = values
    ids = [index for index, values in chosen.items() if _columns.is_row_id(table, index, values)]
    left_out["a row id"] = ids if len(ids) < len(chosen) else ids[: len(ids) > 1]
    for reason, indices in left_out.items():
        if indices:
            hint = " (--columns keeps it)" * (reason == "a row id")
            notes.append(
                f"left out as {reason}: {listing([table.names[i] for i in indices])}{hint}"
            )
    return {i: values for i, values in chosen.items() if i not in left_out["a row id"]}


def _stacked(columns: list[NDArray[Any]]) -> Matrix:
    """In rows, and as bytes if they are bytes: pixels then cluster much faster."""
    is_bytes = all(c.dtype.kind in "biu" and c.min() >= 0 and c.max() <= 255 for c in columns)
    by_column = np.array(columns, np.uint8 if is_bytes else np.float64)
    blocks = range(0, by_column.shape[1], 256)  # a transpose in blocks stays in cache
    return np.concatenate([np.ascontiguousarray(by_column[:, i : i + 256].T) for i in blocks])


def _missing_rows(table: Table, X: Matrix, indices: list[int]) -> NDArray[np.bool_]:
    missing = np.zeros(len(X), bool)
    try:
        _core.Rows(X, None, False, 0, thread_count(None))  # the fastest check that all are finite
    except _core.BadValue:
        step = 1 + _BLOCK_VALUES // X.shape[1]
        for start in range(0, len(X), step):
            block = X[start : start + step]
            if np.isinf(block).any():
                row, column = np.argwhere(np.isinf(block))[0]
                raise ValueError(
                    f"{table.place(start + row, indices[column])} is infinite"
                ) from None
            missing[start : start + step] = np.isnan(block).any(axis=1)
    return missing


def _truth_file(path: str | os.PathLike[str], rows: int) -> NDArray[Any]:
    """One label to a line. The count of rows tells whether the first is a header."""
    table = read_table(path, sep="\t", header=None)
    if len(table.cells) == rows + 1 and table.text:
        table = read_table(path, sep="\t", header=table.text.rows[0].line)
    if table.cells.shape != (rows, 1):
        raise ValueError(
            f"{path} needs one label for each of {rows:,} rows, not {len(table.cells):,}"
        )
    labels = table.column(0)
    if len(set(labels.tolist())) == rows > 20:
        raise ValueError(f"every line of {path} differs; it must hold only the column of labels")
    return labels


def _select(
    table: Table,
    columns: Columns | None,
    ignore: Columns,
    truth: str | int | os.PathLike[str] | None,
    weights: str | int | None,
    decimal: str | None,
) -> Dataset:
    names, notes = table.names, list(table.notes)
    skipped = set(_columns.find_columns(names, ignore))
    labels = row_weights = None
    if isinstance(truth, os.PathLike) or (
        isinstance(truth, str)
        and os.path.isfile(truth)
        and _columns.find_named(names, truth) is None
    ):
        labels = _truth_file(truth, len(table.cells))
    elif truth is not None:
        skipped.add(index := _columns.find_column(names, truth))
        labels = table.column(index)
    if weights is not None:
        skipped.add(index := _columns.find_column(names, weights))
        row_weights = _usable(table, index, decimal).astype(np.float64)
        if (negative := row_weights < 0).any():
            raise ValueError(f"{table.place(int(negative.argmax()), index)} is a negative weight")

    named = range(len(names)) if columns is None else _columns.find_columns(names, columns)
    indices = [index for index in named if index not in skipped]
    if isinstance(table.cells, np.ndarray) and indices:
        everything = indices == list(range(len(names)))
        X = as_matrix(table.cells if everything else np.take(table.cells, indices, axis=1))
    else:
        if columns is None:
            chosen = _choose(table, indices, decimal, notes)
        else:
            chosen = {index: _usable(table, index, decimal) for index in indices}
        if not chosen:
            raise ValueError(f"no column of numbers is left among {listing(names)}")
        indices, X = list(chosen), _stacked(list(chosen.values()))

    missing = _missing_rows(table, X, indices)
    if labels is not None:
        labels, unlabelled = _columns.read_labels(labels, notes)
        missing |= unlabelled
    if row_weights is not None:
        missing |= np.isnan(row_weights)
    if missing.any():
        gaps = np.isnan(X[missing]).sum(axis=0)
        worst = f", most often {names[indices[gaps.argmax()]]}" * bool(gaps.any())
        if missing.all():
            raise ValueError(f"every row has a missing value{worst}; choose --columns")
        notes.append(f"left out for a missing value{worst}: {missing.sum():,} of the rows")
    kept = ~missing if missing.any() else slice(None)
    return Dataset(
        X[kept],
        [names[index] for index in indices],
        ~missing,
        None if labels is None else labels[kept],
        None if row_weights is None else row_weights[kept],
        notes,
        table,
    )


def read_dataset(
    path: str | os.PathLike[str],
    *,
    columns: Columns | None = None,
    ignore: Columns = (),
    truth: str | int | os.PathLike[str] | None = None,
    weights: str | int | None = None,
    sep: str | None = None,
    header: Header = "auto",
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> Dataset:
    """Reads delimited text (also gzipped, or "-" for standard input), xlsx, Parquet, .npy or IDX.

    Parameters
    ----------
    columns, ignore : names, positions from 1, or ranges such as "3..7"
        By default, every numeric column that is not a row id.
    truth : a column, or a file with one label for each row
    weights : a column
    sep, encoding, decimal, sheet : found from the file unless given; " " is any whitespace
    header : the header's line from 1, None for no header, or "auto"
    """
    table = read_table(path, sep, header, encoding, decimal, sheet)
    return _select(table, columns, ignore, truth, weights, decimal)
