// Keeps the centres in the form that the tile reads, and measures how far they move.
#include <string.h>

#include "engine.h"

#define TASK_SLOTS 16

fk_codebook fk_allocate_codebook(fk_arena *arena, int64_t k, int64_t d, bool screen,
                                 int64_t groups) {
    const int64_t padded = fk_round_up(k, FK_PAD), slots = fk_round_up(k, 4);
    fk_codebook book = {.k = k, .d = d, .screen = screen, .words = screen ? fk_divide_up(d, 4) : d};
    book.group_size =
        groups > 1 ? fk_round_up(fk_divide_up(k, groups), fk_cpu()->tile_centers) : slots;
    book.groups = fk_divide_up(k, book.group_size);
    book.planes = screen ? fk_center_planes(k, d) : 1;
    const int64_t words = book.planes * book.words;
    book.packed = fk_allocate(arena, slots * words, sizeof *book.packed);
    book.terms = fk_allocate(arena, slots, sizeof *book.terms);
    book.norms = fk_allocate_zeros(arena, 3 * padded, sizeof(float));
    if (arena->failed)
        return book;
    book.losses = book.norms + padded;
    book.group_of = book.losses + padded;
    // Slots past k fill out the last tile, and can never win.
    memset(book.packed + (slots - 4) * words, 0, (size_t)(16 * words));
    for (int64_t slot = 0; slot < slots; slot++)
        book.terms[slot] =
            (fk_center_terms){.bias = INFINITY, .label = slot < k ? (int32_t)slot : 0};
    for (int64_t label = 0; label < k; label++)
        book.group_of[label] = (float)(label / book.group_size);
    return book;
}

typedef struct {
    const fk_codebook *book;
    const fk_frame *frame;
    const double *previous;
    fk_drift *drift;
    fk_scratch buffers;
} encoding;

static void encode_slots(void *context, int64_t task, int thread) {
    const encoding *job = context;
    const fk_codebook *book = job->book;
    const int64_t d = book->d, end = fk_min((task + 1) * TASK_SLOTS, book->k);
    for (int64_t slot = task * TASK_SLOTS; slot < end; slot++) {
        if (job->previous) {
            const int32_t label = book->terms[slot].label;
            const double *now = book->centers + label * d, *before = job->previous + label * d;
            job->drift->by_label[label] = 0;
            if (memcmp(now, before, (size_t)(8 * d)) == 0)
                continue;
            job->drift->by_label[label] =
                fk_distance_above(job->frame, fk_squared_gap(now, before, d));
        }
        fk_cpu()->encode_center(book, job->frame, slot, fk_scratch_of(job->buffers, thread));
    }
}

fk_status fk_encode_centers(fk_codebook *book, const fk_frame *frame, const double *centers,
                            const double *previous, fk_drift *drift, fk_team *team) {
    const int threads = fk_threads_for(team, 4 * fk_read_cost(book->k, book->d));
    fk_arena arena = {0};
    encoding job = {book, frame, previous, drift,
                    fk_allocate_scratch(&arena, threads, fk_buffer_bytes(book->d))};
    if (arena.failed)
        return FK_NO_MEMORY;
    book->centers = centers;
    const fk_status status =
        fk_parallel(team, threads, fk_divide_up(book->k, TASK_SLOTS), encode_slots, &job);
    fk_release(&arena);

    if (!previous)
        return status;
    memset(drift->by_group, 0, (size_t)book->groups * sizeof(float));
    for (int64_t label = 0; label < book->k; label++) {
        float *most = &drift->by_group[(int64_t)book->group_of[label]];
        *most = drift->by_label[label] > *most ? drift->by_label[label] : *most;
    }
    return status;
}
