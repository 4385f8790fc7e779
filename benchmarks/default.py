"""Each library's default call, with final exact labels: mean time and inertia over five seeds."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

import fastkm

from . import datasets
from .datasets import Array
from .harness import OURS, Case, Results
from .lloyd import inertia, tuned_faiss
from .report import blas_note, mean_score, time_table

WORKLOADS = [("mnist", 10), ("mnist", 256), ("tokens", 1024), ("pca50", 100), ("geo", 100)]
SEEDS = 5
COSINE = "tokens, k = 1024, cosine"


def run_fastkm(k: int, X: Array, seed: int, **options: Any) -> Any:
    return fastkm.fit(X, k, seed=seed, **options).centers


def run_estimator(module: str, k: int, X: Array, seed: int) -> Any:
    return import_module(module).KMeans(k, random_state=seed).fit(X).cluster_centers_


def run_emeans(k: int, X: Array, seed: int) -> Any:
    from faiss.contrib.e_means import NumpyEmeans

    tuned_faiss(k)
    means = NumpyEmeans(X.shape[1], k, seed=seed)
    centers = means.train(X)[0]
    means.assign(X)
    return centers


def run_faiss(k: int, X: Array, seed: int, spherical: bool = False) -> Any:
    faiss = tuned_faiss(k)
    rows = X.astype(np.float32, copy=spherical)
    if spherical:
        faiss.normalize_L2(rows)
    means = faiss.Kmeans(X.shape[1], k, seed=seed, spherical=spherical)
    means.train(rows)
    means.assign(rows)
    return means.centroids


def run_superkmeans(k: int, X: Array, seed: int) -> Any:
    from superkmeans import SuperKMeans

    rows, means = X.astype(np.float32, copy=False), SuperKMeans(k, X.shape[1], seed=seed)
    centers = means.train(rows)
    means.assign(rows, centers)
    return centers


CONTENDERS: dict[str, Callable[[int, Array, int], Any]] = {
    OURS: run_fastkm,
    "e-means": run_emeans,
    "scikit-learn": partial(run_estimator, "sklearn.cluster"),
    "intelex": partial(run_estimator, "sklearnex.cluster"),
    "faiss": run_faiss,
    "SuperKMeans": run_superkmeans,
}


def _cosine_objective(X: Array, centers: Array) -> float:
    return float(fastkm.assign(X, centers, metric="cosine")[1].sum())


def cases() -> Iterator[Case]:
    case = partial(Case, runs=SEEDS, seeded=True, shrink=datasets.twentieth)
    for name, k in WORKLOADS:
        contenders = {label: partial(run, k) for label, run in CONTENDERS.items()}
        if k > 100:  # there it is far behind e-means, and would add minutes
            del contenders["intelex"]
        yield case(f"{name}, k = {k}", partial(datasets.load, name), contenders, inertia)
    spherical = {
        OURS: partial(run_fastkm, 1024, metric="cosine"),
        "faiss": partial(run_faiss, 1024, spherical=True),
    }
    yield case(COSINE, partial(datasets.load, "tokens"), spherical, _cosine_objective)


def _picture(results: Results, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 6), layout="constrained")
    panels = figure.subplots(2, 3)
    for axes, (case, timings) in zip(panels.flat, results.items(), strict=False):
        best = min(map(mean_score, timings.values()))
        for name, timing in timings.items():
            index = list(CONTENDERS).index(name)
            style = {"marker": "*osD^v"[index], "s": 60 if index else 220, "color": f"C{index}"}
            axes.scatter(timing.seconds, 100 * (mean_score(timing) / best - 1), label=name, **style)
        axes.set(title=case, xscale="log")
        axes.margins(0.12)
        axes.minorticks_off()
        axes.grid(alpha=0.3)
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=6)
    figure.supxlabel("seconds")
    figure.supylabel("inertia above the best, %")
    figure.savefig(path, dpi=90)


def report(results: Results, pictures: Path) -> str:
    _picture(results, pictures / "default.png")
    table = time_table(results, ",.0f", leads_over=("e-means", "scikit-learn"))
    return f"![Inertia against time](default.png)\n\n{table}\n\n{blas_note(results)}"
