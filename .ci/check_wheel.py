"""Checks an installed wheel: it has threads and its SIMD kernels, and they all agree with NumPy."""

import platform
import sys
import time
from importlib.metadata import files

import numpy as np

import fastkm
from fastkm import _engine

WIDEST = {"x86_64": "avx2", "AMD64": "avx2", "aarch64": "neon", "arm64": "neon"}

assert WIDEST[platform.machine()] in _engine.available_isas(), _engine.available_isas()
assert not [file for file in files("fastkm") or () if file.suffix in (".gz", ".c", ".pyx")]

X = np.random.default_rng(0).random((20_000, 100), np.float32)
everyone, caller = time.process_time(), time.thread_time()
expected = fastkm.fit(X, 500, n_threads=4)
others = (time.process_time() - everyone) - (time.thread_time() - caller)
assert others > 0.1 * (time.thread_time() - caller), "no other thread did any work"

nearest = ((X[:500, None] - expected.centers) ** 2).sum(axis=2).argmin(axis=1)
assert (expected.labels[:500] == nearest).all()
print(fastkm.info(), sys.version.split()[0], "NumPy", np.__version__)
for isa in _engine.available_isas():
    _engine.select_isa(isa)
    result = fastkm.fit(X, 500, init=expected.centers, max_iter=0)
    assert (result.labels == expected.labels).all(), isa

assert len(fastkm.quantize(X.reshape(-1, 100, 4)[..., :3], 8).palette) == 8
assert 0 < fastkm.sweep(X[:500, :2], [3]).silhouette.mean[0] < 1
