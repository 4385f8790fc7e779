"""Rows on a GPU, prepared once, and the launches that find their nearest centres."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import torch
import triton

from ... import _engine
from ..._base.elements import to_numpy
from ..._base.inputs import bad_value_error
from ..._base.types import MAX_VALUE, Floats, Range
from . import kernels

FRACTION_BITS = {getattr(torch, name): bits for name, bits in _engine.FRACTION_BITS.items()}
_ROWS, _CLOSE_ROWS, _DECIDING_PROGRAMS = 64, 16, 1024
_BLOCK_VALUES = 1 << 24


def launch(kernel: Any, programs: int, *arguments: Any, **constants: Any) -> None:
    kernel[(programs,)](*arguments, **constants, enable_fp_fusion=False)


def _direction_factors(data: Any) -> tuple[Any, Any]:
    """What the CPU engine divides and multiplies each row by, summed in its order."""
    tops, inverses = [], []
    for block in data.split(1 + _BLOCK_VALUES // data.shape[1]):
        rows = block.double()
        tops.append(rows.abs().amax(dim=1))
        rows = torch.nn.functional.pad(rows / tops[-1][:, None], (0, -rows.shape[1] % 16))
        parts: Any = sum(part * part for part in rows.split(16, dim=1))
        for half in (8, 4, 2, 1):
            parts = parts[:, :half] + parts[:, half:]
        inverses.append(parts[:, 0].sqrt().reciprocal())
    return torch.cat(tops), torch.cat(inverses)


def _choose_frame(sample: Floats) -> tuple[Floats, float]:
    """The origin and scale as one array, and the absolute margin for underflow."""
    sample = np.nan_to_num(sample, posinf=0, neginf=0).clip(-MAX_VALUE, MAX_VALUE)
    origin = np.median(sample, axis=0)
    spreads = np.abs(sample - origin).max(axis=1)
    typical = np.median(spreads) or spreads.max() or 1.0
    scale = 2.0 ** np.clip(6 - math.frexp(typical)[1], -500, 500)  # well inside float16's range
    return np.append(origin, scale), 2.0**-60 + len(origin) * (2.0**-537 * scale) ** 2


class DeviceMatrix:
    def __init__(self, data: Any, cosine: bool) -> None:
        self.data, self.cosine, (self.n, self.d) = data, cosine, data.shape
        self.columns = min(64, max(16, triton.next_power_of_2(self.d)))
        self.width = triton.cdiv(self.d, self.columns) * self.columns
        factors = _direction_factors(data) if cosine else (data, data)
        self.matrix = data, *data.stride(), *factors
        sample = _engine.read_rows(to_numpy(data[:: 1 + self.n // 256]), cosine)
        frame, self._floor = _choose_frame(sample)
        self._frame = self.upload(frame)
        self._coded, extremes = self._encode(self.matrix, self.n, cosine)
        self._largest, self._smallest = extremes[:, 0].max().item(), extremes[:, 1].min().item()
        if not self._largest <= MAX_VALUE:
            first = _ROWS * int((extremes[:, 0] > MAX_VALUE).nonzero()[0])
            raise bad_value_error(to_numpy(data[first : first + _ROWS]), "X", cosine, first)
        self._thresholds, self._queue = (
            self.empty(self.n, torch.float32),
            self.empty(self.n, torch.int64),
        )

    def empty(self, shape: Any, dtype: Any) -> Any:
        return torch.empty(shape, dtype=dtype, device=self.data.device)

    def upload(self, array: Any) -> Any:
        return torch.tensor(array, device=self.data.device)

    def value_range(self) -> Range:
        dtype = torch.float64 if self.cosine else self.data.dtype
        if not FRACTION_BITS[dtype] or self._smallest == math.inf:
            return self._largest, 1.0
        exponent = math.frexp(self._smallest)[1] - 1 - FRACTION_BITS[dtype]
        return self._largest, math.ldexp(1, max(exponent, -1074))

    def _encode(self, matrix: tuple[Any, ...], n: int, cosine: bool) -> tuple[tuple[Any, Any], Any]:
        programs = triton.cdiv(n, _ROWS)
        coded = self.empty((n, self.width), torch.float16), self.empty((n, 2), torch.float32)
        extremes = self.empty((programs, 2), torch.float64)
        sizes = {"D": self.d, "WIDTH": self.width, "COSINE": cosine, "ROWS": _ROWS, "COLUMNS": 16}
        launch(kernels.encode, programs, matrix, n, self._frame, *coded, extremes, **sizes)
        return coded, extremes

    def nearest(self, centers: Any) -> Any:
        """Exact labels. Nothing here waits for the device."""
        k, labels = len(centers), self.empty(self.n, torch.int32)
        book, _ = self._encode((centers, self.d, 1, centers, centers), k, False)
        close = (
            self._floor,
            labels,
            self._thresholds,
            self._queue,
            self.empty(1, torch.int64).zero_(),
        )
        tile = min(64, max(16, triton.next_power_of_2(k)))
        sizes = {"WIDTH": self.width, "CENTERS": tile, "COLUMNS": self.columns}
        programs = triton.cdiv(self.n, _ROWS)
        launch(kernels.screen, programs, self._coded, self.n, book, k, *close, ROWS=_ROWS, **sizes)
        sizes |= {"D": self.d, "COSINE": self.cosine, "ROWS": _CLOSE_ROWS}
        programs = min(triton.cdiv(self.n, _CLOSE_ROWS), _DECIDING_PROGRAMS)
        launch(
            kernels.decide, programs, self.matrix, self._coded, book, centers, k, *close, **sizes
        )
        return labels

    def distances(self, centers: Any, labels: Any) -> Any:
        out = self.empty(self.n, torch.float64)
        sizes = {"D": self.d, "COSINE": self.cosine, "ROWS": _ROWS, "COLUMNS": 16}
        programs = triton.cdiv(self.n, _ROWS)
        launch(kernels.measure, programs, self.matrix, self.n, centers, labels, out, **sizes)
        return out
