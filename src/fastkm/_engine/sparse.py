"""Centres for sparse rows. They are sparse too, and the engine indexes them by column."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.sparse import MAX_CENTERS, SparseView
from .._base.types import Floats
from . import _core


@dataclass(frozen=True, eq=False)
class Indexed:
    """They never change. Solvers treat them as they do an array of centres."""

    points: _core.Points

    @classmethod
    def of(cls, centers: Indexed | SparseView | Floats) -> Indexed:
        if isinstance(centers, Indexed):
            return centers
        if len(centers) > MAX_CENTERS:
            raise ValueError(f"sparse rows take at most {MAX_CENTERS:,} centres")
        view = centers if isinstance(centers, SparseView) else SparseView.of_dense(centers)
        return cls(_core.Sparse(view, False, 1).points())

    def _rows(self) -> SparseView:
        from scipy.sparse import csc_array

        return SparseView.of(csc_array(self.points.by_columns(), self.points.shape).tocsr())

    def __len__(self) -> int:
        return self.points.shape[0]

    def __getitem__(self, rows: slice | NDArray[Any]) -> SparseView:
        return self._rows()[rows]

    def astype(self, dtype: type) -> SparseView:
        return self._rows().astype(dtype)

    def toarray(self, threads: int) -> Floats:
        return self._rows().toarray(threads)


def first_axis(count: int, d: int) -> SparseView:
    """The direction that stands in for none."""
    return SparseView(np.ones(count), np.zeros(count, np.int64), np.arange(count + 1), (count, d))
