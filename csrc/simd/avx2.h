// AVX2. See generic.h for what each name means.
#pragma once

#include "eight_lanes.h"

#define CPU_NEEDS FK_X86_AVX2(0, 0)
#define TILE_CENTERS 4
#define DOT_BUNDLE 4
#define DOT_ZERO_POINT 0
#define SCREEN_SPEEDUP 3
#define SHORT_SPEEDUP 2

INLINE vint dot2(vint sum, vint rows, vint centers) {
    return sum + (vint)_mm256_madd_epi16((__m256i)rows, (__m256i)centers);
}

// Sums of two products, in 16 bits. They are widened only once for each bundle of words.
INLINE vint dot_bundle(vint sum, const vint *rows, const vint *centers, int words) {
    __m256i pairs = _mm256_setzero_si256();
    UNROLL for (int i = 0; i < words; i++) {
        pairs =
            _mm256_add_epi16(pairs, _mm256_maddubs_epi16((__m256i)rows[i], (__m256i)centers[i]));
    }
    return sum + (vint)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
}
