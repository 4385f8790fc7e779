"""cluster, sweep, compare and predict, from file to report."""

import json
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import silhouette_score

import fastkm

from .conftest import SHIPPED
from .test_known_answers import EMBEDDING_START, csv

HOSTILE = "$\\x$ {{7*7}} `${a}` </script><b>"


@pytest.fixture(autouse=True)
def places(in_empty_folder, blobs):
    table = pd.DataFrame(np.add(blobs, [40, -74]), columns=["lat", "lon"])
    table[HOSTILE] = 1000 * np.random.default_rng(0).random(900)
    table["kind"] = np.repeat(["a", "b", "c"], 300)
    table.to_csv("t.csv", index=False)
    return table


@pytest.fixture
def report(run):
    return lambda line, **options: json.loads(run(f"{line} --json", **options).stdout)


def test_the_report(run, report, places):
    found = report("cluster t.csv -k 3 --columns lat,lon --truth kind")
    X = places[["lat", "lon"]].to_numpy()
    assert (found["n_rows"], found["columns"], found["k"]) == (900, ["lat", "lon"], 3)
    assert (found["sizes"], found["nmi"], found["purity"]) == ([300] * 3, 1, 1)
    assert found["inertia"] == fastkm.fit(X, 3).inertia
    assert found["silhouette"] == pytest.approx(silhouette_score(X, places["kind"]))
    text = run("cluster - -k 3 --ignore 3 --truth 4", stdin=Path("t.csv").read_bytes()).stdout
    assert f"WC-SSD: {found['inertia']:.10g}\nSC: {found['silhouette']:.6f}\nNMI: 1.000000" in text
    assert "from a sample of 50 rows" in run("cluster t.csv -k 3 --sample-size 50").stdout
    assert report("cluster t.csv -k 1")["silhouette"] is None


def test_scaling_centres_and_the_model(run, report, places):
    assert "--scale" in run("cluster t.csv -k 3").stderr
    found = report("cluster t.csv -k 5 --scale --tol 0 -o out.csv --centers c.csv --model m.npz")
    labels = pd.read_csv("out.csv")["cluster"]
    np.testing.assert_allclose(found["centers"], places.groupby(labels).mean(numeric_only=True))
    again = report("cluster t.csv --scale --init c.csv --max-iter 0")
    assert again["inertia"] == pytest.approx(found["inertia"], rel=1e-12)

    assert fastkm.load("m.npz").predict(places.iloc[:, :3]).tolist() == labels.tolist()
    places.loc[1, "lat"] = np.nan
    places.iloc[:4, ::-1].rename(columns=str.upper).to_csv("new.tsv", sep="\t", index=False)
    assert run("predict m.npz new.tsv").stdout == "{}\n\n{}\n{}\n".format(*labels[[0, 2, 3]])


def test_options_reach_the_fit(report, places):
    found = report("cluster t.csv -k 4 --weights 3 --metric cosine --init random --seed 7 --tol 0")
    options = {"metric": "cosine", "init": "random", "seed": 7, "tol": 0}
    expected = fastkm.fit(places.iloc[:, :2], 4, sample_weight=places[HOSTILE], **options)
    assert found["centers"] == expected.centers.tolist()


def test_an_input_is_never_overwritten(run):
    assert "is an input" in run("cluster t.csv -k 3 -o t.csv", fails=True).stderr
    assert "two outputs" in run("cluster t.csv -k 3 -o a --centers a", fails=True).stderr


def test_a_missing_extra_is_one_line(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "charset_normalizer", None)
    (line,) = run("cluster t.csv -k 3", fails=True).stderr.splitlines()
    assert "pip install 'fastkm[tables]'" in line


def test_sweep_and_compare(report):
    found = report("sweep t.csv -k 2..4,6 --seeds 2 --ignore 3 --truth kind --plot s.png")
    assert (found["ks"], found["best_k"], found["nmi"]["mean"][1]) == ([2, 3, 4, 6], 3, 1)
    found = report("compare t.csv -k 3 --ignore 3 --truth kind --plot c.svg --dendrograms d.pdf")
    assert found["methods"]["ward"]["purity"] == 1
    starts = [Path(name).read_bytes()[:4] for name in ("s.png", "c.svg", "d.pdf")]
    assert starts == [b"\x89PNG", b"<?xm", b"%PDF"]


def test_pictures_keep_names_as_text(run):
    run(
        "cluster t.csv -k 3 --scale --init first --truth kind --plot p.png --plot-columns 3,lat "
        "--steps s.gif --silhouette-plot h.png --map m.html"
    )
    with Image.open("s.gif") as steps:
        assert steps.n_frames > 1
    page = Path("m.html").read_text()
    assert "&#123;&#123;7&#42;7&#125;&#125;" in page
    assert not re.search(r"</script><b>|\$\{a\}|7\*7", page)


def test_a_scatter_marks_rows_that_disagree(blobs):
    truth = np.arange(900) // 300
    truth[[5, 700]] = 1
    (axes,) = fastkm.plot.scatter(blobs, fastkm.fit(blobs, 3), truth=truth).axes
    assert sorted(axes.collections[1].get_offsets().tolist()) == sorted(blobs[[5, 700]].tolist())


def test_the_heat_layer_shows_means_and_not_density():
    latitude, heat = np.repeat([40.0, 41], [100, 1]), np.repeat([10, 500], [100, 1])
    world = fastkm.plot.cluster_map(
        latitude, latitude, [0] * 101, np.ones((1, 1)), ["x"], heat=heat
    )
    page = world.get_root().render()
    assert "mean value: 10 (100 rows)" in page
    assert "mean value: 500 (1 rows)" in page


def test_progress_goes_to_standard_error(blobs, capsys):
    labels = fastkm.fit(blobs, 3, progress=True).labels
    fastkm.metrics.silhouette(blobs, labels, progress=True)
    fastkm.sweep(blobs, [2], progress=True)
    printed = capsys.readouterr()
    assert not printed.out
    assert all(task in printed.err for task in ("fit", "silhouette", "sweep"))


def test_idx_files(report, digits, digit_labels):
    images, labels = (SHIPPED / f"t10k-{kind}-ubyte.gz" for kind in ("images-idx3", "labels-idx1"))
    found = report(f"cluster '{images}' -k 10 --truth '{labels}' --images c.png --sample-size 9")
    assert found["purity"] == fastkm.metrics.purity(digit_labels, fastkm.fit(digits, 10).labels)


def test_known_answers(report, data):
    uw = data / "uw_cse160"
    found = report(f"cluster {uw}/data_2d.csv --truth 1 --init {uw}/2d_init_centroids.csv --tol 0")
    assert (found["n_iter"], found["inertia"]) == (7, pytest.approx(348.965511748))
    command = f"cluster {uw}/mnist.csv --truth 1 --init {uw}/mnist_init_centroids.csv --tol 0"
    for empty, expected in (("drop", (18, 9, 0.582)), ("keep", (15, 10, 0.572))):
        found = report(f"{command} --empty {empty}")
        assert (found["n_iter"], found["k"], round(found["purity"], 3)) == expected
    Path("start.csv").write_text("3,3\n6,2\n8,5\n")
    found = report(f"cluster {data}/bu_cs506/ex7data2.csv --init start.csv --tol 0")
    assert found["centers"][0] == pytest.approx([1.95399466, 5.02557006])


def test_the_digit_embedding(report, data):
    path = data / "purdue_cs573/digits-embedding.csv"
    np.savetxt("start.txt", csv(path)[EMBEDDING_START, 2:])
    command = f"cluster {path} --truth 2 --init start.txt --tol 0"
    found, other = report(command), report(f"{command} --silhouette all --nmi sum")
    assert (found["n_iter"], found["inertia"]) == (46, pytest.approx(1433531.469412))
    scores = [each[name] for each in (found, other) for name in ("silhouette", "nmi")]
    assert scores == pytest.approx([0.4105589892, 0.7118331543, 0.7115334025, 0.3559165771])
    lines = [line for line in path.read_text().splitlines() if line.split(",")[1] in "67"]
    Path("two.csv").write_text("\n".join(lines))
    assert report("cluster two.csv -k 10 --truth 2")["columns"] == ["column 3", "column 4"]


@pytest.mark.parametrize(
    ("name", "rows"), [("nyc_listings_2025", 21_328), ("boston_area_listings_detailed", 253)]
)
def test_listings(report, data, name, rows):
    path = data / f"airbnb/{name}.csv"
    options = "-k 8 --columns latitude,longitude,price --scale --map m.html -o out.csv"
    found = report(f"cluster {path} {options}")
    before, after = pd.read_csv(path, dtype=str), pd.read_csv("out.csv", dtype=str)
    pd.testing.assert_frame_equal(after.iloc[:, :-1], before)
    prices = after["price"].str.replace(r"[$, ]", "", regex=True).astype(float)
    assert found["n_rows"] == after["cluster"].count() == rows
    np.testing.assert_allclose(
        np.array(found["means"])[:, 2], prices.groupby(after["cluster"]).mean()
    )
