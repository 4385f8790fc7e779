// Codes indexed points in 16 bits, for a pass that is long enough to repay it.
#include <float.h>

#include "sparse.h"

#define TASK_COLUMNS 2048
#define MOST_CODE 65535
#define CELL_CYCLES 2 // to code one; a pass saves over half of its own

typedef struct {
    const fk_index *index;
    const fk_sparse_screen *screen;
} coding;

// Reading a list takes as long as 8 codes for each entry, and some more.
static bool is_coded(int64_t count, int64_t k) {
    return count > 0 && 8 * count + FK_FEW_POINTS >= k;
}

static void code_column(const coding *job, int64_t column) {
    const fk_index *index = job->index;
    const fk_entries entries = index->columns[column];
    const double *values = index->values + entries.start, scale = job->screen->scale;
    const bool is_full = entries.count == index->k;
    const int64_t count = entries.count, width = job->screen->width;
    double low = is_full ? values[0] : 0, high = low;
    for (int64_t i = 0; i < count; i++)
        low = values[i] < low ? values[i] : low, high = values[i] > high ? values[i] : high;
    fk_coded_column *coded = job->screen->columns + column;
    const float step = (float)((high - low) * scale * ((1 + 0x1p-20) / MOST_CODE));
    coded->step = step < FLT_MIN ? 0 : step;
    const double inverse = step < FLT_MIN ? 0 : scale / step;
    uint16_t *codes = job->screen->codes + coded->slot * width;
    const uint16_t zero = is_full ? 0 : (uint16_t)(0.5 - low * inverse);
    for (int64_t first = 0; first < width; first += 16) {
        for (int j = 0; j < 16; j++)
            codes[first + j] = zero;
    }
    for (int64_t i = 0; is_full && i < count; i++)
        codes[i] = (uint16_t)(int32_t)((values[i] - low) * inverse + 0.5);
    for (int64_t i = 0; !is_full && i < count; i++)
        codes[fk_labels_of(index, entries)[i]] = (uint16_t)((values[i] - low) * inverse + 0.5);
}

static void code_columns(void *context, int64_t task, int thread) {
    (void)thread;
    const coding *job = context;
    const int64_t end = fk_min((task + 1) * TASK_COLUMNS, job->index->d);
    for (int64_t column = task * TASK_COLUMNS; column < end; column++) {
        if (job->screen->columns[column].slot > 0)
            code_column(job, column);
    }
}

fk_status fk_make_screen(fk_arena *arena, const fk_index *index, double pass_cycles, fk_team *team,
                         fk_sparse_screen *screen) {
    const int64_t k = index->k, d = index->d, padded = fk_round_up(k, FK_PAD);
    *screen = (fk_sparse_screen){.width = fk_round_up(k, 16)};
    if (pass_cycles < 16 * (double)d)
        return FK_OK;
    screen->columns = fk_allocate(arena, d, sizeof(fk_coded_column));
    screen->squares = fk_allocate(arena, padded, sizeof(float));
    FK_TRY(fk_status_of(arena));
    int32_t slots = 1;
    for (int64_t column = 0; column < d; column++) {
        const int64_t count = index->columns[column].count;
        const bool has_codes = is_coded(count, k);
        screen->columns[column] = (fk_coded_column){has_codes ? slots : count ? -1 : 0, 0};
        slots += has_codes;
    }
    const double cycles = CELL_CYCLES * (double)slots * (double)screen->width;
    double largest = 0;
    for (int64_t j = 0; j < k; j++)
        largest = fmax(largest, index->squares[j]);
    if (2 * cycles > pass_cycles || !(largest > 0x1p-600 && largest < 0x1p600))
        return FK_OK;
    screen->scale = ldexp(1, -ilogb(largest) / 2);
    for (int64_t j = 0; j < padded; j++)
        screen->squares[j] = (float)(index->squares[j] * screen->scale * screen->scale);
    screen->codes = fk_allocate(arena, slots * screen->width, sizeof(uint16_t));
    FK_TRY(fk_status_of(arena));
    memset(screen->codes, 0, (size_t)(2 * screen->width));
    return fk_parallel(team, fk_threads_for(team, cycles), fk_divide_up(d, TASK_COLUMNS),
                       code_columns, &(coding){index, screen});
}
