// Dithers a picture in bands of rows, each on its own, so that threads never wait for each other.
//
// A band starts a few rows early, and so meets the one above with errors like those that it left.
#include <string.h>

#include "engine.h"

#define PIXEL_CYCLES 20.0

typedef struct {
    const fk_dithering *job;
    fk_scratch carried; // the errors for the next row, unless all fit in the lanes
} banding;

static void dither_band(void *context, int64_t band, int thread) {
    const banding *bands = context;
    const fk_dithering *job = bands->job;
    const fk_span all = {NULL, job->first_row, job->rows};
    const fk_span written = fk_subspan(all, band * FK_BAND_ROWS, FK_BAND_ROWS);
    void *carried = bands->carried.base ? fk_scratch_of(bands->carried, thread) : NULL;
    if (carried)
        memset(carried, 0, (size_t)bands->carried.stride);
    const int64_t top = fk_max(0, written.first - FK_LEAD_ROWS);
    fk_count(FK_COUNT_palette_pairs, fk_cpu()->dither(job, top, written, carried));
}

fk_status fk_dither(const fk_dithering *job, fk_team *team) {
    const int64_t width = job->picture.width, count = fk_divide_up(job->rows, FK_BAND_ROWS);
    const int threads =
        (int)fk_min(count, fk_threads_for(team, PIXEL_CYCLES * (double)(width * job->rows)));
    fk_arena arena = {0};
    banding bands = {.job = job};
    if (job->picture.height > fk_cpu()->lanes)
        bands.carried = fk_allocate_scratch(&arena, threads, 16 * width);
    const fk_status status =
        arena.failed ? FK_NO_MEMORY : fk_parallel(team, threads, count, dither_band, &bands);
    fk_release(&arena);
    return status;
}
