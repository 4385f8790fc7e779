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

#define CACHED_ROWS 32

typedef struct {
    clusters sorted;
    const fk_limbs *limbs;
    const fk_batch *batch;
} nudging;

static void nudge_center(void *context, int64_t cluster, int thread) {
    const nudging *job = context;
    const clusters *sorted = &job->sorted;
    const fk_matrix *matrix = &sorted->rows->source.matrix;
    const fk_grid *grid = &job->limbs->grid;
    const double *previous = job->batch->centers + cluster * matrix->d;
    double *totals = fk_scratch_of(sorted->scratch, thread), *buffer = totals + grid->width;
    memset(totals, 0, (size_t)(8 * grid->width));
    const int64_t end = sorted->starts[cluster + 1];
    for (int64_t first = sorted->starts[cluster]; first < end; first += CACHED_ROWS) {
        static const int32_t only_cluster[CACHED_ROWS];
        const fk_span span = {sorted->members + first, 0, fk_min(CACHED_ROWS, end - first)};
        const fk_moves moves = {span, sorted->rows->weights, NULL, only_cluster};
        fk_cpu()->move_rows(matrix, job->limbs, moves, buffer, totals);
        double squared[CACHED_ROWS];
        if (job->batch->distances)
            fk_cpu()->distances(matrix, span, previous, NULL, buffer, squared);
        for (int64_t i = 0; job->batch->distances && i < span.count; i++)
            job->batch->distances[sorted->positions[first + i]] = squared[i];
    }
    fk_next_center(grid, totals, previous, job->batch->prior, matrix->unit,
                   job->batch->next_centers + cluster * matrix->d);
}

fk_status fk_nudge_centers(const fk_accumulator *sums, const fk_rows *rows, const fk_batch *batch,
                           const int32_t *labels, fk_team *team) {
    const fk_grid *grid = &sums->limbs.grid;
    const fk_span span = {batch->rows, 0, batch->count};
    const int threads = fk_threads_for(team, fk_read_cost(batch->count + 2 * sums->k, grid->d));
    fk_arena arena = {0};
    nudging job = {sort_by_label(&arena, rows, span, labels, sums->k), &sums->limbs, batch};
    job.sorted.scratch =
        fk_allocate_scratch(&arena, threads, 8 * grid->width + fk_buffer_bytes(grid->d));
    const fk_status status =
        arena.failed ? FK_NO_MEMORY : fk_parallel(team, threads, sums->k, nudge_center, &job);
    fk_release(&arena);
    return status;
}

typedef struct {
    clusters sorted;
    double *halves, *shares;
} bisection;

// The split is judged from an even sample of the cluster.
static void bisect_cluster(void *context, int64_t cluster, int thread) {
    const bisection *job = context;
    const clusters *sorted = &job->sorted;
    const fk_source *source = &sorted->rows->source;
    const int64_t d = source->matrix.d, first = sorted->starts[cluster];
    const int64_t size = sorted->starts[cluster + 1] - first, count = fk_min(size, FK_BISECT_ROWS);
    int64_t sample[FK_BISECT_ROWS];
    for (int64_t i = 0; i < count; i++)
        sample[i] = sorted->members[first + i * size / count];
    double *near = job->halves + cluster * d, *far = near + sorted->k * d;
    job->shares[cluster] = 0;
    if (count == 0)
        memcpy(far, memset(near, 0, (size_t)(8 * d)), (size_t)(8 * d));
    else
        fk_cpu()->bisect(&source->matrix, sorted->rows->weights, source->frame->scale,
                         (fk_span){sample, 0, count}, fk_scratch_of(sorted->scratch, thread), near,
                         far, job->shares + cluster);
}

fk_status fk_bisect(const fk_rows *rows, const int64_t *list, const int32_t *labels, int64_t count,
                    int64_t k, fk_team *team, double *halves, double *shares) {
    const int64_t d = rows->source.matrix.d, most = fk_min(count, FK_BISECT_ROWS);
    const int threads = fk_threads_for(team, 4 * fk_read_cost(fk_min(count, k * most), d));
    fk_arena arena = {0};
    const fk_span span = {list, 0, count};
    bisection job = {sort_by_label(&arena, rows, span, labels, k), halves, shares};
    job.sorted.scratch = fk_allocate_scratch(&arena, threads, 8 * (most + 3) * fk_round_up(d, 16));
    const fk_status status =
        arena.failed ? FK_NO_MEMORY : fk_parallel(team, threads, k, bisect_cluster, &job);
    fk_release(&arena);
    return status;
}
