// Exact cluster sums (after Demmel and Nguyen's reproducible summation).
//
// A value is cut into limbs, each a multiple of its own power of two and small enough that n of
// them add in float64 without rounding. Exact sums do not depend on order, so threads, methods and
// machines agree to the bit, and a row that leaves a cluster leaves no trace.
#pragma once

#include "kernels/rows/load.h"
#include "types.h"

INLINE void add_to(double *total, vdouble x) {
    store_vector(total, (vint)((vdouble)load_vector(total) + x));
}

typedef struct {
    const double *rounders;
    int limbs;
    int64_t stride;
    double weight;
    double *from, *to;
    const char *ahead;
} transfer;

INLINE bool any_nonzero(int vectors, const vdouble *x) {
    return mask_greater_double(dabs(x[0]) + dabs(x[vectors - 1]), (vdouble){0});
}

// Each limb waits for the one before, so two vectors go side by side.
INLINE void deposit(const transfer *t, int vectors, vdouble *rest, int64_t at) {
    for (int limb = 0; limb < t->limbs; limb++, at += t->stride) {
        // Deep limbs serve a few tiny values; most rows are done long before.
        if (limb > 2 && !any_nonzero(vectors, rest))
            return;
        const double rounder = t->rounders[limb];
        UNROLL for (int i = 0; i < vectors; i++) {
            const vdouble part = limb + 1 < t->limbs ? (rest[i] + rounder) - rounder : rest[i];
            rest[i] -= part;
            add_to(t->to + at + i * DOUBLE_LANES, part);
            if (t->from)
                add_to(t->from + at + i * DOUBLE_LANES, -part);
        }
    }
}

INLINE void move_vectors(const transfer *shared, int vectors, vdoubles values, int64_t column) {
    const transfer t = *shared;
    vdouble x[2] = {values.low, values.high}, errors[2];
    if (t.weight != 1) {
        UNROLL for (int i = 0; i < vectors; i++) {
            errors[i] = dfma(x[i], splat_double(t.weight), -(x[i] * t.weight));
            x[i] *= t.weight;
        }
        if (any_nonzero(vectors, errors))
            deposit(&t, vectors, errors, column);
    }
    deposit(&t, vectors, x, column);
}

INLINE void move_columns(fk_element type, const char *row, const transfer *t, int64_t column,
                         int64_t count) {
    prefetch_at(type, t->ahead, column);
    const vdoubles x = load_doubles(type, row, column, count);
    if (count > DOUBLE_LANES)
        move_vectors(t, 2, x, column);
    else
        move_vectors(t, 1, x, column);
}

INLINE void move_plain_values(int limbs, fk_element type, const char *row, int64_t d,
                              const transfer *t) {
    const double rounders[2] = {t->rounders[0], t->rounders[limbs - 1]};
    const transfer move = {rounders, limbs, t->stride, 1, t->from, t->to, t->ahead};
    const transfer add = {rounders, limbs, t->stride, 1, NULL, t->to, t->ahead};
    if (t->from)
        BY_COLUMNS(d, move_columns, type, row, &move);
    else
        BY_COLUMNS(d, move_columns, type, row, &add);
}

// Most rows have no weight and need one limb or two. Constants take the branches out of their loop.
INLINE void move_values(fk_element type, const char *row, int64_t d, const transfer *shared) {
    const transfer t = *shared;
    if (t.weight == 1 && t.limbs == 1)
        move_plain_values(1, type, row, d, &t);
    else if (t.weight == 1 && t.limbs == 2)
        move_plain_values(2, type, row, d, &t);
    else
        BY_COLUMNS(d, move_columns, type, row, &t);
}

INLINE void move_scalar(const transfer *t, double x, int64_t at) {
    t->to[at] += x;
    if (t->from)
        t->from[at] -= x;
}

INLINE void move_rows_of_width(int64_t d, fk_element type, const fk_matrix *shared,
                               const fk_limbs *limbs, fk_moves moves, void *buffer,
                               double *totals) {
    const fk_matrix matrix = *shared;
    const fk_sum_format format = limbs->format;
    assert(format.d == d && format.value_limbs <= FK_MAX_LIMBS &&
           (format.weighted || !moves.weights));
    transfer t = {limbs->values, format.value_limbs, format.limb_stride, 1, NULL, NULL, NULL};
    for (int64_t i = 0; i < moves.span.count; i++) {
        const int64_t row = fk_row_at(moves.span, i);
        t.ahead = d > 4 ? fk_row_ahead(&matrix, moves.span, i) : matrix.data;
        t.weight = moves.weights ? moves.weights[row] : 1;
        if (t.weight == 0)
            continue;
        t.from = moves.from && moves.from[i] >= 0 ? totals + moves.from[i] * format.width : NULL;
        t.to = totals + moves.to[i] * format.width;
        move_values(type, view_row(type, &matrix, row, buffer), d, &t);
        double rest = t.weight;
        for (int limb = 0; limb < format.weight_limbs; limb++) {
            const double part = (rest + limbs->weights[limb]) - limbs->weights[limb];
            rest -= part;
            move_scalar(&t, part, format.weights_at + limb);
        }
        move_scalar(&t, 1, format.count_at);
    }
}

INLINE void move_rows_as(fk_element type, const fk_matrix *matrix, const fk_limbs *limbs,
                         fk_moves moves, void *buffer, double *totals) {
    if (matrix->d <= 4)
        BY_SHORT_WIDTH(matrix->d, move_rows_of_width, type, matrix, limbs, moves, buffer, totals);
    else
        move_rows_of_width(matrix->d, type, matrix, limbs, moves, buffer, totals);
}

static void move_rows(const fk_matrix *matrix, const fk_limbs *limbs, fk_moves moves, void *buffer,
                      double *totals) {
    BY_ELEMENT(fk_read_element(matrix), move_rows_as, matrix, limbs, moves, buffer, totals);
}

// A number in twice float64's precision: `low` is what rounding to `high` left out.
INLINE void add_exactly(vdoubles *sum, vdouble x) {
    const vdouble high = sum->high + x, taken = high - sum->high;
    sum->low += (sum->high - (high - taken)) + (x - taken);
    sum->high = high;
}

// It is good to about 100 bits before its last rounding, so identical rows give exactly their own
// value.
INLINE vdouble exact_quotient(vdoubles sum, vdoubles weight) {
    const vdouble quotient = sum.high / weight.high;
    const vdouble rest = dfma(-quotient, weight.high, sum.high) + sum.low;
    return quotient + (rest - quotient * weight.low) / weight.high;
}

static double mean(const fk_sum_format *format, const double *totals, double *out) {
    const int64_t stride = format->limb_stride, d = format->d;
    vdoubles weight = {.high = splat_double(format->weighted ? 0 : totals[format->count_at])};
    for (int limb = 0; limb < format->weight_limbs; limb++)
        add_exactly(&weight, splat_double(totals[format->weights_at + limb]));
    if (weight.high[0] == 0)
        return 0;
    for (int64_t column = 0; column < d; column += DOUBLE_LANES) {
        vdoubles sum = {.high = (vdouble)load_vector(totals + column)};
        for (int limb = 1; limb < format->value_limbs; limb++)
            add_exactly(&sum, (vdouble)load_vector(totals + limb * stride + column));
        const int64_t bytes = 8 * fk_min(d - column, DOUBLE_LANES);
        store_bytes(out + column, (vint)exact_quotient(sum, weight), bytes);
    }
    return weight.high[0];
}
