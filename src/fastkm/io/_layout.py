"""Finds the table in a text: its separator, its records, and its header under any title."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import NamedTuple

from ._numbers import is_missing, is_number, readings

WHITESPACE = " "
_SEPARATORS = ("\t", ";", "|", ",")
_SAMPLE_RECORDS, _SAMPLE_CELLS = 200, 20_000


class Record(NamedTuple):
    line: int  # where it starts, from 1
    number: int  # among all records, blank ones too, from 1
    text: str  # without its line ending


def cells_of(text: str, sep: str) -> list[str]:
    if sep == WHITESPACE:
        text = text.replace("\t", " ").strip().removeprefix("# ").lstrip()  # as np.savetxt writes
    if '"' not in text:
        return text.split() if sep == WHITESPACE else text.split(sep)
    return next(csv.reader([text], delimiter=sep, skipinitialspace=True))


def _lines(text: str) -> Iterator[str]:
    ending, start = "\n" if "\n" in text else "\r", 0
    while start < len(text):
        end = text.find(ending, start) + 1 or len(text)
        yield text[start:end]
        start = end


def records(text: str, sep: str) -> Iterator[Record]:
    """The records that hold anything. A quoted cell may span lines."""
    gap = r"\s" if sep == WHITESPACE else re.escape(sep)
    closed = re.compile(rf'(?:[{gap}]| *"(?:[^"]|"")*+"[^{gap}]*+|(?! *")[^{gap}]++)*+')
    lines, blank = enumerate(_lines(text), 1), f' \t\r\n"{sep}'
    for number, (line, record) in enumerate(lines, 1):
        if '"' in record and not closed.fullmatch(record):
            parts = [record]
            while len(parts) == 1 or not closed.fullmatch('"' + parts[-1]):
                if not (more := next(lines, None)):
                    raise ValueError(f"the quote that opens on line {line} is never closed")
                parts.append(more[1])
            record = "".join(parts)
        if record.strip(blank):
            yield Record(line, number, record.rstrip("\r\n"))


def sample_of(found: Iterator[Record], sep: str) -> list[list[str]]:
    rows: list[list[str]] = []
    for record in islice(found, _SAMPLE_RECORDS):
        rows.append(cells_of(record.text, sep))
        if len(rows) >= 20 and len(rows) * len(rows[-1]) > _SAMPLE_CELLS:
            break
    return rows


def usual_width(rows: list[list[str]]) -> int:
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _fitness(text: str, sep: str) -> tuple[float, float]:
    """The share of rows that have the usual width, and of their cells that are numbers."""
    try:
        rows = sample_of(records(text, sep), sep)
    except ValueError:  # the quotes do not pair up under this separator
        return 0, 0
    width = usual_width(rows)
    cells = [cell for row in rows[len(rows) // 2 :] for cell in row if not is_missing(cell)]
    if width < 2 or not cells:
        return 0, 0
    return sum(len(row) == width for row in rows) / len(rows), sum(map(is_number, cells)) / len(
        cells
    )


def find_separator(text: str) -> str:
    fits = {sep: _fitness(text, sep) for sep in (*_SEPARATORS, WHITESPACE)}
    best = max(_SEPARATORS, key=lambda sep: fits[sep][0] * (fits[sep][1] + 0.01))
    # Text is full of spaces, so they separate only where nothing else does as well.
    if fits[WHITESPACE][1] == 1 > fits[best][1] or fits[best][0] == 0 < fits[WHITESPACE][1]:
        return WHITESPACE
    return best


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _numeric_columns(rows: list[list[str]], width: int) -> list[int]:
    full = [row for row in rows if len(row) >= width]
    columns = ([row[i] for row in full if not is_missing(row[i])] for i in range(width))
    return [i for i, cells in enumerate(columns) if 2 * sum(map(is_number, cells)) > len(cells)]


def _looks_like_names(first: list[str], below: list[list[str]]) -> bool:
    """Whether numbers count up as column numbers or years do, unlike the rows below them."""

    def whole(row: list[str]) -> list[int]:
        return [int(cell) for cell in row if re.fullmatch(r"\s*-?\d{1,18}\s*", cell)]

    def are_years(row: list[str]) -> bool:
        return len(whole(row)) == len(row) and all(1800 <= year <= 2200 for year in whole(row))

    numbers = whole(first)
    if len(numbers) < max(2, len(first)):
        return False
    if are_years(first) and all(a < b for a, b in pairwise(numbers)):
        return not any(map(are_years, below))
    counts_up = numbers[0] in (0, 1) and all(b == a + 1 for a, b in pairwise(numbers))
    fractions = any(len(whole(row)) < len(row) for row in below)
    return counts_up and (fractions or (len(below) > 10 and (len(numbers) > 3 or not numbers[0])))


def find_start(found: list[Record], sep: str) -> tuple[int, bool]:
    """The index of the table's first record, and whether that is a header."""
    rows = sample_of(iter(found), sep)
    width = usual_width(rows)
    numeric = _numeric_columns(rows[len(rows) // 2 :], width)
    widest = max(map(_filled, rows))

    def has_number(row: list[str]) -> bool:
        return any(is_number(row[i]) for i in numeric if i < len(row))

    start = 0
    while start + 1 < len(rows) and not (has_number(rows[start]) and len(rows[start]) >= width):
        row, below = rows[start], rows[start + 1]
        set_apart = found[start + 1].number > found[start].number + 1 or _filled(row) < _filled(
            below
        )
        comment = found[start].text.startswith("#") and found[start + 1].text.startswith("#")
        over_header = (set_apart or comment) and bool(numeric) and not has_number(below)
        lone = _filled(row) == 1 and (len(row) < width or widest > 2) and not has_number(row)
        if not (over_header or lone or (len(row) != width and not has_number(below))):
            break
        start += 1

    first, line = rows[start] + [""] * width, found[start].line
    one_name = sep == "," and width == 2 and start and len(rows[start - 1]) == 1
    if one_name and all("," in readings(record.text) for record in found[start : len(rows)]):
        raise ValueError(
            f"line {line} may hold two columns or one decimal comma; for one, pass --sep ';', "
            "and for two, name both in the header"
        )
    numbers = [i for i in numeric if is_number(first[i])]
    words = [i for i in numeric if i not in numbers and not is_missing(first[i])]
    later = [[row[i] for i in numbers] for row in rows[start + 1 :] if len(row) >= width]
    named = _looks_like_names([first[i] for i in numbers], later)
    if not numbers or (words and named):
        return start, bool(words) or not numeric
    if words or named:
        raise ValueError(
            f"line {line} may be a header or data"
            + (
                f" with a stray {first[words[0]].strip()!r} in column {words[0] + 1}"
                if words
                else ""
            )
            + f"; pass --header {line} or --header none"
        )
    return start, False
