// Hartigan's moves on sparse rows. A cluster is its weight W, its sum S and Q = |S|^2, so a move
// touches only the row's own columns. There is no FMA, so every instruction set gives the same
// bits.
#pragma once

#include "search.h"

// The rise in inertia from adding a row of weight w, given x.S. A negative weight takes it away.
INLINE vdouble rise(bool cosine, double w, double squares, vdouble product, vdouble W, vdouble Q) {
    if (cosine)
        return 2 * (w + (dsqrt(Q) - dsqrt(dmax(Q + w * (2 * product + w), (vdouble){0}))));
    return w * (W * (W * squares - 2 * product) + Q) / (W * (W + w));
}

INLINE double rise_of(const fk_sparse_clusters *c, const fk_sparse_row *x, double w, int32_t label,
                      double product) {
    // A row stays where it is alone, or where the rest of its cluster may be rounding.
    if (c->sizes[label] == (w < 0) || !(1 + w / c->masses[label] > FK_LEAST_REST))
        return 0;
    return rise(c->cosine, w, x->squares, splat_double(product), splat_double(c->masses[label]),
                splat_double(c->sums.squares[label]))[0];
}

INLINE void load_moved(const fk_sparse_clusters *c, int64_t row, fk_sparse_row *x) {
    load_stored(c->matrix, row, x);
    double squares = 0;
    for (int64_t i = 0; i < x->count; i++) {
        const double value = x->spare_values[i] = fk_moved_value(c, x->columns[i], x->values[i]);
        squares += value * value;
    }
    x->values = x->spare_values, x->squares = squares;
}

// The first of the cheapest clusters, but for `own`. An empty one costs nothing.
INLINE int32_t cheapest(const fk_sparse_clusters *c, const fk_sparse_row *x, double w, int32_t own,
                        double *cost) {
    const int64_t k = c->sums.k;
    static const int64_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7};
    vdouble best = splat_double(-INFINITY);
    for (int64_t j = 0; j < k; j += DOUBLE_LANES) {
        const vdouble W = load_double(c->masses + j), Q = load_double(c->sums.squares + j);
        const vdouble rises = rise(c->cosine, w, x->squares, load_double(x->scores + j), W, Q);
        const vlong places = (vlong)load_vector(numbers) + j;
        const vdouble gains = (vdouble)((vlong)-rises & (W > 0));
        const vlong barred = (places == own) | (places >= k);
        const vdouble kept =
            (vdouble)(((vlong)gains & ~barred) | ((vlong)splat_double(-INFINITY) & barred));
        store_vector(x->scores + j, (vint)kept);
        best = dmax(kept, best);
    }
    *cost = -max_double_lane(best);
    for (int64_t j = 0; j < k; j += DOUBLE_LANES) {
        const uint32_t worse =
            mask_greater_double(splat_double(-*cost), load_double(x->scores + j));
        if (worse != (1u << DOUBLE_LANES) - 1)
            return (int32_t)j + __builtin_ctz(~worse);
    }
    return 0;
}

static void sparse_propose(const fk_sparse_clusters *c, fk_span span, fk_sparse_row *x) {
    const fk_sparse_partition *p = c->partition;
    for (int64_t row = span.first; row < span.first + span.count; row++) {
        const double w = fk_moved_weight(c, row);
        const int32_t own = p->labels[row];
        p->others[row] = 0, p->costs[row] = p->margins[row] = 0;
        if (w == 0)
            continue;
        load_moved(c, row, x);
        score_reproducibly(&c->sums, x);
        double cost;
        p->costs[row] = own < 0 ? INFINITY : -rise_of(c, x, -w, own, x->scores[own]);
        p->others[row] = cheapest(c, x, w, own, &cost);
        p->margins[row] = cost - p->costs[row];
    }
}

INLINE double product_with(const fk_index *sums, const fk_sparse_row *x, int32_t label) {
    double product = 0;
    for (int64_t i = 0; i < x->count; i++)
        product += x->values[i] * entry_of(true, sums, x->columns[i], label);
    return product;
}

INLINE void move_entry(const fk_index *sums, int64_t column, double value, int32_t from,
                       int32_t to) {
    const fk_entries entries = sums->columns[column];
    double *values = sums->values + entries.start;
    if (entries.count == sums->k) {
        values[to] += value;
        if (from < sums->k)
            values[from] -= value;
        return;
    }
    for (int64_t at = 0; at < entries.count; at += LANES) {
        for (uint32_t found = labelled(sums, entries, at, from); found; found &= found - 1) {
            if (values[at + __builtin_ctz(found)] == value) {
                fk_labels_of(sums, entries)[at + __builtin_ctz(found)] = to;
                return;
            }
        }
    }
    assert(false);
}

INLINE void add_row(const fk_sparse_clusters *c, const fk_sparse_row *x, double w, int32_t label,
                    double product) {
    const double squares = c->sums.squares[label] + w * (2 * product + w * x->squares);
    c->sums.squares[label] = squares > 0 ? squares : 0;
    c->masses[label] += w;
    c->sizes[label] += w > 0 ? 1 : -1;
}

static double sparse_move(const fk_sparse_clusters *c, fk_span span, fk_sparse_row *x) {
    const fk_sparse_partition *p = c->partition;
    double gain = 0;
    for (int64_t row = span.first; row < span.first + span.count; row++) {
        const int32_t from = p->labels[row], to = p->others[row];
        if (!(from < 0 ? fk_moved_weight(c, row) > 0 : p->margins[row] < 0 && p->costs[row] > 0))
            continue;
        const double w = fk_moved_weight(c, row);
        load_moved(c, row, x);
        const double joined = product_with(&c->sums, x, to);
        if (from >= 0) {
            const double left = product_with(&c->sums, x, from);
            const double fall = -rise_of(c, x, -w, from, left);
            const double saved = fall - rise_of(c, x, w, to, joined);
            if (!(fall > 0 && saved > 0))
                continue;
            add_row(c, x, -w, from, left);
            gain += saved, p->others[row] = from, p->margins[row] = saved;
        }
        add_row(c, x, w, to, joined);
        p->labels[row] = to;
        for (int64_t i = 0; i < x->count; i++)
            move_entry(&c->sums, x->columns[i], w * x->values[i],
                       from < 0 ? (int32_t)c->sums.k : from, to);
    }
    return gain;
}
