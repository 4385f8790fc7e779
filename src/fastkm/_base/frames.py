"""pandas, polars and Arrow tables: their columns' names, and columns of vectors.

None of the three is imported. A column `v` of vectors stands for columns `v[0]`, `v[1]`, ...
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Container, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MAY_HOLD_VECTORS = re.compile(r"object|list|array|tensor", re.IGNORECASE)
_TIMES = re.compile(r"^(date|time|duration)", re.IGNORECASE)
_NO_NUMBERS = re.compile(f"{_MAY_HOLD_VECTORS.pattern}|{_TIMES.pattern}", re.IGNORECASE)
_GLANCE_ROWS = 64


def _is_arrow(table: Any) -> bool:
    return hasattr(type(table), "column_names")


def titles_of(table: Any) -> list[str]:
    """The columns' names as text. An array has none."""
    if type(table) is np.ndarray or hasattr(type(table), "collect"):  # a lazy table is refused
        return []
    if _is_arrow(table):
        return list(table.column_names)
    if not hasattr(type(table), "columns"):
        return []
    names = table.columns
    return list(map(str, names.to_numpy(object).tolist() if is_pandas(table) else names))


def is_pandas(table: Any) -> bool:
    return hasattr(type(table), "iloc") and not hasattr(type(table), "__dask_graph__")


def column_at(table: Any, index: int) -> Any:
    if _is_arrow(table):
        return table.column(index)
    return getattr(table, "iloc", table)[:, index]


def columns_of_type(table: Any, pattern: re.Pattern[str]) -> list[int]:
    types = table.schema.types if _is_arrow(table) else getattr(table, "dtypes", [])
    types = types.tolist() if hasattr(types, "tolist") else types
    matching = {kind for kind in set(types) if pattern.search(str(kind))}
    return [index for index, kind in enumerate(types) if kind in matching] if matching else []


def _is_sequence(item: Any) -> bool:
    return isinstance(item, list | tuple) or getattr(item, "ndim", 0) > 0


def vector_length(column: Any) -> int:
    """The usual length of a column's vectors of numbers, by its first rows. 0 if it has none."""
    items = [item for item in np.asarray(column[:_GLANCE_ROWS]) if _is_sequence(item)]
    lengths = Counter(len(item) for item in items if np.asarray(item).dtype.kind in "biuf")
    ((length, count),) = lengths.most_common(1) or [(0, 0)]
    return length if count > 0.9 * len(items) - 1 and 2 * count > len(items) else 0


def stack_vectors(column: Any, name: str) -> NDArray[Any]:
    """One row for each vector, with NaN for a missing one. Arrow's own memory is used if it can."""
    length = vector_length(column)
    if hasattr(type(column), "null_count") and hasattr(column, "type") and not column.null_count:
        parts = [getattr(part, "storage", part) for part in getattr(column, "chunks", [column])]
        if all((np.asarray(part.value_lengths()) == length).all() for part in parts):
            values = [np.asarray(part.flatten()) for part in parts]
            return (np.concatenate(values) if parts[1:] else values[0]).reshape(-1, length)
    items, gap = np.asarray(column), np.full(length, np.nan, np.float32)
    rows = [item if _is_sequence(item) and len(item) else gap for item in items]
    for row, vector in enumerate(rows):
        if len(vector) != length:
            raise ValueError(
                f"the vectors in {name} have {length} values, but number {row + 1} has "
                f"{len(vector)}"
            )
    stacked = np.array(rows)
    return np.array(rows, np.float64) if stacked.dtype == object else stacked


def vector_columns(table: Any) -> dict[int, int]:
    """The vectors' length, for each column that holds them."""
    if hasattr(table, "__dask_graph__"):  # a glance would start its work
        return {}
    candidates = columns_of_type(table, _MAY_HOLD_VECTORS)
    lengths = {index: vector_length(column_at(table, index)) for index in candidates}
    return {index: length for index, length in lengths.items() if length}


def unpack_vectors(values: Any, name: str) -> Any:
    """The rows of a column of vectors, or of a table's only such column. Others pass through."""
    if hasattr(type(values), "columns"):
        if not columns_of_type(values, _NO_NUMBERS):
            return values
        titles, found = titles_of(values), list(vector_columns(values))
        if len(found) > 1:
            choices = " or ".join(repr(titles[index]) for index in found)
            raise ValueError(f"{name} has several columns of vectors; pass one, {choices}")
        if not found and (times := columns_of_type(values, _TIMES)):  # polars makes them numbers
            raise TypeError(
                f"{name} has times in {titles[times[0]]!r}; convert or drop that column"
            )
        return stack_vectors(column_at(values, found[0]), name) if found else values
    kind = getattr(values, "dtype", getattr(values, "type", ""))
    is_column = len(getattr(values, "shape", [0])) == 1 and _MAY_HOLD_VECTORS.search(str(kind))
    return stack_vectors(values, name) if is_column and vector_length(values) else values


def part_names(name: str, length: int) -> list[str]:
    return [f"{name}[{part}]" for part in range(length)]


def whole_names(names: Sequence[str], known: Container[str]) -> list[str]:
    """The columns that hold these, which may be parts of vectors."""
    wholes = (name if name in known else re.sub(r"\[\d+\]$", "", name) for name in names)
    return list(dict.fromkeys(wholes))


def is_numbered(titles: Sequence[str]) -> bool:
    """As pandas names the columns of an array."""
    return list(titles) == list(map(str, range(len(titles))))


def column_names(table: Any) -> tuple[str, ...] | None:
    """The names of the columns that would be clustered, if they have any."""
    if not (titles := titles_of(table)):
        return None
    parts = [part_names(titles[index], length) for index, length in vector_columns(table).items()]
    return tuple(parts[0] if parts else titles)


def by_name(table: Any, names: Sequence[str] | None, what: str = "X") -> Any:
    """The table's columns of these names, in their order. Without names, it goes by position."""
    if not names or not (titles := titles_of(table)) or titles == list(names):
        return table
    if is_numbered(names) and sorted(titles) != sorted(names):
        return table
    if not set(names) <= set(titles):  # a file's names are kept without their stray spaces
        titles, names = ([" ".join(name.split()) for name in each] for each in (titles, names))
    counts = Counter(titles)
    wanted = whole_names(names, counts)
    if unclear := [name for name in wanted if counts[name] != 1]:
        if is_numbered(titles):
            return table
        problem = "several columns" if counts[unclear[0]] else "no column"
        raise ValueError(f"{what} has {problem} {unclear[0]!r}; pass an array to go by position")
    places = {title: index for index, title in enumerate(titles)}
    indices = [places[name] for name in wanted]
    if len(wanted) < len(names) and len(wanted) > 1:  # vectors beside other columns
        columns = [column_at(table, index) for index in indices]
        return np.column_stack([stack_vectors(c, what) if vector_length(c) else c for c in columns])
    return table.select(indices) if _is_arrow(table) else getattr(table, "iloc", table)[:, indices]
