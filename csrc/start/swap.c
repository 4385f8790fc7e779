// Moves centres from where they are least useful to where they gain most.
//
// A centre is added by splitting a cluster or on a costly row, and removed by merging two clusters.
// Each move is judged by the inertia and never by size, so a small far cluster keeps its centre.
#include "start.h"

// So many costly rows are always tried, since a far cluster may pay where no one of its rows does.
// One with a larger share of the rows is found by a split.
#define FAR_ROWS 32
#define FAR_SHARE 32
#define CLEAR 5      // a split's gain, over both a merge's cost and the median gain
#define LEAST_HALF 4 // rows
#define HAND_SHARE 4 // of the rows, at most, fill up the first rounds' hands
#define MOST_REPEATS 8

fk_survey fk_allocate_survey(fk_arena *arena, const fk_starter *s, int64_t most_centers) {
    fk_survey found = {.centers = fk_allocate(arena, most_centers * s->d, sizeof(double)),
                       .indices = fk_allocate(arena, s->n, sizeof(int64_t)),
                       .labels = fk_allocate(arena, s->n, sizeof(int32_t)),
                       .costs = fk_allocate(arena, s->n, sizeof(double)),
                       .losses = fk_allocate(arena, most_centers, sizeof(double)),
                       .merges = fk_allocate(arena, most_centers, sizeof(double))};
    found.splits = (fk_splits){.span.list = found.indices,
                               .labels = found.labels,
                               .centers = found.centers,
                               .halves = fk_allocate(arena, most_centers * s->d, 16),
                               .masses = fk_allocate(arena, most_centers, 16),
                               .gains = fk_allocate(arena, most_centers, sizeof(double)),
                               .distances = found.costs};
    return found;
}

fk_status fk_take_survey(const fk_starter *s, fk_survey *found, int64_t k, int64_t count) {
    fk_splits *splits = &found->splits;
    splits->k = k, splits->span.count = count, splits->turn = fk_random_below(s->random, count);
    FK_TRY(fk_is_drafted(s, k) ? fk_draft_bisect(s, splits) : fk_bisect(s->rows, splits, s->team));
    for (int64_t i = 0; s->rows->weights && i < count; i++) {
        const double weight = s->rows->weights[found->indices[i]];
        found->costs[i] = weight > 0 ? found->costs[i] * weight : 0;
    }
    found->inertia = fk_weighted_sum(found->costs, NULL, count);
    const double ratio = found->inertia / fk_weighted_sum(splits->gains, NULL, k);
    found->noise = ratio < INFINITY ? ratio : 0;

    FK_SCOPED fk_arena arena = {0};
    double *masses = fk_allocate(&arena, k, sizeof *masses);
    int64_t *order = fk_allocate(&arena, k, sizeof *order);
    FK_TRY(fk_status_of(&arena));
    fk_highest(splits->gains, k, k / 2 + 1, order);
    found->median_gain = splits->gains[order[k / 2]];
    for (int64_t j = 0; j < k; j++)
        masses[j] = splits->masses[2 * j] + splits->masses[2 * j + 1];
    FK_TRY(fk_merge_costs(found->centers, masses, k, s->d, s->team, found->losses));
    fk_highest(found->losses, k, k, order);
    for (found->neighbours = 0; k-- > 0 && found->losses[order[k]] < INFINITY;)
        found->merges[found->neighbours++] = found->losses[order[k]];
    return FK_OK;
}

// Lists the highest positive gains, and counts those to take: `unpaired` of them, and then each
// that is above the next merge that would not be made anyway.
static int64_t list_paying(const fk_survey *found, int64_t k, const double *gains, int64_t n,
                           int64_t unpaired, int64_t *places) {
    const int64_t forced = fk_max(0, found->splits.k - k);
    const int64_t most = fk_min(n, unpaired + fk_clamp(found->neighbours - forced, 0, k));
    fk_highest(gains, n, most, places);
    int64_t count = 0;
    while (count < most &&
           gains[places[count]] > (count < unpaired ? 0 : found->merges[forced + count - unpaired]))
        count++;
    return count;
}

fk_status fk_swap(const fk_starter *s, const fk_survey *found, int64_t k, double *centers) {
    const fk_splits *splits = &found->splits;
    const int64_t d = s->d, have = splits->k, extra = fk_max(0, k - have);
    const int64_t rows = splits->span.count, far = fk_min(FAR_ROWS, rows / FAR_SHARE);
    FK_SCOPED fk_arena arena = {0};
    int64_t *donors = fk_allocate(&arena, have, sizeof *donors);
    int64_t *places = fk_allocate(&arena, far + k, sizeof *places);
    FK_TRY(fk_status_of(&arena));
    const int64_t split = list_paying(found, k, splits->gains, have, extra, donors);
    // Clusters of identical rows have no halves, so there may be too few.
    const int64_t placed =
        extra ? fk_max(0, extra - split) : list_paying(found, k, found->costs, rows, far, places);
    if (extra)
        fk_draw_costly(found->costs, rows, placed, s->random, places);

    const int64_t count = have + split + placed;
    double *points = fk_allocate(&arena, count * d, sizeof *points);
    double *weights = fk_allocate(&arena, count, sizeof *weights);
    FK_TRY(fk_status_of(&arena));
    fk_copy(points, found->centers, have * d);
    for (int64_t j = 0; j < have; j++)
        weights[j] = splits->masses[2 * j] + splits->masses[2 * j + 1];
    for (int64_t i = 0; i < 2 * split; i++) {
        const int64_t half = 2 * donors[i / 2] + i % 2, to = i % 2 ? have + i / 2 : donors[i / 2];
        fk_copy(points + to * d, splits->halves + half * d, d);
        weights[to] = splits->masses[half];
    }
    for (int64_t i = 0, to = have + split; i < placed; i++, to++) {
        fk_take_row(s->rows, found->indices[places[i]], points + to * d);
        weights[to] = fk_weight_of(s->rows, found->indices[places[i]]);
    }
    FK_TRY(fk_merge(points, weights, count, d, k, s->rows->source.matrix.cosine, s->team));
    fk_copy(centers, points, k * d);
    return FK_OK;
}

// Whether some centre clearly served two clusters. Each new hand has new outliers, so a split that
// peels off a row or two says nothing; among all the rows, it may have left other far ones.
static bool has_clear_split(const fk_survey *found, int64_t k, bool is_hand) {
    const fk_splits *splits = &found->splits;
    const int64_t unforced = fk_min(fk_max(0, splits->k - k), found->neighbours - 1);
    const double bar = CLEAR * fmax(unforced < 0 ? 0 : found->merges[unforced], found->median_gain);
    const double least = is_hand * LEAST_HALF *
                         fk_weighted_sum(splits->masses, NULL, 2 * splits->k) /
                         (double)splits->span.count;
    for (int64_t j = 0; j < splits->k; j++) {
        if (splits->gains[j] > bar &&
            fmin(splits->masses[2 * j], splits->masses[2 * j + 1]) >= least)
            return true;
    }
    return false;
}

// The centres double up to 16, and then grow by half.
fk_status fk_reshape(const fk_starter *s, double *centers, int64_t have, int64_t k, int64_t hand,
                     fk_survey *found) {
    for (int repeats = MOST_REPEATS; repeats > 0; repeats -= have == k) {
        const int64_t count =
            fk_min(s->n, hand * fk_max(have, fk_clamp(s->n / hand / HAND_SHARE, 4, 16)));
        fk_copy(found->centers, centers, have * s->d);
        FK_TRY(fk_shake(s, found->centers, have, count, 1, found->noise, found->indices,
                        found->labels));
        FK_TRY(fk_take_survey(s, found, have, count));
        have = fk_min(k, have + fk_max(have / 2, fk_min(have, 8)));
        FK_TRY(fk_swap(s, found, have, centers));
        if (have == k && !has_clear_split(found, k, count < s->n))
            break;
    }
    return FK_OK;
}
