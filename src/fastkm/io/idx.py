"""MNIST's IDX format: two zero bytes, a type, a count of dimensions, their sizes, then values."""

import gzip
import math
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def is_idx(content: bytes) -> bool:
    return len(content) >= 8 and content[:2] == b"\0\0" and content[2] in _TYPES and content[3] > 0


def parse_idx(content: bytes) -> NDArray[Any]:
    if not is_idx(content) or len(content) < 4 + 4 * content[3]:
        raise ValueError("this is not an IDX file")
    shape = np.frombuffer(content, ">u4", content[3], offset=4).tolist()
    dtype, offset = np.dtype(_TYPES[content[2]]), 4 + 4 * len(shape)
    if len(content) - offset != math.prod(shape) * dtype.itemsize:
        raise ValueError(f"the IDX header promises shape {tuple(shape)}, but the size differs")
    values = np.frombuffer(content, dtype, offset=offset)
    return values.reshape(shape[0], math.prod(shape[1:])) if len(shape) > 1 else values


def read_idx(path: str | os.PathLike[str]) -> NDArray[Any]:
    """An IDX file, gzipped or not: one flat row for each image, or one value for each label."""
    content = Path(path).read_bytes()
    return parse_idx(gzip.decompress(content) if content[:2] == b"\x1f\x8b" else content)
