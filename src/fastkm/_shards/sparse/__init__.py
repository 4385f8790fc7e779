"""Sparse rows in this process."""
