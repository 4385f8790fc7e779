"""Back ends for rows that are not one array in this process. Each is imported when first needed."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any, Protocol

from .._base.extras import needs
from .._base.types import Floats
from .protocol import Rows

if TYPE_CHECKING:
    from .._scaling import Scaling

_DLPACK_CUDA = (2, 13)  # device and managed memory


class Backend(Protocol):
    def prepare(
        self, X: Any, weights: Any, cosine: bool, n_threads: int | None, memory_limit: int | None
    ) -> Rows: ...

    def assign(
        self,
        X: Any,
        centers: Floats,
        cosine: bool,
        n_threads: int | None,
        scaling: Scaling | None,
        top: int | None = None,
    ) -> tuple[Any, Any]:
        """Labels and squared distances, as the kind of array that X is."""


def is_on_gpu(X: Any) -> bool:
    return hasattr(X, "__dlpack_device__") and X.__dlpack_device__()[0] in _DLPACK_CUDA


def backend_for(X: Any, device: str | None = None) -> Backend | None:
    """None for rows that the CPU engine reads directly."""
    device = None if device is None else str(device)  # it may be a torch.device
    if device not in (None, "cpu") and not re.fullmatch(r"cuda(:\d+)?", device):
        raise ValueError(f"device must be 'cpu', 'cuda' or 'cuda:N', not {device!r}")
    if hasattr(X, "__dask_graph__"):
        if device not in (None, "cpu"):
            raise ValueError("a Dask array runs on its workers' CPUs; leave out device")
        from .dask.rows import DaskBackend

        return DaskBackend()
    on_gpu = is_on_gpu(X)
    if on_gpu and device == "cpu":
        raise ValueError("X is on a GPU, but device is 'cpu'; move X, or leave out device")
    if not on_gpu and device in (None, "cpu"):
        return None
    with needs("gpu"):
        from .gpu.rows import GpuBackend
    return GpuBackend(device)
