"""Which columns and lines of a table are data."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from openpyxl import load_workbook

from .test_tables import read, workbook

pytestmark = pytest.mark.usefixtures("in_empty_folder")

RNG = np.random.default_rng(0)
X = (np.repeat([1, 5, 9], 4)[:, None] + RNG.normal(0, 0.3, (12, 3))).round(2)
ROWS = [[f"r{i}", *row] for i, row in enumerate(X.tolist())]
HEADER, SUMS, MEANS = ["name", "a", "b", "c"], X.sum(axis=0).round(2), X.mean(axis=0).round(2)
SHUFFLED, REPEATED = RNG.permutation(12) + 1, RNG.choice([10001, 94110, 60614], 12)


def as_csv(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("name", "columns", "left_out"),
    [
        ("typed-cells.xlsx", ["weight", "price"], "postcode"),
        ("big-ids.parquet", ["x", "y"], "account"),
        ("list-column.parquet", [f"embedding[{i}]" for i in range(4)], "doc"),
        ("quote-in-word.vec", ["column 2", "column 3", "column 4"], "column 1"),
        ("doubled-tabs.txt", ["column 1", "column 2", "column 3"], ""),
        ("years-descending.tsv", ["2022", "2021", "2020"], "region"),
        ("total-and-footnote.csv", ["x", "y"], "lines 14, 15"),
        ("sorted-by-price.csv", ["price", "area", "rooms"], ""),
        ("unsorted-id.csv", ["width", "height"], "code: id"),
        ("old-cluster-column.csv", ["a", "b"], "code: cluster"),
        ("rounding-noise.csv --scale --truth truth", ["a", "total"], ""),
        ("flagged-values.tsv --ignore b", ["a", "c"], "region"),
        ("libsvm.txt", ["feature 1", "feature 2", "feature 3"], "label"),
        ("numeric-class.arff", ["u", "v"], "class"),
        ("records.jsonl", ["a", "b"], ""),
        ("pandas-default.csv", ["0", "1", "2"], "column 1"),
        ("far-styled-cells.xlsx", ["x", "y"], ""),
    ],
)
def test_files_that_were_misread(run, cases, name, columns, left_out):
    result = run(f"cluster {cases}/{name} -k 3 --json")
    found = json.loads(result.stdout)
    assert (found["columns"], found["sizes"]) == (columns, [4, 4, 4])
    assert found["nmi"] == (1 if "--truth" in name else None)
    assert left_out in result.stderr


def test_files_that_need_a_word(run, cases):
    assert "'1.59 e'" in run(f"cluster {cases}/flagged-values.tsv -k 3", fails=True).stderr
    assert "Rows: 10 of 12" in run(f"cluster {cases}/missing-marks.csv -k 3").stdout
    assert read((cases / "typed-cells.xlsx").read_bytes()).X[0].tolist() == [1.125, 1.1]


@pytest.mark.parametrize(
    ("name", "values", "is_feature"),
    [
        *((name, REPEATED, False) for name in ("id", "CustomerID", "ID_CLIENTE", "userid")),
        *((name, REPEATED, False) for name in ("zip_code", "ZIP5", "Postal Code", "countyFIPS")),
        *((name, REPEATED, False) for name in ("cluster", "cluster_2", "InvoiceNo", "Unnamed: 0")),
        *(
            (name, SHUFFLED, False)
            for name in ("index", "rownames", "Serial No.", "#", "subject", "shopid")
        ),
        ("county", [f"{code:05}" for code in REPEATED // 10], False),
        ("reference", SHUFFLED + 2**60, False),
        ("reference", [f"{i}{'0' * 25}" for i in SHUFFLED], False),
        *((name, np.arange(12) + 1990, True) for name in ("year", "price", "amount_paid")),
        *((name, SHUFFLED, True) for name in ("lines of code", "number of rooms", "acid", "bid")),
        ("ID", X[:, 0] + 0.001, True),  # an inner diameter
        ("NO", REPEATED, True),  # nitric oxide
        ("distance", SHUFFLED, True),
    ],
)
@pytest.mark.parametrize("form", ["to_csv", "to_parquet"])
def test_ids_are_told_by_name_and_values(name, values, is_feature, form):
    content = getattr(pd.DataFrame({"x": X[:, 0], name: values}), form)(index=False)
    dataset = read(content)
    assert dataset.columns == ["x", name][: 1 + is_feature]
    assert (f"an id or code: {name}" in str(dataset)) != is_feature
    assert read(content, columns=[1, 2]).X[:, 1].tolist() == list(map(float, values))


def test_without_names_only_a_first_column_that_rises_is_an_id():
    rising = np.arange(12) ** 2
    dataset = read(as_csv(zip(rising, X[:, 0], rising + 5, strict=True)))
    assert dataset.columns == ["column 2", "column 3"]


@pytest.mark.parametrize("flagged", ["1.5 e", "<0.05", "3*", "12 kg", "2.5 (p)", "1.2M", "100+"])
def test_flagged_numbers_are_never_dropped_as_text(flagged):
    with pytest.raises(ValueError, match=r"line 3, column 2 \(b\) holds"):
        read(as_csv([["a", "b"], [1.5, 2.5], *([x, flagged] for x in X[:, 0])]))


@pytest.mark.parametrize("word", ["2020-01-02", "10:30", "18-24", "1st", "12 Main St", "[1, 2, x]"])
def test_words_with_digits_are_text(word):
    assert read(as_csv([["a", "b"], *([x, f'"{word}"'] for x in X[:, 0])])).columns == ["a"]


def test_a_late_surprise_in_a_long_file_is_seen(monkeypatch):
    monkeypatch.setattr("fastkm.io._delimited._PIECE_BYTES", 1)
    values = RNG.integers(0, 256, (3000, 70)).astype(object)
    values[2000, 1], values[2500, 2], values[2999, 3] = 300, 0.5, "$7"
    X = read(as_csv([[f"p{i}" for i in range(70)], *values])).X
    values[2999, 3] = 7
    np.testing.assert_array_equal(X, values.astype(float))


NORTH, SOUTH = X[:4].sum(axis=0).round(2), X[4:].sum(axis=0).round(2)
ODD_LINES = {
    "types": [HEADER, ["str", "float64", "float64", "real"], *ROWS],
    "units and roles": [HEADER, ["", "kg", "cm", ""], ["meta", "", "", "class"], *ROWS],
    "a total over a footnote": [HEADER, *ROWS, ["TOTAL", *SUMS], [], ["Source: us", 2020]],
    "a total and a mean": [HEADER, *ROWS, ["Sum", *SUMS], ["Average", *MEANS], ["* estimated"]],
    "statistics": [HEADER, *ROWS, ["Min", *X.min(axis=0)], ["Max", *X.max(axis=0)]],
    "a total without a label": [HEADER, *ROWS, ["", *SUMS]],
    "a mean without a label": [HEADER, *ROWS, ["", *SUMS], ["", *MEANS]],
    "a mean under a longer label": [HEADER, *ROWS, ["National average", *MEANS]],
    "pandas' margin": [HEADER, *ROWS, ["All", *MEANS + 0.5]],
    "years below the names": [HEADER, ["year", 2020, 2021, 2020], *ROWS],
    "column numbers": [HEADER, ["(1)", "(2)", "(3)", "(4)"], *ROWS],
    "a total on top": [HEADER, ["World", *SUMS], *ROWS],
    "a total in the middle": [HEADER, *ROWS[:7], ["World", *SUMS], *ROWS[7:]],
    "subtotals": [HEADER, *ROWS[:4], ["N total", *NORTH], *ROWS[4:], ["S total", *SOUTH]],
}


@pytest.mark.parametrize("kind", ODD_LINES)
@pytest.mark.parametrize("save", [as_csv, workbook])
def test_a_line_that_is_no_data_is_left_out_and_named(kind, save):
    dataset = read(save(ODD_LINES[kind]))
    assert (dataset.columns, dataset.X.tolist()) == (HEADER[1:], X.tolist())
    assert "line" in str(dataset)


@pytest.mark.parametrize("name", ["Max", "Total Recall", "SD"])
def test_a_last_row_may_have_such_a_name(name):
    assert read(as_csv([HEADER, *ROWS[:-1], [name, *X[-1]]])).X.tolist() == X.tolist()


def test_a_category_may_be_called_average_or_total():
    for word in ("Average", "Total"):
        rows = [[["Low", word][i % 2], *row] for i, row in enumerate(X)]
        assert read(as_csv([HEADER, *rows])).X.tolist() == X.tolist()


def test_a_total_in_a_column_of_numbers_and_a_repeated_header():
    rows = [[2000 + i, *row] for i, row in enumerate(X)]
    dataset = read(as_csv([HEADER, *rows[:5], HEADER, *rows[5:], ["Total", *SUMS]]))
    assert dataset.X.tolist() == rows


def test_a_last_row_that_may_be_a_mean_is_settled_by_footer():
    content = as_csv([HEADER[1:], *X, MEANS])
    with pytest.raises(ValueError, match=r"line 14 may be data or the mean.*footer=0"):
        read(content)
    assert [len(read(content, footer=count).X) for count in (0, 1)] == [13, 12]
    assert len(read(as_csv(ODD_LINES["a total on top"]), footer=0).X) == 13


@pytest.mark.parametrize("names", [[1900, 2020, 1950], [31, 1029, 7], [2, 0, 1]])
@pytest.mark.parametrize("save", [as_csv, workbook])
def test_numbers_as_names_are_never_data_in_silence(names, save, run):
    for rows in ([["name", *names], *ROWS], [names, *X.tolist()]):
        with pytest.raises(ValueError, match="pass header=1 or header=None"):
            read(save(rows))
        assert "pass --header 1 or --header none" in run("cluster t -k 3", fails=True).stderr
        assert read(save(rows), header=1).X.tolist() == X.tolist()
    assert read(save([["", *names], *ROWS])).X.tolist() == X.tolist()


@pytest.mark.parametrize("years", [[2022, 2021, 2020], [2010, 2020, 2015]])
def test_years_are_names_under_any_title(years):
    title = [["Data Source", "WDI", ""], [], ["Updated", "2024-06-28", ""], []]
    for rows in ([["land", *years], *ROWS], [years, *X], [*title, ["land", *years], *ROWS]):
        dataset = read(as_csv(rows))
        assert (dataset.columns, dataset.X.tolist()) == (list(map(str, years)), X.tolist())


def test_rows_sorted_by_category_may_end_with_average():
    rows = [["Good" if i < 300 else "Average", *row] for i, row in enumerate(RNG.random((350, 3)))]
    assert len(read(as_csv([HEADER, *rows])).X) == 350


def test_what_pandas_and_r_leave_unnamed():
    vectors = pd.DataFrame({"text": "a", "v": X.tolist()}).to_csv()
    for content in (
        vectors,
        as_csv([HEADER[1:], *ROWS]),
        as_csv([HEADER[1:], *ROWS]).replace(",", "\t"),
    ):
        assert read(content).X.tolist() == X.tolist()
    assert read(
        as_csv([["x", "Ticket"], *zip(X[:, 0], [*REPEATED[1:], "PC 17"], strict=True)])
    ).columns == ["x"]


def test_a_blank_line_among_vectors_is_no_footer():
    lines = pd.DataFrame({"text": "a", "v": X.tolist()}).to_csv(index=False).splitlines()
    assert read("\n".join([*lines[:6], "", *lines[6:]])).X.tolist() == X.tolist()


def test_formulas_without_results_are_missing(run):
    rows = [[*row, f"=B{line}*2"] for line, row in enumerate(ROWS, 2)]
    dataset = read(workbook([HEADER, *rows, ["", "=SUM(B2:B13)", "=0", "=0"]]))
    assert (dataset.X.tolist(), "formulas" in str(dataset)) == (X.tolist(), True)
    run("cluster t -k 3 -o out.xlsx")
    assert [cell.value for cell in load_workbook("out.xlsx").active[2]][4] == "=B2*2"


def test_a_distance_takes_the_files_decimal_mark(run):
    read("a;b\n1,125;1,5\n2,250;1,5\n3,500;1,5\n8,375;8,5\n")
    run("cluster t -k 2 -o out.csv --distance")
    assert read(Path("out.csv").read_bytes()).X[:, 0].tolist() == [1.125, 2.25, 3.5, 8.375]
    assert "." not in Path("out.csv").read_text()


def test_a_models_names_are_never_positions(run):
    read(as_csv([["", 3, 2, 1], *ROWS]))
    run("cluster t -k 3 --model m.npz")
    read(as_csv([HEADER, *ROWS]))
    assert "no column '3'" in run("predict m.npz t", fails=True).stderr


def test_wavelengths_and_keys_as_names():
    spectra, counts = RNG.random((9, 5)).round(3), RNG.integers(1, 6, (9, 3))
    for rows in ([np.arange(5) * 0.5 + 400, *spectra], [[3104, 877, 5120], *counts]):
        with pytest.raises(ValueError, match="may be a header"):
            read(as_csv(rows))


@pytest.mark.parametrize("seed", range(40))
def test_ordinary_rows_are_all_data(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(30, 300), rng.integers(1, 12)
    draw = [rng.normal, rng.lognormal, rng.exponential, rng.poisson][seed % 4]
    rows = (draw(size=shape) * 10.0 ** rng.integers(0, 3)).round(rng.integers(0, 4))
    content = as_csv([f"{value:g}" for value in row] for row in rows)
    np.testing.assert_allclose(read(content).X, rows, rtol=1e-5)


@pytest.mark.parametrize("sep", [" ", "\t"])
@pytest.mark.parametrize("counts", ["", "12 3\n"])
def test_a_word_may_be_any_word(sep, counts):
    words = ["the", '"', ",", "#", '"box', "a\xa0b", 'it"', "null", "7", ";", "'", "mean"]
    lines = (sep.join(map(str, [word, *row])) for word, row in zip(words, X, strict=True))
    assert read(counts.replace(" ", sep) + "\n".join(lines)).X.tolist() == X.tolist()


def test_counts_above_the_rows_and_numbers_as_words():
    assert read("12 3\n" + as_csv(np.c_[SHUFFLED, X]).replace(",", " ")).X.tolist() == X.tolist()
    assert read(as_csv([[12, 3], *X])).X.tolist() == X.tolist()
