// Packs a matrix that lies by columns. Its rows are in the lanes already, so nothing is transposed.
#pragma once

#include "kernels/rows/transpose.h"
#include "pack.h"

#define PACKED_ROWS 256 // of each column, at a time
#define COLUMNS_AHEAD 3

INLINE vfloat column_in_frame(fk_element type, const char *values, int64_t row, int64_t count,
                              double origin, double scale) {
    if (type != FK_FLOAT64)
        return (load_floats(type, values, row, count) - (float)origin) * (float)scale;
    const vdoubles x = load_doubles(type, values, row, count);
    return to_floats((x.low - origin) * scale, (x.high - origin) * scale);
}

// Squares are added in blocks of columns, as tile.h assumes.
INLINE void pack_columns_as(fk_element type, const fk_matrix *matrix, const fk_frame *frame,
                            fk_span span, char *panels) {
    const int64_t d = matrix->d, size = fk_element_size(type), stride = panel_bytes(d);
    const int64_t vectors = fk_divide_up(span.count, LANES), whole = span.count / LANES;
    const double scale = frame->scale;
    _Alignas(64) char buffer[8 * PACKED_ROWS];
    vfloat squares[PACKED_ROWS / LANES] = {0}, block[PACKED_ROWS / LANES] = {0};
    for (int64_t column = 0; column < d; column++) {
        const char *values = view_column((int)size, matrix, column, span.first, span.count, buffer);
        const int64_t next = column + COLUMNS_AHEAD;
        const char *ahead = cell_address(
            matrix, next % d, fk_min(span.first + next / d * PACKED_ROWS, matrix->n - 1));
        const double origin = frame->origin.doubles[column];
        for (int64_t v = 0; v < vectors; v++) {
            prefetch_at(type, ahead, v * LANES);
            const vfloat x =
                v < whole
                    ? column_in_frame(type, values, v * LANES, LANES, origin, scale)
                    : column_in_frame(type, values, v * LANES, span.count % LANES, origin, scale);
            ((panel *)(panels + (size_t)v / PANEL_VECTORS * stride))
                ->words[column][(size_t)v % PANEL_VECTORS] = (vint)x;
            block[v] = vfma(x, x, block[v]);
        }
        for (int64_t v = 0; ((column + 1) % FK_SUM_COLUMNS == 0 || column + 1 == d) && v < vectors;
             v++)
            squares[v] += block[v], block[v] = splat(0);
    }
    for (int64_t v = 0; v < vectors; v++)
        ((panel *)(panels + v / PANEL_VECTORS * stride))->terms[v % PANEL_VECTORS].squared_norm =
            squares[v];
}

// Every panel of a run of rows, for the float tile.
static void pack_columns(const fk_matrix *matrix, const fk_frame *frame, fk_span span,
                         char *panels) {
    assert(!span.list && !matrix->cosine);
    for (int64_t at = 0; at < span.count; at += PACKED_ROWS)
        BY_ELEMENT(matrix->type, pack_columns_as, matrix, frame, fk_subspan(span, at, PACKED_ROWS),
                   panels + at / PANEL_ROWS * panel_bytes(matrix->d));
}
