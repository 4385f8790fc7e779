// One column against a plain dynamic programme, and size limits against their own prices.
#include "check_engine.h"

static void check_line(int64_t n, double penalty) {
    snprintf(current, sizeof current, "a line of %d, at a penalty of %g", (int)n, penalty);
    double *values = array(n, 8), *weights = array(n, 8), *least = array(n + 1, 8);
    for (int64_t i = 0; i < n; i++)
        values[i] = (i ? values[i - 1] : 0) + pow(uniform(), 4), weights[i] = 1.5 + uniform();
    least[0] = 0;
    for (int64_t end = 1; end <= n; end++) {
        double weight = 0, sum = 0, squares = 0;
        least[end] = INFINITY;
        for (int64_t i = end - 1; i >= 0; i--) {
            const double x = values[i] - values[end - 1];
            weight += weights[i], sum += weights[i] * x, squares += weights[i] * x * x;
            least[end] = fmin(least[end], least[i] + penalty + squares - sum * sum / weight);
        }
    }
    fk_classes found = {.edges = array(n + 1, 8)};
    CHECK(fk_cut_line(values, weights, n, penalty, &team, &found) == FK_OK);
    CHECK(is_close(found.inertia + penalty * (double)found.count, least[n], 1e-10));
    CHECK(found.edges[0] == 0 && found.edges[found.count] == n);
    free(values), free(weights), free(least), free(found.edges);
}

static void check_limits(int64_t n, int64_t k, int64_t slack) {
    snprintf(current, sizeof current, "%d rows in %d limited clusters", (int)n, (int)k);
    problem p = make_problem(n, 3, k, FK_FLOAT32, (variety){0});
    const fk_top listed = {k < 2 ? k : 2, array(2 * n, 4), array(2 * n, 8)};
    int32_t *labels = array(n, 4);
    double *prices = array(k, 8);
    int64_t *sizes = array(k, 8);
    for (int64_t j = 0; j < k; j++)
        prices[j] = 0, sizes[j] = 0;
    fk_model *model;
    CHECK(fk_model_create(p.values, k, &p.matrix, FK_AUTO, &team, &model) == FK_OK);
    CHECK(fk_model_top(model, &p.matrix, &listed, &team) == FK_OK);
    fk_model_destroy(model);
    const fk_transport given = {p.matrix, p.values, k,     n / k - slack, (n + k - 1) / k + slack,
                                prices,   listed,   labels};
    CHECK(fk_keep_limits(&given, &team) == FK_OK);
    for (int64_t row = 0; row < n; row++) {
        const double *x = p.values + 3 * row;
        const double own = squared(x, p.values + 3 * labels[row], 3) + prices[labels[row]];
        for (int64_t j = 0; j < k; j++)
            CHECK(own <= squared(x, p.values + 3 * j, 3) + prices[j] + 1e-9);
        sizes[labels[row]]++;
    }
    for (int64_t j = 0; j < k; j++) {
        CHECK(given.fewest <= sizes[j] && sizes[j] <= given.most);
        CHECK(prices[j] == 0 || sizes[j] == (prices[j] > 0 ? given.most : given.fewest));
    }
    free(listed.labels), free(listed.distances), free(labels), free(prices), free(sizes);
    free_problem(&p);
}

void check_solvers(void) {
    for (double penalty = 1e-6; penalty < 1e10; penalty *= 100)
        check_line(1, penalty), check_line(2, penalty), check_line(300, penalty);
    check_line(5000, 3e7);
    for (int64_t slack = 0; slack < 3; slack++)
        check_limits(5, 1, slack), check_limits(100, 7, slack), check_limits(2000, 40, slack);
}
