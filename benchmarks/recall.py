"""What centres are worth in a faiss IndexIVFFlat: recall at 10, for the vectors scanned."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import fastkm

from . import datasets
from .datasets import Array
from .harness import OURS, Case, Results
from .lloyd import inertia, tuned_faiss
from .report import duration, markdown

K, QUERIES = 4096, 2000
SCANNED = (250, 500, 1000, 2500, 10_000)


def _load(name: str) -> tuple[Array, Array]:
    rows = np.random.default_rng(0).permutation(datasets.load(name)[:250_000])
    return rows[QUERIES:], rows[:QUERIES]


def _ours(options: dict[str, Any], data: tuple[Array, Array], seed: int) -> Any:
    return fastkm.fit(data[0], K, **options).centers


def _even(data: tuple[Array, Array], seed: int) -> Any:
    rough = fastkm.fit(data[0], K, init="tree", max_iter=0)
    return _ours({"sample_weight": rough.sizes[rough.labels]}, data, seed)


def _faiss(data: tuple[Array, Array], seed: int) -> Any:
    faiss, d = tuned_faiss(K), data[0].shape[1]
    index = faiss.IndexIVFFlat(lists := faiss.IndexFlatL2(d), d, K)
    index.train(data[0])
    return lists.reconstruct_n()


def _rate(data: tuple[Array, Array], centers: Array) -> list[float]:
    """The inertia, the lists' imbalance, and the recall at each of SCANNED."""
    faiss, (X, queries) = tuned_faiss(K), data
    lists = faiss.IndexFlatL2(X.shape[1])
    lists.add(centers.astype(np.float32))
    index = faiss.IndexIVFFlat(lists, X.shape[1], K)
    index.add(X)
    # By distance, since of equal vectors any is right.
    farthest = fastkm.assign(queries, X, top=10)[1][:, -1:] * (1 + 1e-5)
    scanned, recalls, counts = [], [], faiss.cvar.indexIVF_stats
    for index.nprobe in (2**power for power in range(10)):
        counts.reset()
        recalls.append((index.search(queries, 10)[0] <= farthest).mean())
        scanned.append(counts.ndis / len(queries))
    curve = np.interp(np.log(SCANNED), np.log(scanned), recalls, np.nan, np.nan)
    return [inertia(X, centers), index.invlists.imbalance_factor(), *curve]


CONTENDERS: dict[str, Callable[[Any, int], Any]] = {
    "faiss": _faiss,
    f"{OURS}, even lists": _even,
    OURS: partial(_ours, {}),
    f"{OURS}, tree": partial(_ours, {"init": "tree", "max_iter": 0}),
}


def cases() -> Iterator[Case]:
    for name in ("all-tokens", "windows"):
        load = partial(_load, name)
        yield Case(
            name, load, CONTENDERS, _rate, 2, shrink=lambda data: (data[0][: 2 * K], data[1])
        )


def report(results: Results, pictures: Path) -> str:
    from matplotlib.figure import Figure

    figure, rows = Figure(figsize=(9, 3.6), layout="constrained"), []
    panels = figure.subplots(1, len(results), squeeze=False)[0]
    for axes, (case, timings) in zip(panels, results.items(), strict=True):
        for name, timing in timings.items():
            total, imbalance, *curve = timing.scores
            axes.plot(SCANNED, curve, "o-", label=name)
            facts = duration(timing.seconds), f"{total:,.0f}", f"{imbalance:.2f}"
            rows.append([f"{case}: {name}", *facts, *(f"{recall:.3f}" for recall in curve)])
        axes.set(title=case, xscale="log", xlabel="vectors scanned", ylabel="recall at 10")
        axes.grid(alpha=0.3)
    panels[0].legend()
    figure.savefig(pictures / "recall.png", dpi=90)
    header = ["", "Time", "Inertia", "Imbalance", *(f"{count:,}" for count in SCANNED)]
    return f"![Recall against vectors scanned](recall.png)\n\n{markdown(header, rows)}"
