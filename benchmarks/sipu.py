"""How often the default fit finds every cluster of the classic benchmark sets."""

import csv
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from . import default
from .datasets import Array, data_folder
from .harness import OURS, Case, Results
from .lloyd import inertia
from .report import duration, markdown

SEEDS = 20
FOUND = 1.002  # of the reference inertia


def run_bkmeans(k: int, X: Array, seed: int) -> Any:
    from bkmeans import BKMeans

    return BKMeans(n_clusters=k, random_state=seed).fit(X).cluster_centers_


def _excess(reference: float, X: Array, centers: Array) -> float:
    return inertia(X, centers) / reference


def cases() -> Iterator[Case]:
    folder = data_folder() / "sipu"
    for row in csv.DictReader((folder / "reference_sse.csv").read_text().splitlines()):
        k, score = int(row["k"]), partial(_excess, float(row["sse"]))
        contenders = {OURS: partial(default.run_fastkm, k), "bkmeans": partial(run_bkmeans, k)}
        load = partial(np.loadtxt, folder / f"{row['name']}.data.gz")
        yield Case(row["name"], load, contenders, score, SEEDS, seeded=True)


def report(results: Results, pictures: Path) -> str:
    rows = []
    for name, timings in results.items():
        cells = [
            f"{duration(t.seconds)}; {sum(s <= FOUND for s in t.scores)} of {len(t.scores)}"
            for t in timings.values()
        ]
        rows.append(
            [name, *cells, f"**{timings['bkmeans'].seconds / timings[OURS].seconds:.1f}x**"]
        )
    return markdown(["", OURS, "bkmeans", "Lead"], rows)
