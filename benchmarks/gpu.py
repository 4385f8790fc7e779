"""python -m benchmarks.gpu: checks the GPU back end on a real device, and times it.

Peers that are not installed (flash-kmeans, flashlib, faiss's e-means) are reported as such.
"""

import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

import fastkm

from . import datasets
from .report import duration, markdown

STEPS = 25
WORKLOADS = [
    (None, 10),
    (None, 256),
    ((4_000_000, 128), 64),
    ((10**6, 128), 4096),
    ((10**7, 3), 64),
]


def _rows(shape: tuple[int, int] | None) -> Any:
    if shape is None:
        return torch.from_numpy(datasets.load("mnist")).cuda()
    torch.manual_seed(0)
    centers = 0.5 * torch.randn(2000, shape[1], device="cuda")
    return centers[torch.randint(2000, shape[:1], device="cuda")] + torch.randn(
        shape, device="cuda"
    )


def _ours(X: Any, start: Any) -> fastkm.Clustering:
    return fastkm.fit(X, len(start), init=start, max_iter=STEPS, tol=0)


def _flash_kmeans(X: Any, start: Any) -> Any:
    from flash_kmeans import batch_kmeans_Euclid

    first = start[None].to(X.dtype)
    return batch_kmeans_Euclid(X[None], len(start), max_iters=STEPS, tol=0, init_centroids=first)


def _flashlib(X: Any, start: Any) -> Any:
    from flashlib import flash_kmeans

    return flash_kmeans(X, n_clusters=len(start), max_iters=STEPS, tol=0, init_centroids=start)


def _emeans(X: Any, start: Any) -> Any:
    from faiss.contrib.e_means import Emeans

    means = Emeans(X.shape[1], len(start))
    means.train(X)
    return means.assign(X)


def _timed(call: Callable[[], Any]) -> str:
    times = []
    for _ in range(4):  # the first compiles
        torch.cuda.synchronize()
        start = time.perf_counter()
        try:
            call()
        except ModuleNotFoundError:
            return "not installed"
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return duration(min(times))


def _check(X: Any, start: Any) -> None:
    first, second, on_cpu = _ours(X, start), _ours(X, start), _ours(X.cpu(), start)
    for result in (first, second):
        np.testing.assert_array_equal(torch.as_tensor(result.labels).cpu(), on_cpu.labels)
        np.testing.assert_array_equal(result.centers, on_cpu.centers)
    np.testing.assert_equal(first.inertia, second.inertia)


def main() -> None:
    if not torch.cuda.is_available():
        raise SystemExit("this needs a CUDA device")
    subprocess.run([sys.executable, "-m", "pytest", "-q", "tests/test_gpu.py"], check=True)
    table = []
    for shape, k in WORKLOADS:
        X = _rows(shape)
        start = X[torch.from_numpy(np.random.default_rng(0).choice(len(X), k, replace=False))]
        _check(X, start)
        calls = {
            "fastkm": partial(_ours, X, start),
            "flash-kmeans": partial(_flash_kmeans, X, start),
            "flash-kmeans, float16": partial(_flash_kmeans, X.half(), start),
            "flashlib": partial(_flashlib, X, start),
            "fastkm, defaults": partial(fastkm.fit, X, k),
            "e-means, defaults": partial(_emeans, X, start),
        }
        table.append([f"{len(X):,} × {X.shape[1]}, k = {k}", *map(_timed, calls.values())])
    print(f"Labels and centres equal the CPU engine's, twice, on {torch.cuda.get_device_name()}.")
    print(markdown(["", *calls], table))


if __name__ == "__main__":
    main()
