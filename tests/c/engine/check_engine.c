// Checks the C API against plain float64 loops: every instruction set, method and input type.
// It needs no Python, so it runs under sanitizers and under an emulator.
#include "check_engine.h"

fk_team team = {.threads = 3};

void check_labels(const problem *p, const double *centers, const int32_t *labels) {
    for (int64_t i = 0; i < p->n; i++)
        CHECK(labels[i] == nearest(p, i, centers));
}

void check_means(const problem *p, const int32_t *labels, const double *means, double tolerance) {
    double *sums = array(p->k * p->d, 8), *weights = array(p->k, 8);
    for (int64_t i = 0; i < p->n; i++) {
        const double weight = p->weights ? p->weights[i] : 1;
        weights[labels[i]] += weight;
        for (int64_t c = 0; c < p->d; c++)
            sums[labels[i] * p->d + c] += weight * p->values[i * p->d + c];
    }
    for (int64_t i = 0; i < p->k * p->d; i++)
        CHECK(weights[i / p->d] == 0 || fabs(means[i] - sums[i] / weights[i / p->d]) < tolerance);
    free(sums), free(weights);
}

double inertia_of(const problem *p, const int32_t *labels, const double *centers) {
    double sum = 0;
    for (int64_t i = 0; i < p->n; i++)
        sum += (p->weights ? p->weights[i] : 1) *
               squared(p->values + i * p->d, centers + labels[i] * p->d, p->d);
    return sum;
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
    const fk_top top = {(p->k + 1) / 2, array(p->n * p->k, 4), array(p->n * p->k, 8)};
    CHECK(fk_model_top(model, &p->matrix, &top, &team) == FK_OK);
    for (int64_t i = 0; i < p->n * top.count; i++) {
        const double *x = p->values + i / top.count * p->d;
        int64_t nearer = 0;
        for (int64_t j = 0; j < p->k; j++)
            nearer += squared(x, centers + j * p->d, p->d) < top.distances[i] * (1 - 1e-12);
        CHECK(nearer <= i % top.count);
        CHECK(is_close(top.distances[i], squared(x, centers + top.labels[i] * p->d, p->d), 1e-12));
    }
    fk_model_destroy(model);
    free(labels), free(distances), free(top.labels), free(top.distances);
}

static void check_lloyd(const problem *p, fk_method method, int64_t groups, int64_t memory) {
    fk_rows *rows;
    fk_run *run;
    fk_range values, weights;
    CHECK(fk_rows_create(&p->matrix, p->weights, memory, method, &team, &rows) == FK_OK);
    fk_rows_ranges(rows, &values, &weights);
    const fk_sum_format format =
        fk_sum_format_for(p->n, p->d, values, p->weights ? &weights : NULL);
    double *centers[2] = {array(p->k * p->d, 8), array(p->k * p->d, 8)};
    double *totals = array(p->k * format.width, 8), *closest = array(p->n, 8),
           *masses = array(p->k, 8);
    int64_t *chosen = array(p->k, 8);
    int32_t *labels = memset(array(p->n, 4), -1, (size_t)(4 * p->n));

    CHECK(fk_seed(rows, p->k, 7, true, &team, closest, chosen) == FK_OK);
    for (int64_t j = 0; j < p->k; j++)
        memcpy(centers[0] + j * p->d, p->values + chosen[j] * p->d, (size_t)(8 * p->d));
    const fk_run_state state = {p->k, centers[1], labels, totals};
    CHECK(fk_run_create(rows, &format, state, groups, team.threads, &run) == FK_OK);
    for (int step = 0; step < 4; step++) {
        double *now = centers[0]; // it is updated in place, which the run must not notice
        CHECK(fk_run_step(run, now, &team) == FK_OK);
        check_labels(p, now, labels);
        for (int64_t i = 0; step == 0 && i < p->n; i++)
            CHECK(is_close(closest[i], squared(p->values + i * p->d, now + labels[i] * p->d, p->d),
                           1e-13));
        CHECK(fk_means(&format, totals, p->k, false, state.centers, &team, now, masses,
                       &(fk_update){0}) == FK_OK);
        check_means(p, labels, now, 1e-12);
    }
    check_start(p, rows, centers[0]);
    check_fixed_centers(p, method, centers[0]);
    fk_run_destroy(run);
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
        check_start_cases();
        for (int variant = 0; variant < FK_ELEMENT_COUNT * (int)(sizeof shapes / sizeof *shapes);
             variant++) {
            const int64_t *shape = shapes[variant / FK_ELEMENT_COUNT];
            problem p = make_problem(
                shape[0], shape[1], shape[2], (fk_element)(variant % FK_ELEMENT_COUNT),
                (variety){.by_column = variant % 5 == 1, .weighted = variant % 7 % 3 == 1});
            for (int method = FK_AUTO; method <= (p.d <= 4 ? FK_BOXES : FK_SKETCHES); method++) {
                snprintf(current, sizeof current, "%s, variant %d, method %d", fk_isa(), variant,
                         method);
                check_lloyd(&p, (fk_method)method, variant % 7 % 4,
                            variant % 5 == 2 ? 9000 : 1 << 30);
            }
            check_silhouette(&p);
            check_whole_fits(&p);
            check_sparse(p.n, p.d, p.k, variant);
            free_problem(&p);
        }
    }
    check_solvers();
    check_threads();
    return report();
}
