// The default start's parts, against plain float64 loops and cases worked by hand.
#include "start/start.h"

#include "check_engine.h"

static uint64_t random_state = 1;

// The halves of each cluster make up the whole, as do its cells.
static void check_survey(const problem *p, const fk_starter *s, const fk_partition *clusters,
                         double tolerance) {
    const int64_t k = p->k, d = p->d;
    FK_SCOPED fk_arena arena = {0};
    fk_survey found = fk_allocate_survey(&arena, s, k);
    fk_copy(found.centers, clusters->centers, k * d);
    for (int64_t i = 0; i < p->n; i++)
        found.indices[i] = i, found.labels[i] = clusters->labels[i];
    CHECK(fk_take_survey(s, &found, k, p->n) == FK_OK);
    CHECK(is_close(found.inertia + 1, inertia_of(p, found.labels, found.centers) + 1, tolerance));
    for (int64_t i = 0; i < k * d; i++) {
        const double *halves = found.splits.halves + i / d * d + i, mass = clusters->masses[i / d];
        const double *parts = found.splits.masses + i / d * 2;
        CHECK(fabs(parts[0] * halves[0] + parts[1] * halves[d] - mass * found.centers[i]) <=
              tolerance * mass);
    }
    for (int64_t i = 1; i < found.neighbours; i++)
        CHECK(found.merges[i - 1] <= found.merges[i]);

    fk_matrix cells;
    double *weights;
    CHECK(fk_make_cells(s, &found, 50 * k, &arena, &cells, &weights) == FK_OK);
    CHECK(cells.n >= fk_min(p->n / 4, 10 * k) && cells.n <= 51 * k);
    for (int64_t column = 0; column < d; column++) {
        double gap = 0;
        for (int64_t j = 0; j < k; j++)
            gap += clusters->masses[j] * clusters->centers[j * d + column];
        for (int64_t i = 0; i < cells.n; i++)
            gap -= weights[i] * ((const double *)cells.data)[i * d + column];
        CHECK(fabs(gap) <= tolerance * (double)p->n);
    }
}

// No row is left that should change cluster.
static void check_moves(const problem *p, const fk_starter *s, const double *centers,
                        double tolerance) {
    const int64_t k = p->k, d = p->d;
    const fk_partition clusters = {k, array(p->n, 4), array(k * d, 8), array(k, 8)};
    const double *means = clusters.centers, *masses = clusters.masses;
    fk_copy(clusters.centers, centers, k * d);
    CHECK(fk_take_batches(s, (fk_span){NULL, 0, p->n}, 1, 0, &clusters) == FK_OK);
    if (!s->draft)
        check_labels(p, centers, clusters.labels);
    check_means(p, clusters.labels, means, tolerance);
    check_survey(p, s, &clusters, tolerance);

    double inertia, total = 0;
    for (int call = 0; call < 2; call++) // noise can need more passes than one call takes
        CHECK(fk_settle(s, &clusters, 0, &inertia) == FK_OK);
    check_means(p, clusters.labels, means, tolerance);
    CHECK(is_close(inertia + 1, inertia_of(p, clusters.labels, means) + 1, tolerance));
    for (int64_t i = 0; i < p->n * k; i++) {
        const int64_t own = clusters.labels[i / k], other = i % k;
        const double w = p->weights ? p->weights[i / k] : 1, *x = p->values + i / k * d;
        CHECK(other == own || w == 0 || masses[own] < 1.01 * w ||
              squared(x, means + other * d, d) / (1 + w / masses[other]) >=
                  squared(x, means + own * d, d) / (1 - w / masses[own]) * (1 - tolerance));
    }

    for (int64_t j = 0; j < k; j++)
        total += masses[j];
    CHECK(fk_merge(clusters.centers, clusters.masses, k, d, 1, false, &team) == FK_OK);
    check_means(p, memset(clusters.labels, 0, (size_t)(4 * p->n)), means, tolerance);
    CHECK(is_close(masses[0], total, 1e-12));
    free(clusters.labels), free(clusters.centers), free(clusters.masses);
}

// From none to k centres, and from those to half as many.
static void check_rearranging(const problem *p, fk_rows *rows) {
    fk_layout layout = {p->k,           array(p->k * p->d, 8), array(p->n, 4),
                        array(p->n, 8), array(p->k, 8),        array(p->k, 8)};
    for (int64_t have = 0; have <= p->k; have += p->k, layout.k = (p->k + 1) / 2) {
        CHECK(fk_rearrange(rows, have, 3, &team, &layout) == FK_OK);
        CHECK(is_close(fk_weighted_sum(layout.costs, NULL, p->n) + 1,
                       inertia_of(p, layout.labels, layout.centers) + 1, 1e-9));
    }
    free(layout.centers), free(layout.labels), free(layout.costs), free(layout.gains),
        free(layout.losses);
}

void check_start(const problem *p, fk_rows *rows, const double *centers) {
    FK_SCOPED fk_arena arena = {0};
    fk_starter s = fk_starter_on(rows, &team, &random_state);
    check_moves(p, &s, centers, 1e-9);
    check_rearranging(p, rows);
    CHECK(fk_make_draft(&s, p->k, &arena) == FK_OK);
    CHECK((s.draft != NULL) == fk_prefers_draft(rows, p->k));
    if (s.draft)
        check_moves(p, &s, centers, 1e-3);
}

void check_whole_fits(const problem *p) {
    fk_problem fits[3];
    for (int i = 0; i < 3; i++)
        fits[i] = (fk_problem){.matrix = p->matrix,
                               .weights = p->weights,
                               .k = p->k,
                               .seed = i / 2,
                               .centers = array(p->k * p->d, 8),
                               .labels = array(p->n, 4),
                               .sizes = array(p->k, 8)};
    const fk_fit_options options = {.keeps_empty = true, .max_iter = 9, .memory_limit = 1 << 24};
    CHECK(fk_fit_many(fits, 3, &options, &team) == FK_OK);
    CHECK(memcmp(fits[0].centers, fits[1].centers, (size_t)(8 * p->k * p->d)) == 0);
    for (fk_problem *fit = fits; fit < fits + 3; fit++) {
        CHECK(fit->status == FK_OK);
        check_labels(p, fit->centers, fit->labels);
        CHECK(is_close(fit->inertia, inertia_of(p, fit->labels, fit->centers), 1e-12));
        free(fit->centers), free(fit->labels), free(fit->sizes);
    }
}

// Every third row is moved aside. The centre given is far from both blobs.
static void check_split(int64_t d, bool is_drafted) {
    enum { N = 900 };
    problem p = make_problem(N, d, 2, FK_FLOAT64, (variety){.weighted = true});
    int32_t sides[N];
    for (int64_t i = 0; i < N * d; i++)
        p.values[i] = 3 + uniform() + (sides[i / d] = i / d % 3 == 0) * (double)(i % d % 3 + 2);
    const fk_matrix matrix = fk_dense_matrix(p.values, N, d);
    fk_rows *rows;
    CHECK(fk_rows_create(&matrix, p.weights, 0, FK_AUTO, &team, &rows) == FK_OK);
    FK_SCOPED fk_arena arena = {0};
    fk_starter s = fk_starter_on(rows, &team, &random_state);
    CHECK(!is_drafted || (fk_make_draft(&s, 2, &arena) == FK_OK && s.draft));
    fk_survey found = fk_allocate_survey(&arena, &s, 1);
    for (int64_t i = 0; i < N; i++)
        found.indices[i] = i, found.labels[i] = 0;
    memset(found.centers, 0, (size_t)(8 * d));
    CHECK(fk_take_survey(&s, &found, 1, N) == FK_OK);
    double *means = array(2 * d, 8);
    CHECK(fk_means_of(rows, found.labels, 1, &team, means) == FK_OK);
    const double whole = inertia_of(&p, found.labels, means);
    CHECK(fk_means_of(rows, sides, 2, &team, means) == FK_OK);
    CHECK(is_close(found.splits.gains[0], whole - inertia_of(&p, sides, means),
                   is_drafted ? 1e-4 : 1e-10));
    fk_rows_destroy(rows);
    free(means), free_problem(&p);
}

// Of equal weights, the nearest pair merges first: among few points, and through a search.
static void check_first_merge(int64_t count, int64_t d) {
    double *points = array(count * d, 8), *weights = array(count, 8), *costs = array(count, 8);
    for (int64_t i = 0; i < count * d; i++)
        points[i] = uniform(), weights[i / d] = 1;
    double least = INFINITY, cheapest = INFINITY, middle = 0;
    for (int64_t a = 0; a < count; a++) {
        for (int64_t b = 0; b < a; b++) {
            if (squared(points + a * d, points + b * d, d) < least)
                least = squared(points + a * d, points + b * d, d),
                middle = (points[a * d] + points[b * d]) / 2;
        }
    }
    CHECK(fk_merge_costs(points, weights, count, d, &team, costs) == FK_OK);
    CHECK(fk_merge(points, weights, count, d, count - 1, false, &team) == FK_OK);
    int64_t merged = 0;
    for (int64_t a = 0; a < count; a++) {
        cheapest = fmin(cheapest, costs[a]);
        merged += a < count - 1 && weights[a] == 2 && is_close(points[a * d], middle, 1e-14);
    }
    CHECK(is_close(cheapest, least / 2, 1e-12) && merged == 1);
    free(points), free(weights), free(costs);
}

// Two light points join each other before a heavy one that is nearer to both.
static void check_light_points(int64_t d) {
    double *points = array(3 * d, 8), weights[] = {100, 1, 1};
    points[d] = points[2 * d] = 1, points[d + 1] = 0.6, points[2 * d + 1] = -0.6;
    CHECK(fk_merge(points, weights, 3, d, 2, false, &team) == FK_OK);
    CHECK(weights[0] == 100 && weights[1] == 2 && points[d] == 1 && points[d + 1] == 0);
    free(points);
}

// A weightless point is every other's cheapest partner, but only until the first has taken it.
static void check_partner_taken(int64_t d) {
    const double places[] = {0, 10, 50, 100, 101};
    double *points = array(5 * d, 8), weights[] = {1, 1, 0, 1, 1};
    for (int64_t a = 0; a < 5; a++)
        points[a * d] = places[a];
    CHECK(fk_merge(points, weights, 5, d, 3, false, &team) == FK_OK);
    CHECK(weights[2] == 2 && points[2 * d] == 100.5);
    free(points);
}

// Far from the origin, with a copied row and a far one. All instruction sets give the same bits.
static void check_flatten(int64_t d, double outlier) {
    enum { N = 23 };
    double *values = array(N * d, 8), flat[2][N * N];
    for (int64_t i = 0; i < N * d; i++)
        values[i] = i / d == 8 ? values[i - d] : (1e4 + uniform()) * (i < d ? outlier : 1);
    const fk_matrix matrix = fk_dense_matrix(values, N, d);
    const char *isa = fk_isa();
    for (int turn = 0; turn < 2; turn++) {
        fk_select_isa(turn ? isa : "generic");
        CHECK(fk_flatten(&matrix, false, &team, flat[turn]) == FK_OK);
    }
    CHECK(memcmp(flat[0], flat[1], sizeof flat[0]) == 0);
    for (int64_t i = 0; i < N * N; i++)
        CHECK(is_close(squared(flat[0] + i / N * N, flat[0] + i % N * N, N) + 1,
                       squared(values + i / N * d, values + i % N * d, d) + 1, 1e-8));
    free(values);
}

static void check_choices(int64_t n, int64_t count, int64_t batches) {
    int64_t *places = array(count, 8), *order = array(batches, 8), *times = array(n, 8);
    double *values = array(n, 8);
    fk_deal(n, count, batches, &random_state, order, places);
    for (int64_t batch = 0; batch < batches; batch++) {
        const fk_span some = fk_batch_of((fk_span){places, 0, count}, batches, batch);
        for (int64_t i = 0; i < some.count; i++) {
            CHECK(i == 0 || some.list[i - 1] <= some.list[i]);
            CHECK(++times[some.list[i]] <= (count == n ? 1 : 2));
        }
    }
    for (int64_t i = 0; i < n; i++)
        values[i] = floor(10 * uniform());
    fk_highest(values, n, count, places);
    for (int64_t i = 0; i < count; i++) {
        int64_t above = 0;
        for (int64_t j = 0; j < n; j++)
            above +=
                values[j] > values[places[i]] || (values[j] == values[places[i]] && j < places[i]);
        CHECK(above == i);
    }
    free(places), free(order), free(times), free(values);
}

void check_start_cases(void) {
    snprintf(current, sizeof current, "%s, the start's cases", fk_isa());
    check_split(50, false), check_split(50, true), check_split(3, true);
    for (int turn = 0; turn < 20; turn++)
        check_first_merge(turn % 2 ? 12 : 90, turn % 4 < 2 ? 4 : 20);
    check_light_points(2), check_light_points(5000);
    check_partner_taken(2), check_partner_taken(5000);
    check_flatten(1027, 1), check_flatten(1029, 1e30), check_flatten(2048, 1);
    check_choices(1, 1, 1), check_choices(100, 100, 7), check_choices(300, 43, 5);
}
