// Sparse rows, and points that are indexed by column.
#pragma once

#include <string.h>

#include "kernels/sums/types.h"

// ---- Exact sums of squares ----

// A sum of float64 values that are not negative, in places of 32 bits. Places never carry, so the
// order of the terms does not matter, and one that is taken away leaves no trace.
#define FK_PLACES 66
typedef struct {
    int64_t places[FK_PLACES];
} fk_exact;

static inline void fk_add_square(fk_exact *sum, double x, int64_t sign) {
    const double square = x * x;
    uint64_t bits;
    memcpy(&bits, &square, sizeof bits);
    const uint64_t exponent = bits >> 52, is_normal = exponent > 0, at = exponent | !is_normal;
    const uint64_t digits = (bits & 0xfffffffffffff) | is_normal << 52;
    const uint64_t upper = digits >> (32 - at % 32);
    int64_t *places = sum->places + at / 32;
    places[0] += sign * (uint32_t)(digits << at % 32);
    places[1] += sign * (uint32_t)upper;
    places[2] += sign * (int64_t)(upper >> 32);
}

static inline double fk_rounded(const fk_exact *sum) {
    double total = 0;
    for (int place = 0; place < FK_PLACES; place++) {
        if (sum->places[place])
            total += ldexp((double)sum->places[place], 32 * place - 1075);
    }
    return total;
}

// ---- The index ----

// One column's entries. A *full* one has all k values in order. In a list, labels follow the
// values.
typedef struct {
    uint64_t start : 39, count : 25;
} fk_entries;

// A list costs about as much for each entry as a full column does for three.
static inline bool fk_is_full(int64_t count, int64_t k) { return 3 * count >= k; }
static inline int64_t fk_room_for(int64_t count, int64_t k) {
    return fk_is_full(count, k) ? k : count + (count + 1) / 2;
}

// k points, by column. Vectors may read FK_PAD past the end of `values`.
typedef struct {
    int64_t k, d;
    fk_entries *columns;
    double *values;
    double *squares; // each point's, and then infinite up to a multiple of FK_PAD
    fk_exact *exact; // the same before rounding
} fk_index;

static inline int32_t *fk_labels_of(const fk_index *index, fk_entries list) {
    return (int32_t *)(index->values + list.start + list.count);
}

// Fills a column, whose start is set, with entries of different labels.
static inline void fk_store_column(const fk_index *index, int64_t column, int64_t count,
                                   const int32_t *labels, const double *values) {
    const bool is_full = fk_is_full(count, index->k);
    const fk_entries entries = {index->columns[column].start,
                                (uint64_t)(is_full ? index->k : count)};
    double *to = index->values + entries.start;
    index->columns[column] = entries;
    if (is_full)
        memset(to, 0, (size_t)(8 * index->k));
    for (int64_t i = 0; is_full && i < count; i++)
        to[labels[i]] = values[i];
    for (int64_t i = 0; !is_full && i < count; i++)
        to[i] = values[i], fk_labels_of(index, entries)[i] = labels[i];
}

static inline int32_t fk_label_at(const fk_index *index, fk_entries entries, int64_t i) {
    return entries.count == index->k ? (int32_t)i : fk_labels_of(index, entries)[i];
}

// The same points in 16 bits, and times `scale`. A column without codes has no step, and the slot
// -1 if it is a list in the index, or else 0.
#define FK_FEW_POINTS 48
typedef struct {
    int32_t slot;
    float step;
} fk_coded_column;

typedef struct {
    int64_t width; // of a slot
    double scale;
    fk_coded_column *columns;
    uint16_t *codes;
    float *squares;
} fk_sparse_screen;

// ---- Work on rows ----

// A sparse matrix's values, column by column, and in each by row.
typedef struct {
    int64_t *starts;
    int32_t *rows;
    double *values;
} fk_transpose;

// What a kernel needs for one row at a time. Each array but `scores` is as long as a row can be.
typedef struct {
    int64_t count;
    const int32_t *columns;
    const double *values;
    double squares;
    int32_t *spare_columns; // for a row that is converted
    double *spare_values;
    fk_entries *entries; // an index's, in those columns
    const double **full; // the full ones, and its values in them
    double *factors;
    int32_t *listed; // the places of its others
    double *scores;  // k, and padding
} fk_sparse_row;

// The means of some columns.
typedef struct {
    const fk_transpose *rows;
    const double *weights;
    const int32_t *labels;
    const fk_limbs *limbs;
    const double *weight_sums; // k x weight_limbs, or k counts
    const fk_index *previous;  // or NULL, unless
    const bool *keeps;         // some clusters keep their entries from it
    const fk_index *means;
} fk_sparse_means;

// Zeros between calls, but for the last two.
typedef struct {
    double *sums; // k x value_limbs
    bool *is_seen;
    int32_t *labels; // k, and padding
    double *means;
} fk_column_scratch;

// Clusters as Hartigan's moves see them. `sums` lists each row's part of a column on its own, under
// the label k while the row is in no cluster.
typedef struct {
    const fk_matrix *matrix;
    const double *weights, *origin; // either may be NULL
    double scale, weight_scale;
    bool cosine;
    fk_index sums;
    double *masses; // padded to a multiple of FK_PAD
    int64_t *sizes;
    const fk_sparse_partition *partition;
} fk_sparse_clusters;

static inline double fk_moved_value(const fk_sparse_clusters *c, int64_t column, double value) {
    return (c->origin ? value - c->origin[column] : value) * c->scale;
}

static inline double fk_moved_weight(const fk_sparse_clusters *c, int64_t row) {
    return c->weights ? c->weights[row] * c->weight_scale : 1;
}

typedef struct {
    // Returns the rows that the screen, which may be NULL, left to float64. Adds to `refined` the
    // pairs whose deciding distance it took, which the next two return.
    int64_t (*nearest)(const fk_matrix *, fk_span, const fk_index *, const fk_sparse_screen *,
                       fk_sparse_row *, int32_t *labels, int64_t *refined);
    int64_t (*top)(const fk_matrix *, fk_span, const fk_index *, fk_sparse_row *, const fk_top *);
    int64_t (*transform)(const fk_matrix *, fk_span, const fk_index *, fk_sparse_row *,
                         const fk_pairs_wanted *);
    void (*distances)(const fk_matrix *, fk_span, const fk_index *, fk_sparse_row *,
                      const int32_t *labels, double *distances);
    void (*average)(const fk_sparse_means *, int64_t first, int64_t end, fk_column_scratch);
    // Fills in the rows' part of the partition, but for their labels.
    void (*propose)(const fk_sparse_clusters *, fk_span, fk_sparse_row *);
    // Makes the proposed moves that still pay, and returns what those between clusters gained.
    double (*move)(const fk_sparse_clusters *, fk_span, fk_sparse_row *);
} fk_sparse_kernels;
