// Gives n rows coordinates in n columns, with the same distances between them.
//
// A pivoted Cholesky factor of their inner products is a set of such coordinates.
// Sums keep an order that depends on the shape alone.
#include <string.h>

#include "engine.h"

#define BLOCK_COLUMNS 256 // of every row at a time, so that they stay in cache
#define MOST_STRIPES 16

// Each stripe of columns has its own sums, in the lower triangle.
typedef struct {
    const fk_matrix *matrix;
    bool keeps_origin;
    int64_t stripes;
    double *sums;
    fk_scratch scratch;
} pairing;

// Moves the origin to the median of three rows, so that neither an offset nor an outlier costs
// precision.
static void center_block(double *block, int64_t n, int64_t d) {
    double origin[BLOCK_COLUMNS];
    for (int64_t column = 0; column < d; column++) {
        const double a = block[column], b = block[n / 2 * d + column];
        origin[column] = fmax(fmin(a, b), fmin(fmax(a, b), block[(n - 1) * d + column]));
    }
    for (int64_t i = 0; i < n; i++) {
        for (int64_t column = 0; column < d; column++)
            block[i * d + column] -= origin[column];
    }
}

static void measure_stripe(void *context, int64_t stripe, int thread) {
    const pairing *job = context;
    const int64_t n = job->matrix->n, d = job->matrix->d;
    const int64_t length = fk_round_up(fk_divide_up(d, job->stripes), FK_PAD);
    const int64_t end = fk_min(d, (stripe + 1) * length);
    double *sums = job->sums + stripe * n * n;
    double *block = fk_scratch_of(job->scratch, thread);
    memset(sums, 0, (size_t)(8 * n * n));
    for (int64_t first = stripe * length; first < end; first += BLOCK_COLUMNS) {
        const fk_matrix columns =
            fk_submatrix(job->matrix, 0, n, first, fk_min(BLOCK_COLUMNS, end - first));
        fk_read_rows(&columns, block);
        if (!job->keeps_origin)
            center_block(block, n, columns.d);
        fk_cpu()->add_all_pairs(block, n, columns.d, sums);
    }
}

// Leaves the whole matrix of products in the first stripe's sums.
static void join_stripes(const pairing *job) {
    const int64_t n = job->matrix->n;
    double *sums = job->sums;
    for (int64_t i = 0; i < n; i++) {
        for (int64_t j = 0; j <= i; j++) {
            for (int64_t stripe = 1; stripe < job->stripes; stripe++)
                sums[i * n + j] += sums[(stripe * n + i) * n + j];
            sums[j * n + i] = sums[i * n + j];
        }
    }
}

// `rests` are what the axes so far lack of the rows' squares.
static void factor(const double *products, int64_t n, double *rests, double *flat) {
    memset(flat, 0, (size_t)(8 * n * n));
    for (int64_t i = 0; i < n; i++)
        rests[i] = products[i * n + i];
    for (int64_t axis = 0; axis < n; axis++) {
        int64_t pivot = 0;
        for (int64_t i = 0; i < n; i++)
            pivot = rests[i] > rests[pivot] ? i : pivot;
        if (!(rests[pivot] > 0))
            return;
        const double length = sqrt(rests[pivot]);
        for (int64_t i = 0; i < n; i++) {
            if (rests[i] == 0)
                continue;
            const double known = fk_weighted_sum(flat + i * n, flat + pivot * n, axis);
            const double along = (products[pivot * n + i] - known) / length;
            flat[i * n + axis] = along;
            rests[i] -= along * along;
            rests[i] = rests[i] > 0x1p-40 * products[i * n + i] ? rests[i] : 0; // less is rounding
        }
    }
}

fk_status fk_flatten(const fk_matrix *matrix, bool directions, fk_team *team, double *flat) {
    const int64_t n = matrix->n;
    const int threads = fk_threads_for(team, fk_read_cost(n * n / 2, matrix->d));
    fk_arena arena = {0};
    pairing job = {matrix, directions, fk_clamp(matrix->d / (4 * n), 1, MOST_STRIPES), NULL, {0}};
    job.sums = fk_allocate(&arena, job.stripes * n * n, sizeof(double));
    job.scratch = fk_allocate_scratch(&arena, threads, 8 * n * BLOCK_COLUMNS);
    double *rests = fk_allocate(&arena, n, sizeof(double));
    const fk_status status =
        arena.failed ? FK_NO_MEMORY : fk_parallel(team, threads, job.stripes, measure_stripe, &job);
    if (status == FK_OK) {
        join_stripes(&job);
        factor(job.sums, n, rests, flat);
    }
    fk_release(&arena);
    return status;
}
