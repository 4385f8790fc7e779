// Each row's m nearest centres, in order.
//
// The m-th lowest upper bound so far is the row's bar. A centre whose lower bound is not above it
// waits, and gets a float64 distance only if that still holds when it must.
#pragma once

#include "decide.h"
#include "heaps.h"

#define TOP_BATCH (4 * SURVIVOR_BATCH)

typedef struct {
    const chunk *c;
    int64_t position;
} chunk_row;

static bool row_prefers(const void *context, int32_t label, double distance, int32_t rival,
                        double rival_distance) {
    const chunk_row *row = context;
    return is_nearer(row->c, row->position, label, distance, rival, rival_distance);
}

typedef struct {
    int64_t count;
    double *uppers; // a heap
    float *lowers;  // with the next, the centres that wait
    int32_t *labels;
} contest;

// Drops those that the bar has since ruled out.
INLINE void thin_contest(contest *row) {
    int64_t kept = 0;
    for (int64_t i = 0; i < row->count; i++) {
        row->lowers[kept] = row->lowers[i], row->labels[kept] = row->labels[i];
        kept += !(row->lowers[i] > row->uppers[0]);
    }
    row->count = kept;
}

static void judge_contest(const chunk *c, const fk_top *top, int64_t position, contest *row) {
    int64_t rows[QUEUE_LENGTH];
    double squared[QUEUE_LENGTH];
    for (int64_t first = 0; first < row->count; first += QUEUE_LENGTH) {
        const int64_t count = fk_min(QUEUE_LENGTH, row->count - first);
        for (int64_t i = 0; i < count; i++)
            rows[i] = fk_row_at(c->reader.span, position);
        distances(&c->reader.source->matrix, (fk_span){rows, 0, count}, c->book->centers,
                  row->labels + first, c->reader.buffer, squared);
        for (int64_t i = 0; i < count; i++) {
            c->tally->bad_value |= !(squared[i] < INFINITY);
            offer_center(row_prefers, &(chunk_row){c, position}, leaders_at(top, position),
                         row->labels[first + i], squared[i]);
        }
    }
    c->tally->refined += row->count;
    row->count = 0;
}

// The likeliest go first. The worst of their distances is then a bar without a margin.
static void close_contest(const chunk *c, const fk_top *top, int64_t position, contest *row) {
    thin_contest(row);
    int64_t likely = 0;
    for (int64_t i = 0; i < top->count; i++)
        row->uppers[i] = INFINITY;
    for (int64_t i = 0; i < row->count; i++)
        offer_bound(row->uppers, top->count, row->lowers[i]);
    for (int64_t i = 0; i < row->count; i++) {
        const float lower = row->lowers[i];
        const int32_t label = row->labels[i];
        row->lowers[i] = row->lowers[likely], row->labels[i] = row->labels[likely];
        row->lowers[likely] = lower, row->labels[likely] = label;
        likely += lower <= row->uppers[0];
    }
    contest rest = {row->count - likely, row->uppers, row->lowers + likely, row->labels + likely};
    row->count = likely;
    judge_contest(c, top, position, row);
    const leaders list = leaders_at(top, position);
    const double reach = fk_distance_above(&c->frame, list.distances[0]);
    rest.uppers[0] = reach * reach;
    thin_contest(&rest);
    judge_contest(c, top, position, &rest);
    sort_leaders(row_prefers, &(chunk_row){c, position}, list);
}

// Returns the row's new bar.
static float enter_contest(const chunk *c, const fk_top *top, int64_t position, contest *row,
                           int32_t label, float lower, float upper) {
    const int64_t room = fk_waiting_room(top->count);
    offer_bound(row->uppers, top->count, upper);
    row->lowers[row->count] = lower, row->labels[row->count] = label;
    if (++row->count == room) {
        thin_contest(row);
        if (4 * row->count > 3 * room)
            judge_contest(c, top, position, row);
    }
    return (float)row->uppers[0];
}

// One panel against one group. `seconds` holds the bars.
static void hold_contests(const chunk *c, const fk_top *top, contest *contests, fk_group slots,
                          int64_t first, const panel *rows) {
    const fk_codebook *book = c->book;
    const fk_frame frame = c->frame;
    const int vectors = vectors_for(c->reader.span.count - first);
    for (int64_t slot = slots.first; slot < slots.end; slot += TOP_BATCH) {
        const int64_t batch = fk_min(TOP_BATCH, slots.end - slot);
        vfloat scores[TOP_BATCH][PANEL_VECTORS];
        score_centers(book, slot, slot + batch, rows, vectors, scores);
        for (int64_t v = 0, at = first; v < vectors; v++, at += LANES) {
            const lane_terms row = rows->terms[v];
            const uint32_t real = first_lanes(c->reader.span.count - at);
            const vfloat bars = (vfloat)load_vector(c->seconds + at);
            int32_t places[TOP_BATCH], count = 0; // listed first, since a branch would be a guess
            for (int32_t i = 0; i < batch; i++) {
                places[count] = i;
                count += (real & ~mask_greater(lower_bound(&frame, &row, scores[i][v]), bars)) != 0;
            }
            for (const int32_t *i = places; i < places + count; i++) {
                const int32_t label = book->terms[slot + *i].label;
                const vfloat lower = lower_bound(&frame, &row, scores[*i][v]);
                const vfloat upper =
                    upper_bound(book->screen, &frame, &row, lower, splat(book->norms[label]),
                                splat(book->losses[label]));
                uint32_t left = real & ~mask_greater(lower, (vfloat)load_vector(c->seconds + at));
                for (; left; left &= left - 1) {
                    const int lane = __builtin_ctz(left);
                    c->seconds[at + lane] = enter_contest(c, top, at + lane, contests + at + lane,
                                                          label, lower[lane], upper[lane]);
                }
            }
        }
    }
}

static void find_top(const fk_source *source, const fk_codebook *book, fk_span span,
                     const fk_top *top, fk_tally *tally, void *scratch) {
    assert(!book->sketches && top->count <= book->k && sizeof(contest) <= FK_CONTEST_HEAD);
    chunk c;
    contest *contests = open_chunk(&c, source, book, span, tally, scratch);
    const int64_t room = fk_waiting_room(top->count);
    double *spare = (double *)(contests + span.count);
    for (int64_t i = 0; i < c.vectors * LANES; i++)
        c.seconds[i] = INFINITY;
    for (int64_t i = 0; i < span.count; i++, spare += top->count + room) {
        float *lowers = (float *)(spare + top->count);
        contests[i] = (contest){0, spare, lowers, (int32_t *)(lowers + room)};
        for (int64_t j = 0; j < top->count; j++)
            spare[j] = INFINITY;
        clear_leaders(leaders_at(top, i));
    }
    admit_every_row(&c);
    tally->filtered += span.count * book->k;
    const int64_t panel_stride = book->groups > 1 ? panel_bytes(book->words) : 0;
    for (int64_t group = 0; group < book->groups; group++) {
        for (int64_t i = 0; i < span.count; i += PANEL_ROWS) {
            panel *rows = (panel *)(c.panels + i / PANEL_ROWS * panel_stride);
            if (group == 0)
                pack_panel(&c.reader, c.positions + i, vectors_for(span.count - i), rows);
            hold_contests(&c, top, contests, book->slots_of[group], i, rows);
        }
    }
    for (int64_t i = 0; i < span.count; i++)
        close_contest(&c, top, i, contests + i);
}
