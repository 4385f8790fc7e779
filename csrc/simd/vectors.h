// The vector types. An instruction set's header defines LANES, and then includes this.
#pragma once

#include <stdint.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")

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
