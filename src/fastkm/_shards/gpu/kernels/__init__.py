"""The Triton kernels. As on the CPU, cheap arithmetic only rules centres out.

Launch with enable_fp_fusion=False: the deciding distance and the exact sums must not use FMA.
"""

from . import queue
from .rows import measure
from .screen import encode_centers, encode_rows, screen
from .settle import settle

__all__ = ["encode_centers", "encode_rows", "measure", "screen", "settle"]
WORD: int = queue.WORD.value
TILE_FIELDS: int = queue.TILE_FIELDS.value
