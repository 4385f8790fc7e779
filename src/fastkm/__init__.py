"""Fast k-means with exact labels. Start with `fit`."""

from . import reference
from ._clustering import Clustering, assign
from ._fit import fit, kmeans_plusplus
from ._lloyd import Step
from ._machine import info
from ._machine import select_isa as _select_isa

__all__ = ["Clustering", "Step", "assign", "fit", "info", "kmeans_plusplus", "reference"]

_select_isa()
