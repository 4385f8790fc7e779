// Cuts a cluster in two across its longest axis, found by power iteration on some of its rows.
// All the rows then take a side, so that the halves are real ones, and their gain is no estimate.
// Sums keep a fixed order and use no FMA, so every instruction set gives the same bits.
#pragma once

#include "pull.h"

#define LEAST_AXIS_ROWS 128 // and a quarter of the columns, since wide noise hides the axis
#define MOST_AXIS_ROWS 1024
#define START_ROWS 16 // from a single row, the axis would only peel that row's kind off
#define POWER_STEPS 1 // a second gained nothing on the quality suite
#define CUT_STEPS 4
#define SIDE_ROWS 16 // take their sides at a time, and are still in cache to be added up

typedef struct {
    const fk_matrix *matrix;
    const double *center;
    double *axis, *buffer;
} ruler;

INLINE void measure_columns(fk_element type, bool squares, const ruler *r, const bunch *b,
                            vdoubles sums[2][FK_BUNCH][PARTS], int part, int64_t column,
                            int64_t count) {
    const vdoubles c = load_doubles(FK_FLOAT64, r->center, column, count);
    const vdoubles a = load_doubles(FK_FLOAT64, r->axis, column, count);
    UNROLL for (int i = 0; i < FK_BUNCH; i++) {
        prefetch_at(type, b->ahead[i], column);
        const vdoubles gap = load_gap(type, b->rows[i], c, column, count);
        UNROLL for (int kind = 0; kind <= squares; kind++) {
            sums[kind][i][part].low += gap.low * (kind ? gap.low : a.low);
            sums[kind][i][part].high += gap.high * (kind ? gap.high : a.high);
        }
    }
}

INLINE void measure_as(fk_element type, bool squares, const ruler *r, fk_span span, int64_t first,
                       double *places, double *squared) {
    const int64_t d = r->matrix->d;
    const bunch b = view_bunch(type, r->matrix, span, first, r->buffer);
    vdoubles sums[2][FK_BUNCH][PARTS] = {0};
    int64_t column = 0;
    for (; column + 16 <= d; column += 16) {
        UNROLL for (int part = 0; part < PARTS; part++) {
            measure_columns(type, squares, r, &b, sums, part, column + part * LANES, LANES);
        }
    }
    UNROLL for (int part = 0; part < PARTS; part++, column += LANES) {
        if (column < d)
            measure_columns(type, squares, r, &b, sums, part, column, fk_min(d - column, LANES));
    }
    UNROLL for (int i = 0; i < FK_BUNCH; i++) {
        places[i] = sum_parts(sums[0][i]);
        if (squares)
            squared[i] = sum_parts(sums[1][i]);
    }
}

// For one bunch of rows, their places along the axis and, unless NULL, their squared distances to
// the centre.
static void measure_bunch(const ruler *r, fk_span span, int64_t first, double *places,
                          double *squared) {
    if (squared)
        BY_ELEMENT(fk_read_element(r->matrix), measure_as, true, r, span, first, places, squared);
    else
        BY_ELEMENT(fk_read_element(r->matrix), measure_as, false, r, span, first, places, NULL);
}

static double mean_place(const double *places, const double *shares, int64_t count) {
    double sum = 0, total = 0;
    for (int64_t i = 0; i < count; i++) {
        sum += shares[i] * places[i];
        total += shares[i];
    }
    return total > 0 ? sum / total : 0;
}

// Points the axis along the covariance of some rows with their `places`, and returns one over its
// length. The centre need not be the rows' mean: it drops out, as the factors add up to zero.
static double aim(const ruler *r, fk_span span, const double *shares, const double *places,
                  double scale) {
    const int64_t d = r->matrix->d;
    const double mean = mean_place(places, shares, span.count);
    double factors[MOST_AXIS_ROWS];
    for (int64_t i = 0; i < span.count; i++)
        factors[i] = shares[i] * (places[i] - mean) * scale;
    memset(r->axis, 0, (size_t)(8 * d));
    pull(r->matrix, span, factors, r->center, r->buffer, r->axis);
    const double length = sqrt(squared_distance(FK_FLOAT64, (const char *)r->axis, NULL, d));
    const double inverse = length > 0 ? 1 / length : 0;
    for (int64_t column = 0; column < d; column++)
        r->axis[column] *= inverse;
    return inverse;
}

// Two-means on a line: skewed values are cut nearer to their tail than to their mean.
static double find_cut(const double *places, const double *shares, int64_t count) {
    const double sum = mean_place(places, shares, count);
    double cut = sum;
    for (int step = 0; step < CUT_STEPS; step++) {
        double far_sum = 0, far_share = 0;
        for (int64_t i = 0; i < count; i++) {
            const double share = shares[i] * (places[i] > cut);
            far_sum += share * places[i];
            far_share += share;
        }
        if (!(far_share > 0 && far_share < 1 - FK_LEAST_REST))
            break;
        cut = (far_sum / far_share + (sum - far_sum) / (1 - far_share)) / 2;
    }
    return cut;
}

INLINE int64_t axis_rows(int64_t size, int64_t d) {
    return fk_min(size, fk_clamp(d / 4, LEAST_AXIS_ROWS, MOST_AXIS_ROWS));
}

// Sets the axis from an even sample of the rows, and returns where to cut it.
static double find_axis(const ruler *r, const fk_bisection *job) {
    const int64_t size = job->span.count, count = axis_rows(size, r->matrix->d),
                  turn = job->turn % size;
    int64_t rows[MOST_AXIS_ROWS];
    double shares[MOST_AXIS_ROWS], places[MOST_AXIS_ROWS], total = 0;
    for (int64_t i = 0; i < count; i++) {
        const int64_t place = turn + i * size / count;
        rows[i] = job->span.list[place < size ? place : place - size];
        total += shares[i] = job->weights ? job->weights[rows[i]] : 1;
        places[i] = (double)(i * 37 % 64); // in no order, and no two near ones alike
    }
    for (int64_t i = 0; i < count; i++)
        shares[i] /= total;
    const fk_span sample = {rows, 0, count};
    double scale = 1; // keeps the squares of the covariance in range
    for (int step = 0; step <= POWER_STEPS; step++) {
        scale = aim(r, step ? sample : fk_subspan(sample, 0, START_ROWS), shares, places, scale);
        for (int64_t i = 0; i < count; i += FK_BUNCH) {
            measure_bunch(r, sample, i, places + i, NULL);
        }
    }
    return find_cut(places, shares, count);
}

static void bisect(const fk_matrix *matrix, fk_bisection *job, void *scratch) {
    const int64_t d = matrix->d, width = fk_round_up(d, FK_PAD);
    assert(job->span.list && job->turn >= 0);
    double *sums = scratch, masses[2] = {0, 0};
    const ruler r = {matrix, job->center, sums + 2 * width, sums + 3 * width};
    const double cut = job->span.count ? find_axis(&r, job) : 0;
    memset(sums, 0, (size_t)(16 * width));
    for (int64_t first = 0; first < job->span.count; first += SIDE_ROWS) {
        const fk_span span = fk_subspan(job->span, first, SIDE_ROWS);
        double places[SIDE_ROWS], squared[SIDE_ROWS], weights[2][SIDE_ROWS];
        int64_t rows[2][SIDE_ROWS], counts[2] = {0, 0};
        for (int64_t i = 0; i < span.count; i += FK_BUNCH) {
            measure_bunch(&r, job->span, first + i, places + i, squared + i);
        }
        for (int64_t i = 0; i < span.count; i++) {
            const bool side = places[i] > cut;
            const double weight = job->weights ? job->weights[span.list[i]] : 1;
            job->distances[job->positions[first + i]] = squared[i];
            rows[side][counts[side]] = span.list[i];
            masses[side] += weights[side][counts[side]++] = weight;
        }
        for (int side = 0; side < 2; side++)
            pull(matrix, (fk_span){rows[side], 0, counts[side]}, weights[side], r.center, r.buffer,
                 sums + side * width);
    }
    for (int side = 0; side < 2; side++) {
        job->masses[side] = masses[side];
        const double mass = masses[side] > 0 ? masses[side] : 1;
        for (int64_t column = 0; column < d; column++)
            job->halves[side * d + column] = r.center[column] + sums[side * width + column] / mass;
    }
}
