"""Centres for disjoint parts of the rows, found side by side."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from .._base.grouping import members_of
from .._base.sparse import stacked
from .._base.types import Floats, Indices, Labels, Points
from .._shards.protocol import NearRows


class Layout(NamedTuple):
    centers: Points
    labels: Labels  # of a near centre, for the rows of positive weight
    costs: Floats  # each row's part of the inertia
    gains: Floats  # of splitting each cluster
    losses: Floats  # of merging it with its neighbour

    @classmethod
    def fixed(cls, centers: Points, labels: Labels) -> Layout:
        """One with nothing to gain."""
        k = len(centers)
        return cls(centers, labels, np.zeros(len(labels)), np.zeros(k), np.full(k, np.inf))


def parts_by_label(rows: NearRows, labels: Labels, count: int) -> list[Indices]:
    """The rows of positive weight that have each label."""
    if rows.weights is None:
        return members_of(labels, count)
    counted = np.flatnonzero(rows.weights)
    return members_of(labels[counted], count, counted)


def in_parts(
    rows: NearRows, members: Sequence[Indices], work: Callable[[int, NearRows], Layout]
) -> Layout:
    """Joins the layouts of the parts that have rows. Each thread holds a copy of one at a time."""
    filled = [index for index, each in enumerate(members) if len(each)]
    shared = copy.copy(rows)
    shared.threads = max(1, rows.threads // len(filled))

    def run(index: int) -> Layout:
        return work(index, shared.subset(members[index]))

    pool = ThreadPoolExecutor(rows.threads)
    try:
        longest_first = sorted(filled, key=lambda index: -len(members[index]))
        futures = {index: pool.submit(run, index) for index in longest_first}
        found = [futures[index].result() for index in filled]
    finally:
        pool.shutdown(cancel_futures=True)
    labels, costs, first = np.zeros(rows.n, np.int32), np.zeros(rows.n), 0
    for index, layout in zip(filled, found, strict=True):
        labels[members[index]], costs[members[index]] = first + layout.labels, layout.costs
        first += len(layout.centers)
    centers, _, _, gains, losses = map(list, zip(*found, strict=True))
    return Layout(stacked(centers), labels, costs, stacked(gains), stacked(losses))
