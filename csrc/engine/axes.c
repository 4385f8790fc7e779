// Finds the leading axes of some rows, for their sketches, by one step of subspace iteration on a
// sample. Any axes give the same labels; better ones only rule out a few more centres.
#include <stdlib.h>
#include <string.h>

#include "engine.h"

#define WIDTH FK_SKETCH_BYTES // of every matrix of axes; columns from FK_AXES on are zero
#define LEAST_NEW 1e-8f       // of an axis's squared length; less is only rounding
#define GRID_ROWS 64
#define GRID_REACH 3 // in typical coordinates; the few beyond are clamped

typedef float across[WIDTH];

typedef struct {
    fk_frame plain; // it changes no value
    void *buffer;
} workshop;

static fk_matrix floats(const float *values, int64_t n, int64_t d) {
    return (fk_matrix){.data = (const char *)values,
                       .n = n,
                       .d = d,
                       .row_stride = 4 * d,
                       .column_stride = 4,
                       .type = FK_FLOAT32};
}

static void multiply(workshop *shop, fk_matrix left, across *right, across *product) {
    shop->plain.axes = *right;
    fk_cpu()->project(&left, &shop->plain, fk_all_rows(&left), shop->buffer, *product);
}

// Gram-Schmidt. An axis that adds nothing new becomes zero.
static void make_orthonormal(across *axes, int64_t d) {
    across before = {0};
    for (int64_t column = 0; column < d; column++) {
        for (int j = 0; j < WIDTH; j++)
            before[j] += axes[column][j] * axes[column][j];
    }
    for (int axis = 0; axis < FK_AXES; axis++) {
        across shares = {0};
        for (int64_t column = 0; column < d; column++) {
            const float own = axes[column][axis];
            for (int j = 0; j < WIDTH; j++)
                shares[j] += own * axes[column][j];
        }
        const float squared = shares[axis];
        const float inverse = squared > LEAST_NEW * before[axis] + 0x1p-100f ? 1 / squared : 0;
        for (int j = 0; j < WIDTH; j++)
            shares[j] *= j > axis ? inverse : 0;
        shares[axis] = 1 - sqrtf(inverse);
        for (int64_t column = 0; column < d; column++) {
            const float own = axes[column][axis];
            for (int j = 0; j < WIDTH; j++)
                axes[column][j] -= own * shares[j];
        }
    }
}

// Each row as a direction in the frame, so that a few far ones cannot take the axes.
static void read_directions(const fk_matrix *matrix, const fk_frame *frame, int64_t count,
                            double *row, float *sample) {
    const int64_t d = matrix->d;
    for (int64_t i = 0; i < count; i++, sample += d) {
        fk_cpu()->read_rows(matrix, (fk_span){NULL, fk_sampled_row(matrix->n, count, i), 1}, row);
        const double length = sqrt(fk_squared_gap(row, frame->origin.doubles, d));
        const double inverse = length > 0 && length < INFINITY ? 1 / length : 0;
        for (int64_t column = 0; column < d; column++)
            sample[column] =
                inverse ? (float)((row[column] - frame->origin.doubles[column]) * inverse) : 0;
    }
}

// The first axis would set the step of the grid. A cosine transform shares it out among all.
static void even_out(workshop *shop, across *axes, int64_t d, across *turn, across *evened) {
    float cosines[8 * FK_AXES];
    for (int i = 0; i < 8 * FK_AXES; i++)
        cosines[i] = cosf(acosf(-1) * (float)i / (4 * FK_AXES)) * sqrtf(2.f / FK_AXES);
    memset(turn, 0, WIDTH * sizeof *turn);
    for (int i = 0; i < FK_AXES; i++) {
        for (int j = 0; j < FK_AXES; j++)
            turn[i][j] = cosines[(2 * i + 1) * (2 * j + 1) % (8 * FK_AXES)];
    }
    multiply(shop, floats(*axes, d, WIDTH), turn, evened);
}

// Shrinks the axes until they stretch no vector, which is all that the sketches' margin asks.
// Gershgorin's discs bound the stretch; each product in them is off by R / 2 at most.
static void shrink(workshop *shop, across *axes, int64_t d, float rounding, across *gram) {
    multiply(shop, fk_transposed(floats(*axes, d, WIDTH)), axes, gram);
    float most = 1;
    for (int i = 0; i < FK_AXES; i++) {
        float sum = 0;
        for (int j = 0; j < FK_AXES; j++)
            sum += fabsf(gram[i][j]);
        most = sum > most ? sum : most;
    }
    const float factor = 1 / sqrtf(most * (1 + WIDTH * rounding));
    for (int64_t i = 0; i < d * WIDTH; i++)
        axes[i / WIDTH][i % WIDTH] *= factor;
}

static int by_value(const void *left, const void *right) {
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

static float grid_reach(const fk_matrix *matrix, const fk_frame *frame, void *buffer,
                        across *products) {
    int64_t rows[GRID_ROWS];
    double squares[GRID_ROWS] = {0};
    const fk_span span = {rows, 0, fk_min(matrix->n, GRID_ROWS)};
    for (int64_t i = 0; i < span.count; i++)
        rows[i] = fk_sampled_row(matrix->n, span.count, i);
    fk_cpu()->project(matrix, frame, span, buffer, *products);
    for (int64_t i = 0; i < span.count; i++) {
        for (int j = 0; j < FK_AXES; j++)
            squares[i] += (double)products[i][j] * products[i][j];
        squares[i] = fmin(squares[i], 0x1p60);
    }
    qsort(squares, (size_t)span.count, sizeof *squares, by_value);
    return (float)(GRID_REACH * sqrt(squares[span.count * 3 / 4] / FK_AXES) + 0x1p-30);
}

fk_status fk_find_axes(fk_arena *owner, const fk_matrix *matrix, fk_frame *frame) {
    const int64_t d = matrix->d, count = fk_min(matrix->n, FK_AXES_ROWS);
    const int64_t longest = fk_round_up(fk_max(fk_max(d, count), WIDTH), FK_PAD);
    fk_arena arena = {0};
    void *zeros = fk_allocate_zeros(&arena, longest, sizeof(double));
    workshop shop = {{.origin = {zeros, zeros}, .scale = 1},
                     fk_allocate(&arena, fk_projection_bytes(longest), 1)};
    float *sample = fk_allocate(&arena, count * d, sizeof *sample);
    across *axes = fk_allocate_zeros(&arena, d, sizeof *axes);
    across *products = fk_allocate(&arena, longest, sizeof *products);
    across *found = fk_allocate(owner, d, sizeof *found);
    const bool failed = arena.failed || !found;
    if (!failed) {
        read_directions(matrix, frame, count, shop.buffer, sample);
        for (int64_t j = 0, starts = fk_min(count, FK_AXES); j < starts; j++) {
            for (int64_t column = 0; column < d; column++)
                axes[column][j] = sample[j * count / starts * d + column];
        }
        make_orthonormal(axes, d);
        multiply(&shop, floats(sample, count, d), axes, products);
        multiply(&shop, fk_transposed(floats(sample, count, d)), products, axes);
        make_orthonormal(axes, d);
        make_orthonormal(axes, d); // twice is enough in float32
        even_out(&shop, axes, d, products, found);
        shrink(&shop, found, d, frame->rounding, products);
        frame->axes = *found;
        frame->sketch_reach = grid_reach(matrix, frame, shop.buffer, products);
    }
    fk_release(&arena);
    return failed ? FK_NO_MEMORY : FK_OK;
}
