"""The types of element that are read in place, by their names in the engine's table."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .frames import is_pandas
from .types import Matrix

# NumPy has no bfloat16 of its own, so this carries the bits. It can be indexed, but not added.
BFLOAT16 = np.dtype([("bfloat16", np.uint16)])
IN_PLACE = {np.dtype(name): name for name in ("float64", "float32", "float16", "uint8", "int8")}
IN_PLACE[BFLOAT16] = "bfloat16"


def is_bfloat16(values: Any) -> bool:
    """Of an `ml_dtypes` array or a tensor."""
    return getattr(
        kind := getattr(values, "dtype", None), "itemsize", 0
    ) == 2 and "bfloat16" in str(kind)


def to_elements(values: Any) -> NDArray[Any]:
    """np.asarray, also for bfloat16, and for a tensor that has gradients or is on a device."""
    if hasattr(type(values), "detach"):
        values = values.detach().cpu()
        if is_bfloat16(values):
            import torch

            return np.asarray(values.view(torch.int16)).view(BFLOAT16)
    array: NDArray[Any] = values.to_numpy() if is_pandas(values) else np.asarray(values)
    return array.view(BFLOAT16) if array.dtype.kind == "V" and is_bfloat16(array) else array


def as_numbers(matrix: Matrix) -> Matrix:
    """For NumPy's own arithmetic: bfloat16 is widened, and the others pass through."""
    if matrix.dtype != BFLOAT16:
        return matrix
    return np.asarray(np.left_shift(matrix.view(np.uint16), 16, dtype=np.uint32)).view(np.float32)


def to_numpy(values: Any) -> NDArray[Any]:
    return as_numbers(to_elements(values))
