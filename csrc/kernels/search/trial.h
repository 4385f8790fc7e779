// One k-means++ round's filter: which candidates may be nearer to a row than its closest centre,
// and an interval around what each candidate would gain.
#pragma once

#include "sift.h"

// The squared distance from each of some rows to its closest centre, in the frame.
INLINE vfloat closest_in_frame(const chunk *c, const fk_trial *trial, int64_t at) {
    return load_scaled(trial->closest + at, c->frame.scale, c->frame.scale, trial->span.count - at);
}

static void take_trials(const chunk *c, const brackets *some, void *taker) {
    fk_trial *trial = taker;
    for (int pair = 0; pair < some->count; pair++) {
        const int32_t at = some->positions[pair], j = some->slots[pair];
        const float closest = c->seconds[at];
        const double weight = trial->weights ? trial->weights[at] * trial->weight_scale : 1;
        const float most = closest * ROUND_UP + c->frame.floor - some->lower[pair];
        const float least = closest * ROUND_DOWN - some->upper[pair];
        trial->may_improve[at] |= (uint32_t)(most > 0) << j;
        trial->most_gain[j] += (most > 0 ? most : 0) * weight;
        trial->least_gain[j] += (least > 0 ? least : 0) * weight;
    }
}

static void try_by_sketches(const chunk *c, fk_trial *trial) {
    for (int64_t at = 0; at < trial->span.count; at += LANES) {
        const vfloat closest = closest_in_frame(c, trial, at);
        store_vector(c->seconds + at, (vint)closest);
        store_vector(c->uppers + at, (vint)(vsqrt(closest + c->frame.floor) * ROUND_UP));
        store_vector(c->winners + at, splat_int(-1));
        store_vector(trial->may_improve + at, splat_int(0));
    }
    sifter s;
    open_sifter(&s, c, take_trials, trial);
    sift_rows(&s, c->book->slots_of[0], trial->span.count);
    drain_sifter(&s);
}

static void try_by_tiles(const chunk *c, fk_trial *trial) {
    const fk_codebook *book = c->book;
    const fk_frame frame = c->frame;
    const int64_t count = trial->span.count, k = book->k;
    vfloat least[FK_MAX_TRIALS], most[FK_MAX_TRIALS], scores[FK_MAX_TRIALS][PANEL_VECTORS];
    for (int64_t j = 0; j < k; j++)
        least[j] = most[j] = splat(0);
    panel *rows = (panel *)c->panels;
    for (int64_t i = 0; i < count; i += PANEL_ROWS) {
        const int vectors = vectors_for(count - i);
        pack_panel(&c->reader, c->positions + i, vectors, rows);
        score_centers(book, 0, k, rows, vectors, scores);
        for (int v = 0; v < vectors; v++) {
            const int64_t at = i + v * LANES, left = count - at;
            const lane_terms row = rows->terms[v];
            const vfloat closest = closest_in_frame(c, trial, at);
            const vfloat above = closest * ROUND_UP + frame.floor, below = closest * ROUND_DOWN;
            const vfloat weight =
                trial->weights ? load_scaled(trial->weights + at, trial->weight_scale, 1, left)
                               : choose_float(first_lanes(left), splat(1), splat(0));
            vint may_improve = {0};
            for (int j = 0; j < k; j++) {
                const vfloat lower = lower_bound(&frame, &row, scores[j][v]);
                const vfloat upper = upper_bound(book->screen, &frame, &row, lower,
                                                 splat(book->norms[j]), splat(book->losses[j]));
                may_improve = choose_less(lower, above, may_improve | 1 << j, may_improve);
                most[j] = vfma(vmax(above - lower, splat(0)), weight, most[j]);
                least[j] = vfma(vmax(below - upper, splat(0)), weight, least[j]);
            }
            store_vector(trial->may_improve + at, may_improve);
        }
    }
    for (int64_t j = 0; j < k; j++) {
        trial->least_gain[j] += sum_lanes(least[j]);
        trial->most_gain[j] += sum_lanes(most[j]);
    }
}

static void try_candidates(const fk_source *source, const fk_codebook *book, fk_trial *trial,
                           void *scratch) {
    assert(book->k <= FK_MAX_TRIALS && book->groups == 1);
    chunk c;
    open_chunk(&c, source, book, trial->span, trial->tally, scratch);
    admit_every_row(&c);
    c.tally->filtered += trial->span.count * book->k;
    (book->sketches ? try_by_sketches : try_by_tiles)(&c, trial);
}

static int64_t list_flagged(const uint32_t *flags, fk_span span, uint32_t bit, int64_t *rows) {
    int32_t positions[FK_CHUNK_ROWS + LANES];
    assert(!span.list && span.count <= FK_CHUNK_ROWS);
    int64_t count = 0;
    for (int32_t i = 0; i < span.count; i += LANES) {
        const vint flagged = load_vector(flags + span.first + i) & (int32_t)bit;
        const uint32_t mask = first_lanes(span.count - i) & ~mask_equal(flagged, (vint){0});
        store_vector(positions + count, compress(mask, lane_numbers() + i));
        count += __builtin_popcount(mask);
    }
    for (int64_t i = 0; i < count; i++)
        rows[i] = span.first + positions[i];
    return count;
}
