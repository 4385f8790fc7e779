// Reads matrices that lie by columns a block at a time.
#include "engine.h"

#define WINDOW_BYTES (800 << 10) // with less, wide rows have runs too short for memory to stream

fk_windows fk_allocate_windows(fk_arena *arena, const fk_matrix *matrix, int64_t most_rows,
                               int threads) {
    if (!fk_lies_by_columns(matrix))
        return (fk_windows){matrix, most_rows, {0}};
    const int64_t size = fk_element_size(matrix->type), row_bytes = matrix->d * size;
    const int64_t cached =
        fk_round_up(fk_max(1, WINDOW_BYTES / row_bytes), FK_CACHE_LINE / fk_min(size, 2));
    const int64_t rows = fk_min(most_rows, cached);
    return (fk_windows){matrix, rows,
                        fk_allocate_scratch(arena, threads, fk_min(rows, matrix->n) * row_bytes)};
}

fk_matrix fk_look(const fk_windows *windows, fk_span span, int thread) {
    if (!windows->buffers.base || span.list)
        return *windows->matrix;
    assert(span.count <= windows->rows);
    char *rows = fk_scratch_of(windows->buffers, thread);
    fk_cpu()->copy_rows(windows->matrix, span, rows);
    fk_count(FK_COUNT_copied_rows, span.count);
    return fk_row_major(windows->matrix, span.first, rows);
}
