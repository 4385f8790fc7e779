// Float64 work on single rows: reading, range checks and distances.
#pragma once

#include "load.h"

static void read_rows(const fk_matrix *matrix, fk_span span, double *rows) {
    for (int64_t i = 0; i < span.count; i++)
        gather_row(matrix, fk_row_at(span, i), rows + i * matrix->d);
}

typedef struct {
    vdouble largest, smallest, poison;
} extremes;

// The next float down from a magnitude. Zero wraps around to NaN, which dmin passes over.
INLINE vdouble just_below(vdouble magnitude) { return dabs((vdouble)((vlong)magnitude - 1)); }

INLINE void scan_columns(fk_element type, const char *row, extremes *seen, int64_t column,
                         int64_t count) {
    const vdoubles x = load_doubles(type, row, column, count);
    const vdouble low = dabs(x.low), high = dabs(x.high);
    seen->largest = dmax(dmax(low, high), seen->largest);
    seen->smallest = dmin(just_below(low), dmin(just_below(high), seen->smallest));
    seen->poison += (low + high) * 0;
}

INLINE void scan_as(fk_element type, const fk_matrix *matrix, fk_span span, void *buffer,
                    extremes *seen) {
    const bool one_run = fk_is_contiguous(matrix, span);
    const int64_t runs = one_run ? 1 : span.count;
    const int64_t length = one_run ? span.count * matrix->d : matrix->d;
    for (int64_t i = 0; i < runs; i++) {
        const char *row = view_row(type, matrix, fk_row_at(span, i), buffer);
        BY_COLUMNS(length, scan_columns, type, row, seen);
    }
}

static void scan(const fk_matrix *matrix, fk_span span, void *buffer, double *largest,
                 double *smallest) {
    extremes seen = {.smallest = splat_double(INFINITY)};
    BY_ELEMENT(fk_read_element(matrix), scan_as, matrix, span, buffer, &seen);
    *largest = max_double_lane(seen.largest) + sum_double_lanes(seen.poison);
    *smallest = nextafter(-max_double_lane(-seen.smallest), INFINITY);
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
        if (span.list)
            fk_prefetch_after(&matrix, span, i);
        if (!span.list || i == 0 || span.list[i] != span.list[i - 1])
            row = view_row(type, &matrix, fk_row_at(span, i), buffer);
        out[i] =
            squared_distance(type, row, centers + (labels ? labels[i] : 0) * matrix.d, matrix.d);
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
