"""A run whose clusters keep limits on their sizes.

Each cluster has a price, and a row takes the centre whose squared distance plus price is least.
Labels are the cheapest that keep the limits if, besides, only full clusters have positive prices
and only the smallest allowed have negative ones. The engine's own search finds those centres: rows
get one more column, of zeros, in which each centre stands off by the root of its price.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from .. import _engine
from .._base.inputs import as_count, as_matrix
from .._base.types import Floats, Indices, Labels, Matrix
from .._engine import Centers, SumFormat, Totals
from .local import LocalRows, LocalRun
from .protocol import Rows

_SAMPLE_SHARE = 8
# Rough steps; some tens cost as much as an exact one. Past the least, they go on while they gain.
_LEAST_HAGGLES, _MOST_HAGGLES, _LEAST_GAIN = 30, 300, 2e-5


class Limits(NamedTuple):
    fewest: int
    most: int

    @classmethod
    def of(cls, sizes: Any, n: int, k: int) -> Limits:
        if isinstance(sizes, str) and sizes == "equal":
            return cls(n // k, -(-n // k))
        if not isinstance(sizes, tuple | list | np.ndarray) or np.shape(sizes) != (2,):
            raise ValueError(f"sizes must be 'equal' or (fewest, most), not {sizes!r}")
        fewest, most = (
            default if given is None else as_count(given, "each limit in sizes", least=0)
            for given, default in zip(sizes, (0, n), strict=True)
        )
        if k * fewest > n:
            need = f"{k:,} clusters of at least {fewest:,} rows need {k * fewest:,}"
            raise ValueError(f"{need}, but X has only {n:,}")
        if k * most < n:
            room = f"{k:,} clusters of at most {most:,} rows hold {k * most:,}"
            raise ValueError(f"{room}, but X has {n:,}")
        return cls(fewest, min(most, n))

    def kept_by(self, sizes: Indices) -> bool:
        return bool(self.fewest <= sizes.min() and sizes.max() <= self.most)

    def excess(self, labels: Labels, prices: Floats) -> int:
        """About how many rows must move before these prices prove the labels."""
        sizes = np.bincount(labels, minlength=len(prices))
        quotas = np.select([prices > 0, prices < 0], [self.most, self.fewest], sizes.clip(*self))
        return int(np.abs(sizes - quotas).sum()) // 2


def check_dense(is_dense: bool) -> None:
    if not is_dense:
        raise ValueError(
            "sizes needs dense rows in this process, and not sparse, Dask or CUDA ones"
        )


def _lifted(centers: Floats, prices: Floats) -> Floats:
    return np.column_stack([centers, np.sqrt(prices - prices.min())])


def _listed_count(n: int, k: int) -> int:
    """Centres for each row. One row moves a small cluster's price past many of its neighbours'."""
    return min(k, max(4, int(2 * k / math.sqrt(n))))


def _cheapest(
    matrix: Matrix, centers: Floats, limits: Limits, prices: Floats, threads: int
) -> Labels:
    n, k = len(matrix), len(centers)

    def listed() -> tuple[Labels, Floats]:
        lifted = _lifted(centers, prices)
        near, costs = Centers(lifted, False).nearest(matrix, threads, top=_listed_count(n, k))
        return near, costs - (lifted[:, -1] ** 2)[near]

    near, costs = listed()
    # The engine moves one row at a time. A sample's prices leave about so many to move.
    if limits.excess(near[:, 0], prices) > 2 * math.sqrt(_SAMPLE_SHARE * n * k):
        rng, count = np.random.default_rng(0), n // _SAMPLE_SHARE
        sample = matrix[np.sort(rng.choice(n, count, replace=False))]
        scaled = Limits(limits.fewest * count // n, -(-limits.most * count // n))
        _cheapest(sample, centers, scaled, prices, threads)
        near, costs = listed()
    return _engine.keep_limits(matrix, _lifted(centers, 0 * prices), *limits, prices, near, costs)


class Market:
    """Rows that can be searched at any prices, and their limits."""

    def __init__(self, rows: Rows, k: int, sizes: Any) -> None:
        self.limits = Limits.of(sizes, rows.n, k)
        check_dense(isinstance(rows, LocalRows))
        assert isinstance(rows, LocalRows)
        if rows.given_weights is not None:
            raise ValueError("sizes counts rows, and so cannot be used with sample_weight")
        if rows.blank_count:
            raise ValueError(
                f"row {rows.blanks[0]} of X is all zeros, so it has no cosine; drop it to use sizes"
            )
        values = _engine.read_rows(rows.matrix, True) if rows.cosine else as_matrix(rows.matrix)
        lifted = np.zeros((rows.n, rows.d + 1), values.dtype)
        lifted[:, :-1] = values
        self.rows, self.matrix = rows, lifted

    def start(self, centers: Floats, moves: bool) -> LimitedRun:
        return LimitedRun(self, *self._haggle(centers, moves))

    def _haggle(self, centers: Floats, moves: bool) -> tuple[Floats, Floats]:
        """Rough prices and, if it `moves` them, centres that suit the limits.

        A price follows its cluster's excess, at a rate that grows until it overshoots.
        """
        rows, (fewest, most), k = self.rows, self.limits, len(centers)
        prices, last = np.zeros(k), np.zeros(k)
        lifted = LocalRows(self.matrix, None, False, rows.threads, rows.memory_limit)
        run = lifted.start(_lifted(centers, prices))
        if self.limits.kept_by(run.sizes()):
            return centers, prices
        spread = (run.inertia() or centers.var(axis=0).sum() * rows.n) / rows.n
        rates = np.full(k, spread / 4 * k / rows.n)
        for step in range(_MOST_HAGGLES if moves else _LEAST_HAGGLES):
            sizes = run.sizes()
            high, low = prices + rates * (sizes - most), prices + rates * (sizes - fewest)
            change = np.clip(high.clip(0) + low.clip(None, 0), -1e300, 1e300) - prices
            turn = np.sign(change) * np.sign(last)
            rates *= np.where(turn > 0, 1.1, np.where(turn < 0, 0.5, 1))
            prices, last = prices + change, change
            if moves:
                given = _lifted(centers, np.zeros(k))
                means = run.totals.means(given, rows.cosine, rows.threads)
                centers = means.centers[:, :-1]
                if step >= _LEAST_HAGGLES and means.gain <= _LEAST_GAIN * spread * rows.n:
                    break
            run.step(_lifted(centers, prices))
        return np.ascontiguousarray(centers), prices

    def cheapest(self, centers: Floats, prices: Floats) -> Labels:
        """Changes the prices from a guess to the proof."""
        return _cheapest(self.matrix, centers, self.limits, prices, self.rows.threads)


class LimitedRun(LocalRun):
    def __init__(self, market: Market, centers: Floats, prices: Floats) -> None:
        rows = market.rows
        self._market, self._rows, self._prices, self.steps = market, rows, prices, None
        self._labels, self._changed = market.cheapest(centers, prices), rows.n
        format = SumFormat(rows.n, rows.d, *rows.ranges)
        self.centers, self.totals = centers, Totals(format, np.zeros((len(centers), format.width)))
        self.totals.move(rows.matrix, rows.cosine, None, None, self._labels, rows.threads)

    def step(self, centers: Floats) -> None:
        rows, earlier = self._rows, self._labels
        self.centers, self._labels = centers, self._market.cheapest(centers, self._prices)
        moved = np.flatnonzero(self._labels != earlier)
        self._changed = len(moved)
        if self._changed:
            values, labels = rows.copy_rows(moved)[0], (earlier[moved], self._labels[moved])
            self.totals.move(values, rows.cosine, None, *labels, rows.threads)

    @property
    def changed(self) -> int:
        return self._changed

    def renumbered(self, centers: Floats, new_labels: Labels) -> LimitedRun:
        run = LimitedRun(self._market, centers, self._prices[new_labels >= 0])
        run._changed = int(np.count_nonzero(run._labels != new_labels[self._labels]))
        return run

    def inertia(self) -> float:
        return self._rows.measure(self.centers, self._labels)[1]
