"""The examples, the docstrings and the Python in the docs all run, and say what they claim."""

import doctest
import importlib
import pkgutil
import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import fastkm

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
pytestmark = pytest.mark.usefixtures("in_empty_folder")


@pytest.mark.parametrize(
    ("script", "output", "claim"),
    [
        ("steps_2d", "steps.gif", "converged=True"),
        ("mnist_centers", "digit-centers.png", r"(?s)in \d+ ms.*purity 0.[67].*@"),
        ("choose_k", "trees-67.png", "best k by silhouette: 2"),
        ("listings_map", "listings.html", "Rows: 50"),
        ("ten_colors", "astronaut.k10.png", "PSNR 2[56]"),
    ],
)
def test_example(script, output, claim, capsys, monkeypatch):
    homes = np.random.default_rng(0).normal([42, -71, 150], [0.1, 0.1, 30], (50, 3))
    np.savetxt("homes.csv", homes, delimiter=",", header="latitude,longitude,price", comments="")
    monkeypatch.setattr("sys.argv", [script, "homes.csv"])
    runpy.run_path(str(ROOT / "examples" / f"{script}.py"))
    assert re.search(claim, capsys.readouterr().out)
    assert Path(output).stat().st_size > 1000


def test_the_text_example(capsys):
    runpy.run_path(str(ROOT / "examples" / "text_topics.py"))
    assert len(re.findall(r"\d+  (\w+ ){6}\w+\n +\w+\.\w+", capsys.readouterr().out)) == 20


def test_the_index_example(capsys):
    pytest.importorskip("faiss")
    runpy.run_path(str(ROOT / "examples" / "faiss_index.py"))
    assert float(re.search(r"recall at 10: (\S+)", capsys.readouterr().out)[1]) > 0.7


def test_docstrings():
    names = [module.name for module in pkgutil.walk_packages(fastkm.__path__, "fastkm.")]
    modules = [importlib.import_module(name) for name in names if "gpu" not in name]
    failed, tried = np.sum([doctest.testmod(module)[:2] for module in modules], axis=0)
    assert failed == 0 < tried


@pytest.mark.parametrize(
    "page", [p for p in PAGES if ">>>" in p.read_text("utf-8")], ids=lambda p: p.name
)
def test_page(page):
    text = page.read_text("utf-8").replace("```", "")
    test = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test).failed == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
