// k-d trees of rows, and one step's search of them.
#pragma once

#include "kernels/rows/types.h"

#define FK_BOX_COLUMNS 4 // the widest rows that go into trees

typedef struct {
    float low[FK_BOX_COLUMNS], high[FK_BOX_COLUMNS];
    int32_t first, count;
    int32_t children; // the index of the first of two, or 0 in a leaf
} fk_node;

// A run of rows, sorted in space.
typedef struct {
    fk_span span;
    float *columns; // d of them in the frame, then each row's position in the span as an int32
    int64_t stride;
    fk_node *nodes;
    int32_t node_count, node_capacity;
    int32_t leaf_rows; // larger nodes are split
} fk_tree;

// One step on one tree. `sorted_labels` and each node's owner last between steps, and start at -1.
typedef struct {
    const double *centers;
    int64_t k;
    int32_t *sorted_labels, *owners;
    int64_t moved;
    int32_t *moved_position, *moved_to;
    int64_t searched, filtered; // rows in leaves that no one centre owns, and their pairs
} fk_box_search;

// Room for the shrinking lists of candidates on the way down a tree.
static inline int64_t fk_stack_entries(int64_t k) { return 16 * fk_round_up(k, FK_PAD) + 528; }
