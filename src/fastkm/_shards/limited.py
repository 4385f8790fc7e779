"""A run whose clusters keep limits on their sizes.

Each cluster has a price, and a row takes the centre whose squared distance plus price is least.
Labels are the cheapest that keep the limits if, besides, only full clusters have positive prices
and only the smallest allowed have negative ones. The engine's own search finds those centres: rows
get one more column, of zeros, in which each centre stands off by the root of its price.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .. import _engine
from .._base.grouping import order_by_label
from .._base.inputs import as_count, as_matrix
from .._base.types import Floats, Indices, Labels
from .._engine import Centers, SumFormat, Totals
from .local import LocalRows, LocalRun
from .protocol import Rows

_CHOICES, _ROUNDS = 3, 4  # centres that a row may choose from at first; they double after so many
_ROUNDING = 1e-13  # of a priced distance
# Rough steps; some tens cost as much as an exact one. Past the least, they go on while they gain.
_LEAST_HAGGLES, _MOST_HAGGLES, _LEAST_GAIN = 30, 300, 2e-5


class Limits(NamedTuple):
    fewest: int
    most: int

    @classmethod
    def of(cls, sizes: Any, n: int, k: int) -> Limits:
        if isinstance(sizes, str) and sizes == "equal":
            return cls(n // k, -(-n // k))
        if isinstance(sizes, str) or not np.iterable(sizes) or len(sizes) != 2:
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

    def forced(self, labels: Labels, k: int) -> Labels:
        """The same labels, but for as few as must change."""
        sizes = np.bincount(labels, minlength=k)
        wanted = sizes.clip(*self)
        spare = len(labels) - wanted.sum()
        room = self.most - wanted if spare > 0 else wanted - self.fewest
        wanted += np.sign(spare) * np.diff(np.cumsum(room).clip(0, abs(spare)), prepend=0)
        ranks = np.arange(len(labels)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        leaving = order_by_label(labels, k)[ranks >= np.repeat(wanted, sizes)]
        forced = labels.copy()
        forced[leaving] = np.repeat(np.arange(k), (wanted - sizes).clip(0))
        return forced


def check_dense(is_dense: bool) -> None:
    if not is_dense:
        raise ValueError(
            "sizes needs dense rows in this process, and not sparse, Dask or CUDA ones"
        )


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

    def _lifted(self, centers: Floats, prices: Floats) -> Floats:
        return np.column_stack([centers, np.sqrt(prices - prices.min())])

    def _haggle(self, centers: Floats, moves: bool) -> tuple[Floats, Floats]:
        """Rough prices and, if it `moves` them, centres that suit the limits.

        A price follows its cluster's excess, at a rate that grows until it overshoots.
        """
        rows, (fewest, most), k = self.rows, self.limits, len(centers)
        prices, last = np.zeros(k), np.zeros(k)
        lifted = LocalRows(self.matrix, None, False, rows.threads, rows.memory_limit)
        run = lifted.start(self._lifted(centers, prices))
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
                given = self._lifted(centers, np.zeros(k))
                means = run.totals.means(given, rows.cosine, rows.threads)
                centers = means.centers[:, :-1]
                if step >= _LEAST_HAGGLES and means.gain <= _LEAST_GAIN * spread * rows.n:
                    break
            run.step(self._lifted(centers, prices))
        return np.ascontiguousarray(centers), prices

    def cheapest(self, centers: Floats, prices: Floats, labels: Labels | None) -> Labels:
        """Changes the prices from a guess to the proof. Any `labels` given keep the limits.

        Rows choose among their last cluster and a few that are cheapest at the last prices, until
        none can do better with any other.
        """
        k, threads = len(centers), self.rows.threads
        for attempt in range(_ROUNDS * (1 + k.bit_length())):
            lifted, count = self._lifted(centers, prices), min(k, _CHOICES << attempt // _ROUNDS)
            near, costs = Centers(lifted, False).nearest(self.matrix, threads, top=count)
            costs -= (lifted[:, -1] ** 2)[near]
            labels = self.limits.forced(near[:, 0], k) if labels is None else labels
            own = self.rows.measure(centers, labels)[0]
            choices = np.column_stack([labels, near]), np.column_stack([own, costs])
            labels = _engine.keep_limits(*choices, *self.limits, prices)
            if self._is_proven(centers, prices, labels):
                break
        assert labels is not None
        return labels

    def _is_proven(self, centers: Floats, prices: Floats, labels: Labels) -> bool:
        lifted, threads = self._lifted(centers, prices), self.rows.threads
        best = Centers(lifted, False).labels(self.matrix, threads)
        others = np.flatnonzero(best != labels)
        values = self.matrix[others]
        own, least = (
            _engine.deciding_distances(values, lifted, each[others]) for each in (labels, best)
        )
        slack = _ROUNDING * (1 + self.rows.d / 100)
        return bool((own - least <= slack * (own + np.abs(prices).max())).all())


class LimitedRun(LocalRun):
    def __init__(
        self, market: Market, centers: Floats, prices: Floats, labels: Labels | None = None
    ) -> None:
        rows = market.rows
        self._market, self._rows, self._prices, self.steps = market, rows, prices, None
        self._labels, self._changed = market.cheapest(centers, prices, labels), rows.n
        format = SumFormat(rows.n, rows.d, *rows.ranges)
        self.centers, self.totals = centers, Totals(format, np.zeros((len(centers), format.width)))
        self.totals.move(rows.matrix, rows.cosine, None, None, self._labels, rows.threads)

    def step(self, centers: Floats) -> None:
        rows, earlier = self._rows, self._labels
        self.centers, self._labels = centers, self._market.cheapest(centers, self._prices, earlier)
        moved = np.flatnonzero(self._labels != earlier)
        self._changed = len(moved)
        if self._changed:
            values, labels = rows.copy_rows(moved)[0], (earlier[moved], self._labels[moved])
            self.totals.move(values, rows.cosine, None, *labels, rows.threads)

    @property
    def changed(self) -> int:
        return self._changed

    def renumbered(self, centers: Floats, new_labels: Labels) -> LimitedRun:
        prices = self._prices[new_labels >= 0]
        return LimitedRun(self._market, centers, prices, new_labels[self._labels])

    def inertia(self) -> float:
        return self._rows.measure(self.centers, self._labels)[1]
