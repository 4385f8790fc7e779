// One k-means++ round's filter: which candidates may be nearer to a row than its closest centre,
// and an interval around what each candidate would gain.
#pragma once

#include "chunk.h"

static void try_candidates(const fk_source *source, const fk_codebook *book, fk_trial *trial,
                           void *scratch) {
    const fk_frame frame = *source->frame;
    const int64_t count = trial->span.count, k = book->k;
    assert(k <= FK_MAX_TRIALS && book->groups == 1 && 0 < count && count <= FK_CHUNK_ROWS);
    chunk c = {.reader = {.source = source, .span = trial->span}};
    carve_chunk(scratch, &c, book->d, book->screen, 1, count);
    list_every_row(&c, book->screen);

    vfloat least[FK_MAX_TRIALS], most[FK_MAX_TRIALS], scores[FK_MAX_TRIALS][PANEL_VECTORS];
    for (int64_t j = 0; j < k; j++)
        least[j] = most[j] = splat(0);
    panel *rows = (panel *)c.panels;
    for (int64_t i = 0; i < count; i += PANEL_ROWS) {
        const int vectors = vectors_for(count - i);
        pack_panel(&c.reader, book->screen, c.positions + i, vectors, rows);
        score_centers(book, 0, k, rows, vectors, scores);
        for (int v = 0; v < vectors; v++) {
            const int64_t at = i + v * LANES, left = count - at;
            const lane_terms row = rows->terms[v];
            const vfloat closest = load_scaled(trial->closest + at, frame.scale, frame.scale, left);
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
