// Checks sparse rows in one read, and transposes them for the work that goes by column.
#include "sparse.h"

#define TASK_COLUMNS 2048 // at most, or as many as hold
#define TASK_VALUES 32768 // so many values

typedef struct {
    double largest, smallest;
    int64_t longest_row;
    fk_status status;
    bool has_marks;
    _Alignas(64) int32_t marks[]; // the last row that had each column, from 1
} checker;

typedef struct {
    const fk_matrix *matrix;
    double *directions; // or NULL
    fk_scratch checkers;
} checking;

static bool repeats_a_column(const fk_matrix *matrix, int64_t row, checker *self) {
    if (!self->has_marks)
        memset(self->marks, 0, (size_t)(4 * matrix->d));
    self->has_marks = true;
    bool repeats = false;
    for (int64_t at = fk_stored_start(matrix, row), end = fk_stored_start(matrix, row + 1);
         at < end; at++) {
        int32_t *mark = self->marks + fk_stored_column(matrix, at);
        repeats |= *mark == row + 1;
        *mark = (int32_t)row + 1;
    }
    return repeats;
}

// In the steps of make_unit, in kernels/rows/load.h. A row of zeros stays one.
static void direct(const fk_matrix *matrix, int64_t first, int64_t end, double *directions) {
    double top = 0, parts[16] = {0};
    for (int64_t at = first; at < end; at++) {
        const double size = fabs(fk_stored_value(matrix, at));
        top = size > top ? size : top;
    }
    for (int64_t at = first; at < end; at++) {
        directions[at] = fk_stored_value(matrix, at) / (top > 0 ? top : 1);
        parts[fk_stored_column(matrix, at) & 15] += directions[at] * directions[at];
    }
    for (int half = 8; half > 0; half /= 2) {
        for (int i = 0; i < half; i++)
            parts[i] += parts[i + half];
    }
    const double inverse = top > 0 ? 1 / sqrt(parts[0]) : 1;
    for (int64_t at = first; at < end; at++)
        directions[at] *= inverse;
}

static fk_status check_row(const checking *job, int64_t row, checker *self) {
    const fk_matrix matrix = *job->matrix;
    const int64_t first = fk_stored_start(&matrix, row), end = fk_stored_start(&matrix, row + 1);
    if (first < 0 || first > end || end > fk_stored_start(&matrix, matrix.n))
        return FK_BAD_INDEX;
    if (job->directions)
        direct(&matrix, first, end, job->directions);
    bool is_inside = true, ascends = true, is_sound = true;
    double largest = self->largest, smallest = self->smallest;
    for (int64_t at = first, last = -1; at < end; at++) {
        const int64_t column = fk_stored_column(&matrix, at);
        const double size =
            fabs(job->directions ? job->directions[at] : fk_stored_value(&matrix, at));
        is_inside &= (column >= 0) & (column < matrix.d), ascends &= column > last, last = column;
        is_sound &= size <= FK_MAX_VALUE;
        largest = size > largest ? size : largest;
        smallest = size > 0 && size < smallest ? size : smallest;
    }
    self->largest = largest, self->smallest = smallest;
    self->longest_row = fk_max(self->longest_row, end - first);
    return !is_inside                                         ? FK_BAD_INDEX
           : !ascends && repeats_a_column(&matrix, row, self) ? FK_REPEATED_INDEX
           : is_sound                                         ? FK_OK
                                                              : FK_BAD_VALUE;
}

static fk_status worse(fk_status a, fk_status b) { return a > b ? a : b; }

static void check_block(void *context, int64_t block, int thread) {
    const checking *job = context;
    checker *self = fk_scratch_of(job->checkers, thread);
    const fk_span span = fk_block(job->matrix, block);
    for (int64_t row = span.first; row < span.first + span.count; row++)
        self->status = worse(self->status, check_row(job, row, self));
}

static fk_status check(fk_sparse *rows, const fk_matrix *matrix, double *directions,
                       fk_team *team) {
    const int threads = fk_threads_for(team, 8 * (double)(fk_stored_count(matrix) + matrix->n));
    FK_SCOPED fk_arena arena = {0};
    checking job = {matrix, directions,
                    fk_allocate_scratch(&arena, threads, (int64_t)sizeof(checker) + 4 * matrix->d)};
    FK_TRY(fk_status_of(&arena));
    checker all = {.smallest = INFINITY};
    for (int thread = 0; thread < threads; thread++)
        *(checker *)fk_scratch_of(job.checkers, thread) = all;
    FK_TRY(fk_parallel(team, threads, fk_divide_up(matrix->n, FK_BLOCK_ROWS), check_block, &job));
    for (int thread = 0; thread < threads; thread++) {
        const checker *done = fk_scratch_of(job.checkers, thread);
        all.largest = fmax(all.largest, done->largest);
        all.smallest = fmin(all.smallest, done->smallest);
        all.status = worse(all.status, done->status);
        rows->longest_row = fk_max(rows->longest_row, done->longest_row);
    }
    rows->range = (fk_range){all.largest, fk_quantum_of(matrix, all.smallest)};
    return all.status;
}

fk_status fk_sparse_create(const fk_matrix *matrix, double *directions, fk_team *team,
                           fk_sparse **created) {
    fk_arena arena = {0};
    fk_sparse *rows = *created = fk_allocate(&arena, 1, sizeof *rows);
    if (!rows)
        return FK_NO_MEMORY;
    *rows = (fk_sparse){.arena = arena, .matrix = *matrix, .cosine = matrix->cosine};
    if (matrix->cosine) {
        rows->matrix.data = (const char *)directions;
        rows->matrix.type = FK_FLOAT64, rows->matrix.cosine = false;
    }
    const fk_status status = check(rows, matrix, matrix->cosine ? directions : NULL, team);
    if (status != FK_OK) {
        fk_sparse_destroy(rows);
        *created = NULL;
    }
    return status;
}

void fk_sparse_destroy(fk_sparse *rows) {
    if (rows)
        fk_release(&rows->arena);
}

fk_range fk_sparse_range(const fk_sparse *rows) { return rows->range; }

// Each stripe of rows has its own count, and then its own place, in every column.
typedef struct {
    const fk_matrix *matrix;
    fk_transpose transpose;
    int64_t stripes;
    int32_t *places;
} transposing;

static void count_stripe(void *context, int64_t stripe, int thread) {
    (void)thread;
    const transposing *job = context;
    const fk_matrix matrix = *job->matrix;
    int32_t *counts = memset(job->places + stripe * matrix.d, 0, (size_t)(4 * matrix.d));
    const int64_t end = fk_stored_start(&matrix, matrix.n * (stripe + 1) / job->stripes);
    for (int64_t at = fk_stored_start(&matrix, matrix.n * stripe / job->stripes); at < end; at++)
        counts[fk_stored_column(&matrix, at)]++;
}

static void fill_stripe(void *context, int64_t stripe, int thread) {
    (void)thread;
    const transposing *job = context;
    const fk_matrix matrix = *job->matrix;
    const fk_transpose to = job->transpose;
    int32_t *places = job->places + stripe * matrix.d;
    const int64_t last = matrix.n * (stripe + 1) / job->stripes;
    for (int64_t row = matrix.n * stripe / job->stripes; row < last; row++) {
        const int64_t end = fk_stored_start(&matrix, row + 1);
        for (int64_t at = fk_stored_start(&matrix, row); at < end; at++) {
            const int64_t column = fk_stored_column(&matrix, at);
            const int64_t place = to.starts[column] + places[column]++;
            to.rows[place] = (int32_t)row, to.values[place] = fk_stored_value(&matrix, at);
        }
    }
}

fk_status fk_give_transpose(fk_sparse *rows, fk_team *team) {
    if (rows->tasks)
        return FK_OK;
    const int64_t d = rows->matrix.d, stored = fk_stored_count(&rows->matrix);
    const int threads = fk_threads_for(team, 16 * (double)stored);
    FK_SCOPED fk_arena arena = {0};
    transposing job = {.matrix = &rows->matrix, .stripes = fk_clamp(stored / d, 1, threads)};
    job.places = fk_allocate(&arena, job.stripes * d, sizeof(int32_t));
    job.transpose = rows->transpose =
        (fk_transpose){fk_allocate(&rows->arena, d + 1, 8), fk_allocate(&rows->arena, stored, 4),
                       fk_allocate(&rows->arena, stored, 8)};
    int64_t *starts = job.transpose.starts, tasks = 0;
    rows->cuts = fk_allocate(&rows->arena, d / TASK_COLUMNS + stored / TASK_VALUES + 2, 8);
    FK_TRY(fk_status_of(&arena));
    FK_TRY(fk_status_of(&rows->arena));
    FK_TRY(fk_parallel(team, threads, job.stripes, count_stripe, &job));
    starts[0] = rows->cuts[0] = 0;
    for (int64_t column = 0; column < d; column++) {
        int32_t count = 0;
        for (int32_t *place = job.places + column; place < job.places + job.stripes * d; place += d)
            count += *place, *place = count - *place;
        starts[column + 1] = starts[column] + count;
        const int64_t first = rows->cuts[tasks];
        if (column + 1 == fk_min(d, first + TASK_COLUMNS) ||
            starts[column + 1] - starts[first] >= TASK_VALUES)
            rows->cuts[++tasks] = column + 1;
    }
    FK_TRY(fk_parallel(team, threads, job.stripes, fill_stripe, &job));
    rows->tasks = tasks;
    return FK_OK;
}

fk_scratch fk_allocate_rows(fk_arena *arena, const fk_sparse *rows, int64_t k, int threads) {
    const int64_t most = fk_round_up(rows->longest_row + 1, FK_PAD);
    const int64_t scores = fk_round_up(k, FK_PAD) + FK_PAD, head = 128;
    const fk_scratch scratch = fk_allocate_scratch(arena, threads, head + 40 * most + 8 * scores);
    for (int thread = 0; !arena->failed && thread < threads; thread++) {
        fk_sparse_row *x = fk_scratch_of(scratch, thread);
        x->scores = (double *)((char *)x + head);
        x->spare_values = x->scores + scores, x->factors = x->spare_values + most;
        x->full = (const double **)(x->factors + most);
        x->entries = (fk_entries *)(x->factors + 2 * most);
        x->spare_columns = (int32_t *)(x->factors + 3 * most);
        x->listed = x->spare_columns + most;
    }
    return scratch;
}
