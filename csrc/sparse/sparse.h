// The engine for sparse rows, which docs/sparse.md explains.
#pragma once

#include "engine/engine.h"

#define FK_SPARSE_TASK_ROWS 256

struct fk_sparse {
    fk_arena arena;
    fk_matrix matrix; // under `cosine`, it holds the directions
    bool cosine;
    fk_range range;
    int64_t longest_row;
    // Made when first needed. Task t has the columns from cuts[t] to cuts[t + 1].
    fk_transpose transpose;
    int64_t *cuts, tasks;
};

struct fk_points {
    fk_arena arena;
    fk_index index;
};

static inline int64_t fk_stored_count(const fk_matrix *matrix) {
    return fk_stored_start(matrix, matrix->n) - fk_stored_start(matrix, 0);
}

static inline int64_t fk_column_count(const fk_sparse *rows, int64_t column) {
    return rows->transpose.starts[column + 1] - rows->transpose.starts[column];
}

// Roughly the cycles to compare some of the rows with k points.
static inline double fk_sparse_cost(const fk_sparse *rows, int64_t count, int64_t k) {
    const double stored = (double)fk_stored_count(&rows->matrix) / (double)rows->matrix.n;
    return (double)count * (stored + 4) * (16 + (double)k / 4);
}

// ---- rows.c ----

fk_status fk_give_transpose(fk_sparse *rows, fk_team *team);
// A fk_sparse_row for each thread.
fk_scratch fk_allocate_rows(fk_arena *arena, const fk_sparse *rows, int64_t k, int threads);

// ---- points.c ----

// With room for the rows' columns, and for those of `carried` too unless it is NULL. Their counts
// are zero, and so are the squares.
fk_index fk_allocate_index(fk_arena *arena, const fk_sparse *rows, int64_t k,
                           const fk_index *carried);

// ---- screen.c ----

// Its `codes` are NULL where a pass of so many cycles would not repay them.
fk_status fk_make_screen(fk_arena *arena, const fk_index *index, double pass_cycles, fk_team *team,
                         fk_sparse_screen *screen);
