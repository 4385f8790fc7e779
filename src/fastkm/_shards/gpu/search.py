"""The launches that give rows on a GPU their exact labels."""

from __future__ import annotations

from typing import Any

import torch
import triton

from ..._base.types import Floats
from . import kernels
from .launch import Launch, block, power_of_two, round_up
from .matrix import BLOCK_VALUES, TILE_ROWS, DeviceMatrix

_SETTLING_PROGRAMS = 4096  # of one warp each; they fill the largest GPUs


def _tile(k: int, width: int) -> dict[str, int]:
    """The screen's shape. It must fit 99 KB of shared memory, which every GPU since Ampere has."""
    centers, stages = power_of_two(k, kernels.WORD, 128), 2 if width == 128 else 3
    return {"ROWS": TILE_ROWS, "CENTERS": centers, "num_warps": 8, "num_stages": stages}


def _settling_block(d: int) -> dict[str, int]:
    """For one warp: at most a row, and eight values, for each of its 32 threads."""
    columns = power_of_two(d, 1, 256)
    return {"ROWS": min(32, 256 // columns), "COLUMNS": columns}


class Search:
    """For k centres at a time. With `sums`, rows that change their label move in them."""

    def __init__(
        self, rows: DeviceMatrix, k: int, weights: Any = None, sums: tuple[Any, ...] | None = None
    ) -> None:
        n, d, width, tile = rows.n, rows.d, rows.width, _tile(k, rows.width)
        self.labels = rows.empty(n, torch.int32).fill_(-1)
        self._staged = rows.pinned((k, d))
        self.centers: Floats = self._staged.numpy()
        self._rows, self._centers = rows, rows.empty((k, d), torch.float64)

        encoding = block(width, BLOCK_VALUES, BLOCK_VALUES)
        slots = round_up(k, max(tile["CENTERS"], encoding["ROWS"]))
        book = rows.empty((slots, width), torch.float16), *rows.empty((2, slots), torch.float32)
        self._queued = rows.empty(1, torch.int64).zero_()
        fields = kernels.TILE_FIELDS + tile["CENTERS"] // kernels.WORD
        queue = self._queued, rows.empty(n, torch.int64), rows.empty((n, fields), torch.int32)
        settling = _settling_block(d)
        self._launches = (
            Launch(
                kernels.encode_centers,
                slots // encoding["ROWS"],
                *(self._centers, k, rows.frame, book),
                D=d,
                WIDTH=width,
                **encoding,
            ),
            Launch(
                kernels.screen,
                triton.cdiv(n, tile["ROWS"]),
                *(rows.coded, n, book, k, self.labels, queue),
                SUMS=sums is not None,
                ONE_TILE=k <= tile["CENTERS"],
                WIDTH=width,
                COLUMNS=rows.columns,
                **tile,
            ),
            Launch(
                kernels.settle,
                min(triton.cdiv(n, settling["ROWS"]), _SETTLING_PROGRAMS),
                *(rows.matrix, self._centers, k, self.labels, queue, weights, sums),
                D=d,
                COSINE=rows.cosine,
                CENTERS=tile["CENTERS"],
                num_warps=1,
                **settling,
            ),
        )

    def assign(self, centers: Floats) -> None:
        """It does not wait for the device, which must have finished the one before."""
        self.centers[:] = centers
        self._centers.copy_(self._staged, non_blocking=True)
        for launch in self._launches:
            launch()
        self._queued.zero_()

    def distances(self) -> Any:
        return self._rows.distances(self._centers, self.labels)
