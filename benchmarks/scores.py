"""Scores and `sweep`, against scikit-learn."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import metrics as theirs
from sklearn.cluster import KMeans

import fastkm
from fastkm import metrics

from . import datasets
from .datasets import Array
from .harness import OURS, Case, Results
from .report import time_table

PEER = "scikit-learn"
KS, SEEDS = [2, 4, 8, 16, 32], 3
ALL_MNIST = "`silhouette`, all of mnist"


def _labelled(name: str, rows: int | None = None) -> tuple[Array, Array]:
    X = datasets.load(name)[:rows]
    return X, fastkm.fit(X, 10).labels


def _two_labelings() -> tuple[Array, Array]:
    rng = np.random.default_rng(0)
    return rng.integers(10, size=10**6), rng.integers(100, size=10**6)


def _purity(truth: Array, labels: Array) -> Any:
    return theirs.cluster.contingency_matrix(truth, labels).max(axis=0).sum() / len(truth)


def _inertia(X: Array, labels: Array) -> Any:
    members = (X[labels == label] for label in np.unique(labels))
    return sum(((rows - rows.mean(axis=0)) ** 2).sum() for rows in members)


def _sweep(X: Array, truth: Array) -> None:
    for k in KS:
        for seed in range(SEEDS):
            labels = KMeans(k, random_state=seed).fit_predict(X)
            theirs.silhouette_score(X, labels)
            theirs.normalized_mutual_info_score(truth, labels)


def _embedding() -> tuple[Array, Array]:
    table = np.loadtxt(datasets.data_folder() / "purdue_cs573/digits-embedding.csv", delimiter=",")
    return table[:, 2:].copy(), table[:, 1].astype(int)


def _case(name: str, load: Callable[[], Any], *calls: Callable[[Array, Array], Any]) -> Case:
    def spread(call: Callable[[Array, Array], Any], arguments: Any, seed: int) -> Any:
        return call(*arguments)

    def shrink(arguments: tuple[Array, Array]) -> Any:
        return tuple(map(datasets.twentieth, arguments))

    contenders = {n: partial(spread, c) for n, c in zip((OURS, PEER), calls, strict=False)}
    is_slow = "silhouette" in name or "sweep" in name
    return Case(name, load, contenders, runs=2 if is_slow else 7, shrink=shrink)


def silhouette_case(name: str) -> Case:
    title, load = f"`silhouette`, 20,000 rows of {name}", partial(_labelled, name, 20_000)
    return _case(title, load, metrics.silhouette, theirs.silhouette_score)


def cases() -> Iterator[Case]:
    yield _case(ALL_MNIST, partial(_labelled, "mnist"), metrics.silhouette)
    yield from map(silhouette_case, ("mnist", "geo"))
    for ours, peer in (
        (metrics.nmi, theirs.normalized_mutual_info_score),
        (metrics.adjusted_rand, theirs.adjusted_rand_score),
        (metrics.contingency, theirs.cluster.contingency_matrix),
        (metrics.purity, _purity),
    ):
        yield _case(f"`{ours.__name__}`, a million labels", _two_labelings, ours, peer)
    for name in ("mnist", "geo"):
        load = partial(_labelled, name)
        yield _case(
            f"`calinski_harabasz`, {name}",
            load,
            metrics.calinski_harabasz,
            theirs.calinski_harabasz_score,
        )
        yield _case(
            f"`davies_bouldin`, {name}", load, metrics.davies_bouldin, theirs.davies_bouldin_score
        )
        yield _case(f"`inertia` (beside NumPy), {name}", load, metrics.inertia, _inertia)
    yield _case(
        "`sweep`, digit embedding, 5 k × 3 seeds",
        _embedding,
        lambda X, truth: fastkm.sweep(X, KS, seeds=SEEDS, truth=truth),
        _sweep,
    )


def report(results: Results, pictures: Path) -> str:
    table = time_table({name: timings for name, timings in results.items() if PEER in timings})
    if ALL_MNIST not in results:
        return table
    whole = results[ALL_MNIST][OURS]
    return (
        f"{table}\n\nThe exact silhouette of all of mnist takes {whole.seconds:.1f} s and "
        f"{whole.extra_bytes / 1e6:.0f} MB beyond X."
    )
