// All-pairs distances in both float types, and their sums.
#include "checker.h"

static double value_at(const void *values, int64_t i, bool is_double) {
    return is_double ? ((const double *)values)[i] : ((const float *)values)[i];
}

static void check_in(const bench *b, const fk_pair_kernels *pairs, bool is_double) {
    const int64_t k = b->p->k, d = b->p->d;
    const fk_matrix sample = fk_dense_matrix(b->centers, k, d);
    const fk_targets targets = {b->centers, k, d,
                                fk_choose_frame(b->arena, &sample, b->matrix->type, false),
                                room(b, pairs->packed_bytes(k, d), 1)};
    void *scratch = room(b, pairs->scratch_bytes(d), 1), *out = room(b, b->listed.count * k, 8);
    CALL(is_double ? "pairs64.pack" : "pairs32.pack",
         for (int64_t i = 0; i * pairs->panel_points < k; i++) pairs->pack(&targets, i, scratch));
    CALL(is_double ? "pairs64.distances" : "pairs32.distances",
         CHECK(pairs->distances(b->matrix, b->listed, &targets, scratch, out)));
    for (int64_t i = 0; i < b->listed.count * k; i++) {
        const double exact = gap(b, b->listed.list[i / k], i % k);
        CHECK(is_close(value_at(out, i, is_double), b->matrix->cosine ? exact / 2 : sqrt(exact),
                       is_double ? 1e-9 : 1e-4));
    }

    const int32_t ends[] = {(int32_t)(k / 3), (int32_t)k};
    double *columns = room(b, k, 8), sums[2], expected[2] = {0, 0};
    CALL(is_double ? "pairs64.fold" : "pairs32.fold", memset(columns, 0, (size_t)(8 * k)),
         pairs->fold(out, ends, 2, columns, sums));
    for (int64_t j = 0; j < k; j++) {
        CHECK(columns[j] == value_at(out, j, is_double));
        expected[j >= ends[0]] += columns[j];
    }
    CHECK(is_close(sums[0], expected[0], 1e-13) && is_close(sums[1], expected[1], 1e-13));
}

void check_pairs(const bench *b) {
    check_in(b, b->cpu->pairs64, true);
    if (b->matrix->type != FK_FLOAT64)
        check_in(b, b->cpu->pairs32, false);
}
