"""A 4 GB file under a 1 GB cap, and 5,000,000 rows on two Dask workers."""

import resource
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

import fastkm

from . import datasets
from .datasets import Array
from .harness import OURS, Case, Results
from .lloyd import inertia
from .report import duration, markdown, mean_score

FILE_SHAPE, FILE_K = (8_000_000, 256), 64
DASK_SHAPE, DASK_K = (5_000_000, 64), 256
BLOCK_ROWS = 250_000
BATCH_ROWS = 8192
CAP_BYTES = 10**9
IN_MEMORY = f"{OURS}, in memory"


def _blobs(name: str, shape: tuple[int, int], dtype: type) -> Path:
    """2,000 Gaussian blobs of σ = 1, with centres of σ = 0.5."""
    path = datasets.cache_folder() / f"{name}.npy"
    if not path.exists():
        rng, draft = np.random.default_rng(0), path.with_suffix(".partial")
        centers = rng.normal(0, 0.5, (2000, shape[1])).astype(np.float32)
        rows = np.lib.format.open_memmap(draft, "w+", dtype, shape)
        for start in range(0, shape[0], BLOCK_ROWS):
            noise = rng.standard_normal((BLOCK_ROWS, shape[1]), np.float32)
            rows[start : start + BLOCK_ROWS] = centers[rng.integers(2000, size=BLOCK_ROWS)] + noise
        rows.flush()
        draft.replace(path)
    return path


def _mapped() -> Any:
    X = np.load(_blobs("large-file", FILE_SHAPE, np.float16), mmap_mode="r")
    X[:, 0].max()  # brings the file into the page cache
    return X


@contextmanager
def _capped() -> Iterator[None]:
    before = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (CAP_BYTES, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)


@_capped()
def _capped_fit(X: Array, seed: int) -> Any:
    return fastkm.fit(X, FILE_K)


@_capped()
def _capped_step(X: Array, seed: int) -> Any:
    return fastkm.fit(X, FILE_K, max_iter=1).centers


@_capped()
def _mini_batch(X: Array, seed: int) -> Any:
    """One pass of partial_fit, then labels. Its `fit` copies X, and takes O(n) for each batch."""
    from sklearn.cluster import MiniBatchKMeans

    model, starts = MiniBatchKMeans(FILE_K, random_state=0), range(0, len(X), BATCH_ROWS)
    model.set_params(compute_labels=False)
    for start in starts:
        model.partial_fit(X[start : start + BATCH_ROWS].astype(np.float32))
    for start in starts:
        model.predict(X[start : start + BATCH_ROWS].astype(np.float32))
    return model.cluster_centers_


def _file_score(X: Array, result: Any) -> float:
    if not isinstance(result, fastkm.Clustering):
        return inertia(X, result)
    if not np.array_equal(result.labels, fastkm.fit(X, FILE_K, memory_limit=2**40).labels):
        raise RuntimeError("the labels depend on the memory limit")
    return result.inertia


def _mapped_blocks() -> Any:
    return np.load(_blobs("large-dask", DASK_SHAPE, np.float32), mmap_mode="r")


@cache
def _in_memory() -> Array:
    return np.array(_mapped_blocks())


def _read_block(path: Path, start: int) -> Array:
    return np.array(np.load(path, mmap_mode="r")[start : start + BLOCK_ROWS])


@cache
def _on_workers() -> Any:
    """Starts the cluster and loads the blocks."""
    import dask
    import dask.array as da
    from distributed import Client, wait

    client = Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    path, shape = _blobs("large-dask", DASK_SHAPE, np.float32), (BLOCK_ROWS, DASK_SHAPE[1])
    reads = (dask.delayed(_read_block)(path, s) for s in range(0, DASK_SHAPE[0], BLOCK_ROWS))
    array = client.persist(da.concatenate([da.from_delayed(r, shape, np.float32) for r in reads]))
    wait(array)
    return array


def _dask_ml(array: Any, seed: int) -> Any:
    from dask_ml.cluster import KMeans

    # Its defaults take far longer: over ten minutes for the start, then up to 300 steps.
    start = datasets.random_start(_mapped_blocks(), DASK_K)
    return KMeans(DASK_K, init=start, max_iter=30).fit(array).cluster_centers_


def _plain_lloyd(X: Array, seed: int) -> Any:
    """Where dask-ml's 300 steps would end."""
    return fastkm.fit(X, DASK_K, init=datasets.random_start(X, DASK_K), tol=0).centers


def _dask_score(data: Any, centers: Array) -> float:
    return inertia(_in_memory(), centers)


def cases() -> Iterator[Case]:
    case = partial(Case, runs=2, shrink=lambda X: X[: BLOCK_ROWS // 5])
    contenders = {
        OURS: _capped_fit,
        f"{OURS}, max_iter=1": _capped_step,
        "MiniBatchKMeans": _mini_batch,
    }
    yield case("8,000,000 × 256 float16 file, k = 64", _mapped, contenders, _file_score)
    name = "5,000,000 × 64, k = 256"
    on_dask = {
        OURS: lambda array, _: fastkm.fit(array, DASK_K).centers,
        "dask-ml, 30 steps": _dask_ml,
    }
    yield case(f"{name}, on Dask", _on_workers, on_dask, _dask_score)
    in_memory = {
        IN_MEMORY: lambda X, _: fastkm.fit(X, DASK_K).centers,
        f"{OURS}, 300 steps from random rows": _plain_lloyd,
    }
    yield case(name, _in_memory, in_memory, _dask_score)


def report(results: Results, pictures: Path) -> str:
    rows = (
        [case, name, duration(timing.seconds), f"{mean_score(timing):.5g}"]
        for case, timings in results.items()
        for name, timing in timings.items()
    )
    return markdown(["", "Contender", "Time", "Inertia"], rows)
