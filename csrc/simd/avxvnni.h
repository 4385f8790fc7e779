// AVX2 with the 256-bit VNNI of Intel's laptop and desktop CPUs. generic.h says what names mean.
#pragma once

#include "eight_lanes.h"

#define CPU_NEEDS FK_X86_AVX2(0, 0), .leaf7_1_a = 1 << 4
#define TILE_CENTERS 4
#define DOT_ZERO_POINT 0
#define SCREEN_SPEEDUP 4
#define SHORT_SPEEDUP 2

// In assembly for the reason that avx512.h gives. Without {vex} it would be AVX-512's instruction.
INLINE vint dot4(vint sum, vint rows, vint centers) {
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(rows), "x"(centers));
    return sum;
}

INLINE vint dot2(vint sum, vint rows, vint centers) {
    __asm__("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sum) : "x"(rows), "x"(centers));
    return sum;
}
