// A cheap rotation that spreads each column over as many as 64.
//
// One large value sets the step of a whole row's codes. Rotating rows and centres alike keeps their
// dot products, and evens out heavy tails and dominant columns before they are rounded.
#pragma once

#include "kernels/rows/load.h"

// Each stage is orthogonal but for three roundings, so the result is off by 18 u |values| at most.
#define MIX_STAGES 6
#define ROOT_HALF 0.70710678f

// Butterflies between the two halves, with the lanes of one turned. An odd vector goes first, so
// that the next stage takes it.
INLINE void mix_stage(const vfloat *from, vfloat *to, int64_t vectors, int turn) {
    const int64_t half = vectors / 2;
    if (vectors % 2)
        *to++ = from[vectors - 1];
    for (int64_t i = 0; i < half; i++) {
        const vfloat turned = (vfloat)rotate((vint)from[half + i], turn % LANES) * ROOT_HALF;
        to[2 * i] = vfma(from[i], splat(ROOT_HALF), turned);
        to[2 * i + 1] = vfma(from[i], splat(ROOT_HALF), -turned);
    }
}

// Columns past the last whole vector stay as they are. Both arrays are aligned.
static void mix_columns(float *values, float *spare, int64_t d) {
    static const int turns[MIX_STAGES] = {0, 1, 2, 4, 8, 3};
    UNROLL for (int stage = 0; stage < MIX_STAGES; stage += 2) {
        if (d < 16 << stage) // narrow rows have no more room to spread
            return;
        mix_stage((vfloat *)values, (vfloat *)spare, d / LANES, turns[stage]);
        mix_stage((vfloat *)spare, (vfloat *)values, d / LANES, turns[stage + 1]);
    }
}
