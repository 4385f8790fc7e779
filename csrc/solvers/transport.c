// The cheapest labels that keep size limits, by successive shortest paths among the clusters.
//
// Every row always has its cheapest choice at the current prices. A path passes one row along each
// of its roads, from a cluster above its quota to one below, and prices rise behind it so that this
// stays true. Quotas change between the limits through one more node, the pool.
#include <string.h>

#include "engine/engine.h"

#define TASK_PATHS 256

typedef struct {
    double cost;
    int64_t item;
} entry;

// The cheapest is first.
typedef struct {
    entry *entries;
    int64_t count, room;
} heap;

// The rows of one cluster that may join another, by what that adds. Those that have left stay in
// the heap until they come first.
typedef struct {
    int32_t target;
    entry first; // a copy, since searches read little else; of infinite cost if there is none
    heap rows;
} road;

typedef struct {
    road *roads;
    int64_t road_count, road_room;
    int64_t quota, excess;
    double price;
    // Of the search with this number:
    int64_t seen, settled;
    double distance;
    int64_t from, row;
} node;

typedef struct {
    fk_transport given;
    fk_arena arena;
    node *nodes;      // the clusters, and then the pool
    int32_t *road_to; // for each target, its place among one cluster's roads, or -1
    int64_t *settled, searches, source;
    heap frontier;
    bool is_stuck;
} shipping;

// Returns the same items, or a copy, with room for one more. NULL if memory runs out.
static void *with_room(fk_arena *arena, void *items, int64_t count, int64_t *room, size_t size) {
    if (count < *room)
        return items;
    void *more = fk_allocate(arena, *room = fk_max(4, 2 * count), size);
    return more && count ? memcpy(more, items, (size_t)count * size) : more;
}

static bool push(fk_arena *arena, heap *h, entry added) {
    if (!(h->entries = with_room(arena, h->entries, h->count, &h->room, sizeof added)))
        return false;
    int64_t at = h->count++;
    for (; at && added.cost < h->entries[(at - 1) / 2].cost; at = (at - 1) / 2)
        h->entries[at] = h->entries[(at - 1) / 2];
    h->entries[at] = added;
    return true;
}

static entry pop(heap *h) {
    const entry first = h->entries[0], last = h->entries[--h->count];
    int64_t at = 0;
    for (int64_t child; (child = 2 * at + 1) < h->count; at = child) {
        child += child + 1 < h->count && h->entries[child + 1].cost < h->entries[child].cost;
        if (!(h->entries[child].cost < last.cost))
            break;
        h->entries[at] = h->entries[child];
    }
    h->entries[at] = last;
    return first;
}

static void mark_roads(shipping *job, const node *cluster, bool is_open) {
    for (int32_t i = 0; i < cluster->road_count; i++)
        job->road_to[cluster->roads[i].target] = is_open ? i : -1;
}

// Puts a row on the roads of its cluster, which are marked.
static bool offer_row(shipping *job, int64_t row) {
    const int64_t choices = job->given.choices;
    const int32_t label = job->given.labels[row], *targets = job->given.clusters + row * choices;
    const double *costs = job->given.costs + row * choices;
    node *home = job->nodes + label;
    int64_t own = 0;
    while (targets[own] != label)
        own++;
    for (int64_t i = 0; i < choices; i++) {
        if (targets[i] == label)
            continue;
        if (job->road_to[targets[i]] < 0) {
            home->roads = with_room(&job->arena, home->roads, home->road_count, &home->road_room,
                                    sizeof(road));
            if (!home->roads)
                return false;
            job->road_to[targets[i]] = (int32_t)home->road_count;
            home->roads[home->road_count++] = (road){.target = targets[i]};
        }
        road *way = home->roads + job->road_to[targets[i]];
        if (!push(&job->arena, &way->rows, (entry){costs[i] - costs[own], row}))
            return false;
        way->first = way->rows.entries[0];
    }
    return true;
}

static bool move_row(shipping *job, int64_t row, int32_t target) {
    int32_t *labels = job->given.labels;
    const int32_t label = labels[row];
    const node *home = job->nodes + label;
    labels[row] = target;
    for (road *way = home->roads; way < home->roads + home->road_count; way++) {
        if (way->first.item != row)
            continue;
        while (way->rows.count && labels[way->rows.entries[0].item] != label)
            pop(&way->rows);
        way->first = way->rows.count ? way->rows.entries[0] : (entry){INFINITY, -1};
    }
    mark_roads(job, job->nodes + target, true);
    if (!offer_row(job, row))
        return false;
    mark_roads(job, job->nodes + target, false);
    return true;
}

// `limit` is the distance of the nearest node below its quota so far.
static inline bool relax(shipping *job, int64_t from, int64_t to, entry step, double *limit) {
    node *there = job->nodes + to;
    const node *here = job->nodes + from;
    const double toll = step.cost + (there->price - here->price); // not negative, but by rounding
    const double distance = here->distance + (toll < 0 ? 0 : toll);
    if (!(distance < *limit) || (there->seen == job->searches && distance >= there->distance))
        return true;
    there->seen = job->searches, there->distance = distance;
    there->from = from, there->row = step.item;
    *limit = there->excess < 0 ? distance : *limit;
    return push(&job->arena, &job->frontier, (entry){distance, to});
}

static bool leave(shipping *job, int64_t at, double *limit) {
    const node *here = job->nodes + at;
    const int64_t pool = job->given.k;
    const entry no_row = {0, -1};
    bool fits = at == pool || here->quota == job->given.most || relax(job, at, pool, no_row, limit);
    for (int64_t j = 0; fits && at == pool && j < pool; j++)
        fits = job->nodes[j].quota == job->given.fewest || relax(job, at, j, no_row, limit);
    for (int64_t i = 0; fits && i < here->road_count; i++)
        fits = relax(job, at, here->roads[i].target, here->roads[i].first, limit);
    return fits;
}

// Dijkstra's search, from the source to the nearest node below its quota, or -1.
static int64_t find_path(shipping *job) {
    node *nodes = job->nodes;
    int64_t at = job->source, count = 0;
    double limit = INFINITY;
    nodes[at].seen = ++job->searches, nodes[at].distance = 0, job->frontier.count = 0;
    while (nodes[at].excess >= 0) {
        if (nodes[at].settled != job->searches) {
            nodes[at].settled = job->searches, job->settled[count++] = at;
            if (!leave(job, at, &limit))
                return -1;
        }
        if (!job->frontier.count)
            return -1;
        at = pop(&job->frontier).item;
    }
    for (int64_t i = 0; i < count; i++)
        nodes[job->settled[i]].price += nodes[at].distance - nodes[job->settled[i]].distance;
    return at;
}

static bool ship_one(shipping *job) {
    node *nodes = job->nodes;
    const int64_t end = find_path(job), pool = job->given.k;
    if (end < 0)
        return false;
    nodes[job->source].excess--, nodes[end].excess++;
    for (int64_t at = end; at != job->source; at = nodes[at].from) {
        if (at == pool)
            nodes[nodes[at].from].quota++;
        else if (nodes[at].from == pool)
            nodes[at].quota--;
        else if (!move_row(job, nodes[at].row, (int32_t)at))
            return false;
    }
    return true;
}

static void ship_some(void *context, int64_t task, int thread) {
    (void)task, (void)thread;
    shipping *job = context;
    for (int paths = 0; paths < TASK_PATHS && !job->is_stuck && job->source <= job->given.k;) {
        if (job->nodes[job->source].excess <= 0)
            job->source++;
        else
            job->is_stuck = !ship_one(job), paths++;
    }
}

static void choose_cheapest(const fk_transport *given) {
    for (int64_t row = 0, at = 0; row < given->n; row++) {
        double least = INFINITY;
        given->labels[row] = given->clusters[at];
        for (int64_t i = 0; i < given->choices; i++, at++) {
            const double cost = given->costs[at] + given->prices[given->clusters[at]];
            if (cost < least)
                least = cost, given->labels[row] = given->clusters[at];
        }
    }
}

// Returns the rows above quotas, or -1 if memory runs out.
static int64_t lay_roads(shipping *job) {
    const fk_transport *given = &job->given;
    const fk_clusters sorted =
        fk_sort_by_label(&job->arena, NULL, (fk_span){NULL, 0, given->n}, given->labels, given->k);
    if (job->arena.failed)
        return -1;
    node *pool = job->nodes + given->k;
    int64_t excess = 0;
    memset(job->road_to, -1, (size_t)given->k * sizeof(int32_t));
    for (int64_t j = 0; j < given->k; j++) {
        node *cluster = job->nodes + j;
        const int64_t size = sorted.starts[j + 1] - sorted.starts[j];
        cluster->price = given->prices[j];
        cluster->quota = cluster->price > 0   ? given->most
                         : cluster->price < 0 ? given->fewest
                                              : fk_clamp(size, given->fewest, given->most);
        cluster->excess = size - cluster->quota, pool->excess -= cluster->excess;
        excess += fk_max(0, cluster->excess);
        for (int64_t i = sorted.starts[j]; i < sorted.starts[j + 1]; i++) {
            if (!offer_row(job, sorted.members[i]))
                return -1;
        }
        mark_roads(job, cluster, false);
    }
    return excess + fk_max(0, pool->excess);
}

fk_status fk_keep_limits(const fk_transport *given, fk_team *team) {
    const int64_t k = given->k;
    shipping job = {.given = *given};
    job.nodes = fk_allocate_zeros(&job.arena, k + 1, sizeof(node));
    job.road_to = fk_allocate(&job.arena, k, sizeof(int32_t));
    job.settled = fk_allocate(&job.arena, k + 1, sizeof(int64_t));
    choose_cheapest(given);
    const int64_t paths = lay_roads(&job);
    // On one thread, so in order; the loop looks out for interrupts.
    fk_status status =
        paths > 0 ? fk_parallel(team, 1, fk_divide_up(paths, TASK_PATHS), ship_some, &job) : FK_OK;
    status = job.arena.failed ? FK_NO_MEMORY : job.is_stuck ? FK_BAD_VALUE : status;
    for (int64_t j = 0; status == FK_OK && j < k; j++) {
        const double price = job.nodes[j].price - job.nodes[k].price;
        const bool is_bound = job.nodes[j].quota == (price > 0 ? given->most : given->fewest);
        given->prices[j] = is_bound ? price : 0; // any other is rounding
    }
    fk_release(&job.arena);
    return status;
}
