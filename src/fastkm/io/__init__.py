"""Reading data files, and writing results beside them. Tables need the `tables` extra."""

from ._dataset import Dataset, read_dataset
from ._write import write_centers, write_labelled
from .idx import read_idx

__all__ = ["Dataset", "read_dataset", "read_idx", "write_centers", "write_labelled"]
