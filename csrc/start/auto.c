// The default start: grow, breathe and settle.
#include "start.h"

#define FLAT_ROWS 512 // past this, the distances between all rows cost more than the search
// Centres beyond k, so that merging chooses among clusters that have all been seen.
#define SURPLUS 32
#define HAND_ROWS 32   // for each centre, while they grow
#define LEAST_CELLS 14 // for each centre
#define MOST_CELLS 64
#define FEW_CENTERS 16 // always get breaths on a draft: their local optima differ most
#define FEW_ROWS 8 // for each centre and column; with more, a row's pull on its centre is too weak
#define CREEP 2e-5 // a step's gain; a few clusters that touch have far to go at a fit's own `tol`
#define SMALL_ROWS 10000 // up to here, cheap problems run to a fixed point

static fk_status prepare_like(const fk_starter *s, const fk_matrix *matrix, const double *weights,
                              fk_rows **rows) {
    return fk_rows_create(matrix, weights, s->rows->memory_limit, s->rows->method, s->team, rows);
}

static void destroy_rows(fk_rows **rows) { fk_rows_destroy(*rows); }
#define SCOPED_ROWS __attribute__((cleanup(destroy_rows))) fk_rows

// The rows that any fit can spare a breath for, by their products and overheads: a few
// milliseconds' worth or, on a draft, about as long as the call from Python takes.
static double spare_rows(int64_t k, int64_t d, bool is_drafted) {
    return is_drafted ? 5e5 / (double)((k + 12) * (d + 12)) : 7e7 / (double)((k + 96) * (d + 32));
}

// Together, the breaths may cost what one would on all the rows and those. That sets how many cells
// stand in for the rows, and none do where they would save little.
typedef struct {
    int64_t breaths, cells;
} breathing;

static breathing plan_breaths(const fk_starter *s, const fk_start *start, bool touch) {
    const int64_t n = s->n, k = start->k, wanted = 8 + k / 2;
    int64_t budget = start->all_rows + (int64_t)spare_rows(k, s->d, s->draft);
    if (!(s->draft && k <= FEW_CENTERS) && budget / wanted < fk_min(LEAST_CELLS * k, n / 2))
        return (breathing){0};
    budget *= touch ? 2 : 1; // then it takes finer cells to rank layouts
    const int64_t cells = fk_clamp(budget / wanted, 8 * k, MOST_CELLS * fk_max(k, 6));
    if (n <= 2 * cells)
        return (breathing){fk_clamp(budget / n, 2, fk_max(8, 3 + k)), 0};
    const int64_t breaths = fk_clamp(budget / cells, 2, 11 + k);
    // On a draft, a budget of several times that goes to finer cells, and to twice the breaths.
    const int64_t finer = s->draft ? fk_min(budget / (3 * breaths), n / 2) / cells : 0;
    return finer < 2 ? (breathing){breaths, cells}
                     : (breathing){2 * breaths, fk_min(finer, 5) * cells};
}

// Says whether the clusters then touch.
static fk_status breathe(const fk_starter *s, const fk_survey *found, breathing plan,
                         const fk_start *start, bool *touch) {
    FK_SCOPED fk_arena arena = {0};
    SCOPED_ROWS *cells = NULL;
    fk_starter stand_in = *s;
    if (plan.cells) {
        fk_matrix means;
        double *weights;
        FK_TRY(fk_make_cells(s, found, plan.cells, &arena, &means, &weights));
        FK_TRY(prepare_like(s, &means, weights, &cells));
        stand_in = fk_starter_on(cells, s->team, s->random);
        if (s->draft)
            FK_TRY(fk_make_draft(&stand_in, start->k, &arena));
    }
    fk_survey best = fk_allocate_survey(&arena, &stand_in, start->k);
    FK_TRY(fk_status_of(&arena));
    FK_TRY(fk_take_breaths(&stand_in, start->centers, start->k, plan.breaths, &best));
    const double gain = fmax(best.median_gain, found->median_gain); // cells hide noise
    *touch = fk_clusters_touch(&best, gain);
    return FK_OK;
}

// Passes of mini-batches, ever more gentle. A noisy sample is slow to settle, so it gets more
// passes, which cost less than one on all the rows.
static fk_status cool(const fk_starter *s, fk_survey *found, int first, int end,
                      const fk_start *start) {
    static const double memories[] = {1, 2, 5, 15, 50};
    const int more = (int)fmin((double)(start->all_rows / s->n - 1), found->noise / 4);
    for (int pass = first; pass < end + more + fk_min(more, 2); pass++) {
        const int64_t stage = pass < end ? pass : fk_max(2, pass - end - more + 3);
        FK_TRY(fk_shake(s, start->centers, start->k, s->n, memories[stage], found->noise,
                        found->indices, found->labels));
    }
    return FK_OK;
}

static void label_shaken(const fk_starter *s, const fk_survey *found, int32_t *labels) {
    for (int64_t i = 0; i < s->n; i++)
        labels[found->indices[i]] = found->labels[i];
}

// The last pass has labelled every row, so Hartigan's moves need no search to begin from.
static fk_status settle_shaken(const fk_starter *s, const fk_survey *found, fk_partition partition,
                               double tolerance) {
    FK_SCOPED fk_arena arena = {0};
    partition.labels = fk_allocate(&arena, s->n, sizeof(int32_t));
    FK_TRY(fk_status_of(&arena));
    label_shaken(s, found, partition.labels);
    FK_TRY(fk_nudge_centers(s->rows, (fk_span){NULL, 0, s->n}, 0, &partition, s->team));
    return fk_transfer_rows(s->rows, &partition, tolerance, s->team, &(double){0});
}

static fk_status grow_and_merge(const fk_starter *s, double *centers, int64_t grown, int64_t k,
                                fk_survey *found) {
    fk_take_row(s->rows, 0, centers);
    FK_TRY(fk_reshape(s, centers, 1, grown, HAND_ROWS, found));
    return fk_reshape(s, centers, grown, k, s->n, found);
}

static fk_status search(fk_starter s, fk_start *start) {
    const int64_t n = s.n, d = s.d, k = start->k, grown = k + fk_min(k, SURPLUS);
    FK_SCOPED fk_arena arena = {0};
    fk_survey found = fk_allocate_survey(&arena, &s, grown);
    double *centers = fk_allocate(&arena, grown * d, sizeof *centers);
    FK_TRY(fk_status_of(&arena));
    FK_TRY(fk_make_draft(&s, k, &arena));
    FK_TRY(grow_and_merge(&s, centers, grown, k, &found));
    if (s.draft && !fk_draft_shows(s.draft, found.inertia)) { // so start again without it
        s.draft = NULL;
        FK_TRY(grow_and_merge(&s, centers, grown, k, &found));
    }
    fk_copy(start->centers, centers, k * d);

    bool touch = fk_clusters_touch(&found, found.median_gain);
    const breathing plan = plan_breaths(&s, start, touch);
    if (plan.breaths)
        FK_TRY(breathe(&s, &found, plan, start, &touch));

    // Without breaths the problem is large, and Hartigan's moves can replace the last pass.
    const bool is_few = n < FEW_ROWS * k * d, is_large = !plan.breaths;
    const bool cools = touch && (plan.cells || is_large);
    if (cools)
        FK_TRY(cool(&s, &found, is_large, is_large && is_few ? 2 : 3, start));
    const bool to_the_end =
        (double)start->all_rows <= fmin(SMALL_ROWS, (s.draft ? 30 : 3) * spare_rows(k, d, s.draft));
    const bool creeps = touch && !is_large;
    if (is_few || (s.draft && touch)) { // on a draft, those moves cost less than Lloyd's steps
        const double tolerance = to_the_end ? 0 : s.draft && creeps ? CREEP : FK_LEAST_GAIN;
        const fk_partition partition = {k, found.labels, start->centers, found.splits.masses};
        // Where rows are few even for the directions that they fill, a Lloyd step would move none.
        const bool is_held = (double)n < FEW_ROWS * (double)k * found.noise;
        return cools && is_held && !s.draft ? settle_shaken(&s, &found, partition, tolerance)
                                            : fk_settle(&s, &partition, tolerance, NULL);
    }
    start->least_gain = to_the_end ? 0 : creeps ? CREEP * found.inertia : INFINITY;
    return FK_OK;
}

// The same rows in n columns. Their distances keep their proportions.
static fk_status flatten(const fk_starter *s, fk_arena *owner, fk_rows **flat) {
    const fk_matrix *matrix = &s->rows->source.matrix;
    FK_SCOPED fk_arena arena = {0};
    double *values = fk_allocate(owner, s->n * s->n, sizeof *values);
    double *directions = matrix->cosine ? fk_allocate(&arena, s->n * s->d, sizeof(double)) : NULL;
    FK_TRY(fk_status_of(owner));
    FK_TRY(fk_status_of(&arena));
    if (directions)
        fk_read_rows(matrix, directions);
    const fk_matrix given = directions ? fk_dense_matrix(directions, s->n, s->d) : *matrix;
    FK_TRY(fk_flatten(&given, matrix->cosine, s->team, values));
    // One coordinate can be as large as a whole row is long, and so pass the limit on values.
    double largest = 1;
    for (int64_t i = 0; i < s->n * s->n; i++)
        largest = fabs(values[i]) > largest ? fabs(values[i]) : largest;
    for (int64_t i = 0; i < s->n * s->n; i++)
        values[i] /= largest;
    fk_matrix coordinates = fk_dense_matrix(values, s->n, s->n);
    coordinates.cosine = matrix->cosine;
    return prepare_like(s, &coordinates, s->rows->weights, flat);
}

static fk_status search_flat(const fk_starter *s, const fk_start *start) {
    const int64_t k = start->k;
    FK_SCOPED fk_arena arena = {0};
    SCOPED_ROWS *flat = NULL;
    FK_TRY(flatten(s, &arena, &flat));
    const fk_partition found = {k, fk_allocate(&arena, s->n, sizeof(int32_t)),
                                fk_allocate(&arena, k * s->n, sizeof(double)),
                                fk_allocate(&arena, k, sizeof(double))};
    FK_TRY(fk_status_of(&arena));
    FK_TRY(search(fk_starter_on(flat, s->team, s->random),
                  &(fk_start){k, start->all_rows, 0, found.centers, 0}));
    FK_TRY(fk_hartigan(flat, &found, 0, s->team, &(double){0}));
    return fk_means_of(s->rows, found.labels, k, s->team, start->centers);
}

fk_status fk_auto_start(fk_rows *rows, fk_start *start, fk_team *team) {
    uint64_t random = start->seed;
    const fk_starter s = fk_starter_on(rows, team, &random);
    assert(start->all_rows >= s.n);
    start->least_gain = INFINITY;
    if (start->k > 1)
        return s.n <= fk_min(FLAT_ROWS, s.d / 4) ? search_flat(&s, start) : search(s, start);
    fk_take_row(rows, 0, start->centers);
    return FK_OK;
}

fk_status fk_rearrange(fk_rows *rows, int64_t have, uint64_t seed, fk_team *team,
                       fk_layout *layout) {
    const fk_starter s = fk_starter_on(rows, team, &seed);
    const int64_t k = layout->k;
    FK_SCOPED fk_arena arena = {0};
    fk_survey found = fk_allocate_survey(&arena, &s, fk_max(have, k));
    FK_TRY(fk_status_of(&arena));
    if (!have)
        fk_take_row(rows, 0, layout->centers);
    FK_TRY(fk_reshape(&s, layout->centers, fk_max(have, 1), k, have ? s.n : HAND_ROWS, &found));
    FK_TRY(fk_shake(&s, layout->centers, k, s.n, 1, found.noise, found.indices, found.labels));
    label_shaken(&s, &found, layout->labels);
    fk_copy(found.centers, layout->centers, k * s.d);
    FK_TRY(fk_take_survey(&s, &found, k, s.n));
    fk_copy(layout->gains, found.splits.gains, k);
    fk_copy(layout->losses, found.losses, k);
    for (int64_t i = 0; i < s.n; i++)
        layout->costs[found.indices[i]] = found.costs[i];
    return FK_OK;
}
