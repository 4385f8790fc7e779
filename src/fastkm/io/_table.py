"""What every format is read into: named columns whose cells keep their types."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._base.machine import usable_memory

Cells: TypeAlias = Any  # one column: a NumPy array, or Arrow's ChunkedArray
Added: TypeAlias = Mapping[str, Sequence[float | None]]  # new columns, with None for no value
Edit: TypeAlias = tuple[int, int, bytes]  # what replaces the bytes from a start to an end
Header: TypeAlias = int | Literal["auto"] | None  # the header's line from 1, or None for no header

TEXT_SUFFIXES = ("", ".csv", ".tsv", ".txt", ".tab", ".dat", ".data", ".out", ".vec")
_COLUMN_BYTES = 4000  # of bookkeeping, in Python and in Arrow


class Options(NamedTuple):
    """What the user says of a file. None leaves it to be found."""

    sep: str | None = None
    header: Header = "auto"
    footer: int | None = None
    encoding: str | None = None
    decimal: str | None = None
    sheet: str | None = None


@dataclass(eq=False, repr=False)
class Table:
    columns: Sequence[Cells] | NDArray[Any]  # an array's columns are its transpose
    titles: Sequence[str] = ()  # the header's cells, as they stand
    declared: dict[int, str] = field(default_factory=dict)  # why the format calls one no feature
    lines: NDArray[np.int64] | None = None  # of each row, where people lay the table out
    decimal: str | None = "."  # for a column whose own cells do not tell
    notes: list[str] = field(default_factory=list)
    advice: str = ""  # where else the data may be

    def __len__(self) -> int:
        return len(self.columns[0])

    @cached_property
    def names(self) -> list[str]:
        # An apostrophe is how a spreadsheet, and fastkm, keep a name from being a formula.
        cleaned = [re.sub(r"^'(?=[=+@-])", "", " ".join(title.split())) for title in self.titles]
        cleaned += [""] * (len(self.columns) - len(cleaned))
        return [name or f"column {i}" for i, name in enumerate(cleaned, 1)]

    def place(self, row: int, column: int | None = None) -> str:
        where = f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}"
        if column is None:
            return where
        return f"{where}, column {column + 1}" + f" ({self.names[column]})" * bool(self.titles)

    def extended(self, suffix: str, added: Added) -> Iterable[bytes] | None:
        """The file with more columns and no other change, if the suffix asks for its own format."""
        return None

    def saved_columns(self, typed: bool) -> Sequence[Cells] | NDArray[Any]:
        """The cells to write in another format, which may or may not have types."""
        return self.columns


def table_of_array(array: NDArray[Any], titles: Sequence[str] = ()) -> Table:
    if array.ndim == 0 or not array.size:
        raise ValueError(f"the array has shape {array.shape}, and so no rows")
    if array.dtype.names:
        return Table([array[name].ravel() for name in array.dtype.names], array.dtype.names)
    return Table(array.reshape(len(array), -1).T, titles)


def objects(cells: Iterable[Any]) -> NDArray[np.object_]:
    return np.fromiter(cells, object)


def spliced(content: bytes, edits: Iterable[Edit]) -> Iterator[bytes]:
    done = 0
    for start, end, replacement in edits:
        yield content[done:start] + replacement
        done = end
    yield content[done:]


class TooLarge(ValueError):
    def __init__(self) -> None:
        super().__init__(
            "unpacked, it is too large: the limit is a quarter of the memory that is free to "
            "fastkm; save the numbers as .npy, which is read in place"
        )


def check_size(size: int, columns: int = 0) -> None:
    """Reading takes some copies: the content, its columns, and the rows to cluster."""
    if 4 * (size + _COLUMN_BYTES * columns) > usable_memory():
        raise TooLarge


@contextmanager
def decoding(kind: str) -> Iterator[None]:
    """Around a call to a format's library, which may raise anything at a damaged file."""
    try:
        yield
    except (MemoryError, ModuleNotFoundError, TooLarge):
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise ValueError(f"this {kind} file is damaged or cut short ({cause})") from error
