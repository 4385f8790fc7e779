// The state of one nearest-centre search, and the bounds that decide which rows it must look at.
//
// Each row has an upper bound on the distance to its centre and, for each group of centres, a
// lower bound on the distance to any other centre in it (Ding et al., Yinyang; with one group,
// Hamerly). By the triangle inequality they stay true when widened by how far centres moved.
// Bounds are roots, in the frame, and every operation on them rounds outward.
#pragma once

#include "tile.h"

#define ROUND_UP (1 + 0x1p-22f)
#define ROUND_DOWN (1 - 0x1p-22f)

// What the filter knows of LANES rows, as squared distances.
typedef struct {
    vfloat first, second; // the two lowest lower bounds
    vfloat upper;         // the lowest upper bound
    vint group;           // the group that holds the first
    vfloat second_in_group;
} standing;

// What float64 knows of one row that the filter could not settle.
typedef struct {
    double distance;
    int32_t label; // the nearest so far, or -1
} verdict;

typedef struct {
    const fk_codebook *book;
    fk_frame frame;
    fk_search *search; // NULL outside a search
    fk_tally *tally;
    row_reader reader;
    int64_t vectors;
    vfloat *bounds;   // [vector][upper, then a lower per group]
    uint32_t *wanted; // [group][vector]: the rows to compare with the group
    uint32_t *active; // [vector]: the rows that want any group
    int32_t *sparse_groups;
    vint *labels, *old_labels;
    vint *holders; // with sketches: the slot that each row's challengers must beat
    standing *standings;
    verdict *verdicts;
    int32_t *positions;
    // One group's results, in the order of `positions`.
    float *firsts, *seconds, *uppers;
    int32_t *winners;
    char *panels;
} chunk;

static int64_t carve_chunk(void *scratch, chunk *c, int64_t rows) {
    const fk_codebook *book = c->book;
    const int64_t groups = book->groups;
    carver memory = {scratch, 0};
    const int64_t padded = fk_round_up(rows, PANEL_ROWS), vectors = padded / LANES;
    carve_reader(&memory, &c->reader, book, rows);
    c->bounds = carve(&memory, 4 * padded * (groups + 1));
    c->wanted = carve(&memory, 4 * vectors * groups);
    c->active = carve(&memory, 4 * vectors);
    c->sparse_groups = carve(&memory, 4 * groups);
    c->labels = carve(&memory, 4 * padded);
    c->old_labels = carve(&memory, 4 * padded);
    c->holders = carve(&memory, 4 * padded);
    c->standings = carve(&memory, vectors * (int64_t)sizeof(standing));
    c->verdicts = carve(&memory, rows * (int64_t)sizeof(verdict));
    c->positions = carve(&memory, 4 * (padded + POSITION_PADDING));
    c->firsts = carve(&memory, 4 * (padded + LANES));
    c->seconds = carve(&memory, 4 * (padded + LANES));
    c->uppers = carve(&memory, 4 * (padded + LANES));
    c->winners = carve(&memory, 4 * (padded + LANES));
    const int64_t panels = book->sketches                                ? 0
                           : groups > 1 || book->filter == FK_FLOAT_TILE ? padded / PANEL_ROWS
                                                                         : 1;
    c->panels = carve(&memory, panels * panel_bytes(book->words));
    return memory.used;
}

static int64_t scratch_bytes(const fk_codebook *book, int64_t rows) {
    return carve_chunk(NULL, &(chunk){.book = book}, rows);
}

// Returns the scratch memory that is left.
static void *open_chunk(chunk *c, const fk_source *source, const fk_codebook *book, fk_span span,
                        fk_tally *tally, void *scratch) {
    assert(0 < span.count && span.count <= FK_CHUNK_ROWS && book->d == source->matrix.d &&
           fk_is_aligned(scratch));
    *c = (chunk){.book = book, .frame = frame_for(book, source->frame), .tally = tally};
    c->reader = (row_reader){.source = source, .span = span};
    c->vectors = fk_divide_up(span.count, LANES);
    return (char *)scratch + carve_chunk(scratch, c, span.count);
}

INLINE vfloat *upper_of(const chunk *c, int64_t vector) {
    return c->bounds + vector * (c->book->groups + 1);
}
INLINE vfloat *lowers_of(const chunk *c, int64_t vector) { return upper_of(c, vector) + 1; }
INLINE uint32_t *wanted_by(const chunk *c, int64_t group) { return c->wanted + group * c->vectors; }
INLINE uint32_t real_lanes(const chunk *c, int64_t vector) {
    return first_lanes(c->reader.span.count - vector * LANES);
}

INLINE int64_t count_rows(const chunk *c, const uint32_t *masks) {
    int64_t count = 0;
    for (int64_t v = 0; v < c->vectors; v++)
        count += __builtin_popcount(masks[v]);
    return count;
}

// Lists the rows of the masks in `positions`, and counts them.
static int64_t list_rows(const chunk *c, const uint32_t *masks) {
    int32_t *positions = c->positions;
    int64_t count = 0;
    for (int64_t v = 0, vectors = c->vectors; v < vectors; v++) {
        store_vector(positions + count, compress(masks[v], lane_numbers() + (int32_t)v * LANES));
        count += __builtin_popcount(masks[v]);
    }
    if (count)
        pad_positions(positions, count);
    return count;
}

// Readies the listed rows for the first filter.
INLINE void admit_rows(chunk *c, int64_t count) {
    c->tally->rows += count;
    if (c->reader.code_bytes)
        c->tally->encoded += find_codes(&c->reader, c->positions, count);
    if (c->book->sketches)
        c->tally->sketched += find_sketches(&c->reader);
}

// The same for every row of the call, in order.
INLINE void admit_every_row(chunk *c) {
    const int64_t count = c->reader.span.count;
    for (int32_t i = 0; i < count; i += LANES)
        store_vector(c->positions + i, lane_numbers() + i);
    pad_positions(c->positions, count);
    admit_rows(c, count);
}

INLINE vfloat expand_or_infinity(uint32_t mask, const float *packed) {
    return choose_float(mask, (vfloat)expand(mask, load_vector(packed)), splat(INFINITY));
}

// Widens the bounds, and marks the groups that they no longer rule out. A row that wants any group
// also wants its own, which tightens its upper bound.
INLINE void loosen_bounds(const chunk *c, int64_t groups, const fk_drift *drift) {
    const int64_t k = c->book->k, vectors = c->vectors;
    for (int64_t v = 0; v < vectors; v++) {
        vfloat *bounds = upper_of(c, v), *lowers = bounds + 1;
        const vfloat upper = (*bounds + lookup(drift->by_label, k, c->labels[v])) * ROUND_UP;
        *bounds = upper;
        vfloat lowest = splat(INFINITY);
        for (int64_t g = 0; g < groups; g++) {
            lowers[g] = vmax((lowers[g] - drift->by_group[g]) * ROUND_DOWN, splat(0));
            lowest = vmin(lowers[g], lowest);
        }
        const uint32_t active = real_lanes(c, v) & ~mask_greater(lowest, upper);
        c->active[v] = active;
        const vint own = groups > 1 ? (vint)lookup(c->book->group_of, k, c->labels[v]) : (vint){0};
        for (int64_t g = 0; g < groups; g++) {
            const uint32_t is_own = mask_equal(own, (vint)splat((float)g));
            c->wanted[g * vectors + v] = active & (is_own | ~mask_greater(lowers[g], upper));
        }
    }
}
