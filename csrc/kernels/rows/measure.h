// Float64 work on single rows: reading, range checks and distances.
#pragma once

#include "transpose.h"

static void read_rows(const fk_matrix *matrix, fk_span span, double *rows) {
    for (int64_t i = 0; i < span.count; i++)
        gather_row(matrix, fk_row_at(span, i), rows + i * matrix->d);
}

// In the type's own precision, which is float32 for all but float64.
typedef struct {
    vint largest, smallest, poison;
} extremes;

// The smallest is kept one float down. Zero then wraps around to NaN, which a minimum passes over.
INLINE void scan_columns(fk_element type, const char *row, extremes *seen, int64_t column,
                         int64_t count) {
    if (type != FK_FLOAT64) {
        const vfloat x = vabs(load_floats(type, row, column, count));
        seen->largest = (vint)vmax(x, (vfloat)seen->largest);
        seen->smallest = (vint)vmin(vabs((vfloat)((vint)x - 1)), (vfloat)seen->smallest);
        seen->poison |= (vint)(x * 0);
        return;
    }
    const vdoubles x = load_doubles(type, row, column, count);
    const vdouble low = dabs(x.low), high = dabs(x.high);
    seen->largest = (vint)dmax(dmax(low, high), (vdouble)seen->largest);
    seen->smallest = (vint)dmin(dabs((vdouble)((vlong)low - 1)),
                                dmin(dabs((vdouble)((vlong)high - 1)), (vdouble)seen->smallest));
    seen->poison |= (vint)(low * 0) | (vint)(high * 0);
}

INLINE void scan_as(fk_element type, const fk_matrix *matrix, fk_span span, void *buffer,
                    extremes *out) {
    extremes seen = *out;
    const bool one_run = fk_is_contiguous(matrix, span);
    const int64_t runs = one_run ? 1 : span.count;
    const int64_t length = one_run ? span.count * matrix->d : matrix->d;
    for (int64_t i = 0; i < runs; i++) {
        const char *row = view_row(type, matrix, fk_row_at(span, i), buffer);
        BY_COLUMNS(length, scan_columns, type, row, &seen);
    }
    *out = seen;
}

INLINE void scan_by_columns(fk_element type, const fk_matrix *matrix, fk_span span, extremes *out) {
    _Alignas(64) char buffer[8 * FK_CHUNK_ROWS];
    extremes seen = *out;
    for (int64_t column = 0; column < matrix->d; column++) {
        const char *values =
            view_column((int)fk_element_size(type), matrix, column, span.first, span.count, buffer);
        const char *ahead = cell_address(matrix, fk_min(column + 1, matrix->d - 1), span.first);
        for (int64_t row = 0; row < span.count; row += LANES) {
            prefetch_at(type, ahead, row);
            if (row + LANES <= span.count)
                scan_columns(type, values, &seen, row, LANES);
            else
                scan_columns(type, values, &seen, row, span.count - row);
        }
    }
    *out = seen;
}

static void scan(const fk_matrix *matrix, fk_span span, void *buffer, double *largest,
                 double *smallest) {
    assert(span.count <= FK_CHUNK_ROWS || !fk_reads_columns(matrix, span));
    const bool by_columns = fk_reads_columns(matrix, span);
    const bool is_double = (by_columns ? matrix->type : fk_read_element(matrix)) == FK_FLOAT64;
    extremes seen = {.smallest = is_double ? (vint)splat_double(INFINITY) : (vint)splat(INFINITY)};
    if (by_columns)
        BY_ELEMENT(matrix->type, scan_by_columns, matrix, span, &seen);
    else
        BY_ELEMENT(fk_read_element(matrix), scan_as, matrix, span, buffer, &seen);
    *largest = mask_equal(seen.poison, (vint){0}) != ALL_LANES ? NAN
               : is_double ? max_double_lane((vdouble)seen.largest)
                           : max_lane((vfloat)seen.largest);
    *smallest = is_double ? nextafter(-max_double_lane(-(vdouble)seen.smallest), INFINITY)
                          : nextafterf(-max_lane(-(vfloat)seen.smallest), INFINITY);
}

// squared_distance for up to four columns, in the same order, without its reduction across lanes.
INLINE void short_distances(int64_t d, fk_element type, const fk_matrix *matrix, fk_span span,
                            const double *centers, const int32_t *labels, double *out) {
    for (int64_t i = 0; i < span.count; i++) {
        const char *row = fk_row_address(matrix, fk_row_at(span, i));
        const double *center = centers + (labels ? labels[i] : 0) * d;
        double halves[2] = {0, 0};
        UNROLL for (int64_t column = 0; column < d; column++) {
            const double gap =
                load_one(type, row + column * fk_element_size(type)) - center[column];
            halves[column % 2] = column < 2 ? gap * gap : halves[column % 2] + gap * gap;
        }
        out[i] = halves[0] + halves[1];
    }
}

INLINE void distances_as(fk_element type, const fk_matrix *shared, fk_span span,
                         const double *centers, const int32_t *labels, void *buffer, double *out) {
    const fk_matrix matrix = *shared;
    if (matrix.d <= 4 && !fk_is_gathered(&matrix)) {
        BY_SHORT_WIDTH(matrix.d, short_distances, type, &matrix, span, centers, labels, out);
        return;
    }
    const char *row = NULL;
    for (int64_t i = 0; i < span.count; i++) {
        const char *ahead = fk_row_ahead(&matrix, span, i);
        if (!span.list || i == 0 || span.list[i] != span.list[i - 1])
            row = view_row(type, &matrix, fk_row_at(span, i), buffer);
        out[i] = distance_ahead(type, row, ahead, centers + (labels ? labels[i] : 0) * matrix.d,
                                matrix.d);
    }
}

__attribute__((nonnull(3))) static void distances(const fk_matrix *matrix, fk_span span,
                                                  const double *centers, const int32_t *labels,
                                                  void *buffer, double *out) {
    BY_ELEMENT(fk_read_element(matrix), distances_as, matrix, span, centers, labels, buffer, out);
}

// The distance that defines a label: float64, in column order, without FMA.
INLINE double ordered_distance(const double *row, const double *center, int64_t d) {
    double sum = 0;
    for (int64_t column = 0; column < d; column++) {
        const double gap = row[column] - center[column];
        sum += gap * gap;
    }
    return sum;
}

static double deciding_distance(const fk_matrix *matrix, int64_t row, const double *center,
                                void *buffer) {
    gather_row(matrix, row, buffer);
    return ordered_distance(buffer, center, matrix->d);
}
