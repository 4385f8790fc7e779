// From sketches to intervals: which pairs may lie within a row's reach, and how far apart each is.
//
// So few pairs survive the sketches that the screen takes them one at a time, each with two planes.
#pragma once

#include "decide.h"
#include "sketch_tile.h"

INLINE void add_planes(const char *row, const char *center, int64_t plane_bytes, int32_t flip,
                       vint *dots, int64_t offset, int64_t count) {
    const vint codes = load_bytes(row + offset, count) ^ flip;
    UNROLL for (int plane = 0; plane < 2; plane++) {
        const vint factors = load_vector(center + plane * plane_bytes + offset);
        dots[plane] = dot_bundle(dots[plane], &codes, &factors, 1);
    }
}

// The screen's interval for LANES pairs of a position and a slot.
static void bracket_pairs(const chunk *c, const int32_t *positions, const int32_t *slots,
                          vfloat *lower, vfloat *upper) {
    const fk_codebook *book = c->book;
    const int64_t d = book->d, bytes = 4 * book->words;
    const int32_t flip = code_flip(&c->reader);
    const char *rows[LANES], *ahead[LANES], *centers[LANES];
    find_items(c->reader.codes, positions, rows);
    find_items(c->reader.codes, positions + 4, ahead);
    vint dots[LANES];
    for (int lane = 0; lane < LANES; lane++) {
        const char *center = (const char *)book->packed + slots[lane] * 2 * bytes;
        vint planes[2] = {{0}, {0}};
        int64_t offset = 0;
        for (; offset + FK_CACHE_LINE <= d; offset += FK_CACHE_LINE) {
            __builtin_prefetch(ahead[lane] + offset);
            UNROLL for (int at = 0; at < FK_CACHE_LINE; at += VECTOR_BYTES)
                add_planes(rows[lane], center, bytes, flip, planes, offset + at, VECTOR_BYTES);
        }
        __builtin_prefetch(ahead[lane] + offset);
        __builtin_prefetch(ahead[lane] + d - 1);
        for (; offset < d; offset += VECTOR_BYTES)
            add_planes(rows[lane], center, bytes, flip, planes, offset,
                       fk_min(d - offset, VECTOR_BYTES));
        // Lanes may wrap, but their total fits.
        dots[lane] = (vint)((vuint)planes[0] * FK_PLANE_RATIO + (vuint)planes[1]);
        centers[lane] = (const char *)(book->terms + slots[lane]);
    }
    transpose(dots);
    vint terms[2 * LANES];
    gather_words(centers, offsetof(fk_center_terms, label) / 4, terms);
    vuint dot = (vuint)terms[5] * FK_PLANE_RATIO;
    UNROLL for (int i = 0; i < LANES; i++) dot += (vuint)dots[i];
    const center_factors center = {(vfloat)terms[0], (vfloat)terms[1], (vfloat)terms[2],
                                   (vfloat)terms[3], (vfloat)terms[4]};
    const lane_terms row = gather_terms(&c->reader, positions);
    *lower = lower_bound(&c->frame, &row, screen_score((vint)dot, &row, center));
    *upper = upper_bound(true, &c->frame, &row, *lower, center.norm / -2, center.loss / -2);
}

// The listed rows' own centres become their holders. In the list's order, `firsts` and
// `uppers` get the intervals around their squared distances.
static void measure_holders(const chunk *c, const int32_t *labels, int64_t count) {
    for (int64_t i = 0; i < count; i += LANES) {
        int32_t slots[LANES];
        for (int lane = 0; lane < LANES; lane++) {
            const int32_t position = c->positions[i + lane];
            ((int32_t *)c->holders)[position] = slots[lane] = c->book->slot_of[labels[position]];
        }
        vfloat lower, upper;
        bracket_pairs(c, c->positions + i, slots, &lower, &upper);
        store_vector(c->firsts + i, (vint)lower);
        store_vector(c->uppers + i, (vint)upper);
    }
    c->tally->lone += count;
}

// Up to LANES pairs, and the intervals around their squared distances.
typedef struct {
    const int32_t *positions, *slots;
    int count;
    vfloat lower, upper;
} brackets;

// Survivors on their way to `take`. Each row's come in the order of their slots.
typedef struct {
    const chunk *c;
    void (*take)(const chunk *, const brackets *, void *taker);
    void *taker;
    // Rows with survivors among a batch of slots are listed without a branch, and opened later.
    int64_t findings, pairs;
    struct {
        int32_t positions[QUEUE_LENGTH], first_slots[QUEUE_LENGTH], survivors[QUEUE_LENGTH];
    } found;
    int32_t positions[QUEUE_LENGTH + POSITION_PADDING], slots[QUEUE_LENGTH + POSITION_PADDING];
} sifter;

INLINE void open_sifter(sifter *s, const chunk *c,
                        void (*take)(const chunk *, const brackets *, void *), void *taker) {
    assert(c->book->planes == 2 && c->book->words % LANES == 0);
    s->c = c, s->take = take, s->taker = taker;
    s->findings = s->pairs = 0;
}

static void screen_pairs(sifter *s) {
    if (s->pairs == 0)
        return;
    pad_positions(s->positions, s->pairs);
    pad_positions(s->slots, s->pairs);
    for (int64_t i = 0; i < s->pairs; i += LANES) {
        brackets some = {
            s->positions + i, s->slots + i, (int)fk_min(LANES, s->pairs - i), {0}, {0}};
        bracket_pairs(s->c, some.positions, some.slots, &some.lower, &some.upper);
        s->take(s->c, &some, s->taker);
    }
    s->c->tally->lone += s->pairs;
    s->pairs = 0;
}

static void list_pairs(sifter *s) {
    for (int64_t i = 0; i < s->findings; i++) {
        if (s->pairs + SURVIVOR_BATCH > QUEUE_LENGTH)
            screen_pairs(s);
        uint32_t left = (uint32_t)s->found.survivors[i];
        do {
            s->positions[s->pairs] = s->found.positions[i];
            s->slots[s->pairs++] = s->found.first_slots[i] + __builtin_ctz(left);
        } while (left &= left - 1);
    }
    s->findings = 0;
}

static void drain_sifter(sifter *s) {
    list_pairs(s);
    screen_pairs(s);
}

static void sift_panel(sifter *s, fk_group slots, int64_t first, int64_t count) {
    const chunk *c = s->c;
    sketch_panel room;
    const panel *rows = pack_sketches(&c->reader, c->book, c->positions + first, &room);
    vint holders[PANEL_VECTORS];
    sieve mesh;
    for (int v = 0; v < PANEL_VECTORS; v++) {
        const vfloat reach = (vfloat)load_vector(c->uppers + first + v * LANES);
        mesh.least[v] = least_score(&c->frame, &rows->terms[v], reach);
        mesh.ruled_out[v] = splat(0);
        holders[v] = load_vector(c->winners + first + v * LANES);
    }
    for (int32_t slot = slots.first; slot < slots.end; slot += SURVIVOR_BATCH) {
        sift_sketches(c->book, slot, (int)fk_min(SURVIVOR_BATCH, slots.end - slot), rows, &mesh);
        for (int v = 0; v < PANEL_VECTORS && v * LANES < count; v++) {
            const vuint place = (vuint)holders[v] - (uint32_t)slot; // spare lanes hold anything
            const vint others = mesh.survivors[v] & ~(vint)((vuint)(-(place < 32)) << place % 32);
            const uint32_t any = first_lanes(count - v * LANES) & ~mask_equal(others, (vint){0});
            const vint positions = load_vector(c->positions + first + v * LANES);
            store_vector(s->found.positions + s->findings, compress(any, positions));
            store_vector(s->found.first_slots + s->findings, splat_int(slot));
            store_vector(s->found.survivors + s->findings, compress(any, others));
            s->findings += __builtin_popcount(any);
        }
        if (s->findings + PANEL_ROWS > QUEUE_LENGTH)
            list_pairs(s);
    }
    for (int v = 0; v < PANEL_VECTORS; v++)
        store_vector(c->firsts + first + v * LANES,
                     (vint)sketched_distance(&c->frame, &rows->terms[v], mesh.ruled_out[v]));
}

// Runs the listed rows against some slots. In their order, `uppers` has each one's reach, and
// `winners` a slot to pass over; `firsts` gets the least distance among those ruled out.
static void sift_rows(sifter *s, fk_group slots, int64_t count) {
    for (int64_t i = 0; i < count; i += PANEL_ROWS)
        sift_panel(s, slots, i, count - i);
}
