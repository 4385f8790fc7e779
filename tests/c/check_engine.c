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
static double store_value(fk_element type, char *at) {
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
static problem make_problem(int64_t n, int64_t d, int64_t k, fk_element type, bool by_column,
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

// A start rounds its means, so they are compared after adding an `offset`.
static void check_means(const problem *p, const int32_t *labels, const double *means,
                        double offset) {
    double *sums = array(p->k * p->d, 8), *weights = array(p->k, 8);
    for (int64_t i = 0; i < p->n; i++) {
        const double weight = p->weights ? p->weights[i] : 1;
        weights[labels[i]] += weight;
        for (int64_t c = 0; c < p->d; c++)
            sums[labels[i] * p->d + c] += weight * p->values[i * p->d + c];
    }
    for (int64_t i = 0; i < p->k * p->d; i++)
        CHECK(weights[i / p->d] == 0 ||
              is_close(means[i] + offset, sums[i] / weights[i / p->d] + offset, 1e-12));
    free(sums), free(weights);
}

static double inertia_of(const problem *p, const int32_t *labels, const double *centers) {
    double sum = 0;
    for (int64_t i = 0; i < p->n; i++)
        sum += (p->weights ? p->weights[i] : 1) *
               squared(p->values + i * p->d, centers + labels[i] * p->d, p->d);
    return sum;
}

// The halves of each cluster make up the whole, and no row is left that should change cluster.
static void check_start(const problem *p, fk_rows *rows, const double *centers) {
    const int64_t k = p->k, d = p->d;
    int64_t *list = array(p->n, 8);
    int32_t *labels = array(p->n, 4);
    double *means = array(k * d, 8), *masses = array(k, 8);
    for (int64_t i = 0; i < p->n; i++)
        list[i] = i;
    fk_shard *shard;
    CHECK(fk_shard_create(rows, k, NULL, 0, team.threads, labels, NULL, &shard) == FK_OK);
    CHECK(fk_shard_batch(shard, &(fk_batch){list, p->n, centers, 0, means, masses}, &team) ==
          FK_OK);
    check_labels(p, centers, labels);
    check_means(p, labels, means, 100);

    const fk_survey s = {
        list,        labels,        p->n, k, means, 5, array(2 * k * d, 8), array(2 * k, 8),
        array(k, 8), array(p->n, 8)};
    CHECK(fk_bisect(rows, &s, &team) == FK_OK);
    for (int64_t i = 0; i < k * d; i++) {
        const double *halves = s.halves + i / d * d + i, *parts = s.masses + i / d * 2;
        CHECK(is_close(parts[0] * halves[0] + parts[1] * halves[d] + 1,
                       masses[i / d] * means[i] + 1, 1e-11));
    }

    double inertia;
    CHECK(fk_transfer_rows(rows, &(fk_partition){k, labels, means, masses}, 0, &team, &inertia) ==
          FK_OK);
    check_means(p, labels, means, 100);
    CHECK(is_close(inertia, inertia_of(p, labels, means), 1e-9));
    for (int64_t i = 0; i < p->n * k; i++) {
        const int64_t own = labels[i / k], other = i % k;
        const double w = p->weights ? p->weights[i / k] : 1, *x = p->values + i / k * d;
        CHECK(other == own || w == 0 || masses[own] < 1.001 * w ||
              squared(x, means + other * d, d) / (1 + w / masses[other]) >=
                  squared(x, means + own * d, d) / (1 - w / masses[own]) * (1 - 1e-9));
    }

    double total = 0;
    for (int64_t j = 0; j < k; j++)
        total += masses[j];
    CHECK(fk_merge_costs(means, masses, k, d, &team, s.gains) == FK_OK);
    CHECK(fk_merge(means, masses, k, d, 1, false, &team) == FK_OK);
    check_means(p, memset(labels, 0, (size_t)(4 * p->n)), means, 100);
    CHECK(is_close(masses[0], total, 1e-12));
    fk_shard_destroy(shard);
    free(list), free(labels), free(means), free(masses);
    free(s.halves), free(s.masses), free(s.gains), free(s.distances);
}

static void check_flatten(const problem *p) {
    fk_matrix some = p->matrix;
    const int64_t n = some.n = p->n < 40 ? p->n : 40;
    double *flat = array(n * n, 8);
    CHECK(fk_flatten(&some, false, &team, flat) == FK_OK);
    for (int64_t i = 0; i < n * n; i++)
        CHECK(is_close(squared(flat + i / n * n, flat + i % n * n, n) + 1,
                       squared(p->values + i / n * p->d, p->values + i % n * p->d, p->d) + 1,
                       1e-8));
    free(flat);
}

static void check_fixed_centers(const problem *p, fk_method method, const double *centers) {
    const bool is_double = p->matrix.type == FK_FLOAT64;
    int32_t *labels = array(p->n, 4);
    void *distances = array(p->n * p->k, is_double ? 8 : 4);
    fk_model *model;
    CHECK(fk_model_create(centers, p->k, &p->matrix, method, &team, &model) == FK_OK);
    CHECK(fk_model_assign(model, &p->matrix, &team, labels, NULL) == FK_OK);
    check_labels(p, centers, labels);
    CHECK(fk_transform(&p->matrix, centers, p->k, &team, distances) == FK_OK);
    for (int64_t i = 0; i < p->n * p->k; i++) {
        const double exact =
            sqrt(squared(p->values + i / p->k * p->d, centers + i % p->k * p->d, p->d));
        CHECK(is_double ? is_close(((double *)distances)[i], exact, 1e-9)
                        : is_close(((float *)distances)[i], exact, 1e-4));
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
        check_means(p, labels, other, 0);
    }
    check_start(p, rows, centers[0]);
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

// Without strength, each pixel takes its nearest entry. With it, a grey between two entries mixes.
static void check_dithering(int64_t width, int64_t height, int channels) {
    const int64_t n = width * height, k = 70;
    uint8_t *pixels = array(n, 4), *palette = array(k, 4);
    int32_t *labels = array(n, 4);
    for (int64_t i = 0; i < 4 * (n + k); i++)
        *(i < 4 * n ? pixels + i : palette + i - 4 * n) =
            i % 4 == 3 ? 255 : (uint8_t)(256 * uniform());
    fk_dithering job = {{pixels, width, height}, 0, height, palette, k, channels, 0, 1e4f, labels};
    CHECK(fk_dither(&job, &team) == FK_OK);
    for (int64_t i = 0; i < n; i++) {
        int64_t least = INT64_MAX;
        for (int64_t j = 0; j < k; j++) {
            int64_t gap = 0;
            for (int c = 0; c < 3; c++)
                gap += (pixels[4 * i + c] - palette[4 * j + c]) *
                       (pixels[4 * i + c] - palette[4 * j + c]);
            least = gap * k + j < least ? gap * k + j : least;
        }
        CHECK(labels[i] == least % k);
    }
    for (int64_t i = 0; i < n; i++)
        memcpy(pixels + 4 * i, "\x0a\x0a\x0a\xff", 4);
    memcpy(palette, "\x08\x08\x08\xff\x0c\x0c\x0c\xff", 8);
    job.k = 2, job.strength = 1;
    CHECK(fk_dither(&job, &team) == FK_OK);
    double light = 0;
    for (int64_t i = 0; i < n; i++)
        light += labels[i];
    CHECK(fabs(light / (double)n - 0.5) < 0.1);
    free(pixels), free(palette), free(labels);
}

int main(void) {
    static const int64_t shapes[][3] = {{1, 1, 1},    {15, 2, 4},   {33, 7, 13},   {1201, 3, 11},
                                        {700, 4, 37}, {97, 17, 25}, {1031, 65, 9}, {130, 131, 50}};
    for (int isa = 0; fk_available_isa(isa); isa++) {
        fk_select_isa(fk_available_isa(isa));
        printf("checking %s\n", fk_isa());
        snprintf(current, sizeof current, "%s, dithering", fk_isa());
        check_dithering(53, 131, 3), check_dithering(40, 3, 4);
        for (int variant = 0; variant < 4 * (int)(sizeof shapes / sizeof *shapes); variant++) {
            const int64_t *shape = shapes[variant / 4];
            problem p = make_problem(shape[0], shape[1], shape[2], (fk_element)(variant % 4),
                                     variant % 5 == 1, variant % 3 == 1);
            const int before = failed;
            for (int method = FK_AUTO; method <= FK_BOXES; method++) {
                snprintf(current, sizeof current, "%s, variant %d, method %d", fk_isa(), variant,
                         method);
                check_lloyd(&p, (fk_method)method, variant % 7 % 4,
                            variant % 6 == 2 ? 9000 : 1 << 30);
            }
            check_silhouette(&p);
            check_flatten(&p);
            passed += failed == before;
            free((void *)p.matrix.data), free(p.values), free(p.weights);
        }
    }
    printf("%d passed, %d failed\n", passed, failed);
    return failed != 0;
}
