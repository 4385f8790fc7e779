"""The queued rows get their labels in float64, and move in the totals."""

import triton
import triton.language as tl

from .queue import any_of, next_candidate
from .rows import distances
from .totals import move


@triton.jit
def _decide(
    matrix: tl.tuple,
    rows: tl.tensor,
    centers: tl.tensor,
    k: tl.tensor,
    queue: tl.tuple,
    slots: tl.tensor,
    D: tl.constexpr,
    COSINE: tl.constexpr,
    CENTERS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> tl.tensor:
    best = next_candidate(queue, slots, tl.zeros(rows.shape, tl.int32), k, CENTERS)
    rival = next_candidate(queue, slots, best + 1, k, CENTERS)
    if any_of(rival < k):
        least = distances(matrix, rows, centers, best, rival < k, D, COSINE, COLUMNS)
        while any_of(rival < k):
            distance = distances(matrix, rows, centers, rival, rival < k, D, COSINE, COLUMNS)
            nearer = (rival < k) & (distance < least)
            tied = (rival < k) & (tl.abs(distance - least) <= distance * (D * 2.0**-50))
            if any_of(tied):
                theirs = distances(matrix, rows, centers, rival, tied, D, COSINE, 1)
                own = distances(matrix, rows, centers, best, tied, D, COSINE, 1)
                nearer = tl.where(tied, theirs < own, nearer)
            best, least = tl.where(nearer, rival, best), tl.where(nearer, distance, least)
            rival = next_candidate(queue, slots, rival + 1, k, CENTERS)
    return best


@triton.jit(do_not_specialize=["k"])
def settle(
    matrix: tl.tuple,
    centers: tl.tensor,
    k: tl.tensor,
    labels: tl.tensor,
    queue: tl.tuple,
    weights: tl.tensor,
    sums: tl.tuple,
    D: tl.constexpr,
    COSINE: tl.constexpr,
    ROWS: tl.constexpr,
    CENTERS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """`sums` is (copies, their number, their size, format). Each copy ends in a count of moves.

    It may be None, as may `weights`. A program must be one warp, since nothing else keeps its
    reads of labels before its writes.
    """
    length = tl.load(queue[0])
    position = tl.program_id(0).to(tl.int64) * ROWS
    moved = tl.zeros((), tl.int32)
    while position < length:
        wanted = position + tl.arange(0, ROWS)
        slots = tl.minimum(wanted, length - 1)
        rows = tl.load(queue[1] + slots)
        before = tl.load(labels + rows)
        best = _decide(matrix, rows, centers, k, queue, slots, D, COSINE, CENTERS, COLUMNS)
        changed = (wanted < length) & (best != before)
        if sums is not None:  # a row keeps to one copy, so that no copy can outgrow its limbs
            totals = sums[0] + rows % sums[1] * sums[2]
            moved += move(
                matrix, rows, weights, before, best, changed, totals, sums[3], D, COSINE, COLUMNS
            )
        tl.store(labels + rows, best, changed)
        position += tl.num_programs(0) * ROWS
    if sums is not None:
        count = sums[0] + (tl.program_id(0) % sums[1] + 1) * sums[2] - 1
        tl.atomic_add(count, moved.to(tl.float64), moved > 0, sem="relaxed")
