// Reading rows, and distances in float64.
#include <string.h>

#include "checker.h"

void check_rows(const bench *b) {
    const problem *p = b->p;
    const fk_span span = b->listed;
    double *read = room(b, p->n * p->d, 8), *distances = room(b, p->n, 8);
    CALL("read_rows", b->cpu->read_rows(b->matrix, span, read));
    for (int64_t i = 0; i < span.count * p->d; i++)
        CHECK(is_close(read[i], row_of(b, span.list[i / p->d])[i % p->d],
                       b->matrix->cosine ? 1e-14 : 0));

    const fk_span later = fk_subspan(b->all, p->n / 3, p->n);
    char *copy = room(b, later.count * p->d, (size_t)fk_element_size(b->matrix->type));
    double *copied = room(b, p->n * p->d, 8);
    CALL("copy_rows", b->cpu->copy_rows(b->matrix, later, copy));
    const fk_matrix window = fk_row_major(b->matrix, later.first, copy);
    b->cpu->read_rows(&window, later, copied);
    for (int64_t i = 0; i < later.count * p->d; i++)
        CHECK(is_close(copied[i], row_of(b, later.first)[i], b->matrix->cosine ? 1e-14 : 0));

    double largest = 0, smallest = 0, most = 0, least = INFINITY;
    CALL("scan", b->cpu->scan(b->matrix, b->all, b->buffer, &largest, &smallest));
    for (int64_t i = 0; i < p->n * p->d; i++)
        most = fmax(most, fabs(p->values[i])), least = fmin(least, fabs(p->values[i]));
    CHECK(is_close(largest, most, 1e-14) && is_close(smallest, least, 1e-14));

    int32_t *labels = room(b, p->n, 4);
    for (int64_t i = 0; i < span.count; i++)
        labels[i] = (int32_t)(i % p->k);
    CALL("distances", b->cpu->distances(b->matrix, span, b->centers, labels, b->buffer, distances));
    for (int64_t i = 0; i < span.count; i++)
        CHECK(is_close(distances[i], gap(b, span.list[i], labels[i]), 1e-11));

    const int64_t few = fk_min(p->n, 11);
    double *pairs = room(b, few * few, 8);
    CALL("add_all_pairs", (memset(pairs, 0, (size_t)(8 * few * few)),
                           b->cpu->add_all_pairs(p->values, few, p->d, pairs)));
    for (int64_t i = 0; i < few; i++) {
        for (int64_t j = 0; j < few; j++) {
            double product = 0, size = 0;
            for (int64_t column = 0; j <= i && column < p->d; column++) {
                const double term = row_of(b, i)[column] * row_of(b, j)[column];
                product += term, size += fabs(term);
            }
            CHECK(fabs(pairs[i * few + j] - product) <= 1e-11 * size);
        }
    }

    double deciding = 0;
    CALL("deciding_distance",
         deciding = b->cpu->deciding_distance(b->matrix, p->n - 1, b->centers, b->buffer));
    CHECK(deciding == squared(read, b->centers, p->d)); // to the bit
}
