// Heaps that grow inside an arena.
#pragma once

#include <string.h>

#include "runtime/runtime.h"

typedef struct {
    double cost;
    int64_t item;
} entry;

// The cheapest is first.
typedef struct {
    entry *entries;
    int64_t count, room;
} heap;

// Returns the same items, or a copy, with room for one more. NULL if memory runs out.
static inline void *with_room(fk_arena *arena, void *items, int64_t count, int64_t *room,
                              size_t size) {
    if (count < *room)
        return items;
    void *more = fk_allocate(arena, *room = fk_max(4, 2 * count), size);
    return more && count ? memcpy(more, items, (size_t)count * size) : more;
}

static inline fk_status push(fk_arena *arena, heap *h, entry added) {
    if (!(h->entries = with_room(arena, h->entries, h->count, &h->room, sizeof added)))
        return FK_NO_MEMORY;
    int64_t at = h->count++;
    for (; at && added.cost < h->entries[(at - 1) / 2].cost; at = (at - 1) / 2)
        h->entries[at] = h->entries[(at - 1) / 2];
    h->entries[at] = added;
    return FK_OK;
}

static inline entry pop(heap *h) {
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

static inline entry first_of(const heap *h) {
    return h->count ? h->entries[0] : (entry){INFINITY, -1};
}
