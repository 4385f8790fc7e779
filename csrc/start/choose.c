// Choosing places: the highest, by cost, and at random.
#include "start.h"

static bool ranks_below(const double *values, int64_t a, int64_t b) {
    return (values[a] < values[b]) | ((values[a] == values[b]) & (a > b));
}

// Puts `place` into the hole at `at`, in a heap whose root ranks lowest.
static void sink(const double *values, int64_t *heap, int64_t size, int64_t at, int64_t place) {
    for (int64_t child; (child = 2 * at + 1) < size; at = child) {
        child += child + 1 < size && ranks_below(values, heap[child + 1], heap[child]);
        if (!ranks_below(values, heap[child], place))
            break;
        heap[at] = heap[child];
    }
    heap[at] = place;
}

void fk_highest(const double *values, int64_t n, int64_t count, int64_t *places) {
    assert(count <= n);
    for (int64_t i = count - 1; i >= 0; i--)
        sink(values, places, count, i, i);
    for (int64_t i = count; count && i < n; i++) {
        if (values[i] > values[places[0]])
            sink(values, places, count, 0, i);
    }
    for (int64_t size = count - 1; size > 0; size--) {
        const int64_t last = places[size];
        places[size] = places[0];
        sink(values, places, size, 0, last);
    }
}

void fk_draw_costly(const double *costs, int64_t n, int64_t count, uint64_t *random,
                    int64_t *places) {
    if (count == 0)
        return;
    const double step = fk_weighted_sum(costs, NULL, n) / (double)count, shift = fk_uniform(random);
    double end = costs[0];
    for (int64_t i = 0, place = 0; i < count; i++) {
        while (place + 1 < n && end <= ((double)i + shift) * step)
            end += costs[++place];
        places[i] = place;
    }
}

// 32 random bits, from a generator quick enough for every row (Steele and Vigna's multiplier).
static uint64_t next_bits(uint64_t *state) {
    return (*state = *state * 0xd1342543de82ef95 + 1) >> 32;
}

// One from each stretch of the rows.
static inline int64_t dealt_row(int64_t index, int64_t n, double stretch, uint64_t *state) {
    if (stretch == 1)
        return index;
    const double place = (double)index + 0x1p-32 * (double)(int64_t)next_bits(state);
    return fk_min(n - 1, (int64_t)(place * stretch));
}

// As with cards: each round gives the next rows one to a batch, in a new order.
void fk_deal(int64_t n, int64_t count, int64_t batches, uint64_t *random, int64_t *order,
             int64_t *dealt) {
    uint64_t state = (uint64_t)(fk_uniform(random) * 0x1p64);
    const double stretch = (double)n / (double)count;
    for (int64_t i = 0; batches == 1 && i < count; i++)
        dealt[i] = dealt_row(i, n, stretch, &state);
    for (int64_t batch = 0; batch < batches; batch++)
        order[batch] = fk_batch_start(count, batches, batch);
    for (int64_t round = 0, first = 0; batches > 1 && first < count; round++, first += batches) {
        const int64_t takers = fk_min(batches, count - first);
        for (int64_t i = 0; takers < batches && i < takers; i++) // the longer batches
            order[i] = fk_batch_start(count, batches, i);
        for (int64_t i = 0; i < takers; i++) {
            const int64_t other = i + (int64_t)(next_bits(&state) * (uint64_t)(takers - i) >> 32),
                          start = order[other];
            order[other] = order[i], order[i] = start;
            dealt[start + round] = dealt_row(first + i, n, stretch, &state);
        }
    }
}
