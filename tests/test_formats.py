"""Each format is read, or refused by its name. No file and no failed write ends in a traceback."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.io
import scipy.sparse
from openpyxl import Workbook
from PIL import Image
from pyarrow import parquet
from sklearn.datasets import dump_svmlight_file

from .test_table_rules import X
from .test_tables import read, workbook

pytestmark = pytest.mark.usefixtures("in_empty_folder")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits and /dev")


def saved(write):
    write(file := io.BytesIO())
    return file.getvalue()


def zipped(name, content):
    def write(file):
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(name, content)

    return saved(write)


def arrow(column):
    return saved(lambda file: parquet.write_table(pa.table({"n": X[:, 0], "v": column}), file))


FRAME = pd.DataFrame(X, columns=list("abc")).assign(name="é")
VECTORS = pd.DataFrame({"n": X[:, 0], "v": list(X), "tags": [[1] * i for i in range(12)]})
ARFF = "% é\n@RELATION r\n@attribute a real\n@attribute 'b b' numeric\n@attribute c integer\n"
FORMS = {
    "CSV": FRAME.to_csv().encode(),
    "bzip2": bz2.compress(FRAME.to_csv().encode()),
    "xz": lzma.compress(FRAME.to_csv().encode()),
    "Parquet": FRAME.set_axis([7, 3] * 6).to_parquet(),
    "xlsx": workbook([[None, *FRAME], *([None, *row] for row in FRAME.to_numpy().tolist())]),
    "JSON Lines": FRAME.to_json(orient="records", lines=True, force_ascii=False).encode(),
    "JSON records": FRAME.to_json(orient="records", indent=2).encode("utf-16"),
    "JSON rows": json.dumps(X.tolist()).encode(),
    "ARFF": (
        f"{ARFF}@attribute k {{1,é}}\n@data\n" + "".join(f"{a},{b},{c},é\n" for a, b, c in X)
    ).encode(),
    "libsvm": saved(lambda file: dump_svmlight_file(X, np.arange(12), file, zero_based=False)),
    "libsvm from 0": saved(lambda file: dump_svmlight_file(X, np.ones(12), file, comment="x")),
    "sparse npz": saved(lambda file: scipy.sparse.save_npz(file, scipy.sparse.csr_array(X))),
    "npz": saved(lambda file: np.savez_compressed(file, rows=X)),
    "npy": saved(lambda file: np.save(file, X)),
    "npy of records": saved(lambda file: np.save(file, np.rec.fromarrays(X.T))),
    "vectors in Parquet": VECTORS.to_parquet(row_group_size=5),
    "vectors of a fixed size": arrow(pa.FixedSizeListArray.from_arrays(X.ravel(), 3)),
    "tensors": arrow(pa.FixedShapeTensorArray.from_numpy_ndarray(X)),
    "vectors in JSON": VECTORS.to_json(orient="records", lines=True).encode(),
    "vectors as NumPy prints them": VECTORS.to_csv().encode(),
    "vectors as lists print": VECTORS.assign(v=X.tolist()).to_csv().encode(),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet", ".jsonl", ".json"])
def test_a_format_is_read_converted_and_predicted(run, form, suffix):
    assert read(FORMS[form]).dense().X.tolist() == X.tolist()
    run(f"cluster t -k 3 -o out{suffix} --distance --model m.npz")
    again = read(Path(f"out{suffix}").read_bytes(), truth="cluster")
    assert again.X[:, -3:].tolist() == X.tolist()
    assert run(f"predict m.npz out{suffix}").stdout.split() == list(map(str, again.truth))


def test_vectors_with_other_columns_gaps_and_faults(run):
    assert (
        read(FORMS["vectors in Parquet"], columns="v,n").X.tolist() == X[:, [0, 1, 2, 0]].tolist()
    )
    run("cluster t -k 3 --columns v,n --model m.npz")
    assert len(run("predict m.npz t").stdout.split()) == 12
    assert read('{"n": 1, "v": [1.5, 2]}').X.tolist() == [[1.5, 2]]
    assert read(arrow([None, *X[1:].tolist()])).used.tolist() == [False] + [True] * 11
    for content, options, cause in [
        (arrow([*X[:-1].tolist(), [1.0]]), {}, "have 3 values, but number 12 has 1"),
        (VECTORS.assign(w=list(X)).to_parquet(), {}, "v, w; choose with columns="),
        (pd.DataFrame({"v": [np.ones(2000)] * 3}).to_csv(), {}, "line 2.* not a whole vector"),
        (FORMS["vectors in Parquet"], {"columns": ["v[1]"]}, r"no column .v\[1\]"),
    ]:
        with pytest.raises(ValueError, match=cause):
            read(content, **options)


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (pickle.dumps(X), "pickle"),
        (saved(lambda file: scipy.io.savemat(file, {"X": X})), "MATLAB"),
        (saved(lambda file: scipy.io.mmwrite(file, X)), "Matrix Market"),
        (saved(FRAME.to_feather), "Feather"),
        (saved(FRAME.to_stata), "Stata"),
        (FRAME.to_html().encode(), "HTML"),
        (FRAME.to_json().encode(), "orient='records'"),
        (saved(lambda file: np.savez(file, x=X, y=X)), "several arrays, x, y"),
        (saved(lambda file: Image.new("L", (1, 1)).save(file, "PNG")), "picture"),
        (zipped("t.csv", "1,2"), "zip archive of t.csv"),
        (b"\xd0\xcf\x11\xe0" + bytes(99), r"\.xls\)"),
        (b"\x89HDF\r\n\x1a\n", "HDF5"),
        (b"2 3\nthe " + np.float32([0, 1, 2]).tobytes(), "binary word2vec"),
        (f"{ARFF}@attribute s string\n@data\n1,2,3,x".encode(), "ARFF file has string"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_format_that_is_not_read_is_named(content, name):
    with pytest.raises(ValueError, match=f"^t: .*{name}"):
        read(content)


@pytest.mark.parametrize("form", FORMS)
def test_damage_gives_one_line_with_the_files_name(run, form):
    rng, whole = np.random.default_rng(0), FORMS[form]
    for trial in range(24):
        content = bytearray(whole if trial % 3 else whole[: rng.integers(len(whole))])
        for place in rng.integers(len(whole), size=trial % 3 * 2):
            content[place] = rng.integers(256)
        Path("t.bin").write_bytes(content)
        result = run("cluster t.bin -k 1 -o out.csv", fails=None)
        if result.exit_code and "overflow" not in result.stderr:
            assert result.stderr.splitlines()[-1].startswith("Error: t.bin: ")


def test_a_damaged_sheet_or_picture(run):
    source = zipfile.ZipFile(io.BytesIO(FORMS["xlsx"]))
    with zipfile.ZipFile("t.xlsx", "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name)[: 900 if "sheet1" in name else None])
    assert "t.xlsx: this xlsx file is damaged" in run("cluster t.xlsx -k 2", fails=True).stderr
    picture = saved(lambda file: Image.effect_noise((64, 64), 50).save(file, "AVIF"))
    for place in range(0, 600, 7):
        Path("t.avif").write_bytes(picture[:place] + b"\xff\0\xff" + picture[place + 3 :])
        result = run("quantize t.avif --force", fails=None)
        assert not result.exit_code or result.stderr.startswith("Error: t.avif: ")
    Image.new("L", (70_000, 1)).save("wide.png")
    assert "at most 65,535" in run("quantize wide.png -o wide.gif", fails=True).stderr


def test_a_very_long_cell(run):
    Path("t.csv").write_text(FRAME.assign(name=["a,\n" * 70_000] + ["b"] * 11).to_csv(index=False))
    run("cluster t.csv -k 3 -o out.parquet")
    assert len(pd.read_parquet("out.parquet")["name"][0]) == 210_000
    assert "210,000 characters" in run("cluster t.csv -k 3 -o out.xlsx", fails=True).stderr


@pytest.mark.parametrize("cover", [[], [["Read me"], ["The data is overleaf"]], [["Read me"]]])
def test_data_on_another_sheet(run, cover):
    book = Workbook()
    for page, rows in ((book.active, cover), (book.create_sheet("Data"), X.tolist())):
        for row in rows:
            page.append(row)
    book.save("t.xlsx")
    assert "--sheet picks Data" in run("cluster t.xlsx -k 3", fails=True).stderr
    assert "Rows: 12" in run("cluster t.xlsx -k 3 --sheet Data").stdout


def shell(line):
    line = line.replace("fastkm", f"{sys.executable} -m fastkm")
    return subprocess.run(["bash", "-c", line], capture_output=True, text=True, errors="replace")


@linux_only
def test_a_stream_is_added_to_in_any_encoding():
    Path("t.csv").write_text(FRAME.rename(columns={"a": "高さ"}).to_csv(index=False), "utf-8")
    Path("log").write_text("earlier\n")
    done = shell("PYTHONIOENCODING=cp1252 fastkm cluster t.csv -k 3 -o /dev/stdout >> log")
    lines = Path("log").read_text("utf-8").splitlines()
    assert (done.stderr, lines[0], lines[-13]) == ("", "earlier", "高さ,b,c,name,cluster")
    assert lines[2] == r"Columns: \u9ad8\u3055, b, c"


@linux_only
@pytest.mark.parametrize("suffix", [".xlsx", ".parquet", ".csv.gz"])
def test_a_full_disk_loses_nothing(suffix):
    np.save("t.npy", np.random.default_rng(0).random((2000, 3)))
    (output := Path(f"out{suffix}")).write_text("earlier")
    done = shell(f"ulimit -f 8; fastkm cluster t.npy -k 3 -o {output}")
    assert done.stderr == f"Error: cannot write {output}: File too large\n"
    assert (output.read_text(), len(list(Path().iterdir()))) == ("earlier", 2)


@linux_only
def test_under_a_memory_cap():
    Path("bomb.gz").write_bytes(gzip.compress(b"1,2\n" * 2**22) * 200)
    runs = pa.chunked_array([np.zeros(2**22)] * 40)
    parquet.write_table(pa.table({"x": runs}), "runs.parquet")
    book = Workbook()
    for row in X.tolist():
        book.active.append(row)
    book.active["XFD1"].number_format = book.active["A1048576"].number_format = "0.0"
    book.save("far.xlsx")
    capped = "ulimit -v 2000000; OMP_NUM_THREADS=2 fastkm cluster {} -k 3".format
    for name in ("bomb.gz", "runs.parquet", "/dev/zero"):
        assert shell(capped(name)).stderr.startswith(f"Error: {name}: unpacked, it is too large")
    assert "Rows: 12" in shell(capped("far.xlsx")).stdout
