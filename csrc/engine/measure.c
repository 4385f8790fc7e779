// Single reads of labelled rows: inertia, deciding distances and counts.
#include "engine.h"

#define COUNT_TASK_ROWS 65536

typedef struct {
    fk_windows windows;
    const double *weights, *centers;
    const int32_t *labels;
    double *distances, *block_sums;
    fk_scratch buffers;
} measurement;

double fk_weighted_sum(const double *values, const double *weights, int64_t count) {
    double parts[8] = {0};
    int64_t i = 0;
    for (; i + 8 <= count; i += 8) {
        for (int lane = 0; lane < 8; lane++)
            parts[lane] += weights ? weights[i + lane] * values[i + lane] : values[i + lane];
    }
    for (; i < count; i++)
        parts[0] += weights ? weights[i] * values[i] : values[i];
    return ((parts[0] + parts[1]) + (parts[2] + parts[3])) +
           ((parts[4] + parts[5]) + (parts[6] + parts[7]));
}

static void measure_block(void *context, int64_t block, int thread) {
    const measurement *job = context;
    const fk_span span = fk_block(job->windows.matrix, block);
    double own[FK_BLOCK_ROWS], *distances = job->distances ? job->distances + span.first : own;
    for (int64_t at = 0; at < span.count; at += job->windows.rows) {
        const fk_span some = fk_subspan(span, at, job->windows.rows);
        const fk_matrix matrix = fk_look(&job->windows, some, thread);
        fk_cpu()->distances(&matrix, some, job->centers, job->labels + some.first,
                            fk_scratch_of(job->buffers, thread), distances + at);
    }
    job->block_sums[block] =
        fk_weighted_sum(distances, job->weights ? job->weights + span.first : NULL, span.count);
}

fk_status fk_inertia(const fk_matrix *matrix, const double *weights, const double *centers,
                     const int32_t *labels, fk_team *team, double *distances, double *inertia) {
    const int threads = fk_threads_for(team, fk_read_cost(matrix->n, matrix->d));
    const int64_t blocks = fk_divide_up(matrix->n, FK_BLOCK_ROWS);
    fk_arena arena = {0};
    measurement job = {fk_allocate_windows(&arena, matrix, FK_BLOCK_ROWS, threads),
                       weights,
                       centers,
                       labels,
                       distances,
                       NULL,
                       {0}};
    job.block_sums = fk_allocate(&arena, blocks, sizeof(double));
    job.buffers = fk_allocate_scratch(&arena, threads, fk_buffer_bytes(matrix->d));
    const fk_status status =
        arena.failed ? FK_NO_MEMORY : fk_parallel(team, threads, blocks, measure_block, &job);
    if (status == FK_OK)
        *inertia = fk_weighted_sum(job.block_sums, NULL, blocks);
    fk_release(&arena);
    return status;
}

fk_status fk_deciding_distances(const fk_matrix *matrix, const double *centers,
                                const int32_t *labels, double *distances) {
    fk_arena arena = {0};
    void *buffer = fk_allocate(&arena, fk_buffer_bytes(matrix->d), 1);
    if (!buffer)
        return FK_NO_MEMORY;
    for (int64_t row = 0; row < matrix->n; row++)
        distances[row] =
            fk_cpu()->deciding_distance(matrix, row, centers + labels[row] * matrix->d, buffer);
    fk_release(&arena);
    return FK_OK;
}

void fk_read_rows(const fk_matrix *matrix, double *rows) {
    fk_cpu()->read_rows(matrix, fk_all_rows(matrix), rows);
}

typedef struct {
    fk_matrix matrix;
    bool *is_blank;
    fk_scratch buffers;
} blank_search;

// Most rows show a value within a few columns, so stretches of them start short, and in the middle.
static bool is_blank_row(const fk_matrix *matrix, int64_t row, double *buffer) {
    for (int64_t seen = 0, most = 8; seen < matrix->d; most *= 4) {
        const int64_t first = (matrix->d / 2 + seen) % matrix->d;
        const int64_t count = fk_min(most, matrix->d - fk_max(first, seen));
        const fk_matrix cells = fk_submatrix(matrix, row, 1, first, count);
        double largest, smallest;
        fk_cpu()->scan(&cells, (fk_span){&(int64_t){0}, 0, 1}, buffer, &largest, &smallest);
        if (largest != 0)
            return false;
        seen += count;
    }
    return true;
}

static void find_blanks_in(void *context, int64_t block, int thread) {
    const blank_search *job = context;
    const fk_matrix *matrix = &job->matrix;
    const fk_span span = fk_block(matrix, block);
    const fk_matrix column = fk_submatrix(matrix, span.first, span.count, matrix->d / 2, 1);
    double middle[FK_BLOCK_ROWS], *buffer = fk_scratch_of(job->buffers, thread);
    fk_read_rows(&column, middle);
    for (int64_t i = 0; i < span.count; i++)
        job->is_blank[span.first + i] =
            middle[i] == 0 && is_blank_row(matrix, span.first + i, buffer);
}

fk_status fk_find_blanks(const fk_matrix *matrix, fk_team *team, bool *is_blank) {
    const int threads = fk_threads_for(team, fk_read_cost(matrix->n, 16));
    FK_SCOPED fk_arena arena = {0};
    blank_search job = {*matrix, is_blank,
                        fk_allocate_scratch(&arena, threads, fk_buffer_bytes(matrix->d))};
    job.matrix.cosine = false;
    FK_TRY(fk_status_of(&arena));
    return fk_parallel(team, threads, fk_divide_up(matrix->n, FK_BLOCK_ROWS), find_blanks_in, &job);
}

typedef struct {
    const int32_t *labels;
    int64_t n;
    fk_scratch counts;
} counting;

static void count_rows(void *context, int64_t task, int thread) {
    const counting *job = context;
    int64_t *counts = fk_scratch_of(job->counts, thread);
    const int64_t end = fk_min((task + 1) * COUNT_TASK_ROWS, job->n);
    for (int64_t row = task * COUNT_TASK_ROWS; row < end; row++)
        counts[job->labels[row]]++;
}

fk_status fk_count_labels(const int32_t *labels, int64_t n, int64_t k, fk_team *team,
                          int64_t *counts) {
    const int threads = fk_threads_for(team, (double)n);
    const int64_t stride = fk_round_up(8 * k, 128);
    fk_arena arena = {0};
    counting job = {labels, n, {fk_allocate_zeros(&arena, threads, (size_t)stride), stride}};
    if (arena.failed)
        return FK_NO_MEMORY;
    const fk_status status =
        fk_parallel(team, threads, fk_divide_up(n, COUNT_TASK_ROWS), count_rows, &job);
    for (int64_t label = 0; label < k; label++) {
        counts[label] = 0;
        for (int thread = 0; thread < threads; thread++)
            counts[label] += ((const int64_t *)fk_scratch_of(job.counts, thread))[label];
    }
    fk_release(&arena);
    return status;
}
