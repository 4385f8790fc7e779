// Mini-batch steps: some rows are labelled, and pull the centres toward them.
#include "engine.h"

struct fk_batcher {
    fk_arena arena;
    fk_rows *rows;
    fk_plan_needs needs;
    fk_plan plan;
};

fk_status fk_batcher_create(fk_rows *rows, int64_t k, int threads, fk_batcher **created) {
    fk_arena arena = {0};
    fk_batcher *batcher = *created = fk_allocate(&arena, 1, sizeof *batcher);
    if (!batcher)
        return FK_NO_MEMORY;
    *batcher = (fk_batcher){.arena = arena, .rows = rows};
    batcher->needs = (fk_plan_needs){.k = k, .threads = fk_plan_threads(rows, k, threads)};
    return FK_OK;
}

void fk_batcher_destroy(fk_batcher *batcher) {
    if (batcher) {
        fk_release(&batcher->plan.arena);
        fk_release(&batcher->arena);
    }
}

fk_status fk_batcher_step(fk_batcher *batcher, const fk_batch *batch, fk_team *team) {
    fk_rows *rows = batcher->rows;
    fk_plan *plan = &batcher->plan;
    batcher->needs.count = batch->count;
    fk_status status = fk_renew_plan(plan, rows, batcher->needs, batch->centers, team);
    fk_pass pass = {.span = {batch->indices, 0, batch->count}, .labels = batch->labels};
    if (status == FK_OK)
        status = fk_planned_pass(plan, rows, &pass, team);
    return status == FK_OK ? fk_nudge_centers(rows, batcher->needs.k, batch, team) : status;
}
