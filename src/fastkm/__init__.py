"""Fast k-means with exact labels. Start with `fit`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import metrics, reference
from ._clustering import Clustering, assign, load
from ._engine import info
from ._engine import select_isa_from_environment as _select_isa
from ._fit import fit, kmeans_plusplus
from ._many import fit_many
from ._scaling import Scaling
from ._solvers.lloyd import Step
from ._stream import Stream
from .comparison import Comparison, compare
from .selection import Sweep, sweep

if TYPE_CHECKING:
    from . import io as io
    from . import plot as plot
    from ._estimator import KMeans as KMeans
    from ._mini_batch import MiniBatchKMeans as MiniBatchKMeans
    from .image import Quantized, quantize

__all__ = [
    "Clustering",
    "Comparison",
    "Quantized",
    "Scaling",
    "Step",
    "Stream",
    "Sweep",
    "assign",
    "compare",
    "fit",
    "fit_many",
    "info",
    "kmeans_plusplus",
    "load",
    "metrics",
    "quantize",
    "reference",
    "sweep",
]

# These need more than NumPy, so they are imported when first used.
_HOMES = {
    "quantize": ".image",
    "Quantized": ".image",
    "KMeans": "._estimator",
    "MiniBatchKMeans": "._mini_batch",
}


def __getattr__(name: str) -> Any:
    if name in ("io", "plot"):
        return import_module(f".{name}", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module 'fastkm' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


_select_isa()
