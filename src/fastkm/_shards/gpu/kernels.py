"""The Triton kernels. As on the CPU, cheap arithmetic only rules centres out.

Rows and centres are moved into a frame and rounded to float16, and the length of what that lost is
measured in float64. With x = x' + r and c = c' + e, Cauchy-Schwarz gives

    |x.c - x'.c'| <= |r| |c| + (|x| + |r|) |e|.

Tensor cores multiply float16 exactly, but add with truncation after aligning to the largest term,
keeping at least float32's 24 bits. Each of the d + 16 additions then loses under 2^-22 of
|x'| |c'|, which is twice what truncation alone can. `encode` adds that share of each length, twice
over, to its loss. FLOAT32_SLACK covers the handful of float32 operations that follow.

Launch with enable_fp_fusion=False: the deciding distance and the exact sums must not use FMA.
"""

import triton
import triton.language as tl

FLOAT32_SLACK = tl.constexpr(2.0**-20)
INFINITY = tl.constexpr(float("inf"))


@triton.jit
def _values(
    matrix: tl.tuple, rows: tl.tensor, columns: tl.tensor, mask: tl.tensor, COSINE: tl.constexpr
) -> tl.tensor:
    """Float64 values of a matrix: (data, row stride, column stride, tops, inverses)."""
    data, row_stride, column_stride, tops, inverses = matrix
    at = data + rows.to(tl.int64)[:, None] * row_stride + columns.to(tl.int64) * column_stride
    x = tl.load(at, mask, other=0)
    if x.dtype != tl.float64:
        x = x.to(tl.float32).to(tl.float64)
    if COSINE:
        x = x / tl.load(tops + rows)[:, None] * tl.load(inverses + rows)[:, None]
    return x


@triton.jit
def encode(
    matrix: tl.tuple,
    n: tl.tensor,
    frame: tl.tensor,
    codes: tl.tensor,
    terms: tl.tensor,
    extremes: tl.tensor,
    D: tl.constexpr,
    WIDTH: tl.constexpr,
    COSINE: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Codes, and each row's length and loss. `frame` is the origin, then the scale."""
    block = tl.program_id(0).to(tl.int64)
    rows = tl.minimum(block * ROWS + tl.arange(0, ROWS), n - 1)
    scale = tl.load(frame + D)
    squares = tl.zeros((ROWS, COLUMNS), tl.float64)
    lost = tl.zeros((ROWS, COLUMNS), tl.float64)
    largest = tl.zeros((ROWS, COLUMNS), tl.float64)
    smallest = tl.full((ROWS, COLUMNS), INFINITY, tl.float64)
    for first in range(0, WIDTH, COLUMNS):
        columns = (first + tl.arange(0, COLUMNS))[None, :]
        x = _values(matrix, rows, columns, columns < D, COSINE)
        size = tl.where(x == x, tl.abs(x), INFINITY)
        largest = tl.maximum(largest, size)
        smallest = tl.minimum(smallest, tl.where(size > 0, size, INFINITY))
        y = (x - tl.load(frame + columns, columns < D, other=0)) * scale
        code = tl.minimum(tl.maximum(y, -60000.0), 60000.0).to(tl.float32).to(tl.float16)
        code = tl.where(tl.abs(y) < 2.0**-14, 0.0, code).to(tl.float16)  # no subnormals
        tl.store(codes + rows[:, None] * WIDTH + columns, code)
        error = y - code.to(tl.float32).to(tl.float64)
        squares += y * y
        lost += error * error
    length = tl.sqrt(tl.sum(squares, 1))
    loss = tl.sqrt(tl.sum(lost, 1)) * (1 + 2.0**-10) + length * ((D + 16) * 2.0**-21)
    tl.store(terms + 2 * rows, length.to(tl.float32))
    tl.store(terms + 2 * rows + 1, loss.to(tl.float32))
    tl.store(extremes + 2 * block, tl.max(largest))
    tl.store(extremes + 2 * block + 1, tl.min(smallest))


@triton.jit
def _margin(
    row_length: tl.tensor, row_loss: tl.tensor, length: tl.tensor, loss: tl.tensor, floor: tl.tensor
) -> tl.tensor:
    own = FLOAT32_SLACK * (length * length + 2.0**-10 * row_length * row_length) + floor
    return 2 * (row_loss * length + (row_length + row_loss) * loss) + own


@triton.jit
def _lower_scores(
    coded: tl.tuple,
    rows: tl.tensor,
    book: tl.tuple,
    labels: tl.tensor,
    k: tl.tensor,
    floor: tl.tensor,
    WIDTH: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> tl.tensor:
    """Lower bounds on |c|^2 - 2 x.c. What overflows float32 can never be ruled out."""
    row_codes, row_terms = coded
    codes, terms = book
    centers = tl.minimum(labels, k - 1).to(tl.int64)
    dots = tl.zeros((rows.shape[0], labels.shape[0]), tl.float32)
    for first in range(0, WIDTH, COLUMNS):
        columns = first + tl.arange(0, COLUMNS)
        x = tl.load(row_codes + rows[:, None] * WIDTH + columns[None, :])
        dots = tl.dot(x, tl.load(codes + centers[None, :] * WIDTH + columns[:, None]), dots)
    length, loss = tl.load(terms + 2 * centers)[None, :], tl.load(terms + 2 * centers + 1)[None, :]
    row_length, row_loss = tl.load(row_terms + 2 * rows), tl.load(row_terms + 2 * rows + 1)
    lower = (
        length * length
        - 2 * dots
        - _margin(row_length[:, None], row_loss[:, None], length, loss, floor)
    )
    lower = tl.where(tl.abs(lower) < INFINITY, lower, -INFINITY)
    return tl.where(labels[None, :] < k, lower, INFINITY)


@triton.jit
def _append(queue: tl.tensor, count: tl.tensor, rows: tl.tensor, chosen: tl.tensor) -> None:
    """Adds the chosen rows to a queue, in any order."""
    flags = chosen.to(tl.int64)
    total = tl.sum(flags)
    if total > 0:
        start = tl.atomic_add(count, total)
        tl.store(queue + start + tl.cumsum(flags, 0) - 1, rows, chosen)


@triton.jit
def screen(
    coded: tl.tuple,
    n: tl.tensor,
    book: tl.tuple,
    k: tl.tensor,
    floor: tl.tensor,
    nearest: tl.tensor,
    thresholds: tl.tensor,
    queue: tl.tensor,
    count: tl.tensor,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    CENTERS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """The fused distance and argmin. Rows that it cannot settle join the queue."""
    wanted = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    rows = tl.minimum(wanted, n - 1)
    first = tl.full((ROWS, CENTERS), INFINITY, tl.float32)
    second = tl.full((ROWS, CENTERS), INFINITY, tl.float32)
    winners = tl.zeros((ROWS, CENTERS), tl.int32)
    for start in range(0, k, CENTERS):
        labels = start + tl.arange(0, CENTERS)
        lower = _lower_scores(coded, rows, book, labels, k, floor, WIDTH, COLUMNS)
        winners = tl.where(lower < first, labels[None, :], winners)
        second = tl.minimum(second, tl.maximum(first, lower))
        first = tl.minimum(first, lower)
    least = tl.min(first, 1)
    label = tl.max(tl.where(first == least[:, None], winners, -1), 1)
    runner_up = tl.min(tl.where(winners == label[:, None], second, first), 1)
    row_terms, terms = coded[1] + 2 * rows, book[1] + 2 * label
    margin = _margin(
        tl.load(row_terms), tl.load(row_terms + 1), tl.load(terms), tl.load(terms + 1), floor
    )
    upper = tl.where(least > -INFINITY, least + 2 * margin, INFINITY)
    tl.store(nearest + rows, label)
    tl.store(thresholds + rows, upper)
    _append(queue, count, rows, (wanted < n) & ~(runner_up > upper))


@triton.jit
def _distances(
    matrix: tl.tuple,
    rows: tl.tensor,
    centers: tl.tensor,
    labels: tl.tensor,
    D: tl.constexpr,
    COSINE: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> tl.tensor:
    """Squared distances in float64. With COLUMNS = 1 they are the deciding ones."""
    squares = tl.zeros((rows.shape[0], COLUMNS), tl.float64)
    for first in range(0, D, COLUMNS):
        columns = (first + tl.arange(0, COLUMNS))[None, :]
        center = tl.load(centers + labels.to(tl.int64)[:, None] * D + columns, columns < D, other=0)
        gap = _values(matrix, rows, columns, columns < D, COSINE) - center
        squares += gap * gap
    return tl.sum(squares, 1)


@triton.jit
def decide(
    matrix: tl.tuple,
    coded: tl.tuple,
    book: tl.tuple,
    centers: tl.tensor,
    k: tl.tensor,
    floor: tl.tensor,
    nearest: tl.tensor,
    thresholds: tl.tensor,
    queue: tl.tensor,
    count: tl.tensor,
    D: tl.constexpr,
    WIDTH: tl.constexpr,
    COSINE: tl.constexpr,
    ROWS: tl.constexpr,
    CENTERS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Settles the queued rows in float64. It reads the queue's length on the device."""
    queued = tl.load(count)
    position = tl.program_id(0).to(tl.int64) * ROWS
    while position < queued:
        rows = tl.load(queue + tl.minimum(position + tl.arange(0, ROWS), queued - 1))
        upper = tl.load(thresholds + rows)[:, None]
        best, least = tl.zeros((ROWS,), tl.int32), tl.full((ROWS,), INFINITY, tl.float64)
        for start in range(0, k, CENTERS):
            labels = start + tl.arange(0, CENTERS)
            lower = _lower_scores(coded, rows, book, labels, k, floor, WIDTH, COLUMNS)
            alive = tl.where((lower > upper) | (labels[None, :] >= k), k, labels[None, :])
            label = tl.min(alive, 1)
            while tl.min(label) < k:  # each row's survivors, lowest first
                safe = tl.minimum(label, k - 1)
                distance = _distances(matrix, rows, centers, safe, D, COSINE, COLUMNS)
                nearer = distance < least
                tied = (label < k) & (tl.abs(distance - least) <= distance * (D * 2.0**-50))
                if tl.max(tied.to(tl.int32)) > 0:
                    own = _distances(matrix, rows, centers, safe, D, COSINE, 1)
                    rival = _distances(matrix, rows, centers, best, D, COSINE, 1)
                    nearer = tl.where(tied, own < rival, nearer)
                nearer &= label < k
                best, least = tl.where(nearer, label, best), tl.where(nearer, distance, least)
                alive = tl.where(alive == label[:, None], k, alive)
                label = tl.min(alive, 1)
        tl.store(nearest + rows, best)
        position += tl.num_programs(0) * ROWS


@triton.jit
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
    rows = tl.minimum(tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS), n - 1)
    tl.store(
        out + rows, _distances(matrix, rows, centers, tl.load(labels + rows), D, COSINE, COLUMNS)
    )


@triton.jit
def _deposit(
    rest: tl.tensor,
    rounders: tl.tensor,
    source: tl.tensor,
    target: tl.tensor,
    leaves: tl.tensor,
    joins: tl.tensor,
    LIMBS: tl.constexpr,
    STRIDE: tl.constexpr,
) -> None:
    """As in csrc/kernels/sums/totals.h. Limbs add exactly, in whatever order."""
    for limb in range(LIMBS):
        rounder = tl.load(rounders + limb)
        part = (rest + rounder) - rounder
        rest -= part
        tl.atomic_add(target + limb * STRIDE, part, joins & (part != 0), sem="relaxed")
        tl.atomic_add(source + limb * STRIDE, -part, leaves & (part != 0), sem="relaxed")


@triton.jit
def _halves(x: tl.tensor) -> tl.tuple:
    """Veltkamp's split into two parts whose products are exact."""
    scaled = x * 2.0**27 + x
    high = scaled - (scaled - x)
    return high, x - high


@triton.jit
def move(
    matrix: tl.tuple,
    n: tl.tensor,
    weights: tl.tensor,
    old: tl.tensor,
    new: tl.tensor,
    rounders: tl.tensor,
    totals: tl.tensor,
    copies: tl.tensor,
    k: tl.tensor,
    changed: tl.tensor,
    D: tl.constexpr,
    COSINE: tl.constexpr,
    WEIGHTED: tl.constexpr,
    VALUE_LIMBS: tl.constexpr,
    WEIGHT_LIMBS: tl.constexpr,
    STRIDE: tl.constexpr,
    WEIGHTS_AT: tl.constexpr,
    COUNT_AT: tl.constexpr,
    TOTALS_WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Moves the rows whose label changed, in one of several copies of the totals."""
    block = tl.program_id(0).to(tl.int64)
    wanted = block * ROWS + tl.arange(0, ROWS)
    rows = tl.minimum(wanted, n - 1)
    before, after = tl.load(old + rows), tl.load(new + rows)
    weight = tl.load(weights + rows) if WEIGHTED else tl.full((ROWS,), 1, tl.float64)
    joins = (wanted < n) & (before != after) & (weight > 0)
    moved = tl.sum(joins.to(tl.int64))
    if moved > 0:
        tl.atomic_add(changed, moved)
        leaves = joins & (before >= 0)
        source = totals + (block % copies * k + tl.maximum(before, 0)) * TOTALS_WIDTH
        target = totals + (block % copies * k + after) * TOTALS_WIDTH
        for first in range(0, D, COLUMNS):
            columns = (first + tl.arange(0, COLUMNS))[None, :]
            into, out_of = joins[:, None] & (columns < D), leaves[:, None] & (columns < D)
            x = _values(matrix, rows, columns, into, COSINE)
            sources, targets = source[:, None] + columns, target[:, None] + columns
            if WEIGHTED:
                x_high, x_low = _halves(x)
                w_high, w_low = _halves(weight[:, None])
                x *= weight[:, None]
                error = x_high * w_high - x + x_high * w_low + x_low * w_high + x_low * w_low
                _deposit(error, rounders, sources, targets, out_of, into, VALUE_LIMBS, STRIDE)
            _deposit(x, rounders, sources, targets, out_of, into, VALUE_LIMBS, STRIDE)
        at = WEIGHTS_AT
        _deposit(
            weight, rounders + VALUE_LIMBS, source + at, target + at, leaves, joins, WEIGHT_LIMBS, 1
        )
        one = tl.full((ROWS,), 1, tl.float64)
        tl.atomic_add(target + COUNT_AT, one, joins, sem="relaxed")
        tl.atomic_add(source + COUNT_AT, -one, leaves, sem="relaxed")
