// Copies a block of a matrix into row-major order, a strip of columns at a time.
#pragma once

#include "load.h"

#define STRIP_BYTES 1024 // of each column, at a time

// Where a strip's rows go. Its columns are `bytes` wide together, and a vector's width at most.
typedef struct {
    char *rows;
    int64_t stride, bytes;
    const char *end; // a whole vector may be stored up to here
} strip_target;

INLINE void store_strip_row(const strip_target *to, int64_t row, vint values) {
    char *at = to->rows + row * to->stride;
    if (at + VECTOR_BYTES <= to->end)
        store_vector(at, values);
    else
        memcpy(at, &values, (size_t)to->bytes);
}

// Exchanges the high parts of `a` with the low parts of `b`.
INLINE void swap_parts(vuint *a, vuint *b, int bits, uint32_t low) {
    const vuint differing = (*a >> bits ^ *b) & low;
    *a ^= differing << bits, *b ^= differing;
}

// A vector of each column. Values under a word wide are first transposed within words.
INLINE void transpose_square(int size, const char *const *columns, int64_t row,
                             const strip_target *to) {
    if (size == 8) {
        vdouble values[DOUBLE_LANES];
        UNROLL for (int c = 0; c < DOUBLE_LANES; c++) {
            values[c] = (vdouble)load_vector(columns[c] + 8 * row);
        }
        transpose_doubles(values);
        UNROLL for (int i = 0; i < DOUBLE_LANES; i++) store_strip_row(to, row + i, (vint)values[i]);
        return;
    }
    const int parts = 4 / size;
    vint words[4][LANES];
    UNROLL for (int lane = 0; lane < LANES; lane++) {
        vuint x[4];
        UNROLL for (int i = 0; i < parts; i++) {
            x[i] = (vuint)load_vector(columns[lane * parts + i] + size * row);
        }
        UNROLL for (int i = 0; i < parts / 2; i++) swap_parts(x + i, x + i + parts / 2, 16, 0xffff);
        UNROLL for (int i = 0; i < parts / 4 * 2; i++) {
            swap_parts(x + 2 * i, x + 2 * i + 1, 8, 0x00ff00ff);
        }
        UNROLL for (int i = 0; i < parts; i++) words[i][lane] = (vint)x[i];
    }
    for (int i = 0; i < parts; i++) {
        transpose(words[i]);
        UNROLL for (int lane = 0; lane < LANES; lane++) {
            store_strip_row(to, row + lane * parts + i, words[i][lane]);
        }
    }
}

// Some consecutive values of one column: in place if they lie so, or else in `buffer`.
INLINE const char *view_column(int size, const fk_matrix *matrix, int64_t column, int64_t row,
                               int64_t rows, char *buffer) {
    if (matrix->columns)
        return view_cells(matrix->columns + column, matrix->first_row + row, rows, matrix->type,
                          buffer);
    const char *from = fk_row_address(matrix, row) + column * matrix->column_stride;
    if (matrix->row_stride == size)
        return from;
    for (int64_t i = 0; i < rows; i++)
        memcpy(buffer + i * size, from + i * matrix->row_stride, (size_t)size);
    return buffer;
}

// Where a column's value lies, to ask for it ahead.
INLINE const char *cell_address(const fk_matrix *matrix, int64_t column, int64_t row) {
    if (!matrix->columns)
        return fk_row_address(matrix, row) + column * matrix->column_stride;
    const fk_piece *piece = piece_at(matrix->columns + column, row += matrix->first_row);
    return piece->data + (row - piece->first) * piece->bytes;
}

// The last strip goes first, since its vectors may spill into the next row's first columns. Each
// strip asks for the next one's values: the runs are too short for the hardware to follow.
INLINE void transpose_rows(int size, const fk_matrix *matrix, fk_span span, char *rows) {
    const int64_t d = matrix->d, side = VECTOR_BYTES / size, last = (d - 1) / side * side;
    _Alignas(64) char buffers[VECTOR_BYTES][STRIP_BYTES / 4];
    const char *columns[VECTOR_BYTES], *ahead[VECTOR_BYTES];
    for (int64_t first = last; first >= 0; first -= side) {
        const int64_t count = fk_min(side, d - first), next = first ? first - side : last;
        const int64_t next_row = fk_min(span.first + (first ? 0 : span.count), matrix->n - 1);
        for (int64_t c = 0; c < side; c++) {
            columns[c] = c < count ? view_column(size, matrix, first + c, span.first, span.count,
                                                 buffers[c * size])
                                   : columns[0];
            ahead[c] = cell_address(matrix, fk_min(next + c, d - 1), next_row);
        }
        // Short values' rows are stored out of order, so theirs must not spill.
        const strip_target to = {rows + first * size, d * size, count * size,
                                 d < side && size < 4 ? rows : rows + span.count * d * size};
        int64_t row = 0;
        for (; row + side <= span.count; row += side) {
            for (int64_t c = 0; row * size % FK_CACHE_LINE == 0 && c < side; c++)
                __builtin_prefetch(ahead[c] + row * size);
            transpose_square(size, columns, row, &to);
        }
        for (; row < span.count; row++) {
            for (int64_t c = 0; c < count; c++)
                memcpy(to.rows + row * to.stride + c * size, columns[c] + row * size, (size_t)size);
        }
    }
}

static void copy_rows(const fk_matrix *matrix, fk_span span, char *rows) {
    const int64_t size = fk_element_size(matrix->type), row_bytes = matrix->d * size;
    assert(!span.list);
    if (!matrix->columns && matrix->column_stride == size) {
        for (int64_t i = 0; i < span.count; i++) {
            fk_prefetch_row(matrix, fk_min(span.first + i + 16, matrix->n - 1));
            memcpy(rows + i * row_bytes, fk_row_address(matrix, span.first + i), (size_t)row_bytes);
        }
        return;
    }
    const int64_t most = STRIP_BYTES / fk_max(size, 4);
    for (int64_t at = 0; at < span.count; at += most, rows += most * row_bytes) {
        const fk_span some = fk_subspan(span, at, most);
        size == 8   ? transpose_rows(8, matrix, some, rows)
        : size == 4 ? transpose_rows(4, matrix, some, rows)
        : size == 2 ? transpose_rows(2, matrix, some, rows)
                    : transpose_rows(1, matrix, some, rows);
    }
}
