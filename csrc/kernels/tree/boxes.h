// Nearest centres for a k-d tree of rows (the filtering algorithm of Kanungo et al.).
//
// Going down the tree, each box drops the centres that lose to another everywhere inside it. A box
// with one centre left is credited whole, and costs nothing if that was so at the last step.
//
// Margin. Distances are float32 differences. With u = 2^-24, rounding x and c moves a distance t
// by at most u (|x| + |c|) <= u (2 |x| + t), and computing it by (d + 2) u t more. For d <= 4 that
// is under RELATIVE t + slack, where slack = 4 u max|x| + the root of the frame's floor.
#pragma once

#include "tree.h"

#define RELATIVE 0x1p-20f
#define ROWS_AHEAD 256

// Consecutive entries of the stack of candidate centres.
typedef struct {
    int64_t first, count;
} shortlist;

typedef struct {
    const fk_matrix *matrix;
    const fk_tree *tree;
    fk_box_search *search;
    float *stack; // d columns and the labels, each of `capacity`
    int64_t capacity;
    float floor;
    double last_row[FK_BOX_COLUMNS]; // the last close call, since equal rows come together
    int32_t last_label;
} descent;

INLINE float *stacked(const descent *s, int64_t column, int64_t entry) {
    return s->stack + column * s->capacity + entry;
}

INLINE int32_t label_at(const descent *s, int64_t d, int64_t entry) {
    return *(const int32_t *)stacked(s, d, entry);
}

INLINE float slack_of(const descent *s, int64_t d, const fk_node *node) {
    float reach = 0;
    UNROLL for (int64_t column = 0; column < d; column++) {
        reach += node->high[column] > -node->low[column] ? node->high[column] : -node->low[column];
    }
    return 0x1p-22f * reach + s->floor;
}

// Any candidate would do; the one nearest the middle of the box rules out the most.
INLINE int64_t choose_favourite(int64_t d, const descent *s, const fk_node *node, shortlist list) {
    vfloat least = splat(INFINITY);
    vint entries = {0};
    for (int32_t i = 0; i < list.count; i += LANES) {
        vfloat squared = choose_float(first_lanes(list.count - i), splat(0), splat(INFINITY));
        UNROLL for (int64_t column = 0; column < d; column++) {
            const vfloat gap = (vfloat)load_vector(stacked(s, column, list.first + i)) -
                               (node->low[column] + node->high[column]) / 2;
            squared = vfma(gap, gap, squared);
        }
        entries = choose_less(squared, least, lane_numbers() + i, entries);
        least = vmin(squared, least);
    }
    return list.first +
           entries[__builtin_ctz(mask_equal((vint)least, (vint)splat(-max_lane(-least))))];
}

// A centre is dropped if it loses to the favourite at the corner that suits it best. The difference
// of their squared distances is linear, so it then loses in the whole box. With t the farthest that
// either is from any point of the box, errors in the two squares add up to under 4 t e + 2 e^2,
// where e = RELATIVE t + slack.
INLINE shortlist filter_centers(int64_t d, const descent *s, const fk_node *node, shortlist list) {
    shortlist kept = {list.first + fk_round_up(list.count, LANES), 0};
    if (kept.first + list.count + LANES > s->capacity)
        return list;
    const int64_t favourite = choose_favourite(d, s, node, list);
    const float slack = slack_of(s, d, node);
    float girth = 0;
    UNROLL for (int64_t column = 0; column < d; column++) {
        girth += node->high[column] - node->low[column];
    }
    for (int64_t i = 0; i < list.count; i += LANES) {
        vint entry[FK_BOX_COLUMNS + 1];
        UNROLL for (int64_t column = 0; column <= d; column++) {
            entry[column] = load_vector(stacked(s, column, list.first + i));
        }
        vfloat own = {0}, rival = {0};
        UNROLL for (int64_t column = 0; column < d; column++) {
            const vfloat center = (vfloat)entry[column],
                         best = splat(*stacked(s, column, favourite));
            const vfloat corner = (vfloat)choose_less(best, center, (vint)splat(node->high[column]),
                                                      (vint)splat(node->low[column]));
            own = vfma(center - corner, center - corner, own);
            rival = vfma(best - corner, best - corner, rival);
        }
        const vfloat reach = vsqrt(own) + girth, error = reach * RELATIVE + slack;
        const uint32_t mask =
            first_lanes(list.count - i) & ~mask_greater(own, rival + 4 * error * (reach + error));
        UNROLL for (int64_t column = 0; column <= d; column++) {
            store_vector(stacked(s, column, kept.first + kept.count),
                         compress(mask, entry[column]));
        }
        kept.count += __builtin_popcount(mask);
    }
    return kept;
}

INLINE int64_t row_in_tree(const descent *s, int64_t d, int64_t position) {
    return ((const int32_t *)column_of(s->tree, d))[position];
}

// Candidates stay in label order, so the first of equals is the lowest.
static int32_t decide_row(descent *s, int64_t position, shortlist list) {
    const int64_t d = s->matrix->d;
    double row[FK_BOX_COLUMNS], least = INFINITY;
    gather_row(s->matrix, s->tree->span.first + row_in_tree(s, d, position), row);
    bool same = s->last_label >= 0;
    for (int64_t column = 0; column < d; column++) {
        same &= row[column] == s->last_row[column];
        s->last_row[column] = row[column];
    }
    for (int64_t entry = list.first; !same && entry < list.first + list.count; entry++) {
        const int32_t label = label_at(s, d, entry);
        const double distance = ordered_distance(row, s->search->centers + label * d, d);
        s->last_label = distance < least ? label : s->last_label;
        least = distance < least ? distance : least;
    }
    return s->last_label;
}

// Notes the rows, among LANES from `position`, whose label is not what it was.
INLINE void relabel(int64_t d, const descent *s, int64_t position, uint32_t lanes, vint labels) {
    fk_box_search *search = s->search;
    const vint old = load_vector(search->sorted_labels + position);
    const uint32_t changed = lanes & ~mask_equal(labels, old);
    // Most vectors do not change, and their cache lines then need not be written back.
    vint unused;
    store_vector(changed ? (void *)(search->sorted_labels + position) : &unused,
                 choose(lanes, labels, old));
    const vint rows = load_vector(column_of(s->tree, d) + position);
    store_vector(search->moved_position + search->moved, compress(changed, rows));
    store_vector(search->moved_to + search->moved, compress(changed, labels));
    search->moved += __builtin_popcount(changed);
}

INLINE void search_leaf(int64_t d, descent *s, const fk_node *node, shortlist list) {
    const float slack = 2 * slack_of(s, d, node);
    s->search->searched += node->count;
    s->search->filtered += node->count * list.count;
    for (int64_t at = node->first, end = at + node->count; at < end; at += LANES) {
        vfloat x[FK_BOX_COLUMNS], first = splat(INFINITY), second = first;
        vint labels = {0};
        UNROLL for (int64_t column = 0; column < d; column++) {
            x[column] = (vfloat)load_vector(column_of(s->tree, column) + at);
        }
        UNROLL for (int64_t column = 0; column <= d; column++) {
            __builtin_prefetch(column_of(s->tree, column) + at + ROWS_AHEAD);
        }
        __builtin_prefetch(s->search->sorted_labels + at + ROWS_AHEAD);
        for (int64_t entry = list.first; entry < list.first + list.count; entry++) {
            vfloat squared = {0};
            UNROLL for (int64_t column = 0; column < d; column++) {
                const vfloat gap = x[column] - *stacked(s, column, entry);
                squared = vfma(gap, gap, squared);
            }
            labels = choose_less(squared, first, splat_int(label_at(s, d, entry)), labels);
            second = vmin(vmax(squared, first), second);
            first = vmin(squared, first);
        }
        const vfloat reach = vsqrt(first) * (1 + 4 * RELATIVE) + slack;
        const uint32_t lanes = first_lanes(end - at);
        uint32_t close = lanes & ~mask_greater(second, reach * reach);
        for (; __builtin_expect(close, 0); close &= close - 1) {
            const int32_t label = decide_row(s, at + __builtin_ctz(close), list);
            labels = choose(close & -close, splat_int(label), labels);
        }
        relabel(d, s, at, lanes, labels);
    }
}

// Handles one node. Returns the centres that its children must consider, or none.
INLINE shortlist visit(int64_t d, descent *s, int32_t index, shortlist list) {
    const fk_node *node = s->tree->nodes + index;
    int32_t *owners = s->search->owners;
    const int32_t earlier = owners[index];
    list = filter_centers(d, s, node, list);
    owners[index] = list.count == 1 ? label_at(s, d, list.first) : -1;
    if (list.count == 1) {
        const int64_t end = owners[index] == earlier ? 0 : node->first + node->count;
        for (int64_t at = node->first; at < end; at += LANES)
            relabel(d, s, at, first_lanes(end - at), splat_int(owners[index]));
    } else if (!node->children) {
        search_leaf(d, s, node, list);
    } else {
        if (earlier >= 0) // the children were not visited while one centre owned them
            owners[node->children] = owners[node->children + 1] = earlier;
        return list;
    }
    return (shortlist){0, 0};
}

static void descend(descent *s, int32_t index, shortlist list) {
    list = BY_SHORT_WIDTH(s->matrix->d, visit, s, index, list);
    for (int32_t child = 0; list.count && child < 2; child++)
        descend(s, s->tree->nodes[index].children + child, list);
}

static void search_tree(const fk_matrix *matrix, const fk_frame *frame, const fk_tree *tree,
                        fk_box_search *search, void *stack) {
    const int64_t d = matrix->d;
    assert(d <= FK_BOX_COLUMNS && tree->node_count > 0);
    descent s = {matrix, tree, search, stack, fk_stack_entries(search->k), sqrtf(frame->floor),
                 {0},    -1};
    for (int32_t label = 0; label < search->k; label++) {
        for (int64_t column = 0; column < d; column++) {
            const double gap = search->centers[label * d + column] - frame->origin.doubles[column];
            *stacked(&s, column, label) = (float)(gap * frame->scale);
        }
        memcpy(stacked(&s, d, label), &label, sizeof label);
    }
    search->moved = 0;
    descend(&s, 0, (shortlist){0, search->k});
}
