"""Reads a column's cells as numbers, as vectors or as labels."""

from __future__ import annotations

import re
import unicodedata
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.frames import stack_vectors, vector_length
from .._base.inputs import EXACT_INTEGERS
from .._base.text import listing, option
from . import _numbers
from ._table import Cells, Table, objects

CODE, TEXT, FLAGS, DATES, NESTED = (
    "an id or code",
    "text",
    "true or false",
    "dates",
    "lists or records",
)
_GLANCE_CELLS = 1000
_CODE = re.compile(r"\s*'?(0\d+|-?\d{16,})\s*")
_VECTOR = re.compile(r"\s*\[[-+\d\s.,eEnaNif]*\d[-+\d\s.,eEnaNif]*\]\s*")


class Numbers(NamedTuple):
    values: NDArray[Any]  # NaN where a cell is missing or is not a number
    kind: str | None = None  # what it mostly holds, if not quantities
    fault: str | None = None  # why it cannot be used


def _type_of(cells: Cells) -> str:
    """NumPy's letter for the type; O stands for text and mixed cells, and V for nested ones."""
    if isinstance(cells, np.ndarray):
        return cells.dtype.kind if cells.dtype.kind in "biufmM" else "O"
    from pyarrow import types

    tests = {"b": types.is_boolean, "i": types.is_integer, "f": types.is_floating}
    tests |= {"M": types.is_temporal, "V": types.is_nested}
    kind = getattr(cells.type, "storage_type", cells.type)
    return next((letter for letter, test in tests.items() if test(kind)), "O")


def holds_text(cells: Cells) -> bool:
    return _type_of(cells) == "O"


def factorized(cells: Cells) -> tuple[NDArray[np.intp], list[Any]]:
    """Codes into the distinct cells, of which the last is None."""
    if not isinstance(cells, np.ndarray):
        with suppress(NotImplementedError):
            coded = cells.dictionary_encode().combine_chunks()
            distinct = [*coded.dictionary.to_pylist(), None]
            return np.asarray(coded.indices.cast("int64").fill_null(len(distinct) - 1)), distinct
        cells = objects(cells.to_pylist())
    seen: dict[Any, int] = {(type(None), None): -1}
    items = (() if isinstance(c, list | dict | np.ndarray) else c for c in cells.tolist())
    codes = np.fromiter((seen.setdefault((type(c), c), len(seen) - 1) for c in items), np.intp)
    return codes % len(seen), [cell for _, cell in list(seen)[1:]] + [None]


def _kind_of(cell: Any, is_number: bool) -> str | None:
    if isinstance(cell, bool):
        return FLAGS
    if isinstance(cell, date | time | timedelta):
        return DATES
    if isinstance(cell, tuple):
        return NESTED
    return None if is_number or _numbers.is_flagged(str(cell)) else TEXT


def _readings(cell: Any) -> dict[str, float]:
    if isinstance(cell, int | float | Decimal):
        return dict.fromkeys(_numbers.MARKS, float(Decimal(cell)))  # a huge int becomes inf
    return _numbers.readings(cell) if isinstance(cell, str) else {}


def _read_mixed(table: Table, column: int, cells: Cells, decimal: str | None) -> Numbers:
    codes, distinct = factorized(cells)
    readings, words = list(map(_readings, distinct)), [c for c in distinct if isinstance(c, str)]
    mark = decimal or _numbers.decimal_mark(readings) or table.decimal
    if not mark and any("$" in word or "£" in word for word in words):
        mark = "."
    values = np.array([_numbers.value(cell, mark) for cell in readings])
    missing = np.array([_numbers.is_missing(str(cell)) for cell in distinct])
    stray = np.isnan(values) & ~missing
    unclear = np.array([not mark and _numbers.is_ambiguous(cell) for cell in readings])

    def fault(where: NDArray[np.bool_], what: str) -> str | None:
        row = int(where[codes].argmax())
        shown = f"{table.place(row, column)} holds {str(distinct[codes[row]])[:60]!r}, {what}"
        return shown if where[codes[row]] else None

    settle = f"pass {option('decimal', '.')} or {option('decimal', ',')}"
    problem = fault(stray, "which is not a number") or fault(
        unclear, f"whose mark may be for thousands or decimals; {settle}"
    )
    counts = np.bincount(codes, minlength=len(distinct)) * ~missing
    kinds = np.array([_kind_of(c, bool(r)) for c, r in zip(distinct, readings, strict=True)])
    others = {kind: counts[kinds == kind].sum() for kind in (TEXT, FLAGS, DATES, NESTED)}
    if 2 * sum(others.values()) > counts.sum():
        return Numbers(values[codes], max(others, key=others.__getitem__), problem)
    wholes = (str(cell) for cell in distinct if isinstance(cell, str | int | Decimal))
    is_code = any(map(_CODE.fullmatch, wholes)) and not np.any(values[~stray & ~missing] % 1)
    return Numbers(values[codes], CODE if is_code else None, problem)


def read_numbers(table: Table, column: int, decimal: str | None) -> Numbers:
    cells = table.columns[column]
    kind = _type_of(cells)
    if kind == "O":
        return _read_mixed(table, column, cells, decimal)
    if kind in "mMV":
        fault = f"{table.place(0, column)} holds {NESTED if kind == 'V' else DATES}, not numbers"
        return Numbers(np.full(len(cells), np.nan), NESTED if kind == "V" else DATES, fault)
    if kind == "b":
        return Numbers(np.asarray(cells, np.float64), FLAGS)
    values = np.asarray(cells)
    is_long = kind != "f" and values.itemsize == 8 and (abs(values) >= EXACT_INTEGERS).any()
    return Numbers(values, CODE if is_long else None)


def glance(table: Table, column: int, decimal: str | None) -> str | None:
    """What a long column of text mostly holds, by some of its cells, if not quantities."""
    cells, step = table.columns[column], len(table) // _GLANCE_CELLS
    if step < 2 or _type_of(cells) != "O":
        return None
    rows = np.random.default_rng(0).choice(len(table), _GLANCE_CELLS, replace=False)
    return _read_mixed(table, column, cells.take(np.sort(rows)), decimal).kind


def _parsed_vector(text: Any) -> Any:
    if not isinstance(text, str) or _numbers.is_missing(text):
        return None
    return np.array(text.strip()[1:-1].replace(",", " ").split(), np.float64)


def read_vectors(table: Table, column: int) -> NDArray[Any] | None:
    """A row for each cell, if the column holds vectors: typed, or as text such as [1.5, 2]."""
    cells, name = table.columns[column], f"column {table.names[column]!r}"
    if (kind := _type_of(cells)) not in "OV":
        return None
    head = np.asarray(cells[:64]) if kind == "O" else ()
    words = [cell for cell in head if isinstance(cell, str) and not _numbers.is_missing(cell)]
    if 2 * sum(map(bool, map(_VECTOR.fullmatch, words))) > len(words):
        texts, cells = np.asarray(cells), np.empty(len(cells), object)
        for row, text in enumerate(texts):
            try:
                cells[row] = _parsed_vector(text)
            except ValueError:
                raise ValueError(
                    f"{table.place(row, column)} holds {text[:60]!r}, which is not a whole vector"
                ) from None
    return stack_vectors(cells, name) if vector_length(cells) > 1 else None


def _one_spelling(words: list[str], counts: NDArray[np.intp], notes: list[str]) -> list[str]:
    """The commonest of each word's spellings. Short codes such as "a" and "A" stay apart."""
    keys = [word.rstrip(".").casefold() if len(word) > 2 else word for word in words]
    usual = {keys[i]: words[i] for i in np.argsort(counts, kind="stable")}
    if odd := [word for word, key in zip(words, keys, strict=True) if word != usual[key]]:
        notes.append(f"true labels read as their usual spelling: {listing(odd)}")
    return [usual[key] for key in keys]


def read_labels(cells: Cells, notes: list[str]) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """Cells as class labels, and which are missing. Whole numbers become integers."""
    kind = _type_of(cells)
    if kind in "biu" and not getattr(cells, "null_count", 0):
        return np.asarray(cells), np.zeros(len(cells), bool)
    codes, distinct = factorized(cells)
    if all(isinstance(cell, int | float) for cell in distinct[:-1]):
        missing = np.array([cell is None or cell != cell for cell in distinct])
        filled = [0 if gap else cell for cell, gap in zip(distinct, missing, strict=True)]
        is_whole = all(cell % 1 == 0 for cell in filled)
        return np.array(list(map(int, filled)) if is_whole else filled)[codes], missing[codes]
    texts = ("" if cell is None else str(cell) for cell in distinct)
    words = [" ".join(unicodedata.normalize("NFKC", text).split()) for text in texts]
    words = _one_spelling(words, np.bincount(codes, minlength=len(words)), notes)
    # "None" and "-" may well be classes, unless the others are all numbers.
    numeric = all(_numbers.is_missing(word) or _numbers.is_number(word) for word in words)
    absent = _numbers.MISSING if numeric else ("", "n/a", "#n/a", "nan", "null")
    missing = np.array([word.casefold() in absent for word in words])
    return np.array(words, object)[codes], missing[codes]
