// AVX-512 F, BW, DQ, VL and VNNI. See generic.h for what each name means.
#pragma once

#include <cpuid.h>
#include <immintrin.h>

#define LANES 16
#include "vectors.h"

#define CPU_NEEDS                                                                                  \
    FK_X86_AVX2(0xe0, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL),                   \
        .leaf7_c = bit_AVX512VNNI
#define HAS_MASKED_STORE
#define TILE_CENTERS 12
#define DOT_ZERO_POINT 0
#define SCREEN_SPEEDUP 4
#define SHORT_SPEEDUP 2

INLINE vint load_bytes(const void *from, int64_t count) {
    if (__builtin_constant_p(count) && count == 64)
        return load_vector(from);
    if (__builtin_constant_p(count) && count == 32)
        return (vint)_mm512_zextsi256_si512(_mm256_loadu_si256(from));
    if (__builtin_constant_p(count) && count == 16)
        return (vint)_mm512_zextsi128_si512(_mm_loadu_si128(from));
    const uint64_t mask = _bzhi_u64(UINT64_MAX, (unsigned)count);
    // A narrow load crosses fewer cache lines.
    if (count <= 16)
        return (vint)_mm512_zextsi128_si512(_mm_maskz_loadu_epi8((__mmask16)mask, from));
    if (count <= 32)
        return (vint)_mm512_zextsi256_si512(_mm256_maskz_loadu_epi8((__mmask32)mask, from));
    return (vint)_mm512_maskz_loadu_epi8(mask, from);
}

INLINE void store_bytes(void *to, vint v, int64_t count) {
    _mm512_mask_storeu_epi8(to, _bzhi_u64(UINT64_MAX, (unsigned)count), (__m512i)v);
}

INLINE void store_low_bytes(uint8_t *to, vint v) {
    _mm_storeu_si128((__m128i *)to, _mm512_cvtepi32_epi8((__m512i)v));
}

INLINE vint widen_bytes(vint v) {
    return (vint)_mm512_cvtepu8_epi32(_mm512_castsi512_si128((__m512i)v));
}
INLINE vint widen_signed_bytes(vint v) {
    return (vint)_mm512_cvtepi8_epi32(_mm512_castsi512_si128((__m512i)v));
}
INLINE vint widen_shorts(vint v) {
    return (vint)_mm512_cvtepu16_epi32(_mm512_castsi512_si256((__m512i)v));
}
INLINE vfloat widen_halves(vint v) { return _mm512_cvtph_ps(_mm512_castsi512_si256((__m512i)v)); }
INLINE vdouble widen_low(vfloat v) { return _mm512_cvtps_pd(_mm512_castps512_ps256(v)); }
INLINE vdouble widen_high(vfloat v) { return _mm512_cvtps_pd(_mm512_extractf32x8_ps(v, 1)); }
INLINE vfloat to_floats(vdouble low, vdouble high) {
    return _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(low)), _mm512_cvtpd_ps(high),
                              1);
}

INLINE vfloat vfma(vfloat a, vfloat b, vfloat c) { return _mm512_fmadd_ps(a, b, c); }
INLINE vdouble dfma(vdouble a, vdouble b, vdouble c) { return _mm512_fmadd_pd(a, b, c); }
INLINE vdouble dmuladd(vdouble a, vdouble b, vdouble c) { return dfma(a, b, c); }
INLINE vfloat vmin(vfloat a, vfloat b) { return _mm512_min_ps(a, b); }
INLINE vfloat vmax(vfloat a, vfloat b) { return _mm512_max_ps(a, b); }
INLINE vdouble dmin(vdouble a, vdouble b) { return _mm512_min_pd(a, b); }
INLINE vdouble dmax(vdouble a, vdouble b) { return _mm512_max_pd(a, b); }
INLINE vfloat vsqrt(vfloat v) { return _mm512_sqrt_ps(v); }
INLINE vdouble dsqrt(vdouble v) { return _mm512_sqrt_pd(v); }

INLINE uint32_t mask_greater(vfloat a, vfloat b) { return _mm512_cmp_ps_mask(a, b, _CMP_GT_OQ); }
INLINE uint32_t mask_greater_double(vdouble a, vdouble b) {
    return _mm512_cmp_pd_mask(a, b, _CMP_GT_OQ);
}
INLINE uint32_t mask_equal(vint a, vint b) {
    return _mm512_cmpeq_epi32_mask((__m512i)a, (__m512i)b);
}

INLINE vint choose(uint32_t mask, vint set, vint clear) {
    return (vint)_mm512_mask_mov_epi32((__m512i)clear, (__mmask16)mask, (__m512i)set);
}
INLINE vint choose_less(vfloat a, vfloat b, vint less, vint otherwise) {
    return choose(mask_greater(b, a), less, otherwise);
}

// The merging forms: the zeroing ones have a false dependency on AMD Zen 4 and 5.
INLINE vint compress(uint32_t mask, vint v) {
    return (vint)_mm512_mask_compress_epi32((__m512i)v, (__mmask16)mask, (__m512i)v);
}
INLINE vint expand(uint32_t mask, vint packed) {
    return (vint)_mm512_mask_expand_epi32((__m512i)packed, (__mmask16)mask, (__m512i)packed);
}

INLINE vfloat lookup(const float *table, int64_t size, vint index) {
    if (size > 256) // up to here, permutes beat a gather
        return _mm512_i32gather_ps((__m512i)index, table, 4);
    vfloat found = {0};
    for (int32_t page = 0; page < size; page += 32) {
        const vfloat entries = _mm512_permutex2var_ps(_mm512_loadu_ps(table + page), (__m512i)index,
                                                      _mm512_loadu_ps(table + page + 16));
        found =
            (vfloat)choose(mask_equal(index & ~31, splat_int(page)), (vint)entries, (vint)found);
    }
    return found;
}

INLINE vint rotate(vint v, int by) {
    return (vint)_mm512_permutexvar_epi32((__m512i)(lane_numbers() + by), (__m512i)v);
}

// Four rounds of a perfect shuffle. Where only the first outputs are used, most of it folds away.
INLINE void transpose(vint v[LANES]) {
    const vint low = (lane_numbers() >> 1) + ((lane_numbers() & 1) << 4), high = low + 8;
    UNROLL for (int round = 0; round < 4; round++) {
        vint zipped[LANES];
        UNROLL for (int i = 0; i < 8; i++) {
            const __m512i a = (__m512i)v[i], b = (__m512i)v[i + 8];
            zipped[2 * i] = (vint)_mm512_permutex2var_epi32(a, (__m512i)low, b);
            zipped[2 * i + 1] = (vint)_mm512_permutex2var_epi32(a, (__m512i)high, b);
        }
        UNROLL for (int i = 0; i < LANES; i++) v[i] = zipped[i];
    }
}

// In assembly because GCC 12 copies the accumulator around the intrinsic, and then spills a tile.
INLINE vint dot4(vint sum, vint rows, vint centers) {
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(rows), "v"(centers));
    return sum;
}

INLINE vint dot2(vint sum, vint rows, vint centers) {
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(rows), "v"(centers));
    return sum;
}

// Each round interleaves the first half of the vectors with the second.
INLINE void transpose_doubles(vdouble v[DOUBLE_LANES]) {
    const vlong low = {0, 8, 1, 9, 2, 10, 3, 11};
    UNROLL for (int round = 0; round < 3; round++) {
        vdouble mixed[8];
        UNROLL for (int i = 0; i < 8; i++) {
            mixed[i] = _mm512_permutex2var_pd(v[i / 2], (__m512i)(low + i % 2 * 4), v[i / 2 + 4]);
        }
        UNROLL for (int i = 0; i < 8; i++) v[i] = mixed[i];
    }
}
