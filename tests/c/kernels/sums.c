// Totals and their means, and the rounded sums of the starts.
#include "checker.h"

static double weight_of(const bench *b, int64_t row) {
    return b->p->weights ? b->p->weights[row] : 1;
}

static void check_mean(const bench *b, fk_span span, const double *mean, double weight) {
    double total = 0;
    for (int64_t i = 0; i < span.count; i++)
        total += weight_of(b, fk_row_at(span, i));
    CHECK(is_close(weight, total, 1e-12));
    for (int64_t c = 0; c < b->p->d && total > 0; c++) {
        double sum = 0;
        for (int64_t i = 0; i < span.count; i++)
            sum += weight_of(b, fk_row_at(span, i)) * row_of(b, fk_row_at(span, i))[c];
        CHECK(fabs(mean[c] - sum / total) < 1e-11);
    }
}

// All rows join cluster 0, and the listed ones go on to 1, then 2. They leave no trace in 1.
static void check_totals(const bench *b) {
    const int64_t n = b->p->n, d = b->p->d;
    const fk_range weights = b->p->weights ? fk_weight_range(b->p->weights, n) : (fk_range){1, 1};
    const double quantum = b->matrix->cosine               ? 0x1p-70
                           : b->matrix->type == FK_FLOAT64 ? 0x1p-52
                                                           : 0x1p-23;
    fk_limbs limbs = {.format = fk_sum_format_for(n, d, (fk_range){255, quantum},
                                                  b->p->weights ? &weights : NULL)};
    fk_sum_rounders(&limbs.format, limbs.values, limbs.weights);
    const int64_t width = limbs.format.width;
    double *totals = room(b, 3 * width, 8), *mean = room(b, d, 8), weight = 0;
    int32_t *labels = room(b, 3 * n, 4);
    for (int64_t i = 0; i < 3 * n; i++)
        labels[i] = (int32_t)(i / n);
    CALL("move_rows", memset(totals, 0, (size_t)(8 * width)),
         b->cpu->move_rows(b->matrix, &limbs, (fk_moves){b->all, b->p->weights, NULL, labels},
                           b->buffer, totals));
    CALL("mean", weight = b->cpu->mean(&limbs.format, totals, mean));
    check_mean(b, b->all, mean, weight);
    for (int32_t *from = labels; from < labels + 2 * n; from += n)
        b->cpu->move_rows(b->matrix, &limbs, (fk_moves){b->listed, b->p->weights, from, from + n},
                          b->buffer, totals);
    for (int64_t i = 0; i < width; i++)
        CHECK(totals[width + i] == 0);
    check_mean(b, b->listed, mean, b->cpu->mean(&limbs.format, totals + 2 * width, mean));
}

static void check_pull(const bench *b) {
    const fk_span span = b->listed;
    const int64_t d = b->p->d;
    double *shares = room(b, span.count, 8), *sum = room(b, d, 8), total = 0;
    for (int64_t i = 0; i < span.count; i++)
        total += shares[i] = weight_of(b, span.list[i]);
    for (int64_t i = 0; i < span.count && total > 0; i++)
        shares[i] /= total;
    CALL("pull", memcpy(sum, b->centers, (size_t)(8 * d)),
         b->cpu->pull(b->matrix, span, shares, b->centers, b->buffer, sum));
    check_mean(b, span, sum, total);
}

// The two halves make up the cluster, and both have rows if it has a few.
static void check_bisect(const bench *b) {
    const int64_t d = b->p->d;
    int64_t *members = room(b, b->p->n, 8), count = 0;
    for (int64_t row = 0; row < b->p->n; row++) {
        if (weight_of(b, row) > 0)
            members[count++] = row;
    }
    double masses[2], *halves = room(b, 2 * d, 8), *distances = room(b, b->p->n, 8);
    fk_bisection job = {
        {members, 0, count}, members, b->p->weights, b->centers, 3, halves, masses, distances};
    void *scratch = room(b, (3 + FK_BUNCH) * fk_round_up(d, FK_PAD), 8);
    CALL("bisect", b->cpu->bisect(b->matrix, &job, scratch));
    CHECK(count < 4 || (masses[0] > 0 && masses[1] > 0));
    for (int64_t c = 0; c < d; c++)
        halves[c] = (masses[0] * halves[c] + masses[1] * halves[d + c]) / (masses[0] + masses[1]);
    check_mean(b, job.span, halves, masses[0] + masses[1]);
    for (int64_t i = 0; i < count; i++)
        CHECK(is_close(distances[members[i]], gap(b, members[i], 0), 1e-11));
}

void check_sums(const bench *b) { check_totals(b), check_pull(b), check_bisect(b); }
