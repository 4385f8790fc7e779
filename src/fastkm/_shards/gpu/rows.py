"""Rows on one CUDA device. They, their labels and sums stay there; a step returns the sums."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from ... import _engine
from ..._base.elements import BFLOAT16, to_numpy
from ..._base.inputs import as_matrix, as_weights, check_directions, check_ranges, warn_of_blanks
from ..._base.machine import memory_budget
from ..._base.types import Floats, Indices, Labels, Matrix
from ..._engine import thread_count
from ..array import ArrayRun, DenseRows, boosted
from ..backends import is_on_gpu
from ..local import LocalRows
from ..protocol import FarRows, moved_totals
from .matrix import FRACTION_BITS, DeviceMatrix
from .search import Search

if TYPE_CHECKING:
    from ..._scaling import Scaling

_COUNT_VALUES = 16  # after the totals; the last counts moves, and the others keep copies aligned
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


def _nearest(rows: DeviceMatrix, centers: Floats) -> tuple[Any, Any]:
    search = Search(rows, len(centers))
    search.assign(centers)
    distances = search.distances()
    search.labels[rows.blanks], distances[rows.blanks] = 0, 2
    return search.labels, distances


class GpuRows(DenseRows):
    def __init__(
        self,
        data: Any,
        weights: Any,
        cosine: bool,
        threads: int,
        memory_limit: int | None,
        from_host: bool,
    ) -> None:
        self.device, self.from_host = data.device, from_host
        if is_on_gpu(weights) and not torch.is_tensor(weights):
            weights = torch.from_dlpack(weights)
        masses = as_weights(weights, len(data))
        super().__init__(data.shape, masses, cosine, threads)
        self._memory_limit = memory_budget(memory_limit, *data.shape)
        with _on(self.device):
            self.there = DeviceMatrix(data, cosine)
            self._set_aside(to_numpy(self.there.blanks))
            check_directions(self.blank_count, self.n)
            masses = self.weights
            ranges = self.there.value_range(), _engine.weight_range(masses)
            check_ranges(*ranges)
            self.format = _engine.SumFormat(self.n, self.d, *ranges)
            format, limbs = self.format, self.format.rounders()
            self.device_format = (
                *(self.there.upload(np.concatenate(limbs)), *map(len, limbs)),
                *(format.limb_stride, format.weights_at, format.count_at, format.width),
            )
            self.device_weights = None if masses is None else self.there.upload(masses)

    def start(self, centers: Floats) -> GpuRun:
        return GpuRun(self, centers)

    def at_hand(self) -> None:
        return None

    def subset(self, indices: Indices, boosts: Floats | None = None) -> LocalRows:
        matrix, weights = self.copy_rows(indices)
        return LocalRows(
            matrix, boosted(weights, boosts), self.cosine, self.threads, self._memory_limit
        )

    def _nearest_distances(self, centers: Floats, blocks: list[slice]) -> Iterator[Floats]:
        with _on(self.device):
            distances = _nearest(self.there, centers)[1]
        return (to_numpy(distances[block]) for block in blocks)

    def _values_at(self, indices: Indices) -> Matrix:
        with _on(self.device):
            return to_numpy(self.there.data[self.there.upload(indices)])


class GpuRun(ArrayRun):
    _rows: GpuRows
    steps: _engine.Steps | None = None

    def __init__(self, rows: GpuRows, centers: Floats, earlier: Any = None) -> None:
        self._rows, k, there = rows, len(centers), rows.there
        size = k * rows.format.width + _COUNT_VALUES
        with _on(rows.device):
            copies = min(64, 1 + _COPIES_BYTES // (8 * size))
            self._copies = there.empty((copies, size), torch.float64).zero_()
            sums = self._copies, copies, size, rows.device_format
            self._search = Search(there, k, rows.device_weights, sums)
            self._reply = there.pinned(size)
            self._labels, self.centers = self._search.labels, self._search.centers
            self._moves = self._reply.numpy()[-1:]  # since the run began
            self._moves[0] = 0
            values = self._reply.numpy()[:-_COUNT_VALUES].reshape(k, -1)
            self.totals = _engine.Totals(rows.format, values)
            self.step(centers)
            if earlier is not None:  # every row was added afresh, but few changed
                moved, weights = earlier != self._labels, rows.device_weights
                self.changed = int((moved if weights is None else moved & (weights > 0)).sum())

    def step(self, centers: Floats) -> None:
        moves, self._distances = self._moves[0], None
        with _on(self._rows.device):
            self._search.assign(centers)
            self._reply.copy_(self._copies.sum(dim=0))
        self.changed = int(self._moves[0] - moves)

    def totals_after(self, far: FarRows, targets: Labels) -> _engine.Totals:
        return moved_totals(self.totals, far, targets)

    def renumbered(self, centers: Floats, new_labels: Labels) -> GpuRun:
        with _on(self._rows.device):
            return GpuRun(self._rows, centers, self._rows.there.upload(new_labels)[self._labels])

    def labels(self) -> Any:
        self._labels[self._rows.there.blanks] = 0
        return to_numpy(self._labels) if self._rows.from_host else self._labels

    def _measured(self) -> Any:
        with _on(self._rows.device):
            if self._distances is None:
                self._distances = self._search.distances()
            return self._distances

    def inertia(self) -> float:
        distances, weights = self._measured(), self._rows.device_weights
        return float((distances if weights is None else distances * weights).sum())

    def sizes(self) -> Indices:
        if not self._rows.weighted:
            return self.totals.counts
        return to_numpy(torch.bincount(torch.as_tensor(self.labels()), minlength=len(self.centers)))

    def distances(self, block: slice = slice(None)) -> Floats:
        return to_numpy(self._measured()[block]).copy()

    def _labels_at(self, indices: Indices) -> Labels:
        return to_numpy(self._labels[self._rows.there.upload(indices)])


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
                matrix = matrix if min(matrix.strides) > 0 else matrix.copy()
                is_carried = matrix.dtype == BFLOAT16
                data = torch.from_numpy(matrix.view(np.int16) if is_carried else matrix)
                data = data.view(torch.bfloat16) if is_carried else data
        else:
            data = X.detach() if torch.is_tensor(X) else torch.from_dlpack(X)
            as_matrix(np.broadcast_to(np.uint8(0), data.shape))  # raises for a shape that is wrong
            if data.dtype not in FRACTION_BITS:
                raise TypeError(f"X is {data.dtype}; on a GPU it must be a real float or 8 bits")
        device = torch.device(target) if target and (data.is_cpu or ":" in target) else data.device
        with _on(device):
            return data.reshape(len(data), -1).to(device), from_host

    def prepare(
        self, X: Any, weights: Any, cosine: bool, n_threads: int | None, memory_limit: int | None
    ) -> GpuRows:
        data, from_host = self._tensor(X)
        return GpuRows(data, weights, cosine, thread_count(n_threads), memory_limit, from_host)

    def assign(
        self,
        X: Any,
        centers: Floats,
        cosine: bool,
        n_threads: int | None,
        scaling: Scaling | None,
        top: int | None = None,
    ) -> tuple[Any, Any]:
        if top is not None:
            raise ValueError("top runs on the CPU only; move X there, and leave out device")
        data, from_host = self._tensor(X)
        with _on(data.device):
            if scaling:
                there = type(scaling)(*(torch.tensor(part, device=data.device) for part in scaling))
                data = there.apply(data)
            labels, distances = _nearest(rows := DeviceMatrix(data, cosine), centers)
        warn_of_blanks(len(rows.blanks), 4)
        return (to_numpy(labels), to_numpy(distances)) if from_host else (labels, distances)
