"""Type names and limits that the modules share."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

MAX_COLUMNS, MAX_VALUE = 1 << 20, 1e150  # the binding checks these against the engine's

Matrix: TypeAlias = NDArray[Any]  # two-dimensional, of a type in `elements.IN_PLACE`
Floats: TypeAlias = NDArray[np.float64]
Labels: TypeAlias = NDArray[np.int32]
Indices: TypeAlias = NDArray[np.int64]
# Some rows or centres in float64: an array or, beside sparse rows, a form that is sparse too.
Points: TypeAlias = Any
Range: TypeAlias = tuple[float, float]  # the largest magnitude, and a quantum of every value
Seed: TypeAlias = "int | np.random.Generator | np.random.RandomState | None"
Sizes: TypeAlias = Literal["equal"] | tuple[int | None, int | None] | None
Metric: TypeAlias = Literal["euclidean", "cosine"]
EmptyRule: TypeAlias = Literal["relocate", "drop", "keep"]
