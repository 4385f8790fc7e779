// What the filters cost, in rough cycles on one core. method.c chooses by these.
#include "engine.h"

// The tile, in vector operations for one pair beyond its products, and in cycles for one row.
#define FLOAT_PAIR_OPERATIONS 3  // ranking
#define SHORT_PAIR_OPERATIONS 5  // and the two steps
#define SCREEN_PAIR_OPERATIONS 8 // and the score's margins
#define SKETCH_PAIR_OPERATIONS 5
#define OPERATIONS_PER_CYCLE 2
#define ROW_CYCLES 12        // bounds and labels
#define WORD_CYCLES 0.7      // packing
#define SKETCH_ROW_CYCLES 60 // packing, for a few groups
// Pairs that are taken one at a time, in cycles.
#define CLOSE_ROW_CYCLES 60
#define REFILTER_CYCLES 1 // more for a pair whose score is stored and compared
#define PAIR_CYCLES 30
#define VECTOR_CYCLES 3 // for a vector of columns or of codes
#define SCATTER_COST 4  // of a row fetched alone, over one that streams
// Making a row's codes, with one more for each column.
#define SHORTS_CYCLES 80
#define BYTES_CYCLES 150

static double operations_per_pair(int64_t d, fk_method filter) {
    const fk_kernels *cpu = fk_cpu();
    switch (filter) {
    case FK_SKETCHES:
        return (double)FK_SKETCH_BYTES / cpu->screen_speedup + SKETCH_PAIR_OPERATIONS;
    case FK_BYTE_SCREEN:
        return (double)d / cpu->screen_speedup + SCREEN_PAIR_OPERATIONS;
    case FK_SHORT_TILE:
        return (double)d / cpu->short_speedup + SHORT_PAIR_OPERATIONS;
    default:
        return (double)d + FLOAT_PAIR_OPERATIONS;
    }
}

static double tile_cost(double rows, double pairs, int64_t d, fk_method filter) {
    const double packing =
        filter == FK_SKETCHES ? SKETCH_ROW_CYCLES : (double)fk_words(d, filter) * WORD_CYCLES;
    return pairs * operations_per_pair(d, filter) / (OPERATIONS_PER_CYCLE * fk_cpu()->lanes) +
           rows * (ROW_CYCLES + packing);
}

double fk_dense_cost(int64_t rows, int64_t k, int64_t d, fk_method filter) {
    return tile_cost((double)rows, (double)rows * (double)k, d, filter);
}

double fk_encoding_cost(int64_t rows, int64_t d, fk_method filter) {
    return (double)rows * (double)(d + (filter == FK_SHORT_TILE ? SHORTS_CYCLES : BYTES_CYCLES));
}

double fk_sketching_cost(int64_t rows, int64_t d) {
    return fk_dense_cost(rows, FK_SKETCH_BYTES, d, FK_FLOAT_TILE);
}

double fk_tally_cost(const fk_tally *tally, int64_t d, fk_method filter) {
    const double again = (double)tally->refiltered;
    const double vectors = (double)d / fk_cpu()->lanes;
    return tile_cost((double)tally->rows, (double)tally->filtered + again, d, filter) +
           (filter == FK_SKETCHES ? 0 : again * REFILTER_CYCLES) +
           (double)tally->lone * (PAIR_CYCLES + vectors / 4 * VECTOR_CYCLES) +
           (double)tally->close_rows * (CLOSE_ROW_CYCLES + (double)d * WORD_CYCLES) +
           (double)tally->refined * (PAIR_CYCLES + vectors * VECTOR_CYCLES) +
           SCATTER_COST * tile_cost((double)tally->scattered, 0, d, FK_FLOAT_TILE);
}
