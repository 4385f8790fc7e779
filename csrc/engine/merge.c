// Merges weighted points, the cheapest pair first, by the rise in inertia (Ward's cost).
//
// Each point starts with its nearest neighbour as its partner, from one search of the engine. Only
// when it comes first in line is its cost brought up to date, and a cheaper partner looked for.
#include <float.h>
#include <string.h>

#include "engine.h"

typedef struct {
    fk_arena arena;
    int64_t count, d;
    double *points, *weights;
    int32_t *partners;
    int32_t *heirs; // what each point was merged into, or itself
    double *costs;  // infinite once merged away
    bool *has_looked;
    double *squared;
} merging;

double fk_ward_cost(double weight, double other_weight, double squared) {
    const double joint = weight + other_weight;
    const double cost = joint > 0 ? weight * (other_weight / joint) * squared : 0;
    return cost < DBL_MAX ? cost : DBL_MAX;
}

static double cost_now(const merging *job, int64_t a) {
    const int64_t b = job->partners[a], d = job->d;
    return fk_ward_cost(job->weights[a], job->weights[b],
                        fk_squared_gap(job->points + a * d, job->points + b * d, d));
}

static fk_status pair_up(merging *job, fk_team *team) {
    job->partners = fk_allocate(&job->arena, job->count, sizeof(int32_t));
    job->heirs = fk_allocate(&job->arena, job->count, sizeof(int32_t));
    job->costs = fk_allocate(&job->arena, job->count, sizeof(double));
    job->has_looked = fk_allocate_zeros(&job->arena, job->count, sizeof(bool));
    job->squared = fk_allocate(&job->arena, job->count, sizeof(double));
    const fk_status status =
        job->arena.failed ? FK_NO_MEMORY
                          : fk_neighbours(job->points, job->count, job->d, team, job->partners);
    for (int32_t a = 0; status == FK_OK && a < job->count; a++) {
        job->heirs[a] = a;
        job->costs[a] = cost_now(job, a);
    }
    return status;
}

static void choose_partner(const merging *job, int64_t a) {
    const fk_matrix all = fk_dense_matrix(job->points, job->count, job->d);
    fk_cpu()->distances(&all, fk_all_rows(&all), job->points + a * job->d, NULL, NULL,
                        job->squared);
    job->has_looked[a] = true;
    job->costs[a] = INFINITY;
    for (int32_t b = 0; b < job->count; b++) {
        const double cost = fk_ward_cost(job->weights[a], job->weights[b], job->squared[b]);
        if (cost < job->costs[a] && b != a && job->heirs[b] == b) {
            job->costs[a] = cost;
            job->partners[a] = b;
        }
    }
}

// The point whose merge is the cheapest.
static int64_t next_in_line(const merging *job) {
    for (;;) {
        int64_t first = 0;
        double least = job->costs[0];
        for (int64_t a = 1; a < job->count; a++) {
            if (__builtin_expect(job->costs[a] < least, 0))
                least = job->costs[first = a];
        }
        int32_t *partner = job->partners + first;
        while (job->heirs[*partner] != *partner)
            *partner = job->heirs[*partner];
        // Two light points may be each other's cheapest, though a heavy one is nearer to both.
        const int64_t light = job->weights[*partner] < job->weights[first] ? *partner : first;
        if (*partner == first || (least > 0 && !job->has_looked[light]))
            choose_partner(job, light);
        else if ((job->costs[first] = cost_now(job, first)) <= least)
            return first;
    }
}

static void merge_next(void *context, int64_t task, int thread) {
    (void)task, (void)thread;
    const merging *job = context;
    const int64_t a = next_in_line(job);
    const int32_t b = job->partners[a];
    const fk_matrix point = fk_dense_matrix(job->points + a * job->d, 1, job->d);
    job->weights[b] += job->weights[a];
    const double share = job->weights[b] > 0 ? job->weights[a] / job->weights[b] : 0;
    double *heir = job->points + b * job->d;
    fk_cpu()->pull(&point, fk_all_rows(&point), &share, heir, NULL, heir);
    job->heirs[a] = b;
    job->costs[a] = INFINITY;
}

fk_status fk_merge(double *points, double *weights, int64_t count, int64_t d, int64_t kept,
                   bool cosine, fk_team *team) {
    merging job = {.count = count, .d = d, .points = points, .weights = weights};
    fk_status status = count > kept ? pair_up(&job, team) : FK_OK;
    if (status == FK_OK) // on one thread, so in order; the loop looks out for interrupts
        status = fk_parallel(team, 1, count - kept, merge_next, &job);
    for (int64_t a = 0, place = 0; status == FK_OK && a < count; a++) {
        if (count > kept && job.heirs[a] != a)
            continue;
        memmove(points + place * d, points + a * d, (size_t)(8 * d));
        if (cosine)
            fk_project(points + place * d, NULL, d);
        weights[place++] = weights[a];
    }
    fk_release(&job.arena);
    return status;
}

fk_status fk_merge_costs(const double *points, const double *weights, int64_t count, int64_t d,
                         fk_team *team, double *costs) {
    merging job = {
        .count = count, .d = d, .points = (double *)points, .weights = (double *)weights};
    costs[0] = INFINITY;
    if (count == 1)
        return FK_OK;
    const fk_status status = pair_up(&job, team);
    for (int64_t a = 0; status == FK_OK && a < count; a++) {
        const bool is_counted = job.partners[a] < a && job.partners[job.partners[a]] == a;
        costs[a] = is_counted ? INFINITY : job.costs[a];
    }
    fk_release(&job.arena);
    return status;
}
