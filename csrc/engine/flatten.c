// Gives n rows coordinates in n columns, with the same distances between them.
//
// Their inner products follow from their distances, and a pivoted Cholesky factor of those is a set
// of coordinates. Sums keep an order that depends on the shape alone.
#include <string.h>

#include "engine.h"

#define BLOCK_COLUMNS 256 // of every row at a time, so that they stay in cache
#define MOST_STRIPES 16

// Each stripe of columns has its own sums, in the lower triangle.
typedef struct {
    const fk_matrix *matrix;
    int64_t stripes;
    double *sums;
    fk_scratch scratch;
} pairing;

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
        fk_cpu()->add_all_pairs(block, n, columns.d, sums);
    }
}

// Leaves the whole matrix of distances in the first stripe's sums. Returns the most central row.
static int64_t join_stripes(const pairing *job, double *totals) {
    const int64_t n = job->matrix->n;
    double *sums = job->sums;
    int64_t central = 0;
    for (int64_t i = 0; i < n; i++) {
        for (int64_t j = 0; j < i; j++) {
            for (int64_t stripe = 1; stripe < job->stripes; stripe++)
                sums[i * n + j] += sums[(stripe * n + i) * n + j];
            sums[j * n + i] = sums[i * n + j];
        }
    }
    for (int64_t i = 0; i < n; i++) {
        totals[i] = fk_weighted_sum(sums + i * n, NULL, n);
        central = totals[i] < totals[central] ? i : central;
    }
    return central;
}

// `norms` are the rows' squared distances to the origin, and `rests` what the axes so far lack.
static void factor(const double *distances, const double *norms, int64_t n, double *rests,
                   double *flat) {
    memset(flat, 0, (size_t)(8 * n * n));
    memcpy(rests, norms, (size_t)(8 * n));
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
            const double product = (norms[i] + (norms[pivot] - distances[pivot * n + i])) / 2;
            const double along =
                (product - fk_weighted_sum(flat + i * n, flat + pivot * n, axis)) / length;
            flat[i * n + axis] = along;
            rests[i] -= along * along;
            rests[i] = rests[i] > 0x1p-40 * norms[i] ? rests[i] : 0; // less is rounding
        }
    }
}

fk_status fk_flatten(const fk_matrix *matrix, bool directions, fk_team *team, double *flat) {
    const int64_t n = matrix->n;
    const int threads = fk_threads_for(team, fk_read_cost(n * n / 2, matrix->d));
    fk_arena arena = {0};
    pairing job = {.matrix = matrix, .stripes = fk_clamp(matrix->d / (4 * n), 1, MOST_STRIPES)};
    job.sums = fk_allocate(&arena, job.stripes * n * n, sizeof(double));
    job.scratch = fk_allocate_scratch(&arena, threads, 8 * n * BLOCK_COLUMNS);
    double *norms = fk_allocate(&arena, 2 * n, sizeof(double));
    const fk_status status =
        arena.failed ? FK_NO_MEMORY : fk_parallel(team, threads, job.stripes, measure_stripe, &job);
    if (status == FK_OK) {
        const int64_t central = join_stripes(&job, norms);
        for (int64_t i = 0; i < n; i++)
            norms[i] = directions ? 1 : job.sums[central * n + i];
        factor(job.sums, norms, n, norms + n, flat);
    }
    fk_release(&arena);
    return status;
}
