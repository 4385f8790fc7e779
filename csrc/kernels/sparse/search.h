// Sparse rows against points that are indexed by column.
//
// The deciding distance is (x - c)^2 over the row's own columns, plus what is left of |c|^2 without
// them. Where little is left, as beside a column of timestamps, that is subtracted exactly. For m
// stored values it is then within a relative 20 (m + 4) 2^-53 of the truth. The filter is
// |x|^2 + |c|^2 - 2 x.c, which is within (m + 4) 2^-52 of |x|^2 + |c|^2. MARGIN covers both.
#pragma once

#include "kernels/rows/load.h"
#include "types.h"

#define MARGIN 0x1p-46        // times m + 4
#define LEAST_MARGIN 0x1p-990 // for underflow
#define PLAIN_REST 16         // |c|^2 over the distance, up to which its rounding does no harm
#define SURE_SHARE 0x1p-21    // times m + 4; a distance above it is good to 1e-9 as it is
#define SCORE_VECTORS 8
#define LIST_BUNCH 8

INLINE vdouble load_double(const double *from) { return (vdouble)load_vector(from); }

// Columns of 32 bits and float64 values are read where they lie.
INLINE void load_stored(const fk_matrix *matrix, int64_t row, fk_sparse_row *x) {
    const int64_t first = fk_stored_start(matrix, row);
    const int64_t count = x->count = fk_stored_start(matrix, row + 1) - first;
    const bool is_long = matrix->has_long_indices, is_single = matrix->type == FK_FLOAT32;
    int32_t *restrict columns = x->spare_columns;
    double *restrict values = x->spare_values, squares = 0;
    const int64_t *longs = matrix->stored_columns;
    const float *floats = (const float *)matrix->data;
    for (int64_t i = 0; is_long && i < count; i++)
        columns[i] = (int32_t)longs[first + i];
    for (int64_t i = 0; is_single && i < count; i++)
        values[i] = floats[first + i];
    x->columns = is_long ? columns : (const int32_t *)matrix->stored_columns + first;
    x->values = is_single ? values : (const double *)matrix->data + first;
    for (int64_t i = 0; i < count; i++)
        squares += x->values[i] * x->values[i];
    x->squares = squares;
}

INLINE vdouble add_product(bool fuses, double factor, const double *values, vdouble sum) {
    const vdouble x = load_double(values);
    return fuses ? dmuladd(splat_double(factor), x, sum) : sum + factor * x;
}

INLINE void score_full(int vectors, bool fuses, const fk_sparse_row *x, int64_t full,
                       int64_t first) {
    vdouble sums[SCORE_VECTORS] = {0};
    for (int64_t i = 0; i < full; i++) {
        const double *from = x->full[i] + first;
        UNROLL for (int v = 0; v < vectors; v++) {
            sums[v] = add_product(fuses, x->factors[i], from + v * DOUBLE_LANES, sums[v]);
        }
    }
    UNROLL for (int v = 0; v < vectors; v++) {
        store_vector(x->scores + first + v * DOUBLE_LANES, (vint)sums[v]);
    }
}

// x.c for each point, and zeros to the end of a vector. Unless it `fuses`, the bits are the same on
// every instruction set. Returns whether any point has an entry in the row's columns.
INLINE bool score_points(bool fuses, const fk_index *shared, const fk_sparse_row *row) {
    const fk_index index = *shared;
    const fk_sparse_row x = *row;
    int64_t full = 0, listed = 0, first = 0;
    // An index outgrows the caches. In loops this short, many reads of it are under way at once.
    for (int64_t i = 0; i < x.count; i++)
        x.entries[i] = index.columns[x.columns[i]];
    for (int64_t i = 0; i < x.count; i++) {
        __builtin_prefetch(index.values + x.entries[i].start);
        __builtin_prefetch(index.values + x.entries[i].start + x.entries[i].count / 2);
        __builtin_prefetch(index.values + x.entries[i].start + x.entries[i].count);
    }
    for (int32_t i = 0; i < x.count; i++) {
        const fk_entries entries = x.entries[i];
        x.full[full] = index.values + entries.start, x.factors[full] = x.values[i];
        x.listed[listed] = i;
        full += entries.count == index.k;
        listed += (entries.count != index.k) & (entries.count > 0);
    }
    for (; index.k - first > SCORE_VECTORS * DOUBLE_LANES; first += SCORE_VECTORS * DOUBLE_LANES)
        score_full(SCORE_VECTORS, fuses, &x, full, first);
    UNROLL for (int vectors = 1; vectors <= SCORE_VECTORS; vectors++) {
        if (vectors == fk_divide_up(index.k - first, DOUBLE_LANES))
            score_full(vectors, fuses, &x, full, first);
    }
    for (int64_t i = 0; i < listed; i++) {
        const fk_entries entries = x.entries[x.listed[i]];
        const int32_t *labels = fk_labels_of(&index, entries);
        const double *values = index.values + entries.start, factor = x.values[x.listed[i]];
        int64_t at = 0;
        for (; at + LIST_BUNCH <= entries.count; at += LIST_BUNCH) {
            // Every address is known before the first store, so no load need wait for one.
            int64_t to[LIST_BUNCH];
            double products[LIST_BUNCH];
            __builtin_prefetch(values + at + 64), __builtin_prefetch(labels + at + 64);
            UNROLL for (int j = 0; j < LIST_BUNCH; j++) {
                to[j] = labels[at + j], products[j] = factor * values[at + j];
            }
            UNROLL for (int j = 0; j < LIST_BUNCH; j++) x.scores[to[j]] += products[j];
        }
        for (; at < entries.count; at++)
            x.scores[labels[at]] += factor * values[at];
    }
    if (index.k % DOUBLE_LANES)
        store_vector(x.scores + index.k, (vint){0});
    return full + listed > 0;
}

static bool score_quickly(const fk_index *index, const fk_sparse_row *x) {
    return score_points(true, index, x);
}

static void score_reproducibly(const fk_index *index, const fk_sparse_row *x) {
    score_points(false, index, x);
}

// Those of a list's next LANES entries that have this label.
INLINE uint32_t labelled(const fk_index *index, fk_entries entries, int64_t at, int32_t label) {
    return mask_equal(load_vector(fk_labels_of(index, entries) + at), splat_int(label)) &
           first_lanes(entries.count - at);
}

// A list of sums may have the label many times; one of points has it once.
INLINE double entry_of(bool repeats, const fk_index *index, int64_t column, int32_t label) {
    const fk_entries entries = index->columns[column];
    if (entries.count == index->k)
        return index->values[entries.start + label];
    double sum = 0;
    for (int64_t at = 0; at < entries.count; at += LANES) {
        for (uint32_t found = labelled(index, entries, at, label); found; found &= found - 1) {
            sum += index->values[entries.start + at + __builtin_ctz(found)];
            if (!repeats)
                return sum;
        }
    }
    return sum;
}

static double sparse_distance(const fk_index *index, const fk_sparse_row *x, int32_t label) {
    double near = 0, shared = 0;
    for (int64_t i = 0; i < x->count; i++) {
        const fk_entries entries = index->columns[x->columns[i]];
        const int64_t place = entries.count == index->k ? label : entries.count;
        __builtin_prefetch(index->values + entries.start + place);
    }
    for (int64_t i = 0; i < x->count; i++) {
        const double c = x->factors[i] = entry_of(false, index, x->columns[i], label);
        near += (x->values[i] - c) * (x->values[i] - c);
        shared += c * c;
    }
    const double plain = near + (index->squares[label] - shared);
    if (index->squares[label] <= PLAIN_REST * plain)
        return plain;
    fk_exact rest = index->exact[label];
    for (int64_t i = 0; i < x->count; i++)
        fk_add_square(&rest, x->factors[i], -1);
    return near + fk_rounded(&rest);
}

// The same bits, and at once where no point has an entry in the row's columns.
INLINE double deciding_sparse_distance(const fk_index *index, const fk_sparse_row *x, bool meets,
                                       int32_t label) {
    return meets ? sparse_distance(index, x, label) : x->squares + index->squares[label];
}

static void sparse_distances(const fk_matrix *matrix, fk_span span, const fk_index *index,
                             fk_sparse_row *x, const int32_t *labels, double *distances) {
    for (int64_t i = 0; i < span.count; i++) {
        load_stored(matrix, fk_row_at(span, i), x);
        distances[i] = sparse_distance(index, x, labels[i]);
    }
}

// Lists the points that the filter leaves, over the scores that it has read.
INLINE int64_t filter_points(const fk_index *index, const fk_sparse_row *x, int32_t *survivors) {
    const double margin = MARGIN * (double)(x->count + 4), *squares = index->squares;
    vdouble best = splat_double(-INFINITY);
    for (int64_t j = 0; j < index->k; j += DOUBLE_LANES)
        best = dmax(best, 2 * load_double(x->scores + j) - (1 + margin) * load_double(squares + j));
    const vdouble bar =
        splat_double(max_double_lane(best) - (2 * margin * x->squares + LEAST_MARGIN));
    int64_t count = 0;
    for (int64_t first = 0; first < index->k; first += 32) {
        uint32_t left = 0;
        for (int64_t j = first; j < fk_min(first + 32, index->k); j += DOUBLE_LANES)
            left |=
                mask_greater_double(
                    2 * load_double(x->scores + j) - (1 - margin) * load_double(squares + j), bar)
                << (j - first);
        for (; left; left &= left - 1)
            survivors[count++] = (int32_t)first + __builtin_ctz(left);
    }
    return count;
}

// Counts the pairs whose deciding distance it takes.
static int32_t nearest_point(const fk_index *index, const fk_sparse_row *x, int64_t *refined) {
    int32_t *survivors = (int32_t *)x->scores;
    const bool meets = score_quickly(index, x);
    const int64_t count = filter_points(index, x, survivors);
    assert(count > 0);
    int32_t nearest = survivors[0];
    double least = INFINITY;
    for (int64_t at = 0; count > 1 && at < count; at++, ++*refined) {
        const int32_t label = survivors[at];
        const double distance = deciding_sparse_distance(index, x, meets, label);
        nearest = distance < least ? label : nearest;
        least = distance < least ? distance : least;
    }
    return nearest;
}

// Turns the scores into distances.
INLINE int64_t measure_points(const fk_index *index, const fk_sparse_row *x, bool halves) {
    const double share = SURE_SHARE * (double)(x->count + 4);
    int64_t refined = 0;
    for (int64_t j = 0; j < index->k; j += DOUBLE_LANES) {
        const vdouble both = x->squares + load_double(index->squares + j);
        vdouble squared = both - 2 * load_double(x->scores + j);
        for (uint32_t unsure = mask_greater_double(share * both, squared); unsure;
             unsure &= unsure - 1, refined++) {
            const int lane = __builtin_ctz(unsure);
            squared[lane] = sparse_distance(index, x, (int32_t)j + lane);
        }
        store_vector(x->scores + j, (vint)(halves ? squared / 2 : dsqrt(squared)));
    }
    return refined;
}

INLINE double sum_of(const double *values, int64_t count) {
    vdoubles parts[PARTS] = {0};
    for (int64_t at = 0; at < count; at += 16) {
        UNROLL for (int i = 0; i < PARTS; i++) {
            const int64_t first = at + i * LANES;
            const vdoubles x =
                load_doubles(FK_FLOAT64, values, first, fk_clamp(count - first, 0, LANES));
            parts[i].low += x.low, parts[i].high += x.high;
        }
    }
    return sum_parts(parts);
}

static int64_t sparse_transform(const fk_matrix *matrix, fk_span span, const fk_index *index,
                                fk_sparse_row *x, const fk_pairs_wanted *wanted) {
    const int64_t k = index->k, *ends = wanted->run_ends;
    int64_t refined = 0;
    for (int64_t i = 0, place = span.first; i < span.count; i++, place++) {
        load_stored(matrix, fk_row_at(span, i), x);
        score_reproducibly(index, x);
        refined += measure_points(index, x, wanted->halves);
        for (int64_t run = 0, first = 0; ends && run < wanted->runs; first = ends[run++])
            ((double *)wanted->out)[place * wanted->runs + run] =
                sum_of(x->scores + first, ends[run] - first);
        for (int64_t j = 0; wanted->is_single && j < k; j++)
            ((float *)wanted->out)[place * k + j] = (float)x->scores[j];
        if (!ends && !wanted->is_single)
            memcpy((double *)wanted->out + place * k, x->scores, (size_t)(8 * k));
    }
    return refined;
}
