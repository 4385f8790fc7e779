// Work on listed rows with one cluster to a task, so that its centre and sums stay in cache:
// the mini-batch update, and the search for each cluster's best split.
#include <string.h>

#include "engine.h"

// The listed rows of positive weight. Cluster j has those from starts[j] to starts[j + 1].
typedef struct {
    const fk_rows *rows;
    int64_t k, *starts, *members, *positions;
    fk_scratch scratch;
} clusters;

static clusters sort_by_label(fk_arena *arena, const fk_rows *rows, fk_span span,
                              const int32_t *labels, int64_t k) {
    clusters sorted = {.rows = rows, .k = k};
    sorted.starts = fk_allocate_zeros(arena, k + 2, sizeof(int64_t));
    sorted.members = fk_allocate(arena, span.count, sizeof(int64_t));
    sorted.positions = fk_allocate(arena, span.count, sizeof(int64_t));
    if (arena->failed)
        return sorted;
    int64_t *next = sorted.starts + 1;
    for (int64_t i = 0; i < span.count; i++)
        next[labels[i] + 1] += !rows->weights || rows->weights[span.list[i]] > 0;
    for (int64_t j = 1; j < k; j++)
        next[j] += next[j - 1];
    for (int64_t i = 0; i < span.count; i++) {
        if (!rows->weights || rows->weights[span.list[i]] > 0) {
            sorted.members[next[labels[i]]] = span.list[i];
            sorted.positions[next[labels[i]]++] = i;
        }
    }
    return sorted;
}

typedef struct {
    clusters sorted;
    const fk_batch *batch;
    double *shares; // by place in `members`
} nudging;

static void nudge_center(void *context, int64_t cluster, int thread) {
    const nudging *job = context;
    const clusters *sorted = &job->sorted;
    const fk_matrix *matrix = &sorted->rows->source.matrix;
    const int64_t d = matrix->d, first = sorted->starts[cluster];
    const fk_span span = {sorted->members + first, 0, sorted->starts[cluster + 1] - first};
    double *shares = job->shares + first, mass = job->batch->prior;
    for (int64_t i = 0; i < span.count; i++)
        mass += shares[i] = sorted->rows->weights ? sorted->rows->weights[span.list[i]] : 1;
    for (int64_t i = 0; i < span.count; i++)
        shares[i] /= mass;
    // Narrow centres of different threads would share a cache line.
    double *center = fk_scratch_of(sorted->scratch, thread);
    const double *previous = job->batch->centers + cluster * d;
    memcpy(center, previous, (size_t)(8 * d));
    fk_cpu()->pull(matrix, span, shares, previous, center + fk_round_up(d, FK_PAD), center);
    if (matrix->cosine)
        mass *= fk_project(center, previous, d);
    if (job->batch->masses)
        job->batch->masses[cluster] = mass;
    memcpy(job->batch->next_centers + cluster * d, center, (size_t)(8 * d));
}

fk_status fk_nudge_centers(const fk_rows *rows, int64_t k, const fk_batch *batch, fk_team *team) {
    const int64_t d = rows->source.matrix.d;
    const fk_span span = {batch->indices, 0, batch->count};
    const int threads = fk_threads_for(team, fk_read_cost(batch->count + 2 * k, d));
    fk_arena arena = {0};
    nudging job = {sort_by_label(&arena, rows, span, batch->labels, k), batch,
                   fk_allocate(&arena, batch->count, sizeof(double))};
    job.sorted.scratch =
        fk_allocate_scratch(&arena, threads, 8 * (1 + FK_BUNCH) * fk_round_up(d, FK_PAD));
    const fk_status status =
        arena.failed ? FK_NO_MEMORY : fk_parallel(team, threads, k, nudge_center, &job);
    fk_release(&arena);
    return status;
}

typedef struct {
    clusters sorted;
    const fk_survey *survey;
} bisection;

static void bisect_cluster(void *context, int64_t cluster, int thread) {
    const bisection *job = context;
    const clusters *sorted = &job->sorted;
    const fk_survey *survey = job->survey;
    const fk_matrix *matrix = &sorted->rows->source.matrix;
    const int64_t first = sorted->starts[cluster], size = sorted->starts[cluster + 1] - first;
    fk_bisection one = {.span = {sorted->members + first, 0, size},
                        .positions = sorted->positions + first,
                        .weights = sorted->rows->weights,
                        .center = survey->centers + cluster * matrix->d,
                        .turn = survey->turn,
                        .halves = survey->halves + 2 * cluster * matrix->d,
                        .masses = survey->masses + 2 * cluster,
                        .distances = survey->distances};
    fk_cpu()->bisect(matrix, &one, fk_scratch_of(sorted->scratch, thread));
    for (int side = 0; matrix->cosine && side < 2; side++)
        one.masses[side] *= fk_project(one.halves + side * matrix->d, one.center, matrix->d);
    survey->gains[cluster] =
        fk_ward_cost(one.masses[0], one.masses[1],
                     fk_squared_gap(one.halves, one.halves + matrix->d, matrix->d));
}

fk_status fk_bisect(const fk_rows *rows, const fk_survey *survey, fk_team *team) {
    const int64_t d = rows->source.matrix.d;
    const int threads = fk_threads_for(team, 4 * fk_read_cost(survey->count, d));
    fk_arena arena = {0};
    const fk_span span = {survey->indices, 0, survey->count};
    bisection job = {sort_by_label(&arena, rows, span, survey->labels, survey->k), survey};
    job.sorted.scratch =
        fk_allocate_scratch(&arena, threads, 8 * (3 + FK_BUNCH) * fk_round_up(d, FK_PAD));
    const fk_status status =
        arena.failed ? FK_NO_MEMORY : fk_parallel(team, threads, survey->k, bisect_cluster, &job);
    fk_release(&arena);
    return status;
}
