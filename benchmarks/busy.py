"""Our default threads over one thread, when another process wants the cores too."""

import multiprocessing
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import fastkm

from . import datasets
from .everyday import components
from .harness import Case, Results
from .report import duration, markdown

TURNS, TURN_SECONDS = 5, 0.6
WORKLOADS: dict[str, tuple[Callable[[], Any], int]] = {
    "2,000 × 12, k = 5": (lambda: components(2000, 12, np.random.default_rng(0)), 5),
    "30,000 × 20, k = 12": (lambda: components(30_000, 20, np.random.default_rng(0)), 12),
    "pca50, k = 100": (lambda: datasets.load("pca50"), 100),
    "mnist, k = 10": (lambda: datasets.load("mnist"), 10),
    "geo, k = 100": (lambda: datasets.load("geo"), 100),
}


def _fitting(name: str) -> Callable[[int], Any]:
    load, k = WORKLOADS[name]
    X = load()
    return lambda threads: fastkm.fit(X, k, n_threads=threads)


def _keep_busy(name: str | None, threads: Any, ready: Any) -> None:
    """Fits on as many threads as the other process does or, without a workload, only spins."""
    work: Callable[[int], Any] = _fitting(name) if name else int
    ready.set()
    while True:
        work(threads.value)


def _mean_time(fit: Callable[[int], Any], threads: int) -> float:
    start, calls = time.perf_counter(), 0
    while (spent := time.perf_counter() - start) < TURN_SECONDS:
        fit(threads)
        calls += 1
    return spent / calls


def _beside(fit: Callable[[int], Any], other: str | None) -> list[str]:
    context = multiprocessing.get_context("spawn")
    threads, ready = context.RawValue("i", 1), context.Event()
    process = context.Process(target=_keep_busy, args=(other, threads, ready), daemon=True)
    process.start()
    times: dict[int, list[float]] = {1: [], int(fastkm.info()["threads"]): []}
    try:
        ready.wait()
        for count in [*times] * TURNS:
            threads.value = count
            times[count].append(_mean_time(fit, count))
    finally:
        process.terminate()
    one, every = (statistics.mean(times[count]) for count in (1, max(times)))
    return [duration(one), f"{every / one:.2f}"]


def cases() -> Iterator[Case]:
    yield from ()


def report(results: Results, pictures: Path) -> str:
    rows = []
    for name in WORKLOADS:
        fit = _fitting(name)
        rows.append([name, *_beside(fit, None), *_beside(fit, name)])
    header = ["Beside a busy process: one thread", "All", "Two fits at once: one thread", "All"]
    return markdown(["", *header], rows)
