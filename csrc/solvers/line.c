// The best classes of ascending values, when each class costs a penalty beside its inertia.
//
// least[j] is the best for the first j values. The start of its last class never falls as j rises
// (the costs are Monge), so a block of ends is solved by halving, against the starts before it.
// A class is then two pieces that meet where the block begins. Joining them subtracts nothing, so
// far values and uneven weights cost no precision.
#include "engine/engine.h"

#define TASKS 8          // in a block, whatever the threads
#define SHARED_ENDS 1024 // in a block, from which it has tasks
#define END_CYCLES 100

typedef struct {
    double cost, offset, inverse_weight; // the offset is its mean's distance from the origin
} piece;

typedef struct {
    const double *values, *weights;
    double penalty, *least;
    int32_t *starts;
    int64_t pivot, last; // the block's ends follow the first, up to the second
    // From each open start to the pivot, with its `least`; and then from the pivot to each end.
    piece *pieces, *spares;
} cutting;

typedef struct {
    double weight, offset, inertia;
} moments;

// The value is at least as far from the origin as those before it.
static inline piece extend(moments *sum, double offset, double weight) {
    const double inverse = 1 / (sum->weight + weight), gap = offset - sum->offset;
    const double lighter = weight < sum->weight ? weight : sum->weight;
    const double heavier = weight > sum->weight ? weight : sum->weight;
    sum->inertia += gap * gap * (lighter * (heavier * inverse));
    sum->offset += gap * (weight * inverse), sum->weight += weight;
    return (piece){sum->inertia, sum->offset, inverse};
}

// Makes the pieces from each start down to `first`, all ending at `end`.
static void reach_back(const cutting *job, int64_t end, int64_t first, piece *pieces) {
    moments sum = {0};
    for (int64_t i = end - 1; i >= first; i--) {
        pieces[i - first] = extend(&sum, job->values[end - 1] - job->values[i], job->weights[i]);
        pieces[i - first].cost += job->least[i];
    }
}

static inline void solve_end(const cutting *job, int64_t end, int64_t first, int64_t last) {
    const int64_t base = job->starts[job->pivot];
    const piece right = job->pieces[end - base];
    double least = INFINITY;
    int64_t start = first;
    for (int64_t i = first; i <= last; i++) {
        const piece left = job->pieces[i - base];
        const double gap = left.offset + right.offset;
        const double cost = left.cost + gap * gap / (left.inverse_weight + right.inverse_weight);
        start = cost < least ? i : start;
        least = cost < least ? cost : least;
    }
    job->least[end] = least + right.cost + job->penalty, job->starts[end] = (int32_t)start;
}

// The ends between two that are solved, to a depth of so many halvings.
static void solve_between(const cutting *job, int64_t low, int64_t high, int depth) {
    const int64_t middle = (low + high) / 2;
    if (middle == low || depth == 0)
        return;
    if (job->starts[low] == job->starts[high]) {
        for (int64_t end = low + 1; end < high; end++)
            solve_end(job, end, job->starts[low], job->starts[low]);
        return;
    }
    solve_end(job, middle, job->starts[low], job->starts[high]);
    solve_between(job, low, middle, depth - 1);
    solve_between(job, middle, high, depth - 1);
}

static void solve_task(void *context, int64_t task, int thread) {
    (void)thread;
    const cutting *job = context;
    int64_t low = job->pivot, high = job->last;
    for (int64_t bit = TASKS / 2; bit; bit /= 2)
        *(task & bit ? &low : &high) = (low + high) / 2;
    solve_between(job, low, high, -1);
}

// As if no class began inside the block.
static fk_status solve_block(cutting *job, fk_team *team) {
    const int64_t pivot = job->pivot, count = job->last - pivot, base = job->starts[pivot];
    const double origin = job->values[fk_max(0, pivot - 1)];
    moments sum = {0};
    job->pieces[pivot - base] = (piece){job->least[pivot], 0, INFINITY};
    for (int64_t i = pivot; i < job->last; i++)
        job->pieces[i + 1 - base] = extend(&sum, job->values[i] - origin, job->weights[i]);
    solve_end(job, job->last, base, pivot);
    solve_between(job, pivot, job->last, count < SHARED_ENDS ? -1 : __builtin_ctz(TASKS));
    if (count < SHARED_ENDS)
        return FK_OK;
    return fk_parallel(team, fk_threads_for(team, (double)count * END_CYCLES), TASKS, solve_task,
                       job);
}

// A start inside the block that is best for some end also beats those before it at the last end.
static bool is_solved(const cutting *job) {
    const int64_t base = job->starts[job->last];
    reach_back(job, job->last, base, job->spares);
    bool is_beaten = false;
    for (int64_t i = job->pivot + 1; i < job->last; i++)
        is_beaten |= job->spares[i - base].cost + job->penalty < job->least[job->last];
    return !is_beaten;
}

static double inertia_of(const cutting *job, int64_t first, int64_t end) {
    moments sum = {0};
    for (int64_t i = first; i < end; i++)
        extend(&sum, job->values[i] - job->values[first], job->weights[i]);
    return sum.inertia;
}

fk_status fk_cut_line(const double *values, const double *weights, int64_t n, double penalty,
                      fk_team *team, fk_classes *classes) {
    assert(0 < n && n < INT32_MAX);
    FK_SCOPED fk_arena arena = {0};
    cutting job = {.values = values,
                   .weights = weights,
                   .penalty = penalty,
                   .least = fk_allocate(&arena, n + 1, sizeof(double)),
                   .starts = fk_allocate(&arena, n + 1, sizeof(int32_t))};
    piece *pieces = fk_allocate(&arena, n + 1, sizeof(piece));
    piece *spares = fk_allocate(&arena, n + 1, sizeof(piece));
    FK_TRY(fk_status_of(&arena));
    job.least[0] = 0, job.starts[0] = 0;
    for (; job.pivot < n; job.pivot = job.last) {
        job.pieces = pieces, job.spares = spares;
        job.last = fk_min(n, job.pivot + 1 + (job.pivot - job.starts[job.pivot]) * 3 / 4);
        FK_TRY(solve_block(&job, team));
        while (!is_solved(&job))
            job.last = (job.pivot + job.last) / 2;
        pieces = job.spares, spares = job.pieces;
    }
    classes->count = 0, classes->inertia = 0;
    for (int64_t end = n; end > 0; end = job.starts[end])
        classes->count++;
    classes->edges[0] = 0;
    for (int64_t end = n, j = classes->count; end > 0; end = job.starts[end]) {
        classes->edges[j--] = end;
        classes->inertia += inertia_of(&job, job.starts[end], end);
    }
    return FK_OK;
}
