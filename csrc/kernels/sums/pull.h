// Weighted sums of rows less a centre, for starts. They round, unlike totals, but keep a fixed
// order and use no FMA, so every instruction set gives the same bits.
//
// Rows go FK_BUNCH at a time, since wide float64 sums do not fit the nearest cache.
#pragma once

#include "kernels/rows/load.h"
#include "types.h"

typedef struct {
    const char *rows[FK_BUNCH], *ahead[FK_BUNCH];
    int count; // the last row fills the other places
} bunch;

// `buffer` holds FK_BUNCH rows of float64.
INLINE bunch view_bunch(fk_element type, const fk_matrix *matrix, fk_span span, int64_t first,
                        double *buffer) {
    bunch b = {.count = (int)fk_min(FK_BUNCH, span.count - first)};
    UNROLL for (int i = 0; i < FK_BUNCH; i++) {
        b.rows[i] = i == 0 || i < b.count ? view_row(type, matrix, fk_row_at(span, first + i),
                                                     i ? buffer + i * matrix->d : buffer)
                                          : b.rows[i - (i > 0)];
        b.ahead[i] = fk_row_ahead(matrix, span, first + i);
    }
    return b;
}

INLINE vdoubles load_gap(fk_element type, const char *row, vdoubles center, int64_t column,
                         int64_t count) {
    const vdoubles x = load_doubles(type, row, column, count);
    return (vdoubles){x.low - center.low, x.high - center.high};
}

INLINE void add_gaps(fk_element type, int rows, const bunch *b, const double *factors,
                     const double *center, double *sum, int64_t column, int64_t count) {
    const vdoubles c = load_doubles(FK_FLOAT64, center, column, count);
    vdoubles added = {{0}, {0}};
    UNROLL for (int i = 0; i < rows; i++) {
        prefetch_at(type, b->ahead[i], column);
        const vdoubles gap = load_gap(type, b->rows[i], c, column, count);
        added = (vdoubles){added.low + factors[i] * gap.low, added.high + factors[i] * gap.high};
    }
    const vdoubles before = load_doubles(FK_FLOAT64, sum, column, count);
    store_doubles(sum + column, (vdoubles){before.low + added.low, before.high + added.high},
                  count);
}

INLINE void pull_as(fk_element type, const fk_matrix *shared, fk_span span, const double *shares,
                    const double *center, void *buffer, double *sum) {
    const fk_matrix matrix = *shared;
    for (int64_t first = 0; first < span.count; first += FK_BUNCH) {
        const bunch b = view_bunch(type, &matrix, span, first, buffer);
        double factors[FK_BUNCH];
        UNROLL for (int i = 0; i < FK_BUNCH; i++) factors[i] = i < b.count ? shares[first + i] : 0;
        if (b.count == 1)
            BY_COLUMNS(matrix.d, add_gaps, type, 1, &b, factors, center, sum);
        else
            BY_COLUMNS(matrix.d, add_gaps, type, FK_BUNCH, &b, factors, center, sum);
    }
}

static void pull(const fk_matrix *matrix, fk_span span, const double *shares, const double *center,
                 void *buffer, double *sum) {
    assert(center != sum || span.count <= 1);
    BY_ELEMENT(fk_read_element(matrix), pull_as, matrix, span, shares, center, buffer, sum);
}
