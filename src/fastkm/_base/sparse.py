"""Sparse rows, as the three arrays of SciPy's CSR. Whoever has any has SciPy."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .types import Floats, Indices, Matrix

MAX_ROWS, MAX_COLUMNS, MAX_CENTERS = 2**31 - 1, 2**24, 2**24
_BLOCK_VALUES = 1 << 21


def is_sparse(values: Any) -> bool:
    return hasattr(type(values), "tocsr") or type(values) is SparseView


def _by_blocks(work: Callable[[slice], Any], n: int, d: int, threads: int) -> list[Any]:
    """Of a dense matrix's rows. NumPy lets go of the GIL."""
    rows = 1 + _BLOCK_VALUES // d
    blocks = [slice(first, min(first + rows, n)) for first in range(0, n, rows)]
    if threads == 1 or len(blocks) < 4:
        return list(map(work, blocks))
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, blocks))


@dataclass(frozen=True, eq=False)
class SparseView:
    """Floats, and indices of one type. A row's columns may be in any order."""

    data: NDArray[Any]
    indices: NDArray[Any]
    indptr: NDArray[Any]
    shape: tuple[int, int]

    @classmethod
    def of(cls, rows: Any) -> SparseView:
        """Of a CSR array or matrix, which it never writes."""
        kind = np.int32 if rows.indices.dtype == rows.indptr.dtype == np.int32 else np.int64
        indices, indptr = (
            np.require(part, kind, ["C", "A"]) for part in (rows.indices, rows.indptr)
        )
        stored = slice(indptr[-1] if len(indptr) else 0)
        return cls(
            np.require(rows.data[stored], None, ["C", "A"]), indices[stored], indptr, rows.shape
        )

    @classmethod
    def of_dense(cls, matrix: Matrix, threads: int = 1) -> SparseView:
        n, d = matrix.shape
        found = _by_blocks(
            lambda rows: rows.start * d + np.flatnonzero(matrix[rows] != 0), n, d, threads
        )
        places = np.concatenate(found)
        rows_of, columns = np.divmod(places, d)
        indptr = np.searchsorted(rows_of, np.arange(n + 1))
        return cls(matrix[rows_of, columns].astype(np.float64), columns, indptr, (n, d))

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.data.dtype

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def is_long(self) -> bool:
        return bool(self.indices.dtype == np.int64)

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Matrix:
        raise TypeError("sparse rows are never made dense unasked")

    def __getitem__(self, rows: slice | NDArray[Any]) -> SparseView:
        """A copy of some rows."""
        starts = self.indptr[:-1][rows]
        lengths = self.indptr[1:][rows] - starts
        indptr = np.concatenate([[0], np.cumsum(lengths)])
        places = np.repeat(starts - indptr[:-1], lengths) + np.arange(indptr[-1])
        shape = len(starts), self.shape[1]
        kind = self.indices.dtype if indptr[-1] <= MAX_ROWS else np.int64
        indices = self.indices[places].astype(kind, copy=False)
        return SparseView(self.data[places], indices, indptr.astype(kind), shape)

    def with_data(self, data: NDArray[Any]) -> SparseView:
        return replace(self, data=data)

    def astype(self, dtype: type) -> SparseView:
        return self.with_data(self.data.astype(dtype))

    def csr(self) -> Any:
        from scipy.sparse import csr_array

        return csr_array((self.data, self.indices, self.indptr), self.shape)

    def toarray(self, threads: int = 1) -> Floats:
        """Most of the time goes to touching fresh pages, which threads can share."""
        spread = np.zeros(self.shape)
        rows_of = np.repeat(np.arange(len(self)), np.diff(self.indptr))

        def fill(rows: slice) -> None:
            stored = slice(self.indptr[rows.start], self.indptr[rows.stop])
            spread[rows_of[stored], self.indices[stored]] = self.data[stored]

        _by_blocks(fill, *self.shape, threads)
        return spread

    def summed(self) -> SparseView:
        """A copy in which the columns ascend, none is repeated, and no zero is stored."""
        rows = self.csr().copy()
        rows.sum_duplicates()
        rows.eliminate_zeros()
        return SparseView.of(rows)

    def per_row(self, join: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
        """Joins one value for each stored one. A row without any gets 0."""
        joined, has_some = np.zeros(len(self), values.dtype), np.diff(self.indptr) > 0
        joined[has_some] = join.reduceat(values, self.indptr[:-1][has_some])
        return joined

    def blank_rows(self) -> Indices:
        if self.data.all():
            return np.flatnonzero(self.indptr[1:] == self.indptr[:-1])
        return np.flatnonzero(~self.per_row(np.logical_or, self.data != 0))

    def cell_at(self, place: int) -> tuple[int, int]:
        return int(np.searchsorted(self.indptr, place, "right")) - 1, int(self.indices[place])

    def damage(self, name: str) -> ValueError:
        return ValueError(
            f"{name} is a damaged sparse matrix: its indices do not fit its shape {self.shape}"
        )


def stacked(parts: list[Any]) -> Any:
    """The rows of dense arrays, or of sparse ones."""
    if not is_sparse(parts[0]):
        return np.concatenate(parts)
    from scipy.sparse import vstack

    return SparseView.of(vstack([part.csr() for part in parts], "csr")) if parts[1:] else parts[0]


def dense(points: Any, threads: int = 1) -> Floats:
    """Centres of any kind, as an array that no one else has."""
    values: Floats = points.copy() if isinstance(points, np.ndarray) else points.toarray(threads)
    return values
