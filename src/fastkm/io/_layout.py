"""Finds the table among the lines of a text or a sheet: under any title, and above any totals.

A line that is unlike the rest is never data in silence. It is left out with a note or, where it
may be either, refused with the option that settles it.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from .._base.text import option
from ._number_lines import Row, are_counts, are_surely_names, looks_like_names
from ._numbers import is_flagged, is_missing, is_number
from ._table import Options

_SAMPLE_ROWS, _SAMPLE_CELLS = 200, 20_000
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
    are_names = looks_like_names(numbers, below)
    if are_surely_names(numbers, below) or (are_names and (words or is_corner_empty)):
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
        is_data |= not shape.numeric and 2 * len(filled) > shape.width  # such as vectors in text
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
    if len(head) > 1 and are_counts(head[0], len(found) - 1, shape.width):
        return 1, False, True
    start = _below_title(found, head, shape)
    line = int(found.lines[start])
    return start, start < found.comments or _is_header(head[start:], line, shape), False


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
        if not (shape.has_only_words(rows[0]) or are_surely_names(*_numbers_over(rows, shape))):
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
