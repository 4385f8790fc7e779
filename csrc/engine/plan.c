// Sets up the first filter for runs and mini-batches. The screen is tried on a few rows first, and
// is watched afterwards; method.c says when it must give way to the float tile.
#include "engine.h"

static bool starts_with_screen(const fk_rows *rows, int64_t k) {
    return fk_prefers_screen(rows->method, rows->source.matrix.d, k, true);
}

int fk_plan_threads(const fk_rows *rows, int64_t k, int threads) {
    const fk_matrix *matrix = &rows->source.matrix;
    const double cycles = fk_dense_cost(matrix->n, k, matrix->d, starts_with_screen(rows, k));
    return fk_threads_for(&(fk_team){.threads = threads}, cycles);
}

fk_status fk_make_plan(fk_plan *plan, const fk_rows *rows, fk_plan_needs needs,
                       const double *centers, fk_team *team) {
    const fk_source *source = &rows->source;
    const bool screen = !plan->is_spent && starts_with_screen(rows, needs.k);
    fk_release(&plan->arena);
    *plan = (fk_plan){0};
    fk_codebook *book = &plan->book;
    *book =
        fk_allocate_codebook(&plan->arena, needs.k, source->matrix.d, screen, needs.groups[screen]);
    plan->workspace = fk_allocate_workspace(&plan->arena, book, needs.count, needs.threads);
    plan->watch = fk_watch_screen(rows->method, book, source->matrix.n);
    if (plan->arena.failed)
        return FK_NO_MEMORY;
    fk_status status = needs.by_nearness ? fk_group_centers(book, centers, team) : FK_OK;
    if (status == FK_OK)
        status = fk_encode_centers(book, source->frame, centers, NULL, NULL, team);
    if (status == FK_OK && fk_prefers_probe(&plan->watch, needs.count))
        status =
            fk_probe_screen(rows->method, source, book, &plan->workspace, team, &plan->is_spent);
    return status == FK_OK && plan->is_spent ? fk_make_plan(plan, rows, needs, centers, team)
                                             : status;
}

fk_status fk_planned_pass(fk_plan *plan, const fk_rows *rows, fk_pass *pass, fk_team *team) {
    pass->source = &rows->source;
    pass->weights = rows->weights;
    pass->book = &plan->book;
    pass->workspace = &plan->workspace;
    const fk_status status = fk_search_pass(pass, team);
    plan->is_spent = fk_gives_up_screen(&plan->watch, &pass->tally);
    return status;
}
