"""Delimited text. Arrow parses the rows that the layout finds, a piece to a thread."""

from __future__ import annotations

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv as arrow_csv

from .._base.text import option
from .._engine import thread_count
from . import _numbers
from ._layout import Body, find_body, lines_are, usual_width
from ._number_lines import Row
from ._records import WHITESPACE, Records, cells_of, find_separator
from ._table import TEXT_SUFFIXES, Added, Cells, Edit, Options, Table, check_size, spliced

_PIECE_BYTES = 8 << 20
_PIXEL_COLUMNS = 64  # narrower tables gain too little from a guess at bytes


class _Parser:
    def __init__(
        self, records: Records, rows: NDArray[np.int64], width: int, decimal: str, gaps: set[str]
    ) -> None:
        self.records, self.rows, self.decimal = records, rows, decimal
        self.gaps = sorted({"", "NA", *gaps})  # each costs Arrow memory for every column
        self.keys = list(map(str, range(width)))
        self.surplus = np.zeros(len(records), np.int32)  # each record's cells, less the table's

    def _texts(self, rows: NDArray[np.int64]) -> Iterator[tuple[bytes, str]]:
        """The rows as they stand, and then in ever tidier and slower forms, with the separator."""
        records, sep = self.records, self.records.sep
        if records.places[rows[-1]] - records.places[rows[0]] < len(rows):
            text = records.text[records.starts[rows[0]] : records.ends[rows[-1]]]
        else:
            text = b"\n".join(map(records.__getitem__, rows))
        if sep == WHITESPACE:
            yield text, sep
            if b'"' not in text:
                yield b"\n".join(b" ".join(line.split()) for line in text.splitlines()), sep
        elif b'"' not in text or not re.search(rb'(?m)(?:^|%b) +"' % re.escape(sep).encode(), text):
            yield text, sep
        tidy, width = io.StringIO(), len(self.keys)
        writer = csv.writer(tidy)
        for row in rows:
            cells = cells_of(records[row], sep)
            if any(map(str.strip, cells[width:])):
                raise ValueError(
                    f"line {records.lines[row]} has more than the table's {width} cells"
                )
            self.surplus[row] = len(cells) - width
            writer.writerow(cells[:width] + [""] * (width - len(cells)))
        yield tidy.getvalue().encode(), ","

    def _piece(self, rows: NDArray[np.int64], types: dict[str, pa.DataType]) -> pa.Table:
        sure = {key: kind for key, kind in types.items() if kind == pa.string()}
        for text, sep in self._texts(rows):
            for guess in [types] if sure == types else [types, sure]:
                with suppress(pa.ArrowInvalid):
                    piece = arrow_csv.read_csv(
                        pa.BufferReader(text),
                        arrow_csv.ReadOptions(
                            use_threads=False, block_size=len(text) + 1, column_names=self.keys
                        ),
                        arrow_csv.ParseOptions(delimiter=sep, newlines_in_values=True),
                        arrow_csv.ConvertOptions(
                            check_utf8=False,
                            column_types=guess,
                            null_values=self.gaps,
                            decimal_point=self.decimal,
                        ),
                    )
                    if len(piece) == len(rows):
                        return piece
        raise ValueError(f"the rows from line {self.records.lines[rows[0]]} on cannot be parsed")

    def columns(self, types: dict[str, pa.DataType]) -> list[pa.ChunkedArray]:
        """Each is numbers or text. A type other than text is only a guess."""
        starts = self.records.starts[self.rows]
        size = max(_PIECE_BYTES, 2000 * len(self.keys))
        cuts = np.unique(np.searchsorted(starts, np.arange(starts[0], starts[-1] + 1, size)))
        with ThreadPoolExecutor(thread_count(None)) as pool:
            pieces = list(
                pool.map(lambda rows: self._piece(rows, types), np.split(self.rows, cuts[1:]))
            )
        kinds = [set(kinds) for kinds in zip(*(p.schema.types for p in pieces), strict=True)]
        numeric = {pa.null(), pa.uint8(), pa.int64(), pa.float64()}
        odd = [
            key
            for key, k in zip(self.keys, kinds, strict=True)
            if k - numeric and k != {pa.string()}
        ]
        if odd:  # dates or words that the sample did not show
            return self.columns(types | dict.fromkeys(odd, pa.string()))
        widest = [pa.string(), pa.float64(), pa.int64(), pa.uint8()]
        common = [next((kind for kind in widest if kind in k), pa.float64()) for k in kinds]
        schema = pa.schema(zip(self.keys, common, strict=True))
        pieces = [p if p.schema == schema else p.cast(schema, safe=False) for p in pieces]
        return list(pa.concat_tables(pieces).columns)


def _typed(words: pa.ChunkedArray, parsed: pa.ChunkedArray) -> pa.ChunkedArray:
    """Numbers, unless leading zeros, units or digits past float64's would be lost in them."""
    import pyarrow.compute as pc

    with suppress(pa.ArrowInvalid):
        if (whole := words.cast(pa.int64())).cast(pa.string()).equals(words):
            return whole
    is_plain = pc.all(pc.match_substring_regex(words, f"^{_numbers.PLAIN.pattern}$")).as_py()
    return parsed.cast(pa.float64()) if is_plain and parsed.type != pa.string() else words


@dataclass(eq=False, repr=False, kw_only=True)
class TextTable(Table):
    parser: _Parser
    header: int | None
    encoding: str

    def saved_columns(self, typed: bool) -> Sequence[Cells]:
        import pyarrow.compute as pc

        texts = self.parser.columns(dict.fromkeys(self.parser.keys, pa.string()))
        words = [pc.if_else(pc.equal(text, ""), None, text) for text in texts]
        return list(map(_typed, words, self.columns)) if typed else words

    def _edits(self, added: Added) -> Iterator[Edit]:
        records, rows, width = self.parser.records, self.parser.rows, len(self.columns)
        gap, absent = records.sep, "NA" if records.sep == WHITESPACE else ""
        if gap == WHITESPACE and b"\t" in records[rows[0]]:
            gap = "\t"

        def written(value: float) -> str:
            text = str(value).replace(".", self.parser.decimal)
            return f'"{text}"' if gap in text else text

        is_row = np.zeros(len(records), bool)
        is_row[rows] = True
        values = zip(*added.values(), strict=True)
        for index, end, surplus, is_data in zip(
            range(len(records)), records.ends, self.parser.surplus.tolist(), is_row, strict=True
        ):
            start, cells = end, [absent] * len(added)
            if is_data:
                cells = [absent if value is None else written(value) for value in next(values)]
            elif index == self.header:
                cells = list(added)
            elif absent or len(records.cells(index)) != width:
                continue  # a title or a footnote
            if surplus > 0:  # empty cells past the last column
                start = records.starts[index] + len(records[index].rsplit(gap.encode(), surplus)[0])
            yield start, end, gap.join(["", *[absent] * -surplus, *cells]).encode()

    def extended(self, suffix: str, added: Added) -> Iterable[bytes] | None:
        has_tabs = self.parser.records.sep == "\t"
        if suffix not in TEXT_SUFFIXES or suffix == (".csv" if has_tabs else ".tsv"):
            return None
        parts = spliced(self.parser.records.text, self._edits(added))
        return (
            parts
            if self.encoding == "utf_8"
            else codecs.iterencode(map(bytes.decode, parts), self.encoding)
        )


def _titles(records: Records, body: Body) -> Row:
    if body.header is None:
        return []
    titles, width = records.cells(body.header), usual_width(body.sample)
    firsts = [row[0] for row in body.sample]
    are_names = len(set(firsts)) == len(firsts) and not any(
        re.search(r"^-?\d*[.,]\d+$", x) for x in firsts
    )
    if len(titles) == width - 1 and are_names and any(row[-1].strip() for row in body.sample):
        return ["", *titles]  # R gives its column of row names no name
    unnamed = any(any(map(str.strip, row[len(titles) :])) for row in body.sample)
    are_split = records.sep == WHITESPACE and len(titles) > max(map(len, body.sample))
    if are_split or (len(titles) < width and unnamed):
        raise ValueError(
            f"the header on line {records.lines[body.header]} has {len(titles)} names, but rows "
            f"have {width} cells; check {option('sep')} and {option('header')}, and quote names "
            "that hold the separator"
        )
    return titles


def _check_one_column(records: Records) -> None:
    """Under one name, "1,5" is either two cells or one and a half."""
    head = [records[i].decode() for i in range(min(len(records), 200))]
    if head[1:] and "," not in head[0] and all("," in _numbers.readings(x) for x in head[1:]):
        raise ValueError(
            f"line {records.lines[1]} may hold two columns or one decimal comma; for one, pass "
            f"{option('sep', ';')}, and for two, name both in the header"
        )


def _without_repeats(records: Records, body: Body) -> NDArray[np.int64]:
    """Files that were joined end to end repeat their header."""
    if body.header is None or all(map(_numbers.is_number, records.cells(body.header))):
        return body.rows
    header, text = records[body.header], np.frombuffer(records.text, np.uint8)
    alike = (records.ends - records.starts == len(header)) & (text[records.starts] == header[0])
    if repeats := [row for row in body.rows[alike[body.rows]] if records[row] == header]:
        body.notes.append(f"left out as the header again: {lines_are(records.lines[repeats])}")
    return (
        np.setdiff1d(body.rows, repeats, assume_unique=True)
        if 0 < len(repeats) < len(body.rows)
        else body.rows
    )


def _guess_types(sample: list[Row], width: int) -> Iterator[tuple[str, Any]]:
    for index in range(width):
        cells = {row[index] for row in sample if index < len(row)}
        cells = {cell for cell in cells if not _numbers.is_missing(cell)}
        if not all(map(_numbers.PLAIN.fullmatch, cells)):
            yield str(index), pa.string()
        elif width >= _PIXEL_COLUMNS and all(
            cell.isdecimal() and int(cell) < 256 for cell in cells
        ):
            yield str(index), pa.uint8()


def read_delimited(text: bytes, encoding: str, options: Options) -> Table:
    records = Records(text, options.sep or find_separator(text))
    if records.unclosed_line:
        raise ValueError(f"the quote that opens on line {records.unclosed_line} is never closed")
    if records.sep == "," and options.sep is None and options.header == "auto":
        _check_one_column(records)
    body = find_body(records, options)
    titles, rows = _titles(records, body), _without_repeats(records, body)
    width = len(titles) or usual_width(body.sample)
    check_size(len(rows) * width, width)
    cells = {cell for row in body.sample for cell in row[:1000]}
    mark = options.decimal or _numbers.decimal_mark(map(_numbers.readings, cells))
    point = mark or ("," if records.sep == ";" else ".")
    parser = _Parser(records, rows, width, point, set(filter(_numbers.is_missing, cells)))
    return TextTable(
        parser.columns(dict(_guess_types(body.sample, width))),
        titles,
        {0: "text"} if body.has_words else {},
        records.lines[rows],
        mark,
        body.notes,
        parser=parser,
        header=body.header,
        encoding=encoding,
    )
