// The distance from every row to every centre.
#include <stdatomic.h>

#include "engine.h"

#define TASK_ROWS 96 // a multiple of every tile

typedef struct {
    const fk_pair_kernels *pairs;
    fk_windows windows;
    fk_targets targets;
    fk_scratch scratch;
    char *out;
    int64_t row_bytes;
    _Atomic bool bad_value;
} transformation;

static void pack_panel(void *context, int64_t panel, int thread) {
    transformation *job = context;
    job->pairs->pack(&job->targets, panel, fk_scratch_of(job->scratch, thread));
}

static void transform_rows(void *context, int64_t task, int thread) {
    transformation *job = context;
    const fk_span span =
        fk_subspan(fk_all_rows(job->windows.matrix), task * job->windows.rows, job->windows.rows);
    const fk_matrix matrix = fk_look(&job->windows, span, thread);
    if (!job->pairs->distances(&matrix, span, &job->targets, fk_scratch_of(job->scratch, thread),
                               job->out + span.first * job->row_bytes))
        atomic_store(&job->bad_value, true);
}

fk_status fk_transform(const fk_matrix *matrix, const double *centers, int64_t k, fk_team *team,
                       void *distances) {
    const int64_t d = matrix->d;
    const bool is_double = matrix->type == FK_FLOAT64;
    const int threads = fk_threads_for(team, fk_dense_cost(matrix->n + 32, k, d, FK_FLOAT_TILE));
    const fk_matrix sample = fk_dense_matrix(centers, k, d);
    fk_arena arena = {0};
    transformation job = {
        .pairs = is_double ? fk_cpu()->pairs64 : fk_cpu()->pairs32,
        .windows = fk_allocate_windows(
            &arena, matrix, fk_lies_by_columns(matrix) ? 4 * TASK_ROWS : TASK_ROWS, threads),
        .targets = {centers, k, d, NULL, NULL},
        .out = distances,
        .row_bytes = k * (is_double ? 8 : 4)};
    job.targets.frame = fk_choose_frame(&arena, &sample, matrix->type, false);
    job.targets.packed = fk_allocate(&arena, job.pairs->packed_bytes(k, d), 1);
    job.scratch = fk_allocate_scratch(&arena, threads, job.pairs->scratch_bytes(d));
    fk_status status = arena.failed ? FK_NO_MEMORY : FK_OK;
    if (status == FK_OK)
        status =
            fk_parallel(team, threads, fk_divide_up(k, job.pairs->panel_points), pack_panel, &job);
    if (status == FK_OK)
        status = fk_parallel(team, threads, fk_divide_up(matrix->n, job.windows.rows),
                             transform_rows, &job);
    fk_release(&arena);
    return status == FK_OK && job.bad_value ? FK_BAD_VALUE : status;
}
