"""Excel workbooks, through openpyxl.

It drops charts, the results of formulas and the last bits of numbers when it saves what it loaded.
So new columns are spliced into the sheet's XML, and every other part is copied.
"""

from __future__ import annotations

import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import islice
from math import isfinite
from typing import Any
from xml.parsers import expat

import numpy as np
from openpyxl import Workbook, load_workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.utils import column_index_from_string, get_column_letter

from .._base.text import listing, option
from ._layout import find_body
from ._table import Added, Edit, Options, Table, check_size, decoding, objects, spliced

_MOST_ROWS, _MOST_COLUMNS, _MOST_CHARACTERS = 1_048_576, 16_384, 32_767
_TOO_LARGE = "the table is too large for a sheet; write .csv or .parquet"
_ESCAPED = re.compile(r"_x([0-9A-Fa-f]{4})_")  # how a sheet holds what XML cannot
_TO_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_SPANS, _CORNER = re.compile(rb'[^>]*?(\sspans="[^"]*")'), re.compile(rb'[^>]*?([A-Z]+)\d+"')


class _Sheet:
    """The rows that hold anything. The layout judges them as text; their cells keep their types."""

    comments = 0

    def __init__(self, rows: Iterable[Sequence[Any]]) -> None:
        self.rows: list[Sequence[Any]] = []
        lines, cells = [], 0
        for line, row in enumerate(islice(rows, _MOST_ROWS), 1):
            if left := len(row) - row.count(None):  # styled but empty cells may reach far
                end = next(i for i, v in enumerate(row, 1) if not (left := left - (v is not None)))
                if any(str(value).strip() for value in row[:end] if value is not None):
                    self.rows.append(row[:end])
                    lines.append(line)
                    if (cells := cells + end) // 2**20 > (cells - end) // 2**20:
                        check_size(16 * cells)
        self.lines = self.places = np.array(lines, np.int64)
        self.width = max(map(len, self.rows), default=0)
        check_size(8 * len(lines) * self.width)

    def __len__(self) -> int:
        return len(self.rows)

    def value(self, index: int, column: int) -> Any:
        value = self.rows[index][column] if column < len(self.rows[index]) else None
        if isinstance(value, str):
            return _ESCAPED.sub(lambda match: chr(int(match[1], 16)), value)
        return value

    def cells(self, index: int) -> list[str]:
        values = (self.value(index, column) for column in range(self.width))
        return ["" if value is None else str(value) for value in values]


def _new_cells(xml: bytes, first: int, rows: dict[int, Sequence[Any]]) -> list[Edit]:
    """Puts each row's values in the columns from `first` on, in place of styled but empty cells."""
    parser, added = expat.ParserCreate(), len(next(iter(rows.values())))
    edits: list[Edit] = []
    line = column = 0
    start: int | None = None  # of the bytes to replace
    end: int | None = None

    def opens(tag: str, attributes: dict[str, str]) -> None:
        nonlocal line, column, start, end
        kind, here = tag.rpartition(":")[2], parser.CurrentByteIndex
        if kind == "c":
            letters = attributes.get("r", "").rstrip("0123456789")
            column = column_index_from_string(letters) if letters else column + 1
            start = start or (here if column >= first else None)
            end = end or (here if column >= first + added else None)
        elif kind == "row":
            line, column, start, end = int(attributes.get("r", line + 1)), 0, None, None
            if spans := _SPANS.match(xml, here):  # an optional hint, which would be too narrow
                edits.append((*spans.span(1), b""))
        elif kind == "dimension" and (corner := _CORNER.match(xml, here)):
            last = max(column_index_from_string(corner[1].decode()), first + added - 1)
            edits.append((*corner.span(1), get_column_letter(last).encode()))

    def closes(tag: str) -> None:
        if tag.rpartition(":")[2] != "row" or line not in rows:
            return
        prefix, here, cells = tag.removesuffix("row"), parser.CurrentByteIndex, ""
        for index, value in enumerate(rows[line], first):
            place = f'r="{get_column_letter(index)}{line}"'
            if isinstance(value, str):
                cells += f'<c {place} t="inlineStr"><is><t>{value}</t></is></c>'
            elif value is not None:
                cells += f"<c {place}><v>{value!r}</v></c>"
        if re.search(rb"<(\w+:)?f[ >]", xml[start or here : end or here]):
            raise ValueError(f"row {line} has a formula in the way; give its column a name")
        edits.append((start or here, end or here, re.sub("</?", rf"\g<0>{prefix}", cells).encode()))

    parser.StartElementHandler, parser.EndElementHandler = opens, closes
    parser.Parse(xml, True)
    return edits


@dataclass(eq=False, repr=False, kw_only=True)
class SheetTable(Table):
    content: bytes
    part: str  # the sheet's name in the archive
    header_line: int | None

    def extended(self, suffix: str, added: Added) -> Iterable[bytes] | None:
        if suffix != ".xlsx" or self.lines is None:
            return None
        if len(self.columns) + len(added) > _MOST_COLUMNS:
            raise ValueError(_TOO_LARGE)
        values = zip(*added.values(), strict=True)
        rows: dict[int, Sequence[Any]] = dict(zip(self.lines.tolist(), values, strict=True))
        if self.header_line:
            rows[self.header_line] = list(added)
        source, file = zipfile.ZipFile(io.BytesIO(self.content)), io.BytesIO()
        with zipfile.ZipFile(file, "w") as target:
            for member in source.infolist():
                with decoding("xlsx"):
                    part = source.read(member)
                if member.filename == self.part:
                    part = b"".join(spliced(part, _new_cells(part, len(self.columns) + 1, rows)))
                target.writestr(member, part)
        return [file.getvalue()]


def _has_stale_formulas(content: bytes) -> bool:
    """Libraries write formulas with no result, or with 0, and ask for a calculation on loading."""
    archive = zipfile.ZipFile(io.BytesIO(content))
    parts = (archive.read(name) for name in archive.namelist() if name.startswith("xl/worksheets/"))
    is_asked = re.search(rb'fullCalcOnLoad="(1|true)"', archive.read("xl/workbook.xml"))
    return bool(is_asked) and any(re.search(rb"<f[ >]", part) for part in parts)


def read_workbook(content: bytes, options: Options) -> Table:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about the styles and extensions that openpyxl skips
        with decoding("xlsx"):
            is_stale = _has_stale_formulas(content)
            book = load_workbook(io.BytesIO(content), read_only=True, data_only=not is_stale)
            pages = {page.title: page for page in book.worksheets}
            shown = next(name for name, page in pages.items() if page.sheet_state == "visible")
        name, others = options.sheet or shown, [name for name in pages if name != shown]
        if name not in pages:
            raise ValueError(f"there is no sheet {name!r}; the sheets are {listing(list(pages))}")
        with decoding("xlsx"):
            pages[name].reset_dimensions()
            rows = pages[name].iter_rows(values_only=not is_stale)
            if is_stale:
                rows = (["#N/A" if c.data_type == "f" else c.value for c in row] for row in rows)
            sheet = _Sheet(rows)
    advice = ""
    if others and not options.sheet:
        advice = f"read the first sheet, {name!r}; {option('sheet')} picks {listing(others)}"
    if not len(sheet) and advice:
        raise ValueError(f"there are no rows ({advice})")
    try:
        body = find_body(sheet, options)
    except ValueError as error:
        raise ValueError(f"{error} ({advice})" if advice else error) from None
    if is_stale:
        body.notes.append("left out as missing: formulas, until Excel has saved their results")
    return SheetTable(
        [objects(sheet.value(row, i) for row in body.rows.tolist()) for i in range(sheet.width)],
        () if body.header is None else sheet.cells(body.header),
        lines=sheet.lines[body.rows],
        decimal=None,
        notes=body.notes + [advice] * bool(advice),
        advice=advice,
        content=content,
        part=pages[name]._worksheet_path,
        header_line=None if body.header is None else int(sheet.lines[body.header]),
    )


def _is_held(moment: date | time) -> bool:
    """A sheet's times have no zone, count milliseconds, and are wrong before March 1900."""
    parts = getattr(moment, "microsecond", 0) % 1000, getattr(moment, "nanosecond", 0)
    return not (
        any(parts) or getattr(moment, "tzinfo", None) or getattr(moment, "year", 2000) <= 1900
    )


def _cell(page: Any, value: Any) -> Any:
    """The value in its own type where a sheet holds that exactly, and otherwise as text."""
    if value is None or isinstance(value, bool) or value != value:
        return value if value == value else None
    if isinstance(value, timedelta) or (isinstance(value, date | time) and _is_held(value)):
        return value
    is_exact = isinstance(value, int | Decimal) and Decimal(f"{float(value):.15g}") == value
    is_number = (is_exact and abs(value) < 1e15) or (isinstance(value, float) and isfinite(value))
    text = _TO_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", str(value))
    if len(text) > _MOST_CHARACTERS:
        raise ValueError(f"a cell has {len(text):,} characters, and so {_TOO_LARGE}")
    cell = WriteOnlyCell(page, text)  # given a float, openpyxl would keep only 16 digits
    cell.data_type = "n" if is_number else "s"
    return cell


def workbook_bytes(rows: Iterable[Sequence[Any]], height: int, width: int) -> bytes:
    if height > _MOST_ROWS or width > _MOST_COLUMNS:
        raise ValueError(_TOO_LARGE)
    book, file = Workbook(write_only=True), io.BytesIO()
    page = book.create_sheet()
    try:
        for row in rows:
            page.append([_cell(page, value) for value in row])
        book.save(file)
    except BaseException:
        with suppress(Exception):  # or its half-written sheet complains when it is collected
            page.close()
        raise
    return file.getvalue()
