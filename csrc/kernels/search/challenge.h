// The search by sketches: each row has a holder, and the few centres that may be nearer challenge
// it.
//
// The holder is the row's last label, or else the centre with the nearest sketch. Sketches rule out
// most other centres against its distance, and the screen nearly all the rest. Float64 decides
// between the holder and those that are left.
#pragma once

#include "sift.h"

// Without bounds every row is active. Gives each its label, and a lower bound for each group.
static void guess_holders(const chunk *c) {
    for (int64_t first = 0; first < c->vectors; first += PANEL_VECTORS) {
        sketch_panel room;
        const panel *rows = pack_sketches(&c->reader, c->book, c->positions + first * LANES, &room);
        vfloat highest[PANEL_VECTORS] = {0};
        for (int64_t group = 0; group < c->book->groups; group++) {
            podium best[PANEL_VECTORS];
            nearest_sketches(c->book, c->book->slots_of[group], rows, best);
            for (int v = 0; v < PANEL_VECTORS; v++) {
                vint *labels = c->labels + first + v;
                *labels = choose_less(highest[v], best[v].first, best[v].label, *labels);
                highest[v] = vmax(best[v].first, highest[v]);
                lowers_of(c, first + v)[group] =
                    sketched_distance(&c->frame, &rows->terms[v], best[v].first);
            }
        }
    }
    c->tally->filtered += c->reader.span.count * c->book->k;
}

// Takes the holders' distances as upper bounds, and keeps the least that they can be in `seconds`.
// From here on, the active rows are the close calls. One that is not finite must be one.
static void tighten_bounds(const chunk *c) {
    for (int64_t v = 0, at = 0; v < c->vectors; v++) {
        const uint32_t mask = c->active[v];
        vfloat *upper = upper_of(c, v);
        const vfloat lower = vsqrt((vfloat)expand(mask, load_vector(c->firsts + at))) * ROUND_DOWN;
        store_vector(c->seconds + v * LANES, (vint)lower);
        *upper = choose_float(
            mask, vsqrt((vfloat)expand(mask, load_vector(c->uppers + at))) * ROUND_UP, *upper);
        for (int64_t g = 0; g < c->book->groups; g++)
            wanted_by(c, g)[v] = mask & ~mask_greater(upper[1 + g], *upper);
        at += __builtin_popcount(mask);
        c->active[v] = mask & ~mask_greater(splat(INFINITY), *upper);
    }
}

// Whoever clearly loses lowers its group's bound. Anything else is a close call.
static void take_challengers(const chunk *c, const brackets *some, void *close_calls) {
    const vfloat lower = vsqrt(some->lower) * ROUND_DOWN, upper = vsqrt(some->upper) * ROUND_UP;
    for (int pair = 0; pair < some->count; pair++) {
        const uint32_t position = (uint32_t)some->positions[pair], lane = position % LANES;
        float *bounds = (float *)upper_of(c, position / LANES) + lane, least = lower[pair];
        int32_t loser = some->slots[pair];
        if (!(least > *bounds)) {
            *bounds = upper[pair] < *bounds ? upper[pair] : *bounds;
            uint32_t *close = c->active + position / LANES;
            if (*close >> lane & 1 || !(upper[pair] < c->seconds[position])) {
                if (!(*close >> lane & 1))
                    c->verdicts[position] = NO_VERDICT;
                *close |= 1u << lane;
                enqueue(c, close_calls, (int32_t)position, loser, 1);
                continue;
            }
            ((int32_t *)c->labels)[position] = c->book->terms[loser].label;
            loser = ((int32_t *)c->holders)[position], least = c->seconds[position];
            ((int32_t *)c->holders)[position] = some->slots[pair],
                      c->seconds[position] = lower[pair];
        }
        bounds += LANES * (1 + (int64_t)c->book->group_of[c->book->terms[loser].label]);
        *bounds = least < *bounds ? least : *bounds;
    }
}

// Finds one group's challengers, and rebuilds the lower bounds of the rows that want it.
static void sift_group(const chunk *c, int64_t group, sifter *s) {
    const uint32_t *masks = wanted_by(c, group);
    const int64_t count = list_rows(c, masks);
    const fk_group slots = c->book->slots_of[group];
    for (int64_t v = 0, at = 0; v < c->vectors; at += __builtin_popcount(masks[v++])) {
        store_vector(c->uppers + at, compress(masks[v], (vint)*upper_of(c, v)));
        store_vector(c->winners + at, compress(masks[v], c->holders[v]));
        lowers_of(c, v)[group] = choose_float(masks[v], splat(INFINITY), lowers_of(c, v)[group]);
    }
    sift_rows(s, slots, count);
    for (int64_t v = 0, at = 0; v < c->vectors; at += __builtin_popcount(masks[v++])) {
        vfloat *lower = lowers_of(c, v) + group;
        *lower = vmin(expand_or_infinity(masks[v], c->firsts + at), *lower);
    }
    *(c->search->drift ? &c->tally->filtered : &c->tally->refiltered) +=
        count * (slots.end - slots.first);
}

static void search_by_sketches(const chunk *c, int64_t active) {
    if (!c->search->drift)
        guess_holders(c);
    measure_holders(c, (const int32_t *)c->labels, active);
    tighten_bounds(c);
    open_verdicts(c);
    queue close_calls;
    close_calls.count = 0;
    sifter s;
    open_sifter(&s, c, take_challengers, &close_calls);
    for (int64_t group = 0; group < c->book->groups; group++)
        sift_group(c, group, &s);
    drain_sifter(&s);
    // Holders go last: one that loses lowers its group's bound, which sifting would have reset.
    for (int64_t i = 0, close = list_rows(c, c->active); i < close; i++)
        enqueue(c, &close_calls, c->positions[i], ((int32_t *)c->holders)[c->positions[i]], 1);
    close_verdicts(c, &close_calls);
}
