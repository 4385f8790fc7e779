"""Rows in the blocks of a Dask array."""
