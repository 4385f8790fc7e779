// Any CPU: plain C over 128-bit vectors. This header also defines what each name means.
#pragma once

#include <math.h>

#include "four_lanes.h"

#define CPU_NEEDS 0      // the fields of a fk_cpu_needs
#define TILE_CENTERS 4   // centres in a register tile, a multiple of 4
#define DOT_ZERO_POINT 0 // what dot4 subtracts from each row byte
#define SCREEN_SPEEDUP 1 // products per cycle of dot4 over those of vfma

// a * b + c. Margins allow for it rounding twice.
INLINE vfloat vfma(vfloat a, vfloat b, vfloat c) { return a * b + c; }
INLINE vdouble dmuladd(vdouble a, vdouble b, vdouble c) { return a * b + c; }

// a * b + c, rounded once.
INLINE vdouble dfma(vdouble a, vdouble b, vdouble c) {
    return (vdouble){fma(a[0], b[0], c[0]), fma(a[1], b[1], c[1])};
}

// These four return b where a is NaN.
INLINE vfloat vmin(vfloat a, vfloat b) { return (vfloat)blend(a < b, (vint)a, (vint)b); }
INLINE vfloat vmax(vfloat a, vfloat b) { return (vfloat)blend(a > b, (vint)a, (vint)b); }
INLINE vdouble dmin(vdouble a, vdouble b) {
    return (vdouble)blend((vint)(a < b), (vint)a, (vint)b);
}
INLINE vdouble dmax(vdouble a, vdouble b) {
    return (vdouble)blend((vint)(a > b), (vint)a, (vint)b);
}

INLINE vfloat vsqrt(vfloat v) {
    return (vfloat){sqrtf(v[0]), sqrtf(v[1]), sqrtf(v[2]), sqrtf(v[3])};
}
INLINE vdouble dsqrt(vdouble v) { return (vdouble){sqrt(v[0]), sqrt(v[1])}; }

INLINE uint32_t to_mask(vint where) {
    const vint bits = where & (vint){1, 2, 4, 8};
    return (uint32_t)(bits[0] | bits[1] | bits[2] | bits[3]);
}

// False where either side is NaN.
INLINE uint32_t mask_greater(vfloat a, vfloat b) { return to_mask(a > b); }
INLINE uint32_t mask_greater_double(vdouble a, vdouble b) {
    return (uint32_t)((a[0] > b[0]) | (a[1] > b[1]) << 1);
}
INLINE uint32_t mask_equal(vint a, vint b) { return to_mask(a == b); }

// The first LANES float16 values.
INLINE vfloat widen_halves(vint v) {
    const vint halves = (vint){v[0], v[0] >> 16, v[1], v[1] >> 16};
    const vint shifted = (halves & 0x7fff) << 13;
    const vint finite = (vint)((vfloat)shifted * 0x1p112f);
    const vint magnitude = blend(shifted >= 0x7c00 << 13, shifted | 0x7f800000, finite);
    return (vfloat)(magnitude | (((halves & 0x8000) != 0) & INT32_MIN));
}

// Adds to each lane the dot product of its four unsigned row bytes and four signed centre bytes.
INLINE vint dot4(vint sum, vint rows, vint centers) {
    UNROLL for (int shift = 0; shift < 32; shift += 8) {
        sum += (rows >> shift & 255) * (((centers >> shift & 255) ^ 128) - 128);
    }
    return sum;
}
