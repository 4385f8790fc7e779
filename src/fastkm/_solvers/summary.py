"""Weighted points that stand for more rows than are kept."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._base.sparse import is_sparse, stacked
from .._base.types import Floats, Points
from .._shards.protocol import Importance, NearRows

_MOST_ROUNDS = 4  # only repeated rows need more than one
_LEAST_DISTANCE = 1e-307  # squared; so that some row is always drawn


class Summary(NamedTuple):
    points: Points
    weights: Floats  # all positive; under cosine, masses
    counts: Floats  # of the rows that each stands for
    scatter: float  # the inertia of those rows around their points

    @classmethod
    def joined(cls, parts: Sequence[Summary]) -> Summary:
        if len(parts) == 1:
            return parts[0]
        points, weights, counts, scatters = map(list, zip(*parts, strict=True))
        return cls(stacked(points), stacked(weights), stacked(counts), sum(scatters))

    def scaled(self, exponent: int) -> Summary:
        """With its weights times a power of two."""
        weights, scatter = np.ldexp(self.weights, exponent), np.ldexp(self.scatter, exponent)
        return self._replace(weights=weights, scatter=float(scatter))

    def cut(self, part: slice) -> Summary:
        """Of rows that stand for themselves."""
        return Summary(self.points[part], self.weights[part], self.counts[part], 0)


def reduced(summary: Summary, rows: NearRows, count: int, rng: np.random.Generator) -> Summary:
    """The means of at most `count` cells of its `rows`, whose largest weight is about 1.

    A quarter of the cells are drawn by weight. The others go to rows that those serve badly, so
    that small far clusters stay apart. The scatter is only what this step adds.
    """

    def drawn(more: int, centers: Points | None) -> Points:
        typical = 1 if centers is None else _LEAST_DISTANCE
        importance = Importance(int(rng.bit_generator.random_raw()), centers, typical)
        with np.errstate(over="ignore"):  # an infinite priority is still the highest
            return rows.take(rows.draw(more, importance).indices)

    centers = drawn(count // 4, None)
    for _ in range(_MOST_ROUNDS):
        run = rows.start(stacked([centers, drawn(count - len(centers), centers)]))
        means = run.totals.means(run.centers, rows.cosine, rows.threads)
        labels, is_kept = run.labels(), means.weights > 0
        del run  # its exact sums are several times the size of the centres
        centers, (squared, scatter) = means.centers[is_kept], rows.measure(means.centers, labels)
        if len(centers) > count * 3 / 4 or not scatter:
            break
    masses = means.weights
    if rows.cosine:  # a cell then pulls like one direction, by the length of its rows' sum
        shortfalls = np.bincount(labels, summary.weights * squared / 2, len(masses))
        masses, scatter = np.maximum(masses - shortfalls, 1e-16 * masses), scatter / 2
    counts = np.bincount(labels, summary.counts, len(masses)).astype(np.float64)
    if not is_sparse(centers) and summary.points.dtype != np.float64:
        loss = np.einsum("i,ij,ij", masses[is_kept], centers, centers) * 2.0**-48  # at most
        centers = centers.astype(np.float32) if loss <= 1e-6 * scatter else centers
    return Summary(centers, masses[is_kept], counts[is_kept], scatter)
