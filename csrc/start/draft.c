// The start's moves on a draft of the rows. Centres go in and come out in the rows' own units.
#include "start.h"

#define FRAME_ROWS 32
#define WIDEST_WEIGHTS 0x1p40  // the largest over the least; float32 must hold products of them
#define WIDEST_SPREAD 0x1p60   // the rows' squares, over those of the sample
#define FINEST_INERTIA 0x1p-15 // of the rows' squares; a distance is then good to a percent
#define DRAWN_ROWS 4           // for each centre, take a side at random; then
#define AXIS_ROWS 32           // these turn the axis, and then all take a side
#define STALE_GAIN 3 // times the tolerance; centres that gained more have left the list behind
#define MOST_PASSES 100

// An origin and a scale from a few rows, read as float64, so that the input's type plays no part.
static fk_status place_draft(const fk_starter *s, fk_arena *owner, fk_drafting *draft) {
    const int64_t count = fk_min(s->n, FRAME_ROWS), d = s->d;
    FK_SCOPED fk_arena arena = {0};
    double *sample = fk_allocate(&arena, count * d, sizeof *sample), largest = 0;
    draft->origin = fk_allocate_zeros(owner, fk_round_up(d, FK_PAD), sizeof(double));
    FK_TRY(fk_status_of(&arena));
    FK_TRY(fk_status_of(owner));
    int64_t rows[FRAME_ROWS];
    for (int64_t i = 0; i < count; i++)
        rows[i] = i * s->n / count;
    fk_cpu()->read_rows(&s->rows->source.matrix, (fk_span){rows, 0, count}, sample);
    for (int64_t column = 0; column < d; column++) {
        double sum = 0;
        for (int64_t i = 0; i < count; i++) {
            const double gap = sample[i * d + column] - sample[column];
            sum += gap, largest = fabs(gap) > largest ? fabs(gap) : largest;
        }
        draft->origin[column] = sample[column] + sum / (double)count;
    }
    draft->scale = ldexp(1, (int)fk_clamp(-ilogb(largest ? largest : 1), -500, 500));
    return FK_OK;
}

fk_status fk_make_draft(fk_starter *s, int64_t k, fk_arena *owner) {
    s->draft = NULL;
    if (!fk_prefers_draft(s->rows, k))
        return FK_OK;
    const double *given = s->rows->weights;
    const int64_t width = fk_round_up(s->d, FK_DRAFT_PAD);
    fk_drafting *draft = fk_allocate(owner, 1, sizeof *draft);
    float *weights = given ? fk_allocate(owner, s->n, sizeof *weights) : NULL;
    float *values = fk_allocate(owner, s->n * width + FK_PAD, sizeof *values);
    FK_TRY(fk_status_of(owner));
    *draft = (fk_drafting){.rows = {s->d, width, values, weights},
                           .weight_scale = ldexp(1, -ilogb(s->rows->weight_range.largest)),
                           .centers = fk_allocate(owner, 4 * FK_DRAFT_CENTERS * width, 4),
                           .masses = fk_allocate(owner, FK_DRAFT_CENTERS, sizeof(double))};
    FK_TRY(place_draft(s, owner, draft));
    for (int64_t row = 0; given && row < s->n; row++) {
        weights[row] = (float)(given[row] * draft->weight_scale);
        if (given[row] > 0 && !(weights[row] * WIDEST_WEIGHTS > 1))
            return FK_OK;
    }
    memset(values + s->n * width, 0, FK_PAD * sizeof *values);
    const fk_matrix *matrix = &s->rows->source.matrix;
    draft->squares = fk_cpu()->draft.fill(matrix, fk_all_rows(matrix), draft->origin, draft->scale,
                                          &draft->rows);
    s->draft = draft->squares < WIDEST_SPREAD ? draft : NULL;
    return FK_OK;
}

static double true_inertia(const fk_drafting *draft, double inertia) {
    return inertia / draft->scale / draft->scale / draft->weight_scale;
}

bool fk_draft_shows(const fk_drafting *draft, double inertia) {
    return inertia > true_inertia(draft, FINEST_INERTIA * fmax(draft->squares, 1));
}

static fk_draft_clusters to_draft(const fk_drafting *draft, const double *centers, int64_t k,
                                  int32_t *labels) {
    const int64_t d = draft->rows.d, width = draft->rows.width;
    for (int64_t j = 0; j < k; j++) {
        float *center = draft->centers + j * width;
        memset(center + width - FK_DRAFT_PAD, 0, FK_DRAFT_PAD * sizeof *center);
        for (int64_t column = 0; column < d; column++)
            center[column] =
                (float)((centers[j * d + column] - draft->origin[column]) * draft->scale);
    }
    return (fk_draft_clusters){k, labels, draft->centers, draft->masses};
}

static void from_draft(const fk_drafting *draft, const fk_draft_clusters *clusters,
                       const fk_partition *partition) {
    const int64_t d = draft->rows.d, width = draft->rows.width;
    const double unit = 1 / draft->scale, weight_unit = 1 / draft->weight_scale;
    for (int64_t j = 0; j < clusters->k; j++) {
        for (int64_t column = 0; column < d; column++)
            partition->centers[j * d + column] =
                draft->origin[column] + unit * clusters->centers[j * width + column];
        if (partition->masses)
            partition->masses[j] = weight_unit * clusters->masses[j];
    }
}

static double step(const fk_drafting *draft, fk_span span, double prior,
                   const fk_draft_clusters *clusters) {
    fk_count(FK_COUNT_draft_pairs, span.count * clusters->k);
    return fk_cpu()->draft.step(&draft->rows, span, prior * draft->weight_scale, clusters,
                                clusters->centers + clusters->k * draft->rows.width);
}

void fk_draft_batches(const fk_drafting *draft, fk_span span, int64_t batches, double prior,
                      const fk_partition *partition) {
    fk_draft_clusters clusters = to_draft(draft, partition->centers, partition->k, NULL);
    for (int64_t batch = 0; batch < batches; batch++) {
        const fk_span some = fk_batch_of(span, batches, batch);
        clusters.labels = partition->labels + (some.first - span.first);
        step(draft, some, prior, &clusters);
    }
    from_draft(draft, &clusters, partition);
}

// Rows that came near to moving get further turns of their own. The others get another once
// the centres have gone far.
fk_status fk_draft_hartigan(const fk_starter *s, const fk_partition *partition, double tolerance,
                            double *inertia) {
    const fk_drafting *draft = s->draft;
    const fk_span all = {NULL, 0, s->n};
    FK_SCOPED fk_arena arena = {0};
    int64_t *near = fk_allocate(&arena, s->n + 1, sizeof *near), count;
    FK_TRY(fk_status_of(&arena));
    const fk_draft_clusters clusters =
        to_draft(draft, partition->centers, partition->k, partition->labels);
    double left = step(draft, all, 0, &clusters), listed_at = left;
    fk_span span = all;
    for (int pass = 0; pass < MOST_PASSES && partition->k > 1; pass++) {
        const double gain = fk_cpu()->draft.transfer(&draft->rows, span, &clusters, near, &count);
        fk_count(FK_COUNT_draft_pairs, span.count * partition->k);
        const bool has_paid = gain > tolerance * fabs(left -= gain);
        listed_at = span.list ? listed_at : left;
        if (!has_paid && (!span.list || listed_at - left < STALE_GAIN * tolerance * left))
            break;
        span = has_paid ? (fk_span){near, 0, count} : all;
    }
    if (inertia)
        *inertia = true_inertia(draft, fk_cpu()->draft.measure(&draft->rows, all, &clusters, NULL));
    from_draft(draft, &clusters, partition);
    return FK_OK;
}

// Two-means from sides drawn at random turns toward the longest axis, as a power iteration does.
fk_status fk_draft_bisect(const fk_starter *s, const fk_splits *splits) {
    const fk_drafting *draft = s->draft;
    const int64_t d = draft->rows.d, width = draft->rows.width, k = splits->k;
    const fk_draft_clusters clusters =
        to_draft(draft, splits->centers, k, (int32_t *)splits->labels);
    float *halves = memset(clusters.centers + k * width, 0, (size_t)(8 * k * width));
    const int64_t all = splits->span.count, most = fk_min(all, k * (AXIS_ROWS + 4 * d));
    FK_SCOPED fk_arena arena = {0};
    int64_t *rows = fk_allocate(&arena, most, sizeof *rows);
    int32_t *labels = fk_allocate(&arena, most, sizeof *labels);
    FK_TRY(fk_status_of(&arena));
    const int64_t counts[] = {k * (DRAWN_ROWS + d), most, all};
    for (int turn = 0; turn < 3; turn++) {
        fk_span span = splits->span;
        fk_draft_clusters some = clusters;
        if (2 * counts[turn] <= all) {
            span = (fk_span){rows, 0, counts[turn]}, some.labels = labels;
            fk_deal(all, span.count, 1, s->random, &(int64_t){0}, rows);
            for (int64_t i = 0; i < span.count; i++)
                labels[i] = splits->labels[rows[i]], rows[i] = fk_row_at(splits->span, rows[i]);
        }
        fk_cpu()->draft.halve(&draft->rows, span, turn ? 0 : 2 * (uint64_t)splits->turn + 1, &some,
                              halves, splits->masses);
    }
    fk_cpu()->draft.measure(&draft->rows, splits->span, &clusters, splits->distances);
    const double unit = 1 / draft->scale, weight_unit = 1 / draft->weight_scale;
    for (int64_t i = 0; i < splits->span.count; i++)
        splits->distances[i] *= unit * unit;
    for (int64_t j = 0; j < k; j++) {
        const float *near = halves + 2 * j * width, *far = near + width;
        double *masses = splits->masses + 2 * j, squared = 0;
        for (int64_t column = 0; column < d; column++) {
            const double center = splits->centers[j * d + column], gap = far[column] - near[column];
            splits->halves[2 * j * d + column] = center + unit * near[column];
            splits->halves[(2 * j + 1) * d + column] = center + unit * far[column];
            squared += gap * gap;
        }
        masses[0] *= weight_unit, masses[1] *= weight_unit;
        splits->gains[j] = fk_ward_cost(masses[0], masses[1], squared * unit * unit);
    }
    return FK_OK;
}
