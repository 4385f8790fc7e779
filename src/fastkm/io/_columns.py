"""Finds a table's columns by name or position, and reads their cells as numbers or labels."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._text import listing
from . import _numbers
from ._table import Table

Columns: TypeAlias = str | int | Iterable[str | int]


class UnknownColumn(ValueError):
    pass


def _key(name: str) -> str:
    return re.sub(r"^# |[\s_-]+", "", unicodedata.normalize("NFKC", name)).casefold()


def find_named(names: Sequence[str], name: str) -> int | None:
    """Letter case, spaces and underscores count only where they tell two names apart."""
    matches = [i for i, known in enumerate(names) if known == name.strip()] or [
        i for i, known in enumerate(names) if _key(known) == _key(name)
    ]
    if len(matches) > 1:
        positions = " and ".join(str(i + 1) for i in matches)
        raise ValueError(f"columns {positions} are each named {name!r}; give a position")
    return matches[0] if matches else None


def find_columns(names: Sequence[str], wanted: Columns) -> list[int]:
    """Indices for names, positions from 1 and ranges such as 3..7, in a list or comma-separated."""
    if not isinstance(wanted, str | int):
        return list(dict.fromkeys(i for item in wanted for i in find_columns(names, item)))
    if isinstance(wanted, str):
        if (index := find_named(names, wanted)) is not None:
            return [index]
        if "," in wanted:
            return find_columns(names, [item for item in wanted.split(",") if item.strip()])
    span = re.fullmatch(r"\s*(\d+)(?:(?:\.\.|-)(\d+))?\s*", str(wanted))
    if span and 1 <= int(span[1]) <= int(span[2] or span[1]) <= len(names):
        return list(range(int(span[1]) - 1, int(span[2] or span[1])))
    raise UnknownColumn(f"there is no column {wanted!r}; the columns are {listing(names, 100)}")


def find_column(names: Sequence[str], wanted: str | int) -> int:
    found = find_columns(names, wanted)
    if len(found) != 1:
        raise ValueError(f"{wanted!r} must name one column")
    return found[0]


class Numbers(NamedTuple):
    values: NDArray[Any]  # NaN where a cell is missing or is not a number
    is_text: bool  # most of the cells that hold anything are not numbers
    fault: str | None  # why the column cannot be used


def _factorized(cells: NDArray[Any]) -> tuple[NDArray[np.intp], list[Any]]:
    """Codes into the distinct cells, the last of which stands for an empty one."""
    import pandas as pd

    try:
        codes, distinct = pd.factorize(cells.astype(object))
    except TypeError:  # lists or records
        codes, distinct = pd.factorize(np.array([str(cell) for cell in cells], object))
    return codes, [*distinct, ""]


def read_numbers(table: Table, column: int, decimal: str | None) -> Numbers:
    cells = table.column(column)
    if cells.dtype.kind in "biuf":
        return Numbers(cells, cells.dtype.kind == "b", None)
    if cells.dtype.kind in "mM":
        return Numbers(np.full(len(cells), np.nan), True, f"{table.place(0, column)} is a time")
    codes, distinct = _factorized(cells)
    readings = [
        dict.fromkeys(_numbers.MARKS, float(cell))
        if isinstance(cell, int | float | Decimal)
        else _numbers.readings(str(cell))
        for cell in distinct
    ]
    mark = (
        decimal or _numbers.decimal_mark(readings) or (table.text.decimal if table.text else None)
    )
    if not mark and any("$" in str(cell) or "£" in str(cell) for cell in distinct):
        mark = "."
    values = np.array([_numbers.value(cell, mark) for cell in readings])[codes]
    missing = np.array([_numbers.is_missing(str(cell)) for cell in distinct])[codes]
    stray, fault = np.isnan(values) & ~missing, None
    unclear = np.array([not mark and _numbers.is_ambiguous(cell) for cell in readings])[codes]
    if stray.any():
        row = int(stray.argmax())
        fault = f"{table.place(row, column)} holds {str(cells[row])[:60]!r}, which is not a number"
    elif unclear.any():
        row = int(unclear.argmax())
        fault = (
            f"{table.place(row, column)} holds {cells[row]!r}, whose mark may be for thousands or "
            "decimals; pass --decimal . or --decimal ,"
        )
    flags = all(isinstance(cell, bool) for cell in distinct[:-1]) and not missing.all()
    return Numbers(values, flags or stray.sum() > (~missing).sum() / 2, fault)


def _one_spelling(words: list[str], counts: NDArray[np.intp], notes: list[str]) -> list[str]:
    """The commonest of each word's spellings. Short codes such as "a" and "A" stay apart."""
    keys = [word.rstrip(".").casefold() if len(word) > 2 else word for word in words]
    usual = {keys[i]: words[i] for i in np.argsort(counts, kind="stable")}
    if odd := [word for word, key in zip(words, keys, strict=True) if word != usual[key]]:
        notes.append(f"true labels read as their usual spelling: {listing(odd)}")
    return [usual[key] for key in keys]


def read_labels(cells: NDArray[Any], notes: list[str]) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """Cells as class labels, and which are missing. Whole numbers become integers."""
    if cells.dtype.kind in "biu":
        return cells, np.zeros(len(cells), bool)
    if cells.dtype.kind == "f":
        missing = np.isnan(cells)
        filled = np.where(missing, 0, cells)
        whole = (np.abs(filled) < 2**53).all() and (filled == filled.round()).all()
        return filled.astype(np.int64) if whole else filled, missing
    codes, distinct = _factorized(cells)
    words = [" ".join(unicodedata.normalize("NFKC", str(cell)).split()) for cell in distinct]
    words = _one_spelling(words, np.bincount(codes % len(words), minlength=len(words)), notes)
    # "None" and "-" may well be classes, unless the others are all numbers.
    numeric = all(_numbers.is_missing(word) or _numbers.is_number(word) for word in words)
    absent = _numbers.MISSING if numeric else ("", "n/a", "#n/a", "nan", "null")
    missing = np.array([word.casefold() in absent for word in words])
    return np.array(words, object)[codes], missing[codes]


def is_row_id(table: Table, column: int, values: NDArray[Any]) -> bool:
    """Unique increasing integers, gaps allowed; or in any order, if named as pandas' index is."""
    if table.has_header and re.fullmatch(
        r"column 1|Unnamed: 0|__index_level_\d+__", table.names[column]
    ):
        values = np.sort(values) if values.dtype.kind in "iu" else values
    head = values[:64]
    if len(values) < 3 or not (head[1:] > head[:-1]).all():
        return False
    return bool((values[1:] > values[:-1]).all() and (values == values.round()).all())
