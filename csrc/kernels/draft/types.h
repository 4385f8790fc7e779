// A *draft* is a float32 copy of narrow rows, on which a start tries its moves among a few centres.
// No filter repays its set-up there, and a start needs no exact labels: Lloyd gives those.
#pragma once

#include "kernels/rows/types.h"

#define FK_DRAFT_CENTERS 128 // a label takes the last bits of a distance
#define FK_DRAFT_COLUMNS 128
#define FK_DRAFT_PAD 4 // rows and centres are filled with zeros to a multiple of this

typedef struct {
    int64_t d, width;
    float *rows;          // a vector may be loaded from any place in them
    const float *weights; // or NULL
} fk_draft;

// Some rows' labels, by position, and their clusters.
typedef struct {
    int64_t k;
    int32_t *labels;
    float *centers;
    double *masses;
} fk_draft_clusters;

typedef struct {
    // Rounds (row - origin) * scale. Returns the weighted sum of squares.
    double (*fill)(const fk_matrix *, fk_span, const double *origin, double scale,
                   const fk_draft *);
    // A mini-batch step, as fk_batcher_step takes it. Returns the inertia before it. `sums` has
    // room for the centres.
    double (*step)(const fk_draft *, fk_span, double prior, const fk_draft_clusters *, float *sums);
    // Hartigan's moves for some rows, of all that have labels. Returns the gain, and lists the rows
    // that came near to moving, if need be over the span's own list. That has room for one more.
    double (*transfer)(const fk_draft *, fk_span, const fk_draft_clusters *, int64_t *near,
                       int64_t *near_count);
    // The inertia and, unless NULL, each row's squared distance.
    double (*measure)(const fk_draft *, fk_span, const fk_draft_clusters *, double *distances);
    // One step of two-means within each cluster. `halves` has two centres for each, less its own,
    // and then room for as many more. With a `turn`, which is odd, sides are drawn at random.
    void (*halve)(const fk_draft *, fk_span, uint64_t turn, const fk_draft_clusters *,
                  float *halves, double *masses);
} fk_draft_kernels;
