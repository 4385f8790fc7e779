// 64-bit Arm with the dot-product extension. See generic.h for what each name means.
#pragma once

#include <arm_neon.h>

#include "four_lanes.h"

#define CPU_NEEDS .hwcap = 1 << 20 // HWCAP_ASIMDDP
#define TILE_CENTERS 8
#define DOT_ZERO_POINT 128 // sdot needs both sides signed
#define SCREEN_SPEEDUP 4

INLINE vfloat vfma(vfloat a, vfloat b, vfloat c) { return vfmaq_f32(c, a, b); }
INLINE vdouble dfma(vdouble a, vdouble b, vdouble c) { return vfmaq_f64(c, a, b); }
INLINE vdouble dmuladd(vdouble a, vdouble b, vdouble c) { return dfma(a, b, c); }
INLINE vfloat vmin(vfloat a, vfloat b) { return vminnmq_f32(a, b); }
INLINE vfloat vmax(vfloat a, vfloat b) { return vmaxnmq_f32(a, b); }
INLINE vdouble dmin(vdouble a, vdouble b) { return vminnmq_f64(a, b); }
INLINE vdouble dmax(vdouble a, vdouble b) { return vmaxnmq_f64(a, b); }
INLINE vfloat vsqrt(vfloat v) { return vsqrtq_f32(v); }
INLINE vdouble dsqrt(vdouble v) { return vsqrtq_f64(v); }

INLINE uint32_t to_mask(vint where) { return (uint32_t)vaddvq_s32(where & (vint){1, 2, 4, 8}); }
INLINE uint32_t mask_greater(vfloat a, vfloat b) { return to_mask(a > b); }
INLINE uint32_t mask_equal(vint a, vint b) { return to_mask(a == b); }
INLINE uint32_t mask_greater_double(vdouble a, vdouble b) {
    return (uint32_t)vaddvq_s64((int64x2_t)((vlong)(a > b) & (vlong){1, 2}));
}

INLINE vfloat widen_halves(vint v) { return vcvt_f32_f16(vreinterpret_f16_s32(vget_low_s32(v))); }

INLINE vint dot4(vint sum, vint rows, vint centers) {
    return vdotq_s32(sum, veorq_s8((int8x16_t)rows, vdupq_n_s8(INT8_MIN)), (int8x16_t)centers);
}
