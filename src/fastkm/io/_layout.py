"""Finds the table among the lines of a text or a sheet: under any title, and above any totals.

A line that is unlike the rest is never data in silence. It is left out with a note or, where it
may be either, refused with the option that settles it.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._base.text import option
from ._numbers import is_flagged, is_missing, is_number, readings
from ._table import Options

Row: TypeAlias = list[str]

_SAMPLE_ROWS, _SAMPLE_CELLS = 200, 20_000
TELLING_ROWS = 5  # with fewer, any row may be unlike the rest by chance
_TOTAL = re.compile(
    r"\W*((grand |sub-?)?(totals?|sums?|summe|gesamt)|averages?|avg|means?|median|all|overall)"
    r"( \(.*\))?\W*",
    re.I,
)
_STATISTIC = re.compile(r"\W*(min(imum)?|max(imum)?|count|variance|std|st?d?\.? ?dev\w*)\W*", re.I)
_NOTE = re.compile(r"\s*((sources?|notes?|quelle)\s*\d*:|©|#\s)", re.I)


class Lines(Protocol):
    """The lines that hold anything."""

    lines: NDArray[np.int64]  # their numbers, from 1
    places: NDArray[np.int64]  # rise by more than 1 across a blank
    comments: int  # so many at the top are marked as no data

    def __len__(self) -> int: ...

    def cells(self, index: int) -> Row: ...


class Body(NamedTuple):
    header: int | None
    rows: NDArray[np.int64]
    sample: list[Row]  # spread over the rows
    notes: list[str]
    has_words: bool  # as word2vec's counts above the rows say


def _sample(found: Lines, indices: Sequence[int]) -> list[Row]:
    width = len(found.cells(indices[len(indices) // 2])) if indices else 1
    return [found.cells(index) for index in indices[: max(20, _SAMPLE_CELLS // max(width, 1))]]


def head_of(found: Lines) -> list[Row]:
    return _sample(found, range(min(len(found), _SAMPLE_ROWS)))


def _spread_of(found: Lines, start: int, stop: int) -> list[Row]:
    count = min(stop - start, 10 * _SAMPLE_ROWS)
    drawn = np.random.default_rng(0).choice(stop - start, count, replace=False)
    return _sample(found, (start + drawn).tolist())


def usual_width(rows: list[Row]) -> int:
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _filled(row: Row) -> Row:
    return [cell.strip() for cell in row if cell.strip()]


class _Shape:
    """What most rows are like: their width, and the columns that hold numbers."""

    def __init__(self, rows: list[Row]) -> None:
        self.width = usual_width(rows)
        full = [row for row in rows if len(row) >= self.width]
        columns = ([r[i] for r in full if not is_missing(r[i])] for i in range(self.width))
        self.numeric = [i for i, c in enumerate(columns) if 2 * sum(map(is_number, c)) > len(c)]

    def values(self, row: Row) -> Row:
        """What it has where numbers belong."""
        return [row[i] for i in self.numeric if i < len(row) and not is_missing(row[i])]

    def has_number(self, row: Row) -> bool:
        return any(map(is_number, self.values(row)))

    def has_only_words(self, row: Row) -> bool:
        values = self.values(row)
        return bool(values) and not any(is_number(v) or is_flagged(v) for v in values)


def _whole(row: Row) -> list[int]:
    """The row's integers, if it has nothing else and none twice."""
    numbers = [int(cell) for cell in row if re.fullmatch(r"\s*-?\d{1,18}\s*", cell)]
    return numbers if len(set(numbers)) == len(row) else []


def _floats(row: Row) -> list[float]:
    return [next(iter(readings(cell).values()), np.nan) for cell in row]


def _are_years(row: Row) -> bool:
    return all(re.fullmatch(r"\s*(18|19|20|21)\d\d\s*", cell) for cell in row)


def _are_surely_names(first: Row, below: list[Row]) -> bool:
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


def _looks_like_names(first: Row, below: list[Row]) -> bool:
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


def _are_counts(row: Row, lines_below: int, width: int) -> bool:
    """The numbers of rows and columns, which word vectors and some other files open with."""
    counts = [int(cell) for cell in _filled(row)[:2] if re.fullmatch(r"\d{1,12}", cell)]
    if not counts or sum(map(is_number, row)) > len(counts):
        return False
    if len(row) == 2 < width and counts[1:] == [width - 1]:
        return True
    fits = len(row) < width or counts[1:] in ([width], [width - 1])
    return counts[0] == lines_below >= TELLING_ROWS and fits


def _below_title(found: Lines, rows: list[Row], shape: _Shape) -> int:
    widest = max(len(_filled(row)) for row in rows)
    for start, (row, below) in enumerate(pairwise(rows)):
        filled, has_number = len(_filled(row)), shape.has_number(row)
        if start + 1 < found.comments:
            continue
        if has_number and len(row) >= shape.width and start >= found.comments:
            return start
        is_apart = found.places[start + 1] > found.places[start] + 1 or start < found.comments
        is_apart |= filled < len(_filled(below)) - 1 or row[0].startswith("#") > (row[0] == "#")
        over_header = bool(shape.numeric) and not shape.has_number(below)
        is_lone = filled == 1 and (len(row) < shape.width or widest > 2) and not has_number
        is_narrow = 2 * filled <= widest and not has_number and start >= found.comments
        is_lone |= is_narrow and found.places[start + 1] > found.places[start] + 1
        is_lone |= start < found.comments and len(row) != shape.width
        if not (is_lone or (over_header and (is_apart or filled == 1 or len(row) != shape.width))):
            return start
    return len(rows) - 1


def _numbers_over(rows: list[Row], shape: _Shape) -> tuple[Row, list[Row]]:
    """The first row's numbers, and what the others have in those columns."""
    first = rows[0]
    numbers = [i for i in shape.numeric if i < len(first) and is_number(first[i])][:64]
    below = (row for row in rows[1:] if len(row) >= shape.width)
    return [first[i] for i in numbers], [[row[i] for i in numbers] for row in below]


def _is_header(rows: list[Row], line: int, shape: _Shape) -> bool:
    first, (numbers, below) = rows[0] + [""] * shape.width, _numbers_over(rows, shape)
    words = [i for i in shape.numeric if not (is_number(first[i]) or is_missing(first[i]))]
    is_corner_empty = not first[0].strip() and all(row[0].strip() for row in rows[1:])
    if not numbers:
        return bool(words) or not shape.numeric or is_corner_empty
    are_names = _looks_like_names(numbers, below)
    if _are_surely_names(numbers, below) or (are_names and (words or is_corner_empty)):
        return True
    if words or are_names:
        stray = (
            f" with a stray {first[words[0]].strip()!r} in column {words[0] + 1}" if words else ""
        )
        raise ValueError(
            f"line {line} may be a header or data{stray}; "
            f"pass {option('header', line)} or {option('header', None)}"
        )
    return False


def _above_foot(
    found: Lines, start: int, shape: _Shape, sample: list[Row], has_header: bool
) -> int:
    """Where the rows stop, above any totals and footnotes."""
    stop, statistics = len(found), 0
    sample = sample + _sample(found, range(stop - 1, max(len(sample), stop - _SAMPLE_ROWS) - 1, -1))
    for index in range(len(found) - 1, max(start, len(found) - _SAMPLE_ROWS), -1):
        row = found.cells(index)
        filled, values = _filled(row) or [""], shape.values(row)
        label = next((cell for cell in row[:3] if cell.strip() and not is_number(cell)), "")
        is_category = sum(label in other for other in sample) > 1
        is_word = not has_header and label.islower() and label not in values  # of a vocabulary
        is_data = 2 * sum(map(is_number, values)) > len(values)
        if _NOTE.match(" ".join(filled)) or (
            _TOTAL.fullmatch(label) and not (is_category or is_word)
        ):
            stop = index
        elif _STATISTIC.fullmatch(label) and not is_category:
            statistics += 1  # alone, Max is a name
            stop = index if statistics > 1 or label in values else stop
        elif is_data:
            break
        elif (
            found.places[index] > found.places[index - 1] + 1
            or len(filled) > shape.width
            or (len(filled) == 1 < shape.width and shape.has_only_words(row))
        ):
            stop = index
    return stop


def lines_are(numbers: Iterable[int]) -> str:
    first, *rest = map(str, numbers)
    shown = rest if len(rest) < 6 else [*rest[:3], "...", rest[-1]]
    return f"lines {', '.join([first, *shown])}" if rest else f"line {first}"


def _find_header(found: Lines, head: list[Row], shape: _Shape) -> tuple[int, bool, bool]:
    """The table's first line, whether that is a header, and whether counts stand above it."""
    if len(head) > 1 and _are_counts(head[0], len(found) - 1, shape.width):
        return 1, False, True
    start = _below_title(found, head, shape)
    return (
        start,
        start < found.comments or _is_header(head[start:], int(found.lines[start]), shape),
        False,
    )


def find_body(found: Lines, options: Options) -> Body:
    if not len(found):
        raise ValueError("the file is empty")
    head, has_counts = head_of(found), False
    # Titles and footnotes may outnumber the rows of a short table, but not its rows with numbers.
    counted = [row for row in head if any(map(is_number, row[:500]))] or head
    shape = _Shape(counted[len(counted) // 4 :])
    if options.header == "auto":
        top, has_header, has_counts = _find_header(found, head, shape)
    elif options.header is None:
        top, has_header = found.comments, False
    elif options.header in found.lines:
        top, has_header = int(np.searchsorted(found.lines, options.header)), True
    else:
        raise ValueError(f"line {options.header} holds no header; it is blank or past the end")

    start = under = top + has_header
    while has_header and start < min(under + 3, len(found) - 1):
        rows = _sample(found, range(start, min(start + _SAMPLE_ROWS, len(found))))
        if not (shape.has_only_words(rows[0]) or _are_surely_names(*_numbers_over(rows, shape))):
            break
        start += 1
    if options.footer is None:
        stop = _above_foot(found, start, shape, head, has_header)
    else:
        stop = len(found) - options.footer
    if stop <= start:
        raise ValueError(
            "the file has no rows below its header" + " and above its footer" * bool(options.footer)
        )
    skipped = {
        "counts" if has_counts else "a title": found.lines[:top],
        "more names, types or units": found.lines[under:start],
        f"totals or footnotes ({option('footer', 0)} keeps them)": found.lines[stop:],
    }
    notes = [
        f"left out as {what}: {lines_are(lines)}" for what, lines in skipped.items() if len(lines)
    ]
    if blank := found.places[stop - 1] - found.places[start] + 1 - (stop - start):
        notes.append(f"blank rows skipped: {blank:,}")
    header = top if has_header else None
    has_words = has_counts and _filled(head[0])[1:] == [str(shape.width - 1)]
    return Body(header, np.arange(start, stop), _spread_of(found, start, stop), notes, has_words)
