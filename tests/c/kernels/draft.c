// The draft of a start: its rows, one step, and one pass of moves.
#include "checker.h"

void check_draft(const bench *b) {
    const problem *p = b->p;
    const int64_t d = p->d, k = p->k, width = fk_round_up(d, FK_DRAFT_PAD);
    const fk_draft_kernels *cpu = &b->cpu->draft;
    const fk_draft draft = {d, width, room(b, p->n * width + FK_PAD, 4), NULL};
    const double *origin = room(b, fk_round_up(d, FK_PAD), 8);
    double squares = 0, expected = 0, before = 0;
    CALL("draft.fill", squares = cpu->fill(b->matrix, b->all, origin, 0.5, &draft));
    for (int64_t i = 0; i < p->n * width; i++) {
        const double value = i % width < d ? row_of(b, i / width)[i % width] / 2 : 0;
        CHECK(fabs(draft.rows[i] - value) <= 1e-7 * fabs(value) + 1e-9);
        expected += value * value;
    }
    CHECK(is_close(squares, expected, 1e-5));

    const fk_draft_clusters c = {k, room(b, p->n, 4), room(b, 2 * k * width, 4), room(b, k, 8)};
    for (start_clock(); runs_again("draft.step");) {
        for (int64_t i = 0; i < k * d; i++)
            c.centers[i / d * width + i % d] = (float)(b->centers[i] / 2);
        before = cpu->step(&draft, b->all, 0, &c, c.centers + k * width);
    }
    double least = 0;
    for (int64_t i = 0; i < p->n; i++) {
        const double nearest_gap = gap(b, i, nearest(p, i, b->centers));
        CHECK(gap(b, i, c.labels[i]) <=
              1.0001 * nearest_gap + 1e-4 * squared(row_of(b, i), origin, d));
        least += nearest_gap / 4;
    }
    CHECK(fabs(before - least) <= 1e-4 * (least + squares));

    int64_t *near = room(b, p->n + 1, 8), count;
    const double stepped = cpu->measure(&draft, b->all, &c, NULL);
    const double gain = cpu->transfer(&draft, b->all, &c, near, &count);
    CHECK(gain >= 0 && count <= p->n && stepped <= least + 1e-4 * squares);
    CHECK(fabs(stepped - gain - cpu->measure(&draft, b->all, &c, NULL)) <= 1e-4 * stepped + 1e-9);
}
