// A run of Lloyd steps: assigns the rows, and keeps their labels, bounds and totals current.
//
// Invariant: all three belong to the run's own copy of the centres, which no caller can change.
#include <string.h>

#include "engine.h"

struct fk_run {
    fk_arena arena;
    fk_rows *rows;
    fk_run_state state;
    bool has_stepped;
    int64_t changed;
    double inertia; // or negative until it is measured
    fk_accumulator sums;
    fk_forest_run forest;
    // Without a forest. Bounds belong to a plan, and go with it.
    fk_plan_needs needs;
    fk_plan plan;
    fk_drift drift;
    float *bounds;
    int64_t bounded;
    double compared; // the share of row-centre pairs that the last pass filtered
};

fk_status fk_run_create(fk_rows *rows, const fk_sum_format *format, fk_run_state state,
                        int64_t groups, int threads, fk_run **created) {
    fk_arena arena = {0};
    fk_run *run = *created = fk_allocate(&arena, 1, sizeof *run);
    if (!run)
        return FK_NO_MEMORY;
    *run = (fk_run){.arena = arena, .rows = rows, .state = state};
    run->needs = (fk_plan_needs){.k = state.k,
                                 .count = rows->source.matrix.n,
                                 .threads = fk_plan_threads(rows, state.k, threads),
                                 .groups = groups,
                                 .has_bounds = true};
    fk_init_accumulator(&run->sums, &run->arena, format, run->needs.count, state.k,
                        run->needs.threads, state.totals);
    if (!run->arena.failed)
        return FK_OK;
    fk_run_destroy(run);
    *created = NULL;
    return FK_NO_MEMORY;
}

void fk_run_destroy(fk_run *run) {
    if (run) {
        fk_release(&run->plan.arena);
        fk_release(&run->arena);
    }
}

static fk_status plan_with_bounds(fk_run *run, const double *centers, fk_team *team) {
    const fk_status status = fk_make_plan(&run->plan, run->rows, run->needs, centers, team);
    if (status != FK_OK)
        return status;
    fk_arena *arena = &run->plan.arena;
    const int64_t groups = run->plan.book.groups, row_bytes = 4 * (groups + 1);
    run->bounded = fk_min(run->needs.count, run->rows->spare_bytes / row_bytes);
    run->bounds = fk_allocate(arena, fk_round_up(run->bounded, FK_PANEL_ROWS), (size_t)row_bytes);
    run->drift.by_label =
        fk_allocate_zeros(arena, fk_round_up(run->state.k, FK_PAD), sizeof(float));
    run->drift.by_group = fk_allocate(arena, groups, sizeof(float));
    return arena->failed ? FK_NO_MEMORY : FK_OK;
}

static fk_status follow_centers(fk_run *run, const double *centers, fk_team *team) {
    const fk_frame *frame = run->rows->source.frame;
    fk_codebook *book = &run->plan.book;
    fk_status status =
        fk_encode_centers(book, frame, centers, run->state.centers, &run->drift, team);
    if (status != FK_OK || !fk_prefers_gathering(book, &run->drift, run->compared))
        return status;
    status = fk_gather_movers(book, &run->drift);
    return status == FK_OK ? fk_encode_centers(book, frame, centers, NULL, NULL, team) : status;
}

static fk_status step_tiles(fk_run *run, const double *centers, fk_team *team, int64_t *changed) {
    const bool has_bounds = run->has_stepped && !run->plan.is_spent;
    fk_status status = (has_bounds ? follow_centers : plan_with_bounds)(run, centers, team);
    fk_pass pass = {.span = fk_all_rows(&run->rows->source.matrix),
                    .labels = run->state.labels,
                    .bounds = run->bounds,
                    .bounded = run->bounded,
                    .drift = has_bounds ? &run->drift : NULL,
                    .sums = &run->sums,
                    .add_all = !run->has_stepped};
    if (status == FK_OK)
        status = fk_planned_pass(&run->plan, run->rows, &pass, team);
    run->compared = (double)pass.tally.filtered / (double)pass.span.count / (double)run->state.k;
    *changed = pass.changed;
    return status;
}

static fk_status step_forest(fk_run *run, const double *centers, fk_team *team, int64_t *changed) {
    const fk_status status = run->has_stepped
                                 ? FK_OK
                                 : fk_init_forest_run(&run->forest, &run->arena, run->rows,
                                                      &run->sums, run->state.labels, team);
    return status == FK_OK ? fk_step_forest(&run->forest, centers, !run->has_stepped, team, changed)
                           : status;
}

fk_status fk_run_step(fk_run *run, const double *centers, fk_team *team) {
    const fk_status status = (fk_prefers_forest(run->rows) ? step_forest : step_tiles)(
        run, centers, team, &run->changed);
    run->has_stepped = true, run->inertia = -1;
    memmove(run->state.centers, centers, (size_t)(8 * run->state.k * run->rows->source.matrix.d));
    return status == FK_OK ? fk_collect(&run->sums, team) : status;
}

int64_t fk_run_changed(const fk_run *run) { return run->changed; }

fk_status fk_run_inertia(fk_run *run, fk_team *team, double *inertia) {
    if (run->inertia < 0)
        FK_TRY(fk_inertia(&run->rows->source.matrix, run->rows->weights, run->state.centers,
                          run->state.labels, team, NULL, &run->inertia));
    *inertia = run->inertia;
    return FK_OK;
}

typedef struct {
    fk_run *run;
    double *next, *weights;
} stepping;

static fk_status update_centers(void *context, fk_descent *now, fk_team *team) {
    const stepping *job = context;
    const fk_run *run = job->run;
    FK_TRY(fk_means(&run->sums.limbs.format, run->state.totals, run->state.k,
                    run->rows->source.matrix.cosine, run->state.centers, team, job->next,
                    job->weights, &now->update));
    return now->update.empty && !now->keeps_empty ? FK_EMPTY_CLUSTER : FK_OK;
}

static fk_status step_to_next(void *context, fk_descent *now, fk_team *team) {
    const stepping *job = context;
    const fk_run *run = job->run;
    const fk_sum_format *format = &run->sums.limbs.format;
    FK_TRY(fk_run_step(job->run, job->next, team));
    now->is_settled = run->changed == 0, now->has_empty = false;
    for (int64_t j = 0; j < run->state.k; j++)
        now->has_empty |= run->state.totals[j * format->width + format->count_at] == 0;
    return FK_OK;
}

fk_status fk_run_lloyd(fk_run *run, fk_descent *now, fk_team *team) {
    FK_SCOPED fk_arena arena = {0};
    stepping job = {run, fk_allocate(&arena, run->state.k * run->rows->source.matrix.d, 8),
                    fk_allocate(&arena, run->state.k, sizeof(double))};
    FK_TRY(fk_status_of(&arena));
    return fk_lloyd(&(fk_stepper){update_centers, step_to_next, &job}, now, team);
}
