"""Training a vector index: very large k, and each row's nearest few centres."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import fastkm

from . import datasets
from .datasets import Array
from .harness import OURS, Case, Results
from .lloyd import inertia, tuned_faiss
from .report import blas_note, duration, time_table

WORKLOADS = {"windows": 16_384, "all-tokens": 4096}
HUGE = "tree, k = 262,144"


def _fitting(k: int, X: Array) -> int:
    """The warm-up has too few rows for k."""
    return min(k, len(X) // 15)


def _default(k: int, X: Array, seed: int) -> Any:
    return fastkm.fit(X, _fitting(k, X)).centers


def _emeans(k: int, epochs: int, X: Array, seed: int) -> Any:
    from faiss.contrib.e_means import NumpyEmeans

    tuned_faiss(k)
    return NumpyEmeans(X.shape[1], _fitting(k, X), nepochs=epochs).train(X)[0]


def _tree(k: int, X: Array, seed: int) -> Any:
    return fastkm.fit(X, _fitting(k, X), init="tree", max_iter=0).centers


def _hierarchy(k: int, X: Array, seed: int) -> Any:
    from superkmeans import SuperKMeans

    return SuperKMeans(_fitting(k, X), X.shape[1], hierarchical=True).train(X)


def _queries(name: str, k: int) -> tuple[Array, Array]:
    X = datasets.load(name)
    return X[:100_000], _tree(k, X[: 16 * k], 0).astype(np.float32)


def _top(count: int, data: tuple[Array, Array], seed: int) -> Any:
    return fastkm.assign(*data, top=count)


def _flat_search(count: int, data: tuple[Array, Array], seed: int) -> Any:
    X, centers = data
    index = tuned_faiss(len(centers)).IndexFlatL2(X.shape[1])
    index.add(centers)
    return index.search(X, count)


def _byte_windows() -> Array:
    return datasets.windows(np.rint(255 * datasets.load("mnist")).astype(np.uint8), 4 * 10**6)


def cases() -> Iterator[Case]:
    for name, k in WORKLOADS.items():
        load, title = partial(datasets.load, name), f"{name}, k = {k:,}"
        fits = {
            OURS: partial(_default, k),
            "e-means": partial(_emeans, k, 5),
            "e-means, 2 epochs": partial(_emeans, k, 2),
        }
        yield Case(f"default, {title}", load, fits, inertia, 2, shrink=datasets.twentieth)
        trees = {OURS: partial(_tree, k), "SuperKMeans": partial(_hierarchy, k)}
        yield Case(f"tree, {title}", load, trees, inertia, shrink=datasets.twentieth)
        for count in (8, 32):
            yield Case(
                f"`top={count}`, {title}",
                partial(_queries, name, k),
                {OURS: partial(_top, count), "faiss": partial(_flat_search, count)},
                shrink=lambda data: (data[0][:2000], data[1]),
            )
    yield Case(
        HUGE, _byte_windows, {OURS: partial(_tree, 2**18)}, runs=1, shrink=lambda X: X[:9000]
    )


def report(results: Results, pictures: Path) -> str:
    parts = []
    for kind, peers in (("default", ("e-means", "e-means, 2 epochs")), ("tree", ()), ("`top", ())):
        if some := {n: each for n, each in results.items() if n.startswith(kind) and n != HUGE}:
            parts.append(time_table(some, ",.0f", peers))
    if huge := results.get(HUGE, {}).get(OURS):
        parts.append(
            "With k = 262,144, on 4 million windows of 128 bytes, the tree and exact labels take "
            f"{duration(huge.seconds)} and {huge.extra_bytes / 1e9:.1f} GB beyond X."
        )
    return "\n\n".join([*parts, blas_note(results)])
