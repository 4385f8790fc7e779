// The two heaps that find a row's nearest few centres. The worst of each is at its root.
#pragma once

#include "kernels/rows/load.h"

// Keeps the lowest `size` bounds. It starts as infinities.
INLINE void offer_bound(double *heap, int64_t size, double bound) {
    if (!(bound < heap[0]))
        return;
    int64_t at = 0;
    for (int64_t child; (child = 2 * at + 1) < size; at = child) {
        child += child + 1 < size && heap[child + 1] > heap[child];
        if (!(heap[child] > bound))
            break;
        heap[at] = heap[child];
    }
    heap[at] = bound;
}

// The nearest centres so far. A place that is still free has the label -1, and is the worst.
typedef struct {
    int32_t *labels;
    double *distances;
    int64_t size;
} leaders;

// Whether the first centre comes before the second.
typedef bool precedes(const void *row, int32_t label, double distance, int32_t rival,
                      double rival_distance);

INLINE leaders leaders_at(const fk_top *top, int64_t position) {
    return (leaders){top->labels + position * top->count, top->distances + position * top->count,
                     top->count};
}

INLINE void clear_leaders(leaders list) {
    for (int64_t i = 0; i < list.size; i++)
        list.labels[i] = -1, list.distances[i] = INFINITY;
}

INLINE bool is_before(precedes *order, const void *row, int32_t label, double distance,
                      int32_t rival, double rival_distance) {
    return label >= 0 && (rival < 0 || order(row, label, distance, rival, rival_distance));
}

INLINE void replace_worst(precedes *order, const void *row, leaders list, int32_t label,
                          double distance) {
    int32_t *labels = list.labels;
    double *distances = list.distances;
    int64_t at = 0;
    for (int64_t child; (child = 2 * at + 1) < list.size; at = child) {
        child += child + 1 < list.size && is_before(order, row, labels[child], distances[child],
                                                    labels[child + 1], distances[child + 1]);
        if (!is_before(order, row, label, distance, labels[child], distances[child]))
            break;
        labels[at] = labels[child], distances[at] = distances[child];
    }
    labels[at] = label, distances[at] = distance;
}

INLINE void offer_center(precedes *order, const void *row, leaders list, int32_t label,
                         double distance) {
    if (is_before(order, row, label, distance, list.labels[0], list.distances[0]))
        replace_worst(order, row, list, label, distance);
}

// Nearest first. The order may part two distances by more digits than they show, so they are made
// to rise with it.
INLINE void sort_leaders(precedes *order, const void *row, leaders list) {
    for (leaders rest = list; --rest.size > 0;) {
        const int32_t label = list.labels[rest.size];
        const double distance = list.distances[rest.size];
        list.labels[rest.size] = list.labels[0], list.distances[rest.size] = list.distances[0];
        replace_worst(order, row, rest, label, distance);
    }
    for (int64_t i = 1; i < list.size; i++) {
        if (list.distances[i] < list.distances[i - 1])
            list.distances[i] = list.distances[i - 1];
    }
}
