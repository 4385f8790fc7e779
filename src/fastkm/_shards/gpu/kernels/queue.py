"""The rows that the screen leaves to float64, each with the centres that may be its nearest.

A queue is (length, rows, entries). An entry is two tiles, or -1 for all, and then a bit for each
place in a tile. The candidates are those places of those tiles.
"""

import triton
import triton.language as tl

WORD = tl.constexpr(32)
TILE_FIELDS = tl.constexpr(2)


@triton.jit
def enqueue(
    queue: tl.tuple,
    chosen: tl.tensor,
    rows: tl.tensor,
    tile: tl.tensor,
    other_tile: tl.tensor,
    all_tiles: tl.tensor,
    words: tl.tensor,
) -> None:
    """In any order."""
    length, queued_rows, entries = queue
    flags = chosen.to(tl.int32)
    total = tl.sum(flags)
    if total > 0:
        slots = tl.atomic_add(length, total.to(tl.int64), sem="relaxed") + tl.cumsum(flags, 0) - 1
        tl.store(queued_rows + slots, rows, chosen)
        entry = entries + slots * (TILE_FIELDS + words.shape[1])
        tl.store(entry, tl.where(all_tiles, -1, tl.minimum(tile, other_tile)), chosen)
        tl.store(entry + 1, tl.maximum(tile, other_tile), chosen)
        at = entry[:, None] + TILE_FIELDS + tl.arange(0, words.shape[1])
        tl.store(at, words, chosen[:, None])


@triton.jit
def any_of(flags: tl.tensor) -> tl.tensor:
    return tl.max(flags.to(tl.int32)) > 0


@triton.jit
def _lowest_bit(word: tl.tensor) -> tl.tensor:
    """Its position, read off the exponent of its value."""
    lowest = word & tl.sub(0, word, sanitize_overflow=False)
    return (lowest.to(tl.float32).to(tl.int32, bitcast=True) >> 23 & 255) - 127


@triton.jit
def next_candidate(
    queue: tl.tuple, slots: tl.tensor, label: tl.tensor, k: tl.tensor, CENTERS: tl.constexpr
) -> tl.tensor:
    """Each row's first from `label` on, or at least k if it has none."""
    entry = queue[2] + slots * (TILE_FIELDS + CENTERS // WORD)
    low, high = tl.load(entry), tl.load(entry + 1)
    looking = label < k
    while any_of(looking):
        ahead = tl.where(label < high + CENTERS, tl.maximum(label, high), k)
        ahead = tl.where(label < low + CENTERS, tl.maximum(label, low), ahead)
        label = tl.where(low < 0, label, ahead)
        word = tl.load(entry + TILE_FIELDS + label % CENTERS // WORD) >> label % WORD
        label += tl.where(word != 0, _lowest_bit(word), WORD - label % WORD)
        looking = (word == 0) & (label < k)
    return label
