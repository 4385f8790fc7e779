"""How long Ctrl-C takes to stop the engine, and what the estimator adds to a fit."""

import signal
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import fastkm

from . import datasets
from .datasets import Array
from .harness import OURS, Case, Results
from .report import duration, markdown

DELAY = 0.4
LONG_CALLS: dict[str, Callable[[Array], Any]] = {
    "seeding": lambda X: fastkm.kmeans_plusplus(X, 20_000),
    "Lloyd": lambda X: fastkm.fit(X, 20_000, init="first", tol=0),
    "the silhouette": lambda X: fastkm.metrics.silhouette(X, np.arange(len(X)) % 10),
}


def _wait_after_signal(call: Callable[[Array], Any], X: Array, seed: int) -> float:
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    delay = DELAY * (1 + seed / 3)
    signal.setitimer(signal.ITIMER_REAL, delay)
    start = time.perf_counter()
    try:
        call(X)
    except KeyboardInterrupt:
        return time.perf_counter() - start - delay
    raise RuntimeError("the call ended before the signal")


def _fit(k: int, X: Array, seed: int) -> Any:
    return fastkm.fit(X, k, init=X[:k], max_iter=25, tol=0)


def _estimator(k: int, X: Array, seed: int) -> Any:
    return fastkm.KMeans(k, init=X[:k], max_iter=25).fit(X)


def cases() -> Iterator[Case]:
    load = partial(datasets.load, "mnist")
    for name, call in LONG_CALLS.items():
        contenders = {OURS: partial(_wait_after_signal, call)}
        title = f"Ctrl-C in {name}, the longest wait"
        yield Case(title, load, contenders, lambda X, wait: wait, runs=5, seeded=True)
    for k in (10, 256):
        for name, run in (("fit", _fit), ("KMeans", _estimator)):
            yield Case(f"`{name}`, k = {k}, 25 steps", load, {OURS: partial(run, k)}, runs=7)
    yield Case(
        "`fit`, k = 10, defaults",
        load,
        {OURS: lambda X, s: fastkm.fit(X, 10, seed=s)},
        runs=20,
        seeded=True,
    )
    estimator = {OURS: lambda X, seed: fastkm.KMeans(10, random_state=seed).fit(X)}
    yield Case("`KMeans`, k = 10, defaults", load, estimator, runs=20, seeded=True)


def report(results: Results, pictures: Path) -> str:
    times = {name: max(t[OURS].scores, default=t[OURS].seconds) for name, t in results.items()}
    return markdown(
        ["On mnist", "Time"], ([name, duration(value)] for name, value in times.items())
    )
