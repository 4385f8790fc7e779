// Each sparse row's m nearest points, in order, by the margins of search.h.
#pragma once

#include "kernels/search/heaps.h"
#include "search.h"

static bool is_lower(const void *row, int32_t label, double distance, int32_t rival,
                     double rival_distance) {
    (void)row;
    return distance < rival_distance || (distance == rival_distance && label < rival);
}

static int64_t sparse_top(const fk_matrix *matrix, fk_span span, const fk_index *index,
                          fk_sparse_row *x, const fk_top *top) {
    int64_t refined = 0;
    for (int64_t i = 0; i < span.count; i++) {
        const leaders list = leaders_at(top, i);
        load_stored(matrix, fk_row_at(span, i), x);
        const bool meets = score_quickly(index, x);
        const double margin = MARGIN * (double)(x->count + 4), *squares = index->squares;
        clear_leaders(list); // its distances first serve as the heap of bounds
        for (int64_t j = 0; j < index->k; j++)
            offer_bound(list.distances, list.size, (1 + margin) * squares[j] - 2 * x->scores[j]);
        const double bar = list.distances[0] + (2 * margin * x->squares + LEAST_MARGIN);
        clear_leaders(list);
        for (int32_t j = 0; j < index->k; j++) {
            if ((1 - margin) * squares[j] - 2 * x->scores[j] > bar)
                continue;
            offer_center(is_lower, NULL, list, j, deciding_sparse_distance(index, x, meets, j));
            refined++;
        }
        sort_leaders(is_lower, NULL, list);
    }
    return refined;
}
