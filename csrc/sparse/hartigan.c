// Hartigan's moves on sparse rows, which are the whole of their default start's work.
//
// As in engine/hartigan.c, threads propose moves for a batch, and one thread makes those that still
// pay. A batch is short runs of rows from all over the matrix, so their order by class is no harm.
#include "sparse.h"

#define RUN_ROWS 8
#define MOST_RUNS 128 // in a batch
#define LEAST_BATCHES 32
#define FAR 0x1p16             // times a typical value, or its own column's spread
#define FINEST_INERTIA 0x1p-42 // of the rows' squares; less is rounding
#define GOLDEN 0.6180339887498949

typedef struct {
    const fk_sparse *rows;
    fk_sparse_clusters clusters;
    int64_t runs, stride, first_run;
    int threads;
    fk_scratch scratch;
    double *squares; // by task and cluster, and then those of the task's rows
} moving;

// Lists or adds up one task's columns, and their part of each cluster's squares.
static void sum_columns(void *context, int64_t task, int thread) {
    const moving *job = context;
    const fk_sparse_clusters c = job->clusters;
    const fk_transpose from = job->rows->transpose;
    const int64_t k = c.sums.k;
    double *sums = ((fk_sparse_row *)fk_scratch_of(job->scratch, thread))->scores;
    double *squares = job->squares + task * (k + 1), of_rows = 0;
    memset(sums, 0, (size_t)(8 * (k + 1)));
    for (int64_t column = job->rows->cuts[task]; column < job->rows->cuts[task + 1]; column++) {
        fk_entries *entries = c.sums.columns + column;
        const int64_t count = fk_column_count(job->rows, column);
        const bool is_full = fk_is_full(count, k);
        entries->count = (uint64_t)(is_full ? k : count);
        int32_t *labels = fk_labels_of(&c.sums, *entries);
        double *values = c.sums.values + entries->start;
        for (int64_t i = 0, at = from.starts[column]; i < count; i++, at++) {
            const int32_t own = c.partition->labels[from.rows[at]],
                          label = own < 0 ? (int32_t)k : own;
            const double x = fk_moved_value(&c, column, from.values[at]);
            const double value = fk_moved_weight(&c, from.rows[at]) * x;
            sums[label] += value, of_rows += value * x;
            if (!is_full)
                labels[i] = label, values[i] = value;
        }
        for (int64_t j = 0; is_full && j < k; j++)
            squares[j] += sums[j] * sums[j], values[j] = sums[j], sums[j] = 0;
        for (int64_t i = 0; !is_full && i < count; i++)
            squares[labels[i]] += sums[labels[i]] * sums[labels[i]], sums[labels[i]] = 0;
    }
    squares[k] = of_rows;
}

// A column of timestamps would leave the others no precision. Where all rows have one, it is moved
// to zero. Otherwise its values come as near to the others' zeros as still leaves them FAR apart.
static const double *find_origin(fk_arena *arena, const fk_sparse *rows) {
    const fk_transpose all = rows->transpose;
    const int64_t d = rows->matrix.d, stored = all.starts[d];
    double typical = INFINITY; // the least of three, as any of them may be a timestamp
    for (int64_t i = 1; stored && i <= 3; i++) {
        const double size = fabs(all.values[stored * i / 4]);
        typical = size > 0 ? fmin(size, typical) : typical;
    }
    double *origin = rows->range.largest > FAR * typical ? fk_allocate_zeros(arena, d, 8) : NULL;
    for (int64_t column = 0; origin && column < d; column++) {
        const int64_t count = fk_column_count(rows, column);
        const double *values = all.values + all.starts[column];
        double low = INFINITY, high = -INFINITY;
        for (int64_t i = 0; i < count; i++)
            low = values[i] < low ? values[i] : low, high = values[i] > high ? values[i] : high;
        const double gap = count < rows->matrix.n ? FAR * fmax(typical, high - low) : 0;
        origin[column] = !count ? 0 : low > gap ? low - gap : high < -gap ? high + gap : 0;
    }
    return origin;
}

static fk_span run_at(const moving *job, int64_t place) {
    const int64_t run = (job->first_run + place) * job->stride % job->runs;
    return fk_subspan(fk_all_rows(&job->rows->matrix), run * RUN_ROWS, RUN_ROWS);
}

static void propose(void *context, int64_t place, int thread) {
    const moving *job = context;
    fk_cpu()->sparse.propose(&job->clusters, run_at(job, place),
                             fk_scratch_of(job->scratch, thread));
}

static bool share_a_factor(int64_t a, int64_t b) { return b ? share_a_factor(b, a % b) : a > 1; }

static fk_status run_pass(moving *job, fk_team *team, double *gain) {
    const int64_t size = fk_clamp(job->runs / LEAST_BATCHES, 1, MOST_RUNS);
    const int threads =
        fk_threads_for(team, fk_sparse_cost(job->rows, size * RUN_ROWS, job->clusters.sums.k));
    for (job->first_run = 0; job->first_run < job->runs; job->first_run += size) {
        const int64_t count = fk_min(size, job->runs - job->first_run);
        FK_TRY(fk_parallel(team, threads, count, propose, job));
        for (int64_t place = 0; place < count; place++)
            *gain += fk_cpu()->sparse.move(&job->clusters, run_at(job, place),
                                           fk_scratch_of(job->scratch, 0));
    }
    return FK_OK;
}

// `squares` are the rows' own, by weight.
static double inertia_of(const fk_sparse_clusters *c, double squares) {
    double rest = squares;
    for (int64_t j = 0; j < c->sums.k; j++) {
        if (c->sizes[j])
            rest -= c->cosine ? sqrt(c->sums.squares[j]) : c->sums.squares[j] / c->masses[j];
    }
    return rest > FINEST_INERTIA * squares ? rest * (c->cosine ? 2 : 1) : 0;
}

fk_status fk_sparse_hartigan(fk_sparse *rows, const double *weights, fk_sparse_partition *partition,
                             double tolerance, int64_t most_passes, fk_team *team) {
    FK_TRY(fk_give_transpose(rows, team));
    const int64_t n = rows->matrix.n, k = partition->k;
    const double largest = rows->cosine || rows->range.largest == 0 ? 1 : rows->range.largest;
    FK_SCOPED fk_arena arena = {0};
    moving job = {.rows = rows, .runs = fk_divide_up(n, RUN_ROWS)};
    fk_sparse_clusters *c = &job.clusters;
    *c = (fk_sparse_clusters){
        .matrix = &rows->matrix,
        .weights = weights,
        .origin = rows->cosine ? NULL : find_origin(&arena, rows),
        .scale = ldexp(1, -ilogb(largest)),
        .weight_scale = weights ? ldexp(1, -ilogb(fk_weight_range(weights, n).largest)) : 1,
        .cosine = rows->cosine,
        .sums = fk_allocate_index(&arena, rows, k, NULL),
        .masses = fk_allocate_zeros(&arena, fk_round_up(k, FK_PAD), sizeof(double)),
        .sizes = fk_allocate_zeros(&arena, k, sizeof(int64_t)),
        .partition = partition};
    job.threads = fk_threads_for(team, fk_sparse_cost(rows, n, k));
    job.scratch = fk_allocate_rows(&arena, rows, k, job.threads);
    job.squares = fk_allocate_zeros(&arena, rows->tasks * (k + 1), sizeof(double));
    FK_TRY(fk_status_of(&arena));
    FK_TRY(fk_parallel(team, job.threads, rows->tasks, sum_columns, &job));
    double squares = 0;
    for (const double *task = job.squares; task < job.squares + rows->tasks * (k + 1);
         task += k + 1) {
        for (int64_t j = 0; j < k; j++)
            c->sums.squares[j] += task[j];
        squares += task[k];
    }
    bool places_rows = false;
    for (int64_t row = 0; row < n; row++) {
        const double weight = fk_moved_weight(c, row);
        const int32_t label = partition->labels[row];
        places_rows |= weight > 0 && label < 0;
        if (weight > 0 && label >= 0)
            c->masses[label] += weight, c->sizes[label]++;
    }
    for (job.stride = (int64_t)(GOLDEN * (double)job.runs) + 1;
         share_a_factor(job.stride, job.runs);)
        job.stride++;
    for (int64_t pass = 0; pass < most_passes; pass++, places_rows = false) {
        double gain = 0;
        FK_TRY(run_pass(&job, team, &gain));
        partition->inertia = inertia_of(c, squares);
        if (!places_rows && !(gain > tolerance * partition->inertia && partition->inertia > 0))
            break;
    }
    return FK_OK;
}
