"""Rows on a GPU, checked and rounded once."""

from __future__ import annotations

import math
from typing import Any

import torch
import triton

from ... import _engine
from ..._base.elements import to_numpy
from ..._base.inputs import bad_value_error
from ..._base.types import MAX_VALUE, Range
from . import kernels
from .launch import Launch, block, power_of_two, round_up

FRACTION_BITS = {getattr(torch, name): bits for name, bits in _engine.FRACTION_BITS.items()}
TILE_ROWS = 128
BLOCK_VALUES = 1024  # in float64, for a program of four warps
_FRAME_ROWS = 256
_SLAB_VALUES = 1 << 24  # in PyTorch's temporaries


def _direction_factors(data: Any) -> tuple[Any, Any]:
    """What the CPU engine divides and multiplies each row by, summed in its order."""
    tops, inverses = [], []
    for slab in data.split(1 + _SLAB_VALUES // data.shape[1]):
        rows = slab.double()
        tops.append(rows.abs().amax(dim=1))
        rows = torch.nn.functional.pad(rows / tops[-1][:, None], (0, -rows.shape[1] % 16))
        parts: Any = sum(part * part for part in rows.split(16, dim=1))
        for half in (8, 4, 2, 1):
            parts = parts[:, :half] + parts[:, half:]
        inverses.append(parts[:, 0].sqrt().reciprocal())
    is_blank = (top := torch.cat(tops)) == 0
    return top.masked_fill(is_blank, 1), torch.cat(inverses).masked_fill(is_blank, 0)


def _choose_frame(sample: Any) -> Any:
    """The origin, and then a scale that puts a typical row well inside float16's range."""
    origin = sample.sort(dim=0).values[len(sample) // 2]  # `median` has no deterministic CUDA form
    spreads = (sample - origin).abs().amax(dim=1)
    typical = torch.where(spreads > 0, spreads, math.nan).nanmedian().nan_to_num(1.0)
    exponent = (5 - typical.log2().floor()).clamp(-500, 500)
    return torch.cat([origin, exponent.exp2()[None]])


class DeviceMatrix:
    def __init__(self, data: Any, cosine: bool) -> None:
        self.data, self.cosine, (self.n, self.d) = data, cosine, data.shape
        self.columns = power_of_two(self.d, 16, 128) if self.d <= 128 else 64
        self.width = round_up(self.d, self.columns)
        factors = _direction_factors(data) if cosine else (data, data)
        self.matrix = data, *data.stride(), *factors
        self.blanks = (factors[1] == 0).nonzero()[:, 0] if cosine else self.empty(0, torch.int64)
        sampled = slice(None, None, 1 + self.n // _FRAME_ROWS)
        sample = data[sampled].double()
        if cosine:
            sample = sample / factors[0][sampled, None] * factors[1][sampled, None]
        self.frame = _choose_frame(sample)
        self._encode()

    def empty(self, shape: Any, dtype: Any) -> Any:
        return torch.empty(shape, dtype=dtype, device=self.data.device)

    def pinned(self, shape: Any) -> Any:
        """Float64 on the host, which the device can copy to and from without waiting."""
        return torch.empty(shape, dtype=torch.float64, device="cpu", pin_memory=self.data.is_cuda)

    def upload(self, array: Any) -> Any:
        return torch.tensor(array, device=self.data.device)

    def value_range(self) -> Range:
        dtype = torch.float64 if self.cosine else self.data.dtype
        if not FRACTION_BITS[dtype] or self._smallest == math.inf:
            return self._largest, 1.0
        exponent = math.frexp(self._smallest)[1] - 1 - FRACTION_BITS[dtype]
        return self._largest, math.ldexp(1, max(exponent, -1074))

    def _encode(self) -> None:
        slots, shape = round_up(self.n, TILE_ROWS), block(self.width, 128, BLOCK_VALUES)
        programs = slots // shape["ROWS"]
        self.coded = (
            self.empty((slots, self.width), torch.float16),
            self.empty(slots, torch.float32),
        )
        extremes = self.empty((2, programs), torch.float64)
        arguments = self.matrix, self.n, self.frame, self.coded, extremes
        sizes = {"D": self.d, "WIDTH": self.width, "COSINE": self.cosine, **shape}
        Launch(kernels.encode_rows, programs, *arguments, **sizes)()
        largest, minus_smallest = extremes.amax(dim=1).tolist()
        self._largest, self._smallest = largest, -minus_smallest
        if not largest <= MAX_VALUE:
            first = shape["ROWS"] * int((extremes[0] > MAX_VALUE).nonzero()[0])
            rows = to_numpy(self.data[first : first + shape["ROWS"]])
            raise bad_value_error(rows, "X", self.cosine, first)

    def distances(self, centers: Any, labels: Any) -> Any:
        out, shape = self.empty(self.n, torch.float64), block(self.d, 128, BLOCK_VALUES)
        arguments = self.matrix, self.n, centers, labels, out
        programs = triton.cdiv(self.n, shape["ROWS"])
        Launch(kernels.measure, programs, *arguments, D=self.d, COSINE=self.cosine, **shape)()
        return out
