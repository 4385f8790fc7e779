"""Each cluster's exact sums."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._base.table_view import Values
from .._base.types import Floats, Indices, Labels, Points
from ._core import SumFormat


class Means(NamedTuple):
    centers: Points
    weights: Floats
    shift: float  # the squared shifts from the previous centres, added
    gain: float  # the same, each times its cluster's weight: the fall in inertia
    empty: int


@dataclass(frozen=True, eq=False)
class Totals:
    """Those of one format add exactly, so their order and their grouping do not matter."""

    format: SumFormat
    values: Floats  # laid out as fk_sum_format says

    def __add__(self, other: Totals) -> Totals:
        return Totals(self.format, self.values + other.values)

    def copy(self) -> Totals:
        return Totals(self.format, self.values.copy())

    @property
    def counts(self) -> Indices:
        """Of each cluster's rows of positive weight."""
        return self.values[:, self.format.count_at].astype(np.int64)

    def move(
        self,
        matrix: Values,
        cosine: bool,
        weights: Floats | None,
        sources: Labels | None,
        targets: Labels,
        threads: int,
    ) -> None:
        """Takes rows out of their sources, if they have any, and adds them to their targets."""
        self.format.move_rows(self.values, matrix, cosine, weights, sources, targets, threads)

    def means(self, previous: Floats, cosine: bool, threads: int) -> Means:
        """An empty cluster keeps its previous centre."""
        return Means(*self.format.means(self.values, previous, cosine, threads))
