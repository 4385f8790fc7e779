// Halves a small set of rows across its longest axis, found by power iteration.
// Sums keep a fixed order and use no FMA, so every instruction set gives the same bits.
#pragma once

#include "measure.h"

#define POWER_STEPS 2 // more gained nothing on the default benchmark

INLINE double dot(const double *a, const double *b, int64_t d) {
    vwide parts[PARTS] = {0};
    for (int64_t column = 0; column < d; column += 16) {
        UNROLL for (int i = 0; i < PARTS; i++) {
            const vwide x = load_wide(FK_FLOAT64, a, column + i * LANES, LANES);
            const vwide y = load_wide(FK_FLOAT64, b, column + i * LANES, LANES);
            parts[i].low += x.low * y.low;
            parts[i].high += x.high * y.high;
        }
    }
    return sum_parts(parts);
}

INLINE void add_scaled(double *restrict sum, const double *restrict x, double factor, int64_t d) {
    for (int64_t column = 0; column < d; column++)
        sum[column] += factor * x[column];
}

// Rows are padded with zeros to a multiple of 16 columns, and scaled to keep their powers in range.
static void bisect(const fk_matrix *matrix, const double *weights, double scale, fk_span span,
                   void *scratch, double *near, double *far, double *share) {
    const int64_t d = matrix->d, width = fk_round_up(d, 16);
    double *mean = scratch, *axis = mean + width, *next = axis + width, *rows = next + width;
    double masses[FK_BISECT_ROWS], total = 0;
    memset(mean, 0, (size_t)(8 * width));
    for (int64_t i = 0; i < span.count; i++)
        total += masses[i] = weights ? weights[span.list[i]] : 1;
    for (int64_t i = 0; i < span.count; i++) {
        double *row = rows + i * width;
        fk_prefetch_after(matrix, span, i);
        memset(row + width - 16, 0, 8 * 16);
        gather_row(matrix, span.list[i], row);
        add_scaled(mean, row, masses[i] /= total, width);
    }
    for (double *row = rows; row < rows + span.count * width; row += width) {
        for (int64_t column = 0; column < width; column++)
            row[column] = (row[column] - mean[column]) * scale;
    }

    memcpy(axis, rows, (size_t)(8 * width));
    for (int step = 0; step <= POWER_STEPS; step++) {
        const double length = sqrt(dot(axis, axis, width));
        memset(next, 0, (size_t)(8 * width));
        *share = 0;
        for (int64_t i = 0; i < span.count; i++) {
            const double along = dot(rows + i * width, axis, width) / length;
            // The last step adds up the rows on the far side instead.
            const double factor = step < POWER_STEPS ? along : along > 0;
            add_scaled(next, rows + i * width, factor * masses[i], width);
            *share += along > 0 ? masses[i] : 0;
        }
        memcpy(axis, next, (size_t)(8 * width));
    }
    const bool divided = *share > 0 && *share < 1 && dot(axis, axis, width) < INFINITY;
    for (int64_t column = 0; column < d; column++) {
        near[column] = mean[column] - (divided ? axis[column] / scale / (1 - *share) : 0);
        far[column] = mean[column] + (divided ? axis[column] / scale / *share : 0);
    }
}
