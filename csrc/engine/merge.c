// Merges weighted points, the cheapest pair first, by the rise in inertia (Ward's cost).
//
// Each point starts with its nearest neighbour as its partner, from one search of the engine. Only
// when it comes first in line is its cost brought up to date, and a cheaper partner looked for.
#include <float.h>
#include <string.h>

#include "engine.h"

#define FEW_VALUES                                                                                 \
    40000 // in all pairs; then each point looks at all others sooner than a search starts
#define NARROW_COLUMNS 12 // up to here, calling a kernel takes longer than its work
#define TASK_MERGES 16

typedef struct {
    fk_arena arena;
    int64_t count, d, merges;
    double *points, *weights;
    int32_t *partners;
    int32_t *heirs; // what each point was merged into, or itself
    double *costs;  // infinite once merged away
    bool *has_looked;
} merging;

double fk_ward_cost(double weight, double other_weight, double squared) {
    const double joint = weight + other_weight;
    const double cost = joint > 0 ? weight * (other_weight / joint) * squared : 0;
    return cost < DBL_MAX ? cost : DBL_MAX;
}

static inline double cost_between(const merging *job, int64_t a, int64_t b) {
    const int64_t d = job->d;
    const double *x = job->points + a * d, *y = job->points + b * d;
    double squared = d > NARROW_COLUMNS ? fk_squared_gap(x, y, d) : 0;
    for (int64_t column = 0; d <= NARROW_COLUMNS && column < d; column++)
        squared += (x[column] - y[column]) * (x[column] - y[column]);
    return fk_ward_cost(job->weights[a], job->weights[b], squared);
}

static double cost_now(const merging *job, int64_t a) {
    return cost_between(job, a, job->partners[a]);
}

static void choose_partner(const merging *job, int64_t a) {
    double least = INFINITY;
    int32_t partner = job->partners[a];
    for (int32_t b = 0; b < job->count; b++) {
        const double cost = b != a && job->heirs[b] == b ? cost_between(job, a, b) : INFINITY;
        partner = cost < least ? b : partner;
        least = cost < least ? cost : least;
    }
    job->has_looked[a] = true, job->costs[a] = least, job->partners[a] = partner;
}

static void compare_all(const merging *job) {
    for (int32_t a = 0; a < job->count; a++) {
        double least = INFINITY;
        int32_t partner = 0;
        for (int32_t b = 0; b < a; b++) {
            const double cost = cost_between(job, a, b), theirs = job->costs[b];
            partner += (b - partner) * (cost < least);
            least = cost < least ? cost : least;
            job->partners[b] += (a - job->partners[b]) * (cost < theirs);
            job->costs[b] = cost < theirs ? cost : theirs;
        }
        job->has_looked[a] = true, job->costs[a] = least, job->partners[a] = partner;
    }
}

static fk_status pair_up(merging *job, fk_team *team) {
    job->partners = fk_allocate(&job->arena, job->count, sizeof(int32_t));
    job->heirs = fk_allocate(&job->arena, job->count, sizeof(int32_t));
    job->costs = fk_allocate(&job->arena, job->count, sizeof(double));
    job->has_looked = fk_allocate_zeros(&job->arena, job->count, sizeof(bool));
    FK_TRY(fk_status_of(&job->arena));
    for (int32_t a = 0; a < job->count; a++)
        job->heirs[a] = a;
    if (job->count <= FEW_VALUES / (job->count * (job->d + 8))) {
        compare_all(job);
        return FK_OK;
    }
    FK_TRY(fk_neighbours(job->points, job->count, job->d, team, job->partners));
    for (int32_t a = 0; a < job->count; a++)
        job->costs[a] = cost_now(job, a);
    return FK_OK;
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
        else if (cost_now(job, first) > least) // its partner has grown, or moved away
            choose_partner(job, first);
        else
            return first;
    }
}

static void merge_some(void *context, int64_t task, int thread) {
    (void)thread;
    const merging *job = context;
    for (int64_t i = task * TASK_MERGES; i < fk_min((task + 1) * TASK_MERGES, job->merges); i++) {
        const int64_t a = next_in_line(job), d = job->d;
        const int32_t b = job->partners[a];
        job->weights[b] += job->weights[a];
        const double share = job->weights[b] > 0 ? job->weights[a] / job->weights[b] : 0;
        double *heir = job->points + b * d;
        for (int64_t column = 0; column < d; column++)
            heir[column] += share * (job->points[a * d + column] - heir[column]);
        job->heirs[a] = b;
        job->costs[a] = INFINITY;
    }
}

fk_status fk_merge(double *points, double *weights, int64_t count, int64_t d, int64_t kept,
                   bool cosine, fk_team *team) {
    merging job = {
        .count = count, .d = d, .merges = count - kept, .points = points, .weights = weights};
    fk_status status = count > kept ? pair_up(&job, team) : FK_OK;
    if (status == FK_OK) // on one thread, so in order; the loop looks out for interrupts
        status = fk_parallel(team, 1, fk_divide_up(job.merges, TASK_MERGES), merge_some, &job);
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
