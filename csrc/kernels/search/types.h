// What the engine hands to the kernels that compare rows with centres through the tile.
#pragma once

#include "kernels/rows/frame.h"
#include "kernels/rows/types.h"

#define FK_MAX_TRIALS 32  // the most candidates that one seeding round scores
#define FK_PLANE_RATIO 16 // the first plane's step over the second's
#define FK_SUM_COLUMNS 64 // the float tile adds this many products at a time

#define FK_SKETCH_BYTES 64 // one for each axis, one for the rest, and a word of terms
#define FK_AXES 59
#define FK_PROJECTED_ROWS 12 // the most that any kernel set projects at a time

// The buffer that projecting rows takes.
static inline int64_t fk_projection_bytes(int64_t d) {
    return fk_buffer_bytes(d) + FK_CACHE_LINE +
           4 * FK_PROJECTED_ROWS * (FK_SKETCH_BYTES + fk_round_up(d, FK_PAD));
}

// A row is about middle + step * (code - 128), to within a vector of length `loss`. In 16 bits, it
// is about step * code.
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
    uint8_t *sketches; // of every row, or NULL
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
    fk_method filter; // a word holds one float32, two 16-bit codes or four 8-bit ones
    bool screen;      // the last, with or without sketches
    int planes;       // a second plane of codes holds what the first one lost
    int64_t words;    // per centre and plane
    int64_t groups;
    fk_group *slots_of;     // by group
    int32_t *packed;        // [slot / 4][plane][word][slot % 4]
    fk_center_terms *terms; // by slot
    float *norms, *losses;  // by label
    float *group_of;        // by label
    // With sketches, the screen takes one pair at a time, and `packed` is [slot][plane][word].
    int32_t *sketches;    // [slot / 4][word][slot % 4], or NULL
    int32_t *slot_of;     // by label
    float *sketch_losses; // by label
    float sketch_loss;    // the largest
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
    int64_t lone;       // pairs that the sketches left to the screen
    int64_t refined;    // pairs that needed a float64 distance
    int64_t ordered;    // and those that needed the deciding one
    int64_t costed;     // pairs whose cost of moving was bracketed
    int64_t close_rows;
    int64_t encoded;   // rows whose codes were not kept
    int64_t sketched;  // and those whose sketches were not
    int64_t scattered; // rows that were fetched one by one, in vain
    bool bad_value;
} fk_tally;

static inline void fk_add_tally(fk_tally *sum, const fk_tally *more) {
    sum->rows += more->rows;
    sum->filtered += more->filtered;
    sum->refiltered += more->refiltered;
    sum->lone += more->lone;
    sum->refined += more->refined;
    sum->ordered += more->ordered;
    sum->costed += more->costed;
    sum->close_rows += more->close_rows;
    sum->encoded += more->encoded;
    sum->sketched += more->sketched;
    sum->scattered += more->scattered;
    sum->bad_value |= more->bad_value;
}

// One call's worth of nearest-centre search.
typedef struct {
    fk_span span;
    int32_t *labels;       // by position; updated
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
    fk_tally *tally;                // added to
} fk_trial;

// One call's worth of proposals by Hartigan's rule, for a run of rows.
typedef struct {
    fk_span span;
    const int32_t *labels; // by position
    const double *weights; // by position
    double weight_scale;
    const double *masses;
    const float *inverse_masses; // of the masses times `weight_scale`; NaN if out of range. Padded
    int32_t *targets;            // out, by position: the row's own label if it should stay
    fk_tally *tally;             // added to
} fk_proposal;

static inline fk_top fk_top_from(const fk_top *top, int64_t row) {
    return (fk_top){top->count, top->labels + row * top->count, top->distances + row * top->count};
}

// For a row's nearest few: how many centres may wait for float64, and the scratch that it takes.
#define FK_CONTEST_HEAD 32
static inline int64_t fk_waiting_room(int64_t count) { return 3 * count + 32; }
static inline int64_t fk_contest_bytes(int64_t count) {
    return FK_CONTEST_HEAD + 8 * (count + fk_waiting_room(count));
}

// Bytes need no codes. Signed ones have their top bit flipped as they are packed.
static inline bool fk_is_own_code(const fk_matrix *matrix) {
    return fk_is_byte(fk_read_element(matrix));
}

static inline int64_t fk_words(int64_t d, fk_method filter) {
    return filter == FK_FLOAT_TILE ? d : fk_divide_up(d, filter == FK_SHORT_TILE ? 2 : 4);
}

static inline int64_t fk_code_bytes(int64_t d, fk_method filter) {
    return filter == FK_FLOAT_TILE ? 0 : filter == FK_SHORT_TILE ? 4 * fk_words(d, filter) : d;
}

// Whether a search of all these rows reads their columns as they lie.
static inline bool fk_packs_columns(const fk_matrix *matrix, const fk_codebook *book,
                                    fk_span span) {
    return fk_reads_columns(matrix, span) && book->filter == FK_FLOAT_TILE;
}
