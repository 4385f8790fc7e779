// Where a matrix's values lie. All address arithmetic on rows is in this folder.
#pragma once

#include <stdlib.h>

#include "kernels/base.h"

static inline int64_t fk_element_size(fk_element type) { return fk_facts_of(type).bytes; }
static inline bool fk_is_byte(fk_element type) { return fk_element_size(type) == 1; }

// Rows that cannot be read in place are first gathered into a float64 buffer.
static inline bool fk_is_gathered(const fk_matrix *matrix) {
    return matrix->cosine || matrix->columns || matrix->row_starts ||
           (matrix->d > 1 && matrix->column_stride != fk_element_size(matrix->type));
}

static inline fk_element fk_read_element(const fk_matrix *matrix) {
    return fk_is_gathered(matrix) ? FK_FLOAT64 : matrix->type;
}

// The type that a frame must suit. One for a narrower type serves gathered rows too.
static inline fk_element fk_frame_element(const fk_matrix *matrix) {
    return matrix->cosine ? FK_FLOAT64 : matrix->type;
}

static inline bool fk_lies_by_columns(const fk_matrix *matrix) {
    return matrix->columns || (matrix->d > 1 && matrix->n > 1 &&
                               llabs(matrix->row_stride) < llabs(matrix->column_stride));
}

// The same shape in row-major order, where the row `first` lies at `rows`.
static inline fk_matrix fk_row_major(const fk_matrix *matrix, int64_t first, const char *rows) {
    const int64_t size = fk_element_size(matrix->type), d = matrix->d;
    return (fk_matrix){.data = (const char *)((uintptr_t)rows - (uintptr_t)(first * d * size)),
                       .n = matrix->n,
                       .d = d,
                       .row_stride = d * size,
                       .column_stride = size,
                       .type = matrix->type,
                       .cosine = matrix->cosine};
}

static inline fk_matrix fk_dense_matrix(const double *data, int64_t n, int64_t d) {
    return (fk_matrix){.data = (const char *)data,
                       .n = n,
                       .d = d,
                       .row_stride = 8 * d,
                       .column_stride = 8,
                       .type = FK_FLOAT64};
}

static inline const char *fk_row_address(const fk_matrix *matrix, int64_t row) {
    return matrix->data + row * matrix->row_stride;
}

static inline int64_t fk_index_at(const fk_matrix *matrix, const void *indices, int64_t at) {
    return matrix->has_long_indices ? ((const int64_t *)indices)[at]
                                    : ((const int32_t *)indices)[at];
}

// Where a sparse row's values begin, and the column and the value at such a place.
static inline int64_t fk_stored_start(const fk_matrix *matrix, int64_t row) {
    return fk_index_at(matrix, matrix->row_starts, matrix->first_row + row);
}

static inline int64_t fk_stored_column(const fk_matrix *matrix, int64_t at) {
    return fk_index_at(matrix, matrix->stored_columns, at) - matrix->first_column;
}

static inline double fk_stored_value(const fk_matrix *matrix, int64_t at) {
    return matrix->type == FK_FLOAT64 ? ((const double *)matrix->data)[at]
                                      : ((const float *)matrix->data)[at];
}

// A part of a matrix, as a matrix of its own.
static inline fk_matrix fk_submatrix(const fk_matrix *matrix, int64_t row, int64_t rows,
                                     int64_t column, int64_t columns) {
    assert(row >= 0 && row + rows <= matrix->n && column >= 0 && column + columns <= matrix->d);
    fk_matrix part = *matrix;
    part.data = fk_row_address(matrix, row) + column * matrix->column_stride;
    if (part.columns)
        part.columns += column;
    part.first_row += row, part.first_column += column;
    part.n = rows, part.d = columns;
    return part;
}

static inline fk_matrix fk_transposed(fk_matrix m) {
    return (fk_matrix){.data = m.data,
                       .n = m.d,
                       .d = m.n,
                       .row_stride = m.column_stride,
                       .column_stride = m.row_stride,
                       .type = m.type};
}

// Some rows of a matrix: those listed, or with no list a run from `first`.
typedef struct {
    const int64_t *list;
    int64_t first, count;
} fk_span;

static inline int64_t fk_row_at(fk_span span, int64_t position) {
    return span.list ? span.list[position] : span.first + position;
}

// At most `count` rows, from a position on.
static inline fk_span fk_subspan(fk_span span, int64_t position, int64_t count) {
    return (fk_span){span.list ? span.list + position : NULL, span.first + position,
                     fk_min(count, span.count - position)};
}

// Whether work on all these rows can go down each column in turn.
static inline bool fk_reads_columns(const fk_matrix *matrix, fk_span span) {
    return fk_lies_by_columns(matrix) && !matrix->cosine && !span.list;
}

// Whether a span is one run of values, which may be read as a single long row.
static inline bool fk_is_contiguous(const fk_matrix *matrix, fk_span span) {
    return !span.list && !fk_is_gathered(matrix) &&
           matrix->row_stride == matrix->d * fk_element_size(matrix->type);
}

// Asks for a row that is needed soon. Scattered rows defeat the hardware's own prefetcher.
static inline void fk_prefetch_row(const fk_matrix *matrix, int64_t row) {
    const char *start = fk_row_address(matrix, row);
    const int64_t size = fk_element_size(matrix->type);
    const int64_t bytes = matrix->column_stride == size ? fk_min(matrix->d * size, 4096) : 0;
    for (int64_t offset = 0; offset < bytes + 63; offset += 64)
        __builtin_prefetch(start + fk_min(offset, bytes));
}

// Call before reading each row of a span. Returns a row a few kilobytes further on, to ask for
// column by column: all at once, the requests would hold up the arithmetic.
static inline const char *fk_row_ahead(const fk_matrix *matrix, fk_span span, int64_t position) {
    const int64_t ahead = matrix->d <= 64 ? 16 : matrix->d <= 256 ? 8 : 4;
    for (int64_t i = 1; position == 0 && span.list && i < fk_min(ahead, span.count); i++)
        fk_prefetch_row(matrix, span.list[i]);
    const char *row =
        fk_row_address(matrix, fk_row_at(span, fk_min(position + ahead, span.count - 1)));
    __builtin_prefetch(row + (matrix->d - 1) * matrix->column_stride);
    return row;
}

static inline int64_t fk_buffer_bytes(int64_t d) { return 16 * fk_round_up(d, FK_PAD); }
