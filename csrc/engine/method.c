// Every choice of method, made from shapes and counts. None of them can change a result.
//
// The constants were set on the grid and lloyd benchmarks.
#include "engine.h"

// Drafts, by the values in all centres. Past this, FMA, codes and threads repay the tile's set-up.
#define DRAFT_VALUES 2000
// Boxes.
#define FOREST_MIN_ROWS 512
#define LEAF_CENTERS 4
#define LEAF_MIN_VECTORS 4
#define LEAF_MAX_ROWS 512
// Codes.
#define SHORT_MIN_COLUMNS 24 // with fewer, ranking takes most of the tile's time
#define WIDE_COLUMNS 128     // over the lead of 8 bits on 16, which then repays their close calls
#define SCREEN_MAX_COLUMNS 65536 // a 32-bit dot product of codes cannot overflow
#define FEW_CENTERS 12
#define PROBE_SHARE 16 // of the rows at most, or the probe would cost more than it can save
// Sketches.
#define AXES_PASSES 8        // finding them, in projections of the rows that they are fitted to
#define AXES_SHARE 0.1       // of what may be saved, at most, is staked on that
#define LATER_FEWER_PAIRS 2  // than a probe finds, at least, once centres settle or multiply
#define BLUNT_SKETCH_STEPS 4 // of the grid; rounding alone loses at most that
// Bounds.
#define WORDS_PER_RANKING 4
#define GROUP_MIN_WORDS 1000 // per row and group; less is lost in packing and bookkeeping
#define GROUP_MIN_CENTERS 12
#define SKETCH_GROUP_VECTORS 2 // of centres
#define MOST_GROUPS 16         // or more for wide rows: one for
#define COLUMNS_PER_GROUP 12   // these many, so that bounds stay under a tenth of a float32 matrix
#define GATHER_MIN_GAIN 0.15   // of all pairs; less is lost in encoding every centre again
// Caches.
#define GROUP_CACHE_BYTES (128 << 10)
#define CHUNK_CACHE_BYTES (768 << 10)
#define SKETCH_CHUNK_BYTES (384 << 10) // of codes, which are read again for each challenger
#define CHUNKS_PER_THREAD 4

bool fk_prefers_draft(const fk_rows *rows, int64_t k) {
    const fk_matrix *matrix = &rows->source.matrix;
    return rows->method == FK_AUTO && !matrix->cosine && k <= FK_DRAFT_CENTERS &&
           matrix->d <= FK_DRAFT_COLUMNS && k * (matrix->d + 2) <= DRAFT_VALUES;
}

// Rows that are read many times repay a copy, unless they fill their cache lines as they are.
bool fk_prefers_copy(const fk_matrix *matrix, int64_t memory_limit) {
    const int64_t row_bytes = matrix->d * fk_element_size(matrix->type);
    const bool is_scattered =
        row_bytes <= FK_CACHE_LINE && llabs(matrix->row_stride) >= 2 * FK_CACHE_LINE;
    return (fk_lies_by_columns(matrix) || is_scattered) &&
           matrix->n * row_bytes <= memory_limit / 2;
}

bool fk_prefers_forest(const fk_rows *rows) {
    const fk_matrix *matrix = &rows->source.matrix;
    const bool wanted =
        rows->method == FK_AUTO ? matrix->n >= FOREST_MIN_ROWS : rows->method == FK_BOXES;
    return wanted && !matrix->columns && !matrix->row_starts && matrix->d <= FK_BOX_COLUMNS &&
           fk_forest_bytes(matrix) <= rows->spare_bytes;
}

// A row meets all the centres in and around its leaf, so with many of them leaves are small.
int64_t fk_leaf_rows(int64_t tree_rows, int64_t k) {
    return fk_clamp(LEAF_CENTERS * tree_rows / k, LEAF_MIN_VECTORS * fk_cpu()->lanes,
                    LEAF_MAX_ROWS);
}

static bool fits_two_planes(int64_t d) { return d * FK_PLANE_RATIO <= SCREEN_MAX_COLUMNS; }

fk_method fk_first_filter(fk_method method, const fk_matrix *matrix) {
    const fk_kernels *cpu = fk_cpu();
    const int64_t d = matrix->d;
    if (d > SCREEN_MAX_COLUMNS || method == FK_BOXES)
        return FK_FLOAT_TILE;
    if (method != FK_AUTO)
        return method == FK_SKETCHES && !fits_two_planes(d) ? FK_BYTE_SCREEN : method;
    // Bytes lose nothing as their own codes, and get no wider copy.
    const bool is_own = fk_is_own_code(matrix);
    if (d * (cpu->screen_speedup - cpu->short_speedup) * (is_own ? 2 : 1) >= WIDE_COLUMNS)
        return FK_BYTE_SCREEN;
    return cpu->short_speedup > 1 && d >= SHORT_MIN_COLUMNS && !is_own ? FK_SHORT_TILE
                                                                       : FK_FLOAT_TILE;
}

fk_method fk_one_pass_filter(fk_method method, const fk_matrix *matrix, int64_t k) {
    const int64_t d = matrix->d;
    fk_method filter = fk_first_filter(method, matrix);
    if (method != FK_AUTO || (filter == FK_BYTE_SCREEN && fk_is_own_code(matrix)))
        return filter;
    filter = filter == FK_FLOAT_TILE && d <= SCREEN_MAX_COLUMNS ? FK_SHORT_TILE : filter;
    const double saved = fk_dense_cost(1, k, d, FK_FLOAT_TILE) - fk_dense_cost(1, k, d, filter);
    return saved > fk_encoding_cost(1, d, filter) ? filter : FK_FLOAT_TILE;
}

// With few centres the tile waits on memory, so finer centres spare close calls at no cost.
int fk_center_planes(int64_t k, int64_t d, fk_method filter) {
    const bool is_few = filter == FK_BYTE_SCREEN && k <= FEW_CENTERS;
    return filter == FK_SKETCHES || (is_few && fits_two_planes(d)) ? 2 : 1;
}

bool fk_prefers_sketches(fk_method method, const fk_source *source, int64_t k, int lone_pairs,
                         double passes) {
    const int64_t n = source->matrix.n, d = source->matrix.d;
    const fk_tally at_best = {.rows = n, .filtered = n * k, .lone = n * lone_pairs};
    const double saved = passes * (fk_dense_cost(n, k, d, FK_BYTE_SCREEN) -
                                   fk_tally_cost(&at_best, d, FK_SKETCHES)) -
                         (source->sketches ? 0 : fk_sketching_cost(n, d));
    const double stake = source->frame->axes ? 0 : AXES_PASSES * fk_sketching_cost(FK_AXES_ROWS, d);
    return method == FK_AUTO && fk_first_filter(method, &source->matrix) == FK_BYTE_SCREEN &&
           fits_two_planes(d) && n >= FK_PROBE_ROWS && saved * AXES_SHARE > stake;
}

// The cycles that a filter cost beyond what the simpler one would have.
static double excess_of(const fk_watch *watch, const fk_tally *tally) {
    fk_tally own = *tally;
    const fk_tally simpler = {.rows = tally->rows, .filtered = tally->filtered};
    if (watch->filter == FK_SKETCHES) // the screen would have as many close calls, or more
        own.close_rows = own.refined = own.scattered = 0;
    if (watch->passes > 1)
        own.lone /= LATER_FEWER_PAIRS;
    return fk_tally_cost(&own, watch->d, watch->filter) +
           fk_sketching_cost(tally->sketched, watch->d) / watch->passes -
           fk_tally_cost(&simpler, watch->d, fk_simpler_filter(watch->filter));
}

fk_watch fk_watch_filter(fk_method method, const fk_codebook *book, int64_t restart_rows) {
    const fk_method filter = book->filter;
    return (fk_watch){.filter = filter,
                      .may_give_up = method == FK_AUTO && filter != FK_FLOAT_TILE,
                      .d = book->d,
                      .passes = 1,
                      .patience =
                          fk_dense_cost(restart_rows, book->k, book->d, fk_simpler_filter(filter))};
}

// Sketches have had their own probe, but one very far centre can since have blunted them.
bool fk_prefers_probe(fk_method method, const fk_codebook *book, int64_t rows) {
    const bool may_be_weak = book->filter == FK_SKETCHES ? book->sketch_loss > BLUNT_SKETCH_STEPS
                                                         : book->filter != FK_FLOAT_TILE;
    return method == FK_AUTO && may_be_weak && rows >= PROBE_SHARE * FK_PROBE_ROWS;
}

bool fk_gives_up(fk_watch *watch, const fk_tally *tally) {
    watch->excess = watch->may_give_up ? fmax(0, watch->excess + excess_of(watch, tally)) : 0;
    fk_count(FK_COUNT_filters_given_up, watch->excess > watch->patience);
    return watch->excess > watch->patience;
}

int64_t fk_bound_groups(int64_t k, int64_t d, fk_method filter) {
    const int64_t worthwhile =
        filter == FK_SKETCHES ? k / (SKETCH_GROUP_VECTORS * fk_cpu()->lanes)
                              : k * (fk_words(d, filter) + WORDS_PER_RANKING) / GROUP_MIN_WORDS;
    return fk_clamp(fk_min(worthwhile, k / GROUP_MIN_CENTERS), 1,
                    fk_max(MOST_GROUPS, d / COLUMNS_PER_GROUP));
}

// A tile's groups stay in cache. Sketches set bounds as they guess, and use them at once. The
// screen leaves many close calls, which meet only the groups within reach again.
int64_t fk_pass_groups(int64_t k, int64_t d, fk_method filter) {
    const int64_t cached = fk_divide_up(4 * k * fk_words(d, filter), GROUP_CACHE_BYTES);
    return filter == FK_SKETCHES      ? fk_bound_groups(k, d, filter)
           : filter == FK_BYTE_SCREEN ? fk_max(cached, fk_bound_groups(k, d, filter))
                                      : cached;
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
