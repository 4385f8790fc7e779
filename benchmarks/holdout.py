"""A second real data set for each regime."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from . import datasets, default, lloyd, scores
from .harness import OURS, Case, Results
from .report import time_table

STEPS = [
    ("patches", 10, 50),
    ("patches", 256, 25),
    ("gpt2", 512, 15),
    ("gpt2-50", 100, 50),
    ("patches-16", 64, 50),
    ("hubble", 64, 30),
    ("gpt2-2", 100, 30),
]
FITS = [("patches", 10), ("patches", 256), ("gpt2", 512), ("gpt2-50", 100)]


def cases() -> Iterator[Case]:
    yield from lloyd.cases(STEPS)
    for name, k in FITS:
        contenders = {n: partial(default.CONTENDERS[n], k) for n in (OURS, "e-means")}
        load, title = partial(datasets.load, name), f"default fit, {name}, k = {k}"
        yield Case(title, load, contenders, lloyd.inertia, default.SEEDS, True, datasets.twentieth)
    yield scores.silhouette_case("patches")


def report(results: Results, pictures: Path) -> str:
    fits = {name: timings for name, timings in results.items() if "e-means" in timings}
    others = {name: timings for name, timings in results.items() if name not in fits}
    return f"{time_table(others)}\n\n{time_table(fits, ',.0f')}"
