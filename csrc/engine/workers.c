// Each thread counts its own work, so that none waits for another.
#include "engine.h"

fk_scratch fk_allocate_workers(fk_arena *arena, int threads, int64_t scratch_bytes) {
    const fk_scratch workers =
        fk_allocate_scratch(arena, threads, (int64_t)sizeof(fk_worker) + scratch_bytes);
    for (int thread = 0; workers.base && thread < threads; thread++)
        ((fk_worker *)fk_scratch_of(workers, thread))->tally = (fk_tally){0};
    return workers;
}

fk_tally fk_collect_tally(fk_scratch workers, int threads, fk_method filter) {
    fk_tally all = {0};
    for (int thread = 0; thread < threads; thread++) {
        fk_worker *worker = fk_scratch_of(workers, thread);
        fk_add_tally(&all, &worker->tally);
        worker->tally = (fk_tally){0};
    }
    fk_count_tally(&all, filter);
    return all;
}
