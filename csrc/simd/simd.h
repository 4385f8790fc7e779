// Vector types, and the few operations that C's vector extensions lack.
//
// Each instruction set's header defines the same names; generic.h says what they mean. A mask is
// an integer with one bit per lane.
#pragma once

#include <stdint.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")

#if defined(FK_ISA_AVX512)
#define LANES 16
#elif defined(FK_ISA_AVX2)
#define LANES 8
#else
#define LANES 4
#endif
#define VECTOR_BYTES (4 * LANES)
#define DOUBLE_LANES (LANES / 2)
#define ALL_LANES ((1u << LANES) - 1)

typedef float vfloat __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t vint __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t vuint __attribute__((vector_size(VECTOR_BYTES)));
typedef double vdouble __attribute__((vector_size(VECTOR_BYTES)));
typedef int64_t vlong __attribute__((vector_size(VECTOR_BYTES)));

INLINE vfloat splat(float x) { return x - (vfloat){0}; }
INLINE vint splat_int(int32_t x) { return x + (vint){0}; }
INLINE vdouble splat_double(double x) { return x - (vdouble){0}; }

INLINE vint load_vector(const void *from) {
    vint v;
    memcpy(&v, from, sizeof v);
    return v;
}

INLINE void store_vector(void *to, vint v) { memcpy(to, &v, sizeof v); }

INLINE vint lane_numbers(void) {
    static const int32_t numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return load_vector(numbers);
}

#if defined(FK_ISA_AVX512)
#include "avx512.h"
#elif defined(FK_ISA_AVX2)
#include "avx2.h"
#elif defined(FK_ISA_NEON)
#include "neon.h"
#else
#include "generic.h"
#endif

#ifndef FK_ISA_AVX512
INLINE void store_bytes(void *to, vint v, int64_t count) {
    if (count == VECTOR_BYTES)
        store_vector(to, v);
    else
        memcpy(to, &v, (size_t)count);
}
#endif

// Where DOT_BUNDLE is above 1, bytes 0 and 1 of a bundle's words share a 16-bit sum, as do bytes 2
// and 3. The centre codes of either sign that share one must add up to 128 at most.
#ifndef DOT_BUNDLE
#define DOT_BUNDLE 1
INLINE vint dot_bundle(vint sum, const vint *rows, const vint *centers, int words) {
    (void)words;
    return dot4(sum, *rows, *centers);
}
#endif

INLINE uint32_t first_lanes(int64_t count) {
    return count >= LANES ? ALL_LANES : (1u << count) - 1;
}

INLINE vfloat choose_float(uint32_t mask, vfloat set, vfloat clear) {
    return (vfloat)choose(mask, (vint)set, (vint)clear);
}

INLINE vfloat vabs(vfloat v) { return (vfloat)((vint)v & INT32_MAX); }
INLINE vdouble dabs(vdouble v) { return (vdouble)((vlong)v & INT64_MAX); }

INLINE float sum_lanes(vfloat v) {
    UNROLL for (int by = LANES / 2; by > 0; by /= 2) v += (vfloat)rotate((vint)v, by);
    return v[0];
}

INLINE float max_lane(vfloat v) {
    UNROLL for (int by = LANES / 2; by > 0; by /= 2) v = vmax(v, (vfloat)rotate((vint)v, by));
    return v[0];
}

INLINE double sum_double_lanes(vdouble v) {
    UNROLL for (int by = LANES / 2; by > 1; by /= 2) v += (vdouble)rotate((vint)v, by);
    return v[0];
}

INLINE double max_double_lane(vdouble v) {
    UNROLL for (int by = LANES / 2; by > 1; by /= 2) v = dmax(v, (vdouble)rotate((vint)v, by));
    return v[0];
}
