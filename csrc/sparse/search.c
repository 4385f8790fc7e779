// Passes of sparse rows over indexed points: labels, distances to their own, and all distances.
#include "sparse.h"

typedef struct {
    const fk_matrix *matrix;
    const fk_index *index;
    fk_sparse_screen screen;
    fk_span span;
    fk_scratch scratch;
    int32_t *nearest;      // out, or NULL
    const int32_t *labels; // for `distances`
    double *distances;
    const fk_pairs_wanted *pairs;
    const fk_top *top;
} passing;

static void pass_rows(void *context, int64_t task, int thread) {
    const passing *job = context;
    const fk_sparse_kernels *cpu = &fk_cpu()->sparse;
    const fk_span span = fk_subspan(job->span, task * FK_SPARSE_TASK_ROWS, FK_SPARSE_TASK_ROWS);
    fk_sparse_row *x = fk_scratch_of(job->scratch, thread);
    const fk_sparse_screen *screen = job->screen.codes ? &job->screen : NULL;
    int64_t refined = 0;
    if (job->nearest)
        fk_count(FK_COUNT_searched_rows, cpu->nearest(job->matrix, span, job->index, screen, x,
                                                      job->nearest + span.first, &refined));
    if (job->distances)
        cpu->distances(job->matrix, span, job->index, x, job->labels + span.first,
                       job->distances + span.first);
    if (job->pairs)
        refined = cpu->transform(job->matrix, span, job->index, x, job->pairs);
    if (job->top) {
        const fk_top part = fk_top_from(job->top, span.first);
        refined = cpu->top(job->matrix, span, job->index, x, &part);
    }
    fk_count(FK_COUNT_refined_pairs, refined);
}

static fk_status pass(const fk_sparse *rows, const fk_points *points, passing job, fk_team *team) {
    const int64_t k = points->index.k, count = job.span.count;
    const int threads = fk_threads_for(team, fk_sparse_cost(rows, count, k));
    FK_SCOPED fk_arena arena = {0};
    job.matrix = &rows->matrix, job.index = &points->index;
    job.scratch = fk_allocate_rows(&arena, rows, k, threads);
    FK_TRY(fk_status_of(&arena));
    if (job.nearest)
        FK_TRY(
            fk_make_screen(&arena, job.index, fk_sparse_cost(rows, count, k), team, &job.screen));
    return fk_parallel(team, threads, fk_divide_up(count, FK_SPARSE_TASK_ROWS), pass_rows, &job);
}

fk_status fk_sparse_assign(const fk_sparse *rows, const fk_points *points, bool searches,
                           fk_team *team, int32_t *labels, double *distances) {
    const passing job = {.span = fk_all_rows(&rows->matrix),
                         .nearest = searches ? labels : NULL,
                         .labels = labels,
                         .distances = distances};
    return pass(rows, points, job, team);
}

fk_status fk_sparse_transform(const fk_sparse *rows, const int64_t *indices, int64_t count,
                              const fk_points *points, const fk_pairs_wanted *wanted,
                              fk_team *team) {
    return pass(rows, points, (passing){.span = {indices, 0, count}, .pairs = wanted}, team);
}

fk_status fk_sparse_top(const fk_sparse *rows, const fk_points *points, const fk_top *top,
                        fk_team *team) {
    return pass(rows, points, (passing){.span = fk_all_rows(&rows->matrix), .top = top}, team);
}
