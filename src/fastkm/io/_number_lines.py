"""Tells a line of numbers that names columns, or counts rows, from one that is data."""

from __future__ import annotations

import re
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from ._numbers import is_number, readings

Row: TypeAlias = list[str]

TELLING_ROWS = 5  # with fewer, any row may be unlike the rest by chance


def _whole(row: Row) -> list[int]:
    """The row's integers, if it has nothing else and none twice."""
    numbers = [int(cell) for cell in row if re.fullmatch(r"\s*-?\d{1,18}\s*", cell)]
    return numbers if len(set(numbers)) == len(row) else []


def _floats(row: Row) -> list[float]:
    return [next(iter(readings(cell).values()), np.nan) for cell in row]


def _are_years(row: Row) -> bool:
    return all(re.fullmatch(r"\s*(18|19|20|21)\d\d\s*", cell) for cell in row)


def are_surely_names(first: Row, below: list[Row]) -> bool:
    """Years a decade or less apart, or column numbers in brackets, over rows that are neither."""
    if len(first) < 2 or not below or any(map(_are_years, below)):
        return False
    if _are_years(first):
        years = sorted(set(map(int, first)))
        return len(years) > 1 and all(b - a <= 10 for a, b in pairwise(years))
    return (
        all(re.fullmatch(r"\s*\(\d{1,3}\)\s*", cell) for cell in first)
        and bool(_whole([cell.strip(" ()") for cell in first]))
        and "(" not in below[0][0]
    )


def _is_in_order(row: Row) -> bool:
    """In even steps, or rising or falling for too long to be chance."""
    steps = [b - a for a, b in pairwise(_floats(row))]
    is_even = len(steps) > 2 and np.allclose(steps, steps[0], atol=0)
    return (is_even or len(steps) > 6) and (min(steps) > 0 or max(steps) < 0)


def _is_far_out(row: Row, below: list[Row]) -> bool:
    values, others = np.array(_floats(row)), np.array(list(map(_floats, below)))
    low, high = np.fmin.reduce(others), np.fmax.reduce(others)
    return bool((np.maximum(low - values, values - high) > 10 * (high - low)).all())


def looks_like_names(first: Row, below: list[Row]) -> bool:
    """Whether numbers are years, column numbers, wavelengths or keys, unlike the rows below."""
    if len(first) == 1:
        return _are_years(first) and bool(below) and not any(len(_whole(row)) for row in below)
    signs = [_are_years] + [_whole, _is_in_order] * (len(below) >= TELLING_ROWS)
    if any(sign(first) and not any(map(sign, below)) for sign in signs):
        return bool(below)
    numbers = _whole(first)
    if numbers[:1] in ([0], [1]) and numbers == list(range(numbers[0], numbers[-1] + 1)):
        has_fractions = any(re.search(r"[.,]", cell) for row in below for cell in row)
        return has_fractions or (len(below) > 10 and (len(numbers) > 3 or not numbers[0]))
    return bool(numbers) and len(below) >= TELLING_ROWS and _is_far_out(first, below)


def are_counts(row: Row, lines_below: int, width: int) -> bool:
    """The numbers of rows and columns, which word vectors and some other files open with."""
    counts = [int(cell) for cell in row[:2] if re.fullmatch(r"\s*\d{1,12}\s*", cell)]
    if not counts or sum(map(is_number, row)) > len(counts):
        return False
    if len(row) == 2 < width and counts[1:] == [width - 1]:
        return True
    fits = len(row) < width or counts[1:] in ([width], [width - 1])
    return counts[0] == lines_below >= TELLING_ROWS and fits
