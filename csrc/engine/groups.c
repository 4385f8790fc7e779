// Sorts centres into equal groups of near neighbours, so that a row is far from most groups.
//
// Each range of groups is halved by a few steps of balanced 2-means, level by level.
#include <stdlib.h>
#include <string.h>

#include "engine.h"

#define SPLIT_STEPS 3

typedef struct {
    double lean; // toward the second half
    int64_t label;
} ranked;

typedef struct {
    const fk_codebook *book;
    fk_matrix centers;
    int64_t parts; // at this level
    int64_t *order;
    ranked *ranks;
    double *distances;
    fk_scratch poles;
} grouping;

static int by_lean(const void *left, const void *right) {
    const ranked *a = left, *b = right;
    return a->lean != b->lean ? (a->lean > b->lean ? 1 : -1) : (a->label > b->label ? 1 : -1);
}

static void average(const grouping *job, int64_t first, int64_t end, double *mean) {
    const int64_t d = job->centers.d;
    memset(mean, 0, (size_t)(8 * d));
    for (int64_t i = first; i < end; i++) {
        const double *center = (const double *)job->centers.data + job->order[i] * d;
        for (int64_t column = 0; column < d; column++)
            mean[column] += center[column];
    }
    for (int64_t column = 0; column < d; column++)
        mean[column] /= (double)(end - first);
}

static int64_t boundary(const grouping *job, int64_t half) {
    const fk_codebook *book = job->book;
    const int64_t group = book->groups * half / (2 * job->parts);
    return group < book->groups ? book->slots_of[group].first : book->k;
}

static void split_part(void *context, int64_t part, int thread) {
    const grouping *job = context;
    const int64_t first = boundary(job, 2 * part), middle = boundary(job, 2 * part + 1);
    const int64_t end = boundary(job, 2 * part + 2);
    if (first == middle || middle == end)
        return;
    const fk_span span = {job->order + first, 0, end - first};
    double *pole = fk_scratch_of(job->poles, thread);
    for (int step = 0; step < SPLIT_STEPS; step++) {
        for (int side = 0; side < 2; side++) {
            average(job, side ? middle : first, side ? end : middle, pole);
            fk_cpu()->distances(&job->centers, span, pole, NULL, NULL, job->distances + first);
            for (int64_t i = first; i < end; i++) {
                const double lean =
                    side ? job->ranks[i].lean - job->distances[i] : job->distances[i];
                job->ranks[i] = (ranked){isnan(lean) ? 0 : lean, job->order[i]};
            }
        }
        qsort(job->ranks + first, (size_t)span.count, sizeof(ranked), by_lean);
        for (int64_t i = first; i < end; i++)
            job->order[i] = job->ranks[i].label;
    }
}

fk_status fk_group_centers(fk_codebook *book, const double *centers, fk_team *team) {
    const int64_t k = book->k, d = book->d;
    if (book->groups == 1)
        return FK_OK;
    const int threads = fk_threads_for(team, 16 * fk_read_cost(k, d));
    fk_arena arena = {0};
    grouping job = {.book = book, .centers = fk_dense_matrix(centers, k, d)};
    job.order = fk_allocate(&arena, k, sizeof *job.order);
    job.ranks = fk_allocate(&arena, k, sizeof *job.ranks);
    job.distances = fk_allocate(&arena, k, sizeof *job.distances);
    job.poles = fk_allocate_scratch(&arena, threads, 8 * d);
    fk_status status = arena.failed ? FK_NO_MEMORY : FK_OK;
    for (int64_t slot = 0; status == FK_OK && slot < k; slot++)
        job.order[slot] = slot;
    for (job.parts = 1; status == FK_OK && job.parts < book->groups; job.parts *= 2)
        status = fk_parallel(team, threads, job.parts, split_part, &job);
    for (int64_t slot = 0; status == FK_OK && slot < k; slot++) {
        book->terms[slot].label = (int32_t)job.order[slot];
        book->group_of[job.order[slot]] = (float)(slot / book->slots_of[0].end);
    }
    fk_release(&arena);
    return status;
}
