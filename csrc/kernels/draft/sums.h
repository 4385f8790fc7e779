// Work on a draft's rows one at a time. It takes eight columns at once whatever the vector width,
// and uses no FMA, so every instruction set gives the same bits.
#pragma once

#include "kernels/rows/load.h"
#include "types.h"

#define SIDED_ROWS 64 // take their sides at a time, and are still in cache to be added up

typedef float quad __attribute__((vector_size(4 * FK_DRAFT_PAD), aligned(4)));
typedef float octet __attribute__((vector_size(8 * FK_DRAFT_PAD), aligned(4)));

// One copy of `body` for each of the narrowest widths, in quads, and one for the rest.
#define BY_QUADS(draft, body, ...)                                                                 \
    ((draft)->width == FK_DRAFT_PAD       ? body(1, __VA_ARGS__)                                   \
     : (draft)->width == 2 * FK_DRAFT_PAD ? body(2, __VA_ARGS__)                                   \
     : (draft)->width == 3 * FK_DRAFT_PAD ? body(3, __VA_ARGS__)                                   \
                                          : body((draft)->width / FK_DRAFT_PAD, __VA_ARGS__))

INLINE const quad *quads_at(int64_t quads, const float *rows, int64_t index) {
    return (const quad *)rows + index * quads;
}

INLINE float sum_quad(quad x) {
    x += (quad){x[2], x[3], x[0], x[1]};
    return x[0] + x[1];
}

// (a - b) . axis or, without an axis, |a - b|^2. A NULL b is zero.
INLINE float gap_along(int64_t quads, const quad *a, const quad *b, const quad *axis) {
    octet sums = {0};
    for (int64_t q = 0; q + 1 < quads; q += 2) {
        octet gap = *(const octet *)(a + q);
        if (b)
            gap -= *(const octet *)(b + q);
        sums += gap * (axis ? *(const octet *)(axis + q) : gap);
    }
    quad sum =
        (quad){sums[0], sums[1], sums[2], sums[3]} + (quad){sums[4], sums[5], sums[6], sums[7]};
    if (quads % 2) {
        const quad gap = b ? a[quads - 1] - b[quads - 1] : a[quads - 1];
        const quad last = gap * (axis ? axis[quads - 1] : gap);
        sum = quads == 1 ? last : sum + last;
    }
    return sum_quad(sum);
}

// So that the compiler drops the tests for NULL.
INLINE const quad *given(const quad *pointer) {
    if (!pointer)
        __builtin_unreachable();
    return pointer;
}

INLINE float quads_apart(int64_t quads, const quad *a, const quad *b) {
    return gap_along(quads, a, given(b), NULL);
}

INLINE void add_gap(int64_t quads, quad *sum, float share, const quad *row, const quad *center) {
    for (int64_t q = 0; q + 1 < quads; q += 2)
        *(octet *)(sum + q) += share * (*(const octet *)(row + q) - *(const octet *)(center + q));
    if (quads % 2)
        sum[quads - 1] += share * (row[quads - 1] - center[quads - 1]);
}

INLINE void draft_columns(fk_element type, const char *row, const double *origin, double scale,
                          float *to, int64_t column, int64_t count) {
    const double rounder = 0x1p22; // to a grid of 2^-30, so that no square is subnormal
    const vdoubles x = load_doubles_in_frame(type, row, origin, scale, column, count);
    store_vector(to + column, (vint)to_floats(x.low + 1.5 * rounder - 1.5 * rounder,
                                              x.high + 1.5 * rounder - 1.5 * rounder));
}

INLINE void fill_as(fk_element type, const fk_matrix *matrix, fk_span span, const double *origin,
                    double scale, const fk_draft *draft) {
    double buffer[FK_DRAFT_COLUMNS];
    for (int64_t row = span.first; row < span.first + span.count; row++) {
        const char *values = view_row(type, matrix, row, buffer);
        BY_COLUMNS(draft->d, draft_columns, type, values, origin, scale,
                   draft->rows + row * draft->width);
    }
}

INLINE double measure_quads(int64_t quads, const fk_draft *shared, fk_span span,
                            const fk_draft_clusters *clusters, double *distances) {
    const fk_draft draft = *shared;
    const int32_t *labels = clusters->labels;
    const float *centers = clusters->centers;
    double inertia = 0;
    for (int64_t i = 0; i < span.count; i++) {
        const int64_t row = fk_row_at(span, i);
        const float squared = quads_apart(quads, quads_at(quads, draft.rows, row),
                                          quads_at(quads, centers, labels ? labels[i] : 0));
        inertia += draft.weights ? draft.weights[row] * squared : squared;
        if (distances)
            distances[i] = squared;
    }
    return inertia;
}

static double measure_draft(const fk_draft *draft, fk_span span, const fk_draft_clusters *clusters,
                            double *distances) {
    return BY_QUADS(draft, measure_quads, draft, span, clusters, distances);
}

// The rows go in order, since each one's last vector spills into the next.
static double fill_draft(const fk_matrix *matrix, fk_span span, const double *origin, double scale,
                         const fk_draft *draft) {
    static float zeros[FK_DRAFT_COLUMNS];
    assert(!span.list && draft->d <= FK_DRAFT_COLUMNS);
    BY_ELEMENT(fk_read_element(matrix), fill_as, matrix, span, origin, scale, draft);
    return measure_draft(draft, span, &(fk_draft_clusters){.k = 1, .centers = zeros}, NULL);
}

// Adds each row, less its centre, to the sums of its bin. Bins are read a few ahead, since a CPU
// may hold every load back until it knows where the earlier stores go.
INLINE void add_to_bins(int64_t quads, const fk_draft *shared, fk_span span, const float *centers,
                        const int32_t *bins, int bins_shift, quad *sums, double *masses) {
    const fk_draft draft = *shared;
    for (int64_t first = 0; first < span.count; first += 4) {
        int64_t rows[4], own[4];
        UNROLL for (int i = 0; i < 4; i++) {
            const int64_t at = fk_min(first + i, span.count - 1);
            rows[i] = fk_row_at(span, at), own[i] = bins[at];
        }
        UNROLL for (int i = 0; i < 4; i++) {
            if (i && first + i >= span.count)
                break;
            const float weight = draft.weights ? draft.weights[rows[i]] : 1;
            masses[own[i]] += weight;
            add_gap(quads, sums + own[i] * quads, weight, quads_at(quads, draft.rows, rows[i]),
                    quads_at(quads, centers, own[i] >> bins_shift));
        }
    }
}

INLINE void pull_quads(int64_t quads, const fk_draft *draft, fk_span span, double prior,
                       const fk_draft_clusters *clusters, quad *sums) {
    const fk_draft_clusters c = *clusters;
    for (int64_t j = 0; j < c.k; j++)
        c.masses[j] = prior;
    memset(sums, 0, (size_t)(c.k * quads) * sizeof *sums);
    add_to_bins(quads, draft, span, c.centers, c.labels, 0, sums, c.masses);
    for (int64_t j = 0; j < c.k; j++) {
        const float share = c.masses[j] > 0 ? 1 / (float)c.masses[j] : 0;
        for (int64_t q = j * quads; q < (j + 1) * quads; q++)
            ((quad *)c.centers)[q] += share * sums[q];
    }
}

INLINE void halve_quads(int64_t quads, const fk_draft *shared, fk_span span, uint64_t turn,
                        const fk_draft_clusters *clusters, quad *halves, double *masses) {
    const fk_draft draft = *shared;
    const fk_draft_clusters c = *clusters;
    quad *axes = halves + 2 * c.k * quads;
    float cuts[FK_DRAFT_CENTERS];
    for (int64_t j = 0; j < c.k; j++) {
        quad *near = halves + 2 * j * quads, *far = near + quads, cut = {0};
        for (int64_t q = 0; q < quads; q++) {
            axes[j * quads + q] = far[q] - near[q];
            cut += (far[q] - near[q]) * (far[q] + near[q]);
            near[q] = far[q] = (quad){0};
        }
        cuts[j] = sum_quad(cut) / 2;
        masses[2 * j] = masses[2 * j + 1] = 0;
    }
    for (int64_t first = 0; first < span.count; first += SIDED_ROWS) {
        const fk_span some = fk_subspan(span, first, SIDED_ROWS);
        int32_t bins[SIDED_ROWS];
        for (int64_t i = 0; i < some.count; i++) {
            const int32_t label = c.labels[first + i];
            if (turn) {
                bins[i] = 2 * label + (int32_t)((turn *= 0xd1342543de82ef95) >> 63);
                continue;
            }
            const quad *row = quads_at(quads, draft.rows, fk_row_at(some, i));
            const quad *center = quads_at(quads, c.centers, label), *axis = axes + label * quads;
            bins[i] = 2 * label + (gap_along(quads, row, given(center), given(axis)) > cuts[label]);
        }
        add_to_bins(quads, &draft, some, c.centers, bins, 1, halves, masses);
    }
    for (int64_t half = 0; half < 2 * c.k; half++) {
        const float share = masses[half] > 0 ? 1 / (float)masses[half] : 0;
        for (int64_t q = half * quads; q < (half + 1) * quads; q++)
            halves[q] *= share;
    }
}

static void halve_draft(const fk_draft *draft, fk_span span, uint64_t turn,
                        const fk_draft_clusters *clusters, float *halves, double *masses) {
    assert(clusters->k <= FK_DRAFT_CENTERS && (turn == 0 || turn % 2));
    BY_QUADS(draft, halve_quads, draft, span, turn, clusters, (quad *)halves, masses);
}
