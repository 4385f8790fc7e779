"""The float16 screen: it bounds each score x.c - |c|^2 / 2, which is highest at the nearest centre.

Rows and centres are moved into a frame and rounded to float16, and the length of what that lost is
measured in float64. With x = x' + r and c = c' + e, Cauchy-Schwarz gives

    |x.c - x'.c'| <= |r| |c| + (|x| + |r|) |e|.

Tensor cores multiply float16 exactly, but add with truncation after aligning to the largest term,
keeping at least float32's 24 bits. Each of the d + 16 additions then loses under TRUNCATION of
|x'| |c'|, which is twice what truncation alone can.

A centre's `reach` is at least |c| and |e| / USUAL_LOSS. So all of this is under one product, of
that reach and the row's `doubt`. SLACK covers the few float32 operations that follow, and float64's
own rounding.

A centre beyond FARTHEST is scored as if it lay there, which only raises its score for any nearer
row. If it wins, or the row is as far, nothing is ruled out.
"""

import triton
import triton.language as tl

from .queue import WORD, enqueue
from .rows import values

USUAL_LOSS = tl.constexpr(2.0**-12)  # of a vector's length
TRUNCATION = tl.constexpr(2.0**-22)
SLACK = tl.constexpr(2.0**-20)
LEAST_TERM = tl.constexpr(2.0**-20)  # covers underflow, in the frame and in the deciding distance
FARTHEST = tl.constexpr(2.0**47)  # so that products of terms fit float32
NO_CENTER = tl.constexpr(-(2.0**126))  # the offset of those that fill up the last tile
INFINITY = tl.constexpr(float("inf"))


@triton.jit
def _encode(
    matrix: tl.tuple,
    n: tl.tensor,
    frame: tl.tensor,
    codes: tl.tensor,
    D: tl.constexpr,
    WIDTH: tl.constexpr,
    COSINE: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> tl.tuple:
    """`frame` is the origin, then the scale. Slots past n repeat the last row."""
    slots = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    scale = tl.load(frame + D)
    squares = tl.zeros((ROWS, COLUMNS), tl.float64)
    lost = tl.zeros((ROWS, COLUMNS), tl.float64)
    largest = tl.zeros((ROWS, COLUMNS), tl.float64)
    smallest = tl.full((ROWS, COLUMNS), INFINITY, tl.float64)
    for first in range(0, WIDTH, COLUMNS):
        columns = (first + tl.arange(0, COLUMNS))[None, :]
        x = values(matrix, tl.minimum(slots, n - 1), columns, columns < D, COSINE)
        size = tl.where(x == x, tl.abs(x), INFINITY)
        largest = tl.where(size > largest, size, largest)
        smallest = tl.where((size > 0) & (size < smallest), size, smallest)
        y = (x - tl.load(frame + columns, columns < D, other=0)) * scale
        clipped = tl.minimum(tl.maximum(y.to(tl.float32), -60000.0), 60000.0)
        code = tl.where(tl.abs(clipped) < 2.0**-14, 0.0, clipped).to(tl.float16)  # no subnormals
        tl.store(codes + slots[:, None] * WIDTH + columns, code, columns < WIDTH)
        error = y - code.to(tl.float32).to(tl.float64)
        squares += y * y
        lost += error * error
    return slots, tl.sqrt(tl.sum(squares, 1)), tl.sqrt(tl.sum(lost, 1)), largest, smallest


@triton.jit
def _term(exact: tl.tensor) -> tl.tensor:
    """A doubt or a reach, rounded well up."""
    return (exact * (1 + 2.0**-10) + LEAST_TERM).to(tl.float32)


@triton.jit(do_not_specialize=["n"])
def encode_rows(
    matrix: tl.tuple,
    n: tl.tensor,
    frame: tl.tensor,
    coded: tl.tuple,
    extremes: tl.tensor,
    D: tl.constexpr,
    WIDTH: tl.constexpr,
    COSINE: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """`extremes` gets each block's largest magnitude, and then minus each one's least but 0."""
    codes, doubts = coded
    slots, length, loss, largest, smallest = _encode(
        matrix, n, frame, codes, D, WIDTH, COSINE, ROWS, COLUMNS
    )
    share = USUAL_LOSS + (D + 16) * TRUNCATION + SLACK
    doubt = tl.where(length < FARTHEST, loss + (length + loss) * share, INFINITY)
    tl.store(doubts + slots, _term(doubt))
    tl.store(extremes + tl.program_id(0), tl.max(largest))
    tl.store(extremes + tl.num_programs(0) + tl.program_id(0), -tl.min(smallest))


@triton.jit(do_not_specialize=["k"])
def encode_centers(
    centers: tl.tensor,
    k: tl.tensor,
    frame: tl.tensor,
    book: tl.tuple,
    D: tl.constexpr,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    codes, reaches, offsets = book
    slots, length, loss, _, _ = _encode(
        (centers, D, 1, centers, centers), k, frame, codes, D, WIDTH, False, ROWS, COLUMNS
    )
    length, loss = tl.minimum(length, FARTHEST), tl.minimum(loss, FARTHEST)
    reach = _term(tl.maximum(length, loss / USUAL_LOSS))
    tl.store(reaches + slots, tl.where(slots < k, reach, LEAST_TERM))
    offset = (length * length * (SLACK - 0.5)).to(tl.float32)
    tl.store(offsets + slots, tl.where(slots < k, offset, NO_CENTER))


@triton.jit
def _upper_scores(
    row_codes: tl.tensor,
    doubt: tl.tensor,
    book: tl.tuple,
    tile: tl.tensor,
    WIDTH: tl.constexpr,
    CENTERS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> tl.tensor:
    """`row_codes` are the codes themselves where they fit one block, and else their addresses."""
    codes, reaches, offsets = book
    labels = tl.arange(0, CENTERS)
    at = codes + tile.to(tl.int64) * WIDTH + (labels * WIDTH + tl.arange(0, COLUMNS)[:, None])
    if WIDTH == COLUMNS:
        dots = tl.dot(row_codes, tl.load(at))
    else:
        dots = tl.zeros((doubt.shape[0], CENTERS), tl.float32)
        for first in range(0, WIDTH, COLUMNS):
            dots = tl.dot(tl.load(row_codes + first), tl.load(at + first), dots)
    reach, offset = tl.load(reaches + tile + labels), tl.load(offsets + tile + labels)
    return tl.fma(doubt[:, None], reach[None, :], dots) + offset[None, :]


@triton.jit(do_not_specialize=["n", "k"])
def screen(
    coded: tl.tuple,
    n: tl.tensor,
    book: tl.tuple,
    k: tl.tensor,
    labels: tl.tensor,
    queue: tl.tuple,
    SUMS: tl.constexpr,
    ONE_TILE: tl.constexpr,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    CENTERS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Queues the rows that it cannot settle and, with SUMS, those that change their label.

    A centre is one place of one tile. So the highest score of each tile and of each place finds
    the winner and its rivals, at two comparisons for each score.
    """
    block = tl.program_id(0).to(tl.int64) * ROWS
    rows, places = block + tl.arange(0, ROWS), tl.arange(0, CENTERS)[None, :]
    row_codes = coded[0] + block * WIDTH
    row_codes += tl.arange(0, ROWS)[:, None] * WIDTH + tl.arange(0, COLUMNS)
    if WIDTH == COLUMNS:
        row_codes = tl.load(row_codes)
    doubt = tl.load(coded[1] + rows)
    tile, next_tile = tl.zeros((ROWS,), tl.int32), tl.zeros((ROWS,), tl.int32)
    second, third = tl.full((ROWS,), -INFINITY, tl.float32), tl.full((ROWS,), -INFINITY, tl.float32)
    if ONE_TILE:
        by_place = _upper_scores(row_codes, doubt, book, k * 0, WIDTH, CENTERS, COLUMNS)
        first = tl.max(by_place, 1)
    else:
        first, by_place = second, tl.full((ROWS, CENTERS), -INFINITY, tl.float32)
        for start in range(0, k, CENTERS):
            at = tl.multiple_of(tl.cast(start, tl.int32), CENTERS)
            scores = _upper_scores(row_codes, doubt, book, at, WIDTH, CENTERS, COLUMNS)
            by_place, top = tl.maximum(by_place, scores), tl.max(scores, 1)
            next_tile = tl.where(top > first, tile, tl.where(top > second, at, next_tile))
            tile = tl.where(top > first, at, tile)
            third = tl.maximum(third, tl.minimum(second, top))
            second = tl.maximum(second, tl.minimum(first, top))
            first = tl.maximum(first, top)

    # Where tiles tie, the winning place may be that of any of them.
    place = tl.max(tl.where(by_place == first[:, None], places, 0), 1)
    reach = tl.load(book[1] + tile + place)
    if not ONE_TILE:
        reach = tl.maximum(reach, tl.load(book[1] + next_tile + place, second == first, other=0))
        reach = tl.where(third == first, INFINITY, reach)
    reach = tl.where(reach < FARTHEST / USUAL_LOSS, reach, INFINITY)
    least = first - (2 * doubt * reach + 4 * SLACK * reach * reach + doubt * doubt / 64)

    # `least` may be NaN, which nothing is below.
    bits = tl.where(by_place < least[:, None], 0, 1 << places % WORD)
    words = tl.sum(tl.reshape(bits, (ROWS, CENTERS // WORD, WORD)), 2)
    later_bits = words & tl.sub(words, 1, sanitize_overflow=False)
    rivals = tl.where(words == 0, 0, tl.where(later_bits == 0, 1, 2))
    is_close = (tl.sum(rivals, 1) > 1) | ~(second < least)
    if SUMS:
        wanted = is_close | (tl.load(labels + rows, rows < n) != tile + place)
    else:
        wanted = is_close
        tl.store(labels + rows, tile + place, rows < n)
    next_tile = tl.where(second < least, tile, next_tile)
    enqueue(queue, wanted & (rows < n), rows, tile, next_tile, ~(third < least), words)
