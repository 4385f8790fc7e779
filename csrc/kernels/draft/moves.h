// A draft's rows against all its centres, one row to a lane. Each lane adds in column order without
// FMA, and a block has the same rows at any vector width, so every instruction set gives the same
// bits. Distances are halved, as (|x|^2 + |c|^2) / 2 - x.c, and each carries its label in its last
// bits, so that a minimum finds both.
#pragma once

#include "sums.h"

#define BLOCK_ROWS 16
#define BLOCK_VECTORS (BLOCK_ROWS / LANES)
#define LABEL_BITS (FK_DRAFT_CENTERS - 1)
#define NEAR_COST 1.25f // times that of staying; a row with no such rival rests between full passes
#define LEAST_SHARE_GAINED 1e-4f // of the cost of staying; less may be rounding
#define LEAST_DRAFT_REST 1e-3    // of a cluster's mass, or its centre would lose too many digits

typedef struct {
    vfloat columns[FK_DRAFT_COLUMNS][BLOCK_VECTORS];
    vfloat norms[BLOCK_VECTORS], weights[BLOCK_VECTORS], first[BLOCK_VECTORS],
        second[BLOCK_VECTORS];
    int64_t indices[BLOCK_ROWS];
} draft_block;

INLINE void transpose_columns(int kept, const float *const rows[LANES], int64_t column, int vector,
                              draft_block *block, vfloat squares[2]) {
    vint words[LANES];
    UNROLL for (int lane = 0; lane < LANES; lane++) {
        words[lane] = load_bytes(rows[lane] + column, 4 * kept);
    }
    transpose(words);
    UNROLL for (int i = 0; i < kept; i++) {
        block->columns[column + i][vector] = (vfloat)words[i];
        squares[i % 2] += (vfloat)words[i] * (vfloat)words[i];
    }
}

// A short block repeats its last row, without weight.
INLINE void load_block(int64_t quads, const fk_draft *draft, fk_span span, draft_block *block) {
    const int64_t width = quads * FK_DRAFT_PAD;
    if (span.count < BLOCK_ROWS) {
        for (int i = 0; i < BLOCK_ROWS; i++)
            block->indices[i] = fk_row_at(span, fk_min(i, span.count - 1));
    } else {
        UNROLL for (int i = 0; i < BLOCK_ROWS; i += DOUBLE_LANES) {
            static const int64_t steps[] = {0, 1, 2, 3, 4, 5, 6, 7};
            store_vector(block->indices + i,
                         span.list ? load_vector(span.list + i)
                                   : (vint)((vlong)load_vector(steps) + span.first + i));
        }
    }
    UNROLL for (int v = 0; v < BLOCK_VECTORS; v++) {
        const float *rows[LANES];
        vfloat weights = splat(1);
        UNROLL for (int lane = 0; lane < LANES; lane++) {
            rows[lane] = draft->rows + block->indices[v * LANES + lane] * width;
        }
        if (draft->weights) {
            UNROLL for (int lane = 0; lane < LANES; lane++) {
                weights[lane] = draft->weights[block->indices[v * LANES + lane]];
            }
        }
        block->weights[v] =
            (vfloat)((vint)weights & (lane_numbers() + v * LANES < (int32_t)span.count));
        vfloat squares[2] = {{0}, {0}};
        int64_t column = 0;
        for (; column + LANES <= width; column += LANES)
            transpose_columns(LANES, rows, column, v, block, squares);
        for (; column < width; column += FK_DRAFT_PAD)
            transpose_columns(FK_DRAFT_PAD, rows, column, v, block, squares);
        block->norms[v] = (squares[0] + squares[1]) / 2;
    }
}

typedef enum { DISTANCES, EVEN_COSTS, WEIGHTED_COSTS } ranking;

// The last two rank by the cost of joining, which transfer.h derives.
typedef struct {
    float norms[FK_DRAFT_CENTERS];    // squared, and halved
    float inverses[FK_DRAFT_CENTERS]; // of the masses
    float factors[FK_DRAFT_CENTERS];  // for a row of weight 1
} center_facts;

INLINE void rank_draft_tile(ranking by, int count, int64_t d, int64_t width, const float *centers,
                            int32_t first, const center_facts *t, const draft_block *block,
                            vfloat best[2][BLOCK_VECTORS]) {
    vfloat sums[4][BLOCK_VECTORS];
    UNROLL for (int c = 0; c < count; c++) {
        UNROLL for (int v = 0; v < BLOCK_VECTORS; v++) {
            sums[c][v] = block->norms[v] + t->norms[first + c];
        }
    }
    int64_t column = 0;
    do {
        UNROLL for (int c = 0; c < count; c++) {
            const vfloat center = splat(centers[(first + c) * width + column]);
            UNROLL for (int v = 0; v < BLOCK_VECTORS; v++) {
                sums[c][v] -= center * block->columns[column][v];
            }
        }
    } while (++column < d);
    UNROLL for (int c = 0; c < count; c++) {
        UNROLL for (int v = 0; v < BLOCK_VECTORS; v++) {
            sums[c][v] = vmax(sums[c][v], splat(0x1p-70f));
            const vfloat cost = by == DISTANCES ? sums[c][v]
                                : by == EVEN_COSTS
                                    ? sums[c][v] * t->factors[first + c]
                                    : sums[c][v] / (1 + block->weights[v] * t->inverses[first + c]);
            const vfloat key = (vfloat)(((vint)cost & ~LABEL_BITS) | (first + c));
            if (by != DISTANCES)
                best[1][v] = vmin(vmax(key, best[0][v]), best[1][v]);
            best[0][v] = vmin(key, best[0][v]);
        }
    }
}

INLINE void rank_block_by(ranking by, const fk_draft *draft, const fk_draft_clusters *clusters,
                          const center_facts *t, draft_block *block) {
    vfloat best[2][BLOCK_VECTORS];
    UNROLL for (int v = 0; v < BLOCK_VECTORS; v++) best[0][v] = best[1][v] = splat(INFINITY);
    const int64_t d = draft->d, width = draft->width, k = clusters->k;
    const float *centers = clusters->centers;
    int32_t j = 0;
    for (; j + 4 <= k; j += 4)
        rank_draft_tile(by, 4, d, width, centers, j, t, block, best);
    for (; j + 2 <= k; j += 2)
        rank_draft_tile(by, 2, d, width, centers, j, t, block, best);
    if (j < k)
        rank_draft_tile(by, 1, d, width, centers, j, t, block, best);
    UNROLL for (int v = 0; v < BLOCK_VECTORS; v++) {
        block->first[v] = best[0][v], block->second[v] = best[1][v];
    }
}

static void rank_block(bool by_cost, const fk_draft *draft, const fk_draft_clusters *clusters,
                       const center_facts *t, draft_block *block) {
    if (!by_cost)
        rank_block_by(DISTANCES, draft, clusters, t, block);
    else if (draft->weights)
        rank_block_by(WEIGHTED_COSTS, draft, clusters, t, block);
    else
        rank_block_by(EVEN_COSTS, draft, clusters, t, block);
}

INLINE void prefetch_block(int64_t quads, const fk_draft *draft, fk_span span, int64_t first) {
    for (int64_t i = first; span.list && quads > 3 && i < fk_min(first + BLOCK_ROWS, span.count);
         i++) {
        for (int64_t q = 0; q < quads; q += 4)
            __builtin_prefetch(quads_at(quads, draft->rows, span.list[i]) + q);
    }
}

INLINE void set_norm(int64_t quads, const fk_draft_clusters *clusters, center_facts *t,
                     int32_t label) {
    t->norms[label] = gap_along(quads, quads_at(quads, clusters->centers, label), NULL, NULL) / 2;
}

INLINE double step_quads(int64_t quads, const fk_draft *draft, fk_span span, double prior,
                         const fk_draft_clusters *clusters, float *sums) {
    draft_block block;
    center_facts t;
    for (int32_t j = 0; j < clusters->k; j++)
        set_norm(quads, clusters, &t, j);
    vfloat costs[BLOCK_VECTORS] = {0};
    for (int64_t first = 0; first < span.count; first += BLOCK_ROWS) {
        const fk_span some = fk_subspan(span, first, BLOCK_ROWS);
        prefetch_block(quads, draft, span, first + BLOCK_ROWS);
        load_block(quads, draft, some, &block);
        rank_block(false, draft, clusters, &t, &block);
        UNROLL for (int v = 0; v < BLOCK_VECTORS; v++) {
            const vint labels = (vint)block.first[v] & LABEL_BITS;
            int32_t *to = clusters->labels + first + v * LANES;
            costs[v] += block.first[v] * block.weights[v];
            if (some.count >= (v + 1) * LANES)
                store_vector(to, labels);
            else if (some.count > v * LANES)
                store_bytes(to, labels, 4 * (some.count - v * LANES));
        }
    }
    pull_quads(quads, draft, span, prior, clusters, (quad *)sums);
    const quad *parts = (const quad *)costs;
    return 2 * sum_quad((parts[0] + parts[1]) + (parts[2] + parts[3]));
}

static double step_draft(const fk_draft *draft, fk_span span, double prior,
                         const fk_draft_clusters *clusters, float *sums) {
    assert(clusters->k <= FK_DRAFT_CENTERS && draft->d <= FK_DRAFT_COLUMNS);
    return BY_QUADS(draft, step_quads, draft, span, prior, clusters, sums);
}

INLINE void set_cluster(int64_t quads, const fk_draft_clusters *clusters, center_facts *t,
                        int32_t label, double mass) {
    set_norm(quads, clusters, t, label);
    clusters->masses[label] = mass;
    const float kept = (float)mass + 0x1p-50f; // an empty cluster costs nothing to join
    t->inverses[label] = 1 / kept, t->factors[label] = kept / (kept + 1);
}

// Makes a move if it still pays, now that the block's earlier ones are made. Returns the gain.
INLINE float move_draft_row(int64_t quads, const fk_draft *draft, const fk_draft_clusters *c,
                            center_facts *t, int64_t index, float w, int32_t to) {
    const int32_t from = c->labels[index];
    const double rest = c->masses[from] - w;
    const quad *row = quads_at(quads, draft->rows, index);
    quad *left = (quad *)c->centers + from * quads, *joined = (quad *)c->centers + to * quads;
    const float leaving = w / (float)rest, joining = w / ((float)c->masses[to] + w);
    const float staying = quads_apart(quads, row, left) * (1 + leaving);
    const float gain = staying - quads_apart(quads, row, joined) * (1 - joining);
    if (!(rest > LEAST_DRAFT_REST * w && gain > LEAST_SHARE_GAINED * staying))
        return 0;
    add_gap(quads, left, -leaving, row, left);
    add_gap(quads, joined, joining, row, joined);
    set_cluster(quads, c, t, from, rest);
    set_cluster(quads, c, t, to, c->masses[to] + w);
    c->labels[index] = to;
    return w * gain;
}

INLINE double transfer_quads(int64_t quads, const fk_draft *shared, fk_span span,
                             const fk_draft_clusters *clusters, int64_t *near,
                             int64_t *near_count) {
    const fk_draft draft = *shared;
    const fk_draft_clusters c = *clusters;
    draft_block block;
    center_facts t;
    for (int32_t j = 0; j < c.k; j++)
        set_cluster(quads, &c, &t, j, c.masses[j]);
    double gain = 0;
    int64_t listed = 0;
    for (int64_t first = 0; first < span.count; first += BLOCK_ROWS) {
        load_block(quads, &draft, fk_subspan(span, first, BLOCK_ROWS), &block);
        rank_block(true, shared, clusters, &t, &block);
        uint32_t moving = 0, close = 0;
        vint targets[BLOCK_VECTORS];
        UNROLL for (int v = 0; v < BLOCK_VECTORS; v++) {
            vint own = {0};
            vfloat share = {0};
            UNROLL for (int lane = 0; lane < LANES; lane++) {
                own[lane] = c.labels[block.indices[v * LANES + lane]];
                share[lane] = t.inverses[own[lane]];
            }
            // Where a row's own cluster is the cheapest to join, staying costs this much more.
            share *= block.weights[v];
            const vfloat staying = block.first[v] * (1 + share);
            const vfloat rival = block.second[v] * (1 - share);
            const vint is_own = ((vint)block.first[v] & LABEL_BITS) == own;
            const vint counts = block.weights[v] > 0;
            targets[v] =
                (((vint)block.second[v] & is_own) | ((vint)block.first[v] & ~is_own)) & LABEL_BITS;
            const vint may_leave = counts & (share < 1 - (float)LEAST_DRAFT_REST);
            moving |= mask_equal(may_leave & (~is_own | (rival < staying)), splat_int(-1))
                      << v * LANES;
            close |=
                mask_equal(may_leave & (~is_own | (rival < NEAR_COST * staying)), splat_int(-1))
                << v * LANES;
        }
        UNROLL for (int i = 0; i < BLOCK_ROWS; i++) {
            near[listed] = block.indices[i];
            listed += close >> i & 1;
        }
        for (; moving; moving &= moving - 1) {
            const int at = __builtin_ctz(moving);
            gain += move_draft_row(quads, &draft, &c, &t, block.indices[at],
                                   ((float *)block.weights)[at], ((int32_t *)targets)[at]);
        }
    }
    *near_count = listed;
    return gain;
}

static double transfer_draft(const fk_draft *draft, fk_span span, const fk_draft_clusters *clusters,
                             int64_t *near, int64_t *near_count) {
    assert(clusters->k <= FK_DRAFT_CENTERS && draft->d <= FK_DRAFT_COLUMNS);
    return BY_QUADS(draft, transfer_quads, draft, span, clusters, near, near_count);
}
