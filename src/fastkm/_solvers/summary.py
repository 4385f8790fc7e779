"""Weighted points that stand for more rows than are kept."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._base.sparse import is_sparse, stacked
from .._base.types import Floats, Indices, Points
from .._shards.protocol import NearRows

_MOST_ROUNDS = 5  # only repeated rows need more than two


class Summary(NamedTuple):
    points: Points
    weights: Floats  # all positive; under cosine, masses
    counts: Floats  # of the rows that each stands for
    scatter: float  # the inertia of those rows around their points

    @classmethod
    def joined(cls, parts: Sequence[Summary]) -> Summary:
        points, weights, counts, scatters = map(list, zip(*parts, strict=True))
        return cls(stacked(points), stacked(weights), stacked(counts), sum(scatters))

    def cut(self, part: slice) -> Summary:
        """Of rows that stand for themselves."""
        return Summary(self.points[part], self.weights[part], self.counts[part], 0)


def _drawn(costs: Floats, count: int, rng: np.random.Generator) -> Indices:
    """By priority, so that every row of more than a certain cost is among them."""
    count = min(count, int(np.count_nonzero(costs)))
    with np.errstate(over="ignore"):
        priorities = costs / (1 - rng.random(len(costs)))
    return np.sort(np.argsort(-priorities, kind="stable")[:count])


def reduced(summary: Summary, rows: NearRows, count: int, rng: np.random.Generator) -> Summary:
    """The means of at most `count` cells of its `rows`.

    A quarter of the cells are drawn by weight. The others go to rows that those serve badly, so
    that small far clusters stay apart.
    """
    weights = summary.weights / summary.weights.max()
    centers = rows.take(_drawn(weights, count // 4, rng))
    for left in range(_MOST_ROUNDS)[::-1]:
        run = rows.start(centers)
        means = run.totals.means(run.centers, rows.cosine, rows.threads)
        labels, is_kept = run.labels(), means.weights > 0
        centers = means.centers[is_kept]
        if not left or len(centers) > count * 3 / 4 or not (costs := run.distances()).any():
            break
        centers = stacked([centers, rows.take(_drawn(costs * weights, count - len(centers), rng))])
    squared, scatter = rows.measure(means.centers, labels)
    masses = means.weights
    if rows.cosine:  # a cell then pulls like one direction, by the length of its rows' sum
        shortfalls = np.bincount(labels, summary.weights * squared / 2, len(masses))
        masses, scatter = np.maximum(masses - shortfalls, 1e-16 * masses), scatter / 2
    counts = np.bincount(labels, summary.counts, len(masses)).astype(np.float64)
    if not is_sparse(centers) and summary.points.dtype != np.float64:
        centers = centers.astype(np.float32)
    return Summary(centers, masses[is_kept], counts[is_kept], summary.scatter + scatter)
