// Sparse rows, against plain float64 loops over their dense copy.
#include "sparse/sparse.h"

#include "check_engine.h"

// Zeros most of a problem's values, and stores the others with their columns in falling order.
static fk_matrix thin_out(problem *p, bool is_long) {
    int64_t count = 0;
    for (int64_t i = 0; i < p->n * p->d; i++)
        count += (p->values[i] *= uniform() * (double)(i % p->d + 1) < 1.5) != 0;
    const bool is_single = p->matrix.type == FK_FLOAT32;
    void *values = array(count + !count, is_single ? 4 : 8);
    void *parts[] = {array(p->n + 1, is_long ? 8 : 4), array(count + !count, is_long ? 8 : 4)};
    for (int64_t row = 0, at = 0; row < p->n; row++) {
        for (int64_t column = p->d - 1; column >= 0; column--) {
            const double value = p->values[row * p->d + column];
            if (value == 0)
                continue;
            is_single ? (((float *)values)[at] = (float)value) : (((double *)values)[at] = value);
            is_long ? (((int64_t *)parts[1])[at] = column) : (((int32_t *)parts[1])[at] = column);
            at++;
        }
        is_long ? (((int64_t *)parts[0])[row + 1] = at) : (((int32_t *)parts[0])[row + 1] = at);
    }
    return (fk_matrix){.data = values,
                       .n = p->n,
                       .d = p->d,
                       .type = p->matrix.type,
                       .row_starts = parts[0],
                       .stored_columns = parts[1],
                       .has_long_indices = is_long};
}

static double *spread(const fk_points *points, int64_t k, int64_t d) {
    int64_t *starts = array(d + 1, 8), most = fk_points_list(points, starts, NULL, NULL);
    int32_t *labels = array(most + 1, 4);
    double *values = array(most + 1, 8), *centers = array(k * d, 8);
    fk_points_list(points, starts, labels, values);
    for (int64_t column = 0; column < d; column++) {
        for (int64_t at = starts[column]; at < starts[column + 1]; at++)
            centers[labels[at] * d + column] = values[at];
    }
    free(starts), free(labels), free(values);
    return centers;
}

static void check_distances(const problem *p, fk_sparse *rows, const fk_points *points,
                            int32_t *labels) {
    double *centers = spread(points, p->k, p->d), *own = array(p->n, 8), *sums = array(p->n, 8);
    double *all = array(p->n * p->k, 8);
    CHECK(fk_sparse_assign(rows, points, true, &team, labels, own) == FK_OK);
    const fk_pairs_wanted each = {.out = all}, added = {.run_ends = &p->k, .runs = 1, .out = sums};
    CHECK(fk_sparse_transform(rows, NULL, p->n, points, &each, &team) == FK_OK);
    CHECK(fk_sparse_transform(rows, NULL, p->n, points, &added, &team) == FK_OK);
    for (int64_t i = 0; i < p->n; i++) {
        const double *row = p->values + i * p->d;
        double sum = 0;
        CHECK(is_close(own[i], squared(row, centers + labels[i] * p->d, p->d), 1e-12));
        for (int64_t j = 0; j < p->k; j++) {
            const double distance = squared(row, centers + j * p->d, p->d);
            CHECK(distance >= own[i] * (1 - 1e-12));
            CHECK(is_close(all[i * p->k + j], sqrt(distance), 1e-9));
            sum += sqrt(distance);
        }
        CHECK(is_close(sums[i], sum, 1e-9));
    }
    free(centers), free(own), free(sums), free(all);
}

static fk_points *check_update(const problem *p, fk_sparse *rows, const fk_points *previous,
                               const int32_t *labels) {
    const fk_range weight_range = p->weights ? fk_weight_range(p->weights, p->n) : (fk_range){1, 1};
    const fk_sum_format format =
        fk_sum_format_for(p->n, p->d, fk_sparse_range(rows), p->weights ? &weight_range : NULL);
    fk_points *points;
    fk_update update;
    double *weights = array(p->k, 8);
    CHECK(fk_sparse_means_of(rows, &format, p->weights, labels, previous, &team, &points, weights,
                             &update) == FK_OK);
    double *before = spread(previous, p->k, p->d), *after = spread(points, p->k, p->d), gain = 0;
    check_means(p, labels, after, 1e-12);
    for (int64_t j = 0; j < p->k; j++)
        gain += weights[j] * squared(before + j * p->d, after + j * p->d, p->d);
    CHECK(is_close(update.shift, squared(before, after, p->k * p->d), 1e-10));
    CHECK(is_close(update.gain, gain, 1e-10));
    free(weights), free(before), free(after);
    return points;
}

// From k rows alone, every other finds a cluster, and the inertia is that of those labels.
static void check_moves(const problem *p, fk_sparse *rows, const fk_points *previous) {
    fk_sparse_partition found = {p->k,           array(p->n, 4), array(p->n, 8),
                                 array(p->n, 4), array(p->n, 8), 0};
    for (int64_t i = 0; i < p->n; i++)
        found.labels[i] = i < p->k ? (int32_t)i : -1;
    CHECK(fk_sparse_hartigan(rows, p->weights, &found, 0, 50, &team) == FK_OK);
    for (int64_t i = 0; i < p->n; i++) {
        CHECK(found.labels[i] >= 0 || p->weights[i] == 0);
        found.labels[i] = (int32_t)fk_max(0, found.labels[i]);
    }
    fk_points *means = check_update(p, rows, previous, found.labels);
    double *centers = spread(means, p->k, p->d);
    const double unit =
        ldexp(1, 2 * ilogb(fk_sparse_range(rows).largest) +
                     (p->weights ? ilogb(fk_weight_range(p->weights, p->n).largest) : 0));
    CHECK(is_close(found.inertia + 1, inertia_of(p, found.labels, centers) / unit + 1, 1e-9));
    fk_points_destroy(means);
    free(centers), free(found.labels), free(found.costs), free(found.others), free(found.margins);
}

void check_sparse(int64_t n, int64_t d, int64_t k, int variant) {
    snprintf(current, sizeof current, "%s, sparse variant %d", fk_isa(), variant);
    problem p = make_problem(n, d, k, variant % 2 ? FK_FLOAT32 : FK_FLOAT64,
                             (variety){.weighted = variant % 3 == 1});
    const fk_matrix matrix = thin_out(&p, variant % 4 > 1),
                    head = fk_submatrix(&matrix, 0, k, 0, d);
    double *copy = array(n * d, 8);
    fk_read_rows(&matrix, copy);
    CHECK(squared(copy, p.values, n * d) == 0);
    fk_sparse *rows, *first;
    fk_points *points;
    CHECK(fk_sparse_create(&matrix, NULL, &team, &rows) == FK_OK);
    CHECK(fk_sparse_create(&head, NULL, &team, &first) == FK_OK);
    CHECK(fk_points_create(first, &team, &points) == FK_OK);
    int32_t *labels = array(n, 4);
    for (int step = 0; step < 2; step++) {
        check_distances(&p, rows, points, labels);
        fk_points *next = check_update(&p, rows, points, labels);
        fk_points_destroy(points);
        points = next;
    }
    check_moves(&p, rows, points);
    fk_points_destroy(points), fk_sparse_destroy(rows), fk_sparse_destroy(first);
    free((void *)matrix.data), free((void *)matrix.row_starts), free((void *)matrix.stored_columns);
    free(labels), free(copy), free_problem(&p);
}
