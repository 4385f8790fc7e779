// A road holds the rows of one cluster that may join another, by what that adds to their cost.
//
// At first a row is only on the roads to its listed centres. The last of those bounds all the
// others, and a road is surveyed only if a search comes as far as that bound.
#pragma once

#include "engine/engine.h"
#include "heap.h"

typedef struct {
    int32_t target;
    int32_t depth; // the rows that the last survey kept, or 0 before the first
    double floor;  // after one, no row that is not on the road adds less
    entry first;   // a copy, since searches read little else
    heap rows;     // those that have left stay until they come first
} road;

typedef struct {
    road *roads;
    int64_t road_count, road_room;
    int64_t size, member; // the first in a list
    double slack;         // with the first prices, no row adds less by joining an unlisted centre
    double reach;         // no row costs more
} cluster;

typedef struct {
    fk_transport given;
    fk_arena arena;
    cluster *clusters;
    int64_t marked;   // the cluster for which
    int32_t *road_to; // this has the place of the road to each target, or -1
    double *own;      // each row's cost
    int64_t *next, *previous;
    // Scratch:
    int64_t *rows;
    int32_t *targets;
    double *squared;
    void *buffer;
    heap surveyed;
} network;

// Gives each row its first listed centre. Release the arena afterwards.
fk_status fk_lay_roads(network *net, const fk_transport *given);
fk_status fk_move_row(network *net, int64_t row, int32_t target);
// The road between two clusters, or NULL.
road *fk_road(network *net, int64_t from, int64_t to);
// No row of a cluster adds less by joining another, by the triangle inequality.
double fk_least_added(const network *net, int64_t from, int64_t to);
// Finds the rows that add least. `first` is then the best of all.
fk_status fk_survey_road(network *net, int64_t from, int64_t to, entry *first);
