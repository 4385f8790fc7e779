// The engine's parts, as they see each other. Nothing here knows an instruction set.
#pragma once

#include "runtime/runtime.h"

// Sums over rows are added in blocks of this many, then in block order, whatever the threads.
#define FK_BLOCK_ROWS 512

static inline fk_span fk_all_rows(const fk_matrix *matrix) { return (fk_span){NULL, 0, matrix->n}; }

static inline fk_span fk_block(const fk_matrix *matrix, int64_t block) {
    return fk_subspan(fk_all_rows(matrix), block * FK_BLOCK_ROWS, FK_BLOCK_ROWS);
}

// The rows in a task whose result does not depend on the blocks. Threads can share a few wide ones.
static inline int64_t fk_task_rows(int64_t d) { return fk_clamp((1 << 19) / d, 1, FK_BLOCK_ROWS); }

// Uneven offsets keep a sample out of step with periodic data.
static inline int64_t fk_sampled_row(int64_t n, int64_t count, int64_t index) {
    return index * (n / count) + index * index * 7919 % (n / count);
}

// Roughly the cycles to read some rows once.
static inline double fk_read_cost(int64_t rows, int64_t d) {
    return (double)rows * (8 + (double)d / 2);
}

// |a - b|^2 for two float64 points.
static inline double fk_squared_gap(const double *a, const double *b, int64_t d) {
    const fk_matrix one = fk_dense_matrix(a, 1, d);
    double squared;
    fk_cpu()->distances(&one, fk_all_rows(&one), b, NULL, NULL, &squared);
    return squared;
}

// SplitMix64 (Steele, Lea and Flood), as a number in [0, 1).
static inline double fk_uniform(uint64_t *state) {
    uint64_t z = *state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return (double)(int64_t)((z ^ z >> 31) >> 11) * 0x1p-53;
}

static inline int64_t fk_random_below(uint64_t *state, int64_t end) {
    return (int64_t)(fk_uniform(state) * (double)end);
}

// ---- windows.c ----

// A matrix that lies by columns is read through a window: a row-major copy of a run of its rows,
// which stays in cache. Others need none, and their windows show all of them.
typedef struct {
    const fk_matrix *matrix;
    int64_t rows; // the most in one
    fk_scratch buffers;
} fk_windows;

fk_windows fk_allocate_windows(fk_arena *arena, const fk_matrix *matrix, int64_t most_rows,
                               int threads);
// The matrix, in which only these rows may be read.
fk_matrix fk_look(const fk_windows *windows, fk_span span, int thread);

// ---- workers.c ----

// A thread's counts of work, and its scratch memory.
typedef struct {
    fk_tally tally;
    _Alignas(64) char scratch[];
} fk_worker;

fk_scratch fk_allocate_workers(fk_arena *arena, int threads, int64_t scratch_bytes);
// Adds up their tallies, and starts them again from zero.
fk_tally fk_collect_tally(fk_scratch workers, int threads, fk_method filter);

// ---- measure.c ----

// Adds values times weights (or ones, for NULL) in an order that depends only on the count.
double fk_weighted_sum(const double *values, const double *weights, int64_t count);

// ---- frame.c ----

// A frame that suits the bulk of `sample`, for rows read as `type`. NULL if memory runs out.
fk_frame *fk_choose_frame(fk_arena *arena, const fk_matrix *sample, fk_element type, bool screen);

// ---- axes.c ----

#define FK_AXES_ROWS 512 // that the axes are fitted to

fk_status fk_find_axes(fk_arena *owner, const fk_matrix *matrix, fk_frame *frame);

// ---- rows.c ----

struct fk_rows {
    fk_arena arena;
    fk_source source;
    fk_frame *frame; // the source's
    const double *weights;
    fk_range value_range, weight_range;
    fk_method method;
    fk_method filter; // the first; its codes are kept
    int64_t memory_limit;
    int64_t spare_bytes; // what codes and sketches left of it
    fk_tree *trees;      // planted by the first step that wants them
    int64_t tree_count;
    int64_t sketches_lost_at; // the most centres for which they were tried in vain
};

// The spacing of the type's values at the smallest magnitude.
double fk_quantum_of(const fk_matrix *matrix, double smallest);
fk_sum_format fk_format_of(const fk_rows *rows);

// Readies the rows for passes with sketches. Until they are kept, each pass makes its own.
fk_status fk_give_axes(fk_rows *rows);
bool fk_has_room_for_sketches(const fk_rows *rows);
fk_status fk_keep_sketches(fk_rows *rows, fk_team *team);

// ---- costs.c ----

// All in rough cycles on one core. First, to compare rows with every centre.
double fk_dense_cost(int64_t rows, int64_t k, int64_t d, fk_method filter);
double fk_encoding_cost(int64_t rows, int64_t d, fk_method filter);
double fk_sketching_cost(int64_t rows, int64_t d);
// The work in a tally, but for making sketches.
double fk_tally_cost(const fk_tally *tally, int64_t d, fk_method filter);

// ---- method.c ----

// For a start. It rounds otherwise, so this depends on the shape alone.
bool fk_prefers_draft(const fk_rows *rows, int64_t k);
bool fk_prefers_copy(const fk_matrix *matrix, int64_t memory_limit);
bool fk_prefers_forest(const fk_rows *rows);
int64_t fk_leaf_rows(int64_t tree_rows, int64_t k);
// The filter to start with, where rows keep their codes. Probes may then choose another.
fk_method fk_first_filter(fk_method method, const fk_matrix *matrix);
// The same where rows are read once.
fk_method fk_one_pass_filter(fk_method method, const fk_matrix *matrix, int64_t k);
// Whether sketches would repay their making over so many passes, if they left each row so few
// pairs.
bool fk_prefers_sketches(fk_method method, const fk_source *source, int64_t k, int lone_pairs,
                         double passes);
// How many planes of 8-bit codes each centre gets.
int fk_center_planes(int64_t k, int64_t d, fk_method filter);

// A filter gives way to the next simpler one once it has lost as many cycles as starting again
// would take.
typedef struct {
    fk_method filter;
    bool may_give_up;
    int64_t d;
    double passes; // that a sketch will serve
    double excess, patience;
} fk_watch;

#define FK_PROBE_ROWS 64
#define FK_SEARCH_PAIRS 2 // the holder, and one challenger
#define FK_FIT_PASSES 8   // over all rows; about what a default fit makes, all told

static inline fk_method fk_simpler_filter(fk_method filter) {
    return filter == FK_SKETCHES ? FK_BYTE_SCREEN : FK_FLOAT_TILE;
}

// Starting again means putting `restart_rows` through the simpler filter.
fk_watch fk_watch_filter(fk_method method, const fk_codebook *book, int64_t restart_rows);
bool fk_prefers_probe(fk_method method, const fk_codebook *book, int64_t rows);
// Call after each pass.
bool fk_gives_up(fk_watch *watch, const fk_tally *tally);

// How many lower bounds each row should keep.
int64_t fk_bound_groups(int64_t k, int64_t d, fk_method filter);
// Whether to regroup by motion, given the share of row-centre pairs that the last step compared.
bool fk_prefers_gathering(const fk_codebook *book, const fk_drift *drift, double compared);
// How many groups suit a pass that keeps no bounds.
int64_t fk_pass_groups(int64_t k, int64_t d, fk_method filter);
int64_t fk_chunk_rows(const fk_codebook *book, int64_t rows, int threads);

// ---- codebook.c, groups.c, movers.c ----

// A codebook of at most `groups` groups, with the centres in label order.
fk_codebook fk_allocate_codebook(fk_arena *arena, int64_t k, int64_t d, fk_method filter,
                                 int64_t groups);
// Deals out the labels, in `order` or else their own, to groups of these sizes. Encode them next.
void fk_fill_slots(fk_codebook *book, const int64_t *order, const int64_t *sizes);
// Regroups by who moved, and adjusts the groups' drift so that the bounds stay true.
fk_status fk_gather_movers(fk_codebook *book, fk_drift *drift);
// Reorders a new codebook's slots so that each group holds centres that are near each other.
fk_status fk_group_centers(fk_codebook *book, const double *centers, fk_team *team);
// With `previous`, only centres that moved are encoded again, and `drift` says how far.
fk_status fk_encode_centers(fk_codebook *book, const fk_frame *frame, const double *centers,
                            const double *previous, fk_drift *drift, fk_team *team);

// ---- totals.c ----

// Lets threads move rows between clusters at once.
typedef struct {
    fk_limbs limbs;
    int64_t k;
    double *totals;
    int threads;
    fk_scratch deltas; // each thread's own changes, where totals are small
    fk_lock *locks;    // otherwise, one for each cluster
} fk_accumulator;

void fk_init_accumulator(fk_accumulator *sums, fk_arena *arena, const fk_sum_format *format,
                         int64_t n, int64_t k, int threads, double *totals);
void fk_accumulate(const fk_accumulator *sums, const fk_matrix *matrix, fk_moves moves, int thread,
                   void *buffer);
// Brings `totals` up to date.
fk_status fk_collect(fk_accumulator *sums, fk_team *team);

// Makes a mean a unit vector, and returns its length. One without a direction becomes `previous`,
// or else the first axis.
double fk_project(double *center, const double *previous, int64_t d);

// ---- clusters.c ----

// Listed rows of positive weight. Cluster j has those from starts[j] to starts[j + 1].
typedef struct {
    int64_t *starts, *members, *positions;
} fk_clusters;

fk_clusters fk_sort_by_label(fk_arena *arena, const double *weights, fk_span span,
                             const int32_t *labels, int64_t k);

// The update half of fk_batcher_step.
fk_status fk_nudge_centers(const fk_rows *rows, fk_span span, double prior,
                           const fk_partition *partition, fk_team *team);

// Some rows in k clusters, and the two halves of each cluster.
typedef struct {
    fk_span span;
    const int32_t *labels;
    int64_t k;
    const double *centers;
    int64_t turn;            // any number from 0; another one may give other halves
    double *halves, *masses; // out: k x 2 x d centres, and k x 2
    double *gains;           // out: the fall in inertia from each cut
    double *distances;       // out, for rows of positive weight: squared, to their centres
} fk_splits;

// Cuts each cluster across its longest axis. A half without rows gets the centre.
fk_status fk_bisect(const fk_rows *rows, const fk_splits *splits, fk_team *team);

// ---- hartigan.c ----

// The moves of fk_hartigan.
fk_status fk_transfer_rows(fk_rows *rows, const fk_partition *partition, double tolerance,
                           fk_team *team, double *inertia);

// ---- flatten.c ----

// n x n coordinates with the distances of the n rows, which are not read as `cosine`. If they are
// `directions`, so are the coordinates.
fk_status fk_flatten(const fk_matrix *matrix, bool directions, fk_team *team, double *flat);

// ---- model.c ----

// For each of at least two centres, the nearest other one.
fk_status fk_neighbours(const double *centers, int64_t k, int64_t d, fk_team *team,
                        int32_t *neighbours);

// ---- merge.c ----

// The rise in inertia from merging two weighted points at a squared distance. It is finite.
double fk_ward_cost(double weight, double other_weight, double squared);

// For each weighted point, the rise in inertia from merging it with its nearest.
// A pair counts once: where two are each other's nearest, the second gets infinity, as does a
// point on its own.
fk_status fk_merge_costs(const double *points, const double *weights, int64_t count, int64_t d,
                         fk_team *team, double *costs);

// Merges the cheapest pairs until `kept` points are left, and moves those to the front. Under
// `cosine` they become directions.
fk_status fk_merge(double *points, double *weights, int64_t count, int64_t d, int64_t kept,
                   bool cosine, fk_team *team);

// ---- forest.c ----

typedef struct {
    const fk_rows *rows;
    const fk_accumulator *sums;
    int32_t *labels;
    int threads;
    fk_scratch memories, scratch; // by tree; by thread
    const double *centers;
    bool first_step;
    _Atomic int64_t changed;
} fk_forest_run;

int64_t fk_forest_bytes(const fk_matrix *matrix);
fk_status fk_init_forest_run(fk_forest_run *run, fk_arena *arena, fk_rows *rows,
                             const fk_accumulator *sums, int32_t *labels, fk_team *team);
fk_status fk_step_forest(fk_forest_run *run, const double *centers, bool first_step, fk_team *team,
                         int64_t *changed);

// ---- pass.c ----

// The memory that threads need to search with one codebook.
typedef struct {
    int threads;
    int64_t chunk_rows;
    fk_scratch scratch;
    fk_windows windows;
} fk_workspace;

fk_workspace fk_allocate_workspace(fk_arena *arena, const fk_matrix *matrix,
                                   const fk_codebook *book, int64_t rows, int threads);

// One search over many rows. Everything after `labels` is optional.
typedef struct {
    const fk_source *source;
    const fk_codebook *book;
    const fk_workspace *workspace;
    fk_span span;
    int32_t *labels;
    double *distances;
    float *bounds; // for the first `bounded` rows
    int64_t bounded;
    const fk_drift *drift;
    const fk_accumulator *sums;
    bool add_all; // the sums hold no row yet
    const double *weights;
    // Out:
    fk_tally tally;
    int64_t changed;
} fk_pass;

fk_status fk_search_pass(fk_pass *pass, fk_team *team);
// Tries a filter on a few rows, and says if the simpler one would be faster over so many passes.
fk_status fk_probe(const fk_source *source, const fk_codebook *book, double passes, fk_team *team,
                   bool *too_weak);
// The same for sketches, with a codebook of its own. The source's frame has axes.
fk_status fk_probe_sketches(const fk_source *source, const double *centers, int64_t k,
                            double passes, fk_team *team, bool *too_weak);

// ---- top.c ----

// The codebook has no sketches.
fk_status fk_top_pass(const fk_source *source, const fk_codebook *book, const fk_top *top,
                      fk_team *team);

// ---- plan.c ----

// What passes over prepared rows with one first filter need.
typedef struct {
    fk_arena arena;
    fk_codebook book;
    fk_workspace workspace;
    fk_watch watch;
    bool is_spent; // the filter has lost; the next plan takes a simpler one
} fk_plan;

typedef struct {
    int64_t k, count; // the centres, and the most rows in a pass
    int threads;
    int64_t groups;  // or 0 for the best number
    bool has_bounds; // so a group should hold near neighbours, and a new plan costs a full pass
} fk_plan_needs;

// Replaces a plan, or makes the first in place of zeros. It encodes the centres.
fk_status fk_make_plan(fk_plan *plan, fk_rows *rows, fk_plan_needs needs, const double *centers,
                       fk_team *team);
// Readies a plan without bounds for new centres.
fk_status fk_renew_plan(fk_plan *plan, fk_rows *rows, fk_plan_needs needs, const double *centers,
                        fk_team *team);
// Fills in what the pass needs from the plan and the rows, and runs it.
fk_status fk_planned_pass(fk_plan *plan, const fk_rows *rows, fk_pass *pass, fk_team *team);
// The threads worth waking for passes over all the rows.
int fk_plan_threads(const fk_rows *rows, int64_t k, int threads);

// ---- batcher.c ----

// Takes mini-batch steps, none with more rows than the first. Release its plan's arena afterwards.
typedef struct {
    fk_rows *rows;
    fk_plan_needs needs;
    fk_plan plan;
} fk_batcher;

fk_batcher fk_batcher_for(fk_rows *rows, int64_t k, const fk_team *team);
// Labels some rows, and moves each centre to the mean of them and of itself, at the weight `prior`.
// The masses, which count that weight, may be NULL. There are no bounds or exact sums.
fk_status fk_batcher_step(fk_batcher *batcher, fk_span span, double prior,
                          const fk_partition *partition, fk_team *team);
