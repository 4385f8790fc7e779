// What the engine needs from the machine: kernels, threads and memory.
#pragma once

#include <stddef.h>

#include "kernels/kernels.h"

// The kernels chosen by fk_select_isa.
const fk_kernels *fk_cpu(void);
// The index-th set that runs on a CPU with these bits, best first, or NULL.
const fk_kernels *fk_kernels_for(fk_cpu_needs has, int index);

void fk_count(fk_count_kind kind, int64_t more);
void fk_count_tally(const fk_tally *tally, fk_method filter);

typedef void fk_task(void *context, int64_t task, int thread);

// Runs each task once, in any order, on threads numbered below `threads`. A task should be short:
// interrupts are noticed between tasks.
fk_status fk_parallel(fk_team *team, int threads, int64_t tasks, fk_task *run, void *context);

// How many of the team to wake for about `cycles` of work.
int fk_threads_for(const fk_team *team, double cycles);

// Owns allocations that are freed together. A failure is remembered, so check `failed` once.
typedef struct {
    struct fk_allocation *last;
    char *spare; // what small allocations have left of their block
    size_t spare_bytes;
    bool failed;
} fk_arena;

// Both are aligned to a cache line.
void *fk_allocate(fk_arena *arena, int64_t count, size_t size);
void *fk_allocate_zeros(fk_arena *arena, int64_t count, size_t size);
void fk_release(fk_arena *arena);

static inline fk_status fk_status_of(const fk_arena *arena) {
    return arena->failed ? FK_NO_MEMORY : FK_OK;
}

// An arena that is released when its block is left, and a call whose failure leaves the function.
#define FK_SCOPED __attribute__((cleanup(fk_release)))
#define FK_TRY(call)                                                                               \
    do {                                                                                           \
        const fk_status tried_ = (call);                                                           \
        if (tried_ != FK_OK)                                                                       \
            return tried_;                                                                         \
    } while (0)

// One block of memory for each thread, no two on the same cache line.
typedef struct {
    char *base;
    int64_t stride;
} fk_scratch;

static inline fk_scratch fk_allocate_scratch(fk_arena *arena, int64_t threads, int64_t bytes) {
    const int64_t stride = fk_round_up(bytes, 128);
    return (fk_scratch){fk_allocate(arena, threads, (size_t)stride), stride};
}

static inline void *fk_scratch_of(fk_scratch scratch, int64_t thread) {
    return scratch.base + thread * scratch.stride;
}

// A lock for work of under a microsecond.
typedef _Atomic int fk_lock;
void fk_acquire(fk_lock *lock);
void fk_unlock(fk_lock *lock);
