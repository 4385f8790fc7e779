// Points that are indexed by column: given ones, and the means of clusters.
//
// All k means together have no more entries than the rows have values, so nothing is k x d.
#include "sparse.h"

#define UNIT_SLACK 0x1p-48     // a mean this near to length 1 is left alone, as in fk_project
#define LEAST_SQUARES 0x1p-900 // with less, its rows cancel, and it has no direction

fk_index fk_allocate_index(fk_arena *arena, const fk_sparse *rows, int64_t k,
                           const fk_index *carried) {
    const int64_t d = rows->matrix.d, padded = fk_round_up(k, FK_PAD);
    fk_index index = {.k = k,
                      .d = d,
                      .columns = fk_allocate(arena, d, sizeof(fk_entries)),
                      .squares = fk_allocate(arena, padded, sizeof(double))};
    int64_t size = 0;
    for (int64_t column = 0; !arena->failed && column < d; column++) {
        index.columns[column] = (fk_entries){(uint64_t)size, 0};
        const int64_t more = carried ? carried->columns[column].count : 0;
        size += fk_room_for(fk_column_count(rows, column) + more, k);
    }
    for (int64_t j = 0; !arena->failed && j < padded; j++)
        index.squares[j] = j < k ? 0 : INFINITY;
    index.values = fk_allocate(arena, size + FK_PAD, sizeof(double));
    return index;
}

static fk_points *allocate_points(const fk_sparse *rows, int64_t k, const fk_index *carried) {
    fk_arena arena = {0};
    fk_points *points = fk_allocate(&arena, 1, sizeof *points);
    fk_index index = fk_allocate_index(&arena, rows, k, carried);
    index.exact = fk_allocate_zeros(&arena, k, sizeof(fk_exact));
    if (arena.failed) {
        fk_release(&arena);
        return NULL;
    }
    *points = (fk_points){arena, index};
    return points;
}

void fk_points_destroy(fk_points *points) {
    if (points)
        fk_release(&points->arena);
}

static void add_squares(const fk_index *index, int64_t first, int64_t end, fk_exact *sums) {
    for (int64_t column = first; column < end; column++) {
        const fk_entries entries = index->columns[column];
        for (int64_t i = 0; i < entries.count; i++)
            fk_add_square(sums + fk_label_at(index, entries, i), index->values[entries.start + i],
                          1);
    }
}

fk_status fk_points_create(fk_sparse *rows, fk_team *team, fk_points **created) {
    *created = NULL;
    FK_TRY(fk_give_transpose(rows, team));
    if (!(*created = allocate_points(rows, rows->matrix.n, NULL)))
        return FK_NO_MEMORY;
    const fk_index *index = &(*created)->index;
    const fk_transpose from = rows->transpose;
    for (int64_t column = 0; column < index->d; column++)
        fk_store_column(index, column, fk_column_count(rows, column),
                        from.rows + from.starts[column], from.values + from.starts[column]);
    add_squares(index, 0, index->d, index->exact);
    for (int64_t j = 0; j < index->k; j++)
        index->squares[j] = fk_rounded(index->exact + j);
    return FK_OK;
}

int64_t fk_points_list(const fk_points *points, int64_t *starts, int32_t *labels, double *values) {
    const fk_index *index = &points->index;
    int64_t count = 0;
    for (int64_t column = 0; column < index->d; column++) {
        const fk_entries entries = index->columns[column];
        starts[column] = count;
        for (int64_t i = 0; values && i < entries.count; i++) {
            labels[count] = fk_label_at(index, entries, i);
            values[count] = index->values[entries.start + i];
            count += values[count] != 0;
        }
        count += values ? 0 : entries.count;
    }
    return starts[index->d] = count;
}

typedef struct {
    fk_exact *squares;
    fk_column_scratch column;
} worker;

typedef struct {
    const fk_sparse *rows;
    fk_sparse_means means;
    const fk_index *previous;
    const double *weights;
    double *factors; // that make the means unit vectors
    int threads;
    worker *workers;
    fk_update *updates; // by task
} averaging;

static void measure_shift(const averaging *job, int64_t task, double *gaps) {
    const fk_index *both[] = {job->means.means, job->previous};
    double shift = 0, gain = 0;
    for (int64_t column = job->rows->cuts[task]; column < job->rows->cuts[task + 1]; column++) {
        const fk_entries now = both[0]->columns[column], old = both[1]->columns[column];
        const double *after = both[0]->values + now.start, *before = both[1]->values + old.start;
        bool is_alike = now.count == old.count;
        for (int64_t i = 0; is_alike && now.count < both[0]->k && i < now.count; i++)
            is_alike = fk_labels_of(both[0], now)[i] == fk_labels_of(both[1], old)[i];
        for (int64_t i = 0; is_alike && i < now.count; i++) {
            const double squared = (after[i] - before[i]) * (after[i] - before[i]);
            shift += squared, gain += job->weights[fk_label_at(both[0], now, i)] * squared;
        }
        if (is_alike)
            continue;
        for (int side = 0; side < 2; side++) {
            const fk_entries entries = both[side]->columns[column];
            const double *values = both[side]->values + entries.start;
            for (int64_t i = 0; i < entries.count; i++)
                gaps[fk_label_at(both[side], entries, i)] += side ? -values[i] : values[i];
        }
        for (int side = 0; side < 2; side++) {
            const fk_entries entries = both[side]->columns[column];
            for (int64_t i = 0; i < entries.count; i++) {
                const int32_t label = fk_label_at(both[side], entries, i);
                const double squared = gaps[label] * gaps[label];
                shift += squared, gain += job->weights[label] * squared, gaps[label] = 0;
            }
        }
    }
    job->updates[task] = (fk_update){shift, gain, 0};
}

static void average_task(void *context, int64_t task, int thread) {
    const averaging *job = context;
    const worker *self = job->workers + thread;
    const int64_t first = job->rows->cuts[task], end = job->rows->cuts[task + 1];
    fk_cpu()->sparse.average(&job->means, first, end, self->column);
    add_squares(job->means.means, first, end, self->squares);
    if (!job->rows->cosine)
        measure_shift(job, task, self->column.sums);
}

static void project_task(void *context, int64_t task, int thread) {
    const averaging *job = context;
    const worker *self = job->workers + thread;
    const fk_index *index = job->means.means;
    const int64_t first = job->rows->cuts[task], end = job->rows->cuts[task + 1];
    for (int64_t column = first; column < end; column++) {
        const fk_entries entries = index->columns[column];
        for (int64_t i = 0; i < entries.count; i++)
            index->values[entries.start + i] *= job->factors[fk_label_at(index, entries, i)];
    }
    add_squares(index, first, end, self->squares);
    measure_shift(job, task, self->column.sums);
}

// Runs the tasks, and collects their squares.
static fk_status each_task(averaging *job, fk_task *task, fk_team *team) {
    const fk_index *index = job->means.means;
    FK_TRY(fk_parallel(team, job->threads, job->rows->tasks, task, job));
    for (int64_t j = 0; j < index->k; j++) {
        fk_exact sum = {{0}};
        for (const worker *done = job->workers; done < job->workers + job->threads; done++) {
            for (int place = 0; place < FK_PLACES; place++)
                sum.places[place] += done->squares[j].places[place];
            done->squares[j] = (fk_exact){{0}};
        }
        index->exact[j] = sum, index->squares[j] = fk_rounded(&sum);
    }
    return FK_OK;
}

// Under `cosine`, a cluster may turn out to have no direction. It then keeps its centre too.
static fk_status average(averaging *job, bool *keeps, fk_team *team, fk_points **created) {
    const int64_t k = job->previous->k;
    for (bool is_done = false; !is_done;) {
        job->means.previous = memchr(keeps, true, (size_t)k) ? job->previous : NULL;
        fk_points_destroy(*created);
        if (!(*created = allocate_points(job->rows, k, job->means.previous)))
            return FK_NO_MEMORY;
        job->means.means = &(*created)->index;
        FK_TRY(each_task(job, average_task, team));
        is_done = true;
        for (int64_t j = 0; job->rows->cosine && j < k; j++) {
            const double squares = job->means.means->squares[j];
            if (!keeps[j] && squares < LEAST_SQUARES)
                keeps[j] = true, is_done = false;
            job->factors[j] = keeps[j] || fabs(squares - 1) <= UNIT_SLACK ? 1 : 1 / sqrt(squares);
        }
    }
    return job->rows->cosine ? each_task(job, project_task, team) : FK_OK;
}

fk_status fk_sparse_means_of(fk_sparse *rows, const fk_sum_format *format, const double *weights,
                             const int32_t *labels, const fk_points *previous, fk_team *team,
                             fk_points **centers, double *cluster_weights, fk_update *update) {
    *centers = NULL, *update = (fk_update){0};
    FK_TRY(fk_give_transpose(rows, team));
    const int64_t k = previous->index.k, weight_limbs = weights ? format->weight_limbs : 1;
    fk_limbs limbs = {.format = *format};
    fk_sum_rounders(format, limbs.values, limbs.weights);
    FK_SCOPED fk_arena arena = {0};
    double *weight_sums = fk_allocate_zeros(&arena, k * weight_limbs, sizeof(double));
    bool *keeps = fk_allocate(&arena, k, sizeof *keeps);
    averaging job = {
        .rows = rows,
        .means = {&rows->transpose, weights, labels, &limbs, weight_sums, NULL, keeps, NULL},
        .previous = &previous->index,
        .weights = cluster_weights,
        .factors = fk_allocate(&arena, k, sizeof(double)),
        .threads = fk_threads_for(team, fk_sparse_cost(rows, rows->matrix.n, 0)),
        .updates = fk_allocate(&arena, rows->tasks, sizeof(fk_update))};
    job.workers = fk_allocate(&arena, job.threads, sizeof(worker));
    for (int thread = 0; !arena.failed && thread < job.threads; thread++)
        job.workers[thread] = (worker){fk_allocate_zeros(&arena, k, sizeof(fk_exact)),
                                       {fk_allocate_zeros(&arena, k * format->value_limbs, 8),
                                        fk_allocate_zeros(&arena, k, sizeof(bool)),
                                        fk_allocate(&arena, k + FK_PAD, sizeof(int32_t)),
                                        fk_allocate(&arena, k + FK_PAD, sizeof(double))}};
    FK_TRY(fk_status_of(&arena));
    for (int64_t row = 0; row < rows->matrix.n; row++)
        fk_deposit(limbs.weights, (int)weight_limbs, weights ? weights[row] : 1,
                   weight_sums + labels[row] * weight_limbs);
    for (int64_t j = 0; j < k; j++) {
        cluster_weights[j] = fk_weighted_sum(weight_sums + j * weight_limbs, NULL, weight_limbs);
        update->empty += keeps[j] = cluster_weights[j] == 0;
    }
    const fk_status status = average(&job, keeps, team, centers);
    for (int64_t task = 0; status == FK_OK && task < rows->tasks; task++)
        update->shift += job.updates[task].shift, update->gain += job.updates[task].gain;
    return status;
}
