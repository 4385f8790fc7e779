"""Formats that declare their columns, each read by its own library: Parquet and ARFF."""

from __future__ import annotations

import io
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from .._base.extras import needs
from ._table import Added, Table, check_size, decoding, objects


def parquet_bytes(table: pa.Table, compression: str = "snappy") -> bytes:
    from pyarrow import parquet

    parquet.write_table(table, file := io.BytesIO(), compression=compression)
    return file.getvalue()


@dataclass(eq=False, repr=False, kw_only=True)
class ParquetTable(Table):
    arrow: pa.Table
    compression: str

    def extended(self, suffix: str, added: Added) -> Iterable[bytes] | None:
        if suffix != ".parquet":
            return None
        table = self.arrow
        for name, values in added.items():
            table = table.append_column(name, pa.array(values))
        return [parquet_bytes(table, self.compression)]


def read_parquet(content: bytes) -> Table:
    from pyarrow import parquet

    with decoding("Parquet"):
        file = parquet.ParquetFile(pa.BufferReader(content))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        chunks = [group.column(i) for group in groups for i in range(group.num_columns)]
        # Runs and dictionaries can hold many values in few bytes.
        sizes = (max(chunk.total_uncompressed_size, 4 * chunk.num_values) for chunk in chunks)
        check_size(sum(sizes), file.metadata.num_columns)
        table = file.read()
        names, pandas = table.column_names, table.schema.pandas_metadata or {}
        index = [name for name in pandas.get("index_columns", ()) if name in names]
    if not table.num_rows or not names:
        raise ValueError("the file has no rows")
    codec = {"UNCOMPRESSED": "none", "LZ4_RAW": "lz4"}.get(chunks[0].compression)
    declared = {names.index(name): "an id or code" for name in index}
    return ParquetTable(
        table.columns, names, declared, arrow=table, compression=codec or chunks[0].compression
    )


def read_arff(text: bytes) -> Table:
    with needs("sklearn"):
        from scipy.io import arff

    for kind, pattern in {
        "string attributes": rb"^\s*@attribute\s.*\s(string|relational)\s*$",
        "sparse rows": rb"^@data\s*\{",
    }.items():
        if re.search(pattern, text, re.IGNORECASE | re.MULTILINE):
            raise ValueError(f"this ARFF file has {kind}, which fastkm does not read; use CSV")
    with decoding("ARFF"):
        # SciPy holds nominal values as ASCII, so other letters cross it as character references.
        plain = text.decode().encode("ascii", "xmlcharrefreplace").decode()
        rows, meta = arff.loadarff(io.StringIO(plain, newline=None))
    if not len(rows):
        raise ValueError("the file has no rows")

    def restored(word: str) -> str:
        return re.sub(r"&#(\d{3,6});", lambda match: chr(int(match[1])), word)

    names, nominal = meta.names(), [i for i, kind in enumerate(meta.types()) if kind == "nominal"]
    columns: list[Any] = [rows[name] for name in names]
    for i in nominal:
        columns[i] = objects(None if v == b"?" else restored(v.decode()) for v in columns[i])
    return Table(columns, list(map(restored, names)), dict.fromkeys(nominal, "categories"))
