// Greedy k-means++ (Arthur and Vassilvitskii): each round draws a few rows in proportion to weight
// times squared distance, and keeps the one that lowers the potential most.
//
// One filter pass scores all of a round's candidates. It names the rows that each may improve, and
// brackets its gain; only candidates whose brackets overlap the best are added up in float64. The
// choice is the one that float64 alone would make, so it does not depend on the filter.
#include <string.h>

#include "engine.h"

#define GAIN_SLACK 1e-4 // far above the float32 rounding of a block's gain
#define GAIN_FLOOR 1e-30
#define FIRST_SKETCH_ROUND 8 // until then, a candidate is nearer to too many of the rows

typedef struct {
    double least_gain[FK_MAX_TRIALS], most_gain[FK_MAX_TRIALS];
    fk_tally tally;
    int64_t measured; // rows; the filter is not to blame for those that do improve
    int64_t rows[FK_BLOCK_ROWS];
    double distances[FK_BLOCK_ROWS];
    _Alignas(64) char scratch[];
} worker;

typedef struct {
    fk_arena arena;
    fk_rows *rows;
    const fk_matrix *matrix;
    fk_team *team;
    int threads, trials;
    int64_t blocks;
    uint64_t random;
    fk_codebook book;
    fk_watch watch;
    fk_scratch workers;
    double *closest;
    uint32_t *may_improve;
    double *potentials, *gains; // by block; by block and candidate
    double *candidates;
    int64_t candidate_rows[FK_MAX_TRIALS];
    uint32_t contenders;
    int winner;
} seeding;

static const double *weights_at(const seeding *job, int64_t row) {
    return job->rows->weights ? job->rows->weights + row : NULL;
}

// The entry in which `target` falls; the last positive one if rounding carries it past them all.
static int64_t locate(const double *masses, const double *weights, int64_t count, double *target) {
    int64_t found = 0;
    for (int64_t i = 0; i < count; i++) {
        const double mass = weights ? weights[i] * masses[i] : masses[i];
        if (mass > 0)
            found = i;
        if (mass > *target)
            break;
        *target -= mass;
    }
    return found;
}

double fk_draw(uint64_t *state) { return fk_uniform(state); }

static int64_t draw_row(seeding *job, double potential) {
    double target = fk_uniform(&job->random) * potential;
    const fk_span span = fk_block(job->matrix, locate(job->potentials, NULL, job->blocks, &target));
    return span.first +
           locate(job->closest + span.first, weights_at(job, span.first), span.count, &target);
}

static void set_candidate(seeding *job, int index, int64_t row) {
    job->candidate_rows[index] = row;
    fk_cpu()->read_rows(job->matrix, (fk_span){NULL, row, 1},
                        job->candidates + index * job->matrix->d);
}

static void sum_block(void *context, int64_t block, int thread) {
    (void)thread;
    seeding *job = context;
    const fk_span span = fk_block(job->matrix, block);
    job->potentials[block] =
        fk_weighted_sum(job->closest + span.first, weights_at(job, span.first), span.count);
}

static void level_block(void *context, int64_t block, int thread) {
    seeding *job = context;
    const fk_span span = fk_block(job->matrix, block);
    for (int64_t i = 0; i < span.count; i++)
        job->closest[span.first + i] = 1;
    sum_block(job, block, thread);
}

static void measure_first(void *context, int64_t block, int thread) {
    seeding *job = context;
    worker *self = fk_scratch_of(job->workers, thread);
    const fk_span span = fk_block(job->matrix, block);
    fk_cpu()->distances(job->matrix, span, job->candidates, NULL, self->scratch,
                        job->closest + span.first);
    sum_block(job, block, thread);
}

static void filter_block(void *context, int64_t block, int thread) {
    seeding *job = context;
    worker *self = fk_scratch_of(job->workers, thread);
    const fk_span span = fk_block(job->matrix, block);
    fk_trial trial = {span,
                      job->closest + span.first,
                      weights_at(job, span.first),
                      1 / job->rows->weight_range.largest,
                      job->may_improve + span.first,
                      self->least_gain,
                      self->most_gain,
                      &self->tally};
    fk_cpu()->try_candidates(&job->rows->source, &job->book, &trial, self->scratch);
}

// Measures the rows of a block that a candidate may improve, and counts them.
static int64_t measure_candidate(const seeding *job, worker *self, int64_t block, int candidate) {
    const fk_span span = fk_block(job->matrix, block);
    const int64_t count =
        fk_cpu()->list_flagged(job->may_improve, span, (uint32_t)1 << candidate, self->rows);
    fk_cpu()->distances(job->matrix, (fk_span){self->rows, 0, count},
                        job->candidates + candidate * job->matrix->d, NULL, self->scratch,
                        self->distances);
    self->measured += count;
    return count;
}

static void add_up_block(void *context, int64_t block, int thread) {
    seeding *job = context;
    worker *self = fk_scratch_of(job->workers, thread);
    for (uint32_t left = job->contenders; left; left &= left - 1) {
        const int candidate = __builtin_ctz(left);
        const int64_t count = measure_candidate(job, self, block, candidate);
        double gain = 0;
        for (int64_t i = 0; i < count; i++) {
            const double closer = job->closest[self->rows[i]] - self->distances[i];
            const double *weight = weights_at(job, self->rows[i]);
            gain += (closer > 0 ? closer : 0) * (weight ? *weight : 1);
        }
        job->gains[candidate * job->blocks + block] = gain;
    }
}

static void accept_block(void *context, int64_t block, int thread) {
    seeding *job = context;
    worker *self = fk_scratch_of(job->workers, thread);
    const int64_t count = measure_candidate(job, self, block, job->winner);
    for (int64_t i = 0; i < count; i++) {
        double *closest = &job->closest[self->rows[i]];
        self->tally.scattered += self->distances[i] >= *closest;
        *closest = self->distances[i] < *closest ? self->distances[i] : *closest;
    }
    if (count)
        sum_block(job, block, thread);
}

static fk_status each_block(seeding *job, fk_task *task) {
    return fk_parallel(job->team, job->threads, job->blocks, task, job);
}

// Adds up the threads' brackets, and clears them for the next round.
static uint32_t find_contenders(const seeding *job) {
    double most[FK_MAX_TRIALS] = {0}, to_beat = 0;
    for (int j = 0; j < job->trials; j++) {
        double least = 0;
        for (int thread = 0; thread < job->threads; thread++) {
            worker *done = fk_scratch_of(job->workers, thread);
            least += done->least_gain[j];
            most[j] += done->most_gain[j];
            done->least_gain[j] = done->most_gain[j] = 0;
        }
        to_beat = least > to_beat && least < INFINITY ? least : to_beat;
    }
    uint32_t contenders = 0;
    for (int j = 0; j < job->trials; j++)
        contenders |= (uint32_t)!(most[j] * (1 + GAIN_SLACK) + GAIN_FLOOR < to_beat) << j;
    return contenders;
}

static fk_status choose_winner(seeding *job) {
    job->contenders = find_contenders(job);
    job->winner = __builtin_ctz(job->contenders);
    if (__builtin_popcount(job->contenders) == 1)
        return FK_OK;
    const fk_status status = each_block(job, add_up_block);
    double best = -1;
    for (uint32_t left = job->contenders; status == FK_OK && left; left &= left - 1) {
        const int j = __builtin_ctz(left);
        const double gain = fk_weighted_sum(job->gains + j * job->blocks, NULL, job->blocks);
        job->winner = gain > best ? j : job->winner;
        best = gain > best ? gain : best;
    }
    return status;
}

static fk_status use_filter(seeding *job, fk_method filter) {
    if (filter == FK_SKETCHES && fk_give_axes(job->rows) != FK_OK)
        return FK_NO_MEMORY;
    const int64_t rows = fk_min(job->matrix->n, FK_BLOCK_ROWS);
    job->book = fk_allocate_codebook(&job->arena, job->trials, job->matrix->d, filter, 1);
    job->watch = fk_watch_filter(job->rows->method, &job->book, 0); // no round leans on the last
    job->workers =
        fk_allocate_scratch(&job->arena, job->threads,
                            (int64_t)sizeof(worker) + fk_cpu()->scratch_bytes(&job->book, rows));
    for (int thread = 0; !job->arena.failed && thread < job->threads; thread++)
        memset(fk_scratch_of(job->workers, thread), 0, offsetof(worker, rows));
    return job->arena.failed ? FK_NO_MEMORY : FK_OK;
}

static fk_tally tally_round(const seeding *job) {
    fk_tally tally = {0};
    for (int thread = 0; thread < job->threads; thread++) {
        worker *done = fk_scratch_of(job->workers, thread);
        fk_add_tally(&tally, &done->tally);
        fk_count(FK_COUNT_refined_pairs, done->measured);
        done->tally = (fk_tally){0};
        done->measured = 0;
    }
    fk_count_tally(&tally, job->watch.filter);
    return tally;
}

static fk_status encode_candidates(seeding *job) {
    return fk_encode_centers(&job->book, job->rows->source.frame, job->candidates, NULL, NULL,
                             job->team);
}

static fk_status run_round(seeding *job, double potential, int64_t *chosen) {
    for (int j = 0; j < job->trials; j++)
        set_candidate(job, j, draw_row(job, potential));
    fk_status status = encode_candidates(job);
    if (status == FK_OK)
        status = each_block(job, filter_block);
    if (status == FK_OK)
        status = choose_winner(job);
    if (status == FK_OK)
        status = each_block(job, accept_block);
    *chosen = job->candidate_rows[job->winner];
    const fk_tally tally = tally_round(job);
    return status == FK_OK && fk_gives_up(&job->watch, &tally)
               ? use_filter(job, fk_simpler_filter(job->watch.filter))
               : status;
}

// Runs the last round's candidates against one block, and takes sketches if they would pay.
static fk_status offer_sketches(seeding *job, int64_t rounds_left) {
    fk_rows *rows = job->rows;
    const fk_method before = job->watch.filter;
    if (before == FK_SKETCHES || !fk_has_room_for_sketches(rows) ||
        !fk_prefers_sketches(rows->method, &rows->source, job->trials, 0, (double)rounds_left))
        return FK_OK;
    fk_status status = use_filter(job, FK_SKETCHES);
    if (status == FK_OK)
        status = encode_candidates(job);
    if (status != FK_OK)
        return status;
    filter_block(job, job->blocks / 2, 0);
    find_contenders(job);
    const fk_tally tally = tally_round(job);
    fk_watch probe = job->watch;
    probe.passes = (double)rounds_left;
    return fk_gives_up(&probe, &tally) ? use_filter(job, before)
                                       : fk_keep_sketches(rows, job->team);
}

static fk_status choose_first(seeding *job, int64_t *chosen) {
    const fk_status status = each_block(job, level_block);
    if (status != FK_OK)
        return status;
    *chosen = draw_row(job, fk_weighted_sum(job->potentials, NULL, job->blocks));
    set_candidate(job, 0, *chosen);
    return each_block(job, measure_first);
}

fk_status fk_seed(fk_rows *rows, int64_t count, uint64_t seed, bool first, fk_team *team,
                  double *closest, int64_t *chosen) {
    const fk_matrix *matrix = &rows->source.matrix;
    seeding job = {
        .rows = rows, .matrix = matrix, .team = team, .random = seed, .closest = closest};
    job.trials = (int)fk_min(2 + (int)log((double)count), FK_MAX_TRIALS - 1);
    job.threads = fk_threads_for(team, fk_read_cost(matrix->n, matrix->d));
    job.blocks = fk_divide_up(matrix->n, FK_BLOCK_ROWS);
    job.may_improve = fk_allocate(&job.arena, matrix->n + FK_PAD, sizeof(uint32_t));
    job.potentials = fk_allocate(&job.arena, job.blocks, sizeof(double));
    job.gains = fk_allocate(&job.arena, job.blocks * job.trials, sizeof(double));
    job.candidates = fk_allocate(&job.arena, job.trials * matrix->d, sizeof(double));
    fk_status status = use_filter(&job, rows->filter);
    if (status == FK_OK && rows->filter == FK_SKETCHES)
        status = fk_keep_sketches(rows, team);
    if (status == FK_OK)
        status = first ? choose_first(&job, chosen) : each_block(&job, sum_block);
    for (int64_t i = first; status == FK_OK && i < count; i++) {
        const double potential = fk_weighted_sum(job.potentials, NULL, job.blocks);
        if (potential == 0) { // every row is a centre already
            chosen[i] = job.candidate_rows[job.winner];
            continue;
        }
        status = run_round(&job, potential, chosen + i);
        if (status == FK_OK && i >= FIRST_SKETCH_ROUND && __builtin_popcountll((uint64_t)i) == 1)
            status = offer_sketches(&job, count - i - 1);
    }
    fk_release(&job.arena);
    return status;
}
