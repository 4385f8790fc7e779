"""From a file to the matrix that is clustered: which columns, which rows, and why."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _engine
from .._base.frames import part_names
from .._base.inputs import as_count, as_matrix
from .._base.sparse import SparseView, is_sparse
from .._base.text import listing, option
from .._base.types import Floats, Matrix
from .._engine import thread_count
from ._cells import holds_text, read_labels
from ._columns import Columns, ModelColumns, find_column, find_columns, find_each_named, find_named
from ._features import Features, choose_features, named_features
from ._formats import read_table
from ._sparse import SparseTable
from ._table import Cells, Header, Options, Table, TooLarge, check_size
from ._totals import find_totals

_BLOCK_VALUES = 1 << 20


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """The usable rows and columns of a file.

    Attributes
    ----------
    X : array of shape (rows used, columns used); for a sparse file, a SciPy CSR array
    columns : their names
    used : bool array, for each row of the file
        False for a total, and where a used column has a missing value.
    truth, weights : arrays for the used rows, or None
    notes : what was left out, and why
    """

    X: Any
    columns: list[str]
    used: NDArray[np.bool_]
    truth: NDArray[Any] | None
    weights: Floats | None
    notes: list[str]
    table: Table

    def column(self, wanted: str | int) -> Floats:
        """Any numeric column of the file, for the used rows. Missing values are NaN."""
        return _numbers_of(self.table, find_column(self.table.names, wanted), None)[self.used]

    def dense(self) -> Dataset:
        """With an array as X, if that fits the memory."""
        if not is_sparse(self.X):
            return self
        check_size(8 * math.prod(self.X.shape))
        return replace(self, X=self.X.toarray())

    def by_row(self, values: ArrayLike, absent: int | None = None) -> list[Any]:
        """The used rows' values, spread over all the rows of the file."""
        cells = np.full(len(self.used), absent, object)
        cells[self.used] = np.asarray(values).tolist()
        return list(cells)

    def read_centers(self, path: str | os.PathLike[str]) -> Floats:
        """A file of centres for these columns: matched by name if it has a header."""
        with _naming(path):
            table = read_table(path, Options(footer=0))
            centers = _select(table, self._places_in(table), (), None, None, Options(footer=0))
            if not centers.used.all():
                raise ValueError(f"centre {centers.used.argmin() + 1} has a missing value")
        return np.asarray(centers.dense().X, np.float64)

    def _places_in(self, table: Table) -> Columns:
        names = [name.removeprefix("column ") for name in table.names]  # see `write_centers`
        found = list(find_each_named(names, (n.removeprefix("column ") for n in self.columns)))
        if table.titles and None not in found:
            return [index + 1 for index in found if index is not None]
        shares_names = table.titles and self.table.titles and set(found) != {None}
        if shares_names or len(names) != len(self.columns):
            raise ValueError(
                f"it has {listing(table.names)}, but the columns are {listing(self.columns)}"
            )
        return range(1, len(names) + 1)

    def __repr__(self) -> str:
        lines = [
            f"Rows: {self.X.shape[0]:,}" + f" of {len(self.used):,}" * (not self.used.all()),
            f"Columns: {listing(self.columns)}",
        ]
        return "\n".join(lines + [note[0].upper() + note[1:] for note in self.notes])


@contextmanager
def _naming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Puts the file's name in front of an error about its content."""
    name = "standard input" if path == "-" else os.fspath(path)
    try:
        yield
    except MemoryError:
        raise ValueError(f"{name}: {TooLarge()}") from None
    except (ValueError, TypeError) as error:
        error.args = (f"{name}: {error}",)
        raise


def _numbers_of(table: Table, index: int, decimal: str | None) -> Floats:
    values = named_features(table, [index], decimal, [])[index]
    if values.ndim > 1:
        raise ValueError(f"column {table.names[index]!r} holds vectors, and not single numbers")
    return values.astype(np.float64)


def _stacked(features: Features) -> Matrix:
    """In rows, and in a narrow type if they have one: pixels then cluster much faster."""
    columns = list(features.values())
    if any(column.ndim > 1 for column in columns):
        return as_matrix(np.column_stack(columns) if columns[1:] else columns[0], "the file")
    is_bytes = all(c.dtype.kind in "iu" and c.min() >= 0 and c.max() <= 255 for c in columns)
    is_single = all(column.dtype == np.float32 for column in columns)
    dtype = np.uint8 if is_bytes else np.float32 if is_single else np.float64
    X, rows = (
        np.empty((len(columns[0]), len(columns)), dtype),
        max(64, _BLOCK_VALUES // len(columns)),
    )
    for start in range(0, len(X), rows):  # a transpose in blocks stays in cache
        X[start : start + rows] = np.array([c[start : start + rows] for c in columns], dtype).T
    return X


def _missing_rows(table: Table, X: Matrix, sources: list[int]) -> NDArray[np.bool_]:
    if is_sparse(X):
        view = SparseView.of(X)
        if (is_infinite := np.isinf(view.data)).any():
            row, column = view.cell_at(int(is_infinite.argmax()))
            raise ValueError(f"{table.place(row, sources[column])} is infinite")
        return view.per_row(np.logical_or, np.isnan(view.data))
    missing = np.zeros(len(X), bool)
    try:
        _engine.Prepared(
            X, None, False, 0, thread_count(None)
        )  # the fastest check that all are finite
    except ValueError:
        step = 1 + _BLOCK_VALUES // X.shape[1]
        for start in range(0, len(X), step):
            block = X[start : start + step]
            if np.isinf(block).any():
                row, column = np.argwhere(np.isinf(block))[0]
                raise ValueError(
                    f"{table.place(start + row, sources[column])} is infinite"
                ) from None
            missing[start : start + step] = np.isnan(block).any(axis=1)
    return missing


def _count_gaps(X: Any) -> Any:
    """In each column."""
    if is_sparse(X):
        return np.bincount(X.indices[np.isnan(X.data)], minlength=X.shape[1])
    return np.isnan(X).sum(axis=0)


def _truth_file(path: str | os.PathLike[str], rows: int) -> Cells:
    """One label to a line. The count of rows tells whether the first is a header."""
    with _naming(path):
        table = read_table(path, Options("\t", None, 0))
        if len(table) == rows + 1 and table.lines is not None:
            table = read_table(path, Options("\t", int(table.lines[0]), 0))
        if (len(table), len(table.columns)) != (rows, 1):
            raise ValueError(f"it needs one label for each of {rows:,} rows, not {len(table):,}")
        if len(set(np.asarray(table.columns[0]).tolist())) == rows > 20:
            raise ValueError("every line differs; it must hold only the column of labels")
    return table.columns[0]


def _matrix(
    table: Table, columns: Columns | None, skipped: set[int], decimal: str | None, notes: list[str]
) -> tuple[Matrix, list[str], list[int]]:
    """The values, and for each of their columns its name and its source in the table."""
    names = table.names
    named = range(len(names)) if columns is None else find_columns(names, columns)
    indices = [index for index in named if index not in skipped]
    if isinstance(table.columns, np.ndarray) and indices:
        everything = indices == list(range(len(names)))
        array = table.columns.T if everything else np.take(table.columns.T, indices, axis=1)
        return as_matrix(array, "the array"), [names[index] for index in indices], indices
    if isinstance(table, SparseTable):
        left_out = [index for index in table.declared if columns is None and index in indices]
        notes += [f"left out as {table.declared[index]}: {names[index]}" for index in left_out]
        if indices := indices[len(left_out) :]:
            return table.features(indices), [names[index] for index in indices], indices
    features = (choose_features if columns is None else named_features)(
        table, indices, decimal, notes
    )
    if not features:
        reasons = "; ".join(
            note for note in notes if note.startswith("left") or note == table.advice
        )
        raise ValueError(
            f"no column of numbers is left among {listing(names)} ({reasons})".removesuffix(" ()")
        )
    parts = {
        index: part_names(names[index], values.shape[1]) if values.ndim > 1 else [names[index]]
        for index, values in features.items()
    }
    found = [name for own in parts.values() for name in own]
    return _stacked(features), found, [index for index, own in parts.items() for _ in own]


def _select(
    table: Table,
    columns: Columns | None,
    ignore: Columns,
    truth: str | int | os.PathLike[str] | None,
    weights: str | int | None,
    options: Options,
) -> Dataset:
    if isinstance(table, SparseTable) and isinstance(columns, ModelColumns):
        table = table.covering(columns)
    notes, skipped = list(table.notes), set(find_columns(table.names, ignore))
    labels = row_weights = None
    is_file = (
        isinstance(truth, str) and os.path.isfile(truth) and find_named(table.names, truth) is None
    )
    if isinstance(truth, os.PathLike) or (isinstance(truth, str) and is_file):
        labels = _truth_file(truth, len(table))
    elif truth is not None:
        skipped.add(index := find_column(table.names, truth))
        labels = table.columns[index]
    if weights is not None:
        skipped.add(index := find_column(table.names, weights))
        row_weights = _numbers_of(table, index, options.decimal)
        if (negative := row_weights < 0).any():
            raise ValueError(f"{table.place(int(negative.argmax()), index)} is a negative weight")

    X, names, sources = _matrix(table, columns, skipped, options.decimal, notes)
    missing = _missing_rows(table, X, sources)
    if labels is not None:
        labels, unlabelled = read_labels(labels, notes)
        missing |= unlabelled
    if row_weights is not None:
        missing |= np.isnan(row_weights)
    used = ~missing
    if options.footer is None and table.lines is not None:
        others = sorted(set(range(len(table.columns))) - set(sources))
        totals = find_totals(
            table, X, [i for i in others[:8] if holds_text(table.columns[i])], notes
        )
        used[totals] = missing[totals] = False
    if missing.any():
        gaps = _count_gaps(X[missing])
        worst = f", most often {table.names[sources[gaps.argmax()]]}" * bool(gaps.any())
        if not used.any():
            raise ValueError(f"every row has a missing value{worst}; choose {option('columns')}")
        notes.append(f"left out for a missing value{worst}: {missing.sum():,} of the rows")
    kept = slice(None) if used.all() else used
    labels, row_weights = (None if each is None else each[kept] for each in (labels, row_weights))
    return Dataset(X if used.all() else X[used], names, used, labels, row_weights, notes, table)


def read_dataset(
    path: str | os.PathLike[str],
    *,
    columns: Columns | None = None,
    ignore: Columns = (),
    truth: str | int | os.PathLike[str] | None = None,
    weights: str | int | None = None,
    sep: str | None = None,
    header: Header = "auto",
    footer: int | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> Dataset:
    """Reads a table or an array, in any format that docs/cli.md lists. "-" is standard input.

    Parameters
    ----------
    columns, ignore : names, positions from 1, or ranges such as "3..7"
        By default a column of vectors or, without one, all columns of numbers but ids and codes.
    truth : a column, or a file with one label for each row
    weights : a column
    sep, encoding, decimal, sheet : found from the file unless given; " " is any whitespace
    header : the header's line from 1, None for no header, or "auto"
    footer : how many of the last lines are no data. Given, it ends the search for totals
    """
    if sep is not None and not (len(sep) == 1 and sep.isascii() and sep not in '"\r\n'):
        raise ValueError(f"{option('sep')} must be one ASCII character, not {sep!r}")
    if footer is not None:
        as_count(footer, "footer", least=0)
    options = Options(sep, header, footer, encoding, decimal, sheet)
    with _naming(path):
        return _select(read_table(path, options), columns, ignore, truth, weights, options)
