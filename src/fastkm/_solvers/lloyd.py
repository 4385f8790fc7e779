"""Lloyd's steps. The driver, csrc/engine/lloyd.c, sees any kind of run through this module."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from .. import _engine
from .._base.types import EmptyRule, Floats, Labels, Points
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


class StoppingRule(NamedTuple):
    """Stops when an update gains less than `tol` times `scale`, or shifts no more than that."""

    tol: float
    scale: float  # given a `measure`, only an upper limit of it
    measure: Callable[[Run], float] | None = None
    by_shift: bool = False


# Gets the step's index, its update, and the run before it. True stops.
Observer: TypeAlias = Callable[[int, Update, Run], bool]


def small_gain(tol: float) -> StoppingRule:
    return StoppingRule(tol, math.inf, lambda run: run.inertia())


@dataclass
class _Driven:
    rows: Rows
    run: Run
    rule: StoppingRule
    empty: EmptyRule
    observe: Observer | None

    def update(self, index: int) -> tuple[float, float, bool, bool]:
        self._update = update = update_centers(self.rows, self.run, self.empty)
        stop = self.observe is not None and self.observe(index, update, self.run)
        return update.shift, update.gain, update.relocated, stop

    def step(self) -> tuple[bool, bool]:
        update = self._update
        del self._update  # or its centres would stay beside the next ones
        if update.renumber is None:
            self.run.step(update.centers)
        else:
            self.run = self.run.renumbered(update.centers, update.renumber)
        return not self.run.changed, not self.run.totals.counts.all()

    def measure(self) -> float:
        return self.rule.measure(self.run) if self.rule.measure else self.rule.scale


def lloyd(
    rows: Rows,
    start: Points | Run,
    max_iter: int,
    rule: StoppingRule,
    empty: EmptyRule = "relocate",
    observe: Observer | None = None,
) -> Outcome:
    """A run on these rows is carried on as if it had just started at its centres."""
    driven = _Driven(
        rows, start if hasattr(start, "step") else rows.start(start), rule, empty, observe
    )
    steps, limit = None if observe else driven.run.steps, (rule.by_shift, rule.tol, rule.scale)
    n_iter, converged = _engine.lloyd(driven, steps, max_iter, empty == "keep", *limit)
    return Outcome(driven.run, n_iter, converged)
