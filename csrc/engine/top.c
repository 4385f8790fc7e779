// A pass that finds each row's nearest few centres.
#include "engine.h"

#define CONTEST_BYTES (256 << 10) // of one task's rows

typedef struct {
    const fk_source *source;
    const fk_codebook *book;
    const fk_top *top;
    fk_windows windows;
    fk_scratch workers;
} ranking;

static void rank_chunk(void *context, int64_t chunk, int thread) {
    const ranking *job = context;
    fk_worker *self = fk_scratch_of(job->workers, thread);
    fk_source source = *job->source;
    const fk_span span =
        fk_subspan(fk_all_rows(&source.matrix), chunk * job->windows.rows, job->windows.rows);
    const fk_top part = fk_top_from(job->top, span.first);
    source.matrix = fk_look(&job->windows, span, thread);
    fk_cpu()->find_top(&source, job->book, span, &part, &self->tally, self->scratch);
}

fk_status fk_top_pass(const fk_source *source, const fk_codebook *book, const fk_top *top,
                      fk_team *team) {
    const int64_t n = source->matrix.n, row_bytes = fk_contest_bytes(top->count);
    const int threads = fk_threads_for(team, fk_dense_cost(n, book->k, book->d, book->filter));
    const int64_t rows = fk_min(fk_chunk_rows(book, n, threads),
                                fk_round_up(1 + CONTEST_BYTES / row_bytes, FK_PANEL_ROWS));
    FK_SCOPED fk_arena arena = {0};
    ranking job = {
        source, book, top, fk_allocate_windows(&arena, &source->matrix, rows, threads), {0}};
    const int64_t bytes = fk_cpu()->scratch_bytes(book, rows) + fk_min(rows, n) * row_bytes;
    job.workers = fk_allocate_workers(&arena, threads, bytes);
    FK_TRY(fk_status_of(&arena));
    FK_TRY(fk_parallel(team, threads, fk_divide_up(n, job.windows.rows), rank_chunk, &job));
    return fk_collect_tally(job.workers, threads, book->filter).bad_value ? FK_BAD_VALUE : FK_OK;
}
