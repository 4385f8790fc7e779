"""The shard for one CUDA device. Rows, labels and sums stay there; a step returns only the sums."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
import triton

from .. import _core
from .._inputs import as_matrix, as_weights, check_ranges, to_numpy
from .._machine import memory_budget, thread_count
from .._scaling import Scaling
from .._shard import ArrayShard
from .._types import Floats, Indices, Labels, Matrix
from . import _gpu_kernels as kernels
from . import is_on_gpu
from ._gpu_rows import READ_IN_PLACE, DeviceRows, launch

_MOVE_ROWS = 32
_COPIES_BYTES = 1 << 20  # small totals are copied, so that fewer atomics meet at one address


@contextmanager
def _on(device: Any) -> Iterator[None]:
    try:
        with torch.cuda.device(device) if device.type == "cuda" else nullcontext():
            yield
    except torch.OutOfMemoryError as error:
        raise MemoryError(
            f"{device} has too little free memory for these rows; use the CPU"
        ) from error


class GpuShard(ArrayShard):
    _labels: Any

    def __init__(
        self,
        data: Any,
        weights: Any,
        unit: bool,
        threads: int,
        memory_limit: int | None,
        from_host: bool,
    ) -> None:
        self._device, self._from_host = data.device, from_host
        if is_on_gpu(weights) and not torch.is_tensor(weights):
            weights = torch.from_dlpack(weights)
        masses = as_weights(weights, len(data))
        super().__init__(
            data.shape, masses, unit, threads, memory_budget(memory_limit, *data.shape)
        )
        with _on(self._device):
            self._rows = DeviceRows(data, unit)
            ranges = self._rows.value_range(), _core.weight_range(masses)
            check_ranges(*ranges)
            self.grid = _core.Grid(self.n, self.d, *ranges)
            self._limbs = self.grid.rounders()
            self._rounders = self._rows.upload(np.concatenate(self._limbs))
            self._weights = None if masses is None else self._rows.upload(masses)

    def begin(self, k: int, renumber: Labels | None = None) -> None:
        with _on(self._device):
            self._summed = self._rows.empty(self.n, torch.int32).fill_(-1)
            self._kept = None if renumber is None else self._rows.upload(renumber)[self._labels]
            copies = min(64, 1 + _COPIES_BYTES // (8 * k * self.grid.width))
            self._copies = self._rows.empty((copies, k, self.grid.width), torch.float64).zero_()

    def step(self, centers: Floats) -> int:
        rows, copies = self._rows, self._copies
        with _on(self._device):
            self._centers, self._device_centers = centers, rows.upload(centers)
            self._labels, self._distances = rows.nearest(self._device_centers), None
            changed = rows.empty(1, torch.int64).zero_()
            launch(
                kernels.move,
                triton.cdiv(self.n, _MOVE_ROWS),
                *(rows.matrix, self.n, self._weights, self._summed, self._labels, self._rounders),
                *(copies, len(copies), len(centers), changed),
                D=self.d,
                UNIT=self.unit,
                WEIGHTED=self._weights is not None,
                VALUE_LIMBS=len(self._limbs[0]),
                WEIGHT_LIMBS=len(self._limbs[1]),
                STRIDE=-(-self.d // 8) * 8,
                TOTALS_WIDTH=self.grid.width,
                ROWS=_MOVE_ROWS,
                COLUMNS=min(32, triton.next_power_of_2(self.d)),
            )
            if self._kept is not None:  # every row was added afresh, but few changed
                moved, self._kept = self._kept != self._labels, None
                changed = (moved if self._weights is None else moved & (self._weights > 0)).sum()
            self._summed = self._labels
            reply = to_numpy(torch.cat([copies.sum(dim=0).ravel(), changed.double().reshape(1)]))
        self._totals = reply[:-1].reshape(len(centers), -1)
        return int(reply[-1])

    def totals(self) -> Floats:
        return self._totals

    def labels(self) -> Any:
        return to_numpy(self._labels) if self._from_host else self._labels

    def _measured(self) -> Any:
        with _on(self._device):
            if self._distances is None:
                self._distances = self._rows.distances(self._device_centers, self._labels)
            return self._distances

    def inertia(self) -> float:
        distances = self._measured()
        return float((distances if self._weights is None else distances * self._weights).sum())

    def sizes(self) -> Indices:
        return to_numpy(torch.bincount(self._labels, minlength=len(self._centers)))

    def distances(self, rows: slice = slice(None)) -> Floats:
        return to_numpy(self._measured()[rows]).copy()

    def _nearest_distances(self, centers: Floats, blocks: list[slice]) -> Iterator[Floats]:
        with _on(self._device):
            points = self._rows.upload(centers)
            distances = self._rows.distances(points, self._rows.nearest(points))
        return (to_numpy(distances[block]) for block in blocks)

    def _values_at(self, indices: Indices) -> Matrix:
        with _on(self._device):
            return to_numpy(self._rows.data[self._rows.upload(indices)])

    def _labels_at(self, indices: Indices) -> Labels:
        return to_numpy(self._labels[self._rows.upload(indices)])


class GpuBackend:
    def __init__(self, device: str | None) -> None:
        self._device = device

    def _tensor(self, X: Any) -> tuple[Any, bool]:
        """X on the device, and whether it came from the host as something other than a tensor."""
        interpreted = os.environ.get("TRITON_INTERPRET") == "1"
        if not interpreted and not torch.cuda.is_available():
            raise OSError("no CUDA device is available to PyTorch; leave out device to use the CPU")
        target = "cpu" if interpreted else self._device
        if (
            target
            and not interpreted
            and (torch.device(target).index or 0) >= torch.cuda.device_count()
        ):
            raise ValueError(
                f"there is no {target}; this machine has {torch.cuda.device_count()} GPUs"
            )
        from_host = not torch.is_tensor(X) and not is_on_gpu(X)
        if from_host:
            matrix = as_matrix(X)
            with warnings.catch_warnings(action="ignore"):  # it may be read-only; it is not written
                data = torch.from_numpy(matrix if min(matrix.strides) > 0 else matrix.copy())
        else:
            data = X.detach() if torch.is_tensor(X) else torch.from_dlpack(X)
            as_matrix(np.broadcast_to(np.uint8(0), data.shape))  # raises for a shape that is wrong
            if data.dtype not in READ_IN_PLACE:
                raise TypeError(f"X is {data.dtype}; on a GPU it must be a real float or uint8")
        device = torch.device(target) if target and (data.is_cpu or ":" in target) else data.device
        with _on(device):
            return data.reshape(len(data), -1).to(device), from_host

    def prepare(
        self, X: Any, weights: Any, unit: bool, n_threads: int | None, memory_limit: int | None
    ) -> GpuShard:
        data, from_host = self._tensor(X)
        return GpuShard(data, weights, unit, thread_count(n_threads), memory_limit, from_host)

    def assign(
        self, X: Any, centers: Floats, unit: bool, n_threads: int | None, scaling: Scaling | None
    ) -> tuple[Any, Any]:
        data, from_host = self._tensor(X)
        with _on(data.device):
            if scaling:
                there = Scaling(*(torch.tensor(part, device=data.device) for part in scaling))
                data = there.apply(data)
            rows = DeviceRows(data, unit)
            points = rows.upload(centers)
            labels = rows.nearest(points)
            distances = rows.distances(points, labels)
        return (to_numpy(labels), to_numpy(distances)) if from_host else (labels, distances)
