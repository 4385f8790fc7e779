"""Rows in float64, and their distances to given centres."""

import triton
import triton.language as tl


@triton.jit
def values(
    matrix: tl.tuple, rows: tl.tensor, columns: tl.tensor, mask: tl.tensor, COSINE: tl.constexpr
) -> tl.tensor:
    """A matrix is (data, row stride, column stride, tops, inverses)."""
    data, row_stride, column_stride, tops, inverses = matrix
    at = data + rows.to(tl.int64)[:, None] * row_stride + columns.to(tl.int64) * column_stride
    x = tl.load(at, mask, other=0)
    if x.dtype != tl.float64:
        x = x.to(tl.float32).to(tl.float64)
    if COSINE:
        x = x / tl.load(tops + rows)[:, None] * tl.load(inverses + rows)[:, None]
    return x


@triton.jit
def distances(
    matrix: tl.tuple,
    rows: tl.tensor,
    centers: tl.tensor,
    labels: tl.tensor,
    wanted: tl.tensor,
    D: tl.constexpr,
    COSINE: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> tl.tensor:
    """Squared, and 0 where they are not wanted. With COLUMNS = 1 they are the deciding ones."""
    squares = tl.zeros((rows.shape[0], COLUMNS), tl.float64)
    for first in range(0, D, COLUMNS):
        columns = (first + tl.arange(0, COLUMNS))[None, :]
        mask = wanted[:, None] & (columns < D)
        center = tl.load(centers + labels.to(tl.int64)[:, None] * D + columns, mask, other=0)
        gap = values(matrix, rows, columns, mask, COSINE) - center
        squares += gap * gap
    return tl.sum(squares, 1)


@triton.jit(do_not_specialize=["n"])
def measure(
    matrix: tl.tuple,
    n: tl.tensor,
    centers: tl.tensor,
    labels: tl.tensor,
    out: tl.tensor,
    D: tl.constexpr,
    COSINE: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    slots = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    rows, wanted = tl.minimum(slots, n - 1), slots < n
    own = tl.load(labels + rows)
    tl.store(out + slots, distances(matrix, rows, centers, own, wanted, D, COSINE, COLUMNS), wanted)
