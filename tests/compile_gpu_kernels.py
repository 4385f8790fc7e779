"""Compiles each launch of a step for sm_90 in place of running it, which needs no GPU."""

import numpy as np
import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from fastkm._shards.gpu import matrix, rows

POINTERS = {
    torch.float64: "*fp64",
    torch.float32: "*fp32",
    torch.float16: "*fp16",
    torch.bfloat16: "*bf16",
    torch.uint8: "*u8",
    torch.int32: "*i32",
    torch.int64: "*i64",
}


def type_of(value):
    if isinstance(value, tuple):
        return tuple(map(type_of, value))
    if torch.is_tensor(value):
        return POINTERS[value.dtype]
    return "fp32" if isinstance(value, float) else "i32"


def compile_launch(kernel, programs, *arguments, **constants):
    given = dict(zip(kernel.arg_names, arguments, strict=False))
    constants |= {name: None for name, value in given.items() if value is None}
    types = {n: "constexpr" if n in constants else type_of(given[n]) for n in kernel.arg_names}
    source, options = ASTSource(kernel, types, constants), {"enable_fp_fusion": False}
    ptx = triton.compile(source, GPUTarget("cuda", 90, 32), options).asm["ptx"]
    assert "fma.rn.f64" not in ptx
    assert ("mma" in ptx) == (kernel.__name__ in ("screen", "decide"))
    print(kernel.__name__)


matrix.launch = rows.launch = compile_launch
matrix.DeviceMatrix.empty = lambda self, shape, dtype: torch.ones(shape, dtype=dtype)
for dtype, d, k, weights, unit in [
    (torch.float32, 784, 256, None, False),
    (torch.bfloat16, 3, 10, np.full(300, 0.3), True),
]:
    there = rows.GpuRows(torch.ones(300, d, dtype=dtype), weights, unit, 1, None, False)
    there.start(np.ones((k, d))).inertia()
