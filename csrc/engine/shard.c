// The Lloyd step on one shard: assign its rows, and keep its labels, bounds and totals current.
//
// The screen is tried on a few rows first. It is also given up later, once it has lost as many
// cycles as the dense pass that starting the float tile takes.
#include "engine.h"

// What belongs to one method. Its bounds go with it.
typedef struct {
    fk_arena arena;
    fk_codebook book;
    fk_workspace workspace;
    fk_drift drift;
    float *bounds;
    int64_t bounded;
    double excess;   // cycles that the screen has lost
    double compared; // the share of row-centre pairs that the last pass filtered
} plan;

struct fk_shard {
    fk_arena arena;
    fk_rows *rows;
    int64_t k, groups;
    int threads;
    bool screen; // is tried first
    int32_t *labels;
    fk_accumulator sums;
    plan plan;
    fk_forest_run forest;
};

fk_status fk_shard_create(fk_rows *rows, int64_t k, const fk_grid *grid, int64_t groups,
                          int threads, int32_t *labels, double *totals, fk_shard **created) {
    const fk_matrix *matrix = &rows->source.matrix;
    fk_arena arena = {0};
    fk_shard *shard = *created = fk_allocate(&arena, 1, sizeof *shard);
    if (!shard)
        return FK_NO_MEMORY;
    *shard = (fk_shard){.arena = arena, .rows = rows, .k = k, .groups = groups, .labels = labels};
    shard->screen = fk_prefers_screen(rows->method, matrix->d, k, true);
    const fk_team team = {.threads = threads};
    shard->threads = fk_threads_for(&team, fk_dense_cost(matrix->n, k, matrix->d, shard->screen));
    if (grid)
        fk_init_accumulator(&shard->sums, &shard->arena, grid, k, shard->threads, totals);
    if (!shard->arena.failed)
        return FK_OK;
    fk_shard_destroy(shard);
    *created = NULL;
    return FK_NO_MEMORY;
}

void fk_shard_destroy(fk_shard *shard) {
    if (shard) {
        fk_release(&shard->plan.arena);
        fk_release(&shard->arena);
    }
}

// Under a tight memory limit, rows first get fewer bounds each, and then fewer rows get any.
static int64_t affordable_groups(const fk_shard *shard, bool screen) {
    const fk_matrix *matrix = &shard->rows->source.matrix;
    const int64_t wanted =
        shard->groups ? shard->groups : fk_bound_groups(shard->k, matrix->d, screen);
    return fk_clamp(shard->rows->spare_bytes / (4 * matrix->n) - 1, 1, wanted);
}

// Plans for passes of `count` rows. Only steps keep bounds.
static fk_status make_plan(fk_shard *shard, bool screen, bool steps, int64_t count,
                           const double *centers, fk_team *team) {
    const fk_source *source = &shard->rows->source;
    const int64_t k = shard->k, d = source->matrix.d;
    plan *p = &shard->plan;
    fk_release(&p->arena);
    *p = (plan){0};
    const int64_t groups = steps ? affordable_groups(shard, screen) : fk_cache_groups(k, d, screen);
    p->book = fk_allocate_codebook(&p->arena, k, d, screen, groups);
    p->workspace = fk_allocate_workspace(&p->arena, &p->book, count, shard->threads);
    if (steps) {
        const int64_t row_bytes = 4 * (p->book.groups + 1);
        p->bounded = fk_min(count, shard->rows->spare_bytes / row_bytes);
        p->bounds =
            fk_allocate(&p->arena, fk_round_up(p->bounded, FK_PANEL_ROWS), (size_t)row_bytes);
        p->drift.by_label = fk_allocate_zeros(&p->arena, fk_round_up(k, FK_PAD), sizeof(float));
        p->drift.by_group = fk_allocate(&p->arena, p->book.groups, sizeof(float));
    }
    if (p->arena.failed)
        return FK_NO_MEMORY;
    fk_status status = steps ? fk_group_centers(&p->book, centers, team) : FK_OK;
    if (status == FK_OK)
        status = fk_encode_centers(&p->book, source->frame, centers, NULL, NULL, team);
    bool too_weak = false;
    if (status == FK_OK && screen && shard->rows->method == FK_AUTO && count >= FK_CHUNK_ROWS)
        status = fk_probe_screen(source, &p->book, &p->workspace, team, &too_weak);
    return status == FK_OK && too_weak ? make_plan(shard, false, steps, count, centers, team)
                                       : status;
}

static bool screen_has_lost(const fk_shard *shard) {
    const fk_matrix *matrix = &shard->rows->source.matrix;
    return shard->rows->method == FK_AUTO &&
           shard->plan.excess > fk_dense_cost(matrix->n, shard->k, matrix->d, false);
}

static fk_status run(fk_shard *shard, fk_pass *pass, fk_team *team) {
    plan *p = &shard->plan;
    pass->source = &shard->rows->source;
    pass->book = &p->book;
    pass->workspace = &p->workspace;
    pass->labels = shard->labels;
    pass->weights = shard->rows->weights;
    const fk_status status = fk_run_pass(pass, team);
    p->compared = (double)pass->tally.filtered / (double)pass->span.count / (double)shard->k;
    if (p->book.screen)
        p->excess = fmax(0, p->excess + fk_screen_excess(&pass->tally, p->book.d));
    return status == FK_OK && pass->sums ? fk_collect(&shard->sums, team) : status;
}

static fk_status step_forest(fk_shard *shard, const double *centers, bool first, fk_team *team,
                             int64_t *changed) {
    fk_status status = first ? fk_init_forest_run(&shard->forest, &shard->arena, shard->rows,
                                                  &shard->sums, shard->labels, team)
                             : FK_OK;
    if (status == FK_OK)
        status = fk_step_forest(&shard->forest, centers, first, team, changed);
    return status == FK_OK ? fk_collect(&shard->sums, team) : status;
}

static fk_status follow_centers(fk_shard *shard, const double *centers, const double *previous,
                                fk_team *team) {
    const fk_frame *frame = shard->rows->source.frame;
    plan *p = &shard->plan;
    fk_status status = fk_encode_centers(&p->book, frame, centers, previous, &p->drift, team);
    if (status != FK_OK || !fk_prefers_gathering(&p->book, &p->drift, p->compared))
        return status;
    status = fk_gather_movers(&p->book, &p->drift);
    return status == FK_OK ? fk_encode_centers(&p->book, frame, centers, NULL, NULL, team) : status;
}

fk_status fk_shard_step(fk_shard *shard, const double *centers, const double *previous,
                        fk_team *team, int64_t *changed) {
    if (fk_prefers_forest(shard->rows))
        return step_forest(shard, centers, !previous, team, changed);
    const fk_source *source = &shard->rows->source;
    plan *p = &shard->plan;
    fk_pass pass = {
        .span = fk_all_rows(&source->matrix), .sums = &shard->sums, .add_all = !previous};
    fk_status status;
    if (!previous || screen_has_lost(shard)) {
        status = make_plan(shard, !previous && shard->screen, true, pass.span.count, centers, team);
    } else {
        status = follow_centers(shard, centers, previous, team);
        pass.drift = &p->drift;
    }
    pass.bounds = p->bounds;
    pass.bounded = p->bounded;
    if (status == FK_OK)
        status = run(shard, &pass, team);
    *changed = pass.changed;
    return status;
}

fk_status fk_shard_batch(fk_shard *shard, const fk_batch *batch, fk_team *team) {
    fk_codebook *book = &shard->plan.book;
    const bool first = book->k == 0;
    fk_status status;
    if (first || screen_has_lost(shard))
        status =
            make_plan(shard, first && shard->screen, false, batch->count, batch->centers, team);
    else
        status =
            fk_encode_centers(book, shard->rows->source.frame, batch->centers, NULL, NULL, team);
    fk_pass pass = {.span = {batch->rows, 0, batch->count}};
    if (status == FK_OK)
        status = run(shard, &pass, team);
    return status == FK_OK ? fk_nudge_centers(shard->rows, shard->k, batch, shard->labels, team)
                           : status;
}
