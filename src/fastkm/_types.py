"""Type names that the modules share."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Matrix: TypeAlias = NDArray[Any]  # two-dimensional float64, float32, float16 or uint8
Floats: TypeAlias = NDArray[np.float64]
Labels: TypeAlias = NDArray[np.int32]
Indices: TypeAlias = NDArray[np.int64]
Range: TypeAlias = tuple[float, float]  # the largest magnitude, and a unit that divides every value
Seed: TypeAlias = "int | np.random.Generator | np.random.RandomState | None"
Metric: TypeAlias = Literal["euclidean", "cosine"]
EmptyRule: TypeAlias = Literal["relocate", "drop", "keep"]
