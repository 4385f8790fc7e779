"""Rows, wherever they lie. Solvers and starts see them only through `protocol`."""
