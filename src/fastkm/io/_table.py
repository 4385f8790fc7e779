"""Any supported file as named columns, with what is needed to write its rows back."""

from __future__ import annotations

import csv
import gzip
import io
import os
import re
import sys
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._extras import needs
from .._machine import thread_count
from . import _layout, _numbers
from ._layout import WHITESPACE, Record
from .idx import is_idx, parse_idx

if TYPE_CHECKING:
    import pandas as pd

Header: TypeAlias = int | Literal["auto"] | None  # the header's line from 1, or None for no header

_TOTAL = re.compile(r"\W*(grand )?(totals?|sum)\W*([,;|\t]|$|\s\d)", re.IGNORECASE)
_PIECE_CHARACTERS = 24 << 20  # parsed by one thread at a time


@dataclass
class Text:
    """The records that a table was read from."""

    header: Record | None
    rows: list[Record]
    sep: str
    encoding: str
    newline: str
    decimal: str | None  # the mark that the first rows use, if they tell


@dataclass
class Table:
    names: list[str]
    cells: pd.DataFrame | NDArray[Any]  # a frame's columns are numbered from 0
    has_header: bool = False
    text: Text | None = None
    notes: list[str] = field(default_factory=list)
    is_sheet: bool = False

    def column(self, index: int) -> NDArray[Any]:
        if isinstance(self.cells, np.ndarray):
            return self.cells[:, index]
        return np.asarray(self.cells[index])

    def place(self, row: int, column: int) -> str:
        where = f"line {self.text.rows[row].line}" if self.text else f"row {row + 1}"
        return f"{where}, column {column + 1}" + f" ({self.names[column]})" * self.has_header


def _names(header: list[str], width: int) -> list[str]:
    # An apostrophe is how a spreadsheet, and fastkm, keep a name from being a formula.
    cleaned = [re.sub(r"^'(?=[=+@-])", "", " ".join(name.split())) for name in header]
    cleaned += [""] * (width - len(cleaned))
    return [name or f"column {i}" for i, name in enumerate(cleaned[:width], 1)]


def _from_array(array: NDArray[Any]) -> Table:
    if array.ndim == 0 or not array.size:
        raise ValueError(f"the array has shape {array.shape}, and so no rows")
    rows = array.reshape(len(array), -1)
    return Table(_names([], rows.shape[1]), rows)


def _parse(rows: list[Record], sep: str, width: int, decimal: str) -> pd.DataFrame:
    import pandas as pd

    def parse_piece(piece: list[Record]) -> pd.DataFrame:
        for record in piece:
            may_be_long = sep == WHITESPACE or record.text.count(sep) >= width
            if may_be_long and any(map(str.strip, _layout.cells_of(record.text, sep)[width:])):
                raise ValueError(f"line {record.line} has more than the table's {width} cells")
        # pandas takes the width from the first line, so a row of zeros sets it.
        lines = [sep.join("0" * width), *(record.text for record in piece)]
        return pd.read_csv(
            io.BytesIO("\n".join(lines).encode()),
            sep=r"\s+" if sep == WHITESPACE else sep,
            header=0,
            names=range(width),
            usecols=range(width),
            index_col=False,
            decimal=decimal,
            skipinitialspace=True,
            skip_blank_lines=False,
            keep_default_na=False,
            na_values=[""],
            low_memory=False,
        )

    size = 1 + _PIECE_CHARACTERS // (1 + len(rows[-1].text))
    with ThreadPoolExecutor(thread_count(None)) as pool:
        pieces = pool.map(parse_piece, (rows[i : i + size] for i in range(0, len(rows), size)))
        return pd.concat(pieces, ignore_index=True)


def _from_text(
    text: str, encoding: str, sep: str | None, header: Header, decimal: str | None
) -> Table:
    sep = sep or _layout.find_separator(text)
    found = list(_layout.records(text, sep))
    if not found:
        raise ValueError("the file is empty")
    if header == "auto":
        start, has_header = _layout.find_start(found, sep)
    elif header is None:
        start, has_header = 0, False
    elif header in (lines := [record.line for record in found]):
        start, has_header = lines.index(header), True
    else:
        raise ValueError(f"line {header} holds no header; it is blank or past the end")
    rows, notes = found[start + has_header :], []
    if start:
        notes.append(f"the table starts on line {found[start].line}; what stands above is a title")
    if len(rows) > 1 and _TOTAL.match(rows[-1].text):
        notes.append(f"line {rows.pop().line} is a total, and is left out")
    if not rows:
        raise ValueError("the file has a header, but no rows")

    if blank := rows[-1].number - rows[0].number + 1 - len(rows):
        notes.append(f"blank rows skipped: {blank:,}")

    sample = _layout.sample_of(iter(rows), sep)
    names = _layout.cells_of(found[start].text, sep) if has_header else []
    width = _layout.usual_width(sample)
    if sep == WHITESPACE and names and len(names) == width - 1:
        names.insert(0, "")  # R gives its column of row names no name
    unnamed = any(any(map(str.strip, row[len(names) :])) for row in sample)
    split_names = sep == WHITESPACE and len(names) > max(map(len, sample))
    if names and (split_names or (len(names) < width and unnamed)):
        raise ValueError(
            f"the header on line {found[start].line} has {len(names)} names, but rows have {width} "
            "cells; check --sep and --header, and quote names that hold the separator"
        )
    width = len(names) or max(map(len, sample))
    mark = decimal or _numbers.decimal_mark(
        _numbers.readings(cell) for row in sample for cell in row
    )
    # Where 1.234 may be a thousand, no cell is left to pandas to judge.
    parsed_mark = mark or ("," if sep == ";" else ".")
    frame = _parse(rows, sep, width, "\0" if parsed_mark == sep else parsed_mark)
    newline = "\r\n" if "\r\n" in text[: 1 << 20] else "\n"
    source = Text(found[start] if has_header else None, rows, sep, encoding, newline, mark)
    return Table(_names(names, width), frame, has_header, source, notes)


def _decode(content: bytes, encoding: str | None) -> tuple[str, str]:
    from charset_normalizer import from_bytes

    if encoding:
        try:
            return content.decode(encoding).removeprefix("\ufeff"), encoding
        except LookupError:
            raise ValueError(f"there is no encoding named {encoding!r}") from None
    matches = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0)
    match = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    if match is None or "\0" in str(match):
        raise ValueError("this is not a table, or its text is in an encoding that needs --encoding")
    return str(match), "utf_8_sig" if match.bom and match.encoding == "utf_8" else match.encoding


def _from_workbook(content: bytes, sheet: str | None, header: Header, decimal: str | None) -> Table:
    """A sheet is laid out as loosely as a text, and is read as one."""
    from openpyxl import load_workbook

    try:
        book = load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    except (KeyError, zipfile.BadZipFile, OSError) as error:
        raise ValueError("this is an archive, but not a whole .xlsx workbook") from error
    if sheet is not None and sheet not in book.sheetnames:
        raise ValueError(
            f"there is no sheet {sheet!r}; the sheets are {', '.join(book.sheetnames)}"
        )
    page, text = book[sheet or book.sheetnames[0]], io.StringIO()
    page.reset_dimensions()
    rows = list(page.iter_rows(values_only=True))
    width = max(map(len, rows), default=0)
    csv.writer(text, lineterminator="\n").writerows(
        [*row, *[None] * (width - len(row))] for row in rows
    )
    table = _from_text(text.getvalue(), "utf_8", ",", header, decimal)
    table.is_sheet = True
    if sheet is None and len(book.sheetnames) > 1:
        table.notes.append(f"read the first sheet, {page.title!r}; --sheet picks another")
    return table


def read_table(
    path: str | os.PathLike[str],
    sep: str | None = None,
    header: Header = "auto",
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> Table:
    """The file's kind is told from its content. "-" is standard input."""
    if Path(path).suffix.lower() == ".npy" and os.path.isfile(path):
        return _from_array(np.lib.format.open_memmap(path, mode="r"))
    content = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    if content.startswith(b"\x1f\x8b"):
        try:
            content = gzip.decompress(content)
        except (EOFError, zlib.error) as error:
            raise ValueError(f"the gzip file is damaged or cut short ({error})") from error
    if content.startswith(b"\x93NUMPY"):
        return _from_array(np.load(io.BytesIO(content)))
    if is_idx(content):
        return _from_array(parse_idx(content))
    with needs("tables"):
        import pandas as pd

        if content.startswith(b"PAR1"):
            from pyarrow import BufferReader, parquet

            frame = parquet.read_table(BufferReader(content)).to_pandas(ignore_metadata=True)
            names = _names(list(frame.columns), frame.shape[1])
            return Table(names, frame.set_axis(pd.RangeIndex(len(names)), axis=1), True)
        if content.startswith(b"PK\x03\x04"):
            return _from_workbook(content, sheet, header, decimal)
        return _from_text(*_decode(content, encoding), sep, header, decimal)
