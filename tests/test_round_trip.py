"""`-o` adds a column, and changes nothing else."""

import csv
import json
import zipfile
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from openpyxl import Workbook, load_workbook
from openpyxl.chart import BarChart, Reference
from openpyxl.utils.escape import unescape
from pyarrow import parquet

pytestmark = pytest.mark.usefixtures("in_empty_folder")

WORDS = ["007", "1,5", " pad ", 'a "b"', "x\ny", "é高😀", "NA", "TRUE", "1e5", "2020-01-02", "<&>"]
FLOATS = [0.1 + 0.2, 1.125, -1 / 3, 5e-324, 1.7976931348623157e308, 1e22, 123456789.12345679]
IN_A_SHEET = {
    "words": (pa.string(), WORDS),
    "floats": (pa.float64(), FLOATS),
    "integers": (pa.int32(), [0, -5, 2**31 - 1]),
    "flags": (pa.bool_(), [True, False]),
    "moments": (pa.timestamp("ms"), [datetime(2026, 1, 2, 3, 4, 5, 6000), datetime(1999, 1, 1)]),
    "times": (pa.time32("ms"), [time(1, 2, 3)]),
}
ONLY_IN_PARQUET = {
    "accounts": (pa.int64(), [2**63 - 1, -(2**53) - 1, 7]),
    "hashes": (pa.uint64(), [2**64 - 1, 0]),
    "instants": (pa.timestamp("ns", "Asia/Tokyo"), [1_700_000_000_123_456_789, 1]),
    "days": (pa.date32(), [date(1850, 1, 1), date(2026, 2, 3)]),
    "money": (pa.decimal128(30, 2), [Decimal("1.10"), Decimal("123456789012345678901.23")]),
    "singles": (pa.float32(), [0.1, float("inf")]),
    "bytes": (pa.binary(), [b"\0\xff"]),
    "maps": (pa.map_(pa.string(), pa.int64()), [[("a", 2**60)], []]),
    "records": (pa.struct({"a": pa.list_(pa.string())}), [{"a": ["x", None]}]),
    "categories": (pa.dictionary(pa.int8(), pa.string()), ["low", "high"]),
    "controls": (pa.string(), ["\x01\r\n", "_x0041_", "=1+1"]),
}


def awkward(seed, kinds):
    """Some of these kinds in any order, with gaps, around two columns to cluster."""
    rng, count = np.random.default_rng(seed), 10 + seed
    columns = {"x": pa.array([None, *rng.normal(size=count - 1)]), "y": pa.array(rng.random(count))}
    for name, (kind, values) in kinds.items():
        drawn = rng.integers(len(values) + 1, size=count)
        columns[name] = pa.array([[*values, None][i] for i in drawn], kind)
    return pa.table({name: columns[name] for name in rng.permutation(list(columns)).tolist()})


def rows_of(table):
    return [tuple(table.column_names), *(tuple(row.values()) for row in table.to_pylist())]


def sheet_rows(path):
    return list(load_workbook(path).active.values)


def cluster(run, source, target):
    run(f"cluster {source} -k 2 --columns x,y -o {target}")


@pytest.mark.parametrize("seed", range(6))
def test_parquet(run, seed):
    table = awkward(seed, IN_A_SHEET | ONLY_IN_PARQUET).replace_schema_metadata({"by": "us"})
    parquet.write_table(table, "t.parquet", compression=["zstd", "none", "lz4"][seed % 3])
    cluster(run, "t.parquet", "out.parquet")
    after = parquet.read_table("out.parquet")
    assert after.drop_columns("cluster").equals(parquet.read_table("t.parquet"), True)
    assert pa.types.is_integer(after["cluster"].type)
    assert after["cluster"].is_null().to_pylist() == table["x"].is_null().to_pylist()


@pytest.mark.parametrize("seed", range(6))
def test_a_workbook(run, seed):
    book = Workbook()
    for row in [["A title"], [], *rows_of(awkward(seed, IN_A_SHEET)), [], ["Source: us"]]:
        book.active.append(row)
    book.active["I5"].number_format = book.active["K5"].number_format = "0%"
    chart, other = BarChart(), book.create_sheet("Other")
    chart.add_data(Reference(book.active, 1, 4, 1, 9))
    other.add_chart(chart)
    other["A1"] = "=1+1"
    book.save("t.xlsx")
    cluster(run, "t.xlsx", "out.xlsx")
    before, after = sheet_rows("t.xlsx"), sheet_rows("out.xlsx")
    assert [row[:8] for row in after] == [row[:8] for row in before]
    assert [row[8] for row in after[2:4]] == ["cluster", None]
    assert {row[8] for row in after[4:-2]} == {0, 1}
    assert load_workbook("out.xlsx").active["K5"].number_format == "0%"
    old, new = zipfile.ZipFile("t.xlsx"), zipfile.ZipFile("out.xlsx")
    changed = [name for name in old.namelist() if old.read(name) != new.read(name)]
    assert changed == ["xl/worksheets/sheet1.xml"]


@pytest.mark.parametrize("seed", range(6))
def test_text(run, seed):
    rows = [["A title"], [], *rows_of(awkward(seed, IN_A_SHEET | ONLY_IN_PARQUET)), ["Note: x"]]
    encoding, sep = ["utf-8", "utf-8-sig", "utf-16"][seed % 3], ",;"[seed % 2]
    with open("t.csv", "w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=sep).writerows(rows)
    cluster(run, "t.csv", "out.csv")
    before, after = (
        Path(name).read_bytes().decode(encoding).split("\r\n") for name in ("t.csv", "out.csv")
    )
    added = [new.removeprefix(old) for old, new in zip(before, after, strict=True)]
    assert set(added) == {"", sep, f"{sep}cluster", f"{sep}0", f"{sep}1"}

    cluster(run, "t.csv", "out.parquet")
    columns = parquet.read_table("out.parquet").to_pydict()
    for name, *cells in zip(*rows[2:-1], strict=True):
        assert list(map(str, columns[name])) == list(map(str, cells))


@pytest.mark.parametrize("seed", range(6))
def test_parquet_to_a_workbook_and_to_text(run, seed):
    table = awkward(seed, IN_A_SHEET | ONLY_IN_PARQUET)
    parquet.write_table(table, "t.parquet")
    for suffix in ("xlsx", "csv", "jsonl"):
        cluster(run, "t.parquet", f"out.{suffix}")
    sheet = {name: cells for name, *cells in zip(*sheet_rows("out.xlsx"), strict=True)}
    with open("out.csv", encoding="utf-8", newline="") as file:
        text = {name: cells for name, *cells in zip(*csv.reader(file), strict=True)}
    records = list(map(json.loads, Path("out.jsonl").read_text().splitlines()))
    given = table.to_pydict()
    for name in ("x", *IN_A_SHEET):
        assert sheet[name] == given[name]
    for name in ("accounts", "hashes", "instants", "controls"):
        assert [unescape(str(cell)) for cell in sheet[name]] == list(map(str, given[name]))
    for name in ("accounts", "hashes", "instants", "money", "words", "floats"):
        assert text[name] == ["" if cell is None else str(cell) for cell in given[name]]
    for name in ("hashes", "records", "controls", "floats"):
        assert [record[name] for record in records] == given[name]


def test_json_keeps_its_text(run):
    lines = ['{"x":1.10, "y":2, "é":12345678901234567890123}', "{ }", '{"y":1e1,"x":7 }']
    for text in ("\n".join(lines), f"[{' ,'.join(lines)}]\n"):
        Path("t.json").write_text(text, "utf-8")
        run("cluster t.json -k 2 --init first -o out.json")
        expected = text.replace("23}", '23, "cluster": 0}').replace("7 ", '7, "cluster": 1 ')
        assert Path("out.json").read_text("utf-8") == expected.replace("{ }", '{"cluster": null }')
