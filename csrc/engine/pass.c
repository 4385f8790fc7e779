// One nearest-centre search over many rows: chunks are shared among threads, and each chunk's
// moves go into the sums while its rows are still in cache.
#include <string.h>

#include "engine.h"

typedef struct {
    fk_search search;
    int64_t changed;
    int64_t moved_rows[FK_CHUNK_ROWS];
    int32_t moved_to[FK_CHUNK_ROWS];
    _Alignas(64) char scratch[];
} worker;

fk_workspace fk_allocate_workspace(fk_arena *arena, const fk_matrix *matrix,
                                   const fk_codebook *book, int64_t rows, int threads) {
    const fk_windows windows =
        fk_allocate_windows(arena, matrix, fk_chunk_rows(book, rows, threads), threads);
    fk_workspace workspace = {threads, windows.rows, {0}, windows};
    const int64_t bytes = fk_cpu()->scratch_bytes(book, workspace.chunk_rows);
    workspace.scratch = fk_allocate_scratch(arena, threads, (int64_t)sizeof(worker) + bytes);
    return workspace;
}

static void apply_moves(const fk_pass *pass, const fk_matrix *matrix, worker *self, int thread) {
    const fk_search *search = &self->search;
    for (int64_t i = 0; i < search->moved; i++) {
        const int64_t row = fk_row_at(search->span, search->moved_position[i]);
        self->moved_rows[i] = row;
        self->moved_to[i] = search->labels[search->moved_position[i]];
        self->changed += !pass->weights || pass->weights[row] > 0;
    }
    const fk_moves all = {search->span, pass->weights, NULL, search->labels};
    const fk_moves changed = {
        {self->moved_rows, 0, search->moved}, pass->weights, search->moved_from, self->moved_to};
    const fk_moves moves = pass->add_all ? all : changed;
    fk_accumulate(pass->sums, matrix, moves, thread, self->scratch);
    fk_count(FK_COUNT_summed_rows, moves.span.count);
}

static void search_chunk(void *context, int64_t chunk, int thread) {
    const fk_pass *pass = context;
    const fk_codebook *book = pass->book;
    worker *self = fk_scratch_of(pass->workspace->scratch, thread);
    fk_search *search = &self->search;
    const int64_t first = chunk * pass->workspace->chunk_rows;
    search->span = fk_subspan(pass->span, first, pass->workspace->chunk_rows);
    search->labels = pass->labels + first;
    const bool bounded = first + search->span.count <= pass->bounded;
    search->bounds = bounded ? pass->bounds + first * (book->groups + 1) : NULL;
    search->drift = bounded ? pass->drift : NULL;
    fk_source source = *pass->source;
    // With bounds, few rows are read.
    if (!search->drift &&
        (pass->sums || pass->distances || !fk_packs_columns(&source.matrix, book, search->span)))
        source.matrix = fk_look(&pass->workspace->windows, search->span, thread);
    fk_cpu()->search(&source, book, search, self->scratch);
    if (pass->sums)
        apply_moves(pass, &source.matrix, self, thread);
    if (pass->distances)
        fk_cpu()->distances(&source.matrix, search->span, book->centers, search->labels,
                            self->scratch, pass->distances + first);
}

fk_status fk_search_pass(fk_pass *pass, fk_team *team) {
    const fk_workspace *workspace = pass->workspace;
    for (int thread = 0; thread < workspace->threads; thread++) {
        worker *self = fk_scratch_of(workspace->scratch, thread);
        self->search.tally = (fk_tally){0};
        self->changed = 0;
    }
    const int64_t chunks = fk_divide_up(pass->span.count, workspace->chunk_rows);
    const fk_status status = fk_parallel(team, workspace->threads, chunks, search_chunk, pass);
    for (int thread = 0; thread < workspace->threads; thread++) {
        const worker *done = fk_scratch_of(workspace->scratch, thread);
        fk_add_tally(&pass->tally, &done->search.tally);
        pass->changed += done->changed;
    }
    fk_count_tally(&pass->tally, pass->book->filter);
    return status == FK_OK && pass->tally.bad_value ? FK_BAD_VALUE : status;
}

fk_status fk_probe(const fk_source *source, const fk_codebook *book, double passes, fk_team *team,
                   bool *too_weak) {
    int64_t rows[FK_PROBE_ROWS];
    int32_t labels[FK_PROBE_ROWS] = {0};
    for (int64_t i = 0; i < FK_PROBE_ROWS; i++) // off the rows that the frame was fitted to
        rows[i] = source->matrix.n / FK_PROBE_ROWS * (i + 1) - 1;
    fk_arena arena = {0};
    const int threads =
        fk_threads_for(team, fk_dense_cost(FK_PROBE_ROWS, book->k, book->d, FK_BYTE_SCREEN));
    const fk_workspace workspace =
        fk_allocate_workspace(&arena, &source->matrix, book, FK_PROBE_ROWS, threads);
    fk_pass pass = {.source = source, .book = book, .workspace = &workspace, .labels = labels};
    pass.span = (fk_span){rows, 0, FK_PROBE_ROWS};
    const fk_status status = arena.failed ? FK_NO_MEMORY : fk_search_pass(&pass, team);
    fk_release(&arena);
    fk_watch watch = fk_watch_filter(FK_AUTO, book, 0);
    watch.passes = passes;
    *too_weak = fk_gives_up(&watch, &pass.tally);
    return status;
}

fk_status fk_probe_sketches(const fk_source *source, const double *centers, int64_t k,
                            double passes, fk_team *team, bool *too_weak) {
    const int64_t d = source->matrix.d;
    fk_arena arena = {0};
    fk_codebook book =
        fk_allocate_codebook(&arena, k, d, FK_SKETCHES, fk_pass_groups(k, d, FK_SKETCHES));
    fk_status status = arena.failed
                           ? FK_NO_MEMORY
                           : fk_encode_centers(&book, source->frame, centers, NULL, NULL, team);
    if (status == FK_OK)
        status = fk_probe(source, &book, passes, team, too_weak);
    fk_release(&arena);
    return status;
}
