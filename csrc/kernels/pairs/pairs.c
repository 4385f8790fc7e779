// Every distance between some rows and some points, for `transform` and the silhouette.
// Compiled once per instruction set and float type.
//
// Points lie in the lanes and rows are broadcast. Narrow rows use differences, and wide rows the
// cheaper |x|^2 + |p|^2 - 2 x.p. Either can cancel, so a pair whose squared distance D is too small
// beside S = |x|^2 + |p|^2 is measured again in float64. With u the type's unit roundoff:
//   differences  rounding x and p moves D by at most 2 u sqrt(2 S D), and the sum by (d + 2) u D;
//   dot product  added in runs of RUN columns, it moves D by at most (RUN + d / RUN + 8) u S.
#include "kernels/kernels.h"
#include "kernels/rows/load.h"

#if FK_REAL_BITS == 32
typedef float real;
typedef vfloat vreal;
#define REAL_LANES LANES
#define ROUNDOFF 0x1p-24
#define TOLERANCE 0.9e-4 // of a result; the promise is 1e-4
#define UNDERFLOW_FLOOR 0x1p-90f
#define splat_real splat
#define multiply_add vfma
#define root vsqrt
#define real_greater mask_greater
#define TABLE fk_pairs32
#else
typedef double real;
typedef vdouble vreal;
#define REAL_LANES DOUBLE_LANES
#define ROUNDOFF 0x1p-53
#define TOLERANCE 1e-10 // the promise is 1e-9
#define UNDERFLOW_FLOOR 0x1p-900
#define splat_real splat_double
#define multiply_add dmuladd
#define root dsqrt
#define real_greater mask_greater_double
#define TABLE fk_pairs64
#endif

#define VECTORS 2
#define PANEL_POINTS (VECTORS * REAL_LANES)
#define TILE_ROWS (TILE_CENTERS == 4 ? 6 : TILE_CENTERS) // two registers each
#define RUN 128
#define NARROW_COLUMNS 16 // up to here, the square root hides the cost of subtracting

// A dot product skips the columns in which all of a panel's points lie on the origin. The others
// are kept, and are followed by their places in a row_tile.
typedef struct {
    vreal squared_norms[VECTORS];
    int64_t kept;
    vreal columns[][VECTORS];
} point_panel;

// TILE_ROWS rows in the frame, as [column / LANES][row][column % LANES].
typedef struct {
    real squared_norms[16];
    real blocks[][TILE_ROWS][LANES];
} row_tile;

static int64_t packed_bytes(int64_t count, int64_t d) {
    const int64_t bytes = (int64_t)sizeof(point_panel) + d * (VECTORS * VECTOR_BYTES + 4);
    return fk_divide_up(count, PANEL_POINTS) * fk_round_up(bytes, FK_CACHE_LINE);
}

static int64_t scratch_bytes(int64_t d) {
    return fk_buffer_bytes(d) + (int64_t)sizeof(real) * (16 + fk_round_up(d, LANES) * TILE_ROWS);
}

INLINE point_panel *panel_at(const fk_targets *targets, int64_t panel) {
    return (point_panel *)((char *)targets->packed +
                           packed_bytes(panel * PANEL_POINTS, targets->d));
}

INLINE uint32_t *places_of(const point_panel *points, int64_t d) {
    return (uint32_t *)(points->columns + d);
}

INLINE void stage_columns(fk_element type, const char *row, const fk_frame *frame, row_tile *tile,
                          int index, vdoubles *squares, int64_t column, int64_t count) {
    real *to = tile->blocks[column / LANES][index];
#if FK_REAL_BITS == 32
    const vfloat values = load_in_frame(type, row, frame->origin, frame->scale, column, count);
    const vdoubles x = {widen_low(values), widen_high(values)};
    store_vector(to, (vint)values);
#else
    const vdoubles x =
        load_doubles_in_frame(type, row, frame->origin.doubles, frame->scale, column, count);
    store_doubles(to, x, LANES);
#endif
    squares->low = dmuladd(x.low, x.low, squares->low);
    squares->high = dmuladd(x.high, x.high, squares->high);
}

INLINE void stage_row(fk_element type, const fk_matrix *matrix, int64_t row, const fk_frame *frame,
                      void *buffer, row_tile *tile, int index) {
    const char *values = view_row(type, matrix, row, buffer);
    vdoubles squares = {{0}, {0}};
    BY_COLUMNS(matrix->d, stage_columns, type, values, frame, tile, index, &squares);
    tile->squared_norms[index] = (real)sum_double_lanes(squares.low + squares.high);
}

static int64_t pack(const fk_targets *targets, int64_t panel, void *scratch) {
    const int64_t d = targets->d;
    const fk_matrix points = fk_dense_matrix(targets->points, targets->count, d);
    row_tile *tile = (row_tile *)((char *)scratch + fk_buffer_bytes(d));
    point_panel *out = panel_at(targets, panel);
    for (int lane = 0; lane < PANEL_POINTS; lane++) {
        const int64_t point = fk_min(panel * PANEL_POINTS + lane, targets->count - 1);
        stage_row(FK_FLOAT64, &points, point, targets->frame, scratch, tile, 0);
        ((real *)out->squared_norms)[lane] = tile->squared_norms[0];
        for (int64_t column = 0; column < d; column++)
            ((real *)out->columns[column])[lane] = tile->blocks[column / LANES][0][column % LANES];
    }
    int64_t kept = 0;
    for (int64_t column = 0; column < d; column++) {
        const vreal *values = out->columns[column];
        const bool is_zero = mask_equal((vint)values[0] | (vint)values[1], (vint){0}) == ALL_LANES;
        memmove(out->columns[kept], values, sizeof *out->columns);
        places_of(out, d)[kept] = (uint32_t)(column / LANES * TILE_ROWS * LANES + column % LANES);
        kept += !is_zero || d <= NARROW_COLUMNS || column == 0;
    }
    out->kept = kept;
    return d - kept;
}

// Sums of squared differences, or of products, over kept columns first..end.
INLINE void multiply_run(bool differences, const row_tile *tile, const point_panel *points,
                         const uint32_t *places, int64_t first, int64_t end,
                         vreal out[TILE_ROWS][VECTORS]) {
    vreal sums[TILE_ROWS][VECTORS];
    UNROLL for (int r = 0; r < TILE_ROWS; r++) {
        UNROLL for (int v = 0; v < VECTORS; v++) sums[r][v] = splat_real(0);
    }
    size_t column = (size_t)first;
    do {
        const real *values = (const real *)tile->blocks + places[column];
        UNROLL for (int r = 0; r < TILE_ROWS; r++) {
            const vreal x = splat_real(values[r * LANES]);
            UNROLL for (int v = 0; v < VECTORS; v++) {
                const vreal p = points->columns[column][v];
                sums[r][v] = differences ? multiply_add(x - p, x - p, sums[r][v])
                                         : multiply_add(x, p, sums[r][v]);
            }
        }
    } while (++column < (size_t)end);
    UNROLL for (int r = 0; r < TILE_ROWS; r++) {
        UNROLL for (int v = 0; v < VECTORS; v++) {
            out[r][v] = first ? out[r][v] + sums[r][v] : sums[r][v];
        }
    }
}

INLINE double measure_as(fk_element type, const fk_matrix *matrix, int64_t row, const double *point,
                         void *buffer) {
    return squared_distance(type, view_row(type, matrix, row, buffer), point, matrix->d);
}

// Replaces the distances of the lanes in `doubtful`. False if any is not finite.
static bool measure_again(const fk_matrix *matrix, int64_t row, const double *points,
                          uint32_t doubtful, void *buffer, real *out) {
    bool finite = true;
    for (; doubtful; doubtful &= doubtful - 1) {
        const int lane = __builtin_ctz(doubtful);
        const double squared = BY_ELEMENT(fk_read_element(matrix), measure_as, matrix, row,
                                          points + lane * matrix->d, buffer);
        out[lane] = (real)(matrix->cosine ? squared / 2 : sqrt(squared));
        finite &= out[lane] < INFINITY;
    }
    return finite;
}

// The least D / S at which a result is within TOLERANCE.
INLINE real least_share(bool differences, int64_t d, bool cosine) {
    const double allowed = cosine ? TOLERANCE : 2 * TOLERANCE; // a root halves relative error
    const double ratio = 4 * ROUNDOFF / allowed;
    return (real)(differences ? ratio * ratio : (double)(RUN + d / RUN + 8) * ROUNDOFF / allowed);
}

INLINE bool measure_tile(bool differences, const fk_matrix *matrix, fk_span span,
                         const fk_targets *targets, const row_tile *tile, void *buffer, real *out) {
    const int64_t d = targets->d, count = targets->count;
    const bool cosine = matrix->cosine;
    const real share = least_share(differences, d, cosine),
               unscale = (real)(1 / targets->frame->scale);
    bool finite = true;
    for (int64_t first = 0; first < count; first += PANEL_POINTS) {
        const point_panel *points = panel_at(targets, first / PANEL_POINTS);
        vreal sums[TILE_ROWS][VECTORS];
        const uint32_t *places = places_of(points, d);
        const int64_t kept = points->kept;
        multiply_run(differences, tile, points, places, 0, fk_min(RUN, kept), sums);
        for (int64_t column = RUN; !differences && column < kept; column += RUN)
            multiply_run(false, tile, points, places, column, fk_min(column + RUN, kept), sums);
        for (int v = 0; v < VECTORS && first + v * REAL_LANES < count; v++) {
            const int64_t point = first + v * REAL_LANES, lanes = fk_min(count - point, REAL_LANES);
            for (int64_t r = 0; r < span.count; r++) {
                const vreal norms = points->squared_norms[v] + tile->squared_norms[r];
                const vreal squared = differences ? sums[r][v] : norms - 2 * sums[r][v];
                const vreal result =
                    cosine ? squared * unscale * unscale / 2 : root(squared) * unscale;
                const uint32_t sound = real_greater(squared, norms * share + UNDERFLOW_FLOOR) &
                                       real_greater(splat_real(INFINITY), result);
                real *to = out + r * count + point;
                store_bytes(to, (vint)result, lanes * (int64_t)sizeof(real));
                if (__builtin_expect(first_lanes(lanes) & ~sound, 0))
                    finite &= measure_again(matrix, fk_row_at(span, r), targets->points + point * d,
                                            first_lanes(lanes) & ~sound, buffer, to);
            }
        }
    }
    return finite;
}

static bool distances(const fk_matrix *matrix, fk_span span, const fk_targets *targets,
                      void *scratch, void *out) {
    assert(targets->d == matrix->d && fk_is_aligned(scratch) && fk_is_aligned(targets->packed));
    const fk_frame frame = *targets->frame;
    row_tile *tile = (row_tile *)((char *)scratch + fk_buffer_bytes(matrix->d));
    bool finite = true;
    for (int64_t i = 0; i < span.count; i += TILE_ROWS) {
        const fk_span rows = fk_subspan(span, i, TILE_ROWS);
        for (int r = 0; r < TILE_ROWS; r++) {
            const int64_t row = fk_row_at(rows, fk_min(r, rows.count - 1));
            if (i + TILE_ROWS + r < span.count)
                fk_prefetch_row(matrix, fk_row_at(span, i + TILE_ROWS + r));
            BY_ELEMENT(fk_read_element(matrix), stage_row, matrix, row, &frame, scratch, tile, r);
        }
        real *to = (real *)out + i * targets->count;
        finite &= matrix->d <= NARROW_COLUMNS
                      ? measure_tile(true, matrix, rows, targets, tile, scratch, to)
                      : measure_tile(false, matrix, rows, targets, tile, scratch, to);
    }
    return finite;
}

INLINE void fold_columns(const real *values, double *columns, vdoubles *sum, int64_t column,
                         int64_t count) {
    const vdoubles x =
        load_doubles(sizeof(real) == 4 ? FK_FLOAT32 : FK_FLOAT64, values, column, count);
    const vdoubles before = load_doubles(FK_FLOAT64, columns, column, count);
    store_doubles(columns + column, (vdoubles){before.low + x.low, before.high + x.high}, count);
    sum->low += x.low;
    sum->high += x.high;
}

static void fold(const void *values, const int32_t *run_ends, int32_t runs, double *columns,
                 double *run_sums) {
    for (int32_t run = 0, first = 0; run < runs; first = run_ends[run++]) {
        const int32_t count = run_ends[run] - first;
        vdoubles sum = {{0}, {0}};
        BY_COLUMNS(count, fold_columns, (const real *)values + first, columns + first, &sum);
        run_sums[run] = sum_double_lanes(sum.low + sum.high);
    }
}

const fk_pair_kernels FK_FOR_ISA(TABLE) = {PANEL_POINTS, packed_bytes, scratch_bytes,
                                           pack,         distances,    fold};
