"""Fast k-means with exact labels. Start with `fit`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import metrics, reference
from ._clustering import Clustering, assign
from ._fit import fit, kmeans_plusplus
from ._lloyd import Step
from ._machine import info
from ._machine import select_isa as _select_isa
from .comparison import Comparison, compare
from .selection import Sweep, sweep

if TYPE_CHECKING:
    from .image import Quantized, quantize

__all__ = [
    "Clustering",
    "Comparison",
    "Quantized",
    "Step",
    "Sweep",
    "assign",
    "compare",
    "fit",
    "info",
    "kmeans_plusplus",
    "metrics",
    "quantize",
    "reference",
    "sweep",
]

# These need more than NumPy, so they are imported when first used.
_HOMES = {"quantize": ".image", "Quantized": ".image"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fastkm' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


_select_isa()
