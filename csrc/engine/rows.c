// Prepares rows in one read: checks them, finds their range, and keeps their codes.
//
// Codes and sketches are only a cache. Rows past the memory limit are encoded again when needed.
#include <string.h>

#include "engine.h"

#define CACHED_VALUES 4096 // scanned at a time, so that encoding finds them in cache

typedef struct {
    double largest, smallest;
    _Alignas(64) char buffer[];
} worker;

typedef struct {
    const fk_source *source;
    fk_method filter;
    fk_scratch workers;
    fk_windows windows;
    char *copy; // or NULL
} preparation;

// Keeps a NaN on either side.
static double larger(double a, double b) { return a > b || a != a ? a : b; }

static void prepare_rows(const preparation *job, const fk_matrix *matrix, fk_span rows,
                         worker *self) {
    const fk_source *source = job->source;
    const int64_t stride = source->coded ? fk_divide_up(CACHED_VALUES, matrix->d) : rows.count;
    for (int64_t i = 0; i < rows.count; i += stride) {
        fk_span span = fk_subspan(rows, i, stride);
        double largest, smallest;
        fk_cpu()->scan(matrix, span, self->buffer, &largest, &smallest);
        self->largest = larger(largest, self->largest);
        self->smallest = smallest < self->smallest ? smallest : self->smallest;
        span.count = fk_min(span.count, source->coded - span.first);
        if (span.count > 0)
            fk_cpu()->encode_rows(
                job->filter, matrix, source->frame, span, self->buffer,
                source->codes ? source->codes + span.first * fk_code_bytes(matrix->d, job->filter)
                              : NULL,
                source->terms + span.first);
    }
}

static void prepare_block(void *context, int64_t block, int thread) {
    const preparation *job = context;
    const fk_matrix *given = job->windows.matrix;
    const fk_span rows =
        fk_subspan(fk_all_rows(given), block * job->windows.rows, job->windows.rows);
    if (job->copy)
        fk_cpu()->copy_rows(given, rows, job->copy + rows.first * job->source->matrix.row_stride);
    const bool looks = !job->copy && (job->source->coded || given->cosine);
    const fk_matrix matrix = looks ? fk_look(&job->windows, rows, thread) : job->source->matrix;
    prepare_rows(job, &matrix, rows, fk_scratch_of(job->workers, thread));
}

double fk_quantum_of(const fk_matrix *matrix, double smallest) {
    const int bits = fk_facts_of(matrix->cosine ? FK_FLOAT64 : matrix->type).fraction_bits;
    if (bits == 0 || smallest == INFINITY)
        return 1;
    return ldexp(1, (int)fk_max(ilogb(smallest) - bits, -1074));
}

// Whole weights, as most are, need fewer limbs than their type suggests.
fk_range fk_weight_range(const double *weights, int64_t n) {
    double largest = 0, smallest = INFINITY;
    bool whole = true;
    for (int64_t i = 0; i < n; i++) {
        const double weight = weights[i];
        largest = weight > largest ? weight : largest;
        smallest = weight > 0 && weight < smallest ? weight : smallest;
        whole &= (weight + 0x1p52) - 0x1p52 == weight;
    }
    const fk_matrix doubles = {.type = FK_FLOAT64};
    return (fk_range){largest, whole ? 1 : fk_quantum_of(&doubles, smallest)};
}

static void allocate_codes(fk_rows *rows, int64_t memory_limit) {
    fk_source *source = &rows->source;
    const bool is_own = rows->filter >= FK_BYTE_SCREEN && fk_is_own_code(&source->matrix);
    const int64_t code_bytes = is_own ? 0 : fk_code_bytes(source->matrix.d, rows->filter);
    const int64_t row_bytes = code_bytes + (int64_t)sizeof(fk_row_terms);
    // Bytes by columns are their own codes in a window, but not outside one.
    const bool is_steady = !fk_is_byte(source->matrix.type) || !fk_lies_by_columns(&source->matrix);
    // A quarter of the limit is left for bounds.
    source->coded = rows->filter != FK_FLOAT_TILE && is_steady
                        ? fk_min(source->matrix.n, memory_limit / 4 * 3 / row_bytes)
                        : 0;
    source->codes =
        code_bytes ? fk_allocate(&rows->arena, source->coded, (size_t)code_bytes) : NULL;
    source->terms = fk_allocate(&rows->arena, source->coded, sizeof(fk_row_terms));
    rows->spare_bytes = memory_limit - source->coded * row_bytes;
}

static fk_status prepare(fk_rows *rows, const fk_matrix *matrix, fk_team *team) {
    const int threads = fk_threads_for(team, fk_read_cost(matrix->n, matrix->d));
    int64_t memory_limit = rows->memory_limit;
    FK_SCOPED fk_arena arena = {0};
    preparation job = {.source = &rows->source};
    if (fk_prefers_copy(matrix, memory_limit)) {
        const int64_t bytes = matrix->n * matrix->d * fk_element_size(matrix->type);
        job.copy = fk_allocate(&rows->arena, bytes, 1);
        rows->source.matrix = fk_row_major(matrix, 0, job.copy);
        memory_limit -= bytes;
        fk_count(FK_COUNT_copied_rows, matrix->n);
    }
    job.filter = rows->filter = fk_first_filter(rows->method, &rows->source.matrix);
    rows->source.frame = rows->frame = fk_choose_frame(
        &rows->arena, matrix, fk_frame_element(matrix), rows->filter >= FK_BYTE_SCREEN);
    allocate_codes(rows, memory_limit);
    job.workers =
        fk_allocate_scratch(&arena, threads, (int64_t)sizeof(worker) + fk_buffer_bytes(matrix->d));
    job.windows = fk_allocate_windows(&arena, matrix, fk_task_rows(matrix->d), threads);
    if (rows->arena.failed || arena.failed)
        return FK_NO_MEMORY;
    double largest = 0, smallest = INFINITY;
    for (int thread = 0; thread < threads; thread++)
        *(worker *)fk_scratch_of(job.workers, thread) = (worker){largest, smallest};
    const fk_status status =
        fk_parallel(team, threads, fk_divide_up(matrix->n, job.windows.rows), prepare_block, &job);
    for (int thread = 0; thread < threads; thread++) {
        const worker *done = fk_scratch_of(job.workers, thread);
        largest = larger(done->largest, largest);
        smallest = fmin(done->smallest, smallest);
    }
    if (status != FK_OK || !(largest <= FK_MAX_VALUE))
        return status != FK_OK ? status : FK_BAD_VALUE;
    fk_count(FK_COUNT_encoded_rows, rows->source.codes ? rows->source.coded : 0);
    rows->value_range = (fk_range){largest, fk_quantum_of(matrix, smallest)};
    rows->weight_range =
        rows->weights ? fk_weight_range(rows->weights, matrix->n) : (fk_range){1, 1};
    return FK_OK;
}

fk_status fk_rows_create(const fk_matrix *matrix, const double *weights, int64_t memory_limit,
                         fk_method method, fk_team *team, fk_rows **created) {
    fk_arena arena = {0};
    fk_rows *rows = *created = fk_allocate(&arena, 1, sizeof *rows);
    if (!rows)
        return FK_NO_MEMORY;
    *rows = (fk_rows){.arena = arena,
                      .source.matrix = *matrix,
                      .weights = weights,
                      .method = method,
                      .memory_limit = memory_limit};
    const fk_status status = prepare(rows, matrix, team);
    if (status != FK_OK) {
        fk_rows_destroy(rows);
        *created = NULL;
    }
    return status;
}

fk_status fk_give_axes(fk_rows *rows) {
    return rows->frame->axes ? FK_OK
                             : fk_find_axes(&rows->arena, &rows->source.matrix, rows->frame);
}

bool fk_has_room_for_sketches(const fk_rows *rows) {
    const fk_source *source = &rows->source;
    return source->sketches || (source->coded == source->matrix.n &&
                                rows->spare_bytes / 2 >= source->matrix.n * FK_SKETCH_BYTES);
}

static void sketch_block(void *context, int64_t block, int thread) {
    const preparation *job = context;
    const fk_source *source = job->source;
    const fk_span span = fk_block(&source->matrix, block);
    fk_cpu()->sketch_rows(&source->matrix, source->frame, span, fk_scratch_of(job->workers, thread),
                          source->sketches + span.first * FK_SKETCH_BYTES);
}

fk_status fk_keep_sketches(fk_rows *rows, fk_team *team) {
    fk_source sketched = rows->source;
    const int64_t n = sketched.matrix.n, d = sketched.matrix.d;
    if (sketched.sketches || !fk_has_room_for_sketches(rows))
        return FK_OK;
    const int threads = fk_threads_for(team, fk_dense_cost(n, FK_SKETCH_BYTES, d, FK_FLOAT_TILE));
    fk_arena arena = {0};
    preparation job = {.source = &sketched,
                       .workers = fk_allocate_scratch(&arena, threads, fk_projection_bytes(d))};
    sketched.sketches = fk_allocate(&rows->arena, n, FK_SKETCH_BYTES);
    const fk_status status =
        arena.failed || !sketched.sketches
            ? FK_NO_MEMORY
            : fk_parallel(team, threads, fk_divide_up(n, FK_BLOCK_ROWS), sketch_block, &job);
    fk_release(&arena);
    if (status == FK_OK) {
        rows->source = sketched;
        rows->spare_bytes -= n * FK_SKETCH_BYTES;
        fk_count(FK_COUNT_sketched_rows, n);
    }
    return status;
}

void fk_rows_destroy(fk_rows *rows) {
    if (rows)
        fk_release(&rows->arena);
}

const fk_matrix *fk_rows_matrix(const fk_rows *rows) { return &rows->source.matrix; }

void fk_rows_ranges(const fk_rows *rows, fk_range *values, fk_range *weights) {
    *values = rows->value_range;
    *weights = rows->weight_range;
}

fk_sum_format fk_format_of(const fk_rows *rows) {
    return fk_sum_format_for(rows->source.matrix.n, rows->source.matrix.d, rows->value_range,
                             rows->weights ? &rows->weight_range : NULL);
}
