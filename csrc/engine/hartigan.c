// Hartigan's moves: a row changes cluster whenever that lowers the inertia, counting its own pull
// on both centres. Lloyd ignores the pull, which holds rows in place where clusters have few of
// them for their width.
//
// Threads propose moves for a batch of rows, against the centres as the batch found them. One
// thread then makes those that still pay, in order. So the inertia only falls, and the result
// depends on neither the threads nor the filter.
#include "engine.h"

#define MOST_PASSES 100 // where the inertia is all rounding, moves could go round for ever
#define TASK_ROWS 64
#define BATCH_ROWS 1024         // at least; and
#define BATCH_ROWS_PER_CENTER 8 // with fewer, encoding the centres again takes most of the time

typedef struct {
    fk_arena arena;
    fk_rows *rows;
    const fk_matrix *matrix;
    const fk_partition *partition;
    fk_team *team;
    fk_plan_needs needs;
    fk_plan plan;
    fk_scratch workers;
    fk_span batch;
    int32_t *targets; // by position in the batch
    float *inverse_masses;
    double *buffer;
} transfers;

static fk_status renew_plan(transfers *job) {
    fk_plan *plan = &job->plan;
    const bool is_new = plan->book.k == 0 || plan->is_spent;
    const fk_status status =
        fk_renew_plan(plan, job->rows, job->needs, job->partition->centers, job->team);
    if (status != FK_OK || !is_new)
        return status;
    const int64_t bytes = fk_cpu()->scratch_bytes(&plan->book, fk_min(job->matrix->n, TASK_ROWS)) +
                          4 * (FK_PANEL_ROWS + 1) * fk_round_up(plan->book.k, 4);
    job->workers = fk_allocate_workers(&plan->arena, job->needs.threads, bytes);
    return plan->arena.failed ? FK_NO_MEMORY : FK_OK;
}

static void propose(void *context, int64_t task, int thread) {
    transfers *job = context;
    fk_worker *self = fk_scratch_of(job->workers, thread);
    const fk_span span = fk_subspan(job->batch, task * TASK_ROWS, TASK_ROWS);
    fk_proposal proposal = {.span = span,
                            .labels = job->partition->labels + span.first,
                            .weights = job->rows->weights ? job->rows->weights + span.first : NULL,
                            .weight_scale = 1 / job->rows->weight_range.largest,
                            .masses = job->partition->masses,
                            .inverse_masses = job->inverse_masses,
                            .targets = job->targets + task * TASK_ROWS,
                            .tally = &self->tally};
    fk_cpu()->propose_transfers(&job->rows->source, &job->plan.book, &proposal, self->scratch);
}

// What adding a row of weight w does to a cluster. A negative weight takes the row away.
typedef struct {
    int32_t label;
    double weight, mass, inertia; // the row's, the cluster's afterwards, and the rise
} change;

// Under `cosine`, a cluster's inertia is twice what its mass falls short of its weight.
static change change_of(const transfers *job, const fk_matrix *row, int32_t label, double w) {
    double squared;
    fk_cpu()->distances(row, fk_all_rows(row), job->partition->centers, &label, NULL, &squared);
    const double mass = job->partition->masses[label], kept = mass / (mass + w);
    const double shrunk =
        job->matrix->cosine ? sqrt(fmax(0, 1 - kept * (w / (mass + w)) * squared)) : 1;
    return (change){label, w, (mass + w) * shrunk, w * squared * kept * (2 / (1 + shrunk))};
}

static void apply(const transfers *job, const fk_matrix *row, change made) {
    double *center = job->partition->centers + made.label * row->d;
    double *mass = job->partition->masses + made.label;
    const double share = made.weight / (*mass + made.weight);
    const double stretch = (*mass + made.weight) / made.mass;
    fk_cpu()->pull(row, fk_all_rows(row), &share, center, NULL, center);
    for (int64_t column = 0; job->matrix->cosine && column < row->d; column++)
        center[column] *= stretch;
    *mass = made.mass;
}

// One row as a matrix of its own, gathered once if it must be.
static fk_matrix single_row(const transfers *job, int64_t index) {
    const fk_matrix row = fk_submatrix(job->matrix, index, 1, 0, job->matrix->d);
    if (!fk_is_gathered(&row))
        return row;
    fk_read_rows(&row, job->buffer);
    return fk_dense_matrix(job->buffer, 1, row.d);
}

// Returns the fall in inertia.
static double make_moves(const transfers *job) {
    int32_t *labels = job->partition->labels + job->batch.first;
    double gain = 0;
    for (int64_t i = 0; i < job->batch.count; i++) {
        if (labels[i] == job->targets[i])
            continue;
        const double w = job->rows->weights ? job->rows->weights[job->batch.first + i] : 1;
        if (!(1 - w / job->partition->masses[labels[i]] > FK_LEAST_REST))
            continue;
        const fk_matrix row = single_row(job, job->batch.first + i);
        const change left = change_of(job, &row, labels[i], -w);
        const change joined = change_of(job, &row, job->targets[i], w);
        if (!(left.inertia + joined.inertia < 0 && left.mass > 0 && joined.mass > 0))
            continue;
        apply(job, &row, left);
        apply(job, &row, joined);
        labels[i] = joined.label;
        gain -= left.inertia + joined.inertia;
    }
    return gain;
}

static fk_status run_batch(transfers *job, double *gain) {
    const int64_t k = job->partition->k, count = job->batch.count;
    FK_TRY(renew_plan(job));
    for (int64_t j = 0; j < k; j++) {
        // Past this, a weight too small for float32 could still matter.
        const double inverse = job->rows->weight_range.largest / job->partition->masses[j];
        job->inverse_masses[j] = inverse < 0x1p60 ? (float)inverse : NAN;
    }
    const int threads = job->needs.threads;
    FK_TRY(fk_parallel(job->team, threads, fk_divide_up(count, TASK_ROWS), propose, job));
    const fk_tally tally = fk_collect_tally(job->workers, threads, job->plan.watch.filter);
    job->plan.is_spent = fk_gives_up(&job->plan.watch, &tally);
    *gain += make_moves(job);
    return FK_OK;
}

fk_status fk_transfer_rows(fk_rows *rows, const fk_partition *partition, double tolerance,
                           fk_team *team, double *inertia) {
    const fk_matrix *matrix = &rows->source.matrix;
    const int64_t k = partition->k, d = matrix->d;
    const int64_t size = fk_min(matrix->n, fk_max(BATCH_ROWS, BATCH_ROWS_PER_CENTER * k));
    transfers job = {.rows = rows, .matrix = matrix, .partition = partition, .team = team};
    job.needs = (fk_plan_needs){.k = k, .count = size, .groups = 1};
    job.needs.threads = fk_threads_for(team, 2 * fk_dense_cost(size, k, d, rows->filter));
    job.targets = fk_allocate(&job.arena, size, sizeof(int32_t));
    job.inverse_masses = fk_allocate_zeros(&job.arena, fk_round_up(k, FK_PAD), sizeof(float));
    job.buffer = fk_allocate(&job.arena, d, sizeof(double));
    fk_status status = job.arena.failed ? FK_NO_MEMORY : FK_OK;
    if (status == FK_OK)
        status = fk_inertia(matrix, rows->weights, partition->centers, partition->labels, team,
                            NULL, inertia);
    for (int pass = 0; status == FK_OK && pass < MOST_PASSES; pass++) {
        double gain = 0;
        for (int64_t first = 0; status == FK_OK && first < matrix->n; first += size) {
            job.batch = fk_subspan(fk_all_rows(matrix), first, size);
            status = run_batch(&job, &gain);
        }
        *inertia -= gain;
        if (!(gain > tolerance * fabs(*inertia)))
            break;
    }
    fk_release(&job.plan.arena);
    fk_release(&job.arena);
    return status;
}
