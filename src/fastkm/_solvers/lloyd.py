"""The one Lloyd driver. It sees rows through the protocol, and is handed its rule for stopping."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from .._base.types import EmptyRule, Floats, Labels
from .._shards.protocol import Rows, Run
from .update import Update, update_centers


@dataclass(frozen=True)
class Step:
    """One Lloyd step, as a callback sees it. The arrays are the callback's to keep."""

    index: int  # from 0
    centers: Floats  # after the update
    previous_centers: Floats  # those that the rows were assigned to
    labels: Labels
    n_changed: int  # rows of positive weight whose label changed


class Outcome(NamedTuple):
    run: Run
    n_iter: int
    converged: bool


# Asked after an update and the assignment that follows it.
StoppingRule: TypeAlias = Callable[[Update, Run], bool]
# Gets the step's index, its update, and the run before it. True stops.
Observer: TypeAlias = Callable[[int, Update, Run], bool]


def small_gain(tol: float) -> StoppingRule:
    """Stops when an update gained less than `tol` of the inertia. Make one for each run."""
    inertia = math.inf if tol else 0.0

    def is_met(update: Update, run: Run) -> bool:
        nonlocal inertia
        # Inertia only falls, so an old value rules most steps out without a pass over the rows.
        if update.gain < tol * inertia:
            inertia = run.inertia()
        return update.gain < tol * inertia

    return is_met


def centers_of(start: Floats | Run) -> Floats:
    return start if isinstance(start, np.ndarray) else start.centers.copy()


def lloyd(
    rows: Rows,
    start: Floats | Run,
    max_iter: int,
    rule: StoppingRule,
    empty: EmptyRule = "relocate",
    observe: Observer | None = None,
) -> Outcome:
    """A run on these rows is carried on as if it had just started at its centres."""
    run = rows.start(start) if isinstance(start, np.ndarray) else start
    run.changed = int(run.totals.counts.sum())
    n_iter, converged, stop = 0, False, False
    while n_iter < max_iter and not (converged or stop):
        update = update_centers(rows, run, empty)
        stop = observe is not None and observe(n_iter, update, run)
        converged = not run.changed and not update.relocated
        if not converged:
            if update.renumber is None:
                run.step(update.centers)
            else:
                run = run.renumbered(update.centers, update.renumber)
            converged = (
                not update.relocated
                and rule(update, run)
                and (empty == "keep" or bool(run.totals.counts.all()))
            )
        n_iter += 1
        del update  # or its centres would stay beside the next ones
    return Outcome(run, n_iter, converged or not (stop or run.changed))
