"""A table gives the same numbers however it was saved, or a message that names the cause."""

import gzip
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook, load_workbook

from fastkm.io import read_dataset, write_centers, write_labelled

pytestmark = pytest.mark.usefixtures("in_empty_folder")

NAMES = ["café size", "price"]
VALUES = [[1.5, 3900], [0.25, 12.5], [-7, 1200.75], [2, 8]]
CLEAN = "id,café size,price,kind\n1,1.5,3900,a\n2,0.25,12.5,b\n5,-7,1200.75,a\n9,2,8,b\n"


def read(content, **options):
    Path("t").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_dataset("t", **options)


def workbook(rows):
    book, file = Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(file)
    return file.getvalue()


FRAME = pd.read_csv(io.StringIO(CLEAN))
SAVED = {
    "clean": CLEAN,
    "decimal commas": CLEAN.replace(",", ";").replace(".", ",").replace("3900", "3.900"),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "   ").replace("café size", '"café size"'),
    "padded": CLEAN.replace(",", " , ").replace("café ", "café  "),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("\n2", "\n\n,,,\n2") + "\n\n",
    "title": "Shops, 2026\n\n" + CLEAN,
    "padded title": "Shops,,,\nExported,2026-01-02,,\n,,,\n" + CLEAN,
    "Excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "total": CLEAN + "Total,-3.25,5121.25,\n",
    "money": CLEAN.replace("3900", '"$3,900.00 "').replace("-7", "(7)"),
    "a cell over two lines": CLEAN.replace(",b\n", ',"b\n""c"",1\n"\n', 1),
    "a quote inside a cell": CLEAN.replace(",b\n", ',5" nail\n', 1),
    "gzip": gzip.compress(CLEAN.encode()),
    "Parquet": FRAME.to_parquet(),
    "workbook": workbook([["Shops"], [], list(FRAME), *FRAME.to_numpy().tolist()]),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_form_gives_the_clean_result(form):
    dataset = read(SAVED[form])
    assert (dataset.columns, dataset.X.tolist()) == (NAMES, VALUES)
    assert "an id or code: id" in str(dataset)
    assert "text: kind" in str(dataset)


@pytest.mark.parametrize("form", SAVED)
@pytest.mark.parametrize("suffix", ["", ".tsv", ".csv.gz", ".xlsx", ".parquet"])
def test_every_form_can_be_written_and_read_again(form, suffix):
    write_labelled(f"out{suffix}", read(SAVED[form]), np.int32([1, 0, 0, 1]))
    again = read_dataset(f"out{suffix}", truth="cluster")
    assert (again.columns, again.X.tolist(), again.truth.tolist()) == (NAMES, VALUES, [1, 0, 0, 1])


def test_columns_by_name_position_or_range():
    for columns in ("CAFÉ_SIZE, Price", "2,3", "2..3", [2, "price"]):
        assert read(CLEAN, columns=columns).X.tolist() == VALUES
    assert read(CLEAN, columns="id,price", ignore="3").X.tolist() == [[1], [2], [5], [9]]


def test_what_numpy_pandas_and_r_write():
    frame = pd.DataFrame([[0.5, 3.0], [0.25, 1], [2, 2], [1, 8]], [2, 0, 3, 1], ["x", "y"])
    forms = [
        frame.to_csv(),
        frame.rename_axis("n").to_parquet(),
        frame.to_csv(sep=" ", index_label=False),
    ]
    for sep in " ,":
        np.savetxt("saved", frame, delimiter=sep, header=f"two\nx{sep}y")
        forms.append(Path("saved").read_text())
    for content in forms:
        assert read(content).X.tolist() == frame.to_numpy().tolist()
        assert read(content, columns="x").X[:, 0].tolist() == frame["x"].tolist()


def test_a_minus_sign_and_an_accountants_zero():
    assert read("x,y\n−1.5,2\n3.5, $-  \n9,7\n").X.tolist() == [[-1.5, 2], [3.5, 0], [9, 7]]


def test_a_format_that_cannot_be_written_is_refused():
    with pytest.raises(ValueError, match="must end in"):
        write_labelled("out.xls", read(CLEAN), np.int32([1, 0, 0, 1]))


def test_a_first_row_of_data_is_not_a_header():
    assert read("1.5,2,a\n0.5,4,b\n").X.tolist() == [[1.5, 2], [0.5, 4]]
    assert read("A title\n7 2\n3 4\n").X.tolist() == [[7, 2], [3, 4]]
    assert read("x\n7\n3\n").X.tolist() == read("7\n3").X.tolist() == [[7], [3]]
    assert read("NA,2\n1,4\n0,5\n3,3").used.tolist() == [False, True, True, True]


@pytest.mark.parametrize(
    ("content", "cause", "options", "expected"),
    [
        ("0,1\n.5,2.5\n.1,.2\n", "line 1 may be a header", {"header": 1}, [[0.5, 2.5], [0.1, 0.2]]),
        ("land,1900,2020\nA,5,2\nB,1,9\n", "may be a header", {"header": 1}, [[5, 2], [1, 9]]),
        ("1,oops\n5,3\n4,2\n", "stray 'oops'", {"header": 1}, [[5, 3], [4, 2]]),
        ("x\n1,5\n0,25\n", "two columns or one decimal", {"sep": ";"}, [[1.5], [0.25]]),
        (
            "x;y\n1.500;2\n1.250;1\n",
            "thousands or decimals",
            {"decimal": ","},
            [[1500, 2], [1250, 1]],
        ),
        (
            "x,y\n3,1\n\n2,two\n1,0\n",
            r"line 4, column 2 \(y\) holds 'two'",
            {"ignore": "y"},
            [[3], [2], [1]],
        ),
    ],
)
def test_what_is_unclear_is_named_and_can_be_settled(content, cause, options, expected):
    with pytest.raises(ValueError, match=cause):
        read(content)
    assert read(content, **options).X.tolist() == expected


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (CLEAN, {"columns": "prize"}, "the columns are id, café size, price, kind"),
        (CLEAN, {"columns": "kind"}, "line 2, column 4"),
        (CLEAN + "10,1,2,a,b\n", {}, "line 6 has more"),
        (CLEAN + '10,1,2,"a\n', {"sep": ","}, "line 6 is never closed"),
        ("a,A \n1,2\n", {"columns": "a_"}, "give a position"),
        ("x,y\n1,inf\n", {}, "infinite"),
        ("x,y\n1,\n,2\n", {}, "every row has a missing"),
        ("a,b\nc,d\n", {}, "no column of numbers"),
        ("", {}, "empty"),
        ("sepal length  sepal width\n1 2\n4 3\n", {}, "4 names, but rows have 2"),
        (CLEAN, {"weights": 2}, "line 4, column 2 .* negative weight"),
        (b"PK\x03\x04junk", {}, "xlsx"),
        (gzip.compress(CLEAN.encode())[:30], {}, "cut short"),
    ],
)
def test_errors_name_the_cause(content, options, cause):
    with pytest.raises(ValueError, match=cause):
        read(content, **options)


def test_an_encoding_can_be_named():
    assert read("高さ,幅\n1,2\n".encode("shift_jis"), encoding="shift_jis").columns == [
        "高さ",
        "幅",
    ]


def test_rows_with_a_missing_value_keep_their_place():
    content = 'x;y;note\r\n1,50;2;"a\r\nb"\r\nn/a;3;é\r\n0,5;01\r\n'
    dataset = read(content.encode("cp1252"))
    assert "Rows: 2 of 3" in str(dataset)
    write_labelled("out.csv", dataset, np.int32([1, 0]))
    expected = 'x;y;note;cluster\r\n1,50;2;"a\r\nb";1\r\nn/a;3;é;\r\n0,5;01;;0\r\n'
    assert Path("out.csv").read_bytes() == expected.encode("cp1252")


def test_truth_from_a_file_and_in_any_spelling():
    for header in ("", "kind\n"):
        Path("truth.txt").write_text(f"{header}a deli\nA Deli.\na deli\nB\n")
        assert read(CLEAN, truth="truth.txt").truth.tolist() == ["a deli"] * 3 + ["B"]
    Path("truth.txt").write_text("1\n2\n")
    with pytest.raises(ValueError, match="each of 4 rows"):
        read(CLEAN, truth="truth.txt")


def test_an_array_is_mapped_and_its_missing_rows_are_left_out():
    X = np.float16([[1, 2], [np.nan, 3], [4, 5]])
    np.save("whole.npy", X[::2])
    assert not read_dataset("whole.npy").X.flags.writeable
    np.save("gap.npy", X)
    assert read_dataset("gap.npy").X.tolist() == [[1, 2], [4, 5]]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".npy"])
def test_centres_come_back_and_names_stay_text(suffix):
    dataset = read('=1+1,-y,code\n1.5,2,"=SUM(A1)"\n.5,1,007\n.1,3,x\n')
    centers = np.random.default_rng(0).normal(size=(2, 2))
    write_centers(f"c{suffix}", centers, dataset.columns)
    np.testing.assert_allclose(dataset.read_centers(f"c{suffix}"), centers, rtol=1e-15)
    write_centers("c.csv", centers, dataset.columns)
    assert Path("c.csv").read_text().startswith("'=1+1,'-y\n")
    write_labelled("out.xlsx", dataset, np.int32([0, 1, 0]))
    sheet = load_workbook("out.xlsx").active
    cells = [(sheet[name].value, sheet[name].data_type) for name in ("A1", "C2", "C3")]
    assert cells == [("=1+1", "s"), ("=SUM(A1)", "s"), ("007", "s")]
