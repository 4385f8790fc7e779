// What every kernel and the engine build on.
//
// Kernels neither allocate nor start threads. Each asserts what it assumes; the checkers in tests/c
// are built with assertions, and the package without.
#pragma once

#include <assert.h>
#include <math.h>
#include <stddef.h>

#include "fastkm.h"

#define FK_CHUNK_ROWS 1024 // the most rows that one kernel call takes
#define FK_PANEL_ROWS 32   // every kernel set's panel divides this
#define FK_PAD 32          // per-column and per-centre arrays are padded to a multiple of this
#define FK_CACHE_LINE 64

// A row stays where its cluster would keep less than this share of its mass, which may be rounding.
#define FK_LEAST_REST 1e-9

static inline int64_t fk_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t fk_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t fk_clamp(int64_t x, int64_t low, int64_t high) {
    return fk_max(low, fk_min(x, high));
}
static inline int64_t fk_divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
static inline int64_t fk_round_up(int64_t a, int64_t b) { return fk_divide_up(a, b) * b; }

static inline bool fk_is_aligned(const void *memory) {
    return (uintptr_t)memory % FK_CACHE_LINE == 0;
}
