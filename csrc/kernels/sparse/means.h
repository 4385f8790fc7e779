// The clusters' means, a column at a time. They are summed in the limbs of sums/totals.h, and so
// have the bits that dense rows would give.
#pragma once

#include "kernels/sums/totals.h"
#include "types.h"

#define LONG_COLUMN 2 // values for each cluster; then it is quicker to look at all their sums

// If it `lists` the clusters that have a value in the column, it returns their number.
INLINE int64_t sum_column(int limbs, bool weighted, bool lists, const fk_sparse_means *job,
                          int64_t column, fk_column_scratch s) {
    const fk_transpose rows = *job->rows;
    const double first = job->limbs->values[0], *rounders = limbs > 2 ? job->limbs->values : &first;
    const int32_t *labels = job->labels;
    int64_t count = 0;
    for (int64_t at = rows.starts[column], end = rows.starts[column + 1]; at < end; at++) {
        const double weight = weighted ? job->weights[rows.rows[at]] : 1, x = rows.values[at];
        const int32_t label = labels[rows.rows[at]];
        if (weight == 0)
            continue;
        if (weighted)
            fk_deposit(rounders, limbs, fma(x, weight, -(x * weight)), s.sums + label * limbs);
        fk_deposit(rounders, limbs, x * weight, s.sums + label * limbs);
        if (!lists)
            continue;
        s.labels[count] = label;
        count += !s.is_seen[label];
        s.is_seen[label] = true;
    }
    return count;
}

// Of a vector of listed clusters.
INLINE vdoubles join_limbs(const double *sums, int limbs, const int32_t *labels) {
    vdoubles joined = {{0}, {0}};
    for (int limb = 0; limb < limbs; limb++) {
        vdouble parts = {0};
        UNROLL for (int i = 0; i < DOUBLE_LANES; i++) parts[i] = sums[labels[i] * limbs + limb];
        if (limb)
            add_exactly(&joined, parts);
        else
            joined.high = parts;
    }
    return joined;
}

INLINE void average_columns(int limbs, bool weighted, const fk_sparse_means *job, int64_t first,
                            int64_t end, fk_column_scratch s) {
    const int weight_limbs = weighted ? job->limbs->format.weight_limbs : 1;
    for (int64_t column = first; column < end; column++) {
        int64_t count = 0, kept = 0;
        if (job->rows->starts[column + 1] - job->rows->starts[column] <
            LONG_COLUMN * job->means->k) {
            count = sum_column(limbs, weighted, true, job, column, s);
        } else {
            sum_column(limbs, weighted, false, job, column, s);
            for (int32_t label = 0; label < job->means->k; label++) {
                bool has_sum = false;
                for (int limb = 0; limb < limbs; limb++)
                    has_sum |= s.sums[label * limbs + limb] != 0;
                s.labels[count] = label, count += has_sum;
            }
        }
        UNROLL for (int i = 0; i < DOUBLE_LANES; i++) s.labels[count + i] = s.labels[0];
        for (int64_t i = 0; i < count; i += DOUBLE_LANES) {
            const vdoubles weights = join_limbs(job->weight_sums, weight_limbs, s.labels + i);
            const vdouble means = exact_quotient(join_limbs(s.sums, limbs, s.labels + i), weights);
            store_vector(s.means + i, (vint)means);
        }
        for (int64_t i = 0; i < count; i++) {
            s.is_seen[s.labels[i]] = false;
            for (int limb = 0; limb < limbs; limb++)
                s.sums[s.labels[i] * limbs + limb] = 0;
        }
        if (job->previous) {
            for (int64_t i = 0; i < count; kept += !job->keeps[s.labels[i++]])
                s.labels[kept] = s.labels[i], s.means[kept] = s.means[i];
            const fk_entries old = job->previous->columns[column];
            count = kept;
            for (int64_t i = 0; i < old.count; i++) {
                s.labels[count] = fk_label_at(job->previous, old, i);
                s.means[count] = job->previous->values[old.start + i];
                count += job->keeps[s.labels[count]] & (s.means[count] != 0);
            }
        }
        fk_store_column(job->means, column, count, s.labels, s.means);
    }
}

static void sparse_average(const fk_sparse_means *job, int64_t first, int64_t end,
                           fk_column_scratch scratch) {
    const int limbs = job->limbs->format.value_limbs;
    if (!job->weights && limbs == 1)
        average_columns(1, false, job, first, end, scratch);
    else if (!job->weights && limbs == 2)
        average_columns(2, false, job, first, end, scratch);
    else
        average_columns(limbs, job->weights, job, first, end, scratch);
}
