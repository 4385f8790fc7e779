// Gathers the centres that still move into a few groups, so that the others' bounds stop wearing.
//
// A group's lower bounds stay true when it only loses members. So most groups just give up their
// movers; the few that are rebuilt get an infinite drift, and every row looks at them once.
#include <stdlib.h>

#include "engine.h"

#define MAX_GROWTH 1.25 // of a rebuilt group, over the mean size

typedef struct {
    int64_t group, resting;
} census;

static int by_resting(const void *left, const void *right) {
    const census *a = left, *b = right;
    return (int)(a->resting != b->resting ? a->resting - b->resting : a->group - b->group);
}

// Appends the labels of one group's moving or resting centres.
static int64_t *list_members(const fk_codebook *book, const fk_drift *drift, int64_t group,
                             bool moving, int64_t *labels) {
    for (int64_t slot = book->slots_of[group].first; slot < book->slots_of[group].end; slot++) {
        const int32_t label = book->terms[slot].label;
        if ((drift->by_label[label] > 0) == moving)
            *labels++ = label;
    }
    return labels;
}

// Sets each group's drift: infinite for those with the fewest resting centres, as many as it takes
// to hold all movers, and zero for the rest. Returns their number.
static int64_t choose_rebuilt(const fk_codebook *book, census *counts, int64_t movers,
                              fk_drift *drift) {
    qsort(counts, (size_t)book->groups, sizeof *counts, by_resting);
    const double room = MAX_GROWTH * (double)book->k / (double)book->groups;
    int64_t rebuilt = 0, members = movers;
    for (const census *next = counts; next < counts + book->groups; next++) {
        const bool taken = next->resting == 0 || (double)members > room * (double)rebuilt;
        drift->by_group[next->group] = taken ? INFINITY : 0;
        members += taken ? next->resting : 0;
        rebuilt += taken;
    }
    return rebuilt;
}

fk_status fk_gather_movers(fk_codebook *book, fk_drift *drift) {
    const int64_t k = book->k, groups = book->groups;
    fk_arena arena = {0};
    census *counts = fk_allocate(&arena, groups, sizeof *counts);
    int64_t *pool = fk_allocate(&arena, 2 * k + groups, sizeof *pool);
    if (arena.failed) {
        fk_release(&arena);
        return FK_NO_MEMORY;
    }
    int64_t *order = pool + k, *sizes = order + k, movers = k;
    for (int64_t g = 0; g < groups; g++) {
        counts[g] = (census){g, list_members(book, drift, g, false, pool) - pool};
        movers -= counts[g].resting;
    }
    int64_t rebuilt = choose_rebuilt(book, counts, movers, drift);

    // Slot order keeps neighbours together.
    int64_t *pool_end = pool;
    for (int64_t g = 0; g < groups; g++)
        pool_end = drift->by_group[g] ? list_members(book, drift, g, false, pool_end) : pool_end;
    for (int64_t g = 0; g < groups; g++)
        pool_end = list_members(book, drift, g, true, pool_end);

    int64_t *placed = order;
    for (int64_t g = 0; g < groups; placed += sizes[g++]) {
        if (drift->by_group[g] == 0) {
            sizes[g] = list_members(book, drift, g, false, placed) - placed;
            continue;
        }
        const int64_t left = pool_end - pool, share = fk_round_up(left / rebuilt, 4);
        sizes[g] = --rebuilt ? fk_min(share, left - rebuilt) : left;
        for (int64_t i = 0; i < sizes[g]; i++)
            placed[i] = *pool++;
    }
    fk_fill_slots(book, order, sizes);
    fk_count(FK_COUNT_regroupings, 1);
    fk_release(&arena);
    return FK_OK;
}
