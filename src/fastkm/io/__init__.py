"""Reading and writing files."""

from .idx import read_idx

__all__ = ["read_idx"]
