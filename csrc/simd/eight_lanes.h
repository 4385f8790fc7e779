// Everything but the dot product for 256-bit vectors: AVX2, FMA, F16C and BMI2.
#pragma once

#include <cpuid.h>
#include <immintrin.h>

#define LANES 8
#include "vectors.h"

// With 16 registers, GCC would sooner load a value at each use than spill another.
#define HAS_FEW_REGISTERS
INLINE vint in_register(vint v) {
    __asm__("" : "+x"(v));
    return v;
}

INLINE vint load_bytes(const void *from, int64_t count) {
    if (__builtin_constant_p(count) && count == 32)
        return load_vector(from);
    if (__builtin_constant_p(count) && count == 16)
        return (vint)_mm256_zextsi128_si256(_mm_loadu_si128(from));
    if (__builtin_constant_p(count) && count == 8)
        return (vint)_mm256_zextsi128_si256(_mm_loadl_epi64(from));
    const int32_t words = (int32_t)(count / 4);
    const vint whole = (vint)_mm256_maskload_epi32(from, (__m256i)(lane_numbers() < words));
    if (count % 4 == 0)
        return whole;
    int32_t rest = 0;
    for (int64_t i = count - 1; i >= 4 * words; i--)
        rest = rest << 8 | ((const uint8_t *)from)[i];
    return whole | ((lane_numbers() == words) & rest);
}

INLINE void store_low_bytes(uint8_t *to, vint v) {
    const vint gathered = (vint)_mm256_shuffle_epi8((__m256i)v, _mm256_set1_epi32(0x0c080400));
    const int32_t halves[2] = {gathered[0], gathered[4]};
    memcpy(to, halves, sizeof halves);
}

INLINE vint widen_bytes(vint v) {
    return (vint)_mm256_cvtepu8_epi32(_mm256_castsi256_si128((__m256i)v));
}
INLINE vint widen_signed_bytes(vint v) {
    return (vint)_mm256_cvtepi8_epi32(_mm256_castsi256_si128((__m256i)v));
}
INLINE vint widen_shorts(vint v) {
    return (vint)_mm256_cvtepu16_epi32(_mm256_castsi256_si128((__m256i)v));
}
INLINE vfloat widen_halves(vint v) { return _mm256_cvtph_ps(_mm256_castsi256_si128((__m256i)v)); }
INLINE vdouble widen_low(vfloat v) { return _mm256_cvtps_pd(_mm256_castps256_ps128(v)); }
INLINE vdouble widen_high(vfloat v) { return _mm256_cvtps_pd(_mm256_extractf128_ps(v, 1)); }
INLINE vfloat to_floats(vdouble low, vdouble high) {
    return _mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low));
}

INLINE vfloat vfma(vfloat a, vfloat b, vfloat c) { return _mm256_fmadd_ps(a, b, c); }
INLINE vdouble dfma(vdouble a, vdouble b, vdouble c) { return _mm256_fmadd_pd(a, b, c); }
INLINE vdouble dmuladd(vdouble a, vdouble b, vdouble c) { return dfma(a, b, c); }
INLINE vfloat vmin(vfloat a, vfloat b) { return _mm256_min_ps(a, b); }
INLINE vfloat vmax(vfloat a, vfloat b) { return _mm256_max_ps(a, b); }
INLINE vdouble dmin(vdouble a, vdouble b) { return _mm256_min_pd(a, b); }
INLINE vdouble dmax(vdouble a, vdouble b) { return _mm256_max_pd(a, b); }
INLINE vfloat vsqrt(vfloat v) { return _mm256_sqrt_ps(v); }
INLINE vdouble dsqrt(vdouble v) { return _mm256_sqrt_pd(v); }

INLINE uint32_t mask_greater(vfloat a, vfloat b) {
    return (uint32_t)_mm256_movemask_ps((__m256)(a > b));
}
INLINE uint32_t mask_greater_double(vdouble a, vdouble b) {
    return (uint32_t)_mm256_movemask_pd((__m256d)(a > b));
}
INLINE uint32_t mask_equal(vint a, vint b) {
    return (uint32_t)_mm256_movemask_ps((__m256)(a == b));
}

INLINE vint choose(uint32_t mask, vint set, vint clear) {
    const __m256i sign_bits =
        _mm256_sllv_epi32(_mm256_set1_epi32((int32_t)mask), (__m256i)(31 - lane_numbers()));
    return (vint)_mm256_blendv_ps((__m256)clear, (__m256)set, (__m256)sign_bits);
}
INLINE vint choose_less(vfloat a, vfloat b, vint less, vint otherwise) {
    return (vint)_mm256_blendv_ps((__m256)otherwise, (__m256)less, (__m256)(a < b));
}

INLINE vint permute_by_bytes(vint v, uint64_t sources) {
    const __m256i index = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128((long long)sources));
    return (vint)_mm256_permutevar8x32_epi32((__m256i)v, index);
}

// One byte per bit of the mask, each 0 or 1.
INLINE uint64_t spread_bits(uint32_t mask) { return _pdep_u64(mask, 0x0101010101010101); }

INLINE vint compress(uint32_t mask, vint v) {
    return permute_by_bytes(v, _pext_u64(0x0706050403020100, spread_bits(mask) * 255));
}
INLINE vint expand(uint32_t mask, vint packed) {
    return permute_by_bytes(packed, spread_bits(mask) * 0x0101010101010100); // bits set below each
}

INLINE vfloat lookup(const float *table, int64_t size, vint index) {
    if (size <= 8)
        return _mm256_permutevar8x32_ps(_mm256_loadu_ps(table), (__m256i)index);
    return _mm256_i32gather_ps(table, (__m256i)index, 4);
}

INLINE vint rotate(vint v, int by) {
    return (vint)_mm256_permutevar8x32_epi32((__m256i)v, (__m256i)(lane_numbers() + by));
}

INLINE void transpose(vint v[LANES]) {
    __m256i pairs[8], quads[8];
    UNROLL for (int i = 0; i < 8; i += 2) {
        pairs[i] = _mm256_unpacklo_epi32((__m256i)v[i], (__m256i)v[i + 1]);
        pairs[i + 1] = _mm256_unpackhi_epi32((__m256i)v[i], (__m256i)v[i + 1]);
    }
    UNROLL for (int i = 0; i < 8; i += 2) {
        const int from = (i & 4) + (i & 2) / 2;
        quads[i] = _mm256_unpacklo_epi64(pairs[from], pairs[from + 2]);
        quads[i + 1] = _mm256_unpackhi_epi64(pairs[from], pairs[from + 2]);
    }
    UNROLL for (int i = 0; i < 4; i++) {
        v[i] = (vint)_mm256_permute2x128_si256(quads[i], quads[i + 4], 0x20);
        v[i + 4] = (vint)_mm256_permute2x128_si256(quads[i], quads[i + 4], 0x31);
    }
}

INLINE void transpose_doubles(vdouble v[DOUBLE_LANES]) {
    const __m256d pairs[4] = {_mm256_unpacklo_pd(v[0], v[1]), _mm256_unpackhi_pd(v[0], v[1]),
                              _mm256_unpacklo_pd(v[2], v[3]), _mm256_unpackhi_pd(v[2], v[3])};
    UNROLL for (int i = 0; i < 2; i++) {
        v[i] = _mm256_permute2f128_pd(pairs[i], pairs[i + 2], 0x20);
        v[i + 2] = _mm256_permute2f128_pd(pairs[i], pairs[i + 2], 0x31);
    }
}
