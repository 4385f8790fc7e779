// Every choice of method, made from shapes and counts. None of them can change a result.
//
// Costs are rough cycles on one core. The constants were set on the grid and race benchmarks.
#include "engine.h"

#define FOREST_MIN_ROWS 512
#define SCREEN_MIN_COLUMNS 16
#define WIDE_COLUMNS 64        // from here on, codes are kept
#define NARROW_MIN_SAVED 25000 // operations per row that repay encoding a narrower one at each step
#define SCREEN_MAX_COLUMNS 65536 // a 32-bit dot product of codes cannot overflow
#define ONE_PASS_MIN_CENTERS 48  // fewer do not repay encoding a row for one use
#define GROUP_MIN_WORDS 1000     // per row and group; less is lost in packing and bookkeeping
#define GATHER_MIN_GAIN 0.15     // of all pairs; less is lost in encoding every centre again
#define GROUP_CACHE_BYTES (128 << 10)
#define CHUNK_CACHE_BYTES (768 << 10)

static int64_t words_for(int64_t d, bool screen) { return screen ? fk_divide_up(d, 4) : d; }

bool fk_prefers_forest(const fk_rows *rows) {
    const fk_matrix *matrix = &rows->source.matrix;
    const bool wanted =
        rows->method == FK_AUTO ? matrix->n >= FOREST_MIN_ROWS : rows->method == FK_BOXES;
    return wanted && matrix->d <= FK_BOX_COLUMNS && fk_forest_bytes(matrix) <= rows->spare_bytes;
}

bool fk_can_screen(fk_method method, int64_t d) {
    const bool pays = fk_cpu()->screen_speedup > 1 && d >= SCREEN_MIN_COLUMNS;
    return d <= SCREEN_MAX_COLUMNS && (method == FK_AUTO ? pays : method == FK_BYTE_SCREEN);
}

bool fk_keeps_codes(fk_method method, int64_t d) {
    return fk_can_screen(method, d) &&
           (method != FK_AUTO || d * fk_cpu()->screen_speedup >= 4 * WIDE_COLUMNS);
}

static double operations_per_pair(int64_t d, bool screen) {
    return screen ? (double)d / fk_cpu()->screen_speedup + 8 : (double)d + 3;
}

bool fk_prefers_screen(fk_method method, int64_t d, int64_t k, bool reused) {
    if (fk_keeps_codes(method, d))
        return method != FK_AUTO || reused ||
               k * fk_cpu()->screen_speedup >= 4 * ONE_PASS_MIN_CENTERS;
    const double saved = (double)k * (operations_per_pair(d, false) - operations_per_pair(d, true));
    return fk_can_screen(method, d) && saved >= NARROW_MIN_SAVED;
}

// With few centres the tile waits on memory, so finer centres spare close calls at no cost.
int fk_center_planes(int64_t k, int64_t d) {
    const bool fits = d * FK_PLANE_RATIO <= SCREEN_MAX_COLUMNS;
    return fits && k <= fk_cpu()->tile_centers ? 2 : 1;
}

static double tile_cost(double rows, double pairs, int64_t d, bool screen) {
    return pairs * operations_per_pair(d, screen) / (2 * fk_cpu()->lanes) +
           rows * (12 + (double)words_for(d, screen) * 0.7);
}

double fk_dense_cost(int64_t rows, int64_t k, int64_t d, bool screen) {
    return tile_cost((double)rows, (double)rows * (double)k, d, screen);
}

double fk_screen_excess(const fk_tally *tally, int64_t d) {
    const double rows = (double)tally->rows, pairs = (double)tally->filtered;
    const double close_calls = (double)tally->close_rows * (60 + (double)d * 0.7) +
                               (double)tally->refined * (30 + (double)d * 3 / fk_cpu()->lanes);
    const double encoding = fk_keeps_codes(FK_AUTO, d) ? 0 : rows * (150 + (double)d);
    return tile_cost(rows, pairs + 2 * (double)tally->refiltered, d, true) + close_calls +
           encoding - tile_cost(rows, pairs, d, false);
}

int64_t fk_cache_groups(int64_t k, int64_t d, bool screen) {
    return fk_divide_up(4 * k * words_for(d, screen), GROUP_CACHE_BYTES);
}

int64_t fk_bound_groups(int64_t k, int64_t d, bool screen) {
    const int64_t worthwhile = k * (words_for(d, screen) + 4) / GROUP_MIN_WORDS;
    // Bounds stay under a tenth of a wide float32 matrix.
    return fk_clamp(fk_min(worthwhile, k / 12), 1, fk_max(16, d / 12));
}

bool fk_prefers_gathering(const fk_codebook *book, const fk_drift *drift, double compared) {
    int64_t movers = 0;
    for (int64_t label = 0; label < book->k; label++)
        movers += drift->by_label[label] > 0;
    const double expected = (double)movers / (double)book->k + 1 / (double)book->groups;
    return movers > 0 && expected + GATHER_MIN_GAIN < compared;
}

int64_t fk_chunk_rows(const fk_codebook *book, int64_t rows, int threads) {
    const int64_t cached = CHUNK_CACHE_BYTES / (4 * book->words);
    const int64_t shared = threads > 1 ? rows / (4 * threads) : rows;
    return fk_round_up(fk_clamp(fk_min(cached, shared), 1, FK_CHUNK_ROWS), FK_PANEL_ROWS);
}
