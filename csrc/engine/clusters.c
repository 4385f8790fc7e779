// Work on listed rows with one cluster to a task, so that its centre and sums stay in cache:
// the mini-batch update, and the search for each cluster's best split.
#include <string.h>

#include "engine.h"

fk_clusters fk_sort_by_label(fk_arena *arena, const double *weights, fk_span span,
                             const int32_t *labels, int64_t k) {
    fk_clusters sorted;
    sorted.starts = fk_allocate_zeros(arena, k + 2, sizeof(int64_t));
    sorted.members = fk_allocate(arena, span.count, sizeof(int64_t));
    sorted.positions = fk_allocate(arena, span.count, sizeof(int64_t));
    if (arena->failed)
        return sorted;
    int64_t *next = sorted.starts + 1;
    for (int64_t i = 0; i < span.count; i++)
        next[labels[i] + 1] += !weights || weights[fk_row_at(span, i)] > 0;
    for (int64_t j = 1; j < k; j++)
        next[j] += next[j - 1];
    for (int64_t i = 0; i < span.count; i++) {
        if (!weights || weights[fk_row_at(span, i)] > 0) {
            sorted.members[next[labels[i]]] = fk_row_at(span, i);
            sorted.positions[next[labels[i]]++] = i;
        }
    }
    return sorted;
}

static fk_span members_of(const fk_clusters *sorted, int64_t cluster) {
    const int64_t first = sorted->starts[cluster];
    return (fk_span){sorted->members + first, 0, sorted->starts[cluster + 1] - first};
}

typedef struct {
    const fk_rows *rows;
    const fk_partition *partition;
    double prior;
    fk_clusters sorted;
    double *shares; // by place in `members`
    fk_scratch scratch;
} nudging;

static void nudge_center(void *context, int64_t cluster, int thread) {
    const nudging *job = context;
    const fk_matrix *matrix = &job->rows->source.matrix;
    const int64_t d = matrix->d;
    const fk_span span = members_of(&job->sorted, cluster);
    double *shares = job->shares + job->sorted.starts[cluster], mass = job->prior;
    for (int64_t i = 0; i < span.count; i++)
        mass += shares[i] = job->rows->weights ? job->rows->weights[span.list[i]] : 1;
    for (int64_t i = 0; i < span.count; i++)
        shares[i] /= mass;
    // Narrow centres of different threads would share a cache line.
    double *center = fk_scratch_of(job->scratch, thread);
    double *previous = job->partition->centers + cluster * d;
    memcpy(center, previous, (size_t)(8 * d));
    fk_cpu()->pull(matrix, span, shares, previous, center + fk_round_up(d, FK_PAD), center);
    if (matrix->cosine)
        mass *= fk_project(center, previous, d);
    if (job->partition->masses)
        job->partition->masses[cluster] = mass;
    memcpy(previous, center, (size_t)(8 * d));
}

fk_status fk_nudge_centers(const fk_rows *rows, fk_span span, double prior,
                           const fk_partition *partition, fk_team *team) {
    const int64_t d = rows->source.matrix.d, k = partition->k;
    const int threads = fk_threads_for(team, fk_read_cost(span.count + 2 * k, d));
    FK_SCOPED fk_arena arena = {0};
    nudging job = {.rows = rows, .partition = partition, .prior = prior};
    job.sorted = fk_sort_by_label(&arena, rows->weights, span, partition->labels, k);
    job.shares = fk_allocate(&arena, span.count, sizeof(double));
    job.scratch = fk_allocate_scratch(&arena, threads, 8 * (1 + FK_BUNCH) * fk_round_up(d, FK_PAD));
    FK_TRY(fk_status_of(&arena));
    return fk_parallel(team, threads, k, nudge_center, &job);
}

typedef struct {
    const fk_rows *rows;
    const fk_splits *splits;
    fk_clusters sorted;
    fk_scratch scratch;
} bisection;

static void bisect_cluster(void *context, int64_t cluster, int thread) {
    const bisection *job = context;
    const fk_splits *splits = job->splits;
    const fk_matrix *matrix = &job->rows->source.matrix;
    fk_bisection one = {.span = members_of(&job->sorted, cluster),
                        .positions = job->sorted.positions + job->sorted.starts[cluster],
                        .weights = job->rows->weights,
                        .center = splits->centers + cluster * matrix->d,
                        .turn = splits->turn,
                        .halves = splits->halves + 2 * cluster * matrix->d,
                        .masses = splits->masses + 2 * cluster,
                        .distances = splits->distances};
    fk_cpu()->bisect(matrix, &one, fk_scratch_of(job->scratch, thread));
    for (int side = 0; matrix->cosine && side < 2; side++)
        one.masses[side] *= fk_project(one.halves + side * matrix->d, one.center, matrix->d);
    splits->gains[cluster] =
        fk_ward_cost(one.masses[0], one.masses[1],
                     fk_squared_gap(one.halves, one.halves + matrix->d, matrix->d));
}

fk_status fk_bisect(const fk_rows *rows, const fk_splits *splits, fk_team *team) {
    const int64_t d = rows->source.matrix.d;
    const int threads = fk_threads_for(team, 4 * fk_read_cost(splits->span.count, d));
    FK_SCOPED fk_arena arena = {0};
    bisection job = {.rows = rows, .splits = splits};
    job.sorted = fk_sort_by_label(&arena, rows->weights, splits->span, splits->labels, splits->k);
    job.scratch = fk_allocate_scratch(&arena, threads, 8 * (3 + FK_BUNCH) * fk_round_up(d, FK_PAD));
    FK_TRY(fk_status_of(&arena));
    return fk_parallel(team, threads, splits->k, bisect_cluster, &job);
}
