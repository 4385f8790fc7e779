"""The seam between the algorithms and wherever the rows are.

Distances are squared; under `cosine`, they are between directions.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from .._base.sparse import stacked
from .._base.types import Floats, Indices, Labels, Points
from .._engine import Means, Prepared, Steps, Totals


class FarRows(NamedTuple):
    """Rows of positive weight that lie off their centres."""

    indices: Indices
    values: Points
    weights: Floats
    labels: Labels
    distances: Floats  # the deciding ones
    cutoff: float  # every row that is farther than this is here

    def at(self, places: Indices) -> FarRows:
        indices, values, weights, labels, distances, cutoff = self
        parts = indices[places], values[places], weights[places], labels[places], distances[places]
        return FarRows(*parts, cutoff)


def join_far_rows(parts: Sequence[FarRows]) -> FarRows:
    *arrays, cutoffs = zip(*parts, strict=True)
    indices, values, weights, labels, distances = (stacked(list(each)) for each in arrays)
    return FarRows(indices, values, weights, labels, distances, max(cutoffs))


class Importance(NamedTuple):
    """A row's importance: its weight, times `typical` plus its distance to any centres given."""

    seed: int
    centers: Points | None
    typical: float


class Draw(NamedTuple):
    indices: Indices
    importances: Floats
    priorities: Floats


def highest(draws: Sequence[Draw], count: int) -> Draw:
    """The rows of highest positive priority, in their own order."""
    indices, importances, priorities = map(np.concatenate, zip(*draws, strict=True))
    least = np.partition(priorities, -count)[-count] if count < len(priorities) else 0
    kept = np.flatnonzero((priorities >= least) & (priorities > 0))
    return Draw(indices[kept], importances[kept], priorities[kept])


class Sums(Protocol):
    """Each cluster's exact sums, as `Totals` has them."""

    @property
    def counts(self) -> Indices: ...

    def means(self, previous: Points, cosine: bool, threads: int) -> Means: ...


class Run(Protocol):
    """One set of centres on some rows, each of which is assigned to its nearest.

    It keeps its own copy of the centres. A step may overwrite the arrays that it has handed out.
    """

    centers: Points
    steps: Steps | None  # the engine's own, if it can take them without Python

    @property
    def totals(self) -> Sums: ...

    def totals_after(self, far: FarRows, targets: Labels) -> Sums:
        """As they would be with these rows in other clusters."""

    @property
    def changed(self) -> int:
        """The rows of positive weight whose label changed at the last step."""

    def step(self, centers: Points) -> None:
        """Assigns every row to these centres, of which there are as many as before."""

    def renumbered(self, centers: Points, new_labels: Labels) -> Run:
        """A run on other centres. A row has not changed if it gets new_labels[its label]."""

    def inertia(self) -> float:
        """The weighted sum of distances."""

    def farthest(self, count: int) -> FarRows:
        """At least the `count` rows farthest from their centres, or all that are off them."""

    def labels(self) -> Any:
        """They stay where the rows are."""

    def sizes(self) -> Indices:
        """The rows in each cluster."""


class Rows(Protocol):
    """Rows that are prepared once, for any number of runs, side by side if need be."""

    n: int
    d: int
    cosine: bool
    weighted: bool
    threads: int
    is_sparse: bool
    row_values: int  # that a start reads of each
    # Under `cosine`, the rows of zeros and their weight. They are given none, and the label 0.
    blank_count: int
    blank_weight: float

    def start(self, centers: Points) -> Run:
        """A run that has taken its first step."""

    def at_hand(self) -> NearRows | None:
        """These rows, if a start can work on them where they are."""

    def take(self, indices: Indices) -> Points:
        """The values of some rows. Here and in `subset`, distant rows need them in order."""

    def draw(self, count: int, importance: Importance) -> Draw:
        """The `count` rows of highest priority. A row's own does not depend on the sharding."""

    def subset(self, indices: Indices, boosts: Floats | None = None) -> NearRows:
        """A copy of some rows in this process, with their weights times `boosts`."""


class NearRun(Run, Protocol):
    def distances(self) -> Floats:
        """From each row to its centre."""


class NearRows(Rows, Protocol):
    """What the starts ask of rows in this process. csrc/fastkm.h details the last two."""

    weights: Floats | None

    def start(self, centers: Points) -> NearRun: ...

    def measure(self, centers: Points, labels: Labels) -> tuple[Floats, float]:
        """Each row's distance to its centre, and their weighted sum."""

    def seed(self, count: int, seed: int, closest: Floats | None) -> Indices:
        """Rows by greedy k-means++, beside any centres to which `closest` has the distances."""

    def spread(self) -> Prepared:
        """The rows as the engine's start reads them, with all their columns."""

    def auto_start(self, k: int, all_rows: int, seed: int) -> tuple[Points, float]:
        """Centres, and the least gain for which Lloyd should carry them on."""


def moved_totals(totals: Totals, far: FarRows, targets: Labels) -> Totals:
    moved = totals.copy()
    moved.move(far.values, False, far.weights, far.labels, targets, 1)
    return moved
