// Nearest centres for one chunk of rows.
//
// Bounds say which rows want which groups. For each group those rows are compacted, packed and
// run through the tile, and the results are expanded back: no pair is handled one at a time. A
// row is settled when its second-lowest lower bound is above its lowest upper bound.
// With sketches, challenge.h takes over after the bounds.
#pragma once

#include "challenge.h"
#include "columns.h"

// A group that this share of the active rows want gets them all, since those are packed only once
// (mnist and tokens in race 1).
#define DENSE_SHARE 0.8

typedef enum { PACK_AND_DROP, PACK_AND_KEEP, USE_KEPT } panel_use;

// Runs the `count` listed rows against one group.
static void filter_group(const chunk *c, int64_t group, int64_t count, panel_use use) {
    const fk_codebook *book = c->book;
    const fk_frame frame = c->frame;
    const int64_t first = book->slots_of[group].first, end = book->slots_of[group].end;
    const int64_t panel_stride = use == PACK_AND_DROP ? 0 : panel_bytes(book->words);
    for (int64_t i = 0; i < count; i += PANEL_ROWS) {
        panel *rows = (panel *)(c->panels + i / PANEL_ROWS * panel_stride);
        const int vectors = vectors_for(count - i);
        if (use != USE_KEPT)
            pack_panel(&c->reader, c->positions + i, vectors, rows);
        podium best[PANEL_VECTORS];
        rank_centers(book, first, end, rows, vectors, best);
        for (int v = 0; v < vectors; v++) {
            const lane_terms *row = &rows->terms[v];
            const vfloat lower = lower_bound(&frame, row, best[v].first);
            const vfloat second = lower_bound(&frame, row, best[v].second);
            vfloat upper;
            if (book->screen)
                upper = upper_bound(true, &frame, row, lower,
                                    lookup(book->norms, book->k, best[v].label),
                                    lookup(book->losses, book->k, best[v].label));
            else
                upper = upper_bound(false, &frame, row, lower, lower, lower);
            const int64_t at = i + v * LANES;
            store_vector(c->firsts + at, (vint)lower);
            store_vector(c->seconds + at, (vint)second);
            store_vector(c->uppers + at, (vint)upper);
            store_vector(c->winners + at, best[v].label);
        }
    }
    c->tally->filtered += count * (end - first);
}

// Folds one group's results into the rows' standings and lower bounds.
static void merge_group(const chunk *shared, int64_t group, const uint32_t *masks, bool is_first) {
    const chunk c = *shared;
    for (int64_t v = 0, at = 0; v < c.vectors; at += __builtin_popcount(masks[v++])) {
        const uint32_t mask = masks[v];
        const vfloat first = expand_or_infinity(mask, c.firsts + at);
        const vfloat second = expand_or_infinity(mask, c.seconds + at);
        const vfloat upper = expand_or_infinity(mask, c.uppers + at);
        standing *so_far = &c.standings[v];
        uint32_t leads = mask;
        if (is_first) {
            *so_far = (standing){first, second, upper, splat_int((int32_t)group), second};
        } else {
            leads = mask_greater(so_far->first, first);
            so_far->second = vmin(vmin(vmax(so_far->first, first), second), so_far->second);
            so_far->first = vmin(first, so_far->first);
            so_far->upper = vmin(upper, so_far->upper);
            so_far->group = choose(leads, splat_int((int32_t)group), so_far->group);
            so_far->second_in_group = choose_float(leads, second, so_far->second_in_group);
        }
        c.labels[v] = choose(leads, expand(mask, load_vector(c.winners + at)), c.labels[v]);
        vfloat *lower = lowers_of(&c, v) + group;
        *lower = choose_float(mask, vsqrt(first) * ROUND_DOWN, *lower);
    }
}

// Runs the listed rows, which are the active ones, against the groups that they want.
static void filter_groups(const chunk *c, int64_t active) {
    const int64_t groups = c->book->groups;
    const fk_source *source = c->reader.source;
    const bool is_packed =
        !c->search->drift && fk_packs_columns(&source->matrix, c->book, c->reader.span);
    if (is_packed)
        pack_columns(&source->matrix, source->frame, c->reader.span, c->panels);
    int64_t done = 0, sparse = 0;
    for (int32_t group = 0; group < groups; group++) {
        if (c->search->drift && groups > 1 &&
            (double)count_rows(c, wanted_by(c, group)) < DENSE_SHARE * (double)active) {
            c->sparse_groups[sparse++] = group;
            continue;
        }
        filter_group(c, group, active,
                     done || is_packed    ? USE_KEPT
                     : group + 1 < groups ? PACK_AND_KEEP
                                          : PACK_AND_DROP);
        merge_group(c, group, c->active, !done++);
    }
    for (int64_t i = 0; i < sparse; i++) {
        const int32_t group = c->sparse_groups[i];
        filter_group(c, group, list_rows(c, wanted_by(c, group)), PACK_AND_DROP);
        merge_group(c, group, wanted_by(c, group), !done++);
    }
}

// Sets the bounds of settled rows. Leaves the others active, wanting the groups within reach.
INLINE bool settle_clear_rows(const chunk *shared, int64_t groups) {
    const chunk c = *shared;
    uint32_t any_close = 0;
    for (int64_t v = 0; v < c.vectors; v++) {
        const standing *result = &c.standings[v];
        const uint32_t clear = c.active[v] & mask_greater(result->second, result->upper);
        const uint32_t close = c.active[v] & ~clear;
        const vfloat upper = vsqrt(result->upper) * ROUND_UP;
        const vfloat second = vsqrt(result->second_in_group) * ROUND_DOWN;
        vfloat *bounds = upper_of(&c, v), *lowers = bounds + 1;
        *bounds = choose_float(clear, upper, *bounds);
        for (int64_t g = 0; g < groups; g++) {
            c.wanted[g * c.vectors + v] = close & ~mask_greater(lowers[g], upper);
            const uint32_t own = clear & mask_equal(result->group, splat_int((int32_t)g));
            lowers[g] = choose_float(own, second, lowers[g]);
        }
        c.active[v] = close;
        any_close |= close;
    }
    return any_close != 0;
}

static void report_moves(const chunk *c) {
    fk_search *search = c->search;
    int64_t moved = 0;
    for (int64_t v = 0, vectors = c->vectors; v < vectors; v++) {
        const uint32_t mask = real_lanes(c, v) & ~mask_equal(c->labels[v], c->old_labels[v]);
        store_vector(search->moved_position + moved,
                     compress(mask, lane_numbers() + (int32_t)v * LANES));
        store_vector(search->moved_from + moved, compress(mask, c->old_labels[v]));
        moved += __builtin_popcount(mask);
    }
    for (int64_t i = 0; i < moved; i++) {
        const int32_t position = search->moved_position[i];
        search->labels[position] = c->labels[position / LANES][position % LANES];
    }
    search->moved = moved;
}

static void search_chunk(const fk_source *source, const fk_codebook *book, fk_search *search,
                         void *scratch) {
    const int64_t rows = search->span.count, groups = book->groups;
    assert(search->bounds || !search->drift);
    chunk c;
    open_chunk(&c, source, book, search->span, &search->tally, scratch);
    c.search = search;
    if (search->bounds)
        c.bounds = (vfloat *)search->bounds;
    for (int64_t v = 0; v < c.vectors; v++) {
        const int32_t *labels = search->labels + v * LANES;
        c.labels[v] = c.old_labels[v] =
            (v + 1) * LANES <= rows ? load_vector(labels) : load_bytes(labels, 4 * (rows % LANES));
        c.active[v] = real_lanes(&c, v);
    }

    if (search->drift && groups == 1)
        loosen_bounds(&c, 1, search->drift);
    else if (search->drift)
        loosen_bounds(&c, groups, search->drift);
    const int64_t active = list_rows(&c, c.active);
    search->moved = 0;
    if (active == 0)
        return;
    admit_rows(&c, active);
    if (book->sketches) {
        search_by_sketches(&c, active);
    } else {
        filter_groups(&c, active);
        if (groups == 1 ? settle_clear_rows(&c, 1) : settle_clear_rows(&c, groups))
            decide_close_calls(&c);
    }
    report_moves(&c);
}
