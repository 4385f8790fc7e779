// Every choice of method, made from shapes and counts. None of them can change a result.
//
// Costs are rough cycles on one core. The constants were set on the grid and race benchmarks.
#include "engine.h"

#define FOREST_MIN_ROWS 512
#define LEAF_CENTERS 4
#define LEAF_MIN_VECTORS 4
#define LEAF_MAX_ROWS 512
#define SCREEN_MIN_COLUMNS 16
#define WIDE_COLUMNS 64        // from here on, codes are kept
#define NARROW_MIN_SAVED 25000 // operations per row that repay encoding a narrower one at each step
#define SCREEN_MAX_COLUMNS 65536 // a 32-bit dot product of codes cannot overflow
#define ONE_PASS_MIN_CENTERS 48  // fewer do not repay encoding a row for one use
#define FEW_CENTERS 12
#define GROUP_MIN_WORDS 1000   // per row and group; less is lost in packing and bookkeeping
#define GATHER_MIN_GAIN 0.15   // of all pairs; less is lost in encoding every centre again
#define SKETCH_GROUP_VECTORS 2 // of centres
#define GROUP_CACHE_BYTES (128 << 10)
#define CHUNK_CACHE_BYTES (768 << 10)
#define SKETCH_CHUNK_BYTES (384 << 10) // of codes, which are read again for each challenger

#define PROBE_SHARE 16 // of the rows at most, or the probe would cost more than it can save
#define VNNI_SPEEDUP 4 // the screen for which the thresholds above are given

// The tile, in vector operations for one pair beyond its products, and in cycles for one row.
#define FLOAT_PAIR_OPERATIONS 3  // ranking
#define SCREEN_PAIR_OPERATIONS 8 // and the score's margins
#define SKETCH_PAIR_OPERATIONS 5
#define OPERATIONS_PER_CYCLE 2
#define ROW_CYCLES 12   // bounds and labels
#define WORD_CYCLES 0.7 // packing
// Close calls, in cycles.
#define CLOSE_ROW_CYCLES 60
#define REFILTER_COST 2 // of a pair, since its scores are stored and compared
#define REFINED_PAIR_CYCLES 30
#define REFINED_OPERATIONS 3  // for a vector of columns
#define SCATTER_COST 4        // of a row fetched alone, over one that streams
#define ENCODE_ROW_CYCLES 150 // and one for each column
// Sketches, in cycles.
#define LONE_PAIR_CYCLES 30
#define LONE_VECTOR_CYCLES 3 // for a vector of codes
#define SKETCH_ROW_CYCLES 60 // packing, for a few groups
#define AXES_PASSES 8        // finding them, in projections of the rows that they are fitted to
#define AXES_SHARE 0.1       // of what may be saved, at most, is staked on that
#define LEAST_LONE_PAIRS 2   // the holder, and one challenger
// Bounds.
#define WORDS_PER_RANKING 4
#define GROUP_MIN_CENTERS 12
#define MOST_GROUPS 16       // or more for wide rows: one for
#define COLUMNS_PER_GROUP 12 // these many, so that bounds stay under a tenth of a float32 matrix
#define CHUNKS_PER_THREAD 4

static int64_t words_for(int64_t d, fk_method filter) {
    return filter == FK_SKETCHES      ? FK_SKETCH_BYTES / 4
           : filter == FK_BYTE_SCREEN ? fk_divide_up(d, 4)
                                      : d;
}

bool fk_prefers_forest(const fk_rows *rows) {
    const fk_matrix *matrix = &rows->source.matrix;
    const bool wanted =
        rows->method == FK_AUTO ? matrix->n >= FOREST_MIN_ROWS : rows->method == FK_BOXES;
    return wanted && matrix->d <= FK_BOX_COLUMNS && fk_forest_bytes(matrix) <= rows->spare_bytes;
}

// A row meets all the centres in and around its leaf, so with many of them leaves are small.
int64_t fk_leaf_rows(int64_t tree_rows, int64_t k) {
    return fk_clamp(LEAF_CENTERS * tree_rows / k, LEAF_MIN_VECTORS * fk_cpu()->lanes,
                    LEAF_MAX_ROWS);
}

bool fk_can_screen(fk_method method, int64_t d) {
    const bool pays = fk_cpu()->screen_speedup > 1 && d >= SCREEN_MIN_COLUMNS;
    return d <= SCREEN_MAX_COLUMNS &&
           (method == FK_AUTO ? pays : method == FK_BYTE_SCREEN || method == FK_SKETCHES);
}

bool fk_keeps_codes(fk_method method, int64_t d) {
    return fk_can_screen(method, d) &&
           (method != FK_AUTO || d * fk_cpu()->screen_speedup >= VNNI_SPEEDUP * WIDE_COLUMNS);
}

static bool fits_two_planes(int64_t d) { return d * FK_PLANE_RATIO <= SCREEN_MAX_COLUMNS; }

static double operations_per_pair(int64_t d, fk_method filter) {
    const double speedup = fk_cpu()->screen_speedup;
    return filter == FK_SKETCHES      ? FK_SKETCH_BYTES / speedup + SKETCH_PAIR_OPERATIONS
           : filter == FK_BYTE_SCREEN ? (double)d / speedup + SCREEN_PAIR_OPERATIONS
                                      : (double)d + FLOAT_PAIR_OPERATIONS;
}

static bool prefers_screen(fk_method method, int64_t d, int64_t k, bool reused) {
    if (fk_keeps_codes(method, d))
        return method != FK_AUTO || reused ||
               k * fk_cpu()->screen_speedup >= VNNI_SPEEDUP * ONE_PASS_MIN_CENTERS;
    const double saved = (double)k * (operations_per_pair(d, FK_FLOAT_TILE) -
                                      operations_per_pair(d, FK_BYTE_SCREEN));
    return fk_can_screen(method, d) && saved >= NARROW_MIN_SAVED;
}

fk_method fk_first_filter(fk_method method, int64_t d, int64_t k, bool reused) {
    return method == FK_SKETCHES && fits_two_planes(d) ? FK_SKETCHES
           : prefers_screen(method, d, k, reused)      ? FK_BYTE_SCREEN
                                                       : FK_FLOAT_TILE;
}

// With few centres the tile waits on memory, so finer centres spare close calls at no cost.
int fk_center_planes(int64_t k, int64_t d, fk_method filter) {
    const bool is_few = filter == FK_BYTE_SCREEN && k <= FEW_CENTERS;
    return filter == FK_SKETCHES || (is_few && fits_two_planes(d)) ? 2 : 1;
}

static double tile_cost(double rows, double pairs, int64_t d, fk_method filter) {
    const double packing =
        filter == FK_SKETCHES ? SKETCH_ROW_CYCLES : (double)words_for(d, filter) * WORD_CYCLES;
    return pairs * operations_per_pair(d, filter) / (OPERATIONS_PER_CYCLE * fk_cpu()->lanes) +
           rows * (ROW_CYCLES + packing);
}

double fk_dense_cost(int64_t rows, int64_t k, int64_t d, fk_method filter) {
    return tile_cost((double)rows, (double)rows * (double)k, d, filter);
}

static double lone_pair_cost(int64_t d) {
    return LONE_PAIR_CYCLES + LONE_VECTOR_CYCLES * (double)d / (4 * fk_cpu()->lanes);
}

static double sketching_cost(int64_t rows, int64_t d) {
    return fk_dense_cost(rows, FK_SKETCH_BYTES, d, FK_FLOAT_TILE);
}

bool fk_prefers_sketches(fk_method method, const fk_source *source, int64_t k, double passes) {
    const int64_t n = source->matrix.n, d = source->matrix.d;
    const double by_sketches =
        fk_dense_cost(n, k, d, FK_SKETCHES) + (double)n * LEAST_LONE_PAIRS * lone_pair_cost(d);
    const double saved = passes * (fk_dense_cost(n, k, d, FK_BYTE_SCREEN) - by_sketches) -
                         (source->sketches ? 0 : sketching_cost(n, d));
    const double stake = source->frame->axes ? 0 : AXES_PASSES * sketching_cost(FK_AXES_ROWS, d);
    return method == FK_AUTO && fk_keeps_codes(method, d) && fits_two_planes(d) &&
           n >= FK_PROBE_ROWS && saved * AXES_SHARE > stake;
}

// The cycles that a filter cost beyond what the simpler one would have.
static double excess_of(const fk_watch *watch, const fk_tally *tally) {
    const int64_t d = watch->d;
    const bool sketches = watch->filter == FK_SKETCHES;
    const double rows = (double)tally->rows, pairs = (double)tally->filtered;
    const double columns = (double)d, vectors = columns / fk_cpu()->lanes;
    const double filtering = tile_cost(
        rows, pairs + (sketches ? 1 : REFILTER_COST) * (double)tally->refiltered, d, watch->filter);
    const double close_calls =
        (double)tally->close_rows * (CLOSE_ROW_CYCLES + columns * WORD_CYCLES) +
        (double)tally->refined * (REFINED_PAIR_CYCLES + vectors * REFINED_OPERATIONS) +
        SCATTER_COST * tile_cost((double)tally->scattered, 0, d, FK_FLOAT_TILE);
    const double encoding = fk_keeps_codes(FK_AUTO, d) ? 0 : rows * (ENCODE_ROW_CYCLES + columns);
    // Sketches leave the screen's close calls, or fewer.
    const double rest = sketches ? (double)tally->lone * lone_pair_cost(d) +
                                       sketching_cost(tally->sketched, d) / watch->passes
                                 : close_calls + encoding;
    return filtering + rest - tile_cost(rows, pairs, d, fk_simpler_filter(watch->filter));
}

fk_watch fk_watch_filter(fk_method method, const fk_codebook *book, int64_t restart_rows) {
    const fk_method filter = fk_filter_of(book);
    return (fk_watch){.filter = filter,
                      .may_give_up = method == FK_AUTO && filter != FK_FLOAT_TILE,
                      .d = book->d,
                      .passes = 1,
                      .patience =
                          fk_dense_cost(restart_rows, book->k, book->d, fk_simpler_filter(filter))};
}

bool fk_prefers_probe(fk_method method, fk_method filter, int64_t rows) {
    return method == FK_AUTO && filter == FK_BYTE_SCREEN && rows >= PROBE_SHARE * FK_PROBE_ROWS;
}

bool fk_gives_up(fk_watch *watch, const fk_tally *tally) {
    watch->excess = watch->may_give_up ? fmax(0, watch->excess + excess_of(watch, tally)) : 0;
    fk_count(FK_COUNT_filters_given_up, watch->excess > watch->patience);
    return watch->excess > watch->patience;
}

int64_t fk_bound_groups(int64_t k, int64_t d, fk_method filter) {
    const int64_t worthwhile =
        filter == FK_SKETCHES ? k / (SKETCH_GROUP_VECTORS * fk_cpu()->lanes)
                              : k * (words_for(d, filter) + WORDS_PER_RANKING) / GROUP_MIN_WORDS;
    return fk_clamp(fk_min(worthwhile, k / GROUP_MIN_CENTERS), 1,
                    fk_max(MOST_GROUPS, d / COLUMNS_PER_GROUP));
}

// A tile's groups stay in cache. Sketches set bounds as they guess, and use them at once.
int64_t fk_pass_groups(int64_t k, int64_t d, fk_method filter) {
    return filter == FK_SKETCHES ? fk_bound_groups(k, d, filter)
                                 : fk_divide_up(4 * k * words_for(d, filter), GROUP_CACHE_BYTES);
}

bool fk_prefers_gathering(const fk_codebook *book, const fk_drift *drift, double compared) {
    int64_t movers = 0;
    for (int64_t label = 0; label < book->k; label++)
        movers += drift->by_label[label] > 0;
    const double expected = (double)movers / (double)book->k + 1 / (double)book->groups;
    return movers > 0 && expected + GATHER_MIN_GAIN < compared;
}

int64_t fk_chunk_rows(const fk_codebook *book, int64_t rows, int threads) {
    const int64_t cached =
        (book->sketches ? SKETCH_CHUNK_BYTES : CHUNK_CACHE_BYTES) / (4 * book->words);
    const int64_t shared = threads > 1 ? rows / (CHUNKS_PER_THREAD * threads) : rows;
    return fk_round_up(fk_clamp(fk_min(cached, shared), 1, FK_CHUNK_ROWS), FK_PANEL_ROWS);
}
