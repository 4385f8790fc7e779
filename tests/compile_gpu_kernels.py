"""Compiles each launch as the JIT would, in place of running it, which needs no GPU."""

import sys
from types import SimpleNamespace

import numpy as np
import torch
import triton
from triton.backends.compiler import GPUTarget

from fastkm._shards.gpu import launch, matrix, rows

triton.runtime.driver.set_active(
    SimpleNamespace(
        get_current_target=lambda: GPUTarget("cuda", int(sys.argv[1]), 32),
        get_current_device=lambda: 0,
        get_current_stream=lambda device: 0,
    )
)


def compile_launch(self):
    compiled = self._kernel.warmup(*self._arguments, grid=self._grid, **self._options)
    assert "fma.rn.f64" not in compiled.asm["ptx"]
    assert ("mma" in compiled.asm["ptx"]) == (compiled.name == "screen")
    assert compiled.metadata.shared <= 99 << 10, (self._options, compiled.metadata.shared)
    print(compiled.name)


launch.Launch.__call__ = compile_launch
matrix.DeviceMatrix.empty = lambda self, shape, dtype: torch.ones(shape, dtype=dtype)
for dtype, d, k, weights, cosine in [
    (torch.float32, 784, 300, None, False),
    (torch.float64, 128, 300, None, False),
    (torch.uint8, 200, 100, None, False),
    (torch.float16, 1, 1, None, False),
    (torch.bfloat16, 3, 10, np.full(300, 0.3), True),
]:
    there = rows.GpuRows(torch.ones(300, d, dtype=dtype), weights, cosine, 1, None, False)
    there.start(np.ones((k, d))).inertia()
rows._nearest(there.there, np.ones((k, d)))
