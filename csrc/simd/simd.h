// The few operations that C's vector extensions lack.
//
// Each instruction set's header defines the same names; generic.h says what they mean. A mask is
// an integer with one bit per lane. To add a set, write its header and name it in CMakeLists.txt.
#pragma once

#include FK_ISA_HEADER

#ifndef HAS_MASKED_STORE
INLINE void store_bytes(void *to, vint v, int64_t count) {
    if (count == VECTOR_BYTES)
        store_vector(to, v);
    else
        memcpy(to, &v, (size_t)count);
}
#endif

#ifndef HAS_FEW_REGISTERS
INLINE vint in_register(vint v) { return v; }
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

// Adds to each lane the dot product of its two pairs of signed 16-bit values. A set that has a fast
// one defines it, with its products per cycle over those of vfma.
#ifndef SHORT_SPEEDUP
#define SHORT_SPEEDUP 1
INLINE vint dot2(vint sum, vint rows, vint centers) {
    const vint low = ((vint)((vuint)rows << 16) >> 16) * ((vint)((vuint)centers << 16) >> 16);
    return (vint)((vuint)sum + (vuint)low + (vuint)((rows >> 16) * (centers >> 16)));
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
