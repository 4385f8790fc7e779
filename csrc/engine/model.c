// Fixed centres, prepared once, against any number of matrices that are each read once.
#include "engine.h"

struct fk_model {
    fk_arena arena;
    fk_method method;
    const fk_frame *frame;
    fk_codebook book;
};

static fk_status make_codebook(fk_arena *arena, const fk_frame *frame, const double *centers,
                               int64_t k, int64_t d, fk_method filter, fk_team *team,
                               fk_codebook *book) {
    *book = fk_allocate_codebook(arena, k, d, filter, fk_pass_groups(k, d, filter));
    return arena->failed ? FK_NO_MEMORY : fk_encode_centers(book, frame, centers, NULL, NULL, team);
}

fk_status fk_model_create(const double *centers, int64_t k, const fk_matrix *like, fk_method method,
                          fk_team *team, fk_model **created) {
    fk_arena arena = {0};
    fk_model *model = *created = fk_allocate(&arena, 1, sizeof *model);
    if (!model)
        return FK_NO_MEMORY;
    const fk_matrix sample = fk_dense_matrix(centers, k, like->d);
    const fk_matrix seen = fk_row_major(like, 0, NULL);
    const fk_method filter = fk_one_pass_filter(method, &seen, k);
    *model = (fk_model){.arena = arena, .method = method};
    fk_frame *frame =
        fk_choose_frame(&model->arena, &sample, fk_frame_element(like), filter >= FK_BYTE_SCREEN);
    model->frame = frame;
    fk_status status = !frame                  ? FK_NO_MEMORY
                       : filter == FK_SKETCHES ? fk_find_axes(&model->arena, &sample, frame)
                                               : FK_OK;
    if (status == FK_OK)
        status =
            make_codebook(&model->arena, frame, centers, k, like->d, filter, team, &model->book);
    if (status != FK_OK) {
        fk_model_destroy(model);
        *created = NULL;
    }
    return status;
}

void fk_model_destroy(fk_model *model) {
    if (model)
        fk_release(&model->arena);
}

// Where many rows repay it, swaps the model's codebook for one with a better first filter.
static fk_status adapt(fk_method method, const fk_source *source, fk_arena *arena, fk_frame *frame,
                       fk_codebook *book, fk_team *team) {
    const int64_t k = book->k, d = book->d;
    fk_method filter = book->filter;
    fk_status status = FK_OK;
    bool too_weak = true;
    if (fk_prefers_sketches(method, source, k, FK_SEARCH_PAIRS, 1)) {
        status = fk_find_axes(arena, &source->matrix, frame);
        if (status == FK_OK)
            status = fk_probe_sketches(source, book->centers, k, 1, team, &too_weak);
        filter = too_weak ? filter : FK_SKETCHES;
    }
    if (status == FK_OK && filter == book->filter &&
        fk_prefers_probe(method, book, source->matrix.n)) {
        status = fk_probe(source, book, 1, team, &too_weak);
        filter = too_weak ? FK_FLOAT_TILE : filter;
    }
    return status == FK_OK && filter != book->filter
               ? make_codebook(arena, frame, book->centers, k, d, filter, team, book)
               : status;
}

fk_status fk_model_assign(const fk_model *model, const fk_matrix *matrix, fk_team *team,
                          int32_t *labels, double *distances) {
    fk_frame frame = *model->frame;
    const fk_source source = {.matrix = *matrix, .frame = &frame};
    fk_codebook book = model->book;
    const int threads = fk_threads_for(team, fk_dense_cost(matrix->n, book.k, book.d, book.filter));
    fk_arena arena = {0};
    fk_status status = adapt(model->method, &source, &arena, &frame, &book, team);
    const fk_workspace workspace = fk_allocate_workspace(&arena, matrix, &book, matrix->n, threads);
    status = arena.failed ? FK_NO_MEMORY : status;
    fk_pass pass = {.source = &source,
                    .book = &book,
                    .workspace = &workspace,
                    .span = fk_all_rows(matrix),
                    .labels = labels,
                    .distances = distances};
    if (status == FK_OK)
        status = fk_search_pass(&pass, team);
    fk_release(&arena);
    return status;
}

fk_status fk_model_top(const fk_model *model, const fk_matrix *matrix, const fk_top *top,
                       fk_team *team) {
    const fk_source source = {.matrix = *matrix, .frame = model->frame};
    fk_codebook book = model->book;
    FK_SCOPED fk_arena arena = {0};
    bool too_weak = false;
    if (!book.sketches && fk_prefers_probe(model->method, &book, matrix->n))
        FK_TRY(fk_probe(&source, &book, 1, team, &too_weak));
    if (book.sketches || too_weak)
        FK_TRY(make_codebook(&arena, model->frame, book.centers, book.k, book.d,
                             fk_simpler_filter(book.filter), team, &book));
    return fk_top_pass(&source, &book, top, team);
}

fk_status fk_neighbours(const double *centers, int64_t k, int64_t d, fk_team *team,
                        int32_t *neighbours) {
    const fk_matrix matrix = fk_dense_matrix(centers, k, d);
    fk_model *model;
    fk_status status = fk_model_create(centers, k, &matrix, FK_FLOAT_TILE, team, &model);
    if (status != FK_OK)
        return status;
    const fk_top two = {2, fk_allocate(&model->arena, 2 * k, sizeof(int32_t)),
                        fk_allocate(&model->arena, 2 * k, sizeof(double))};
    status = model->arena.failed ? FK_NO_MEMORY : fk_model_top(model, &matrix, &two, team);
    for (int64_t j = 0; status == FK_OK && j < k; j++)
        neighbours[j] = two.labels[2 * j + (two.labels[2 * j] == j)]; // a copy may come first
    fk_model_destroy(model);
    return status;
}
