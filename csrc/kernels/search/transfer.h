// Where each row would go by Hartigan's rule.
//
// A row of weight w at squared distance D from a cluster of mass M adds w D / (1 + w / M) to the
// inertia by joining it, and takes w D / (1 - w / M) away by leaving it. The tile brackets each D,
// and so each cost; float64 chooses among the clusters that may be the cheapest.
#pragma once

#include "sift.h"

// A ratio w / M takes three float32 roundings, and a cost three more. The divisor for leaving is
// trusted down to LEAST_REST, which makes its share of the error 16 times as large: under 64 u.
#define COST_SLACK (1 + 0x1p-17f)
#define LEAST_REST 0x1p-4f

// The most that staying can cost, from the most that the squared distance can be.
INLINE vfloat cost_of_staying(const chunk *c, const fk_proposal *job, vint own, vfloat weight,
                              vfloat upper) {
    const vfloat rest = 1 - weight * lookup(job->inverse_masses, c->book->k, own);
    return choose_float(mask_greater(rest, splat(LEAST_REST)),
                        upper / rest * COST_SLACK + c->frame.floor, splat(INFINITY));
}

// Lists the clusters that some row may join for less than staying costs. It turns their scores into
// lower bounds on the cost, and sets `cheapest` to the most that the best choice can cost. A NaN
// bounds nothing.
INLINE int64_t bracket_costs(const chunk *c, const fk_proposal *job, const lane_terms *row,
                             vint own, vfloat weight, vfloat *costs, vfloat *cheapest,
                             int32_t *clusters) {
    const fk_codebook *book = c->book;
    const fk_frame frame = c->frame;
    const float *inverse_masses = job->inverse_masses;
    vfloat own_score;
    for (int lane = 0; lane < LANES; lane++)
        own_score[lane] = costs[own[lane] * PANEL_VECTORS][lane];
    const vfloat staying = cost_of_staying(
        c, job, own, weight,
        upper_bound(book->screen, &frame, row, lower_bound(&frame, row, own_score),
                    lookup(book->norms, book->k, own), lookup(book->losses, book->k, own)));
    int64_t count = 0;
    for (int32_t j = 0, k = (int32_t)book->k; j < k; j++) {
        const vfloat reach = staying * vfma(weight, splat(inverse_masses[j]), splat(1));
        clusters[count] = j;
        count +=
            mask_greater(lower_bound(&frame, row, costs[j * PANEL_VECTORS]), reach) != ALL_LANES;
    }
    *cheapest = staying;
    for (int64_t i = 0; i < count; i++) {
        const int32_t j = clusters[i];
        const vfloat lower = lower_bound(&frame, row, costs[j * PANEL_VECTORS]);
        const vfloat upper = upper_bound(book->screen, &frame, row, lower, splat(book->norms[j]),
                                         splat(book->losses[j]));
        const vfloat factor = 1 / (1 + weight * inverse_masses[j]);
        const uint32_t is_own = mask_equal(own, splat_int(j));
        *cheapest = choose_float(is_own, *cheapest,
                                 vmin(upper * factor * COST_SLACK + frame.floor, *cheapest));
        costs[j * PANEL_VECTORS] = choose_float(is_own, splat(INFINITY), lower * factor);
    }
    return count;
}

INLINE double cost_of(const chunk *c, int64_t position, int32_t label, double divisor) {
    double squared;
    distances(&c->reader.source->matrix, fk_subspan(c->reader.span, position, 1),
              c->book->centers + label * c->book->d, NULL, c->reader.buffer, &squared);
    return squared / divisor;
}

// Makes a cluster the row's target if float64 finds it the cheapest so far, staying included.
static void weigh_move(const chunk *c, const fk_proposal *job, int64_t position, int32_t label) {
    const int32_t own = job->labels[position];
    const double w = job->weights ? job->weights[position] : 1, rest = 1 - w / job->masses[own];
    if (label == own || !(w > 0 && rest > FK_LEAST_REST))
        return;
    double *least = &c->verdicts[position].distance;
    if (*least < 0)
        *least = cost_of(c, position, own, rest);
    const double cost = cost_of(c, position, label, 1 + w / job->masses[label]);
    if (cost < *least) {
        *least = cost;
        job->targets[position] = label;
    }
    c->tally->refined++;
}

INLINE vfloat weights_at(const fk_proposal *job, int64_t at) {
    return job->weights ? load_scaled(job->weights + at, job->weight_scale, 1, job->span.count - at)
                        : splat(1);
}

INLINE vint labels_at(const fk_proposal *job, int64_t at) {
    return load_bytes(job->labels + at, 4 * fk_min(job->span.count - at, LANES));
}

static void propose_by_tiles(const chunk *c, const fk_proposal *job,
                             vfloat costs[][PANEL_VECTORS]) {
    const fk_codebook *book = c->book;
    const int64_t count = job->span.count;
    int32_t *clusters = (int32_t *)(costs + fk_round_up(book->k, 4));
    panel *rows = (panel *)c->panels;
    for (int64_t at = 0; at < count; at += LANES) {
        const int v = at / LANES % PANEL_VECTORS;
        if (v == 0) {
            pack_panel(&c->reader, c->positions + at, vectors_for(count - at), rows);
            score_centers(book, 0, book->k, rows, vectors_for(count - at), costs);
        }
        const lane_terms row = rows->terms[v];
        vfloat cheapest;
        const int64_t listed = bracket_costs(c, job, &row, labels_at(job, at), weights_at(job, at),
                                             &costs[0][v], &cheapest, clusters);
        c->tally->costed += listed * fk_min(count - at, LANES);
        for (int64_t i = 0; i < listed; i++) {
            const int32_t j = clusters[i];
            uint32_t left = first_lanes(count - at) & ~mask_greater(costs[j][v], cheapest);
            for (; left; left &= left - 1)
                weigh_move(c, job, at + __builtin_ctz(left), j);
        }
    }
}

// `seconds` has the most that staying can cost.
static void take_moves(const chunk *c, const brackets *some, void *taker) {
    const fk_proposal *job = taker;
    for (int pair = 0; pair < some->count; pair++) {
        const int32_t at = some->positions[pair], label = some->slots[pair];
        const float weight = job->weights ? (float)(job->weights[at] * job->weight_scale) : 1;
        if (!(some->lower[pair] > c->seconds[at] * (1 + weight * job->inverse_masses[label])))
            weigh_move(c, job, at, label);
    }
}

// A row's reach is where joining even the lightest cluster would cost more than staying.
static void propose_by_sketches(const chunk *c, fk_proposal *job) {
    const int64_t count = job->span.count, k = c->book->k;
    float lightest = 0;
    for (int64_t j = 0; j < k; j++)
        lightest = job->inverse_masses[j] <= lightest || isnan(lightest) ? lightest
                                                                         : job->inverse_masses[j];
    measure_holders(c, job->labels, count);
    for (int64_t at = 0; at < count; at += LANES) {
        const vint own = labels_at(job, at);
        const vfloat weight = weights_at(job, at);
        const vfloat staying =
            cost_of_staying(c, job, own, weight, (vfloat)load_vector(c->uppers + at));
        store_vector(c->seconds + at, (vint)staying);
        store_vector(c->uppers + at, (vint)(vsqrt(staying * (1 + weight * lightest)) * ROUND_UP));
        store_vector(c->winners + at, own);
    }
    sifter s;
    open_sifter(&s, c, take_moves, job);
    sift_rows(&s, c->book->slots_of[0], count);
    drain_sifter(&s);
}

static void propose_transfers(const fk_source *source, const fk_codebook *book, fk_proposal *job,
                              void *scratch) {
    assert(book->groups == 1 && !job->span.list);
    chunk c;
    void *costs = open_chunk(&c, source, book, job->span, job->tally, scratch);
    admit_every_row(&c);
    c.tally->filtered += job->span.count * book->k;
    for (int64_t i = 0; i < job->span.count; i++) {
        job->targets[i] = job->labels[i];
        c.verdicts[i].distance = -1; // not yet measured
    }
    if (book->sketches)
        propose_by_sketches(&c, job);
    else
        propose_by_tiles(&c, job, costs);
}
