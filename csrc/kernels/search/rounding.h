// What every kind of code shares: its range, and how lengths are bounded.
#pragma once

#include "kernels/rows/load.h"
#include "types.h"

#define TINY_LENGTH 0x1p-50f
#define TINY_STEP 0x1p-60f

// Beyond these squared norms float32 could overflow. Such a row is compared with every centre in
// float64. Such a centre gets a constant lower bound, which holds for all other rows.
#define WILD_ROW 0x1p100f
#define WILD_CENTER 0x1p110f
#define WILD_CENTER_BOUND 0x1p108f

// Later rows arrive while this one is encoded.
#define READ_AHEAD_BYTES (20 << 10)

// Adding this rounds to an integer, and leaves that integer in the low bits.
#define ROUNDER 0x1.8p23f

INLINE float length_above(float squared, const fk_frame *frame) {
    return sqrtf(squared) * (1 + frame->rounding) + TINY_LENGTH;
}
