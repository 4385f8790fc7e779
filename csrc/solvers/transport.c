// The cheapest labels that keep size limits, by successive shortest paths among the clusters.
//
// Every row always has its cheapest centre at the current prices. A path passes one row along each
// of its roads, from a cluster above its quota to one below, and prices rise behind it so that this
// stays true. Quotas change between the limits through one more node, the pool.
#include "roads.h"

#define TASK_PATHS 16

typedef struct {
    int64_t quota, excess;
    double price;
    // Of the search with this number:
    int64_t seen, settled;
    double distance;
    int64_t from, row;
} node;

typedef struct {
    network net;
    int64_t pool; // the node after the clusters
    node *nodes;
    int64_t source, searches;
    // An item is a node or, from pool + 1 on, a doubt: a road that may be shorter than it looks.
    // One to the pool stands for all the roads that have not been surveyed.
    heap frontier;
    int64_t *settled, settled_count;
    entry end; // the nearest node below its quota so far
    fk_status status;
} shipping;

// How far a step leads. It adds nothing negative, but by rounding or as a bound.
static inline double distance_by(const shipping *job, int64_t from, int64_t to, double cost) {
    const double toll = cost + (job->nodes[to].price - job->nodes[from].price);
    return job->nodes[from].distance + (toll < 0 ? 0 : toll);
}

static inline bool is_shorter(const shipping *job, int64_t to, double distance) {
    const node *there = job->nodes + to;
    return distance < job->end.cost && (there->seen != job->searches || distance < there->distance);
}

static inline fk_status relax(shipping *job, int64_t from, int64_t to, entry step) {
    const entry found = {distance_by(job, from, to, step.cost), to};
    if (!is_shorter(job, to, found.cost))
        return FK_OK;
    node *there = job->nodes + to;
    there->seen = job->searches, there->distance = found.cost;
    there->from = from, there->row = step.item;
    if (there->excess >= 0)
        return push(&job->net.arena, &job->frontier, found);
    job->end = found;
    return FK_OK;
}

static fk_status doubt(shipping *job, int64_t from, int64_t to, double distance) {
    if (to == job->pool ? !(distance < job->end.cost) : !is_shorter(job, to, distance))
        return FK_OK;
    const entry later = {distance, (1 + from) * (1 + job->pool) + to};
    return push(&job->net.arena, &job->frontier, later);
}

static fk_status resolve(shipping *job, int64_t from, int64_t to, double distance) {
    if (to < job->pool) {
        entry first;
        if (!is_shorter(job, to, distance))
            return FK_OK;
        FK_TRY(fk_survey_road(&job->net, from, to, &first));
        return relax(job, from, to, first);
    }
    for (int64_t j = 0; j < job->pool; j++) {
        const road *way = fk_road(&job->net, from, j);
        const double least = job->net.clusters[from].slack - job->net.given.prices[j];
        if ((way && way->depth) || !is_shorter(job, j, distance_by(job, from, j, least)))
            continue;
        const double added = fmax(least, fk_least_added(&job->net, from, j));
        FK_TRY(doubt(job, from, j, distance_by(job, from, j, added)));
    }
    return FK_OK;
}

static fk_status leave(shipping *job, int64_t at) {
    const fk_transport *given = &job->net.given;
    node *here = job->nodes + at;
    const entry no_row = {0, -1};
    if (here->settled == job->searches)
        return FK_OK;
    here->settled = job->searches, job->settled[job->settled_count++] = at;
    if (at == job->pool) {
        for (int64_t j = 0; j < job->pool; j++)
            FK_TRY(job->nodes[j].quota > given->fewest ? relax(job, at, j, no_row) : FK_OK);
        return FK_OK;
    }
    if (here->quota < given->most)
        FK_TRY(relax(job, at, job->pool, no_row));
    const cluster *home = job->net.clusters + at;
    for (int64_t i = 0; i < home->road_count; i++) {
        const road *way = home->roads + i;
        FK_TRY(relax(job, at, way->target, way->first));
        if (way->depth && way->floor < way->first.cost)
            FK_TRY(doubt(job, at, way->target, distance_by(job, at, way->target, way->floor)));
    }
    // No price has fallen.
    return doubt(job, at, job->pool, here->distance + fmax(0, home->slack - here->price));
}

// Dijkstra's search, from the source to the nearest node below its quota.
static fk_status find_path(shipping *job) {
    node *nodes = job->nodes;
    nodes[job->source].seen = ++job->searches, nodes[job->source].distance = 0;
    job->frontier.count = job->settled_count = 0, job->end = (entry){INFINITY, -1};
    FK_TRY(leave(job, job->source));
    while (first_of(&job->frontier).cost < job->end.cost) {
        const entry next = pop(&job->frontier);
        const int64_t count = 1 + job->pool;
        FK_TRY(next.item < count
                   ? leave(job, next.item)
                   : resolve(job, next.item / count - 1, next.item % count, next.cost));
    }
    if (job->end.item < 0)
        return FK_BAD_VALUE;
    for (const int64_t *at = job->settled; at < job->settled + job->settled_count; at++)
        nodes[*at].price += fmax(0, job->end.cost - nodes[*at].distance);
    return FK_OK;
}

static fk_status ship_one(shipping *job) {
    node *nodes = job->nodes;
    FK_TRY(find_path(job));
    nodes[job->source].excess--, nodes[job->end.item].excess++;
    for (int64_t at = job->end.item; at != job->source; at = nodes[at].from) {
        if (at == job->pool)
            nodes[nodes[at].from].quota++;
        else if (nodes[at].from == job->pool)
            nodes[at].quota--;
        else
            FK_TRY(fk_move_row(&job->net, nodes[at].row, (int32_t)at));
    }
    return FK_OK;
}

static void ship_some(void *context, int64_t task, int thread) {
    (void)task, (void)thread;
    shipping *job = context;
    for (int paths = 0; paths < TASK_PATHS && job->status == FK_OK && job->source <= job->pool;) {
        if (job->nodes[job->source].excess <= 0)
            job->source++;
        else
            job->status = ship_one(job), paths++;
    }
}

// Returns the rows above quotas.
static int64_t set_quotas(shipping *job) {
    const fk_transport *given = &job->net.given;
    node *pool = job->nodes + job->pool;
    int64_t excess = 0;
    for (int64_t j = 0; j < given->k; j++) {
        const int64_t size = job->net.clusters[j].size;
        const double price = given->prices[j];
        const int64_t quota = price > 0   ? given->most
                              : price < 0 ? given->fewest
                                          : fk_clamp(size, given->fewest, given->most);
        job->nodes[j] = (node){.quota = quota, .excess = size - quota, .price = price};
        pool->excess -= size - quota, excess += fk_max(0, size - quota);
    }
    return excess + fk_max(0, pool->excess);
}

static fk_status ship_all(shipping *job, const fk_transport *given, fk_team *team) {
    FK_TRY(fk_lay_roads(&job->net, given));
    job->nodes = fk_allocate_zeros(&job->net.arena, given->k + 1, sizeof(node));
    job->settled = fk_allocate(&job->net.arena, given->k + 1, sizeof(int64_t));
    FK_TRY(fk_status_of(&job->net.arena));
    // On one thread, so in order; the loop looks out for interrupts.
    FK_TRY(fk_parallel(team, 1, fk_divide_up(set_quotas(job), TASK_PATHS), ship_some, job));
    for (int64_t j = 0; j < given->k; j++) {
        const double price = job->nodes[j].price - job->nodes[job->pool].price;
        const bool is_bound = job->nodes[j].quota == (price > 0 ? given->most : given->fewest);
        given->prices[j] = is_bound ? price : 0; // any other is rounding
    }
    return job->status;
}

fk_status fk_keep_limits(const fk_transport *given, fk_team *team) {
    shipping job = {.pool = given->k};
    const fk_status status = ship_all(&job, given, team);
    fk_release(&job.net.arena);
    return status;
}
