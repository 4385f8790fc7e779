"""One pass over batches of 1,024 rows, with the centres at the end."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import fastkm

from . import datasets
from .datasets import Array
from .harness import OURS, Case, Results
from .lloyd import inertia
from .report import time_table

BATCH_ROWS = 1024


def _load(name: str, is_sorted: bool) -> Array:
    X = datasets.load(name)
    if not is_sorted:
        return np.random.default_rng(0).permutation(X)
    keys = datasets.mnist_bytes("labels-idx1") if name == "mnist" else X[:, 0]
    return X[keys.argsort(kind="stable")]


def _batches(X: Array, repeats: int = 1) -> list[Array]:
    return np.split(X, range(BATCH_ROWS, len(X), BATCH_ROWS)) * repeats


def run_stream(k: int, repeats: int, X: Array, seed: int) -> Any:
    stream = fastkm.Stream(k, seed=seed)
    for batch in _batches(X, repeats):
        stream.add(batch)
    return stream.result().centers


def run_estimator(make: Any, k: int, X: Array, seed: int) -> Any:
    model = make(k, random_state=seed)
    for batch in _batches(X):
        model.partial_fit(batch)
    return model.cluster_centers_


def _theirs(*arguments: Any, **options: Any) -> Any:
    from sklearn.cluster import MiniBatchKMeans

    return MiniBatchKMeans(*arguments, **options)


def _excess(k: int, X: Array, centers: Array) -> float:
    return inertia(X, centers) / fastkm.fit(X, k).inertia - 1


def cases() -> Iterator[Case]:
    for name, k in [("mnist", 100), ("tokens", 50), ("pca16", 20), ("geo", 100)]:
        for is_sorted in (False, True):
            yield Case(
                f"{name}, k = {k}, {'sorted' if is_sorted else 'shuffled'}",
                partial(_load, name, is_sorted),
                {
                    OURS: partial(run_stream, k, 1),
                    "MiniBatchKMeans": partial(run_estimator, _theirs, k),
                },
                partial(_excess, k),
                seeded=True,
            )
    for repeats in (1, 10):
        memory = {OURS: partial(run_stream, 100, repeats)}
        load = partial(datasets.load, "mnist")
        yield Case(f"memory {repeats}", load, memory, runs=1, shrink=datasets.twentieth)


def report(results: Results, pictures: Path) -> str:
    table = time_table({name: each for name, each in results.items() if len(each) > 1}, "+.1%")
    peaks = [each[OURS].extra_bytes / 1e6 for each in results.values() if len(each) == 1]
    note = "A stream of mnist peaks at {:.0f} MB, and one of ten times its rows at {:.0f} MB."
    return f"{table}\n\n{note.format(*peaks) if peaks else ''}"
