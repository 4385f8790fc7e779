"""The global optimum in one column.

The best inertia is convex in the number of classes, so some penalty for each class makes k the best
number, or ties it (Grønlund et al., arXiv 1701.07204). The engine solves one penalty in a pass.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._base.sparse import dense
from .._base.types import Floats, Indices
from .._engine import cut_line
from .._shards.protocol import Rows
from .sample import sample

MOST_ROWS = 2**26  # past this, the optimum is that of a sample
_LEAST_CELL, _LARGEST_CELL = 8, 64  # values in a cell of the rough line
_CELLS_PER_CLASS = 16
_SAFE_PENALTY = 1e3  # times the inertia; a larger one would round away its differences


class _Classes(NamedTuple):
    edges: Indices
    inertia: float
    penalty: float  # one for which they are the best

    @property
    def k(self) -> int:
        return len(self.edges) - 1


@dataclass
class _Line:
    values: Floats  # ascending
    weights: Floats
    threads: int

    def __post_init__(self) -> None:
        self._known = [_Classes(np.arange(len(self.values) + 1), 0, 0)]

    def means(self, edges: Indices) -> tuple[Floats, Floats]:
        """With their weights. Each stays among its values, whatever the rounding."""
        starts = edges[:-1]
        weights = np.add.reduceat(self.weights, starts)
        means = np.add.reduceat(self.weights * self.values, starts) / weights
        return means.clip(self.values[starts], self.values[edges[1:] - 1]), weights

    def cut(self, penalty: float) -> _Classes:
        found = _Classes(*cut_line(self.values, self.weights, penalty, self.threads), penalty)
        self._known.append(found)
        return found

    def _around(self, k: int) -> tuple[_Classes | None, _Classes]:
        """The nearest that are known: with fewer classes, and with k or more."""
        order = sorted(self._known, key=lambda each: (each.k, -each.penalty))
        place = sum(each.k < k for each in order)
        return order[place - 1] if place else None, order[place]

    def best(self, k: int, guess: float) -> _Classes:
        """Inertia usually falls as 1 / k², and then the penalty goes with 1 / k³."""
        fewer, more = self._around(k)
        while more.k > k:
            is_chord = fewer is not None and not more.penalty < guess < fewer.penalty
            if fewer and is_chord:
                guess = (fewer.inertia - more.inertia) / (more.k - fewer.k)
            found = self.cut(guess)
            is_new = (fewer.k if fewer else 0) < found.k < more.k
            if fewer and is_chord and not is_new:
                return _spliced(fewer, more, k, guess)
            fewer, more = self._around(k)
            if fewer or is_new:
                guess = guess * (found.k / k) ** 3 if is_new else 0
            else:  # no class has been saved yet
                guess = max(more.inertia, 1e6 * guess, 1e-300)
        while more.penalty > _SAFE_PENALTY * more.inertia > 0:
            if (found := self.cut(2 * more.inertia)).k != k:  # by rounding alone
                break
            more = found
        return more

    def guess_penalty(self, k: int) -> float:
        """From cells of a few values, which also end at the widest gaps, so that tails show."""
        values, n = self.values, len(self.values)
        if (cell := min(_LARGEST_CELL, n // (_CELLS_PER_CLASS * (k + 1)))) < _LEAST_CELL:
            mean = self.means(np.array([0, n]))[0]
            return 4 * float(np.sum(self.weights * (values - mean) ** 2)) / k**3
        gaps = np.diff(values)
        some = np.sort(gaps[:: 1 + n // 2**14])
        is_edge = gaps > some[-len(some) // cell]
        is_edge[::cell] = True
        edges = np.concatenate([[0], np.flatnonzero(is_edge) + 1, [n]])
        rough = _Line(*self.means(edges), self.threads)
        above = rough.best(k + 1, rough.guess_penalty(k + 1))
        below = rough.best(k - 1, above.penalty * ((k + 1) / (k - 1)) ** 3)
        return min(below.inertia - above.inertia, _SAFE_PENALTY * above.inertia) / 2


def _spliced(fewer: _Classes, more: _Classes, k: int, penalty: float) -> _Classes:
    """Both are best for the penalty. So is a change from one to the other inside a class."""
    extra = k - fewer.k
    place = int(np.argmax(more.edges[extra + 1 : k + 1] <= fewer.edges[1:]))
    edges = np.concatenate([more.edges[: place + extra + 1], fewer.edges[place + 1 :]])
    return _Classes(edges, fewer.inertia - penalty * extra, penalty)


def _distinct(values: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """Those of positive weight, ascending, and their weights."""
    if weights is None:
        values.sort()
    else:
        counted = np.flatnonzero(weights)
        order = counted[np.argsort(values[counted], kind="stable")]
        values, weights = values[order], weights[order]
    is_new = np.append(True, values[1:] != values[:-1])
    if is_new.all():
        return values, np.ones(len(values)) if weights is None else weights
    starts = np.flatnonzero(is_new)
    if weights is None:
        return values[starts], np.diff(starts, append=len(values)).astype(np.float64)
    return values[starts], np.add.reduceat(weights, starts)


def best_classes(source: Rows, k: int, seed: int) -> Floats:
    """Their means, ascending. With too few distinct values, the last is repeated."""
    rows = sample(source, MOST_ROWS // 2, np.random.default_rng(seed))
    values, weights = _distinct(dense(rows.take(np.arange(rows.n)))[:, 0], rows.weights)
    if len(values) <= k:
        return np.pad(values, (0, k - len(values)), "edge")[:, None]
    # Powers of two leave the most room below, while no inertia can overflow.
    exponent = 480 - math.frexp(max(-values[0], values[-1]))[1]
    values *= 2.0**exponent
    weights *= 2.0 ** -math.frexp(weights.sum())[1]
    line = _Line(values, weights.clip(1e-300, out=weights), rows.threads)
    edges = line.best(k, line.guess_penalty(k)).edges
    return line.means(edges)[0][:, None] * 2.0**-exponent
