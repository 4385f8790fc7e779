"""python -m benchmarks.gpu: checks the GPU back end on a real device, and times it.

Peers that are not installed (flash-kmeans, flashlib, faiss's e-means) are reported as such.
"""

import math
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from itertools import starmap
from typing import Any

import numpy as np
import torch
import triton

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
    ((10**6, 768), 1024),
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

    first = start[None].to(X.dtype, copy=True)
    return batch_kmeans_Euclid(X[None], len(start), max_iters=STEPS, tol=0, init_centroids=first)


def _flashlib(X: Any, start: Any) -> Any:
    from flashlib import flash_kmeans

    first = start.to(X.dtype, copy=True)  # it is overwritten
    return flash_kmeans(X, n_clusters=len(start), max_iters=STEPS, tol=0, init_centroids=first)


def _our_default(X: Any, k: int) -> Any:
    return fastkm.fit(X, k).centers


def _emeans(X: Any, k: int) -> Any:
    from faiss.contrib.e_means import Emeans

    means = Emeans(X.shape[1], k)
    centers = means.train(X)[0]
    means.assign(X)
    return centers


def _seconds(call: partial[Any], runs: int) -> tuple[float, Any]:
    """The best time and the result, or an infinite time and the reason."""
    times = []
    for _ in range(1 + runs):  # the first compiles
        torch.cuda.synchronize()
        start = time.perf_counter()
        try:
            result = call()
        except ModuleNotFoundError:
            return math.inf, "not installed"
        except (AssertionError, ValueError, triton.TritonError) as error:
            if call.func in (_ours, _our_default):
                raise
            return math.inf, type(error).__name__  # a shape that the peer refuses
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return min(times[1:]), result


def _cell(seconds: float, result: Any) -> str:
    return duration(seconds) if seconds < math.inf else str(result)


def _check(X: Any, start: Any) -> None:
    first, second, on_cpu = _ours(X, start), _ours(X, start), _ours(X.cpu(), start)
    for result in (first, second):
        np.testing.assert_array_equal(torch.as_tensor(result.labels).cpu(), on_cpu.labels)
        np.testing.assert_array_equal(result.centers, on_cpu.centers)
        np.testing.assert_equal(result.n_iter, STEPS)
    np.testing.assert_equal(first.inertia, second.inertia)


def _race_steps(X: Any, start: Any) -> list[str]:
    _check(X, start)
    contenders = (_ours, _flash_kmeans, _flashlib)
    timed = [_seconds(partial(run, X, start), 5) for run in contenders]
    ours, *peers = (seconds for seconds, _ in timed)
    leads = "; ".join(f"**{peer / ours:.1f}x**" for peer in peers if peer < math.inf)
    return [*starmap(_cell, timed), leads]


def _race_defaults(X: Any, k: int) -> Iterator[str]:
    for run in (_our_default, _emeans):
        seconds, centers = _seconds(partial(run, X, k), 1)
        score = f"; {float(fastkm.assign(X, centers)[1].sum()):.5g}" if seconds < math.inf else ""
        yield _cell(seconds, centers) + score


def main() -> None:
    if not torch.cuda.is_available():
        raise SystemExit("this needs a CUDA device")
    subprocess.run([sys.executable, "-m", "pytest", "-q", "tests/test_gpu.py"], check=True)
    steps, defaults = [], []
    for shape, k in WORKLOADS:
        X = _rows(shape)
        name = f"{len(X):,} × {X.shape[1]}, k = {k}" if shape else f"mnist, k = {k}"
        start = X[torch.from_numpy(np.random.default_rng(0).choice(len(X), k, replace=False))]
        for kind in ("float32", "float16"):
            steps.append([name, kind, *_race_steps(X.to(getattr(torch, kind)), start)])
            print(*steps[-1], file=sys.stderr)
        defaults.append([name, *_race_defaults(X, k)])
        print(*defaults[-1], file=sys.stderr)
    print(markdown(["", "Type", "fastkm", "flash-kmeans", "flashlib", "Lead over each"], steps))
    print(f"\n{markdown(['', 'fastkm', 'e-means'], defaults)}\n")
    print(f"Labels and centres equal the CPU engine's, twice, on {torch.cuda.get_device_name()}.")


if __name__ == "__main__":
    main()
