// The parts of the default start, which docs/default-start.md explains.
//
// They read only exact labels and float64 distances, or a draft, and add in a fixed order. So a
// seed gives the same centres whatever the threads, memory, instruction set or input type. The
// `quality` and `everyday` benchmarks judge every constant.
#pragma once

#include <string.h>

#include "engine/engine.h"

#define FK_LEAST_GAIN 5e-4 // of the inertia, for which another pass of moves is worth its time

// A draft of the rows, how it maps to them, and room for its clusters.
typedef struct {
    fk_draft rows;
    double *origin, scale, weight_scale;
    double squares; // the draft's inertia around its origin
    float *centers;
    double *masses;
} fk_drafting;

typedef struct {
    fk_rows *rows;
    int64_t n, d;
    fk_team *team;
    uint64_t *random;
    const fk_drafting *draft; // or NULL
} fk_starter;

static inline fk_starter fk_starter_on(fk_rows *rows, fk_team *team, uint64_t *random) {
    return (fk_starter){rows, rows->source.matrix.n, rows->source.matrix.d, team, random, NULL};
}

static inline bool fk_is_drafted(const fk_starter *s, int64_t k) {
    return s->draft && fk_prefers_draft(s->rows, k);
}

static inline void fk_copy(double *to, const double *from, int64_t count) {
    memcpy(to, from, (size_t)count * sizeof(double));
}

static inline void fk_take_row(const fk_rows *rows, int64_t row, double *to) {
    fk_cpu()->read_rows(&rows->source.matrix, (fk_span){NULL, row, 1}, to);
}

static inline double fk_weight_of(const fk_rows *rows, int64_t row) {
    return rows->weights ? rows->weights[row] : 1;
}

// ---- choose.c ----

// The places of the `count` highest values, in falling order; of equals, the first.
void fk_highest(const double *values, int64_t n, int64_t count, int64_t *places);
// Places drawn in proportion to their costs, at even steps.
void fk_draw_costly(const double *costs, int64_t n, int64_t count, uint64_t *random,
                    int64_t *places);
// Deals `count` of n rows, evenly spread, into batches whose rows ascend. Batch b begins at
// fk_batch_start(count, batches, b). `order` has room for a number for each batch.
void fk_deal(int64_t n, int64_t count, int64_t batches, uint64_t *random, int64_t *order,
             int64_t *dealt);

static inline int64_t fk_batch_start(int64_t count, int64_t batches, int64_t batch) {
    return batch * (count / batches) + fk_min(batch, count % batches);
}

static inline fk_span fk_batch_of(fk_span span, int64_t batches, int64_t batch) {
    return fk_subspan(span, fk_batch_start(span.count, batches, batch),
                      span.count / batches + (batch < span.count % batches));
}

// ---- draft.c ----

// Gives the starter a draft, if that suits k centres and float32 can hold the rows.
fk_status fk_make_draft(fk_starter *s, int64_t k, fk_arena *owner);
// Whether clusters of this inertia stand well above the draft's rounding.
bool fk_draft_shows(const fk_drafting *draft, double inertia);
// As fk_take_batches, fk_settle and fk_bisect.
void fk_draft_batches(const fk_drafting *draft, fk_span span, int64_t batches, double prior,
                      const fk_partition *partition);
fk_status fk_draft_hartigan(const fk_starter *s, const fk_partition *partition, double tolerance,
                            double *inertia);
fk_status fk_draft_bisect(const fk_starter *s, const fk_splits *splits);

// ---- settle.c ----

// One pass of mini-batches over `count` rows, which it lists with their labels.
fk_status fk_shake(const fk_starter *s, double *centers, int64_t k, int64_t count, double memory,
                   double noise, int64_t *dealt, int32_t *labels);
// A step of fk_batcher_step for each batch. One batch without a prior is a rough Lloyd step.
fk_status fk_take_batches(const fk_starter *s, fk_span span, int64_t batches, double prior,
                          const fk_partition *partition);
// As fk_hartigan. `inertia` may be NULL.
fk_status fk_settle(const fk_starter *s, const fk_partition *partition, double tolerance,
                    double *inertia);

// ---- swap.c ----

// Some rows' clusters, and what each move on them is worth.
typedef struct {
    fk_splits splits;
    double *centers; // with the next two, the arrays that `splits` reads
    int64_t *indices;
    int32_t *labels;
    double *costs;      // each row's part of the inertia
    double *losses;     // each centre's, by merging; infinite for one of a mutual pair
    double *merges;     // the finite ones, in rising order
    int64_t neighbours; // their number
    double inertia;
    double median_gain; // what splitting mere noise earns, where most clusters are whole
    double noise;       // the inertia over all the gains: about the directions that it fills
} fk_survey;

fk_survey fk_allocate_survey(fk_arena *arena, const fk_starter *s, int64_t most_centers);
// Fills in the rest, from the first k centres and `count` indices and labels.
fk_status fk_take_survey(const fk_starter *s, fk_survey *found, int64_t k, int64_t count);
// Splits or merges up to k centres, and adds every further one that pays for a merge.
fk_status fk_swap(const fk_starter *s, const fk_survey *found, int64_t k, double *centers);
// Rounds of mini-batches and swaps, each on `hand` rows for each centre, from `have` centres to k.
fk_status fk_reshape(const fk_starter *s, double *centers, int64_t have, int64_t k, int64_t hand,
                     fk_survey *found);

// ---- breath.c ----

// Whether a typical cluster is near enough to the next, given what a split typically gains.
bool fk_clusters_touch(const fk_survey *found, double gain);
// Adds centres, lets them settle and merges as many away, keeping what lowers the inertia. `best`
// ends as the survey of the centres.
fk_status fk_take_breaths(const fk_starter *s, double *centers, int64_t k, int64_t breaths,
                          fk_survey *best);
// The weighted means of about `count` cells, as many in each of the surveyed clusters. A cell's own
// scatter is the same in any cluster, so what the cells gain, the rows gain too.
fk_status fk_make_cells(const fk_starter *s, const fk_survey *found, int64_t count, fk_arena *owner,
                        fk_matrix *means, double **weights);
