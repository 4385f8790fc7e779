// Chooses the origin and scale in which the filters work.
//
// Any frame gives the same labels; a good one keeps the margins narrow. It is fitted to the bulk
// of a small sample, so that a few far rows cannot coarsen it for all the others.
#include <float.h>
#include <string.h>

#include "engine.h"

#define SAMPLE_ROWS 64
#define MEAN_ROWS 1024 // the origin's error adds to every centre's norm, and so to its margin
#define MEAN_ROWS_PER_COLUMN 4
#define MEAN_SHARE 12
#define MIX_GAIN 1.25 // the least that repays mixing
#define BULK 16       // times the median squared distance

static int index_of_median(const double *values, int count) {
    int order[SAMPLE_ROWS] = {0};
    for (int i = 0; i < count; i++) {
        int j = i;
        for (; j > 0 && values[order[j - 1]] > values[i]; j--)
            order[j] = order[j - 1];
        order[j] = i;
    }
    return order[count / 2];
}

// Adds the mean of the bulk to `origin`, which holds zeros. Returns a typical squared distance.
static double find_bulk(const fk_matrix *sample, fk_span span, void *buffer, double *origin) {
    const fk_kernels *cpu = fk_cpu();
    const int count = (int)span.count;
    double squared[SAMPLE_ROWS];
    double *row = buffer, *pivot = row + sample->d;
    cpu->distances(sample, span, origin, NULL, buffer, squared);
    cpu->read_rows(sample, fk_subspan(span, index_of_median(squared, count), 1), pivot);
    cpu->distances(sample, span, pivot, NULL, buffer, squared);

    double typical = squared[index_of_median(squared, count)], members = 0;
    for (int i = 0; i < count && typical == 0; i++) // most rows are the same
        typical = squared[i];
    const int64_t wanted = fk_min(sample->n / MEAN_SHARE, sample->d * MEAN_ROWS_PER_COLUMN);
    const int64_t averaged = fk_clamp(wanted, count, MEAN_ROWS);
    for (int64_t i = 0; i < averaged; i++) {
        cpu->read_rows(sample, (fk_span){NULL, fk_sampled_row(sample->n, averaged, i), 1}, row);
        if (!(fk_squared_gap(row, pivot, sample->d) <= BULK * typical))
            continue;
        members++;
        for (int64_t column = 0; column < sample->d; column++)
            origin[column] += row[column];
    }
    for (int64_t column = 0; column < sample->d && members > 0; column++)
        origin[column] /= members;
    return typical;
}

// Sparse or bounded rows, such as pixels, lose less uncentred, and rows with a few large values
// lose less mixed. `frame` comes uncentred.
static void choose_codes(fk_frame *frame, const fk_matrix *sample, fk_span span, void *buffer,
                         uint8_t *codes) {
    fk_frame ways[3] = {*frame, *frame, *frame};
    ways[1].code_origin = ways[2].code_origin = frame->origin;
    ways[2].mixed = true;
    double least = INFINITY;
    for (const fk_frame *way = ways; way < ways + 3; way++) {
        double losses[SAMPLE_ROWS];
        int count = 0;
        for (int64_t i = 0; i < span.count; i += 4) {
            fk_row_terms terms;
            fk_cpu()->encode_rows(FK_BYTE_SCREEN, sample, way, fk_subspan(span, i, 1), buffer,
                                  codes, &terms);
            losses[count++] = terms.loss;
        }
        const double loss = losses[index_of_median(losses, count)] * (way->mixed ? MIX_GAIN : 1);
        if (loss <= least) {
            least = loss;
            *frame = *way;
        }
    }
}

static fk_origin allocate_origin(fk_arena *arena, int64_t d) {
    const int64_t padded = fk_round_up(d, FK_PAD) + FK_PAD; // a load may start at any column
    double *doubles = fk_allocate_zeros(arena, padded, sizeof(double) + sizeof(float));
    return (fk_origin){doubles, doubles ? (float *)(doubles + padded) : NULL};
}

fk_frame *fk_choose_frame(fk_arena *arena, const fk_matrix *sample, fk_element type, bool screen) {
    const int64_t d = sample->d;
    fk_frame *frame = fk_allocate(arena, 1, sizeof *frame);
    const fk_origin origin = allocate_origin(arena, d), zero = allocate_origin(arena, d);
    char *buffer = fk_allocate(arena, fk_buffer_bytes(d) + d, 1);
    if (arena->failed)
        return NULL;

    int64_t rows[SAMPLE_ROWS];
    const fk_span span = {rows, 0, fk_min(sample->n, fk_min(12 + sample->n / 32, SAMPLE_ROWS))};
    for (int64_t i = 0; i < span.count; i++)
        rows[i] = fk_sampled_row(sample->n, span.count, i);
    const double typical = find_bulk(sample, span, buffer, origin.doubles);

    const bool is_single = type != FK_FLOAT64;
    for (int64_t column = 0; column < d; column++) {
        if (!(fabs(origin.doubles[column]) <= (is_single ? FLT_MAX : DBL_MAX)))
            origin.doubles[column] = 0;
        origin.floats[column] = (float)origin.doubles[column];
        if (is_single)
            origin.doubles[column] = origin.floats[column];
    }
    const int64_t limit = is_single ? 120 : 500;
    const int64_t exponent = typical > 0 && typical < INFINITY ? ilogb(typical) / 2 : 0;
    const double scale = ldexp(1, (int)fk_clamp(-exponent, -limit, limit));
    const int64_t additions = fk_min(d, FK_SUM_COLUMNS + d / fk_cpu()->lanes); // see tile.h
    const double error = (double)(additions + 8) * 0x1p-24;
    // Each float32 product, and each square of the deciding distance, may underflow.
    const double floor = 0x1p-100 + (double)d * (0x1p-537 * scale) * (0x1p-537 * scale);
    *frame = (fk_frame){.origin = origin,
                        .code_origin = zero,
                        .scale = scale,
                        .rounding = (float)(2 * error / (1 - error)),
                        .floor = (float)floor};
    if (screen && !fk_is_byte(type))
        choose_codes(frame, sample, span, buffer, (uint8_t *)buffer + fk_buffer_bytes(d));
    return frame;
}
