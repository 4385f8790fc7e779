// Sorts rows of a few columns into a k-d tree of boxes, for boxes.h to search.
//
// Invariant: a node's rows are consecutive in every column, and its box holds them all.
#pragma once

#include "kernels/rows/measure.h"
#include "types.h"

#define MAX_DEPTH 48

INLINE float *column_of(const fk_tree *tree, int64_t column) {
    return tree->columns + column * tree->stride;
}

static void fit_box(const fk_tree *tree, int64_t d, fk_node *node) {
    for (int64_t column = 0; column < d; column++) {
        const float *values = column_of(tree, column) + node->first;
        vfloat low = splat(values[0]), high = low;
        for (int32_t i = 0; i < node->count; i += LANES) {
            const vfloat x =
                choose_float(first_lanes(node->count - i), (vfloat)load_vector(values + i), low);
            low = vmin(x, low);
            high = vmax(x, high);
        }
        node->low[column] = -max_lane(-low);
        node->high[column] = max_lane(high);
    }
}

INLINE float middle_of(float a, float b, float c) {
    const float low = a < b ? a : b, high = a < b ? b : a;
    return c < low ? low : c > high ? high : c;
}

// Near the median, and below the largest value so that neither side is empty.
static float choose_pivot(const float *values, int64_t count, float low, float high) {
    float middles[3];
    for (int64_t i = 0; i < 3; i++)
        middles[i] = middle_of(values[count * (3 * i + 1) / 10], values[count * (3 * i + 2) / 10],
                               values[count * (3 * i + 3) / 10]);
    const float pivot = middle_of(middles[0], middles[1], middles[2]);
    return pivot < high ? pivot : low / 2 + high / 2;
}

// Moves the values of rows above the pivot to the end, and counts the others.
static int32_t partition(float *values, const float *keys, int32_t count, float pivot,
                         float *spare) {
    int32_t below = 0, above = 0, i = 0;
    for (; i + LANES <= count; i += LANES) {
        const uint32_t mask = mask_greater((vfloat)load_vector(keys + i), splat(pivot));
        const vint x = load_vector(values + i);
        store_vector(values + below, compress(mask ^ ALL_LANES, x));
        store_vector(spare + above, compress(mask, x));
        above += __builtin_popcount(mask);
        below = i + LANES - above;
    }
    for (; i < count; i++) {
        const bool is_above = keys[i] > pivot;
        memcpy(spare + above, values + i, 4);
        memcpy(values + below, spare + above, 4);
        above += is_above;
        below += !is_above;
    }
    memcpy(values + below, spare, 4 * (size_t)above);
    return below;
}

static void split_node(fk_tree *tree, int64_t d, fk_node *node, int depth, float *spare) {
    fit_box(tree, d, node);
    int64_t axis = 0;
    for (int64_t column = 1; column < d; column++) {
        if (node->high[column] - node->low[column] > node->high[axis] - node->low[axis])
            axis = column;
    }
    if (node->count <= tree->leaf_rows || node->low[axis] == node->high[axis] ||
        depth == MAX_DEPTH || tree->node_count + 2 > tree->node_capacity)
        return;
    const float *keys = column_of(tree, axis) + node->first;
    const float pivot = choose_pivot(keys, node->count, node->low[axis], node->high[axis]);
    int32_t below = 0;
    for (int64_t i = 1; i <= d + 1; i++) // the keys themselves go last
        below = partition(column_of(tree, (axis + i) % (d + 1)) + node->first, keys, node->count,
                          pivot, spare);
    if (below == 0 || below == node->count)
        return;
    node->children = tree->node_count;
    tree->node_count += 2;
    fk_node *children = tree->nodes + node->children;
    children[0] = (fk_node){.first = node->first, .count = below};
    children[1] = (fk_node){.first = node->first + below, .count = node->count - below};
    split_node(tree, d, &children[0], depth + 1, spare);
    split_node(tree, d, &children[1], depth + 1, spare);
}

static void build_tree(const fk_matrix *matrix, const fk_frame *frame, fk_tree *tree,
                       void *scratch) {
    const int64_t d = matrix->d, count = tree->span.count;
    assert(d <= FK_BOX_COLUMNS && !tree->span.list && count > 0 && count + LANES <= tree->stride);
    for (int64_t i = 0; i < count; i += FK_CHUNK_ROWS) {
        const fk_span span = fk_subspan(tree->span, i, FK_CHUNK_ROWS);
        fk_matrix rows = fk_submatrix(matrix, span.first, span.count, 0, d);
        if (matrix->cosine) {
            read_rows(matrix, span, scratch);
            rows = fk_dense_matrix(scratch, span.count, d);
        }
        for (int64_t column = 0; column < d; column++)
            BY_ELEMENT(rows.type, load_column, &rows, column, frame, column_of(tree, column) + i);
    }
    for (int32_t i = 0; i < count; i += LANES)
        store_vector(column_of(tree, d) + i, lane_numbers() + i);
    tree->nodes[0] = (fk_node){.count = (int32_t)count};
    tree->node_count = 1;
    split_node(tree, d, tree->nodes, 0, scratch);
}
