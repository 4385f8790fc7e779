// Float64 inner products of all the rows of a small dense block.
#pragma once

#include "load.h"

#define NEAR_ROWS 3 // stay in the nearest cache, while the others pass a bunch at a time
#define FAR_ROWS 3
// Eight partial sums whatever the vector width, added by halves, give the same bits everywhere.
#define PAIR_PARTS (8 / DOUBLE_LANES)

INLINE void add_pair_products(const double *near[], const double *far[], vdouble sums[][FAR_ROWS],
                              int64_t column, int64_t count) {
    vdouble x[NEAR_ROWS];
    UNROLL for (int j = 0; j < NEAR_ROWS; j++) {
        x[j] = load_doubles(FK_FLOAT64, near[j], column, count).low;
    }
    UNROLL for (int i = 0; i < FAR_ROWS; i++) {
        const vdouble y = load_doubles(FK_FLOAT64, far[i], column, count).low;
        UNROLL for (int j = 0; j < NEAR_ROWS; j++) sums[j][i] += x[j] * y;
    }
}

INLINE void measure_pairs(const double *near[], const double *far[], int64_t d,
                          vdouble parts[][NEAR_ROWS][FAR_ROWS]) {
    for (int part = 0; part < PAIR_PARTS; part++) {
        vdouble sums[NEAR_ROWS][FAR_ROWS] = {0};
        int64_t column = part * DOUBLE_LANES;
        for (; column + DOUBLE_LANES <= d; column += 8)
            add_pair_products(near, far, sums, column, DOUBLE_LANES);
        if (column < d)
            add_pair_products(near, far, sums, column, d - column);
        memcpy(parts[part], sums, sizeof sums);
    }
}

INLINE double join_parts(vdouble parts[][NEAR_ROWS][FAR_ROWS], int64_t j, int64_t i) {
    for (int half = PAIR_PARTS / 2; half > 0; half /= 2) {
        for (int part = 0; part < half; part++)
            parts[part][j][i] += parts[part + half][j][i];
    }
    return sum_double_lanes(parts[0][j][i]);
}

static void add_all_pairs(const double *rows, int64_t n, int64_t d, double *sums) {
    const double *near[NEAR_ROWS], *far[FAR_ROWS];
    for (int64_t left = 0; left < n; left += NEAR_ROWS) {
        for (int j = 0; j < NEAR_ROWS; j++)
            near[j] = rows + fk_min(left + j, n - 1) * d;
        for (int64_t top = left; top < n; top += FAR_ROWS) {
            for (int i = 0; i < FAR_ROWS; i++)
                far[i] = rows + fk_min(top + i, n - 1) * d;
            vdouble parts[PAIR_PARTS][NEAR_ROWS][FAR_ROWS];
            measure_pairs(near, far, d, parts);
            for (int64_t i = top; i < fk_min(top + FAR_ROWS, n); i++) {
                for (int64_t j = left; j < fk_min(left + NEAR_ROWS, i + 1); j++)
                    sums[i * n + j] += join_parts(parts, j - left, i - top);
            }
        }
    }
}
