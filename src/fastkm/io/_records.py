"""Cuts a text into records and cells, and finds its separator."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache

import numpy as np
from numpy.typing import NDArray

from ._layout import head_of, usual_width
from ._numbers import is_missing, is_number
from ._table import check_size

WHITESPACE = " "
_SEPARATORS = ("\t", ";", "|", ",")
_QUOTED = r'"((?:[^"]++|"")*+)"'
_HEAD_LINES, _BLOCK_BYTES = 400, 1 << 20


@cache
def _cell_pattern(sep: str) -> re.Pattern[str]:
    if sep == WHITESPACE:  # a word may start with a quote, so one counts only if it is closed
        return re.compile(rf"{_QUOTED}(?!\S)|(\S+)", re.ASCII)
    return re.compile(rf"{re.escape(sep)}(?: *{_QUOTED})?([^{re.escape(sep)}]*)")


def cells_of(record: bytes, sep: str) -> list[str]:
    if sep != WHITESPACE and b'"' not in record:
        return record.decode().split(sep)
    found = _cell_pattern(sep).findall(sep + record.decode())
    return [quoted.replace('""', '"') + rest for quoted, rest in found]


def _line_ends(text: bytes, newline: bytes) -> NDArray[np.int64]:
    codes, parts, count = np.frombuffer(text, np.uint8), [], 0
    for start in range(0, len(text), _BLOCK_BYTES):
        parts.append(start + np.flatnonzero(codes[start : start + _BLOCK_BYTES] == newline[0]))
        if (count := count + len(parts[-1])) > _BLOCK_BYTES:
            check_size(len(text) + 16 * count)
    return np.concatenate([*parts, [len(text)]], dtype=np.int64)


def _quoted_spans(text: bytes, sep: str, newline: bytes) -> Iterator[tuple[int, int | None]]:
    """Records in which a quoted cell spans lines. One whose quote never closes has no end."""
    gap = re.escape(sep).encode()
    cell = rb'(?: *%b|(?! *"))[^%b%b]*+' % (_QUOTED.encode(), gap, newline)
    record, end = re.compile(rb"%b(?:%b%b)*+(?=%b|\Z)" % (cell, gap, cell, newline)), 0
    while (quote := text.find(b'"', end)) >= 0:
        start = text.rfind(newline, 0, quote) + 1
        line_end = text.find(newline, quote) % (len(text) + 1)
        match = record.match(text, start)
        end = match.end() if match else line_end
        if sep == "\t" and end > line_end:  # tabs are seldom quoted: whole rows stay apart
            tabs = {line.count(b"\t") for line in text[start:end].split(newline)}
            end = line_end if len(tabs) == 1 and tabs != {0} else end
        if end > line_end:
            yield start, end
        elif not match and sep != "\t":
            yield start, None
            return


class Records:
    """The records that hold anything, as spans of a UTF-8 text without their line endings."""

    def __init__(self, text: bytes, sep: str) -> None:
        newline = b"\n" if b"\n" in text else b"\r"
        ends = _line_ends(text, newline)
        is_last = np.ones(len(ends), bool)  # of its record's lines
        self.text, self.sep, self.unclosed_line = text, sep, 0
        for start, end in _quoted_spans(text, sep, newline) if sep != WHITESPACE else ():
            first = int(np.searchsorted(ends, start))
            is_last[first : end and np.searchsorted(ends, end)] = False
            self.unclosed_line = 0 if end else first + 1
        last_lines = np.flatnonzero(is_last)
        ends = ends[last_lines]
        starts, codes = (
            np.append(0, ends[:-1] + 1)[: len(ends)],
            np.frombuffer(text or b" ", np.uint8),
        )
        ends -= (ends > starts) & (codes[ends - 1] == ord("\r"))
        blank, is_filled = f' \t\r"{sep}'.encode(), ends > starts
        may_be_blank = is_filled & np.isin(codes.take(starts, mode="clip"), list(blank))
        for i in np.flatnonzero(may_be_blank & np.isin(codes[ends - 1], list(blank))):
            is_filled[i] = bool(text[starts[i] : ends[i]].strip(blank))
        self.places = np.flatnonzero(is_filled)
        self.starts, self.ends = starts[self.places], ends[self.places]
        self.lines = np.append(1, last_lines + 2)[self.places]
        self.comments = next((i for i in range(len(self)) if self[i][:2] != b"# "), 0)

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, index: int) -> bytes:
        return self.text[self.starts[index] : self.ends[index]]

    def cells(self, index: int) -> list[str]:
        return cells_of(self[index][2 * (index < self.comments) :], self.sep)


def _fitness(head: bytes, sep: str) -> tuple[float, float]:
    """The share of rows that have the usual width, and of their cells that are numbers."""
    rows = head_of(Records(head, sep))
    width = usual_width(rows)
    cells = [cell for row in rows[len(rows) // 2 :] for cell in row[:500] if not is_missing(cell)]
    if width < 2 or not cells:
        return 0, 0
    return sum(len(r) == width for r in rows) / len(rows), sum(map(is_number, cells)) / len(cells)


def find_separator(text: bytes) -> str:
    end, newline = 0, b"\n" if b"\n" in text else b"\r"
    for line in range(_HEAD_LINES):
        if line < 20 or end < _BLOCK_BYTES:
            end = text.find(newline, end) + 1 or len(text)
    head = text[:end]
    check_size(8 * end, max(map(head.count, b"\t;|, ")) // (head.count(newline) + 1))
    fits = {sep: _fitness(head, sep) for sep in (*_SEPARATORS, WHITESPACE)}
    best = max(_SEPARATORS, key=lambda sep: fits[sep][0] * (fits[sep][1] + 0.01))
    (regular, numeric), (spaced, spaced_numeric) = fits[best], fits[WHITESPACE]
    # Text is full of spaces, so they separate only where nothing else does as well.
    is_aligned = best == "\t" and spaced == 1 > regular and spaced_numeric >= numeric
    if spaced_numeric == 1 > numeric or regular == 0 < spaced_numeric or is_aligned:
        return WHITESPACE
    return best
