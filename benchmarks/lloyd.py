"""The same Lloyd steps from the same random rows, with tol=0, from call to return."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import fastkm

from . import datasets
from .datasets import Array
from .harness import OURS, Case, Results
from .report import blas_note, markdown, mean_score, time_table

WORKLOADS = [
    ("mnist", 10, 50),
    ("mnist", 256, 25),
    ("tokens", 1024, 15),
    ("pca50", 100, 50),
    ("pca16", 64, 50),
    ("pixels", 64, 30),
    ("geo", 100, 30),
]


class Problem(NamedTuple):
    X: Array
    X32: Array  # for the peers that take only float32; they are not charged for the copy
    start: Array
    steps: int


def problem(X: Array, k: int, steps: int) -> Problem:
    return Problem(X, X.astype(np.float32, copy=False), datasets.random_start(X, k), steps)


def one_step(p: Problem) -> Problem:
    return p._replace(steps=1)


def inertia(X: Array, centers: Array) -> float:
    """In float64, over all rows."""
    return float(fastkm.assign(X, centers)[1].sum())


def run_fastkm(p: Problem, seed: int) -> Any:
    return fastkm.fit(p.X, len(p.start), init=p.start, max_iter=p.steps, tol=0).centers


def run_estimator(module: str, algorithm: str, p: Problem, seed: int) -> Any:
    options = {"init": p.start, "n_init": 1, "max_iter": p.steps, "tol": 0, "algorithm": algorithm}
    return import_module(module).KMeans(len(p.start), **options).fit(p.X).cluster_centers_


def tuned_faiss(k: int) -> Any:
    """faiss, with the block sizes at which it is fastest for this k."""
    import faiss

    many = k >= 2000  # at 1,024 its own sizes are the faster
    faiss.cvar.distance_compute_blas_query_bs = 256 if many else 4096
    faiss.cvar.distance_compute_blas_database_bs = k // 2 + 1 if many else 1024
    return faiss


def run_faiss(p: Problem, seed: int) -> Any:
    k, d = p.start.shape
    means = tuned_faiss(k).Kmeans(
        d, k, niter=p.steps, max_points_per_centroid=len(p.X), min_points_per_centroid=1
    )
    means.train(p.X32, init_centroids=p.start.astype(np.float32))
    return means.centroids


def run_superkmeans(p: Problem, seed: int) -> Any:
    from superkmeans import SuperKMeans

    return SuperKMeans(  # it takes no start, so it runs as many steps from its own
        *p.start.shape,
        hierarchical=False,
        iters=p.steps,
        sampling_fraction=1.0,
        max_points_per_cluster=len(p.X),
        early_termination=False,
    ).train(p.X32)


CONTENDERS: dict[str, Callable[[Problem, int], Any]] = {
    OURS: run_fastkm,
    "scikit-learn": partial(run_estimator, "sklearn.cluster", "lloyd"),
    "Elkan": partial(run_estimator, "sklearn.cluster", "elkan"),
    "intelex": partial(run_estimator, "sklearnex.cluster", "lloyd"),
    "faiss": run_faiss,
    "SuperKMeans": run_superkmeans,
}


def load(name: str, k: int, steps: int) -> Problem:
    return problem(datasets.load(name), k, steps)


def cases(workloads: list[tuple[str, int, int]] = WORKLOADS) -> Iterator[Case]:
    for name, k, steps in workloads:
        yield Case(
            f"{name}, k = {k}, {steps} steps",
            partial(load, name, k, steps),
            CONTENDERS,
            lambda p, centers: inertia(p.X, centers),
            runs=2,
            shrink=one_step,
        )


def report(results: Results, pictures: Path) -> str:
    rows = []
    for name, k, steps in WORKLOADS:
        if timings := results.get(f"{name}, k = {k}, {steps} steps"):
            X, ours = datasets.load(name), timings[OURS]
            operations = 2 * X.size * k * (steps + 1) / ours.seconds
            rows.append(
                [
                    f"{name}, k = {k}",
                    f"{operations / 1e9:,.0f}",
                    f"{X.nbytes * (steps + 1) / ours.seconds / 1e9:.0f}",
                    f"{mean_score(ours) / mean_score(timings['scikit-learn']):.4f}",
                ]
            )
    header = ["fastkm", "Dense GOP/s", "Dense GB/s", "Inertia / scikit-learn's"]
    return "\n\n".join([time_table(results), blas_note(results), markdown(header, rows)])
