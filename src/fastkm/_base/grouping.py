"""Rows sorted by their labels, in linear time."""

from __future__ import annotations

import numpy as np

from .types import Indices, Labels


def order_by_label(labels: Labels, count: int) -> Indices:
    """A stable order of labels below `count`. NumPy sorts short integers by radix."""
    return np.argsort(labels.astype(np.min_scalar_type(count)), kind="stable")


def members_of(labels: Labels, count: int, items: Indices | None = None) -> list[Indices]:
    """The items that have each label, in order; by default, their places."""
    order, ends = order_by_label(labels, count), np.cumsum(np.bincount(labels, minlength=count))
    return np.split(order if items is None else items[order], ends[:-1])
