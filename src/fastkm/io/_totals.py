"""Rows that sum up other rows, told by their values: totals anywhere, and averages at the foot."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.text import option
from .._base.types import Floats, Indices, Matrix
from ._cells import factorized
from ._layout import lines_are
from ._number_lines import TELLING_ROWS
from ._table import Table

_TOTAL = re.compile(r"\b(sub-?)?totals?\b|\bsumme?\b|\bgesamt\b", re.IGNORECASE)
_MEAN = re.compile(r"\b(averages?|avg|means?|all|overall)\b|^\s*$", re.IGNORECASE)
_COLUMNS, _FOOT_ROWS = 16, 4  # to look at
_SUM_SLACK = 1e-3  # of the sum, for the rounding of its terms
_MEAN_SLACK = 1e-2  # of the deviation, for the rounding of the mean


def _are_sums(rows: Floats, sums: Floats) -> NDArray[np.intp]:
    """For each row, its columns that match; or none, unless half do. A rate has no total."""
    matches = ((np.abs(rows - sums) <= _SUM_SLACK * np.abs(sums)) & (sums != 0)).sum(axis=-1)
    return np.where(2 * matches >= np.count_nonzero(rows, axis=-1), matches, 0)


def _is_mean(row: Floats, above: Floats, means: Floats) -> bool:
    """To as many decimals as it shows, and too nearly to be chance."""
    is_rounded = np.any(
        [np.isclose(means.round(places), row, 1e-6, 0) for places in range(9)], axis=0
    )
    if not is_rounded.all() or np.count_nonzero(row) < 2:
        return False
    is_near = np.abs(row - means) <= _MEAN_SLACK * above.std(axis=0)
    return bool(is_near.all() and not (above == row).all(axis=1).any())


def _marked(table: Table, labels: list[int]) -> tuple[Indices, Indices]:
    """The rows whose labels speak of a total, and those that are labelled nothing else."""
    speaks, is_named = np.zeros((2, len(table)), bool)
    for codes, distinct in (factorized(table.columns[index]) for index in labels):
        words = [cell.strip(" :") if isinstance(cell, str) else "" for cell in distinct]
        if _TOTAL.search("\n".join(words)):
            speaks |= np.array([bool(_TOTAL.search(word)) for word in words])[codes]
            is_named |= np.array([bool(_TOTAL.fullmatch(word)) for word in words])[codes]
    return np.flatnonzero(speaks), np.flatnonzero(is_named)


def _subtotals(values: Floats, marked: Indices) -> Indices:
    """The marked rows that are the sum of the rows up to the mark before, or after."""
    if not len(marked):
        return marked
    plain = values.copy()
    plain[marked] = 0
    blocks = np.add.reduceat(np.vstack([0 * plain[0], plain]), np.append(0, marked + 1))
    sums = blocks[:-1], blocks[1:], blocks.sum(axis=0)
    return marked[sum(_are_sums(values[marked], each) for each in sums) > 0]


def _at_foot(table: Table, values: Floats, rows: Indices, labels: list[int]) -> list[int]:
    """The last rows, from the first that is the sum or the mean of all above it."""
    first = max(TELLING_ROWS, len(rows) - _FOOT_ROWS)
    sums, is_dense = values[:first].sum(axis=0), np.count_nonzero(values[:first], axis=0) > 2
    for count in range(first, len(rows)):
        above, foot = values[:count], values[count:]
        is_sum = _are_sums(foot, sums * is_dense) > 0
        is_mean = np.array([_is_mean(row, above, sums / count) for row in foot])
        sums += foot[0]
        if not (is_sum | is_mean).all():
            continue
        for row in rows[count:][is_mean]:
            cells: list[Any] = [factorized(table.columns[i][row : row + 1])[1][0] for i in labels]
            if not any(_MEAN.search(str(cell or "")) for cell in cells):
                raise ValueError(
                    f"{table.place(row)} may be data or the mean of the rows above it; "
                    f"pass {option('footer', 0)}, or with {option('footer')} the lines to leave out"
                )
        return list(rows[count:])
    return []


def find_totals(table: Table, X: Matrix, labels: list[int], notes: list[str]) -> Indices:
    """`labels` are the table's columns of text."""
    if table.lines is None:
        return np.empty(0, np.int64)
    shown = np.linspace(0, X.shape[1] - 1, min(X.shape[1], _COLUMNS)).astype(int)
    values = np.nan_to_num(
        X[:, shown].astype(np.float64, order="F", copy=False), posinf=0, neginf=0, copy=False
    )
    marked, named = _marked(table, labels[:3])
    is_total = np.zeros(len(X), bool)
    with np.errstate(all="ignore"):
        is_total[_subtotals(values, marked)] = True
        rows = np.flatnonzero(~is_total)
        plain = values[rows] if is_total.any() else values
        is_total[_at_foot(table, plain, rows, labels[:3])] = True
        values[is_total] = 0
        if len(rows) > TELLING_ROWS:  # among the others, a total is half of their sum
            halves = values.sum(axis=0) / 2 * (np.count_nonzero(values, axis=0) > 3)
            peaks = np.unique(np.abs(values).argmax(axis=0))
            is_total[peaks[_are_sums(values[peaks], halves) > (peaks > 0)]] = True
    if is_total.any():
        where = lines_are(table.lines[is_total])
        notes.append(
            f"left out as totals or means of other rows ({option('footer', 0)} keeps them): {where}"
        )
    if len(kept := named[~is_total[named]]):
        notes.append(
            f"named as totals, but not sums, and so clustered: {lines_are(table.lines[kept])}"
        )
    return np.flatnonzero(is_total)
