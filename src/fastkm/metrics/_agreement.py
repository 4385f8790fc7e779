"""How well two labelings agree. Only the non-zero cells of their table are ever needed."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._base.inputs import check_choice
from .._base.types import Indices
from ._labels import Coded, encode

Average: TypeAlias = Literal["arithmetic", "geometric", "min", "max", "sum"]

MAX_TABLE_CELLS = 2**28
_NORMALIZERS: dict[str, Callable[[float, float], float]] = {
    "arithmetic": lambda a, b: (a + b) / 2,
    "geometric": lambda a, b: math.sqrt(a * b),
    "min": min,
    "max": max,
    "sum": lambda a, b: a + b,
}


class Majority(NamedTuple):
    label: Any  # a cluster's most common true label; on a tie, the first in sorted order
    purity: float  # the share of its rows that have it


class _Table(NamedTuple):
    first: Coded
    second: Coded
    rows: Indices
    columns: Indices
    counts: Indices


def _cross(a: ArrayLike, b: ArrayLike) -> _Table:
    first = encode(a, "the first labeling")
    second = encode(b, "the second labeling", len(first.codes))
    keys = np.multiply(first.codes, len(second.sizes), dtype=np.int64)
    keys += second.codes
    if len(first.sizes) * len(second.sizes) <= len(keys):
        dense = np.bincount(keys)
        cells = np.flatnonzero(dense)
        counts = dense[cells]
    else:
        cells, counts = np.unique(keys, return_counts=True)
    rows, columns = np.divmod(cells, len(second.sizes))
    return _Table(first, second, rows, columns, counts)


def contingency(truth: ArrayLike, labels: ArrayLike) -> Indices:
    """The count of rows for each true label (a row) and each cluster (a column)."""
    table = _cross(truth, labels)
    shape = len(table.first.sizes), len(table.second.sizes)
    if math.prod(shape) > MAX_TABLE_CELLS:
        raise ValueError(f"a table of shape {shape} is over the limit of {MAX_TABLE_CELLS:,} cells")
    dense = np.zeros(shape, np.int64)
    dense[table.rows, table.columns] = table.counts
    return dense


def _entropy(counts: Indices) -> float:
    shares = np.sort(counts) / counts.sum()  # sorted, so that equal partitions give equal bits
    return float(-(shares * np.log(shares)).sum())


def nmi(a: ArrayLike, b: ArrayLike, *, average: Average = "arithmetic") -> float:
    """Mutual information over an average of the two entropies, from 0 to 1.

    With "sum" it is divided by their sum, as some courses define it, and is at most 0.5.

    >>> nmi(["cat", "cat", "dog", "dog"], [1, 1, 0, 0])
    1.0
    """
    check_choice(average, "average", _NORMALIZERS)
    table = _cross(a, b)
    first, second = _entropy(table.first.sizes), _entropy(table.second.sizes)
    if not first and not second:  # two constant labelings are the same partition
        return 1 / _NORMALIZERS[average](1, 1)
    mutual = min(first + second - _entropy(table.counts), first, second)
    return min(1.0, mutual / _NORMALIZERS[average](first, second)) if mutual > 0 else 0.0


def adjusted_rand(a: ArrayLike, b: ArrayLike) -> float:
    """The share of row pairs that both treat alike, scaled so chance is 0 and equality 1."""
    table = _cross(a, b)
    both, first, second = (
        int((counts * (counts - 1) // 2).sum())
        for counts in (table.counts, table.first.sizes, table.second.sizes)
    )
    if both == first == second:
        return 1.0
    pairs = math.comb(len(table.first.codes), 2)
    return 2 * (both * pairs - first * second) / ((first + second) * pairs - 2 * first * second)


def _largest_cells(table: _Table) -> Indices:
    order = np.lexsort((table.rows, -table.counts, table.columns))
    return order[np.unique(table.columns[order], return_index=True)[1]]


def majority_labels(truth: ArrayLike, labels: ArrayLike) -> dict[Any, Majority]:
    """Each cluster's most common true label, and its share of the cluster.

    >>> majority_labels(["a", "a", "b", "b"], [0, 0, 0, 1])[1]
    Majority(label='b', purity=1.0)
    """
    table = _cross(truth, labels)
    cells = _largest_cells(table)
    names = table.first.values[table.rows[cells]].tolist()
    shares = (table.counts[cells] / table.second.sizes).tolist()
    return dict(zip(table.second.values.tolist(), map(Majority, names, shares), strict=True))


def purity(truth: ArrayLike, labels: ArrayLike) -> float:
    """The accuracy of giving every row its cluster's most common true label."""
    table = _cross(truth, labels)
    return float(table.counts[_largest_cells(table)].sum() / len(table.first.codes))
