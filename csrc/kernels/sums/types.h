// Sums of rows: exact ones for Lloyd's totals, and rounded ones for the starts.
#pragma once

#include "kernels/rows/types.h"

#define FK_BUNCH 4 // the rows that the kernels of a start read side by side

// The rounding constants of a format's limbs.
#define FK_MAX_LIMBS 192
typedef struct {
    fk_sum_format format;
    double values[FK_MAX_LIMBS], weights[FK_MAX_LIMBS];
} fk_limbs;

// Adds one value to a sum's limbs.
static inline void fk_deposit(const double *rounders, int limbs, double rest, double *sum) {
    for (int limb = 0; limb + 1 < limbs; limb++) {
        const double part = (rest + rounders[limb]) - rounders[limb];
        sum[limb] += part, rest -= part;
    }
    sum[limbs - 1] += rest;
}

// Rows to take from one cluster's totals (unless -1) and add to another's.
typedef struct {
    fk_span span;
    const double *weights; // by row
    const int32_t *from, *to;
} fk_moves;

// One cluster to cut in two.
typedef struct {
    fk_span span; // a list
    const int64_t *positions;
    const double *weights; // by row
    const double *center;
    int64_t turn;            // picks the rows that set the axis
    double *halves, *masses; // out: 2 x d, and 2
    double *distances;       // out, at `positions`: from each row to the centre
} fk_bisection;
