"""`fit_many`: a fit for each of 10,000 groups, and the codebooks of a product quantizer."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import fastkm

from . import datasets
from .datasets import Array
from .harness import OURS, Case, Results
from .lloyd import inertia, tuned_faiss
from .report import blas_note, time_table

CODEWORDS = 256


def groups(name: str, count: int, rows: tuple[int, int], columns: int) -> list[Array]:
    X, rng = datasets.load(name)[:, :columns], np.random.default_rng(0)
    return [X[rng.integers(len(X), size=size)] for size in rng.integers(*rows, count)]


def pieces(X: Array, width: int) -> Array:
    return X.reshape(len(X), -1, width).swapaxes(0, 1)


def run_groups(k: int, problems: list[Array], seed: int) -> Any:
    return [result.centers for result in fastkm.fit_many(problems, k, seed=seed)]


def run_opencv(k: int, problems: list[Array], seed: int) -> Any:
    import cv2

    def fit_some(some: list[Array]) -> list[Array]:
        criteria = cv2.TERM_CRITERIA_EPS + cv2.TERM_CRITERIA_MAX_ITER, 100, 1e-4
        return [cv2.kmeans(X, k, None, criteria, 10, cv2.KMEANS_PP_CENTERS)[2] for X in some]

    with ThreadPoolExecutor(int(fastkm.info()["threads"])) as pool:
        parts = pool.map(fit_some, [problems[i : i + 100] for i in range(0, len(problems), 100)])
        return [centers for part in parts for centers in part]


def run_codebooks(width: int, X: Array, seed: int, **options: Any) -> Any:
    results = fastkm.fit_many(pieces(X, width), CODEWORDS, seed=seed, **options)
    np.stack([result.labels.astype(np.uint8) for result in results], axis=1)  # the codes
    return [result.centers for result in results]


def run_faiss(width: int, X: Array, seed: int) -> Any:
    faiss = tuned_faiss(CODEWORDS)
    quantizer = faiss.ProductQuantizer(X.shape[1], X.shape[1] // width, 8)
    quantizer.train(X)
    quantizer.compute_codes(X)
    return faiss.vector_to_array(quantizer.centroids).reshape(-1, CODEWORDS, width)


def _total_inertia(problems: Any, centers: Any) -> float:
    return sum(map(inertia, problems, centers))


def _error(width: int, X: Array, centers: Any) -> float:
    return _total_inertia(pieces(X, width), centers)


def cases() -> Iterator[Case]:
    for name, count, rows, columns, k in [
        ("pca50", 10_000, (100, 300), 4, 5),
        ("gpt2-50", 1000, (300, 2000), 10, 8),
    ]:
        yield Case(
            f"{count:,} groups of {name}, {rows[0]:,} to {rows[1]:,} × {columns}, k = {k}",
            partial(groups, name, count, rows, columns),
            {OURS: partial(run_groups, k), "OpenCV": partial(run_opencv, k)},
            _total_inertia,
            shrink=lambda problems: problems[:200],
        )
    for name, width, steps in [("tokens", 8, None), ("tokens", 8, 1), ("gpt2", 16, None)]:
        options: dict[str, Any] = {"max_iter": steps} if steps else {}
        yield Case(
            f"Codebooks of {name}, {width} columns each" + f", `max_iter={steps}`" * bool(steps),
            partial(datasets.load, name),
            {OURS: partial(run_codebooks, width, **options), "faiss": partial(run_faiss, width)},
            partial(_error, width),
            shrink=lambda X: X[:10_000],
        )


def report(results: Results, pictures: Path) -> str:
    return f"{time_table(results, '.6g')}\n\n{blas_note(results)}"
