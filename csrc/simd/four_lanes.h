// Lane movement for 128-bit vectors, in plain C. The generic and NEON targets share it.
#pragma once

#define LANES 4
#include "vectors.h"

// The first `count` bytes at `from`, then zeros. Nothing past them is read.
INLINE vint load_bytes(const void *from, int64_t count) {
    vint v = {0};
    if (count == 16)
        memcpy(&v, from, 16);
    else if (count == 12)
        memcpy(&v, from, 12);
    else if (count == 8)
        memcpy(&v, from, 8);
    else if (count == 4)
        memcpy(&v, from, 4);
    else
        memcpy(&v, from, (size_t)count % 16);
    return v;
}

// Writes the low byte of each lane.
INLINE void store_low_bytes(uint8_t *to, vint v) {
    UNROLL for (int lane = 0; lane < LANES; lane++) to[lane] = (uint8_t)v[lane];
}

// The first LANES bytes, one to a lane.
INLINE vint widen_bytes(vint v) { return (vint){v[0], v[0] >> 8, v[0] >> 16, v[0] >> 24} & 255; }
INLINE vint widen_signed_bytes(vint v) { return (widen_bytes(v) ^ 128) - 128; }
// The first LANES 16-bit values, without a sign.
INLINE vint widen_shorts(vint v) { return (vint){v[0], v[0] >> 16, v[1], v[1] >> 16} & 0xffff; }

INLINE vdouble widen_low(vfloat v) { return (vdouble){v[0], v[1]}; }
INLINE vdouble widen_high(vfloat v) { return (vdouble){v[2], v[3]}; }

INLINE vfloat to_floats(vdouble low, vdouble high) {
    return (vfloat){(float)low[0], (float)low[1], (float)high[0], (float)high[1]};
}

INLINE vint blend(vint where, vint set, vint clear) { return (where & set) | (~where & clear); }

INLINE vint choose(uint32_t mask, vint set, vint clear) {
    return blend((splat_int((int32_t)mask) & (vint){1, 2, 4, 8}) != 0, set, clear);
}

INLINE vint choose_less(vfloat a, vfloat b, vint less, vint otherwise) {
    return blend(a < b, less, otherwise);
}

// Moves the lanes of the mask to the front.
INLINE vint compress(uint32_t mask, vint v) {
    vint packed = v;
    for (int next = 0; mask; mask &= mask - 1)
        packed[next++] = v[__builtin_ctz(mask)];
    return packed;
}

// Undoes compress. Lanes outside the mask are arbitrary.
INLINE vint expand(uint32_t mask, vint packed) {
    vint v = packed;
    for (int next = 0; mask; mask &= mask - 1)
        v[__builtin_ctz(mask)] = packed[next++];
    return v;
}

// table[index], for a table of `size` entries that is padded to a multiple of 32.
INLINE vfloat lookup(const float *table, int64_t size, vint index) {
    (void)size;
    return (vfloat){table[index[0]], table[index[1]], table[index[2]], table[index[3]]};
}

INLINE vint rotate(vint v, int by) {
    return (vint){v[by % 4], v[(by + 1) % 4], v[(by + 2) % 4], v[(by + 3) % 4]};
}

INLINE void transpose(vint v[LANES]) {
    const vint a = v[0], b = v[1], c = v[2], d = v[3];
    UNROLL for (int i = 0; i < LANES; i++) v[i] = (vint){a[i], b[i], c[i], d[i]};
}

INLINE void transpose_doubles(vdouble v[DOUBLE_LANES]) {
    const vdouble first = {v[0][0], v[1][0]}, second = {v[0][1], v[1][1]};
    v[0] = first, v[1] = second;
}
