"""The calls beside a large fit, against scikit-learn's."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from sklearn import cluster
from sklearn.datasets import load_iris
from sklearn.metrics import pairwise_distances_argmin_min

import fastkm

from . import datasets
from .datasets import Array
from .harness import OURS, Case, Results
from .lloyd import inertia
from .report import time_table

PEER = "scikit-learn"


class Fitted(NamedTuple):
    X: Array
    ours: fastkm.Clustering
    theirs: Any


def _fitted(name: str, k: int, rows: int | None = None) -> Fitted:
    X = datasets.load(name)
    ours = fastkm.fit(X, k, init="random", max_iter=10)
    theirs = cluster.KMeans(k, init=ours.centers, n_init=1, max_iter=1).fit(X[: 20 * k])
    theirs.cluster_centers_ = ours.centers.astype(X.dtype)
    return Fitted(X[:rows], ours, theirs)


def _seeding(k: int) -> Case:
    contenders = {
        OURS: lambda X, seed: fastkm.kmeans_plusplus(X, k, seed=seed),
        PEER: lambda X, seed: cluster.kmeans_plusplus(X, k, random_state=seed)[0],
    }
    load = partial(datasets.load, "mnist")
    name, runs = f"`kmeans_plusplus`, mnist, k = {k}", 20 if k < 99 else 3
    return Case(name, load, contenders, inertia, runs, seeded=True, shrink=datasets.twentieth)


def cases() -> Iterator[Case]:
    yield from map(_seeding, (10, 256))
    predict = {OURS: lambda f, _: f.ours.predict(f.X), PEER: lambda f, _: f.theirs.predict(f.X)}
    assign = {
        OURS: lambda f, _: fastkm.assign(f.X, f.ours.centers),
        PEER: lambda f, _: pairwise_distances_argmin_min(f.X, f.theirs.cluster_centers_),
    }
    transform = {
        OURS: lambda f, _: f.ours.transform(f.X),
        PEER: lambda f, _: f.theirs.transform(f.X),
    }
    for name, k in (("mnist", 256), ("mnist", 10), ("pca16", 64), ("geo", 100)):
        for call, contenders in (
            ("predict", predict),
            ("assign", assign),
            ("transform", transform),
        ):
            yield Case(f"`{call}`, {name}, k = {k}", partial(_fitted, name, k), contenders, runs=7)
    one_row = partial(_fitted, "mnist", 256, 1)
    yield Case("`predict`, one mnist row, k = 256", one_row, predict, runs=1000)
    small = {
        OURS: lambda X, _: fastkm.fit(X, 3, init="k-means++"),
        PEER: lambda X, _: cluster.KMeans(3, random_state=0).fit(X),
    }
    yield Case(
        "`fit` with k-means++, iris (150 × 4), k = 3", lambda: load_iris().data, small, runs=1000
    )


def report(results: Results, pictures: Path) -> str:
    return time_table(results, ".4g")
