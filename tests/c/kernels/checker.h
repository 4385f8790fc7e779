// Checks each kernel alone against plain C, in the manner of dav1d's checkasm.
#pragma once

#include "engine/engine.h"
#include "problem.h"

// One problem under one instruction set. All that `room` gives is freed after it.
typedef struct {
    const fk_kernels *cpu;
    const problem *p;
    const fk_matrix *matrix;
    const double *centers;
    fk_span all, listed; // every row, and every other one from the last
    void *buffer;
    fk_arena *arena;
} bench;

static inline void *room(const bench *b, int64_t count, size_t size) {
    return fk_allocate_zeros(b->arena, count, size);
}

static inline const double *row_of(const bench *b, int64_t row) {
    return b->p->values + row * b->p->d;
}

static inline double gap(const bench *b, int64_t row, int64_t label) {
    return squared(row_of(b, row), b->centers + label * b->p->d, b->p->d);
}

// Runs a call once or, when timing, again and again. The call must give the same result each time.
#define CALL(name, ...)                                                                            \
    for (start_clock(); runs_again(name);)                                                         \
    __VA_ARGS__
void start_clock(void);
bool runs_again(const char *name);

void check_rows(const bench *b);
void check_search(const bench *b);
void check_tree(const bench *b);
void check_sums(const bench *b);
void check_pairs(const bench *b);
void check_draft(const bench *b);
void check_dither(const bench *b);
