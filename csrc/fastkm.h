// The fastkm engine: exact nearest centres, exact cluster sums, and the pieces built on them.
//
// Ownership. The caller owns every array, and keeps it alive while an object that was given it
// lives; the arrays that a run fills are its own until then. Each `*_create` has a `*_destroy`,
// which accepts NULL. Nothing here prints or aborts. Centres are row-major float64. Weights are
// finite and non-negative, or NULL for all ones. A cluster's *mass* is its weight or, under
// `cosine`, the length of its rows' weighted sum.
//
// Threads. A fk_model may be used by many callers at once; a fk_rows and its runs by one.
// No result depends on the number of threads.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define FK_MAX_COLUMNS (1 << 20) // the float32 margin is proven up to here
#define FK_MAX_VALUE 1e150       // squared distances stay finite up to here

typedef enum {
    FK_OK,
    FK_NO_MEMORY,
    FK_BAD_VALUE,      // NaN, infinity, or a value above FK_MAX_VALUE
    FK_INTERRUPTED,    // or a call that the caller gave has failed
    FK_EMPTY_CLUSTER,  // which the caller must deal with
    FK_REPEATED_INDEX, // in a sparse row
    FK_BAD_INDEX,      // outside a sparse matrix
} fk_status;

// The types of element that are read in place: NumPy's name, bytes, and the bits of the fraction.
// Whole numbers have none. Each has a loader in kernels/rows/load.h, and is exact in float64.
#define FK_ELEMENTS(X, ...)                                                                        \
    X(FK_FLOAT64, "float64", 8, 52, __VA_ARGS__)                                                   \
    X(FK_FLOAT32, "float32", 4, 23, __VA_ARGS__)                                                   \
    X(FK_FLOAT16, "float16", 2, 10, __VA_ARGS__)                                                   \
    X(FK_BFLOAT16, "bfloat16", 2, 7, __VA_ARGS__)                                                  \
    X(FK_UINT8, "uint8", 1, 0, __VA_ARGS__)                                                        \
    X(FK_INT8, "int8", 1, 0, __VA_ARGS__)

#define FK_AS_CONSTANT(constant, ...) constant,
typedef enum { FK_ELEMENTS(FK_AS_CONSTANT, ) FK_ELEMENT_COUNT } fk_element;

typedef struct {
    const char *name;
    int bytes, fraction_bits;
} fk_element_facts;

#define FK_AS_FACTS(constant, name, bytes, fraction_bits, ...) {name, bytes, fraction_bits},
static inline fk_element_facts fk_facts_of(fk_element type) {
    static const fk_element_facts facts[] = {FK_ELEMENTS(FK_AS_FACTS, )};
    return facts[type];
}

// The first filter. The answers are the same; tests force each one. Boxes need rows of up to four
// columns, and serve only runs.
typedef enum {
    FK_AUTO,
    FK_FLOAT_TILE,
    FK_SHORT_TILE,
    FK_BYTE_SCREEN,
    FK_SKETCHES,
    FK_BOXES
} fk_method;

// Consecutive values of a table's column, from the row `first` on.
typedef struct {
    const char *data;
    int64_t first, count;
    char kind; // as in NumPy: 'f', 'i' or 'u'
    int bytes;
} fk_piece;

typedef struct {
    const fk_piece *pieces; // in order, and none empty
    int64_t count;
} fk_column;

typedef struct {
    const char *data;
    int64_t n, d;
    int64_t row_stride, column_stride; // in bytes
    fk_element type;
    bool cosine; // read each row as its direction, and one of zeros as the first axis
    // A table has these in place of strides. Pieces of another type are converted to `type`, which
    // is then float32 or float64, and wide enough for all but long integers.
    const fk_column *columns;
    int64_t first_row;
    // Sparse rows, of float32 or float64, have these in place of strides, as in SciPy's CSR.
    const void *row_starts, *stored_columns;
    bool has_long_indices;
    int64_t first_column;
} fk_matrix;

// Who runs a call. `interrupted` may be NULL; the calling thread asks it a few times a second.
// Teams that share `cancelled`, which may be NULL too, are interrupted together.
typedef struct {
    int threads;
    bool (*interrupted)(void);
    double last_poll;
    _Atomic bool *cancelled;
} fk_team;

// ---- The machine ----

// Chooses the kernels: the best for NULL, else those named. False if this CPU lacks them.
bool fk_select_isa(const char *name);
const char *fk_isa(void);
// The index-th instruction set that this CPU runs, best first, or NULL.
const char *fk_available_isa(int index);
const char *fk_thread_runtime(void);
int fk_default_threads(void);

// What the whole process has done, so that tests can see each filter and shortcut at work.
#define FK_COUNTS(X)                                                                               \
    X(float_pairs)   /* of a row and a centre, through the float tile */                           \
    X(short_pairs)   /* through the short tile */                                                  \
    X(screen_pairs)  /* through the screen */                                                      \
    X(sketch_pairs)  /* as sketches */                                                             \
    X(lone_pairs)    /* through the screen one at a time, after the sketches */                    \
    X(box_pairs)     /* through a leaf of a tree */                                                \
    X(draft_pairs)   /* on a start's draft of the rows */                                          \
    X(refined_pairs) /* measured in float64 after a filter */                                      \
    X(ordered_pairs) /* measured again, in column order */                                         \
    X(searched_rows) /* that bounds or boxes did not settle */                                     \
    X(copied_rows)   /* put in row-major order */                                                  \
    X(encoded_rows)  /* given codes */                                                             \
    X(sketched_rows)                                                                               \
    X(encoded_centers)                                                                             \
    X(summed_rows) /* added to totals, or moved between them */                                    \
    X(searched_trees)                                                                              \
    X(skipped_columns) /* of the silhouette's panels */                                            \
    X(costed_pairs)    /* whose cost of moving the tile bracketed */                               \
    X(palette_pairs)   /* of a pixel and an entry */                                               \
    X(paused_loops)    /* that began with fewer threads, since the machine is busy */              \
    X(regroupings)                                                                                 \
    X(filters_given_up)

#define FK_AS_COUNT(name) FK_COUNT_##name,
typedef enum { FK_COUNTS(FK_AS_COUNT) FK_COUNT_KINDS } fk_count_kind;

const char *fk_count_name(fk_count_kind kind);
int64_t fk_count_of(fk_count_kind kind);

// ---- Exact sums ----

// Every term is at most `largest` in magnitude, and a multiple of `quantum`, a power of two.
typedef struct {
    double largest, quantum;
} fk_range;

// How sums are split into limbs. Totals of one format add exactly, as plain float64 arrays.
//
// One cluster's totals are `width` values: each value limb's columns, `limb_stride` apart; the
// weight limbs from `weights_at`; and at `count_at`, the number of its rows of positive weight.
typedef struct {
    int64_t d, width, limb_stride, weights_at, count_at;
    int bits, value_top, value_limbs, weight_top, weight_limbs;
    bool weighted;
} fk_sum_format;

fk_range fk_weight_range(const double *weights, int64_t n);

// `weights` is NULL for unweighted rows.
fk_sum_format fk_sum_format_for(int64_t n, int64_t d, fk_range values, const fk_range *weights);

// For each value limb and each weight limb, the number that rounds to its quantum when added and
// then subtracted.
void fk_sum_rounders(const fk_sum_format *format, double *values, double *weights);

// Moves each row from one cluster's totals to another's. A `from` of -1 only adds.
fk_status fk_move_rows(const fk_sum_format *format, double *totals, int64_t k,
                       const fk_matrix *matrix, const double *weights, const int32_t *from,
                       const int32_t *to, fk_team *team);

// What an update did: its squared shifts added plainly and by weight, and the clusters left empty.
typedef struct {
    double shift, gain;
    int64_t empty;
} fk_update;

// Each cluster's mean (made a unit vector under `cosine`) and weight. An empty cluster keeps its
// previous centre.
fk_status fk_means(const fk_sum_format *format, const double *totals, int64_t k, bool cosine,
                   const double *previous, fk_team *team, double *centers, double *weights,
                   fk_update *update);

// ---- Rows prepared for many passes ----

typedef struct fk_rows fk_rows;

// Reads the matrix once. A row-major copy of one that lies otherwise, codes and bounds are kept as
// far as `memory_limit` bytes allow.
fk_status fk_rows_create(const fk_matrix *matrix, const double *weights, int64_t memory_limit,
                         fk_method method, fk_team *team, fk_rows **rows);
void fk_rows_destroy(fk_rows *rows);
// The one given, or its copy.
const fk_matrix *fk_rows_matrix(const fk_rows *rows);
void fk_rows_ranges(const fk_rows *rows, fk_range *values, fk_range *weights);

// Greedy k-means++, with 2 + ln(count) candidates a round. `closest` holds each row's squared
// distance to the centres so far, and is kept up to date; with `first` there are none yet. Once
// every row is a centre, rows repeat.
fk_status fk_seed(fk_rows *rows, int64_t count, uint64_t seed, bool first, fk_team *team,
                  double *closest, int64_t *chosen);

// The centres of any labeling. One with no mean or no direction gets the first axis.
fk_status fk_means_of(const fk_rows *rows, const int32_t *labels, int64_t k, fk_team *team,
                      double *centers);

// ---- The default start ----

#define FK_START_STEPS 1000

typedef struct {
    int64_t k, all_rows; // of which these rows may be a sample
    uint64_t seed;
    double *centers; // out
    // Out. Unless it is infinite, the start ends with up to FK_START_STEPS of Lloyd's, until one
    // gains less.
    double least_gain;
} fk_start;

fk_status fk_auto_start(fk_rows *rows, fk_start *start, fk_team *team);

// One of its parts: improves k centres by trial and error.
fk_status fk_breathe(fk_rows *rows, int64_t k, int64_t breaths, uint64_t seed, fk_team *team,
                     double *centers);

typedef struct {
    int64_t k;
    double *centers;
    int32_t *labels;        // from the last mini-batches, so not always the nearest
    double *costs;          // each row's part of the inertia
    double *gains, *losses; // of splitting each cluster, and of merging it with its neighbour
} fk_layout;

// Another: splits and merges lead from the layout's first `have` centres, or none, to its k.
fk_status fk_rearrange(fk_rows *rows, int64_t have, uint64_t seed, fk_team *team,
                       fk_layout *layout);

// Rows' clusters, and the centre and mass of each cluster's rows.
typedef struct {
    int64_t k;
    int32_t *labels;
    double *centers, *masses;
} fk_partition;

// Another: one step from the partition's centres, and then moves of single rows by Hartigan's rule,
// until a pass over them gains at most `tolerance` of the inertia.
fk_status fk_hartigan(fk_rows *rows, const fk_partition *partition, double tolerance, fk_team *team,
                      double *inertia);

// ---- Runs: Lloyd steps on prepared rows ----

typedef struct fk_run fk_run;

// Each step keeps these up to date.
typedef struct {
    int64_t k;
    double *centers; // a copy of the last step's
    int32_t *labels; // at first, earlier labels or -1
    double *totals;  // k x format.width; at first, zeros
} fk_run_state;

// `groups` is the number of lower bounds per row, or 0 to let the engine choose.
fk_status fk_run_create(fk_rows *rows, const fk_sum_format *format, fk_run_state state,
                        int64_t groups, int threads, fk_run **run);
void fk_run_destroy(fk_run *run);

// Assigns every row. After a failure, only destroy the run.
fk_status fk_run_step(fk_run *run, const double *centers, fk_team *team);
// The rows of positive weight whose label changed at the last step.
int64_t fk_run_changed(const fk_run *run);
// It is measured once for each step, at most.
fk_status fk_run_inertia(fk_run *run, fk_team *team, double *inertia);

// ---- Lloyd's driver ----

// Stops when an update's gain is under `tol` times `scale`, or its shift is no more than that.
// Unless `measure` is NULL, `scale` is only an upper limit of what it returns.
typedef struct {
    bool by_shift;
    double tol, scale;
    fk_status (*measure)(void *context, fk_team *team, double *scale);
    void *context;
} fk_stopping_rule;

// How far a run has come. All after `keeps_empty` starts as zeros.
typedef struct {
    fk_stopping_rule rule;
    int64_t max_iter;
    bool keeps_empty;
    int64_t n_iter;
    bool converged;
    fk_update update; // `update` sets these three
    bool relocated, stopped;
    bool is_settled, has_empty; // and `step` these: the first if no label changed
} fk_descent;

// A run on any rows. `update` makes new centres from its totals, and `step` assigns rows to them.
typedef struct {
    fk_status (*update)(void *context, fk_descent *now, fk_team *team);
    fk_status (*step)(void *context, fk_descent *now, fk_team *team);
    void *context;
} fk_stepper;

// Carries on a run that has taken a step.
fk_status fk_lloyd(const fk_stepper *run, fk_descent *now, fk_team *team);
// The same for a fk_run. After FK_EMPTY_CLUSTER, another stepper can go on from `now`.
fk_status fk_run_lloyd(fk_run *run, fk_descent *now, fk_team *team);

// ---- Many fits ----

typedef struct {
    bool plusplus; // or else the default start, on all the rows
    bool keeps_empty;
    int64_t max_iter;
    double tol;
    int64_t memory_limit; // for each problem
    fk_method method;
} fk_fit_options;

typedef struct {
    fk_matrix matrix;
    const double *weights;
    int64_t k;
    uint64_t seed;
    // Out. The others count only if `status` is FK_OK.
    fk_status status;
    double *centers;
    int32_t *labels;
    int64_t *sizes, n_iter;
    double inertia, largest; // of the values' magnitudes
    bool converged;
} fk_problem;

// Fits each problem on one of the threads.
fk_status fk_fit_many(fk_problem *problems, int64_t count, const fk_fit_options *options,
                      fk_team *team);

// ---- Fixed centres ----

typedef struct fk_model fk_model;

// Prepares centres for matrices with the type and width of `like`.
fk_status fk_model_create(const double *centers, int64_t k, const fk_matrix *like, fk_method method,
                          fk_team *team, fk_model **model);
void fk_model_destroy(fk_model *model);

// Each row's nearest centre and, unless NULL, its squared distance.
fk_status fk_model_assign(const fk_model *model, const fk_matrix *matrix, fk_team *team,
                          int32_t *labels, double *distances);

// For each row, the `count` nearest centres in order, and their squared distances.
typedef struct {
    int64_t count; // from 1 to k
    int32_t *labels;
    double *distances;
} fk_top;

fk_status fk_model_top(const fk_model *model, const fk_matrix *matrix, const fk_top *top,
                       fk_team *team);

// Each row's squared distance to its centre (unless NULL), and their weighted sum.
fk_status fk_inertia(const fk_matrix *matrix, const double *weights, const double *centers,
                     const int32_t *labels, fk_team *team, double *distances, double *inertia);

// The deciding distance from each row to its centre, in column order.
fk_status fk_deciding_distances(const fk_matrix *matrix, const double *centers,
                                const int32_t *labels, double *distances);

// The rows as the engine reads them, in float64.
void fk_read_rows(const fk_matrix *matrix, double *rows);

// Flags the rows that are all zeros.
fk_status fk_find_blanks(const fk_matrix *matrix, fk_team *team, bool *is_blank);

// Counts each label below k.
fk_status fk_count_labels(const int32_t *labels, int64_t n, int64_t k, fk_team *team,
                          int64_t *counts);

// The n x k distances: float64 for float64 rows, else float32. Under `cosine`, 1 - cosine.
fk_status fk_transform(const fk_matrix *matrix, const double *centers, int64_t k, fk_team *team,
                       void *distances);

// ---- Sparse rows ----

// The calls above read a sparse matrix as a dense one, a row at a time. These visit only its
// values.
typedef struct fk_sparse fk_sparse;
typedef struct fk_points fk_points; // such as centres; they never change

// Checks under 2^31 rows, whose columns may be in any order. Under `cosine` it fills `directions`,
// and reads those in place of the values; a row of zeros stays one.
fk_status fk_sparse_create(const fk_matrix *matrix, double *directions, fk_team *team,
                           fk_sparse **rows);
void fk_sparse_destroy(fk_sparse *rows);
fk_range fk_sparse_range(const fk_sparse *rows);

// Up to 2^24 rows as points.
fk_status fk_points_create(fk_sparse *rows, fk_team *team, fk_points **points);
void fk_points_destroy(fk_points *points);
// Lists them as SciPy's CSC, and returns the count. Without `values`, it returns an upper limit,
// and the arrays need room for one more than that.
int64_t fk_points_list(const fk_points *points, int64_t *starts, int32_t *labels, double *values);

// Each row's nearest point, if it `searches`, and unless NULL its squared distance to its own.
fk_status fk_sparse_assign(const fk_sparse *rows, const fk_points *points, bool searches,
                           fk_team *team, int32_t *labels, double *distances);

fk_status fk_sparse_top(const fk_sparse *rows, const fk_points *points, const fk_top *top,
                        fk_team *team);

// As fk_means, from the labels. Destroy the centres after a failure too.
fk_status fk_sparse_means_of(fk_sparse *rows, const fk_sum_format *format, const double *weights,
                             const int32_t *labels, const fk_points *previous, fk_team *team,
                             fk_points **centers, double *cluster_weights, fk_update *update);

typedef struct {
    bool halves;             // of squared distances, in place of distances
    bool is_single;          // `out` is float32, and not float64
    const int64_t *run_ends; // unless NULL, each run of points gives one float64 sum
    int64_t runs;
    void *out;
} fk_pairs_wanted;

// From the listed rows, or the first `count`, to every point.
fk_status fk_sparse_transform(const fk_sparse *rows, const int64_t *indices, int64_t count,
                              const fk_points *points, const fk_pairs_wanted *wanted,
                              fk_team *team);

// All but `labels` are out, as the last pass found them, and in a unit that the rows set.
typedef struct {
    int64_t k;
    int32_t *labels; // a row of positive weight with -1 joins the cheapest cluster
    double *costs;   // what each row's leaving would gain
    int32_t *others; // its next cheapest cluster
    double *margins; // and what moving there would lose
    double inertia;  // or 0 where rounding hides it, and the moves were guesses
} fk_sparse_partition;

// Passes of Hartigan's moves, until one gains at most `tolerance` of the inertia.
fk_status fk_sparse_hartigan(fk_sparse *rows, const double *weights, fk_sparse_partition *partition,
                             double tolerance, int64_t most_passes, fk_team *team);

// A uniform draw from [0, 1), as fk_seed makes them.
double fk_draw(uint64_t *state);

// ---- One column ----

typedef struct {
    int64_t count;
    int64_t *edges; // room for n + 1; class j has the values from edges[j] to edges[j + 1]
    double inertia;
} fk_classes;

// Cuts ascending values, of positive weights, for the least inertia plus `penalty` for each class.
fk_status fk_cut_line(const double *values, const double *weights, int64_t n, double penalty,
                      fk_team *team, fk_classes *classes);

// ---- Size limits ----

// Limits that some labels keep.
typedef struct {
    fk_matrix matrix;
    const double *centers;
    int64_t k, fewest, most;
    // In: a guess. Out: with these added to the squared distances, each row has its cheapest
    // centre. A cluster with a positive price has the most rows, and one with a negative price the
    // fewest.
    double *prices;
    fk_top listed;   // each row's few cheapest centres at the guess, with distances but no prices
    int32_t *labels; // out
} fk_transport;

// The cheapest such labels. FK_BAD_VALUE if costs overflow.
fk_status fk_keep_limits(const fk_transport *problem, fk_team *team);

// ---- The silhouette ----

// One row's distances so far. It starts as zeros, with an infinite `nearest`.
typedef struct {
    double running; // to the cluster being passed
    double own, others;
    double nearest; // the least mean distance to another cluster
} fk_row_sums;

typedef struct {
    const int64_t *order;  // every row, sorted by label
    const int32_t *labels; // in that order
    const int64_t *sizes;  // by label
    const int64_t *scored; // the rows to score, or NULL for all of `order`
    const int32_t *scored_labels;
    fk_row_sums *sums; // for each scored row
} fk_silhouette;

// Completes the sums of scored rows first..end. Call it on consecutive ranges, from 0.
fk_status fk_silhouette_sums(const fk_matrix *matrix, const fk_silhouette *job, int64_t first,
                             int64_t end, fk_team *team);

// ---- Pictures ----

#define FK_BAND_ROWS 60 // are dithered together, after
#define FK_LEAD_ROWS 4  // rows that are not kept

typedef struct {
    const uint8_t *pixels; // red, green, blue and alpha
    int64_t width, height;
} fk_picture;

typedef struct {
    fk_picture picture;
    int64_t first_row, rows; // to label; the others are only read
    const uint8_t *palette;  // k <= 256 such pixels, the opaque ones last
    int64_t k;
    int channels;     // 3 ignores alpha. With 4, colours count times their alpha
    float strength;   // from 0, which gives each pixel its nearest entry, to 1
    float mean_error; // squared, of those nearest entries
    int32_t *labels;  // out
} fk_dithering;

// Error diffusion. A pixel that has an entry's colour takes it, and an opaque one an opaque entry.
fk_status fk_dither(const fk_dithering *job, fk_team *team);
