// The first filter: the points in 16 bits, and float32 sums. A row that it cannot settle goes on to
// the products of search.h.
//
// An entry is its column's least plus a code times the column's step, to within 0.51 steps. The
// least is the same for every point, so it is left out. For m stored values, with R the sum of
// |x| step over the coded columns, x.c is then off by under 0.51 R. The float32 sums add
// (m + 8) 2^-24 of their terms, which come to under 2^16 R there, and |x||c| in the lists.
#pragma once

#include "search.h"

#define SCREEN_MARGIN 0x1p-23f       // times m + 8
#define LEAST_SCREEN_MARGIN 0x1p-40f // for underflow, and for columns whose step it took to zero
#define AHEAD_VALUES 48
#define WILD_SQUARES 0x1p80

INLINE void add_codes(int vectors, const uint16_t *codes, float factor, vfloat *sums) {
    UNROLL for (int v = 0; v < vectors; v++) {
        const vint some = widen_shorts(load_bytes(codes + v * LANES, 2 * LANES));
        sums[v] = vfma(__builtin_convertvector(some, vfloat), splat(factor), sums[v]);
    }
}

// Up to FK_FEW_POINTS, no column is a list and the sums fit the registers. Returns R.
INLINE float screen_few(int vectors, const fk_sparse_screen *shared, const fk_sparse_row *x) {
    const fk_sparse_screen screen = *shared;
    vfloat sums[FK_FEW_POINTS / LANES] = {0};
    float reach = 0;
    for (int64_t i = 0; i < x->count; i++) {
        const fk_coded_column column = screen.columns[x->columns[i]];
        const float factor = (float)(x->values[i] * screen.scale) * column.step;
        add_codes(vectors, screen.codes + column.slot * screen.width, factor, sums);
        reach += fabsf(factor);
    }
    UNROLL for (int v = 0; v < vectors; v++) {
        store_vector((float *)x->scores + v * LANES, (vint)sums[v]);
    }
    return reach;
}

INLINE void score_codes(int vectors, const fk_sparse_row *x, int64_t coded, int64_t first) {
    const float *factors = (const float *)x->factors;
    vfloat sums[SCORE_VECTORS] = {0};
    for (int64_t i = 0; i < coded; i++)
        add_codes(vectors, (const uint16_t *)x->full[i] + first, factors[i], sums);
    UNROLL for (int v = 0; v < vectors; v++) {
        store_vector((float *)x->scores + first + v * LANES, (vint)sums[v]);
    }
}

// Scores the points in float32, and returns R.
INLINE float screen_points(const fk_index *index, const fk_sparse_screen *shared,
                           const fk_sparse_row *row) {
    const fk_sparse_screen screen = *shared;
    const fk_sparse_row x = *row;
    float *factors = (float *)x.factors, *scores = (float *)x.scores, reach = 0;
    int64_t coded = 0, listed = 0, first = 0;
    for (int32_t i = 0; i < x.count; i++) {
        const fk_coded_column column = screen.columns[x.columns[i]];
        const float factor = (float)(x.values[i] * screen.scale) * column.step;
        x.full[coded] = (const double *)(screen.codes + fk_max(0, column.slot) * screen.width);
        factors[coded] = factor, x.listed[listed] = i;
        reach += fabsf(factor);
        coded += column.step > 0, listed += column.slot < 0;
    }
    for (int64_t i = 0; i < listed; i++) {
        x.entries[i] = index->columns[x.columns[x.listed[i]]];
        __builtin_prefetch(index->values + x.entries[i].start);
        __builtin_prefetch(fk_labels_of(index, x.entries[i]));
    }
    for (; index->k - first > SCORE_VECTORS * LANES; first += SCORE_VECTORS * LANES)
        score_codes(SCORE_VECTORS, &x, coded, first);
    UNROLL for (int vectors = 1; vectors <= SCORE_VECTORS; vectors++) {
        if (vectors == fk_divide_up(index->k - first, LANES))
            score_codes(vectors, &x, coded, first);
    }
    for (int64_t i = 0; i < listed; i++) {
        const int32_t *labels = fk_labels_of(index, x.entries[i]);
        const double *values = index->values + x.entries[i].start;
        const double factor = x.values[x.listed[i]] * screen.scale * screen.scale;
        for (int64_t at = 0, count = x.entries[i].count; at < count; at++)
            scores[labels[at]] += (float)(factor * values[at]);
    }
    return reach;
}

// The row's label, or -1 for a close call.
INLINE int32_t screen_row(const fk_index *index, const fk_sparse_screen *screen,
                          const fk_sparse_row *x) {
    const double squares = x->squares * screen->scale * screen->scale;
    if (!(squares < WILD_SQUARES))
        return -1;
    const float margin = SCREEN_MARGIN * (float)(x->count + 8), *scores = (const float *)x->scores;
    float reach = index->k > FK_FEW_POINTS ? screen_points(index, screen, x) : 0;
    UNROLL for (int vectors = 1; vectors <= FK_FEW_POINTS / LANES; vectors++) {
        if (vectors == fk_divide_up(index->k, LANES))
            reach = screen_few(vectors, screen, x);
    }
    const float doubt = reach * (0.51f + 0x1p16f * margin);
    // For each lane: the two least that a distance can be, but for what all points share.
    vfloat first = splat(INFINITY), second = first;
    vint labels = {0};
    for (int32_t j = 0; j < index->k; j += LANES) {
        const vfloat cost = vfma((vfloat)load_vector(screen->squares + j), splat(1 - margin),
                                 -2 * (vfloat)load_vector(scores + j));
        labels = choose_less(cost, first, splat_int(j), labels);
        second = vmin(vmax(cost, first), second), first = vmin(cost, first);
    }
    const float least = -max_lane(-first);
    const int lane = __builtin_ctz(~mask_greater(first, splat(least)));
    const int32_t label = labels[lane] + lane;
    const vfloat bar = splat(least + (2 * margin * ((float)squares + screen->squares[label]) +
                                      4 * doubt + LEAST_SCREEN_MARGIN));
    const uint32_t out = (mask_greater(first, bar) | 1u << lane) & mask_greater(second, bar);
    return out == ALL_LANES ? label : -1;
}

// Each value leads to two reads that miss the caches, one after the other. So the first is asked
// for well ahead, and then the second. Returns the place up to which that is done.
INLINE int64_t look_ahead(bool is_long, const fk_matrix *shared, const fk_sparse_screen *screen,
                          int64_t done, int64_t row) {
    fk_matrix matrix = *shared;
    matrix.has_long_indices = is_long, matrix.first_column = 0; // as constants
    const fk_coded_column *columns = screen->columns;
    const uintptr_t codes = (uintptr_t)screen->codes;
    const int64_t bytes = 2 * screen->width;
    const int64_t last = fk_stored_start(&matrix, matrix.n) - 2 * AHEAD_VALUES;
    const int64_t end = fk_min(fk_stored_start(&matrix, row + 1) + AHEAD_VALUES, last);
    for (; done < end; done += 16) {
        const char *values = matrix.data + (done + AHEAD_VALUES) * fk_element_size(matrix.type);
        __builtin_prefetch(values), __builtin_prefetch(values + FK_CACHE_LINE);
        UNROLL for (int i = 0; i < 16; i++) {
            __builtin_prefetch(columns + fk_stored_column(&matrix, done + i + AHEAD_VALUES));
            const int64_t slot = columns[fk_stored_column(&matrix, done + i)].slot;
            __builtin_prefetch((const void *)(codes + (uintptr_t)(slot * bytes)));
        }
    }
    return done;
}

static int64_t sparse_nearest(const fk_matrix *matrix, fk_span span, const fk_index *index,
                              const fk_sparse_screen *screen, fk_sparse_row *x, int32_t *labels,
                              int64_t *refined) {
    assert(!span.list);
    int64_t searched = 0, asked = fk_stored_start(matrix, span.first);
    for (int64_t i = 0; i < span.count; i++) {
        if (screen)
            asked = matrix->has_long_indices
                        ? look_ahead(true, matrix, screen, asked, span.first + i)
                        : look_ahead(false, matrix, screen, asked, span.first + i);
        load_stored(matrix, span.first + i, x);
        if (!screen || (labels[i] = screen_row(index, screen, x)) < 0)
            labels[i] = nearest_point(index, x, refined), searched++;
    }
    return searched;
}
