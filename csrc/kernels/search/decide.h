// The close-call rule: where the filter leaves a row more than one centre, float64 decides.
//
// The tile runs again on those rows, now that each has a threshold, and names the survivors; a
// search by sketches has them already. They get a vectorized float64 distance. That adds the same
// squares as the deciding distance in another order, so each is within a relative d * 2^-53 of the
// true sum; only two survivors closer than all four errors together need the ordered sum.
#pragma once

#include "chunk.h"
#include "kernels/rows/measure.h"

#define SURVIVOR_BATCH 24 // a multiple of every tile, with one bit each in a lane

static bool is_nearer(const chunk *c, int64_t position, int32_t label, double distance,
                      int32_t rival, double rival_distance) {
    if (rival < 0)
        return true;
    const int64_t d = c->book->d, row = fk_row_at(c->reader.span, position);
    if (fabs(distance - rival_distance) <= distance * (double)d * 0x1p-50) {
        const fk_matrix *matrix = &c->reader.source->matrix;
        void *buffer = c->reader.buffer;
        c->tally->ordered += 2;
        distance = deciding_distance(matrix, row, c->book->centers + label * d, buffer);
        rival_distance = deciding_distance(matrix, row, c->book->centers + rival * d, buffer);
    }
    return distance < rival_distance || (distance == rival_distance && label < rival);
}

// A lower bound, kept finite so that drift can wear it down.
INLINE float distance_below(const fk_frame *frame, double squared) {
    const double framed = squared * frame->scale * frame->scale - frame->floor;
    return framed > 0 ? (float)sqrt(framed < 0x1p200 ? framed : 0x1p200) * ROUND_DOWN : 0;
}

// Enters one survivor. Whoever loses first place lowers the bound of its group.
INLINE void judge(const chunk *c, int64_t position, int32_t label, double distance) {
    verdict *so_far = &c->verdicts[position];
    if (is_nearer(c, position, label, distance, so_far->label, so_far->distance)) {
        const verdict before = *so_far;
        so_far->label = label;
        so_far->distance = distance;
        label = before.label;
        distance = before.distance;
        if (label < 0)
            return;
    }
    vfloat *lower = lowers_of(c, position / LANES) + (int64_t)c->book->group_of[label];
    const float bound = distance_below(&c->frame, distance);
    if (bound < (*lower)[position % LANES])
        (*lower)[position % LANES] = bound;
}

// Row-centre pairs that wait for float64. Measuring many at once hides the wait for their rows.
#define QUEUE_LENGTH 256
typedef struct {
    int64_t count, rows[QUEUE_LENGTH];
    int32_t positions[QUEUE_LENGTH], labels[QUEUE_LENGTH];
} queue;

static void judge_queue(const chunk *c, queue *waiting) {
    double squared[QUEUE_LENGTH];
    distances(&c->reader.source->matrix, (fk_span){waiting->rows, 0, waiting->count},
              c->book->centers, waiting->labels, c->reader.buffer, squared);
    for (int64_t i = 0; i < waiting->count; i++)
        judge(c, waiting->positions[i], waiting->labels[i], squared[i]);
    c->tally->refined += waiting->count;
    waiting->count = 0;
}

INLINE void enqueue(const chunk *c, queue *waiting, int32_t position, int64_t first_slot,
                    uint32_t survivors) {
    if (waiting->count + SURVIVOR_BATCH > QUEUE_LENGTH)
        judge_queue(c, waiting);
    const int64_t row = fk_row_at(c->reader.span, position);
    for (; survivors; survivors &= survivors - 1, waiting->count++) {
        waiting->rows[waiting->count] = row;
        waiting->positions[waiting->count] = position;
        waiting->labels[waiting->count] =
            c->book->terms[first_slot + __builtin_ctz(survivors)].label;
    }
}

// Queues one panel's survivors in one group, and rebuilds the rows' lower bounds for that group.
static void find_survivors(const chunk *c, int64_t group, const int32_t *positions, int64_t count,
                           queue *waiting) {
    const fk_codebook *book = c->book;
    const int vectors = vectors_for(count);
    panel *rows = (panel *)c->panels;
    pack_panel(&c->reader, positions, vectors, rows);

    vfloat thresholds[PANEL_VECTORS], ruled_out[PANEL_VECTORS];
    for (int64_t i = 0; i < vectors * LANES; i++) {
        const int64_t v = positions[i] / LANES, lane = positions[i] % LANES;
        thresholds[i / LANES][i % LANES] = c->standings[v].upper[lane];
        ruled_out[i / LANES][i % LANES] = lowers_of(c, v)[group][lane] = INFINITY;
    }
    const int64_t end = book->slots_of[group].end;
    for (int64_t slot = book->slots_of[group].first; slot < end; slot += SURVIVOR_BATCH) {
        const int64_t batch = fk_min(SURVIVOR_BATCH, end - slot);
        vfloat scores[SURVIVOR_BATCH][PANEL_VECTORS];
        score_centers(book, slot, slot + batch, rows, vectors, scores);
        for (int v = 0; v < vectors; v++) {
            vint survivors = {0};
            for (int i = 0; i < batch; i++) {
                const vfloat lower = lower_bound(&c->frame, &rows->terms[v], scores[i][v]);
                const uint32_t out = mask_greater(lower, thresholds[v]);
                survivors = choose(out, survivors, survivors | 1 << i);
                ruled_out[v] = choose_float(out, vmin(lower, ruled_out[v]), ruled_out[v]);
            }
            const int32_t *lanes = positions + v * LANES;
            uint32_t left = first_lanes(count - v * LANES) & ~mask_equal(survivors, (vint){0});
            for (; left; left &= left - 1) {
                const int lane = __builtin_ctz(left);
                enqueue(c, waiting, lanes[lane], slot, (uint32_t)survivors[lane]);
            }
        }
    }
    for (int64_t i = 0; i < count; i++) {
        vfloat *lower = lowers_of(c, positions[i] / LANES) + group;
        const float bound = sqrtf(ruled_out[i / LANES][i % LANES]) * ROUND_DOWN;
        if (bound < (*lower)[positions[i] % LANES])
            (*lower)[positions[i] % LANES] = bound;
    }
}

#define NO_VERDICT ((verdict){INFINITY, -1})

// The rows in `active` are the close calls.
static void open_verdicts(const chunk *c) {
    for (int64_t i = 0, count = list_rows(c, c->active); i < count; i++)
        c->verdicts[c->positions[i]] = NO_VERDICT;
}

static void close_verdicts(const chunk *c, queue *waiting) {
    judge_queue(c, waiting);
    const int64_t count = list_rows(c, c->active);
    c->tally->close_rows += count;
    for (int64_t i = 0; i < count; i++) {
        const int64_t position = c->positions[i], v = position / LANES, lane = position % LANES;
        const verdict *decided = &c->verdicts[position];
        c->labels[v][lane] = decided->label;
        (*upper_of(c, v))[lane] = fk_distance_above(&c->frame, decided->distance);
        c->tally->bad_value |= !(decided->distance < INFINITY);
    }
}

// Settles the rows in `active`, each against the groups that it still wants.
static void decide_close_calls(const chunk *c) {
    open_verdicts(c);
    queue waiting;
    waiting.count = 0;
    for (int64_t group = 0; group < c->book->groups; group++) {
        const int64_t count = list_rows(c, wanted_by(c, group));
        c->tally->refiltered +=
            count * (c->book->slots_of[group].end - c->book->slots_of[group].first);
        for (int64_t i = 0; i < count; i += PANEL_ROWS)
            find_survivors(c, group, c->positions + i, fk_min(PANEL_ROWS, count - i), &waiting);
    }
    close_verdicts(c, &waiting);
}
