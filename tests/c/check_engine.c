// Checks the C API against plain float64 loops: every instruction set, method and input type.
// It needs no Python, so it runs under sanitizers and under an emulator.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fastkm.h"

#define CHECK(condition) check(condition, #condition, __LINE__)

typedef struct {
    fk_matrix matrix;
    double *values, *weights; // the rows in float64
    int64_t n, d, k;
} problem;

static char current[200];
static int passed, failed;
static fk_team team = {.threads = 3};

static void check(bool holds, const char *what, int line) {
    if (!holds && failed++ < 20)
        printf("line %d: %s fails for %s\n", line, what, current);
}

static double uniform(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005 + 1442695040888963407;
    return (double)(state >> 11) * 0x1p-53;
}

static void *array(int64_t count, size_t size) { return calloc((size_t)count, size); }

static double squared(const double *a, const double *b, int64_t d) {
    double sum = 0;
    for (int64_t i = 0; i < d; i++)
        sum += (a[i] - b[i]) * (a[i] - b[i]);
    return sum;
}

static bool is_close(double a, double b, double tolerance) {
    return fabs(a - b) <= tolerance * fabs(b);
}

// Writes one random value, and returns what it is without the engine's help.
static double store_value(fk_type type, char *at) {
    const double x = 40 * floor(3 * uniform()) + 50 * uniform();
    const float single = (float)x;
    const int fraction = (int)(x * 7), exponent = (int)(4 * uniform());
    const uint16_t half = (uint16_t)((15 + exponent) << 10 | fraction);
    switch (type) {
    case FK_FLOAT64:
        return memcpy(at, &x, 8), x;
    case FK_FLOAT32:
        return memcpy(at, &single, 4), single;
    case FK_FLOAT16:
        return memcpy(at, &half, 2), ldexp(1 + fraction / 1024.0, exponent);
    default:
        return *(uint8_t *)at = (uint8_t)x;
    }
}

// The data has no slack, so that a sanitizer sees any read past its end.
static problem make_problem(int64_t n, int64_t d, int64_t k, fk_type type, bool by_column,
                            bool weighted) {
    const int64_t size = 8 >> type;
    char *data = array(n * d, (size_t)size);
    problem p = {
        {data, n, d, by_column ? size : d * size, by_column ? n * size : size, type, false},
        array(n * d, 8),
        weighted ? array(n, 8) : NULL,
        n,
        d,
        k};
    for (int64_t i = 0; i < n * d; i++)
        p.values[i] =
            store_value(type, data + i / d * p.matrix.row_stride + i % d * p.matrix.column_stride);
    for (int64_t i = 0; weighted && i < n; i++)
        p.weights[i] = i % 5 == 4 ? 0 : uniform();
    return p;
}

static void check_labels(const problem *p, const double *centers, const int32_t *labels) {
    for (int64_t i = 0; i < p->n; i++) {
        int64_t best = 0;
        double least = INFINITY;
        for (int64_t j = 0; j < p->k; j++) {
            const double distance = squared(p->values + i * p->d, centers + j * p->d, p->d);
            best = distance < least ? j : best;
            least = fmin(distance, least);
        }
        CHECK(labels[i] == best);
    }
}

static void check_means(const problem *p, const int32_t *labels, const double *means) {
    double *sums = array(p->k * p->d, 8), *weights = array(p->k, 8);
    for (int64_t i = 0; i < p->n; i++) {
        const double weight = p->weights ? p->weights[i] : 1;
        weights[labels[i]] += weight;
        for (int64_t c = 0; c < p->d; c++)
            sums[labels[i] * p->d + c] += weight * p->values[i * p->d + c];
    }
    for (int64_t i = 0; i < p->k * p->d; i++)
        CHECK(weights[i / p->d] == 0 || is_close(means[i], sums[i] / weights[i / p->d], 1e-12));
    free(sums), free(weights);
}

static void check_batch_and_split(const problem *p, fk_rows *rows, const fk_grid *grid,
                                  const double *centers) {
    int64_t *list = array(p->n, 8);
    int32_t *labels = array(p->n, 4);
    double *totals = array(p->k * grid->width, 8), *next = array(2 * p->k * p->d, 8),
           *shares = array(p->k, 8);
    for (int64_t i = 0; i < p->n; i++)
        list[i] = i;
    fk_shard *shard;
    CHECK(fk_shard_create(rows, p->k, grid, 0, team.threads, labels, totals, &shard) == FK_OK);
    CHECK(fk_shard_batch(shard, &(fk_batch){list, p->n, centers, 0, next, NULL}, &team) == FK_OK);
    check_labels(p, centers, labels);
    check_means(p, labels, next);
    CHECK(fk_bisect(rows, list, labels, p->n, p->k, &team, next, shares) == FK_OK);
    for (int64_t j = 0; j < p->k; j++)
        CHECK(shares[j] >= 0 && shares[j] <= 1 + 1e-12);
    fk_shard_destroy(shard);
    free(list), free(labels), free(totals), free(next), free(shares);
}

static void check_fixed_centers(const problem *p, fk_method method, const double *centers) {
    const bool wide = p->matrix.type == FK_FLOAT64;
    int32_t *labels = array(p->n, 4);
    void *distances = array(p->n * p->k, wide ? 8 : 4);
    fk_model *model;
    CHECK(fk_model_create(centers, p->k, &p->matrix, method, &team, &model) == FK_OK);
    CHECK(fk_model_assign(model, &p->matrix, &team, labels, NULL) == FK_OK);
    check_labels(p, centers, labels);
    CHECK(fk_transform(&p->matrix, centers, p->k, &team, distances) == FK_OK);
    for (int64_t i = 0; i < p->n * p->k; i++) {
        const double exact =
            sqrt(squared(p->values + i / p->k * p->d, centers + i % p->k * p->d, p->d));
        CHECK(wide ? is_close(((double *)distances)[i], exact, 1e-9)
                   : is_close(((float *)distances)[i], exact, 1e-4));
    }
    CHECK(p->k == 1 || fk_neighbours(centers, p->k, p->d, &team, labels) == FK_OK);
    for (int64_t i = 0; p->k > 1 && i < p->k * p->k; i++) {
        const double *own = centers + i / p->k * p->d;
        CHECK(i / p->k == i % p->k || squared(own, centers + labels[i / p->k] * p->d, p->d) <=
                                          squared(own, centers + i % p->k * p->d, p->d));
    }
    fk_model_destroy(model);
    free(labels), free(distances);
}

static void check_lloyd(const problem *p, fk_method method, int64_t groups, int64_t memory) {
    fk_rows *rows;
    fk_shard *shard;
    fk_range values, weights;
    CHECK(fk_rows_create(&p->matrix, p->weights, memory, method, &team, &rows) == FK_OK);
    fk_rows_ranges(rows, &values, &weights);
    const fk_grid grid = fk_grid_for(p->n, p->d, values, p->weights ? &weights : NULL);
    double *centers[2] = {array(p->k * p->d, 8), array(p->k * p->d, 8)};
    double *totals = array(p->k * grid.width, 8), *closest = array(p->n, 8),
           *masses = array(p->k, 8);
    int64_t *chosen = array(p->k, 8), changed;
    int32_t *labels = memset(array(p->n, 4), -1, (size_t)(4 * p->n));

    CHECK(fk_seed(rows, p->k, 5, 7, true, &team, closest, chosen) == FK_OK);
    for (int64_t j = 0; j < p->k; j++)
        memcpy(centers[0] + j * p->d, p->values + chosen[j] * p->d, (size_t)(8 * p->d));
    CHECK(fk_shard_create(rows, p->k, &grid, groups, team.threads, labels, totals, &shard) ==
          FK_OK);
    for (int step = 0; step < 4; step++) {
        double *now = centers[step % 2], *other = centers[1 - step % 2];
        CHECK(fk_shard_step(shard, now, step ? other : NULL, &team, &changed) == FK_OK);
        check_labels(p, now, labels);
        for (int64_t i = 0; step == 0 && i < p->n; i++)
            CHECK(is_close(closest[i], squared(p->values + i * p->d, now + labels[i] * p->d, p->d),
                           1e-13));
        CHECK(fk_means(&grid, totals, p->k, false, now, &team, other, masses, &(fk_update){0}) ==
              FK_OK);
        check_means(p, labels, other);
    }
    check_batch_and_split(p, rows, &grid, centers[0]);
    check_fixed_centers(p, method, centers[0]);
    fk_shard_destroy(shard);
    fk_rows_destroy(rows);
    free(centers[0]), free(centers[1]), free(totals), free(closest), free(masses), free(chosen),
        free(labels);
}

static void check_silhouette(const problem *p) {
    int64_t *order = array(p->n, 8), *sizes = array(p->k, 8);
    int32_t *labels = array(p->n, 4);
    fk_row_sums *sums = array(p->n, sizeof *sums);
    for (int64_t i = 0; i < p->n; i++) {
        order[i] = i;
        sizes[labels[i] = (int32_t)(i * p->k / p->n)]++;
        sums[i].nearest = INFINITY;
    }
    const fk_silhouette job = {order, labels, sizes, NULL, NULL, sums};
    CHECK(fk_silhouette_sums(&p->matrix, &job, 0, p->n, &team) == FK_OK);
    for (int64_t i = 0; i < p->n; i += 17) {
        double by_side[2] = {0};
        for (int64_t j = 0; j < p->n; j++)
            by_side[labels[i] == labels[j]] +=
                sqrt(squared(p->values + i * p->d, p->values + j * p->d, p->d));
        CHECK(is_close(sums[i].others, by_side[0], 1e-6) &&
              is_close(sums[i].own, by_side[1], 1e-6));
    }
    free(order), free(sizes), free(labels), free(sums);
}

int main(void) {
    static const int64_t shapes[][3] = {{1, 1, 1},    {15, 2, 4},   {33, 7, 13},   {1201, 3, 11},
                                        {700, 4, 37}, {97, 17, 25}, {1031, 65, 9}, {130, 131, 50}};
    for (int isa = 0; fk_available_isa(isa); isa++) {
        fk_select_isa(fk_available_isa(isa));
        printf("checking %s\n", fk_isa());
        for (int variant = 0; variant < 4 * (int)(sizeof shapes / sizeof *shapes); variant++) {
            const int64_t *shape = shapes[variant / 4];
            problem p = make_problem(shape[0], shape[1], shape[2], (fk_type)(variant % 4),
                                     variant % 5 == 1, variant % 3 == 1);
            const int before = failed;
            for (int method = FK_AUTO; method <= FK_BOXES; method++) {
                snprintf(current, sizeof current, "%s, variant %d, method %d", fk_isa(), variant,
                         method);
                check_lloyd(&p, (fk_method)method, variant % 7 % 4,
                            variant % 6 == 2 ? 9000 : 1 << 30);
            }
            check_silhouette(&p);
            passed += failed == before;
            free((void *)p.matrix.data), free(p.values), free(p.weights);
        }
    }
    printf("%d passed, %d failed\n", passed, failed);
    return failed != 0;
}
