#include "roads.h"

#define FIRST_DEPTH 4

road *fk_road(network *net, int64_t from, int64_t to) {
    const cluster *old = net->clusters + net->marked, *home = net->clusters + from;
    if (old != home) {
        for (int32_t i = 0; i < old->road_count; i++)
            net->road_to[old->roads[i].target] = -1;
        for (int32_t i = 0; i < home->road_count; i++)
            net->road_to[home->roads[i].target] = i;
        net->marked = from;
    }
    return net->road_to[to] < 0 ? NULL : home->roads + net->road_to[to];
}

static fk_status find_or_lay(network *net, int64_t from, int64_t to, road **way) {
    cluster *home = net->clusters + from;
    if ((*way = fk_road(net, from, to)))
        return FK_OK;
    home->roads =
        with_room(&net->arena, home->roads, home->road_count, &home->road_room, sizeof(road));
    FK_TRY(fk_status_of(&net->arena));
    net->road_to[to] = (int32_t)home->road_count;
    *way = home->roads + home->road_count++;
    **way = (road){.target = (int32_t)to, .first = {INFINITY, -1}};
    return FK_OK;
}

static fk_status put_on(network *net, road *way, entry row) {
    FK_TRY(push(&net->arena, &way->rows, row));
    way->first = first_of(&way->rows);
    return FK_OK;
}

static void enlist(network *net, int64_t row, int32_t label) {
    cluster *home = net->clusters + label;
    net->given.labels[row] = label, net->next[row] = home->member, net->previous[row] = -1;
    if (home->size++)
        net->previous[home->member] = row;
    home->member = row;
}

static void strike_off(network *net, int64_t row) {
    cluster *home = net->clusters + net->given.labels[row];
    const int64_t next = net->next[row], previous = net->previous[row];
    *(previous < 0 ? &home->member : net->next + previous) = next;
    if (next >= 0)
        net->previous[next] = previous;
    home->size--;
}

static fk_status offer_listed(network *net, int64_t row) {
    const fk_transport *given = &net->given;
    const int64_t count = given->listed.count;
    const int32_t label = given->labels[row], *targets = given->listed.labels + row * count;
    const double *costs = given->listed.distances + row * count;
    cluster *home = net->clusters + label;
    const double bar = costs[count - 1] + given->prices[targets[count - 1]] - net->own[row];
    home->slack = count < given->k && bar < home->slack ? bar : home->slack;
    home->reach = net->own[row] > home->reach ? net->own[row] : home->reach;
    for (int64_t i = 0; i < count; i++) {
        if (targets[i] == label)
            continue;
        road *way;
        FK_TRY(find_or_lay(net, label, targets[i], &way));
        if (!way->depth)
            FK_TRY(put_on(net, way, (entry){costs[i] - net->own[row], row}));
    }
    return FK_OK;
}

// Measures a row against its new centre, and those to which surveyed roads lead from there.
static fk_status offer_surveyed(network *net, int64_t row) {
    const cluster *home = net->clusters + net->given.labels[row];
    int64_t count = 1;
    net->rows[0] = row, net->targets[0] = net->given.labels[row];
    for (int64_t i = 0; i < home->road_count; i++) {
        net->rows[count] = row, net->targets[count] = home->roads[i].target;
        count += home->roads[i].depth > 0;
    }
    fk_cpu()->distances(&net->given.matrix, (fk_span){net->rows, 0, count}, net->given.centers,
                        net->targets, net->buffer, net->squared);
    const double *squared = net->squared, own = net->own[row] = *squared++;
    for (road *way = home->roads; squared < net->squared + count; way++) {
        const double added = way->depth ? *squared++ - own : INFINITY;
        if (added < way->floor)
            FK_TRY(put_on(net, way, (entry){added, row}));
    }
    return FK_OK;
}

fk_status fk_move_row(network *net, int64_t row, int32_t target) {
    const int32_t *labels = net->given.labels, label = labels[row];
    const cluster *home = net->clusters + label;
    strike_off(net, row);
    enlist(net, row, target);
    for (road *way = home->roads; way < home->roads + home->road_count; way++) {
        if (way->first.item != row)
            continue;
        while (way->rows.count && labels[way->rows.entries[0].item] != label)
            pop(&way->rows);
        way->first = first_of(&way->rows);
    }
    FK_TRY(offer_surveyed(net, row));
    return offer_listed(net, row);
}

double fk_least_added(const network *net, int64_t from, int64_t to) {
    const int64_t d = net->given.matrix.d;
    const double *centers = net->given.centers;
    const double gap = sqrt(fk_squared_gap(centers + from * d, centers + to * d, d));
    return gap * (gap - 2 * sqrt(net->clusters[from].reach));
}

fk_status fk_survey_road(network *net, int64_t from, int64_t to, entry *first) {
    const fk_matrix *matrix = &net->given.matrix;
    const int64_t size = net->clusters[from].size;
    road *way;
    FK_TRY(find_or_lay(net, from, to, &way));
    way->depth = (int32_t)fk_min(fk_max(FIRST_DEPTH, 2 * (int64_t)way->depth), INT32_MAX);
    for (int64_t i = 0, row = net->clusters[from].member; i < size; i++, row = net->next[row])
        net->rows[i] = row;
    fk_cpu()->distances(matrix, (fk_span){net->rows, 0, size}, net->given.centers + to * matrix->d,
                        NULL, net->buffer, net->squared);
    fk_count(FK_COUNT_refined_pairs, size);
    net->surveyed.count = way->rows.count = 0;
    for (int64_t i = 0; i < size; i++) {
        const entry row = {net->squared[i] - net->own[net->rows[i]], net->rows[i]};
        FK_TRY(push(&net->arena, &net->surveyed, row));
    }
    while (net->surveyed.count && way->rows.count < way->depth)
        FK_TRY(push(&net->arena, &way->rows, pop(&net->surveyed)));
    way->floor = first_of(&net->surveyed).cost;
    *first = way->first = first_of(&way->rows);
    return FK_OK;
}

fk_status fk_lay_roads(network *net, const fk_transport *given) {
    const int64_t n = given->matrix.n, k = given->k, listed = given->listed.count;
    *net = (network){.given = *given};
    fk_arena *arena = &net->arena;
    net->clusters = fk_allocate(arena, k, sizeof(cluster));
    net->road_to = fk_allocate(arena, k, sizeof(int32_t));
    net->own = fk_allocate(arena, n, sizeof(double));
    net->next = fk_allocate(arena, n, sizeof(int64_t));
    net->previous = fk_allocate(arena, n, sizeof(int64_t));
    net->rows = fk_allocate(arena, n + k, sizeof(int64_t));
    net->targets = fk_allocate(arena, k + 1, sizeof(int32_t));
    net->squared = fk_allocate(arena, n + k, sizeof(double));
    net->buffer = fk_allocate(arena, fk_buffer_bytes(given->matrix.d), 1);
    FK_TRY(fk_status_of(arena));
    for (int64_t j = 0; j < k; j++)
        net->clusters[j] = (cluster){.member = -1, .slack = INFINITY}, net->road_to[j] = -1;
    for (int64_t row = 0; row < n; row++) {
        enlist(net, row, given->listed.labels[row * listed]);
        net->own[row] = given->listed.distances[row * listed];
    }
    const fk_clusters sorted =
        fk_sort_by_label(arena, NULL, fk_all_rows(&given->matrix), given->labels, k);
    FK_TRY(fk_status_of(arena));
    for (int64_t i = 0; i < n; i++)
        FK_TRY(offer_listed(net, sorted.members[i]));
    return FK_OK;
}
