// Keeps the centres in the form that the tile reads, and measures how far they move.
#include <string.h>

#include "engine.h"

#define TASK_SLOTS 24

// A group ends with up to three blanks, and the sketches' last tile reads past them.
static int64_t most_slots(const fk_codebook *book) {
    return fk_round_up(book->k + 3 * book->groups, 4) + fk_cpu()->tile_centers;
}

void fk_fill_slots(fk_codebook *book, const int64_t *order, const int64_t *sizes) {
    const int64_t words = book->planes * book->words;
    if (book->sketches)
        memset(book->sketches, 0, (size_t)(most_slots(book) * FK_SKETCH_BYTES));
    for (int32_t group = 0, slot = 0, placed = 0; group < book->groups; group++) {
        const fk_group slots = {slot, slot + (int32_t)sizes[group]};
        book->slots_of[group] = slots;
        for (; slot < slots.end; slot++, placed++) {
            book->terms[slot].label = order ? (int32_t)order[placed] : placed;
            book->group_of[book->terms[slot].label] = (float)group;
        }
        if (slot % 4)
            memset(book->packed + slot / 4 * 4 * words, 0, (size_t)(16 * words));
        for (; slot % 4; slot++) // a blank can never win
            book->terms[slot] = (fk_center_terms){.bias = INFINITY, .label = -1};
    }
}

fk_codebook fk_allocate_codebook(fk_arena *arena, int64_t k, int64_t d, fk_method filter,
                                 int64_t groups) {
    fk_codebook book = {.k = k,
                        .d = d,
                        .filter = filter,
                        .screen = filter >= FK_BYTE_SCREEN,
                        .words = fk_words(d, filter)};
    const int64_t group_size = fk_round_up(fk_divide_up(k, groups), fk_cpu()->tile_centers);
    book.groups = fk_divide_up(k, group_size);
    book.planes = fk_center_planes(k, d, filter);
    const int64_t padded = fk_round_up(k, FK_PAD), slots = most_slots(&book);
    if (filter == FK_SKETCHES) {
        book.words = fk_round_up(book.words, fk_cpu()->lanes);
        book.sketches = fk_allocate(arena, slots, FK_SKETCH_BYTES);
        book.slot_of = fk_allocate(arena, k, sizeof *book.slot_of);
        book.sketch_losses = fk_allocate(arena, k, sizeof *book.sketch_losses);
    }
    book.packed = fk_allocate(arena, slots * book.planes * book.words, sizeof *book.packed);
    book.terms = fk_allocate_zeros(arena, slots, sizeof *book.terms);
    book.slots_of = fk_allocate(arena, book.groups, sizeof *book.slots_of);
    book.norms = fk_allocate_zeros(arena, 3 * padded, sizeof(float));
    int64_t *sizes = fk_allocate(arena, book.groups, sizeof *sizes);
    if (arena->failed)
        return book;
    book.losses = book.norms + padded;
    book.group_of = book.losses + padded;
    for (int64_t group = 0; group < book.groups; group++)
        sizes[group] = fk_min(group_size, k - group * group_size);
    fk_fill_slots(&book, NULL, sizes);
    return book;
}

typedef struct {
    const fk_codebook *book;
    const fk_frame *frame;
    const double *previous;
    fk_drift *drift;
    fk_scratch buffers;
} encoding;

static int64_t slots_in_use(const fk_codebook *book) {
    return book->slots_of[book->groups - 1].end;
}

static void encode_slots(void *context, int64_t task, int thread) {
    const encoding *job = context;
    const fk_codebook *book = job->book;
    const int64_t d = book->d, end = fk_min((task + 1) * TASK_SLOTS, slots_in_use(book));
    void *buffer = fk_scratch_of(job->buffers, thread);
    int64_t labels[TASK_SLOTS], encoded = 0;
    for (int64_t slot = task * TASK_SLOTS; slot < end; slot++) {
        const int32_t label = book->terms[slot].label;
        if (label < 0)
            continue;
        if (job->previous) {
            const double *now = book->centers + label * d, *before = job->previous + label * d;
            job->drift->by_label[label] = 0;
            if (memcmp(now, before, (size_t)(8 * d)) == 0)
                continue;
            job->drift->by_label[label] =
                fk_distance_above(job->frame, fk_squared_gap(now, before, d));
        }
        fk_cpu()->encode_center(book, job->frame, slot, buffer);
        labels[encoded++] = label;
        if (book->sketches)
            book->slot_of[label] = (int32_t)slot;
    }
    if (book->sketches)
        fk_cpu()->sketch_centers(book, job->frame, (fk_span){labels, 0, encoded}, buffer);
    fk_count(FK_COUNT_encoded_centers, encoded);
}

fk_status fk_encode_centers(fk_codebook *book, const fk_frame *frame, const double *centers,
                            const double *previous, fk_drift *drift, fk_team *team) {
    const int threads =
        fk_threads_for(team, (book->sketches ? 12 : 4) * fk_read_cost(book->k, book->d));
    fk_arena arena = {0};
    const int64_t bytes = (book->sketches ? fk_projection_bytes : fk_buffer_bytes)(book->d);
    encoding job = {book, frame, previous, drift, fk_allocate_scratch(&arena, threads, bytes)};
    if (arena.failed)
        return FK_NO_MEMORY;
    book->centers = centers;
    const fk_status status = fk_parallel(
        team, threads, fk_divide_up(slots_in_use(book), TASK_SLOTS), encode_slots, &job);
    fk_release(&arena);
    if (status != FK_OK)
        return status;

    book->sketch_loss = 0;
    for (int64_t label = 0; book->sketches && label < book->k; label++)
        book->sketch_loss = fmaxf(book->sketch_losses[label], book->sketch_loss);
    if (!previous)
        return status;
    memset(drift->by_group, 0, (size_t)book->groups * sizeof(float));
    for (int64_t label = 0; label < book->k; label++) {
        float *most = &drift->by_group[(int64_t)book->group_of[label]];
        *most = drift->by_label[label] > *most ? drift->by_label[label] : *most;
    }
    return status;
}
