// Sets up the first filter for passes over prepared rows. Sketches and the screen are tried on a
// few rows first, and are watched afterwards; method.c says when each must give way.
#include "engine.h"

#define RETRY_GROWTH 2 // of k, after sketches have lost

int fk_plan_threads(const fk_rows *rows, int64_t k, int threads) {
    const fk_matrix *matrix = &rows->source.matrix;
    return fk_threads_for(&(fk_team){.threads = threads},
                          fk_dense_cost(matrix->n, k, matrix->d, rows->filter));
}

static fk_status choose_filter(fk_rows *rows, const double *centers, int64_t k, fk_team *team,
                               fk_method *filter) {
    const fk_source *source = &rows->source;
    *filter = rows->filter == FK_FLOAT_TILE ? fk_one_pass_filter(rows->method, &source->matrix, k)
                                            : rows->filter;
    const bool may_pay =
        k > RETRY_GROWTH * rows->sketches_lost_at && fk_has_room_for_sketches(rows) &&
        fk_prefers_sketches(rows->method, source, k, FK_SEARCH_PAIRS, FK_FIT_PASSES);
    if (!may_pay && *filter != FK_SKETCHES)
        return FK_OK;
    fk_status status = fk_give_axes(rows);
    bool too_weak = false;
    if (status == FK_OK && may_pay && !source->sketches)
        status = fk_probe_sketches(source, centers, k, FK_FIT_PASSES, team, &too_weak);
    if (too_weak)
        rows->sketches_lost_at = k;
    else
        *filter = FK_SKETCHES;
    return status == FK_OK && !too_weak ? fk_keep_sketches(rows, team) : status;
}

// Under a tight memory limit, rows first get fewer bounds each, and then fewer rows get any.
static int64_t count_groups(const fk_rows *rows, fk_plan_needs needs, fk_method filter) {
    const fk_matrix *matrix = &rows->source.matrix;
    const int64_t best =
        (needs.has_bounds ? fk_bound_groups : fk_pass_groups)(needs.k, matrix->d, filter);
    const int64_t wanted = needs.groups ? needs.groups : best;
    return needs.has_bounds ? fk_clamp(rows->spare_bytes / (4 * matrix->n) - 1, 1, wanted) : wanted;
}

fk_status fk_make_plan(fk_plan *plan, fk_rows *rows, fk_plan_needs needs, const double *centers,
                       fk_team *team) {
    const fk_source *source = &rows->source;
    fk_method filter = fk_simpler_filter(plan->watch.filter);
    if (plan->is_spent && plan->watch.filter == FK_SKETCHES)
        rows->sketches_lost_at = needs.k;
    fk_status status =
        plan->is_spent ? FK_OK : choose_filter(rows, centers, needs.k, team, &filter);
    if (status != FK_OK)
        return status;
    fk_release(&plan->arena);
    *plan = (fk_plan){0};
    fk_codebook *book = &plan->book;
    *book = fk_allocate_codebook(&plan->arena, needs.k, source->matrix.d, filter,
                                 count_groups(rows, needs, filter));
    plan->workspace =
        fk_allocate_workspace(&plan->arena, &source->matrix, book, needs.count, needs.threads);
    plan->watch = fk_watch_filter(rows->method, book, needs.count);
    if (plan->arena.failed)
        return FK_NO_MEMORY;
    status = needs.has_bounds ? fk_group_centers(book, centers, team) : FK_OK;
    if (status == FK_OK)
        status = fk_encode_centers(book, source->frame, centers, NULL, NULL, team);
    if (status == FK_OK && fk_prefers_probe(rows->method, book, needs.count))
        status = fk_probe(source, book, 1, team, &plan->is_spent);
    return status == FK_OK && plan->is_spent ? fk_make_plan(plan, rows, needs, centers, team)
                                             : status;
}

fk_status fk_renew_plan(fk_plan *plan, fk_rows *rows, fk_plan_needs needs, const double *centers,
                        fk_team *team) {
    return plan->book.k == 0 || plan->is_spent
               ? fk_make_plan(plan, rows, needs, centers, team)
               : fk_encode_centers(&plan->book, rows->source.frame, centers, NULL, NULL, team);
}

fk_status fk_planned_pass(fk_plan *plan, const fk_rows *rows, fk_pass *pass, fk_team *team) {
    pass->source = &rows->source;
    pass->weights = rows->weights;
    pass->book = &plan->book;
    pass->workspace = &plan->workspace;
    const fk_status status = fk_search_pass(pass, team);
    plan->is_spent = fk_gives_up(&plan->watch, &pass->tally);
    return status;
}
