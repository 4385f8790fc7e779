// Each row's summed distance to each cluster, reduced on the fly to what the silhouette needs.
//
// Rows are sorted by label. A block of them is packed, in a frame of its own, and the others stream
// past it. When all rows are scored, only later rows stream, and each distance serves both ends.
// Either way a row meets the clusters in order, so it keeps one running sum, and memory is O(n).
// Tasks are fixed stretches that are joined in order, so the sums do not depend on the threads.
#include <stdatomic.h>
#include <string.h>

#include "engine.h"

#define BLOCK_BYTES (840 << 10) // of packed points; fewer do not repay staging each row
#define BLOCK_MAX 512
#define AVERAGING_ROWS 12 // in a smaller cluster, float32's errors do not average out to 1e-6
#define TILE_ROWS 12
#define STRETCH_MIN 192
#define STRETCHES_MAX 256

// What one stretch of streamed rows adds to the block's rows.
typedef struct {
    double head[BLOCK_MAX]; // the sums up to the first cluster's end, if that is in the stretch
    double tail[BLOCK_MAX]; // those after the last cluster that ends in it
    fk_row_sums whole[BLOCK_MAX];
} stretch;

typedef struct {
    const fk_silhouette *job;
    const fk_matrix *matrix;
    const fk_pair_kernels *pairs;
    fk_targets block;
    const int32_t *block_labels;
    int64_t first_streamed, first_mirrored, stretch_rows;
    int32_t run_ends[BLOCK_MAX], runs; // the block's own clusters
    stretch *stretches;
    fk_scratch scratch;
    _Atomic bool bad_value;
} sweep;

static void credit(const fk_silhouette *job, fk_row_sums *row, int32_t own, int32_t cluster,
                   double sum) {
    if (cluster == own) {
        row->own += sum;
    } else {
        const double mean = sum / (double)job->sizes[cluster];
        row->others += sum;
        row->nearest = mean < row->nearest ? mean : row->nearest;
    }
}

static bool ends_cluster(const sweep *s, int64_t position) {
    return position + 1 == s->matrix->n || s->job->labels[position + 1] != s->job->labels[position];
}

// Gives a streamed row its sums to the block's clusters.
static void mirror(const sweep *s, int64_t position, const double *run_sums) {
    fk_row_sums *row = s->job->sums + position;
    for (int32_t run = 0; run < s->runs; run++) {
        const int64_t last = s->first_streamed + s->run_ends[run] - 1;
        row->running += run_sums[run];
        if (ends_cluster(s, last)) {
            credit(s->job, row, s->job->labels[position], s->job->labels[last], row->running);
            row->running = 0;
        }
    }
}

static fk_span stretch_span(const sweep *s, int64_t index) {
    const fk_span all = {s->job->order, 0, s->matrix->n};
    return fk_subspan(all, s->first_streamed + index * s->stretch_rows, s->stretch_rows);
}

static void stream_stretch(void *context, int64_t index, int thread) {
    sweep *s = context;
    const int64_t count = s->block.count;
    const fk_span span = stretch_span(s, index);
    stretch *out = s->stretches + index;
    char *distances = fk_scratch_of(s->scratch, thread);
    const int64_t row_bytes = count * (s->pairs == fk_cpu()->pairs64 ? 8 : 4);
    double run_sums[BLOCK_MAX];
    for (int64_t i = 0; i < count; i++) {
        out->tail[i] = 0;
        out->whole[i] = (fk_row_sums){.nearest = INFINITY};
    }
    for (int64_t j = 0; j < span.count; j++) {
        if (j + TILE_ROWS < span.count)
            fk_prefetch_row(s->matrix, span.list[j + TILE_ROWS]);
        if (j % TILE_ROWS == 0 &&
            !s->pairs->distances(s->matrix, fk_subspan(span, j, TILE_ROWS), &s->block,
                                 distances + 8 * TILE_ROWS * BLOCK_MAX, distances))
            atomic_store(&s->bad_value, true);
        const int64_t position = span.first + j;
        s->pairs->fold(distances + j % TILE_ROWS * row_bytes, s->run_ends, s->runs, out->tail,
                       run_sums);
        if (position >= s->first_mirrored)
            mirror(s, position, run_sums);
        if (!ends_cluster(s, position))
            continue;
        const int32_t cluster = s->job->labels[position];
        if (cluster == s->job->labels[span.first])
            memcpy(out->head, out->tail, (size_t)(8 * count));
        for (int64_t i = 0; cluster != s->job->labels[span.first] && i < count; i++)
            credit(s->job, &out->whole[i], s->block_labels[i], cluster, out->tail[i]);
        memset(out->tail, 0, (size_t)(8 * count));
    }
}

static void join_stretch(const sweep *s, int64_t index, fk_row_sums *rows) {
    const fk_span span = stretch_span(s, index);
    const stretch *in = s->stretches + index;
    const int64_t last = span.first + span.count - 1;
    const int32_t cluster = s->job->labels[span.first];
    const bool has_head = s->job->labels[last] != cluster || ends_cluster(s, last);
    for (int64_t i = 0; i < s->block.count; i++) {
        fk_row_sums *row = rows + i;
        if (has_head) {
            credit(s->job, row, s->block_labels[i], cluster, row->running + in->head[i]);
            row->running = 0;
            row->own += in->whole[i].own;
            row->others += in->whole[i].others;
            row->nearest =
                in->whole[i].nearest < row->nearest ? in->whole[i].nearest : row->nearest;
        }
        row->running += in->tail[i];
    }
}

static void pack_panel(void *context, int64_t panel, int thread) {
    sweep *s = context;
    fk_count(FK_COUNT_skipped_columns,
             s->pairs->pack(&s->block, panel, fk_scratch_of(s->scratch, thread)));
}

// Where most points are zero, the origin is too, so that panels can skip the column. Their squares
// about it are then at most twice those about their mean.
static void keep_zeros(fk_origin origin, const double *points, int64_t count, int64_t d) {
    for (int64_t column = 0; column < d; column++) {
        int64_t zeros = 0;
        for (int64_t i = 0; i < count; i++)
            zeros += points[i * d + column] == 0;
        if (2 * zeros > count)
            origin.doubles[column] = origin.floats[column] = 0;
    }
}

static fk_status score_block(sweep *s, int64_t first, int64_t count, double *points, int threads,
                             fk_team *team) {
    const fk_silhouette *job = s->job;
    const int64_t n = s->matrix->n;
    const bool all = !job->scored;
    s->block_labels = (all ? job->labels : job->scored_labels) + first;
    fk_cpu()->read_rows(s->matrix, (fk_span){(all ? job->order : job->scored) + first, 0, count},
                        points);
    const fk_matrix sample = fk_dense_matrix(points, count, s->matrix->d);
    fk_arena arena = {0};
    s->block.count = count;
    s->block.frame = fk_choose_frame(&arena, &sample, s->matrix->type, false);
    if (s->block.frame)
        keep_zeros(s->block.frame->origin, points, count, s->matrix->d);
    s->runs = 0;
    for (int32_t i = 1; i <= count; i++) {
        if (i == count || (all && s->block_labels[i] != s->block_labels[i - 1]))
            s->run_ends[s->runs++] = i;
    }
    s->first_streamed = all ? first : 0;
    s->first_mirrored = all ? first + count : n;
    const int64_t streamed = n - s->first_streamed;
    s->stretch_rows =
        fk_max(STRETCH_MIN, fk_round_up(fk_divide_up(streamed, STRETCHES_MAX), TILE_ROWS));
    const int64_t stretches = fk_divide_up(streamed, s->stretch_rows);

    fk_status status = arena.failed ? FK_NO_MEMORY : FK_OK;
    if (status == FK_OK)
        status =
            fk_parallel(team, threads, fk_divide_up(count, s->pairs->panel_points), pack_panel, s);
    if (status == FK_OK)
        status = fk_parallel(team, threads, stretches, stream_stretch, s);
    for (int64_t i = 0; status == FK_OK && i < stretches; i++)
        join_stretch(s, i, job->sums + first);
    fk_release(&arena);
    return status == FK_OK && s->bad_value ? FK_BAD_VALUE : status;
}

fk_status fk_silhouette_sums(const fk_matrix *matrix, const fk_silhouette *job, int64_t first,
                             int64_t end, fk_team *team) {
    const int64_t n = matrix->n, d = matrix->d;
    bool is_double = matrix->type == FK_FLOAT64;
    for (int64_t cluster = 0; cluster <= job->labels[n - 1]; cluster++)
        is_double |= job->sizes[cluster] < AVERAGING_ROWS;
    const int64_t block_rows =
        FK_PANEL_ROWS * fk_clamp(BLOCK_BYTES / (d * (is_double ? 8 : 4) * FK_PANEL_ROWS), 1,
                                 BLOCK_MAX / FK_PANEL_ROWS);
    const int threads = fk_threads_for(team, (double)n * (double)fk_min(n, block_rows));
    sweep s = {
        .job = job, .matrix = matrix, .pairs = is_double ? fk_cpu()->pairs64 : fk_cpu()->pairs32};
    fk_arena arena = {0};
    double *points = fk_allocate(&arena, block_rows * d, sizeof *points);
    s.block = (fk_targets){points, 0, d, NULL,
                           fk_allocate(&arena, s.pairs->packed_bytes(block_rows, d), 1)};
    s.stretches =
        fk_allocate(&arena, fk_min(STRETCHES_MAX, fk_divide_up(n, STRETCH_MIN)), sizeof(stretch));
    s.scratch =
        fk_allocate_scratch(&arena, threads, 8 * TILE_ROWS * BLOCK_MAX + s.pairs->scratch_bytes(d));
    fk_status status = arena.failed ? FK_NO_MEMORY : FK_OK;
    for (; status == FK_OK && first < end; first += block_rows)
        status = score_block(&s, first, fk_min(block_rows, end - first), points, threads, team);
    fk_release(&arena);
    return status;
}
