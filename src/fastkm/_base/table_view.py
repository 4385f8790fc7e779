"""A long pandas, polars or Arrow table, read where its columns lie."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .elements import IN_PLACE
from .frames import is_pandas
from .sparse import SparseView
from .types import Matrix

_LEAST_ROWS = 4096  # with fewer, a column is copied sooner than it is found
_LEAST_PIECE = 256  # rows, on average


@dataclass(frozen=True, eq=False)
class TableView:
    """Some rows of such a table. The engine reads them as a matrix of `dtype`."""

    source: Any
    pieces: list[list[NDArray[Any]]]  # of each column
    dtype: np.dtype[Any]
    shape: tuple[int, int]
    first: int = 0
    bound: list[Any] = field(default_factory=list)  # the binding's form of the pieces, once made

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    def __len__(self) -> int:
        return self.shape[0]

    def take(self, indices: NDArray[Any]) -> Matrix:
        rows, taken = self.first + indices, np.empty((len(indices), self.shape[1]), self.dtype)
        for column, pieces in zip(taken.T, self.pieces, strict=True):
            ends = np.cumsum([len(piece) for piece in pieces])
            holders = np.searchsorted(ends, rows, "right")
            for index in np.unique(holders):
                own = holders == index
                column[own] = pieces[index][rows[own] - ends[index]]
        return taken

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Matrix:
        return np.asarray(self.take(np.arange(len(self))), dtype)

    def __getitem__(self, rows: slice) -> TableView:
        start, stop, _ = rows.indices(len(self))
        return replace(self, shape=(stop - start, self.shape[1]), first=self.first + start)


Values: TypeAlias = Matrix | TableView | SparseView


def _pieces(table: Any) -> Iterator[list[NDArray[Any]]]:
    """Of each column. One with missing values is copied, with NaN for those."""
    if hasattr(type(table), "itercolumns"):  # Arrow
        for column in table.itercolumns():
            yield [chunk.to_numpy(False) for chunk in getattr(column, "chunks", [column])]
    elif hasattr(type(table), "get_columns"):  # polars
        for column in table.get_columns():
            chunks = column.get_chunks() if column.n_chunks() > 1 else [column]
            yield [chunk.to_numpy() for chunk in chunks]
    elif is_pandas(table):
        head = table.iloc[:1]
        if not np.may_share_memory(first := head.to_numpy(), head.to_numpy()):
            yield from ([column.to_numpy()] for _, column in table.items())
        elif first.dtype not in IN_PLACE and (whole := table.to_numpy()).flags.f_contiguous:
            yield from ([column] for column in whole.T)  # pandas has it as one array


def _common_type(types: set[np.dtype[Any]]) -> np.dtype[Any] | None:
    """What a copy of the table would be read as."""
    if not all(t.isnative and (t.kind in "biu" or t in (np.float32, np.float64)) for t in types):
        return None
    if np.dtype(bool) in types:
        return np.dtype(np.uint8 if len(types) == 1 else np.float64)
    common = np.result_type(*types)
    if common.itemsize == 1 or common.kind == "f":
        return common
    return np.dtype(np.float32 if common.itemsize == 2 else np.float64)


def view_of(table: Any) -> TableView | None:
    """None for anything else, and for a table that is short or holds more than plain numbers."""
    if not hasattr(type(table), "columns") or hasattr(type(table), "collect"):
        return None
    if not isinstance(rows := getattr(table, "shape", [0])[0], int) or rows < _LEAST_ROWS:
        return None
    pieces = []
    for chunks in _pieces(table):
        if len(chunks) * _LEAST_PIECE > rows:
            return None
        pieces.append([np.ascontiguousarray(chunk) for chunk in chunks if len(chunk)])
        if pieces[-1][0].ndim > 1 or pieces[-1][0].dtype.kind not in "biuf":
            return None
    if (
        not pieces
        or (dtype := _common_type({p.dtype for column in pieces for p in column})) is None
    ):
        return None
    return TableView(table, pieces, dtype, (rows, len(pieces)))
