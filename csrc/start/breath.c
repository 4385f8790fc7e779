// Trial and error, after Fritzke's breathing k-means, and the cells that make it cheap.
#include "start.h"

#define DOUBT 0.6 // the most noise on a log scale; without any, a failed breath would come again
#define APART 10  // a merge's cost over a split's gain; rows without any gap reach 8, in one column
#define LOOSE_GAIN 1e-2 // a pass's, for centres that are about to be merged
#define MOST_SEEDS 40   // that a row meets at once

bool fk_clusters_touch(const fk_survey *found, double gain) {
    return found->neighbours > 0 && found->merges[found->neighbours / 2] < APART * gain;
}

static bool may_gain(const fk_survey *found) {
    for (int64_t j = 0; found->neighbours > 0 && j < found->splits.k; j++) {
        if (found->merges[0] < APART * found->splits.gains[j])
            return true;
    }
    return false;
}

// Nearly log-normal factors: three uniform draws have a deviation of a half.
static void blur(double *values, int64_t count, double doubt, uint64_t *random) {
    for (int64_t i = 0; i < count; i++) {
        double sum = -1.5;
        for (int draw = 0; draw < 3; draw++)
            sum += fk_uniform(random);
        values[i] *= exp(2 * doubt * sum);
    }
}

// On a draft the last passes are short, and so they can go on until layouts are ranked well.
static double tolerance_of(const fk_starter *s) { return FK_LEAST_GAIN / (s->draft ? 4 : 1); }

static int64_t deepest_breath(int64_t k) { return 4 + k / 2; }

// `tried` has room for the deepest breath, and `gains` for k values.
static fk_status breathe_once(const fk_starter *s, const fk_survey *best, fk_partition tried,
                              double *gains, double *inertia) {
    // Small breaths mend one place, and deep ones leave a poor layout: every scale gets a turn.
    const int64_t k = best->splits.k;
    tried.k = k + 2 + (int64_t)pow(2 + (double)k / 2, fk_uniform(s->random));
    assert(tried.k <= k + deepest_breath(k));
    // Where clusters are apart, whole groups are at stake: costly rows find them, and merges need
    // little doubt.
    const bool touch = fk_clusters_touch(best, best->median_gain);
    const double doubt = DOUBT * fk_uniform(s->random);
    fk_survey unsure = *best;
    unsure.splits.gains = gains, unsure.neighbours = 0;
    for (int64_t j = 0; j < k; j++)
        gains[j] = touch ? best->splits.gains[j] : 0;
    blur(gains, k, doubt, s->random);
    FK_TRY(fk_swap(s, &unsure, tried.k, tried.centers));
    FK_TRY(touch ? fk_settle(s, &tried, LOOSE_GAIN, NULL)
                 : fk_take_batches(s, (fk_span){NULL, 0, s->n}, 1, 0, &tried));
    blur(tried.masses, tried.k, touch ? doubt : doubt / 3, s->random);
    FK_TRY(fk_merge(tried.centers, tried.masses, tried.k, s->d, k, s->rows->source.matrix.cosine,
                    s->team));
    tried.k = k;
    return fk_settle(s, &tried, tolerance_of(s), inertia);
}

static fk_status adopt(const fk_starter *s, const fk_partition *tried, fk_survey *best) {
    fk_copy(best->centers, tried->centers, tried->k * s->d);
    memcpy(best->labels, tried->labels, (size_t)s->n * sizeof(int32_t));
    return fk_take_survey(s, best, tried->k, s->n);
}

fk_status fk_take_breaths(const fk_starter *s, double *centers, int64_t k, int64_t breaths,
                          fk_survey *best) {
    const int64_t most = k + deepest_breath(k);
    FK_SCOPED fk_arena arena = {0};
    const fk_partition tried = {k, fk_allocate(&arena, s->n, sizeof(int32_t)),
                                fk_allocate(&arena, most * s->d, sizeof(double)),
                                fk_allocate(&arena, most, sizeof(double))};
    double *gains = fk_allocate(&arena, k, sizeof *gains), least, inertia;
    FK_TRY(fk_status_of(&arena));
    for (int64_t row = 0; row < s->n; row++)
        best->indices[row] = row;
    fk_copy(tried.centers, centers, k * s->d);
    FK_TRY(fk_settle(s, &tried, tolerance_of(s), &least));
    FK_TRY(adopt(s, &tried, best));
    for (; breaths > 0 && may_gain(best); breaths--) {
        FK_TRY(breathe_once(s, best, tried, gains, &inertia));
        if (inertia < least * (1 - 1e-6)) { // or it is the same partition, rounded otherwise
            least = inertia;
            FK_TRY(adopt(s, &tried, best));
        }
    }
    fk_copy(centers, best->centers, k * s->d);
    return FK_OK;
}

fk_status fk_breathe(fk_rows *rows, int64_t k, int64_t breaths, uint64_t seed, fk_team *team,
                     double *centers) {
    fk_starter s = fk_starter_on(rows, team, &seed);
    FK_SCOPED fk_arena arena = {0};
    FK_TRY(fk_make_draft(&s, k, &arena));
    fk_survey best = fk_allocate_survey(&arena, &s, k);
    FK_TRY(fk_status_of(&arena));
    return fk_take_breaths(&s, centers, k, breaths, &best);
}

// The centre, and then the distinct ones of some rows drawn by cost. A copy would tie with its
// original in every search. Returns how many there are.
static int64_t seed_cells(const fk_starter *s, const double *center, const int64_t *members,
                          const int64_t *places, int64_t count, double *seeds) {
    int64_t kept = 1;
    fk_copy(seeds, center, s->d);
    for (int64_t i = 0; i < count; i++) {
        double *seed = seeds + kept * s->d;
        fk_take_row(s->rows, members[places[i]], seed);
        const double *other = seeds;
        while (*other != *seed || memcmp(other, seed, (size_t)(8 * s->d)) != 0)
            other += s->d;
        kept += other == seed;
    }
    return kept;
}

typedef struct {
    double *means, *weights;
    int64_t count;
} cell_list;

static void list_cells(const fk_partition *parts, int64_t d, cell_list *cells) {
    for (int64_t i = 0; i < parts->k; i++) {
        for (int64_t column = 0; column < d; column++) { // a mean may round past the limit
            const double value = parts->centers[i * d + column];
            cells->means[cells->count * d + column] =
                fabs(value) < FK_MAX_VALUE ? value : copysign(FK_MAX_VALUE, value);
        }
        cells->weights[cells->count] = parts->masses[i];
        cells->count += parts->masses[i] > 0;
    }
}

// Cuts each of the labelled clusters into at most `each` cells. Many are cut in two rounds, so that
// a row meets few seeds.
static fk_status cut_clusters(const fk_starter *s, fk_span span, const fk_partition *clusters,
                              const double *costs, int64_t each, cell_list *cells) {
    const int64_t seeds = each > MOST_SEEDS ? (int64_t)sqrt((double)each) : each;
    FK_SCOPED fk_arena arena = {0};
    const fk_clusters sorted =
        fk_sort_by_label(&arena, s->rows->weights, span, clusters->labels, clusters->k);
    double *own_costs = fk_allocate(&arena, span.count, sizeof *own_costs);
    int64_t *places = fk_allocate(&arena, seeds, sizeof *places);
    fk_partition parts = {0, fk_allocate(&arena, span.count, sizeof(int32_t)),
                          fk_allocate(&arena, seeds * s->d, sizeof(double)),
                          fk_allocate(&arena, seeds, sizeof(double))};
    FK_TRY(fk_status_of(&arena));
    for (int64_t j = 0; j < clusters->k; j++) {
        const int64_t first = sorted.starts[j];
        const fk_span own = {sorted.members + first, 0, sorted.starts[j + 1] - first};
        if (own.count == 0)
            continue;
        for (int64_t i = 0; i < own.count; i++)
            own_costs[i] = costs[sorted.positions[first + i]];
        fk_draw_costly(own_costs, own.count, seeds - 1, s->random, places);
        parts.k =
            seed_cells(s, clusters->centers + j * s->d, own.list, places, seeds - 1, parts.centers);
        FK_TRY(fk_take_batches(s, own, 1, 0, &parts));
        if (seeds < each && parts.k > 1)
            FK_TRY(cut_clusters(s, own, &parts, own_costs, each / parts.k, cells));
        else
            list_cells(&parts, s->d, cells);
    }
    return FK_OK;
}

fk_status fk_make_cells(const fk_starter *s, const fk_survey *found, int64_t count, fk_arena *owner,
                        fk_matrix *means, double **weights) {
    const int64_t k = found->splits.k, each = 1 + fk_divide_up(count, k);
    cell_list cells = {fk_allocate(owner, k * each * s->d, sizeof(double)),
                       *weights = fk_allocate(owner, k * each, sizeof(double)), 0};
    FK_TRY(fk_status_of(owner));
    const fk_partition clusters = {k, found->labels, found->centers, NULL};
    FK_TRY(cut_clusters(s, found->splits.span, &clusters, found->costs, each, &cells));
    *means = fk_dense_matrix(cells.means, cells.count, s->d);
    means->cosine = s->rows->source.matrix.cosine;
    return FK_OK;
}
