// Reading rows. Input types differ only here.
//
// A kernel's body takes the type as a constant first argument, and BY_ELEMENT makes one copy for
// each. Every load takes a count of columns, reads no further, and fills the other lanes with
// zeros.
#pragma once

#include "cells.h"
#include "frame.h"
#include "simd/simd.h"
#include "types.h"

#define BY_ELEMENT(type, body, ...)                                                                \
    (FK_ELEMENTS(IF_ELEMENT, type, body, __VA_ARGS__)(__builtin_unreachable(),                     \
                                                      body(FK_FLOAT64, __VA_ARGS__)))
#define IF_ELEMENT(constant, name, bytes, bits, type, body, ...)                                   \
    (type) == constant ? body(constant, __VA_ARGS__):

// The same for a constant width of 1 to 4 columns.
#define BY_SHORT_WIDTH(d, body, ...)                                                               \
    ((d) == 1   ? body(1, __VA_ARGS__)                                                             \
     : (d) == 2 ? body(2, __VA_ARGS__)                                                             \
     : (d) == 3 ? body(3, __VA_ARGS__)                                                             \
                : body(4, __VA_ARGS__))

// Runs `body(..., column, count)` over d columns; in all but the last call, count is constant.
#define BY_COLUMNS(d, body, ...)                                                                   \
    do {                                                                                           \
        int64_t column_ = 0;                                                                       \
        for (; column_ + LANES <= (d); column_ += LANES)                                           \
            body(__VA_ARGS__, column_, LANES);                                                     \
        if (column_ < (d))                                                                         \
            body(__VA_ARGS__, column_, (d) - column_);                                             \
    } while (0)

INLINE void prefetch_at(fk_element type, const char *ahead, int64_t column) {
    __builtin_prefetch(ahead + column * fk_element_size(type));
}

// Adds to the older of two sums, so that neither waits for the last addition.
INLINE void add_square(vfloat sums[2], vfloat x) {
    const vfloat sum = vfma(x, x, sums[0]);
    sums[0] = sums[1], sums[1] = sum;
}

// LANES values in float64.
typedef struct {
    vdouble low, high;
} vdoubles;

// Not for float64.
INLINE vfloat load_floats(fk_element type, const char *row, int64_t column, int64_t count) {
    assert(0 <= count && count <= LANES);
    const vint raw =
        load_bytes(row + column * fk_element_size(type), count * fk_element_size(type));
    switch (type) {
    case FK_FLOAT16:
        return widen_halves(raw);
    case FK_BFLOAT16: // the high half of a float32
        return (vfloat)((vuint)widen_shorts(raw) << 16);
    case FK_UINT8:
        return __builtin_convertvector(widen_bytes(raw), vfloat);
    case FK_INT8:
        return __builtin_convertvector(widen_signed_bytes(raw), vfloat);
    default:
        assert(type == FK_FLOAT32);
        return (vfloat)raw;
    }
}

INLINE vdouble load_widened(const char *floats) {
    return widen_low((vfloat)load_bytes(floats, VECTOR_BYTES / 2));
}

INLINE vdoubles load_doubles(fk_element type, const void *row, int64_t column, int64_t count) {
    if (type != FK_FLOAT64) {
        if (type == FK_FLOAT32 && count == LANES) { // each half straight from memory
            const char *from = (const char *)row + 4 * column;
            return (vdoubles){load_widened(from), load_widened(from + VECTOR_BYTES / 2)};
        }
        const vfloat values = load_floats(type, row, column, count);
        return (vdoubles){widen_low(values),
                          count > DOUBLE_LANES ? widen_high(values) : (vdouble){0}};
    }
    const char *from = (const char *)row + 8 * column;
    if (count <= DOUBLE_LANES)
        return (vdoubles){(vdouble)load_bytes(from, 8 * count), {0}};
    return (vdoubles){(vdouble)load_vector(from),
                      (vdouble)load_bytes(from + VECTOR_BYTES, 8 * count - VECTOR_BYTES)};
}

INLINE void store_doubles(double *to, vdoubles values, int64_t count) {
    store_bytes(to, (vint)values.low, 8 * fk_min(count, DOUBLE_LANES));
    if (count > DOUBLE_LANES)
        store_bytes(to + DOUBLE_LANES, (vint)values.high, 8 * count - VECTOR_BYTES);
}

INLINE vdoubles load_doubles_in_frame(fk_element type, const void *row, const double *origin,
                                      double scale, int64_t column, int64_t count) {
    const vdoubles x = load_doubles(type, row, column, count);
    const vdoubles o = load_doubles(FK_FLOAT64, origin, column, LANES);
    return (vdoubles){(x.low - o.low) * scale,
                      count > DOUBLE_LANES ? (x.high - o.high) * scale : (vdouble){0}};
}

// (row - origin) * scale, to float32's relative precision.
INLINE vfloat load_in_frame(fk_element type, const void *row, fk_origin origin, double scale,
                            int64_t column, int64_t count) {
    if (type == FK_FLOAT64) {
        const vdoubles x = load_doubles_in_frame(type, row, origin.doubles, scale, column, count);
        return to_floats(x.low, x.high);
    }
    const vfloat o = (vfloat)load_vector(origin.floats + column);
    return (load_floats(type, row, column, count) - o) * (float)scale;
}

// Some float64 values times two factors, as float32.
INLINE vfloat load_scaled(const double *values, double scale, double again, int64_t count) {
    const vdoubles x = load_doubles(FK_FLOAT64, values, 0, fk_min(count, LANES));
    return to_floats(x.low * scale * again, x.high * scale * again);
}

// Sums over columns keep 16 partial sums whatever the vector width, and add them by halves.
// With no FMA, the result then has the same bits on every instruction set.
#define PARTS (16 / LANES)

INLINE double sum_parts(vdoubles parts[PARTS]) {
    UNROLL for (int half = PARTS / 2; half > 0; half /= 2) {
        UNROLL for (int i = 0; i < half; i++) {
            parts[i].low += parts[i + half].low;
            parts[i].high += parts[i + half].high;
        }
    }
    return sum_double_lanes(parts[0].low + parts[0].high);
}

INLINE void add_square_gap(fk_element type, const char *row, const double *center, vdoubles *part,
                           int64_t column, int64_t count) {
    vdoubles gap = load_doubles(type, row, column, count);
    if (center) {
        const vdoubles c = load_doubles(FK_FLOAT64, center, column, count);
        gap.low -= c.low;
        gap.high -= c.high;
    }
    part->low += gap.low * gap.low;
    part->high += gap.high * gap.high;
}

// |row - center|^2, or |row|^2 for a NULL centre.
INLINE double distance_ahead(fk_element type, const char *row, const char *ahead,
                             const double *center, int64_t d) {
    vdoubles parts[PARTS] = {0};
    int64_t column = 0;
    for (; column + 16 <= d; column += 16) {
        for (int64_t at = 0; at < 16; at += FK_CACHE_LINE / fk_element_size(type))
            prefetch_at(type, ahead, column + at);
        UNROLL for (int i = 0; i < PARTS; i++) {
            add_square_gap(type, row, center, &parts[i], column + i * LANES, LANES);
        }
    }
    prefetch_at(type, ahead, column);
    UNROLL for (int i = 0; i < PARTS; i++, column += LANES) {
        if (column < d)
            add_square_gap(type, row, center, &parts[i], column, fk_min(d - column, LANES));
    }
    return sum_parts(parts);
}

INLINE double squared_distance(fk_element type, const char *row, const double *center, int64_t d) {
    return distance_ahead(type, row, row, center, d);
}

INLINE double load_one(fk_element type, const char *at) {
    double as_double;
    float as_float;
    if (type == FK_FLOAT64)
        return *(double *)memcpy(&as_double, at, sizeof as_double);
    if (type == FK_FLOAT32)
        return *(float *)memcpy(&as_float, at, sizeof as_float);
    if (fk_is_byte(type))
        return type == FK_UINT8 ? *(const uint8_t *)at : *(const int8_t *)at;
    return load_floats(type, at, 0, 1)[0];
}

// One column of every row, in the frame.
INLINE void load_column(fk_element type, const fk_matrix *shared, int64_t column,
                        const fk_frame *frame, float *to) {
    const fk_matrix values = fk_submatrix(shared, 0, shared->n, column, 1);
    const double origin = frame->origin.doubles[column], scale = frame->scale;
    for (int64_t i = 0; i < values.n; i++)
        to[i] = (float)((load_one(type, fk_row_address(&values, i)) - origin) * scale);
}

INLINE void copy_columns(fk_element type, const char *row, double *to, int64_t column,
                         int64_t count) {
    store_doubles(to + column, load_doubles(type, row, column, count), count);
}

// In column-major order each column is a stream, and the hardware follows only a few. So each of
// the rows that share a cache line asks for the later lines of some columns.
INLINE void prefetch_columns(fk_element type, const fk_matrix *matrix, const char *row) {
    const int64_t size = fk_element_size(type);
    if (matrix->row_stride != size)
        return;
    for (int64_t column = (int64_t)((uintptr_t)row % 64) / size; column < matrix->d;
         column += 64 / size)
        __builtin_prefetch(row + column * matrix->column_stride + 4 * 64);
}

INLINE void copy_row(fk_element type, const fk_matrix *matrix, const char *row, double *to) {
    const int64_t d = matrix->d, stride = matrix->column_stride;
    if (stride == fk_element_size(type) && d >= LANES) {
        BY_COLUMNS(d, copy_columns, type, row, to);
        return;
    }
    prefetch_columns(type, matrix, row);
    int64_t column = 0;
    for (; column + DOUBLE_LANES <= d; column += DOUBLE_LANES) { // whole stores can be forwarded
        vdouble values = {0};
        UNROLL for (int i = 0; i < DOUBLE_LANES; i++) values[i] =
            load_one(type, row + (column + i) * stride);
        store_vector(to + column, (vint)values);
    }
    for (; column < d; column++)
        to[column] = load_one(type, row + column * stride);
}

INLINE void raise_top(const double *row, vdouble *top, int64_t column, int64_t count) {
    const vdoubles x = load_doubles(FK_FLOAT64, row, column, count);
    *top = dmax(dmax(dabs(x.low), dabs(x.high)), *top);
}

// Dividing by the largest magnitude first gives parallel rows the very same direction, and keeps
// the squares in range. A row of zeros becomes the first axis.
static inline void make_unit(double *row, int64_t d) {
    vdouble tops = {0};
    BY_COLUMNS(d, raise_top, row, &tops);
    double top = max_double_lane(tops);
    if (top == 0) // a NaN may hide from the maximum, but stays in the row
        top = 1, row[0] += 1;
    for (int64_t column = 0; column < d; column++)
        row[column] /= top;
    const double inverse = 1 / sqrt(squared_distance(FK_FLOAT64, (const char *)row, NULL, d));
    for (int64_t column = 0; column < d; column++)
        row[column] *= inverse;
}

static void spread_row(const fk_matrix *matrix, int64_t row, double *to) {
    memset(to, 0, (size_t)(8 * matrix->d));
    for (int64_t at = fk_stored_start(matrix, row); at < fk_stored_start(matrix, row + 1); at++) {
        const int64_t column = fk_stored_column(matrix, at);
        if (column >= 0 && column < matrix->d)
            to[column] = fk_stored_value(matrix, at);
    }
}

static inline void gather_row(const fk_matrix *matrix, int64_t row, double *to) {
    if (matrix->row_starts)
        spread_row(matrix, row, to);
    else if (!matrix->columns)
        BY_ELEMENT(matrix->type, copy_row, matrix, fk_row_address(matrix, row), to);
    for (int64_t column = 0; matrix->columns && column < matrix->d; column++) {
        const char *cell = view_cells(matrix->columns + column, matrix->first_row + row, 1,
                                      matrix->type, (char *)(to + column));
        to[column] = load_one(matrix->type, cell);
    }
    if (matrix->cosine)
        make_unit(to, matrix->d);
}

// The row as consecutive values of fk_read_element: in place if it can be, else in `buffer`.
INLINE const char *view_row(fk_element type, const fk_matrix *matrix, int64_t row, void *buffer) {
    assert(type == fk_read_element(matrix) && 0 <= row && row < matrix->n);
    if (type != FK_FLOAT64 || !fk_is_gathered(matrix))
        return fk_row_address(matrix, row);
    gather_row(matrix, row, buffer);
    return buffer;
}
