"""Exact sums, as in csrc/kernels/sums/totals.h. Limbs add exactly, in whatever order."""

import triton
import triton.language as tl

from .rows import values


@triton.jit
def _deposit(
    rest: tl.tensor,
    rounders: tl.tensor,
    limbs: tl.tensor,
    stride: tl.tensor,
    source: tl.tensor,
    target: tl.tensor,
    leaves: tl.tensor,
    joins: tl.tensor,
) -> None:
    for limb in range(limbs):
        rounder = tl.load(rounders + limb)
        part = (rest + rounder) - rounder
        rest -= part
        tl.atomic_add(target + limb * stride, part, joins & (part != 0), sem="relaxed")
        tl.atomic_add(source + limb * stride, -part, leaves & (part != 0), sem="relaxed")


@triton.jit
def _halves(x: tl.tensor) -> tl.tuple:
    """Veltkamp's split into two parts whose products are exact."""
    scaled = x * 2.0**27 + x
    high = scaled - (scaled - x)
    return high, x - high


@triton.jit
def move(
    matrix: tl.tuple,
    rows: tl.tensor,
    weights: tl.tensor,
    before: tl.tensor,
    after: tl.tensor,
    joins: tl.tensor,
    totals: tl.tensor,
    format: tl.tuple,
    D: tl.constexpr,
    COSINE: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> tl.tensor:
    """Moves the rows that join another cluster, and counts those of positive weight."""
    rounders, value_limbs, weight_limbs, stride, weights_at, count_at, width = format
    one = tl.full(rows.shape, 1, tl.float64)
    weight = one if weights is None else tl.load(weights + rows)
    joins &= weight > 0
    moved = tl.sum(joins.to(tl.int32))
    if moved > 0:
        leaves = joins & (before >= 0)
        source, target = totals + before.to(tl.int64) * width, totals + after.to(tl.int64) * width
        for first in range(0, D, COLUMNS):
            columns = (first + tl.arange(0, COLUMNS))[None, :]
            into, out_of = joins[:, None] & (columns < D), leaves[:, None] & (columns < D)
            x = values(matrix, rows, columns, into, COSINE)
            sources, targets = source[:, None] + columns, target[:, None] + columns
            if weights is not None:
                x_high, x_low = _halves(x)
                w_high, w_low = _halves(weight[:, None])
                x *= weight[:, None]
                error = x_high * w_high - x + x_high * w_low + x_low * w_high + x_low * w_low
                _deposit(error, rounders, value_limbs, stride, sources, targets, out_of, into)
            _deposit(x, rounders, value_limbs, stride, sources, targets, out_of, into)
        if weights is not None:
            masses = source + weights_at, target + weights_at
            _deposit(
                weight, rounders + value_limbs, weight_limbs, 1, masses[0], masses[1], leaves, joins
            )
        tl.atomic_add(target + count_at, one, joins, sem="relaxed")
        tl.atomic_add(source + count_at, -one, leaves, sem="relaxed")
    return moved
