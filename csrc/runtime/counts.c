// Counts of work, added up after each pass. Nothing reads them but tests.
#include <stdatomic.h>

#include "runtime.h"

#define STRIPES 64 // threads that added to one would fight over its cache line

static struct {
    _Alignas(128) _Atomic int64_t counts[FK_COUNT_KINDS];
} stripes[STRIPES];
static _Atomic unsigned threads_seen;
static _Thread_local _Atomic int64_t *own;

const char *fk_count_name(fk_count_kind kind) {
#define AS_NAME(name) #name,
    static const char *const names[] = {FK_COUNTS(AS_NAME)};
    return names[kind];
}

int64_t fk_count_of(fk_count_kind kind) {
    int64_t sum = 0;
    for (int stripe = 0; stripe < STRIPES; stripe++)
        sum += atomic_load(stripes[stripe].counts + kind);
    return sum;
}

void fk_count(fk_count_kind kind, int64_t more) {
    if (!more)
        return;
    if (!own)
        own = stripes[atomic_fetch_add(&threads_seen, 1) % STRIPES].counts;
    atomic_fetch_add_explicit(own + kind, more, memory_order_relaxed);
}

void fk_count_tally(const fk_tally *tally, fk_method filter) {
    static const fk_count_kind kinds[] = {[FK_FLOAT_TILE] = FK_COUNT_float_pairs,
                                          [FK_SHORT_TILE] = FK_COUNT_short_pairs,
                                          [FK_BYTE_SCREEN] = FK_COUNT_screen_pairs,
                                          [FK_SKETCHES] = FK_COUNT_sketch_pairs};
    fk_count(kinds[filter], tally->filtered);
    fk_count(FK_COUNT_lone_pairs, tally->lone);
    fk_count(FK_COUNT_sketched_rows, tally->sketched);
    fk_count(FK_COUNT_refined_pairs, tally->refined);
    fk_count(FK_COUNT_ordered_pairs, tally->ordered);
    fk_count(FK_COUNT_costed_pairs, tally->costed);
    fk_count(FK_COUNT_searched_rows, tally->rows);
    fk_count(FK_COUNT_encoded_rows, tally->encoded);
}
