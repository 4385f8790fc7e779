// What the engine and the kernels share: the data they pass, and one table per instruction set.
//
// Kernels neither allocate nor start threads. Filters work in a *frame*: rows and centres less a
// common origin, times a power of two, so that float32 suits data of any offset and magnitude.
#pragma once

#include <math.h>
#include <stddef.h>

#include "fastkm.h"

#define FK_CHUNK_ROWS 1024 // the most rows that one kernel call takes
#define FK_PANEL_ROWS 32   // every kernel set's panel divides this
#define FK_MAX_TRIALS 32   // the most candidates that one seeding round scores
#define FK_PLANE_RATIO 16  // the first plane's step over the second's
#define FK_BUNCH 4         // the rows that the kernels of a start read side by side
#define FK_SUM_COLUMNS 64  // the float tile adds this many products at a time
#define FK_PAD 32          // per-column and per-centre arrays are padded to a multiple of this

static inline int64_t fk_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t fk_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t fk_clamp(int64_t x, int64_t low, int64_t high) {
    return fk_max(low, fk_min(x, high));
}
static inline int64_t fk_divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
static inline int64_t fk_round_up(int64_t a, int64_t b) { return fk_divide_up(a, b) * b; }

static inline int64_t fk_type_size(fk_type type) { return 8 >> type; }

// Rows that cannot be read in place are first gathered into a float64 buffer.
static inline bool fk_is_gathered(const fk_matrix *matrix) {
    return matrix->unit || (matrix->d > 1 && matrix->column_stride != fk_type_size(matrix->type));
}

static inline fk_type fk_read_type(const fk_matrix *matrix) {
    return fk_is_gathered(matrix) ? FK_FLOAT64 : matrix->type;
}

static inline fk_matrix fk_dense_matrix(const double *data, int64_t n, int64_t d) {
    return (fk_matrix){(const char *)data, n, d, 8 * d, 8, FK_FLOAT64, false};
}

// Some rows of a matrix: those listed, or with no list a run from `first`.
typedef struct {
    const int64_t *list;
    int64_t first, count;
} fk_span;

static inline int64_t fk_row_at(fk_span span, int64_t position) {
    return span.list ? span.list[position] : span.first + position;
}

// At most `count` rows, from a position on.
static inline fk_span fk_subspan(fk_span span, int64_t position, int64_t count) {
    return (fk_span){span.list ? span.list + position : NULL, span.first + position,
                     fk_min(count, span.count - position)};
}

// Asks for a row that is needed soon. Scattered rows defeat the hardware's own prefetcher.
static inline void fk_prefetch_row(const fk_matrix *matrix, int64_t row) {
    const char *start = matrix->data + row * matrix->row_stride;
    const int64_t size = fk_type_size(matrix->type);
    const int64_t bytes = matrix->column_stride == size ? fk_min(matrix->d * size, 4096) : 0;
    for (int64_t offset = 0; offset < bytes + 63; offset += 64)
        __builtin_prefetch(start + fk_min(offset, bytes));
}

// Call before reading each listed row: keeps a few kilobytes of later ones on their way.
static inline void fk_prefetch_after(const fk_matrix *matrix, fk_span span, int64_t position) {
    const int64_t ahead = matrix->d <= 64 ? 16 : matrix->d <= 256 ? 8 : 3;
    for (int64_t i = position ? position + ahead : 1; i <= position + ahead && i < span.count;
         i++) {
        if (span.list && span.list[i] != span.list[i - 1])
            fk_prefetch_row(matrix, span.list[i]);
    }
}

// The same values in both precisions, unless rows are read as float64.
typedef struct {
    double *wide;
    float *narrow;
} fk_origin;

typedef struct {
    fk_origin origin;
    fk_origin code_origin; // the origin or zero, whichever lets 8-bit codes lose less
    bool mixed;            // codes stand for rotated rows and centres; only around the origin
    double scale;
    float rounding; // relative margin for float32 arithmetic
    float floor;    // absolute margin for underflow
} fk_frame;

// A squared float64 distance as a length in the frame, rounded up.
static inline float fk_distance_above(const fk_frame *frame, double squared) {
    return (float)sqrt(squared * frame->scale * frame->scale + frame->floor) * (1 + 0x1p-22f);
}

// A row is about middle + step * (code - 128), to within a vector of length `loss`.
typedef struct {
    float step, middle, loss, squared_norm;
} fk_row_terms;

// Rows as the filters read them. Those from `coded` on are quantized again at each use.
typedef struct {
    fk_matrix matrix;
    const fk_frame *frame;
    uint8_t *codes; // NULL where the rows are their own codes
    fk_row_terms *terms;
    int64_t coded;
} fk_source;

// The factors of one centre's score; tile.h gives the formula.
typedef struct {
    float bias, step, sum, norm, loss;
    int32_t first_dot, label; // a blank slot has the label -1
} fk_center_terms;

// A run of slots. It starts at a multiple of 4, and blank slots fill it out to one.
typedef struct {
    int32_t first, end;
} fk_group;

// Centres as the tile reads them, each in a slot.
typedef struct {
    const double *centers;
    int64_t k, d;
    bool screen;   // four 8-bit codes to a word, not one float32
    int planes;    // a second plane of codes holds what the first one lost
    int64_t words; // per centre and plane
    int64_t groups;
    fk_group *slots_of;     // by group
    int32_t *packed;        // [slot / 4][plane][word][slot % 4]
    fk_center_terms *terms; // by slot
    float *norms, *losses;  // by label
    float *group_of;        // by label
} fk_codebook;

// How far the centres moved since the bounds were set, in the frame, rounded up.
typedef struct {
    float *by_label, *by_group;
} fk_drift;

// Counts from which the engine chooses its method.
typedef struct {
    int64_t rows;       // that the bounds let through
    int64_t filtered;   // row-centre pairs through the first filter
    int64_t refiltered; // and through it again, to name the survivors
    int64_t refined;    // pairs that needed a float64 distance
    int64_t close_rows;
    bool bad_value;
} fk_tally;

// One call's worth of nearest-centre search.
typedef struct {
    fk_span span;
    int32_t *labels;       // by position; updated
    int32_t *runners_up;   // by position, or NULL; needs the float tile
    float *bounds;         // (1 + groups) per row, in the kernels' own order; or NULL
    const fk_drift *drift; // NULL where the bounds are not yet set
    // Out: the positions whose label changed, and the labels they had.
    int64_t moved;
    int32_t moved_position[FK_CHUNK_ROWS + FK_PAD], moved_from[FK_CHUNK_ROWS + FK_PAD];
    fk_tally tally;
} fk_search;

// One call's worth of a k-means++ round. Gains are in the frame, with weights times `weight_scale`.
typedef struct {
    fk_span span;
    const double *closest, *weights; // by position
    double weight_scale;
    uint32_t *may_improve;          // out, by position: one bit per candidate
    double *least_gain, *most_gain; // by candidate; added to
} fk_trial;

// A row stays where its cluster would keep less than this share of its mass, which may be rounding.
#define FK_LEAST_REST 1e-9

// One call's worth of proposals by Hartigan's rule, for a run of rows.
typedef struct {
    fk_span span;
    const int32_t *labels; // by position
    const double *weights; // by position
    double weight_scale;
    const double *masses;
    const float *inverse_masses; // of the masses times `weight_scale`; NaN if out of range
    int32_t *targets;            // out, by position: the row's own label if it should stay
    int64_t refined;             // out: pairs that needed a float64 distance
} fk_proposal;

// One cluster to cut in two.
typedef struct {
    fk_span span; // a list
    const int64_t *positions;
    const double *weights; // by row
    const double *center;
    int64_t turn;            // picks the rows that set the axis
    double *halves, *masses; // out: 2 x d, and 2
    double *distances;       // out, at `positions`: from each row to the centre
} fk_bisection;

#define FK_BOX_COLUMNS 4 // the widest rows that go into trees

typedef struct {
    float low[FK_BOX_COLUMNS], high[FK_BOX_COLUMNS];
    int32_t first, count;
    int32_t children; // the index of the first of two, or 0 in a leaf
} fk_node;

// A run of rows, sorted in space.
typedef struct {
    fk_span span;
    float *columns; // d of them in the frame, then each row's position in the span as an int32
    int64_t stride;
    fk_node *nodes;
    int32_t node_count, node_capacity;
} fk_tree;

// One step on one tree. `sorted_labels` and each node's owner last between steps, and start at -1.
typedef struct {
    const double *centers;
    int64_t k;
    int32_t *sorted_labels, *owners;
    int64_t moved;
    int32_t *moved_position, *moved_to;
} fk_box_search;

// Room for the shrinking lists of candidates on the way down a tree.
static inline int64_t fk_stack_entries(int64_t k) { return 6 * fk_round_up(k, FK_PAD) + 528; }

// The rounding constants of a grid's limbs.
#define FK_MAX_LIMBS 192
typedef struct {
    fk_grid grid;
    double values[FK_MAX_LIMBS], weights[FK_MAX_LIMBS];
} fk_limbs;

// Rows to take from one cluster's totals (unless -1) and add to another's.
typedef struct {
    fk_span span;
    const double *weights; // by row
    const int32_t *from, *to;
} fk_moves;

// Points laid out to be measured against every row.
typedef struct {
    const double *points;
    int64_t count, d;
    const fk_frame *frame;
    void *packed; // packed_bytes(count, d)
} fk_targets;

// All-pairs distances in one float type. Under `unit` a distance is 1 - cosine.
typedef struct {
    int panel_points; // `pack` fills one panel of this many
    int64_t (*packed_bytes)(int64_t count, int64_t d);
    int64_t (*scratch_bytes)(int64_t d);
    void (*pack)(const fk_targets *, int64_t panel, void *scratch);
    // Writes span.count x targets.count distances. False if any is not finite.
    bool (*distances)(const fk_matrix *, fk_span, const fk_targets *, void *scratch, void *out);
    // Adds one row of distances to `columns`, and sums each run of it.
    void (*fold)(const void *distances, const int32_t *run_ends, int32_t runs, double *columns,
                 double *run_sums);
} fk_pair_kernels;

// `buffer` is fk_buffer_bytes(d) of scratch; `scratch` is scratch_bytes(...) of it.
typedef struct {
    const char *name;
    int lanes, tile_centers, screen_speedup;

    void (*read_rows)(const fk_matrix *, fk_span, double *rows);
    // The largest and the smallest non-zero magnitude; the largest is NaN if any value is not
    // finite.
    void (*scan)(const fk_matrix *, fk_span, void *buffer, double *largest, double *smallest);
    // Squared distances, with the same bits on every instruction set. NULL labels are all 0.
    void (*distances)(const fk_matrix *, fk_span, const double *centers, const int32_t *labels,
                      void *buffer, double *distances);
    double (*deciding_distance)(const fk_matrix *, int64_t row, const double *center, void *buffer);

    void (*encode_rows)(const fk_matrix *, const fk_frame *, fk_span, void *buffer, uint8_t *codes,
                        fk_row_terms *terms);
    void (*encode_center)(const fk_codebook *, const fk_frame *, int64_t slot, void *buffer);

    int64_t (*scratch_bytes)(int64_t d, bool screen, int64_t groups, int64_t rows);
    void (*search)(const fk_source *, const fk_codebook *, fk_search *, void *scratch);
    void (*try_candidates)(const fk_source *, const fk_codebook *, fk_trial *, void *scratch);
    // Lists the rows of a run whose flags hold `bit`, and counts them. Flags are padded.
    int64_t (*list_flagged)(const uint32_t *flags, fk_span, uint32_t bit, int64_t *rows);

    void (*build_tree)(const fk_matrix *, const fk_frame *, fk_tree *, void *scratch);
    void (*search_tree)(const fk_matrix *, const fk_frame *, const fk_tree *, fk_box_search *,
                        void *stack);

    // `scratch` holds 3 + FK_BUNCH rows of float64, each padded to FK_PAD.
    void (*bisect)(const fk_matrix *, fk_bisection *, void *scratch);
    // After scratch_bytes, `scratch` holds a panel's scores for every slot.
    void (*propose_transfers)(const fk_source *, const fk_codebook *, fk_proposal *, void *scratch);
    // Adds to `sum` each row's share of the way from `center`. The two may be the same array if
    // there is one row. `buffer` holds up to FK_BUNCH rows of float64.
    void (*pull)(const fk_matrix *, fk_span, const double *shares, const double *center,
                 void *buffer, double *sum);

    void (*move_rows)(const fk_matrix *, const fk_limbs *, fk_moves, void *buffer, double *totals);
    // The mean of a cluster's rows. Returns their weight, and writes nothing if that is zero.
    double (*mean)(const fk_grid *, const double *totals, double *mean);

    // The rows from `top` on. `carried` has zeros for each column, or is NULL if all fit the lanes.
    void (*dither)(const fk_dithering *, int64_t top, fk_span written, float (*carried)[4]);

    const fk_pair_kernels *pairs32, *pairs64;
} fk_kernels;

// The name of one instruction set's copy of a table.
#define FK_FOR_ISA(name) FK_JOIN(name, FK_ISA)
#define FK_JOIN(name, isa) FK_PASTE(name, isa)
#define FK_PASTE(name, isa) name##_##isa

static inline int64_t fk_buffer_bytes(int64_t d) { return 16 * fk_round_up(d, FK_PAD); }

static inline bool fk_is_own_code(const fk_matrix *matrix) {
    return fk_read_type(matrix) == FK_UINT8;
}
