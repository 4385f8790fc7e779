"""Finds a table's columns by name or position."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

from .._base.frames import whole_names
from .._base.text import listing

Columns: TypeAlias = str | int | Iterable[str | int]


class ModelColumns(tuple[str, ...]):
    """Names that a model keeps. They are never positions, and may be the parts of a vector."""


class UnknownColumn(ValueError):
    pass


def _key(name: str) -> str:
    return re.sub(r"^# |[\s_-]+", "", unicodedata.normalize("NFKC", name)).casefold()


def find_each_named(names: Sequence[str], wanted: Iterable[str]) -> Iterator[int | None]:
    """Letter case, spaces and underscores count only where they tell two names apart."""
    exact: dict[str, list[int]] = {}
    loose: dict[str, list[int]] = {}
    for index, known in enumerate(names):
        exact.setdefault(known, []).append(index)
    for name in wanted:
        for index, known in enumerate(() if loose or name.strip() in exact else names):
            loose.setdefault(_key(known), []).append(index)
        matches = exact.get(name.strip()) or loose.get(_key(name), [])
        if len(matches) > 1:
            positions = " and ".join(str(i + 1) for i in matches)
            raise ValueError(f"columns {positions} are each named {name!r}; give a position")
        yield matches[0] if matches else None


def find_named(names: Sequence[str], name: str) -> int | None:
    return next(find_each_named(names, [name]))


def find_columns(names: Sequence[str], wanted: Columns) -> list[int]:
    """Indices for names, positions from 1 and ranges such as 3..7, in a list or comma-separated."""
    if not isinstance(wanted, str | int):
        # Thousands of exact names must not each search the others.
        counts, is_model = Counter(names), isinstance(wanted, ModelColumns)
        exact = {name: [index] for index, name in enumerate(names) if counts[name] == 1}
        found: list[int] = []
        for item in whole_names(wanted, counts) if isinstance(wanted, ModelColumns) else wanted:
            if is_model and item not in exact and find_named(names, str(item)) is None:
                raise _unknown(item, names)
            found += exact[item] if item in exact else find_columns(names, item)
        return list(dict.fromkeys(found))
    if isinstance(wanted, str):
        if (index := find_named(names, wanted)) is not None:
            return [index]
        if "," in wanted:
            return find_columns(names, [item for item in wanted.split(",") if item.strip()])
    span = re.fullmatch(r"\s*(\d+)(?:(?:\.\.|-)(\d+))?\s*", str(wanted))
    if span and 1 <= int(span[1]) <= int(span[2] or span[1]) <= len(names):
        return list(range(int(span[1]) - 1, int(span[2] or span[1])))
    raise _unknown(wanted, names)


def _unknown(wanted: str | int, names: Sequence[str]) -> UnknownColumn:
    return UnknownColumn(f"there is no column {wanted!r}; the columns are {listing(names, 100)}")


def find_column(names: Sequence[str], wanted: str | int) -> int:
    found = find_columns(names, wanted)
    if len(found) != 1:
        raise ValueError(f"{wanted!r} must name one column")
    return found[0]
