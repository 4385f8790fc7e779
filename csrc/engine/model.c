// Fixed centres, prepared once, against any number of matrices that are each read once.
#include "engine.h"

struct fk_model {
    fk_arena arena;
    fk_method method;
    const fk_frame *frame;
    fk_codebook book;
};

static fk_status make_codebook(fk_arena *arena, const fk_frame *frame, const double *centers,
                               int64_t k, int64_t d, bool screen, fk_team *team,
                               fk_codebook *book) {
    *book = fk_allocate_codebook(arena, k, d, screen, fk_cache_groups(k, d, screen));
    return arena->failed ? FK_NO_MEMORY : fk_encode_centers(book, frame, centers, NULL, NULL, team);
}

fk_status fk_model_create(const double *centers, int64_t k, const fk_matrix *like, fk_method method,
                          fk_team *team, fk_model **created) {
    fk_arena arena = {0};
    fk_model *model = *created = fk_allocate(&arena, 1, sizeof *model);
    if (!model)
        return FK_NO_MEMORY;
    const fk_matrix sample = fk_dense_matrix(centers, k, like->d);
    const bool screen = fk_prefers_screen(method, like->d, k, fk_is_own_code(like));
    *model = (fk_model){.arena = arena, .method = method};
    model->frame = fk_choose_frame(&model->arena, &sample, fk_read_element(like), screen);
    const fk_status status =
        make_codebook(&model->arena, model->frame, centers, k, like->d, screen, team, &model->book);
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

static fk_status assign(const fk_model *model, const fk_matrix *matrix, fk_team *team,
                        int32_t *labels, double *distances, int32_t *runners_up) {
    const fk_source source = {.matrix = *matrix, .frame = model->frame};
    fk_codebook book = model->book;
    const int threads = fk_threads_for(team, fk_dense_cost(matrix->n, book.k, book.d, book.screen));
    fk_arena arena = {0};
    fk_workspace workspace = fk_allocate_workspace(&arena, &book, matrix->n, threads);
    fk_status status = arena.failed ? FK_NO_MEMORY : FK_OK;
    bool too_weak = false;
    if (status == FK_OK)
        status = fk_probe_screen(model->method, &source, &book, &workspace, team, &too_weak);
    if (status == FK_OK && too_weak) {
        status =
            make_codebook(&arena, model->frame, book.centers, book.k, book.d, false, team, &book);
        workspace = fk_allocate_workspace(&arena, &book, matrix->n, threads);
        status = arena.failed ? FK_NO_MEMORY : status;
    }
    fk_pass pass = {.source = &source,
                    .book = &book,
                    .workspace = &workspace,
                    .span = fk_all_rows(matrix),
                    .labels = labels,
                    .runners_up = runners_up,
                    .distances = distances};
    if (status == FK_OK)
        status = fk_search_pass(&pass, team);
    fk_release(&arena);
    return status;
}

fk_status fk_model_assign(const fk_model *model, const fk_matrix *matrix, fk_team *team,
                          int32_t *labels, double *distances) {
    return assign(model, matrix, team, labels, distances, NULL);
}

fk_status fk_neighbours(const double *centers, int64_t k, int64_t d, fk_team *team,
                        int32_t *neighbours) {
    const fk_matrix matrix = fk_dense_matrix(centers, k, d);
    fk_model *model;
    fk_status status = fk_model_create(centers, k, &matrix, FK_FLOAT_TILE, team, &model);
    if (status != FK_OK)
        return status;
    int32_t *nearest = fk_allocate_zeros(&model->arena, k, sizeof *nearest);
    status = nearest ? assign(model, &matrix, team, nearest, NULL, neighbours) : FK_NO_MEMORY;
    for (int64_t j = 0; status == FK_OK && j < k; j++)
        neighbours[j] = nearest[j] == j ? neighbours[j] : nearest[j]; // a copy may come first
    fk_model_destroy(model);
    return status;
}
