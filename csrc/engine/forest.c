// The Lloyd step for rows of up to four columns: a k-d tree for each stretch of rows.
//
// Separate trees are built and searched in parallel, and keep each one's scattered reads in cache.
#include <stdatomic.h>
#include <string.h>

#include "engine.h"

#define TREE_ROWS_MIN 4096
#define TREE_ROWS_MAX 65536
#define NODES_PER_LEAF 8 // room for twice the nodes of a tree with half-full leaves
#define MOVE_BATCH 256

// With the smallest leaves, so that one answer holds for every k.
int64_t fk_forest_bytes(const fk_matrix *matrix) {
    const int64_t nodes = NODES_PER_LEAF * matrix->n / fk_leaf_rows(0, 1);
    return matrix->n * (4 * matrix->d + 12) + nodes * (int64_t)(sizeof(fk_node) + 4);
}

typedef struct {
    fk_rows *rows;
    fk_scratch scratch;
} planting;

static void plant_tree(void *context, int64_t tree, int thread) {
    const planting *job = context;
    const fk_source *source = &job->rows->source;
    fk_cpu()->build_tree(&source->matrix, source->frame, job->rows->trees + tree,
                         fk_scratch_of(job->scratch, thread));
}

static fk_status plant_forest(fk_rows *rows, int64_t k, fk_team *team) {
    const fk_matrix *matrix = &rows->source.matrix;
    const int64_t wanted = fk_round_up(fk_divide_up(matrix->n, TREE_ROWS_MAX), 2 * team->threads);
    const int64_t count = fk_clamp(matrix->n / TREE_ROWS_MIN, 1, wanted);
    const int64_t size = fk_divide_up(matrix->n, count),
                  stride = fk_round_up(size, FK_PAD) + FK_PAD;
    const int64_t leaf_rows = fk_leaf_rows(size, k);
    const int64_t capacity = 1 + NODES_PER_LEAF * size / leaf_rows,
                  floats = stride * (matrix->d + 1);
    fk_tree *trees = fk_allocate(&rows->arena, count, sizeof *trees);
    fk_node *nodes = fk_allocate(&rows->arena, count * capacity, sizeof *nodes);
    float *columns = fk_allocate(&rows->arena, count * floats, sizeof *columns);
    fk_arena arena = {0};
    const int threads = (int)fk_min(team->threads, count);
    planting job = {rows, fk_allocate_scratch(&arena, threads,
                                              fk_max(4 * stride, 8 * matrix->d * FK_CHUNK_ROWS))};
    fk_status status = arena.failed || rows->arena.failed ? FK_NO_MEMORY : FK_OK;
    for (int64_t i = 0; status == FK_OK && i < count; i++) {
        const int64_t first = matrix->n / count * i + fk_min(i, matrix->n % count);
        const fk_span span = {NULL, first, matrix->n / count + (i < matrix->n % count)};
        trees[i] = (fk_tree){span,
                             columns + i * floats,
                             stride,
                             nodes + i * capacity,
                             0,
                             (int32_t)capacity,
                             (int32_t)leaf_rows};
    }
    rows->trees = trees;
    if (status == FK_OK)
        status = fk_parallel(team, threads, count, plant_tree, &job);
    rows->tree_count = status == FK_OK ? count : 0;
    fk_release(&arena);
    return status;
}

fk_status fk_init_forest_run(fk_forest_run *run, fk_arena *arena, fk_rows *rows,
                             const fk_accumulator *sums, int32_t *labels, fk_team *team) {
    const fk_status status = rows->tree_count ? FK_OK : plant_forest(rows, sums->k, team);
    if (status != FK_OK)
        return status;
    const fk_tree *tree = rows->trees;
    const int64_t stack = fk_stack_entries(sums->k) * (rows->source.matrix.d + 1);
    *run = (fk_forest_run){.rows = rows, .sums = sums, .labels = labels};
    run->threads = (int)fk_min(sums->threads, rows->tree_count);
    run->memories =
        fk_allocate_scratch(arena, rows->tree_count, 4 * (tree->stride + tree->node_capacity));
    run->scratch = fk_allocate_scratch(arena, run->threads, 4 * (2 * tree->stride + stack));
    return arena->failed ? FK_NO_MEMORY : FK_OK;
}

// Writes the new labels in the rows' own order, and moves their sums.
static void apply_moves(fk_forest_run *run, const fk_tree *tree, const fk_box_search *search,
                        int thread) {
    const fk_matrix *matrix = &run->rows->source.matrix;
    const double *weights = run->rows->weights;
    double buffer[2 * FK_PAD];
    int64_t rows[MOVE_BATCH], changed = 0;
    int32_t from[MOVE_BATCH];
    for (int64_t first = 0; first < search->moved; first += MOVE_BATCH) {
        const int64_t count = fk_min(MOVE_BATCH, search->moved - first);
        const int32_t *to = search->moved_to + first;
        for (int64_t i = 0; i < count; i++) {
            const int64_t row = rows[i] = tree->span.first + search->moved_position[first + i];
            from[i] = run->labels[row];
            run->labels[row] = to[i];
            changed += from[i] != to[i] && (!weights || weights[row] > 0);
            if (!run->first_step)
                __builtin_prefetch(fk_row_address(matrix, row));
        }
        if (!run->first_step)
            fk_accumulate(run->sums, matrix, (fk_moves){{rows, 0, count}, weights, from, to},
                          thread, buffer);
    }
    if (run->first_step)
        fk_accumulate(run->sums, matrix,
                      (fk_moves){tree->span, weights, NULL, run->labels + tree->span.first}, thread,
                      buffer);
    atomic_fetch_add(&run->changed, changed);
}

static void step_tree(void *context, int64_t index, int thread) {
    fk_forest_run *run = context;
    const fk_source *source = &run->rows->source;
    const fk_tree *tree = run->rows->trees + index;
    int32_t *memory = fk_scratch_of(run->memories, index),
            *scratch = fk_scratch_of(run->scratch, thread);
    if (run->first_step)
        memset(memory, -1, (size_t)(4 * (tree->stride + tree->node_count)));
    fk_box_search search = {.centers = run->centers,
                            .k = run->sums->k,
                            .sorted_labels = memory,
                            .owners = memory + tree->stride,
                            .moved_position = scratch,
                            .moved_to = scratch + tree->stride};
    fk_cpu()->search_tree(&source->matrix, source->frame, tree, &search,
                          scratch + 2 * tree->stride);
    fk_count(FK_COUNT_searched_rows, search.searched);
    fk_count(FK_COUNT_box_pairs, search.filtered);
    fk_count(FK_COUNT_summed_rows, run->first_step ? tree->span.count : search.moved);
    apply_moves(run, tree, &search, thread);
}

fk_status fk_step_forest(fk_forest_run *run, const double *centers, bool first_step, fk_team *team,
                         int64_t *changed) {
    run->centers = centers;
    run->first_step = first_step;
    run->changed = 0;
    fk_count(FK_COUNT_searched_trees, run->rows->tree_count);
    const fk_status status = fk_parallel(team, run->threads, run->rows->tree_count, step_tree, run);
    *changed = run->changed;
    return status;
}
