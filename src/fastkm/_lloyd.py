"""The one Lloyd driver. It sees rows only through a Shard, and is handed its rule for stopping."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from ._shard import Shard
from ._types import EmptyRule, Floats, Labels
from ._update import Update, update_centers


@dataclass(frozen=True)
class Step:
    """One Lloyd step, as a callback sees it. The arrays are the callback's to keep."""

    index: int  # from 0
    centers: Floats  # after the update
    previous_centers: Floats  # those that the rows were assigned to
    labels: Labels
    n_changed: int  # rows of positive weight whose label changed


class Outcome(NamedTuple):
    centers: Floats
    n_iter: int
    converged: bool


# Asked after an update and the assignment that follows it.
StoppingRule: TypeAlias = Callable[[Update, Shard], bool]
# Gets the step's index, its update, the centres before it, and the labels changed. True stops.
Observer: TypeAlias = Callable[[int, Update, Floats, int], bool]


def small_gain(tol: float) -> StoppingRule:
    """Stops when an update gained less than `tol` of the inertia. Make one for each run."""
    inertia = math.inf if tol else 0.0

    def is_met(update: Update, shard: Shard) -> bool:
        nonlocal inertia
        # Inertia only falls, so an old value rules most steps out without a pass over the rows.
        if update.gain < tol * inertia:
            inertia = shard.inertia()
        return update.gain < tol * inertia

    return is_met


def lloyd(
    shard: Shard,
    centers: Floats,
    max_iter: int,
    rule: StoppingRule,
    empty: EmptyRule = "relocate",
    observe: Observer | None = None,
) -> Outcome:
    """Runs from `centers`, and leaves the shard assigned to the centres that it returns."""
    shard.begin(len(centers))
    changed = shard.step(centers)
    for index in range(max_iter):
        update = update_centers(shard, centers, empty)
        stop = observe is not None and observe(index, update, centers, changed)
        if not changed and not update.relocated:
            return Outcome(centers, index + 1, True)
        centers = update.centers
        if update.renumber is not None:
            shard.begin(len(centers), update.renumber)
        changed = shard.step(centers)
        converged = (
            not update.relocated
            and rule(update, shard)
            and (empty == "keep" or bool(shard.totals()[:, -1].all()))
        )
        if converged or stop:
            return Outcome(centers, index + 1, converged)
    return Outcome(centers, max_iter, not changed)
