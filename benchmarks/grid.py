"""Ten Lloyd steps at every shape, type and kind of data."""

from collections.abc import Iterator
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np

from . import datasets, lloyd
from .datasets import Array
from .harness import Case, Results
from .report import lead, time_table

WIDTHS = [1, 2, 3, 8, 20, 64, 128, 784, 1536]
KS = [2, 10, 100, 1000]
KINDS = ["real", "uniform", "heavy-tailed", "unscaled"]
DTYPES = ["float32", "float64"]
MANY_CENTERS = [("real", "float32", 3), ("uniform", "float64", 20), ("real", "float32", 128)]
MANY = 16_384


@cache
def _real(name: str) -> Array:
    return datasets.load(name)


def make(kind: str, dtype: str, d: int, n: int) -> Array:
    rng = np.random.default_rng(d)
    if kind == "real":  # principal components, then embeddings, pixels, and pairs of images
        source = _real("pca50" if d <= 50 else "tokens" if d <= 384 else "mnist")
        copies = -(-d // source.shape[1])
        rows = np.column_stack([rng.permutation(len(source))[:n] for _ in range(copies)])
        X = source[rows].reshape(len(rows), -1)[:, :d]
    elif kind == "uniform":
        X = rng.random((n, d))
    elif kind == "heavy-tailed":
        X = rng.standard_t(2, (n, d))
    else:  # blobs, in columns whose scales and offsets span five orders of magnitude
        X = rng.normal(size=(50, d))[rng.integers(50, size=n)] + rng.normal(size=(n, d))
        X = (X + 3) * 10 ** rng.uniform(-1, 4, d)
    return np.ascontiguousarray(X, dtype)


def rows_for(d: int, k: int) -> int:
    return int(np.clip(2e8 / ((k + 10) * (d + 10)), 10_000, 70_000))


def name_of(kind: str, dtype: str, d: int, k: int) -> str:
    return f"{kind}, {dtype}, d = {d}, k = {k}"


def _problem(kind: str, dtype: str, d: int, k: int) -> lloyd.Problem:
    if k == MANY:
        return lloyd.problem(make(kind, dtype, d, 70_000), k, 3)
    return lloyd.problem(make(kind, dtype, d, rows_for(d, k)), k, 10)


def _few_rows(p: lloyd.Problem) -> lloyd.Problem:
    rows = len(p.start) + 1000
    return lloyd.Problem(p.X[:rows], p.X32[:rows], p.start, 1)


def cases() -> Iterator[Case]:
    # From k = 1000, Elkan's n × k bounds make it several times slower than Lloyd.
    but_elkan = {name: run for name, run in lloyd.CONTENDERS.items() if name != "Elkan"}
    for cell in [*product(KINDS, DTYPES, WIDTHS, KS), *((*s, MANY) for s in MANY_CENTERS)]:
        contenders = lloyd.CONTENDERS if cell[-1] < 1000 else but_elkan
        yield Case(name_of(*cell), partial(_problem, *cell), contenders, runs=2, shrink=_few_rows)


def _heat_map(leads: dict[str, float], path: Path) -> None:
    from matplotlib.colors import LogNorm
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 7), layout="constrained")
    panels = figure.subplots(len(DTYPES), len(KINDS), sharex=True, sharey=True)
    for axes, (dtype, kind) in zip(panels.flat, product(DTYPES, KINDS), strict=True):
        cells = [[leads.get(name_of(kind, dtype, d, k), np.nan) for k in KS] for d in WIDTHS]
        axes.imshow(cells, cmap="YlGnBu", norm=LogNorm(1, 100), aspect="auto")
        for (row, column), value in np.ndenumerate(cells):
            color = "white" if value > 12 else "black"
            axes.text(column, row, f"{value:.1f}", ha="center", va="center", color=color)
        axes.set_title(f"{kind}, {dtype}")
        axes.set_xticks(range(len(KS)), map(str, KS))
        axes.set_yticks(range(len(WIDTHS)), map(str, WIDTHS))
    figure.suptitle("The fastest peer's time over fastkm's")
    figure.supxlabel("k")
    figure.supylabel("columns")
    figure.savefig(path, dpi=90)


def report(results: Results, pictures: Path) -> str:
    leads = {name: lead(timings) for name, timings in results.items()}
    _heat_map(leads, pictures / "grid.png")
    closest = sorted(leads, key=leads.__getitem__)[:5]
    shown = {name: results[name] for name in results if name in closest or name.endswith(str(MANY))}
    return (
        "![The lead in each cell of the grid](grid.png)\n\n"
        f"The median lead is {np.median(list(leads.values())):.1f}x, and "
        f"{sum(value < 2 for value in leads.values())} of {len(leads)} cells are under 2x. "
        f"The five closest cells, and those with {MANY:,} centres:\n\n{time_table(shown)}"
    )
