// Exact cluster totals: their format, their sharing among threads, and the means that they give.
// kernels/sums/totals.h has the arithmetic.
#include <string.h>

#include "engine.h"

// Each thread gets a copy of totals that are small, or small beside the rows. Others are shared
// under locks. The copies are outside the memory limit, and so they have a ceiling.
#define SMALL_BYTES (512 << 10)
#define COPIES_SHARE 32
#define COPIES_MAX_BYTES (16 << 20)
#define TASK_CLUSTERS 8
#define LINE_VALUES (FK_CACHE_LINE / 8)

static int exponent_above(double value) { return value > 0 ? ilogb(value) + 1 : 0; }

static int limbs_between(int top, int bottom, int bits) {
    return (int)fk_max(1, fk_divide_up(top - fk_max(bottom, -1074), bits));
}

fk_sum_format fk_sum_format_for(int64_t n, int64_t d, fk_range values, const fk_range *weights) {
    // A weighted row adds two terms, its product and that product's rounding error.
    fk_sum_format format = {.d = d, .bits = (int)fk_min(52 - exponent_above((double)n), 50)};
    int bottom = ilogb(values.quantum);
    format.value_top = exponent_above(values.largest);
    if (weights) {
        format.weighted = true;
        format.weight_top = exponent_above(weights->largest);
        format.weight_limbs =
            limbs_between(format.weight_top, ilogb(weights->quantum), format.bits);
        format.value_top += format.weight_top;
        bottom += ilogb(weights->quantum);
    }
    format.value_limbs = limbs_between(format.value_top, bottom, format.bits);
    format.limb_stride = fk_round_up(d, LINE_VALUES);
    format.weights_at = format.value_limbs * format.limb_stride;
    format.width = format.weights_at + fk_round_up(format.weight_limbs + 1, LINE_VALUES);
    format.count_at = format.width - 1;
    return format;
}

static void fill_rounders(double *rounders, int top, int limbs, int bits) {
    for (int limb = 0; limb < limbs; limb++)
        rounders[limb] = ldexp(1.5, 52 + (int)fk_max(top - (limb + 1) * bits, -1074));
}

void fk_sum_rounders(const fk_sum_format *format, double *values, double *weights) {
    fill_rounders(values, format->value_top, format->value_limbs, format->bits);
    fill_rounders(weights, format->weight_top, format->weight_limbs, format->bits);
}

void fk_init_accumulator(fk_accumulator *sums, fk_arena *arena, const fk_sum_format *format,
                         int64_t n, int64_t k, int threads, double *totals) {
    const int64_t bytes = 8 * k * format->width;
    sums->limbs.format = *format;
    fk_sum_rounders(format, sums->limbs.values, sums->limbs.weights);
    sums->k = k;
    sums->totals = totals;
    sums->threads = threads;
    sums->deltas = (fk_scratch){0};
    sums->locks = NULL;
    const int64_t room = fk_min(4 * n * format->d / COPIES_SHARE, COPIES_MAX_BYTES);
    if (threads > 1 && bytes > fk_max(SMALL_BYTES, room / threads))
        sums->locks = fk_allocate_zeros(arena, k, sizeof(fk_lock));
    else if (threads > 1)
        sums->deltas = (fk_scratch){fk_allocate_zeros(arena, threads - 1, (size_t)bytes), bytes};
}

static void move_under_locks(const fk_accumulator *sums, const fk_matrix *matrix, fk_moves one,
                             void *buffer) {
    const int32_t to = *one.to, from = one.from && *one.from >= 0 ? *one.from : to;
    const int64_t first = fk_min(from, to), second = fk_max(from, to);
    fk_acquire(&sums->locks[first]);
    if (second != first)
        fk_acquire(&sums->locks[second]);
    fk_cpu()->move_rows(matrix, &sums->limbs, one, buffer, sums->totals);
    if (second != first)
        fk_unlock(&sums->locks[second]);
    fk_unlock(&sums->locks[first]);
}

void fk_accumulate(const fk_accumulator *sums, const fk_matrix *matrix, fk_moves moves, int thread,
                   void *buffer) {
    if (!sums->locks) {
        double *totals = thread ? fk_scratch_of(sums->deltas, thread - 1) : sums->totals;
        fk_cpu()->move_rows(matrix, &sums->limbs, moves, buffer, totals);
        return;
    }
    for (int64_t i = 0; i < moves.span.count; i++) {
        if (i + 2 < moves.span.count)
            fk_prefetch_row(matrix, fk_row_at(moves.span, i + 2));
        const fk_moves one = {fk_subspan(moves.span, i, 1), moves.weights,
                              moves.from ? moves.from + i : NULL, moves.to + i};
        move_under_locks(sums, matrix, one, buffer);
    }
}

static void collect_clusters(void *context, int64_t task, int thread) {
    (void)thread;
    const fk_accumulator *sums = context;
    const int64_t width = sums->limbs.format.width, first = task * TASK_CLUSTERS * width;
    const int64_t end = fk_min((task + 1) * TASK_CLUSTERS, sums->k) * width;
    for (int other = 0; other < sums->threads - 1; other++) {
        double *restrict delta = fk_scratch_of(sums->deltas, other), *restrict totals =
                                                                         sums->totals;
        for (int64_t i = first; i < end; i++) {
            totals[i] += delta[i];
            delta[i] = 0;
        }
    }
}

fk_status fk_collect(fk_accumulator *sums, fk_team *team) {
    if (!sums->deltas.base)
        return FK_OK;
    const double cycles = (double)(sums->k * sums->limbs.format.width * (sums->threads - 1));
    return fk_parallel(team, fk_threads_for(team, cycles), fk_divide_up(sums->k, TASK_CLUSTERS),
                       collect_clusters, sums);
}

typedef struct {
    fk_accumulator sums;
    fk_windows windows;
    fk_moves moves;
    fk_scratch buffers;
} moving;

static void move_block(void *context, int64_t block, int thread) {
    const moving *job = context;
    const fk_span span = fk_subspan(job->moves.span, block * job->windows.rows, job->windows.rows);
    const fk_matrix matrix = fk_look(&job->windows, span, thread);
    const fk_moves moves = {span, job->moves.weights,
                            job->moves.from ? job->moves.from + span.first : NULL,
                            job->moves.to + span.first};
    fk_accumulate(&job->sums, &matrix, moves, thread, fk_scratch_of(job->buffers, thread));
}

fk_status fk_move_rows(const fk_sum_format *format, double *totals, int64_t k,
                       const fk_matrix *matrix, const double *weights, const int32_t *from,
                       const int32_t *to, fk_team *team) {
    const int threads = fk_threads_for(team, fk_read_cost(matrix->n, matrix->d));
    fk_count(FK_COUNT_summed_rows, matrix->n);
    fk_arena arena = {0};
    moving job = {.windows = fk_allocate_windows(&arena, matrix, fk_task_rows(matrix->d), threads),
                  .moves = {fk_all_rows(matrix), weights, from, to}};
    fk_init_accumulator(&job.sums, &arena, format, matrix->n, k, threads, totals);
    job.buffers = fk_allocate_scratch(&arena, threads, fk_buffer_bytes(matrix->d));
    fk_status status = arena.failed ? FK_NO_MEMORY : FK_OK;
    if (status == FK_OK)
        status =
            fk_parallel(team, threads, fk_divide_up(matrix->n, job.windows.rows), move_block, &job);
    if (status == FK_OK)
        status = fk_collect(&job.sums, team);
    fk_release(&arena);
    return status;
}

typedef struct {
    const fk_sum_format *format;
    const double *totals, *previous;
    int64_t k;
    bool cosine;
    double *centers, *weights, *shifts;
} averaging;

// A mean that is already a unit vector is left alone, so identical rows keep their exact value.
// Rows that cancel give no direction, and the centre stays.
double fk_project(double *center, const double *previous, int64_t d) {
    const double squared = fk_weighted_sum(center, center, d);
    if (fabs(squared - 1) <= (double)(d + 4) * 0x1p-52)
        return 1;
    bool is_zero = squared == 0;
    for (int64_t column = 0; is_zero && column < d; column++)
        is_zero = center[column] == 0;
    fk_matrix direction = fk_dense_matrix(center, 1, d);
    direction.cosine = true;
    if (is_zero && previous)
        memcpy(center, previous, (size_t)(8 * d));
    else
        fk_read_rows(&direction, center);
    return sqrt(squared);
}

static void average_clusters(void *context, int64_t task, int thread) {
    (void)thread;
    const averaging *job = context;
    const int64_t d = job->format->d, end = fk_min((task + 1) * TASK_CLUSTERS, job->k);
    for (int64_t j = task * TASK_CLUSTERS; j < end; j++) {
        double *center = job->centers + j * d;
        const double *previous = job->previous + j * d;
        job->weights[j] = fk_cpu()->mean(job->format, job->totals + j * job->format->width, center);
        if (job->weights[j] == 0)
            memcpy(center, previous, (size_t)(8 * d));
        else if (job->cosine)
            fk_project(center, previous, d);
        job->shifts[j] = fk_squared_gap(center, previous, d);
    }
}

fk_status fk_means(const fk_sum_format *format, const double *totals, int64_t k, bool cosine,
                   const double *previous, fk_team *team, double *centers, double *weights,
                   fk_update *update) {
    fk_arena arena = {0};
    averaging job = {format, totals, previous, k, cosine, centers, weights, NULL};
    if (!(job.shifts = fk_allocate(&arena, k, sizeof(double))))
        return FK_NO_MEMORY;
    const fk_status status = fk_parallel(team, fk_threads_for(team, 4 * fk_read_cost(k, format->d)),
                                         fk_divide_up(k, TASK_CLUSTERS), average_clusters, &job);
    *update = (fk_update){0};
    for (int64_t j = 0; status == FK_OK && j < k; j++) {
        update->shift += job.shifts[j];
        update->gain += weights[j] * job.shifts[j];
        update->empty += weights[j] == 0;
    }
    fk_release(&arena);
    return status;
}

fk_status fk_means_of(const fk_rows *rows, const int32_t *labels, int64_t k, fk_team *team,
                      double *centers) {
    const fk_matrix *matrix = &rows->source.matrix;
    const fk_sum_format format = fk_format_of(rows);
    FK_SCOPED fk_arena arena = {0};
    double *totals = fk_allocate_zeros(&arena, k * format.width, sizeof *totals);
    double *axes = fk_allocate_zeros(&arena, k * matrix->d, sizeof *axes);
    double *weights = fk_allocate(&arena, k, sizeof *weights);
    FK_TRY(fk_status_of(&arena));
    for (int64_t j = 0; j < k; j++)
        axes[j * matrix->d] = 1;
    FK_TRY(fk_move_rows(&format, totals, k, matrix, rows->weights, NULL, labels, team));
    return fk_means(&format, totals, k, matrix->cosine, axes, team, centers, weights,
                    &(fk_update){0});
}
