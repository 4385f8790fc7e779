// Counts of work, added up after each pass. Nothing reads them but tests.
#include <stdatomic.h>

#include "engine.h"

static _Atomic int64_t counts[FK_COUNT_KINDS];

const char *fk_count_name(fk_count_kind kind) {
#define AS_NAME(name) #name,
    static const char *const names[] = {FK_COUNTS(AS_NAME)};
    return names[kind];
}

int64_t fk_count_of(fk_count_kind kind) { return atomic_load(counts + kind); }

void fk_count(fk_count_kind kind, int64_t more) {
    if (more)
        atomic_fetch_add_explicit(counts + kind, more, memory_order_relaxed);
}

void fk_count_tally(const fk_tally *tally, fk_method filter) {
    fk_count(filter == FK_SKETCHES      ? FK_COUNT_sketch_pairs
             : filter == FK_BYTE_SCREEN ? FK_COUNT_screen_pairs
                                        : FK_COUNT_float_pairs,
             tally->filtered);
    fk_count(FK_COUNT_lone_pairs, tally->lone);
    fk_count(FK_COUNT_sketched_rows, tally->sketched);
    fk_count(FK_COUNT_refined_pairs, tally->refined);
    fk_count(FK_COUNT_ordered_pairs, tally->ordered);
    fk_count(FK_COUNT_searched_rows, tally->rows);
    fk_count(FK_COUNT_encoded_rows, tally->encoded);
}
