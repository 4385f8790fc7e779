// Where each row would go by Hartigan's rule.
//
// A row of weight w at squared distance D from a cluster of mass M adds w D / (1 + w / M) to the
// inertia by joining it, and takes w D / (1 - w / M) away by leaving it. The tile brackets each D,
// and so each cost; float64 chooses among the clusters that may be the cheapest.
#pragma once

#include "chunk.h"
#include "kernels/rows/measure.h"

// A ratio w / M takes three float32 roundings, and a cost three more. The divisor for leaving is
// trusted down to LEAST_REST, which makes its share of the error 16 times as large: under 64 u.
#define COST_SLACK (1 + 0x1p-17f)
#define LEAST_REST 0x1p-4f

// Turns scores into lower bounds on the cost of joining, and returns the most that the cheapest
// choice can cost, staying included. A NaN bounds nothing.
INLINE vfloat bracket_costs(bool screen, const fk_frame *frame, const fk_codebook *book,
                            const float *inverse_masses, const lane_terms *row, vint own,
                            vfloat weight, vfloat *costs) {
    vfloat cheapest = splat(INFINITY);
    for (int32_t j = 0; j < book->k; j++, costs += PANEL_VECTORS) {
        const vfloat lower = lower_bound(frame, row, *costs), ratio = weight * inverse_masses[j];
        const vfloat upper =
            upper_bound(screen, frame, row, lower, splat(book->norms[j]), splat(book->losses[j]));
        const uint32_t is_own = mask_equal(own, splat_int(j));
        const vfloat divisor = choose_float(is_own, 1 - ratio, 1 + ratio), factor = 1 / divisor;
        cheapest = choose_float(mask_greater(divisor, splat(LEAST_REST)),
                                vmin(upper * factor, cheapest), cheapest);
        *costs = choose_float(is_own, splat(INFINITY), lower * factor);
    }
    return cheapest * COST_SLACK + frame->floor;
}

INLINE double cost_of(const fk_source *source, const fk_codebook *book, int64_t row, int32_t label,
                      double divisor, void *buffer) {
    double squared;
    distances(&source->matrix, (fk_span){NULL, row, 1}, book->centers + label * book->d, NULL,
              buffer, &squared);
    return squared / divisor;
}

static void propose_transfers(const fk_source *source, const fk_codebook *book, fk_proposal *job,
                              void *scratch) {
    const fk_frame frame = *source->frame;
    const int64_t count = job->span.count;
    assert(book->groups == 1 && !job->span.list && 0 < count && count <= FK_CHUNK_ROWS);
    chunk c = {.reader = {.source = source, .span = job->span}};
    const int64_t used = carve_chunk(scratch, &c, book->d, book->screen, 1, count);
    vfloat(*costs)[PANEL_VECTORS] = (void *)((char *)scratch + used);
    list_every_row(&c, book->screen);

    panel *rows = (panel *)c.panels;
    for (int64_t at = 0; at < count; at += LANES) {
        const int v = at / LANES % PANEL_VECTORS;
        if (v == 0) {
            pack_panel(&c.reader, book->screen, c.positions + at, vectors_for(count - at), rows);
            score_centers(book, 0, book->k, rows, vectors_for(count - at), costs);
        }
        const int64_t lanes = fk_min(count - at, LANES);
        const vint own = load_bytes(job->labels + at, 4 * lanes);
        const vfloat weight =
            job->weights ? load_scaled(job->weights + at, job->weight_scale, 1, lanes) : splat(1);
        const lane_terms row = rows->terms[v];
        const vfloat cheapest = book->screen
                                    ? bracket_costs(true, &frame, book, job->inverse_masses, &row,
                                                    own, weight, &costs[0][v])
                                    : bracket_costs(false, &frame, book, job->inverse_masses, &row,
                                                    own, weight, &costs[0][v]);
        store_bytes(job->targets + at, own, 4 * lanes);
        double least[LANES];
        uint32_t measured = 0;
        for (int32_t j = 0; j < book->k; j++) {
            uint32_t left = first_lanes(lanes) & ~mask_greater(costs[j][v], cheapest);
            for (; left; left &= left - 1) {
                const int lane = __builtin_ctz(left);
                const int64_t index = job->span.first + at + lane;
                const double w = job->weights ? job->weights[at + lane] : 1;
                const double rest = 1 - w / job->masses[own[lane]];
                if (j == own[lane] || !(w > 0 && rest > FK_LEAST_REST))
                    continue;
                if (!(measured >> lane & 1))
                    least[lane] = cost_of(source, book, index, own[lane], rest, c.reader.buffer);
                measured |= 1u << lane;
                const double cost =
                    cost_of(source, book, index, j, 1 + w / job->masses[j], c.reader.buffer);
                if (cost < least[lane]) {
                    least[lane] = cost;
                    job->targets[at + lane] = j;
                }
                job->refined++;
            }
        }
    }
}
