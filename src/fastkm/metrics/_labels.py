"""Turns labels of any kind into codes 0, 1, 2, ..."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.elements import to_numpy
from .._base.types import Indices


class Coded(NamedTuple):
    codes: NDArray[np.integer[Any]]  # for each row, an index into `values`
    values: NDArray[Any]
    sizes: Indices


def encode(labels: ArrayLike, name: str = "labels", rows: int | None = None) -> Coded:
    array = to_numpy(labels)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1 or not array.size or rows not in (None, len(array)):
        wanted = "each row" if rows is None else f"each of {rows} rows"
        raise ValueError(f"{name} needs one value for {wanted}, not shape {array.shape}")
    if array.dtype.kind in "iu":
        low, high = int(array.min()), int(array.max())
        if high - low <= len(array) and high < 2**63:
            return _encode_small_range(array.astype(np.int64, copy=False), low)
    if array.dtype.kind in "OSUT":
        return _encode_by_hashing(array.tolist(), name)
    values, codes, sizes = np.unique(array, return_inverse=True, return_counts=True)
    if values[-1] != values[-1]:
        raise ValueError(f"{name} has a missing value at row {np.argmax(array != array)}")
    return Coded(codes, values, sizes)


def _encode_small_range(array: Indices, low: int) -> Coded:
    offsets = array - low if low else array
    counts = np.bincount(offsets)
    present = np.flatnonzero(counts)
    codes = offsets if len(present) == len(counts) else (np.cumsum(counts > 0) - 1)[offsets]
    return Coded(codes, present + low, counts[present])


def _encode_by_hashing(items: list[Any], name: str) -> Coded:
    distinct = set(items)
    for value in distinct:
        if value is None or str(value == value) != "True":  # NaN, or pandas' NA
            raise ValueError(f"{name} has a missing value ({value!r})")
    ordered = sorted(distinct, key=lambda value: (isinstance(value, str), value))
    code_of = {value: code for code, value in enumerate(ordered)}
    codes = np.fromiter(map(code_of.__getitem__, items), np.int64, len(items))
    return Coded(codes, np.fromiter(ordered, object, len(ordered)), np.bincount(codes))


def require_clusters(coded: Coded, score: str) -> None:
    if not 2 <= len(coded.sizes) < len(coded.codes):
        raise ValueError(
            f"{score} needs at least 2 clusters and fewer clusters than rows, "
            f"but there are {len(coded.sizes)} for {len(coded.codes)} rows"
        )
