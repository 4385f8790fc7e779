// Codes, and the kernels that put rows through the tile.
#include "checker.h"

static double framed(const fk_frame *frame, const double *point, const double *origin, int64_t c) {
    return (point[c] - origin[c]) * frame->scale;
}

// Each row's `loss` covers what its codes lose.
static void check_row_codes(const bench *b, const fk_frame *chosen) {
    const int64_t n = b->p->n, d = b->p->d;
    fk_frame frame = *chosen;
    frame.mixed = false; // the searches below check mixed codes, by their results
    uint8_t *codes = room(b, n * d, 1);
    fk_row_terms *terms = room(b, n, sizeof *terms);
    CALL("encode_rows",
         b->cpu->encode_rows(FK_BYTE_SCREEN, b->matrix, &frame, b->all, b->buffer, codes, terms));
    for (int64_t i = 0; i < n; i++) {
        double lost = 0, norm = 0;
        for (int64_t c = 0; c < d; c++) {
            const double own = row_of(b, i)[c] + (b->matrix->type == FK_INT8 ? 128 : 0);
            const double code = fk_is_own_code(b->matrix) ? own : codes[i * d + c];
            const double stands_for = terms[i].middle + (double)terms[i].step * (code - 128);
            lost += pow(stands_for - framed(&frame, row_of(b, i), frame.code_origin.doubles, c), 2);
            norm += pow(framed(&frame, row_of(b, i), frame.origin.doubles, c), 2);
        }
        CHECK(sqrt(lost) <= terms[i].loss);
        CHECK(fabs(terms[i].squared_norm - norm) <= frame.rounding * norm + 1e-20);
    }
}

static fk_codebook checked_codebook(const bench *b, const fk_frame *frame, fk_method filter,
                                    int64_t groups) {
    const int64_t d = b->p->d;
    fk_codebook book = fk_allocate_codebook(b->arena, b->p->k, d, filter, groups);
    const bool screen = book.screen;
    fk_encode_centers(&book, frame, b->centers, NULL, NULL, &(fk_team){.threads = 1});
    CALL(screen ? "encode_center, screen" : "encode_center, float",
         for (int64_t slot = 0; slot < book.k; slot++)
             b->cpu->encode_center(&book, frame, slot, b->buffer));
    for (int64_t j = 0; j < book.k; j++) {
        double norm = 0;
        for (int64_t c = 0; c < d; c++) {
            const double value = framed(frame, b->centers + j * d, frame->origin.doubles, c);
            const int32_t *word = book.packed + j / 4 * 4 * d + 4 * c + j % 4;
            CHECK(filter != FK_FLOAT_TILE || *(const float *)word == -2 * (float)value);
            norm += value * value;
        }
        CHECK(screen ? book.norms[j] >= sqrt(norm) : book.terms[j].bias <= norm);
    }
    return book;
}

static void check_labels(const bench *b, const fk_source *source, const fk_codebook *book,
                         void *scratch) {
    fk_search *search = room(b, 1, sizeof *search);
    search->span = b->listed;
    search->labels = room(b, b->listed.count, 4);
    static const char *const names[] = {
        [FK_FLOAT_TILE] = "search, float", "search, shorts", "search, screen", "search, sketches"};
    CALL(names[book->filter], b->cpu->search(source, book, search, scratch));
    for (int64_t i = 0; i < b->listed.count; i++)
        CHECK(search->labels[i] == nearest(b->p, b->listed.list[i], b->centers));
}

// No row that a candidate improves goes unflagged, and each gain lies inside its bracket.
static void check_trial(const bench *b, const fk_source *source, const fk_codebook *book,
                        void *scratch) {
    const int64_t n = b->p->n;
    double *closest = room(b, n, 8), least[FK_MAX_TRIALS], most[FK_MAX_TRIALS];
    for (int64_t i = 0; i < n; i++)
        closest[i] = gap(b, i, i % book->k) * (1 + 0.01 * (uniform() - 0.5));
    fk_trial trial = {b->all, closest, b->p->weights, 1, room(b, n + FK_PAD, 4),
                      least,  most,    &(fk_tally){0}};
    CALL("try_candidates", memset(least, 0, sizeof least), memset(most, 0, sizeof most),
         b->cpu->try_candidates(source, book, &trial, scratch));
    int64_t *flagged = room(b, n, 8), count = 0;
    for (int64_t j = 0; j < book->k; j++) {
        double gain = 0;
        int64_t seen = 0;
        count = b->cpu->list_flagged(trial.may_improve, b->all, 1u << j, flagged);
        for (int64_t i = 0; i < n; i++) {
            const bool is_flagged = trial.may_improve[i] >> j & 1;
            CHECK(is_flagged ? flagged[seen++] == i : gap(b, i, j) >= closest[i]);
            gain += fmax(0, closest[i] - gap(b, i, j)) * (b->p->weights ? b->p->weights[i] : 1);
        }
        gain *= source->frame->scale * source->frame->scale;
        CHECK(seen == count && least[j] <= gain * 1.0001 && gain <= most[j] * 1.0001);
    }
    CALL("list_flagged", b->cpu->list_flagged(trial.may_improve, b->all, 1, flagged));
}

static void check_transfers(const bench *b, const fk_source *source, const fk_codebook *book,
                            void *scratch) {
    const int64_t n = b->p->n, k = book->k;
    int32_t *labels = room(b, n, 4);
    double *masses = room(b, k, 8);
    float *inverses = room(b, k + FK_PAD, 4);
    for (int64_t j = 0; j < k; j++)
        inverses[j] = (float)(1 / (masses[j] = 2 + 9 * uniform()));
    for (int64_t i = 0; i < n; i++)
        labels[i] = nearest(b->p, i, b->centers);
    fk_proposal job = {b->all, labels,   b->p->weights, 1,
                       masses, inverses, room(b, n, 4), &(fk_tally){0}};
    CALL("propose_transfers", b->cpu->propose_transfers(source, book, &job, scratch));
    for (int64_t i = 0; i < n; i++) {
        const double w = b->p->weights ? b->p->weights[i] : 1;
        double least = gap(b, i, labels[i]) / (1 - w / masses[labels[i]]);
        int64_t best = labels[i];
        for (int64_t j = 0; j < k; j++) {
            const double cost = gap(b, i, j) / (1 + w / masses[j]);
            if (j != labels[i] && cost < least)
                least = cost, best = j;
        }
        CHECK(job.targets[i] == best);
    }
}

// The root of the squared distance between two sketches, less their losses, in the frame.
static double sketch_bound(const fk_frame *frame, const uint8_t *a, const uint8_t *b, int reach) {
    double squared = 0, loss = 0;
    for (int i = 0; i <= FK_AXES; i++)
        squared += pow(a[i] - b[i], 2);
    for (int side = 0; side < 2; side++)
        loss += (*(const int32_t *)((side ? a : b) + FK_AXES + 1) >> 20) / 16.;
    return (sqrt(squared) - loss) * frame->sketch_reach / reach;
}

// The products are right, the axes stretch no row, and sketches bound distances from below.
static void check_sketches(const bench *b, const fk_frame *frame) {
    const int64_t n = b->p->n, d = b->p->d;
    void *buffer = room(b, fk_projection_bytes(d), 1);
    float *products = room(b, n * FK_SKETCH_BYTES, 4);
    uint8_t *sketches = room(b, n, FK_SKETCH_BYTES);
    CALL("project", b->cpu->project(b->matrix, frame, b->all, buffer, products));
    CALL("sketch_rows", b->cpu->sketch_rows(b->matrix, frame, b->all, buffer, sketches));
    for (int64_t i = 0; i < n; i++) {
        double norm = 0, head = 0, apart = 0;
        for (int64_t c = 0; c < d; c++) {
            norm += pow(framed(frame, row_of(b, i), frame->origin.doubles, c), 2);
            apart += pow(framed(frame, row_of(b, i), row_of(b, i / 2), c), 2);
        }
        for (int axis = 0; axis < FK_SKETCH_BYTES; axis++) {
            double product = 0;
            for (int64_t c = 0; c < d; c++)
                product += framed(frame, row_of(b, i), frame->origin.doubles, c) *
                           frame->axes[c * FK_SKETCH_BYTES + axis];
            CHECK(fabs(products[i * FK_SKETCH_BYTES + axis] - product) <=
                  frame->rounding * sqrt(norm) / 2);
            head += product * product;
        }
        CHECK(head <= norm);
        const int reach = b->cpu->screen_speedup == 3 ? 63 : 127;
        CHECK(sketch_bound(frame, sketches + i * FK_SKETCH_BYTES,
                           sketches + i / 2 * FK_SKETCH_BYTES, reach) <= sqrt(apart));
    }
}

void check_search(const bench *b) {
    fk_frame *frame = fk_choose_frame(b->arena, b->matrix, fk_read_element(b->matrix), true);
    CHECK(fk_find_axes(b->arena, b->matrix, frame) == FK_OK);
    const fk_source source = {.matrix = *b->matrix, .frame = frame};
    check_row_codes(b, frame);
    check_sketches(b, frame);
    for (int filter = FK_FLOAT_TILE; filter < FK_BOXES; filter++) {
        for (int groups = 1; groups <= 3; groups += 2) {
            const fk_codebook book = checked_codebook(b, frame, filter, groups);
            const int64_t bytes = b->cpu->scratch_bytes(&book, b->p->n);
            void *scratch = room(b, bytes + 4 * (FK_PANEL_ROWS + 1) * fk_round_up(book.k, 4), 1);
            check_labels(b, &source, &book, scratch);
            if (groups == 1)
                check_trial(b, &source, &book, scratch),
                    check_transfers(b, &source, &book, scratch);
        }
    }
}
