"""Finds a table's columns by name or position."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import TypeAlias

from .._text import listing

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
