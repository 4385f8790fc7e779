// Every distance between some rows and some points.
#pragma once

#include "kernels/rows/frame.h"
#include "kernels/rows/types.h"

// Points laid out to be measured against every row.
typedef struct {
    const double *points;
    int64_t count, d;
    const fk_frame *frame;
    void *packed; // packed_bytes(count, d)
} fk_targets;

// All-pairs distances in one float type. Under `cosine` a distance is 1 - cosine.
typedef struct {
    int panel_points; // `pack` fills one panel of this many
    int64_t (*packed_bytes)(int64_t count, int64_t d);
    int64_t (*scratch_bytes)(int64_t d);
    // Returns the columns that it could skip.
    int64_t (*pack)(const fk_targets *, int64_t panel, void *scratch);
    // Writes span.count x targets.count distances. False if any is not finite.
    bool (*distances)(const fk_matrix *, fk_span, const fk_targets *, void *scratch, void *out);
    // Adds one row of distances to `columns`, and sums each run of it.
    void (*fold)(const void *distances, const int32_t *run_ends, int32_t runs, double *columns,
                 double *run_sums);
} fk_pair_kernels;
