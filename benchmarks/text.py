"""Sparse rows: TF-IDF of a dictionary, and one-hot columns."""

from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import partial
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np

import fastkm

from . import datasets, default, lloyd
from .datasets import Array
from .harness import OURS, Case, Results
from .report import duration, markdown, time_table

STEPS = {20: 20, 1000: 3}
COSINE, TENTH = f"{OURS}, cosine", f"{OURS}, a tenth"


def _steps(k: int, stride: int = 1) -> lloyd.Problem:
    X = datasets.gcide()[::stride]
    rows = np.random.default_rng(0).choice(np.flatnonzero(X.getnnz(axis=1)), k, replace=False)
    return lloyd.Problem(X, X, X[rows].toarray(), STEPS[k])


def _few(p: lloyd.Problem) -> lloyd.Problem:
    return p._replace(X=p.X[:2000], start=p.start[:2], steps=1)


def _cosine_steps(p: lloyd.Problem, seed: int) -> Any:
    options: dict[str, Any] = {"init": p.start, "max_iter": p.steps, "tol": 0, "metric": "cosine"}
    return fastkm.fit(p.X, len(p.start), **options).centers


def _sparsekmeans(p: lloyd.Problem, seed: int) -> Any:
    import graphblas
    from scipy.sparse import csr_array
    from sparsekmeans import LloydKmeans

    means = LloydKmeans(n_clusters=len(p.start), n_threads=2, max_iter=p.steps, tol=0)
    means._initialize_centroids = lambda X: graphblas.io.from_scipy_sparse(csr_array(p.start))
    with redirect_stdout(StringIO()):
        means.fit(p.X)
    return means.centroids


def _inertia(p: lloyd.Problem, centers: Any) -> float:
    return lloyd.inertia(p.X, centers.to_dense(0) if hasattr(centers, "to_dense") else centers)


def _minibatch(k: int, X: Any, seed: int) -> Any:
    from sklearn.cluster import MiniBatchKMeans

    return MiniBatchKMeans(min(k, X.shape[0] // 100), random_state=seed).fit(X).cluster_centers_


def _one_hot() -> Any:
    """A million rows of eight categories, of 3 to 5,000 values each."""
    from sklearn.preprocessing import OneHotEncoder

    rng = np.random.default_rng(0)
    sizes = (3, 5, 12, 30, 50, 200, 1000, 5000)
    return OneHotEncoder().fit_transform(np.column_stack([rng.zipf(1.4, 10**6) % n for n in sizes]))


def _labelled() -> tuple[Any, Array]:
    X = datasets.gcide()[::6][:20_000]
    return X, fastkm.fit(X, 20).labels


def _silhouette(module: str, metric: str, data: tuple[Any, Array], seed: int) -> float:
    if module == OURS:
        return fastkm.metrics.silhouette(*data, metric=metric)  # type: ignore[arg-type]
    from sklearn.metrics import silhouette_score

    return float(silhouette_score(*data, metric=metric))


def cases() -> Iterator[Case]:
    steps = {name: lloyd.CONTENDERS[name] for name in (OURS, "scikit-learn", "intelex")}
    for k, count in STEPS.items():
        contenders = steps | {"sparsekmeans": _sparsekmeans, COSINE: _cosine_steps}
        if k > 100:  # it takes minutes there
            del contenders["scikit-learn"]
        yield Case(
            f"k = {k}, {count} steps", partial(_steps, k), contenders, _inertia, 2, shrink=_few
        )
        yield Case(f"k = {k}, a tenth", partial(_steps, k, 10), {TENTH: steps[OURS]}, shrink=_few)
    fit = partial(Case, score=lloyd.inertia, seeded=True, shrink=lambda X: X[:3000])
    for name, load, k, runs in [
        ("gcide", datasets.gcide, 20, 5),
        ("gcide", datasets.gcide, 1000, 2),
        ("3,000 of its rows", lambda: datasets.gcide()[::42], 8, 5),
        ("one-hot, 1,000,000 × 6,300", _one_hot, 12, 5),
        ("30,000 of its rows", lambda: _one_hot()[:30_000], 12, 5),
    ]:
        defaults = {who: partial(default.CONTENDERS[who], k) for who in (OURS, "scikit-learn")}
        if k > 100:
            del defaults["scikit-learn"]
        defaults["MiniBatchKMeans"] = partial(_minibatch, k)
        yield fit(f"default fit, {name}, k = {k}", load, defaults, runs=runs)
    for metric in ("euclidean", "cosine"):
        scorers = {who: partial(_silhouette, who, metric) for who in (OURS, "scikit-learn")}
        name = f"`silhouette`, 20,000 rows, {metric}"
        yield Case(
            name, _labelled, scorers, runs=2, shrink=lambda both: (both[0][:999], both[1][:999])
        )


def report(results: Results, pictures: Path) -> str:
    X, rows, steps = datasets.gcide(), [], {}
    size = X.data.nbytes + X.indices.nbytes + X.indptr.nbytes
    for k, count in STEPS.items():
        if timings := results.get(name := f"k = {k}, {count} steps"):
            steps[name] = {who: timing for who, timing in timings.items() if who != COSINE}
            ours, tenth = timings[OURS], results[f"k = {k}, a tenth"][TENTH]
            memory = f"{ours.extra_bytes / 1e6:.0f} MB", f"{8 * k * X.shape[1] / 1e6:.0f} MB"
            growth = f"{ours.seconds / tenth.seconds:.1f}x"
            rows.append([name, duration(timings[COSINE].seconds), growth, *memory])
    header = ["fastkm", "Under cosine", "All rows over a tenth", "Extra memory", "The centres"]
    fits = {name: timings for name, timings in results.items() if name.startswith("default")}
    scores = {name: timings for name, timings in results.items() if "silhouette" in name}
    return "\n\n".join(
        [
            f"gcide is {X.shape[0]:,} × {X.shape[1]:,}: {X.nnz:,} values, in {size / 1e6:.0f} MB.",
            time_table(steps, ",.0f"),
            markdown(header, rows),
            time_table(fits, ",.0f", leads_over=("scikit-learn", "MiniBatchKMeans")),
            time_table(scores),
        ]
    )
